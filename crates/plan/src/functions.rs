//! The functions that only compute.

use ruff_python_ast::Operator;

use crate::{
    Why,
    operators::binary,
    value::{MISFIT, OVERHEAD, Value, room_for},
};

pub const FUNCTIONS: [&str; 14] = [
    "abs",
    "all",
    "any",
    "bool",
    "enumerate",
    "float",
    "int",
    "len",
    "list",
    "range",
    "reversed",
    "str",
    "sum",
    "zip",
];
const NO_NUMBER: Why = "this text is not a number";

pub fn call(name: &str, arguments: &[Value]) -> Result<Value, Why> {
    use Value::{Bool, Dict, Float, Int, List, Text};
    Ok(match (name, arguments) {
        ("abs", [it]) if it.number().ok_or(MISFIT)? >= 0.0 => binary(Operator::Add, &Int(0), it)?,
        ("abs", [it]) => binary(Operator::Sub, &Int(0), it)?,
        ("all", [it]) => Bool(it.items()?.iter().all(Value::is_true)),
        ("any", [it]) => Bool(it.items()?.iter().any(Value::is_true)),
        ("bool", [it]) => Bool(it.is_true()),
        ("enumerate", [it]) => call(name, &[it.clone(), Int(0)])?,
        ("enumerate", [it, Int(start)]) => {
            let items = it.items()?;
            let numbers = range(*start, start.saturating_add(items.len() as i64))?;
            call("zip", &[numbers, List(items)])?
        }
        ("float", [Text(it)]) => Value::float(it.trim().parse().map_err(|_| NO_NUMBER)?)?,
        ("float", [it]) => Float(it.number().ok_or(MISFIT)?),
        ("int", [Text(it)]) => Int(it.trim().parse().map_err(|_| NO_NUMBER)?),
        ("int", [Float(it)]) => {
            Int((*it as i128).try_into().map_err(|_| "a number is too large")?)
        }
        ("int", [it]) => Int(it.integer().ok_or(MISFIT)?),
        ("len", [Text(it)]) => Value::count(it.chars().count()),
        ("len", [List(it)]) => Value::count(it.len()),
        ("len", [Dict(it)]) => Value::count(it.len()),
        ("list", []) => Value::from_iter([]),
        ("list", [it]) => it.items()?.iter().cloned().collect(),
        ("range", [Int(end)]) => range(0, *end)?,
        ("range", [Int(start), Int(end)]) => range(*start, *end)?,
        ("reversed", [it]) => it.items()?.iter().rev().cloned().collect(),
        ("str", [it]) => it.to_string().into(),
        ("sum", [it]) => {
            it.items()?.iter().try_fold(Int(0), |sum, it| binary(Operator::Add, &sum, it))?
        }
        ("zip", [one, other]) => {
            let (one, other) = (one.items()?, other.items()?);
            let pair = |(a, b): (&Value, &Value)| Value::from_iter([a.clone(), b.clone()]);
            one.iter().zip(&*other).map(pair).collect()
        }
        _ => return Err(MISFIT),
    })
}

fn range(start: i64, end: i64) -> Result<Value, Why> {
    room_for(end.saturating_sub(start).try_into().unwrap_or(0), OVERHEAD)?;
    Ok((start..end).map(Value::Int).collect())
}
