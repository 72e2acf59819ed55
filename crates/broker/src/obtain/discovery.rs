//! Asks an MCP server who signs people in for it (RFC 9728), and that provider how (RFC 8414).
//! Every answer is a stranger's word.

use esclusa_gate::{Reach, policy::web_url};
use esclusa_protocol::{
    Host, Scheme,
    control::{Failure, Reply},
    record::Event,
};
use http::{Request, Response, header};
use oauth2::url::Url;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    Broker,
    execute::{Courier, InheritedProxy},
    invalid,
    rules::Rules,
};

const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";
const OAUTH_METADATA: &str = "/.well-known/oauth-authorization-server";
const OPENID_METADATA: &str = "/.well-known/openid-configuration";
const JSON: &str = "application/json";
const OFFLINE: &str = "offline_access";
/// For a URL, or all scopes together. A person is to read them.
const LONGEST_TEXT: usize = 2048;

pub struct Inquiry<'a> {
    pub broker: &'a Broker,
    pub rules: &'a Rules,
    pub credential: &'a str,
    pub proxy: Option<&'a InheritedProxy>,
}

pub struct Found {
    pub resource: String,
    pub scopes: Vec<String>,
    pub provider: Provider,
}

#[derive(Deserialize)]
struct Resource {
    resource: String,
    authorization_servers: Option<Vec<String>>,
    scopes_supported: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub struct Provider {
    pub issuer: String,
    pub authorization_endpoint: String,
    pub token_endpoint: String,
    pub registration_endpoint: Option<String>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub authorization_response_iss_parameter_supported: Option<bool>,
    code_challenge_methods_supported: Option<Vec<String>>,
    scopes_supported: Option<Vec<String>>,
}

impl Inquiry<'_> {
    pub fn discover(&self, server: &str) -> Reply<Found> {
        let server = self.admit(server)?;
        let ping = json!({ "jsonrpc": "2.0", "id": 1, "method": "ping" });
        let challenge = self.call(&server, Some(&ping))?;
        let places = match parameter(&challenge, "resource_metadata") {
            Some(named) => vec![named],
            None => [path(&server), ""].map(|it| at(&server, RESOURCE_METADATA, it)).into(),
        };
        let resource: Resource = self.first(places)?;
        // Or a server could have a token that is meant for another sent to itself.
        if !self.admit(&resource.resource).is_ok_and(|it| covers(&it, &server)) {
            return Err(unfit(format!("the metadata is about {}", quote(&resource.resource))));
        }
        let issuer = resource.authorization_servers.iter().flatten().next();
        let provider =
            self.provider(issuer.ok_or_else(|| unfit("it names no authorisation server"))?)?;

        let asked = parameter(&challenge, "scope").filter(|scope| !scope.trim().is_empty());
        let scopes = asked.unwrap_or(resource.scopes_supported.unwrap_or_default().join(" "));
        if scopes.len() > LONGEST_TEXT || !is_plain(&scopes) {
            return Err(unfit("its scopes are not plain text of up to 2 KiB"));
        }
        let mut scopes: Vec<String> = scopes.split_whitespace().map(str::to_owned).collect();
        // Some give no refresh token without it. Alone, it would replace their default scopes.
        let lacks_it = !scopes.is_empty() && !scopes.iter().any(|it| it == OFFLINE);
        if lacks_it && lists(&provider.scopes_supported, OFFLINE) {
            scopes.push(OFFLINE.into());
        }
        Ok(Found { resource: resource.resource, scopes, provider })
    }

    fn provider(&self, issuer: &str) -> Reply<Provider> {
        let url = self.admit(issuer)?;
        let mut provider: Provider = self.first(vec![
            at(&url, OAUTH_METADATA, path(&url)),
            at(&url, OPENID_METADATA, path(&url)),
            at(&url, path(&url), OPENID_METADATA),
        ])?;
        // With or without a final slash, the metadata lies in the same place.
        let bare = |it: &str| it.strip_suffix('/').unwrap_or(it).to_owned();
        if bare(&provider.issuer) != bare(issuer) {
            let other = quote(&provider.issuer);
            return Err(unfit(format!("the metadata of {issuer} is about the issuer {other}")));
        }
        if !lists(&provider.code_challenge_methods_supported, "S256") {
            return Err(unfit(format!("{issuer} does not say that it supports PKCE with S256")));
        }
        // Now, since the policy would vouch for an address once it held it.
        for endpoint in [&mut provider.authorization_endpoint, &mut provider.token_endpoint] {
            *endpoint = self.admit(endpoint)?.into();
        }
        Ok(provider)
    }

    /// A name that leads to a private address is refused when it is dialled.
    pub fn admit(&self, text: &str) -> Reply<Url> {
        let is_usual = text.len() <= LONGEST_TEXT && is_plain(text) && !text.contains(['#', ' ']);
        let read = Url::parse(text).ok().filter(|_| is_usual);
        let Some(((Scheme::Https, authority, _), url)) =
            read.and_then(|url| Some((web_url(url.as_str()).ok()?, url)))
        else {
            return Err(unfit(format!("{} is not a plain https:// URL", quote(text))));
        };
        let is_literal = match &authority.host {
            Host::Address(_) => true,
            Host::Name(name) => name.rsplit('.').next() == Some("localhost"),
        };
        if is_literal && self.rules.policy.reach(&authority) == Reach::Public {
            return Err(Failure::Refused(format!(
                "the login leads to {authority}, an address that the policy does not name; if it is yours, add it to `private` under [network]"
            )));
        }
        Ok(url)
    }

    /// A `POST` if there is a body.
    pub fn call(&self, url: &Url, body: Option<&Value>) -> Reply<Response<Vec<u8>>> {
        let request = match body {
            None => Request::get(url.as_str()).header(header::ACCEPT, JSON),
            Some(_) => Request::post(url.as_str())
                .header(header::ACCEPT, format!("{JSON}, text/event-stream"))
                .header(header::CONTENT_TYPE, JSON),
        };
        let request = request.body(body.map(Value::to_string).unwrap_or_default().into_bytes());
        let from = self.rules.redact(url.to_string());
        let event = Event::Obtaining { credential: self.credential.to_owned(), from };
        let receipt = self.broker.journal()?.receipt(event)?;
        let courier = Courier::new(receipt, self.rules, self.proxy).map_err(invalid)?;
        courier.call(request.map_err(invalid)?).map_err(|why| Failure::Refused(why.reason))
    }

    fn first<T: DeserializeOwned>(&self, mut places: Vec<String>) -> Reply<T> {
        places.dedup();
        for place in &places {
            let reply = self.call(&self.admit(place)?, None)?;
            // Many sites answer every path with a page.
            if let (true, Ok(found)) =
                (reply.status().is_success(), serde_json::from_slice(reply.body()))
            {
                return Ok(found);
            }
        }
        Err(unfit(format!("there is no OAuth metadata at {}", places.join(" or "))))
    }
}

fn parameter(reply: &Response<Vec<u8>>, name: &str) -> Option<String> {
    let headers = reply.headers().get_all(header::WWW_AUTHENTICATE).iter();
    let challenges = headers.flat_map(|it| it.to_str()).flat_map(http_auth::parse_challenges);
    let bearer = challenges.flatten().filter(|it| it.scheme.eq_ignore_ascii_case("bearer"));
    let found = bearer.flat_map(|it| it.params).find(|(key, _)| key.eq_ignore_ascii_case(name));
    found.map(|(_, value)| value.to_unescaped())
}

fn covers(resource: &Url, server: &Url) -> bool {
    let below = path(server).strip_prefix(path(resource));
    resource.origin() == server.origin()
        && below.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn path(url: &Url) -> &str {
    url.path().trim_end_matches('/')
}

fn at(site: &Url, first: &str, second: &str) -> String {
    format!("{}{first}{second}", site.origin().ascii_serialization())
}

pub fn lists(list: &Option<Vec<String>>, wanted: &str) -> bool {
    list.iter().flatten().any(|it| it == wanted)
}

pub fn is_plain(text: &str) -> bool {
    text.bytes().all(|byte| (b' '..=b'~').contains(&byte))
}

fn quote(text: &str) -> String {
    format!("{:?}", text.chars().take(200).collect::<String>())
}

fn unfit(why: impl std::fmt::Display) -> Failure {
    Failure::Refused(format!(
        "this server's login cannot be set up: {why}. Check its `url`, or write its credential in the policy yourself"
    ))
}
