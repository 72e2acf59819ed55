// A card's buttons, which take no click that was meant for something else.

import { call } from "./api.js";
import { attempt, el, toast } from "./dom.js";
import { sign } from "./passkey.js";
import { marked } from "./text.js";

const SETTLE_MS = 600;
const GLANCE_MS = 100;

/** @type {Record<string, string>} */
const STYLES = { once: "primary", deny: "danger", stop: "danger" };

/** @param {Card} card */
export function answers(card) {
  const node = el("div", { class: "answers", role: "group", "aria-label": "Answers" });
  const isSettled = guard(node);
  for (const choice of [...card.with_passkey, ...card.choices]) {
    const needsPasskey = card.with_passkey.includes(choice);
    const style = STYLES[String(choice.answer)] ?? "";
    const label = [marked(choice.label), needsPasskey && ", with a passkey"];
    const button = el("button", { type: "button", class: style, "aria-disabled": "true" }, label);
    const give = async () => {
      const assertion = needsPasskey ? await sign(card.id) : undefined;
      await call("answer", { id: card.id, answer: choice.answer, assertion });
      toast(`Answered: ${choice.label}`);
      if (location.hash === `#card=${card.id}`) location.replace("#cards");
    };
    // A passkey's prompt can stay open for long, and must not hold up a no.
    button.addEventListener("click", () => isSettled() && attempt(button, give));
    node.append(button);
  }
  return node;
}

/** The buttons work once they have stood still, in view and unpressed, for a moment.
 * @param {HTMLElement} node */
function guard(node) {
  let since = performance.now();
  let place = "";
  const restart = () => {
    since = performance.now();
  };
  const glance = () => {
    const { x, y, width, height } = node.getBoundingClientRect();
    const now = [x, y, width, height].map(Math.round).join();
    if (now !== place || document.hidden) restart();
    place = now;
    const isSettled = performance.now() - since >= SETTLE_MS;
    for (const button of node.children) button.ariaDisabled = String(!isSettled);
    return isSettled;
  };
  const listening = new AbortController();
  // Another window may close between the two halves of a double click.
  for (const event of ["focus", "visibilitychange"]) {
    window.addEventListener(event, restart, { signal: listening.signal });
  }
  for (const event of ["pointerdown", "click"]) {
    node.addEventListener(event, () => glance() || restart());
  }
  const timer = setInterval(() => {
    if (node.isConnected) return glance();
    clearInterval(timer);
    listening.abort();
  }, GLANCE_MS);
  return glance;
}
