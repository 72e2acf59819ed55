//! Breaks a card's fields and choices into lines of a given width.

use esclusa_protocol::{Answer, Card, Visible};
use unicode_width::UnicodeWidthChar;

/// The columns before a choice's text, as in `  [y] `.
const KEY_MARGIN: usize = 6;
/// The columns of a field's line that hold neither label nor text.
const FIELD_MARGINS: usize = 6;

#[derive(Clone)]
pub enum Line {
    /// Keys with a word each, which stand in for choices that have scrolled out of view.
    Legend(Vec<(Answer, String)>),
    /// `label` is padded to the width that all share.
    Field {
        label: String,
        text: String,
        continued: bool,
    },
    Choice {
        answer: Answer,
        text: String,
        continued: bool,
    },
}

pub fn fields(card: &Card, columns: usize) -> Vec<Line> {
    let labels: Vec<_> = card.fields.iter().map(|field| Visible::new(&field.label)).collect();
    let widest = labels.iter().map(|label| width(label.as_str())).max().unwrap_or(0);
    let widest = widest.min(columns / 4);
    let room = columns.saturating_sub(widest + FIELD_MARGINS);
    let mut lines = Vec::new();
    for (field, label) in card.fields.iter().zip(&labels) {
        let labels = wrap(label.as_str(), widest);
        let texts: Vec<_> = field
            .lines
            .iter()
            .flat_map(|line| wrap(line.as_str(), room).into_iter().enumerate())
            .collect();
        for index in 0..labels.len().max(texts.len()) {
            let label = labels.get(index).copied().unwrap_or_default();
            let (part, text) = texts.get(index).copied().unwrap_or((index, ""));
            let label = " ".repeat(widest.saturating_sub(width(label))) + label;
            lines.push(Line::Field { label, text: text.into(), continued: part > 0 });
        }
    }
    lines
}

pub fn choices(card: &Card, columns: usize) -> Vec<Line> {
    let room = columns.saturating_sub(KEY_MARGIN + 1);
    let mut lines = Vec::new();
    for choice in &card.choices {
        for (part, text) in wrap(choice.label.as_str(), room).into_iter().enumerate() {
            lines.push(Line::Choice {
                answer: choice.answer,
                text: text.into(),
                continued: part > 0,
            });
        }
    }
    lines
}

/// The fullest legend that fits in `rows` lines, or else in as few as can be.
pub fn legend(card: &Card, columns: usize, rows: usize) -> Vec<Line> {
    let lay_out = |worded: bool| {
        let (mut lines, mut line, mut used) = (Vec::new(), Vec::new(), 1);
        for choice in &card.choices {
            let word = if worded { format!(" {}", word_for(choice.answer)) } else { String::new() };
            let needed = " [y]".len() + word.len();
            if used + needed > columns && !line.is_empty() {
                lines.push(Line::Legend(std::mem::take(&mut line)));
                used = 1;
            }
            used += needed;
            line.push((choice.answer, word));
        }
        lines.push(Line::Legend(line));
        lines
    };
    Some(lay_out(true)).filter(|lines| lines.len() <= rows).unwrap_or_else(|| lay_out(false))
}

pub fn key_for(answer: Answer) -> u8 {
    match answer {
        Answer::Once => b'y',
        Answer::Session => b's',
        Answer::Always => b'a',
        Answer::Classify(class) => b'1' + class as u8,
        Answer::Deny => b'n',
        Answer::Stop => b'x',
    }
}

fn word_for(answer: Answer) -> String {
    match answer {
        Answer::Once => "once".into(),
        Answer::Session => "session".into(),
        Answer::Always => "always".into(),
        Answer::Classify(class) => class.to_string(),
        Answer::Deny => "deny".into(),
        Answer::Stop => "stop".into(),
    }
}

/// The most cells that a terminal may give `character`, so that nothing falls off the edge.
fn cells(character: char) -> usize {
    character.width_cjk().unwrap_or(1).max(1)
}

fn width(text: &str) -> usize {
    text.chars().map(cells).sum()
}

/// Cuts `text` into one or more pieces of at most `columns` cells, losing nothing.
/// A space at a cut starts the next piece, where it can be seen.
pub fn wrap(text: &str, columns: usize) -> Vec<&str> {
    let (mut pieces, mut rest) = (Vec::new(), text);
    loop {
        let mut used = 0;
        let overflow = rest.char_indices().find(|&(at, character)| {
            used += cells(character);
            used > columns && at > 0
        });
        let Some((end, next)) = overflow else { break };
        let word = if next == ' ' { Some(end) } else { rest[..end].rfind(' ') };
        let cut = word.map(|at| rest[..at].trim_end_matches(' ').len()).filter(|&at| at > end / 2);
        let piece;
        (piece, rest) = rest.split_at(cut.unwrap_or(end));
        pieces.push(piece);
    }
    pieces.push(rest);
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_loses_nothing_and_never_overflows() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: String =
                (0..60).filter_map(|_| random.choice(['a', 'b', ' ', '水', '…'])).collect();
            let columns = random.usize(2..30);
            let pieces = wrap(&text, columns);
            assert_eq!(pieces.concat(), text);
            assert!(pieces.iter().all(|piece| width(piece) <= columns));
        }
    }

    #[test]
    fn a_space_at_a_cut_stays_in_view() {
        assert_eq!(wrap("rm -r /tmp/ home", 12), ["rm -r /tmp/", " home"]);
    }
}
