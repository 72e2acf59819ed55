//! What a plan can do: call tools, extract and print.

use std::{
    collections::BTreeMap,
    io::{BufReader, Write},
    net::Shutdown,
};

use anyhow::{Context, Result, anyhow, ensure};
use esclusa_content::{
    reveal::{Format, reveal},
    sanitize::Sanitizer,
};
use esclusa_plan::{Host, Label, Why};
use esclusa_protocol::{
    Code, Refusal,
    inside::{self as wire, Call, LABEL, Labelled},
};
use serde_json::{Map, Value, json};

use super::gateway::Gateway;
use crate::{inside, output::Report};

const LONGEST_DETAIL: usize = 500;

pub struct Tools {
    gateway: Gateway,
    report: Report,
    /// Their definitions, by the names that a plan uses.
    pub all: BTreeMap<String, Value>,
    /// Of every result so far.
    pub read: Label,
    pub may_have_written: bool,
    /// Why no other plan is to be tried. A stranger may have written it, so it is for the person alone.
    pub stopped: Option<String>,
}

impl Tools {
    pub fn new(mut gateway: Gateway, report: Report) -> Result<Self> {
        let mut all = BTreeMap::new();
        for tool in gateway.tools()? {
            let mut name = tool["name"].as_str().unwrap_or_default().replace(['-', '.'], "_");
            while all.contains_key(&name) || name.starts_with(|it: char| it.is_ascii_digit()) {
                name.insert(0, '_');
            }
            all.insert(name, tool);
        }
        let (read, may_have_written, stopped) = Default::default();
        Ok(Self { gateway, report, all, read, may_have_written, stopped })
    }

    fn or_stop<T>(&mut self, outcome: Result<T>, why: Why) -> Result<T, Why> {
        outcome.map_err(|error| {
            self.stopped =
                Some(harmless(&format!("{error:#}")).chars().take(LONGEST_DETAIL).collect());
            why
        })
    }

    fn result_of(&mut self, tool: &str, arguments: Value, label: &Label) -> Result<(Value, Label)> {
        let name = self.all.get(tool).and_then(|it| it["name"].as_str()).unwrap_or_default();
        let label =
            wire::Label { sources: label.sources().clone(), readers: label.readers().cloned() };
        let had_written = std::mem::replace(&mut self.may_have_written, true);
        let mut result = self.gateway.call(name, arguments, label)?;
        let structured = result["structuredContent"].take();
        let Ok(Labelled { label, only_read }) =
            serde_json::from_value(result["_meta"][LABEL].clone())
        else {
            return Err(refused(serde_json::from_value(structured)?));
        };
        self.may_have_written = had_written || !only_read;
        let label = Label::new(label.sources, label.readers);
        self.read.join(&label);
        let parts = result["content"].as_array().into_iter().flatten();
        let text = Vec::from_iter(parts.filter_map(|it| it["text"].as_str())).join("\n");
        ensure!(result["isError"] != true, "{text}");
        let parsed = || {
            serde_json::from_str(&text).ok().filter(|it: &Value| it.is_object() || it.is_array())
        };
        let value = Some(structured).filter(|it| !it.is_null()).or_else(parsed);
        Ok((value.unwrap_or_else(|| text.into()), label))
    }
}

impl Host for Tools {
    fn call(
        &mut self,
        tool: &str,
        arguments: Map<String, Value>,
        label: &Label,
    ) -> Result<(Value, Label), Why> {
        let outcome = self.result_of(tool, arguments.into(), label);
        self.or_stop(outcome, "a call failed or was refused")
    }

    fn extract(&mut self, value: Value, schema: Value, instructions: &str) -> Result<Value, Why> {
        let outcome = match extract(value, schema, instructions) {
            Ok(Err(Refusal { code: Code::InvalidArguments, .. })) => {
                return Err(
                    "a schema is an object, whose strings need maxLength or enum, and whose arrays need items and maxItems",
                );
            }
            outcome => outcome.and_then(|answer| answer.map_err(refused)),
        };
        self.or_stop(outcome, "an extraction failed")
    }

    fn show(&mut self, text: &str, label: &Label) -> Result<(), Why> {
        let text = harmless(text);
        let shown = json!({ "text": text, "sources": label.sources() });
        let outcome =
            self.report.print(&shown, text.strip_suffix('\n').unwrap_or(&text).split('\n'));
        self.or_stop(outcome, "the text could not be printed")
    }
}

fn harmless(text: &str) -> String {
    Sanitizer::default().markdown(text).text
}

fn refused(Refusal { code, reason, next, .. }: Refusal) -> anyhow::Error {
    anyhow!("{code}: {reason}. {next}")
}

fn extract(mut value: Value, schema: Value, instructions: &str) -> Result<Result<Value, Refusal>> {
    keep_visible(&mut value)?;
    let document = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let (instructions, name) = (instructions.into(), "document.txt".into());
    let mut socket = inside::call(&Call::Extract { schema, instructions, name })?;
    socket.write_all(document.as_bytes()).and_then(|()| socket.shutdown(Shutdown::Write))?;
    Ok(serde_json::from_reader(BufReader::new(socket))?)
}

/// A page or a mail may be any one field of a result.
fn keep_visible(value: &mut Value) -> Result<()> {
    match value {
        Value::String(text) => {
            let format = Format::from_media_type("; charset=utf-8");
            let revealed = reveal(text.replace('\0', "").as_bytes(), format);
            *text = revealed.context("a document cannot be read")?.visible;
            Ok(())
        }
        Value::Array(items) => items.iter_mut().try_for_each(keep_visible),
        Value::Object(fields) => fields.values_mut().try_for_each(keep_visible),
        _ => Ok(()),
    }
}
