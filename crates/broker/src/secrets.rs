//! A person's changes to the vault's secrets. Each is recorded first.

use esclusa_gate::policy::Source;
use esclusa_protocol::{
    control::{PolicySource, Reply, is_name},
    record::Event,
};
use esclusa_vault::{Secret, Vault};

use crate::{
    Broker,
    admin::Epoch,
    invalid, material,
    rules::{POLICY, change_packs, document, plain, stored_policy},
};

pub const LONGEST_SECRET: usize = 64 << 10;
/// Ends the name of a rotated secret's old value. No credential can have such a name.
pub const BEFORE_ROTATION: &str = " before rotation";

impl Broker {
    /// Returns what the person should know.
    pub fn add_secret(&self, name: &str, value: &str, rotates: bool) -> Reply<Vec<String>> {
        check(name, value)?;
        self.change(Epoch::Next, |vault| {
            let policy = self.rules().policy.clone();
            if self.member.is_some() && policy.credential(name).is_none() {
                return Err(invalid(format!("the policy has no credential named {name}")));
            }
            if let Some(credential) = policy.credential(name) {
                let fits = match credential.command {
                    Some(_) => Err("comes from the policy's `command`; remove that first"),
                    None => material::check(credential, value),
                };
                fits.map_err(|why| invalid(format!("the secret of {name} {why}")))?;
            }
            if rotates {
                let old = plain(vault, name).ok_or_else(|| no_secret(name))?.to_owned();
                if old.trim() == value.trim() {
                    return Err(invalid("that is the value it has; make a new one at the service"));
                }
                vault.set_secret(&replaced(name), Secret::new(old)).map_err(invalid)?;
            }
            self.store_secret(vault, name, value)
        })?;
        let short = (value.trim().len() < 12).then_some(
            "a secret under 12 characters is only scrubbed from the replies of its own service",
        );
        let old = rotates.then_some("the new value is in use; revoke the old one at the service");
        let bound = self.rules().policy.pack_awaiting(name).map(|hosts| {
            let hosts: Vec<String> = hosts.iter().map(ToString::to_string).collect();
            format!("the {name} pack sends it to {}", hosts.join(", "))
        });
        Ok(short.into_iter().chain(old).map(str::to_owned).chain(bound).collect())
    }

    pub fn remove_secret(&self, name: &str) -> Reply<()> {
        self.change(Epoch::Next, |vault| {
            vault.secret(name).filter(|_| is_name(name)).ok_or_else(|| no_secret(name))?;
            self.journal()?.commit(Event::SecretChanged {
                name: name.to_owned(),
                removed: true,
                user: self.user(),
            })?;
            vault.remove_secret(&replaced(name)).map_err(invalid)?;
            vault.remove_secret(name).map(drop).map_err(invalid)
        })
    }

    pub fn secret_names(&self) -> Reply<Vec<String>> {
        self.with_vault(|vault| Ok(names(vault).map(str::to_owned).collect()))
    }

    pub fn secret_parts(&self, name: &str) -> Reply<Vec<&'static str>> {
        let rules = self.with_vault(|_| Ok(self.rules()))?;
        match rules.policy.credential(name).map(|credential| &credential.source) {
            Some(Source::Aws(_)) => Ok(vec!["the access key id", "the secret access key"]),
            Some(Source::GithubApp(_) | Source::SshKey) => Err(invalid(format!(
                "a private key has many lines; run `esclusa secret add {name} < KEY-FILE`"
            ))),
            _ => Ok(Vec::new()),
        }
    }

    pub fn find_secrets(&self, values: &[impl AsRef<str>]) -> Reply<Vec<Option<String>>> {
        self.with_vault(|vault| {
            let holder = |value: &str| {
                names(vault).find(|name| plain(vault, name).map(str::trim) == Some(value.trim()))
            };
            Ok(values.iter().map(|value| holder(value.as_ref()).map(str::to_owned)).collect())
        })
    }

    /// Everything is checked before anything is stored, and no secret is replaced.
    pub fn import(
        &self,
        secrets: &[(String, impl AsRef<str>)],
        policy: Option<(String, String)>,
    ) -> Reply<()> {
        self.change(Epoch::Next, |vault| {
            for (index, (name, value)) in secrets.iter().enumerate() {
                check(name, value.as_ref())?;
                if vault.secret(name).is_some() || secrets[..index].iter().any(|it| it.0 == *name) {
                    return Err(invalid(format!("the name {name} is taken; import again")));
                }
            }
            if let Some((before, text)) = policy {
                let source: PolicySource = document(vault, POLICY)?;
                if source.text != before {
                    return Err(invalid("the policy has changed meanwhile; import again"));
                }
                // First, so that no secret is ever there for a pack that this policy rules out.
                self.store_policy(vault, &PolicySource { text, ..source })?;
            }
            secrets
                .iter()
                .try_for_each(|(name, value)| self.store_secret(vault, name, value.as_ref()))
        })
    }

    pub fn missing_secret(&self, env: &str) -> Reply<Option<String>> {
        let rules = self.with_vault(|_| Ok(self.rules()))?;
        let mut credentials = rules.policy.credentials.iter();
        let credential = credentials.find(|it| it.env.iter().any(|name| name == env));
        Ok(credential.map(|it| it.name.clone()).filter(|name| !rules.secrets.contains(name)))
    }

    pub(crate) fn store_secret(&self, vault: &mut Vault, name: &str, value: &str) -> Reply<()> {
        self.journal()?.commit(Event::SecretChanged {
            name: name.to_owned(),
            removed: false,
            user: self.user(),
        })?;
        vault.set_secret(name, Secret::new(value.to_owned())).map_err(invalid)?;
        let policy = match &self.member {
            Some(member) => member.common()?.whole_policy.clone(),
            None => stored_policy(vault)?.1.into(),
        };
        let is_awaited = policy.pack_awaiting(name).is_some();
        change_packs(vault, |given| given.extend(is_awaited.then(|| name.to_owned())))
    }
}

pub fn names(vault: &Vault) -> impl Iterator<Item = &str> {
    vault.secrets().map(|(name, _)| name).filter(|name| is_name(name))
}

fn replaced(name: &str) -> String {
    format!("{name}{BEFORE_ROTATION}")
}

fn no_secret(name: &str) -> esclusa_protocol::control::Failure {
    invalid(format!("there is no secret named {name:?}; see `esclusa secret list`"))
}

fn check(name: &str, value: &str) -> Reply<()> {
    if !is_name(name) {
        return Err(invalid("a secret's name holds up to 64 letters, digits, `-`, `_` and `.`"));
    }
    if value.trim().is_empty() || value.len() > LONGEST_SECRET {
        return Err(invalid(
            "the secret is empty or larger than 64 KiB; give its value at the prompt or on standard input",
        ));
    }
    Ok(())
}
