//! Repositories, each named as `service:owner/name`, since two forges may have the same name.

use esclusa_protocol::{Action, Host};
use http::Method;
use serde::Deserialize;

use super::source::service_of;
use crate::{Meaning, Policy};

/// How GitHub, Gitea and GitLab describe a repository.
#[derive(Deserialize)]
struct Description {
    #[serde(alias = "path_with_namespace")]
    full_name: String,
    private: Option<bool>,
    internal: Option<bool>,
    visibility: Option<String>,
}

impl Policy {
    /// Each name by which actions may reach a remote, given as `host/owner/name`.
    pub fn repositories_at(&self, remote: &str) -> Vec<String> {
        let Some((dialled, name)) = remote.split_once('/') else { return Vec::new() };
        let alias = self.ssh_host(dialled).map(|it| it.account.address.host.clone());
        let Some(host) = alias.or_else(|| dialled.parse::<Host>().ok()) else { return Vec::new() };
        let accounts =
            self.ssh.iter().filter(|it| it.account.address.host == host).map(|it| &it.account.name);
        let services =
            self.services().filter(|it| it.all_hosts().any(|hosts| hosts.covers_host(&host)));
        let named =
            accounts.chain(services.map(|it| &it.name)).map(|service| format!("{service}:{name}"));
        named.chain([format!("web:{host}/{name}")]).collect()
    }
}

pub fn of(action: &Action, meaning: &Meaning) -> Vec<String> {
    let service = meaning.targets.first().map(service_of).unwrap_or_default();
    let name = |name: &String| match action.http().filter(|_| meaning.service.is_none()) {
        Some(request) => format!("web:{}/{name}", request.authority.host),
        None => format!("{}:{name}", meaning.service.as_ref().map_or(service, |it| &it.name)),
    };
    meaning.repositories.iter().map(name).collect()
}

/// Whether the reply will be a repository's own description. A file in it may have the same name.
pub fn is_described(action: &Action, meaning: &Meaning) -> bool {
    let ([name], Some(request)) = (&meaning.repositories[..], action.http()) else { return false };
    let path = request.path.path().to_ascii_lowercase().replace("%2f", "/");
    request.method == Method::GET && path.ends_with(name) && path.matches(name).count() == 1
}

pub fn says_public(reply: &str, repository: &str) -> bool {
    serde_json::from_str(reply).is_ok_and(|it: Description| {
        let is_open = it.private == Some(false) && it.internal != Some(true);
        repository.ends_with(&format!(":{}", it.full_name.to_lowercase()))
            && it.visibility.map_or(is_open, |it| it == "public")
    })
}
