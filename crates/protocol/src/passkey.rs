//! A passkey's yes to one action, and the check that anyone can repeat on it.

use aws_lc_rs::{
    digest::{SHA256, digest},
    signature::{self, ParsedPublicKey, VerificationAlgorithm},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};

use crate::Digest;

const RELYING_PARTY: &str = "localhost";
const PURPOSE: &[u8] = b"esclusa passkey v1";
/// The authenticator's flags for a person who is present, and verified.
const PRESENT_AND_VERIFIED: u8 = 0b101;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Passkey {
    pub name: String,
    #[serde(with = "hex")]
    pub id: Vec<u8>,
    /// Its number in COSE.
    pub algorithm: i32,
    /// A SubjectPublicKeyInfo.
    #[serde(with = "hex")]
    pub public_key: Vec<u8>,
}

/// What the browser is to have signed, and by which passkeys, in hexadecimal.
#[derive(Serialize, Deserialize)]
pub struct Challenge {
    pub challenge: String,
    pub passkeys: Vec<String>,
}

/// A browser's reply to a [`Challenge`], as WebAuthn defines it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assertion {
    #[serde(with = "hex")]
    pub id: Vec<u8>,
    #[serde(with = "hex")]
    pub authenticator_data: Vec<u8>,
    #[serde(with = "hex")]
    pub client_data: Vec<u8>,
    #[serde(with = "hex")]
    pub signature: Vec<u8>,
}

/// All that the check needs, as the log keeps it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proof {
    pub action: Digest,
    pub nonce: Digest,
    pub passkey: Passkey,
    pub assertion: Assertion,
}

/// What a sound proof attests.
pub struct Attested {
    /// Of the page on `localhost` that asked.
    pub port: u16,
    pub counter: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClientData {
    r#type: String,
    challenge: String,
    origin: String,
    #[serde(default)]
    cross_origin: bool,
}

pub fn challenge(action: Digest, nonce: Digest) -> Vec<u8> {
    sha256(&[PURPOSE, &action.0, &nonce.0].concat())
}

fn sha256(bytes: &[u8]) -> Vec<u8> {
    digest(&SHA256, bytes).as_ref().to_vec()
}

impl Passkey {
    pub fn verifier(&self) -> Result<ParsedPublicKey, &'static str> {
        let algorithm: &'static dyn VerificationAlgorithm = match self.algorithm {
            -7 => &signature::ECDSA_P256_SHA256_ASN1,
            -8 => &signature::ED25519,
            -257 => &signature::RSA_PKCS1_2048_8192_SHA256,
            _ => return Err("its algorithm is not ES256, Ed25519 or RS256"),
        };
        ParsedPublicKey::new(algorithm, &self.public_key).map_err(|_| "its key cannot be read")
    }

    pub fn fingerprint(&self) -> String {
        hex::encode(sha256(&self.public_key))
    }
}

impl Proof {
    pub fn check(&self) -> Result<Attested, &'static str> {
        let Assertion { authenticator_data, client_data, signature, .. } = &self.assertion;
        let signed = [authenticator_data.clone(), sha256(client_data)].concat();
        let verifier = self.passkey.verifier()?;
        verifier.verify_sig(&signed, signature).map_err(|_| "its signature is wrong")?;

        let unreadable = "what it signed cannot be read";
        let client: ClientData = serde_json::from_slice(client_data).map_err(|_| unreadable)?;
        let (party, rest) = authenticator_data.split_first_chunk::<32>().ok_or(unreadable)?;
        let [flags, counter @ ..] = *rest.first_chunk::<5>().ok_or(unreadable)?;
        let expected = BASE64_URL_SAFE_NO_PAD.encode(challenge(self.action, self.nonce));
        if client.r#type != "webauthn.get" || client.challenge != expected {
            return Err("it signed something else");
        }
        if flags & PRESENT_AND_VERIFIED != PRESENT_AND_VERIFIED {
            return Err("it did not verify its owner");
        }
        let port = client.origin.strip_prefix("http://localhost:").and_then(|it| it.parse().ok());
        let is_ours = !client.cross_origin && party[..] == sha256(RELYING_PARTY.as_bytes());
        let port = port.filter(|_| is_ours).ok_or("it was used on another site")?;
        Ok(Attested { port, counter: u32::from_be_bytes(counter) })
    }
}

impl std::fmt::Display for Proof {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "the passkey {} signed the digest {}; ", self.passkey.name, self.action)?;
        match self.check() {
            Ok(_) => write!(out, "the proof holds"),
            Err(why) => write!(out, "THE PROOF FAILS: {why}"),
        }
    }
}
