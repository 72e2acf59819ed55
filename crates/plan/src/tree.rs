//! A plan, once it is known to keep to the language.

use ruff_python_ast::{CmpOp, Operator, UnaryOp};

use crate::value::Value;

pub struct Statement {
    pub line: usize,
    pub step: Step,
}

pub enum Step {
    Evaluate(Expr),
    Assign(Pattern, Expr),
    /// A variable, the indexes that lead into it, and what is done there.
    Change(String, Vec<Expr>, Change, Expr),
    If(Expr, Vec<Statement>, Vec<Statement>, Effects),
    For(Pattern, Expr, Vec<Statement>, Effects),
    Jump(Jump),
}

#[derive(Clone, Copy)]
pub enum Change {
    Set,
    Append,
    Extend,
    Apply(Operator),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Jump {
    Onward,
    Break,
    Continue,
}

/// What a block could do, and so tells by not doing it.
#[derive(Default)]
pub struct Effects {
    pub changes: Vec<String>,
    pub jumps: bool,
}

pub enum Pattern {
    Name(String),
    Each(Vec<Pattern>),
}

pub enum Expr {
    Constant(Value),
    Name(String),
    List(Vec<Expr>),
    Dict(Vec<(Expr, Expr)>),
    /// The parts of an f-string, each with its number of decimals.
    Text(Vec<(Expr, Option<usize>)>),
    Unary(UnaryOp, Box<Expr>),
    Binary(Operator, Box<[Expr; 2]>),
    /// Ends at the first operand whose truth is this.
    Until(bool, Vec<Expr>),
    Compare(Box<Expr>, Vec<(CmpOp, Expr)>),
    Choose(Box<[Expr; 3]>),
    Index(Box<[Expr; 2]>),
    Slice(Box<[Expr; 3]>),
    Comprehension(Box<Expr>, Vec<Clause>),
    Function(String, Vec<Expr>),
    /// The first argument is the receiver.
    Method(String, Vec<Expr>),
    /// `sorted`, `min` or `max`, over the items and whether to reverse, with any key.
    Order(String, Box<[Expr; 2]>, Option<Box<(Pattern, Expr)>>),
    Tool(String, Vec<(String, Expr)>),
}

pub enum Clause {
    For(Pattern, Expr),
    If(Expr),
}

impl Pattern {
    pub fn names(&self) -> Vec<String> {
        match self {
            Self::Name(name) => vec![name.clone()],
            Self::Each(parts) => parts.iter().flat_map(Self::names).collect(),
        }
    }
}

impl Effects {
    pub fn of<'a>(block: impl IntoIterator<Item = &'a Statement>) -> Self {
        let mut all = Self::default();
        for Statement { step, .. } in block {
            match step {
                Step::Evaluate(_) => {}
                Step::Assign(pattern, _) => all.changes.extend(pattern.names()),
                Step::Change(name, ..) => all.changes.push(name.clone()),
                Step::If(.., inner) => {
                    all.changes.extend_from_slice(&inner.changes);
                    all.jumps |= inner.jumps;
                }
                Step::For(.., inner) => all.changes.extend_from_slice(&inner.changes),
                Step::Jump(jump) => all.jumps |= *jump != Jump::Onward,
            }
        }
        all
    }
}
