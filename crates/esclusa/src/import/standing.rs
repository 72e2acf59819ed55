//! What the vault and the policy already hold. An import only adds to it.

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::Result;
use esclusa_gate::HostPattern;
use esclusa_protocol::{Authority, control::Request};
use toml::{Table, Value};

use super::{
    known::KNOWN,
    sighting::{Binding, Supply},
};
use crate::{client::Client, commands::Context};

#[derive(Default)]
pub struct Standing {
    pub text: String,
    policy: Table,
    secrets: BTreeSet<String>,
    held: Vec<(Supply, String)>,
}

impl Standing {
    /// Empty if there is no vault yet, or nothing to ask about.
    pub fn of<'a>(context: &Context, seen: impl Iterator<Item = &'a Supply>) -> Result<Self> {
        let mut seen = seen.peekable();
        if esclusa_vault::exists(&context.home.0) && seen.peek().is_some() {
            Self::ask(&mut context.daemon()?, seen)
        } else {
            Ok(Self::default())
        }
    }

    pub fn ask<'a>(daemon: &mut Client, seen: impl Iterator<Item = &'a Supply>) -> Result<Self> {
        let values: Vec<_> =
            seen.filter_map(Supply::value).map(|it| it.to_owned().into()).collect();
        let names: Vec<Option<String>> = daemon.call(&Request::FindSecrets(values.clone()))?;
        let text: String = daemon.call(&Request::ShowPolicy)?;
        let secrets = daemon.call(&Request::ListSecrets)?;
        let mut standing = Self { policy: text.parse()?, text, secrets, held: Vec::new() };
        let stored = values.into_iter().zip(names);
        let stored = stored.filter_map(|(value, name)| Some((Supply::Value(value), name?)));
        let commands = standing
            .tables("credential")
            .map(|(name, table)| (Supply::Command(strings(table.get("command"))), name.clone()));
        standing.held = stored.chain(commands).collect();
        Ok(standing)
    }

    pub fn holder(&self, supply: &Supply) -> Option<&str> {
        self.held.iter().find(|(held, _)| held == supply).map(|(_, name)| name.as_str())
    }

    pub fn has_secret(&self, name: &str) -> bool {
        self.secrets.contains(name)
    }

    pub fn uses_name(&self, name: &str) -> bool {
        self.secrets.contains(name) || ["web", "tcp"].contains(&name) || self.mentions(name)
    }

    /// A secret of a name that the policy mentions could be sent somewhere.
    pub fn mentions(&self, name: &str) -> bool {
        let tables = ["credential", "service", "ssh"].into_iter().flat_map(|it| self.tables(it));
        let single = ["network", "git"].into_iter().filter_map(|it| self.policy.get(it));
        let mut named = tables.map(|it| it.1).chain(single).flat_map(|table| {
            let keys = ["credential", "client_secret", "proxy_secret", "signing_key"];
            keys.map(|key| strings(table.get(key)))
        });
        named.any(|names| names.iter().any(|it| it == name))
            || ["credential", "service"].iter().any(|kind| self.table(kind, name).is_some())
    }

    /// The variables in which the agent finds this secret's placeholder.
    pub fn variables_of(&self, name: &str) -> Vec<String> {
        let pack = self.table("service", name).and_then(|it| it.get("pack")?.as_str());
        let pack = KNOWN.get(pack.unwrap_or(name)).filter(|known| known.pack.is_some());
        match self.table("credential", name) {
            Some(table) if table.contains_key("env") || pack.is_none() => strings(table.get("env")),
            _ => pack.map(|known| known.env.clone()).unwrap_or_default(),
        }
    }

    pub fn uses_variable(&self, variable: &str) -> bool {
        let mut names = self.secrets.iter().chain(self.tables("credential").map(|it| it.0));
        names.any(|name| self.variables_of(name).iter().any(|it| it == variable))
    }

    pub fn uses_profile(&self, profile: &Value) -> bool {
        self.tables("credential").any(|(_, table)| table.get("profile") == Some(profile))
    }

    /// The policy's credential for this variable, if it lacks only its token.
    pub fn awaiting(&self, variable: &str) -> Option<&str> {
        let awaits = |(name, table): &(&String, &Value)| {
            let kind = table.get("kind").and_then(Value::as_str).unwrap_or_default();
            !["oauth2", "aws", "github-app"].contains(&kind.trim().to_lowercase().as_str())
                && table.get("command").is_none()
                && !self.secrets.contains(*name)
                && strings(table.get("env")).iter().any(|it| it == variable)
        };
        self.tables("credential").find(awaits).map(|(name, _)| name.as_str())
    }

    /// Whether the pack's own name is free, and a secret of that name would go where the pack says.
    pub fn pack_awaits(&self, name: &str) -> bool {
        let is_packs = |table: &Table| {
            let listed = table.get("credential").map(|it| strings(Some(it)));
            table.get("pack").and_then(Value::as_str) == Some(name)
                && !table.contains_key("hosts")
                && listed.is_none_or(|names| names.iter().any(|it| it == name))
        };
        !self.secrets.contains(name)
            && self.table("credential", name).is_none()
            && self.table("service", name).map_or_else(|| !self.uses_name(name), is_packs)
    }

    /// The table that already speaks for one of these hosts.
    pub fn rival(&self, binding: &Binding) -> Option<String> {
        let own = format!("service.{}", binding.service);
        let needs_own = binding.is_pack() && !binding.implied;
        if needs_own && self.table("service", &binding.service).is_some() {
            return Some(own);
        }
        let services = self.tables("service").map(|(name, table)| {
            let pack = table.get("pack").and_then(|it| KNOWN.get(&it.as_str()?.to_lowercase()));
            let mut hosts = strings(table.get("hosts"));
            if hosts.is_empty() {
                hosts = pack.map(|known| known.hosts.clone()).unwrap_or_default();
            }
            hosts.extend(strings(table.get("login_hosts")));
            (format!("service.{name}"), hosts)
        });
        let webs =
            self.tables("web").map(|(host, _)| (format!("web.{host:?}"), vec![host.clone()]));
        let mut others = services.chain(webs).filter(|(name, _)| !binding.implied || *name != own);
        others.find(|(_, hosts)| overlap(hosts, &binding.hosts)).map(|(name, _)| name)
    }

    /// A list under `[sandbox]`.
    pub fn opened<T: From<String>>(&self, key: &str) -> Vec<T> {
        let list = strings(self.policy.get("sandbox").and_then(|it| it.get(key)));
        list.into_iter().map(T::from).collect()
    }

    fn tables(&self, kind: &str) -> impl Iterator<Item = (&String, &Value)> {
        self.policy.get(kind).and_then(Value::as_table).into_iter().flatten()
    }

    pub fn table(&self, kind: &str, name: &str) -> Option<&Table> {
        self.policy.get(kind)?.get(name)?.as_table()
    }
}

/// What the person hands to the agent on purpose.
#[derive(Default)]
pub struct Given {
    pub variables: Vec<String>,
    pub files: Vec<PathBuf>,
}

/// Whether one of `hosts` is, or lies under, one of `patterns`.
pub fn overlap(patterns: &[String], hosts: &[String]) -> bool {
    let covers = |pattern: &String, host: &String| {
        let parsed = pattern.parse::<HostPattern>().ok().zip(Authority::parse(host, 443).ok());
        pattern == host || parsed.is_some_and(|(pattern, host)| pattern.covers(&host))
    };
    patterns.iter().any(|pattern| hosts.iter().any(|host| covers(pattern, host)))
}

fn strings(value: Option<&Value>) -> Vec<String> {
    let items = value.map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
    items.into_iter().flatten().filter_map(Value::as_str).map(str::to_owned).collect()
}
