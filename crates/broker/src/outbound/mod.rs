//! The outbound guard: looks through what an agent sends for what may not go there.

mod inflate;
mod protected;

use std::{collections::BTreeSet, sync::Arc};

use bytes::Bytes;
use esclusa_gate::{Carried, LONGEST_SHAPE, Meaning, Objection, Traffic, shaped};
use esclusa_protocol::{Action, Code, Host};
use http::HeaderMap;
pub use inflate::Inflater;
pub use protected::Protected;

use crate::{
    Session,
    rules::Rules,
    scrub::{Scrubber, Scrubbing, Sought},
};

const VAULTS: &str = "a secret from the vault";
const LOGIN: &str = "the agent's own login";
const HIDDEN: &str = "content of a hidden file";

/// Reads a body or a run of messages as it goes by.
pub struct Lookout {
    guards: Vec<(Scrubbing, &'static str)>,
    inflater: Option<Inflater>,
    /// The end of what came before, if shapes are looked for.
    before: Option<Vec<u8>>,
    placeholders: Arc<[String]>,
    pub shapes: BTreeSet<&'static str>,
}

/// What this action may not hold, each with what to call it.
fn guards(
    meaning: &Meaning,
    rules: &Rules,
    protected: &Protected,
) -> impl Iterator<Item = (Arc<Scrubber>, &'static str)> {
    // A model request that is no read makes the provider reach out to others.
    let stays = meaning.class.is_read();
    let to_model = stays && meaning.traffic == Traffic::Inference;
    [
        (rules.keys.as_ref().map(|keys| keys.scrubber.clone()), VAULTS),
        (protected.logins().filter(|_| !(stays && takes_logins(meaning))), LOGIN),
        (protected.hidden_values(), HIDDEN),
        ((!to_model).then(|| protected.hidden_passages()).flatten(), HIDDEN),
    ]
    .into_iter()
    .filter_map(|(scrubber, what)| Some((scrubber?, what)))
}

fn takes_logins(meaning: &Meaning) -> bool {
    meaning.service.as_ref().is_some_and(|service| service.takes_logins())
}

fn holds(what: &str, name: &str) -> Objection {
    let which = if what == HIDDEN {
        format!(", {name}; if that is harmless, a person can run with `--show`")
    } else {
        String::new()
    };
    Objection::new(Code::SecretInRequest, format!("the request holds {what}{which}"))
}

/// A short placeholder has no room for its ending, and looks like the real thing.
fn shapes_in<'a>(text: &'a [u8], placeholders: &'a [String]) -> impl Iterator<Item = &'static str> {
    shaped(text)
        .filter(|found| placeholders.iter().all(|it| it.as_bytes() != found.text))
        .map(|found| found.name)
}

/// Reads all of an action that is in memory.
pub fn inspect(
    action: &Action,
    meaning: &Meaning,
    rules: &Rules,
    protected: &Protected,
) -> Carried {
    let request = action.http();
    let line = request.map_or([action.subject().as_bytes(), &[], &[]], |request| {
        let host =
            if let Host::Name(name) = &request.authority.host { name.as_bytes() } else { &[] };
        [request.method.as_str().as_bytes(), host, request.path.as_str().as_bytes()]
    });
    let headers = || {
        request
            .into_iter()
            .flat_map(|it| &it.headers)
            .flat_map(|(name, value)| [name.as_ref(), value.as_bytes()])
    };
    let mut carried = Carried::default();
    for (scrubber, what) in guards(meaning, rules, protected) {
        let belongs = what == LOGIN && takes_logins(meaning);
        let mut parts = line.into_iter().chain(headers().filter(|_| !belongs));
        if let Some(name) = parts.find_map(|part| scrubber.name_in(part)) {
            carried.forbidden.get_or_insert_with(|| holds(what, name));
        }
    }
    if let Some(body) = action.body().filter(|body| !body.start().is_empty()) {
        let mut lookout = Lookout::new(request.map(|it| &it.headers), meaning, rules, protected);
        carried.forbidden = carried.forbidden.or(lookout.check(&body.start_shared()).err());
        carried.shapes = lookout.shapes;
    }
    if meaning.traffic == Traffic::Ordinary {
        let parts = line.into_iter().chain(headers().filter(|_| meaning.logins.is_empty()));
        carried.shapes.extend(parts.flat_map(|part| shapes_in(part, &protected.placeholders)));
    }
    carried
}

impl Lookout {
    pub fn new(
        headers: Option<&HeaderMap>,
        meaning: &Meaning,
        rules: &Rules,
        protected: &Protected,
    ) -> Self {
        let guards = guards(meaning, rules, protected)
            .map(|(it, what)| (Scrubbing::new(it, Sought::Unique), what));
        Self {
            guards: guards.collect(),
            inflater: headers
                .and_then(Inflater::for_body)
                .filter(|_| meaning.traffic != Traffic::Inference),
            // A conversation quotes much, and its whole history is sent again and again.
            before: (meaning.traffic == Traffic::Ordinary).then(Vec::new),
            placeholders: protected.placeholders.clone(),
            shapes: BTreeSet::new(),
        }
    }

    /// For what is read before the gate has said where it goes.
    pub fn strictly(session: &Session) -> Result<Self, Objection> {
        let rules = session.broker.rules();
        let lookout = Self::new(None, &Meaning::unknown(Vec::new()), &rules, &session.protected);
        session.halted(&rules).map_or(Ok(lookout), |code| Err(Objection::halted(code)))
    }

    /// What comes next does not continue what came before.
    pub fn begin_anew(&mut self) {
        self.guards.iter_mut().for_each(|(guard, _)| guard.begin_anew());
        self.before.iter_mut().for_each(Vec::clear);
    }

    /// To be called before `chunk` is sent.
    pub fn check(&mut self, chunk: &Bytes) -> Result<(), Objection> {
        let Some(mut inflater) = self.inflater.take() else { return self.read(chunk) };
        let decoded = inflater.feed(chunk, |piece| self.read(&piece))?;
        // A body that only claims to be compressed is read as it is.
        self.inflater = decoded.then_some(inflater);
        if decoded { Ok(()) } else { self.read(chunk) }
    }

    pub fn read(&mut self, chunk: &[u8]) -> Result<(), Objection> {
        for (guard, what) in &mut self.guards {
            guard.watch(chunk);
            if let Some(name) = guard.found() {
                return Err(holds(what, name));
            }
        }
        if let Some(text) = &mut self.before {
            text.extend_from_slice(chunk);
            self.shapes.extend(shapes_in(text, &self.placeholders));
            text.drain(..text.len().saturating_sub(LONGEST_SHAPE));
        }
        Ok(())
    }
}
