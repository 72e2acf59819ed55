//! Custom properties, and `var()`.

use std::{collections::HashMap, rc::Rc};

use super::token::{DEEPEST, Token};
use crate::reveal::Budget;

/// Each element that defines variables adds a link, so that none copies what it inherits.
#[derive(Default)]
pub struct Variables {
    pub outer: Option<Rc<Variables>>,
    pub own: HashMap<Rc<str>, Rc<[Token]>>,
}

pub fn uses_any(tokens: &[Token]) -> bool {
    tokens.iter().any(|token| {
        matches!(token, Token::Call(name, inside) if name == "var" || name == "env" || uses_any(inside))
    })
}

impl Variables {
    /// Nothing if a variable is missing or refers to itself.
    pub fn fill(&self, tokens: &[Token], depth: usize, budget: &Budget) -> Option<Vec<Token>> {
        let mut filled = Vec::new();
        for token in tokens {
            if depth > DEEPEST || !budget.spend(4 * token.size()) {
                return None;
            }
            match token {
                Token::Call(name, inside) if name == "var" || name == "env" => {
                    let defined = self.find(inside.first()?.word()?, budget);
                    let value =
                        defined.and_then(|(scope, value)| scope.fill(value, depth + 1, budget));
                    filled
                        .extend(value.or_else(|| self.fill(inside.get(2..)?, depth + 1, budget))?);
                }
                Token::Call(name, inside) => {
                    filled.push(Token::Call(name.clone(), self.fill(inside, depth + 1, budget)?));
                }
                other => filled.push(other.clone()),
            }
        }
        Some(filled)
    }

    fn find(&self, name: &str, budget: &Budget) -> Option<(&Self, &[Token])> {
        for scope in std::iter::successors(Some(self), |scope| scope.outer.as_deref()) {
            budget.spend(1);
            match scope.own.get(name).map(|value| &value[..]) {
                Some([Token::Word(word)]) if word == "initial" => return None,
                Some([Token::Word(word)]) if word == "inherit" || word == "unset" => {}
                Some(value) => return Some((scope, value)),
                None => {}
            }
        }
        None
    }
}
