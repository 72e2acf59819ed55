//! Finds the text in which each link, address and phrase of an action first appeared.

use std::{
    cell::LazyCell,
    collections::{HashMap, HashSet},
    ops::Range,
    sync::Arc,
};

use aho_corasick::AhoCorasick;
use esclusa_protocol::record::{self, Carrying};

use super::{
    Memory, Source,
    text::{self, Place},
};

const MOST_VALUES: usize = 4096;
/// Of the table that spares most phrases a lookup.
const LARGEST_FILTER: usize = 1 << 18;

#[derive(Clone, Debug)]
pub struct Origin {
    pub kind: Carrying,
    pub value: String,
    pub source: Arc<Source>,
}

impl From<&Origin> for record::Origin {
    fn from(Origin { kind, value, source }: &Origin) -> Self {
        let (source, action) = (source.label.clone(), source.action.clone());
        Self { kind: *kind, value: value.clone(), source, action, hidden: None, passage: None }
    }
}

/// What an action carries.
#[derive(Default)]
pub struct Sought<'a> {
    text: &'a str,
    values: Vec<Value<'a>>,
    phrases: HashMap<u64, Range<usize>>,
}

struct Value<'a> {
    kind: Carrying,
    text: &'a str,
    /// What stands for it, if it appears nowhere whole.
    host: &'a str,
}

impl<'a> Sought<'a> {
    pub fn phrases_of(text: &'a str) -> Self {
        let mut phrases = HashMap::new();
        text::phrases(text, |hash, range| _ = phrases.entry(hash).or_insert(range));
        Self { text, phrases, values: Vec::new() }
    }

    /// A host that `is_known` says nothing by itself, since everyone links to it.
    pub fn add_places(&mut self, is_code: bool, is_known: impl Fn(&str) -> bool) {
        let mut seen = HashSet::new();
        let value = |place| match place {
            Place::Link { host, path } => Value {
                kind: Carrying::Link,
                text: path,
                host: if is_known(host) { path } else { host },
            },
            Place::Mail(text) => Value { kind: Carrying::Address, text, host: text },
        };
        let values = text::places(self.text, is_code).map(value).filter(|it| seen.insert(it.text));
        self.values.extend(values.take(MOST_VALUES));
    }

    pub fn add_name(&mut self, text: &'a str) {
        if self.values.iter().all(|value| !value.text.eq_ignore_ascii_case(text)) {
            self.values.push(Value { kind: Carrying::Target, text, host: text });
        }
    }

    /// Those that first appeared in a source that is `suspect`, with one phrase for each place.
    pub fn origins(&self, memory: &Memory, suspect: impl Fn(&Source) -> bool) -> Vec<Origin> {
        // Most actions repeat nothing, and the suspects alone can show that.
        let is_empty = self.values.is_empty() && self.phrases.is_empty();
        if is_empty || self.first_seen(memory, &suspect, &suspect).is_empty() {
            return Vec::new();
        }
        self.first_seen(memory, |_| true, &suspect)
    }

    fn first_seen(
        &self,
        memory: &Memory,
        among: impl Fn(&Source) -> bool,
        suspect: impl Fn(&Source) -> bool,
    ) -> Vec<Origin> {
        let needles = self.values.iter().flat_map(|value| [value.text, value.host]);
        let finder = LazyCell::new(|| {
            AhoCorasick::builder()
                .ascii_case_insensitive(true)
                .build(needles)
                .ok()
                .filter(|_| !self.values.is_empty())
        });
        let (mut found, mut origins) = (HashMap::new(), Vec::<Origin>::new());
        let size = (64 * self.phrases.len()).next_power_of_two().min(LARGEST_FILTER);
        let (mut unseen, mut filter) = (self.phrases.clone(), vec![false; size]);
        let slot = |hash: u64| (hash >> 40) as usize & (size - 1);
        for hash in unseen.keys() {
            filter.get_mut(slot(*hash)).into_iter().for_each(|bit| *bit = true);
        }
        for (source, text) in memory.texts(among) {
            let text = text::with_decoded(text::readable(&text));
            // Names that hold one another could give many hits for each byte.
            let hits = finder.iter().flat_map(|finder| finder.find_overlapping_iter(&*text));
            for hit in hits.take(text.len()) {
                if text::stands_alone(&text, hit.range()) {
                    found.entry(hit.pattern().as_usize()).or_insert(source);
                }
            }
            let mut quoted: Option<Range<usize>> = None;
            if !unseen.is_empty() {
                text::phrases(&text, |hash, _| {
                    if let Some(range) = filter
                        .get(slot(hash))
                        .filter(|bit| **bit)
                        .and_then(|_| unseen.remove(&hash))
                    {
                        let run = quoted.get_or_insert(range.clone());
                        if run.contains(&range.start) {
                            run.end = run.end.max(range.end);
                        }
                    }
                });
            }
            if let Some(value) = quoted.and_then(|range| self.text.get(range))
                && suspect(source)
                && origins.iter().all(|known| known.source.place != source.place)
            {
                origins.push(Origin {
                    kind: Carrying::Quotation,
                    value: value.into(),
                    source: source.clone(),
                });
            }
        }
        let origin = |(index, value): (usize, &Value<'_>)| {
            let whole = found.get(&(2 * index)).map(|source| (value.text, source));
            let (text, source) =
                whole.or(found.get(&(2 * index + 1)).map(|source| (value.host, source)))?;
            suspect(source).then(|| Origin {
                kind: value.kind,
                value: text.into(),
                source: (*source).clone(),
            })
        };
        self.values.iter().enumerate().filter_map(origin).chain(origins).collect()
    }
}
