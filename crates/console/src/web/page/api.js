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

export function isSignedIn() {
  return token !== "";
}

/** @param {string} next */
function setToken(next) {
  token = next;
  login.dispatchEvent(new Event("change"));
}

/** @param {string} passphrase */
export async function signIn(passphrase) {
  setToken((await post("/sign-in", { passphrase })).token);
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
  return post("/api", { [name]: parts }, signal);
}

/** @param {string} path @param {object} body @param {AbortSignal} [signal] */
async function post(path, body, signal) {
  const sent = token;
  const response = await fetch(path, {
    method: "POST",
    headers: { authorization: `Bearer ${sent}`, "content-type": "application/json" },
    body: JSON.stringify(body),
    credentials: "omit",
    signal,
  }).catch(() => {
    throw new Error("the console does not answer; is `esclusa console --web` still running?");
  });
  const reply = await response.json();
  if (response.status === 401 && sent === token) forgetLogin();
  if (!response.ok) throw new Error(reply.error);
  return reply;
}
