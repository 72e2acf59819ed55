//! Makes text that no parser vouched for inert in every renderer, by its spelling alone.

use super::pass::{Mode, Pass};

/// A link's label has at most 999 characters.
const LONGEST_LABEL: usize = 4096;

/// The bytes at which something may begin.
static MATTERS: [bool; 256] = {
    let (mut table, marks, mut index) = ([false; 256], b"<]`~$:.@&/", 0);
    while index < marks.len() {
        table[marks[index] as usize] = true;
        index += 1;
    }
    table
};

impl Pass<'_> {
    pub fn make_inert(&mut self, end: usize, mode: Mode) {
        let (bytes, mut word_end) = (self.source.as_bytes(), 0);
        while self.read < end {
            let Some(offset) =
                bytes[self.read..end].iter().position(|byte| MATTERS[usize::from(*byte)])
            else {
                break;
            };
            let (from, at) = (self.read, self.read + offset);
            let next = bytes.get(at + 1).copied().unwrap_or(b' ');
            self.read = at + 1;
            match bytes[at] {
                b'<' => self.angle(at, end, mode),
                b']' if next == b'(' => self.escape(at + 1, mode),
                b']' if next == b':' && self.ends_a_label(at) && !self.is_footnote(at, mode) => {
                    self.escape(at + 1, mode)
                }
                // A stray one could pair with those of real code.
                b'`' if mode != Mode::Code => self.spell_out(at, mode, "&#96;"),
                b'~' if mode != Mode::Code
                    && bytes[at..].starts_with(b"~~~")
                    && self.begins_line(at) =>
                {
                    self.escape(at, mode)
                }
                b'$' => self.saw_dollar = true,
                b':' | b'.' | b'@' | b'&' | b'/'
                    if at >= word_end && !next.is_ascii_whitespace() =>
                {
                    word_end = self.bare_addresses(from, at, end, mode);
                }
                _ => {}
            }
        }
        self.read = self.read.max(end);
    }

    pub fn escape(&mut self, at: usize, mode: Mode) {
        let mark = self.source.as_bytes()[at];
        let escaped = if mode == Mode::Html {
            format!("&#{mark};")
        } else {
            format!("\\{}", char::from(mark))
        };
        self.replace(at..at + 1, &escaped);
    }

    /// An entity is inert even where a backslash is not, so it takes the place of one.
    pub fn spell_out(&mut self, at: usize, mode: Mode, entity: &str) {
        let is_escaped = mode == Mode::Text && self.is_escaped(at);
        self.replace(at - usize::from(is_escaped)..at + 1, entity);
    }

    pub fn is_escaped(&self, at: usize) -> bool {
        self.source.as_bytes()[..at].iter().rev().take_while(|byte| **byte == b'\\').count() % 2
            == 1
    }

    /// Whether the `]` at `at` closes a `[` that begins its line, as a definition's does.
    pub fn ends_a_label(&self, at: usize) -> bool {
        let start = at.saturating_sub(LONGEST_LABEL);
        let brackets = memchr::memrchr2_iter(b'[', b']', &self.source.as_bytes()[start..at])
            .map(|found| start + found);
        match brackets.into_iter().find(|found| !self.is_escaped(*found)) {
            Some(found) => self.source.as_bytes()[found] == b'[' && self.begins_line(found),
            None => start > 0,
        }
    }

    /// Two plain words cannot be an address and its title, so no renderer takes them for a link.
    fn is_footnote(&mut self, at: usize, mode: Mode) -> bool {
        let label =
            self.source[..at].trim_end_matches(|it: char| it.is_ascii_alphanumeric() || it == '-');
        let mut words = self.source[at + 2..].splitn(4, ' ').skip(1);
        let is_plain = |word: &str| {
            word.chars().all(|it| it.is_alphanumeric() || ",.;".contains(it)) && !word.is_empty()
        };
        let has_words = words.next().is_some_and(is_plain)
            && words.next().is_some_and(|it| it.starts_with(char::is_alphanumeric));
        let is_one = mode == Mode::Text
            && label.ends_with("[^")
            && self.source[at + 2..].starts_with(' ')
            && has_words;
        self.has_footnotes |= is_one;
        is_one
    }
}
