//! Where the tokens of well-known services go.

use std::{collections::BTreeMap, sync::LazyLock};

use esclusa_protocol::{Authority, Host};
use http::Uri;
use serde::Deserialize;
use toml::Table;

use super::sighting::{Binding, slug};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Known {
    pub pack: Option<String>,
    pub env: Vec<String>,
    pub also: Vec<String>,
    pub base: Vec<String>,
    pub hosts: Vec<String>,
    pub shape: Option<String>,
    credential: Option<Table>,
}

#[expect(clippy::expect_used, reason = "built-in data, which every import test loads")]
pub static KNOWN: LazyLock<BTreeMap<String, Known>> = LazyLock::new(|| {
    let mut all: BTreeMap<String, Known> =
        toml::from_str(include_str!("services.toml")).expect("valid built-in data");
    for (name, known) in &mut all {
        known.hosts.extend(esclusa_gate::policy::hosts_of_pack(name));
    }
    all
});

pub fn by_variable(variable: &str) -> Option<(&'static str, &'static Known)> {
    let uses = |known: &Known| known.env.iter().chain(&known.also).any(|it| it == variable);
    KNOWN.iter().find(|(_, known)| uses(known)).map(|(name, known)| (name.as_str(), known))
}

/// The binding of the service `name`, at its usual hosts or at `base`. The error says why not.
pub fn binding(name: &str, base: Option<&str>) -> Result<Binding, String> {
    let known = &KNOWN[name];
    let mut binding = Binding {
        service: name.to_owned(),
        pack: known.pack.clone(),
        hosts: known.hosts.clone(),
        usual: true,
        implied: known.pack.is_some(),
        shared: false,
        env: known.env.clone(),
        credential: known.credential.clone().unwrap_or_else(|| toml::toml! { kind = "bearer" }),
    };
    if let Some(host) = base.map(host_of).transpose()?.filter(|it| !known.hosts.contains(it)) {
        (binding.usual, binding.implied) = (false, false);
        binding.service = slug(&host);
        binding.hosts = vec![host];
    }
    if binding.hosts.is_empty() {
        return Err("nothing says which host it is for".into());
    }
    Ok(binding)
}

/// The host of a URL or a bare name, as a policy writes it.
pub fn host_of(url: &str) -> Result<String, String> {
    let unclear = || "its server's address is not a plain URL".to_owned();
    let url = url.trim();
    let url = if url.contains("://") { url.to_owned() } else { format!("https://{url}") };
    let url: Uri = url.parse().map_err(|_| unclear())?;
    if url.scheme_str() != Some("https") {
        return Err("its server does not use TLS".into());
    }
    let authority = url.authority().ok_or_else(unclear)?.as_str();
    let authority = Authority::parse(authority, 443).map_err(|_| unclear())?;
    // Naming such a host in a service would also open the way to a private address.
    if !matches!(authority.host, Host::Name(_)) || authority.host.loopback().is_some() {
        return Err("its server is on this machine or has only an address".into());
    }
    Ok(if authority.port == 443 { authority.host.to_string() } else { authority.to_string() })
}
