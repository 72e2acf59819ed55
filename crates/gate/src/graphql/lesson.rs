//! What a reply says that its ids stand for.
//!
//! The caller chooses a reply's keys, and strangers write most of its text. So a value counts only
//! where the request selected the very field that the service itself fills in.

use serde_json::Value;

use super::{
    Field, Operation,
    graph::{full_name, repository},
};
use crate::{json, values::is_id};

/// Each item of a reply is compared with what selected it.
const MOST_FIELDS: usize = 2000;
const THREADS: [&str; 4] = ["issue", "pullRequest", "issueOrPullRequest", "discussion"];
const LISTS: [&str; 3] = ["issues", "pullRequests", "discussions"];
const CREATIONS: [(&str, &str); 2] =
    [("createIssue", "issue"), ("createPullRequest", "pullRequest")];

/// A request whose reply may explain some ids.
pub struct Lesson(Vec<Operation>);

/// A part of the reply, with every selection that asked for it.
struct Part<'a> {
    value: &'a Value,
    asked: Vec<&'a Field>,
}

impl Lesson {
    pub(super) fn of(mut operations: Vec<Operation>) -> Option<Self> {
        operations.retain(|it| {
            it.runs_in.is_some() && selects_an_id(&it.fields) && count(&it.fields) <= MOST_FIELDS
        });
        (!operations.is_empty()).then_some(Self(operations))
    }

    /// Each id, with its name as a target has it.
    pub fn learn(&self, reply: &[u8]) -> Vec<(String, String)> {
        let parsed = (!json::has_too_many_parts(reply)).then(|| serde_json::from_slice(reply).ok());
        let (reply, mut learnt): (Value, _) = (parsed.flatten().unwrap_or_default(), Vec::new());
        for operation in &self.0 {
            let answers = reply.as_array().map_or(std::slice::from_ref(&reply), Vec::as_slice);
            let Some(data) = operation.runs_in.and_then(|at| answers.get(at)?.get("data")) else {
                continue;
            };
            let root = |name| parts(data, &operation.fields.iter().collect::<Vec<_>>(), name);
            if operation.mutates {
                let made = CREATIONS.iter().flat_map(|(field, made)| below(root(field), made));
                learnt.extend(made.filter_map(|it| it.id().zip(it.name_by_url())));
            } else {
                root("repository").iter().for_each(|it| it.learn_repository(&mut learnt));
            }
        }
        learnt
    }
}

impl<'a> Part<'a> {
    fn learn_repository(&self, learnt: &mut Vec<(String, String)>) {
        let Some(name) = self.asked.first().and_then(|field| repository(field)) else { return };
        learnt.extend(self.id().zip(Some(name.clone())));
        for parent in self.get("parent") {
            let owner =
                parent.get("owner").first().and_then(|owner| owner.scalar("login")?.as_str());
            let name = owner.zip(parent.scalar("name").and_then(Value::as_str));
            learnt.extend(parent.id().zip(name.and_then(|(owner, name)| full_name(owner, name))));
        }
        let lists = || LISTS.iter().flat_map(|list| self.get(list)).collect::<Vec<_>>();
        let listed =
            below(lists(), "nodes").into_iter().chain(below(below(lists(), "edges"), "node"));
        for thread in THREADS.iter().flat_map(|kind| self.get(kind)).chain(listed) {
            let asked = || thread.asked.first()?.arguments.get("number");
            let number = thread.scalar("number").or_else(asked).and_then(Value::as_u64);
            learnt.extend(thread.id().zip(number.map(|number| format!("{name}#{number}"))));
        }
    }

    fn name_by_url(&self) -> Option<String> {
        let url = self.scalar("url")?.as_str()?;
        let [number, _, name, owner, ..] = url.rsplit('/').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(format!("{}#{}", full_name(owner, name)?, number.parse::<u64>().ok()?))
    }

    fn id(&self) -> Option<String> {
        self.scalar("id")?.as_str().filter(|id| is_id(id)).map(str::to_owned)
    }

    fn scalar(&self, name: &str) -> Option<&'a Value> {
        Some(self.get(name).first()?.value)
    }

    fn get(&self, name: &str) -> Vec<Self> {
        parts(self.value, &self.asked.iter().flat_map(|it| &it.fields).collect::<Vec<_>>(), name)
    }
}

/// The values of the field `name`, under any key that stands for nothing else.
fn parts<'a>(value: &'a Value, fields: &[&'a Field], name: &str) -> Vec<Part<'a>> {
    let mut by_key = std::collections::BTreeMap::<&str, Vec<&Field>>::new();
    by_key.extend(fields.iter().filter(|it| it.name == name).map(|it| (&*it.key, Vec::new())));
    fields.iter().for_each(|it| by_key.get_mut(&*it.key).into_iter().for_each(|all| all.push(it)));
    let mut found = Vec::new();
    for (key, asked) in by_key {
        let is_same = |it: &&Field| {
            it.name == name && asked.first().is_some_and(|first| first.arguments == it.arguments)
        };
        if let Some(value) = value.get(key).filter(|_| asked.iter().all(is_same)) {
            let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            found.extend(items.iter().map(|value| Part { value, asked: asked.clone() }));
        }
    }
    found
}

fn below<'a>(parts: Vec<Part<'a>>, name: &str) -> Vec<Part<'a>> {
    parts.iter().flat_map(|part| part.get(name)).collect()
}

fn selects_an_id(fields: &[Field]) -> bool {
    fields.iter().any(|field| field.name == "id" || selects_an_id(&field.fields))
}

fn count(fields: &[Field]) -> usize {
    fields.iter().map(|field| 1 + count(&field.fields)).sum()
}
