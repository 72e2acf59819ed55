//! Which of a service's credentials a request uses, and where each goes.

use std::{fmt, ops::Range, sync::Arc};

use esclusa_protocol::{Account, Code, HttpRequest};
use http::{HeaderName, Method, header::AUTHORIZATION};

use crate::{
    Objection, Placeholder, aws, fields,
    identity::tokens,
    json, looks_like_placeholder, path,
    policy::{Credential, Service, Slot},
};

const FORM: &str = "application/x-www-form-urlencoded";

#[derive(Clone, Debug)]
pub struct Use {
    pub credential: Arc<Credential>,
    pub place: Place,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    Bearer,
    Basic {
        user: String,
    },
    Header(HeaderName),
    Query(String),
    /// Where the placeholder is, in the path or the body.
    Path(Range<usize>),
    Form(Range<usize>),
    Json(Range<usize>),
    Message(JsonField),
    Signature(aws::Signing),
    SshLogin(Account),
    CommitSignature,
}

/// A field that may hold this placeholder and nothing else.
#[derive(Clone, Debug, PartialEq)]
pub struct JsonField {
    name: String,
    placeholder: String,
    service: String,
}

/// Whether a credential could be in the body, which must then be read whole.
pub fn may_be_in_body(request: &HttpRequest, service: &Service) -> bool {
    service.slots().any(|slot| matches!(slot, Slot::Form(_)))
        && request.method == Method::POST
        && request.media_type().is_some_and(|name| name == FORM || name.ends_with("json"))
}

/// The placeholders choose. With none, there must be nothing to choose from.
pub fn choose(
    request: &HttpRequest,
    service: &Service,
    usable: &[&Arc<Credential>],
    placeholders: &[Placeholder],
) -> Result<Vec<Use>, Objection> {
    let mut uses: Vec<Use> = aws::choose(request, usable, placeholders)?.into_iter().collect();
    for &credential in usable {
        let own = placeholders.iter().find(|it| it.credential == credential.name);
        let places = own.map(|own| places(request, service, credential, &own.text)).transpose()?;
        for place in places.into_iter().flatten() {
            if uses.iter().any(|other| other.place.collides_with(&place)) {
                return Err(ambiguous(format!("two placeholders share {place}")));
            }
            uses.push(Use { credential: credential.clone(), place });
        }
    }
    if uses.iter().all(|it| matches!(it.place, Place::Message(_))) {
        uses.extend(unasked(request, service, usable)?);
    }
    Ok(uses)
}

fn places(
    request: &HttpRequest,
    service: &Service,
    credential: &Credential,
    placeholder: &str,
) -> Result<Vec<Place>, Objection> {
    let mut places = Vec::new();
    let field = |name: &String| JsonField {
        name: name.clone(),
        placeholder: placeholder.to_owned(),
        service: service.name.clone(),
    };
    for slot in &credential.slots {
        let place = match slot {
            Slot::Query(name) => fields::query(request)
                .any(|pair| pair.0 == **name && pair.1 == placeholder)
                .then(|| Place::Query(name.clone())),
            Slot::Path { before, after } => in_path(request, before, after, placeholder),
            Slot::Form(_) if !may_be_in_body(request, service) => None,
            Slot::Form(name) if request.media_type().as_deref() == Some(FORM) => {
                in_form(request.body.start(), name, placeholder)
            }
            Slot::Form(name) => field(name).find(request.body.start())?.map(Place::Json),
            Slot::Message(name) => request.websocket.then(|| Place::Message(field(name))),
            _ => in_header(request, slot, placeholder),
        };
        if let Some(place) = place {
            // Basic comes last, and only matches when it is what the client sent.
            places.retain(|earlier: &Place| !earlier.collides_with(&place));
            places.push(place);
        }
    }
    Ok(places)
}

fn in_header(request: &HttpRequest, slot: &Slot, placeholder: &str) -> Option<Place> {
    let value = request.headers.get(slot.header()?)?.to_str().ok()?;
    let is_basic = value.get(..6).is_some_and(|start| start.eq_ignore_ascii_case("basic "));
    let fits = is_basic || !matches!(slot, Slot::Basic { .. });
    (fits && tokens(value).iter().any(|token| token == placeholder)).then(|| always(slot))?
}

fn in_path(request: &HttpRequest, before: &str, after: &str, placeholder: &str) -> Option<Place> {
    let whole = request.path.path();
    let value = path::between(whole, before, after)?;
    (path::literal(value) == [placeholder] && !path::climbs(whole))
        .then(|| Place::Path(before.len()..before.len() + value.len()))
}

fn in_form(body: &[u8], name: &str, placeholder: &str) -> Option<Place> {
    let mut start = 0;
    body.split(|byte| *byte == b'&').find_map(|pair| {
        let value = start + pair.iter().take_while(|byte| **byte != b'=').count() + 1;
        start += pair.len() + 1;
        let holds = form_urlencoded::parse(pair).any(|it| it.0 == name && it.1 == placeholder);
        holds.then(|| Place::Form(value..start - 1))
    })
}

/// The credential that is added though no placeholder asked for it.
fn unasked(
    request: &HttpRequest,
    service: &Service,
    usable: &[&Arc<Credential>],
) -> Result<Option<Use>, Objection> {
    let with = |pick: fn(&[Slot]) -> Option<&Slot>| {
        let with_place = |credential: &&Arc<Credential>| {
            Some(Use {
                place: always(pick(&credential.slots)?)?,
                credential: Arc::clone(credential),
            })
        };
        usable.iter().filter_map(with_place).collect::<Vec<_>>()
    };
    let mut candidates = Vec::new();
    if is_git(request) {
        candidates = with(|slots| slots.iter().find(|slot| matches!(slot, Slot::Basic { .. })));
    }
    if candidates.is_empty() {
        candidates = with(<[Slot]>::first);
    }
    if candidates.len() > 1 {
        let variables: Vec<&str> =
            candidates.iter().filter_map(|it| Some(it.credential.env.first()?.as_str())).collect();
        return Err(ambiguous(format!(
            "{} has several credentials, and the request holds none of {}",
            service.name,
            variables.join(", ")
        )));
    }
    Ok(candidates.pop())
}

/// Git asks with no credential first, and servers take only basic from it.
fn is_git(request: &HttpRequest) -> bool {
    let path = request.path.path();
    ["/info/refs", "/git-upload-pack", "/git-receive-pack"].iter().any(|end| path.ends_with(end))
        || path.contains("/info/lfs/")
}

/// The place of a slot that does not depend on the request.
pub fn always(slot: &Slot) -> Option<Place> {
    match slot {
        Slot::Bearer => Some(Place::Bearer),
        Slot::Basic { user } => Some(Place::Basic { user: user.clone() }),
        Slot::Header(name) => Some(Place::Header(name.clone())),
        Slot::Query(name) => Some(Place::Query(name.clone())),
        Slot::Path { .. } | Slot::Form(_) | Slot::Message(_) | Slot::Signature => None,
    }
}

pub fn ambiguous(reason: String) -> Objection {
    Objection::new(Code::AmbiguousCredential, reason)
}

impl JsonField {
    /// Where the placeholder is, if `text` has this field.
    pub fn find(&self, text: &[u8]) -> Result<Option<Range<usize>>, Objection> {
        let Some((start, value)) = json::field(text, &self.name) else { return Ok(None) };
        if let Some(why) = json::ambiguity(text) {
            return Err(Objection::new(Code::AmbiguousRequest, why));
        }
        let token = tokens(value.trim_matches('"')).concat();
        match value.find(&self.placeholder) {
            Some(at) if token == self.placeholder => Ok(Some(start + at..start + at + token.len())),
            _ if token.is_empty() || value == "null" || looks_like_placeholder(&token) => Ok(None),
            _ => Err(fields::foreign(&self.name, &self.service)),
        }
    }
}

impl Place {
    pub fn header(&self) -> Option<&HeaderName> {
        static STANDARD: HeaderName = AUTHORIZATION;
        match self {
            Self::Bearer | Self::Basic { .. } | Self::Signature(_) => Some(&STANDARD),
            Self::Header(name) => Some(name),
            _ => None,
        }
    }

    fn collides_with(&self, other: &Self) -> bool {
        self == other || self.header().is_some_and(|name| other.header() == Some(name))
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bearer => write!(out, "authorization, as bearer"),
            Self::Basic { .. } => write!(out, "authorization, as basic"),
            Self::Header(name) => write!(out, "the header {name}"),
            Self::Query(name) => write!(out, "the query's `{name}`"),
            Self::SshLogin(account) => write!(out, "the login at {account}"),
            Self::CommitSignature => write!(out, "a signature for Git"),
            Self::Path(_) => write!(out, "the path"),
            Self::Form(_) | Self::Json(_) => write!(out, "the body"),
            Self::Message(field) => write!(out, "the first message's `{}`", field.name),
            Self::Signature(signing) => {
                write!(out, "a signature for {} in {}", signing.service, signing.region)
            }
        }
    }
}
