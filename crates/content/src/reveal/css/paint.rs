//! Colours and background images.

use super::{
    Value,
    token::{Token, among, commas},
};
use crate::reveal::colour::Colour;

pub fn colour(token: &Token) -> Option<Value> {
    match token {
        Token::Word(word) if word == "currentcolor" => Some(Value::Word("currentcolor")),
        _ => fixed(token).map(Value::Colour),
    }
}

fn fixed(token: &Token) -> Option<Colour> {
    let light = "canvas field window buttonface highlighttext buttonhighlight background menu";
    let dark = "canvastext fieldtext windowtext buttontext linktext graytext menutext highlight";
    match token {
        Token::Hash(digits) => Colour::parse(&format!("#{digits}")),
        Token::Word(word) if among(light, word).is_some() => Some(Colour::WHITE),
        Token::Word(word) if among(dark, word).is_some() => Some(Colour::BLACK),
        // The library would take these for hexadecimal, which a browser does not.
        Token::Word(word) if word.bytes().all(|byte| byte.is_ascii_hexdigit()) => None,
        Token::Word(word) => Colour::parse(word),
        Token::Call(name, inside) => match (name.as_str(), &inside[..]) {
            ("light-dark", [first, ..]) => fixed(first),
            ("color-mix", _) => mix(inside),
            ("color", [Token::Word(_), channels @ ..]) => {
                let mut numbers = channels.iter().filter_map(Token::ratio);
                let [red, green, blue] = [numbers.next()?, numbers.next()?, numbers.next()?];
                let all = [red, green, blue, numbers.next().unwrap_or(1.0)];
                Some(Colour(all.map(|channel| channel.clamp(0.0, 1.0))))
            }
            _ => Colour::parse(&spell(token)?),
        },
        _ => None,
    }
}

fn spell(token: &Token) -> Option<String> {
    Some(match token {
        Token::Word(word) if word == "none" => "0".into(),
        Token::Word(word) => word.clone(),
        Token::Number(number, unit) => format!("{number}{unit}"),
        Token::Hash(digits) => format!("#{digits}"),
        Token::Sign(sign) => sign.to_string(),
        Token::Call(name, inside) => match super::Length::sum(token) {
            Some(sum) if sum.part != 0.0 => format!("{}%", sum.part * 100.0),
            Some(sum) => sum.number.to_string(),
            None => {
                let inside: Vec<String> = inside.iter().map(spell).collect::<Option<_>>()?;
                format!("{name}({})", inside.join(" "))
            }
        },
        Token::Text(_) => return None,
    })
}

/// Mixed as sRGB whatever the space: the ends, where text vanishes, are the same in all.
fn mix(inside: &[Token]) -> Option<Colour> {
    let mut parts = commas(inside)
        .rev()
        .map(|part| Some((part.iter().find_map(fixed)?, part.iter().find_map(Token::ratio))));
    let ((second, rest), (first, share)) = (parts.next()??, parts.next()??);
    let share = share.or(rest.map(|rest| 1.0 - rest)).unwrap_or(0.5).clamp(0.0, 1.0);
    let (a, b) = (first.alpha() * share, second.alpha() * (1.0 - share));
    let channel = |at: usize| (first.0[at] * a + second.0[at] * b) / (a + b).max(f32::EPSILON);
    Some(Colour([channel(0), channel(1), channel(2), a + b]))
}

/// A gradient of one colour is that colour. Any other image could hold anything.
pub fn image(token: &Token) -> Option<Value> {
    let Token::Call(name, inside) = token else {
        return (token.word() == Some("none")).then_some(Value::Word("none"));
    };
    if name.ends_with("gradient") {
        let stops: Vec<Colour> = inside.iter().filter_map(fixed).collect();
        let alike = |first: &&Colour| {
            let on =
                |under| stops.iter().all(|stop| stop.over(under).looks_like(first.over(under)));
            on(Colour::WHITE) && on(Colour::BLACK)
        };
        return Some(
            stops.first().filter(alike).map_or(Value::Word("image"), |c| Value::Colour(*c)),
        );
    }
    among("url image-set -webkit-image-set cross-fade paint", name)?;
    let empty = matches!(&inside[..], [Token::Text(url)] if url.is_empty() || url.starts_with('#'));
    Some(Value::Word(if empty { "none" } else { "image" }))
}

pub fn images(tokens: &[Token]) -> Value {
    let mut drawn = tokens.iter().filter_map(image).filter(|image| *image != Value::Word("none"));
    match (drawn.next(), drawn.next()) {
        (None, _) => Value::Word("none"),
        (Some(top), next) if next.is_none_or(|next| next == top) => top,
        _ => Value::Word("image"),
    }
}
