// The form for a secret that an agent has asked for. It goes to the vault, never to the agent.

import { call } from "./api.js";
import { el, form, load, sentence, toast } from "./dom.js";

/** @param {Card} card */
export function secretForm({ id, asks_for: name }) {
  const node = el("div", "secret");
  load(node, async () => {
    const parts = await call("secret-parts", { id });
    const labels = parts.length > 0 ? parts.map(sentence) : [`The secret for ${name}`];
    const inputs = labels.map(() =>
      el("input", { type: "password", autocomplete: "off", required: "" }),
    );
    const store = async () => {
      const value = inputs.map((input) => input.value.trim()).join(":");
      const remarks = await call("give-secret", { id, value });
      toast([`Stored ${name} in the vault`, ...remarks].join("; "));
      if (location.hash === `#card=${id}`) location.replace("#cards");
    };
    return form(
      "fields",
      store,
      labels.map((label, index) => el("label", {}, label, inputs[index])),
      el("button", { type: "submit", class: "primary" }, "Store in the vault"),
    );
  });
  return node;
}
