//! The right to carry out one action, once.

use esclusa_audit::Receipt;
use esclusa_gate::Objection;
use esclusa_protocol::{
    Action, Code, Refusal,
    record::{Event, Verdict},
};

use crate::{
    Brief,
    body::Rest,
    journal::Ending,
    submit::{Case, Ruling, refusal},
};

/// An action whose record is on disk. Only a permit can be sent. No other crate can obtain
/// one; the type is public so that the tests below can say what cannot be done with it.
///
/// It is sent once:
/// ```
/// # use {esclusa_broker::{Permit, Session}, std::sync::Arc};
/// async fn once(permit: Permit, session: &Arc<Session>) {
///     let _ = permit.send(session, None).await;
/// }
/// ```
/// and never twice, by either executor:
/// ```compile_fail,E0382
/// # use {esclusa_broker::{Permit, Session}, std::sync::Arc};
/// async fn twice(permit: Permit, session: &Arc<Session>) {
///     let _ = permit.send(session, None).await;
///     let _ = permit.send(session, None).await;
/// }
/// ```
/// ```compile_fail,E0382
/// # use {esclusa_broker::{Permit, Session}, std::sync::Arc};
/// async fn twice(permit: Permit, session: &Arc<Session>) {
///     let _ = permit.connect(session).await;
///     let _ = permit.connect(session).await;
/// }
/// ```
/// It can be moved, as a string can be cloned, made from nothing or read from bytes:
/// ```
/// fn has<T: Clone + Default + serde::de::DeserializeOwned>() {}
/// has::<String>();
/// fn moved(permit: esclusa_broker::Permit) -> esclusa_broker::Permit { permit }
/// ```
/// but none of those holds for a permit:
/// ```compile_fail,E0277
/// fn has<T: Clone>() {}
/// has::<esclusa_broker::Permit>();
/// ```
/// ```compile_fail,E0277
/// fn has<T: Default>() {}
/// has::<esclusa_broker::Permit>();
/// ```
/// ```compile_fail,E0277
/// fn has<T: serde::de::DeserializeOwned>() {}
/// has::<esclusa_broker::Permit>();
/// ```
/// Nor can one be forged, from its parts or by its constructor:
/// ```compile_fail,E0451
/// use esclusa_broker::Permit;
/// fn forged(other: Permit) -> Permit { Permit { ..other } }
/// ```
/// ```compile_fail,E0624
/// let _ = esclusa_broker::Permit::issue;
/// ```
pub struct Permit {
    cleared: Cleared,
    ending: Ending,
    _receipt: Receipt,
}

/// What the gate, and a person if it asked, let through.
pub(crate) struct Cleared {
    pub action: Action,
    pub rest: Rest,
    pub ruling: Ruling,
    pub unasked: bool,
}

impl Permit {
    pub(crate) async fn issue(
        case: &Case<'_>,
        action: Action,
        rest: Rest,
        mut ruling: Ruling,
    ) -> Result<Self, Refusal> {
        let journal = &case.session.journal;
        let commit =
            journal.begin_commit(Event::Action(case.intent(&action, &ruling, Verdict::Allow)));
        let mut ending = journal.ending(case.id.clone());
        let unwritable = |_| refusal(&case.id, Objection::halted(Code::LogUnwritable), Some(1));
        let receipt = commit.await.map_err(unwritable)?;
        case.session.broker.touch();
        let is_gateways = case.brief.as_ref().is_some_and(|brief| brief.is_gateways);
        if is_gateways {
            (ruling.meaning.conversation, ruling.meaning.is_shown) = (None, false);
        }
        // What a relay brings back is read as the answer to the message that it carries.
        if !case.relays() {
            ending.reader =
                case.session.begin_reading(&case.id, &action, &mut ruling.meaning).map(Box::new);
        }
        if let (Some(Brief { waiting, .. }), Some(reader)) = (case.brief.as_deref(), &ending.reader)
        {
            waiting.set_source(reader.source.clone());
            if ruling.meaning.is_quarantined {
                waiting.seal();
            }
        }
        let cleared = Cleared { action, rest, ruling, unasked: case.card.is_none() };
        Ok(Self { cleared, ending, _receipt: receipt })
    }

    pub(crate) fn spend(self) -> (Cleared, Ending) {
        (self.cleared, self.ending)
    }
}
