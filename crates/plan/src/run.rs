//! Runs statements, and keeps the label of the conditions that led to each.

use std::{collections::HashMap, rc::Rc};

use ruff_python_ast::Operator;

use crate::{
    Fault, Host, Label, Why,
    operators::{MISSING, binary, position},
    tree::{Change, Effects, Expr, Jump, Pattern, Statement, Step},
    value::{MISFIT, Value},
};

const MOST_STEPS: usize = 1_000_000;
const MOST_BYTES: usize = 256 << 20;
pub const UNSET: Why = "a variable has no value here";
/// A change through one name would reach the other without its label.
const SHARED: Why = "a list or dict that has two names cannot be changed; build a new one";

pub struct Machine<'a> {
    pub host: &'a mut dyn Host,
    pub variables: HashMap<String, (Value, Label)>,
    /// Of all that decided that this point is reached.
    pub conditions: Label,
    /// Of all that the expression under way has read.
    pub read: Label,
    pub calls: usize,
    steps: usize,
    bytes: usize,
}

impl<'a> Machine<'a> {
    pub fn new(host: &'a mut dyn Host, conditions: Label) -> Self {
        let (variables, read, calls, steps, bytes) = Default::default();
        Self { host, variables, conditions, read, calls, steps, bytes }
    }

    pub fn tick(&mut self) -> Result<(), Why> {
        self.steps += 1;
        (self.steps <= MOST_STEPS).then_some(()).ok_or("the plan took over a million steps")
    }

    /// Nothing is given back, so this bounds both memory and time.
    pub fn spend(&mut self, value: &Value, depth: usize) -> Result<(), Why> {
        let mut size = 0;
        value.weigh(depth, &mut size)?;
        self.bytes += size;
        (self.bytes <= MOST_BYTES).then_some(()).ok_or("the plan went through over 256 MiB")
    }

    pub fn block(&mut self, block: &[Statement]) -> Result<Jump, Fault> {
        for statement in block {
            match self.statement(statement)? {
                Jump::Onward => {}
                jump => return Ok(jump),
            }
        }
        Ok(Jump::Onward)
    }

    fn statement(&mut self, Statement { line, step }: &Statement) -> Result<Jump, Fault> {
        let (here, before) = (|why| Fault { line: *line, why }, self.conditions.clone());
        self.read = before.clone();
        self.tick().map_err(here)?;
        match step {
            Step::Jump(jump) => return Ok(*jump),
            Step::Evaluate(expr) => drop(self.eval(expr).map_err(here)?),
            Step::Assign(pattern, expr) => {
                let value = self.eval(expr).map_err(here)?;
                self.bind(pattern, value, &self.read.clone()).map_err(here)?;
            }
            Step::Change(name, path, change, expr) => {
                self.change(name, path, *change, expr).map_err(here)?;
            }
            Step::If(test, body, otherwise, effects) => {
                let is_true = self.condition(test).map_err(here)?.is_true();
                let jump = self.block(if is_true { body } else { otherwise })?;
                self.mark(effects);
                // Otherwise the rest of the loop runs only because this did not leave it.
                if !effects.jumps {
                    self.conditions = before;
                }
                return Ok(jump);
            }
            Step::For(pattern, items, body, effects) => {
                for item in self.looped(items).map_err(here)?.iter() {
                    self.bind(pattern, item.clone(), &self.conditions.clone()).map_err(here)?;
                    if self.block(body)? == Jump::Break {
                        break;
                    }
                }
                self.mark(effects);
                self.conditions = before;
            }
        }
        Ok(Jump::Onward)
    }

    /// A variable that kept its value tells that a block did not run.
    fn mark(&mut self, effects: &Effects) {
        self.steps += effects.changes.len();
        for name in &effects.changes {
            if let Some((_, label)) = self.variables.get_mut(name) {
                label.join(&self.conditions);
            }
        }
    }

    pub fn bind(&mut self, pattern: &Pattern, value: Value, label: &Label) -> Result<(), Why> {
        self.tick()?;
        match (pattern, value) {
            (Pattern::Name(name), value) => {
                self.variables.insert(name.clone(), (value, label.clone()));
                Ok(())
            }
            (Pattern::Each(parts), Value::List(items)) if parts.len() == items.len() => parts
                .iter()
                .zip(&*items)
                .try_for_each(|(part, it)| self.bind(part, it.clone(), label)),
            _ => Err("the value does not have one item for each name"),
        }
    }

    fn change(&mut self, name: &str, path: &[Expr], change: Change, to: &Expr) -> Result<(), Why> {
        let (path, value) = (self.each(path)?, self.eval(to)?);
        self.spend(&value, path.len() + 1)?;
        path.iter().try_for_each(|index| self.spend(index, 0))?;
        let (place, label) = self.variables.get_mut(name).ok_or(UNSET)?;
        label.join(&self.read);
        let mut place = place;
        for (depth, index) in (1..).zip(&path) {
            place = item(place, index, matches!(change, Change::Set) && depth == path.len())?;
        }
        match (change, place) {
            (Change::Set, place) => *place = value,
            (Change::Append, Value::List(items)) => Rc::get_mut(items).ok_or(SHARED)?.push(value),
            (Change::Extend | Change::Apply(Operator::Add), Value::List(items)) => {
                let more = value.items()?;
                Rc::get_mut(items).ok_or(SHARED)?.extend_from_slice(&more);
                self.spend(&Value::List(more), path.len())?;
            }
            (Change::Apply(_), Value::List(_)) => return Err(MISFIT),
            (Change::Apply(operator), place) => {
                *place = binary(operator, place, &value)?;
                let made = place.clone();
                self.spend(&made, path.len())?;
            }
            _ => return Err(MISFIT),
        }
        Ok(())
    }
}

fn item<'a>(whole: &'a mut Value, index: &Value, may_add: bool) -> Result<&'a mut Value, Why> {
    match whole {
        Value::List(items) => {
            let at = position(index, items.len())?;
            Rc::get_mut(items).ok_or(SHARED)?.get_mut(at).ok_or(MISSING)
        }
        Value::Dict(fields) => {
            let (fields, key) = (Rc::get_mut(fields).ok_or(SHARED)?, index.key()?);
            if may_add {
                return Ok(fields.entry(key).or_insert(Value::None));
            }
            fields.get_mut(&key).ok_or(MISSING)
        }
        _ => Err(MISFIT),
    }
}
