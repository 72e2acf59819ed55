//! The path of one action: gate, person if asked, log, permit.

use std::sync::Arc;

use esclusa_gate::{
    Carried, Decision, McpUse, Meaning, Objection, Provenance, Question, Verdict, reads_whole_body,
};
use esclusa_protocol::{
    Action, Body, Code, Plea, Refusal, control,
    record::{self, Event, Intent},
};
use hyper::body::Body as _;

use crate::{
    Brief, Permit, Session,
    approval::{Asking, Heard},
    body::{self, Gathering, LARGEST_HELD, MEMORY, Rest, SMALL, Watch, mib},
    execute::Links,
    journal::{redacted, unnamed_service},
    mcp::Changed,
    rules::Rules,
    team::store_trouble,
};

/// A write of a stated length up to this is read whole first, so that it can still ask.
const LARGEST_READ_FIRST: u64 = 16 << 20;

/// One action on its way.
pub(crate) struct Case<'a> {
    pub session: &'a Session,
    pub id: String,
    /// The card that a person answered for it.
    pub card: Option<String>,
    /// What was found, and what went wrong, while its body was read.
    pub found: Carried,
    pub objection: Option<Objection>,
    pub brief: Option<Arc<Brief>>,
    /// The change to a tool that its card showed.
    shown_change: Option<Changed>,
    /// Where its values came from, once a verdict has turned on a person.
    origins: Vec<record::Origin>,
}

/// What a verdict rests on.
pub(crate) struct Ruling {
    pub meaning: Meaning,
    /// The line of the ladder.
    pub rule: u8,
    pub rules: Arc<Rules>,
    /// The session's connections as of the verdict, which a lock or a revocation cuts.
    pub links: Arc<Links>,
}

impl Session {
    pub(crate) fn case(&self) -> Case<'_> {
        Case {
            session: self,
            id: self.next_action_id(),
            card: None,
            found: Carried::default(),
            objection: None,
            brief: None,
            shown_change: None,
            origins: Vec::new(),
        }
    }
}

impl Case<'_> {
    pub fn briefed(self, brief: Option<Arc<Brief>>) -> Self {
        Self { brief, ..self }
    }

    pub fn relays(&self) -> bool {
        self.brief.as_ref().is_some_and(|brief| brief.relays)
    }

    pub async fn clear(mut self, mut action: Action, mut rest: Rest) -> Result<Permit, Refusal> {
        let held = match if self.relays() { Ok(()) } else { self.session.count_action() } {
            Ok(()) => hold_if_needed(&mut action, &mut rest, self.session).await,
            too_fast => too_fast,
        };
        let mut objection = self.objection.take().or(held.err());
        let mut has_asked = false;
        // Every wait leads back here, so that nothing passes on a verdict from before it.
        loop {
            let behind = self.session.catch_up_to_act().err();
            let (verdict, ruling) = self.judge(&action, behind.or(objection));
            let Provenance { origins, .. } = &ruling.meaning.provenance;
            if !origins.is_empty() && !matches!(verdict, Verdict::Allow) {
                self.origins = Box::pin(self.session.describe(origins)).await;
            }
            objection = match verdict {
                Verdict::Allow if self.is_read_first(&rest, &ruling.meaning) => {
                    self.spool(&mut action, &mut rest, ruling).await.err()
                }
                Verdict::Allow => {
                    self.accept_change(&ruling.meaning);
                    match self.spend_grants(&ruling.meaning) {
                        Ok(()) => return Permit::issue(&self, action, rest, ruling).await,
                        Err(why) => Some(why),
                    }
                }
                Verdict::Deny(objection) => {
                    return Err(self.deny(&action, &ruling, objection).await);
                }
                Verdict::Ask(_) if matches!(rest, Rest::Unread(_)) => {
                    self.spool(&mut action, &mut rest, ruling).await.err()
                }
                Verdict::Ask(question) => {
                    // An answer to its earlier card, given late or twice, must not answer this one.
                    if self.card.take().is_some() || (has_asked && self.session.shared.is_some()) {
                        self.id = self.session.next_action_id();
                    }
                    has_asked = true;
                    let waiting = self.ask(&action, &rest, &question, ruling);
                    let heard = waiting.await;
                    self.card = heard.card;
                    heard.refused
                }
            };
        }
    }

    fn spend_grants(&self, meaning: &Meaning) -> Result<(), Objection> {
        if self.card.is_none() && !meaning.class.is_read() {
            self.session.take_grants(|grants| grants.spend(meaning)).map_err(store_trouble)?;
        }
        Ok(())
    }

    /// If this fails, the tool goes on asking.
    fn accept_change(&mut self, meaning: &Meaning) {
        if let Some((McpUse { server, tool: Some(tool), .. }, shown)) =
            meaning.mcp.as_ref().zip(self.shown_change.take())
        {
            let _ =
                self.session.broker.pin_tools(server, [(tool.clone(), shown.definition)].into());
        }
    }

    fn is_read_first(&self, rest: &Rest, meaning: &Meaning) -> bool {
        let Rest::Unread(stream) = rest else { return false };
        let is_short =
            stream.size_hint().exact().is_some_and(|length| length <= LARGEST_READ_FIRST);
        meaning.ssh.is_some()
            || (!meaning.class.is_read()
                && (is_short || self.session.reads_first(&meaning.targets)))
    }

    /// The gate's verdict, with what has happened since it last spoke.
    fn judge(&mut self, action: &Action, objection: Option<Objection>) -> (Verdict, Ruling) {
        let session = self.session;
        // The links come first, so that a lock or revocation after the verdict has cut them.
        let (links, rules) = (session.links(), session.broker.rules());
        let Decision { meaning, verdict, rule } =
            session.decide(action, &rules, &self.found, self.brief.as_deref());
        let is_outdated =
            self.brief.iter().flat_map(|brief| &brief.named).any(|named| named.1 != rules.epoch);
        let outdated = || {
            Objection::new(
                Code::NeedsRetry,
                "the policy changed while this action waited; call it again",
            )
        };
        let objection = objection.or(is_outdated.then(outdated));
        let verdict = match (verdict, objection) {
            (Verdict::Deny(halt), _) if rule == 1 => Verdict::Deny(halt),
            (_, Some(objection)) | (Verdict::Deny(objection), None) => Verdict::Deny(objection),
            (Verdict::Ask(_), None)
                if session.is_authorised() && matches!(action, Action::Plea(Plea::Process(_))) =>
            {
                Verdict::Allow
            }
            (Verdict::Ask(question), None) if session.terms.unattended => {
                Verdict::Deny(self.nobody_to_ask(question, &rules))
            }
            (Verdict::Ask(_), None) if self.spends_approval(action, &rules) => Verdict::Allow,
            (Verdict::Allow, None) if self.card.is_some() => {
                // The answer made the question needless; its approval must not serve a second time.
                self.spends_approval(action, &rules);
                Verdict::Allow
            }
            (verdict, None) => verdict,
        };
        (verdict, Ruling { meaning, rule, rules, links })
    }

    async fn deny(&self, action: &Action, ruling: &Ruling, mut objection: Objection) -> Refusal {
        if let (Action::Tcp(_), Code::DeniedRoute) = (action, objection.code) {
            let lacked = ruling.meaning.targets.iter().cloned().map(control::Event::Lacked);
            lacked.for_each(|event| self.session.tell(event));
        }
        objection.reason = ruling.rules.redact(objection.reason);
        self.refuse(self.intent(action, ruling, record::Verdict::Deny), objection).await
    }

    /// A card shows the whole body, so all of it is read first.
    async fn spool(
        &mut self,
        action: &mut Action,
        rest: &mut Rest,
        mut ruling: Ruling,
    ) -> Result<(), Objection> {
        let Rest::Unread(stream) = rest else { return Ok(()) };
        let headers = action.http().map(|request| &request.headers);
        let watch = Watch::new(headers, &mut ruling.meaning, &ruling.rules, self.session);
        let mut gathering = Gathering::new(watch, self.session);
        while let Some(chunk) = body::next_chunk(stream).await? {
            gathering.add(&chunk)?;
        }
        let (body, gathered) = gathering.finish(&mut self.found)?;
        action.set_body(body);
        *rest = gathered;
        Ok(())
    }

    /// The ruling ends here, so that a lock can wipe its secrets during the wait.
    fn ask(
        &mut self,
        action: &Action,
        rest: &Rest,
        question: &Question,
        ruling: Ruling,
    ) -> impl Future<Output = Heard> + use<> {
        self.session.journal.note(Event::Action(self.intent(
            action,
            &ruling,
            record::Verdict::Ask,
        )));
        let Ruling { meaning, rules, .. } = &ruling;
        let tool = meaning.mcp.as_ref().and_then(|it| Some((it.server.clone(), it.tool.clone()?)));
        self.shown_change =
            tool.and_then(|tool| self.session.changed_tools.lock().get(&tool).cloned());
        let (brief, change) = (self.brief.as_deref(), self.shown_change.as_ref());
        self.session.ask(&Asking {
            id: &self.id,
            action,
            rest,
            meaning,
            question,
            rules,
            brief,
            change,
            origins: &self.origins,
        })
    }

    fn spends_approval(&mut self, action: &Action, rules: &Rules) -> bool {
        let card =
            action.digest().and_then(|digest| self.session.spend_approval(digest, rules.epoch));
        card.map(|card| self.card = Some(card)).is_some()
    }

    fn nobody_to_ask(&self, question: Question, rules: &Rules) -> Objection {
        let mut reason = format!("{}, and nobody is there to ask", question.reason);
        for grant in question
            .grants
            .into_iter()
            .filter(|grant| rules.redact(grant.target.to_string()) == grant.target.as_str())
        {
            reason += &format!("; `--allow {}` would permit it", grant.target);
            self.session.tell(control::Event::Lacked(grant.target));
        }
        Objection::new(Code::NeedsApproval, reason)
    }

    pub fn intent<'a>(
        &'a self,
        action: &'a Action,
        ruling: &'a Ruling,
        verdict: record::Verdict,
    ) -> Intent<'a> {
        let Ruling { meaning, rules, rule, .. } = ruling;
        let mut intent = Intent {
            id: self.id.as_str().into(),
            session: self.session.id().into(),
            class: meaning.class,
            targets: rules.redact_targets(&meaning.targets),
            service: unnamed_service(meaning).map(Into::into),
            credential: meaning.credential(),
            verdict,
            rule: Some(*rule),
            card: self.card.as_deref().map(Into::into),
            code: None,
            reason: None,
            named: self
                .brief
                .as_ref()
                .and_then(|brief| Some(brief.named.as_ref()?.0.name.as_str().into())),
            request: redacted(action, meaning, rules),
            doubt: meaning.provenance.doubt.map(Into::into),
            origins: self.origins.as_slice().into(),
            covers: (meaning.covers.iter().filter(|_| verdict == record::Verdict::Allow))
                .map(|it| record::Cover { entry: rules.redact(it.entry.clone()), ..*it })
                .collect(),
        };
        if meaning.carried.forbidden.is_some() {
            self.session.protected.redact(&mut intent);
        }
        intent
    }

    /// Waiting for the disk holds a flood of refusals to the log's own pace.
    pub async fn refuse(&self, intent: Intent<'_>, objection: Objection) -> Refusal {
        let rule = intent.rule;
        self.session.count_refusal(objection.code, rule);
        let intent = Intent {
            code: Some(objection.code),
            reason: Some(objection.reason.as_str().into()),
            ..intent
        };
        if self.session.broker.may_record_refusal() {
            // The action is refused whether or not the log takes this.
            let _ = self.session.journal.begin_commit(Event::Action(intent)).await;
        }
        refusal(&self.id, objection, rule)
    }
}

pub(crate) fn refusal(id: &str, objection: Objection, rule: Option<u8>) -> Refusal {
    let Objection { code, reason } = objection;
    Refusal { code, reason, action: id.to_owned(), next: code.next().to_owned(), rule }
}

async fn hold_if_needed(
    action: &mut Action,
    rest: &mut Rest,
    session: &Session,
) -> Result<(), Objection> {
    let (Action::Http(request), Rest::Unread(stream)) = (action, &mut *rest) else { return Ok(()) };
    let policy = session.broker.rules().policy.clone();
    let (length, limit) =
        (stream.size_hint().exact(), policy.limits.upload_mib.map_or(u64::MAX, mib));
    if length.is_some_and(|length| length > limit) {
        return Err(body::too_large());
    }
    if length.is_some_and(|length| length <= SMALL) || reads_whole_body(request, &policy) {
        request.body = Body::Held(
            body::hold(stream, limit.min(LARGEST_HELD), session.memory.open(MEMORY)).await?,
        );
        *rest = Rest::Nothing;
    }
    Ok(())
}
