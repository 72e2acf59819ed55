// Other people's text, and small labels. The console has already spelled out what could hide.

import { el } from "./dom.js";

const SPELLED = String.raw`\\u\{[0-9a-f]+\}|\\x[0-9a-f]{2}|‹\d+ spaces›`;
const JSON_TOKEN = /"(?:[^"\\]|\\.)*"|[{}[\],:]|[\w.+-]+| +/gy;
const DEEPEST = 12;

/** @type {Record<string, string>} */
const TONES = {
  mutate: "info",
  disclose: "warn",
  irreversible: "bad",
  unknown: "warn",
  done: "good",
  approved: "good",
  refused: "bad",
  failed: "bad",
  unanswered: "warn",
  running: "good",
  paused: "warn",
  revoked: "bad",
  flagged: "warn",
  held: "bad",
  unreviewed: "warn",
  reviewed: "good",
};

/** @param {string} word */
export function badge(word) {
  return el("span", `badge ${TONES[word] ?? ""}`, word);
}

/** Marks the values from untrusted sources, and the characters that were spelled out.
 * @param {string} text @param {string[]} untrusted */
export function marked(text, untrusted = []) {
  const values = untrusted.filter((value) => value.trim()).sort((a, b) => b.length - a.length);
  const literal = values.map((value) => value.replace(/[.*+?^${}()|[\]\\]/g, "\\$&"));
  const pattern = new RegExp(`(${literal.join("|") || "(?!)"})|${SPELLED}`, "gi");
  /** @type {Child[]} */
  const parts = [];
  let done = 0;
  for (const { 0: found, 1: value, index } of text.matchAll(pattern)) {
    const mark = value
      ? el("mark", {}, found)
      : el("span", { class: "spelled", title: "This would not have been visible" }, found);
    parts.push(text.slice(done, index), mark);
    done = index + found.length;
  }
  return [parts, text.slice(done)];
}

/** @param {string} text @param {string[]} [untrusted] */
export function code(text, untrusted) {
  return el("span", "code", marked(text, untrusted));
}

/** @param {string[]} lines @param {string[]} [untrusted] */
export function block(lines, untrusted, isDiff = false) {
  const line = (/** @type {string} */ text) =>
    el("div", isDiff ? changeIn(text) : {}, marked(text, untrusted));
  return el("div", "block code", lines.map(line));
}

/** A line such as `+++x` may be an addition, so no sign is ever shown as anything else.
 * @param {string} line */
function changeIn(line) {
  const signs = { "+": "added", "-": "removed", "@@": "hunk", "diff ": "file" };
  return Object.entries(signs).find(([sign]) => line.startsWith(sign))?.[1] ?? "";
}

/** Only adds space between tokens. Parsing would round numbers and drop a repeated key.
 * @param {string} text @returns {string[] | undefined} */
export function indentedJson(text) {
  const tokens = text.match(JSON_TOKEN) ?? [];
  if (!/^[{[]/.test(text) || tokens.join("") !== text || !isJson(text)) return undefined;
  let depth = 0;
  const next = () => `\n${"  ".repeat(Math.max(0, Math.min(depth, DEEPEST)))}`;
  const spaced = tokens.map((token) => {
    if ("{[".includes(token)) depth += 1;
    if ("}]".includes(token)) depth -= 1;
    if ("{[,".includes(token)) return token + next();
    if ("}]".includes(token)) return next() + token;
    return token === ":" ? ": " : token.trim();
  });
  return spaced
    .join("")
    .split("\n")
    .filter((line) => line.trim());
}

/** @param {string} text */
function isJson(text) {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

/** @param {string} moment */
export function time(moment) {
  const date = new Date(moment);
  const isToday = date.toDateString() === new Date().toDateString();
  const text = isToday ? date.toLocaleTimeString() : date.toLocaleString();
  return el("time", { datetime: moment, title: moment }, text);
}

/** @param {number} seconds */
export function span(seconds) {
  const minutes = Math.floor(seconds / 60);
  if (minutes >= 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return minutes > 0 ? `${minutes} min` : `${Math.max(0, Math.floor(seconds))} s`;
}

/** @param {Activity} action */
export function requestOf({ request }) {
  return [request.method, request.url, request.command].filter(Boolean).join(" ");
}

/** @param {Activity} action */
export function endingOf({ status, code, failure, duration_ms }) {
  const took = duration_ms === null ? "" : ` in ${duration_ms} ms`;
  return `${status ?? code ?? failure ?? ""}${took}`.trim();
}

/** @param {string} id @param {Child} label */
export function traceLink(id, label) {
  return el("a", { href: `#trace=${encodeURIComponent(id)}` }, label);
}
