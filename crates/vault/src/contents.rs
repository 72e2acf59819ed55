//! The vault's plaintext: a run of entries, each a kind, a name and a value.

use std::collections::BTreeMap;

use zeroize::Zeroizing;

use crate::Secret;
use crate::envelope::take_counted;

const SECRET: u8 = 1;
const DOCUMENT: u8 = 2;
/// A document whose presence says that a missing mark was deleted.
const MARKED: &str = "marked";

#[derive(Default)]
pub struct Contents {
    pub secrets: BTreeMap<String, Secret>,
    pub documents: BTreeMap<String, String>,
}

impl Contents {
    pub fn is_marked(&self) -> bool {
        self.documents.contains_key(MARKED)
    }

    pub fn set_marked(&mut self) {
        self.documents.insert(MARKED.into(), String::new());
    }

    pub fn encode(&self) -> Zeroizing<Vec<u8>> {
        // Sized first, because growing would leave copies behind.
        let length = self.entries().map(|(_, name, value)| 9 + name.len() + value.len()).sum();
        let mut bytes = Zeroizing::new(Vec::with_capacity(length));
        for (kind, name, value) in self.entries() {
            bytes.push(kind);
            for text in [name, value] {
                // A length that does not fit is far beyond the file's limit, and is never stored.
                bytes.extend((text.len() as u32).to_le_bytes());
                bytes.extend(text.as_bytes());
            }
        }
        bytes
    }

    pub fn decode(mut bytes: &[u8]) -> Option<Self> {
        let mut contents = Self::default();
        while let Some(&kind) = bytes.split_off_first() {
            let (name, value) = (take_text(&mut bytes)?, take_text(&mut bytes)?);
            let repeated = match kind {
                SECRET => contents.secrets.insert(name.into(), Secret::new(value.into())).is_some(),
                DOCUMENT => contents.documents.insert(name.into(), value.into()).is_some(),
                _ => return None,
            };
            if repeated {
                return None;
            }
        }
        Some(contents)
    }

    #[expect(clippy::disallowed_methods, reason = "the values are about to be encrypted")]
    fn entries(&self) -> impl Iterator<Item = (u8, &str, &str)> {
        let secrets = self.secrets.iter().map(|(name, value)| (SECRET, &**name, value.expose()));
        secrets.chain(self.documents.iter().map(|(name, text)| (DOCUMENT, &**name, &**text)))
    }
}

fn take_text<'a>(bytes: &mut &'a [u8]) -> Option<&'a str> {
    str::from_utf8(take_counted(bytes)?).ok()
}
