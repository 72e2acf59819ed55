//! What a session has read, and what its cards and records say about that.

mod reader;
mod reveal;

use std::{
    collections::{HashSet, VecDeque},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use esclusa_gate::{Conversation, Meaning, Memory, Source};
use esclusa_protocol::{
    Action,
    record::{Event, Flag},
};
use parking_lot::{Mutex, RwLock};
pub use reader::Reader;
pub use reveal::reveal;

use crate::{Session, journal::now};

const MOST_TOLD: usize = 500;
const MOST_FLAGS: usize = 3;
const MOST_RESULTS: usize = 1 << 16;
const LONGEST_PROMPT: usize = 1000;

pub struct Reading {
    pub memory: RwLock<Memory>,
    /// The latest texts that look like injections, the newest first.
    pub flags: Mutex<VecDeque<(Arc<Source>, Flag)>>,
    /// What the agent's model was last asked, and whether it had tools then.
    pub prompt: Mutex<Option<(String, bool)>>,
    /// Digests of the tools' outputs, which every model request repeats.
    results: Mutex<HashSet<blake3::Hash>>,
    count: AtomicU64,
}

impl Reading {
    pub fn new(memory: Memory) -> Arc<Self> {
        let (flags, prompt, results, count) = Default::default();
        Arc::new(Self { memory: memory.into(), flags, prompt, results, count })
    }

    /// About the microseconds since 1970, and never twice the same.
    pub fn next(&self) -> u64 {
        self.count.fetch_max(now() * 1000, Ordering::Relaxed);
        self.count.fetch_add(1, Ordering::Relaxed)
    }

    fn flag(&self, source: &Arc<Source>, flag: &Flag) -> bool {
        let mut flags = self.flags.lock();
        let is_new = flags.iter().all(|(_, known)| known.excerpt != flag.excerpt);
        if is_new {
            flags.push_front((source.clone(), flag.clone()));
            flags.truncate(MOST_FLAGS);
        }
        is_new
    }
}

impl Session {
    /// Takes note of an action that is about to be sent, and returns what will read its reply.
    pub(crate) fn begin_reading(
        &self,
        id: &str,
        action: &Action,
        meaning: &mut Meaning,
    ) -> Option<Reader> {
        let reading = &self.reading;
        if let Some(conversation) = meaning.conversation.take() {
            self.overhear(id, *conversation);
        }
        if Memory::is_worth_noting(meaning) {
            reading.memory.write().note(reading.next(), action, meaning);
        }
        let source = Source::of_reply(id, reading.next(), action, meaning)?;
        Some(Reader::new(reading, source.into()))
    }

    /// Each after the time at which it was first read.
    pub(crate) fn sources_read(&self) -> Vec<(u64, String)> {
        let memory = self.reading.memory.read();
        let shown = |it: &Source| {
            (it.order / 1000, self.redact(it.label.clone()).chars().take(200).collect())
        };
        memory.sources().into_iter().take(MOST_TOLD).map(shown).collect()
    }

    pub fn workspace_source(&self, file: &str) -> Arc<Source> {
        Source::of_workspace(self.id(), file, self.reading.next()).into()
    }

    /// For text that came of a source, whose bytes may spell it another way.
    pub fn remember(&self, source: &Arc<Source>, text: &str) {
        self.read_whole(source.clone(), &format!("\n{text}"));
    }

    fn read_whole(&self, source: Arc<Source>, text: &str) {
        let (id, mut reader) = (source.action.clone(), Reader::new(&self.reading, source));
        reader.add(text.as_bytes());
        if let Some(flag) = reader.finish() {
            self.journal.note(Event::Flagged { id, flag });
        }
    }

    fn overhear(&self, id: &str, Conversation { results, prompt, has_tools }: Conversation) {
        let reading = &self.reading;
        for text in results {
            let mut known = reading.results.lock();
            if known.len() == MOST_RESULTS {
                known.clear();
            }
            if known.insert(blake3::hash(text.as_bytes())) {
                drop(known);
                self.read_whole(
                    Source::of_workspace(id, "", reading.next()).into(),
                    &self.redact(text),
                );
            }
        }
        let mut known = reading.prompt.lock();
        if let Some(prompt) =
            prompt.filter(|_| known.as_ref().is_none_or(|(_, had_tools)| has_tools || !had_tools))
        {
            let prompt = self.redact(prompt);
            let more = if prompt.chars().nth(LONGEST_PROMPT).is_some() { "…" } else { "" };
            *known = Some((
                prompt.chars().take(LONGEST_PROMPT).chain(more.chars()).collect(),
                has_tools,
            ));
        }
    }
}
