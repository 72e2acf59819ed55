//! What makes a broker one user's: a vault in the store, the operator's policy, and limits.

use std::{
    collections::BTreeSet,
    sync::{
        Arc, Weak,
        atomic::{AtomicUsize, Ordering},
    },
    thread,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use esclusa_gate::{Objection, Policy};
use esclusa_protocol::{
    Code,
    control::{Failure, Reply},
};
use esclusa_store::{Expected, NEVER, Place, Shelf, Version};
use esclusa_vault::{Keeper, Vault};
use parking_lot::Mutex;
use serde::Serialize;

use super::{
    Team,
    common::{Common, LOCK, OPERATOR},
    unavailable,
};
use crate::{
    Broker,
    admin::Epoch,
    broker::Open,
    budget::{Budget, Charge},
    invalid,
    journal::{Copies, after, now},
    obtain::in_a_browser,
    pace::LastMinute,
    rules::{Rules, document, given_packs, set_document},
    secrets,
};

const VAULT: &str = "vault";
const TURN: &str = "turn";
/// The document that counts the user's own changes that void approvals.
const EPOCH: &str = "epoch";
/// Of the requests that one user has at the API at once.
const MOST_BODY_BYTES: u64 = 128 << 20;
const LARGEST_VAULT: usize = 4 << 20;
/// Longer than a token endpoint is waited for.
const LONGEST_TURN: Duration = Duration::from_secs(75);

pub struct Member {
    team: Weak<Team>,
    pub(super) alias: String,
    pub(super) name: String,
    pub(super) copies: Arc<Copies>,
    /// The versions of the operator's row and of the vault's that the rules were made from.
    seen: Arc<Mutex<[Option<Version>; 2]>>,
    requests: LastMinute,
    refusals: LastMinute,
    bodies: Budget,
    seats: Arc<AtomicUsize>,
    /// Held while a session is opened or loaded.
    pub(super) opening: Mutex<()>,
}

struct VaultRow {
    shelf: Shelf,
    seen: Arc<Mutex<[Option<Version>; 2]>>,
}

/// One of the requests that a user may have at once.
pub struct Seat(Arc<AtomicUsize>);

/// While it lasts, no other replica renews this credential.
pub struct Turn(Shelf, String);

#[derive(Serialize)]
pub struct Connection {
    pub name: String,
    connected: bool,
    oauth: bool,
}

impl Member {
    pub(super) fn new(team: &Arc<Team>, alias: &str, name: &str) -> Self {
        let (copies, seen, requests, refusals, bodies, seats, opening) = Default::default();
        let (team, alias, name) = (Arc::downgrade(team), alias.to_owned(), name.to_owned());
        Self { team, alias, name, copies, seen, requests, refusals, bodies, seats, opening }
    }

    pub(super) fn team(&self) -> Reply<Arc<Team>> {
        self.team.upgrade().ok_or(Failure::Locked)
    }

    pub(crate) fn common(&self) -> Reply<Arc<Common>> {
        self.team()?.common()
    }

    pub(crate) fn shelf(&self) -> Reply<Shelf> {
        Ok(self.common()?.shelf.of(&self.alias))
    }

    pub(super) fn place<'a>(&'a self, kind: &'a str, name: &'a str) -> Place<'a> {
        Place { owner: &self.alias, kind, name }
    }

    pub(super) fn vault_place(&self) -> Place<'_> {
        self.place(VAULT, "")
    }
}

impl Broker {
    pub fn policy(&self) -> Arc<Policy> {
        self.rules().policy.clone()
    }

    pub fn user(&self) -> Option<String> {
        self.member.as_ref().map(|member| member.name.clone())
    }

    pub(crate) fn member(&self) -> Reply<&Member> {
        self.member.as_ref().ok_or_else(|| invalid("only a user of `esclusa serve` has this"))
    }

    pub(crate) fn shelf(&self) -> Reply<Shelf> {
        self.member()?.shelf()
    }

    pub(super) fn catch_up(&self) -> Reply<()> {
        self.catch_up_and_find(&[]).map(drop)
    }

    /// With one question to the store, which also gives the versions of these places.
    pub(super) fn catch_up_and_find(&self, places: &[Place<'_>]) -> Reply<Vec<Option<Version>>> {
        let (member, team) = (self.member()?, self.member()?.team()?);
        let all = [&[LOCK, OPERATOR, member.vault_place()], places].concat();
        let mut versions = team.store.versions(&all).map_err(unavailable)?;
        team.catch_up_to(versions[0], versions[1])?;
        self.catch_up_to(versions[2])?;
        Ok(versions.split_off(3))
    }

    pub(super) fn catch_up_to(&self, vault: Option<Version>) -> Reply<()> {
        let member = self.member()?;
        let is_current = |common: &Common| {
            *member.seen.lock() == [Some(common.version), vault] && self.rules().keys.is_some()
        };
        if member.common()?.has_removed(&member.alias) {
            return Err(Failure::NeedsProof);
        }
        if is_current(&*member.common()?) {
            return Ok(());
        }
        // Under this lock, so that the vault never opens after the team has closed it.
        let mut open = self.open.lock();
        let (common, shelf) = (member.common()?, member.shelf()?);
        let (version, text) = shelf
            .get::<String>(VAULT, "")
            .map_err(unavailable)?
            .map(|row| (row.version, row.value))
            .unzip();
        let plain = BASE64_STANDARD.decode(text.unwrap_or_default()).map_err(invalid)?;
        let keeper = Box::new(VaultRow { shelf, seen: member.seen.clone() });
        let vault = Vault::kept_by(keeper, &plain).map_err(invalid)?;
        self.publish(self.rules_of(&vault, &common)?);
        (*member.seen.lock(), *open) =
            ([Some(common.version), version], Some(Open { vault, proof: None }));
        Ok(())
    }

    fn rules_of(&self, vault: &Vault, common: &Common) -> Reply<Rules> {
        // A command's output would be the same secret for every user.
        let is_own = |name: &&str| {
            common.whole_policy.credential(name).is_some_and(|it| it.command.is_none())
        };
        let secrets = BTreeSet::from_iter(secrets::names(vault).filter(is_own).map(str::to_owned));
        let policy = common.policy_with(given_packs(vault, &secrets)?)?;
        let locked = Rules::locked(common.epoch + document::<u64>(vault, EPOCH)?, policy);
        Rules { secrets, roots: common.roots.clone(), ..locked }.open(
            vault,
            &self.leases,
            &common.lent,
        )
    }

    pub(crate) fn change_in_store(
        &self,
        member: &Member,
        epoch: Epoch,
        work: impl FnOnce(&mut Vault) -> Reply<()>,
    ) -> Reply<()> {
        // Not with the team, whose lock waits for the refresh token that this may be storing.
        self.catch_up_to(
            member.team()?.store.versions(&[member.vault_place()]).map_err(unavailable)?[0],
        )?;
        self.with_vault(|vault| {
            // First, so that no kill leaves an approval in force under a changed secret.
            if epoch == Epoch::Next {
                set_document(vault, EPOCH, &(document::<u64>(vault, EPOCH)? + 1))?;
            }
            let done = work(vault);
            self.publish(self.rules_of(vault, &*member.common()?)?);
            done
        })
    }

    /// A refresh token is spent by its use, so replicas take turns, and each reads the latest.
    pub(crate) fn take_turn(&self, credential: &str) -> Reply<Option<Turn>> {
        let Some(member) = &self.member else { return Ok(None) };
        let (shelf, deadline) = (member.shelf()?, after(2 * LONGEST_TURN));
        let name = shelf.alias(credential);
        while shelf
            .put((TURN, &name), &(), after(LONGEST_TURN), Expected::Nothing)
            .map_err(unavailable)?
            .is_none()
        {
            if now() > deadline {
                return Err(Failure::Unavailable("other replicas are renewing this token".into()));
            }
            thread::sleep(Duration::from_millis(50));
        }
        let turn = Turn(shelf, name);
        self.catch_up().map(|()| Some(turn))
    }

    /// Those that the policy declares, and those of packs that the user has given.
    pub fn connections(&self) -> Vec<Connection> {
        let rules = self.rules();
        let own = rules.policy.credentials.iter().filter(|it| it.command.is_none());
        own.map(|it| Connection {
            name: it.name.clone(),
            connected: rules.secrets.contains(&it.name),
            oauth: in_a_browser(it).is_some(),
        })
        .filter(|it| {
            it.connected
                || rules.policy.service(&it.name).is_some()
                || rules.policy.credential(&it.name).is_some_and(|it| !it.optional)
        })
        .collect()
    }

    pub fn count_request(&self) -> Result<(), Objection> {
        let Some(member) = &self.member else { return Ok(()) };
        let most = self.rules().policy.serve.requests_per_minute;
        let too_many = || {
            Objection::new(Code::TooFast, format!("this user has made {most} requests in a minute"))
        };
        member.requests.admits(most).then_some(()).ok_or_else(too_many)
    }

    /// One user's flood of refusals must not fill the log that all of them need.
    pub(crate) fn may_record_refusal(&self) -> bool {
        let most = || self.rules().policy.limits.refusals_per_minute.saturating_add(1);
        self.member.as_ref().is_none_or(|member| member.refusals.admits(most()))
    }

    pub fn room_for_a_body(&self) -> Reply<Charge> {
        Ok(self.member()?.bodies.open(MOST_BODY_BYTES))
    }

    pub fn take_seat(&self) -> Option<Seat> {
        let seats = &self.member.as_ref()?.seats;
        let (taken, seat) = (seats.fetch_add(1, Ordering::SeqCst), Seat(seats.clone()));
        (taken < self.rules().policy.serve.requests_at_once).then_some(seat)
    }
}

impl Keeper for VaultRow {
    fn store(&mut self, plain: &[u8]) -> Result<(), String> {
        if plain.len() > LARGEST_VAULT {
            return Err("a user's vault holds at most 4 MiB; remove something from it first".into());
        }
        let seen = self.seen.lock()[1];
        let stored =
            self.shelf.put((VAULT, ""), &BASE64_STANDARD.encode(plain), NEVER, seen.into());
        let version = stored.map_err(|why| why.to_string())?;
        self.seen.lock()[1] =
            Some(version.ok_or("another replica has just changed this vault; try again")?);
        Ok(())
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        // Otherwise it expires.
        let _ = self.0.remove(TURN, &self.1);
    }
}
