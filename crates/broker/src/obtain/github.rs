//! A GitHub App's installation tokens.

use std::time::{Duration, SystemTime};

use aws_lc_rs::{
    rand::SystemRandom,
    signature::{RSA_PKCS1_SHA256, RsaKeyPair},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use esclusa_gate::{Objection, policy::GithubApp};
use http::{Request, header};
use serde::Deserialize;
use serde_json::json;

use super::{Errand, Fresh, unavailable};
use crate::{journal::now, material};

/// GitHub takes a JWT that expires within ten minutes, and its clock may be behind ours.
const BACKDATED: u64 = 60;
const JWT_LIFE: u64 = 8 * 60;

#[derive(Deserialize)]
struct Issued {
    token: String,
    expires_at: String,
}

impl Errand<'_> {
    pub(super) fn installation_token(
        &self,
        app: &GithubApp,
        pem: &str,
    ) -> Result<Fresh, Objection> {
        let name = &self.credential.name;
        let key = material::rsa_key(pem)
            .map_err(|why| unavailable(format!("the secret of {name} {why}")))?;
        let mut wanted = json!({});
        if !app.repositories.is_empty() {
            wanted["repositories"] = json!(app.repositories);
        }
        if !app.permissions.is_empty() {
            wanted["permissions"] = json!(app.permissions);
        }
        let request = Request::post(&app.token_url)
            .header(header::AUTHORIZATION, format!("Bearer {}", jwt(&app.app_id, &key)?))
            .header(header::ACCEPT, "application/vnd.github+json")
            .header(header::CONTENT_TYPE, "application/json")
            .body(wanted.to_string().into())
            .map_err(unavailable)?;
        let reply = self.courier(&app.token_url)?.call(request)?;

        let hint = match reply.status().as_u16() {
            401 => "check `app_id`, the key and this machine's clock",
            404 => "check `installation_id`",
            403 | 422 => "check that the installation has these `repositories` and `permissions`",
            _ => "try again later",
        };
        let refused =
            || unavailable(format!("GitHub gave {name} no token ({}); {hint}", reply.status()));
        let issued: Issued = serde_json::from_slice(reply.body()).map_err(|_| refused())?;
        let expiry = humantime::parse_rfc3339_weak(&issued.expires_at).map_err(|_| refused())?;
        let life = expiry.duration_since(SystemTime::now()).unwrap_or_default();
        Ok(Fresh { value: issued.token, life: life.min(Duration::from_hours(1)) })
    }
}

fn jwt(app_id: &str, key: &RsaKeyPair) -> Result<String, Objection> {
    let time = now() / 1000;
    let parts = [
        json!({ "alg": "RS256", "typ": "JWT" }),
        json!({ "iat": time - BACKDATED, "exp": time + JWT_LIFE, "iss": app_id }),
    ];
    let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let mut signature = vec![0; key.public_modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)
        .map_err(unavailable)?;
    Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
}
