//! The values in a request that routes depend on. Whatever a server might read otherwise is unreadable.

mod keyed;
mod mail;
mod name;

use std::cell::OnceCell;

use base64::{Engine, alphabet, engine};
use esclusa_protocol::{Body, HttpRequest};
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
pub use name::Name;
use serde_json::Value;

use crate::{aws, json};

const BASE64: engine::GeneralPurpose = engine::GeneralPurpose::new(
    &alphabet::URL_SAFE,
    engine::GeneralPurposeConfig::new()
        .with_decode_padding_mode(engine::DecodePaddingMode::Indifferent),
);
const LONGEST_ID: usize = 200;

/// What the path and host put in a route's holes.
pub type Holes<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    Text(String),
    Null,
    /// A list or a table, as it is written.
    Nested(String),
}

/// Why a value cannot be relied on, in the words of a card.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unreadable(pub &'static str);

pub struct Values<'a> {
    request: &'a HttpRequest,
    /// The service reads a body as JSON whatever its stated type.
    always_json: bool,
    /// Those of a GraphQL field.
    arguments: Option<&'a Value>,
    /// What the service has said that an id stands for.
    nodes: &'a dyn Fn(&str) -> Option<String>,
    body: OnceCell<Result<Parsed<'a>, Unreadable>>,
}

enum Parsed<'a> {
    Json(Value),
    Form(&'a [u8]),
}

impl Unreadable {
    pub const MISSING: Self = Self("a value that says what this acts on is missing or empty");
    pub const SHAPE: Self = Self("a value that says what this does has an unexpected form");
    pub const TWICE: Self = Self("a value that says what this does is given twice, or misspelt");
    pub const MANY: Self = Self("this names more targets than a card can show");
    pub const BODY: Self = Self("what this does depends on its body, which cannot be decoded");
}

impl Item {
    pub fn text(&self) -> &str {
        match self {
            Self::Text(text) | Self::Nested(text) => text,
            Self::Null => "null",
        }
    }
}

impl<'a> Values<'a> {
    pub fn new(
        request: &'a HttpRequest,
        always_json: bool,
        nodes: &'a dyn Fn(&str) -> Option<String>,
    ) -> Self {
        Self { request, always_json, arguments: None, nodes, body: OnceCell::new() }
    }

    /// The same request, with the arguments of one of its GraphQL fields as `arg`.
    pub fn of_field<'b>(&self, arguments: &'b Value) -> Values<'b>
    where
        'a: 'b,
    {
        Values { arguments: Some(arguments), ..Values::new(self.request, false, self.nodes) }
    }

    /// Empty if it is absent. Only a name with a `*`, or a list of addresses, gives several.
    pub fn get(&self, name: &Name, holes: Holes<'_>) -> Result<Vec<Item>, Unreadable> {
        let one = |text: Option<String>| Ok(Vec::from_iter(text.map(Item::Text)));
        match (name, self.arguments) {
            (Name::Argument(keys), Some(arguments)) => keyed::in_json(arguments, keys),
            (Name::Hole(name), _) => one(holes(name)),
            (Name::Host, _) => one(Some(self.request.authority.host.to_string())),
            (Name::AwsService, _) => one(aws::service(self.request)),
            (Name::Header(name), _) => {
                match self.request.headers.get_all(name).iter().collect::<Vec<_>>()[..] {
                    [] => one(None),
                    [value] => one(Some(value.to_str().map_err(|_| Unreadable::SHAPE)?.into())),
                    _ => Err(Unreadable::TWICE),
                }
            }
            (Name::Query(keys), _) => self.in_query(keys),
            // Many servers merge the two, and each has its own idea of which comes first.
            (Name::Body(keys) | Name::Argument(keys), _) => {
                match (self.in_query(keys)?, self.in_body(keys)?) {
                    (query, body) if query.is_empty() => Ok(body),
                    (query, body) if body.is_empty() && matches!(name, Name::Argument(_)) => {
                        Ok(query)
                    }
                    _ => Err(Unreadable::TWICE),
                }
            }
            (Name::Mail(None, part), _) => {
                let is_mail = self.media_type()?.is_some_and(|name| name.starts_with("message/"));
                part.of(self.bytes().ok().filter(|_| is_mail).ok_or(Unreadable::BODY)?)
            }
            (Name::Mail(Some(place), part), _) => match &self.get(place, holes)?[..] {
                [Item::Text(text)] => {
                    let text = text.replace('+', "-").replace('/', "_");
                    part.of(&BASE64.decode(text).map_err(|_| Unreadable::BODY)?)
                }
                _ => Err(Unreadable::MISSING),
            },
        }
    }

    /// An id that the service never explained stands for itself. No repository's name begins so.
    pub fn node(&self, id: &str) -> Result<String, Unreadable> {
        if !is_id(id) {
            return Err(Unreadable::SHAPE);
        }
        Ok((self.nodes)(id).unwrap_or_else(|| format!("@id:{id}")))
    }

    fn in_query(&self, keys: &[String]) -> Result<Vec<Item>, Unreadable> {
        keyed::in_form(self.request.path.query().unwrap_or_default().as_bytes(), keys)
    }

    fn in_body(&self, keys: &[String]) -> Result<Vec<Item>, Unreadable> {
        match self.body.get_or_init(|| self.parse()).as_ref().map_err(|why| *why)? {
            Parsed::Json(value) => keyed::in_json(value, keys),
            Parsed::Form(bytes) => keyed::in_form(bytes, keys),
        }
    }

    fn parse(&self) -> Result<Parsed<'a>, Unreadable> {
        if self.request.body.is_empty() {
            return Ok(Parsed::Form(&[]));
        }
        let (bytes, stated) = (self.bytes()?, self.media_type()?.unwrap_or_default());
        if self.always_json || stated == "application/json" || stated.ends_with("+json") {
            if json::has_too_many_parts(bytes) || json::ambiguity(bytes).is_some() {
                return Err(Unreadable::BODY);
            }
            return serde_json::from_slice(bytes).map(Parsed::Json).map_err(|_| Unreadable::BODY);
        }
        // Some servers take it for JSON all the same.
        let looks_like_json =
            matches!(bytes.trim_ascii_start().first(), Some(b'{' | b'[' | 0x80..));
        let is_form = stated == "application/x-www-form-urlencoded" && !looks_like_json;
        is_form.then_some(Parsed::Form(bytes)).ok_or(Unreadable::BODY)
    }

    fn bytes(&self) -> Result<&'a [u8], Unreadable> {
        match &self.request.body {
            Body::Held(bytes) if !self.request.headers.contains_key(CONTENT_ENCODING) => Ok(bytes),
            _ => Err(Unreadable::BODY),
        }
    }

    fn media_type(&self) -> Result<Option<String>, Unreadable> {
        let mut stated = self.request.headers.get_all(CONTENT_TYPE).iter();
        let text = stated.next().map_or(Ok(""), |it| it.to_str()).map_err(|_| Unreadable::BODY)?;
        let is_utf8 = |parameter: &str| {
            let parameter = parameter.to_ascii_lowercase().replace(['"', '-', ' '], "");
            !parameter.starts_with("charset") || parameter == "charset=utf8"
        };
        let is_plain =
            stated.next().is_none() && !text.contains(',') && text.split(';').skip(1).all(is_utf8);
        is_plain.then(|| self.request.media_type()).ok_or(Unreadable::BODY)
    }
}

pub fn is_id(text: &str) -> bool {
    (1..=LONGEST_ID).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-=+/".contains(&byte))
}
