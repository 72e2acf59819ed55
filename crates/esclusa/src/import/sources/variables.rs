//! Secrets among variables: the environment's, a `.env` file's or an MCP server's.

use std::collections::BTreeMap;

use super::aws;
use crate::import::{
    known::{self, Known},
    secrecy::{secret_in, shape_of},
    sighting::{Binding, Part, Sighting, Supply},
};

pub type Variables = BTreeMap<String, String>;

/// A base URL counts if it stands beside the key, or in the person's own `environment`.
pub fn read(variables: &Variables, environment: &Variables, label: &str) -> Vec<Sighting> {
    let setting = |name: &str| value(variables, name).or_else(|| value(environment, name));
    let keys = aws::in_variables(variables, &setting, label);
    let is_used = |name: &str| keys.iter().flat_map(|it| &it.parts).any(|part| part.key == name);
    let mut found = Vec::new();
    for (name, value) in variables.iter().filter(|(name, _)| !is_used(name)) {
        let value = value.trim();
        let Some(secret) = secret_in(name, value) else { continue };
        let binding = match known::by_variable(name).filter(|(service, _)| *service != "aws") {
            Some((service, known)) => bind(service, known, value, &setting),
            None => Err("esclusa does not know its service".into()),
        };
        let supply = Supply::Value(value.to_owned().into());
        let mut sighting = Sighting::new(format!("{label}: {name}"), name, supply, binding);
        sighting.parts.push(Part::new(name, secret));
        found.push(sighting);
    }
    // As its own clients do, prefer the service's first variable.
    found.sort_by_key(|it| {
        let rank = |binding: &Binding| binding.env.iter().position(|env| *env == it.parts[0].key);
        it.binding.as_ref().ok().and_then(rank).unwrap_or(usize::MAX)
    });
    keys.into_iter().chain(found).collect()
}

pub fn value<'a>(variables: &'a Variables, name: &str) -> Option<&'a str> {
    variables.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
}

fn bind<'a>(
    service: &str,
    known: &Known,
    value: &str,
    setting: &impl Fn(&str) -> Option<&'a str>,
) -> Result<Binding, String> {
    let mut base = known.base.iter().find_map(|name| setting(name));
    // gh uses this variable for its cloud's other hosts too.
    if service == "github" {
        base = base.or(setting("GH_HOST").filter(|host| host.ends_with(".ghe.com")));
    }
    let binding = known::binding(service, base)?;
    match shape_of(value) {
        Some(shape) if binding.usual && known.shape.as_deref() != Some(shape) => {
            Err(format!("it looks like {shape}, which is not for {service}"))
        }
        _ => Ok(super::gh::with_api_host(binding)),
    }
}
