//! Turns Python's syntax into a plan, and refuses all that is not in the language.

mod calls;
mod expressions;

use std::collections::BTreeSet;

use ruff_python_ast::{self as py, Operator, Stmt};
use ruff_text_size::{Ranged, TextSize};

use crate::{
    Fault, Why,
    tree::{Change, Effects, Expr, Jump, Pattern, Statement, Step},
};

const LONGEST: usize = 32 << 10;
const DEEPEST: usize = 48;
/// The parser's tree can be as deep as the source is long, and is freed by recursion.
const STACK: usize = 128 << 20;

type Checked<T> = Result<T, Why>;

struct Checker<'a> {
    source: &'a str,
    tools: &'a [&'a str],
    assigned: BTreeSet<String>,
    at: TextSize,
    depth: usize,
    in_loop: bool,
    /// Python would make such calls lazily, and so perhaps fewer of them.
    in_generator: bool,
}

pub fn program(source: &str, tools: &[&str]) -> Result<Vec<Statement>, Fault> {
    if source.len() > LONGEST {
        return Err(Fault { line: 1, why: "a plan has at most 32 KiB" });
    }
    let (assigned, at, depth, in_loop, in_generator) = Default::default();
    let mut checker = Checker { source, tools, assigned, at, depth, in_loop, in_generator };
    let checked = stacker::grow(STACK, || match ruff_python_parser::parse_module(source) {
        Ok(parsed) if parsed.suite().is_empty() => Err("the plan is empty"),
        Ok(parsed) => checker.block(parsed.suite()),
        Err(error) => {
            checker.at = error.location.start();
            Err("this is not valid Python")
        }
    });
    checked.map_err(|why| Fault { line: checker.line(), why })
}

impl Checker<'_> {
    fn line(&self) -> usize {
        1 + self.source.bytes().take(self.at.into()).filter(|byte| *byte == b'\n').count()
    }

    fn deeper<T>(&mut self, by: usize, check: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        self.depth += by;
        if self.depth > DEEPEST {
            return Err("this is nested too deeply; use more statements");
        }
        let checked = check(self);
        self.depth -= by;
        checked
    }

    fn block(&mut self, block: &[Stmt]) -> Checked<Vec<Statement>> {
        let one = |it: &Stmt| {
            self.at = it.start();
            Ok(Statement { line: self.line(), step: self.deeper(1, |own| own.step(it))? })
        };
        block.iter().map(one).collect()
    }

    fn step(&mut self, statement: &Stmt) -> Checked<Step> {
        Ok(match statement {
            Stmt::Pass(_) => Step::Jump(Jump::Onward),
            Stmt::Break(_) if self.in_loop => Step::Jump(Jump::Break),
            Stmt::Continue(_) if self.in_loop => Step::Jump(Jump::Continue),
            Stmt::Assign(py::StmtAssign { targets, value, .. }) => match &targets[..] {
                [place @ py::Expr::Subscript(_)] => self.change(place, Change::Set, value)?,
                [target] => {
                    let value = self.expr(value)?;
                    Step::Assign(self.pattern(target)?, value)
                }
                _ => return Err("assign to one target at a time"),
            },
            Stmt::AugAssign(it) => {
                self.change(&it.target, Change::Apply(operator(it.op)?), &it.value)?
            }
            Stmt::Expr(it) => match growth(&it.value) {
                Some((place, change, value)) => self.change(place, change, value)?,
                None => Step::Evaluate(self.expr(&it.value)?),
            },
            Stmt::If(it) => self.branch(&it.test, &it.body, &it.elif_else_clauses)?,
            Stmt::For(it) if !it.is_async && it.orelse.is_empty() => {
                let (items, pattern) = (self.expr(&it.iter)?, self.pattern(&it.target)?);
                let was_in_loop = std::mem::replace(&mut self.in_loop, true);
                let body = self.block(&it.body)?;
                self.in_loop = was_in_loop;
                let mut effects = Effects::of(&body);
                effects.changes.extend(pattern.names());
                Step::For(pattern, items, body, effects)
            }
            _ => return Err("the only statements are assignments, calls, `if` and `for`"),
        })
    }

    fn branch(
        &mut self,
        test: &py::Expr,
        body: &[Stmt],
        rest: &[py::ElifElseClause],
    ) -> Checked<Step> {
        let (test, body) = (self.expr(test)?, self.block(body)?);
        let otherwise = match rest {
            [] => Vec::new(),
            [py::ElifElseClause { test: None, body, .. }, ..] => self.block(body)?,
            [py::ElifElseClause { test: Some(test), body, .. }, rest @ ..] => {
                self.at = test.start();
                let line = self.line();
                vec![Statement { line, step: self.deeper(1, |own| own.branch(test, body, rest))? }]
            }
        };
        let effects = Effects::of(body.iter().chain(&otherwise));
        Ok(Step::If(test, body, otherwise, effects))
    }

    fn change(&mut self, place: &py::Expr, change: Change, value: &py::Expr) -> Checked<Step> {
        let (mut place, mut path) = (self.expr(place)?, Vec::new());
        while let Expr::Index(parts) = place {
            let [outer, index] = *parts;
            path.insert(0, index);
            place = outer;
        }
        let Expr::Name(name) = place else {
            return Err("only a variable, or an item of one, can be changed");
        };
        Ok(Step::Change(name, path, change, self.expr(value)?))
    }

    fn pattern(&mut self, target: &py::Expr) -> Checked<Pattern> {
        match target {
            py::Expr::Name(name) => self.declare(&name.id),
            py::Expr::Tuple(py::ExprTuple { elts, .. })
            | py::Expr::List(py::ExprList { elts, .. }) => self.deeper(1, |own| {
                elts.iter().map(|it| own.pattern(it)).collect::<Checked<_>>().map(Pattern::Each)
            }),
            _ => Err("only names can be assigned here"),
        }
    }

    fn declare(&mut self, name: &str) -> Checked<Pattern> {
        if name.starts_with("__") {
            return Err("a name cannot begin with two underscores");
        }
        self.assigned.insert(name.into());
        Ok(Pattern::Name(name.into()))
    }
}

/// These are statements, so that no expression changes a variable.
fn growth(expr: &py::Expr) -> Option<(&py::Expr, Change, &py::Expr)> {
    let call = expr.as_call_expr().filter(|call| call.arguments.keywords.is_empty())?;
    let method = call.func.as_attribute_expr()?;
    match (method.attr.as_str(), &*call.arguments.args) {
        ("append", [value]) => Some((&method.value, Change::Append, value)),
        ("extend", [value]) => Some((&method.value, Change::Extend, value)),
        _ => None,
    }
}

fn operator(operator: Operator) -> Checked<Operator> {
    use Operator::{Add, Div, FloorDiv, Mod, Mult, Sub};
    let is_known = matches!(operator, Add | Sub | Mult | Div | FloorDiv | Mod);
    is_known.then_some(operator).ok_or("this operator is not in the language")
}
