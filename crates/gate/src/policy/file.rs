//! A policy file as it is written. Spans are kept so that an error can point at its line.

use std::collections::BTreeMap;

use esclusa_protocol::control::Openings;
use serde::Deserialize;
use toml::Spanned;

use super::{
    Audit, Limits, Network, Notify, Role, Serve, Timers,
    kinds::CredentialTable,
    mcp::McpTable,
    place::Prefix,
    quarantine::{ModelTable, QuarantineTable},
    ssh::SshTable,
};
use crate::{HostPattern, NamedAction, route::RouteLine};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PolicyFile {
    pub version: Option<Spanned<u32>>,
    pub network: Network,
    pub notify: Notify,
    pub model: BTreeMap<Role, ModelTable>,
    pub quarantine: QuarantineTable,
    pub timers: Timers,
    pub limits: Limits,
    pub audit: Audit,
    pub serve: Serve,
    pub sandbox: Openings,
    pub scope: ScopeTable,
    pub credential: BTreeMap<Spanned<String>, CredentialTable>,
    pub service: BTreeMap<Spanned<String>, ServiceTable>,
    pub web: BTreeMap<HostPattern, WebTable>,
    pub ssh: BTreeMap<Spanned<String>, SshTable>,
    pub git: GitTable,
    pub sanitize: SanitizeTable,
    pub mcp: BTreeMap<Spanned<String>, McpTable>,
    pub action: BTreeMap<Spanned<String>, NamedAction>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GitTable {
    pub signing_key: Option<Spanned<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SanitizeTable {
    pub replies: bool,
    pub allow: Vec<Spanned<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProjectFile {
    pub sandbox: Openings,
    pub scope: ScopeTable,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ScopeTable {
    pub allow: Vec<Spanned<String>>,
}

#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "write a string, or a list of strings")]
pub enum OneOrMore {
    One(String),
    More(Vec<String>),
}

impl OneOrMore {
    pub fn list(&self) -> Vec<String> {
        let all = match self {
            Self::One(only) => std::slice::from_ref(only),
            Self::More(all) => all,
        };
        all.iter().map(|text| text.trim().to_owned()).collect()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServiceTable {
    pub pack: Option<Spanned<String>>,
    pub hosts: Option<Vec<Spanned<String>>>,
    pub base: Option<Prefix>,
    pub login_hosts: Option<Vec<HostPattern>>,
    pub credential: Option<Spanned<OneOrMore>>,
    pub routes: Vec<Spanned<RouteLine>>,
    pub credential_fields: Vec<String>,
    pub plain_fields: Vec<String>,
    pub issued_fields: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WebTable {
    pub routes: Vec<Spanned<RouteLine>>,
}
