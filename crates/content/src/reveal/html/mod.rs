//! HTML, as a browser shows it before any script runs.

mod attributes;
mod hints;
mod look;
mod place;
mod structure;
mod walk;

use html5ever::{driver, tendril::TendrilSink, tree_builder::QuirksMode};
use scraper::{ElementRef, Html, HtmlTreeSink};

use super::{Budget, Error, Revealed, css::Cascade};

const DEEPEST: usize = 1000;
const CHUNK_BYTES: usize = 2048;

#[derive(Clone, Copy, PartialEq)]
pub enum Shown {
    AsPage,
    /// In a mail reader or a Markdown viewer, where no tab shows the title.
    Inside,
}

pub fn read(text: &str, shown: Shown, budget: &Budget) -> Result<Revealed, Error> {
    let page = parse(text)?;
    let sheets = page.tree.root().descendants().filter_map(ElementRef::wrap).filter_map(sheet);
    let cascade = Cascade::new(sheets, page.quirks_mode == QuirksMode::Quirks, budget)?;
    walk::walk(&page, cascade, shown, budget)
}

/// Fed in pieces, since the parser slows with the square of the depth, and can be made to reopen
/// the same tags again and again.
fn parse(text: &str) -> Result<Html, Error> {
    let sink = HtmlTreeSink::new(Html::new_document());
    let mut parser = driver::parse_document(sink, driver::ParseOpts::default());
    let mut rest = text;
    while !rest.is_empty() {
        let (chunk, after) = rest.split_at(rest.floor_char_boundary(CHUNK_BYTES));
        rest = after;
        parser.process(chunk.into());
        let page = parser.tokenizer.sink.sink.0.borrow();
        let mut nodes = page.tree.nodes();
        if nodes.len() > text.len() / 2 + 10_000 {
            return Err(Error::Limit("its tags multiply as they are read"));
        }
        if nodes.next_back().is_some_and(|last| last.ancestors().nth(DEEPEST).is_some()) {
            return Err(Error::Limit("its tags nest more than 1,000 deep"));
        }
    }
    Ok(parser.finish())
}

fn sheet(element: ElementRef<'_>) -> Option<(&str, String)> {
    let is =
        |name, wanted: &str| element.attr(name).map(|value| value.eq_ignore_ascii_case(wanted));
    let applies = || element.ancestors().all(|outer| !outer.value().is_fragment());
    match element.value().name() {
        "style" if is("type", "text/css").or(Some(true)) == Some(true) || is("type", "")? => {
            applies().then(|| (element.attr("media").unwrap_or_default(), element.text().collect()))
        }
        "meta" if is("name", "color-scheme")? && is("content", "dark")? => {
            Some(("", ":where(:root){color-scheme:dark}".to_owned()))
        }
        _ => None,
    }
}
