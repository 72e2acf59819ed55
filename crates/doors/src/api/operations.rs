//! Routes and checks each request by the very description that clients are given.

use std::sync::LazyLock;

use bytes::Bytes;
use http::{StatusCode, request::Parts};
use jsonschema::Validator;
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value, json};

use super::Problem;

pub const DESCRIPTION: &str = include_str!("openapi.json");

#[expect(clippy::expect_used, reason = "built-in data, which every test of the API loads")]
static OPERATIONS: LazyLock<Vec<Operation>> = LazyLock::new(|| {
    let description: Value = serde_json::from_str(DESCRIPTION).expect("valid JSON");
    let validator = |schema: &Value| jsonschema::validator_for(schema).expect("a valid schema");
    let mut operations = Vec::new();
    for (path, methods) in fields(&description["paths"]) {
        for (method, about) in fields(methods) {
            let parameters = about["parameters"].as_array().into_iter().flatten();
            let schemas =
                Map::from_iter(parameters.filter_map(|it| {
                    Some((it["name"].as_str()?.to_owned(), it["schema"].clone()))
                }));
            operations.push(Operation {
                method: method.to_uppercase(),
                path: path.clone(),
                parameters: validator(
                    &json!({ "properties": schemas, "additionalProperties": false }),
                ),
                body: about.pointer("/requestBody/content/application~1json/schema").map(validator),
                schemas,
                about: about.clone(),
            });
        }
    }
    operations
});

pub struct Operation {
    method: String,
    path: String,
    about: Value,
    schemas: Map<String, Value>,
    parameters: Validator,
    body: Option<Validator>,
}

/// The parameters and the body's fields together, all as their schemas say.
pub struct Given(pub Value);

impl Operation {
    pub fn find(head: &Parts) -> Result<&'static Self, Problem> {
        let here =
            Vec::from_iter(OPERATIONS.iter().filter(|it| it.parts_of(head.uri.path()).is_some()));
        match here.iter().find(|it| it.method == head.method.as_str()) {
            Some(operation) => Ok(operation),
            None if here.is_empty() => {
                Err(Problem::missing("there is no such path; see /openapi.json"))
            }
            None => Err(Problem::wrong_method(
                Vec::from_iter(here.iter().map(|it| &*it.method)).join(", "),
            )),
        }
    }

    pub fn name(&self) -> &str {
        self.about["operationId"].as_str().unwrap_or_default()
    }

    pub fn is_public(&self) -> bool {
        self.about["security"] == json!([])
    }

    pub fn check_holder(&self, is_session: bool) -> Result<(), Problem> {
        let (scheme, why) = match is_session {
            true => ("session", "a session's token cannot do this; only the user's own can"),
            false => ("user", "this takes a session's token; open one with POST /v1/sessions"),
        };
        let serves = self.about["security"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|it| it.get(scheme).is_some());
        serves.then_some(()).ok_or_else(|| Problem::new(StatusCode::FORBIDDEN, "wrong-token", why))
    }

    pub fn success(&self) -> StatusCode {
        fields(&self.about["responses"])
            .filter_map(|(status, _)| status.parse().ok())
            .min()
            .unwrap_or(StatusCode::OK)
    }

    /// An error names the place, and never quotes what was there.
    pub fn read(&self, head: &Parts, body: Bytes) -> Result<Given, Problem> {
        let check = |validator: &Validator, what: &str, value: &Value| {
            validator.validate(value).map_err(|error| {
                Problem::unreadable(format!("{what}{}: {}", error.instance_path(), error.masked()))
            })
        };
        let query =
            form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned();
        let mut given = json!({});
        for (name, text) in self.parts_of(head.uri.path()).into_iter().flatten().chain(query) {
            let is_number =
                self.schemas.get(&name).is_some_and(|schema| schema["type"] == "integer");
            let value =
                text.parse::<u64>().ok().filter(|_| is_number).map_or(text.into(), Value::from);
            if !std::mem::replace(&mut given[&name], value).is_null() {
                return Err(Problem::unreadable("a parameter is given twice"));
            }
        }
        check(&self.parameters, "parameters", &given)?;
        if let Some(validator) = &self.body {
            let mut body = esclusa_gate::strict_json(&body).map_err(Problem::unreadable)?;
            check(validator, "body", &body)?;
            body.as_object_mut()
                .into_iter()
                .flatten()
                .for_each(|(name, value)| given[name] = value.take());
        }
        Ok(Given(given))
    }

    fn parts_of(&self, path: &str) -> Option<Vec<(String, String)>> {
        let (mut given, mut parts) = (path.split('/'), Vec::new());
        for wanted in self.path.split('/') {
            let part = given.next()?;
            match wanted.strip_prefix('{').and_then(|name| name.strip_suffix('}')) {
                Some(name) => {
                    parts.push((name.into(), percent_decode_str(part).decode_utf8_lossy().into()))
                }
                None if wanted == part => {}
                None => return None,
            }
        }
        given.next().is_none().then_some(parts)
    }
}

impl Given {
    pub fn text(&self, name: &str) -> &str {
        self.0[name].as_str().unwrap_or_default()
    }

    pub fn take<T: serde::de::DeserializeOwned + Default>(&mut self, name: &str) -> T {
        serde_json::from_value(self.0[name].take()).unwrap_or_default()
    }
}

fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}
