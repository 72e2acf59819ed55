//! Gives an MCP server the OAuth credential that its metadata calls for, once a person agrees.

use esclusa_gate::{
    Policy,
    policy::{Reached, Source, with_login},
};
use esclusa_protocol::control::{Failure, LoginOffer, McpLogin, Reply};

use super::discovery::{Found, Inquiry};
use crate::{Broker, invalid, rules::Rules};

const NOT_YET: &str = "(to be registered)";

/// A client, as the policy has it.
struct Named<'a> {
    id: &'a str,
    secret_entry: Option<&'a str>,
    sends_secret_in_body: bool,
}

impl Broker {
    /// Nothing is kept while the person reads, so the metadata is fetched for each of the two calls.
    pub fn prepare_mcp_login(&self, asked: &McpLogin) -> Reply<LoginOffer> {
        let (before, rules) = (self.policy_text()?, self.rules());
        let (policy, name) = (&*rules.policy, &asked.server);
        let none = || invalid(format!("the policy has no [mcp.{name}] that lacks a credential"));
        let server = policy.mcp_server(name).ok_or_else(none)?;
        let service = policy.service_of(server).filter(|it| it.credentials.is_empty());
        let (Reached::Http { url, .. }, Some(service)) = (&server.reached, service) else {
            return Err(none());
        };
        if service.host_names().len() > 1 {
            return Err(invalid(format!(
                "the token would go to every host of the service {}; take this host out of it",
                service.name
            )));
        }
        if asked.client_secret.as_ref().is_some_and(|entry| rules.secret(entry).is_none()) {
            return Err(invalid(
                "--client-secret names a vault entry; run `esclusa secret add NAME`",
            ));
        }

        let (credential, proxy) = (&free_name(&rules, name), asked.parent_proxy.as_ref());
        let inquiry = Inquiry { broker: self, rules: &rules, credential, proxy };
        let found = inquiry.discover(&url.to_string())?;
        let registration_url = match (&asked.client_id, &found.provider.registration_endpoint) {
            (Some(_), _) => None,
            (None, Some(url)) => Some(inquiry.admit(url)?.into()),
            (None, None) => {
                return Err(Failure::Refused(format!(
                    "{} registers no client by itself; register one there, and give it as --client-id",
                    found.provider.issuer
                )));
            }
        };
        let edited = |table: &str| {
            let text = with_login(&before, policy, server, credential, table).ok_or_else(|| {
                invalid(format!(
                    "the policy's layout leaves no place for this; add it by hand:\n{table}"
                ))
            })?;
            let why =
                |error| invalid(format!("the policy would not hold with this credential: {error}"));
            Policy::outline(&text).map_err(why).map(|_| text)
        };
        let given = Named {
            id: asked.client_id.as_deref().map_or(NOT_YET, str::trim),
            secret_entry: asked.client_secret.as_deref(),
            sends_secret_in_body: found.provider.takes_secret_in_body(),
        };
        let offer = LoginOffer {
            credential: credential.clone(),
            issuer: found.provider.issuer.clone(),
            registration_url,
            table: table(credential, &found, &given, asked.redirect_port),
        };
        let (mut text, mut secret) = (edited(&offer.table)?, None);
        let Some(agreed) = &asked.agreed else { return Ok(offer) };
        if *agreed != offer {
            let why =
                "the server's answers have changed meanwhile; nothing was added, so try again";
            return Err(Failure::Refused(why.into()));
        }

        if let Some(url) = &offer.registration_url {
            let client = inquiry.register(url, &found, asked.redirect_port)?;
            secret =
                client.secret.map(|it| (free_name(&rules, &format!("{credential}-client")), it));
            let registered = Named {
                id: &client.id,
                secret_entry: secret.as_ref().map(|(entry, _)| &**entry),
                sends_secret_in_body: client.sends_secret_in_body,
            };
            text = edited(&table(credential, &found, &registered, asked.redirect_port))?;
        }
        self.import(secret.as_slice(), Some((before, text)))?;
        Ok(offer)
    }
}

/// A secret that has the name already would be sent to this provider, and then replaced.
fn free_name(rules: &Rules, wanted: &str) -> String {
    let policy = &rules.policy;
    let is_free = |name: &String| {
        let is_clients = |source: &Source| matches!(source, Source::OAuth(it) if it.client_secret.as_ref() == Some(name));
        !rules.secrets.contains(name)
            && policy.network.proxy_secret.as_ref() != Some(name)
            && !policy.credentials.iter().any(|it| it.name == *name || is_clients(&it.source))
    };
    let numbered = (2..).map(|number| format!("{wanted}-{number}"));
    [wanted.to_owned()].into_iter().chain(numbered).find(is_free).unwrap_or_default()
}

fn table(name: &str, found: &Found, client: &Named<'_>, port: u16) -> String {
    let Found { resource, scopes, provider } = found;
    let text = |text: &str| Some(toml_edit::Value::from(text));
    let names_itself = provider.authorization_response_iss_parameter_supported;
    let lines = [
        ("kind", text("oauth2")),
        ("grant", text("browser")),
        ("issuer", text(&provider.issuer)),
        ("require_issuer", names_itself.filter(|it| *it).map(Into::into)),
        ("authorize_url", text(&provider.authorization_endpoint)),
        ("token_url", text(&provider.token_endpoint)),
        ("resource", text(resource)),
        ("scopes", (!scopes.is_empty()).then(|| scopes.iter().collect())),
        ("client_id", text(client.id)),
        ("client_secret", client.secret_entry.and_then(text)),
        (
            "client_auth",
            client.secret_entry.filter(|_| client.sends_secret_in_body).and(text("body")),
        ),
        ("redirect_port", (port != 0).then(|| i64::from(port).into())),
    ];
    let lines = lines.into_iter().filter_map(|(key, value)| Some(format!("{key} = {}\n", value?)));
    format!("[credential.{}]\n{}", toml_edit::Key::new(name), lines.collect::<String>())
}
