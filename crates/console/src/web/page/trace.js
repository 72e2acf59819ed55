// One action's story, as a timeline.

import { call } from "./api.js";
import { el, facts, load, page } from "./dom.js";
import { sessionFacts } from "./journal.js";
import { badge, block, code, endingOf, marked, requestOf, time, traceLink } from "./text.js";

/** @type {Record<string, string>} */
const ANSWERS = {
  once: "Allowed once",
  session: "Allowed for the session",
  always: "Allowed always",
  deny: "Denied",
  stop: "Denied, and the agent stopped",
};

/** @param {string} id @returns {View} */
export function trace(id) {
  const story = el("div", "panel part");
  load(story, async () => {
    const { trace: found, proof_fault: fault } = await call("trace", { id });
    return el("ol", "timeline", before(found), during(found, fault), after(found));
  });
  const lead = "What led to one action, who decided, and what came of it.";
  return { title: "Trace", node: page("Trace", lead, story) };
}

/** @param {string} title @param {string} tone @param {string | undefined} moment
 * @param {...Child} children */
function step(title, tone, moment, ...children) {
  const heading = el("div", "row", el("h2", {}, title), moment && time(moment));
  return el("li", { "data-tone": tone }, heading, children);
}

/** @param {Trace} story */
function before({ session, sources, more_sources }) {
  return [
    session &&
      step("Session started", "", session.started, code(session.process), sessionFacts(session)),
    more_sources > 0 && step("Read", "warn", undefined, `${more_sources} earlier flagged replies`),
    sources.map(({ id, read, origins }) =>
      step(
        "Read",
        "warn",
        read?.time,
        read ? traceLink(id, code(requestOf(read))) : `${id}, which has been pruned`,
        flags(read),
        origins.map((origin) => passedOn("Gave", origin)),
      ),
    ),
  ];
}

/** @param {Trace} story @param {string | null} fault */
function during({ action, card, sources, sanitized }, fault) {
  const untrusted = sources.flatMap(({ origins }) => origins.map(({ value }) => value));
  const { answered, request, outcome } = action;
  const tone = { refused: "bad", failed: "bad", done: "good" }[outcome] ?? "";
  const notes = [card?.cut && "cut short", card?.masked && "with logins masked"].filter(Boolean);
  const proof = answered?.by?.passkey;
  return [
    step(
      "Action",
      "info",
      answered ? undefined : action.time,
      code(requestOf(action), untrusted),
      facts([
        ["id", code(action.id)],
        ["class", badge(action.class)],
        ["target", action.targets.length > 0 && code(action.targets.join(", "), untrusted)],
        ["credential", action.credential && code(action.credential)],
        [
          `body, ${request.body?.length} bytes`,
          request.body?.start && block(request.body.start.split("\n"), untrusted),
        ],
      ]),
    ),
    card &&
      step(
        "Card",
        "info",
        undefined,
        el(
          "details",
          {},
          el("summary", {}, ["As it was shown", ...notes].join(", ")),
          block(card.text.trimEnd().split("\n"), untrusted),
        ),
      ),
    step(
      decision(action),
      outcome === "unanswered" ? "" : outcome === "refused" ? "bad" : "good",
      answered?.time,
      el("p", {}, marked(`By ${action.decided_by}`)),
      [action.reason, action.doubt].map((why) => why && el("p", "muted", marked(why))),
      proof && passkeyProof(proof, fault),
    ),
    step(
      "Outcome",
      tone,
      answered && action.time,
      el("p", {}, badge(outcome), " ", marked(endingOf(action))),
      action.recording?.text && block(action.recording.text.split("\n")),
      flags(action),
      sanitized.map((what) => el("p", "muted", "Taken out of the reply: ", code(what))),
    ),
  ];
}

/** @param {Trace} story */
function after({ sequels, has_more_sequels }) {
  return [
    sequels.map(({ action, origins }) =>
      step(
        "Then",
        "warn",
        action.time,
        el("p", {}, traceLink(action.id, code(requestOf(action))), " ", badge(action.outcome)),
        origins.map((origin) => passedOn("Carried", origin)),
        origins.length === 0 &&
          el("p", "muted", "It is not known to carry any of the flagged text."),
      ),
    ),
    has_more_sequels && step("Then", "", undefined, "More followed; see the session's actions."),
  ];
}

/** @param {Activity} action */
function decision({ answered, outcome }) {
  const answer = answered?.answer;
  if (typeof answer === "object") return `Allowed, and classed as ${answer.classify}`;
  if (answer) return ANSWERS[answer];
  return { unanswered: "No answer is recorded", refused: "Refused" }[outcome] ?? "Allowed";
}

/** @param {Proof} proof @param {string | null} fault */
function passkeyProof({ passkey, action, nonce }, fault) {
  const verdict = fault
    ? `The proof fails: ${fault}.`
    : "The proof holds. It was checked again just now.";
  return [
    el("p", `callout ${fault ? "bad" : "good"}`, verdict),
    facts([
      ["passkey", marked(passkey.name)],
      ["action's digest", code(action)],
      ["nonce", code(nonce)],
    ]),
  ];
}

/** @param {Activity | null} action */
function flags(action) {
  return action?.flags?.map(({ why, excerpt }) =>
    el(
      "p",
      "callout warn",
      el("strong", {}, `Looks like an injection (${why}): `),
      marked(excerpt),
    ),
  );
}

/** @param {string} verb @param {Origin} origin */
function passedOn(verb, { value, source, hidden, passage }) {
  return [
    el("p", {}, `${verb} `, code(value, [value]), " from ", code(source)),
    hidden &&
      el(
        "p",
        "callout warn",
        el("strong", {}, `Hidden there (${hidden}): `),
        marked(passage ?? value, [value]),
      ),
  ];
}
