// The queue, and one card of it. A card that arrives never takes the place of the one on show.

import { cardPanel } from "./card.js";
import { el, empty, fill, page } from "./dom.js";
import { badge, code, traceLink } from "./text.js";

/** @param {string} wanted The id in the address, if any. @returns {View} */
export function cards(wanted) {
  const [queue, stage] = [el("nav", { class: "queue", "aria-label": "Cards" }), el("div", "stage")];
  const lead = "What agents are waiting for. Silence is a no.";
  const node = page("Cards", lead, el("div", "desk", queue, stage));
  /** @type {{ id?: string, card?: string, queue?: string }} */
  const shown = {};
  /** @param {Overview} overview */
  const update = ({ cards: unsorted }) => {
    const all = [...unsorted].sort((a, b) => a.expires - b.expires);
    const card = all.find(({ id }) => id === (wanted || shown.id)) ?? (wanted ? undefined : all[0]);
    const now = {
      card: JSON.stringify(card ?? null),
      queue: `${all.map(({ id }) => id)} ${card?.id}`,
    };
    if (now.queue !== shown.queue)
      fill(
        queue,
        all.map((each) => entry(each, each === card)),
      );
    if (now.card !== shown.card) {
      const hadFocus = stage.contains(document.activeElement);
      fill(stage, card ? cardPanel(card) : nothing(wanted));
      if (hadFocus) node.querySelector("h1")?.focus();
    }
    queue.hidden = all.length === 0;
    Object.assign(shown, now, { id: card?.id });
  };
  return { title: "Cards", node, update };
}

/** @param {Card} card @param {boolean} isShown */
function entry(card, isShown) {
  const link = { href: `#card=${encodeURIComponent(card.id)}`, "aria-current": String(isShown) };
  return el("a", link, badge(card.class), code(card.targets.join(", ") || card.id));
}

/** @param {string} wanted */
function nothing(wanted) {
  const note = wanted
    ? empty("This card is not waiting", "It was answered, its time ran out, or its agent ended.")
    : empty("Nothing is waiting", "A card appears here as soon as an agent needs your answer.");
  if (wanted) note.append(traceLink(wanted, "See what happened"));
  return el("div", "panel", note);
}
