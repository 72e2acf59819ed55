//! Arithmetic, comparisons, indexes and order.

use std::cmp::Ordering;

use ruff_python_ast::{CmpOp, Operator};

use crate::{
    Why,
    value::{MISFIT, OVERHEAD, Value, room_for},
};

pub const MISSING: Why = "there is no item at this index or key";

pub fn binary(operator: Operator, left: &Value, right: &Value) -> Result<Value, Why> {
    use {Operator::*, Value::*};
    let times = |count: &i64| usize::try_from(*count).unwrap_or(0);
    match (operator, left, right) {
        (Add, Text(one), Text(other)) => Ok([&**one, other].concat().into()),
        (Add, List(one), List(other)) => Ok(one.iter().chain(&**other).cloned().collect()),
        (Mult, Text(text), Int(count)) | (Mult, Int(count), Text(text)) => {
            room_for(text.len(), times(count)).map(|()| text.repeat(times(count)).into())
        }
        (Mult, List(items), Int(count)) | (Mult, Int(count), List(items)) => {
            room_for(items.len() * OVERHEAD, times(count))?;
            Ok(items.iter().cycle().take(items.len() * times(count)).cloned().collect())
        }
        _ => arithmetic(operator, left, right),
    }
}

fn arithmetic(operator: Operator, left: &Value, right: &Value) -> Result<Value, Why> {
    use Operator::*;
    let (one, other) = left.number().zip(right.number()).ok_or(MISFIT)?;
    if matches!(operator, Div | FloorDiv | Mod) && other == 0.0 {
        return Err("this divides by zero");
    }
    let Some((one, other)) = left.integer().zip(right.integer()).filter(|_| operator != Div) else {
        let rest = one % other;
        let rest = if rest != 0.0 && (rest < 0.0) != (other < 0.0) { rest + other } else { rest };
        return Value::float(match operator {
            Add => one + other,
            Sub => one - other,
            Mult => one * other,
            FloorDiv => ((one - rest) / other).round(),
            Mod => rest,
            _ => one / other,
        });
    };
    let (one, other) = (i128::from(one), i128::from(other));
    // Python's remainder has the sign of the divisor.
    let rest = || (one % other + other) % other;
    let exact = match operator {
        Add => one + other,
        Sub => one - other,
        Mult => one * other,
        FloorDiv => (one - rest()) / other,
        _ => rest(),
    };
    exact.try_into().map(Value::Int).map_err(|_| "a number is too large")
}

pub fn compare(operator: CmpOp, left: &Value, right: &Value) -> Result<bool, Why> {
    let is_same = || std::mem::discriminant(left) == std::mem::discriminant(right) && left == right;
    Ok(match operator {
        CmpOp::Eq => left == right,
        CmpOp::NotEq => left != right,
        CmpOp::Is => is_same(),
        CmpOp::IsNot => !is_same(),
        CmpOp::Lt => order(left, right)?.is_lt(),
        CmpOp::LtE => order(left, right)?.is_le(),
        CmpOp::Gt => order(left, right)?.is_gt(),
        CmpOp::GtE => order(left, right)?.is_ge(),
        CmpOp::In => contains(right, left)?,
        CmpOp::NotIn => !contains(right, left)?,
    })
}

fn contains(whole: &Value, part: &Value) -> Result<bool, Why> {
    match (whole, part) {
        (Value::Text(whole), Value::Text(part)) => Ok(whole.contains(&**part)),
        (Value::List(items), _) => Ok(items.contains(part)),
        (Value::Dict(fields), _) => Ok(part.key().is_ok_and(|key| fields.contains_key(&key))),
        _ => Err(MISFIT),
    }
}

fn order(left: &Value, right: &Value) -> Result<Ordering, Why> {
    match (left, right) {
        (Value::Int(one), Value::Int(other)) => Ok(one.cmp(other)),
        (Value::Text(one), Value::Text(other)) => Ok(one.cmp(other)),
        (Value::List(one), Value::List(other)) => {
            let differing = one.iter().zip(&**other).find(|(one, other)| one != other);
            differing.map_or(Ok(one.len().cmp(&other.len())), |(one, other)| order(one, other))
        }
        _ => left.number().zip(right.number()).and_then(|(a, b)| a.partial_cmp(&b)).ok_or(MISFIT),
    }
}

/// Sorts pairs of a key and an item. The library's sort may panic where an order is not total.
pub fn sorted(mut pairs: Vec<(Value, Value)>, reverse: bool) -> Result<Vec<(Value, Value)>, Why> {
    if pairs.len() < 2 {
        return Ok(pairs);
    }
    let mut late = sorted(pairs.split_off(pairs.len() / 2), reverse)?.into_iter().peekable();
    let (mut all, sooner) = (Vec::new(), if reverse { Ordering::Greater } else { Ordering::Less });
    for early in sorted(pairs, reverse)? {
        while late.peek().map(|it| order(&it.0, &early.0)).transpose()? == Some(sooner) {
            all.extend(late.next());
        }
        all.push(early);
    }
    all.extend(late);
    Ok(all)
}

fn from_start(index: &Value, length: usize) -> Result<i64, Why> {
    index.integer().map(|it| if it < 0 { it + length as i64 } else { it }).ok_or(MISFIT)
}

pub fn position(index: &Value, length: usize) -> Result<usize, Why> {
    usize::try_from(from_start(index, length)?).map_err(|_| MISSING)
}

pub fn index(whole: &Value, index: &Value) -> Result<Value, Why> {
    let found = match whole {
        Value::Dict(fields) => fields.get(&index.key()?).cloned(),
        Value::List(items) => items.get(position(index, items.len())?).cloned(),
        Value::Text(text) => {
            text.matches(|_| true).nth(position(index, text.chars().count())?).map(Value::from)
        }
        _ => return Err(MISFIT),
    };
    found.ok_or(MISSING)
}

pub fn slice(whole: &Value, start: &Value, end: &Value) -> Result<Value, Why> {
    let bound = |given: &Value, length: usize, usual| match given {
        Value::None => Ok(usual),
        _ => from_start(given, length).map(|it| usize::try_from(it).unwrap_or(0)),
    };
    let bounds = |length| Ok::<_, Why>((bound(start, length, 0)?, bound(end, length, length)?));
    match whole {
        Value::List(items) => bounds(items.len())
            .map(|(start, end)| items.iter().take(end).skip(start).cloned().collect()),
        Value::Text(text) => bounds(text.chars().count())
            .map(|(start, end)| String::from_iter(text.chars().take(end).skip(start)).into()),
        _ => Err(MISFIT),
    }
}
