//! The policy and the vault's secrets as they stand at one moment.

use std::{
    borrow::Cow,
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use esclusa_gate::{Policy, policy::Slot};
use esclusa_protocol::{
    Target,
    control::{PolicySource, Reply},
};
use esclusa_vault::Vault;
use http::HeaderValue;
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    execute::Roots,
    invalid,
    scrub::{Scrubber, Sought},
};

/// The vault's documents.
pub const POLICY: &str = "policy";
pub const LOGINS: &str = "logins";
pub const TRUSTED_PROJECTS: &str = "trusted-projects";

pub struct Rules {
    /// Changes when a person changes the policy or the vault, which voids every approval.
    pub epoch: u64,
    pub policy: Arc<Policy>,
    pub roots: Arc<Roots>,
    pub secrets: BTreeSet<String>,
    pub logins: Vec<Target>,
    /// `None` while the vault is locked.
    pub keys: Option<Keys>,
}

pub struct Keys {
    /// What goes in each credential's slot.
    pub slots: HashMap<String, HeaderValue>,
    pub proxy_password: Option<String>,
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
            keys: None,
        }
    }

    #[expect(clippy::disallowed_methods, reason = "the one place where secrets leave the vault")]
    pub fn read(epoch: u64, vault: &Vault) -> Reply<Self> {
        let source: PolicySource = document(vault, POLICY)?;
        let policy = Policy::parse(&source.text)
            .map_err(|error| invalid(format!("the stored policy is not valid: {error}")))?;
        let secret = |name: &str| vault.secret(name).map(|secret| secret.expose());
        let slots = policy.credentials.iter().filter_map(|credential| {
            Some((
                credential.name.clone(),
                slot_value(&credential.slot, secret(&credential.name)?)?,
            ))
        });
        let keys = Keys {
            slots: slots.collect(),
            proxy_password: policy
                .network
                .proxy_secret
                .as_deref()
                .and_then(secret)
                .map(str::to_owned),
            scrubber: Arc::new(
                Scrubber::new(vault.secrets().map(|(name, secret)| (name, secret.expose())))
                    .map_err(invalid)?,
            ),
        };
        Ok(Self {
            epoch,
            policy: Arc::new(policy),
            roots: Arc::new(Roots::new(&source.ca_pems).map_err(invalid)?),
            secrets: vault.secrets().map(|(name, _)| name.to_owned()).collect(),
            logins: document(vault, LOGINS)?,
            keys: Some(keys),
        })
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

/// `None` for a secret that no header can hold, such as one of several lines.
fn slot_value(slot: &Slot, secret: &str) -> Option<HeaderValue> {
    let text = match slot {
        Slot::Bearer => format!("Bearer {}", secret.trim()),
        Slot::Basic { user } => {
            format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{secret}")))
        }
        Slot::Header(_) => secret.trim().to_owned(),
    };
    let mut value = HeaderValue::try_from(text).ok()?;
    value.set_sensitive(true);
    Some(value)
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
