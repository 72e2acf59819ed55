//! Evaluates expressions. Data enters one only from a variable or a tool, and its label with it.

use std::rc::Rc;

use ruff_python_ast::{Operator, UnaryOp};

use crate::{
    Label, Why, functions, methods, operators,
    run::{Machine, UNSET},
    tree::{Clause, Expr, Pattern},
    value::{MISFIT, Value, room_for},
};

const MOST_CALLS: usize = 1000;

impl Machine<'_> {
    pub fn eval(&mut self, expr: &Expr) -> Result<Value, Why> {
        self.tick()?;
        let before = self.conditions.clone();
        let value = self.compute(expr)?;
        self.conditions = before;
        if !matches!(expr, Expr::Constant(_) | Expr::Name(_) | Expr::Index(_)) {
            self.spend(&value, 0)?;
        }
        Ok(value)
    }

    pub fn each(&mut self, all: &[Expr]) -> Result<Vec<Value>, Why> {
        all.iter().map(|it| self.eval(it)).collect()
    }

    /// For a value that is about to be gone through.
    fn whole(&mut self, expr: &Expr) -> Result<Value, Why> {
        let value = self.eval(expr)?;
        self.spend(&value, 0).map(|()| value)
    }

    /// Also gives the label of this part alone.
    fn apart<T>(
        &mut self,
        part: impl FnOnce(&mut Self) -> Result<T, Why>,
    ) -> Result<(T, Label), Why> {
        let earlier = std::mem::replace(&mut self.read, self.conditions.clone());
        let (value, label) = (part(self)?, self.read.clone());
        self.read.join(&earlier);
        Ok((value, label))
    }

    /// For a value that decides what is evaluated next.
    pub fn condition(&mut self, expr: &Expr) -> Result<Value, Why> {
        let (value, label) = self.apart(|own| own.eval(expr))?;
        self.conditions.join(&label);
        Ok(value)
    }

    pub fn looped(&mut self, expr: &Expr) -> Result<Rc<Vec<Value>>, Why> {
        match self.condition(expr)? {
            Value::List(items) => Ok(items),
            other => {
                let items = other.items()?;
                self.spend(&Value::List(items.clone()), 0).map(|()| items)
            }
        }
    }

    fn compute(&mut self, expr: &Expr) -> Result<Value, Why> {
        Ok(match expr {
            Expr::Constant(value) => value.clone(),
            Expr::Name(name) => {
                let (value, label) = self.variables.get(name).ok_or(UNSET)?;
                self.read.join(label);
                value.clone()
            }
            Expr::List(items) => Value::List(self.each(items)?.into()),
            Expr::Dict(pairs) => {
                let pair = |(key, it): &(_, _)| Ok((self.whole(key)?.key()?, self.eval(it)?));
                Value::Dict(Rc::new(pairs.iter().map(pair).collect::<Result<_, Why>>()?))
            }
            Expr::Text(parts) => {
                let mut text = String::new();
                for (part, decimals) in parts {
                    text += &match (self.whole(part)?, *decimals) {
                        (it, Some(count)) => format!("{:.count$}", it.number().ok_or(MISFIT)?),
                        (it, None) => it.to_string(),
                    };
                    room_for(text.len(), 1)?;
                }
                text.into()
            }
            Expr::Unary(UnaryOp::Not, it) => Value::Bool(!self.eval(it)?.is_true()),
            Expr::Unary(sign, it) => {
                let operator = if *sign == UnaryOp::USub { Operator::Sub } else { Operator::Add };
                operators::binary(operator, &Value::Int(0), &self.eval(it)?)?
            }
            Expr::Binary(operator, parts) => {
                operators::binary(*operator, &self.eval(&parts[0])?, &self.eval(&parts[1])?)?
            }
            Expr::Until(truth, parts) => {
                let mut last = Value::None;
                for part in parts {
                    last = self.condition(part)?;
                    if last.is_true() == *truth {
                        break;
                    }
                }
                last
            }
            Expr::Compare(first, rest) => {
                let (mut left, mut label) = self.apart(|own| own.whole(first))?;
                for (operator, next) in rest {
                    let (right, its) = self.apart(|own| own.whole(next))?;
                    if !operators::compare(*operator, &left, &right)? {
                        return Ok(Value::Bool(false));
                    }
                    label.join(&its);
                    self.conditions.join(&label);
                    left = right;
                }
                Value::Bool(true)
            }
            Expr::Choose(parts) => {
                let is_true = self.condition(&parts[0])?.is_true();
                self.eval(&parts[if is_true { 1 } else { 2 }])?
            }
            Expr::Index(parts) => {
                let whole = self.eval(&parts[0])?;
                if let Value::Text(_) = whole {
                    self.spend(&whole, 0)?;
                }
                operators::index(&whole, &self.whole(&parts[1])?)?
            }
            Expr::Slice(parts) => {
                let whole = self.whole(&parts[0])?;
                operators::slice(&whole, &self.eval(&parts[1])?, &self.eval(&parts[2])?)?
            }
            Expr::Comprehension(item, clauses) => {
                let mut items = Vec::new();
                self.comprehend(item, clauses, &mut items)?;
                Value::List(items.into())
            }
            Expr::Function(name, arguments) => self.function(name, arguments)?,
            Expr::Method(name, arguments) => methods::call(name, &self.wholes(arguments)?)?,
            Expr::Order(name, parts, key) => self.order(name, parts, key.as_deref())?,
            Expr::Tool(name, arguments) => {
                let (arguments, label) = self.apart(|own| {
                    let one = |(name, it): &(String, _)| Ok((name.clone(), own.whole(it)?.json()));
                    arguments.iter().map(one).collect()
                })?;
                self.count_call()?;
                let (result, its) = self.host.call(name, arguments, &label)?;
                self.read.join(&its);
                result.into()
            }
        })
    }

    fn wholes(&mut self, all: &[Expr]) -> Result<Vec<Value>, Why> {
        all.iter().map(|it| self.whole(it)).collect()
    }

    fn count_call(&mut self) -> Result<(), Why> {
        self.calls += 1;
        (self.calls <= MOST_CALLS).then_some(()).ok_or("the plan made over 1,000 calls")
    }

    fn function(&mut self, name: &str, arguments: &[Expr]) -> Result<Value, Why> {
        let (arguments, label) = self.apart(|own| own.wholes(arguments))?;
        match (name, &arguments[..]) {
            ("print", all) => {
                let text = Vec::from_iter(all.iter().map(Value::to_string)).join(" ");
                self.host.show(&text, &label).map(|()| Value::None)
            }
            ("extract", [value, schema, instructions @ ..]) if instructions.len() < 2 => {
                self.count_call()?;
                let instructions = String::from_iter(instructions.iter().map(Value::to_string));
                self.host.extract(value.json(), schema.json(), &instructions).map(Value::from)
            }
            _ => functions::call(name, &arguments),
        }
    }

    /// The names of a comprehension or a lambda are its own.
    fn with<T>(
        &mut self,
        pattern: &Pattern,
        item: &Value,
        inner: impl FnOnce(&mut Self) -> Result<T, Why>,
    ) -> Result<T, Why> {
        let names = pattern.names();
        let outer = Vec::from_iter(names.iter().filter_map(|it| self.variables.remove_entry(it)));
        self.bind(pattern, item.clone(), &self.conditions.clone())?;
        let value = inner(self);
        for name in &names {
            self.variables.remove(name);
        }
        self.variables.extend(outer);
        value
    }

    fn comprehend(
        &mut self,
        item: &Expr,
        rest: &[Clause],
        all: &mut Vec<Value>,
    ) -> Result<(), Why> {
        match rest {
            [] => all.push(self.eval(item)?),
            [Clause::If(test), rest @ ..] => {
                if self.condition(test)?.is_true() {
                    self.comprehend(item, rest, all)?;
                }
            }
            [Clause::For(pattern, items), rest @ ..] => {
                for each in self.looped(items)?.iter() {
                    self.with(pattern, each, |own| own.comprehend(item, rest, all))?;
                }
            }
        }
        Ok(())
    }

    fn order(
        &mut self,
        name: &str,
        [items, reverse]: &[Expr; 2],
        key: Option<&(Pattern, Expr)>,
    ) -> Result<Value, Why> {
        let (items, mut pairs) = (self.looped(items)?, Vec::new());
        let reverse = self.eval(reverse)?.is_true() || name == "max";
        for item in items.iter() {
            let key = match key {
                Some((pattern, key)) => self.with(pattern, item, |own| own.eval(key))?,
                None => item.clone(),
            };
            self.spend(&key, 0)?;
            pairs.push((key, item.clone()));
        }
        let mut items = operators::sorted(pairs, reverse)?.into_iter().map(|(_, item)| item);
        if name == "sorted" { Ok(items.collect()) } else { items.next().ok_or("the list is empty") }
    }
}
