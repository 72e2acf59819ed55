//! When what an action carries makes it ask.

use esclusa_protocol::{Action, Authority, Class, Scheme, Target, record::Carrying};

use super::{Flow, Memory, Origin, Source, outgoing, search::Sought, source};
use crate::{Meaning, Policy};

/// A shorter name is found in any text.
const SHORTEST_NAME: usize = 4;
/// Leaves out `main`, `/tmp` and their like.
const SHORTEST_AIM: usize = 10;
const MOST_SHOWN: usize = 8;

impl Meaning {
    /// A read that carries private text to another service is a disclosure.
    pub(crate) fn weigh_read(&mut self, action: &Action, filled: &[Origin], memory: &Memory) {
        if !memory.has_private {
            return;
        }
        let text = outgoing::text_of(action);
        let service =
            self.targets.first().map(source::service_of).filter(|_| self.destinations.is_empty());
        let own = source::places_of(action, self, &memory.workspace);
        let is_foreign = |it: &Source| {
            it.is_private
                && Some(&*it.service) != service
                && !own.contains(&it.place)
                && !memory.is_public(it)
        };
        let mut origins = Sought::phrases_of(&text).origins(memory, is_foreign);
        origins.extend(filled.iter().filter(|it| is_foreign(&it.source)).cloned());
        if origins.is_empty() {
            return;
        }
        origins.iter_mut().for_each(|origin| origin.kind = Carrying::PrivateText);
        if let (Some(request), Some("web")) = (action.http(), service) {
            // The bare site would name the scope for reading it.
            self.targets =
                vec![Target::new("web", &format!("{}/", request.authority.site(Scheme::Https)))];
        }
        (self.provenance.origins, self.provenance.read_as) = (origins, Some(self.class));
        (self.class, self.why) =
            (Class::Disclose, Some("this read carries private text to another service"));
    }

    /// For a write, and for anything that a person will be asked about.
    pub(crate) fn trace(
        &mut self,
        action: &Action,
        filled: &[Origin],
        policy: &Policy,
        memory: &Memory,
    ) {
        if !memory.has_untrusted && memory.private.is_empty() && memory.gap.is_none() {
            return;
        }
        let own = source::places_of(action, self, &memory.workspace);
        let mut origins = std::mem::take(&mut self.provenance.origins);
        for origin in filled
            .iter()
            .filter(|it| it.source.is_untrusted)
            .cloned()
            .chain(self.origins(action, policy, memory))
        {
            let is_known =
                |known: &Origin| known.value == origin.value && origin.kind != Carrying::Link;
            if !origins.iter().any(is_known) {
                origins.push(origin);
            }
        }

        // Those that make it ask come first, since a card shows only so many.
        let doubt = |origin: &Origin| self.doubt_of(origin, &own, memory);
        origins.sort_by_key(|origin| {
            (
                doubt(origin).is_none() && origin.kind != Carrying::PrivateText,
                origin.kind != Carrying::Link,
            )
        });
        let more = origins.len().saturating_sub(MOST_SHOWN);
        origins.truncate(MOST_SHOWN);
        let quoted =
            origins.iter().filter(|it| it.kind == Carrying::Quotation && doubt(it).is_some());
        let mut flows: Vec<Flow> =
            quoted.flat_map(|it| self.new_flows(it.source.place.clone(), memory)).collect();

        let mut repositories = Vec::new();
        for name in memory
            .private
            .iter()
            .filter(|name| !self.class.is_read() && !own.contains(&source::repository(name)))
        {
            let new = self.new_flows(format!("private {name}"), memory);
            repositories.extend((!new.is_empty()).then(|| name.clone()));
            flows.extend(new);
        }
        // A claim can steer a write without a word of it showing there.
        let mut claims = Vec::new();
        for id in memory.unreviewed.iter().filter(|_| !self.class.is_read()) {
            let new = self.new_flows(format!("the claim {id}"), memory);
            claims.extend((!new.is_empty()).then(|| id.clone()));
            flows.extend(new);
        }
        let gap = memory.gap.filter(|_| !self.class.is_read());
        let unseen =
            gap.map(|gap| self.new_flows(format!("gap {gap}"), memory)).unwrap_or_default();
        let elsewhere = (!unseen.is_empty()).then_some(
            "what this session read at another replica, or before a restart, is not known here",
        );
        flows.extend(unseen);
        let recalled = (!claims.is_empty())
            .then_some("this session has recalled claims that nobody has reviewed");
        let across = (!repositories.is_empty())
            .then_some("this session has read another repository, which may be private");
        let doubt = origins.first().and_then(doubt).or(across).or(recalled).or(elsewhere);
        let known = &mut self.provenance;
        known.claims = claims;
        (known.origins, known.more, known.doubt, known.flows, known.repositories) =
            (origins, more, doubt, flows, repositories);
    }

    /// For a question about an action that carries nothing of a stranger's: its URL, its branch or a
    /// path in its command may still be one's.
    pub(crate) fn trace_aim(&mut self, action: &Action, memory: &Memory) {
        let url = action.http().map(|it| it.site().to_string() + it.path.path());
        let branches = self.targets.iter().filter(|_| outgoing::is_code(action));
        let branches = branches.filter_map(|it| Some(it.as_str().split_once('@')?.1));
        let words = action.ssh().into_iter().flat_map(|it| it.subject().split_whitespace());
        let paths = words.map(|it| it.trim_matches(['"', '\''])).filter(|it| it.contains('/'));
        let mut sought = Sought::default();
        let aims = url.as_deref().into_iter().chain(branches).chain(paths);
        aims.filter(|it| it.len() >= SHORTEST_AIM)
            .take(MOST_SHOWN)
            .for_each(|it| sought.add_name(it));
        let own = source::places_of(action, self, &memory.workspace);
        self.provenance.origins =
            sought.origins(memory, |it| it.is_untrusted && !own.contains(&it.place));
    }

    /// For a question about a model request, which names the addresses that its provider would call.
    pub(crate) fn trace_exits(&mut self, memory: &Memory) {
        let mut sought = Sought::default();
        let urls = self.targets.iter().filter_map(|it| Some(it.as_str().split_once("://")?.1));
        urls.filter_map(|url| url.split([':', '/', '?']).next())
            .filter(|host| host.len() >= SHORTEST_NAME)
            .take(MOST_SHOWN)
            .for_each(|host| sought.add_name(host));
        self.provenance.origins = sought.origins(memory, |it| it.is_untrusted);
    }

    fn origins(&self, action: &Action, policy: &Policy, memory: &Memory) -> Vec<Origin> {
        let text = outgoing::text_of(action);
        let mut sought = Sought::phrases_of(&text);
        sought.add_places(outgoing::is_code(action), |host| {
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
        sought.origins(memory, |source| source.is_untrusted)
    }

    fn doubt_of(
        &self,
        Origin { kind, source, .. }: &Origin,
        own: &[String],
        memory: &Memory,
    ) -> Option<&'static str> {
        // An edit that moves text within its server shows it to nobody new.
        let stays_within = || {
            self.class == Class::Mutate
                && source::whole_server(self).as_ref() == Some(&source.place)
        };
        match kind {
            _ if self.class.is_read() || own.contains(&source.place) => None,
            Carrying::Link => {
                Some("this write carries a link that first appeared in untrusted content")
            }
            Carrying::Quotation
                if stays_within() || self.new_flows(source.place.clone(), memory).is_empty() =>
            {
                None
            }
            Carrying::Quotation if source.is_workspace() => {
                Some("this write quotes the workspace to somewhere else")
            }
            Carrying::Quotation => Some("this write quotes untrusted content from another source"),
            _ => None,
        }
    }

    fn new_flows(&self, from: String, memory: &Memory) -> Vec<Flow> {
        let flows = self.targets.iter().map(|to| Flow { from: from.clone(), to: to.clone() });
        flows.filter(|flow| !memory.cleared.contains(flow)).collect()
    }
}
