//! Whose account a request to a managed host would act for.

use base64::{Engine, prelude::BASE64_STANDARD};
use esclusa_protocol::{Code, HttpRequest, Scheme, Target};
use http::header::{AUTHORIZATION, CONTENT_ENCODING};

use crate::{
    Meaning, Objection, Place, Situation, Traffic, Use,
    fields::{self, foreign, names_a_credential},
    inference::same_key,
    looks_like_placeholder, path,
    policy::{Service, Slot},
    uses,
};

/// Google's servers read this query parameter as more headers, credentials included.
const HEADERS_IN_QUERY: &str = "$httpHeaders";

impl Meaning {
    pub(crate) fn read_identity(
        &mut self,
        request: &HttpRequest,
        service: &Service,
        situation: &Situation<'_>,
    ) -> Result<(), Objection> {
        let held = |name| situation.secrets.contains(name);
        let bound = service.sends_credential_to(&request.authority);
        let usable: Vec<_> = service
            .credentials
            .iter()
            .filter(|it| bound && (held(&it.name) || !it.optional))
            .collect();
        let uses = uses::choose(request, service, &usable, situation.placeholders)?;
        self.login_tokens = logins(request, service, &uses, self.traffic, situation)?;
        let name = |token: &String| login_target(&service.name, token);
        self.logins = self.login_tokens.iter().map(name).collect();
        if uses.is_empty() || !self.logins.is_empty() {
            return Ok(());
        }
        self.uses = uses;
        if request.scheme == Scheme::Http {
            return Err(Objection::new(
                Code::InsecureTransport,
                format!("the credential of {} is never sent over plain HTTP", service.name),
            ));
        }
        match self
            .uses
            .iter()
            .map(|it| &it.credential)
            .find(|it| !situation.secrets.contains(&it.name))
        {
            Some(lacking) => Err(lacking.lacks_secret()),
            None => Ok(()),
        }
    }
}

/// Names a login by a fingerprint, so that it can be in scope without being stored.
pub fn login_target(service: &str, token: &str) -> Target {
    let print =
        blake3::Hash::from(blake3::derive_key("esclusa login fingerprint v1", token.as_bytes()));
    Target::new(service, &format!("login/{}", print.to_hex().get(..32).unwrap_or_default()))
}

/// The tokens of the agent's own logins in the request. Any other credential but a placeholder is refused.
fn logins(
    request: &HttpRequest,
    service: &Service,
    uses: &[Use],
    traffic: Traffic,
    situation: &Situation<'_>,
) -> Result<Vec<String>, Objection> {
    let is_ours = |token: &str| {
        token.is_empty() || situation.placeholders.iter().any(|ours| ours.text == token)
    };
    let (mut logins, mut placeholder_sent) = (Vec::new(), false);

    for (name, value) in &request.headers {
        let is_slot = service.slots().any(|slot| slot.header() == Some(name));
        if !is_slot && !names_a_credential(service, name.as_str()) {
            continue;
        }
        // Only where a header is never sent as it came may it hold more than placeholders.
        let replacement =
            uses.iter().map(|it| &it.place).find(|place| place.header() == Some(name));
        if matches!(replacement, Some(Place::Signature(_))) {
            continue;
        }
        let value = String::from_utf8_lossy(value.as_bytes());
        let tokens = tokens(&value);
        let ours = tokens.iter().filter(|token| is_ours(token)).count();
        let stands_in = ours > 0 || tokens.iter().any(|token| looks_like_placeholder(token));
        if (ours > 0 && ours == tokens.len()) || (stands_in && replacement.is_some()) {
            placeholder_sent |= tokens.iter().any(|token| !token.is_empty());
        } else if service.takes_logins()
            && !stands_in
            && (if is_slot { replacement.is_none() } else { name == AUTHORIZATION })
        {
            logins.push(tokens.join(":"));
        } else {
            return Err(foreign(name.as_str(), &service.name));
        }
    }
    if placeholder_sent && !logins.is_empty() {
        return Err(foreign(AUTHORIZATION.as_str(), &service.name));
    }
    for (name, value) in fields::query(request) {
        let is_slot =
            service.slots().any(|slot| matches!(slot, Slot::Query(own) if same_key(own, &name)));
        let replaced = uses.iter().any(|it| matches!(&it.place, Place::Query(own) if *own == name));
        let harmless = is_ours(&value) || (replaced && looks_like_placeholder(&value));
        if same_key(&name, HEADERS_IN_QUERY)
            || (!harmless && (is_slot || names_a_credential(service, &name)))
        {
            return Err(foreign(&name, &service.name));
        }
    }
    for slot in service.slots() {
        let Slot::Path { before, after } = slot else { continue };
        let lenient = format!("/{}", path::lenient(request.path.path()).join("/"));
        let value = path::between(&lenient, before, after);
        let alike = || {
            path::between(&lenient.to_lowercase(), &before.to_lowercase(), &after.to_lowercase())
                .is_some()
        };
        if value.map_or_else(alike, |value| !is_ours(value)) {
            return Err(foreign(&format!("{before}…"), &service.name));
        }
    }
    if traffic == Traffic::Login {
        logins.push(renewed_login(request));
    }
    Ok(logins)
}

/// The token in `TOKEN` or `Scheme TOKEN`, or the two halves of a basic login.
pub fn tokens(value: &str) -> Vec<String> {
    let value = value.trim();
    let (scheme, token) = value.split_once(' ').unwrap_or(("", value));
    if scheme.eq_ignore_ascii_case("basic")
        && let Ok(pair) = BASE64_STANDARD.decode(token.trim())
    {
        return String::from_utf8_lossy(&pair)
            .splitn(2, ':')
            .filter(|half| !half.is_empty())
            .map(str::to_owned)
            .collect();
    }
    let is_scheme = |word: &str| {
        word.len() <= 16 && word.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'-')
    };
    match value {
        _ if value.eq_ignore_ascii_case("bearer") => vec![String::new()],
        _ if is_scheme(scheme) => vec![token.trim().to_owned()],
        _ => vec![value.to_owned()],
    }
}

/// The refresh token that a login request spends. A fresh sign-in has none, so it is known by its
/// whole body, which no person has allowed before.
fn renewed_login(request: &HttpRequest) -> String {
    let fields = login_fields(request).unwrap_or_default();
    let only = |wanted: &str| {
        let mut values = fields.iter().filter(|(name, _)| same_key(name, wanted));
        values.next().filter(|_| values.next().is_none()).map(|(_, value)| value.clone())
    };
    only("refresh_token")
        .filter(|_| only("grant_type").as_deref() == Some("refresh_token"))
        .unwrap_or_else(|| format!("{} {}", request.path, request.body.start().escape_ascii()))
}

/// `None` if a server could find other fields. One body can be both JSON and a form, with the
/// person's token in one reading and a stranger's in the other; the reply would then be trusted.
fn login_fields(request: &HttpRequest) -> Option<Vec<(String, String)>> {
    if request.path.query().is_some() || request.headers.contains_key(CONTENT_ENCODING) {
        return None;
    }
    let body = request.body.start();
    let lacks = |marks: &[u8]| !body.iter().any(|byte| marks.contains(byte));
    match request.media_type()?.as_str() {
        "application/json" if lacks(b"&;") => {
            let object: serde_json::Map<_, _> = serde_json::from_slice(body).ok()?;
            let text = |value: serde_json::Value| value.as_str().unwrap_or_default().to_owned();
            Some(object.into_iter().map(|(name, value)| (name, text(value))).collect())
        }
        "application/x-www-form-urlencoded" if lacks(b"{;") => {
            Some(form_urlencoded::parse(body).into_owned().collect())
        }
        _ => None,
    }
}
