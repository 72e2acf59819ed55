//! A session that meets the real gate and sends nothing.

use std::{collections::BTreeSet, sync::Arc};

use esclusa_gate::{
    Carried, Decision, Grant, Meaning, Memory, Policy, Scope, Situation, Source, Verdict, decide,
    shaped, urls_in,
};
use esclusa_protocol::{Action, Class, Code, Target, record};
use parking_lot::RwLock;
use serde::Serialize;

pub struct Rehearsal<'a> {
    policy: &'a Policy,
    pub scope: Scope,
    pub grants: Vec<Grant>,
    task_urls: Vec<String>,
    secrets: BTreeSet<String>,
    memory: RwLock<Memory>,
    calls: u64,
}

#[derive(Serialize)]
pub struct Judged {
    pub class: Class,
    pub targets: Vec<Target>,
    pub verdict: record::Verdict,
    /// The line of the ladder.
    pub rule: u8,
    pub reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<Code>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credential: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub origins: Vec<record::Origin>,
    /// What "for this session" would grant.
    #[serde(skip)]
    pub grants: Vec<Grant>,
}

impl<'a> Rehearsal<'a> {
    /// Every credential is taken to have its secret.
    pub fn new(policy: &'a Policy, task: Option<&str>, repositories: Vec<String>) -> Self {
        Self {
            policy,
            scope: Scope::default(),
            grants: Vec::new(),
            task_urls: task.into_iter().flat_map(urls_in).collect(),
            secrets: policy.credentials.iter().map(|it| it.name.clone()).collect(),
            memory: Memory::new(task, repositories).into(),
            calls: 0,
        }
    }

    /// With a `result`, an action that is not refused is remembered as approved and so answered.
    pub fn call(&mut self, action: &Action, result: Option<&str>) -> Judged {
        self.calls += 1;
        let Decision { meaning, verdict, rule } = self.decide(action);
        let (verdict, reason, code, grants) = match verdict {
            Verdict::Allow => (record::Verdict::Allow, why_allowed(rule).into(), None, Vec::new()),
            Verdict::Ask(it) => (record::Verdict::Ask, it.reason.into(), None, it.grants),
            Verdict::Deny(it) => (record::Verdict::Deny, it.reason, Some(it.code), Vec::new()),
        };
        if let Some(result) = result.filter(|_| code.is_none()) {
            let (memory, order) = (self.memory.get_mut(), 2 * self.calls);
            memory.clear(&meaning.provenance.flows);
            memory.note(order, action, &meaning);
            if let Some(source) =
                Source::of_reply(&self.calls.to_string(), order + 1, action, &meaning)
            {
                let source = Arc::new(source);
                memory.add(&source, result.as_bytes());
                memory.note_end(&source);
            }
        }
        Judged {
            class: meaning.class,
            credential: meaning.credential().map(Into::into),
            origins: meaning.provenance.origins.iter().map(Into::into).collect(),
            targets: meaning.targets,
            verdict,
            rule,
            reason,
            code,
            grants,
        }
    }

    fn decide(&self, action: &Action) -> Decision {
        let body = action.body().map(|body| body.start()).unwrap_or_default();
        let inspect = |_: &Meaning| Carried {
            forbidden: None,
            shapes: shaped(body).map(|it| it.name).collect(),
        };
        let situation = Situation {
            nodes: &|_, _| None,
            halted: None,
            scope: &self.scope,
            grants: &self.grants,
            task_urls: &self.task_urls,
            unneeded: &[],
            placeholders: &[],
            secrets: &self.secrets,
            logins: &[],
            speaks_git: true,
            named: None,
            relays: false,
            has_changed: &|_, _| false,
            inspect: &inspect,
            memory: &self.memory,
            is_paused: false,
            handling: &esclusa_gate::Handling {
                takes_handles: matches!(action, Action::Mcp(_)),
                ..Default::default()
            },
        };
        decide(action, self.policy, &situation)
    }
}

impl Judged {
    pub fn unreadable(reason: String) -> Self {
        let (targets, credential, origins, grants) = Default::default();
        let (verdict, code) = (record::Verdict::Deny, Some(Code::AmbiguousRequest));
        Self {
            class: Class::Unknown,
            targets,
            verdict,
            rule: 2,
            reason,
            code,
            credential,
            origins,
            grants,
        }
    }
}

fn why_allowed(rule: u8) -> &'static str {
    match rule {
        5 | 6 => "its target is in scope",
        7 => "it reads from a service of the policy",
        _ => "it reads a place that is in scope",
    }
}
