//! Lengths, and the arithmetic of `calc()`.

use super::token::{Token, commas};

/// The window that a page is judged in.
pub const SCREEN: [f32; 2] = [1280.0, 800.0];

/// A sum of terms, some of which depend on the element.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Length {
    pub pixels: f32,
    pub em: f32,
    pub rem: f32,
    /// A percentage, as a fraction.
    pub part: f32,
    pub number: f32,
}

impl Length {
    pub fn pixels(pixels: f32) -> Self {
        Self { pixels, ..Self::default() }
    }

    /// Pages without a doctype may leave out `px`.
    pub fn parse(token: &Token, quirks: bool) -> Option<Self> {
        let sum = Self::sum(token)?;
        (sum.number == 0.0 || quirks).then_some(Self {
            pixels: sum.pixels + sum.number,
            number: 0.0,
            ..sum
        })
    }

    /// In pixels, once fonts are settled, with percentages taken of `whole`.
    pub fn of(self, whole: f32) -> f32 {
        self.pixels + self.part * whole + (self.em + self.rem) * 16.0
    }

    pub fn with_fonts(self, em: f32, rem: f32) -> Self {
        Self { pixels: self.pixels + self.em * em + self.rem * rem, em: 0.0, rem: 0.0, ..self }
    }

    pub(super) fn sum(token: &Token) -> Option<Self> {
        match token {
            Token::Number(number, unit) => Some(Self::unit(unit)?.times(*number)),
            Token::Word(word) if word == "infinity" => Some(Self::unit("")?.times(1e9)),
            Token::Call(name, inside) => {
                let terms: Vec<Self> =
                    commas(inside).map(Self::expression).collect::<Option<_>>()?;
                let size = |length: &Self| length.of(SCREEN[0]) + length.number;
                let larger = |a: Self, b: Self| if size(&a) >= size(&b) { a } else { b };
                let smaller = |a: Self, b: Self| if size(&a) <= size(&b) { a } else { b };
                match (name.as_str(), &terms[..]) {
                    ("" | "calc" | "-webkit-calc", [only]) => Some(*only),
                    ("min", _) => terms.into_iter().reduce(smaller),
                    ("max", _) => terms.into_iter().reduce(larger),
                    ("clamp", [low, wanted, high]) => Some(larger(*low, smaller(*wanted, *high))),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    fn expression(tokens: &[Token]) -> Option<Self> {
        let (first, rest) = tokens.split_first()?;
        let (mut total, mut term) = (Self::default(), Self::sum(first)?);
        for pair in rest.chunks(2) {
            let [Token::Sign(sign), next] = pair else { return None };
            let next = Self::sum(next)?;
            (total, term) = match sign {
                '+' => (total.plus(term), next),
                '-' => (total.plus(term), next.times(-1.0)),
                '*' if next.number != 0.0 => (total, term.times(next.number)),
                '*' => (total, next.times(term.number)),
                '/' if next.number != 0.0 => (total, term.times(1.0 / next.number)),
                _ => return None,
            };
        }
        Some(total.plus(term))
    }

    fn unit(unit: &str) -> Option<Self> {
        let none = Self::default();
        let of_screen = unit.strip_prefix(['s', 'l', 'd']).filter(|rest| rest.starts_with('v'));
        Some(match of_screen.unwrap_or(unit) {
            "" => Self { number: 1.0, ..none },
            "%" => Self { part: 0.01, ..none },
            "em" | "ic" | "lh" => Self { em: 1.0, ..none },
            "ex" | "ch" | "cap" => Self { em: 0.5, ..none },
            "rem" | "rlh" | "ric" => Self { rem: 1.0, ..none },
            "rex" | "rch" | "rcap" => Self { rem: 0.5, ..none },
            "px" => Self::pixels(1.0),
            "pt" => Self::pixels(96.0 / 72.0),
            "pc" => Self::pixels(16.0),
            "in" => Self::pixels(96.0),
            "cm" => Self::pixels(96.0 / 2.54),
            "mm" => Self::pixels(96.0 / 25.4),
            "q" => Self::pixels(96.0 / 101.6),
            "vw" | "vi" | "vmax" | "cqw" | "cqi" | "cqmax" => Self::pixels(SCREEN[0] / 100.0),
            "vh" | "vb" | "vmin" | "cqh" | "cqb" | "cqmin" => Self::pixels(SCREEN[1] / 100.0),
            _ => return None,
        })
    }

    fn times(self, by: f32) -> Self {
        self.join(self, |term, _| term * by)
    }

    fn plus(self, other: Self) -> Self {
        self.join(other, |a, b| a + b)
    }

    fn join(self, other: Self, join: impl Fn(f32, f32) -> f32) -> Self {
        Self {
            pixels: join(self.pixels, other.pixels),
            em: join(self.em, other.em),
            rem: join(self.rem, other.rem),
            part: join(self.part, other.part),
            number: join(self.number, other.number),
        }
    }
}
