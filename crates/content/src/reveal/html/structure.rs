//! Headings, lists, rows, code and links, written the way Markdown does.

use scraper::ElementRef;

use super::attributes::link_target;
use crate::reveal::writer::{Mark, Writer};

const DEEPEST_INDENT: usize = 8;

#[derive(Default)]
pub struct Structure {
    /// Inside a line that must stay one, such as a row or a link.
    flat: bool,
    in_code: bool,
    lists: usize,
    /// The next number of an ordered list.
    number: Option<i64>,
    cells: usize,
    edge: Edge,
    mark: Option<(Mark, &'static str)>,
}

#[derive(Clone, Copy, Default)]
enum Edge {
    #[default]
    None,
    Space,
    Breaks(usize),
}

impl Structure {
    pub fn open(
        &mut self,
        element: ElementRef,
        display: &str,
        boxed: bool,
        gone: bool,
        writer: &mut Writer,
    ) -> Self {
        let name = element.value().name();
        let mut inner =
            Self { flat: self.flat, in_code: self.in_code, lists: self.lists, ..Self::default() };
        if gone {
            if boxed || name == "br" {
                writer.hidden_break();
            }
            return inner;
        }
        let is_cell = display == "table-cell" && is_simple(element);
        let is_list = matches!(name, "ul" | "ol" | "menu");
        inner.edge = match name {
            _ if !boxed && name != "br" => Edge::None,
            _ if self.flat || is_cell => Edge::Space,
            "br" => Edge::Breaks(1),
            _ if display.starts_with("inline") || display.is_empty() => Edge::Space,
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "p" | "pre" | "table" | "blockquote"
            | "hr" | "ul" | "ol" | "dl"
                if self.lists == 0 =>
            {
                Edge::Breaks(2)
            }
            _ => Edge::Breaks(1),
        };
        inner.edge.write(writer);
        if is_cell {
            self.cells += 1;
            if self.cells > 1 {
                writer.next_cell();
            }
        }
        inner.flat |= is_cell;
        inner.in_code |= matches!(name, "pre" | "code");
        inner.lists += usize::from(is_list);
        if name == "ol" {
            inner.number =
                Some(element.attr("start").and_then(|start| start.parse().ok()).unwrap_or(1));
        }
        let mut mark = |opener: &str, closer| Some((writer.open(opener), closer));
        inner.mark = match name {
            _ if self.in_code => None,
            "a" if link_target(element).is_some() => mark("[", "]"),
            "code" if !element.child_elements().any(|child| child.value().name() == "a") => {
                mark("`", "`")
            }
            _ if self.flat => None,
            "pre" => mark("```\n", "\n```"),
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => {
                mark(&"###### "[usize::from(b'6' - name.as_bytes()[1])..], "")
            }
            "blockquote" => mark("> ", ""),
            "li" if display == "list-item" => {
                let indent = "  ".repeat(self.lists.saturating_sub(1).min(DEEPEST_INDENT));
                let bullet = self.number.map_or("-".to_owned(), |number| format!("{number}."));
                self.number = self.number.map(|number| number.saturating_add(1));
                mark(&format!("{indent}{bullet} "), "")
            }
            _ if display == "table-row" => mark("", ""),
            _ => None,
        };
        inner.in_code &= name != "code" || inner.mark.is_some() || self.in_code;
        inner
    }

    pub fn close(self, element: ElementRef, writer: &mut Writer) {
        match (self.mark, link_target(element)) {
            (Some((mark, "]")), Some(target)) => writer.close_link(mark, target),
            (Some((mark, closer)), _) => writer.close(mark, closer),
            _ => {}
        }
        self.edge.write(writer);
    }
}

impl Edge {
    fn write(self, writer: &mut Writer) {
        match self {
            Self::None => {}
            Self::Space => writer.space(),
            Self::Breaks(count) => writer.breaks(count),
        }
    }
}

/// A cell of data, rather than a column of a page that is laid out with tables.
fn is_simple(cell: ElementRef) -> bool {
    let mut inside = cell.descendants().skip(1);
    let structured = inside.by_ref().take(60).filter_map(ElementRef::wrap).any(|element| {
        matches!(element.value().name(), "table" | "pre" | "ul" | "ol" | "h1" | "h2" | "h3")
    });
    !structured && inside.next().is_none()
}
