//! Goes through a page in order, and sends each piece of text to one half or the other.

use ego_tree::{NodeRef, iter::Edge};
use html5ever::{ns, tree_builder::QuirksMode};
use scraper::{ElementRef, Html, Node};

use super::{
    Shown, attributes, hints,
    look::Look,
    place::{Place, is_lifted},
    structure::Structure,
};
use crate::reveal::{
    Budget, Error, Revealed,
    colour::Colour,
    css::{Cascade, Property::*, Style},
    writer::{Writer, is_prose},
};

struct Open {
    style: Style,
    look: Option<Look>,
    place: Place,
    /// Why nothing inside is drawn. No child can undo it.
    gone: Option<&'static str>,
    /// The same, for all but a summary.
    folded: Option<&'static str>,
    in_svg: bool,
    has_picture: bool,
    structure: Structure,
}

struct Walk<'a> {
    cascade: Cascade<'a>,
    writer: Writer,
    quirks: bool,
    link: Option<Colour>,
    wants_title: bool,
}

pub fn walk(
    page: &Html,
    cascade: Cascade,
    shown: Shown,
    budget: &Budget,
) -> Result<Revealed, Error> {
    let quirks = page.quirks_mode == QuirksMode::Quirks;
    let wants_title = shown == Shown::AsPage;
    let mut walk = Walk { cascade, writer: Writer::default(), quirks, link: None, wants_title };
    let mut open = vec![Open {
        style: Style::default(),
        look: None,
        place: Place::default(),
        gone: None,
        folded: None,
        in_svg: false,
        has_picture: false,
        structure: Structure::default(),
    }];
    for edge in page.tree.root().traverse() {
        let Some(parent) = open.last_mut() else { break };
        match edge {
            Edge::Open(node) => {
                if let Some(element) = ElementRef::wrap(node) {
                    let inner = walk.enter(element, parent);
                    open.push(inner);
                    budget.check("its style rules take too long to apply")?;
                } else {
                    walk.leaf(node, parent)?;
                }
            }
            Edge::Close(node) => {
                if let Some(element) = ElementRef::wrap(node)
                    && let Some(done) = open.pop()
                {
                    done.structure.close(element, &mut walk.writer);
                }
            }
        }
    }
    Ok(walk.writer.finish())
}

impl Walk<'_> {
    fn enter(&mut self, element: ElementRef, parent: &mut Open) -> Open {
        let name = element.value().name();
        if name == "body" {
            self.link = element.attr("link").and_then(hints::old_colour);
        }
        let hints = hints::of(element, self.link, self.quirks);
        let style = self.cascade.style(element, &hints, &parent.style);
        let display = style.word(Display);
        let is_item =
            ["flex", "grid"].iter().any(|kind| parent.style.word(Display).ends_with(kind));
        let boxed = !matches!(display, "" | "inline" | "contents" | "ruby")
            || is_item
            || is_lifted(&style)
            || !matches!(style.word(Float), "" | "none");
        let in_svg = element.value().name.ns == ns!(svg);
        let layered = in_svg || !matches!(style.word(Position), "" | "static");
        let look = parent.look.unwrap_or_else(|| Look::of_page(&style));
        let undisplayed = matches!(display, "none" | "table-column" | "table-column-group")
            && name != "head"
            || boxed && style.word(ContentVisibility) == "hidden";
        let gone = (parent.gone.or(parent.folded.filter(|_| name != "summary")))
            .or_else(|| hints::never_drawn(element))
            .or(undisplayed.then_some("not displayed"));
        if name == "summary" && parent.folded.is_some() {
            parent.gone = parent.gone.or(parent.folded);
        }
        attributes::report(element, &mut self.writer);
        let structure =
            parent.structure.open(element, display, boxed, gone.is_some(), &mut self.writer);
        let open = Open {
            look: Some(look.inside(&style, boxed, layered && parent.has_picture)),
            place: parent.place.inside(&style, boxed, matches!(name, "html" | "body")),
            gone: gone.or(has_closed_shadow(element).then_some("not displayed")),
            folded: (name == "details" && element.attr("open").is_none()).then_some("folded away"),
            in_svg,
            has_picture: element.child_elements().any(|child| is_picture(child, 1)),
            structure,
            style,
        };
        if let Some(value) = attributes::shown_value(element) {
            self.text(value, &open);
        }
        open
    }

    fn leaf(&mut self, node: NodeRef<Node>, parent: &Open) -> Result<(), Error> {
        let outer = node.parent().and_then(ElementRef::wrap);
        match (node.value(), outer.map_or("", |outer| outer.value().name())) {
            (Node::Comment(comment), _) => self.writer.aside(comment, "comment"),
            (Node::Text(_), "style") => {}
            (Node::Text(text), "script") => {
                let kind = outer.and_then(|script| script.attr("type")).unwrap_or_default();
                let is_code = kind.is_empty() || kind == "module" || kind.contains("script");
                if !is_code && is_prose(text) {
                    self.writer.aside(text, "data in a script");
                }
            }
            // The parser leaves the markup in these unread.
            (Node::Text(text), "noscript" | "iframe" | "noembed" | "noframes") => {
                let inner: String = super::parse(text)?.root_element().text().collect();
                self.text(&inner, parent);
            }
            (Node::Text(text), "title") if self.wants_title && !parent.in_svg => {
                // A tab has room for only so much.
                let cut = text.floor_char_boundary(200);
                self.wants_title = false;
                self.writer.words(&text[..cut]);
                self.writer.breaks(2);
                self.writer.aside(&text[cut..], "end of a long title");
            }
            (Node::Text(text), _) => self.text(text, parent),
            _ => {}
        }
        Ok(())
    }

    fn text(&mut self, text: &str, open: &Open) {
        let style = &open.style;
        let hidden = (open.gone.or(open.folded))
            .or_else(|| open.look?.hides(style, open.in_svg))
            .or_else(|| open.place.hides(style, text.trim().len(), self.writer.len()));
        let keeps_spaces = style.word(WhiteSpace).starts_with("pre");
        match hidden {
            // Layouts set the size of the spaces between their boxes to nothing.
            Some(_) if open.gone.is_none() && text.trim().is_empty() => self.writer.space(),
            Some(how) => self.writer.hide(text, how),
            None if keeps_spaces => self.writer.exact(text),
            None => self.writer.words(text),
        }
    }
}

/// Something that positioned text may lie on top of.
fn is_picture(element: ElementRef, levels: usize) -> bool {
    let is_dot = || matches!(element.attr("width"), Some("0" | "1"));
    match element.value().name() {
        "img" => element.attr("src").or(element.attr("srcset")).is_some() && !is_dot(),
        "picture" | "video" | "canvas" | "image" | "rect" | "path" | "circle" | "ellipse"
        | "polygon" => true,
        _ => {
            levels > 0
                && element.child_elements().take(2).any(|child| is_picture(child, levels - 1))
        }
    }
}

/// A shadow tree with no slot shows none of its host's children.
fn has_closed_shadow(element: ElementRef) -> bool {
    let is = |element: &ElementRef, name| element.value().name() == name;
    element.child_elements().any(|child| {
        is(&child, "template")
            && child.attr("shadowrootmode").is_some()
            && !child
                .descendants()
                .take(1000)
                .filter_map(ElementRef::wrap)
                .any(|inner| is(&inner, "slot"))
    })
}
