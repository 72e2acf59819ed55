// To a provider and back: to sign in, or to connect an account.

import { api, signIn } from "./api.js";

const BEGUN = "sign-in";
/** What the browser came back with. It leaves the address bar and the history at once. */
let back = new URLSearchParams(location.search);
if (back.has("state")) window.history.replaceState(null, "", "/");

export async function beginSignIn() {
  const { url, ...begun } = await api("POST", "/provider", {});
  sessionStorage.setItem(BEGUN, JSON.stringify(begun));
  location.assign(url);
}

/** Only the tab that began a sign-in can finish it. */
export async function finishSignIn() {
  const { state, verifier } = JSON.parse(sessionStorage.getItem(BEGUN) ?? "{}");
  sessionStorage.removeItem(BEGUN);
  if (state !== undefined && state === back.get("state")) {
    await signIn({ code: takeAnswer().code, verifier });
  }
}

/** Returns the credential's name, if the browser has come back from connecting one. */
export async function finishConnecting() {
  if (!back.has("state")) return undefined;
  return String((await api("POST", "/v1/connections", takeAnswer())).name);
}

function takeAnswer() {
  const { state, code, iss } = Object.fromEntries(back);
  back = new URLSearchParams();
  if (!code) throw new Error("the provider said no; try again");
  return { state, code, iss };
}
