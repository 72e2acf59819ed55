//! The policy and the vault's secrets as they stand at one moment.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use esclusa_gate::{Policy, policy::SshHost};
use esclusa_protocol::{
    Consoles, Target,
    control::{PolicySource, Reply},
};
use esclusa_vault::Vault;

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    execute::Roots,
    invalid,
    material::secret_parts,
    obtain::Leases,
    scrub::{Scrubber, Sought},
    secrets::{self, BEFORE_ROTATION},
};

/// The vault's documents.
pub const POLICY: &str = "policy";
pub const HOST_KEYS: &str = "host-keys";
pub const LOGINS: &str = "logins";
/// The packs that were given their secret, as opposed to one that only has their name.
pub const PACKS: &str = "packs";
pub const PASSKEYS: &str = "passkeys";
pub const TRUSTED_PROJECTS: &str = "trusted-projects";

pub struct Rules {
    /// Changes when a person changes the policy or the vault, which voids every approval.
    pub epoch: u64,
    pub policy: Arc<Policy>,
    pub roots: Arc<Roots>,
    /// The names that have a secret, in the vault or by a command.
    pub secrets: BTreeSet<String>,
    pub logins: Vec<Target>,
    /// The SSH host keys that a person accepted on a card, by their place.
    pub accepted_keys: BTreeMap<String, String>,
    /// Their ports are never dialled.
    pub consoles: Consoles,
    /// `None` while the vault is locked.
    pub keys: Option<Keys>,
}

pub struct Keys {
    values: HashMap<String, Arc<str>>,
    pub scrubber: Arc<Scrubber>,
}

impl Rules {
    pub fn locked(epoch: u64, policy: Arc<Policy>) -> Self {
        Self {
            epoch,
            policy,
            roots: Arc::default(),
            secrets: BTreeSet::new(),
            logins: Vec::new(),
            accepted_keys: BTreeMap::new(),
            consoles: Consoles::default(),
            keys: None,
        }
    }

    pub fn read(epoch: u64, vault: &Vault, leases: &Leases) -> Reply<Self> {
        let (source, policy) = stored_policy(vault)?;
        let commanded = policy.credentials.iter().filter(|it| it.command.is_some());
        let secrets: BTreeSet<String> =
            secrets::names(vault).chain(commanded.map(|it| &*it.name)).map(str::to_owned).collect();
        let policy = Arc::new(policy.with_packs(&given_packs(vault, &secrets)?));
        let roots = Arc::new(Roots::new(&source.ca_pems).map_err(invalid)?);
        Self { secrets, roots, ..Self::locked(epoch, policy) }.open(vault, leases, &BTreeMap::new())
    }

    /// Adds what the vault holds. `lent` are secrets from elsewhere, which are no credentials.
    pub fn open(
        self,
        vault: &Vault,
        leases: &Leases,
        lent: &BTreeMap<String, String>,
    ) -> Reply<Self> {
        let policy = &self.policy;
        let stored = || {
            let own = vault.secrets().filter_map(|(name, _)| Some((name, plain(vault, name)?)));
            own.chain(lent.iter().map(|(name, value)| (&**name, &**value)))
        };
        let obtained = leases.values();
        let parts: Vec<(&str, String)> = stored()
            .chain(obtained.iter().map(|(name, value)| (&**name, &**value)))
            .flat_map(|(name, value)| {
                let credential = policy.credential(name.trim_end_matches(BEFORE_ROTATION));
                let parts = secret_parts(credential.map(Arc::as_ref), value);
                parts.into_iter().map(move |part| (name, part))
            })
            .collect();
        let scrubber = Scrubber::new(parts.iter().map(|(name, part)| (*name, &**part)));
        let keys = Keys {
            values: stored().map(|(name, value)| (name.to_owned(), value.into())).collect(),
            scrubber: Arc::new(scrubber.map_err(invalid)?),
        };
        let (logins, accepted_keys) = (document(vault, LOGINS)?, document(vault, HOST_KEYS)?);
        Ok(Self { logins, accepted_keys, keys: Some(keys), ..self })
    }

    /// The policy's own word takes the place of a key from a card.
    pub fn host_keys(&self, host: &SshHost) -> Vec<String> {
        let accepted = self.accepted_keys.get(&host.place()).filter(|_| host.host_keys.is_empty());
        host.host_keys.iter().chain(accepted).cloned().collect()
    }

    pub fn secret(&self, name: &str) -> Option<&Arc<str>> {
        self.keys.as_ref()?.values.get(name)
    }

    /// Takes the secrets out of text for a card, record or error.
    pub fn redact(&self, text: String) -> String {
        match &self.keys {
            Some(keys) => keys.scrubber.scrub_text(text),
            None => text,
        }
    }

    /// A locked vault cannot tell what is secret, so it keeps no target.
    pub fn redact_targets<'a>(&self, targets: &'a [Target]) -> Cow<'a, [Target]> {
        let Some(keys) = &self.keys else { return Cow::Borrowed(&[]) };
        if !targets
            .iter()
            .any(|target| keys.scrubber.finds(target.as_str().as_bytes(), Sought::All))
        {
            return targets.into();
        }
        let redact = |target: &Target| {
            let (service, name) = target.as_str().split_once(':').unwrap_or_default();
            Target::new(service, &self.redact(name.to_owned()))
        };
        targets.iter().map(redact).collect()
    }
}

pub fn stored_policy(vault: &Vault) -> Reply<(PolicySource, Policy)> {
    let source: PolicySource = document(vault, POLICY)?;
    let policy = Policy::stored(&source);
    Ok((
        source,
        policy.map_err(|error| invalid(format!("the stored policy is not valid: {error}")))?,
    ))
}

pub fn given_packs(vault: &Vault, secrets: &BTreeSet<String>) -> Reply<BTreeSet<String>> {
    Ok(document::<BTreeSet<String>>(vault, PACKS)?.intersection(secrets).cloned().collect())
}

pub fn change_packs(vault: &mut Vault, change: impl FnOnce(&mut BTreeSet<String>)) -> Reply<()> {
    let before: BTreeSet<String> = document(vault, PACKS)?;
    let mut after = before.clone();
    change(&mut after);
    if after == before { Ok(()) } else { set_document(vault, PACKS, &after) }
}

pub fn document<T: DeserializeOwned + Default>(vault: &Vault, name: &str) -> Reply<T> {
    vault.document(name).map_or_else(|| Ok(T::default()), serde_json::from_str).map_err(invalid)
}

pub fn set_document(vault: &mut Vault, name: &str, value: &impl Serialize) -> Reply<()> {
    vault.set_document(name, serde_json::to_string(value).map_err(invalid)?).map_err(invalid)
}

#[expect(clippy::disallowed_methods, reason = "the one place where secrets leave the vault")]
pub fn plain<'a>(vault: &'a Vault, name: &str) -> Option<&'a str> {
    vault.secret(name).map(|secret| secret.expose())
}
