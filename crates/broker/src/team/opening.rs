//! A user opens a session, and any replica finds it again by its token.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use esclusa_gate::{Scope, urls_in};
use esclusa_protocol::control::{Failure, Openings, Reply, SessionInfo};
use esclusa_store::{Expected, Place, Row};
use serde::{Deserialize, Serialize};

use super::{Shared, Stored, Team, common::digest, shared::SESSION, unavailable};
use crate::{
    Broker, Session, invalid, journal::after, placeholders::StandIns, random_text, session::Terms,
};

const PREFIX: &str = "ess_";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Opening {
    task: Option<String>,
    allow: Vec<String>,
    unattended: bool,
    process: Option<String>,
    project: Option<String>,
    ttl_seconds: Option<f64>,
}

#[derive(Serialize)]
pub struct Opened {
    id: String,
    pub token: String,
    expires_at: u64,
    env: BTreeMap<String, String>,
}

impl Broker {
    pub fn open_shared_session(
        self: &Arc<Self>,
        mut opening: Opening,
        ca_key: String,
    ) -> Reply<Opened> {
        let (member, rules, shelf) = (self.member()?, self.rules(), self.shelf()?);
        let (_one_at_a_time, serve) = (member.opening.lock(), &rules.policy.serve);
        if shelf.names(SESSION).map_err(unavailable)?.len() >= serve.sessions {
            let why = format!("this user has {} sessions; end one first", serve.sessions);
            return Err(Failure::Refused(why));
        }
        for entry in &opening.allow {
            let mut scope = Scope::default();
            scope.add(entry, &rules.policy).map_err(invalid)?;
            if scope.tcp().next().is_some() {
                return Err(invalid(
                    "`esclusa serve` offers no raw TCP; leave out the `tcp:` targets",
                ));
            }
        }
        opening.task = opening.task.map(|task| rules.redact(task));
        let (id, secret) = (random_text(8).map_err(invalid)?, random_text(24).map_err(invalid)?);
        let token = format!("{PREFIX}{}_{id}_{secret}", member.alias);
        let asked = opening.ttl_seconds.and_then(|it| Duration::try_from_secs_f64(it).ok());
        let expires = after(asked.unwrap_or(Duration::MAX).min(serve.session_life));
        let StandIns { placeholders, variables, .. } = StandIns::new(&rules)?;
        let (visitors, visitor, moves, grants, approvals, cards) = Default::default();
        let (user, hash) = (member.name.clone(), digest(&token));
        let stored = Stored {
            user,
            token: hash,
            expires,
            opening,
            placeholders,
            ca_key,
            visitors,
            visitor,
            moves,
            grants,
            approvals,
            cards,
        };
        let session = self.session_from(&id, &stored)?;
        self.record_start(&session.journal, &session.terms, &Openings::default())?;
        shelf.put((SESSION, &id), &stored, expires, Expected::Nothing).map_err(unavailable)?;
        self.sessions.lock().push(session);
        Ok(Opened { id, token, expires_at: expires, env: variables.into_iter().collect() })
    }

    fn session_from(self: &Arc<Self>, id: &str, stored: &Stored) -> Reply<Arc<Session>> {
        let (opening, rules, mut scope) = (stored.opening.clone(), self.rules(), Scope::default());
        for entry in &opening.allow {
            // One that the policy no longer knows gives nothing.
            let _ = scope.add(entry, &rules.policy);
        }
        // A stranger may have written the task of an unattended run.
        let typed = opening.task.iter().filter(|_| !opening.unattended);
        let terms = Terms {
            id: id.to_owned(),
            process: rules.redact(opening.process.unwrap_or_else(|| "an application".into())),
            workspace: opening.project.unwrap_or_else(|| "default".into()).into(),
            task_urls: typed.flat_map(|task| urls_in(task)).collect(),
            task: opening.task,
            unattended: opening.unattended,
            scope,
            placeholders: stored.placeholders.clone(),
            ..Terms::default()
        };
        let (journal, ends) = (self.journal()?.clone(), self.member()?.team()?.ends.clone());
        Ok(Session::new(self.clone(), journal, terms, ends, Some(Shared::new(stored))).into())
    }

    fn load(self: &Arc<Self>, id: &str) -> Reply<Option<Arc<Session>>> {
        let known = || self.sessions.lock().iter().find(|it| it.id() == id).cloned();
        if let Some(session) = known() {
            return Ok(Some(session));
        }
        let _one_at_a_time = self.member()?.opening.lock();
        if known().is_none()
            && let Some(row) = self.shelf()?.get(SESSION, id).map_err(unavailable)?
        {
            let session = self.session_from(id, &row.value)?;
            // Each replica's log says whose its sessions are. The user's copy has that already.
            self.record_start(
                &session.journal.copying_to(None),
                &session.terms,
                &Openings::default(),
            )?;
            self.sessions.lock().push(session);
        }
        Ok(known())
    }

    /// Brings all of a user's sessions and cards here, as they stand in the store.
    pub fn gather(self: &Arc<Self>) -> Reply<()> {
        let Some(member) = &self.member else { return Ok(()) };
        self.catch_up()?;
        let stored = BTreeMap::from_iter(member.shelf()?.names(SESSION).map_err(unavailable)?);
        stored.keys().try_for_each(|id| self.load(id).map(drop))?;
        self.sessions().iter().try_for_each(|it| it.catch_up_to(stored.get(it.id()).copied()))
    }
}

impl Team {
    pub fn is_session_token(token: &str) -> bool {
        token.starts_with(PREFIX)
    }

    /// With its user's broker.
    pub fn session(self: &Arc<Self>, token: &str) -> Reply<(Arc<Broker>, Arc<Session>)> {
        let mut parts = token.strip_prefix(PREFIX).unwrap_or_default().split('_');
        let is_hex =
            |part: &&str| !part.is_empty() && part.bytes().all(|it| it.is_ascii_hexdigit());
        let (alias, id) = parts
            .next()
            .filter(is_hex)
            .zip(parts.next().filter(is_hex))
            .ok_or(Failure::NeedsProof)?;
        let is_its = |session: &Arc<Session>| {
            session.id() == id
                && session.shared.as_ref().is_some_and(|it| it.token == digest(token))
        };
        let broker = self.users.lock().get(alias).cloned();
        let session =
            match broker.and_then(|it| it.sessions.lock().iter().find(|it| is_its(it)).cloned()) {
                Some(session) => session,
                None => {
                    let row = self
                        .catch_up()?
                        .shelf
                        .of(alias)
                        .get::<Stored>(SESSION, id)
                        .map_err(unavailable)?;
                    let row = row
                        .filter(|row| row.value.token == digest(token))
                        .ok_or(Failure::NeedsProof)?;
                    self.broker_of(alias, &row.value.user)?.load(id)?.ok_or(Failure::NeedsProof)?
                }
            };
        session.protected.add_logins([token]);
        let visited = session.visit();
        if session.is_revoked() {
            return Err(Failure::NeedsProof);
        }
        visited.map(|()| (session.broker.clone(), session))
    }

    /// Every user's, for the operator.
    pub fn sessions(&self) -> Reply<Vec<SessionInfo>> {
        let rows = match self.catch_up() {
            Err(Failure::Locked) => return self.sealed_sessions(),
            common => common?.shelf.everyones::<Stored>(SESSION).map_err(unavailable)?,
        };
        let info = |id, Stored { user, opening, grants, .. }| SessionInfo {
            id,
            process: format!("{user}: {}", opening.process.as_deref().unwrap_or("an application")),
            workspace: opening.project.unwrap_or_default().into(),
            task: opening.task,
            revoked: false,
            paused: false,
            grants: grants.info(),
        };
        Ok(rows.into_iter().map(|row| info(row.name, row.value)).collect())
    }

    /// Their ids need no key.
    fn sealed_sessions(&self) -> Reply<Vec<SessionInfo>> {
        let (process, rows) = ("(locked)", self.store.list(None, SESSION).map_err(unavailable)?);
        Ok(rows
            .into_iter()
            .map(|row| SessionInfo {
                id: row.name,
                process: process.into(),
                ..SessionInfo::default()
            })
            .collect())
    }

    /// For the operator. Ending a session needs neither the key nor the log. False if it is no user's.
    pub fn revoke(self: &Arc<Self>, id: &str, grant: Option<&str>) -> Reply<bool> {
        let rows = self.store.list(None, SESSION).map_err(unavailable)?;
        let Some(Row { owner, .. }) = rows.into_iter().find(|row| row.name == id) else {
            return Ok(false);
        };
        let in_the_open = || {
            let row = self
                .catch_up()?
                .shelf
                .of(&owner)
                .get::<Stored>(SESSION, id)
                .map_err(unavailable)?;
            let broker =
                self.broker_of(&owner, &row.map(|row| row.value.user).unwrap_or_default())?;
            broker.load(id).and_then(|_| broker.revoke(id, grant))
        };
        match in_the_open() {
            Err(_) if grant.is_none() => self
                .store
                .remove(Place { owner: &owner, kind: SESSION, name: id })
                .map(drop)
                .map_err(unavailable),
            revoked => revoked,
        }
        .map(|()| true)
    }
}
