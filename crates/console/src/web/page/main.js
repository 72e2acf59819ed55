// Signing in, choosing a view, and keeping it up to date.

import { call, forgetLogin, isSignedIn, login, signIn, site } from "./api.js";
import { cards } from "./cards.js";
import { credentials } from "./credentials.js";
import { attempt, byId, el, fill, reason, toast } from "./dom.js";
import { activity, forgetSearch, history } from "./journal.js";
import { log } from "./log.js";
import { memory } from "./memory.js";
import { beginSignIn, finishConnecting, finishSignIn } from "./provider.js";
import { sessions } from "./sessions.js";
import { trace } from "./trace.js";

/** @type {Map<string, (argument: string) => View>} */
const VIEWS = new Map(
  Object.entries({
    cards,
    card: cards,
    sessions,
    activity,
    history,
    trace,
    memory,
    credentials,
    log,
  }),
);
const PAUSE_MS = 3000;

/** @type {View | undefined} */
let view;
/** @type {Overview | undefined} */
let overview;
let watching = new AbortController();

function route() {
  if (!isSignedIn()) return;
  const [[asked, argument] = ["", ""]] = new URLSearchParams(location.hash.slice(1));
  const name = VIEWS.has(asked) ? asked : "cards";
  view = (VIEWS.get(name) ?? cards)(argument);
  fill(byId("view"), view.node);
  for (const link of byId("bar").querySelectorAll("a")) {
    link.ariaCurrent = link.dataset.views?.split(" ").includes(name) ? "page" : null;
  }
  show();
  view.node.querySelector("h1")?.focus();
}

function show() {
  const count = overview?.cards.length ?? 0;
  Object.assign(byId("count"), { textContent: String(count), hidden: count === 0 });
  document.title = `${count > 0 ? `(${count}) ` : ""}${view?.title ?? "Sign in"} · esclusa`;
  if (overview) view?.update?.(overview);
}

/** @param {string[]} notices */
function warn(notices) {
  if (byId("notices").textContent === notices.join("")) return;
  fill(
    byId("notices"),
    notices.map((notice) => el("p", "callout bad", notice)),
  );
}

/** @param {Overview} next */
function take(next) {
  const fresh = next.cards.find(({ id }) => !overview?.cards.some((card) => card.id === id));
  if (fresh) fill(byId("news"), `A card waits: ${fresh.class}, ${fresh.targets.join(", ")}`);
  const { log_writable, notices } = next.status;
  const stuck =
    log_writable === false ? ["The log cannot be written, so every action is refused."] : [];
  warn([...stuck, ...notices]);
  overview = next;
  show();
}

/** A browser has six connections for all of a site's tabs, so a hidden one holds none open. */
async function watch() {
  watching.abort();
  watching = new AbortController();
  const { signal } = watching;
  const pause = () => new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  /** @type {string | undefined} */
  let seen;
  while (isSignedIn() && !signal.aborted) {
    try {
      const next = await call("watch", { seen: document.hidden ? undefined : seen }, signal);
      if (signal.aborted) return;
      seen = next.digest;
      take(next);
      if (document.hidden) await pause();
    } catch (error) {
      if (signal.aborted) return;
      seen = undefined;
      warn([reason(error)]);
      await pause();
    }
  }
}

/** Signing out leaves nothing of the last view on the page. */
function enter() {
  byId("bar").hidden = !isSignedIn();
  byId("sign-in").hidden = isSignedIn();
  fill(byId("why"), view && !isSignedIn() && "You were signed out, or the vault was locked.");
  [view, overview] = [undefined, undefined];
  for (const id of ["view", "notices", "toast", "news"]) fill(byId(id));
  forgetSearch();
  show();
  route();
  watch();
  if (!isSignedIn()) byId("passphrase").focus();
  else showConnected().catch((error) => toast(reason(error), "bad"));
}

async function showConnected() {
  const name = await finishConnecting();
  if (!name) return;
  location.replace("#credentials");
  toast(`Connected ${name}`);
}

if (site.users) {
  fill(byId("lead"), "You will see only what is yours.");
  fill(byId("proof"), "Your key");
  fill(byId("lock"), "End my sessions");
  byId("provider").hidden = !site.provider;
  byId("provider").addEventListener("click", () => attempt(byId("provider"), beginSignIn));
  byId("bar").querySelector('a[href="#log"]')?.remove();
  VIEWS.delete("log");
}

byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  attempt(byId("sign-in"), async () => {
    const input = /** @type {HTMLInputElement} */ (byId("passphrase"));
    const passphrase = input.value;
    input.value = "";
    fill(byId("why"));
    await signIn({ passphrase }).catch((error) => fill(byId("why"), reason(error)));
  });
});
for (const name of /** @type {const} */ (["lock", "sign-out"])) {
  byId(name).addEventListener("click", () =>
    attempt(byId(name), () => call(name).then(forgetLogin)),
  );
}
login.addEventListener("change", enter);
window.addEventListener("hashchange", route);
document.addEventListener("visibilitychange", watch);
enter();
finishSignIn().catch((error) => fill(byId("why"), reason(error)));
