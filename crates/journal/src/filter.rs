use esclusa_protocol::{
    Class, Code,
    record::{Intent, Verdict},
};
use serde::{Deserialize, Serialize};

use crate::{Activity, Ended, Time};

/// A row must meet every part that is set. Sessions and events heed the first four.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Filter {
    /// An id, or its start.
    pub session: Option<String>,
    pub since: Option<Time>,
    /// The first moment that is left out.
    pub until: Option<Time>,
    /// Words that must all appear in a row's recorded text, in any case.
    pub search: Option<String>,
    /// A name from the policy, `web`, `tcp`, or a host of those two.
    pub service: Option<String>,
    /// `ask` finds all that had a card, whatever the answer.
    pub verdict: Option<Verdict>,
    pub class: Option<Class>,
    /// Only actions whose reply looks like an injection.
    pub flagged: bool,
}

impl Filter {
    pub(crate) fn spans(&self, time: Time) -> bool {
        self.since.is_none_or(|since| since <= time) && self.until.is_none_or(|until| time < until)
    }

    pub(crate) fn has_session(&self, id: &[u8]) -> bool {
        self.session.as_ref().is_none_or(|wanted| {
            let wanted = wanted.trim().as_bytes();
            id.get(..wanted.len()).is_some_and(|start| start.eq_ignore_ascii_case(wanted))
        })
    }

    /// All but the search, which needs its words compiled.
    pub(crate) fn admits(&self, row: &Activity) -> bool {
        let intent = &row.intent;
        let has_verdict = |verdict| match verdict {
            _ if verdict == intent.verdict => true,
            Verdict::Allow => false,
            Verdict::Ask => intent.card.is_some() || intent.code == Some(Code::NoAnswer),
            Verdict::Deny => row.outcome == Ended::Refused,
        };
        self.has_session(intent.session.as_bytes())
            && self.spans(row.time)
            && self.service.as_ref().is_none_or(|name| has_service(intent, name.trim()))
            && self.verdict.is_none_or(has_verdict)
            && self.class.is_none_or(|class| class == intent.class)
            && (!self.flagged || !row.flags.is_empty())
    }
}

fn has_service(intent: &Intent<'_>, name: &str) -> bool {
    let names = intent.targets.iter().flat_map(|target| {
        let (service, rest) = target.as_str().split_once(':').unwrap_or_default();
        let host = rest.split([':', '/']).next().filter(|_| ["web", "tcp"].contains(&service));
        [service].into_iter().chain(host)
    });
    names.chain(intent.service.as_deref()).any(|it| it.eq_ignore_ascii_case(name))
}
