//! Reads what an AWS client signed with its dummy keys, so that it can be signed again.

use std::sync::Arc;

use esclusa_protocol::{Code, Host, HttpRequest};
use http::{Method, header};

use crate::{
    AWS_PLACEHOLDER_START, Objection, Placeholder, fields,
    policy::{Credential, Source},
    uses::{Place, Use, ambiguous},
};

const ALGORITHM: &str = "AWS4-HMAC-SHA256 ";
const PAYLOAD: &str = "x-amz-content-sha256";
const UNSIGNED: [&str; 2] = ["UNSIGNED-PAYLOAD", "STREAMING-UNSIGNED-PAYLOAD-TRAILER"];

#[derive(Clone, Debug, PartialEq)]
pub struct Signing {
    pub region: String,
    pub service: String,
    pub headers: Vec<String>,
    /// What the client said of the body, which the service checks. With none, the body is hashed.
    pub payload: Option<String>,
    key: String,
}

impl Signing {
    fn read(request: &HttpRequest) -> Option<Self> {
        let text = |name: &str| request.headers.get(name)?.to_str().ok();
        let parts = text("authorization")?.strip_prefix(ALGORITHM)?;
        let part = |name| parts.split(',').find_map(|part| part.trim().strip_prefix(name));
        let scope: Vec<&str> = part("Credential=")?.split('/').collect();
        let [key, _, region, service, "aws4_request"] = scope[..] else { return None };
        Some(Self {
            region: region.to_owned(),
            service: service.to_owned(),
            headers: part("SignedHeaders=")?.split(';').map(str::to_owned).collect(),
            payload: text(PAYLOAD).map(str::to_owned),
            key: key.to_owned(),
        })
    }

    /// S3's operations are its methods and paths. Other services may name theirs in a call to `/`.
    fn may_name_operation(&self, request: &HttpRequest) -> bool {
        !self.service.starts_with("s3")
            && request.path.path() == "/"
            && matches!(request.method, Method::GET | Method::POST)
    }

    /// Anyone can have a bucket or an API under AWS's domain, so a wildcard proves nothing.
    fn is_own_endpoint(&self, host: &Host) -> bool {
        let Host::Name(name) = host else { return false };
        let is_region = |label: &str| {
            label.rsplit_once('-').is_some_and(|(place, number)| {
                place.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-')
                    && place.find('-') == Some(2)
                    && number.parse::<u8>().is_ok()
            })
        };
        let labels = name.strip_suffix(".amazonaws.com").unwrap_or_default();
        let labels = labels.strip_prefix("api.").unwrap_or(labels);
        let (service, region) = labels.split_once('.').unwrap_or((labels, "us-east-1"));
        service == self.service && is_region(region)
    }
}

/// Whether the request is signed at all, or presigned with a dummy key.
pub fn is_signed(request: &HttpRequest) -> bool {
    request.headers.contains_key(header::AUTHORIZATION)
        || request.path.query().is_some_and(|query| query.contains(AWS_PLACEHOLDER_START))
}

/// The service that it is signed for.
pub fn service(request: &HttpRequest) -> Option<String> {
    Signing::read(request).map(|signing| signing.service)
}

pub fn reads_whole_body(request: &HttpRequest) -> bool {
    Signing::read(request).is_some_and(|it| it.payload.is_none() || it.may_name_operation(request))
}

/// As `sts:AssumeRole`. `exact` says that the policy names this very host.
pub fn operation(request: &HttpRequest, exact: bool) -> Result<Option<String>, Objection> {
    let Some(signing) = Signing::read(request).filter(|signing| {
        signing.may_name_operation(request)
            && (exact || signing.is_own_endpoint(&request.authority.host))
    }) else {
        return Ok(None);
    };
    let is_form = request.media_type().is_none_or(|name| !name.contains("json"));
    let body = form_urlencoded::parse(if is_form { request.body.start() } else { &[] });
    let actions =
        fields::query(request).chain(body).filter(|(name, _)| name.eq_ignore_ascii_case("action"));
    let targets = request.headers.get_all("x-amz-target").iter().map(|target| {
        target.to_str().unwrap_or_default().rsplit('.').next().unwrap_or_default().into()
    });
    match &actions.map(|(_, value)| value).chain(targets).collect::<Vec<_>>()[..] {
        [] => Ok(None),
        _ if request.headers.contains_key(header::CONTENT_ENCODING) => Ok(None),
        [name] if name.bytes().all(|byte| byte.is_ascii_alphanumeric()) => {
            Ok(Some(format!("{}:{name}", signing.service)))
        }
        _ => Err(Objection::new(Code::AmbiguousRequest, "the request does not name one operation")),
    }
}

/// Anyone else's signature is left for the check on foreign credentials.
pub fn choose(
    request: &HttpRequest,
    usable: &[&Arc<Credential>],
    placeholders: &[Placeholder],
) -> Result<Option<Use>, Objection> {
    let keys: Vec<_> = usable
        .iter()
        .filter_map(|it| if let Source::Aws(aws) = &it.source { Some((*it, aws)) } else { None })
        .collect();
    if keys.is_empty() {
        return Ok(None);
    }
    let refuse = |why: &str| Err(Objection::new(Code::CannotSign, why));
    if request.path.query().is_some_and(|query| query.contains(AWS_PLACEHOLDER_START)) {
        return refuse(
            "a URL presigned with the dummy key is worthless, and a real one would be a credential",
        );
    }
    let mut stated = request.headers.get_all(header::AUTHORIZATION).iter();
    if !stated.any(|value| value.to_str().is_ok_and(|text| text.contains(AWS_PLACEHOLDER_START))) {
        return Ok(None);
    }
    let Some(signing) = Signing::read(request) else {
        return refuse("esclusa signs with SigV4 only, and this is another algorithm");
    };
    let is_its_key =
        |name: &str| placeholders.iter().any(|it| it.credential == name && it.text == signing.key);
    let (credential, aws) = match (keys.iter().find(|key| is_its_key(&key.0.name)), &keys[..]) {
        (Some(key), _) | (None, [key]) => key,
        _ => return Err(ambiguous("this dummy key is from another session".into())),
    };
    if !aws.services.iter().any(|name| name == "*" || *name == signing.service) {
        return refuse(&format!(
            "{} is not among the `services` of {}",
            signing.service, credential.name
        ));
    }
    let is_hash =
        |text: &str| text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    if signing.payload.as_deref().is_some_and(|text| !is_hash(text) && !UNSIGNED.contains(&text)) {
        return refuse(
            "each chunk of this body is signed; have the client send it unsigned or hashed",
        );
    }
    Ok(Some(Use { credential: Arc::clone(credential), place: Place::Signature(signing) }))
}
