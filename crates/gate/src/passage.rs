//! Holds a plan's call to those who may read what is in it. The plan's word can only add a question.

use esclusa_protocol::{Action, Class, Target, inside::Label};

use serde_json::Value;

use crate::{Meaning, Question, Situation, Verdict, ladder, task};

const WHY: &str =
    "a plan's private data would reach a target that could not read it, and that you did not name";
const MOST_SHOWN: usize = 8;

pub struct Passage {
    /// Of the arguments, and of the conditions that led to the call.
    pub label: Label,
    /// As a person typed it, or else empty.
    pub task: String,
}

pub(crate) fn check(
    verdict: Verdict,
    action: &Action,
    meaning: &mut Meaning,
    situation: &Situation<'_>,
) -> Verdict {
    let leaves = matches!(action, Action::Http(_) | Action::Ssh(_) | Action::Mcp(_));
    let Some(Passage { label: Label { sources, readers: Some(readers) }, task }) =
        situation.handling.passage.as_ref().filter(|_| leaves && !situation.relays)
    else {
        return verdict;
    };
    let reason = match &verdict {
        Verdict::Deny(_) => return verdict,
        Verdict::Allow => WHY,
        Verdict::Ask(question) => question.reason,
    };
    // "Send it to Ana" does not name everyone whom a tool called `send` can reach.
    let tool = meaning.mcp.as_ref().and_then(|it| it.tool.as_ref());
    let tool = tool.or(situation.named.map(|it| &it.name));
    let is_named = |target: &Target| {
        let name = target.as_str().split_once(':').unwrap_or_default().1;
        tool.is_none_or(|tool| tool != name) && task::names(task, name)
    };
    let strangers: Vec<&str> = reached(action, meaning, situation)
        .filter(|target| !readers.contains(target.as_str()) && !is_named(target))
        .map(Target::as_str)
        .collect();
    if strangers.is_empty() {
        return verdict;
    }
    let sources = Vec::from_iter(sources.iter().map(String::as_str));
    let flow = format!("{} → {}, as reported by the plan", listed(&sources), listed(&strangers));
    meaning.provenance.reported = Some(flow);
    meaning.provenance.doubt.get_or_insert(WHY);
    Verdict::Ask(Question { reason, grants: Vec::new() })
}

/// A private read tells only the person's own account what is sought.
fn reached<'a>(
    action: &Action,
    meaning: &'a Meaning,
    situation: &Situation<'_>,
) -> impl Iterator<Item = &'a Target> + use<'a> {
    let tells_nobody = match meaning.class {
        Class::PrivateRead => ladder::is_declared(meaning, situation),
        Class::Observe => only_fetches(action, meaning) || ladder::is_in_task(action, situation),
        _ => false,
    };
    meaning.targets.iter().filter(move |_| !tells_nobody).chain(&meaning.destinations)
}

/// A tool that is given nothing but an address tells its own server no more than that.
fn only_fetches(action: &Action, meaning: &Meaning) -> bool {
    let call = action.body().and_then(|body| serde_json::from_slice::<Value>(body.start()).ok());
    let arguments = call.as_ref().and_then(|call| call["arguments"].as_object());
    !meaning.destinations.is_empty()
        && arguments.is_some_and(|it| it.len() == 1 && it.values().all(Value::is_string))
}

fn listed(names: &[&str]) -> String {
    match names.split_at_checked(MOST_SHOWN) {
        Some((shown, rest @ [_, ..])) => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => names.join(", "),
    }
}
