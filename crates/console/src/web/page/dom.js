// Elements. A string that is given to one only ever becomes a text node.

const TOAST_MS = 8000;
let toastTimer = 0;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Record<string, string>} attributes A string is the class.
 * @param {...Child} children
 */
export function el(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  const all = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(all)) node.setAttribute(name, value);
  append(node, children);
  return node;
}

/** @param {Element} node @param {Child} child */
export function append(node, child) {
  if (Array.isArray(child)) for (const each of child) append(node, each);
  else if (child) node.append(child);
}

/** @param {Element} node @param {...Child} children */
export function fill(node, ...children) {
  node.replaceChildren();
  append(node, children);
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} text */
export function sentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @param {unknown} error */
export function reason(error) {
  return sentence(error instanceof Error ? error.message : String(error));
}

/** @param {string} text */
export function toast(text, tone = "") {
  Object.assign(byId("toast"), { textContent: text, className: tone });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(byId("toast")), TOAST_MS);
}

/** Runs one piece of work at a time for `node`, and shows why it failed.
 * @param {HTMLElement} node @param {() => unknown} work */
export async function attempt(node, work) {
  if (node.ariaBusy === "true") return;
  node.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    toast(reason(error), "bad");
  } finally {
    node.ariaBusy = null;
  }
}

/** @param {Child} label @param {string} style @param {() => unknown} work */
export function button(label, style, work) {
  const node = el("button", { type: "button", class: style }, label);
  node.addEventListener("click", () => attempt(node, work));
  return node;
}

/** @param {string} style @param {() => unknown} work @param {...Child} children */
export function form(style, work, ...children) {
  const node = el("form", style, children);
  node.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(node, work);
  });
  return node;
}

/** @param {string} title @param {...Child} children */
export function dialog(title, ...children) {
  const node = el("dialog", { "aria-label": title }, el("h2", {}, title), children);
  node.addEventListener("close", () => node.remove());
  byId("view").append(node);
  node.showModal();
  return node;
}

/** A button that asks first, since its row may have moved under the pointer.
 * @param {string} label @param {string} subject @param {string} effect
 * @param {() => Promise<unknown>} work */
export function askingButton(label, subject, effect, work) {
  const node = button(label, "danger small", () => {
    const yes = button("Confirm", "danger solid", () => {
      box.close();
      return work();
    });
    const buttons = el(
      "div",
      "buttons",
      button("Cancel", "", () => box.close()),
      yes,
    );
    const box = dialog(`${label}?`, el("p", "code", subject), el("p", "muted", effect), buttons);
  });
  node.ariaLabel = `${label}: ${subject}`;
  return node;
}

/** Fills `node` once `work` is done. Of several loads, the last one wins.
 * @param {HTMLElement & { loading?: unknown }} node @param {() => Promise<Child>} work */
export async function load(node, work) {
  node.loading = work;
  node.ariaBusy = "true";
  if (!node.hasChildNodes()) fill(node, el("p", "empty", "Reading…"));
  const failed = (/** @type {unknown} */ error) =>
    el("p", { class: "callout bad", role: "alert" }, reason(error));
  const children = await work().catch(failed);
  if (node.loading !== work) return;
  fill(node, children);
  node.ariaBusy = null;
}

/** @param {string} title @param {string} lead @param {...Child} children */
export function page(title, lead, ...children) {
  const heading = el("h1", { tabindex: "-1" }, title);
  return el("div", "page", el("div", "heading", heading, el("p", "muted", lead)), children);
}

/** @param {string} title @param {string} text */
export function empty(title, text) {
  return el("div", "empty", el("strong", {}, title), el("p", {}, text));
}

/** @param {[string, Child][]} rows Those with no value are left out. */
export function facts(rows) {
  const shown = rows.filter(([, value]) => value);
  const row = (/** @type {[string, Child]} */ [label, value]) =>
    el("div", {}, el("dt", {}, label), el("dd", {}, value));
  return el("dl", "facts", shown.map(row));
}
