// A user's own credentials under `esclusa serve`: connected at their provider, or typed.

import { api } from "./api.js";
import { askingButton, button, el, form, load, toast } from "./dom.js";
import { code } from "./text.js";

/** Fills `node`, and returns what fills it again. @param {HTMLElement} node */
export function accounts(node) {
  const refresh = () =>
    load(node, async () => {
      /** @type {Account[]} */
      const all = (await api("GET", "/v1/credentials")).credentials;
      const rows = all.map((account) => row(account, refresh));
      return rows.length > 0
        ? el("ul", "items", rows)
        : el("p", {}, "The policy has no credential.");
    });
  return refresh;
}

/** @param {Account} account @param {() => void} refresh */
function row({ name, connected, oauth }, refresh) {
  const path = `/v1/credentials/${encodeURIComponent(name)}`;
  const remove = askingButton("Remove", name, "Your agents can no longer use it.", async () => {
    await api("DELETE", path);
    refresh();
  });
  // In a tab of its own, since this one holds the login.
  const connect = button(`Connect ${name}`, "primary", async () => {
    window.open((await api("POST", `${path}/connect`)).url, "_blank", "noopener");
  });
  const input = el("input", { type: "password", autocomplete: "off", required: "" });
  const store = async () => {
    await api("PUT", path, { value: input.value.trim() });
    toast(`Stored ${name}`);
    refresh();
  };
  const label = el("label", {}, `The secret for ${name}`, input);
  const typed = form("fields", store, label, el("button", { type: "submit" }, "Store"));
  const state = el("span", {}, code(name), connected ? " is connected" : " is not connected");
  return el("li", {}, state, connected ? remove : oauth ? connect : typed);
}
