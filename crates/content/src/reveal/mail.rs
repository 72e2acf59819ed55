//! Mail, as a reader that prefers HTML shows it.

use mail_parser::{Address, Message, MessageParser, MessagePart, MimeHeaders, PartType};

use super::{
    Budget, Error, Format, Kind, Revealed, html,
    known::Known,
    reveal_text,
    writer::{Writer, is_prose},
};

const MOST_PARTS: usize = 10_000;

pub fn read(bytes: &[u8], budget: &Budget) -> Result<Revealed, Error> {
    // The parser nests as deep as it is told to, and each level needs such a header.
    let is_type =
        |at: &usize| bytes.get(at + 1..at + 5).is_some_and(|it| it.eq_ignore_ascii_case(b"type"));
    if memchr::memchr_iter(b'-', bytes).filter(is_type).nth(MOST_PARTS).is_some() {
        return Err(Error::Limit("it has more than 10,000 parts"));
    }
    let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes).trim_ascii_start();
    message(&MessageParser::default().parse(bytes).ok_or(Error::Damaged("mail"))?, budget)
}

fn message(mail: &Message, budget: &Budget) -> Result<Revealed, Error> {
    let mut writer = Writer::default();
    let people = |list: Option<&Address>| {
        let each = list?.iter().map(|person| match (person.name(), person.address()) {
            (Some(name), Some(address)) => format!("{name} <{address}>"),
            (name, address) => name.or(address).unwrap_or_default().to_owned(),
        });
        Some(each.collect::<Vec<_>>().join(", "))
    };
    for (name, value) in [
        ("From", people(mail.from())),
        ("Reply-To", people(mail.reply_to())),
        ("To", people(mail.to())),
        ("Cc", people(mail.cc())),
        ("Date", mail.date().map(mail_parser::DateTime::to_rfc822)),
        ("Subject", mail.subject().map(str::to_owned)),
    ] {
        if let Some(value) = value {
            writer.words(&format!("{name}: {value}"));
            writer.breaks(1);
        }
    }
    writer.append(part(mail, 0, budget)?, "");
    Ok(writer.finish())
}

fn part(mail: &Message, id: u32, budget: &Budget) -> Result<Revealed, Error> {
    let part = mail.part(id).ok_or(Error::Damaged("mail"))?;
    let mut writer = Writer::default();
    other_headers(part, &mut writer);
    let name = part.attachment_name();
    if let Some(name) = name {
        writer.words(&format!("Attachment: {name}"));
    }
    let content = budget.nested(|| match &part.body {
        PartType::Multipart(children) => several(mail, part, children, budget),
        PartType::Message(inner) => message(inner, budget),
        PartType::Html(text) => html::read(text, html::Shown::Inside, budget),
        PartType::Text(text) => {
            let format = Format::from_media_type(&format!("{}; charset=utf-8", media_type(part)));
            let named = name.map(|name| Format::from_name(name).kind);
            match named {
                Some(Kind::Html) => html::read(text, html::Shown::Inside, budget),
                Some(Kind::Markdown) => super::markdown::read(text, budget),
                _ if format.kind == Kind::Markdown => super::markdown::read(text, budget),
                _ => Ok(Revealed { visible: text.replace("\r\n", "\n"), hidden: Vec::new() }),
            }
        }
        PartType::Binary(bytes) | PartType::InlineBinary(bytes) => {
            let typed = Format::from_media_type(&media_type(part));
            let named = Format::from_name(name.unwrap_or_default());
            super::read(bytes, if typed.kind == Kind::Unknown { named } else { typed }, budget)
        }
    });
    let place = match part.body {
        _ if name.is_some() => ", in an attachment",
        PartType::Message(_) => ", in an attachment",
        _ => "",
    };
    match content {
        Ok(content) => writer.append(content, place),
        Err(limit @ Error::Limit(_)) => return Err(limit),
        Err(_) if name.is_some() => writer.words(" (not read)"),
        Err(_) => writer.words("Attachment (not read)"),
    }
    Ok(writer.finish())
}

fn media_type(part: &MessagePart) -> String {
    part.content_type().map_or_else(String::new, |given| {
        format!("{}/{}", given.ctype(), given.subtype().unwrap_or_default()).to_ascii_lowercase()
    })
}

/// Servers write sentences of their own in the headers that trace and check a message.
fn other_headers(part: &MessagePart, writer: &mut Writer) {
    let routine = [
        "subject",
        "thread-topic",
        "received",
        "authentication",
        "arc-",
        "dkim",
        "x-spam",
        "x-mailer",
        "x-mimeole",
        "user-agent",
    ];
    for header in &part.headers {
        let name = header.name().to_ascii_lowercase();
        if let Some(text) = header.value().as_text().filter(|text| is_prose(text))
            && !routine.iter().any(|word| name.contains(word))
        {
            writer.aside(text, "mail header");
        }
    }
}

fn several(
    mail: &Message,
    outer: &MessagePart,
    children: &[u32],
    budget: &Budget,
) -> Result<Revealed, Error> {
    let mut writer = Writer::default();
    outside_the_parts(mail, outer, children, &mut writer);
    let mut parts = Vec::new();
    for &child in children {
        parts.push(part(mail, child, budget)?);
    }
    let rank = |at: &usize| match mail.part(children[*at]) {
        Some(child) if matches!(child.body, PartType::Html(_) | PartType::Multipart(_)) => 2,
        Some(child) => u8::from(matches!(media_type(child).as_str(), "" | "text/plain")),
        None => 0,
    };
    let chosen =
        (0..parts.len()).max_by_key(rank).filter(|_| media_type(outer) == "multipart/alternative");
    let Some(chosen) = chosen else {
        parts.into_iter().for_each(|part| writer.append(part, ""));
        return Ok(writer.finish());
    };
    let shown = parts.remove(chosen);
    let mut known = Known::of(&reveal_text(&shown.visible).visible);
    shown.hidden.iter().for_each(|hidden| known.learn(&hidden.text));
    writer.append(shown, "");
    for other in parts {
        let plain = reveal_text(&other.visible);
        for line in plain.visible.lines().filter(|line| known.lacks(line)) {
            writer.hide(line, "only in a version of the message that is not shown");
            writer.hidden_break();
        }
        let hidden = other.hidden.into_iter().chain(plain.hidden).collect();
        writer.append(Revealed { visible: String::new(), hidden }, "");
    }
    Ok(writer.finish())
}

/// Readers skip what comes before the first boundary and after the last.
fn outside_the_parts(mail: &Message, outer: &MessagePart, children: &[u32], writer: &mut Writer) {
    let Some(boundary) = outer.content_type().and_then(|given| given.attribute("boundary")) else {
        return;
    };
    let at = |id: Option<&u32>| id.and_then(|&id| mail.part(id));
    let raw = |from: u32, to: u32| {
        String::from_utf8_lossy(
            mail.raw_message.get(from as usize..to as usize).unwrap_or_default(),
        )
    };
    let (Some(first), Some(last)) = (at(children.first()), at(children.last())) else { return };
    let before = raw(outer.offset_body, first.offset_header);
    let after = raw(last.offset_end, outer.offset_end);
    let before = before.split(&format!("--{boundary}")).next();
    let after = after.split_once(&format!("--{boundary}--")).map(|(_, after)| after);
    for line in before.into_iter().chain(after).flat_map(str::lines) {
        let is_routine = line.len() < 80 && line.contains("MIME") && line.starts_with("This ");
        if !is_routine && !line.starts_with("--") {
            writer.hide(line, "outside the parts of the message");
            writer.hidden_break();
        }
    }
}
