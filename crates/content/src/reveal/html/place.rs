//! Whether an element's text is moved off the screen or cut away. Nothing is laid out, so a box is
//! known only by how far its style moves it from where it would have been.

use crate::reveal::{
    colour::CLIPPED,
    css::{
        Property::{self, *},
        SCREEN, Style, Value,
    },
};

const OFF_SCREEN: &str = "off screen";
/// How far honest layouts pull a box back, on each axis, when its place in the flow is not known.
const SLACK: [f32; 2] = [600.0, 400.0];
/// How far past the rest of the page nobody scrolls.
const FAR: [f32; 2] = [3000.0, 5000.0];
const SLIT: f32 = 3.0;

/// The properties of one axis.
struct Axis {
    start: Property,
    end: Property,
    margin: Property,
    sizes: [Property; 3],
    padding: [Property; 2],
}

const AXES: [Axis; 2] = [
    Axis {
        start: Left,
        end: Right,
        margin: MarginLeft,
        sizes: [Width, MaxWidth, MinWidth],
        padding: [PaddingLeft, PaddingRight],
    },
    Axis {
        start: Top,
        end: Bottom,
        margin: MarginTop,
        sizes: [Height, MaxHeight, MinHeight],
        padding: [PaddingTop, PaddingBottom],
    },
];

#[derive(Clone, Copy, Default)]
struct Span {
    /// From the page's corner if `exact`, and otherwise from a place in the flow.
    at: f32,
    exact: bool,
    size: Option<f32>,
    /// Where the nearest box that cuts its content ends.
    cut_at: Option<f32>,
}

#[derive(Clone, Copy, Default)]
struct Frame {
    spans: [Span; 2],
    slit: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Place {
    own: Frame,
    /// What an absolute child is placed in. It escapes the boxes in between.
    anchor: Option<Frame>,
    cut_out: bool,
    /// An inline element's clip is measured on its line, so a block inside it falls outside.
    clips_line: bool,
    /// How far the line is moved by an indent or by inline margins, which a block inside escapes.
    indent: f32,
}

pub fn is_lifted(style: &Style) -> bool {
    matches!(style.word(Position), "absolute" | "fixed")
}

impl Place {
    /// `boxed` is false for plain inline elements, which have no size and take no transform.
    pub fn inside(mut self, style: &Style, boxed: bool, is_page: bool) -> Self {
        let (position, display) = (style.word(Position), style.word(Display));
        if display == "contents" {
            return self;
        }
        let screen =
            SCREEN.map(|size| Span { at: 0.0, exact: true, size: Some(size), cut_at: None });
        let outer = match position {
            "fixed" => {
                Frame { spans: screen.map(|span| Span { cut_at: span.size, ..span }), slit: false }
            }
            "absolute" => self.anchor.unwrap_or(Frame { spans: screen, slit: false }),
            _ => self.own,
        };
        self.own.slit = outer.slit;
        let overflow = [OverflowX, OverflowY].map(|axis| style.word(axis));
        // The page scrolls and a table grows, whatever size they are given.
        let sized = boxed && !is_page && !display.starts_with("table");
        let cuts = sized && overflow.iter().any(|word| !matches!(*word, "" | "visible"));
        for (index, axis) in AXES.iter().enumerate() {
            let span = &mut self.own.spans[index];
            axis.place(span, outer.spans[index], style, boxed, index);
            let pixels = |side| style.length(side).map_or(0.0, |length| length.of(SCREEN[0]));
            let [before, after] = axis.padding.map(pixels);
            if cuts && let Some(size) = span.size {
                self.own.slit |= size + after <= SLIT;
                let scrolls = matches!(overflow[index], "" | "visible" | "auto" | "scroll");
                span.cut_at = (!scrolls).then_some(span.at + before + size + after);
            }
            span.at += before;
        }
        self.cut_out |=
            style.word(ClipPath) == "empty" || is_lifted(style) && style.word(Clip) == "empty";
        let in_line = style.is_in_line();
        self.cut_out |= self.clips_line && boxed && !in_line;
        self.clips_line = !boxed && (self.clips_line || style.word(ClipPath) == "shape");
        if !boxed {
            self.indent += style.length(MarginLeft).map_or(0.0, |margin| margin.of(SCREEN[0]));
        } else {
            if in_line && style.length(Left).filter(|_| is_lifted(style)).is_none() {
                self.own.spans[0].at += self.indent;
            }
            let width = self.own.spans[0].size.unwrap_or(SCREEN[0]);
            self.indent = style.length(TextIndent).map_or(0.0, |indent| indent.of(width));
        }
        let transformed = boxed && matches!(style.get(Transform), Value::Transform { .. });
        if transformed || !matches!(position, "" | "static") {
            self.anchor = Some(self.own);
        }
        self
    }

    /// `letters` is the length of the text, and `before` that of all the visible text so far.
    pub fn hides(&self, style: &Style, letters: usize, before: usize) -> Option<&'static str> {
        if self.cut_out || self.own.slit {
            return Some(CLIPPED);
        }
        let [mut across, down] = self.own.spans;
        let run = letters as f32 * style.font * 0.6;
        let width = run.min(across.size.unwrap_or(SCREEN[0]).max(100.0));
        let extent = [width, (run / width.max(1.0)).ceil() * style.font * 1.2];
        across.at += self.indent;
        for (index, span) in [across, down].into_iter().enumerate() {
            let slack = if span.exact { 0.0 } else { SLACK[index] };
            // A line that starts far to the left has that much more room, and may reach the page.
            let reach = if index == 0 && self.indent < 0.0 { run } else { extent[index] };
            let far = FAR[index] + (index * before) as f32;
            if span.at + reach <= -slack || span.at >= far {
                return Some(OFF_SCREEN);
            }
            if span.cut_at.is_some_and(|edge| span.at >= edge) {
                return Some(if span.exact { OFF_SCREEN } else { CLIPPED });
            }
        }
        None
    }
}

impl Axis {
    fn place(&self, span: &mut Span, outer: Span, style: &Style, boxed: bool, index: usize) {
        let whole = outer.size.unwrap_or(SCREEN[index]);
        let pixels = |property| style.length(property).map(|length| length.of(whole));
        // A percentage of a height that is not known counts for nothing.
        let size = |property| {
            pixels(property).filter(|_| {
                index == 0
                    || outer.size.is_some()
                    || style.length(property).is_some_and(|l| l.part == 0.0)
            })
        };
        if boxed {
            let [wanted, most, least] = self.sizes.map(size);
            let limited = [wanted, most].into_iter().flatten().reduce(f32::min);
            span.size = limited.map(|size| size.max(least.unwrap_or(0.0)));
        }
        let own =
            span.size.unwrap_or(if is_lifted(style) { 0.0 } else { whole * (1 - index) as f32 });
        let (start, end) = (pixels(self.start), pixels(self.end));
        if is_lifted(style) {
            span.cut_at = outer.cut_at;
            if let Some(offset) = start.or(end.map(|end| whole - end - span.size.unwrap_or(SLIT))) {
                (span.at, span.exact) = (outer.at + offset, outer.exact);
            }
        } else if style.word(Position) == "relative" {
            span.at += start.or(end.map(|end| -end)).unwrap_or(0.0);
        }
        if boxed {
            // Columns of the old kind are floats, pulled back by a share of the row.
            let floats = !matches!(style.word(Float), "" | "none");
            let margin = style
                .length(self.margin)
                .filter(|margin| !floats || margin.part < -1.0 || margin.part >= 0.0);
            span.at += margin.map_or(0.0, |margin| margin.of(whole));
        }
        for property in [Transform, Translate] {
            if boxed && let Value::Transform { shift, .. } = style.get(property) {
                span.at += shift[index][0] + shift[index][1] * own.max(style.font);
            }
        }
    }
}
