//! The parts of an RFC 822 message.

use mail_parser::{Addr, Message, MessageParser, MimeHeaders};

use super::{Item, Unreadable};

const RECIPIENTS: [&str; 3] = ["to", "cc", "bcc"];
const UNCLEAR: Unreadable =
    Unreadable("the headers of this message do not plainly say who gets it");

#[derive(Clone, Copy, Debug)]
pub enum Part {
    Addresses(&'static [&'static str]),
    Subject,
    Text,
    Attachments,
}

impl Part {
    pub fn parse(name: &str) -> Result<Self, String> {
        Ok(match name {
            "recipients" => Self::Addresses(&RECIPIENTS),
            "to" => Self::Addresses(&["to"]),
            "cc" => Self::Addresses(&["cc"]),
            "bcc" => Self::Addresses(&["bcc"]),
            "from" => Self::Addresses(&["from"]),
            "subject" => Self::Subject,
            "text" => Self::Text,
            "attachments" => Self::Attachments,
            _ => {
                return Err(format!(
                    "a message has recipients, to, cc, bcc, from, subject, text and attachments, and no `{name}`"
                ));
            }
        })
    }

    pub fn of(self, bytes: &[u8]) -> Result<Vec<Item>, Unreadable> {
        let (names, parser) = (header_names(bytes)?, MessageParser::default());
        let message = match self {
            Self::Addresses(_) | Self::Subject => parser.parse_headers(bytes),
            Self::Text | Self::Attachments => parser.parse(bytes),
        };
        let message = message.ok_or(Unreadable::BODY)?;
        let count = |wanted: &str| names.iter().filter(|name| *name == wanted).count();
        let texts = match self {
            Self::Addresses(headers) => {
                let found = headers.iter().map(|name| match count(name) {
                    0 => Ok(Vec::new()),
                    1 => addresses(&message, name),
                    _ => Err(Unreadable::TWICE),
                });
                found.collect::<Result<Vec<_>, _>>()?.concat()
            }
            Self::Subject if count("subject") > 1 => return Err(Unreadable::TWICE),
            Self::Subject => Vec::from_iter(message.subject().map(str::to_owned)),
            Self::Text => {
                // The HTML that most people are shown need not say what the plain text does.
                let plain = message.text_bodies().filter(|part| !part.is_text_html());
                let html = message.html_bodies().filter(|part| part.is_text_html());
                let all: Vec<&str> =
                    plain.chain(html).filter_map(|it| it.text_contents()).collect();
                Vec::from_iter((!all.is_empty()).then(|| all.join("\n").replace("\r\n", "\n")))
            }
            Self::Attachments => {
                let named = message.attachments().map(|it| (it.attachment_name(), it.len()));
                named
                    .map(|(name, size)| format!("{} ({size} bytes)", name.unwrap_or("unnamed")))
                    .collect()
            }
        };
        Ok(texts.into_iter().map(Item::Text).collect())
    }
}

/// Parsers forgive broken headers in different ways, so none is forgiven.
fn header_names(bytes: &[u8]) -> Result<Vec<String>, Unreadable> {
    let lines = bytes.split(|byte| *byte == b'\n').map(|it| it.strip_suffix(b"\r").unwrap_or(it));
    let mut names = Vec::new();
    for line in lines.take_while(|line| !line.is_empty()) {
        if line.trim_ascii().is_empty()
            || line.iter().any(|it| it.is_ascii_control() && *it != b'\t')
        {
            return Err(UNCLEAR);
        }
        if matches!(line.first(), Some(b' ' | b'\t')) && !names.is_empty() {
            continue;
        }
        let name = line.iter().position(|byte| *byte == b':').and_then(|end| line.get(..end));
        let name = name.filter(|name| name.iter().all(u8::is_ascii_graphic)).ok_or(UNCLEAR)?;
        names.push(String::from_utf8_lossy(name).to_ascii_lowercase());
    }
    let redirects = |name: &String| name.starts_with("resent-") || name == "apparently-to";
    if names.is_empty() || names.iter().any(redirects) { Err(UNCLEAR) } else { Ok(names) }
}

/// Every `@` in the header must belong to an address that was found.
fn addresses(message: &Message<'_>, name: &'static str) -> Result<Vec<String>, Unreadable> {
    let header = message.headers().iter().find(|it| it.name().eq_ignore_ascii_case(name));
    let header = header.ok_or(UNCLEAR)?;
    let raw = message.raw_message.get(header.offset_start as usize..header.offset_end as usize);
    let raw = String::from_utf8_lossy(raw.ok_or(UNCLEAR)?);
    let (mut found, mut marks) = (Vec::new(), 0);
    for Addr { name, address } in header.value.as_address().into_iter().flat_map(|it| it.iter()) {
        let is_plain = |text: &str| {
            !text.is_empty()
                && text.bytes().all(|it| it.is_ascii_alphanumeric() || b".+-_'=".contains(&it))
        };
        let address = address.as_deref().filter(|address| {
            raw.contains(address)
                && address
                    .split_once('@')
                    .is_some_and(|(user, host)| is_plain(user) && is_plain(host))
        });
        marks += 1 + usize::from(name.as_deref() == address);
        found.push(address.ok_or(UNCLEAR)?.to_ascii_lowercase());
    }
    let is_all = raw.matches('@').count() == marks && (marks > 0 || raw.trim().is_empty());
    if is_all { Ok(found) } else { Err(UNCLEAR) }
}
