//! The part of JSON Schema in which every answer has a bounded size and a known shape.

use jsonschema::Validator;
use serde_json::Value;

const DEEPEST: usize = 8;
const LONGEST: usize = 64 << 10;
const KEYWORDS: [&str; 16] = [
    "$schema",
    "additionalProperties",
    "const",
    "description",
    "enum",
    "format",
    "items",
    "maxItems",
    "maxLength",
    "maximum",
    "minItems",
    "minLength",
    "minimum",
    "properties",
    "required",
    "title",
];

pub struct Schema {
    pub(crate) strict: Value,
    validator: Validator,
}

impl Schema {
    /// Objects are closed, whether or not it says so.
    pub fn new(mut schema: Value) -> Result<Self, String> {
        if schema["type"] != "object" || schema.to_string().len() > LONGEST {
            return Err("the schema must have \"type\": \"object\", and at most 64 KiB".into());
        }
        tighten(&mut schema, "the schema", 0)?;
        let validator = jsonschema::options().should_validate_formats(true).build(&schema);
        Ok(Self {
            validator: validator.map_err(|error| format!("the schema is not valid: {error}"))?,
            strict: schema,
        })
    }

    /// The error names a place in the schema, and so holds nothing of the answer.
    pub(crate) fn check(&self, answer: &Value) -> Result<(), String> {
        self.validator
            .validate(answer)
            .map_err(|error| format!("it broke the rule at {}", error.schema_path()))
    }

    /// Replaces each free text of a valid answer. A choice among the schema's own words stays.
    pub fn seal(&self, answer: &mut Value, keep: &mut impl FnMut(String) -> String) {
        seal(&self.strict, answer, keep);
    }
}

fn is_choice(schema: &Value) -> bool {
    schema.get("enum").or(schema.get("const")).is_some()
}

fn tighten(schema: &mut Value, place: &str, depth: usize) -> Result<(), String> {
    let fault = |what: &str| Err(format!("{place} {what}"));
    let is_choice = is_choice(schema);
    let Some(fields) = schema.as_object_mut().filter(|_| depth <= DEEPEST) else {
        return fault("must be an object, at most eight deep");
    };
    if let Some(other) =
        fields.keys().find(|key| *key != "type" && !KEYWORDS.contains(&key.as_str()))
    {
        return fault(&format!("has {other:?}, which is not taken; use types, enums and bounds"));
    }
    let kinds: Vec<Value> = match fields.get("type") {
        Some(Value::Array(kinds)) => kinds.clone(),
        None if !is_choice => return fault("needs a \"type\" or an \"enum\""),
        kind => kind.cloned().into_iter().collect(),
    };
    let may_be = |kind: &str| !is_choice && kinds.iter().any(|it| it == kind);
    if may_be("string") && !fields.contains_key("maxLength") {
        return fault("needs a \"maxLength\" or an \"enum\"");
    }
    if may_be("array") {
        let has_bound = fields.contains_key("maxItems");
        let Some(items) = fields.get_mut("items").filter(|_| has_bound) else {
            return fault("needs \"items\" and \"maxItems\"");
        };
        tighten(items, &format!("each item of {place}"), depth + 1)?;
    }
    if may_be("object") {
        if fields.insert("additionalProperties".into(), false.into()).is_some_and(|it| it != false)
        {
            return fault("may not have \"additionalProperties\"; name each property");
        }
        for (name, property) in
            fields.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten()
        {
            tighten(property, &format!("the property {name:?}"), depth + 1)?;
        }
    }
    Ok(())
}

fn seal(schema: &Value, value: &mut Value, keep: &mut impl FnMut(String) -> String) {
    match value {
        _ if is_choice(schema) => {}
        Value::String(text) => *text = keep(std::mem::take(text)),
        Value::Array(items) => items.iter_mut().for_each(|item| seal(&schema["items"], item, keep)),
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(name, it)| seal(&schema["properties"][name], it, keep))
        }
        _ => {}
    }
}
