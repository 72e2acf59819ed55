//! What the operator gives every user at every replica: the policy, the secrets of OAuth clients,
//! the issued keys, and the lock.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use esclusa_gate::{Policy, policy::Source};
use esclusa_protocol::{
    Digest,
    control::{Failure, Keys, PolicySource, Reply},
};
use esclusa_store::{Expected, NEVER, Place, Shelf, Version};
use esclusa_vault::Vault;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{
    Identity, Team,
    keys::{Issued, USERS},
    unavailable,
};
use crate::{
    admin::Epoch,
    execute::Roots,
    invalid,
    rules::{POLICY, document, plain, set_document},
};

pub const OPERATOR: Place<'_> = Place { owner: "", kind: "operator", name: "" };
/// Not sealed, since locking needs no key and a locked replica has none.
pub const LOCK: Place<'_> = Place { owner: "", kind: "lock", name: "" };
/// The vault's document of the digest of each entry, as this replica last merged it.
const MERGED: &str = "merged";
const SECRET: &str = "secret ";
const USER: &str = "user ";

type Entries = BTreeMap<String, String>;

#[derive(Default, Serialize, Deserialize)]
struct Published {
    /// Rises with each change that voids approvals.
    epoch: u64,
    entries: Entries,
}

pub struct Common {
    pub version: Version,
    pub epoch: u64,
    pub shelf: Shelf,
    pub whole_policy: Arc<Policy>,
    pub roots: Arc<Roots>,
    pub lent: Entries,
    source: PolicySource,
    issued: BTreeMap<String, Issued>,
    /// By the packs that a user has given a secret to.
    policies: Mutex<HashMap<BTreeSet<String>, Arc<Policy>>>,
}

#[derive(Default)]
pub struct Merging {
    /// Of the operator's vault.
    generation: u64,
    /// A person has locked it here, and the store does not know yet.
    pub owes_lock: bool,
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
        self.close("a person asked");
        let mut merging = self.merging.lock();
        merging.owes_lock = true;
        // A merge that was under way may have opened it again.
        self.close("a person asked");
        self.pay_lock(&mut merging).map_err(|why| {
            Failure::Unavailable(format!("only this replica is locked so far: {why}"))
        })
    }

    pub(super) fn pay_lock(&self, merging: &mut Merging) -> Reply<()> {
        if merging.owes_lock {
            self.store.put(LOCK, String::new(), NEVER, Expected::Anything).map_err(unavailable)?;
            merging.owes_lock = false;
        }
        Ok(())
    }

    /// For every replica. The operator's own vault opens even if the store fails.
    pub fn unlock(&self, keys: Keys) -> Reply<()> {
        let mut merging = self.merging.lock();
        let was_open = self.common().is_ok();
        self.operator.unlock(keys)?;
        let unlocked = self.pay_lock(&mut merging).and_then(|()| self.merge(&mut merging, true));
        if was_open { Ok(()) } else { unlocked.map(drop) }
    }

    /// Opens this replica after a person has unlocked another.
    pub(super) fn follow_unlock(&self, keys: Keys) -> Reply<()> {
        let mut merging = self.merging.lock();
        self.operator.unlock(keys)?;
        self.merge(&mut merging, false).map(drop)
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
        let is_locked = merging.owes_lock || self.store.get(LOCK).map_err(unavailable)?.is_some();
        if is_locked && !unlocks {
            self.close("a person locked another replica");
        }
        let sealer = self.operator.with_vault(|vault| vault.sealer().ok_or(Failure::Locked))?;
        let shelf = Shelf::new(self.store.clone(), sealer);
        loop {
            let read = |vault: &mut Vault| {
                Ok((self.entries(vault)?, document(vault, MERGED)?, vault.generation()))
            };
            let (own, merged, generation): (_, Option<BTreeMap<String, Digest>>, _) =
                self.operator.with_vault(read)?;
            let row = shelf.get::<Published>(OPERATOR.kind, OPERATOR.name).map_err(unavailable)?;
            let (seen, theirs) = row.map(|row| (row.version, row.value)).unzip();
            let entries = combine(&own, merged.as_ref(), theirs.as_ref().map(|it| &it.entries));
            let theirs = theirs.unwrap_or_default();
            let rules = |entries: &Entries| {
                Vec::from_iter(entries.clone().into_iter().filter(|it| !it.0.starts_with(USER)))
            };
            let epoch =
                theirs.epoch + u64::from(is_locked || rules(&entries) != rules(&theirs.entries));
            let published = Published { epoch, entries };
            let mut version = seen;
            if (epoch, &published.entries) != (theirs.epoch, &theirs.entries) {
                let place = (OPERATOR.kind, OPERATOR.name);
                version = shelf.put(place, &published, NEVER, seen.into()).map_err(unavailable)?;
            }
            let Some(version) = version else { continue };
            let common = match self.common().ok().filter(|known| known.version == version) {
                Some(known) => known,
                None => Common::new(version, &published, shelf.clone())?.into(),
            };
            for (_, gone) in issued(&theirs.entries)?
                .iter()
                .filter(|(_, old)| !common.issued.values().any(|it| it.id == old.id))
            {
                self.store.remove_owner(&shelf.alias(&gone.id)).map_err(unavailable)?;
            }
            let Some(generation) = self.adopt(generation, &own, &published.entries, &common)?
            else {
                continue;
            };
            if is_locked {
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
        entries: &Entries,
        common: &Common,
    ) -> Reply<Option<u64>> {
        let (operator, mut generation) = (&self.operator, None);
        let digests =
            BTreeMap::from_iter(entries.iter().map(|(name, it)| (name.clone(), digest(it))));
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
            if vault.document(MERGED) != Some(&json(&digests)) {
                set_document(vault, MERGED, &digests)?;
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

fn combine(
    own: &Entries,
    merged: Option<&BTreeMap<String, Digest>>,
    theirs: Option<&Entries>,
) -> Entries {
    let Some(mut entries) = theirs.cloned() else { return own.clone() };
    for name in own.keys().chain(merged.into_iter().flat_map(BTreeMap::keys)) {
        let is_changed_here = match merged {
            Some(merged) => own.get(name).map(|it| digest(it)) != merged.get(name).copied(),
            // A new replica may be from an old backup, whose users were removed since.
            None => name.starts_with(SECRET) && !entries.contains_key(name),
        };
        if is_changed_here {
            entries.remove(name);
            entries.extend(own.get(name).map(|value| (name.clone(), value.clone())));
        }
    }
    entries
}

/// The operator's secrets that acting for a user needs. A credential is never among them.
fn lent(policy: &Policy) -> impl Iterator<Item = &str> {
    let clients = policy.credentials.iter().filter_map(|it| {
        if let Source::OAuth(oauth) = &it.source { oauth.client_secret.as_deref() } else { None }
    });
    let console = policy.serve.oidc.as_ref().and_then(|oidc| oidc.client_secret.as_deref());
    let all = clients.chain(console).chain(policy.network.proxy_secret.as_deref());
    all.filter(|name| policy.credential(name).is_none())
}

fn issued(entries: &Entries) -> Reply<BTreeMap<String, Issued>> {
    let parse = |(name, json): (&str, &String)| {
        Ok((name.into(), serde_json::from_str(json).map_err(invalid)?))
    };
    below(entries, USER).map(parse).collect()
}

fn below<'a>(entries: &'a Entries, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a String)> {
    entries.iter().filter_map(move |(name, value)| Some((name.strip_prefix(prefix)?, value)))
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

pub fn digest(text: &str) -> Digest {
    blake3::hash(text.as_bytes()).into()
}

impl Common {
    fn new(
        version: Version,
        Published { epoch, entries }: &Published,
        shelf: Shelf,
    ) -> Reply<Self> {
        let source: PolicySource =
            serde_json::from_str(entries.get(POLICY).map_or("", String::as_str))
                .map_err(invalid)?;
        let whole_policy = Arc::new(Policy::stored(&source).map_err(invalid)?);
        let names = BTreeSet::from_iter(lent(&whole_policy));
        let lent = below(entries, SECRET).filter(|(name, _)| names.contains(name));
        Ok(Self {
            version,
            epoch: *epoch,
            shelf,
            roots: Roots::new(&source.ca_pems).map_err(invalid)?.into(),
            lent: lent.map(|(name, value)| (name.to_owned(), value.clone())).collect(),
            issued: issued(entries)?,
            policies: Mutex::default(),
            whole_policy: whole_policy.clone(),
            source,
        })
    }

    pub fn policy_with(&self, packs: BTreeSet<String>) -> Reply<Arc<Policy>> {
        let mut policies = self.policies.lock();
        if let Some(policy) = policies.get(&packs) {
            return Ok(policy.clone());
        }
        policies.retain(|_, policy| Arc::strong_count(policy) > 1);
        let policy = Arc::new(Policy::stored(&self.source).map_err(invalid)?.with_packs(&packs));
        Ok(policies.entry(packs).or_insert(policy).clone())
    }

    pub(super) fn holder_of(&self, key: &str) -> Option<Identity> {
        let given = digest(key);
        let (name, issued) = self.issued.iter().find(|(_, issued)| issued.key == given)?;
        Some(Identity { id: issued.id.clone(), name: name.clone() })
    }
}
