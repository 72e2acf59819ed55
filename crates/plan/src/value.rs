//! Data, without its label.

use std::{fmt, rc::Rc};

use indexmap::IndexMap;
use serde_json::Value as Json;

use crate::Why;

const LARGEST: usize = 16 << 20;
const DEEPEST: usize = 48;
/// About what a value takes in memory beyond its text.
pub const OVERHEAD: usize = 64;
pub const MISFIT: Why = "a value has the wrong type for this, or the number of arguments is wrong";

#[derive(Clone, Debug)]
pub enum Value {
    None,
    Bool(bool),
    Int(i64),
    /// Always finite.
    Float(f64),
    Text(Rc<str>),
    List(Rc<Vec<Value>>),
    Dict(Rc<IndexMap<Key, Value>>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    Int(i64),
    Text(Rc<str>),
}

/// Called before making something that can be much larger than what it is made from.
pub fn room_for(count: usize, each: usize) -> Result<(), Why> {
    (count.saturating_mul(each) <= LARGEST).then_some(()).ok_or("a value is over 16 MiB")
}

impl Value {
    pub fn float(number: f64) -> Result<Self, Why> {
        number.is_finite().then_some(Self::Float(number)).ok_or("a number is too large")
    }

    pub fn count(count: usize) -> Self {
        Self::Int(count as i64)
    }

    pub fn is_true(&self) -> bool {
        match self {
            Self::Text(it) => !it.is_empty(),
            Self::List(it) => !it.is_empty(),
            Self::Dict(it) => !it.is_empty(),
            other => other.number().is_some_and(|it| it != 0.0),
        }
    }

    pub fn integer(&self) -> Option<i64> {
        match self {
            Self::Bool(it) => Some((*it).into()),
            Self::Int(it) => Some(*it),
            _ => None,
        }
    }

    pub fn number(&self) -> Option<f64> {
        if let Self::Float(it) = self { Some(*it) } else { self.integer().map(|it| it as f64) }
    }

    pub fn key(&self) -> Result<Key, Why> {
        match self {
            Self::Text(it) => Ok(Key::Text(it.clone())),
            other => other.integer().map(Key::Int).ok_or("a key is a string or an integer"),
        }
    }

    /// What a loop over it would give.
    pub fn items(&self) -> Result<Rc<Vec<Self>>, Why> {
        match self {
            Self::List(items) => Ok(items.clone()),
            Self::Dict(fields) => Ok(Rc::new(fields.keys().map(Self::from).collect())),
            Self::Text(text) => {
                room_for(text.len(), OVERHEAD)?;
                Ok(Rc::new(text.matches(|_| true).map(Self::from).collect()))
            }
            _ => Err(MISFIT),
        }
    }

    /// Adds its size as if nothing in it were shared, which is the cost of going through it.
    pub fn weigh(&self, depth: usize, total: &mut usize) -> Result<(), Why> {
        if depth > DEEPEST {
            return Err("a value is nested too deeply");
        }
        *total += OVERHEAD;
        match self {
            Self::Text(text) => *total += text.len(),
            Self::List(items) => items.iter().try_for_each(|it| it.weigh(depth + 1, total))?,
            Self::Dict(fields) => fields.iter().try_for_each(|(key, it)| {
                Self::from(key).weigh(depth, total).and_then(|()| it.weigh(depth + 1, total))
            })?,
            _ => {}
        }
        room_for(*total, 1)
    }

    pub fn json(&self) -> Json {
        match self {
            Self::None => Json::Null,
            Self::Bool(it) => (*it).into(),
            Self::Int(it) => (*it).into(),
            Self::Float(it) => (*it).into(),
            Self::Text(it) => (**it).into(),
            Self::List(items) => items.iter().map(Self::json).collect(),
            Self::Dict(fields) => {
                fields.iter().map(|(key, it)| (Self::from(key).to_string(), it.json())).collect()
            }
        }
    }

    fn quoted(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => write!(out, "'{}'", text.escape_debug()),
            other => write!(out, "{other}"),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let comma = |index| if index == 0 { "" } else { ", " };
        match self {
            Self::None => out.write_str("None"),
            Self::Bool(it) => out.write_str(if *it { "True" } else { "False" }),
            Self::Int(it) => write!(out, "{it}"),
            Self::Float(it) => write!(out, "{it:?}"),
            Self::Text(it) => out.write_str(it),
            Self::List(items) => {
                out.write_str("[")?;
                for (index, item) in items.iter().enumerate() {
                    out.write_str(comma(index)).and_then(|()| item.quoted(out))?;
                }
                out.write_str("]")
            }
            Self::Dict(fields) => {
                out.write_str("{")?;
                for (index, (key, item)) in fields.iter().enumerate() {
                    out.write_str(comma(index)).and_then(|()| Self::from(key).quoted(out))?;
                    out.write_str(": ").and_then(|()| item.quoted(out))?;
                }
                out.write_str("}")
            }
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::None, Self::None) => true,
            (Self::Int(one), Self::Int(other)) => one == other,
            (Self::Text(one), Self::Text(other)) => one == other,
            (Self::List(one), Self::List(other)) => one == other,
            (Self::Dict(one), Self::Dict(other)) => one == other,
            _ => self.number().is_some() && self.number() == other.number(),
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<&Key> for Value {
    fn from(key: &Key) -> Self {
        match key {
            Key::Int(it) => Self::Int(*it),
            Key::Text(it) => Self::Text(it.clone()),
        }
    }
}

impl From<Json> for Value {
    fn from(json: Json) -> Self {
        match json {
            Json::Null => Self::None,
            Json::Bool(it) => Self::Bool(it),
            // An id that is too large to count with must keep its digits.
            Json::Number(it) => (it.as_i64().map(Self::Int))
                .or(it.as_f64().filter(|_| it.is_f64()).map(Self::Float))
                .unwrap_or_else(|| it.to_string().into()),
            Json::String(it) => it.into(),
            Json::Array(items) => items.into_iter().map(Self::from).collect(),
            Json::Object(fields) => Self::Dict(Rc::new(
                fields.into_iter().map(|(key, it)| (Key::Text(key.into()), it.into())).collect(),
            )),
        }
    }
}

impl FromIterator<Value> for Value {
    fn from_iter<T: IntoIterator<Item = Value>>(items: T) -> Self {
        Self::List(Rc::new(items.into_iter().collect()))
    }
}
