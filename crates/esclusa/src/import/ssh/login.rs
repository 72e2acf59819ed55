//! How the person's own `ssh` would log in at a host.

use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use esclusa_protocol::{Authority, Host};

use super::{host_keys, identity::Identity, openssh::Settings};
use crate::import::sources::Search;

const MOST_JUMPS: usize = 8;
/// Their URLs name the user `git`, so a config seldom does.
const FORGES: [&str; 5] =
    ["github.com", "ssh.github.com", "gitlab.com", "bitbucket.org", "codeberg.org"];

/// What a person types after `ssh`.
#[derive(Clone)]
pub struct Destination {
    pub host: String,
    pub user: Option<String>,
    pub port: Option<u16>,
    /// The hops before it, if it stands late in a `ProxyJump`.
    via: Option<String>,
}

pub struct Login {
    pub destination: Destination,
    pub address: Authority,
    pub user: String,
    pub key: Identity,
    pub host_keys: Vec<String>,
    pub jump: Option<Box<Login>>,
    pub remarks: Vec<String>,
}

impl Destination {
    pub fn alias(host: &str) -> Self {
        Self { host: host.to_owned(), user: None, port: None, via: None }
    }

    /// Whether the config alone says how to reach it.
    pub fn is_plain(&self) -> bool {
        self.user.is_none() && self.port.is_none() && self.via.is_none()
    }

    fn settings(&self, search: &Search, user: Option<&str>) -> Result<Settings> {
        let port = self.port.map(|port| format!("-p{port}"));
        let via = self.via.as_ref().map(|via| format!("-oProxyJump={via}"));
        let flags = [user.map(|user| format!("-l{user}")), port, via];
        Settings::of(search, &flags.into_iter().flatten().collect::<Vec<_>>(), &self.host)
    }
}

impl FromStr for Destination {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let unclear =
            || format!("{text:?} is not a host; write it as in prod or git@github.com:22");
        let rest = text.trim().trim_start_matches("ssh://");
        let (user, rest) = rest.rsplit_once('@').map_or((None, rest), |it| (Some(it.0), it.1));
        let (host, port) = match rest.rsplit_once(':') {
            Some((host, port)) if !host.contains(':') || host.ends_with(']') => {
                (host, Some(port.parse().with_context(unclear)?))
            }
            _ => (rest, None),
        };
        let host = host.trim_matches(['[', ']']);
        ensure!(!host.is_empty() && user != Some(""), unclear());
        Ok(Self { user: user.map(str::to_owned), port, ..Self::alias(host) })
    }
}

impl Login {
    /// The error says why it cannot be imported.
    pub fn resolve(search: &Search, destination: &Destination) -> Result<Self> {
        let mut route = vec![Self::hop(search, destination.clone())?];
        while let Some(jump) = route.last_mut().and_then(|hop| hop.1.take()) {
            ensure!(
                route.len() <= MOST_JUMPS,
                "its jump hosts loop, or are more than {MOST_JUMPS}"
            );
            let called = format!("its jump host {}", jump.host);
            route.push(Self::hop(search, jump).context(called)?);
        }
        let from_first = route.into_iter().rev().map(|hop| hop.0);
        from_first.reduce(|jump, hop| Self { jump: Some(jump.into()), ..hop }).context("no host")
    }

    /// This one first.
    pub fn hops(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |hop| hop.jump.as_deref())
    }

    /// With the jump host just before it.
    fn hop(search: &Search, destination: Destination) -> Result<(Self, Option<Destination>)> {
        let mut settings = destination.settings(search, destination.user.as_deref())?;
        let is_forge = settings.get("hostname").is_some_and(|host| FORGES.contains(&host));
        if is_forge && destination.user.is_none() {
            settings = destination.settings(search, Some("git"))?;
        }
        if settings.get("proxycommand").is_some() {
            bail!("it needs a ProxyCommand, which the gateway does not run; ProxyJump works");
        }
        let (address, alias) = (address(&settings)?, &destination.host);
        let mut remarks = Vec::new();
        if settings.skipped_exec {
            remarks.push("a `Match exec` was not run and counts as failed, so check this".into());
        }
        let jump = settings.get("proxyjump").map(|hops| last_hop(&settings.expand(hops, alias)));
        let login = Self {
            key: Identity::find(search, &settings, alias, &mut remarks)?,
            host_keys: host_keys::find(search, &settings, &address, &mut remarks)?,
            user: settings.get("user").context("ssh names no user for it")?.to_owned(),
            jump: None,
            destination,
            address,
            remarks,
        };
        Ok((login, jump.transpose()?))
    }
}

fn address(settings: &Settings) -> Result<Authority> {
    let [host, port] = ["hostname", "port"].map(|key| settings.get(key).unwrap_or_default());
    let text = if host.contains(':') { format!("[{host}]") } else { host.to_owned() };
    let host: Host = text.parse().ok().with_context(|| format!("{host:?} is no host's name"))?;
    let is_short = matches!(&host, Host::Name(name) if !name.contains('.') && name != "localhost");
    ensure!(
        !is_short || settings.get("canonicaldomains").is_none(),
        "only a lookup could tell which of CanonicalDomains it is in; give it a full HostName"
    );
    Ok(Authority { host, port: port.parse()? })
}

fn last_hop(hops: &str) -> Result<Destination> {
    let (via, last) = hops.rsplit_once(',').map_or((None, hops), |it| (Some(it.0.into()), it.1));
    Ok(Destination { via, ..last.parse()? })
}
