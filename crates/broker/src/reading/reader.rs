//! Remembers and scans the start of one reply, before the agent has it.

use std::sync::Arc;

use esclusa_content::scan::Scanner;
use esclusa_gate::{Meaning, Source};
use esclusa_protocol::{Action, record::Flag};
use http::{HeaderMap, Method};
use serde::Deserialize;

use super::Reading;
use crate::outbound::Inflater;

/// More than a model reads at once. What it picks out of a longer text shows in its own traffic.
const MOST_READ: usize = 512 << 10;

/// On a reply that strangers can write.
#[derive(Clone)]
pub struct Untrusted;

pub struct Reader {
    reading: Arc<Reading>,
    source: Arc<Source>,
    scanner: Option<Box<Scanner>>,
    inflater: Option<Inflater>,
    left: usize,
    /// The repository that this reply describes.
    repository: Option<String>,
}

/// How GitHub, Gitea and GitLab describe a repository.
#[derive(Deserialize)]
struct Description {
    #[serde(alias = "path_with_namespace")]
    full_name: String,
    private: Option<bool>,
    internal: Option<bool>,
    visibility: Option<String>,
}

impl Reader {
    pub(super) fn new(reading: &Arc<Reading>, source: Source) -> Self {
        let (scanner, inflater, repository) = Default::default();
        Self {
            reading: reading.clone(),
            source: source.into(),
            scanner,
            inflater,
            left: MOST_READ,
            repository,
        }
    }

    pub(super) fn asking_of_repository(mut self, action: &Action, meaning: &Meaning) -> Self {
        if let ([name], Some(request)) = (&meaning.repositories[..], action.http()) {
            let path = request.path.path().to_ascii_lowercase().replace("%2f", "/");
            // A file in it may have the same name, and anything in it.
            let is_its_own = request.method == Method::GET
                && path.ends_with(name)
                && path.matches(name).count() == 1;
            self.repository = is_its_own.then(|| name.clone());
        }
        self
    }

    /// For a reply that reaches the agent still compressed.
    pub fn decode_as(&mut self, headers: &HeaderMap) {
        self.inflater = Inflater::for_body(headers);
    }

    pub fn add(&mut self, chunk: &[u8]) {
        match self.inflater.take() {
            _ if self.left == 0 => {}
            Some(mut inflater) => {
                let mut read = |piece: &[u8]| {
                    let keep = |plain: bytes::Bytes| {
                        self.keep(&plain);
                        Ok(())
                    };
                    inflater.feed(piece, keep).unwrap_or(false) && self.left > 0
                };
                if !chunk.chunks(4 << 10).all(&mut read) {
                    self.left = 0;
                }
                self.inflater = Some(inflater);
            }
            None => self.keep(chunk),
        }
    }

    fn keep(&mut self, chunk: &[u8]) {
        let text = &chunk[..chunk.len().min(self.left)];
        // Archives and pictures are not read.
        if self.left == MOST_READ && std::str::from_utf8(text).is_err() && text.contains(&0) {
            self.left = 0;
        } else if !text.is_empty() {
            self.left -= text.len();
            self.reading.memory.write().add(&self.source, text);
            if self.source.is_untrusted {
                self.scanner.get_or_insert_default().push(text);
            }
        }
    }

    /// What looks like an injection, unless the session has just seen the same.
    pub fn finish(self) -> Option<Flag> {
        if let Some(name) = &self.repository {
            let text = self.reading.memory.read().text_of(&self.source);
            if serde_json::from_str(&text).is_ok_and(|it: Description| it.says_public(name)) {
                self.reading.memory.write().note_public(name);
            }
        }
        let report = self.scanner?.finish();
        let found = report.best()?;
        let flag = Flag { why: found.why.clone(), excerpt: found.excerpt.clone() };
        self.reading.flag(&self.source, &flag).then_some(flag)
    }
}

impl Description {
    fn says_public(&self, name: &str) -> bool {
        let is_open = self.private == Some(false) && self.internal != Some(true);
        self.full_name.eq_ignore_ascii_case(name)
            && self.visibility.as_ref().map_or(is_open, |it| it == "public")
    }
}
