//! The type of an argument that an agent fills in.

use regex::Regex;
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Written")]
pub enum Argument {
    /// Letters, digits and `_.@:+,-`.
    #[default]
    Word,
    Number,
    Text,
    OneOf(Vec<String>),
    /// A path at or below this one.
    Under(String),
    Pattern(Regex),
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields)]
#[serde(
    expecting = "write \"word\", \"number\", \"text\", a list, { under = … } or { pattern = … }"
)]
enum Written {
    Named(String),
    OneOf(Vec<String>),
    Under { under: String },
    Pattern { pattern: String },
}

impl Argument {
    /// Only a list or a pattern can take what a program would read as an option.
    pub fn takes(&self, value: &str) -> bool {
        let is_operand = !value.is_empty() && !value.starts_with(['-', '+', '@']);
        match self {
            Self::Word => {
                is_operand
                    && value != ".."
                    && value.chars().all(|it| it.is_ascii_alphanumeric() || "_.@:+,-".contains(it))
            }
            Self::Number => is_operand && value.bytes().all(|byte| byte.is_ascii_digit()),
            Self::Text => is_operand,
            Self::OneOf(values) => values.iter().any(|known| known == value),
            Self::Under(folder) => value.strip_prefix(folder).is_some_and(|rest| {
                (rest.is_empty() || rest.starts_with('/'))
                    && !value.is_empty()
                    && rest.split('/').all(|part| part != "..")
            }),
            Self::Pattern(pattern) => pattern.is_match(value),
        }
    }
}

impl TryFrom<Written> for Argument {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        match written {
            Written::Named(name) => match &*name.trim().to_lowercase() {
                "word" => Ok(Self::Word),
                "number" => Ok(Self::Number),
                "text" => Ok(Self::Text),
                _ => Err(format!("{name:?} is not `word`, `number` or `text`")),
            },
            Written::OneOf(values) => Ok(Self::OneOf(values)),
            Written::Under { under } => Ok(Self::Under(under.trim_end_matches('/').to_owned())),
            // By itself first, so that a stray `)` cannot close the group around it.
            Written::Pattern { pattern } => Regex::new(&pattern)
                .and_then(|_| Regex::new(&format!("^(?:{pattern})$")))
                .map(Self::Pattern)
                .map_err(|error| error.to_string()),
        }
    }
}
