//! Texts that an agent can name and pass on, and never read.

use std::{collections::VecDeque, sync::Arc};

use esclusa_gate::{Origin, Source};
use esclusa_protocol::record::Carrying;
use parking_lot::Mutex;
use serde_json::Value;

const MOST_BYTES: usize = 64 << 20;
const OVERHEAD: usize = 256;
/// Into the arguments of one call.
const MOST_FILLED: usize = 4 << 20;
const DOCUMENT: &str = "$DOC";
const VALUE: &str = "$VAL";

#[derive(Default)]
pub struct Handles(Mutex<Shelf>);

#[derive(Default)]
struct Shelf {
    /// The oldest first.
    held: VecDeque<(String, Arc<Held>)>,
    bytes: usize,
    documents: u64,
    values: u64,
}

pub struct Held {
    pub text: String,
    pub source: Arc<Source>,
}

impl Handles {
    /// Numbers up to this one may have been given elsewhere.
    pub fn after(number: u64) -> Self {
        Self(Shelf { documents: number, values: number, ..Shelf::default() }.into())
    }

    pub fn keep_document(&self, held: Held) -> String {
        let mut shelf = self.0.lock();
        shelf.documents += 1;
        let name = format!("{DOCUMENT}{}", shelf.documents);
        shelf.keep(name, held)
    }

    pub fn keep_value(&self, held: Held) -> String {
        let mut shelf = self.0.lock();
        shelf.values += 1;
        let name = format!("{VALUE}{}", shelf.values);
        shelf.keep(name, held)
    }

    pub fn get(&self, name: &str) -> Result<Arc<Held>, String> {
        let found = self.0.lock().find(name.trim());
        found.unwrap_or_else(|| Err("there is no such handle; quarantine_read gives one".into()))
    }

    /// Puts each handle's text in its place, and says where those came from. What is put in is
    /// never read for handles of its own.
    pub fn fill(&self, arguments: &mut Value) -> Result<Vec<Origin>, String> {
        let (shelf, mut origins, mut room) = (self.0.lock(), Vec::new(), MOST_FILLED);
        let mut waiting = Vec::from_iter((shelf.documents > 0).then_some(arguments));
        while let Some(value) = waiting.pop() {
            match value {
                Value::String(text) if text.contains('$') => {
                    *text = shelf.filled(text, &mut origins, &mut room)?
                }
                Value::Array(items) => waiting.extend(items),
                Value::Object(fields) => waiting.extend(fields.values_mut()),
                _ => {}
            }
        }
        Ok(origins)
    }
}

impl Shelf {
    fn keep(&mut self, name: String, held: Held) -> String {
        self.bytes += held.text.len() + OVERHEAD;
        self.held.push_back((name.clone(), held.into()));
        while self.bytes > MOST_BYTES
            && let Some((_, oldest)) = self.held.pop_front()
        {
            self.bytes -= oldest.text.len() + OVERHEAD;
        }
        name
    }

    /// `None` for what was never a handle, such as a shell's variable.
    fn find(&self, name: &str) -> Option<Result<Arc<Held>, String>> {
        let (kind, number) = name.split_at_checked(DOCUMENT.len())?;
        let given = [(DOCUMENT, self.documents), (VALUE, self.values)]
            .into_iter()
            .find(|it| it.0 == kind)?
            .1;
        number
            .parse::<u64>()
            .ok()
            .filter(|it| (1..=given).contains(it) && it.to_string() == number)?;
        let held = self.held.iter().rfind(|(its, _)| its == name).map(|(_, held)| held.clone());
        Some(held.ok_or_else(|| {
            format!("{name} has made room for newer texts, or is at another replica; read it again")
        }))
    }

    fn filled(
        &self,
        text: &str,
        origins: &mut Vec<Origin>,
        room: &mut usize,
    ) -> Result<String, String> {
        let (mut filled, mut rest) = (String::new(), text);
        while let Some(start) = rest.find('$') {
            let length = rest[start + 1..].find(|it: char| !it.is_ascii_alphanumeric());
            let end = length.map_or(rest.len(), |length| start + 1 + length);
            match self.find(&rest[start..end]).transpose()? {
                Some(held) => {
                    *room = room
                        .checked_sub(held.text.len() + OVERHEAD)
                        .ok_or("the handles hold over 4 MiB together")?;
                    filled.extend([&rest[..start], &held.text]);
                    if !origins.iter().any(|known| known.value == held.text) {
                        origins.push(Origin {
                            kind: Carrying::Quotation,
                            value: held.text.clone(),
                            source: held.source.clone(),
                        });
                    }
                }
                None => filled += &rest[..end],
            }
            rest = &rest[end..];
        }
        Ok(filled + rest)
    }
}
