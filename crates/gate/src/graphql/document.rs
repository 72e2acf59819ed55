//! A GraphQL request as the fields that it selects, with its fragments and variables filled in.

use std::collections::HashMap;

use apollo_parser::{
    Parser,
    cst::{self, CstNode, Definition, Selection},
};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::json;

const DEEPEST: usize = 100;
const MOST_TOKENS: usize = 100_000;
/// Fragments and variables can be used many times over, so what they come to is bounded too.
const MOST_PARTS: usize = 200_000;
const BYTES_IN_A_PART: usize = 512;

/// Any other key, such as the hash of a stored query, could name another document.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Call {
    query: String,
    #[serde(default)]
    variables: Value,
    #[serde(default, rename = "operationName")]
    operation_name: Option<String>,
}

pub struct Operation {
    pub mutates: bool,
    /// Which call of a batch it is in, if that call runs it.
    pub runs_in: Option<usize>,
    pub fields: Vec<Field>,
}

pub struct Field {
    /// What the reply calls it: its alias, or else its name.
    pub key: String,
    pub name: String,
    pub arguments: Value,
    pub fields: Vec<Field>,
}

struct Expansion<'a> {
    fragments: &'a HashMap<String, cst::SelectionSet>,
    given: &'a Map<String, Value>,
    defaults: HashMap<String, Option<Value>>,
    left: &'a mut usize,
}

/// Every operation of every call, picked or not. `None` unless all of it is plain.
pub fn operations(body: &[u8]) -> Option<Vec<Operation>> {
    if json::has_too_many_parts(body) {
        return None;
    }
    let calls: Vec<Call> = match body.trim_ascii_start().first()? {
        b'[' => serde_json::from_slice(body).ok()?,
        _ => vec![serde_json::from_slice(body).ok()?],
    };
    let (mut all, mut left) = (Vec::new(), MOST_PARTS);
    for (number, call) in calls.into_iter().enumerate() {
        all.extend(call.read(number, &mut left)?);
    }
    (!all.is_empty()).then_some(all)
}

impl Call {
    fn read(self, number: usize, left: &mut usize) -> Option<Vec<Operation>> {
        let given = match self.variables {
            Value::Null => Map::new(),
            Value::Object(given) => given,
            Value::String(text) if text.trim().is_empty() => Map::new(),
            Value::String(text) if json::ambiguity(text.as_bytes()).is_none() => {
                serde_json::from_str::<Option<_>>(&text).ok()?.unwrap_or_default()
            }
            _ => return None,
        };
        let tree =
            Parser::new(&self.query).recursion_limit(DEEPEST).token_limit(MOST_TOKENS).parse();
        *left = left.checked_sub(tree.token_limit().high / 4)?;
        if tree.errors().len() > 0 {
            return None;
        }
        let (mut fragments, mut written) = (HashMap::new(), Vec::new());
        for definition in tree.document().definitions() {
            match definition {
                Definition::OperationDefinition(operation) => written.push(operation),
                Definition::FragmentDefinition(it) => {
                    let name = text(it.fragment_name()?.name())?;
                    fragments.insert(name, it.selection_set()?).is_none().then_some(())?;
                }
                _ => return None,
            }
        }
        let wanted = self.operation_name.filter(|name| !name.is_empty());
        let is_picked =
            |it: &&cst::OperationDefinition| wanted.is_none() || text(it.name()) == wanted;
        let is_clear = written.iter().filter(is_picked).count() == 1;
        let read = |operation: &cst::OperationDefinition| {
            let mutates = match operation.operation_type() {
                Some(kind) if kind.query_token().is_none() => {
                    kind.mutation_token().map(|_| true)?
                }
                _ => false,
            };
            let defaults = HashMap::new();
            let mut expansion = Expansion { fragments: &fragments, given: &given, defaults, left };
            expansion.declare(operation)?;
            let mut fields = Vec::new();
            expansion.select(&operation.selection_set()?, DEEPEST, &mut fields)?;
            let runs_in = (is_clear && is_picked(&operation)).then_some(number);
            Some(Operation { mutates, runs_in, fields })
        };
        written.iter().map(read).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())
    }
}

impl Expansion<'_> {
    fn declare(&mut self, operation: &cst::OperationDefinition) -> Option<()> {
        for it in operation.variable_definitions().iter().flat_map(|it| it.variable_definitions()) {
            let default = match it.default_value() {
                Some(default) => self.value(default.value()?)?,
                None => None,
            };
            self.defaults.insert(text(it.variable()?.name())?, default).is_none().then_some(())?;
        }
        Some(())
    }

    /// A field that a directive may skip counts all the same.
    fn select(
        &mut self,
        set: &cst::SelectionSet,
        depth: usize,
        out: &mut Vec<Field>,
    ) -> Option<()> {
        let depth = depth.checked_sub(1)?;
        for selection in set.selections() {
            self.spend(1)?;
            match selection {
                Selection::Field(field) => {
                    let (name, mut fields) = (text(field.name())?, Vec::new());
                    let key = field.alias().map_or(Some(name.clone()), |it| text(it.name()))?;
                    self.spend((key.len() + name.len()) / 64)?;
                    let given = field.arguments().into_iter().flat_map(|it| it.arguments());
                    let arguments = self.table(given.map(|it| (it.name(), it.value())))?;
                    if let Some(inner) = field.selection_set() {
                        self.select(&inner, depth, &mut fields)?;
                    }
                    out.push(Field { key, name, arguments, fields });
                }
                Selection::InlineFragment(it) => self.select(&it.selection_set()?, depth, out)?,
                Selection::FragmentSpread(it) => self.select(
                    self.fragments.get(&text(it.fragment_name()?.name())?)?,
                    depth,
                    out,
                )?,
            }
        }
        Some(())
    }

    fn table(
        &mut self,
        entries: impl Iterator<Item = (Option<cst::Name>, Option<cst::Value>)>,
    ) -> Option<Value> {
        let (mut table, mut seen) = (Map::new(), std::collections::HashSet::new());
        for (name, value) in entries {
            let name = text(name)?;
            self.spend(name.len() / 64)?;
            seen.insert(name.clone()).then_some(())?;
            table.extend(self.value(value?)?.map(|value| (name, value)));
        }
        Some(table.into())
    }

    /// `Some(None)` for a variable that has no value.
    fn value(&mut self, value: cst::Value) -> Option<Option<Value>> {
        let value = match value {
            cst::Value::Variable(variable) => {
                let name = text(variable.name())?;
                let default = self.defaults.get(&name).and_then(Option::as_ref);
                self.given.get(&name).or(default).cloned()
            }
            cst::Value::ListValue(list) => {
                self.spend(1)?;
                let items = list.values().map(|it| Some(self.value(it)?.unwrap_or_default()));
                return Some(Some(Value::Array(items.collect::<Option<_>>()?)));
            }
            cst::Value::ObjectValue(it) => {
                self.spend(1)?;
                return self.table(it.object_fields().map(|it| (it.name(), it.value()))).map(Some);
            }
            cst::Value::EnumValue(word) => Some(text(word.name())?.into()),
            plain => {
                let token = plain.syntax().first_token()?;
                Some(match token.text().strip_prefix("\"\"\"") {
                    Some(block) => block.strip_suffix("\"\"\"")?.into(),
                    None => serde_json::from_str(&token.text().replace('\t', "\\t")).ok()?,
                })
            }
        };
        self.spend(value.as_ref().map_or(1, parts))?;
        Some(value)
    }

    fn spend(&mut self, parts: usize) -> Option<()> {
        *self.left = self.left.checked_sub(parts)?;
        Some(())
    }
}

fn parts(value: &Value) -> usize {
    1 + match value {
        Value::String(text) => text.len() / BYTES_IN_A_PART,
        Value::Array(items) => items.iter().map(parts).sum(),
        Value::Object(table) => table.iter().map(|(key, it)| key.len() / 64 + parts(it)).sum(),
        _ => 0,
    }
}

fn text(name: Option<cst::Name>) -> Option<String> {
    Some(name?.ident_token()?.text().to_owned())
}
