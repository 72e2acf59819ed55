//! The verdict. The first line of the ladder that applies decides.

use std::collections::BTreeSet;

use esclusa_protocol::{
    Action, Authority, Class, Code, HttpRequest, Plea, Scheme, Target, memory::MemoryStep,
};

use parking_lot::RwLock;

use crate::{
    HostPattern, Meaning, Memory, Named, Origin, Place, Placeholder, Policy, Scope, Traffic, Use,
    cover, passage, policy::Confirm, provenance,
};

const PAUSED: &str = "this session is paused after a flood of refusals; a yes resumes it";

/// All that the gate knows of the session.
pub struct Situation<'a> {
    /// Why nothing at all may pass, if that is so.
    pub halted: Option<Code>,
    /// What a person allowed at launch.
    pub scope: &'a Scope,
    /// The grants that have not expired.
    pub grants: &'a [Grant],
    /// URLs in a task that a person typed.
    pub task_urls: &'a [String],
    /// Hosts, each with how the paths begin that this agent calls there and does not need.
    pub unneeded: &'a [(HostPattern, String)],
    pub placeholders: &'a [Placeholder],
    /// The names that have a secret, in the vault or by a command.
    pub secrets: &'a BTreeSet<String>,
    /// Logins known to be the person's own.
    pub logins: &'a [Target],
    /// Whether the action's URL has answered this session as a Git repository.
    pub speaks_git: bool,
    /// What a service has told this session that one of its ids stands for.
    pub nodes: &'a dyn Fn(&str, &str) -> Option<String>,
    /// What the policy says of this action, if it was called by name.
    pub named: Option<&'a Named>,
    /// The request only carries an MCP message that has passed the gate as an action of its own.
    pub relays: bool,
    /// Whether a server's tool differs from its pinned definition.
    pub has_changed: &'a dyn Fn(&str, &str) -> bool,
    /// Looks through the action for what may not go where it is going.
    pub inspect: &'a dyn Fn(&Meaning) -> Carried,
    /// What the session has read.
    pub memory: &'a RwLock<Memory>,
    pub is_paused: bool,
    pub handling: &'a Handling,
}

/// How a call deals with text that its caller may not read.
#[derive(Default)]
pub struct Handling {
    /// It can be answered with a handle.
    pub takes_handles: bool,
    /// What handles put into it.
    pub filled: Vec<Origin>,
    /// What a plan says of it.
    pub passage: Option<passage::Passage>,
}

/// What was found in an action.
#[derive(Clone, Default)]
pub struct Carried {
    /// Why it may not leave.
    pub forbidden: Option<Objection>,
    /// The well-known kinds of secret that it seems to hold.
    pub shapes: BTreeSet<&'static str>,
}

/// One target, for actions up to one class.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Grant {
    pub target: Target,
    pub class: Class,
}

#[must_use]
pub struct Decision {
    pub meaning: Meaning,
    pub verdict: Verdict,
    /// The line of the ladder.
    pub rule: u8,
}

#[must_use]
#[derive(Debug)]
pub enum Verdict {
    Allow,
    Ask(Question),
    Deny(Objection),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Question {
    pub reason: &'static str,
    /// What would have to be in scope for this not to ask. Empty where it asks each time.
    pub grants: Vec<Grant>,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{reason}")]
pub struct Objection {
    pub code: Code,
    pub reason: String,
}

impl Question {
    pub fn resumes(&self) -> bool {
        self.reason == PAUSED
    }
}

impl Grant {
    /// The line of a policy that covers this target and no other: a host with no port would cover them all.
    pub fn scope_entry(&self) -> String {
        let site = self
            .target
            .as_str()
            .strip_prefix("web:")
            .and_then(|site| Authority::parse(site, Scheme::Https.port()).ok());
        site.map_or_else(|| self.target.to_string(), |site| format!("web:{site}"))
    }
}

impl Objection {
    pub fn new(code: Code, reason: impl Into<String>) -> Self {
        Self { code, reason: reason.into() }
    }

    pub fn halted(code: Code) -> Self {
        let reason = match code {
            Code::VaultLocked => "the vault is locked",
            Code::LogUnwritable => "the log cannot be written, so nothing may be sent",
            Code::NotAuthorised => "no person has authorised this process",
            _ => "this session has been revoked",
        };
        Self::new(code, reason)
    }
}

pub fn decide(action: &Action, policy: &Policy, situation: &Situation<'_>) -> Decision {
    let mut meaning = Meaning::unknown(Vec::new());
    let objection = match action {
        Action::Http(request) => meaning.read(request, policy, situation),
        Action::Tcp(authority) => read_tcp(authority, &mut meaning, policy, situation),
        Action::Ssh(request) => meaning.read_ssh(request, policy, situation),
        Action::Sign(_) => read_signing(&mut meaning, policy, situation),
        Action::Mcp(request) => meaning.read_mcp(request, policy, situation),
        Action::Memory(step) => {
            meaning.class =
                if let MemoryStep::Save(_) = step { Class::Mutate } else { Class::PrivateRead };
            meaning.targets = vec![Target::new("memory", "claims")];
            Ok(())
        }
        Action::Plea(plea) => {
            meaning.targets = vec![plea_target(plea)];
            if let Plea::Show(_) = plea {
                meaning.class = Class::Observe;
            }
            Ok(())
        }
    };
    meaning.is_quarantined = policy.quarantines(&meaning);
    if let Some(named) = situation.named {
        // A route or command that the policy names too can only make it stricter.
        let listed =
            (meaning.class != Class::Unknown || meaning.why.is_some()).then_some(meaning.class);
        (meaning.class, meaning.unlisted_route) =
            (named.class.max(listed.unwrap_or(named.class)), None);
        meaning.targets = vec![named.target.clone()];
        meaning.is_quarantined |= policy.quarantines(&meaning);
    }
    meaning.carried = (situation.inspect)(&meaning);
    let objection = objection.and_then(|()| meaning.carried.forbidden.clone().map_or(Ok(()), Err));
    let (rule, verdict) = match (situation.halted, objection) {
        (Some(code), _) => (1, Verdict::Deny(Objection::halted(code))),
        (_, Err(objection)) => (2, Verdict::Deny(objection)),
        _ if !situation.handling.takes_handles && !situation.relays && meaning.is_quarantined => (
            2,
            Verdict::Deny(Objection::new(
                Code::Quarantined,
                "the policy gives this source's replies only as handles",
            )),
        ),

        _ => match weigh(action, &mut meaning, policy, situation) {
            (8, Verdict::Ask(_)) if is_in_task(action, situation) => {
                meaning.bare = true;
                (8, Verdict::Allow)
            }
            (_, Verdict::Ask(_)) if is_unneeded(action, &meaning, situation) => (
                2,
                Verdict::Deny(Objection::new(
                    Code::NotNeeded,
                    "this agent does not need that call",
                )),
            ),
            verdict => verdict,
        },
    };
    let verdict = passage::check(verdict, action, &mut meaning, situation);
    match verdict {
        // The agent can still tell the person what it was trying to do.
        Verdict::Allow if situation.is_paused && meaning.traffic == Traffic::Ordinary => {
            let verdict = Verdict::Ask(Question { reason: PAUSED, grants: Vec::new() });
            Decision { meaning, verdict, rule: 1 }
        }
        Verdict::Allow => {
            meaning.covers = cover::of(action, &meaning, policy, situation);
            Decision { meaning, verdict, rule }
        }
        verdict => Decision { meaning, verdict, rule },
    }
}

/// Lines 3 to 8, with where the action's values came from.
fn weigh(
    action: &Action,
    meaning: &mut Meaning,
    policy: &Policy,
    situation: &Situation<'_>,
) -> (u8, Verdict) {
    if situation.relays || !provenance::applies(action, meaning) {
        let (rule, verdict) = climb(action, meaning, policy, situation);
        if meaning.traffic != Traffic::Ordinary && matches!(verdict, Verdict::Ask(_)) {
            meaning.trace_exits(&situation.memory.read());
        }
        return (rule, verdict);
    }
    let filled = &situation.handling.filled;
    if meaning.class.is_read() && (provenance::may_carry(action) || !filled.is_empty()) {
        meaning.weigh_read(action, filled, &situation.memory.read());
    }
    let (rule, verdict) = climb(action, meaning, policy, situation);
    if !meaning.class.is_read() || matches!(verdict, Verdict::Ask(_)) {
        meaning.trace(action, filled, policy, &situation.memory.read());
    }
    if matches!(verdict, Verdict::Ask(_)) && meaning.provenance.origins.is_empty() {
        meaning.trace_aim(action, &situation.memory.read());
    }
    match (verdict, meaning.provenance.doubt) {
        (Verdict::Allow, Some(reason)) => {
            (rule, Verdict::Ask(Question { reason, grants: Vec::new() }))
        }
        (verdict, _) => (rule, verdict),
    }
}

/// Nobody can be shown what a byte stream will carry, so it is never a question.
fn read_tcp(
    authority: &Authority,
    meaning: &mut Meaning,
    policy: &Policy,
    situation: &Situation<'_>,
) -> Result<(), Objection> {
    let target = Target::new("tcp", &authority.to_string());
    let refusal = Objection::new(Code::DeniedRoute, format!("raw TCP needs `--allow {target}`"));
    (meaning.class, meaning.targets) = (Class::Disclose, vec![target]);
    policy
        .scope
        .tcp()
        .chain(situation.scope.tcp())
        .any(|granted| granted == authority)
        .then_some(())
        .ok_or(refusal)
}

/// A signature stays in the workspace until a push, which is reviewed.
fn read_signing(
    meaning: &mut Meaning,
    policy: &Policy,
    situation: &Situation<'_>,
) -> Result<(), Objection> {
    let none = || Objection::new(Code::DeniedRoute, "the policy has no `[git] signing_key`");
    let credential = policy.signing_key.clone().ok_or_else(none)?;
    (meaning.class, meaning.targets) = (Class::Mutate, vec![Target::new("git", "signature")]);
    meaning.uses.push(Use { credential: credential.clone(), place: Place::CommitSignature });
    if situation.secrets.contains(&credential.name) {
        Ok(())
    } else {
        Err(credential.lacks_secret())
    }
}

fn plea_target(plea: &Plea) -> Target {
    match plea {
        Plea::Process(process) => {
            Target::new("process", process.sha256.as_deref().unwrap_or("unreadable"))
        }
        Plea::Secret(name) => Target::new("secret", name),
        Plea::Show(_) => Target::new("person", "screen"),
    }
}

pub(crate) fn is_declared(meaning: &Meaning, situation: &Situation<'_>) -> bool {
    meaning.service.is_some()
        || meaning.ssh.is_some()
        || meaning.mcp.is_some()
        || situation.named.is_some()
}

pub(crate) fn is_in_task(action: &Action, situation: &Situation<'_>) -> bool {
    action.verb() == "GET"
        && action.http().is_some_and(|request| {
            request.body.is_empty() && situation.task_urls.contains(&request.url())
        })
}

fn is_unneeded(action: &Action, meaning: &Meaning, situation: &Situation<'_>) -> bool {
    let listed = |request: &HttpRequest| {
        situation.unneeded.iter().any(|(hosts, start)| {
            hosts.covers(&request.authority) && request.path.path().starts_with(start)
        })
    };
    meaning.service.is_none() && action.http().is_some_and(listed)
}

fn climb(
    action: &Action,
    meaning: &Meaning,
    policy: &Policy,
    situation: &Situation<'_>,
) -> (u8, Verdict) {
    let class = meaning.class;
    let ask = |reason, grants| Verdict::Ask(Question { reason, grants });
    let missing = |targets: &[Target], class| {
        let granted = |target: &Target| {
            policy.scope.covers(target, class)
                || situation.scope.covers(target, class)
                || situation
                    .grants
                    .iter()
                    .any(|grant| grant.target == *target && class <= grant.class)
        };
        targets
            .iter()
            .filter(|target| !granted(target))
            .map(|target| Grant { target: target.clone(), class })
            .collect::<Vec<_>>()
    };
    let unless_in_scope = |reason| match missing(&meaning.targets, class) {
        _ if !class.is_read() && !meaning.carried.shapes.is_empty() => {
            ask("this write holds text that is shaped like a secret", Vec::new())
        }
        grants if grants.is_empty() => Verdict::Allow,
        grants => ask(reason, grants),
    };

    match action {
        Action::Plea(Plea::Secret(name)) if situation.secrets.contains(name) => {
            return (4, Verdict::Allow);
        }
        Action::Plea(Plea::Show(_)) => {
            return (
                4,
                ask(
                    "the agent shows you text that it has not read; strangers may have written it",
                    Vec::new(),
                ),
            );
        }
        Action::Plea(Plea::Secret(_)) => {
            return (4, ask("the agent asks for a credential", Vec::new()));
        }
        Action::Plea(Plea::Process(process)) => {
            let why = "a program outside any sandbox wants to use esclusa; each action still meets the gate";
            return match missing(&meaning.targets, Class::Disclose) {
                _ if process.sha256.is_none() => (1, ask(why, Vec::new())),
                grants if grants.is_empty() => (1, Verdict::Allow),
                grants => (1, ask(why, grants)),
            };
        }
        _ => {}
    }
    if !situation.relays && meaning.uses.iter().any(|it| it.credential.confirm != Confirm::ByClass)
    {
        return (3, ask("this credential needs a yes for every use", Vec::new()));
    }
    match class {
        Class::Irreversible => {
            return (4, ask(meaning.why.unwrap_or("this cannot be undone"), Vec::new()));
        }
        Class::Unknown => {
            return (
                4,
                ask(meaning.why.unwrap_or("the policy does not say what this does"), Vec::new()),
            );
        }
        _ => {}
    }
    // Whoever owns a login can read what is sent with it.
    let mut strangers = missing(&meaning.logins, Class::Disclose);
    strangers.retain(|login| !situation.logins.contains(&login.target));
    if !strangers.is_empty() {
        if meaning.traffic == Traffic::Login {
            return (
                5,
                ask(
                    "the agent is signing in; say yes only if you started that just now",
                    Vec::new(),
                ),
            );
        }
        if !class.is_read() {
            strangers.extend(missing(&meaning.targets, class));
        }
        return (
            5,
            ask(
                "the agent uses a login that esclusa has not seen; its owner can read what is sent",
                strangers,
            ),
        );
    }
    let mut elsewhere = missing(&meaning.destinations, Class::Observe);
    if !elsewhere.is_empty() {
        if !class.is_read() {
            elsewhere.extend(missing(&meaning.targets, class));
        }
        return (8, ask("this tool is told to read a host that is not in scope", elsewhere));
    }
    let declared = is_declared(meaning, situation);
    match class {
        _ if matches!(action, Action::Tcp(_)) => (5, Verdict::Allow),
        _ if matches!(action, Action::Sign(_) | Action::Memory(MemoryStep::Save(_))) => {
            (6, Verdict::Allow)
        }
        _ if matches!(action, Action::Memory(_)) => (7, Verdict::Allow),
        Class::Disclose => {
            let usual = "this shows something to others, at a target that is not in scope";
            (5, unless_in_scope(meaning.why.unwrap_or(usual)))
        }
        Class::Mutate => (6, unless_in_scope("this changes a target that is not in scope")),
        Class::PrivateRead if declared => (7, Verdict::Allow),
        _ if declared => (8, Verdict::Allow),
        _ => (8, unless_in_scope("this is the first contact with this host")),
    }
}
