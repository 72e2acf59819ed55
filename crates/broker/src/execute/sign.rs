//! Signs a commit or tag with the vault's key, as `ssh-keygen -Y sign` would.

use std::sync::Arc;

use bytes::Bytes;
use esclusa_gate::Objection;
use esclusa_protocol::{Action, Body, Code, Refusal, Signable};
use russh::keys::{HashAlg, ssh_key::LineEnding};

use super::{cut_short, fail, inject};
use crate::{Permit, Session, body::Rest, material::ssh_key, permit::Cleared};

/// It is part of what is signed, so the signature is worth nothing elsewhere.
const NAMESPACE: &str = "git";

impl Session {
    pub async fn sign(
        self: &Arc<Self>,
        namespace: &str,
        payload: Bytes,
    ) -> Result<String, Refusal> {
        let mut case = self.case();
        let read = esclusa_git::signable(&payload).filter(|_| namespace == NAMESPACE);
        if read.is_none() {
            case.objection = Some(Objection::new(
                Code::DeniedRoute,
                "this key signs Git commits and tags, and nothing else",
            ));
        }
        let subject =
            read.map(|read| format!("{}: {}", read.kind, read.subject)).unwrap_or_default();
        let action = Action::Sign(Signable { subject, body: Body::Held(payload) });
        case.clear(action, Rest::Nothing).await?.sign(self).await
    }
}

impl Permit {
    async fn sign(self, session: &Arc<Session>) -> Result<String, Refusal> {
        let (Cleared { action, mut ruling, .. }, mut ending) = self.spend();
        let signing = async {
            let filled = inject::fill(&ruling.meaning.uses, session, &mut ruling.rules).await?;
            let ((it, secret), body) = filled.first().zip(action.body()).ok_or_else(cut_short)?;
            let unfit = |why: &dyn std::fmt::Display| {
                Objection::new(
                    Code::MissingSecret,
                    format!("the secret of {} cannot sign: it {why}", it.credential.name),
                )
            };
            let key = ssh_key(secret).map_err(|why| unfit(&why))?;
            let signature = key.sign(NAMESPACE, HashAlg::Sha512, body.start());
            signature.and_then(|it| it.to_pem(LineEnding::LF)).map_err(|why| unfit(&why))
        };
        signing
            .await
            .inspect(|_| ending.done())
            .map_err(|why| fail(&mut ending, &ruling.rules, why))
    }
}
