// One card. Every field is on show, and none scrolls by itself.

import { answers } from "./answers.js";
import { call } from "./api.js";
import { append, attempt, button, dialog, el, facts, fill } from "./dom.js";
import { secretForm } from "./secret.js";
import { badge, block, code, indentedJson, marked, span } from "./text.js";

const CALLOUTS = ["warning", "origin"];
/** These follow the action itself. */
const CONTEXT = ["process", "task", "agent says", "sent in", "headers"];
const DIFFS = ["diff", "changed"];
const BODIES = ["body", "input", "diff"];
const BOXED = [...DIFFS, ...BODIES, "command", "decoded", "text"];
const BYTES_AT_ONCE = 256 << 10;

/** @param {Card} card */
export function cardPanel(card) {
  const fields = [...card.fields];
  /** A pack may use any label again, and that field stays among the others. */
  const take = (/** @type {string} */ label) => {
    const index = fields.findIndex((field) => field.label === label);
    return index < 0 ? [] : fields.splice(index, 1)[0].lines;
  };
  const [why, ...moreWhy] = take("why");
  take("class");
  if (card.with_passkey.length > 0) take("passkey");
  const callouts = CALLOUTS.flatMap((label) =>
    take(label).map((line) => callout(label, line, card)),
  );
  const rows = (/** @type {boolean} */ isContext) =>
    fields
      .filter((field) => CONTEXT.includes(field.label) === isContext)
      .map((field) => /** @type {[string, Child]} */ ([field.label, value(field, card)]));
  return el(
    "article",
    { class: "panel card", "aria-labelledby": "card-title" },
    el(
      "header",
      {},
      el("div", "meta", badge(card.class), el("span", "code", card.id), timeLeft(card)),
      el("h2", { id: "card-title" }, why),
      moreWhy.map((line) => el("p", "muted", line)),
    ),
    el("div", "part", callouts, facts(rows(false)), card.asks_for && secretForm(card)),
    el("div", "part context", facts(rows(true))),
    answers(card),
  );
}

/** @param {string} label @param {string} line @param {Card} card */
function callout(label, line, card) {
  const title = label === "origin" ? "From an untrusted source: " : "Warning: ";
  return el("p", "callout warn", el("strong", {}, title), marked(line, card.untrusted));
}

/** @param {Field} field @param {Card} card @returns {Child} */
function value({ label, lines }, card) {
  if (!BOXED.includes(label))
    return lines.map((line) => el("div", "line", code(line, card.untrusted)));
  const isDiff = DIFFS.includes(label);

  const json = lines.length === 1 && !isDiff ? indentedJson(lines[0]) : undefined;
  return [
    block(json ?? lines, card.untrusted, isDiff),
    BODIES.includes(label) && button("Show the whole body", "link", () => wholeBody(card, isDiff)),
  ];
}

/** @param {Card} card @param {boolean} isDiff */
async function wholeBody(card, isDiff) {
  const [text, state] = [el("div", {}), el("p", { class: "muted", role: "status" })];
  let [piece, total] = [0, 0];
  const read = async () => {
    /** @type {string[]} */
    let lines = [""];
    for (const end = total + BYTES_AT_ONCE; total < end && !more.hidden; piece += 1) {
      const part = await call("body", { id: card.id, piece });
      const joined = lines.pop() + part.lines[0];
      lines = lines.concat(joined, part.lines.slice(1));
      total += part.bytes;
      more.hidden = part.bytes === 0;
    }
    append(text, block(lines, card.untrusted, isDiff));
    fill(state, `${more.hidden ? "All" : "The first"} ${total.toLocaleString()} bytes`);
  };
  const more = button("Show more", "", read);
  const scroller = el("section", { class: "scroller", tabindex: "0", "aria-label": "Body" }, text);
  const buttons = el(
    "div",
    "buttons",
    state,
    more,
    button("Close", "", () => box.close()),
  );
  const box = dialog("The whole body", scroller, buttons);
  box.className = "wide";
  await attempt(more, read);
}

/** @param {Card} card */
function timeLeft(card) {
  const node = el("span", { class: "left", role: "timer" });
  const show = () => fill(node, `${span((card.expires - Date.now()) / 1000)} left`);
  const timer = setInterval(() => (node.isConnected ? show() : clearInterval(timer)), 1000);
  show();
  return node;
}
