//! Links, images and their definitions: kept in one plain spelling, or taken out.

use std::ops::Range;

use pulldown_cmark::LinkType;

use super::{
    Kind,
    bare::{LINK_REMOVED, may_link},
    pass::Pass,
};

/// A link or image whose text is being read.
pub struct Open {
    pub is_kept: bool,
    pub end: usize,
    pub text_end: usize,
    /// What takes the place of all from its `]` on. `None` leaves that as text.
    tail: Option<String>,
}

/// Text that means the same inside a link, a tag or a sentence.
pub fn is_inert(text: &str) -> bool {
    !text.contains(|it: char| it.is_control() || "<>[]`\\\"|".contains(it)) && !may_link(text)
}

impl Pass<'_> {
    /// An allowed address, spelled so that it is no other address in any reading, even as text.
    pub fn spelled(&self, address: &str) -> Option<String> {
        let mut plain = String::with_capacity(address.len());
        for (at, letter) in address.char_indices() {
            let is_entity = || {
                address[at + 1..].bytes().take(32).take_while(|it| *it != b'=').any(|it| it == b';')
            };
            match letter {
                '&' if is_entity() => plain += "%26",
                _ if letter.is_ascii_alphanumeric() || "-._~/?#%&=+:@,;!".contains(letter) => {
                    plain.push(letter)
                }
                _ => letter
                    .encode_utf8(&mut [0; 4])
                    .bytes()
                    .for_each(|byte| plain += &format!("%{byte:02X}")),
            }
        }
        let is_absolute = plain.starts_with("//") || url::Url::parse(&plain).is_ok();
        // As text, `name.md` would be a host's name.
        if !is_absolute && may_link(plain.split('/').next().unwrap_or_default()) {
            plain.insert_str(0, "./");
        }
        let after_site =
            if is_absolute { plain.splitn(4, '/').nth(3).unwrap_or_default() } else { &plain };
        let holds_another = after_site.contains("//") || after_site.contains("www.");
        (!holds_another && self.allow.permits(address) && self.allow.permits(&plain))
            .then_some(plain)
    }

    pub fn open_link(
        &mut self,
        kind: Kind,
        form: LinkType,
        address: &str,
        title: &str,
        range: Range<usize>,
    ) {
        self.advance(range.start);
        let spelled = self.spelled(address).filter(|_| form != LinkType::Email);
        let mut open =
            Open { is_kept: spelled.is_some(), end: range.end, text_end: range.start, tail: None };
        if spelled.is_none() {
            self.report(kind, address);
        }
        let opener = range.start..range.start + if kind == Kind::Image { 2 } else { 1 };
        match (form, spelled) {
            _ if self.read > range.start => {}
            (LinkType::Email, _) => self.replace(range, address),
            (LinkType::Autolink, Some(spelled)) => self.replace(range, &format!("<{spelled}>")),
            (LinkType::Autolink, None) => self.replace(range, LINK_REMOVED),
            (LinkType::Inline, Some(spelled)) => {
                open.tail = Some(format!("]({spelled}{})", titled(title)))
            }
            (_, Some(_)) => {}
            (_, None) => {
                self.replace(opener, if kind == Kind::Image { "(image removed: " } else { "" });
                open.tail = Some(if kind == Kind::Image { ")" } else { "" }.into());
            }
        }
        self.links.push(open);
    }

    pub fn close_link(&mut self, range: Range<usize>) {
        let text_end = self.links.last().map_or(range.start, |open| open.text_end.min(range.end));
        let bracket = self.source[text_end..range.end].find(']').map(|found| text_end + found);
        bracket.into_iter().for_each(|bracket| self.advance(bracket));
        if let (Some(tail), Some(bracket)) =
            (self.links.pop().and_then(|open| open.tail), bracket.filter(|it| *it >= self.read))
        {
            self.replace(bracket..range.end, &tail);
        }
    }

    pub fn definition(&mut self, span: Range<usize>, address: &str, title: &str) {
        let written = &self.source[span.clone()];
        let label =
            written.split_once("]:").map(|(label, _)| label.trim_start().trim_start_matches('['));
        let label = label.filter(|label| {
            is_inert(&label.replace('`', "")) && label.matches('`').count() % 2 == 0
        });
        // Its end of line, if the parser counted that, stays.
        let span = span.start..span.start + written.trim_ascii_end().len();
        match label.zip(self.spelled(address).filter(|it| !it.is_empty())) {
            Some((label, spelled)) => {
                self.replace(span, &format!("[{label}]: {spelled}{}", titled(title)))
            }
            // A footnote of one word is text, and stays so.
            None if label.is_some_and(|label| label.starts_with('^')) => {}
            None => self.replace(span, ""),
        }
    }
}

fn titled(title: &str) -> String {
    let is_plain = !title.is_empty()
        && is_inert(title)
        && !title.contains(['(', ')'])
        && html_escape::decode_html_entities(title) == title;
    if is_plain { format!(" \"{title}\"") } else { String::new() }
}
