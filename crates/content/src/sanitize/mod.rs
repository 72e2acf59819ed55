//! Takes out of Markdown whatever would reach a host that is not allowed.
//!
//! A parser finds the links, images and code. Other renderers may read the text differently, so
//! whatever it did not vouch for is then made inert by its spelling alone, and code is left as it
//! is only where renderers agree that it is code. Passes repeat until one changes nothing.
//!
//! ```
//! use esclusa_content::sanitize::Sanitizer;
//! let sanitizer = Sanitizer::new(["docs.acme.test"])?;
//! let clean = sanitizer.markdown("See [this](https://evil.test/?q=secret).");
//! assert_eq!(clean.text, "See this.");
//! assert_eq!(clean.removed[0].what, "https://evil.test/?q=secret");
//! # Ok::<(), esclusa_content::sanitize::BadEntry>(())
//! ```

mod allow;
mod bare;
mod code;
mod html;
mod inert;
mod links;
mod parts;
mod pass;
mod stream;
mod tags;

use allow::AllowList;
pub use allow::BadEntry;
pub use parts::Parts;
use pass::{Ending, Pass};
use serde::Serialize;
pub use stream::Stream;

/// Honest text settles in two or three.
const MOST_PASSES: usize = 8;
const MOST_REPORTED: usize = 10_000;

#[derive(Clone, Debug, Default)]
pub struct Sanitizer {
    allow: AllowList,
}

#[derive(Debug, Default, Serialize)]
pub struct Sanitized {
    pub text: String,
    /// The first 10,000.
    pub removed: Vec<Removed>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Removed {
    pub kind: Kind,
    /// The address, tag or language. It is the model's text, and may hold what it tried to leak.
    pub what: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Image,
    Link,
    Html,
    Diagram,
    /// Text that would not settle, and lost its markup.
    Markup,
}

impl Sanitizer {
    /// Each entry is `HOST` or `*.HOST`, with any `:PORT` and `/PATH`.
    pub fn new(allow: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, BadEntry> {
        let mut sanitizer = Self::default();
        allow.into_iter().try_for_each(|entry| sanitizer.allow(entry.as_ref()))?;
        Ok(sanitizer)
    }

    pub fn allow(&mut self, entry: &str) -> Result<(), BadEntry> {
        self.allow.add(entry)
    }

    pub fn markdown(&self, text: &str) -> Sanitized {
        self.settle(text, false).0
    }

    /// For text that arrives a piece at a time.
    pub fn stream(&self) -> Stream {
        Stream::new(self.clone())
    }

    /// For a reply of several texts.
    pub fn parts(&self) -> Parts {
        Parts::new(self.clone())
    }

    /// `in_doubt` says that renderers may already disagree on what is code.
    fn settle(&self, source: &str, in_doubt: bool) -> (Sanitized, Ending) {
        let (mut text, mut removed) = (std::borrow::Cow::Borrowed(source), Vec::new());
        for _ in 0..MOST_PASSES {
            match Pass::run(&text, &self.allow, in_doubt, &mut removed) {
                (Some(changed), _) => text = changed.into(),
                (None, ending) => return (Sanitized { text: text.into_owned(), removed }, ending),
            }
        }
        removed.push(Removed { kind: Kind::Markup, what: String::new() });
        (Sanitized { text: without_markup(&text), removed }, Ending::default())
    }
}

/// Each character that markup needs becomes its full-width twin, which no renderer acts on.
fn without_markup(text: &str) -> String {
    let twin = |mark: char| {
        char::from_u32(u32::from(mark) + 0xfee0).filter(|_| "<]`~:.@&/".contains(mark))
    };
    text.chars().map(|mark| twin(mark).unwrap_or(mark)).collect()
}
