//! The properties that matter, and the values that each accepts. A browser skips a declaration that
//! it cannot read, so `display: none; display: nonsense` must stay hidden here too.

use super::{
    Length, effect, paint,
    token::{Token, among},
};
use crate::reveal::colour::Colour;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Initial,
    Inherit,
    /// What the browser's own style says.
    Revert,
    Word(&'static str),
    Number(f32),
    Length(Length),
    Colour(Colour),
    /// The narrower of the two scales, and on each axis a shift in pixels and in own sizes.
    Transform {
        scale: f32,
        shift: [[f32; 2]; 2],
    },
}

macro_rules! properties {
    ($($variant:ident = $($name:literal)|+,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
        pub enum Property { $($variant,)+ }

        impl Property {
            pub const ALL: &[Self] = &[$(Self::$variant,)+];

            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $($($name)|+ => Some(Self::$variant),)+
                    _ => None,
                }
            }
        }
    };
}

// The inherited ones come first, as far as `Visibility`.
properties! {
    Color = "color",
    ColorScheme = "color-scheme",
    Fill = "fill",
    FillOpacity = "fill-opacity",
    FontSize = "font-size",
    LineHeight = "line-height",
    TextFill = "-webkit-text-fill-color",
    TextIndent = "text-indent",
    TextShadow = "text-shadow",
    TextStroke = "-webkit-text-stroke",
    WhiteSpace = "white-space",
    Visibility = "visibility",
    BackgroundClip = "background-clip" | "-webkit-background-clip",
    BackgroundColor = "background-color",
    BackgroundImage = "background-image",
    Clip = "clip",
    ClipPath = "clip-path" | "-webkit-clip-path",
    ContentVisibility = "content-visibility",
    Display = "display",
    Filter = "filter" | "-webkit-filter",
    Float = "float",
    Opacity = "opacity",
    OverflowX = "overflow-x",
    OverflowY = "overflow-y",
    Position = "position",
    Scale = "scale",
    Transform = "transform" | "-webkit-transform",
    Translate = "translate",
    Zoom = "zoom",
    Width = "width" | "inline-size",
    Height = "height" | "block-size",
    MaxWidth = "max-width" | "max-inline-size",
    MaxHeight = "max-height" | "max-block-size",
    MinWidth = "min-width" | "min-inline-size",
    MinHeight = "min-height" | "min-block-size",
    PaddingTop = "padding-top" | "padding-block-start",
    PaddingRight = "padding-right" | "padding-inline-end",
    PaddingBottom = "padding-bottom" | "padding-block-end",
    PaddingLeft = "padding-left" | "padding-inline-start",
    Top = "top" | "inset-block-start",
    Right = "right" | "inset-inline-end",
    Bottom = "bottom" | "inset-block-end",
    Left = "left" | "inset-inline-start",
    MarginTop = "margin-top" | "margin-block-start",
    MarginRight = "margin-right" | "margin-inline-end",
    MarginBottom = "margin-bottom" | "margin-block-end",
    MarginLeft = "margin-left" | "margin-inline-start",
}

const DISPLAYS: &str = "none block inline inline-block flex inline-flex grid inline-grid flow-root \
    contents list-item table inline-table table-row table-cell table-caption table-row-group \
    table-header-group table-footer-group table-column table-column-group ruby ruby-text math flow \
    -webkit-box -webkit-inline-box -webkit-flex -webkit-inline-flex";
const SIZES: &str = "auto none min-content max-content fit-content stretch -webkit-fill-available";

impl Property {
    pub fn is_inherited(self) -> bool {
        self <= Self::Visibility
    }

    /// As SVG writes it, in an attribute of its own.
    pub fn as_attribute(self, text: &str) -> Option<(Self, Value)> {
        Some((self, self.parse(&super::token::from_text(text), true)?))
    }

    pub fn parse(self, tokens: &[Token], quirks: bool) -> Option<Value> {
        let only = if let [only] = tokens { Some(only) } else { None };
        let word = |list| among(list, only?.word()?).map(Value::Word);
        let length = || Length::parse(only?, quirks).map(Value::Length);
        let size = || length().filter(|_| !matches!(only, Some(Token::Number(n, _)) if *n < 0.0));
        let number = || only?.ratio().map(Value::Number);
        let has = |word| tokens.iter().any(|token| token.word() == Some(word));
        match self {
            Self::Color | Self::BackgroundColor | Self::TextFill => {
                paint::colour(only?).or_else(|| hashless(only?).filter(|_| quirks))
            }
            Self::Fill => {
                paint::colour(only?).or_else(|| word("none")).or_else(|| paint::image(only?))
            }
            Self::TextShadow | Self::TextStroke => {
                word("none").or_else(|| tokens.iter().find_map(paint::colour))
            }
            Self::ColorScheme => {
                Some(Value::Word(if has("dark") && !has("light") { "dark" } else { "light" }))
            }
            Self::BackgroundImage => paint::image(tokens.first()?).map(|_| paint::images(tokens)),
            Self::BackgroundClip => word("text border-box padding-box content-box"),
            Self::FontSize => size().or_else(|| font_size(only?.word()?)),
            Self::LineHeight => word("normal")
                .or_else(|| Length::parse(only?, false).map(Value::Length))
                .or_else(number),
            Self::WhiteSpace => word("normal nowrap pre pre-wrap pre-line break-spaces"),
            Self::Visibility => word("visible hidden collapse"),
            Self::ContentVisibility => word("visible hidden auto"),
            Self::Display => word(DISPLAYS).or_else(|| display_in_two_words(tokens)),
            Self::Float => word("none left right inline-start inline-end"),
            Self::Position => word("static relative absolute fixed sticky"),
            Self::OverflowX | Self::OverflowY => word("visible hidden clip scroll auto overlay"),
            Self::Opacity | Self::FillOpacity => number(),
            Self::Zoom => word("normal").or_else(number),
            Self::Clip | Self::ClipPath => word("none auto").or_else(|| effect::clip(tokens)),
            Self::Filter => word("none").or_else(|| effect::filter(tokens)),
            Self::Transform => word("none").or_else(|| effect::transform(tokens)),
            Self::Scale => word("none").or_else(|| effect::single_transform("scale", tokens)),
            Self::Translate => {
                word("none").or_else(|| effect::single_transform("translate", tokens))
            }
            Self::TextIndent => length(),
            _ if self >= Self::Top => word("auto").or_else(length),
            _ => word(SIZES).or_else(size),
        }
    }
}

fn hashless(token: &Token) -> Option<Value> {
    let digits = match token {
        Token::Word(word) => word.clone(),
        Token::Number(number, unit) => format!("{:0>6}", format!("{number}{unit}")),
        _ => return None,
    };
    Colour::parse(&format!("#{digits}")).filter(|_| digits.len() % 3 == 0).map(Value::Colour)
}

fn font_size(word: &str) -> Option<Value> {
    let relative = |em| Length { em, ..Length::default() };
    Some(Value::Length(match word {
        "xx-small" | "x-small" => Length::pixels(10.0),
        "small" => Length::pixels(13.0),
        "medium" => Length::pixels(16.0),
        "large" => Length::pixels(18.0),
        "x-large" | "xx-large" | "xxx-large" => Length::pixels(32.0),
        "smaller" => relative(1.0 / 1.2),
        "larger" => relative(1.2),
        _ => return None,
    }))
}

fn display_in_two_words(tokens: &[Token]) -> Option<Value> {
    let [Token::Word(outer), Token::Word(inner)] = tokens else { return None };
    among("flow flow-root flex grid table list-item", inner)?;
    Some(Value::Word(match (outer.as_str(), inner.as_str()) {
        ("inline", "flow") => "inline",
        ("inline", _) => "inline-block",
        ("block", _) => "block",
        _ => return None,
    }))
}
