//! One line of a service's `routes`: which requests it names and what they mean.

mod choice;
mod effect;
mod index;
mod pattern;
mod rule;
mod wording;

use std::{borrow::Cow, sync::Arc};

pub use choice::{Fit, Reading, choose};
pub use effect::{Effect, Writers};
use http::Method;
pub use index::Routes;
pub use pattern::spellings;
use pattern::{Pattern, Piece};
pub use rule::{RouteLine, Rule};
use wildmatch::WildMatch;
pub use wording::MOST_TARGETS;

#[derive(Clone, Debug)]
pub struct Route {
    pub text: String,
    pub rule: Arc<Rule>,
    method: Verb,
    pattern: Pattern,
    hosts: Vec<Pattern>,
    operation: Option<WildMatch>,
}

#[derive(Clone, Debug, PartialEq)]
enum Verb {
    Any,
    WebSocket,
    Is(Method),
}

impl Route {
    /// Every route that a line stands for. `repository` is its pack's, for routes with those holes.
    pub fn all_of(line: &RouteLine, repository: Option<&str>) -> Result<Vec<Self>, String> {
        let hosts = line.host.iter().flat_map(|hosts| hosts.list()).map(|host| {
            // The dots of `{name...}` part no labels.
            let host = host.to_ascii_lowercase().replace("...}", "\0");
            let labels: Vec<_> = host.split('.').map(|it| it.replace('\0', "...}")).collect();
            Pattern::parse(labels.iter().map(String::as_str))
        });
        let hosts = hosts.collect::<Result<Vec<_>, _>>()?;
        let spelled = |texts: Vec<String>| {
            let all = texts.iter().map(|text| spellings(text)).collect::<Result<Vec<_>, _>>();
            all.map(|all| all.concat())
        };
        let operations = match &line.operation {
            Some(names) => spelled(names.list())?.into_iter().map(Some).collect(),
            None => vec![None],
        };
        let mut routes = Vec::new();
        for text in spelled(line.r#match.list())? {
            let (method, pattern, text) = parse(&text)?;
            let has_hole = |name: &str| {
                pattern.has_hole(name)
                    || (!hosts.is_empty() && hosts.iter().all(|host| host.has_hole(name)))
            };
            let rule = Arc::new(Rule::new(line, repository, &has_hole)?);
            routes.extend(operations.iter().map(|operation| Self {
                text: operation.as_ref().map_or(text.clone(), |name| format!("{text} {name}")),
                rule: rule.clone(),
                method: method.clone(),
                pattern: pattern.clone(),
                hosts: hosts.clone(),
                operation: operation.as_deref().map(WildMatch::new_case_insensitive),
            }));
        }
        if routes.is_empty() {
            return Err("an empty list matches nothing; remove this route".into());
        }
        Ok(routes)
    }

    /// Whether more than its text says which requests it names.
    pub fn is_narrowed(&self) -> bool {
        self.rule.has_conditions() || self.rule.fallback || !self.hosts.is_empty()
    }

    /// All but its conditions. Its path begins after `skip` segments.
    fn fits(&self, reading: &Reading<'_>, skip: usize) -> bool {
        let (request, effect) = (reading.request, self.rule.effect);
        let method = match &self.method {
            Verb::Any => true,
            Verb::WebSocket => request.websocket,
            Verb::Is(method) => {
                *method == request.method
                    || (method == Method::GET && request.method == Method::HEAD)
            }
        };
        // A WebSocket carries writes, so a blanket rule for reads does not vouch for one.
        let is_unread = || {
            effect == Effect::Inference
                || (self.pattern.is_open()
                    && self.method != Verb::WebSocket
                    && effect.class().is_read())
        };
        let named = |wanted: &WildMatch| reading.operation.is_some_and(|name| wanted.matches(name));
        method
            && !(request.websocket && is_unread())
            && self.pattern.matches(reading.after(skip), reading.any_case)
            && self.operation.as_ref().is_none_or(named)
            && (self.hosts.is_empty() || self.host(&reading.labels()).is_some())
    }

    fn host(&self, labels: &[Cow<'_, str>]) -> Option<&Pattern> {
        self.hosts.iter().find(|host| host.matches(labels, true))
    }

    fn hole(&self, name: &str, reading: &Reading<'_>, skip: usize) -> Option<String> {
        self.pattern.hole(name, reading.after(skip), "/").or_else(|| {
            let labels = reading.labels();
            self.host(&labels)?.hole(name, &labels, ".")
        })
    }
}

fn parse(text: &str) -> Result<(Verb, Pattern, String), String> {
    let words: Vec<&str> = text.split_whitespace().collect();
    let (verb, path) = match words.as_slice() {
        [verb, path] if path.starts_with('/') => (verb.to_ascii_uppercase(), *path),
        _ => return Err("write `match` as a method and a path, as in \"GET /issues/**\"".into()),
    };
    if path.contains(['?', '#']) {
        return Err("`match` takes the path alone; remove the query, or put it in `when`".into());
    }
    let method = match verb.as_str() {
        "*" => Verb::Any,
        "WEBSOCKET" => Verb::WebSocket,
        _ => Verb::Is(verb.parse().map_err(|_| format!("`{verb}` is not an HTTP method"))?),
    };
    Ok((method, Pattern::parse(path.split_terminator('/').skip(1))?, format!("{verb} {path}")))
}
