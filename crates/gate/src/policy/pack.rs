//! Service packs: data that says what each route of a service means.

use std::sync::{Arc, OnceLock};

use serde::Deserialize;
use toml::Spanned;

use super::{
    PolicyError,
    declare::routes,
    kinds::CredentialTable,
    load::{Fault, fault, read},
    place::Prefix,
};
use crate::{
    HostPattern,
    graphql::{Graph, Mutations},
    inference::Exit,
    route::{RouteLine, Routes},
};

include!(concat!(env!("OUT_DIR"), "/packs.rs"));

pub struct Pack {
    /// A built-in pack's name, or the file as the policy names it.
    pub name: String,
    pub(crate) head: PackFile,
    /// A built-in pack's routes are read from this when a request first needs them.
    text: &'static str,
    rules: OnceLock<(Routes, Mutations)>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PackFile {
    about: String,
    pub hosts: Vec<HostPattern>,
    pub login_hosts: Vec<HostPattern>,
    pub paths: Vec<Prefix>,
    pub prefixes: Vec<Prefix>,
    automatic: bool,
    pub needs_secret: bool,
    pub signed_only: bool,
    pub any_case: bool,
    pub always_json: bool,
    pub encoded_slashes: bool,
    pub credential: Option<CredentialTable>,
    pub credential_fields: Vec<String>,
    pub plain_fields: Vec<String>,
    pub issued_fields: Vec<String>,
    repository: Option<Spanned<String>>,
    routes: Vec<Spanned<RouteLine>>,
    mutations: Vec<Spanned<RouteLine>>,
    pub graph: Option<Graph>,
    pub exits: Vec<Exit>,
    /// Keys under which a model request holds the agent's own data, which the provider does not act on.
    pub opaque: Vec<String>,
}

/// A file of the `packs` folder.
pub struct BuiltIn {
    pub name: &'static str,
    /// In force with no policy at all.
    pub automatic: bool,
    pub text: &'static str,
    head: &'static str,
    pack: OnceLock<Arc<Pack>>,
}

impl BuiltIn {
    const fn new(
        name: &'static str,
        automatic: bool,
        head: &'static str,
        text: &'static str,
    ) -> Self {
        Self { name, automatic, text, head, pack: OnceLock::new() }
    }

    pub fn all() -> &'static [Self] {
        &BUILT_IN
    }

    pub fn named(name: &str) -> Result<&'static Self, String> {
        BUILT_IN.iter().find(|it| it.name.eq_ignore_ascii_case(name.trim())).ok_or_else(|| {
            let known: Vec<&str> = BUILT_IN.iter().map(|pack| pack.name).collect();
            format!(
                "there is no such pack; use one of {}, or a file as \"./NAME.toml\"",
                known.join(", ")
            )
        })
    }

    #[expect(clippy::expect_used, reason = "built-in data, all of which a test loads")]
    pub fn pack(&self) -> &Arc<Pack> {
        self.pack.get_or_init(|| {
            let head = toml::from_str(self.head).expect("a built-in pack is valid");
            Arc::new(Pack { name: self.name.into(), head, text: self.text, rules: OnceLock::new() })
        })
    }
}

impl Pack {
    pub fn parse(name: &str, text: &str) -> Result<Self, PolicyError> {
        let build = |mut head: PackFile| {
            head.credential.iter().try_for_each(|it| it.check("pack", true).map(drop))?;
            let rules = head.take_rules()?.into();
            Ok(Self { name: name.to_owned(), head, text: "", rules })
        };
        read(text).and_then(build).map_err(|fault| fault.locate(text))
    }

    pub fn is_file(name: &str) -> bool {
        name.contains(['/', '.'])
    }

    pub fn about(&self) -> &str {
        &self.head.about
    }

    pub fn hosts(&self) -> Vec<String> {
        self.head.hosts.iter().chain(&self.head.login_hosts).map(ToString::to_string).collect()
    }

    pub fn count_routes(&self) -> usize {
        self.routes().iter().count()
    }

    pub(crate) fn routes(&self) -> &Routes {
        &self.rules().0
    }

    pub(crate) fn mutations(&self) -> &Mutations {
        &self.rules().1
    }

    #[expect(clippy::expect_used, reason = "built-in data, all of which a test loads")]
    fn rules(&self) -> &(Routes, Mutations) {
        self.rules.get_or_init(|| {
            let rules = read(self.text).and_then(|mut file: PackFile| file.take_rules());
            rules.map_err(|fault| fault.locate(self.text)).expect("a built-in pack is valid")
        })
    }
}

impl PackFile {
    fn take_rules(&mut self) -> Result<(Routes, Mutations), Fault> {
        let mut mutations = Mutations::default();
        for line in std::mem::take(&mut self.mutations) {
            mutations.add(line.get_ref()).map_err(|why| fault(&line, why))?;
        }
        let usual = self.repository.as_ref();
        if let Some(text) = usual.filter(|text| !text.get_ref().contains('{')) {
            return Err(fault(text, "name holes of the routes here, as in \"{owner}/{repo}\""));
        }
        let lines = std::mem::take(&mut self.routes);
        Ok((routes(&lines, true, usual.map(|it| it.get_ref().as_str()))?, mutations))
    }
}

impl std::fmt::Debug for Pack {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.name)
    }
}

/// Where a secret of this name goes with no word from the policy.
pub fn hosts_of_pack(name: &str) -> Vec<String> {
    let packs = BUILT_IN.iter().filter(|it| it.automatic && it.name == name);
    packs.flat_map(|it| it.pack().hosts()).collect()
}
