//! What a person changes: the policy, logins and trusted projects. Each is recorded first.

use std::{collections::BTreeMap, fs, path::Path};

use esclusa_gate::{
    Policy,
    policy::{ProjectPolicy, SshHost},
};
use esclusa_protocol::{
    Digest, Target,
    control::{Explanation, Failure, PolicySource, Reply},
    record::Event,
};
use esclusa_vault::Vault;

use crate::{
    Broker,
    execute::Roots,
    invalid,
    rules::{
        HOST_KEYS, LOGINS, POLICY, Rules, TRUSTED_PROJECTS, change_packs, document, set_document,
    },
};

const REMEMBERED_LOGINS: usize = 256;

/// Whether a change voids the approvals and cards given before it.
#[derive(PartialEq)]
pub(crate) enum Epoch {
    Next,
    /// The change only adds what a person has just approved.
    Same,
}

const MOST_WAYS: usize = 10;

impl Broker {
    pub fn record_vault_change(&self, what: String) -> Reply<()> {
        self.journal()?.commit(Event::VaultChanged { what })
    }

    /// The policy in force is in the vault, so a file that was edited or put back is only noticed.
    pub(crate) fn notices(&self) -> Vec<String> {
        let copy = &self.folders.policy_copy;
        let differs = self
            .policy_text()
            .is_ok_and(|text| fs::read(copy).is_ok_and(|found| found != text.as_bytes()));
        let notice = || {
            format!(
                "{} is not the policy in force and has no effect; apply it, or delete it",
                copy.display()
            )
        };
        differs.then(notice).into_iter().chain(self.evidence_notices()).collect()
    }

    /// Returns what the person should know about the new policy.
    pub fn apply_policy(&self, source: &PolicySource) -> Reply<Vec<String>> {
        let before = self.rules();
        self.change(Epoch::Next, |vault| self.replace_policy(vault, source))?;
        let after = self.rules();
        let kept: std::collections::HashSet<&str> = after.policy.scope.entries().collect();
        let dropped = before.policy.scope.entries().filter(|entry| !kept.contains(entry));
        let missing =
            after.policy.credentials.iter().filter(|credential| {
                !credential.optional && !after.secrets.contains(&credential.name)
            });
        let missing = missing.map(|credential| {
            format!("{} has no secret yet; run {}", credential.name, credential.remedy())
        });
        let [were_open, open] =
            [&before, &after].map(|it| it.policy.open_ways(&Default::default()));
        let were_open: std::collections::HashSet<_> =
            were_open.iter().map(|way| &way.name).collect();
        let mut opened = open
            .iter()
            .filter(|way| !were_open.contains(&way.name))
            .map(|way| format!("this opens a way out at which nobody is asked: {}", way.name));
        let shown: Vec<String> = opened.by_ref().take(MOST_WAYS).collect();
        let more = Some(opened.count())
            .filter(|more| *more > 0)
            .map(|more| format!("and {more} more; see `esclusa review`"));
        Ok(dropped
            .map(|entry| format!("{entry} has left the scope"))
            .chain(shown)
            .chain(more)
            .chain(missing)
            .collect())
    }

    pub(crate) fn replace_policy(&self, vault: &mut Vault, source: &PolicySource) -> Reply<()> {
        // Lines that were added from cards may exist nowhere else.
        let replaced = document::<PolicySource>(vault, POLICY)?.text;
        if !replaced.is_empty() && replaced != source.text {
            let kept = self.folders.policy_copy.with_extension("previous.toml");
            esclusa_vault::write_atomically(&kept, replaced.as_bytes()).map_err(invalid)?;
        }
        self.store_policy(vault, source)
    }

    pub fn policy_text(&self) -> Reply<String> {
        self.with_vault(|vault| Ok(document::<PolicySource>(vault, POLICY)?.text))
    }

    pub fn policy_in_force(&self) -> Reply<(PolicySource, Vec<String>)> {
        let services = || self.rules().policy.services().map(|it| it.name.clone()).collect();
        self.with_vault(|vault| Ok((document(vault, POLICY)?, services())))
    }

    pub fn explain(&self) -> Reply<Vec<Explanation>> {
        let rules = self.with_vault(|_| Ok(self.rules()))?;
        let trusted = |login: &Target| Explanation {
            subject: login.to_string(),
            effect: "trusted".into(),
            origin: "a sign-in".into(),
        };
        Ok(rules.policy.explain().into_iter().chain(rules.logins.iter().map(trusted)).collect())
    }

    pub fn forget_logins(&self) -> Reply<()> {
        self.change(Epoch::Next, |vault| {
            self.note(Event::LoginsChanged { trusted: Vec::new(), forgotten: true });
            set_document(vault, LOGINS, &[(); 0])
        })
    }

    pub fn forget_host_key(&self, name: &str) -> Reply<()> {
        let rules = self.rules();
        let host = rules
            .policy
            .ssh_host(name)
            .filter(|host| host.host_keys.is_empty() && !rules.host_keys(host).is_empty());
        let none = || {
            invalid(format!(
                "no key of {name:?} was accepted on a card; one in the policy is changed there"
            ))
        };
        self.set_host_key(host.ok_or_else(none)?, None)
    }

    pub(crate) fn set_host_key(&self, host: &SshHost, key: Option<&str>) -> Reply<()> {
        self.change(if key.is_some() { Epoch::Same } else { Epoch::Next }, |vault| {
            let (place, key) = (host.place(), key.map(str::to_owned));
            self.journal()?
                .commit(Event::HostKeyChanged { place: place.clone(), key: key.clone() })?;
            let mut keys: BTreeMap<String, String> = document(vault, HOST_KEYS)?;
            keys.remove(&place);
            keys.extend(key.map(|key| (place, key)));
            set_document(vault, HOST_KEYS, &keys)
        })
    }

    pub fn trust(&self, workspace: &Path, text: &str) -> Reply<()> {
        ProjectPolicy::parse(text, &self.rules().policy)
            .map_err(|error| invalid(format!(".esclusa.toml, {error}")))?;
        self.change(Epoch::Same, |vault| {
            let (workspace, digest) =
                (workspace.display().to_string(), blake3::hash(text.as_bytes()).into());
            self.journal()?
                .commit(Event::ProjectTrusted { workspace: workspace.clone(), digest })?;
            let mut trusted: BTreeMap<String, Digest> = document(vault, TRUSTED_PROJECTS)?;
            trusted.insert(workspace, digest);
            set_document(vault, TRUSTED_PROJECTS, &trusted)
        })
    }

    pub fn is_trusted(&self, workspace: &Path, text: &str) -> Reply<bool> {
        let trusted: BTreeMap<String, Digest> =
            self.with_vault(|vault| document(vault, TRUSTED_PROJECTS))?;
        Ok(trusted.get(&workspace.display().to_string())
            == Some(&blake3::hash(text.as_bytes()).into()))
    }

    /// Adds an answer from a card to the policy.
    pub(crate) fn edit_policy(
        &self,
        edit: impl FnOnce(&str, &Policy) -> Option<String>,
    ) -> Reply<()> {
        self.change(Epoch::Same, |vault| {
            let mut source: PolicySource = document(vault, POLICY)?;
            let edited = edit(&source.text, &self.rules().policy);
            source.text = edited.ok_or_else(|| {
                invalid("the policy's layout leaves no place for this line; add it by hand")
            })?;
            self.store_policy(vault, &source)
        })
    }

    /// Keeps the fingerprints of tokens that a provider issued to the person's own login.
    pub(crate) fn remember_logins(&self, fresh: Vec<Target>) -> Reply<()> {
        self.change(Epoch::Same, |vault| {
            self.journal()?
                .commit(Event::LoginsChanged { trusted: fresh.clone(), forgotten: false })?;
            let mut logins: Vec<Target> = document(vault, LOGINS)?;
            logins.retain(|login| !fresh.contains(login));
            logins.extend(fresh);
            logins.drain(..logins.len().saturating_sub(REMEMBERED_LOGINS));
            set_document(vault, LOGINS, &logins)
        })
    }

    pub(crate) fn store_policy(&self, vault: &mut Vault, source: &PolicySource) -> Reply<()> {
        let policy = Policy::stored(source).map_err(invalid)?;
        Roots::new(&source.ca_pems).map_err(invalid)?;
        let before: PolicySource = document(vault, POLICY)?;
        self.journal()?
            .commit(Event::PolicyApplied { digest: blake3::hash(source.text.as_bytes()).into() })?;
        // A secret that the policy once sent elsewhere must not fall back to the pack.
        change_packs(vault, |given| given.retain(|name| policy.pack_awaiting(name).is_some()))?;
        set_document(vault, POLICY, source)?;
        // A copy with edits that were not applied yet is the person's work, and stays.
        let copy = &self.folders.policy_copy;
        if !copy.exists() || fs::read(copy).is_ok_and(|text| text == before.text.as_bytes()) {
            // The policy is in force even if its copy cannot be written.
            let _ = esclusa_vault::write_atomically(copy, source.text.as_bytes());
        }
        Ok(())
    }

    pub(crate) fn with_vault<T>(&self, work: impl FnOnce(&mut Vault) -> Reply<T>) -> Reply<T> {
        work(&mut self.open.lock().as_mut().ok_or(Failure::Locked)?.vault)
    }

    pub(crate) fn change(
        &self,
        epoch: Epoch,
        work: impl FnOnce(&mut Vault) -> Reply<()>,
    ) -> Reply<()> {
        if let Some(member) = &self.member {
            return self.change_in_store(member, epoch, work);
        }
        self.with_vault(|vault| {
            work(vault)?;
            self.publish(Rules::read(
                self.rules().epoch + u64::from(epoch == Epoch::Next),
                vault,
                &self.leases,
            )?);
            self.touch();
            Ok(())
        })
    }
}
