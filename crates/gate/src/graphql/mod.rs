//! What a GraphQL request means: a read if it only queries, and otherwise all that it mutates.

mod document;
mod graph;
mod lesson;
mod mutations;

use document::{Field, Operation};
use esclusa_protocol::{Class, Code, HttpRequest};
pub use graph::Graph;
use http::header::CONTENT_ENCODING;
pub use lesson::Lesson;
pub use mutations::Mutations;

use crate::{
    Meaning, Objection,
    policy::Service,
    route::{Effect, MOST_TARGETS, Rule},
    values::{Unreadable, Values},
};

const UNCLEAR: &str = "this is not GraphQL that can be read in full";
const UNLISTED: Unreadable = Unreadable("the policy does not say what this mutation does");
const ISSUES: &str = "this asks for a field that holds a credential";

impl Meaning {
    /// Returns the names of what it mutates, if all are known.
    pub(crate) fn read_graphql(
        &mut self,
        request: &HttpRequest,
        service: Option<&Service>,
        values: &Values<'_>,
    ) -> Result<Vec<String>, Objection> {
        let graph = service.and_then(Service::dialect).and_then(|it| it.graph.as_ref());
        let Some(operations) = operations(request) else {
            (self.class, self.why) = (Class::Unknown, Some(UNCLEAR));
            graph.iter().for_each(|_| self.add_repository("*".into()));
            return Ok(Vec::new());
        };
        let issued = service.map_or(&[][..], |it| &it.issued_fields);
        let asks_for_issued = operations.iter().any(|it| selects(&it.fields, issued));
        let (mut names, mut doubt) = (Vec::new(), asks_for_issued.then_some(ISSUES));
        for field in mutated(&operations) {
            let values = values.of_field(&field.arguments);
            let rule = rule(field, service, &values);
            let refusal = |code, what| {
                Err(Objection::new(code, format!("the mutation `{}` {what}", field.name)))
            };
            match rule.map(|rule| rule.effect) {
                Ok(Effect::Deny) => return refusal(Code::DeniedRoute, "is denied by the policy"),
                Ok(Effect::Mint) => {
                    return refusal(Code::MintsCredential, "would hand out a credential");
                }
                effect => self.class = self.class.max(effect.map_or(Class::Unknown, Effect::class)),
            }
            let repositories = rule.iter().flat_map(|rule| rule.repositories(&values, &|_| None));
            repositories.for_each(|name| self.add_repository(name));
            let found = rule.and_then(|rule| rule.targets(&values, &|_| None));
            doubt = doubt.or(found.as_ref().err().map(|why| why.0));
            let mut found = found.unwrap_or_default();
            if graph.is_some() {
                graph::repositories_of(&found)
                    .into_iter()
                    .for_each(|name| self.add_repository(name));
            }
            found.extend(found.is_empty().then(|| format!("@{}", field.name)));
            found.retain(|name| !names.contains(name));
            names.extend(found);
            if names.len() > MOST_TARGETS {
                (names, doubt) = (Vec::new(), Some(Unreadable::MANY.0));
            }
        }
        if doubt.is_some() {
            (self.class, self.why) = (Class::Unknown, doubt);
        }
        if let Some(graph) = graph {
            let read =
                operations.iter().flat_map(|operation| graph.repositories(operation, values));
            read.for_each(|name| self.add_repository(name));
            self.lesson = Lesson::of(operations);
        }
        Ok(names)
    }
}

/// For a card: each mutation's name, and what its rule picks out.
pub fn shown(
    request: &HttpRequest,
    service: Option<&Service>,
    values: &Values<'_>,
) -> Vec<(String, String)> {
    let operations = operations(request).unwrap_or_default();
    let names: Vec<&str> = mutated(&operations).map(|field| &*field.name).collect();
    let picked = mutated(&operations).take(MOST_TARGETS).flat_map(|field| {
        let values = values.of_field(&field.arguments);
        rule(field, service, &values).map(|it| it.shown(&values, &|_| None)).unwrap_or_default()
    });
    let first = (!names.is_empty()).then(|| ("mutation".to_owned(), names.join(", ")));
    first.into_iter().chain(picked).collect()
}

fn operations(request: &HttpRequest) -> Option<Vec<Operation>> {
    let plain = request.path.query().is_none()
        && !request.headers.contains_key(CONTENT_ENCODING)
        && request.media_type().is_some_and(|name| name.ends_with("json"));
    plain.then(|| document::operations(request.body.start()))?
}

/// Of every operation, since servers differ on which one a name picks.
fn mutated(operations: &[Operation]) -> impl Iterator<Item = &Field> {
    let fields = operations.iter().filter(|it| it.mutates).flat_map(|it| &it.fields);
    fields.filter(|field| field.name != "__typename")
}

fn rule<'a>(
    field: &Field,
    service: Option<&'a Service>,
    values: &Values<'_>,
) -> Result<&'a Rule, Unreadable> {
    let pack = service.and_then(|it| it.pack.as_ref()).ok_or(UNLISTED)?;
    pack.mutations().rule(field, values)?.ok_or(UNLISTED)
}

fn selects(fields: &[Field], names: &[String]) -> bool {
    fields.iter().any(|field| names.contains(&field.name) || selects(&field.fields, names))
}
