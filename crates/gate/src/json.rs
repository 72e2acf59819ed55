//! JSON that every parser reads the same way.

use std::{
    collections::{HashMap, HashSet},
    fmt,
};

use serde::{
    Deserialize, Deserializer,
    de::{Error, MapAccess, SeqAccess, Visitor},
};

use serde_json::value::RawValue;

const MOST_OBJECTS: usize = 200_000;
const MOST_VALUES: usize = 1_000_000;

/// Why parsers could disagree on `bytes`. Text that is not JSON at all is not ambiguous.
pub fn ambiguity(bytes: &[u8]) -> Option<String> {
    serde_json::from_slice::<Unique>(bytes)
        .err()
        .filter(serde_json::Error::is_data)
        .map(|error| error.to_string())
}

pub fn strict_json(bytes: &[u8]) -> Result<serde_json::Value, String> {
    if has_too_many_parts(bytes) {
        return Err("the JSON body has too many parts".into());
    }
    ambiguity(bytes)
        .map_or_else(|| serde_json::from_slice(bytes).map_err(|why| why.to_string()), Err)
}

/// A parsed value takes up to a hundred times the room of its text, so its parts are counted first.
pub fn has_too_many_parts(bytes: &[u8]) -> bool {
    let count = |marks: &[u8]| bytes.iter().filter(|byte| marks.contains(byte)).count();
    bytes.len() > MOST_OBJECTS && (count(b"{") > MOST_OBJECTS || count(b",[") > MOST_VALUES)
}

/// The text of the value at `a.b`, and where it begins.
pub fn field<'a>(bytes: &'a [u8], name: &str) -> Option<(usize, &'a str)> {
    let mut value = str::from_utf8(bytes).ok().filter(|_| !has_too_many_parts(bytes))?;
    for key in name.split('.') {
        value = serde_json::from_str::<HashMap<String, &RawValue>>(value).ok()?.get(key)?.get();
    }
    Some((value.as_ptr().addr() - bytes.as_ptr().addr(), value))
}

/// Any value in which no object repeats a key.
struct Unique;

impl<'de> Deserialize<'de> for Unique {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Self)
    }
}

macro_rules! accept {
    ($($method:ident: $kind:ty),*) => {$(
        fn $method<E>(self, _: $kind) -> Result<Self, E> {
            Ok(self)
        }
    )*};
}

impl<'de> Visitor<'de> for Unique {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("JSON")
    }

    accept!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut seen = HashSet::new();
        while let Some((key, Self)) = entries.next_entry::<String, Self>()? {
            if !seen.insert(key) {
                return Err(A::Error::custom("the JSON body repeats a key"));
            }
        }
        Ok(self)
    }
}
