//! Passes over, unparsed and on every core, the records that a filter is sure to leave out.

use esclusa_protocol::record::Verdict;
use memchr::memmem::Finder;
use regex::bytes::{Regex, RegexBuilder};

use crate::{
    Activity, Error, Filter, Time,
    skim::{Key, Skimmed, skim},
};

const LONGEST_SEARCH: usize = 1000;
/// Time passes, and a page can end, even where nothing is selected.
const TICK: u64 = 1024;

pub struct Sieve<'a> {
    pub filter: &'a Filter,
    verdict: Finder<'static>,
    class: Option<String>,
    service: Option<Regex>,
    /// As they are in a text, and as they are in JSON.
    words: Vec<(Regex, Regex)>,
}

pub struct Item {
    pub time: Time,
    pub key: Key,
    pub what: What,
}

pub enum What {
    Tick,
    Verdict {
        raw: Raw,
        is_last: bool,
    },
    /// A verdict that is not wanted, which replaces any before it.
    Unwanted,
    Answer(Raw),
    Flag(Raw),
    Outcome(Raw),
    Done(u16),
    /// A session has ended, or with no key the vault has been locked or the daemon replaced.
    Cut,
}

pub struct Raw {
    pub json: Box<[u8]>,
    /// It may hold the longest of the words that are searched for.
    pub has_word: bool,
}

impl<'a> Sieve<'a> {
    pub fn new(filter: &'a Filter) -> Result<Self, Error> {
        let search = filter.search.as_deref().unwrap_or_default();
        let mut words = Vec::from_iter(search.split_whitespace());
        words.sort_by_key(|word| std::cmp::Reverse(word.len()));
        if search.len() > LONGEST_SEARCH {
            return Err(Error::LongSearch);
        }
        let both = |word| Ok((finder(word)?, finder(&as_in_json(word))?));
        Ok(Self {
            filter,
            verdict: Finder::new(r#","verdict":""#),
            class: filter.class.map(|class| format!(r#"","class":"{class}""#)),
            service: filter
                .service
                .as_ref()
                .map(|it| finder(&as_in_json(it.trim())))
                .transpose()?,
            words: words.into_iter().map(both).collect::<Result<_, Error>>()?,
        })
    }

    pub fn select(&self, number: u64, json: &[u8]) -> Result<Option<Item>, Error> {
        let record = skim(number, json)?;
        let what = self.what(&record, json).or(number.is_multiple_of(TICK).then_some(What::Tick));
        Ok(what.map(|what| Item { time: record.time, key: record.key(), what }))
    }

    fn what(&self, record: &Skimmed<'_>, json: &[u8]) -> Option<What> {
        let filter = self.filter;
        let raw = || Raw {
            json: json.into(),
            has_word: self.words.first().is_none_or(|(_, word)| word.is_match(record.event)),
        };
        Some(match record.kind {
            b"unlocked" | b"session-ended" => What::Cut,
            _ if filter.session.is_some() && !filter.has_session(record.session()) => return None,
            b"action" => match self.verdict_if_wanted(record) {
                Some(verdict) => What::Verdict { raw: raw(), is_last: verdict == b'd' },
                None => What::Unwanted,
            },
            b"answered" => What::Answer(raw()),
            _ if filter.verdict == Some(Verdict::Deny) => return None,
            b"flagged" => What::Flag(raw()),
            b"outcome" => record.plain_status().map_or_else(|| What::Outcome(raw()), What::Done),
            _ => return None,
        })
    }

    /// Its first letter. Quotes within a text are escaped, so no text can pass for a field.
    fn verdict_if_wanted(&self, record: &Skimmed<'_>) -> Option<u8> {
        if !self.filter.spans(record.time) {
            return None;
        }
        let (head, tail) = record.rest.split_at(self.verdict.find(record.rest)?);
        let verdict = tail.get(self.verdict.needle().len()..)?;
        let has = |text: &[u8], part: &[u8]| memchr::memmem::find(text, part).is_some();
        let has_verdict = match self.filter.verdict {
            None => true,
            Some(Verdict::Allow) => verdict.starts_with(b"allow"),
            Some(Verdict::Deny) => !verdict.starts_with(b"allow"),
            Some(Verdict::Ask) => !verdict.starts_with(b"allow") || has(tail, br#","card":""#),
        };
        let after_session = head.get(r#","session":""#.len() + record.session().len()..)?;
        let is_wanted = has_verdict
            && self.class.as_ref().is_none_or(|it| after_session.starts_with(it.as_bytes()))
            && self.service.as_ref().is_none_or(|name| name.is_match(after_session));
        verdict.first().copied().filter(|_| is_wanted)
    }

    pub fn admits(&self, row: &Activity) -> bool {
        self.filter.admits(row) && self.finds(|| row.texts())
    }

    pub fn finds<'t, I: Iterator<Item = &'t str>>(&self, texts: impl Fn() -> I) -> bool {
        self.words.iter().all(|(word, _)| texts().any(|text| word.is_match(text.as_bytes())))
    }
}

fn finder(text: &str) -> Result<Regex, Error> {
    let built = RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build();
    built.map_err(|_| Error::LongSearch)
}

fn as_in_json(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}
