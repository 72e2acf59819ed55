//! Built-in service packs: data that says what each route of a service means.

use std::sync::LazyLock;

use serde::Deserialize;

use super::kinds::CredentialTable;
use crate::{HostPattern, inference::Exit, route::Route};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pack {
    pub name: String,
    pub hosts: Vec<HostPattern>,
    #[serde(default)]
    pub login_hosts: Vec<HostPattern>,
    #[serde(default)]
    pub needs_secret: bool,
    #[serde(default)]
    pub signed_only: bool,
    pub credential: CredentialTable,
    #[serde(default)]
    pub plain_fields: Vec<String>,
    #[serde(default)]
    pub issued_fields: Vec<String>,
    pub routes: Vec<Route>,
    #[serde(default)]
    pub exits: Vec<Exit>,
    /// Keys under which a model request holds the agent's own data, which the provider does not act on.
    #[serde(default)]
    pub opaque: Vec<String>,
}

#[expect(clippy::expect_used, reason = "built-in data, which every policy test loads")]
pub static PACKS: LazyLock<Vec<Pack>> = LazyLock::new(|| {
    let texts = [
        include_str!("../../packs/anthropic.toml"),
        include_str!("../../packs/openai.toml"),
        include_str!("../../packs/gemini.toml"),
        include_str!("../../packs/github.toml"),
        include_str!("../../packs/aws.toml"),
    ];
    texts.iter().map(|text| toml::from_str(text).expect("a built-in pack is valid")).collect()
});

pub fn hosts_of_pack(name: &str) -> Vec<String> {
    let packs = PACKS.iter().filter(|pack| pack.name == name);
    packs
        .flat_map(|pack| pack.hosts.iter().chain(&pack.login_hosts))
        .map(ToString::to_string)
        .collect()
}
