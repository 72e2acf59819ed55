//! Named actions: one request or command of the policy's, with typed holes for an agent to fill.

use std::collections::BTreeMap;

use bytes::Bytes;
use esclusa_protocol::{Class, Code, Target};
use http::{HeaderName, Method, Request, header};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    Objection, Policy,
    argument::{Argument, Kind},
    policy::web_url,
    route::Effect,
    template::{fill, words},
};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NamedAction {
    #[serde(default)]
    pub description: String,
    class: String,
    target: Option<String>,
    #[serde(default)]
    params: BTreeMap<String, Argument>,
    http: Option<Http>,
    ssh: Option<Ssh>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Http {
    method: String,
    url: String,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    json: Option<Value>,
    form: Option<BTreeMap<String, String>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Ssh {
    host: String,
    command: String,
    stdin: Option<String>,
}

/// What the policy says of an action that was called by name.
#[derive(Clone, Debug)]
pub struct Named {
    pub name: String,
    pub class: Class,
    pub target: Target,
}

pub enum Expanded {
    Http(Request<Bytes>),
    Ssh { host: String, command: String, input: Bytes },
}

/// Each argument as it was given, and as text.
type Filled<'a> = BTreeMap<&'a str, (&'a Value, String)>;

impl NamedAction {
    pub fn class(&self) -> Class {
        Effect::of_a_call(&self.class).map_or(Class::Unknown, Effect::class)
    }

    pub(crate) fn request_line(&self) -> Option<String> {
        self.http.as_ref().map(|http| format!("{} {}", http.method, http.url))
    }

    pub fn schema(&self) -> Value {
        let properties: Map<_, _> =
            self.params.iter().map(|(name, it)| (name.clone(), it.schema())).collect();
        let required: Vec<_> =
            self.params.iter().filter(|(_, it)| it.default.is_none()).map(|it| it.0).collect();
        json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
    }

    pub fn usage(&self) -> String {
        let word = |(name, it): (&String, &Argument)| {
            let value =
                if let Kind::OneOf(values) = &it.kind { values.join("|") } else { "…".into() };
            if it.default.is_some() {
                format!("[{name}={value}]")
            } else {
                format!("{name}={value}")
            }
        };
        self.params.iter().map(word).collect::<Vec<_>>().join(" ")
    }

    /// An argument from a command line, in its parameter's type.
    pub fn typed(&self, name: &str, text: String) -> Value {
        let is_text = !self
            .params
            .get(name)
            .is_some_and(|it| matches!(it.kind, Kind::Number | Kind::Boolean));
        text.parse().ok().filter(|_| !is_text).unwrap_or(Value::String(text))
    }

    pub fn expand(
        &self,
        name: &str,
        arguments: &Map<String, Value>,
    ) -> Result<(Named, Expanded), Objection> {
        let invalid = |why| Objection::new(Code::InvalidArguments, why);
        if let Some(extra) = arguments.keys().find(|key| !self.params.contains_key(*key)) {
            return Err(invalid(format!(
                "{name} has no parameter {:?}",
                extra.chars().take(64).collect::<String>()
            )));
        }
        let filled = self.params.iter().map(|(key, kind)| {
            let value = arguments.get(key).or(kind.default.as_ref());
            let given = value.and_then(|value| Some((key.as_str(), (value, kind.text_of(value)?))));
            given.ok_or_else(|| invalid(format!("`{key}` must be given, as {}", kind.schema())))
        });
        let filled: Filled<'_> = filled.collect::<Result<_, _>>()?;
        let place = self.target.iter().map(|target| Ok(format!("/{}", plainly(target, &filled)?)));
        let place = place.collect::<Result<String, String>>().map_err(invalid)?;
        if crate::path::climbs(&place) {
            return Err(invalid("a target has no `..`".into()));
        }
        let named = Named {
            name: name.to_owned(),
            class: self.class(),
            target: Target::new("action", &format!("{name}{place}")),
        };
        Ok((named, self.build(&filled, &self.params).map_err(invalid)?))
    }

    fn build(
        &self,
        filled: &Filled<'_>,
        params: &BTreeMap<String, Argument>,
    ) -> Result<Expanded, String> {
        match (&self.http, &self.ssh) {
            (Some(http), None) => http.build(filled).map(Expanded::Http),
            (None, Some(ssh)) => ssh.build(filled, params),
            _ => Err("an action needs `http` or `ssh`, and not both".into()),
        }
    }

    /// Tries every template, so that a fault shows when the policy is applied.
    pub(crate) fn check(&self, policy: &Policy) -> Result<(), String> {
        if !matches!(Effect::of_a_call(&self.class)?, Effect::Class(_)) {
            return Err("an action takes a class of the ladder".into());
        }
        if let Some(ssh) = self.ssh.as_ref().filter(|ssh| policy.ssh_host(&ssh.host).is_none()) {
            return Err(format!("there is no [ssh.{}]; add one", ssh.host));
        }
        let sample = |text: &str| {
            self.params.keys().map(|key| (key.as_str(), (&Value::Null, text.to_owned()))).collect()
        };
        self.target.iter().try_for_each(|target| plainly(target, &sample("a")).map(drop))?;
        let site = |text| match self.build(&sample(text), &BTreeMap::new())? {
            Expanded::Http(request) => Ok::<_, String>(request.uri().authority().cloned()),
            Expanded::Ssh { .. } => Ok(None),
        };
        if site("1")? != site("2")? {
            return Err("a parameter cannot choose the host".into());
        }
        Ok(())
    }
}

impl Http {
    fn build(&self, filled: &Filled<'_>) -> Result<Request<Bytes>, String> {
        let escaped =
            |key: &str| Some(utf8_percent_encode(&filled.get(key)?.1, RESERVED).to_string());
        let (path, query) = self.url.split_at(self.url.find('?').unwrap_or(self.url.len()));
        // A server would drop such a segment, or climb out by it.
        let stays =
            |text: &str| !text.bytes().all(|byte| byte == b'.') && !crate::path::climbs(text);
        let segment =
            |key: &str| escaped(key).filter(|_| filled.get(key).is_some_and(|it| stays(&it.1)));
        let url = fill(path, segment).zip(fill(query, escaped)).ok_or(
            "the URL uses a parameter that is undeclared, empty, only dots or a path with `..`",
        )?;
        let method = Method::try_from(&*self.method.trim().to_uppercase())
            .map_err(|error| error.to_string())?;
        let mut request = Request::builder().method(method).uri(web_url(&(url.0 + &url.1))?.2);
        let (media_type, body) = match (&self.json, &self.form) {
            (None, None) => (None, String::new()),
            (Some(json), None) => (Some("application/json"), in_json(json, filled)?.to_string()),
            (None, Some(form)) => {
                let pairs = form.iter().map(|(key, text)| Ok((key, plainly(text, filled)?)));
                let pairs = pairs.collect::<Result<Vec<_>, String>>()?;
                (
                    Some("application/x-www-form-urlencoded"),
                    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish(),
                )
            }
            _ => return Err("a request has `json` or `form`, and not both".into()),
        };
        for (name, text) in &self.headers {
            request = request.header(
                HeaderName::try_from(name).map_err(|error| error.to_string())?,
                plainly(text, filled)?,
            );
        }
        if let Some(name) = media_type.filter(|_| {
            !request.headers_ref().is_some_and(|it| it.contains_key(header::CONTENT_TYPE))
        }) {
            request = request.header(header::CONTENT_TYPE, name);
        }
        request.body(body.into()).map_err(|_| "a header cannot hold that text".into())
    }
}

impl Ssh {
    /// Each word is quoted after it is filled, so the far shell sees the same words.
    fn build(
        &self,
        filled: &Filled<'_>,
        params: &BTreeMap<String, Argument>,
    ) -> Result<Expanded, String> {
        let given =
            words(&self.command.replace(['{', '}'], "_")).and_then(|_| shlex::split(&self.command));
        let given =
            given.filter(|words| words.first().is_some_and(|program| !program.contains('{')));
        let given = given.ok_or("`command` is one named program with plain words; put anything else in a script on the host")?;
        let as_word = |key: &str| {
            let text = &filled.get(key)?.1;
            // Shells differ on these even within quotes.
            let is_portable = !text.contains(|it: char| it.is_control() || it == '\\');
            (is_portable && params.get(key).is_none_or(|kind| kind.takes(text)))
                .then(|| text.clone())
        };
        let unfit = "the command uses a parameter that is undeclared, empty, begins like an option, or holds a backslash or control character";
        let words = given
            .iter()
            .map(|word| fill(word, as_word))
            .collect::<Option<Vec<_>>>()
            .ok_or(unfit)?;
        let command =
            shlex::try_join(words.iter().map(String::as_str)).map_err(|error| error.to_string())?;
        let input = self.stdin.as_ref().map(|text| plainly(text, filled)).transpose()?;
        Ok(Expanded::Ssh {
            host: self.host.clone(),
            command,
            input: input.unwrap_or_default().into(),
        })
    }
}

fn plainly(template: &str, filled: &Filled<'_>) -> Result<String, String> {
    let unknown = || format!("{template:?} uses a `{{name}}` that is not among `params`");
    fill(template, |key| Some(filled.get(key)?.1.clone())).ok_or_else(unknown)
}

/// A string that is just `{name}` takes that argument's own type.
fn in_json(template: &Value, filled: &Filled<'_>) -> Result<Value, String> {
    Ok(match template {
        Value::String(text) => {
            match text.strip_prefix('{').and_then(|key| filled.get(key.strip_suffix('}')?)) {
                Some((value, _)) => (*value).clone(),
                None => plainly(text, filled)?.into(),
            }
        }
        Value::Array(items) => {
            items.iter().map(|item| in_json(item, filled)).collect::<Result<_, _>>()?
        }
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, item)| Ok((key.clone(), in_json(item, filled)?)));
            Value::Object(fields.collect::<Result<_, String>>()?)
        }
        other => other.clone(),
    })
}
