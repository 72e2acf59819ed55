// The browser's half of a passkey. The daemon judges what comes of it.

import { call } from "./api.js";

/** ES256, Ed25519 and RS256. */
const ALGORITHMS = [-7, -8, -257];

/** @param {ArrayBuffer} buffer */
function hex(buffer) {
  return Array.from(new Uint8Array(buffer), (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** @param {string} text */
function bytes(text) {
  return Uint8Array.from(text.match(/../g) ?? [], (pair) => Number.parseInt(pair, 16));
}

/** @param {string} id @returns {PublicKeyCredentialDescriptor} */
function descriptor(id) {
  return { type: "public-key", id: bytes(id) };
}

/** @param {Promise<Credential | null>} asked */
async function given(asked) {
  const credential = await asked.catch((error) => {
    throw new Error(
      error.name === "InvalidStateError"
        ? "this device has one of your passkeys already"
        : "no passkey answered, so nothing has changed",
    );
  });
  return /** @type {PublicKeyCredential} */ (credential);
}

/** @param {string} name @param {Passkey[]} known */
export async function create(name, known) {
  const random = () => crypto.getRandomValues(new Uint8Array(32));
  const asked = navigator.credentials.create({
    publicKey: {
      rp: { id: "localhost", name: "esclusa" },
      user: { id: random(), name: `esclusa: ${name}`, displayName: name },
      // With no attestation, nothing signs this. The passphrase vouches for the key.
      challenge: random(),
      pubKeyCredParams: ALGORITHMS.map((alg) => ({ type: "public-key", alg })),
      authenticatorSelection: { userVerification: "required", residentKey: "preferred" },
      excludeCredentials: known.map(({ id }) => descriptor(id)),
    },
  });
  const credential = await given(asked);
  const response = /** @type {AuthenticatorAttestationResponse} */ (credential.response);
  return {
    id: hex(credential.rawId),
    algorithm: response.getPublicKeyAlgorithm(),
    public_key: hex(response.getPublicKey() ?? new ArrayBuffer(0)),
  };
}

/** @param {string} id Of the card. */
export async function sign(id) {
  const { challenge, passkeys } = await call("challenge", { id });
  const asked = navigator.credentials.get({
    publicKey: {
      rpId: "localhost",
      challenge: bytes(challenge),
      allowCredentials: passkeys.map(descriptor),
      userVerification: "required",
    },
  });
  const credential = await given(asked);
  const response = /** @type {AuthenticatorAssertionResponse} */ (credential.response);
  return {
    id: hex(credential.rawId),
    authenticator_data: hex(response.authenticatorData),
    client_data: hex(response.clientDataJSON),
    signature: hex(response.signature),
  };
}
