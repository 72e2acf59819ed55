//! A checked policy.

mod audit;
mod credential;
mod declare;
mod edit;
mod explain;
mod file;
mod flows;
mod kinds;
mod load;
mod mcp;
mod notify;
mod pack;
mod place;
mod quarantine;
mod serve;
mod service;
mod ssh;
mod witness;

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{IpAddr, Ipv4Addr},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use esclusa_content::sanitize::Sanitizer;
use esclusa_protocol::{Authority, Host, Scheme, control::Openings};

use serde::Deserialize;

pub use audit::Audit;
pub use credential::{
    Aws, ClientAuth, Confirm, Credential, Flow, GithubApp, Issuer, OAuth, SecretCommand, Slot,
    Source,
};
pub use edit::{with_login, with_route, with_scope, with_tool};
pub(crate) use file::OneOrMore;
pub use flows::{WayOut, sounds_like_a_write};
pub use load::{PolicyError, ProjectPolicy};
pub use mcp::{Job, McpServer, Reached, web_url};
pub use notify::{Format, Notify};
pub use pack::{BuiltIn, Pack, hosts_of_pack};
pub use quarantine::{Api, Model, Role};
pub use serve::{Oidc, Serve};
pub use service::Service;
pub use ssh::SshHost;
pub use witness::{Keep, Witness};

use crate::{HostPattern, NamedAction, Reach, Scope, path, route::Routes};

#[derive(Debug)]
pub struct Policy {
    pub network: Network,
    pub models: BTreeMap<Role, Model>,
    quarantined: Vec<wildmatch::WildMatch>,
    pub notify: Notify,
    pub timers: Timers,
    pub limits: Limits,
    pub audit: Audit,
    pub serve: Serve,
    pub sandbox: Openings,
    pub scope: Scope,
    /// For models' replies.
    pub sanitizer: Option<Sanitizer>,
    pub credentials: Vec<Arc<Credential>>,
    pub signing_key: Option<Arc<Credential>>,
    services: Vec<Arc<Service>>,
    pub ssh: Vec<Arc<SshHost>>,
    pub mcp: Vec<Arc<McpServer>>,
    pub actions: BTreeMap<String, NamedAction>,
    web: Vec<(HostPattern, Routes)>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Network {
    pub ca_files: Vec<PathBuf>,
    pub resolve: BTreeMap<Host, IpAddr>,
    /// Hosts that may resolve to a private address.
    pub private: Vec<HostPattern>,
    pub proxy: Option<toml::Spanned<String>>,
    /// The vault entry that holds the parent proxy's password.
    pub proxy_secret: Option<String>,
    pub no_proxy: Vec<String>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Timers {
    /// How long a card waits for an answer.
    #[serde(with = "humantime_serde")]
    pub card: Duration,
    /// How long an approval waits for a retry.
    #[serde(with = "humantime_serde")]
    pub approval: Duration,
    #[serde(with = "humantime_serde")]
    pub grant: Duration,
    /// How long a terminal is remembered after the passphrase.
    #[serde(with = "humantime_serde")]
    pub terminal: Duration,
    #[serde(with = "humantime_serde")]
    pub lock: Duration,
    #[serde(with = "humantime_serde")]
    pub lock_in_session: Duration,
    /// How long an MCP call waits for a card before it returns as pending.
    #[serde(with = "humantime_serde")]
    pub mcp_wait: Duration,
    /// How long a claim is remembered.
    #[serde(with = "humantime_serde")]
    pub memory: Duration,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub upload_mib: Option<u64>,
    pub download_mib: Option<u64>,
    /// A body that waits on disk for an answer.
    pub spool_mib: u64,
    /// Cards waiting for one session.
    pub cards: usize,
    pub actions_per_minute: Option<usize>,
    /// More than this pauses a session.
    pub refusals_per_minute: usize,
    /// The writes that one grant covers.
    pub grant_uses: u32,
}

impl Policy {
    /// The hosts of the pack that waits for a secret of this name.
    pub fn pack_awaiting(&self, name: &str) -> Option<&[HostPattern]> {
        self.service(name).filter(|service| service.needs_secret).map(|service| &*service.hosts)
    }

    /// Leaves out the packs that wait for a secret, except these.
    pub fn with_packs(mut self, given: &BTreeSet<String>) -> Self {
        self.services.retain(|service| !service.needs_secret || given.contains(&service.name));
        self
    }

    pub fn credential(&self, name: &str) -> Option<&Arc<Credential>> {
        self.credentials.iter().find(|credential| credential.name == name)
    }

    pub fn service(&self, name: &str) -> Option<&Arc<Service>> {
        self.services.iter().find(|service| service.name == name)
    }

    pub fn services(&self) -> impl Iterator<Item = &Service> {
        self.services.iter().map(Arc::as_ref)
    }

    /// The furthest that a connection to `authority` may go.
    pub fn reach(&self, authority: &Authority) -> Reach {
        let literal =
            matches!(authority.host, Host::Address(_)) || authority.host.loopback().is_some();
        let declared = literal
            && (self.service_at(authority).is_some()
                || self
                    .token_endpoints()
                    .chain(self.witness_urls())
                    .any(|(at, _)| at == *authority));
        if self.network.resolve.contains_key(&authority.host) {
            Reach::Special
        } else if declared || self.network.private.iter().any(|hosts| hosts.covers(authority)) {
            Reach::Private
        } else {
            Reach::Public
        }
    }

    /// Every port that the policy names for HTTP.
    pub fn ports(&self) -> impl Iterator<Item = u16> {
        let hosts = self
            .services()
            .flat_map(Service::all_hosts)
            .chain(self.web.iter().map(|(hosts, _)| hosts));
        hosts.filter_map(|hosts| hosts.port).chain(self.scope.web_ports())
    }

    /// The services that are at an address and port of this machine.
    pub fn loopback_services(&self) -> impl Iterator<Item = (Ipv4Addr, u16)> {
        self.services()
            .flat_map(Service::all_hosts)
            .filter_map(|hosts| Some((hosts.host.loopback()?, hosts.port?)))
    }

    pub(crate) fn is_token_endpoint(
        &self,
        authority: &Authority,
        segments: &path::Segments<'_>,
    ) -> bool {
        is_among(self.token_endpoints(), authority, segments)
    }

    pub(crate) fn is_witness(&self, authority: &Authority, segments: &path::Segments<'_>) -> bool {
        is_among(self.witness_urls(), authority, segments)
    }

    fn token_endpoints(&self) -> impl Iterator<Item = (Authority, &str)> {
        self.credentials.iter().filter_map(|credential| endpoint(credential.token_url()?))
    }

    fn witness_urls(&self) -> impl Iterator<Item = (Authority, &str)> {
        self.audit.witness.iter().filter_map(|witness| endpoint(witness.url()?))
    }

    /// Those of every `[web]` table that names it, with the table's number.
    pub(crate) fn web_routes(
        &self,
        authority: &Authority,
    ) -> impl Iterator<Item = (usize, &Routes)> {
        let tables = self.web.iter().enumerate();
        tables
            .filter(|(_, table)| table.0.binds(authority))
            .map(|(number, table)| (number, &table.1))
    }

    /// Whether traffic to this host never leaves the machine.
    pub(crate) fn is_local(&self, host: &Host) -> bool {
        self.network.resolve.get(host).map_or(host.loopback().is_some(), IpAddr::is_loopback)
    }
}

fn endpoint(url: &http::Uri) -> Option<(Authority, &str)> {
    Some((Authority::parse(url.authority()?.as_str(), Scheme::Https.port()).ok()?, url.path()))
}

fn is_among<'a>(
    mut endpoints: impl Iterator<Item = (Authority, &'a str)>,
    authority: &Authority,
    segments: &path::Segments<'_>,
) -> bool {
    let same = |ours: &str| path::lenient(ours).join("/").eq_ignore_ascii_case(&segments.join("/"));
    endpoints.any(|(at, path)| at == *authority && same(path))
}

impl Default for Timers {
    fn default() -> Self {
        Self {
            card: Duration::from_mins(10),
            approval: Duration::from_mins(5),
            grant: Duration::from_hours(8),
            terminal: Duration::from_mins(15),
            lock: Duration::from_mins(30),
            lock_in_session: Duration::from_hours(12),
            mcp_wait: Duration::from_secs(45),
            memory: Duration::from_hours(90 * 24),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            upload_mib: None,
            download_mib: None,
            spool_mib: 4096,
            cards: 64,
            actions_per_minute: None,
            refusals_per_minute: 300,
            grant_uses: 1000,
        }
    }
}
