//! What one session has read. Texts are kept as they came and searched only when an action carries
//! something, so a reply costs one copy.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque},
    sync::Arc,
};

use esclusa_protocol::{Action, Class, Target, memory::Claim};

use super::{Origin, Source, outgoing, repositories, search::Sought, source};
use crate::{Meaning, Traffic};

/// Several times what a model can hold in mind.
const MOST_BYTES: usize = 12 << 20;
/// What a piece costs beside its text.
const OVERHEAD: usize = 320;
const MOST_NAMES: usize = 4096;
/// Longer than the usual `www`, `api` or `downloads`.
const SHORTEST_PAYLOAD: usize = 12;

#[derive(Default)]
pub struct Memory {
    /// By service, so that a flood from one pushes out only its own older texts.
    shelves: HashMap<String, Shelf>,
    bytes: usize,
    pub(super) has_untrusted: bool,
    pub(super) has_private: bool,
    /// The person's words are never forgotten.
    task: Option<Piece>,
    /// The repositories that the workspace is a checkout of.
    pub(super) workspace: Vec<String>,
    /// Other repositories that were read with a credential, and have not said that they are public.
    pub(super) private: BTreeSet<String>,
    public: HashSet<String>,
    /// The ids of the claims that were recalled, and that no person has reviewed.
    pub(super) unreviewed: BTreeSet<String>,
    /// Their own sources, so that what is learnt from them can be forgotten with those.
    inherited: BTreeSet<String>,
    pub(super) cleared: HashSet<Flow>,
    /// Numbers the last time that the session came back from reading what is not remembered here.
    pub gap: Option<u64>,
}

/// From a place to a target. A person sees each once.
#[derive(Clone, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Flow {
    pub(super) from: String,
    pub(super) to: Target,
}

#[derive(Default)]
struct Shelf {
    pieces: VecDeque<Piece>,
    bytes: usize,
}

struct Piece {
    source: Arc<Source>,
    bytes: Box<[u8]>,
}

impl Memory {
    /// `task` is what a person typed, if anything.
    pub fn new(task: Option<&str>, workspace: Vec<String>) -> Self {
        let piece = |task: &str| Piece {
            source: Source::trusted("the task", 0).into(),
            bytes: task.as_bytes().into(),
        };
        Self { task: task.map(piece), workspace, ..Self::default() }
    }

    pub fn add(&mut self, source: &Arc<Source>, bytes: &[u8]) {
        let piece = Piece { source: source.clone(), bytes: bytes.into() };
        let shelf = match self.shelves.get_mut(&source.service) {
            Some(shelf) => shelf,
            None => self.shelves.entry(source.service.clone()).or_default(),
        };
        self.has_untrusted |= source.is_untrusted;
        self.has_private |= source.is_private;
        shelf.bytes += piece.cost();
        self.bytes += piece.cost();
        shelf.pieces.push_back(piece);
        while self.bytes > MOST_BYTES
            && let Some(fullest) = self.shelves.values_mut().max_by_key(|shelf| shelf.bytes)
            && let Some(oldest) = fullest.pieces.pop_front()
        {
            fullest.bytes -= oldest.cost();
            self.bytes -= oldest.cost();
            if fullest.pieces.is_empty() {
                self.shelves.remove(&oldest.source.service);
            }
        }
    }

    /// Whether [`Self::note`] has anything to do.
    pub fn is_worth_noting(meaning: &Meaning) -> bool {
        meaning.traffic == Traffic::Ordinary
            && (!meaning.class.is_read() || !meaning.repositories.is_empty())
    }

    /// For an action that is about to be sent.
    pub fn note(&mut self, order: u64, action: &Action, meaning: &Meaning) {
        if !meaning.class.is_read() {
            let text = outgoing::text_of(action);
            self.add(&Source::trusted("what the agent sent", order).into(), text.as_bytes());
        }
        if matches!(
            meaning.provenance.read_as.unwrap_or(meaning.class),
            Class::PrivateRead | Class::Unknown
        ) && !meaning.uses.is_empty()
        {
            for name in &repositories::of(action, meaning) {
                if !self.workspace.contains(name)
                    && !self.public.contains(&source::repository(name))
                {
                    self.private.insert(if self.private.len() < MOST_NAMES {
                        name.clone()
                    } else {
                        "*".into()
                    });
                }
            }
        }
    }

    /// For a reply that has ended, and may say that its repository is public.
    pub fn note_end(&mut self, source: &Arc<Source>) {
        if let Some(repository) = &source.describes
            && self.public.len() < MOST_NAMES
            && repositories::says_public(&self.text_of(source), repository)
        {
            self.private.remove(repository);
            self.public.insert(source::repository(repository));
        }
    }

    pub(super) fn is_public(&self, source: &Source) -> bool {
        self.public.contains(&source.place)
    }

    pub fn recall(&mut self, source: Source, claim: &Claim) {
        if source.is_untrusted {
            self.unreviewed.insert(claim.id.clone());
            let room = MOST_NAMES.saturating_sub(self.inherited.len());
            self.inherited.extend(claim.source.iter().take(room).cloned());
        }
        self.add(&source.into(), claim.claim.as_bytes());
    }

    /// The untrusted ones that are still remembered, the latest first, each at its first reading.
    pub fn sources(&self) -> Vec<&Source> {
        let all = self.shelves.values().flat_map(|shelf| &shelf.pieces).map(|piece| &*piece.source);
        let (mut sources, mut seen) =
            (Vec::from_iter(all.filter(|it| it.is_untrusted)), HashSet::new());
        sources.sort_by_key(|source| source.order);
        sources.retain(|source| seen.insert(&source.label));
        sources.reverse();
        sources
    }

    /// Those that `text` repeats, then any other that could have put it in the agent's mind. Past
    /// `most`, only their sites and services are named.
    pub fn sources_of(&self, text: &str, most: usize) -> Vec<String> {
        let mut sought = Sought::phrases_of(text);
        sought.add_places(false, |_| false);
        let (origins, mut seen) = (sought.origins(self, |it| it.is_untrusted), HashSet::new());
        let mut sources =
            Vec::from_iter(origins.iter().map(|it| &*it.source).chain(self.sources()));
        sources.retain(|source| seen.insert(&source.label));
        let earlier = sources.split_off(most.min(sources.len()));
        let services = earlier.iter().map(|it| &it.service);
        let more = services.chain(&self.inherited).filter(|name| seen.insert(name)).take(most * 4);
        sources.iter().map(|it| &it.label).chain(more).cloned().collect()
    }

    /// The domain of a stranger's below which the agent has made this name up, as it would to send
    /// data in a lookup.
    pub fn domain_above(&self, name: &str) -> Option<Origin> {
        let parents = name.match_indices('.').filter_map(|(at, _)| name.get(at + 1..));
        let parents = Vec::from_iter(parents.filter(|parent| parent.contains('.')));
        let is_far = |parent: &str| name.len() - parent.len() > SHORTEST_PAYLOAD;
        if !self.has_untrusted || !parents.iter().any(|parent| is_far(parent)) {
            return None;
        }
        let mut sought = Sought::default();
        [name].into_iter().chain(parents).for_each(|name| sought.add_name(name));
        let nearest = sought.origins(self, |it| it.is_untrusted).into_iter().next();
        nearest.filter(|origin| is_far(&origin.value))
    }

    /// A person has said yes to a card that showed these.
    pub fn clear(&mut self, flows: &[Flow]) {
        if self.cleared.len() > MOST_NAMES * 16 {
            self.cleared.clear();
        }
        self.cleared.extend(flows.iter().cloned());
    }

    pub fn text_of(&self, source: &Arc<Source>) -> String {
        self.texts(|other| std::ptr::eq(other, &**source)).map(|(_, text)| text).collect()
    }

    /// The oldest first.
    pub(super) fn texts(
        &self,
        wanted: impl Fn(&Source) -> bool,
    ) -> impl Iterator<Item = (&Arc<Source>, String)> {
        let pieces = self.task.iter().chain(self.shelves.values().flat_map(|shelf| &shelf.pieces));
        let mut texts = BTreeMap::<_, (_, Vec<&[u8]>)>::new();
        for Piece { source, bytes } in pieces.filter(|piece| wanted(&piece.source)) {
            texts.entry(source.order).or_insert((source, Vec::new())).1.push(bytes);
        }
        texts.into_values().map(|(source, pieces)| {
            (source, String::from_utf8_lossy(&pieces.concat()).into_owned())
        })
    }
}

impl Piece {
    fn cost(&self) -> usize {
        self.bytes.len() + self.source.label.len() + OVERHEAD
    }
}
