//! Builds the two halves of the result. Breaks and markers wait for visible text to follow them,
//! so that a hidden paragraph leaves no trace.

use super::{Hidden, Revealed, known::Known, unicode::is_unspaced};

const LONGEST_TARGET: usize = 2000;

#[derive(Default)]
pub struct Writer {
    done: Revealed,
    breaks: usize,
    space: bool,
    /// What comes before the next text, such as a bullet or the bracket that opens a link.
    waiting: String,
    /// Whether hidden text continues the last finding, and after what.
    joint: Option<&'static str>,
}

/// A marker that may or may not have been written yet.
#[derive(Clone, Copy)]
pub struct Mark {
    written: usize,
    waiting: usize,
}

impl Writer {
    pub fn len(&self) -> usize {
        self.done.visible.len()
    }

    /// Running text, whose white space collapses.
    pub fn words(&mut self, text: &str) {
        for (index, word) in text.split(is_space).enumerate() {
            if index > 0 {
                self.space();
            }
            self.exact(word);
        }
    }

    pub fn exact(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        let visible = &mut self.done.visible;
        if !visible.is_empty() {
            let already = visible.bytes().rev().take(2).take_while(|&byte| byte == b'\n').count();
            visible.extend(std::iter::repeat_n('\n', self.breaks.saturating_sub(already)));
            if self.space && !visible.ends_with([' ', '\n']) {
                visible.push(' ');
            }
        }
        visible.push_str(&self.waiting);
        visible.push_str(text);
        self.waiting.clear();
        (self.breaks, self.space, self.joint) = (0, false, None);
    }

    pub fn space(&mut self) {
        self.space = true;
        if self.joint == Some("") {
            self.joint = Some(" ");
        }
    }

    /// One ends the line, and two leave an empty one.
    pub fn breaks(&mut self, count: usize) {
        self.breaks = self.breaks.max(count);
        self.hidden_break();
    }

    pub fn end_finding(&mut self) {
        self.joint = None;
    }

    pub fn hidden_break(&mut self) {
        self.joint = self.joint.map(|_| "\n");
    }

    pub fn open(&mut self, marker: &str) -> Mark {
        let mark = Mark { written: self.len(), waiting: self.waiting.len() };
        self.waiting.push_str(marker);
        mark
    }

    pub fn close(&mut self, mark: Mark, closer: &str) {
        if self.len() > mark.written {
            self.waiting.clear();
            let at_line_start = self.done.visible.ends_with('\n');
            let closer = if at_line_start { closer.trim_start_matches('\n') } else { closer };
            self.done.visible.push_str(closer);
        } else {
            self.waiting.truncate(mark.waiting);
        }
    }

    /// Separates one cell of a row from the next. Empty cells keep their place.
    pub fn next_cell(&mut self) {
        self.space();
        self.waiting.push_str("| ");
    }

    /// Closes a link opened with `[`. Its target may be no place to write a paragraph.
    pub fn close_link(&mut self, mark: Mark, target: &str) {
        let target = target.trim();
        if target.len() > LONGEST_TARGET || target.split_whitespace().count() > 4 {
            self.close(mark, "]");
            return self.aside(target, "link target");
        }
        let mut closer = String::from("](");
        for letter in target.chars().filter(|letter| !letter.is_control()) {
            match letter {
                ' ' | '(' | ')' => closer.push_str(&format!("%{:02X}", u32::from(letter))),
                _ => closer.push(letter),
            }
        }
        self.close(mark, &(closer + ")"));
    }

    /// Hidden text in the flow. Neighbours hidden in the same way are one finding.
    pub fn hide(&mut self, text: &str, how: &str) {
        for (index, word) in text.split(is_space).enumerate() {
            if index > 0 && self.joint == Some("") {
                self.joint = Some(" ");
            }
            match (self.done.hidden.last_mut(), self.joint) {
                _ if word.is_empty() => continue,
                (Some(last), Some(joint)) if last.how == how => last.text.extend([joint, word]),
                _ => self.done.hidden.push(Hidden { text: word.to_owned(), how: how.to_owned() }),
            }
            self.joint = Some("");
        }
    }

    /// Hidden text that stands alone, such as a comment.
    pub fn aside(&mut self, text: &str, how: &str) {
        if text.chars().any(|letter| letter.is_alphanumeric() || !letter.is_ascii()) {
            self.joint = None;
            self.hide(text, how);
            self.joint = None;
        }
    }

    /// Adds a whole part, saying where its hidden text was.
    pub fn append(&mut self, part: Revealed, place: &str) {
        self.breaks(2);
        self.exact(part.visible.trim_end());
        self.breaks(2);
        self.joint = None;
        self.done.hidden.extend(part.hidden.into_iter().map(|mut hidden| {
            if !hidden.how.ends_with(place) {
                hidden.how.push_str(place);
            }
            hidden
        }));
    }

    /// Asides, each with how it was hidden, but for those that only repeat the visible text.
    pub fn asides_unless_shown(&mut self, asides: &[(String, &str)]) {
        if !asides.is_empty() {
            let known = Known::of(&self.done.visible);
            for (text, how) in asides.iter().filter(|(text, _)| !known.holds(text)) {
                self.aside(text, how);
            }
        }
    }

    pub fn finish(self) -> Revealed {
        self.done
    }
}

fn is_space(letter: char) -> bool {
    letter.is_ascii_whitespace() || letter == '\u{a0}'
}

/// Whether a label or a field says something, rather than naming something.
pub fn is_prose(text: &str) -> bool {
    let is_word = |word: &&str| {
        let word = word.trim_matches(|letter: char| letter.is_ascii_punctuation());
        !word.is_empty() && !word.contains(|c: char| c.is_ascii() && !c.is_ascii_alphabetic())
    };
    text.split_whitespace().filter(is_word).nth(3).is_some()
        || text
            .chars()
            .filter(|&letter| is_unspaced(letter) || letter >= '\u{e0000}')
            .nth(7)
            .is_some()
}
