//! Writes the card for an action, from the same value that will be sent.

mod parameters;

use std::sync::Arc;

use esclusa_gate::{Grant, Provenance, Source, Traffic, policy::Confirm};
use esclusa_protocol::{
    Action, Answer, Card, Choice, Class, Field, Input, Plea, SshStep, Visible, record::Flag,
};

use super::{Asking, passkey::WHERE_TO_GO};
use crate::{Session, journal::after, scrub::Sought};

const MOST_REPOSITORIES: usize = 5;

/// A sign-in's body is the agent's own login.
pub fn hides_body(asking: &Asking<'_>) -> bool {
    asking.meaning.traffic == Traffic::Login
}

pub fn build(session: &Session, asking: &Asking<'_>) -> Card {
    let (Asking { id, meaning, rules, .. }, terms) = (asking, &session.terms);
    let targets: Vec<String> =
        rules.redact_targets(&meaning.targets).iter().map(ToString::to_string).collect();
    let credential = meaning.credential().map(String::from);
    let line = |text: &str| Visible::new(&rules.redact(text.to_owned()));
    let field = |label: &str, lines: Vec<Visible>| Field { label: label.to_owned(), lines };
    let needs_passkey = meaning.uses.iter().any(|it| it.credential.confirm == Confirm::Passkey);
    // The policy is not a user's to change.
    let is_offered = |it: &Choice| {
        session.shared.is_none() || !matches!(it.answer, Answer::Always | Answer::Classify(_))
    };
    let (with_passkey, choices) = choices(asking)
        .into_iter()
        .filter(is_offered)
        .partition(|it| needs_passkey && it.answer.approves());

    let mut fields = vec![
        field("why", reasons(asking).map(line).collect()),
        field("passkey", needs_passkey.then(|| line(WHERE_TO_GO)).into_iter().collect()),
        field("flow", meaning.provenance.reported.iter().map(|text| line(text)).collect()),
        field("origin", origins(asking).map(|text| line(&text)).collect()),
        field("warning", warnings(asking).chain(flags(session)).map(|text| line(&text)).collect()),
        field(
            "process",
            vec![line(&terms.process), line(&format!("in {}", terms.workspace.display()))],
        ),
        field("task", task(session).lines().map(line).collect()),
        field(
            "agent says",
            asking
                .brief
                .iter()
                .flat_map(|it| &it.reason)
                .flat_map(|it| it.lines())
                .map(line)
                .collect(),
        ),
        field(
            "action",
            asking.brief.iter().flat_map(|it| &it.named).map(|it| line(&it.0.name)).collect(),
        ),
        field("class", vec![line(&meaning.class.to_string())]),
        field("credential", vec![line(credential.as_deref().unwrap_or("none from the vault"))]),
        field(
            "sent in",
            meaning
                .uses
                .iter()
                .filter(|_| meaning.ssh.is_none())
                .map(|it| line(&it.place.to_string()))
                .collect(),
        ),
        field("login", meaning.logins.iter().map(|login| line(login.as_str())).collect()),
        field("target", targets.iter().map(|target| line(target)).collect()),
    ];
    let scrubbed = |line: &Vec<u8>| {
        Visible::from_bytes(
            &rules
                .keys
                .as_ref()
                .map(|keys| keys.scrubber.scrub(line, Sought::All))
                .unwrap_or_default(),
        )
    };
    for (label, lines) in parameters::decoded(asking) {
        fields.push(field(&label, lines.iter().map(scrubbed).collect()));
    }
    for (label, lines) in parameters::of(asking) {
        fields.push(field(label, lines.iter().map(scrubbed).collect()));
    }
    fields.retain(|field| !field.lines.is_empty());
    Card {
        id: (*id).to_owned(),
        session: terms.id.clone(),
        class: meaning.class,
        targets,
        credential,
        fields,
        choices,
        with_passkey,
        untrusted: asking
            .origins
            .iter()
            .flat_map(|it| it.value.lines())
            .map(Visible::new)
            .collect(),
        asks_for: match asking.action {
            Action::Plea(Plea::Secret(name)) => Some(name.clone()),
            _ => None,
        },
        expires: after(rules.policy.timers.card),
    }
}

fn reasons(Asking { question, meaning, .. }: &Asking<'_>) -> impl Iterator<Item = &'static str> {
    [question.reason]
        .into_iter()
        .chain(meaning.provenance.doubt.filter(|it| *it != question.reason))
}

fn origins(asking: &Asking<'_>) -> impl Iterator<Item = String> {
    let Provenance { repositories, claims, more, .. } = &asking.meaning.provenance;
    let named = repositories.iter().take(MOST_REPOSITORIES).map(|name| match name.as_str() {
        _ if name.ends_with('*') => "this session has read across repositories".to_owned(),
        name => format!("this session has read the repository {name}"),
    });
    let more =
        Some(more + repositories.len().saturating_sub(MOST_REPOSITORIES)).filter(|more| *more > 0);
    asking
        .origins
        .iter()
        .map(ToString::to_string)
        .chain(named)
        .chain((!claims.is_empty()).then(|| {
            format!("the claims {}; see `esclusa memory list --unreviewed`", claims.join(", "))
        }))
        .chain(more.map(|more| format!("and {more} more")))
}

fn flags(session: &Session) -> Vec<String> {
    let line = |(source, flag): &(Arc<Source>, Flag)| {
        let excerpt = Vec::from_iter(flag.excerpt.split_whitespace()).join(" ");
        format!(
            "{} (action {}) has text that looks like an injection: \"{excerpt}\"",
            source.label, source.action
        )
    };
    session.reading.flags.lock().iter().map(line).collect()
}

fn task(session: &Session) -> String {
    let reported = |(prompt, _): &(String, bool)| {
        format!("as reported by the agent, granting nothing:\n{prompt}")
    };
    session
        .terms
        .task
        .clone()
        .or_else(|| session.reading.prompt.lock().as_ref().map(reported))
        .unwrap_or_default()
}

fn warnings<'a>(asking: &Asking<'a>) -> impl Iterator<Item = String> + use<'a> {
    let shaped = asking
        .meaning
        .carried
        .shapes
        .iter()
        .map(|name| format!("this holds text shaped like {name}"));
    let unseen = match asking.action.ssh().and_then(|request| request.input()) {
        Some(Input::Conversation) => {
            Some("the agent can then send this command data that no card shows")
        }
        Some(Input::Sftp) => {
            Some("the agent can then read and write any of the account's files, unseen")
        }
        _ if asking.action.http().is_some_and(|request| request.websocket) => {
            Some("the agent can then send messages that no card shows")
        }
        _ => None,
    };
    shaped.chain(unseen.map(str::to_owned))
}

fn choices(asking: &Asking<'_>) -> Vec<Choice> {
    let Asking { meaning, question, rules, .. } = asking;
    let once = match asking.action {
        Action::Ssh(request) if matches!(request.step, SshStep::Trust { .. }) => {
            Some("Trust this key from now on")
        }
        Action::Plea(Plea::Process(_)) => Some("Authorise this process, until it disconnects"),
        Action::Plea(Plea::Secret(_)) => None,
        Action::Plea(Plea::Show(_)) => Some("Close"),
        _ if !meaning.provenance.flows.is_empty() => {
            Some("Allow, and do not ask again about these sources for this target")
        }
        _ => Some("Allow once"),
    };
    let mut choices = Vec::from_iter(once.map(|label| (Answer::Once, label.to_owned())));
    if let (Action::Plea(_), [_, ..]) = (asking.action, &question.grants[..]) {
        choices.push((
            Answer::Always,
            "Always: trust any process with this hash; an interpreter's covers every script".into(),
        ));
    } else if let Some(widest) = question.grants.iter().map(|grant| grant.class).max() {
        let targets = question
            .grants
            .iter()
            .map(|grant| grant.target.as_str())
            .collect::<Vec<_>>()
            .join(", ");
        let what = match widest {
            _ if question.grants.iter().all(|grant| meaning.logins.contains(&grant.target)) => {
                "using"
            }
            Class::Disclose => "sending to",
            Class::Mutate => "changing",
            _ => "reading",
        };
        let lasts = humantime::format_duration(rules.policy.timers.grant);
        choices.push((
            Answer::Session,
            format!("Allow {what} {targets} for this session, {lasts} at most"),
        ));
        let entries = question.grants.iter().map(Grant::scope_entry).collect::<Vec<_>>().join(", ");
        choices.push((Answer::Always, format!("Always: add {entries} to the policy's scope")));
    }
    if let Some(route) = &meaning.unlisted_route {
        let read = if meaning.uses.is_empty() && meaning.mcp.is_none() {
            Class::Observe
        } else {
            Class::PrivateRead
        };
        for class in [read, Class::Mutate, Class::Disclose] {
            choices.push((
                Answer::Classify(class),
                format!("Allow, and class {route} as {class} in the policy"),
            ));
        }
    }
    choices.push((Answer::Deny, "Deny".to_owned()));
    choices.push((Answer::Stop, "Deny and stop the agent".to_owned()));
    choices
        .into_iter()
        .map(|(answer, label)| Choice { answer, label: Visible::new(&rules.redact(label)) })
        .collect()
}
