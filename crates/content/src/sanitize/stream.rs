//! Sanitising text as it arrives. All that has been given out so far is always a text that
//! sanitising would not change, so it is safe to render after every piece.

use super::{
    Kind, MOST_REPORTED, Removed, Sanitizer,
    code::{fence_of, is_diagram},
    pass::Ending,
};

/// An unfinished link or diagram is waited for until this much is held.
const MOST_HELD: usize = 64 << 10;
/// A long block is read again only once this share of it is new, which keeps the work linear.
const SHARE: usize = 128;

pub struct Stream {
    sanitizer: Sanitizer,
    /// What has been given out of the block at hand.
    given: String,
    held: String,
    /// How much was held when no place to cut it was found.
    tried: usize,
    /// At the start of `given`, and at its end.
    in_doubt: bool,
    ending: Ending,
    removed: Vec<Removed>,
}

impl Stream {
    pub(super) fn new(sanitizer: Sanitizer) -> Self {
        let (given, held, tried, in_doubt, ending, removed) = Default::default();
        Self { sanitizer, given, held, tried, in_doubt, ending, removed }
    }

    /// What can be shown now, which may be nothing. Add all of it to the text before rendering.
    pub fn push(&mut self, piece: &str) -> String {
        self.held += piece;
        if (self.held.len() - self.tried) * SHARE < self.given.len() + self.tried {
            return String::new();
        }
        let cut = self.cut();
        let out = if cut > 0 { self.give(cut) } else { String::new() };
        self.tried = self.held.len();
        out
    }

    /// As `push`, holding nothing back.
    pub(super) fn flush(&mut self, piece: &str) -> String {
        self.held += piece;
        self.tried = 0;
        if self.held.is_empty() { String::new() } else { self.give(self.held.len()) }
    }

    /// The rest, and all that was removed.
    pub fn finish(mut self) -> super::Sanitized {
        super::Sanitized { text: self.flush(""), removed: self.removed }
    }

    /// After the last line, or the last word with nothing open before it. Any cut is safe; these
    /// keep links and code whole.
    fn cut(&self) -> usize {
        let (mut cut, mut diagram) = (0, None);
        for line in self.held.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
            diagram = match diagram {
                Some((_, fence)) if fence_of(line).starts_with(fence) => None,
                None if !fence_of(line).is_empty() && is_diagram(line) => {
                    Some((cut, fence_of(line)))
                }
                same => same,
            };
            cut += line.len();
        }
        let (line, begun) =
            (&self.held[cut..], cut == 0 && !self.given.is_empty() && !self.given.ends_with('\n'));
        match diagram {
            _ if self.held.len() > MOST_HELD => self.held.len(),
            Some((start, _)) => start,
            None => cut + words_of(line, begun),
        }
    }

    fn give(&mut self, cut: usize) -> String {
        let piece: String = self.held.drain(..cut).collect();
        let mut starts = piece.rmatch_indices('\n').map(|(at, _)| at + 1);
        match starts.find(|at| begins_block(&piece[..*at], &piece[*at..])) {
            Some(at) => self.give_piece(piece[..at].into()) + &self.give_piece(piece[at..].into()),
            None => self.give_piece(piece),
        }
    }

    fn give_piece(&mut self, piece: String) -> String {
        if begins_block(&self.given, &piece) && !self.ending.in_fence {
            (self.given, self.in_doubt) = (String::new(), self.ending.in_doubt);
        }
        // What comes now may change the meaning of what is out, and must then stand apart from it.
        for piece in [piece.clone(), format!("\n\n{piece}"), super::without_markup(&piece)] {
            let (clean, ending) =
                self.sanitizer.settle(&[&*self.given, &piece].concat(), self.in_doubt);
            if let Some(out) = clean.text.strip_prefix(&self.given).map(str::to_owned) {
                self.removed.extend(
                    clean
                        .removed
                        .into_iter()
                        .take(MOST_REPORTED.saturating_sub(self.removed.len())),
                );
                (self.given, self.ending) = (clean.text, ending);
                return out;
            }
        }
        self.removed.push(Removed { kind: Kind::Markup, what: piece });
        String::new()
    }
}

/// Nothing reaches past an empty line and an unindented word, but a fence or a doubt.
fn begins_block(before: &str, after: &str) -> bool {
    (before.ends_with("\n\n") || before.ends_with("\n\r\n"))
        && after.starts_with(|it: char| it.is_alphabetic() || it == '#')
}

/// How much of an unfinished line can go.
fn words_of(line: &str, is_begun: bool) -> usize {
    let start =
        line.trim_start_matches(|it: char| " \t>-+*#.)".contains(it) || it.is_ascii_digit());
    // A fence, a definition or a block of HTML is known only by its whole line.
    if !is_begun
        && (start.starts_with(['[', '<', '~']) || start.starts_with("``") || start.is_empty())
    {
        return 0;
    }
    let (mut cut, mut depth, mut in_code, mut in_tag, mut last) = (0, 0_usize, false, false, ' ');
    for (at, letter) in
        line.char_indices().skip_while(|(at, _)| !is_begun && *at < line.len() - start.len())
    {
        match letter {
            '`' if last != '`' => in_code = !in_code,
            _ if in_code => {}
            '[' => depth += 1,
            '(' if last == ']' || depth > 0 => depth += 1,
            ']' | ')' => depth = depth.saturating_sub(1),
            '>' => in_tag = false,
            ' ' if depth == 0 && !in_tag => cut = at + 1,
            // Scripts with no spaces, at their own stops.
            '。' | '，' | '、'
                if depth == 0 && !in_tag && !line[cut..at].contains(['.', ':', '@']) =>
            {
                cut = at + letter.len_utf8()
            }
            _ => in_tag |= last == '<' && letter != ' ',
        }
        last = letter;
    }
    cut
}
