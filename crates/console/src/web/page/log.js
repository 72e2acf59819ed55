// Whether the log can be believed.

import { call } from "./api.js";
import { button, el, facts, load, page } from "./dom.js";
import { code, marked, time } from "./text.js";

const STATES = {
  intact: [
    "good",
    "The log is intact",
    "Every record is signed, in order, and reaches its checkpoint.",
  ],
  torn: [
    "good",
    "The log is intact",
    "An unfinished record follows its last one, as after a crash.",
  ],
  unanchored: [
    "warn",
    "The log has no checkpoint",
    "Its records hold, but a cut at its end would not show.",
  ],
  tampered: [
    "bad",
    "The log has been tampered with",
    "Only the records before the problem can be believed.",
  ],
};

/** @returns {View} */
export function log() {
  const report = el("section", "panel");
  const check = () => load(report, async () => describe(await call("verify")));
  check();
  const lead = "The check that esclusa audit verify makes, without its witnesses.";
  const again = el("div", {}, button("Check again", "", check));
  return { title: "Log", node: page("Log", lead, report, again) };
}

/** @param {Verification} report */
function describe({ status, records, pruned, tears, problem, key }) {
  const [tone, title, text] = STATES[status];
  return [
    el("header", `verdict ${tone}`, el("h2", {}, title), el("p", {}, text)),
    el(
      "div",
      "part",
      facts([
        ["problem", problem && marked(problem)],
        ["records", records.toLocaleString()],
        ["pruned", pruned?.records.toLocaleString()],
        ["crashes", tears > 0 && String(tears)],
        ["public key", key && code(key)],
        ["checked", time(new Date().toISOString())],
      ]),
    ),
  ];
}
