//! The expressions of the language.

use ruff_python_ast::{
    self as py, BoolOp, CmpOp, ConversionFlag, Expr as Py, FStringPart,
    InterpolatedStringElement as Element, Number, UnaryOp,
};
use ruff_text_size::Ranged;

use super::{Checked, Checker, operator};
use crate::{
    tree::{Clause, Expr},
    value::Value,
};

impl Checker<'_> {
    pub(super) fn expr(&mut self, expr: &Py) -> Checked<Expr> {
        self.at = expr.start();
        self.deeper(1, |own| own.shape(expr))
    }

    pub(super) fn each(&mut self, all: &[Py]) -> Checked<Vec<Expr>> {
        all.iter().map(|it| self.expr(it)).collect()
    }

    pub(super) fn or_none(&mut self, expr: Option<&Py>) -> Checked<Expr> {
        expr.map_or(Ok(Expr::Constant(Value::None)), |it| self.expr(it))
    }

    fn shape(&mut self, expr: &Py) -> Checked<Expr> {
        Ok(match expr {
            Py::NoneLiteral(_) => Expr::Constant(Value::None),
            Py::BooleanLiteral(it) => Expr::Constant(Value::Bool(it.value)),
            Py::StringLiteral(it) => Expr::Constant(it.value.to_str().into()),
            Py::NumberLiteral(it) => Expr::Constant(match &it.value {
                Number::Int(it) => Value::Int(it.as_i64().ok_or("this number is too large")?),
                Number::Float(it) => Value::float(*it)?,
                Number::Complex { .. } => return Err("there are no complex numbers"),
            }),
            Py::Name(it) if self.assigned.contains(it.id.as_str()) => Expr::Name(it.id.to_string()),
            Py::Name(_) => return Err("this uses a name that has not been assigned"),
            Py::List(py::ExprList { elts, .. }) | Py::Tuple(py::ExprTuple { elts, .. }) => {
                Expr::List(self.each(elts)?)
            }
            Py::Dict(it) => {
                let pair = |item: &py::DictItem| {
                    let key = item.key.as_ref().ok_or("`**` is not in the language")?;
                    Ok((self.expr(key)?, self.expr(&item.value)?))
                };
                Expr::Dict(it.items.iter().map(pair).collect::<Checked<_>>()?)
            }
            Py::FString(it) => self.text(it)?,
            Py::UnaryOp(it) if it.op != UnaryOp::Invert => {
                Expr::Unary(it.op, self.expr(&it.operand)?.into())
            }
            Py::BinOp(it) => {
                Expr::Binary(operator(it.op)?, [self.expr(&it.left)?, self.expr(&it.right)?].into())
            }
            Py::BoolOp(it) => Expr::Until(it.op == BoolOp::Or, self.each(&it.values)?),
            Py::Compare(it) => {
                let is_identity = |(op, other): (&CmpOp, &Py)| {
                    matches!(op, CmpOp::Is | CmpOp::IsNot)
                        && !matches!(other, Py::NoneLiteral(_) | Py::BooleanLiteral(_))
                };
                if it.ops.iter().zip(&it.comparators).any(is_identity) {
                    return Err("`is` takes only None, True or False");
                }
                let (first, rest) = (self.expr(&it.left)?, self.each(&it.comparators)?);
                Expr::Compare(first.into(), it.ops.iter().copied().zip(rest).collect())
            }
            Py::If(it) => Expr::Choose(
                [self.expr(&it.test)?, self.expr(&it.body)?, self.expr(&it.orelse)?].into(),
            ),
            Py::Subscript(it) => match (self.expr(&it.value)?, &*it.slice) {
                (whole, Py::Slice(py::ExprSlice { lower, upper, step: None, .. })) => Expr::Slice(
                    [whole, self.or_none(lower.as_deref())?, self.or_none(upper.as_deref())?]
                        .into(),
                ),
                (whole, index) => Expr::Index([whole, self.expr(index)?].into()),
            },
            Py::ListComp(it) => self.comprehension(&it.elt, &it.generators)?,
            Py::Generator(it) => {
                let was_in_one = std::mem::replace(&mut self.in_generator, true);
                let list = self.comprehension(&it.elt, &it.generators)?;
                self.in_generator = was_in_one;
                list
            }
            Py::Call(it) => self.call(it)?,
            Py::Attribute(_) => return Err("there are no attributes; write value[\"name\"]"),
            _ => return Err("this kind of expression is not in the language"),
        })
    }

    fn comprehension(&mut self, item: &Py, loops: &[py::Comprehension]) -> Checked<Expr> {
        self.deeper(loops.iter().map(|it| 1 + it.ifs.len()).sum(), |own| {
            let mut clauses = Vec::new();
            for it in loops {
                if it.is_async {
                    return Err("`async` is not in the language");
                }
                let items = own.expr(&it.iter)?;
                clauses.push(Clause::For(own.pattern(&it.target)?, items));
                clauses.extend(own.each(&it.ifs)?.into_iter().map(Clause::If));
            }
            Ok(Expr::Comprehension(own.expr(item)?.into(), clauses))
        })
    }

    fn text(&mut self, text: &py::ExprFString) -> Checked<Expr> {
        let (plain, mut parts) = (|text: &str| (Expr::Constant(text.into()), None), Vec::new());
        for part in text.value.iter() {
            match part {
                FStringPart::Literal(it) => parts.push(plain(&it.value)),
                FStringPart::FString(it) => {
                    for element in it.elements.iter() {
                        parts.push(match element {
                            Element::Literal(it) => plain(&it.value),
                            Element::Interpolation(it) => {
                                (self.expr(&it.expression)?, decimals(it)?)
                            }
                        });
                    }
                }
            }
        }
        Ok(Expr::Text(parts))
    }
}

fn decimals(field: &py::InterpolatedElement) -> Checked<Option<usize>> {
    let why = "the only format in an f-string is like :.2f";
    if field.debug_text.is_some() || field.conversion != ConversionFlag::None {
        return Err(why);
    }
    match field.format_spec.as_ref().map(|it| &it.elements[..]) {
        None => Ok(None),
        Some([Element::Literal(it)]) => match it.value.as_bytes() {
            [b'.', digit @ b'0'..=b'9', b'f'] => Ok(Some(usize::from(digit - b'0'))),
            _ => Err(why),
        },
        Some(_) => Err(why),
    }
}
