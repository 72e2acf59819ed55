//! What the operator gives every user at every replica: the policy, the secrets of OAuth clients,
//! and the issued keys.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use esclusa_gate::{Policy, policy::Source};
use esclusa_protocol::{
    Digest,
    control::{PolicySource, Reply},
};
use esclusa_store::{Place, Shelf, Version};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Identity, keys::Issued};
use crate::{execute::Roots, invalid, rules::POLICY};

pub const OPERATOR: Place<'_> = Place { owner: "", kind: "operator", name: "" };
/// Not sealed, since locking needs no key and a locked replica has none.
pub const LOCK: Place<'_> = Place { owner: "", kind: "lock", name: "" };
pub const SECRET: &str = "secret ";
pub const USER: &str = "user ";

/// The policy, and each secret and user under its prefix.
pub type Entries = BTreeMap<String, String>;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Published {
    /// Random, and so tells this store from another of the same vault.
    pub store: String,
    /// Rises with each change that voids approvals.
    pub epoch: u64,
    pub entries: Entries,
    /// The ids of removed users, so that no old backup brings one back.
    pub removed: BTreeSet<String>,
}

pub struct Common {
    pub version: Version,
    pub epoch: u64,
    pub shelf: Shelf,
    pub whole_policy: Arc<Policy>,
    pub roots: Arc<Roots>,
    pub lent: Entries,
    pub source: PolicySource,
    pub issued: BTreeMap<String, Issued>,
    /// By their aliases.
    removed: HashSet<String>,
    /// By the packs that a user has given a secret to.
    policies: Mutex<HashMap<BTreeSet<String>, Arc<Policy>>>,
}

impl Common {
    pub fn new(
        version: Version,
        Published { epoch, entries, removed, .. }: &Published,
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
            removed: removed.iter().map(|id| shelf.alias(id)).collect(),
            shelf,
            roots: Roots::new(&source.ca_pems).map_err(invalid)?.into(),
            lent: lent.map(|(name, value)| (name.to_owned(), value.clone())).collect(),
            issued: issued(entries)?,
            policies: Mutex::default(),
            whole_policy: whole_policy.clone(),
            source,
        })
    }

    pub fn has_removed(&self, alias: &str) -> bool {
        self.removed.contains(alias)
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

/// The operator's secrets that acting for a user needs. A credential is never among them.
pub fn lent(policy: &Policy) -> impl Iterator<Item = &str> {
    let clients = policy.credentials.iter().filter_map(|it| {
        if let Source::OAuth(oauth) = &it.source { oauth.client_secret.as_deref() } else { None }
    });
    let console = policy.serve.oidc.as_ref().and_then(|oidc| oidc.client_secret.as_deref());
    let all = clients.chain(console).chain(policy.network.proxy_secret.as_deref());
    all.filter(|name| policy.credential(name).is_none())
}

pub fn issued(entries: &Entries) -> Reply<BTreeMap<String, Issued>> {
    let parse = |(name, json): (&str, &String)| {
        Ok((name.into(), serde_json::from_str(json).map_err(invalid)?))
    };
    below(entries, USER).map(parse).collect()
}

fn below<'a>(entries: &'a Entries, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a String)> {
    entries.iter().filter_map(move |(name, value)| Some((name.strip_prefix(prefix)?, value)))
}

pub fn digest(text: &str) -> Digest {
    blake3::hash(text.as_bytes()).into()
}
