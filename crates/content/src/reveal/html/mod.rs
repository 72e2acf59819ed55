//! HTML, as a browser shows it before any script runs.

mod attributes;
mod hints;
mod look;
mod parse;
mod place;
mod structure;
mod walk;

use html5ever::tree_builder::QuirksMode;
use scraper::ElementRef;

use super::{Budget, Error, Revealed, css::Cascade};
use parse::parse;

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
