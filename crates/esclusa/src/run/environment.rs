//! The agent's environment, built from nothing: any variable outside may hold a secret.

use std::{collections::BTreeMap, env, ffi::OsString, net::SocketAddrV4, path::Path};

use esclusa_protocol::control::{Plan, Role};

use super::{profile::Profile, trust};

const LOCAL: &str = "localhost,127.0.0.1,127.0.0.0/8,::1,0.0.0.0";

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

pub fn build(plan: &Plan, profile: &Profile, home: &Path) -> Vec<(OsString, OsString)> {
    let has_login = |value: &OsString| {
        value.to_string_lossy().split_once("://").is_some_and(|(_, rest)| rest.contains('@'))
    };
    let passed = env::vars_os().filter(|(name, value)| {
        name.to_str().is_some_and(|name| profile.passes(name)) && !has_login(value)
    });
    let mut inside: BTreeMap<OsString, OsString> = passed.collect();
    let mut set = |name: &str, value: OsString| inside.insert(name.into(), value);

    for (name, value) in &profile.set {
        set(name, value.into());
    }
    let mut path = OsString::from(format!("{}:", esclusa_sandbox::BIN));
    path.push(env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into()));
    set("PATH", path);
    set("HOME", home.into());
    set("ESCLUSA_SESSION", (&plan.session).into());
    for (name, value) in trust::VARIABLES {
        set(name, value.into());
    }
    for proxy in plan
        .listeners
        .iter()
        .filter(|listener| matches!(listener.role, Role::Proxy))
        .map(|listener| listener.address)
    {
        for name in ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"] {
            set(name, format!("http://{proxy}").into());
        }
        set("JAVA_TOOL_OPTIONS", java_options(proxy, home).into());
    }
    for name in ["NO_PROXY", "no_proxy"] {
        set(name, format!("{LOCAL},{}", host_name()).into());
    }
    for (name, value) in super::ssh::signing_variables(plan) {
        set(&name, value.into());
    }
    for entry in &plan.openings.env {
        let (name, value) =
            entry.split_once('=').map_or((entry.as_str(), env::var_os(entry)), |(name, value)| {
                (name, Some(value.into()))
            });
        value.and_then(|value| set(name, value));
    }
    // Last, so that nothing can put the real value in a placeholder's place.
    for (name, placeholder) in &plan.placeholders {
        set(name, placeholder.into());
        profile.also.get(name).and_then(|second| set(second, placeholder.into()));
    }
    inside.into_iter().collect()
}

/// Java reads none of the usual variables, not even `HOME`.
fn java_options(proxy: SocketAddrV4, home: &Path) -> String {
    let (address, port) = (proxy.ip(), proxy.port());
    let mut options = format!("-Djavax.net.ssl.trustStore={}", trust::JAVA_STORE);
    for scheme in ["http", "https"] {
        options += &format!(" -D{scheme}.proxyHost={address} -D{scheme}.proxyPort={port}");
    }
    // An unmatched quote would keep every JVM from starting.
    if let Some(home) = home.to_str().filter(|home| !home.contains('"')) {
        options += &format!(" -Duser.home=\"{home}\"");
    }
    options
}
