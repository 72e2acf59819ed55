// The vault's names, the secrets that agents ask for, and passkeys.

import { accounts } from "./accounts.js";
import { call, site } from "./api.js";
import { askingButton, el, facts, form, load, page, toast } from "./dom.js";
import { create } from "./passkey.js";
import { secretForm } from "./secret.js";
import { code, marked } from "./text.js";

/** @returns {View} */
export function credentials() {
  const [asks, secrets, passkeys] = [el("div", "stack"), el("div", {}), el("div", {})];
  /** @type {Passkey[]} */
  let known = [];
  const refreshVault = () => {
    const reply = call("credentials");
    load(secrets, async () => {
      const names = (await reply).secrets.map((name) => el("li", {}, code(name)));
      return names.length > 0
        ? el("ul", "names", names)
        : el("p", {}, "The vault has no secret yet.");
    });
    load(passkeys, async () => {
      known = (await reply).passkeys;
      const rows = known.map((passkey) => passkeyRow(passkey, refresh));
      return rows.length > 0 ? el("ul", "items", rows) : el("p", {}, "There is no passkey yet.");
    });
  };
  const refresh = site.users ? accounts(secrets) : refreshVault;
  /** @type {Map<string, HTMLElement>} */
  const forms = new Map();
  /** A form stays in place, with what has been typed into it. @param {Overview} overview */
  const update = ({ cards }) => {
    for (const [id, node] of forms) {
      if (cards.some((card) => card.id === id)) continue;
      node.remove();
      forms.delete(id);
      refresh();
    }
    for (const card of cards.filter(({ id, asks_for }) => asks_for && !forms.has(id))) {
      forms.set(card.id, asks.appendChild(request(card)));
    }
  };
  refresh();
  const node = page(
    "Credentials",
    "Names only. Nothing here can show a secret.",
    asks,
    section(
      "Secrets",
      site.users ? "Only your own agents use them." : "Add one with esclusa secret add.",
      secrets,
    ),
    !site.users &&
      section(
        "Passkeys",
        'A credential with confirm = "passkey" needs one for each use.',
        passkeys,
        passkeyForm(() => known, refresh),
      ),
  );
  return { title: "Credentials", node, update };
}

/** @param {string} title @param {Child} lead @param {...Child} children */
function section(title, lead, ...children) {
  const header = el("header", {}, el("h2", {}, title), el("p", "muted", lead));
  return el("section", "panel", header, el("div", "part", children));
}

/** @param {Card} card */
function request(card) {
  const shown = card.fields.filter(({ label }) =>
    ["sent to", "agent says", "process"].includes(label),
  );
  const link = el("a", { href: `#card=${encodeURIComponent(card.id)}` }, "Open its card");
  return section(
    `An agent asks for ${card.asks_for}`,
    ["It gets the use of it, and never the value. ", link],
    facts(shown.map(({ label, lines }) => [label, lines.map((line) => el("div", {}, code(line)))])),
    secretForm(card),
  );
}

/** @param {Passkey} passkey @param {() => void} refresh */
function passkeyRow({ name, id }, refresh) {
  const remove = askingButton("Remove", name, "It will approve nothing from now on.", async () => {
    await call("remove-passkey", { id });
    toast("Removed the passkey");
    refresh();
  });
  return el("li", {}, el("span", {}, marked(name)), remove);
}

/** @param {() => Passkey[]} known @param {() => void} refresh */
function passkeyForm(known, refresh) {
  const name = el("input", { required: "", maxlength: "64", autocomplete: "off" });
  const passphrase = el("input", { type: "password", autocomplete: "off", required: "" });
  /** Kept after a wrong passphrase, so that the device is not left with a second one.
   * @type {object | undefined} */
  let made;
  const add = async () => {
    made ??= await create(name.value, known());
    const parts = { passphrase: passphrase.value, passkey: { ...made, name: name.value } };
    passphrase.value = "";
    await call("add-passkey", parts);
    made = undefined;
    name.value = "";
    toast("Added the passkey");
    refresh();
  };
  return form(
    "fields",
    add,
    el("label", {}, "Name of the device", name),
    el("label", {}, "Vault passphrase", passphrase),
    el("button", { type: "submit", class: "primary" }, "Add a passkey"),
  );
}
