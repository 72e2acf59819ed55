//! Transforms, filters and clips, each reduced to what it does to text.

use std::f32::consts::TAU;

use super::{
    Length, Value,
    token::{Token, among, commas},
};

/// The matrix `[a, b, c, d]`, then a shift.
pub fn transform(tokens: &[Token]) -> Option<Value> {
    let (mut matrix, mut shift) = ([1.0_f32, 0.0, 0.0, 1.0], [[0.0_f32; 2]; 2]);
    for token in tokens {
        let Token::Call(name, inside) = token else { return None };
        let terms: Vec<&Token> = inside.iter().filter(|term| **term != Token::Sign(',')).collect();
        let number = |at: usize| terms.get(at)?.ratio();
        let length =
            |at: usize| terms.get(at).map_or(Some(Length::default()), |t| Length::parse(t, false));
        let turn = || angle(terms.last()?);
        let (mut by, mut moved) = ([1.0, 0.0, 0.0, 1.0], [Length::default(); 2]);
        match name.as_str() {
            "scale" | "scale3d" => by = [number(0)?, 0.0, 0.0, number(1).or(number(0))?],
            "scalex" => by[0] = number(0)?,
            "scaley" => by[3] = number(0)?,
            "rotatex" => by[3] = turn()?.cos(),
            "rotatey" => by[0] = turn()?.cos(),
            "translate" | "translate3d" => moved = [length(0)?, length(1)?],
            "translatex" => moved[0] = length(0)?,
            "translatey" => moved[1] = length(0)?,
            "matrix" | "matrix3d" => {
                let [a, b, c, d, x, y] =
                    if name == "matrix" { [0, 1, 2, 3, 4, 5] } else { [0, 1, 4, 5, 12, 13] };
                by = [number(a)?, number(b)?, number(c)?, number(d)?];
                moved = [Length::pixels(number(x)?), Length::pixels(number(y)?)];
            }
            other => {
                let rest = "rotate rotatez rotate3d skew skewx skewy translatez scalez perspective";
                among(rest, other)?;
            }
        }
        let [a, b, c, d] = matrix;
        for (axis, scale) in [a, d].into_iter().enumerate() {
            shift[axis][0] += scale * moved[axis].of(0.0);
            shift[axis][1] += scale * moved[axis].part;
        }
        matrix = [
            a * by[0] + c * by[1],
            b * by[0] + d * by[1],
            a * by[2] + c * by[3],
            b * by[2] + d * by[3],
        ];
    }
    let [a, b, c, d] = matrix;
    let longest = a.hypot(b).max(c.hypot(d)).max(f32::EPSILON);
    Some(Value::Transform { scale: (a * d - b * c).abs() / longest, shift })
}

/// The properties `scale` and `translate`, which are their functions without the brackets.
pub fn single_transform(name: &str, tokens: &[Token]) -> Option<Value> {
    transform(&[Token::Call(name.to_owned(), tokens.to_vec())])
}

fn angle(token: &Token) -> Option<f32> {
    let Token::Number(number, unit) = token else { return Some(0.0) };
    let full = match unit.as_str() {
        "deg" | "" => 360.0,
        "grad" => 400.0,
        "rad" => TAU,
        "turn" => 1.0,
        _ => return None,
    };
    Some(number / full * TAU)
}

/// How much of the contrast a filter leaves. A wide blur leaves none.
pub fn filter(tokens: &[Token]) -> Option<Value> {
    let mut left = 1.0;
    for token in tokens {
        let Token::Call(name, inside) = token else { return None };
        left *= match (name.as_str(), inside.first()) {
            ("opacity" | "contrast", Some(amount)) => amount.ratio()?.clamp(0.0, 1.0),
            ("blur", Some(radius)) if Length::parse(radius, false)?.of(0.0) >= 8.0 => 0.0,
            _ => 1.0,
        };
    }
    Some(Value::Number(left))
}

/// `empty` for a `clip` or `clip-path` that leaves no room for a letter.
pub fn clip(tokens: &[Token]) -> Option<Value> {
    let shape = tokens.iter().find_map(|token| match token {
        Token::Call(name, inside) => Some((name.as_str(), inside)),
        _ => None,
    });
    let (name, inside) = shape?;
    // Percentages are of a box that is not known, so a middling one stands in.
    let whole = 400.0;
    let size = |token: &Token| Length::parse(token, true).map(|length| length.of(whole));
    let lead = inside.iter().take_while(|token| !matches!(token.word(), Some("at" | "round")));
    let sizes: Vec<_> = lead.filter(|token| **token != Token::Sign(',')).map(size).collect();
    let narrow =
        |from: Option<f32>, to: Option<f32>| to.is_some_and(|to| to - from.unwrap_or(0.0) <= 2.0);
    let empty = match (name, &sizes[..]) {
        ("rect", &[top, right, bottom, left]) => narrow(top, bottom) || narrow(left, right),
        ("inset", [_, ..]) => {
            let [top, right, bottom, left] = sides(&sizes)?.map(|side| side.unwrap_or(0.0));
            top + bottom >= whole - 2.0 || left + right >= whole - 2.0
        }
        ("circle" | "ellipse", _) => sizes.iter().any(|&radius| narrow(None, radius)),
        ("xywh", &[_, _, width, height]) => narrow(None, width) || narrow(None, height),
        ("polygon", _) => {
            let corner = |pair: &[Token]| Some((size(pair.first()?)?, size(pair.get(1)?)?));
            let corners: Vec<_> = commas(inside).filter_map(corner).collect();
            let edges = corners.iter().zip(corners.iter().cycle().skip(1));
            let fan = |(x, y): (f32, f32)| -> f32 {
                edges.map(|(a, b)| ((a.0 - x) * (b.1 - y) - (b.0 - x) * (a.1 - y)).abs()).sum()
            };
            corners.first().copied().map(fan)? < 8.0
        }
        _ => false,
    };
    Some(Value::Word(if empty { "empty" } else { "shape" }))
}

/// One to four values, as top, right, bottom and left.
pub fn sides<T: Copy>(values: &[T]) -> Option<[T; 4]> {
    match *values {
        [all] => Some([all; 4]),
        [down, across] => Some([down, across, down, across]),
        [top, across, bottom] => Some([top, across, bottom, across]),
        [top, right, bottom, left] => Some([top, right, bottom, left]),
        _ => None,
    }
}
