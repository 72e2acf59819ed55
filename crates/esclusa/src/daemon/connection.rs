//! One command's connection to the daemon.

use std::{io, os::unix::net::UnixStream, sync::Arc};

use esclusa_protocol::{
    Wire,
    control::{Failure, Hello, Reply, Request, Status, VERSION},
};
use esclusa_sandbox::Process;
use serde::Serialize;
use serde_json::Value;

use super::{Daemon, attach, people::answerer, unconfined};

struct Caller<'a> {
    daemon: &'a Arc<Daemon>,
    peer: Process,
    surface: String,
    /// How often people had been forgotten when this one proved itself.
    proven: Option<u64>,
}

pub fn serve(daemon: &Arc<Daemon>, stream: UnixStream) -> io::Result<()> {
    let mut caller = Caller {
        daemon,
        peer: Process::of_peer(&stream)?,
        surface: "command".into(),
        proven: None,
    };
    let mut wire = Wire::new(stream);
    if daemon.people.is_agent(&caller.peer, true) {
        return wire.send(&Reply::<Hello>::Err(Failure::Refused(
            "an agent cannot control esclusa".into(),
        )));
    }
    wire.send(&Reply::Ok(Hello { version: VERSION, pid: std::process::id() }))?;
    while let Some(request) = wire.receive()? {
        match (caller.admit(&request), request) {
            (Err(failure), _) => wire.send(&Reply::<()>::Err(failure))?,
            (Ok(()), Request::OpenSession(launch)) => attach::serve(daemon, *launch, &mut wire)?,
            (Ok(()), Request::ServeMcp(launch)) => {
                let socket = wire.take_descriptors().pop().ok_or(io::ErrorKind::InvalidInput)?;
                wire.send(&Reply::Ok(()))?;
                unconfined::serve(daemon, &caller.peer, *launch, socket)?;
            }
            (Ok(()), Request::Login { name, parent_proxy }) => {
                let tell = |prompt| drop(wire.send(&Reply::Ok(prompt)));
                wire.send(&daemon.broker.login(&name, parent_proxy, &tell, &|| wire.has_news()))?
            }
            (Ok(()), request) => {
                let answer = caller.answer(request);
                // The other replicas have a change by the time that its command returns, or else as
                // soon as the store is back.
                daemon.team.get().map(|team| team.publish());
                wire.send(&answer)?
            }
        }
    }
    Ok(())
}

impl Caller<'_> {
    /// Whatever only takes power away needs no proof of a person.
    fn admit(&self, request: &Request) -> Reply<()> {
        let gives_power = match request {
            Request::Answer { answer, .. } | Request::AnswerWithPasskey { answer, .. } => {
                answer.approves()
            }
            Request::AddSecret { .. }
            | Request::RemoveSecret { .. }
            | Request::StillProven
            | Request::Challenge { .. }
            | Request::AddPasskey(_)
            | Request::RemovePasskey { .. }
            | Request::ForgetHostKey { .. }
            | Request::ReviewTools { .. }
            | Request::ConfirmTools { .. }
            | Request::FindSecrets(_)
            | Request::Login { .. }
            | Request::McpLogin(_)
            | Request::Import { .. }
            | Request::VaultChanging { .. }
            | Request::ApplyPolicy(_)
            | Request::Claims { .. }
            | Request::ChangeClaims { .. }
            | Request::Trust { .. }
            | Request::Prune { .. }
            | Request::Resume
            | Request::IssueKey { .. }
            | Request::RemoveUser { .. }
            | Request::OpenSession(_) => true,
            Request::Status
            | Request::Unlock(_)
            | Request::UnlockFromAfar(_)
            | Request::ListUsers
            | Request::Prove(_)
            | Request::Lock
            | Request::ListSecrets
            | Request::ListPasskeys
            | Request::SecretParts { .. }
            | Request::MissingSecret { .. }
            | Request::ShowPolicy
            | Request::PolicyInForce
            | Request::IsTrusted { .. }
            | Request::ForgetLogins
            | Request::Explain
            | Request::Pending
            | Request::PendingBody { .. }
            | Request::Sessions
            | Request::Revoke { .. }
            | Request::Introduce { .. }
            | Request::Stop { .. }
            | Request::Watch { .. }
            | Request::ServeMcp(_)
            | Request::Flush
            | Request::Attach(_) => false,
        };
        let claims_a_person = gives_power
            || matches!(
                request,
                Request::Unlock(_) | Request::UnlockFromAfar(_) | Request::Prove(_)
            );
        if claims_a_person && self.daemon.people.is_agent(&self.peer, false) {
            return Err(Failure::Refused(
                "this process descends from an agent; use a terminal of your own".into(),
            ));
        }
        if !gives_power {
            return Ok(());
        }
        let memory = self.daemon.broker.terminal_memory().ok_or(Failure::Locked)?;
        let terminal_serves = !matches!(request, Request::StillProven | Request::AddPasskey(_));
        if self.proven == Some(self.daemon.people.era())
            || (terminal_serves && self.daemon.people.remembers(&self.peer, memory))
        {
            Ok(())
        } else {
            Err(Failure::NeedsProof)
        }
    }

    fn answer(&mut self, request: Request) -> Reply<Value> {
        let Daemon { broker, people, team, .. } = &**self.daemon;
        let team = team.get();
        let revoke_a_users = |id: &str, grant: Option<String>| {
            let team = team.filter(|_| broker.sessions().iter().all(|session| session.id() != id));
            team.map_or(Ok(false), |team| team.revoke(id, grant.as_deref()))
        };
        match request {
            Request::Status => {
                let status = broker.status();
                let locked = status.locked || team.is_some_and(|team| team.is_locked());
                json(Status { serves: team.is_some(), locked, ..status })
            }
            Request::Resume => json(team.map(|team| team.resume()).transpose()?),
            Request::Unlock(keys) => broker.unlock(keys).and_then(|()| self.prove()),
            Request::UnlockFromAfar(keys) => {
                json(broker.unlock(keys).map(|()| self.proven = Some(people.era()))?)
            }
            Request::IssueKey { user, rotates } => json(broker.issue_key(&user, rotates)?),
            Request::RemoveUser { user } => json(broker.remove_user(&user)?),
            Request::ListUsers => json(broker.user_names()?),
            Request::Prove(proof) => people.check(broker, &proof).and_then(|()| self.prove()),
            Request::Lock => {
                let locked = team.map_or(Ok(()), |team| team.lock());
                broker.lock("a person asked");
                people.forget();
                json(locked?)
            }
            Request::AddSecret { name, value, rotates } => {
                json(broker.add_secret(&name, &value, rotates)?)
            }
            Request::SecretParts { name } => json(broker.secret_parts(&name)?),
            Request::FindSecrets(values) => json(broker.find_secrets(&values)?),
            Request::Import { secrets, policy } => json(broker.import(&secrets, policy)?),
            Request::VaultChanging { what } => {
                broker.record_vault_change(what)?;
                people.forget();
                self.prove()
            }
            Request::RemoveSecret { name } => json(broker.remove_secret(&name)?),
            Request::ListSecrets => json(broker.secret_names()?),
            Request::MissingSecret { env } => json(broker.missing_secret(&env)?),
            Request::ApplyPolicy(source) => json(broker.apply_policy(&source)?),
            Request::PolicyInForce => json(broker.policy_in_force()?),
            Request::ShowPolicy => json(broker.policy_text()?),
            Request::Trust { workspace, text } => json(broker.trust(&workspace, &text)?),
            Request::IsTrusted { workspace, text } => json(broker.is_trusted(&workspace, &text)?),
            Request::ForgetLogins => json(broker.forget_logins()?),
            Request::ForgetHostKey { name } => json(broker.forget_host_key(&name)?),
            Request::McpLogin(asked) => json(broker.prepare_mcp_login(&asked)?),
            Request::Explain => json(broker.explain()?),
            Request::ReviewTools { server, launch } => {
                json(unconfined::review(self.daemon, &server, *launch)?)
            }
            Request::ConfirmTools { server, tools } => json(broker.confirm_tools(&server, tools)?),
            Request::Pending => json(broker.pending()),
            Request::PendingBody { id, piece } => {
                json(hex::encode(broker.pending_body(&id, piece)?))
            }
            Request::Answer { id, answer } => {
                json(broker.answer(&id, answer, answerer(&self.surface, &self.peer), None)?)
            }
            Request::AnswerWithPasskey { id, answer, assertion } => {
                let by = answerer(&self.surface, &self.peer);
                json(broker.answer(&id, answer, by, Some(assertion))?)
            }
            Request::StillProven => json(()),
            Request::Challenge { id } => json(broker.challenge(&id)?),
            Request::AddPasskey(passkey) => json(broker.add_passkey(passkey)?),
            Request::ListPasskeys => json(broker.passkeys()?),
            Request::RemovePasskey { id } => json(broker.remove_passkey(&id)?),
            Request::Sessions => {
                let users = team.map(|team| team.sessions()).transpose()?.unwrap_or_default();
                json(Vec::from_iter(
                    broker.sessions().iter().map(|session| session.info()).chain(users),
                ))
            }
            Request::Revoke { session, grant } => match revoke_a_users(&session, grant.clone())? {
                true => json(()),
                false => json(broker.revoke(&session, grant.as_deref())?),
            },
            Request::Prune { older_than } => json(broker.prune(older_than)?),
            Request::Introduce { surface } => {
                self.surface = surface.chars().take(32).collect();
                json(())
            }
            Request::Claims { selection, most } => json(broker.claims(&selection, most)?),
            Request::ChangeClaims { selection, change } => {
                json(broker.change_claims(&selection, change)?)
            }
            Request::Stop { session } if revoke_a_users(&session, None)? => json(()),
            Request::Stop { session } => json(broker.stop(&session)?),
            Request::Watch { seen } => json(broker.watch(seen)),
            Request::Flush => json(broker.flush()?),
            Request::OpenSession(_)
            | Request::ServeMcp(_)
            | Request::Attach(_)
            | Request::Login { .. } => Err(Failure::Invalid("no session is being opened".into())),
        }
    }

    fn prove(&mut self) -> Reply<Value> {
        self.proven = Some(self.daemon.people.era());
        self.daemon.people.remember(&self.peer);
        json(())
    }
}

fn json(value: impl Serialize) -> Reply<Value> {
    serde_json::to_value(value).map_err(|error| Failure::Invalid(error.to_string()))
}
