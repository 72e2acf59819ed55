//! The logins of GitHub's command line.

use yaml_rust2::{ScanError, Yaml};

use super::Search;
use crate::{
    home::variable,
    import::{
        known,
        sighting::{Binding, Sighting, Supply},
    },
    yaml,
};

const CLOUD: &str = ".ghe.com";
const MOST_VALUES: usize = 100_000;

pub fn search(search: &mut Search) {
    let path = variable("GH_CONFIG_DIR").unwrap_or_else(|| search.config().join("gh"));
    let path = path.join("hosts.yml");
    let Some(text) = search.own_file(&path) else { return };
    let documents = match yaml::load(&text, MOST_VALUES) {
        Ok(documents) => documents,
        Err(error) => {
            let line = error.downcast_ref::<ScanError>().map_or(1, |it| it.marker().line());
            return search.malformed(&path, line);
        }
    };
    let label = search.label(&path);
    let mut hosts: Vec<_> = documents.iter().flat_map(entries).collect();
    hosts.sort_by_key(|(host, _)| *host != "github.com");
    for (host, entry) in hosts {
        search.sightings.extend(logins(&host.to_ascii_lowercase(), entry, &label));
    }
}

fn logins(host: &str, entry: &Yaml, label: &str) -> Vec<Sighting> {
    let is_cloud = host == "github.com" || host.ends_with(CLOUD);
    let service = if is_cloud { "github" } else { "github-enterprise" };
    let token = |entry: &Yaml| {
        let token = entry["oauth_token"].as_str().map(str::trim).filter(|it| !it.is_empty());
        token.map(|token| Supply::Value(token.to_owned().into()))
    };
    let sighting = |user: &str, supply, binding| {
        let origin = format!("{label}: {user} at {host}");
        Sighting::new(origin, &format!("github-{user}"), supply, binding)
    };
    let active = entry["user"].as_str();
    let in_keychain = active.map(|_| Supply::command(&["gh", "auth", "token", "--hostname", host]));
    let supply = token(entry).or_else(|| token(&entry["users"][active?])).or(in_keychain);
    let binding = known::binding(service, Some(host)).map(with_api_host);
    let first = supply.map(|supply| sighting(active.unwrap_or("user"), supply, binding));
    let others = entries(&entry["users"]).filter(|(user, _)| Some(*user) != active);
    let others = others.filter_map(|(user, entry)| {
        Some(sighting(user, token(entry)?, Err("it is not gh's active account".into())))
    });
    first.into_iter().chain(others).collect()
}

/// A tenant of GitHub's cloud has its API on a host of its own.
pub fn with_api_host(mut binding: Binding) -> Binding {
    if let [host] = &binding.hosts[..]
        && host.ends_with(CLOUD)
    {
        let host = host.trim_start_matches("api.");
        binding.hosts = vec![format!("api.{host}"), host.to_owned()];
    }
    binding
}

fn entries(map: &Yaml) -> impl Iterator<Item = (&str, &Yaml)> {
    map.as_hash().into_iter().flatten().filter_map(|(key, value)| Some((key.as_str()?, value)))
}
