//! Masks the tokens that a service hands out, which are known only by the name of their field.

use std::{collections::HashMap, sync::LazyLock};

use bytes::Bytes;
use esclusa_gate::{Meaning, Traffic, policy::Service};
use esclusa_protocol::HttpRequest;
use http::{HeaderMap, HeaderValue, header};
use parking_lot::Mutex;
use regex::bytes::Regex;

use super::MASK;

/// As patterns, in any letter case.
const OAUTH_FIELDS: [&str; 3] = ["access_?token", "refresh_?token", "id_?token"];
const OTHER_FIELDS: [&str; 9] = [
    "(?:api|auth|authorization|bearer|client|session)_?token",
    "(?:api|private|secret|secret_?access)_?key",
    "client_?secret",
    "private_?key_?data",
    "secret_?id",
    "jwt",
    "password",
    "secret",
    "token",
];
/// Longer than a field's name with its punctuation.
const OVERLAP: usize = 256;

static PATTERNS: LazyLock<Mutex<HashMap<String, Regex>>> = LazyLock::new(Mutex::default);

/// How likely a request is to be answered with a token.
#[derive(Clone, Copy)]
pub struct Suspicion {
    writes: bool,
    reads: bool,
    names_token: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    Json,
    Xml,
    Form,
}

pub struct Issued {
    syntax: Syntax,
    opening: Regex,
    plain: Vec<String>,
    before: Vec<u8>,
    in_value: bool,
    after_backslash: bool,
}

impl Suspicion {
    /// `None` unless a vault's credential goes to an ordinary route.
    pub fn of(request: &HttpRequest, meaning: &Meaning) -> Option<Self> {
        let path = request.path.path().as_bytes();
        let names_token = path.windows(5).any(|word| word.eq_ignore_ascii_case(b"token"));
        let reads = meaning.class.is_read();
        (!meaning.uses.is_empty() && meaning.traffic == Traffic::Ordinary).then_some(Self {
            writes: !reads && !request.method.is_safe(),
            reads,
            names_token,
        })
    }

    pub fn for_body(self, service: &Service, reply: &HeaderMap) -> Option<Issued> {
        let text = |name| reply.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        // A stored file must arrive as it is, whatever it says.
        let is_file = || {
            reply.contains_key(header::LAST_MODIFIED) || reply.contains_key(header::ACCEPT_RANGES)
        };
        let likely =
            (self.names_token || text(header::CACHE_CONTROL).contains("no-store")) && !is_file();
        let any = (self.writes && !reply.contains_key(header::CONTENT_DISPOSITION))
            || (likely && self.names_token && !self.reads);
        if !any && !likely && service.issued_fields.is_empty() {
            return None;
        }
        let syntax = match text(header::CONTENT_TYPE) {
            name if name.ends_with("/xml") || name.contains("/xml;") => Syntax::Xml,
            name if name.contains("urlencoded") => Syntax::Form,
            name if name.contains("json")
                || (any && (name.is_empty() || name.starts_with("text/"))) =>
            {
                Syntax::Json
            }
            _ => return None,
        };
        let usual = OAUTH_FIELDS
            .iter()
            .filter(|_| any || likely)
            .chain(OTHER_FIELDS.iter().filter(|_| any));
        Issued::new(syntax, usual, service)
    }
}

/// A redirect can carry a token in its query or fragment.
pub fn mask_location(location: &HeaderValue, service: &Service) -> Option<HeaderValue> {
    let text = Bytes::copy_from_slice(location.as_bytes());
    HeaderValue::from_maybe_shared(
        Issued::new(Syntax::Form, OAUTH_FIELDS.iter(), service)?.push(text),
    )
    .ok()
}

impl Issued {
    fn new<'a>(
        syntax: Syntax,
        usual: impl Iterator<Item = &'a &'a str>,
        service: &Service,
    ) -> Option<Self> {
        let own = service.issued_fields.iter().map(|name| regex::escape(name));
        let names = usual.map(ToString::to_string).chain(own).collect::<Vec<_>>().join("|");
        let pattern = match syntax {
            Syntax::Json => format!(r#"(?i-u)[^\\]"({names})"\s{{0,64}}:\s{{0,64}}""#),
            Syntax::Xml => format!("(?i-u)<({names})>"),
            Syntax::Form => format!("(?i-u)[&?#]({names})="),
        };
        let mut patterns = PATTERNS.lock();
        if !patterns.contains_key(&pattern) {
            patterns.insert(pattern.clone(), Regex::new(&pattern).ok()?);
        }
        let (opening, plain) = (patterns.get(&pattern)?.clone(), service.plain_fields.clone());
        Some(Self {
            syntax,
            opening,
            plain,
            before: b"&".to_vec(),
            in_value: false,
            after_backslash: false,
        })
    }

    /// A value follows its name, so nothing is ever held back.
    pub fn push(&mut self, chunk: Bytes) -> Bytes {
        let start = self.before.len();
        let mut text = [&*self.before, &chunk].concat();
        let mut at = start;
        loop {
            while self.in_value && at < text.len() {
                self.in_value = self.continues_value(text[at]);
                if self.in_value {
                    text[at] = MASK;
                    at += 1;
                }
            }
            let from = if at == start { 0 } else { at };
            let is_plain =
                |name: &[u8]| self.plain.iter().any(|it| it.as_bytes().eq_ignore_ascii_case(name));
            let mut openings = self
                .opening
                .captures_iter(&text[from..])
                .map(|found| (from + found.get_match().end(), found));
            match openings.find(|(end, found)| *end > at && !is_plain(&found[1])) {
                Some((end, _)) => (at, self.in_value) = (end, true),
                None => break,
            }
        }
        self.before = text[text.len().saturating_sub(OVERLAP)..].to_vec();
        Bytes::from(text).slice(start..)
    }

    fn continues_value(&mut self, byte: u8) -> bool {
        match self.syntax {
            Syntax::Json => {
                let escaped = self.after_backslash;
                self.after_backslash = !escaped && byte == b'\\';
                escaped || byte != b'"'
            }
            Syntax::Xml => byte != b'<',
            Syntax::Form => byte != b'&' && !byte.is_ascii_whitespace(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_masked_at_every_split_and_nothing_else_changes() {
        let policy = esclusa_gate::Policy::parse(
            "[service.a]\nhosts = ['a.test']\nplain_fields = ['secret']",
        );
        let policy = policy.unwrap();
        let cases = [
            (
                Syntax::Json,
                r#"{"token":"","accessToken" : "a\"b\\","next_token":"c","t":"{\"token\":\"d\"}","secret":"e","jwt":"f"}"#,
                r#"{"token":"","accessToken" : "******","next_token":"c","t":"{\"token\":\"d\"}","secret":"e","jwt":"*"}"#,
            ),
            (
                Syntax::Xml,
                "<a><SessionToken>xy</SessionToken><NextToken>z</NextToken>",
                "<a><SessionToken>**</SessionToken><NextToken>z</NextToken>",
            ),
            (
                Syntax::Form,
                "access_token=ab&token=c&token_type=bearer",
                "access_token=**&token=*&token_type=bearer",
            ),
        ];
        for (syntax, text, masked) in cases {
            for size in 1..=text.len() {
                let fields = OAUTH_FIELDS.iter().chain(&OTHER_FIELDS);
                let mut issued = Issued::new(syntax, fields, policy.service("a").unwrap()).unwrap();
                let out = text
                    .as_bytes()
                    .chunks(size)
                    .flat_map(|chunk| issued.push(chunk.to_vec().into()));
                assert_eq!(
                    String::from_utf8(out.collect()).unwrap(),
                    masked,
                    "in chunks of {size}"
                );
            }
        }
    }
}
