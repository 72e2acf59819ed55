//! The style that a tag has by itself, and that its attributes give it.

use html5ever::ns;
use scraper::ElementRef;

use crate::reveal::{
    colour::Colour,
    css::{
        Length,
        Property::{self, *},
        Value,
    },
};

const LINK: Colour = Colour([0.0, 0.0, 0.93, 1.0]);

/// Why the content of an element is never drawn, whatever its style.
pub fn never_drawn(element: ElementRef) -> Option<&'static str> {
    let in_svg = element.value().name.ns == ns!(svg);
    Some(match element.value().name() {
        "template" => "template",
        "noscript" => "noscript",
        "iframe" | "canvas" | "video" | "audio" | "noembed" | "noframes" | "progress" | "meter" => {
            "fallback content"
        }
        "object" if element.attr("data").is_some() => "fallback content",
        "annotation" | "annotation-xml" | "mphantom" if element.value().name.ns == ns!(mathml) => {
            "not displayed"
        }
        "title" | "desc" | "metadata" | "defs" | "symbol" | "clipPath" | "mask" if in_svg => {
            "not displayed"
        }
        _ => return None,
    })
}

pub fn of(element: ElementRef, link: Option<Colour>, quirks: bool) -> Vec<(Property, Value)> {
    let name = element.value().name();
    let mut hints = vec![(Display, Value::Word(display(element)))];
    let font = |em| (FontSize, Value::Length(Length { em, ..Length::default() }));
    let colours =
        |ink, paper| [(Color, Value::Colour(ink)), (BackgroundColor, Value::Colour(paper))];
    let usual_font = (FontSize, Value::Initial);
    match name {
        "a" if element.attr("href").is_some() => {
            hints.push((Color, Value::Colour(link.unwrap_or(LINK))))
        }
        "small" | "sub" | "sup" => hints.push(font(1.0 / 1.2)),
        "h1" => hints.push(font(2.0)),
        "h2" => hints.push(font(1.5)),
        "pre" | "xmp" | "listing" | "plaintext" => hints.push((WhiteSpace, Value::Word("pre"))),
        "mark" => hints.extend(colours(Colour::BLACK, Colour([1.0, 1.0, 0.0, 1.0]))),
        "button" | "input" | "select" | "textarea" => {
            hints.extend(colours(Colour::BLACK, Colour([0.97, 0.97, 0.97, 1.0])));
            hints.push(usual_font);
        }
        "table" if quirks => hints.push(usual_font),
        _ => {}
    }
    let takes_background = matches!(
        name,
        "body" | "table" | "thead" | "tbody" | "tfoot" | "tr" | "td" | "th" | "marquee"
    );
    let in_svg = element.value().name.ns == ns!(svg);
    for (attribute, text) in element.value().attrs() {
        let colour = || old_colour(text).map(Value::Colour);
        hints.extend(match (name, attribute) {
            ("font", "color") | ("body", "text") => colour().map(|value| (Color, value)),
            ("font", "size") => Some(usual_font),
            (_, "bgcolor") if takes_background => colour().map(|value| (BackgroundColor, value)),
            (_, "background") if takes_background && !text.trim().is_empty() => {
                Some((BackgroundImage, Value::Word("image")))
            }
            (_, "x") if in_svg => MarginLeft.as_attribute(text),
            (_, "y") if in_svg => MarginTop.as_attribute(text),
            (_, "fill" | "fill-opacity" | "opacity" | "display" | "visibility" | "font-size")
                if in_svg =>
            {
                Property::named(attribute).and_then(|property| property.as_attribute(text))
            }
            _ => None,
        });
    }
    hints
}

fn display(element: ElementRef) -> &'static str {
    let has = |attribute| element.attr(attribute).is_some();
    match element.value().name() {
        _ if has("hidden") || has("popover") => "none",
        "dialog" if !has("open") => "none",
        "head" | "title" | "datalist" | "rp" | "script" | "style" => "none",
        "html" | "body" | "address" | "article" | "aside" | "blockquote" | "center" | "dd"
        | "details" | "dialog" | "dir" | "div" | "dl" | "dt" | "fieldset" | "figcaption"
        | "figure" | "footer" | "form" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "header"
        | "hgroup" | "hr" | "legend" | "listing" | "main" | "menu" | "nav" | "ol" | "p"
        | "plaintext" | "pre" | "search" | "section" | "summary" | "ul" | "xmp" | "caption"
        | "text" => "block",
        "li" => "list-item",
        "table" => "table",
        "thead" | "tbody" | "tfoot" => "table-row-group",
        "tr" => "table-row",
        "td" | "th" => "table-cell",
        "button" | "input" | "select" | "option" | "textarea" | "marquee" | "svg" => "inline-block",
        _ => "inline",
    }
}

/// The HTML standard makes a colour of any text, so `fffffz` is one.
pub fn old_colour(text: &str) -> Option<Colour> {
    let text = text.trim().to_ascii_lowercase();
    if text.is_empty() || text == "transparent" {
        return None;
    }
    let hexadecimal = text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let named = !hexadecimal && text.bytes().all(|byte| byte.is_ascii_alphabetic());
    if let Some(colour) =
        Colour::parse(&text).filter(|_| named || text.len() == 4 && text.starts_with('#'))
    {
        return Some(colour);
    }
    let digits = text.strip_prefix('#').unwrap_or(&text).chars().take(128);
    let mut digits: Vec<u32> = digits.map(|digit| digit.to_digit(16).unwrap_or(0)).collect();
    let width = digits.len().div_ceil(3).max(1);
    digits.resize(3 * width, 0);
    let mut start = width.saturating_sub(8);
    while width - start > 2 && digits.chunks(width).all(|part| part[start] == 0) {
        start += 1;
    }
    let channel = |at: usize| {
        digits[at * width..][start..width].iter().take(2).fold(0, |sum, digit| sum * 16 + digit)
            as f32
    };
    Some(Colour([channel(0) / 255.0, channel(1) / 255.0, channel(2) / 255.0, 1.0]))
}
