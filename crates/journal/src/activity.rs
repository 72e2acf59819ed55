//! One action, from its verdict to its end.

use std::fmt;

use esclusa_protocol::{
    Answer, Code,
    record::{Answerer, BodyView, Cover, Flag, Given, Intent, Outcome, Recording, Verdict},
};
use serde::{Deserialize, Serialize};

use crate::Time;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Activity {
    /// Of its last verdict, as is `record`.
    pub time: Time,
    pub record: u64,
    #[serde(flatten)]
    pub intent: Intent<'static>,
    /// Who or what decided, in words.
    pub decided_by: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answered: Option<Answered>,
    pub outcome: Ended,
    pub status: Option<u16>,
    /// From the verdict to the end of the reply.
    pub duration_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recording: Option<Recording>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flags: Vec<Flag>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answered {
    pub time: Time,
    pub answer: Answer,
    pub by: Option<Answerer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ended {
    Done,
    Refused,
    Failed,
    Abandoned,
    Unanswered,
    /// Its caller had left by then.
    Approved,
    /// The request may or may not have left.
    Unknown,
}

impl Activity {
    pub(crate) fn new(record: u64, time: Time, mut intent: Intent<'static>) -> Self {
        let outcome = match intent.verdict {
            Verdict::Allow => Ended::Unknown,
            Verdict::Ask => Ended::Unanswered,
            Verdict::Deny => Ended::Refused,
        };
        let first = intent.targets.first().and_then(|it| it.as_str().split(':').next());
        intent.service = intent.service.take().or(first.map(|name| name.to_owned().into()));
        let (answered, status, duration_ms, failure, recording, flags) = Default::default();
        Self {
            decided_by: decider(&intent, None),
            time,
            record,
            intent,
            answered,
            outcome,
            status,
            duration_ms,
            failure,
            recording,
            flags,
        }
    }

    /// The card whose answer decided it, or would.
    pub fn card(&self) -> Option<&str> {
        let own = (self.intent.verdict == Verdict::Ask).then_some(&*self.intent.id);
        own.or(self.intent.card.as_deref())
    }

    pub(crate) fn answer(&mut self, answered: Answered) {
        // A caller that has left gets no verdict after the answer.
        if self.intent.verdict == Verdict::Ask {
            self.intent.card = Some(self.intent.id.clone());
            self.outcome =
                if answered.answer.approves() { Ended::Approved } else { Ended::Refused };
        }
        self.decided_by = decider(&self.intent, Some(&answered));
        self.answered = Some(answered);
    }

    pub(crate) fn end(&mut self, time: Time, outcome: Outcome, body: Option<BodyView>) {
        self.duration_ms = Some(time.0.saturating_sub(self.time.0));
        self.intent.request.body = self.intent.request.body.take().or(body);
        (self.outcome, self.status, self.failure) = match outcome {
            Outcome::Done { status } => (Ended::Done, status, None),
            Outcome::Abandoned { status } => (Ended::Abandoned, status, None),
            Outcome::Failed { why } => (Ended::Failed, None, Some(why)),
        };
    }

    /// The method, and the URL or command.
    pub fn request(&self) -> String {
        let request = &self.intent.request;
        [&*request.method, &request.url, &request.command].join(" ").trim_end().to_owned()
    }

    /// The outcome, with its status, code or cause.
    pub fn ending(&self) -> String {
        let (status, code) = (self.status.map(|it| it.to_string()), self.intent.code);
        let detail = status.or(code.map(|it| it.to_string())).or(self.failure.clone());
        let detail = detail.map(|it| format!(" {it}")).unwrap_or_default();
        let took = self.duration_ms.map(|it| format!(" in {it} ms")).unwrap_or_default();
        format!("{}{detail}{took}", self.outcome)
    }

    /// What a search looks through.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        let Intent { id, request, credential, named, reason, targets, origins, .. } = &self.intent;
        let origins = origins.iter().flat_map(|it| {
            [&*it.value, &it.source, &it.action, it.passage.as_deref().unwrap_or_default()]
        });
        [&**id, &request.method, &request.url, &request.command]
            .into_iter()
            .chain([credential, named, reason].into_iter().filter_map(|it| it.as_deref()))
            .chain(targets.iter().map(|it| it.as_str()))
            .chain(request.body.iter().map(|it| &*it.start))
            .chain(origins)
            .chain(self.failure.as_deref())
            .chain(self.recording.iter().map(|it| &*it.text))
            .chain(self.flags.iter().map(|it| &*it.excerpt))
    }
}

fn decider(intent: &Intent<'_>, answered: Option<&Answered>) -> String {
    // After a yes, the gate speaks again and may still refuse.
    let is_overruled = intent.code.is_some_and(|code| code != Code::DeniedByPerson);
    let rule = intent.rule.map_or("the gate".into(), |rule| format!("rule {rule}"));
    match answered.and_then(|it| it.by.as_ref()) {
        _ if intent.card.is_none() || is_overruled => match &intent.covers[..] {
            _ if intent.verdict == Verdict::Ask || intent.code == Some(Code::NoAnswer) => {
                "nobody".into()
            }
            [] => rule,
            covers => Vec::from_iter(covers.iter().map(cover)).join(" and "),
        },
        Some(Answerer { passkey: Some(proof), .. }) => {
            format!("a person (web, passkey {})", proof.passkey.name)
        }
        Some(Answerer { surface, .. }) if surface == "web" => "a person (web)".into(),
        Some(Answerer { surface, terminal, .. }) => {
            let terminal = terminal.as_ref().map_or("no terminal".into(), |it| it.clone());
            format!("a person ({surface}, {terminal})")
        }
        None => "a person".into(),
    }
}

fn cover(Cover { from, entry }: &Cover) -> String {
    match from {
        Given::Policy => format!("the policy's scope {entry}"),
        Given::Launch => format!("the launch's scope {entry}"),
        Given::Grant => format!("the grant of {entry}"),
        Given::Task => "the URL in the task".into(),
    }
}

impl fmt::Display for Ended {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}

impl fmt::Display for Activity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { time, intent: Intent { id, class, credential, .. }, decided_by, .. } = self;
        write!(out, "{time} {id:<14} {:<12} {}", class.to_string(), self.request())?;
        // Other requests show their target themselves.
        if self.intent.named.is_some() || self.intent.request.method == "MCP" {
            self.intent.targets.iter().try_for_each(|target| write!(out, " {target}"))?;
        }
        credential.iter().try_for_each(|name| write!(out, " as {name}"))?;
        write!(out, ": {}", self.ending())?;
        if self.outcome != Ended::Unanswered {
            write!(out, ", by {decided_by}")?;
        }
        if !self.flags.is_empty() {
            write!(out, "; what it read looks like an injection")?;
        }
        Ok(())
    }
}
