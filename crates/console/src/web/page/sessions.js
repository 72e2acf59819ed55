// The agents that are running, and what each was granted.

import { call } from "./api.js";
import { askingButton, el, empty, facts, fill, page, toast } from "./dom.js";
import { badge, code, marked, span } from "./text.js";

/** @returns {View} */
export function sessions() {
  const list = el("div", "stack");
  const nobody = () =>
    el("div", "panel", empty("No agent is running", "Start one with esclusa run."));
  let shown = "";
  /** @param {Overview} overview */
  const update = ({ sessions: all }) => {
    // Drawing again would take the keyboard's focus, so it waits for a change that shows.
    const now = JSON.stringify(all, (key, value) => (key === "seconds_left" ? span(value) : value));
    if (now !== shown) fill(list, all.length > 0 ? all.map(panel) : nobody());
    shown = now;
  };
  const lead = "The agents that are running, and what you have granted them.";
  return { title: "Sessions", node: page("Sessions", lead, list), update };
}

/** @param {Running} session */
function panel({ id, process, workspace, task, revoked, paused, grants }) {
  const subject = `${process} (${id})`;
  const revoke = askingButton(
    "Revoke",
    subject,
    "The agent runs on, and every action of its is refused.",
    async () => {
      await call("revoke", { session: id });
      toast("Revoked the session");
    },
  );
  const stop = askingButton(
    "Stop",
    subject,
    "This ends the agent and all that it started.",
    async () => {
      await call("stop", { session: id });
      toast("Stopped the agent");
    },
  );
  /** @param {Grant} grant */
  const row = ({ target, seconds_left }) => {
    const takeBack = askingButton(
      "Take back",
      target,
      "The agent will have to ask again.",
      async () => {
        await call("revoke", { session: id, grant: target });
        toast("Took back the grant");
      },
    );
    return el("li", {}, code(target), el("span", "muted", `${span(seconds_left)} left`), takeBack);
  };
  const state = (revoked && "revoked") || (paused && "paused") || "running";
  return el(
    "section",
    "panel",
    el(
      "header",
      "row",
      el("h2", {}, code(process)),
      badge(state),
      el("div", "buttons", !revoked && revoke, stop),
    ),
    el(
      "div",
      "part",
      facts([
        ["session", code(id)],
        ["workspace", code(workspace)],
        ["task", task && marked(task)],
        ["grants", grants.length > 0 ? el("ul", "items", grants.map(row)) : "None"],
      ]),
    ),
  );
}
