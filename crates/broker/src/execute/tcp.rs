//! Raw TCP to a host and port that a person granted.

use std::sync::Arc;

use esclusa_gate::{Objection, Reach};
use esclusa_protocol::{Action, Authority, Refusal};

use super::{
    InheritedProxy, Links, cut_short,
    dial::{self, Socket},
    fail,
    parent::Parent,
};
use crate::{Permit, Session, journal::Ending, permit::Cleared, rules::Rules, submit::Ruling};

/// An open connection that waits for the agent's end.
pub struct Tunnel {
    service: Box<dyn Socket>,
    links: Arc<Links>,
    ending: Ending,
}

impl Permit {
    pub async fn connect(self, session: &Session) -> Result<Tunnel, Refusal> {
        let (Cleared { action, ruling: Ruling { rules, links, .. }, .. }, mut ending) =
            self.spend();
        let dialled = match &action {
            Action::Tcp(authority) if !links.is_cut() => {
                dial::patiently(
                    authority,
                    open(authority, session.terms.parent_proxy.as_ref(), &rules),
                )
                .await
            }
            _ => Err(cut_short()),
        };
        match dialled {
            Ok(service) => Ok(Tunnel { service, links, ending }),
            Err(objection) => Err(fail(&mut ending, &rules, objection)),
        }
    }
}

pub async fn open(
    authority: &Authority,
    proxy: Option<&InheritedProxy>,
    rules: &Rules,
) -> Result<Box<dyn Socket>, Objection> {
    match Parent::for_reaching(authority, proxy, rules)? {
        Some(parent) => parent.tunnel(authority, rules).await,
        // The person named this host and port, and a database is seldom public.
        None => Ok(Box::new(
            dial::direct(authority, rules.policy.reach(authority).max(Reach::Private), rules)
                .await?,
        )),
    }
}

impl Tunnel {
    pub fn join(self, mut agent: impl Socket) {
        let Self { mut service, links, mut ending } = self;
        links.spawn(async move {
            match tokio::io::copy_bidirectional_with_sizes(
                &mut agent,
                &mut service,
                64 << 10,
                64 << 10,
            )
            .await
            {
                Ok(_) => ending.done(),
                Err(error) => ending.failed(error.to_string()),
            }
        });
    }
}
