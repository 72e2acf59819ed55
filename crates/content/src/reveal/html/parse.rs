//! The parser slows with the square of the depth and of a tag's attributes, and can be made to
//! reopen the same tags again and again. So it is fed in pieces, and watched.

use html5ever::{driver, tendril::TendrilSink};
use scraper::{Html, HtmlTreeSink};

use crate::reveal::Error;

const DEEPEST: usize = 1000;
const MOST_ATTRIBUTES: usize = 2000;
const CHUNK_BYTES: usize = 2048;

pub fn parse(text: &str) -> Result<Html, Error> {
    let sink = HtmlTreeSink::new(Html::new_document());
    let mut parser = driver::parse_document(sink, driver::ParseOpts::default());
    let (mut done, mut size, mut grew_at, mut idle) = (0, (0, 0), 0, 0_usize);
    while done < text.len() {
        let end = text.floor_char_boundary(done + CHUNK_BYTES);
        parser.process(text[done..end].into());
        let page = parser.tokenizer.sink.sink.0.borrow();
        let (nodes, last) = (page.tree.nodes().len(), page.tree.nodes().next_back());
        if nodes > text.len() / 2 + 10_000 {
            return Err(Error::Limit("its tags multiply as they are read"));
        }
        if last.is_some_and(|last| last.ancestors().nth(DEEPEST).is_some()) {
            return Err(Error::Limit("its tags nest more than 1,000 deep"));
        }
        let now =
            (nodes, last.and_then(|last| last.value().as_text()).map_or(0, |text| text.len()));
        (grew_at, idle) = if now == size { (grew_at, idle + 1) } else { (done, 0) };
        if idle.is_power_of_two() && most_attributes(&text[grew_at..end]) > MOST_ATTRIBUTES {
            return Err(Error::Limit("a tag has more than 2,000 attributes"));
        }
        (done, size) = (end, now);
    }
    Ok(parser.finish())
}

#[derive(Clone, Copy)]
enum In {
    Gap,
    Name,
    BeforeValue,
    Bare,
    Single,
    Double,
}

/// An upper bound. Which `<` began the tag is not known, so all are followed at once.
fn most_attributes(text: &str) -> usize {
    use In::*;
    let (mut counts, mut most) = ([None::<usize>; 6], 0);
    for (before, byte) in text.bytes().zip(text.bytes().skip(1)) {
        let mut next = [None; 6];
        let opens = before == b'<' && (byte.is_ascii_alphabetic() || byte == b'/');
        next[Name as usize] = opens.then_some(0);
        for (state, count) in [Gap, Name, BeforeValue, Bare, Single, Double].into_iter().zip(counts)
        {
            let Some(count) = count else { continue };
            let (to, more) = match (state, byte) {
                (Single, b'\'') | (Double, b'"') => (Gap, 0),
                (Single | Double, _) => (state, 0),
                (_, b'>') => continue,
                (BeforeValue, b'\'') => (Single, 0),
                (BeforeValue, b'"') => (Double, 0),
                (BeforeValue, _) if byte.is_ascii_whitespace() => (BeforeValue, 0),
                _ if byte.is_ascii_whitespace() => (Gap, 0),
                (BeforeValue | Bare, _) => (Bare, 0),
                (_, b'=') => (BeforeValue, 0),
                (_, b'/') => (Gap, 0),
                (Gap, _) => (Name, 1),
                (Name, _) => (Name, 0),
            };
            next[to as usize] = next[to as usize].max(Some(count + more));
            most = most.max(count + more);
        }
        counts = next;
    }
    most
}
