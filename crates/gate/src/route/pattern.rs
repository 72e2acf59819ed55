//! A pattern over the segments of a path, or the labels of a host.

use std::borrow::Cow;

use crate::path;

const MOST_SPELLINGS: usize = 1000;

#[derive(Clone, Debug)]
pub struct Pattern {
    pub pieces: Vec<Piece>,
    /// Where its one spanning piece is.
    span: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    /// `**`, only at the end.
    Rest,
    /// `{name...}`: one segment or more.
    Span(String),
    Literal(String),
    /// `*` or `{name}`, with the text before and after it in its segment.
    Hole {
        before: String,
        name: Option<String>,
        after: String,
    },
}

impl Pattern {
    pub fn parse<'a>(segments: impl Iterator<Item = &'a str>) -> Result<Self, String> {
        let pieces = segments.map(Piece::parse).collect::<Result<Vec<_>, _>>()?;
        if pieces.iter().rev().skip(1).any(|piece| *piece == Piece::Rest) {
            return Err("`**` can only end a path; use `*` for one segment, or `{name...}`".into());
        }
        if pieces.iter().filter(|piece| piece.spans()).count() > 1 {
            return Err(
                "a path may hold one `**` or `{name...}`, so that it has one reading".into()
            );
        }
        Ok(Self { span: pieces.iter().position(Piece::spans), pieces })
    }

    pub fn is_open(&self) -> bool {
        self.pieces.last().is_some_and(Piece::spans)
    }

    pub fn has_hole(&self, name: &str) -> bool {
        self.pieces.iter().any(|piece| piece.name() == Some(name))
    }

    pub fn matches(&self, segments: &[Cow<'_, str>], any_case: bool) -> bool {
        let fits = match self.span {
            None => segments.len() == self.pieces.len(),
            Some(_) => {
                segments.len() + usize::from(self.pieces.last() == Some(&Piece::Rest))
                    >= self.pieces.len()
            }
        };
        // From the end, since an index has already compared the start.
        fits && self.pieces.iter().enumerate().rev().all(|(index, piece)| {
            let segment = segments.get(self.place(index, segments.len()));
            piece.spans() || segment.is_some_and(|it| piece.fill(it, any_case).is_some())
        })
    }

    /// What segments that match put in a hole.
    pub fn hole(&self, name: &str, segments: &[Cow<'_, str>], joint: &str) -> Option<String> {
        let index = self.pieces.iter().position(|piece| piece.name() == Some(name))?;
        let (start, piece) = (self.place(index, segments.len()), self.pieces.get(index)?);
        if piece.spans() {
            return Some(segments.get(start..self.place(index + 1, segments.len()))?.join(joint));
        }
        piece.fill(segments.get(start)?, true).map(str::to_owned)
    }

    /// The piece that takes each of `length` segments that match.
    pub fn over(&self, length: usize) -> impl Iterator<Item = &Piece> {
        (0..length).filter_map(move |place| {
            let from_end = (place + self.pieces.len()).saturating_sub(length);
            self.pieces
                .get(self.span.filter(|span| place > *span).map_or(place, |it| from_end.max(it)))
        })
    }

    fn place(&self, index: usize, length: usize) -> usize {
        match self.span {
            Some(span) if index > span => (index + length).saturating_sub(self.pieces.len()),
            _ => index,
        }
    }
}

impl Piece {
    pub fn spans(&self) -> bool {
        matches!(self, Self::Rest | Self::Span(_))
    }

    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Hole { name, .. } => name.as_deref(),
            Self::Span(name) => Some(name),
            Self::Rest | Self::Literal(_) => None,
        }
    }

    /// What the segment puts in the hole, if it fits.
    fn fill<'a>(&self, segment: &'a str, any_case: bool) -> Option<&'a str> {
        let same = |ours: &str, theirs: &str| {
            ours == theirs || (any_case && ours.eq_ignore_ascii_case(theirs))
        };
        match self {
            Self::Rest | Self::Span(_) => Some(segment),
            Self::Literal(text) => same(text, segment).then_some(segment),
            // The usual hole, and `memcmp` on empty strings is slow on some processors.
            Self::Hole { before, after, .. } if before.is_empty() && after.is_empty() => {
                Some(segment).filter(|it| !it.is_empty())
            }
            Self::Hole { before, after, .. } => {
                let (start, rest) = segment.split_at_checked(before.len())?;
                let (value, end) = rest.split_at_checked(rest.len().checked_sub(after.len())?)?;
                (same(before, start) && same(after, end) && !value.is_empty()).then_some(value)
            }
        }
    }

    fn parse(segment: &str) -> Result<Self, String> {
        let decoded = |text: &str| path::literal(text).concat();
        let hole = match segment.split_once('{') {
            _ if segment == "**" => return Ok(Self::Rest),
            Some((before, rest)) => {
                rest.split_once('}').map(|(name, after)| (before, Some(name), after))
            }
            None => segment.split_once('*').map(|(before, after)| (before, None, after)),
        };
        let (before, name, after) = hole.unwrap_or((segment, None, ""));
        if [before, name.unwrap_or_default(), after].concat().contains(['{', '}', '*']) {
            return Err(format!("the segment `{segment}` may hold one `*` or one `{{name}}`"));
        }
        if matches!(segment, "" | "." | "..") {
            return Err("no request can match an empty, `.` or `..` segment; remove it".into());
        }
        Ok(match (hole, name.and_then(|name| name.strip_suffix("..."))) {
            (_, Some(name)) if before.is_empty() && after.is_empty() => Self::Span(name.into()),
            (_, Some(_)) => {
                return Err("`{name...}` takes whole segments; put `/` around it".into());
            }
            (Some(_), None) => Self::Hole {
                before: decoded(before),
                name: name.map(str::to_owned),
                after: decoded(after),
            },
            (None, None) => Self::Literal(decoded(segment)),
        })
    }
}

/// Every text that `(a|b)` stands for. Brackets with no `|`, and a `|` with none, are plain text.
pub fn spellings(text: &str) -> Result<Vec<String>, String> {
    let (mut all, mut rest) = (vec![String::new()], text);
    while let Some((before, after)) = rest.split_once('|') {
        let Some(((fixed, first), (others, tail))) =
            before.rsplit_once('(').zip(after.split_once(')'))
        else {
            break;
        };
        if others.contains('(') || first.contains(')') {
            return Err(format!("choices do not nest; write each in `{text}` as `(a|b)`"));
        }
        let choices = || [first].into_iter().chain(others.split('|')).map(str::trim);
        if all.len() * choices().count() > MOST_SPELLINGS {
            return Err(format!("this stands for more than {MOST_SPELLINGS} routes; split it"));
        }
        let grown = all.iter().flat_map(|done| choices().map(move |it| [done, fixed, it].concat()));
        (all, rest) = (grown.collect(), tail);
    }
    Ok(all.into_iter().map(|done| done + rest).collect())
}
