//! One reading of the text, from start to end, which writes a changed copy if it must.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use super::{Kind, MOST_REPORTED, Removed, allow::AllowList, links::Open};

/// How the text at hand is rendered, which decides how it can be made inert.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Text,
    /// A backslash escapes nothing here.
    Html,
    /// Code that another renderer may take for text. Every change shows.
    Code,
}

/// Where a text leaves a renderer.
#[derive(Clone, Copy, Default)]
pub struct Ending {
    pub in_doubt: bool,
    pub in_fence: bool,
}

pub struct Pass<'a> {
    pub source: &'a str,
    pub allow: &'a AllowList,
    /// All before this has been dealt with.
    pub read: usize,
    /// Code that begins before this may not be code to every renderer.
    pub doubt_until: usize,
    /// The outermost block at hand.
    pub block: Range<usize>,
    /// Whether an indented line here could belong to a list or footnote in another renderer.
    pub may_continue: bool,
    pub has_footnotes: bool,
    pub in_fence: bool,
    /// Marks before this point in the block, outside code.
    pub saw_angle: bool,
    pub saw_dollar: bool,
    /// Closing tags that the rest of the text is known to lack.
    pub lacking: Vec<String>,
    pub links: Vec<Open>,
    /// The last first.
    definitions: Vec<(Range<usize>, String, String)>,
    /// The changed copy, and how much of the source it stands for.
    copy: Option<(String, usize)>,
    removed: &'a mut Vec<Removed>,
}

pub const OPTIONS: Options = Options::ENABLE_TABLES;

impl<'a> Pass<'a> {
    /// The changed text, if anything had to change.
    pub fn run(
        source: &'a str,
        allow: &'a AllowList,
        in_doubt: bool,
        removed: &'a mut Vec<Removed>,
    ) -> (Option<String>, Ending) {
        let events = Parser::new_ext(source, OPTIONS).into_offset_iter();
        let definitions = events.reference_definitions().iter();
        let mut definitions: Vec<_> = definitions
            .map(|(_, it)| {
                (
                    it.span.clone(),
                    it.dest.to_string(),
                    it.title.as_deref().unwrap_or_default().to_owned(),
                )
            })
            .collect();
        definitions.sort_by_key(|(span, ..)| std::cmp::Reverse(span.start));
        let mut pass = Self {
            source,
            allow,
            read: 0,
            doubt_until: if in_doubt || has_odd_line_ends(source) { usize::MAX } else { 0 },
            block: 0..0,
            may_continue: false,
            has_footnotes: false,
            in_fence: false,
            saw_angle: false,
            saw_dollar: false,
            lacking: Vec::new(),
            links: Vec::new(),
            definitions,
            copy: None,
            removed,
        };
        pass.walk(events);
        pass.advance(source.len());
        let ending = Ending { in_doubt: pass.doubt_until == usize::MAX, in_fence: pass.in_fence };
        (pass.copy.map(|(copy, copied)| copy + &source[copied..]), ending)
    }

    fn walk(&mut self, events: impl Iterator<Item = (Event<'a>, Range<usize>)>) {
        let mut depth = 0_usize;
        for (event, range) in events {
            if depth == 0 {
                self.advance(range.start);
                (self.block, self.saw_angle, self.saw_dollar) = (range.clone(), false, false);
            }
            let is_leaf = !matches!(event, Event::Start(_) | Event::End(_));
            depth = depth + usize::from(matches!(event, Event::Start(_)))
                - usize::from(matches!(event, Event::End(_)));
            let end = range.end;
            match event {
                Event::Start(Tag::Link { link_type, dest_url, title, .. }) => {
                    self.open_link(Kind::Link, link_type, &dest_url, &title, range)
                }
                Event::Start(Tag::Image { link_type, dest_url, title, .. }) => {
                    self.open_link(Kind::Image, link_type, &dest_url, &title, range)
                }
                Event::End(TagEnd::Link | TagEnd::Image) => self.close_link(range),
                Event::Code(_) => self.code_span(range),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                    self.fenced(&info, range, depth > 1)
                }
                Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)) => {
                    self.indented(range, depth > 1)
                }
                Event::Start(Tag::HtmlBlock) => {
                    self.advance(range.start);
                    self.make_inert(range.end, Mode::Html);
                }
                Event::End(end) if depth == 0 => {
                    self.may_continue =
                        !matches!(end, TagEnd::Paragraph | TagEnd::Heading(_) | TagEnd::CodeBlock)
                }
                _ => {}
            }
            if let Some(link) = self.links.last_mut().filter(|link| is_leaf || end < link.end) {
                link.text_end = link.text_end.max(end);
            }
        }
    }

    /// Deals with all up to `end` as text, apart from the definitions of links in it.
    pub fn advance(&mut self, end: usize) {
        while let Some((span, address, title)) =
            self.definitions.pop_if(|(span, ..)| span.start < end)
        {
            self.make_inert(span.start, Mode::Text);
            if self.read == span.start {
                self.definition(span, &address, &title);
            }
        }
        self.make_inert(end, Mode::Text);
    }

    /// `range` lies after every earlier one. Reading goes on behind it.
    pub fn replace(&mut self, range: Range<usize>, with: &str) {
        self.read = self.read.max(range.end);
        if self.source[range.clone()] != *with {
            let (copy, copied) =
                self.copy.get_or_insert_with(|| (String::with_capacity(self.source.len()), 0));
            copy.push_str(&self.source[*copied..range.start.max(*copied)]);
            copy.push_str(with);
            *copied = range.end.max(*copied);
        }
    }

    pub fn report(&mut self, kind: Kind, what: &str) {
        if self.removed.len() < MOST_REPORTED {
            self.removed
                .push(Removed { kind, what: what[..what.floor_char_boundary(2048)].to_owned() });
        }
    }

    pub fn doubt(&mut self, until: usize) {
        self.doubt_until = self.doubt_until.max(until);
    }

    /// Whether only indentation and the marks of quotes and lists come before `at` on its line.
    pub fn begins_line(&self, at: usize) -> bool {
        let is_mark = |byte: &u8| b" \t>-+*.)".contains(byte) || byte.is_ascii_digit();
        let mut before =
            self.source.as_bytes()[..at].iter().rev().take(256).skip_while(|byte| is_mark(byte));
        // Some renderers take other spaces and line ends than the standard's.
        before.next().is_none_or(|byte| byte.is_ascii_control())
            || self.source[..at]
                .trim_end_matches(|it: char| it.is_ascii() && is_mark(&(it as u8)))
                .ends_with(['\u{2028}', '\u{2029}', '\u{feff}'])
    }
}

/// Renderers differ on whether these end a line.
fn has_odd_line_ends(source: &str) -> bool {
    let bytes = source.as_bytes();
    memchr::memchr3_iter(b'\r', 0x0b, 0x0c, bytes).any(|at| !bytes[at..].starts_with(b"\r\n"))
        || memchr::memchr2_iter(0xa8, 0xa9, bytes).any(|at| bytes[..at].ends_with(b"\xe2\x80"))
        || source.starts_with('\u{feff}')
}
