//! What a plan may call.

use ruff_python_ast::{self as py, Expr as Py};

use super::{Checked, Checker};
use crate::{
    functions::FUNCTIONS,
    methods::METHODS,
    tree::{Expr, Pattern},
};

const BY_POSITION: &str = "this takes its arguments by position";

impl Checker<'_> {
    pub(super) fn call(&mut self, call: &py::ExprCall) -> Checked<Expr> {
        let py::Arguments { args, keywords, .. } = &call.arguments;
        let name = match &*call.func {
            Py::Name(name) => name.id.as_str(),
            Py::Attribute(method) if METHODS.contains(&method.attr.as_str()) => {
                let mut all = vec![self.expr(&method.value)?];
                all.extend(self.each(args)?);
                let call = Expr::Method(method.attr.to_string(), all);
                return keywords.is_empty().then_some(call).ok_or(BY_POSITION);
            }
            _ => return Err("this method is not in the language, or is a statement"),
        };
        match name {
            "sorted" | "min" | "max" => self.order(name, &call.arguments),
            "extract" => {
                let mut all = self.each(args)?;
                for keyword in keywords {
                    let due = ["value", "schema", "instructions"].get(all.len()).copied();
                    if due.is_none() || keyword.arg.as_deref() != due {
                        return Err("extract takes a value, a schema and any instructions");
                    }
                    all.push(self.expr(&keyword.value)?);
                }
                Ok(Expr::Function(name.into(), all))
            }
            _ if name == "print" || FUNCTIONS.contains(&name) => {
                let call = Expr::Function(name.into(), self.each(args)?);
                keywords.is_empty().then_some(call).ok_or(BY_POSITION)
            }
            _ if !self.tools.contains(&name) => Err("there is no such tool or function"),
            _ if self.in_generator => Err("call a tool from a list comprehension, not a generator"),
            _ if !args.is_empty() => Err("a tool takes only keyword arguments"),
            _ => {
                let named = |it: &py::Keyword| {
                    let name = it.arg.as_ref().ok_or("`**` is not in the language")?;
                    Ok((name.to_string(), self.expr(&it.value)?))
                };
                Ok(Expr::Tool(name.into(), keywords.iter().map(named).collect::<Checked<_>>()?))
            }
        }
    }

    fn order(&mut self, name: &str, given: &py::Arguments) -> Checked<Expr> {
        let items = match &*given.args {
            [items] => self.expr(items)?,
            several @ [_, _, ..] if name != "sorted" => Expr::List(self.each(several)?),
            _ => return Err("this takes one list"),
        };
        let (mut key, mut reverse) = (None, None);
        for keyword in &given.keywords {
            match keyword.arg.as_deref() {
                Some("key") => key = Some(self.key(&keyword.value)?.into()),
                Some("reverse") if name == "sorted" => reverse = Some(&keyword.value),
                _ => return Err("the only keywords here are `key`, and `reverse` for `sorted`"),
            }
        }
        Ok(Expr::Order(name.into(), [items, self.or_none(reverse)?].into(), key))
    }

    fn key(&mut self, key: &Py) -> Checked<(Pattern, Expr)> {
        let why = "`key` takes a lambda with one parameter";
        let lambda = key.as_lambda_expr().ok_or(why)?;
        let parameters = lambda.parameters.as_ref().filter(|it| it.len() == 1).ok_or(why)?;
        let only = parameters.args.first().filter(|it| it.default.is_none()).ok_or(why)?;
        Ok((self.declare(&only.parameter.name)?, self.expr(&lambda.body)?))
    }
}
