//! Whether an element's text shows against what is behind it.

use crate::reveal::{
    colour::{Colour, LIKE_BACKGROUND, SMALLEST_PIXELS, TINY, TRANSPARENT},
    css::{Property::*, Style, Value},
};

const DARK_CANVAS: Colour = Colour([0.07, 0.07, 0.07, 1.0]);

#[derive(Clone, Copy)]
pub struct Look {
    /// Nothing over a picture.
    behind: Option<Colour>,
    /// Without the backgrounds of inline elements, which do not reach under a block inside them.
    behind_blocks: Option<Colour>,
    opacity: f32,
    scale: f32,
    /// A background that is painted through the letters.
    through: Option<Value>,
}

impl Look {
    pub fn of_page(root: &Style) -> Self {
        let canvas = if root.word(ColorScheme) == "dark" { DARK_CANVAS } else { Colour::WHITE };
        Self {
            behind: Some(canvas),
            behind_blocks: Some(canvas),
            opacity: 1.0,
            scale: 1.0,
            through: None,
        }
    }

    pub fn inside(mut self, style: &Style, boxed: bool, over_picture: bool) -> Self {
        self.scale *= style.number(Zoom).filter(|zoom| *zoom > 0.0).unwrap_or(1.0);
        if style.word(Display) == "contents" {
            return self;
        }
        for property in [Opacity, Filter] {
            self.opacity *= style.number(property).unwrap_or(1.0).clamp(0.0, 1.0);
        }
        for property in [Transform, Scale] {
            if boxed && let Value::Transform { scale, .. } = style.get(property) {
                self.scale *= scale;
            }
        }
        if boxed && !style.is_in_line() && !super::place::is_lifted(style) {
            self.behind = self.behind_blocks;
        }
        if over_picture {
            self.behind = None;
        }
        let colour = style.colour(BackgroundColor).map(Value::Colour);
        for layer in [colour.unwrap_or(Value::Initial), style.get(BackgroundImage)] {
            match layer {
                Value::Colour(_) | Value::Word("image") if style.word(BackgroundClip) == "text" => {
                    self.through = Some(layer);
                }
                _ if matches!(style.word(Visibility), "hidden" | "collapse") => {}
                Value::Colour(paint) if paint.alpha() > 0.95 => {
                    self.behind = Some(paint.over(self.behind.unwrap_or(paint)));
                }
                Value::Colour(paint) => self.behind = self.behind.map(|under| paint.over(under)),
                Value::Word("image") => self.behind = None,
                _ => {}
            }
        }
        if boxed {
            self.behind_blocks = self.behind;
        }
        self
    }

    pub fn hides(&self, style: &Style, in_svg: bool) -> Option<&'static str> {
        if matches!(style.word(Visibility), "hidden" | "collapse") {
            return Some("invisible");
        }
        // A drawing has units of its own, which its frame scales up.
        if style.font * self.scale < if in_svg { 0.05 } else { SMALLEST_PIXELS } {
            return Some(TINY);
        }
        let fill = match style.word(Fill) {
            _ if !in_svg => style.colour(TextFill).or_else(|| style.colour(Color)),
            "none" => None,
            _ => Some(
                style
                    .colour(Fill)
                    .unwrap_or(Colour::BLACK)
                    .faded(style.number(FillOpacity).unwrap_or(1.0)),
            ),
        };
        let through = match self.through {
            Some(Value::Colour(colour)) => Some(colour),
            Some(_) if !Colour::BLACK.faded(self.opacity).is_clear() => return None,
            _ => None,
        };
        let inks = [fill, through, style.colour(TextShadow), style.colour(TextStroke)];
        let mut inks = inks.into_iter().flatten().map(|ink| ink.faded(self.opacity));
        if inks.clone().all(Colour::is_clear) {
            return Some(TRANSPARENT);
        }
        let behind = self.behind?;
        inks.all(|ink| ink.over(behind).looks_like(behind)).then_some(LIKE_BACKGROUND)
    }
}
