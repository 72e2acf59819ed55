//! The type of an argument that an agent fills in.

use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

const USUAL_LONGEST: usize = 4096;
const WORD: &str = "^[A-Za-z0-9_.:,][A-Za-z0-9_.@:+,-]*$";

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Written")]
pub struct Argument {
    pub kind: Kind,
    /// In characters.
    longest: usize,
    description: Option<String>,
    pub default: Option<Value>,
}

#[derive(Clone, Debug)]
pub enum Kind {
    /// Letters, digits and `_.@:+,-`.
    Word,
    Number,
    Boolean,
    Text,
    OneOf(Vec<String>),
    /// A path at or below this one.
    Under(String),
    Pattern(Regex),
}

#[derive(Deserialize)]
#[serde(untagged)]
#[serde(
    expecting = "write a type's name, a list, or a table with one of `type`, `values`, `under` and `pattern`, and any of `max`, `default` and `description`"
)]
enum Written {
    Named(String),
    OneOf(Vec<String>),
    Table(Table),
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    r#type: Option<String>,
    values: Option<Vec<String>>,
    under: Option<String>,
    pattern: Option<String>,
    max: Option<usize>,
    description: Option<String>,
    default: Option<Value>,
}

impl Default for Argument {
    fn default() -> Self {
        Self { kind: Kind::Word, longest: USUAL_LONGEST, description: None, default: None }
    }
}

impl Argument {
    /// As a word of a command. Only a list or a pattern takes what a program would read as an option.
    pub fn takes(&self, value: &str) -> bool {
        let is_operand = !value.is_empty() && !value.starts_with(['-', '+', '@']);
        self.takes_as_data(value)
            && (is_operand || matches!(self.kind, Kind::OneOf(_) | Kind::Pattern(_)))
    }

    pub fn takes_as_data(&self, value: &str) -> bool {
        let all = |test: fn(char) -> bool| !value.is_empty() && value.chars().all(test);
        value.chars().count() <= self.longest
            && match &self.kind {
                Kind::Word => {
                    value != ".."
                        && !value.starts_with(['-', '+', '@'])
                        && all(|it| it.is_ascii_alphanumeric() || "_.@:+,-".contains(it))
                }
                Kind::Number => all(|it| it.is_ascii_digit()),
                Kind::Boolean => value == "true" || value == "false",
                Kind::Text => true,
                Kind::OneOf(values) => values.iter().any(|known| known == value),
                Kind::Under(folder) => value.strip_prefix(folder).is_some_and(|rest| {
                    (rest.is_empty() || rest.starts_with('/'))
                        && rest.split('/').all(|part| part != "..")
                }),
                Kind::Pattern(pattern) => pattern.is_match(value),
            }
    }

    /// The text of a JSON value of this type.
    pub fn text_of(&self, value: &Value) -> Option<String> {
        let text = match (&self.kind, value) {
            (Kind::Number, Value::Number(_)) | (Kind::Boolean, Value::Bool(_)) => value.to_string(),
            (Kind::Number | Kind::Boolean, _) => return None,
            _ => value.as_str()?.to_owned(),
        };
        self.takes_as_data(&text).then_some(text)
    }

    pub fn schema(&self) -> Value {
        let text = |pattern: &str| json!({ "type": "string", "maxLength": self.longest, "pattern": pattern });
        let mut schema = match &self.kind {
            Kind::Word => text(WORD),
            Kind::Number => json!({ "type": "integer", "minimum": 0 }),
            Kind::Boolean => json!({ "type": "boolean" }),
            Kind::Text => json!({ "type": "string", "maxLength": self.longest }),
            Kind::OneOf(values) => json!({ "type": "string", "enum": values }),
            Kind::Under(folder) => text(&format!("^{}(/|$)", folder.replace('.', "\\."))),
            Kind::Pattern(pattern) => text(pattern.as_str()),
        };
        let notes = [
            ("description", self.description.clone().map(Value::from)),
            ("default", self.default.clone()),
        ];
        let notes = notes.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
        schema.as_object_mut().into_iter().for_each(|schema| schema.extend(notes.clone()));
        schema
    }
}

impl TryFrom<Written> for Argument {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let table = match written {
            Written::Named(name) => Table { r#type: Some(name), ..Table::default() },
            Written::OneOf(values) => Table { values: Some(values), ..Table::default() },
            Written::Table(table) => table,
        };
        let name = table.r#type.map(|name| name.trim().to_lowercase());
        let kind = match (name.as_deref(), table.values, table.under, table.pattern) {
            (Some("word") | None, None, None, None) => Kind::Word,
            (Some("number"), None, None, None) => Kind::Number,
            (Some("boolean"), None, None, None) => Kind::Boolean,
            (Some("text"), None, None, None) => Kind::Text,
            (None, Some(values), None, None) if !values.is_empty() => Kind::OneOf(values),
            (None, None, Some(folder), None) => Kind::Under(folder.trim_end_matches('/').to_owned()),
            // By itself first, so that a stray `)` cannot close the group around it.
            (None, None, None, Some(pattern)) => Regex::new(&pattern)
                .and_then(|_| Regex::new(&format!("^(?:{pattern})$")))
                .map(Kind::Pattern)
                .map_err(|error| error.to_string())?,
            _ => return Err("a type is `word`, `number`, `boolean` or `text`, or else one of `values`, `under` and `pattern`".into()),
        };
        let Table { max, description, default, .. } = table;
        let made = Self { kind, longest: max.unwrap_or(USUAL_LONGEST), description, default };
        if made.default.as_ref().is_some_and(|value| made.text_of(value).is_none()) {
            return Err("the `default` is not of this type".into());
        }
        Ok(made)
    }
}
