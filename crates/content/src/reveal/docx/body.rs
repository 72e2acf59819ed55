//! Goes through paragraphs, tables and runs in order.

use std::collections::{HashMap, HashSet};

use roxmltree::Node;

use super::{
    package::Relation,
    style::{Paint, Run, Styles},
};
use crate::reveal::{
    colour::Colour,
    writer::{Writer, is_prose},
    xml::{attribute, child, setting},
};

pub struct Body<'a> {
    styles: &'a Styles,
    writer: Writer,
    notes: Vec<(String, &'static str)>,
    links: HashMap<String, String>,
    /// The headers and footnotes that the visible text refers to.
    cited: HashSet<(&'static str, String)>,
    in_cell: bool,
}

impl<'a> Body<'a> {
    pub fn new(styles: &'a Styles) -> Self {
        let (writer, notes, links, cited) = Default::default();
        Self { styles, writer, notes, links, cited, in_cell: false }
    }

    pub fn part(&mut self, root: Node, relations: &[Relation], page: Run) {
        let links = relations.iter().filter(|relation| relation.kind == "hyperlink");
        self.links = links.map(|link| (link.id.clone(), link.target.clone())).collect();
        self.writer.end_finding();
        self.children(root, page.then(self.styles.defaults));
    }

    pub fn cites(&self, kind: &'static str, id: &str) -> bool {
        self.cited.contains(&(kind, id.to_owned()))
    }

    pub fn finish(self) -> (Writer, Vec<(String, &'static str)>) {
        (self.writer, self.notes)
    }

    fn children(&mut self, node: Node, run: Run) {
        node.children().filter(Node::is_element).for_each(|child| self.element(child, run));
    }

    fn element(&mut self, node: Node, run: Run) {
        let own = |name| child(node, name).map(Run::read).unwrap_or_default();
        let named = |outer, name| {
            self.styles.named(child(node, outer).and_then(|outer| setting(outer, name)))
        };
        let gone = |how| Run { gone: run.gone.or(Some(how)), ..run };
        let id = attribute(node, "id").unwrap_or_default();
        match node.tag_name().name() {
            "p" => self.paragraph(node, run),
            "r" => self.children(node, run.then(named("rPr", "rStyle")).then(own("rPr"))),
            "t" | "delText" => self.text(node.text().unwrap_or_default(), run),
            "noBreakHyphen" => self.text("-", run),
            "tab" => self.text(" ", run),
            "br" | "cr" => self.gap(1),
            "tbl" => {
                self.children(node, run.then(named("tblPr", "tblStyle")).then(own("tblPr")));
                self.gap(2);
            }
            "tr" => self.row(node, run),
            "hyperlink" if self.links.contains_key(id) => {
                let mark = self.writer.open("[");
                self.children(node, run);
                self.writer.close_link(mark, self.links.get(id).map_or("", String::as_str));
            }
            "del" | "moveFrom" => self.children(node, gone("deleted")),
            "comment" => {
                self.writer.end_finding();
                self.children(node, run);
            }
            "footnote" | "endnote" if !self.cites("note", id) => {
                self.children(node, gone("unused footnote"))
            }
            "footnoteReference" | "endnoteReference" => {
                _ = self.cited.insert(("note", id.to_owned()))
            }
            "headerReference" | "footerReference" => _ = self.cited.insert(("part", id.to_owned())),
            "instrText" => self.note(node.text(), "field code"),
            "docPr" => ["descr", "title"]
                .into_iter()
                .for_each(|name| self.note(attribute(node, name), "alternative text")),
            "anchor" | "inline"
                if child(node, "docPr").is_some_and(|about| {
                    matches!(attribute(about, "hidden"), Some("1" | "true"))
                }) =>
            {
                self.children(node, gone("marked as hidden"));
            }
            // The same content again, for programs too old to read the first copy.
            "Fallback" => {
                let texts = node.descendants().filter(|inner| inner.tag_name().name() == "p");
                for paragraph in texts
                    .filter(|p| {
                        p.parent().is_some_and(|box_| box_.tag_name().name() == "txbxContent")
                    })
                    .take(100)
                {
                    let runs = paragraph.children().filter_map(|run| child(run, "t")?.text());
                    self.note(Some(&runs.collect::<String>()), "fallback content");
                }
            }
            "wsp" | "shape" | "rect" | "roundrect" => {
                let outside = Run {
                    gone: run.hides().filter(|_| run.gone.is_some() || run.vanish == Some(true)),
                    ..Run::default()
                };
                self.children(
                    node,
                    self.styles.defaults.then(Run { behind: Some(fill_of_shape(node)), ..outside }),
                );
            }
            "rPr" | "tabs" | "pPrChange" => {}
            _ => self.children(node, run),
        }
    }

    fn paragraph(&mut self, node: Node, outer: Run) {
        let settings = child(node, "pPr");
        let style = settings
            .and_then(|settings| setting(settings, "pStyle"))
            .unwrap_or(&self.styles.default_paragraph);
        let mut run = outer
            .then(self.styles.named(Some(style)))
            .then(settings.map(Run::read).unwrap_or_default());
        let is_backdrop =
            |anchor: Node| matches!(attribute(anchor, "behindDoc"), Some("1" | "true"));
        if node
            .children()
            .filter_map(|run| child(child(run, "drawing")?, "anchor"))
            .any(is_backdrop)
        {
            run.behind = Some(Paint::Automatic);
        }
        let is_item = settings
            .and_then(|settings| setting(child(settings, "numPr")?, "numId"))
            .is_some_and(|id| id != "0");
        let level = style.strip_prefix("Heading").and_then(|level| level.parse::<usize>().ok());
        let marker = match level {
            _ if self.in_cell => String::new(),
            Some(level @ 1..=6) => format!("{} ", "#".repeat(level)),
            _ if is_item => "- ".to_owned(),
            _ => String::new(),
        };
        let breaks = if is_item && level.is_none() { 1 } else { 2 };
        self.gap(breaks);
        let mark = self.writer.open(&marker);
        self.children(node, run);
        self.writer.close(mark, "");
        self.gap(breaks);
    }

    fn row(&mut self, node: Node, mut run: Run) {
        if child(node, "trPr").and_then(|settings| child(settings, "del")).is_some() {
            run.gone = run.gone.or(Some("deleted"));
        }
        self.gap(1);
        let (outer, mark) = (std::mem::replace(&mut self.in_cell, true), self.writer.open(""));
        let cells = node.children().filter(|cell| matches!(cell.tag_name().name(), "tc" | "sdt"));
        for (index, cell) in cells.enumerate() {
            if index > 0 {
                self.writer.next_cell();
            }
            self.children(cell, run.then(child(cell, "tcPr").map(Run::read).unwrap_or_default()));
        }
        self.writer.close(mark, "");
        self.in_cell = outer;
        self.gap(1);
    }

    fn gap(&mut self, breaks: usize) {
        if self.in_cell { self.writer.space() } else { self.writer.breaks(breaks) }
    }

    fn text(&mut self, text: &str, run: Run) {
        match run.hides() {
            Some(how) => self.writer.hide(text, how),
            None => self.writer.words(text),
        }
    }

    fn note(&mut self, text: Option<&str>, how: &'static str) {
        self.notes.extend(text.filter(|text| is_prose(text)).map(|text| (text.to_owned(), how)));
    }
}

/// What lies behind the text in a box. With no fill it is taken to be the paper.
fn fill_of_shape(shape: Node) -> Paint {
    let settings = child(shape, "spPr");
    let solid = settings.and_then(|settings| setting(child(settings, "solidFill")?, "srgbClr"));
    match solid.and_then(|digits| Colour::parse(&format!("#{digits}"))) {
        Some(colour) => Paint::Fixed(colour),
        None if settings.and_then(|settings| child(settings, "noFill")).is_some() => {
            Paint::Fixed(Colour::WHITE)
        }
        None => Paint::Automatic,
    }
}
