// The two journals: every action, and every session.

import { call } from "./api.js";
import { append, button, el, empty, facts, form, load, page } from "./dom.js";
import { badge, code, endingOf, marked, requestOf, time, traceLink } from "./text.js";

const PAGE = 50;
/** @type {Record<string, [string, object]>} */
const KINDS = {
  all: ["Everything", {}],
  ask: ["Had a card", { verdict: "ask" }],
  deny: ["Refused", { verdict: "deny" }],
  flagged: ["Read an injection", { flagged: true }],
};

/** Kept for the way back from a trace, and out of the browser's history. */
const asked = { search: "", kind: "all" };

export function forgetSearch() {
  Object.assign(asked, { search: "", kind: "all" });
}

/** @param {string} session @returns {View} */
export function activity(session) {
  const options = Object.entries(KINDS).map(([value, [label]]) => el("option", { value }, label));
  const kind = el("select", { "aria-label": "Show" }, options);
  kind.value = asked.kind;
  kind.addEventListener("change", () => kind.form?.requestSubmit());
  const only = session && el("span", "muted", "Session ", code(session));
  return journal("activity", [kind, only], async (search) => {
    asked.kind = kind.value;
    const filter = { search, session: session || null, ...KINDS[kind.value][1] };
    const list = el("ol", "rows");
    /** @type {number | null} */
    let before = null;
    const read = async () => {
      const { rows, next } = await call("activity", { filter, limit: PAGE, before });
      append(list, rows.map(actionRow));
      before = next;
      older.hidden = next === null;
    };
    const older = button("Show older", "more", read);
    await read();
    return list.hasChildNodes() ? [list, older] : nothingFound();
  });
}

/** @returns {View} */
export function history() {
  return journal("history", null, async (search) => {
    const { rows, total } = await call("history", { search });
    const note = `These are the newest ${rows.length} of ${total}. Search to find the others.`;
    if (total === 0) return nothingFound();
    return [el("ol", "rows", rows.map(sessionRow)), total > rows.length && el("p", "empty", note)];
  });
}

/** @param {string} name @param {Child} controls
 * @param {(search: string | null) => Promise<Child>} read @returns {View} */
function journal(name, controls, read) {
  const tab = (/** @type {string} */ view, /** @type {string} */ label) =>
    el("a", { href: `#${view}`, "aria-current": view === name ? "page" : "false" }, label);
  const tabs = el(
    "nav",
    { class: "tabs", "aria-label": "Journals" },
    tab("activity", "Actions"),
    tab("history", "Sessions"),
  );
  const words = el("input", {
    type: "search",
    "aria-label": "Words to find",
    placeholder: "Words to find",
    autocomplete: "off",
  });
  words.value = asked.search;
  const results = el("div", "panel");
  const search = () => {
    asked.search = words.value;
    load(results, () => read(words.value.trim() || null));
  };
  const bar = form("search", search, words, controls, el("button", { type: "submit" }, "Search"));
  bar.role = "search";
  search();
  const lead = "What the log holds, from the newest back.";
  return {
    title: "Journals",
    node: page("Journals", lead, el("div", "tools", tabs, bar), results),
  };
}

function nothingFound() {
  return empty("Nothing found", "No record matches.");
}

/** @param {Activity} action */
function actionRow(action) {
  const details = [
    endingOf(action),
    action.credential && `as ${action.credential}`,
    action.outcome !== "unanswered" && `decided by ${action.decided_by}`,
  ];
  return el(
    "li",
    {},
    time(action.time),
    el(
      "div",
      {},
      traceLink(action.id, code(requestOf(action))),
      el("p", "muted", marked(details.filter(Boolean).join(" · "))),
    ),
    el(
      "div",
      "badges",
      action.flags && badge("flagged"),
      badge(action.class),
      badge(action.outcome),
    ),
  );
}

/** @param {Past} session */
function sessionRow(session) {
  const link = el(
    "a",
    { href: `#activity=${encodeURIComponent(session.id)}` },
    code(session.process),
  );
  const state = badge(session.ended ? "ended" : "no end recorded");
  return el(
    "li",
    {},
    time(session.started),
    el("div", {}, link, sessionFacts(session)),
    el("div", "badges", state),
  );
}

/** @param {Past} session */
export function sessionFacts({ id, workspace, task, history: steps, ended, why }) {
  const changes = steps.map((step) =>
    el("div", {}, time(step.time), ` ${step.change} `, code(step.what ?? "")),
  );
  return facts([
    ["session", code(id)],
    ["workspace", code(workspace)],
    ["task", task && marked(task)],
    ["changes", changes.length > 0 && changes],
    ["ended", ended && [time(ended), " ", marked(why ?? "")]],
  ]);
}
