// What agents remember between sessions.

import { call } from "./api.js";
import { askingButton, el, empty, facts, load, page, toast } from "./dom.js";
import { badge, code, marked, time } from "./text.js";

const DAY_MS = 24 * 60 * 60 * 1000;

/** @returns {View} */
export function memory() {
  const list = el("div", "stack");
  /** @returns {Promise<void>} */
  const refresh = () =>
    load(list, async () => {
      const all = await call("claims");
      const none = empty("Nothing is remembered", "Agents save claims with memory_save.");
      return all.length > 0 ? all.map((claim) => panel(claim, refresh)) : el("div", "panel", none);
    });
  refresh();
  const lead = "The newest claims that agents saved. Each is untrusted until you vouch for it.";
  return { title: "Memory", node: page("Memory", lead, list) };
}

/** @param {Claim} claim @param {() => Promise<void>} refresh */
function panel({ id, claim, trust, project, source, session, collected_at, expires_at }, refresh) {
  /** @param {string} label @param {string} effect @param {unknown} change @param {string} done */
  const offer = (label, effect, change, done) =>
    askingButton(label, claim, effect, async () => {
      await call("change-claim", { id, change });
      await refresh();
      toast(done);
    });
  const buttons = [
    trust !== "reviewed" &&
      offer("Vouch for", "Agents will take it as your own words.", "Review", "Vouched for it"),
    offer("Expire", "It is gone within a day.", { Expire: DAY_MS }, "It expires within a day"),
    offer("Delete", "No agent gets it back.", "Forget", "Deleted it"),
  ];
  const sources = source.map((name) => el("li", {}, code(name)));
  const details = facts([
    ["claim", marked(claim)],
    ["after reading", sources.length > 0 && el("ul", "items", sources)],
    ["project", code(project)],
    ["session", code(session)],
    ["saved", time(new Date(collected_at).toISOString())],
    ["expires", time(new Date(expires_at).toISOString())],
  ]);
  const title = el("h2", {}, code(id));
  return el(
    "section",
    "panel",
    el("header", "row", title, badge(trust), el("div", "buttons", buttons)),
    el("div", "part", details),
  );
}
