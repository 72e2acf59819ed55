//! One declaration, as the values that it gives to single properties.

use super::{
    Property::{self, *},
    Value, effect, paint,
    token::{Token, among},
};

/// The properties that a name sets, which are none if it does not matter.
pub fn properties(name: &str) -> &'static [Property] {
    match name {
        "all" => Property::ALL,
        "background" => &[BackgroundColor, BackgroundImage, BackgroundClip],
        "font" => &[FontSize, LineHeight],
        "overflow" => &[OverflowX, OverflowY],
        "margin" => &[MarginTop, MarginRight, MarginBottom, MarginLeft],
        "padding" => &[PaddingTop, PaddingRight, PaddingBottom, PaddingLeft],
        "inset" => &[Top, Right, Bottom, Left],
        _ => Property::named(name).map_or(&[], |one| &Property::ALL[one as usize..=one as usize]),
    }
}

pub fn unset(property: Property) -> Value {
    if property.is_inherited() { Value::Inherit } else { Value::Initial }
}

pub fn expand(name: &str, tokens: &[Token], quirks: bool) -> Option<Vec<(Property, Value)>> {
    let targets = properties(name);
    let each = |value: fn(Property) -> Value| targets.iter().copied().map(value).collect();
    let parse = |property: Property, token| property.parse(std::slice::from_ref(token), quirks);
    let keyword = if let [only] = tokens { only.word() } else { None };
    let values: Vec<Value> = match (keyword, name, targets) {
        (Some("inherit"), ..) => each(|_| Value::Inherit),
        (Some("initial"), ..) => each(|_| Value::Initial),
        (Some("revert" | "revert-layer"), ..) => each(|_| Value::Revert),
        (Some("unset"), ..) => each(unset),
        _ if tokens.is_empty() => return None,
        (_, "background", _) => background(tokens)?,
        (_, "font", _) => font(tokens)?,
        (_, "overflow", _) if tokens.len() <= 2 => {
            vec![parse(OverflowX, tokens.first()?)?, parse(OverflowY, tokens.last()?)?]
        }
        (.., [first, _, _, _]) => {
            let given: Vec<_> = tokens.iter().map(|t| parse(*first, t)).collect::<Option<_>>()?;
            effect::sides(&given)?.into()
        }
        (.., [only]) => vec![only.parse(tokens, quirks)?],
        _ => return None,
    };
    Some(targets.iter().copied().zip(values).collect())
}

fn background(tokens: &[Token]) -> Option<Vec<Value>> {
    let words = "none left right top bottom center repeat no-repeat repeat-x repeat-y space round \
        cover contain auto scroll fixed local border-box padding-box content-box text";
    let unknown = |token: &Token| {
        token.word().is_some_and(|word| among(words, word).is_none())
            && paint::colour(token).is_none()
    };
    let to_text = tokens.iter().any(|token| token.word() == Some("text"));
    (!tokens.iter().any(unknown)).then(|| {
        vec![
            tokens.iter().rev().find_map(paint::colour).unwrap_or(Value::Initial),
            paint::images(tokens),
            if to_text { Value::Word("text") } else { Value::Initial },
        ]
    })
}

fn font(tokens: &[Token]) -> Option<Vec<Value>> {
    let (at, size) =
        (0..tokens.len()).find_map(|at| Some((at, FontSize.parse(&tokens[at..=at], false)?)))?;
    let (height, family) = match &tokens[at + 1..] {
        [Token::Sign('/'), height, family @ ..] => {
            (LineHeight.parse(std::slice::from_ref(height), false)?, family)
        }
        family => (Value::Initial, family),
    };
    matches!(family.first()?, Token::Word(_) | Token::Text(_)).then(|| vec![size, height])
}
