//! A value as a tree of tokens, with escapes, comments and case gone.

use cssparser::{ParseError, Parser, Token as Raw};

pub const DEEPEST: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Word(String),
    /// With its unit, which is `%` for a percentage and empty for a bare number.
    Number(f32, String),
    Hash(String),
    Text(String),
    Sign(char),
    /// A function, or brackets if it has no name.
    Call(String, Vec<Token>),
}

impl Token {
    pub fn word(&self) -> Option<&str> {
        if let Self::Word(word) = self { Some(word) } else { None }
    }

    /// A number, or a percentage of one.
    pub fn ratio(&self) -> Option<f32> {
        match self {
            Self::Number(number, unit) if unit.is_empty() => Some(*number),
            Self::Number(number, unit) if unit == "%" => Some(number / 100.0),
            Self::Call(..) => super::Length::sum(self).map(|sum| sum.number + sum.part),
            _ => None,
        }
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Call(_, inside) => 1 + inside.iter().map(Self::size).sum::<usize>(),
            Self::Word(text) | Self::Text(text) | Self::Hash(text) | Self::Number(_, text) => {
                1 + text.len() / 16
            }
            Self::Sign(_) => 1,
        }
    }
}

pub fn from_text(text: &str) -> Vec<Token> {
    read(&mut Parser::new(text), 0)
}

pub fn read(input: &mut Parser, depth: usize) -> Vec<Token> {
    let mut tokens = Vec::new();
    while let Ok(raw) = input.next().cloned() {
        let mut call = |name: &str| {
            let inside = input.parse_nested_block(|input| {
                Ok::<_, ParseError<()>>(if depth < DEEPEST {
                    read(input, depth + 1)
                } else {
                    vec![]
                })
            });
            Token::Call(name.to_ascii_lowercase(), inside.unwrap_or_default())
        };
        tokens.push(match raw {
            Raw::Ident(name) => Token::Word(fold(&name)),
            Raw::Number { value, .. } => Token::Number(value, String::new()),
            Raw::Percentage { unit_value, .. } => Token::Number(unit_value * 100.0, "%".into()),
            Raw::Dimension { value, unit, .. } => Token::Number(value, unit.to_ascii_lowercase()),
            Raw::Hash(digits) | Raw::IDHash(digits) => Token::Hash(digits.to_string()),
            Raw::QuotedString(text) => Token::Text(text.to_string()),
            Raw::UnquotedUrl(url) => Token::Call("url".into(), vec![Token::Text(url.to_string())]),
            Raw::Function(name) => call(&name),
            Raw::ParenthesisBlock => call(""),
            Raw::CurlyBracketBlock => Token::Sign('{'),
            Raw::Delim(sign) => Token::Sign(sign),
            Raw::Comma => Token::Sign(','),
            Raw::Colon => Token::Sign(':'),
            _ => Token::Sign('?'),
        });
    }
    tokens
}

/// Only the names of variables keep their case.
pub fn fold(name: &str) -> String {
    if name.starts_with("--") { name.to_owned() } else { name.to_ascii_lowercase() }
}

pub fn commas(tokens: &[Token]) -> impl DoubleEndedIterator<Item = &[Token]> {
    tokens.split(|token| *token == Token::Sign(','))
}

/// Whether a list of words with spaces between them holds this one.
pub fn among(list: &'static str, word: &str) -> Option<&'static str> {
    list.split_ascii_whitespace().find(|known| *known == word)
}
