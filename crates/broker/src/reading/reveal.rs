//! Has another process split a stranger's document into what is seen and what is hidden.

use std::io::Write;

use esclusa_content::reveal::Revealed;
use esclusa_gate::{Origin, readable};
use esclusa_protocol::record;
use serde_json::Value;
use tokio::sync::Semaphore;

use crate::{Ends, Session};

const LONGEST_VALUE: usize = 300;
const LONGEST_PASSAGE: usize = 1200;

/// Each may take much memory.
static PARSERS: Semaphore = Semaphore::const_new(4);

pub async fn reveal(
    ends: &dyn Ends,
    document: Vec<u8>,
    media_type: &str,
) -> Result<Revealed, String> {
    let turn = PARSERS.acquire().await;
    let mut child = ends.start_reveal(media_type).map_err(|error| error.to_string())?;
    let work = move || {
        // The process runs on even if its caller has gone.
        let _turn = turn;
        // If it ends without reading, its own words say why.
        let _ = child.stdin.take().map(|mut input| input.write_all(&document));
        let output = child.wait_with_output().map_err(|error| error.to_string())?;
        let last_words = || String::from_utf8_lossy(&output.stderr).trim().to_owned();
        serde_json::from_slice(&output.stdout).map_err(|_| last_words())
    };
    tokio::task::spawn_blocking(work).await.map_err(|error| error.to_string())?
}

impl Session {
    pub async fn reveal(&self, document: Vec<u8>, media_type: &str) -> Result<Revealed, String> {
        reveal(&*self.ends, document, media_type).await
    }

    /// For a card and a record: each with how it was hidden from people.
    pub(crate) async fn describe(&self, origins: &[Origin]) -> Vec<record::Origin> {
        let mut described = Vec::new();
        for origin in origins {
            let shown =
                |text: &String| self.redact(text.clone()).chars().take(LONGEST_VALUE).collect();
            let (value, source) = (shown(&origin.value), shown(&origin.source.label));
            let (hidden, text) = self.how_hidden(origin).await.unzip();
            // Before the cut, which could leave half of a secret.
            let text = text.map(|text| self.protected.scrub(self.redact(readable(&text).into())));
            let passage = text.map(|text| around(&text, &origin.value));
            described.push(record::Origin { value, source, hidden, passage, ..origin.into() });
        }
        described
    }

    /// With the hidden text that holds it.
    async fn how_hidden(&self, origin: &Origin) -> Option<(String, String)> {
        let letters =
            |text: &str| text.to_lowercase().replace(|it: char| !it.is_alphanumeric(), "");
        let (text, wanted) =
            (self.reading.memory.read().text_of(&origin.source), letters(&origin.value));
        let holds = |text: &str| letters(&readable(text)).contains(&wanted);
        let document = match serde_json::from_str(&text) {
            Ok(value) => string_in(value, &holds)?,
            Err(_) => text,
        };
        if document.is_ascii() && !document.contains(['<', '[']) {
            return None;
        }
        let is_page = document.trim_start().starts_with('<') && document.contains("</");
        let media_type =
            if is_page { "text/html; charset=utf-8" } else { "text/markdown; charset=utf-8" };
        let Revealed { visible, hidden } = self.reveal(document.into(), media_type).await.ok()?;
        hidden
            .into_iter()
            .find(|it| holds(&it.text) && !holds(&visible))
            .map(|it| (it.how, it.text))
    }
}

/// Padding before the value cannot push it out of the excerpt.
fn around(text: &str, value: &str) -> String {
    let words = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    let text = words(text);
    let at = text.to_ascii_lowercase().find(&words(value).to_ascii_lowercase()).unwrap_or(0);
    let start =
        at.saturating_sub(LONGEST_PASSAGE / 2).min(text.len().saturating_sub(LONGEST_PASSAGE));
    let [start, end] = [start, start + LONGEST_PASSAGE].map(|at| text.ceil_char_boundary(at));
    let more = |is_cut| if is_cut { "…" } else { "" };
    [more(start > 0), &text[start..end], more(end < text.len())].concat()
}

/// An API's reply holds documents, and a tool's result often holds such a reply.
fn string_in(value: Value, holds: &dyn Fn(&str) -> bool) -> Option<String> {
    match value {
        Value::String(text) if holds(&text) => serde_json::from_str(&text)
            .ok()
            .and_then(|inner| string_in(inner, holds))
            .or(Some(text)),
        Value::Array(items) => items.into_iter().find_map(|item| string_in(item, holds)),
        Value::Object(fields) => fields.into_iter().find_map(|(_, item)| string_in(item, holds)),
        _ => None,
    }
}
