//! Keeps this replica's vault and the store in agreement, and locks and unlocks with the others.

use std::{collections::BTreeMap, sync::Arc};

use esclusa_protocol::{
    Digest,
    control::{Failure, PolicySource, Reply},
};
use esclusa_store::{Expected, NEVER, Shelf, Version};
use esclusa_vault::Vault;
use serde::{Deserialize, Serialize};

use super::{
    Team,
    common::{Common, Entries, LOCK, OPERATOR, Published, SECRET, USER, digest, issued, lent},
    keys::{Issued, USERS},
    unavailable,
};
use crate::{
    admin::Epoch,
    invalid, random_text,
    rules::{POLICY, document, plain, set_document},
};

const MERGED: &str = "merged";

/// A document of the vault: each entry as this replica last merged it.
#[derive(Default, Serialize, Deserialize)]
struct Merged {
    store: String,
    digests: BTreeMap<String, Digest>,
}

#[derive(Default)]
pub struct Merging {
    /// Of the operator's vault.
    generation: u64,
    /// A person has locked it here, and the store does not know yet.
    owes_lock: bool,
    /// The lock that this replica has obeyed. The operator may since have opened their own vault.
    obeyed: Option<Version>,
}

impl Team {
    pub(super) fn catch_up(&self) -> Reply<Arc<Common>> {
        let versions = self.store.versions(&[LOCK, OPERATOR]).map_err(unavailable)?;
        self.catch_up_to(versions[0], versions[1])
    }

    pub(super) fn catch_up_to(
        &self,
        lock: Option<Version>,
        operator: Option<Version>,
    ) -> Reply<Arc<Common>> {
        let known = self.common().ok().filter(|it| lock.is_none() && Some(it.version) == operator);
        known.map_or_else(|| self.merge(&mut self.merging.lock(), false), Ok)
    }

    /// After anything that the operator may have changed at this replica.
    pub fn publish(&self) -> Reply<()> {
        let mut merging = self.merging.lock();
        match self.operator.with_vault(|vault| Ok(vault.generation())) {
            Ok(generation) if generation != merging.generation => {
                self.merge(&mut merging, false).map(drop)
            }
            _ => Ok(()),
        }
    }

    /// It is locked here even if the store fails, and the others follow when that is back.
    pub fn lock(&self) -> Reply<()> {
        self.brokers().iter().for_each(|broker| broker.halt());
        let mut merging = self.merging.lock();
        merging.owes_lock = true;
        let paid = self.pay_lock(&mut merging);
        self.close("a person asked");
        paid.map_err(|why| {
            Failure::Unavailable(format!("only this replica is locked so far: {why}"))
        })
    }

    pub(super) fn pay_lock(&self, merging: &mut Merging) -> Reply<()> {
        if merging.owes_lock {
            merging.obeyed = self
                .store
                .put(LOCK, String::new(), NEVER, Expected::Anything)
                .map_err(unavailable)?;
            merging.owes_lock = false;
        }
        Ok(())
    }

    /// For every replica. The operator's vault is open.
    pub fn resume(&self) -> Reply<()> {
        let mut merging = self.merging.lock();
        self.pay_lock(&mut merging).and_then(|()| self.merge(&mut merging, true)).map(drop)
    }

    pub(super) fn close(&self, why: &str) {
        let brokers = self.brokers();
        // First, since a refresh token that is on its way must still reach the store.
        brokers.iter().for_each(|broker| broker.halt());
        brokers.iter().for_each(|broker| broker.await_refreshes());
        *self.common.write() = None;
        self.brokers().iter().chain([&self.operator]).for_each(|broker| broker.lock(why));
    }

    /// What was changed here since the last merge goes to the store, and all else comes from it.
    fn merge(&self, merging: &mut Merging, unlocks: bool) -> Reply<Arc<Common>> {
        self.pay_lock(merging)?;
        let lock = self.store.get(LOCK).map_err(unavailable)?.map(|row| row.version);
        if lock.is_some() && !unlocks {
            if std::mem::replace(&mut merging.obeyed, lock) != lock {
                self.close("a person locked another replica");
            }
            return Err(Failure::Locked);
        }
        let sealer = self.operator.with_vault(|vault| vault.sealer().ok_or(Failure::Locked))?;
        let shelf = Shelf::new(self.store.clone(), sealer);
        loop {
            let read = |vault: &mut Vault| {
                Ok((self.entries(vault)?, document(vault, MERGED)?, vault.generation()))
            };
            let (own, merged, generation) = self.operator.with_vault(read)?;
            let row = shelf.get::<Published>(OPERATOR.kind, OPERATOR.name).map_err(unavailable)?;
            let (seen, theirs) = row.map(|row| (row.version, row.value)).unzip();
            let theirs = theirs.unwrap_or_default();
            let mut published = combine(&own, &merged, &theirs)?;
            published.epoch += u64::from(lock.is_some());
            // Before, so that no kill leaves their rows, and after, for what they wrote meanwhile.
            let remove_users = || {
                let mut gone = published.removed.difference(&theirs.removed);
                gone.try_for_each(|id| self.store.remove_owner(&shelf.alias(id)))
                    .map_err(unavailable)
            };
            let mut version = seen;
            if published != theirs {
                remove_users()?;
                let place = (OPERATOR.kind, OPERATOR.name);
                version = shelf.put(place, &published, NEVER, seen.into()).map_err(unavailable)?;
                remove_users()?;
            }
            let Some(version) = version else { continue };
            let common = match self.common().ok().filter(|known| known.version == version) {
                Some(known) => known,
                None => Common::new(version, &published, shelf.clone())?.into(),
            };

            let Some(generation) = self.adopt(generation, &own, &published, &common)? else {
                continue;
            };
            if lock.is_some() {
                self.store.remove(LOCK).map_err(unavailable)?;
            }
            (merging.generation, *self.common.write()) = (generation, Some(common.clone()));
            return Ok(common);
        }
    }

    fn entries(&self, vault: &Vault) -> Reply<Entries> {
        let mut entries =
            Entries::from([(POLICY.into(), json(&document::<PolicySource>(vault, POLICY)?))]);
        for name in lent(&self.operator.rules().policy) {
            entries
                .extend(plain(vault, name).map(|value| (format!("{SECRET}{name}"), value.into())));
        }
        let users: BTreeMap<String, Issued> = document(vault, USERS)?;
        entries.extend(users.iter().map(|(name, issued)| (format!("{USER}{name}"), json(issued))));
        Ok(entries)
    }

    /// Makes this replica's vault agree, and returns its generation. `None` if it has changed since
    /// it was read.
    fn adopt(
        &self,
        read_at: u64,
        own: &Entries,
        Published { store, entries, .. }: &Published,
        common: &Common,
    ) -> Reply<Option<u64>> {
        let (operator, mut generation) = (&self.operator, None);
        let digests =
            BTreeMap::from_iter(entries.iter().map(|(name, it)| (name.clone(), digest(it))));
        let merged = Merged { store: store.clone(), digests };
        let adopt = |vault: &mut Vault| {
            if vault.generation() != read_at {
                return Ok(());
            }
            if own.get(POLICY) != entries.get(POLICY) {
                operator.replace_policy(vault, &common.source)?;
            }
            for name in lent(&common.whole_policy) {
                match common.lent.get(name) {
                    Some(value) if plain(vault, name) != Some(value) => {
                        operator.store_secret(vault, name, value)?
                    }
                    None if own.contains_key(&format!("{SECRET}{name}")) => {
                        _ = vault.remove_secret(name).map_err(invalid)?
                    }
                    _ => {}
                }
            }
            if issued(own)? != common.issued {
                set_document(vault, USERS, &common.issued)?;
            }
            if vault.document(MERGED) != Some(&json(&merged)) {
                set_document(vault, MERGED, &merged)?;
            }
            generation = Some(vault.generation());
            Ok(())
        };
        if own == entries {
            operator.with_vault(adopt)
        } else {
            operator.change(Epoch::Next, adopt)
        }?;
        Ok(generation)
    }
}

fn combine(own: &Entries, merged: &Merged, theirs: &Published) -> Reply<Published> {
    let mut next = theirs.clone();
    if next.store.is_empty() {
        next.store = random_text(16).map_err(invalid)?;
    }
    let no_policy = json(&PolicySource::default());
    for name in own.keys().chain(merged.digests.keys()) {
        let is_changed_here = match merged.store == next.store {
            true => own.get(name).map(|it| digest(it)) != merged.digests.get(name).copied(),
            // A replica that joins may be from an old backup, so it only adds what is missing.
            false => {
                own.contains_key(name) && theirs.entries.get(name).is_none_or(|it| *it == no_policy)
            }
        };
        if is_changed_here {
            next.entries.remove(name);
            next.entries.extend(own.get(name).map(|value| (name.clone(), value.clone())));
        }
    }
    let users = issued(&next.entries)?;
    for (name, _) in users.iter().filter(|(_, user)| theirs.removed.contains(&user.id)) {
        next.entries.remove(&format!("{USER}{name}"));
    }
    let before = issued(&theirs.entries)?.into_values().map(|user| user.id);
    next.removed.extend(before.filter(|id| users.values().all(|user| user.id != *id)));
    let is_rule = |(name, _): &(&String, &String)| !name.starts_with(USER);
    next.epoch +=
        u64::from(next.entries.iter().filter(is_rule).ne(theirs.entries.iter().filter(is_rule)));
    Ok(next)
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}
