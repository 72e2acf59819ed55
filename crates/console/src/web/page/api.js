// The token stays in memory, where no file and no other port of localhost can give it away.

let token = "";
/** Tabs of this origin share a login, so that a notification's link needs no passphrase. */
const tabs = new BroadcastChannel("esclusa");
/** Says "change" on signing in or out. */
export const login = new EventTarget();

tabs.addEventListener("message", ({ data }) => {
  if (data === null && token) tabs.postMessage(token);
  if (data && !token) setToken(data);
});
tabs.postMessage(null);

/** Whether this is `esclusa serve`, and whether its users sign in at a provider.
 * @type {{ users: boolean, provider: boolean }} */
export const site = await api("POST", "/hello", {});

export function isSignedIn() {
  return token !== "";
}

/** @param {string} next */
function setToken(next) {
  token = next;
  login.dispatchEvent(new Event("change"));
}

/** @param {object} proof */
export async function signIn(proof) {
  setToken((await api("POST", "/sign-in", proof)).token);
  tabs.postMessage(token);
}

export function forgetLogin() {
  if (token) setToken("");
}

/**
 * @template {keyof Replies} Name
 * @param {Name} name
 * @param {object} [parts]
 * @param {AbortSignal} [signal]
 * @returns {Promise<Replies[Name]>}
 */
export function call(name, parts = {}, signal = undefined) {
  return api("POST", "/api", { [name]: parts }, signal);
}

/** @param {string} method @param {string} path @param {object} [body] @param {AbortSignal} [signal] */
export async function api(method, path, body, signal) {
  const sent = token;
  const response = await fetch(path, {
    method,
    headers: { authorization: `Bearer ${sent}`, "content-type": "application/json" },
    body: JSON.stringify(body),
    credentials: "omit",
    signal,
  }).catch(() => {
    throw new Error("the console does not answer; is it still running?");
  });
  const reply = response.status === 204 ? null : await response.json();
  if (response.status === 401 && sent === token) forgetLogin();
  if (!response.ok) throw new Error(reply.error ?? reply.reason);
  return reply;
}
