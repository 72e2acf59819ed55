//! One place in which a secret was seen, and what that place says about it.

use std::rc::Rc;

use toml::Table;

use super::sources::mcp::Settings;
use crate::input::Hidden;

pub struct Sighting {
    pub origin: String,
    /// False for a file of the workspace, which an agent may have written.
    pub own: bool,
    /// What to call it if it stays unbound.
    pub name: String,
    pub supply: Supply,
    /// Or why there is none.
    pub binding: Result<Binding, String>,
    /// The variables or header that hold it. The first is the one that must not be read.
    pub parts: Vec<Part>,
    /// Set if the agent can read it there.
    pub place: Option<Place>,
    pub remark: Option<String>,
}

#[derive(Clone, PartialEq)]
pub enum Supply {
    Value(Hidden),
    Command(Vec<String>),
}

#[derive(Clone)]
pub struct Part {
    pub key: String,
    pub text: Hidden,
}

#[derive(Clone)]
pub struct Place {
    pub file: Rc<Settings>,
    /// The keys that lead to the server's variables or headers.
    pub table: Vec<String>,
}

#[derive(Clone)]
pub struct Binding {
    pub service: String,
    pub pack: Option<String>,
    pub hosts: Vec<String>,
    /// These are the service's usual hosts, and not ones that a source named.
    pub usual: bool,
    /// The pack says all of this, so the secret alone is enough.
    pub implied: bool,
    /// Its service can take several credentials, which their placeholders tell apart.
    pub shared: bool,
    pub env: Vec<String>,
    pub credential: Table,
}

impl Sighting {
    pub fn new(
        origin: String,
        name: &str,
        supply: Supply,
        binding: Result<Binding, String>,
    ) -> Self {
        let (name, parts) = (slug(name), Vec::new());
        Self { origin, own: true, name, supply, binding, parts, place: None, remark: None }
    }

    /// The text that gives the secret away.
    pub fn telltale(&self) -> Option<&str> {
        self.parts.first().map(|part| part.text.as_str()).or(self.supply.value())
    }
}

impl Binding {
    /// Whether it is for a pack, at that pack's own hosts.
    pub fn is_pack(&self) -> bool {
        self.usual && self.pack.is_some()
    }
}

impl Supply {
    pub fn value(&self) -> Option<&str> {
        if let Self::Value(value) = self { Some(value) } else { None }
    }

    pub fn command(words: &[&str]) -> Self {
        Self::Command(words.iter().map(|&word| word.to_owned()).collect())
    }
}

impl Part {
    pub fn new(key: &str, text: &str) -> Self {
        Self { key: key.to_owned(), text: text.to_owned().into() }
    }
}

/// A name for a secret or a service, with room left for a number.
pub fn slug(text: &str) -> String {
    let words = text.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    let mut name = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    name.truncate(56);
    if name.is_empty() { "secret".into() } else { name }
}

pub fn variable_for(name: &str) -> String {
    slug(name).replace('-', "_").to_ascii_uppercase()
}
