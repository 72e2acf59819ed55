//! What kind of document some bytes are, and in which character set.

use std::{borrow::Cow, path::Path};

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

const DOCX: &str = "application/vnd.openxmlformats-officedocument.wordprocessingml.";
const HEAD_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// Decided by the content.
    #[default]
    Unknown,
    Text,
    Html,
    Markdown,
    Mail,
    Pdf,
    Docx,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Format {
    pub kind: Kind,
    charset: Option<&'static Encoding>,
}

impl From<Kind> for Format {
    fn from(kind: Kind) -> Self {
        Self { kind, charset: None }
    }
}

impl Format {
    pub fn from_name(name: impl AsRef<Path>) -> Self {
        let extension = name.as_ref().extension().unwrap_or_default().to_string_lossy();
        Self::from(match extension.trim().to_ascii_lowercase().as_str() {
            "html" | "htm" | "xhtml" | "svg" => Kind::Html,
            "md" | "markdown" | "mdx" | "mdc" => Kind::Markdown,
            "eml" | "mht" | "mhtml" => Kind::Mail,
            "pdf" => Kind::Pdf,
            "docx" | "docm" | "dotx" => Kind::Docx,
            "txt" | "csv" | "json" | "log" => Kind::Text,
            _ => Kind::Unknown,
        })
    }

    /// From the value of a `Content-Type` header, such as `text/html; charset=utf-8`.
    pub fn from_media_type(media_type: &str) -> Self {
        let lower = media_type.to_ascii_lowercase();
        let kind = match lower.split(';').next().unwrap_or_default().trim() {
            "text/html" | "application/xhtml+xml" | "image/svg+xml" => Kind::Html,
            "text/markdown" | "text/x-markdown" => Kind::Markdown,
            "message/rfc822" | "message/global" => Kind::Mail,
            "application/pdf" | "application/x-pdf" => Kind::Pdf,
            other if other.starts_with(DOCX) => Kind::Docx,
            other if other.starts_with("text/") || other.ends_with("json") => Kind::Text,
            _ => Kind::Unknown,
        };
        Self { kind, charset: charset_in(&lower) }
    }

    /// A signature outranks the name. Guesses count only where nothing was said.
    pub(super) fn checked_against(self, bytes: &[u8]) -> Self {
        let kind = match self.kind {
            _ if bytes.starts_with(b"%PDF-") => Kind::Pdf,
            _ if bytes.starts_with(b"PK\x03\x04") => Kind::Docx,
            Kind::Unknown => guess(&self.decode(head(bytes))),
            kind => kind,
        };
        Self { kind, ..self }
    }

    pub(super) fn decode(self, bytes: &[u8]) -> Cow<'_, str> {
        let in_page = || if self.kind == Kind::Html { charset_of_page(bytes) } else { None };
        let charset = self.charset.or_else(in_page).unwrap_or_else(|| likely_charset(bytes));
        // A byte order mark overrides the choice.
        charset.decode(bytes).0
    }
}

fn head(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.len().min(HEAD_BYTES)]
}

fn guess(head: &str) -> Kind {
    let lower = head.trim_start().to_ascii_lowercase();
    let tags = ["<!doctype html", "<html", "<head", "<body", "<div", "<p>", "<p ", "<span", "<svg"];
    let headers = || lower.lines().take_while(|line| !line.is_empty());
    let has = |name: &str| headers().any(|line| line.starts_with(name));
    if head.contains('\0') {
        Kind::Unknown
    } else if lower.starts_with('<') && tags.iter().any(|tag| lower.contains(tag)) {
        Kind::Html
    } else if has("mime-version:") || has("received:") || has("from:") && has("subject:") {
        Kind::Mail
    } else {
        Kind::Text
    }
}

/// One stray byte must not turn UTF-8, and what hides in it, into noise.
fn likely_charset(bytes: &[u8]) -> &'static Encoding {
    if str::from_utf8(bytes).is_ok() {
        return UTF_8;
    }
    let (wide, broken) = bytes.utf8_chunks().fold((0, 0), |(wide, broken), chunk| {
        (wide + chunk.valid().bytes().filter(|&byte| byte >= 0xc0).count(), broken + 1)
    });
    if wide + 1 >= broken && wide > 0 { UTF_8 } else { WINDOWS_1252 }
}

fn charset_of_page(bytes: &[u8]) -> Option<&'static Encoding> {
    let head = String::from_utf8_lossy(head(bytes)).to_ascii_lowercase();
    let outside_comments = head.split("-->").filter_map(|part| part.split("<!--").next());
    outside_comments
        .flat_map(|part| part.split("<meta").skip(1))
        .find_map(|tag| charset_in(tag.split('>').next()?))
        // A page that could be read this far is not UTF-16, whatever it says.
        .map(|charset| if charset.name().starts_with("UTF-16") { UTF_8 } else { charset })
}

fn charset_in(lower: &str) -> Option<&'static Encoding> {
    let value = lower.split_once("charset")?.1.trim_start().strip_prefix('=')?;
    let label = value.trim_start_matches([' ', '"', '\'']).split([' ', '"', '\'', ';', '/']).next();
    Encoding::for_label(label?.as_bytes())
}
