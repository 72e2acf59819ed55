//! Reads the field names of a form or JSON body as its bytes go by, however large it is.

use std::sync::{Arc, LazyLock};

use esclusa_protocol::{Code, HttpRequest};
use percent_encoding::percent_decode;
use regex::bytes::Regex;

use crate::{
    Objection, Placeholder,
    fields::{foreign, overridden, overrides_method, squeeze},
    policy::{Service, Slot},
};

/// In a form, names such as `key` and `password` are ordinary data.
const CREDENTIALS: [&str; 6] =
    ["accesstoken", "apikey", "authtoken", "oauthtoken", "privatetoken", "token"];
const LONGEST_DISPOSITION: usize = 2048;
/// Longer than anything that is looked for.
const OVERLAP: usize = 2 * LONGEST_DISPOSITION;

static PAIR: LazyLock<Regex> = LazyLock::new(|| {
    fixed(r"(?:[&; +]|%20)((?:[\w.\-\[\]]|%[3-7]\w|%2[dDeE]){1,64})=([^&; +]{0,128})")
});
static DISPOSITION: LazyLock<Regex> =
    LazyLock::new(|| fixed(r"(?i)content-disposition\s*:((?:[^\n]|\n[ \t])*)(\n?)"));
static NAME: LazyLock<Regex> =
    LazyLock::new(|| fixed(r#"(?i)\bname\*?\s*=\s*["']?\s*([^"';\r]*)"#));
/// The string `_method`, with any of its letters escaped.
static JSON_OVERRIDE: LazyLock<Regex> = LazyLock::new(|| {
    let letters: String = "_method"
        .bytes()
        .map(|letter| format!(r"(?:{}|\\u00(?i:{letter:x}))", char::from(letter)))
        .collect();
    fixed(&format!(r#"[^\\]"{letters}""#))
});

#[expect(clippy::unwrap_used, reason = "fixed patterns, which the form tests compile")]
fn fixed(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).unwrap()
}

enum Shape {
    Pairs,
    Multipart,
    Json,
}

pub struct FormGuard {
    shape: Shape,
    window: Vec<u8>,
    service: Arc<Service>,
    placeholders: Vec<Placeholder>,
}

impl FormGuard {
    pub(crate) fn new(
        request: &HttpRequest,
        service: &Arc<Service>,
        placeholders: &[Placeholder],
    ) -> Option<Self> {
        if request.body.is_empty() {
            return None;
        }
        let shape = match request.media_type().as_deref() {
            // Rack reads a body with no type as a form.
            Some("application/x-www-form-urlencoded") | None => Shape::Pairs,
            Some(name) if name.starts_with("multipart/") => Shape::Multipart,
            Some(name) if name.contains("json") => Shape::Json,
            Some(_) => return None,
        };
        let (service, placeholders) = (service.clone(), placeholders.to_vec());
        Some(Self { shape, window: b"&".to_vec(), service, placeholders })
    }

    /// To be called before `bytes` are sent.
    pub fn check(&mut self, bytes: &[u8]) -> Result<(), Objection> {
        self.window.extend_from_slice(bytes);
        match self.shape {
            Shape::Pairs => self.check_pairs()?,
            Shape::Multipart => self.check_parts()?,
            Shape::Json if JSON_OVERRIDE.is_match(&self.window) => {
                return Err(overridden("_method"));
            }
            Shape::Json => {}
        }
        self.window.drain(..self.window.len().saturating_sub(OVERLAP));
        Ok(())
    }

    fn check_pairs(&self) -> Result<(), Objection> {
        PAIR.captures_iter(&self.window).try_for_each(|pair| {
            let (_, [name, value]) = pair.extract();
            // The rest of a value may be in the next bytes, where the overlap finds it again.
            let ours = self
                .placeholders
                .iter()
                .any(|placeholder| placeholder.text.as_bytes().starts_with(value));
            self.check_field(name, ours)
        })
    }

    fn check_parts(&self) -> Result<(), Objection> {
        for (_, [line, end]) in DISPOSITION.captures_iter(&self.window).map(|found| found.extract())
        {
            if line.len() > LONGEST_DISPOSITION {
                return Err(Objection::new(
                    Code::AmbiguousRequest,
                    "a part of the form has a name of over 2 KiB",
                ));
            }
            for (_, [name]) in
                NAME.captures_iter(line).map(|found| found.extract()).filter(|_| !end.is_empty())
            {
                self.check_field(name, false)?;
            }
        }
        Ok(())
    }

    fn check_field(&self, name: &[u8], holds_placeholder: bool) -> Result<(), Objection> {
        let name = percent_decode(name).decode_utf8_lossy();
        if overrides_method(name.trim()) {
            return Err(overridden(&name));
        }
        let service = &self.service;
        let usual = !service.credentials.is_empty()
            && CREDENTIALS.contains(&squeeze(&name).as_str())
            && !service.plain_fields.iter().any(|entry| *entry == name);
        let declared =
            || service.slots().any(|slot| matches!(slot, Slot::Form(own) if *own == name));
        if !holds_placeholder && (usual || declared()) {
            return Err(foreign(&name, &service.name));
        }
        Ok(())
    }
}
