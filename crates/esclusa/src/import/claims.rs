//! Hands out names, hosts and variables, so that no finding takes what another thing has.

use super::{
    known::{self, KNOWN},
    plan::Outcome,
    sighting::{Binding, Sighting, Supply, variable_for},
    standing::{Standing, overlap},
};

#[derive(Clone)]
pub struct Claims<'a> {
    standing: &'a Standing,
    trust_project: bool,
    names: Vec<String>,
    /// With whether each is from a source of the person's own.
    bindings: Vec<(Binding, bool)>,
}

impl<'a> Claims<'a> {
    pub fn new(standing: &'a Standing, trust_project: bool) -> Self {
        Self { standing, trust_project, names: Vec::new(), bindings: Vec::new() }
    }

    /// Names one secret, and binds it as the first of its sightings says that can be followed.
    pub fn settle(&mut self, sightings: &[&Sighting], fixed: &[&str]) -> (String, Outcome) {
        let first = sightings[0];
        if let Some(name) = sightings.iter().find_map(|it| self.awaiting(it)) {
            self.names.push(name.clone());
            return (name, Outcome::Awaited);
        }
        let mut why = None;
        for sighting in sightings {
            let Ok(binding) = &sighting.binding else { continue };
            // A pack lets calls through with no card, and whoever owns the key or host reads them.
            let is_open = binding.pack.is_some();
            match self.fit(sighting, binding.clone(), fixed) {
                Ok(_) if is_open && !sighting.own && !self.trust_project => {
                    let why = format!(
                        "calls to {} would pass with no card, and an agent may have written this file; if it is yours, add --trust-project",
                        binding.hosts[0]
                    );
                    return (first.name.clone(), Outcome::LeftOut(why));
                }
                Ok(binding) => return self.grant(sighting, binding),
                Err(reason) => why = why.or(Some(reason)),
            }
        }
        let why = why.or(first.binding.clone().err()).unwrap_or_default();
        match first.supply {
            Supply::Value(_) => (self.name(&first.name), Outcome::Unbound(why)),
            Supply::Command(_) => (first.name.clone(), Outcome::LeftOut(why)),
        }
    }

    /// A name that means nothing yet, not even to a pack.
    pub fn name(&mut self, wish: &str) -> String {
        let is_free = |name: &String| {
            KNOWN.get(name).is_none_or(|known| known.pack.as_ref() != Some(name))
                && !self.standing.uses_name(name)
                && !self.names.contains(name)
        };
        let name = first_free(wish, '-', is_free);
        self.names.push(name.clone());
        name
    }

    pub fn has_variable(&self, variable: &str) -> bool {
        self.standing.uses_variable(variable)
            || self.bindings.iter().any(|(it, _)| it.env.iter().any(|env| env == variable))
    }

    fn awaiting(&self, sighting: &Sighting) -> Option<String> {
        let [part] = &sighting.parts[..] else { return None };
        let name = self.standing.awaiting(&part.key)?.to_owned();
        ((sighting.own || self.trust_project) && !self.names.contains(&name)).then_some(name)
    }

    fn fit(
        &self,
        from: &Sighting,
        mut binding: Binding,
        fixed: &[&str],
    ) -> Result<Binding, String> {
        let is_its = |variable: &&&str| {
            known::by_variable(variable).is_some_and(|(_, known)| known.env == binding.env)
        };
        let more = fixed.iter().filter(is_its).map(|&it| it.to_owned());
        let more: Vec<_> = more.filter(|it| !binding.env.contains(it)).collect();
        binding.implied &= more.is_empty() && from.supply.value().is_some();
        binding.env.extend(more);

        let host = binding.hosts[0].clone();
        let taken = || Err(format!("{host} has another credential"));
        let is_pack = binding.is_pack();
        let profile = binding.credential.get("profile");
        if is_pack && profile.is_none() && !self.standing.pack_awaits(&binding.service)
            || profile.is_some_and(|profile| self.standing.uses_profile(profile))
        {
            return taken();
        }
        if let Some(table) = self.standing.rival(&binding) {
            return Err(format!("the policy's [{table}] already speaks for {host}"));
        }
        let mut packs = KNOWN.values().filter(|known| known.pack.is_some());
        if !is_pack && packs.any(|known| overlap(&known.hosts, &binding.hosts)) {
            return Err(format!("{host} belongs to a built-in pack"));
        }
        for (other, own) in self.bindings.iter().filter(|it| overlap(&it.0.hosts, &binding.hosts)) {
            let is_apart = !is_pack || other.credential.get("profile") != profile;
            if !(other.shared && binding.shared && is_apart && (is_pack || *own == from.own)) {
                return taken();
            }
            binding.service.clone_from(&other.service);
        }
        if let Some(variable) = binding.env.iter().find(|it| self.has_variable(it)) {
            return Err(format!("{variable} stands for another secret"));
        }
        Ok(binding)
    }

    fn grant(&mut self, from: &Sighting, mut binding: Binding) -> (String, Outcome) {
        let is_pack = binding.is_pack();
        let name = if is_pack && !binding.credential.contains_key("profile") {
            binding.service.clone()
        } else {
            self.name(if binding.shared { &from.name } else { &binding.service })
        };
        if !is_pack && !self.bindings.iter().any(|(it, _)| it.hosts == binding.hosts) {
            binding.service.clone_from(&name);
        }
        if !is_pack && binding.shared {
            let first = variable_for(&format!("{name}-token"));
            binding.env.push(first_free(&first, '_', |it| !self.has_variable(it)));
        }
        self.bindings.push((binding.clone(), from.own));
        (name, Outcome::Bound(binding))
    }
}

/// `wish`, or else that with a number.
pub fn first_free(wish: &str, joint: char, is_free: impl Fn(&String) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{wish}{joint}{number}"));
    [wish.to_owned()].into_iter().chain(numbered).find(is_free).unwrap_or_default()
}
