//! One line of a service's `routes`: which requests it names and what they mean.

use std::fmt;

use esclusa_protocol::Class;
use http::Method;
use serde::Deserialize;
use wildmatch::WildMatch;

use crate::{
    path::{self, Segments},
    template::fill,
};

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "RouteLine")]
pub struct Route {
    pub text: String,
    pub effect: Effect,
    pub writers: Writers,
    method: Verb,
    pattern: Vec<Piece>,
    target: Option<String>,
    operation: Option<WildMatch>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RouteLine {
    r#match: String,
    class: String,
    operation: Option<String>,
    target: Option<String>,
    #[serde(default)]
    writers: Writers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// A call to a model, whose provider is a trusted recipient.
    Inference,
    /// An agent gets or renews its own subscription login.
    Login,
    /// A read if the body holds only queries, and otherwise unknown.
    Graphql,
    Class(Class),
    /// Refused with no card, since the agent carries on without it.
    Ignore,
    Mint,
    Deny,
}

/// Who can write what a route replies with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(remote = "Self", rename_all = "kebab-case")]
pub enum Writers {
    Owner,
    #[default]
    Anyone,
}

in_any_case!(Writers);

#[derive(Clone, Debug)]
enum Verb {
    Any,
    WebSocket,
    Is(Method),
}

#[derive(Clone, Debug, PartialEq)]
enum Piece {
    /// `**`, only at the end.
    Rest,
    Literal(String),
    /// `*` or `{name}`, with the text before and after it in its segment.
    Hole {
        before: String,
        name: Option<String>,
        after: String,
    },
}

/// A request as routes see it.
pub struct Reading<'a> {
    pub method: &'a Method,
    pub websocket: bool,
    pub segments: Segments<'a>,
    pub any_case: bool,
    pub operation: Option<&'a str>,
}

impl Route {
    pub fn matches(&self, reading: &Reading<'_>) -> bool {
        let open = self.pattern.last() == Some(&Piece::Rest);
        let fixed = self.pattern.len() - usize::from(open);
        let method = match &self.method {
            Verb::Any => true,
            Verb::WebSocket => reading.websocket,
            Verb::Is(method) => {
                method == reading.method
                    || (method == Method::GET && reading.method == Method::HEAD)
            }
        };
        // A WebSocket carries writes, so a blanket rule for reads does not vouch for one.
        let blanket =
            open && !matches!(self.method, Verb::WebSocket) && self.effect.class().is_read();
        let unread = self.effect == Effect::Inference || blanket;
        let named = |wanted: &WildMatch| reading.operation.is_some_and(|name| wanted.matches(name));
        method
            && self.operation.as_ref().is_none_or(named)
            && !(reading.websocket && unread)
            && (reading.segments.len() == fixed || (open && reading.segments.len() > fixed))
            && self
                .pattern
                .iter()
                .zip(&reading.segments)
                .all(|(piece, segment)| piece.fill(segment, reading.any_case).is_some())
    }

    /// The name that the route's `target` gives, if it has one.
    pub fn target(&self, reading: &Reading<'_>) -> Option<String> {
        fill(self.target.as_deref()?, |name| {
            let mut pairs = self.pattern.iter().zip(&reading.segments);
            let (piece, segment) = pairs.find(|(piece, _)| piece.name() == Some(name))?;
            piece.fill(segment, reading.any_case).map(str::to_owned)
        })
    }
}

impl Piece {
    fn name(&self) -> Option<&str> {
        if let Self::Hole { name, .. } = self { name.as_deref() } else { None }
    }

    /// What the segment puts in the hole, if it fits.
    fn fill<'a>(&self, segment: &'a str, any_case: bool) -> Option<&'a str> {
        let same = |ours: &str, theirs: &str| {
            ours == theirs || (any_case && ours.eq_ignore_ascii_case(theirs))
        };
        match self {
            Self::Rest => Some(segment),
            Self::Literal(text) => same(text, segment).then_some(segment),
            Self::Hole { before, after, .. } => {
                let (start, rest) = segment.split_at_checked(before.len())?;
                let (value, end) = rest.split_at_checked(rest.len().checked_sub(after.len())?)?;
                (same(before, start) && same(after, end) && !value.is_empty()).then_some(value)
            }
        }
    }

    fn parse(segment: &str) -> Result<Self, String> {
        let decoded = |text: &str| path::literal(text).concat();
        let hole = match segment.split_once('{') {
            _ if segment == "**" => return Ok(Self::Rest),
            Some((before, rest)) => {
                rest.split_once('}').map(|(name, after)| (before, Some(name), after))
            }
            None => segment.split_once('*').map(|(before, after)| (before, None, after)),
        };
        let (before, name, after) = hole.unwrap_or((segment, None, ""));
        if [before, name.unwrap_or_default(), after].concat().contains(['{', '}', '*']) {
            return Err(format!("the segment `{segment}` may hold one `*` or one `{{name}}`"));
        }
        if matches!(segment, "" | "." | "..") {
            return Err("no request can match an empty, `.` or `..` segment; remove it".into());
        }
        Ok(match hole {
            Some(_) => Self::Hole {
                before: decoded(before),
                name: name.map(str::to_owned),
                after: decoded(after),
            },
            None => Self::Literal(decoded(segment)),
        })
    }
}

impl TryFrom<RouteLine> for Route {
    type Error = String;

    fn try_from(line: RouteLine) -> Result<Self, String> {
        let words: Vec<&str> = line.r#match.split_whitespace().collect();
        let (verb, path) = match words.as_slice() {
            [verb, path] if path.starts_with('/') => (verb.to_ascii_uppercase(), *path),
            _ => {
                return Err("write `match` as a method and a path, as in \"GET /issues/**\"".into());
            }
        };
        if path.contains(['?', '#']) {
            return Err("a route matches the path alone; remove the query".into());
        }
        let method = match verb.as_str() {
            "*" => Verb::Any,
            "WEBSOCKET" => Verb::WebSocket,
            _ => Verb::Is(verb.parse().map_err(|_| format!("`{verb}` is not an HTTP method"))?),
        };
        let segments = path.split_terminator('/').skip(1);
        let pattern = segments.map(Piece::parse).collect::<Result<Vec<_>, _>>()?;
        if pattern.iter().rev().skip(1).any(|piece| *piece == Piece::Rest) {
            return Err("`**` can only end a path; use `*` for one segment".into());
        }
        for part in line.target.iter().flat_map(|target| target.split('{').skip(1)) {
            let name = part.split_once('}').ok_or("the target has a `{` with no `}`")?.0;
            if !pattern.iter().any(|piece| piece.name() == Some(name)) {
                return Err(format!("the target uses `{{{name}}}`, which the path does not have"));
            }
        }
        let effect = Effect::parse(&line.class.trim().to_ascii_lowercase())?;
        Ok(Self {
            text: [&verb, path]
                .into_iter()
                .chain(line.operation.as_deref())
                .collect::<Vec<_>>()
                .join(" "),
            operation: line.operation.map(|name| WildMatch::new_case_insensitive(name.trim())),
            effect,
            writers: line.writers,
            method,
            pattern,
            target: line.target,
        })
    }
}

impl Effect {
    const NAMED: [(&str, Self); 6] = [
        ("graphql", Self::Graphql),
        ("inference", Self::Inference),
        ("login", Self::Login),
        ("ignore", Self::Ignore),
        ("mint", Self::Mint),
        ("deny", Self::Deny),
    ];

    /// For a command or a tool, which has no body to read.
    pub fn of_a_call(name: &str) -> Result<Self, String> {
        match Self::parse(&name.trim().to_ascii_lowercase())? {
            effect @ (Self::Class(_) | Self::Deny | Self::Mint) => Ok(effect),
            _ => Err("this takes a class of the ladder, `deny` or `mint`".into()),
        }
    }

    pub fn parse(name: &str) -> Result<Self, String> {
        let named = Self::NAMED.iter().find(|(known, _)| *known == name).map(|(_, effect)| *effect);
        named
            .map_or_else(|| name.parse().map(Self::Class), Ok)
            .map_err(|error| format!("{error}, or `deny`"))
    }

    /// A route whose body is inspected is stricter than a plain read, and a refusal than any class.
    pub fn strictness(self) -> (Class, u8) {
        let within_class = match self {
            Self::Class(_) => 0,
            Self::Inference | Self::Graphql | Self::Ignore => 1,
            Self::Login | Self::Mint => 2,
            Self::Deny => 3,
        };
        (self.class(), within_class)
    }

    pub fn class(self) -> Class {
        match self {
            Self::Class(class) => class,
            Self::Inference | Self::Login | Self::Graphql => Class::PrivateRead,
            Self::Ignore | Self::Mint | Self::Deny => Class::Unknown,
        }
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Self::NAMED.iter().find(|(_, effect)| effect == self) {
            Some((name, _)) => out.write_str(name),
            None => self.class().fmt(out),
        }
    }
}
