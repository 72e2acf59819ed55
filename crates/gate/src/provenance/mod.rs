//! Where an action's values came from. This only ever tightens a verdict: a model can re-encode
//! anything, so matching text is evidence and scope is what keeps a session safe.

mod memory;
mod outgoing;
mod search;
mod source;
mod text;

use esclusa_protocol::{Action, Authority, Class, Scheme, Target, record::Carrying};
pub use memory::{Flow, Memory};
pub use search::Origin;
use search::Sought;
pub use source::Source;
pub use text::readable;

use crate::{Meaning, Policy, Traffic};

/// A shorter name is found in any text.
const SHORTEST_NAME: usize = 4;

#[derive(Clone, Debug, Default)]
pub struct Provenance {
    pub origins: Vec<Origin>,
    /// The other private repositories that the session has read; `*` stands for any.
    pub repositories: Vec<String>,
    /// What a yes settles for the rest of the session.
    pub flows: Vec<Flow>,
    /// Why a write asks even if its target is in scope.
    pub doubt: Option<&'static str>,
    /// It was a read of something public, until it was found to carry private text.
    was_observing: bool,
}

impl Provenance {
    pub fn is_empty(&self) -> bool {
        self.origins.is_empty() && self.repositories.is_empty()
    }
}

pub(crate) fn applies(action: &Action, meaning: &Meaning) -> bool {
    meaning.traffic == Traffic::Ordinary
        && matches!(action, Action::Http(_) | Action::Ssh(_) | Action::Mcp(_))
}

/// Whether a read has enough text in it to carry a phrase. Most have none, and cost nothing more.
pub(crate) fn may_carry(action: &Action) -> bool {
    let is_bare = |request: &esclusa_protocol::HttpRequest| {
        request.body.is_empty() && !request.path.as_str().contains(['%', '+'])
    };
    !action.http().is_some_and(is_bare)
}

impl Meaning {
    /// A read that carries private text to another service is a disclosure.
    pub(crate) fn weigh_read(&mut self, action: &Action, memory: &Memory) {
        let text = outgoing::text_of(action);
        let own =
            self.targets.first().map(source::service_of).filter(|_| self.destinations.is_empty());
        let is_foreign =
            |it: &Source| it.is_private && Some(&*it.service) != own && !memory.is_public(it);
        let mut origins = Sought::phrases_of(&text).origins(memory, is_foreign);
        if origins.is_empty() {
            return;
        }
        origins.iter_mut().for_each(|origin| origin.kind = Carrying::PrivateText);
        if let (Some(request), Some("web")) = (action.http(), own) {
            // The bare site would name the scope for reading it.
            self.targets =
                vec![Target::new("web", &format!("{}/", request.authority.site(Scheme::Https)))];
        }
        (self.provenance.origins, self.provenance.was_observing) =
            (origins, self.class == Class::Observe);
        (self.class, self.why) =
            (Class::Disclose, Some("this read carries private text to another service"));
    }

    /// For a write, and for anything that a person will be asked about.
    pub(crate) fn trace(&mut self, action: &Action, policy: &Policy, memory: &Memory) {
        let (text, own) =
            (outgoing::text_of(action), source::places_of(action, self, &memory.workspace));
        let mut sought = Sought::phrases_of(&text);
        sought.add_places(|host| {
            Authority::parse(host, Scheme::Https.port())
                .is_ok_and(|site| policy.service_at(&site).is_some())
        });
        let names = self
            .targets
            .iter()
            .chain(&self.destinations)
            .filter_map(|it| it.as_str().split_once(':'));
        for (service, name) in names.filter(|(_, name)| name.len() >= SHORTEST_NAME) {
            sought.add_name(if service == "web" {
                name.split([':', '/']).next().unwrap_or(name)
            } else {
                name
            });
        }
        let mut origins = sought.origins(memory, |source| source.is_untrusted);
        origins.retain(|origin| {
            self.provenance.origins.iter().all(|known| known.value != origin.value)
        });

        let (mut doubt, mut flows, mut repositories) = (None, Vec::new(), Vec::new());
        let mut is_new = |from: &str| {
            let flows_from =
                self.targets.iter().map(|to| Flow { from: from.into(), to: to.clone() });
            let before = flows.len();
            flows.extend(flows_from.filter(|flow| !memory.cleared.contains(flow)));
            flows.len() > before
        };
        if !self.class.is_read() {
            let foreign = || origins.iter().filter(|it| !own.contains(&it.source.place));
            // An edit that moves text within its server shows it to nobody new.
            let within = source::whole_server(self).filter(|_| self.class == Class::Mutate);
            for origin in foreign().filter(|it| it.kind == Carrying::Quotation) {
                if within.as_ref() != Some(&origin.source.place) && is_new(&origin.source.place) {
                    doubt = Some(match origin.source.is_workspace() {
                        true => "this write quotes the workspace to somewhere else",
                        false => "this write quotes untrusted content from another source",
                    });
                }
            }
            for name in
                memory.private.iter().filter(|name| !own.contains(&source::repository(name)))
            {
                if is_new(&format!("private {name}")) {
                    doubt = Some("this session has read another repository, which may be private");
                    repositories.push(name.clone());
                }
            }
            if foreign().any(|it| it.kind == Carrying::Link) {
                doubt = Some("this write carries a link that first appeared in untrusted content");
            }
        }
        let known = &mut self.provenance;
        known.origins.extend(origins);
        (known.doubt, known.flows, known.repositories) = (doubt, flows, repositories);
    }
}
