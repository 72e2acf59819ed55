//! Secrets that have parts: AWS keys and private keys.

use aws_lc_rs::signature::RsaKeyPair;
use esclusa_gate::policy::{Credential, Source};
use russh::keys::{Error, PrivateKey, decode_secret_key, ssh_key::LineEnding};
use serde::Deserialize;

use crate::{execute::as_sent, obtain::SoleAccessToken};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct AwsKeys {
    pub access_key_id: String,
    pub secret_access_key: String,
    pub session_token: Option<String>,
}

impl AwsKeys {
    pub fn read(secret: &str) -> Result<Self, &'static str> {
        let joined = || {
            let mut parts = secret.trim().splitn(3, [':', '\n']).map(|part| part.trim().to_owned());
            Some(Self {
                access_key_id: parts.next()?,
                secret_access_key: parts.next()?,
                session_token: parts.next(),
            })
        };
        let is_word = |part: &String| {
            !part.is_empty() && part.bytes().all(|it| it.is_ascii_graphic() && it != b'"')
        };
        let keys = serde_json::from_str(secret).ok().or_else(joined);
        keys.map(|keys| Self { session_token: keys.session_token.filter(|it| !it.is_empty()), ..keys })
            .filter(|keys| [&keys.access_key_id, &keys.secret_access_key].into_iter().chain(&keys.session_token).all(is_word))
            .filter(|keys| keys.access_key_id.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it)))
.ok_or("is not ACCESS_KEY_ID:SECRET_ACCESS_KEY, nor the JSON of `aws configure export-credentials`")
    }
}

pub fn rsa_key(secret: &str) -> Result<RsaKeyPair, &'static str> {
    let key = pem::parse(secret).ok().and_then(|block| {
        RsaKeyPair::from_der(block.contents())
            .or_else(|_| RsaKeyPair::from_pkcs8(block.contents()))
            .ok()
    });
    key.ok_or("is not an RSA private key in PEM; give the app's .pem file on standard input")
}

pub fn ssh_key(secret: &str) -> Result<PrivateKey, &'static str> {
    decode(secret, None).map_err(
        |_| "is not an SSH private key that needs no passphrase; give the key's file, not its .pub",
    )
}

pub fn is_locked_key(text: &str) -> bool {
    text.contains("ENCRYPTED") && text.contains("PRIVATE KEY-----")
        || matches!(decode(text, None), Err(Error::KeyIsEncrypted))
}

/// The same key with no passphrase, since the vault protects it from here on.
pub fn unlock_key(text: &str, passphrase: &str) -> Option<String> {
    Some(decode(text, Some(passphrase)).ok()?.to_openssh(LineEnding::LF).ok()?.to_string())
}

fn decode(text: &str, passphrase: Option<&str>) -> Result<PrivateKey, Error> {
    decode_secret_key(
        &text.trim().lines().map(str::trim).collect::<Vec<_>>().join("\n"),
        passphrase,
    )
}

/// Why this cannot be that credential's secret.
pub fn check(credential: &Credential, secret: &str) -> Result<(), &'static str> {
    match credential.source {
        Source::Aws(_) => AwsKeys::read(secret).map(drop),
        Source::GithubApp(_) => rsa_key(secret).map(drop),
        Source::SshKey => ssh_key(secret).map(drop),
        Source::Token | Source::OAuth(_) => Ok(()),
    }
}

/// What must not be seen. An AWS key's id is no secret, and AWS's own replies are full of it.
pub fn secret_parts(credential: Option<&Credential>, secret: &str) -> Vec<String> {
    let is_aws = credential.is_some_and(|it| matches!(it.source, Source::Aws(_)))
        || ["AKIA", "ASIA"].iter().any(|start| secret.starts_with(start));
    if let Some(keys) = AwsKeys::read(secret).ok().filter(|_| is_aws) {
        return [keys.secret_access_key].into_iter().chain(keys.session_token).collect();
    }
    if secret.contains("-----BEGIN") && !secret.starts_with('{') {
        // Between the markers of each block, since a key may follow its certificate.
        let blocks =
            secret.split("-----BEGIN").skip(1).filter_map(|block| block.split_once("-----"));
        let keys = blocks
            .filter(|(label, _)| !label.contains("CERTIFICATE"))
            .filter_map(|it| it.1.split("-----").next());
        return keys.map(str::to_owned).chain([secret.to_owned()]).collect();
    }
    let part = SoleAccessToken::read(secret).map_or(secret, |sole| sole.token);
    let slots = credential.iter().flat_map(|credential| &credential.slots);
    let mut parts: Vec<String> = slots.flat_map(|slot| as_sent(slot, part)).collect();
    parts.retain(|form| form != part.trim());
    parts.push(part.to_owned());
    parts
}
