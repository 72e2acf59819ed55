//! Named fields that change a request's method, or whose account it acts for.

use esclusa_protocol::{Code, HttpRequest};

use crate::{Objection, json, policy::Service};

const OVERRIDING_HEADERS: [&str; 7] = [
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
    "x-original-method",
    "x-original-url",
    "x-rewrite-url",
    "x-forwarded-host",
];
/// Compared in lower case, without punctuation.
const OVERRIDING_FIELDS: [&str; 3] = ["httpmethod", "xhttpmethodoverride", "xhttpmethod"];
const CREDENTIAL_NAMES: [&str; 11] = [
    "auth", "cookie", "jwt", "key", "password", "secret", "token", "xauth", "xkey", "xsecret",
    "xtoken",
];
const CREDENTIAL_ENDINGS: [&str; 22] = [
    "accesskey",
    "accesskeyid",
    "accesstoken",
    "amzcredential",
    "apikey",
    "apitoken",
    "applicationkey",
    "authkey",
    "authorization",
    "authtoken",
    "bearertoken",
    "clientsecret",
    "deploytoken",
    "jobtoken",
    "oauthtoken",
    "privatetoken",
    "refreshtoken",
    "securitytoken",
    "sessiontoken",
    "subjecttoken",
    "subscriptionkey",
    "vaulttoken",
];

pub fn squeeze(name: &str) -> String {
    name.chars()
        .filter(char::is_ascii_alphanumeric)
        .map(|letter| letter.to_ascii_lowercase())
        .collect()
}

pub fn overrides_method(name: &str) -> bool {
    name.eq_ignore_ascii_case("_method")
        || name.eq_ignore_ascii_case(".method")
        || OVERRIDING_FIELDS.contains(&squeeze(name).as_str())
}

pub fn overridden(name: &str) -> Objection {
    Objection::new(
        Code::AmbiguousRequest,
        format!("`{name}` would make the service read this as another request"),
    )
}

pub fn foreign(place: &str, service: &str) -> Objection {
    Objection::new(
        Code::ForeignCredential,
        format!(
            "`{place}` holds a credential for {service} that esclusa did not issue; if it holds something else, a person can list it in the service's `plain_fields`"
        ),
    )
}

pub fn refuse_overrides(request: &HttpRequest) -> Result<(), Objection> {
    // CGI servers read `_` in a header's name as `-`.
    let same =
        |ours: &str, theirs: &str| ours.len() == theirs.len() && ours == theirs.replace('_', "-");
    if let Some(name) = request
        .headers
        .keys()
        .find(|name| OVERRIDING_HEADERS.iter().any(|ours| same(ours, name.as_str())))
    {
        return Err(overridden(name.as_str()));
    }
    query(request)
        .find(|(name, _)| overrides_method(name))
        .map_or(Ok(()), |(name, _)| Err(overridden(&name)))
}

pub fn refuse_ambiguous_json(request: &HttpRequest) -> Result<(), Objection> {
    let body = request.body.start();
    if body.is_empty() || !request.media_type().is_some_and(|name| name.ends_with("json")) {
        return Ok(());
    }

    json::ambiguity(body).map_or(Ok(()), |why| Err(Objection::new(Code::AmbiguousRequest, why)))
}

/// Some servers part a query at `;` too.
pub fn query(
    request: &HttpRequest,
) -> impl Iterator<Item = (std::borrow::Cow<'_, str>, std::borrow::Cow<'_, str>)> {
    request
        .path
        .query()
        .into_iter()
        .flat_map(|query| query.split(';'))
        .flat_map(|part| form_urlencoded::parse(part.as_bytes()))
}

/// Whether services take a header or query parameter of this name as a credential.
pub fn names_a_credential(service: &Service, name: &str) -> bool {
    let listed = |list: &[String]| list.iter().any(|entry| entry.eq_ignore_ascii_case(name));
    // From the end and in place, since this is asked of every header in both directions.
    let backwards =
        || name.bytes().rev().filter(u8::is_ascii_alphanumeric).map(|it| it.to_ascii_lowercase());
    let last = backwards().next();
    let ends = |end: &&str| {
        end.bytes().last() == last && backwards().take(end.len()).eq(end.bytes().rev())
    };
    let is = |whole: &&str| ends(whole) && backwards().count() == whole.len();
    let usual = CREDENTIAL_NAMES.iter().any(is) || CREDENTIAL_ENDINGS.iter().any(ends);
    listed(&service.credential_fields) || (usual && !listed(&service.plain_fields))
}
