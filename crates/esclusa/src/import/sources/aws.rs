//! AWS keys, in profiles and in variables.

use std::{collections::BTreeMap, path::Path};

use ini::{Ini, ParseOption};

use super::{
    Search,
    variables::{Variables, value},
};
use crate::{
    home::variable,
    import::{
        known,
        secrecy::is_random,
        sighting::{Binding, Part, Sighting, Supply},
    },
};

/// A profile with one of these gets its keys from somewhere else, for a short time.
const INDIRECT: [&str; 4] = ["ROLE_ARN", "SSO_SESSION", "SSO_START_URL", "LOGIN_SESSION"];
const ID: &str = "AWS_ACCESS_KEY_ID";
const SECRET: &str = "AWS_SECRET_ACCESS_KEY";
const TOKEN: &str = "AWS_SESSION_TOKEN";

pub fn search(search: &mut Search) {
    let file = |name, usual| variable(name).unwrap_or_else(|| search.home.join(usual));
    let config = file("AWS_CONFIG_FILE", ".aws/config");
    let credentials = file("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials");
    let mut profiles: BTreeMap<String, (&Path, Variables)> = BTreeMap::new();
    for path in [&config, &credentials] {
        for (section, settings) in sections(search, path) {
            let name = match section.strip_prefix("profile ") {
                Some(name) if *path == config => name.trim().trim_matches(['"', '\'']),
                _ if *path == credentials || section == "default" => &section,
                _ => continue,
            };
            let profile = profiles.entry(name.to_owned()).or_insert((path, Variables::new()));
            if settings.contains_key(SECRET) {
                profile.0 = path;
            }
            profile.1.extend(settings);
        }
    }
    let mut profiles: Vec<_> = profiles.into_iter().collect();
    profiles.sort_by_key(|(name, _)| name != "default");
    for (name, (path, settings)) in profiles {
        let origin = format!("{}: profile {name}", search.label(path));
        search.sightings.extend(in_profile(&name, &settings, &search.environment, origin));
    }
}

/// With keys in upper case, as variables have them.
fn sections(search: &mut Search, path: &Path) -> Vec<(String, Variables)> {
    let text = search.own_file(path).unwrap_or_default();
    let lines: Vec<_> = text.lines().map(str::trim).collect();
    let plain = ParseOption { enabled_quote: false, enabled_escape: false, ..Default::default() };
    let parsed = Ini::load_from_str_opt(&lines.join("\n"), plain);
    let ini = parsed.inspect_err(|error| search.malformed(path, error.line)).unwrap_or_default();
    let sections = ini.iter().filter_map(|(name, settings)| {
        let settings = settings.iter().map(|(key, value)| (key.to_uppercase(), value.to_owned()));
        Some((name?.to_owned(), settings.collect()))
    });
    sections.collect()
}

fn in_profile(
    name: &str,
    settings: &Variables,
    environment: &Variables,
    origin: String,
) -> Option<Sighting> {
    let has = |key| value(settings, key).is_some();
    let elsewhere =
        has("ENDPOINT_URL") || has("SERVICES") || value(environment, "AWS_ENDPOINT_URL").is_some();
    let binding = bind(value(settings, "REGION"), elsewhere).map(|mut binding| {
        if name != "default" {
            (binding.implied, binding.env) = (false, Vec::new());
            binding.credential.insert("profile".into(), name.into());
        }
        binding
    });
    let secret = format!("aws-{name}");
    if INDIRECT.into_iter().any(has) || has("CREDENTIAL_PROCESS") && !has(SECRET) {
        let command = ["aws", "configure", "export-credentials", "--profile", name];
        return Some(Sighting::new(origin, &secret, Supply::command(&command), binding));
    }
    keys(settings, origin, &secret, binding)
}

pub fn in_variables<'a>(
    variables: &Variables,
    setting: &impl Fn(&str) -> Option<&'a str>,
    label: &str,
) -> Option<Sighting> {
    let endpoints = ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT"];
    let elsewhere = endpoints.iter().any(|name| setting(name).is_some());
    let binding = bind(setting("AWS_REGION").or(setting("AWS_DEFAULT_REGION")), elsewhere);
    keys(variables, format!("{label}: {SECRET}"), "aws-keys", binding)
}

fn keys(
    settings: &Variables,
    origin: String,
    name: &str,
    binding: Result<Binding, String>,
) -> Option<Sighting> {
    let (id, token) = (value(settings, ID)?, value(settings, TOKEN));
    let secret = value(settings, SECRET).filter(|secret| is_random(secret))?;
    let whole = [id, secret].into_iter().chain(token).collect::<Vec<_>>().join(":");
    let is_amazons = id.starts_with("AKIA") || id.starts_with("ASIA");
    let binding = if is_amazons { binding } else { Err("its key is not one of AWS".into()) };
    let mut sighting = Sighting::new(origin, name, Supply::Value(whole.into()), binding);
    sighting.parts = vec![Part::new(SECRET, secret), Part::new(ID, id)];
    sighting.parts.extend(token.map(|token| Part::new(TOKEN, token)));
    sighting.remark = token.map(|_| "it expires; `esclusa secret rotate` replaces it".into());
    Some(sighting)
}

fn bind(region: Option<&str>, elsewhere: bool) -> Result<Binding, String> {
    if elsewhere {
        return Err("it is set up for another endpoint than AWS".into());
    }
    let mut binding = Binding { shared: true, ..known::binding("aws", None)? };
    let is_region = |it: &&str| it.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    if let Some(region) = region.filter(is_region) {
        binding.implied = false;
        binding.credential.insert("region".into(), region.into());
    }
    Ok(binding)
}
