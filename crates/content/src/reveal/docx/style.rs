//! How a run of text looks, from the defaults, its styles and its own settings.

use std::collections::HashMap;

use roxmltree::{Document, Node};

use crate::reveal::{
    colour::{Colour, LIKE_BACKGROUND, SMALLEST_PIXELS, TINY, TRANSPARENT},
    xml::{attribute, child, setting},
};

const LONGEST_CHAIN: usize = 32;

#[derive(Clone, Copy)]
pub enum Paint {
    /// For text, black or white as the background needs. For a background, anything.
    Automatic,
    Fixed(Colour),
}

/// Each setting is nothing until some level gives it.
#[derive(Clone, Copy, Default)]
pub struct Run {
    pub gone: Option<&'static str>,
    pub vanish: Option<bool>,
    pub clear: Option<bool>,
    pub ink: Option<Paint>,
    pub behind: Option<Paint>,
    pub highlight: Option<Paint>,
    pub points: Option<f32>,
    pub stretch: Option<f32>,
}

impl Run {
    pub fn of_page(document: Node) -> Self {
        let paper =
            child(document, "background").and_then(|page| colour(attribute(page, "color")?));
        Self { behind: Some(Paint::Fixed(paper.unwrap_or(Colour::WHITE))), ..Self::default() }
    }

    /// From an element such as `rPr`, `pPr` or `tcPr`.
    pub fn read(settings: Node) -> Self {
        let number = |name| setting(settings, name)?.trim_end_matches('%').parse::<f32>().ok();
        let is_on = |flag| !matches!(attribute(flag, "val"), Some("0" | "false" | "off"));
        let is_clear = |node: Node| match node.tag_name().name() {
            "alpha" => attribute(node, "val").and_then(|v| v.parse::<u32>().ok()) > Some(90_000),
            name => name == "noFill",
        };
        Self {
            gone: None,
            vanish: child(settings, "vanish").map(is_on),
            clear: child(settings, "textFill").map(|fill| fill.descendants().any(is_clear)),
            ink: child(settings, "color").map(ink),
            behind: child(settings, "shd").and_then(shading),
            highlight: setting(settings, "highlight").and_then(Colour::parse).map(Paint::Fixed),
            points: number("sz").map(|halves| halves / 2.0),
            stretch: number("w").map(|percent| percent / 100.0),
        }
    }

    pub fn then(self, later: Self) -> Self {
        Self {
            gone: self.gone.or(later.gone),
            vanish: later.vanish.or(self.vanish),
            clear: later.clear.or(self.clear),
            ink: later.ink.or(self.ink),
            behind: later.behind.or(self.behind),
            highlight: later.highlight.or(self.highlight),
            points: later.points.or(self.points),
            stretch: later.stretch.or(self.stretch),
        }
    }

    pub fn hides(self) -> Option<&'static str> {
        let size = self.points.unwrap_or(10.0) * (2.0 * self.stretch.unwrap_or(1.0)).min(1.0);
        self.gone.or(match (self.ink, self.highlight.or(self.behind)) {
            _ if self.vanish == Some(true) => Some("marked as hidden"),
            _ if size < SMALLEST_PIXELS * 0.75 => Some(TINY),
            _ if self.clear == Some(true) => Some(TRANSPARENT),
            (Some(Paint::Fixed(ink)), Some(Paint::Fixed(behind))) if ink.looks_like(behind) => {
                Some(LIKE_BACKGROUND)
            }
            _ => None,
        })
    }
}

fn colour(digits: &str) -> Option<Colour> {
    Colour::parse(&format!("#{digits}"))
}

fn ink(node: Node) -> Paint {
    // Word prefers the theme's colour to the one spelt out beside it.
    let is_paper = matches!(attribute(node, "themeColor"), Some("background1" | "light1"))
        && attribute(node, "themeShade").is_none();
    let given =
        if is_paper { Some(Colour::WHITE) } else { attribute(node, "val").and_then(colour) };
    given.map_or(Paint::Automatic, Paint::Fixed)
}

fn shading(node: Node) -> Option<Paint> {
    let named = |name| attribute(node, name).and_then(colour);
    match attribute(node, "val") {
        Some("nil") => None,
        Some("clear") | None => named("fill").map(Paint::Fixed),
        Some("solid") => Some(Paint::Fixed(named("color").unwrap_or(Colour::BLACK))),
        Some(_) => Some(Paint::Automatic),
    }
}

#[derive(Default)]
pub struct Styles {
    pub defaults: Run,
    pub default_paragraph: String,
    /// With the style that each is based on.
    named: HashMap<String, (Run, Option<String>)>,
}

impl Styles {
    pub fn read(document: &Document) -> Self {
        let mut styles = Self::default();
        for node in document.root_element().children() {
            if let Some(defaults) = child(node, "rPrDefault").and_then(|outer| child(outer, "rPr"))
            {
                styles.defaults = Run::read(defaults);
            }
            let Some(id) = attribute(node, "styleId") else { continue };
            if attribute(node, "type") == Some("paragraph")
                && matches!(attribute(node, "default"), Some("1" | "true"))
            {
                id.clone_into(&mut styles.default_paragraph);
            }
            let levels =
                ["tblPr", "tcPr", "pPr", "rPr"].into_iter().filter_map(|name| child(node, name));
            let mut run = levels.map(Run::read).fold(Run::default(), Run::then);
            // A table's style shades its header and bands by position, which is not followed.
            let banded = node.children().filter(|part| part.tag_name().name() == "tblStylePr");
            if banded.filter_map(|part| Run::read(child(part, "tcPr")?).behind).any(is_dark) {
                run.behind = Some(Paint::Automatic);
            }
            styles.named.insert(id.to_owned(), (run, setting(node, "basedOn").map(str::to_owned)));
        }
        styles
    }

    pub fn named(&self, id: Option<&str>) -> Run {
        let first = id.and_then(|id| self.named.get(id));
        std::iter::successors(first, |(_, base)| self.named.get(base.as_ref()?))
            .take(LONGEST_CHAIN)
            .fold(Run::default(), |later, (base, _)| base.then(later))
    }
}

fn is_dark(paint: Paint) -> bool {
    !matches!(paint, Paint::Fixed(colour) if colour.looks_like(Colour::WHITE))
}
