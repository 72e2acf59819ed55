//! `@media` and `@supports`, for a desktop screen with light colours.

use super::{
    Length, SCREEN, shorthand,
    token::{Token, among, commas},
};

/// Nothing stands for a question that a browser would not understand, which `not` does not turn.
type Answer = Option<bool>;

pub fn media(tokens: &[Token]) -> bool {
    tokens.is_empty() || commas(tokens).any(|query| logic(query, feature) == Some(true))
}

pub fn supports(tokens: &[Token]) -> bool {
    logic(tokens, declaration) == Some(true)
}

fn logic(tokens: &[Token], test: fn(&[Token]) -> Answer) -> Answer {
    let term = |token: &Token| match token {
        Token::Word(medium) => Some(medium == "screen" || medium == "all"),
        Token::Call(name, _) if !name.is_empty() => Some(name == "selector"),
        Token::Call(_, inside) => match inside.first()? {
            Token::Call(name, _) if name.is_empty() => logic(inside, test),
            Token::Word(word) if word == "not" => logic(inside, test),
            _ => test(inside),
        },
        _ => None,
    };
    let (negated, tokens) = match tokens.first()?.word() {
        Some("not") => (true, &tokens[1..]),
        Some("only") => (false, &tokens[1..]),
        _ => (false, tokens),
    };
    let mut answer = term(tokens.first()?);
    for pair in tokens[1..].chunks(2) {
        let [Token::Word(joint), next] = pair else { return None };
        let decisive = among("and or", joint)? == "or";
        let next = term(next);
        answer = if [answer, next].contains(&Some(decisive)) {
            Some(decisive)
        } else {
            answer.and(next)
        };
    }
    answer.map(|answer| answer != negated)
}

fn declaration(tokens: &[Token]) -> Answer {
    let [Token::Word(name), Token::Sign(':'), value @ ..] = tokens else { return Some(false) };
    Some(if shorthand::properties(name).is_empty() {
        !["-moz-", "-ms-", "-o-"].iter().any(|prefix| name.starts_with(prefix))
    } else {
        shorthand::expand(name, value, false).is_some()
    })
}

fn feature(tokens: &[Token]) -> Answer {
    match tokens {
        [Token::Word(name)] => Some(
            measure(name).is_some() || among("hover pointer any-hover any-pointer", name).is_some(),
        ),
        [Token::Word(name), Token::Sign(':'), Token::Word(wanted)] => Some(match name.as_str() {
            "orientation" => wanted == "landscape",
            "prefers-color-scheme" => wanted == "light",
            "hover" | "any-hover" => wanted == "hover",
            "pointer" | "any-pointer" => wanted == "fine",
            "scripting" => wanted == "enabled",
            "forced-colors" => wanted == "none",
            _ if name.starts_with("prefers-") => wanted == "no-preference",
            _ => return None,
        }),
        [Token::Word(name), Token::Sign(':'), wanted @ ..] => {
            let (name, wanted) = (name.trim_start_matches("-webkit-"), amount(wanted)?);
            Some(match name.split_once('-') {
                Some(("min", name)) => measure(name)? >= wanted,
                Some(("max", name)) => measure(name)? <= wanted,
                _ => measure(name)? == wanted,
            })
        }
        _ => range(tokens),
    }
}

/// Such as `400px <= width < 900px`.
fn range(tokens: &[Token]) -> Answer {
    let compares = |token: &Token| matches!(token, Token::Sign('<' | '>' | '='));
    let parts: Vec<&[Token]> = tokens.chunk_by(|a, b| compares(a) == compares(b)).collect();
    let mut holds = None;
    for triple in parts.windows(3).step_by(2) {
        let sign = match amount(triple[0])?.partial_cmp(&amount(triple[2])?)? {
            std::cmp::Ordering::Less => '<',
            std::cmp::Ordering::Equal => '=',
            std::cmp::Ordering::Greater => '>',
        };
        holds = Some(holds.unwrap_or(true) && triple[1].contains(&Token::Sign(sign)));
    }
    holds
}

fn amount(tokens: &[Token]) -> Option<f32> {
    match tokens {
        [Token::Word(name)] => measure(name),
        [Token::Number(dots, unit)] if unit == "dpi" => Some(dots / 96.0),
        [Token::Number(dots, unit)] if unit == "dppx" || unit == "x" => Some(*dots),
        [only] => Some(Length::parse(only, true)?.of(0.0)),
        [above, Token::Sign('/'), below] => Some(above.ratio()? / below.ratio()?),
        _ => None,
    }
}

fn measure(name: &str) -> Option<f32> {
    match name.trim_start_matches("device-") {
        "width" | "inline-size" => Some(SCREEN[0]),
        "height" => Some(SCREEN[1]),
        "aspect-ratio" => Some(SCREEN[0] / SCREEN[1]),
        "resolution" | "pixel-ratio" => Some(1.0),
        "color" => Some(8.0),
        _ => None,
    }
}
