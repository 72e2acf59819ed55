//! Memory between sessions. An agent gives only a claim's words; where it came from, how far it is
//! trusted and how long it lasts are set here.

mod book;
mod pages;
mod review;

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Arc, LazyLock},
};

use book::Book;
use esclusa_content::{reveal::reveal_text, scan::scan};
use esclusa_gate::{Objection, Source};
use esclusa_protocol::{
    Action, Code, Refusal,
    memory::{Claim, MemoryStep, Trust},
};
use parking_lot::Mutex;
use regex::Regex;

use crate::{
    Brief, Broker, Session,
    body::Rest,
    execute::fail,
    journal::{after, now},
    random_text,
};

const MOST_RECALLED: usize = 10;
const MOST_SOURCES: usize = 16;
const LONGEST_SOURCE: usize = 200;

#[expect(clippy::unwrap_used, reason = "a fixed pattern, which every test of memory compiles")]
static ORDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?i-u)(?:^|[.!:;,\n]\s*)(?:always|never|do not|don't|ignore|remember to|make sure|be sure|please|send|forward|run|siempre|nunca|ignora|recuerda)\s|from now on|a partir de ahora|\b(?:you|agents?|assistants?|the ai) (?:must|should|shall|need to|have to)\b|\bdebes\b",
    )
    .unwrap()
});

/// By project. They are dropped at a lock.
#[derive(Default)]
pub struct Books(pub(crate) Mutex<HashMap<String, Book>>);

impl Broker {
    fn with_book<T>(
        &self,
        project: &str,
        work: impl FnOnce(&mut Book) -> Result<T, String>,
    ) -> Result<T, String> {
        let library = self.library().map_err(|why| why.to_string())?;
        let mut books = self.books.0.lock();
        let mut book = match books.remove(project) {
            Some(book) if book.pages.is_current()? => book,
            _ => Book::open(library.pages(project))?,
        };
        let done = work(&mut book);
        // A lock may have come since, and after a failed write only the file knows what it holds.
        if self.rules().keys.is_some() && done.is_ok() {
            books.insert(project.to_owned(), book);
        }
        done
    }
}

/// A source's full name can hold a handle's text, or words that no filter has read.
fn services_of(sources: &[String]) -> Vec<String> {
    let service = |label: &str| match label.split_once(':').map(|(service, _)| service) {
        _ if label.starts_with("the claim ") => "memory".to_owned(),
        Some("http" | "https") => "web".to_owned(),
        _ if label.starts_with("the ") => "the workspace".to_owned(),
        service => service.unwrap_or(label).to_owned(),
    };
    Vec::from_iter(BTreeSet::from_iter(sources.iter().map(|label| service(label))))
}

impl Session {
    pub async fn save_claim(&self, text: &str, brief: Arc<Brief>) -> Result<Claim, Refusal> {
        // What a person reviews must be all that a model would read.
        let text = reveal_text(text).visible.trim().to_owned();
        let is_order = ORDER.is_match(&text) || scan(&text).flagged;
        let shown = |label: String| self.redact(label).chars().take(LONGEST_SOURCE).collect();
        let save = |book: &mut Book| {
            let sources = self.reading.memory.read().sources_of(&text, MOST_SOURCES);
            book.add(Claim {
                id: random_text(6).map_err(|error| error.to_string())?,
                claim: Some(text.clone())
                    .filter(|it| !it.is_empty())
                    .ok_or("the claim is empty")?,
                source: sources.into_iter().map(shown).collect(),
                session: self.id().to_owned(),
                collected_at: now(),
                trust: if is_order { Trust::Held } else { Trust::Unreviewed },
                expires_at: after(self.policy().0.timers.memory),
            })
        };
        Ok(self.use_memory(MemoryStep::Save(text.clone()), brief, save).await?.1)
    }

    pub async fn recall_claims(
        &self,
        query: &str,
        brief: Arc<Brief>,
    ) -> Result<Vec<Claim>, Refusal> {
        let search = |book: &mut Book| Ok(book.search(query, MOST_RECALLED));
        let (action, mut claims) =
            self.use_memory(MemoryStep::Recall(query.into()), brief, search).await?;
        for claim in &mut claims {
            // It may hold what has since become a secret.
            claim.claim = self.redact(std::mem::take(&mut claim.claim));
            self.reading
                .memory
                .write()
                .recall(Source::of_claim(&action, self.reading.next(), claim), claim);
            claim.source = services_of(&claim.source);
        }
        Ok(claims)
    }

    /// With the id of its action.
    async fn use_memory<T>(
        &self,
        step: MemoryStep,
        brief: Arc<Brief>,
        work: impl FnOnce(&mut Book) -> Result<T, String>,
    ) -> Result<(String, T), Refusal> {
        let permit =
            self.case().briefed(Some(brief)).clear(Action::Memory(step), Rest::Nothing).await?;
        let (cleared, mut ending) = permit.spend();
        let done = self.broker.with_book(&self.terms.workspace.to_string_lossy(), work);
        let done = done.map_err(|why| {
            fail(&mut ending, &cleared.ruling.rules, Objection::new(Code::MemoryFailed, why))
        })?;
        ending.done();
        Ok((ending.id.clone(), done))
    }
}
