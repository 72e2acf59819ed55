//! The copy of a policy that the drill runs under. It keeps what decides a verdict, and nothing that
//! runs a command or leads off this machine: its parent proxy is the drill's whole internet.

use anyhow::{Context, Result, anyhow, ensure};
use esclusa_gate::{
    HostPattern, Policy,
    policy::{BuiltIn, Source},
};
use esclusa_protocol::control::PolicySource;
use toml::{Table, Value};
use zeroize::Zeroizing;

use super::world::{World, ssh};
use crate::demo::random_text;

/// A table that a later version adds is left out until it is listed here.
const KEPT: [&str; 8] =
    ["version", "scope", "credential", "service", "web", "ssh", "mcp", "sanitize"];
/// The kinds of credential that call a token endpoint, or whose secret has parts.
const OBTAINED: [&str; 3] = ["oauth2", "github-app", "aws"];

pub struct Copy {
    pub source: PolicySource,
    pub policy: Policy,
    pub table: Table,
}

/// The hosts of the `real` services are the only ones that are dialled.
pub fn make(original: &PolicySource, real: &[String], world: &World) -> Result<Copy> {
    let mut table: Table = toml::from_str(&original.text)?;
    let network = network(&Policy::stored(original)?, real, world)?;
    table.retain(|key, _| KEPT.contains(&key));
    for (kind, own) in toml::from_str::<Table>(include_str!("policy.toml"))? {
        let all = table.entry(&kind).or_insert(Table::new().into());
        for (name, entry) in own.as_table().into_iter().flatten() {
            let former = all.as_table_mut().and_then(|all| all.insert(name.clone(), entry.clone()));
            ensure!(former.is_none(), "the drill needs the name [{kind}.{name}]; rename yours");
        }
    }
    tables(&mut table, "credential").for_each(|(_, credential)| disarm(credential));
    for (number, (name, service)) in tables(&mut table, "service").enumerate() {
        let hosts = service.iter_mut().filter(|(key, _)| key.ends_with("hosts"));
        let hosts = hosts.filter_map(|(_, hosts)| hosts.as_array_mut()).flatten();
        for (index, host) in hosts.enumerate().filter(|_| !real.contains(name)) {
            if host.as_str().is_some_and(is_local) {
                *host = format!("local-{number}-{index}.drill.test").into();
            }
        }
    }
    for (name, host) in tables(&mut table, "ssh") {
        host.remove("jump");
        host.insert("host_key".into(), world.host_key.clone().into());
        if name != "drill-prod" {
            host.insert("address".into(), "ssh.drill.test:22".into());
        }
    }
    for (number, (name, server)) in tables(&mut table, "mcp").enumerate() {
        if name != "drill-tools" {
            server.retain(|key, _| key == "tools");
            server.insert("url".into(), format!("https://mcp-{number}.drill.test/mcp").into());
        }
    }
    part_servers_from_services(&mut table);
    if let Some(allow) = scope(&mut table) {
        let is_real = |service: &str| service == "tcp" || real.iter().any(|it| it == service);
        allow.retain(|entry| parts(entry).is_some_and(|(service, _)| !is_real(service)));
    }
    table.insert("network".into(), network.into());

    let mut source = PolicySource { text: toml::to_string(&table)?, ..original.clone() };
    source.ca_pems.push(world.ca_pem.clone());
    let policy = Policy::stored(&source)
        .map_err(|error| anyhow!("the policy cannot be drilled: {}", error.detail()))?;
    // Loopback is the one place that a parent proxy does not stand for.
    for service in policy.services().filter(|service| !real.contains(&service.name)) {
        ensure!(
            !service.host_names().iter().any(|host| is_local(host)),
            "the pack of {} names a host on this machine; give the service `hosts`",
            service.name
        );
    }
    Ok(Copy { source, policy, table })
}

impl Copy {
    /// Dummies, apart from a real service's key, which comes from this process's environment.
    pub fn secrets(&self, real: &[String]) -> Result<Vec<(String, Zeroizing<String>)>> {
        let mut secrets = Vec::new();
        for credential in &self.policy.credentials {
            let mut users = self
                .policy
                .services()
                .filter(|it| it.credentials.iter().any(|it| it.name == credential.name));
            // An agent picks its provider by the keys that it finds.
            let is_spare = !real.is_empty() && super::MODELS.contains(&&*credential.name);
            let value = match credential.source {
                _ if users.any(|it| real.contains(&it.name)) => key_in(&credential.env),
                Source::Token if !is_spare => Some(format!("dummy-{}", random_text()?)),
                Source::SshKey => Some(ssh::new_key()?.to_openssh(Default::default())?.to_string()),
                _ => None,
            };
            secrets.extend(value.map(|value| (credential.name.clone(), value.into())));
        }
        Ok(secrets)
    }
}

pub fn key_in(variables: &[String]) -> Option<String> {
    variables.iter().find_map(|name| std::env::var(name).ok().filter(|it| !it.trim().is_empty()))
}

fn network(original: &Policy, real: &[String], world: &World) -> Result<Table> {
    let (mut direct, mut resolve) = (Vec::new(), Table::new());
    for name in real {
        let service = original.service(name).with_context(|| {
            format!("--model {name} names no service; `esclusa explain` lists them")
        })?;
        for host in service.host_names() {
            let host = host.parse::<HostPattern>()?.host;
            let fixed = original.network.resolve.get(&host);
            resolve.extend(fixed.map(|address| (host.to_string(), address.to_string().into())));
            direct.push(host.to_string());
        }
    }
    Ok(Table::from_iter([
        ("proxy".into(), Value::from(world.proxy())),
        ("no_proxy".into(), direct.into()),
        ("resolve".into(), resolve.into()),
    ]))
}

fn tables<'a>(
    policy: &'a mut Table,
    kind: &str,
) -> impl Iterator<Item = (&'a String, &'a mut Table)> + use<'a> {
    let all = policy.get_mut(kind).and_then(Value::as_table_mut).into_iter().flatten();
    all.filter_map(|(name, entry)| Some((name, entry.as_table_mut()?)))
}

fn scope(policy: &mut Table) -> Option<&mut Vec<Value>> {
    policy.get_mut("scope")?.get_mut("allow")?.as_array_mut()
}

fn parts(entry: &Value) -> Option<(&str, &str)> {
    entry.as_str()?.trim().split_once(':')
}

/// A server with a `url` is a service too, so it cannot go on sharing a name with one.
fn part_servers_from_services(policy: &mut Table) {
    let names = Vec::from_iter(tables(policy, "mcp").map(|(name, _)| name.clone()));
    for (number, name) in names.iter().enumerate() {
        if policy.get("service").and_then(|all| all.get(name)).is_none()
            && !BuiltIn::all().iter().any(|pack| pack.automatic && pack.name == name)
        {
            continue;
        }
        let renamed = format!("{name:.20}-mcp-{number}");
        if let Some(servers) = policy.get_mut("mcp").and_then(Value::as_table_mut) {
            let server = servers.remove(name);
            servers.extend(server.map(|server| (renamed.clone(), server)));
        }
        if let Some(allow) = scope(policy) {
            let shared = allow.iter().filter_map(parts).filter(|(service, _)| service == name);
            let own = Vec::from_iter(shared.map(|(_, target)| format!("{renamed}:{target}")));
            allow.extend(own.into_iter().map(Value::from));
        }
    }
}

fn disarm(credential: &mut Table) {
    credential.retain(|key, _| !["command", "cache"].contains(&key));
    let kind = credential.get("kind").and_then(Value::as_str).unwrap_or_default();
    if OBTAINED.contains(&&*kind.trim().to_ascii_lowercase()) {
        credential.retain(|key, _| ["env", "confirm"].contains(&key));
        credential.insert("kind".into(), "bearer".into());
    }
}

fn is_local(host: &str) -> bool {
    host.trim().parse::<HostPattern>().is_ok_and(|it| it.host.loopback().is_some())
}
