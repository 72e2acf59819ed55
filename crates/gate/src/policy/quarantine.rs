//! The models that the gateway itself asks, and the sources that an agent may not read.

use std::fmt;

use esclusa_protocol::{Authority, Scheme, split_port};
use http::uri::PathAndQuery;
use serde::Deserialize;
use toml::Spanned;
use wildmatch::WildMatch;

use super::{
    Policy,
    load::{Fault, fault},
    web_url,
};
use crate::{Meaning, Traffic, Writers};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(remote = "Self", rename_all = "kebab-case")]
pub enum Role {
    /// Reads what strangers wrote, and has no tools.
    Quarantine,
    /// Sees only the task and the tools.
    Planner,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(remote = "Self", rename_all = "kebab-case")]
pub enum Api {
    Anthropic,
    Openai,
}

in_any_case!(Role);
in_any_case!(Api);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelTable {
    api: Spanned<Api>,
    name: String,
    url: Option<Spanned<String>>,
    max_tokens: Option<u32>,
}

#[derive(Clone, Debug)]
pub struct Model {
    pub api: Api,
    pub name: String,
    pub scheme: Scheme,
    pub authority: Authority,
    pub path: PathAndQuery,
    pub max_tokens: u32,
    pub is_providers_own: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct QuarantineTable {
    sources: Vec<Spanned<String>>,
}

impl ModelTable {
    pub(super) fn check(self, policy: &Policy) -> Result<Model, Fault> {
        let (api, is_providers_own) = (*self.api.get_ref(), self.url.is_none());
        let (pack, usual, call) = match api {
            Api::Anthropic => ("anthropic", "https://api.anthropic.com", "messages"),
            Api::Openai => ("openai", "https://api.openai.com", "chat/completions"),
        };
        let url = self.url.unwrap_or_else(|| Spanned::new(self.api.span(), usual.into()));
        let base = url.get_ref().trim().trim_end_matches('/').trim_end_matches("/v1");
        let (scheme, authority, whole) =
            web_url(&format!("{base}/v1/{call}")).map_err(|why| fault(&url, why))?;
        let speaks_it = |service: &&super::Service| {
            service.pack.as_ref().is_some_and(|it| it.name == pack)
                && service.all_hosts().any(|it| it.covers(&authority))
        };
        match (policy.services().find(speaks_it), whole.path_and_query()) {
            (Some(_), Some(path)) => {
                let (name, max_tokens) = (self.name.trim().into(), self.max_tokens.unwrap_or(4096));
                Ok(Model {
                    api,
                    name,
                    scheme,
                    authority,
                    path: path.clone(),
                    max_tokens,
                    is_providers_own,
                })
            }
            _ => Err(fault(
                &url,
                format!(
                    "no service has this host; add one with pack = \"{pack}\" and hosts = [\"{authority}\"]"
                ),
            )),
        }
    }
}

impl QuarantineTable {
    /// A name that is mistyped would leave its source open.
    pub(super) fn check(&self, policy: &Policy) -> Result<Vec<WildMatch>, Fault> {
        let pattern = |entry: &Spanned<String>| {
            let text = entry.get_ref().trim();
            let (name, target) = text.split_once(':').unwrap_or((text, "*"));
            let is_known = ["web", "action"].contains(&name)
                || policy.service(name).is_some()
                || policy.mcp_server(name).is_some()
                || policy.ssh_host(name).is_some();
            let pattern =
                is_known.then(|| WildMatch::new_case_insensitive(&format!("{name}:{target}")));
            pattern
                .ok_or_else(|| fault(entry, "this names no service, host or server of the policy"))
        };
        self.sources.iter().map(pattern).collect()
    }
}

impl Policy {
    /// Whether an agent may have this action's reply only as a handle.
    pub(crate) fn quarantines(&self, meaning: &Meaning) -> bool {
        if self.quarantined.is_empty()
            || meaning.writers == Writers::Owner
            || meaning.traffic != Traffic::Ordinary
        {
            return false;
        }
        let brings_text =
            |method: &str| ["tools/call", "resources/read", "prompts/get"].contains(&method);
        let tool = meaning
            .mcp
            .as_ref()
            .and_then(|it| Some(format!("{}:{}", it.server, it.tool.as_ref()?)));
        let targets = meaning.targets.iter().chain(&meaning.destinations).map(|it| it.as_str());
        meaning.mcp.as_ref().is_none_or(|it| brings_text(&it.method))
            && targets
                .chain(tool.as_deref())
                .flat_map(spellings)
                .any(|name| self.quarantined.iter().any(|it| it.matches(&name)))
    }
}

/// So that `issues/*` covers the list at `issues`, and a host covers its ports and paths.
fn spellings(target: &str) -> impl Iterator<Item = String> {
    let site = target.strip_prefix("web:").and_then(|rest| rest.split('/').next());
    let host = site.and_then(|site| split_port(site).ok()).map(|(host, _)| host.to_string());
    let wider = site.map(str::to_owned).into_iter().chain(host).map(|it| format!("web:{it}"));
    [target.to_owned(), format!("{target}/")].into_iter().chain(wider)
}

impl fmt::Display for Role {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(if *self == Self::Planner { "planner" } else { "quarantine" })
    }
}
