//! What one session may not send, beside the vault's secrets. It is kept in memory only.

use std::sync::{Arc, OnceLock};

use esclusa_gate::Placeholder;
use esclusa_protocol::{control::Hidden, record::Intent};
use parking_lot::Mutex;

use crate::scrub::Scrubber;

const MOST_LOGINS: usize = 32;

type Sought = Option<Arc<Scrubber>>;

#[derive(Default)]
pub struct Protected {
    pub hidden: OnceLock<Hidden>,
    pub(super) placeholders: Arc<[String]>,
    /// Built when first needed, so that a launch does not wait for them.
    values: OnceLock<Sought>,
    passages: OnceLock<Sought>,
    logins: Mutex<(Vec<String>, OnceLock<Sought>)>,
}

impl Protected {
    pub fn new(placeholders: &[Placeholder]) -> Self {
        Self {
            placeholders: placeholders.iter().map(|it| it.text.clone()).collect(),
            ..Self::default()
        }
    }

    pub fn add_logins(&self, tokens: impl IntoIterator<Item = impl AsRef<str>>) {
        let (known, sought) = &mut *self.logins.lock();
        for token in tokens {
            if known.iter().all(|it| it != token.as_ref()) {
                known.insert(0, token.as_ref().to_owned());
                known.truncate(MOST_LOGINS);
                sought.take();
            }
        }
    }

    /// For the record of an action that was refused for what it holds.
    pub fn redact(&self, intent: &mut Intent<'_>) {
        let request = &mut intent.request;
        for scrubber in
            [self.logins(), self.hidden_values(), self.hidden_passages()].iter().flatten()
        {
            request.url = scrubber.scrub_text(std::mem::take(&mut request.url));
            request.command = scrubber.scrub_text(std::mem::take(&mut request.command));
            request.method = scrubber.scrub_text(request.method.to_string()).into();
            intent
                .targets
                .to_mut()
                .retain(|it| !scrubber.finds(it.as_str().as_bytes(), crate::scrub::Sought::All));
        }
    }

    pub fn scrub(&self, text: String) -> String {
        let scrubbers = [self.logins(), self.hidden_values(), self.hidden_passages()];
        scrubbers.iter().flatten().fold(text, |text, scrubber| scrubber.scrub_text(text))
    }

    pub(super) fn logins(&self) -> Sought {
        let (known, sought) = &*self.logins.lock();
        sought.get_or_init(|| seek(known.iter().map(|token| ("", &**token)))).clone()
    }

    pub(super) fn hidden_values(&self) -> Sought {
        let hidden = self.hidden.get()?;
        self.values.get_or_init(|| seek(named(&hidden.values))).clone()
    }

    pub(super) fn hidden_passages(&self) -> Sought {
        let hidden = self.hidden.get()?;
        self.passages.get_or_init(|| seek(named(&hidden.passages))).clone()
    }
}

fn named(texts: &[(String, String)]) -> impl ExactSizeIterator<Item = (&str, &str)> {
    texts.iter().map(|(name, text)| (&**name, &**text))
}

fn seek<'a>(texts: impl ExactSizeIterator<Item = (&'a str, &'a str)>) -> Sought {
    (texts.len() > 0).then(|| Scrubber::new(texts))?.ok().map(Arc::new)
}
