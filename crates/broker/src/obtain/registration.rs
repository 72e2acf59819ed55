//! Registers esclusa as a provider's client (RFC 7591).

use esclusa_protocol::control::{Failure, Reply};
use serde_json::{Value, json};

use super::{
    discovery::{Found, Inquiry, Provider, is_plain, lists},
    oauth::error_code,
};

const PUBLIC: &str = "none";
const IN_BODY: &str = "client_secret_post";
const AS_BASIC: &str = "client_secret_basic";
const LONGEST_ID: usize = 2048;

pub struct Client {
    pub id: String,
    pub secret: Option<String>,
    pub sends_secret_in_body: bool,
}

impl Provider {
    pub(super) fn takes_secret_in_body(&self) -> bool {
        lists(&self.token_endpoint_auth_methods_supported, IN_BODY)
    }
}

impl Inquiry<'_> {
    pub(super) fn register(&self, url: &str, found: &Found, port: u16) -> Reply<Client> {
        let methods = &found.provider.token_endpoint_auth_methods_supported;
        let method = [PUBLIC, IN_BODY, AS_BASIC].into_iter().find(|it| lists(methods, it));
        let method = method.unwrap_or(PUBLIC);
        let mut request = json!({
            "client_name": "esclusa",
            "application_type": "native",
            "redirect_uris": [format!("http://127.0.0.1:{port}/callback")],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": method,
        });
        if !found.scopes.is_empty() {
            request["scope"] = found.scopes.join(" ").into();
        }
        let reply = self.call(&self.admit(url)?, Some(&request))?;
        let fields: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
        let text = |name: &str| fields[name].as_str().filter(|it| !it.trim().is_empty());
        let id = text("client_id").filter(|id| id.len() <= LONGEST_ID && is_plain(id));
        let Some(id) = id.filter(|_| reply.status().is_success()) else {
            let answer = error_code(&fields).map_or(reply.status().to_string(), str::to_owned);
            return Err(Failure::Refused(format!(
                "{url} registered no client ({answer}); register one yourself, and give it as --client-id"
            )));
        };
        // The provider has the last word on the method.
        let granted = text("token_endpoint_auth_method");
        Ok(Client {
            id: id.to_owned(),
            secret: text("client_secret").filter(|_| granted != Some(PUBLIC)).map(str::to_owned),
            sends_secret_in_body: granted.unwrap_or(method) == IN_BODY,
        })
    }
}
