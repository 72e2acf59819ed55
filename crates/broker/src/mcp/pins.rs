//! Tool definitions are pinned when first seen. One that changes asks until a person accepts it.

use std::{collections::BTreeMap, sync::Arc};

use esclusa_gate::{Objection, policy::with_tool};
use esclusa_protocol::{
    Class, Code, ToolReview,
    control::{PolicySource, Reply},
    record::Event,
};
use futures_util::TryStreamExt;
use http::Response;
use imara_diff::{Algorithm, BasicLineDiffPrinter, Diff, InternedInput, UnifiedDiffConfig};
use rmcp::model::{Tool, ToolAnnotations};
use serde_json::Value;

use crate::events::{events, has_events};
use crate::{
    Broker, Session, Stream,
    admin::Epoch,
    body::{LARGEST_HELD, MEMORY, hold, whole},
    invalid,
    rules::{POLICY, document, set_document},
};

const MOST_TOOLS: usize = 4000;
const LARGEST_PINS: usize = 8 << 20;

type Pins = BTreeMap<String, Value>;

/// A definition that one session has seen, and that differs from its pin.
#[derive(Clone, PartialEq)]
pub struct Changed {
    pub definition: Value,
    pub diff: String,
}

fn document_of(server: &str) -> String {
    format!("mcp-tools/{server}")
}

fn definition(tool: &Tool) -> Value {
    let mut definition = serde_json::to_value(tool).unwrap_or_default();
    definition.sort_all_objects();
    definition
}

fn diff(before: &Value, after: &Value) -> String {
    let [before, after] = [before, after].map(|value| format!("{value:#}\n"));
    let input = InternedInput::new(&*before, &*after);
    let diff = Diff::compute(Algorithm::Histogram, &input);
    diff.unified_diff(&BasicLineDiffPrinter(&input.interner), UnifiedDiffConfig::default(), &input)
        .to_string()
}

impl Broker {
    fn pins(&self, server: &str) -> Reply<Pins> {
        self.with_vault(|vault| document(vault, &document_of(server)))
    }

    pub(crate) fn pin_tools(&self, server: &str, fresh: Pins) -> Reply<()> {
        self.with_vault(|vault| {
            let mut pins: Pins = document(vault, &document_of(server))?;
            let event = Event::ToolsPinned {
                server: server.to_owned(),
                tools: fresh.keys().cloned().collect(),
            };
            pins.extend(fresh.clone());
            if pins.len() > MOST_TOOLS
                || serde_json::to_vec(&pins).map_err(invalid)?.len() > LARGEST_PINS
            {
                return Err(invalid(format!(
                    "{server} has shown over 4,000 tools, or 8 MiB of them"
                )));
            }
            self.journal()?.commit(event)?;
            set_document(vault, &document_of(server), &pins)
        })?;
        for session in self.sessions() {
            let is_accepted = |tool: &String, it: &Changed| fresh.get(tool) == Some(&it.definition);
            session
                .changed_tools
                .lock()
                .retain(|(its, tool), it| its != server || !is_accepted(tool, it));
        }
        Ok(())
    }

    /// Pins the definitions that a person saw, and gives each tool any class that they chose.
    pub fn confirm_tools(&self, server: &str, tools: Vec<(Value, Option<Class>)>) -> Reply<()> {
        let name = |definition: &Value| definition["name"].as_str().unwrap_or_default().to_owned();
        self.change(Epoch::Next, |vault| {
            let mut source: PolicySource = document(vault, POLICY)?;
            for (tool, class) in tools.iter().filter_map(|(it, class)| Some((name(it), (*class)?)))
            {
                let unfit = || {
                    invalid("the policy's layout leaves no place for these lines; add them by hand")
                };
                source.text = with_tool(&source.text, server, &tool, class).ok_or_else(unfit)?;
            }
            self.store_policy(vault, &source)
        })?;
        self.pin_tools(server, tools.into_iter().map(|(it, _)| (name(&it), it)).collect())
    }
}

impl Session {
    /// What a server last offered, for when it cannot be asked.
    pub fn pinned_tools(&self, server: &str) -> Vec<Tool> {
        self.broker
            .pins(server)
            .unwrap_or_default()
            .into_values()
            .flat_map(serde_json::from_value)
            .collect()
    }

    pub(crate) fn compare_tools(&self, server: &str, tools: &[Tool]) -> Result<(), Objection> {
        let unpinned = |why: &dyn std::fmt::Display| {
            Objection::new(Code::UnreadableReply, format!("its tools cannot be pinned: {why}"))
        };
        let pins = self.broker.pins(server).map_err(|why| unpinned(&why))?;
        let mut shown: Pins =
            tools.iter().map(|tool| (tool.name.to_string(), definition(tool))).collect();
        if shown.len() < tools.len() {
            return Err(unpinned(&"two have one name"));
        }
        let fresh: Pins = shown.extract_if(.., |name, _| !pins.contains_key(name)).collect();
        let (mut changed, mut news) = (self.changed_tools.lock(), Vec::new());
        // A change that was shown stays one even if it is taken back, since the agent has read it.
        for (name, definition) in shown.into_iter().filter(|(name, it)| pins[name] != *it) {
            let now = Changed { diff: diff(&pins[&name], &definition), definition };
            news.extend(
                (changed.insert((server.to_owned(), name.clone()), now.clone()) != Some(now))
                    .then_some(name),
            );
        }
        drop(changed);
        if !news.is_empty() {
            self.journal.note(Event::ToolsChanged { server: server.to_owned(), tools: news });
            self.broker.sessions().iter().for_each(|session| session.lapse(server));
        }
        if fresh.is_empty() {
            Ok(())
        } else {
            self.broker.pin_tools(server, fresh).map_err(|why| unpinned(&why))
        }
    }

    pub fn review_tools(&self, server: &str, tools: &[Tool]) -> Vec<ToolReview> {
        let (rules, changed) = (self.broker.rules(), self.changed_tools.lock());
        let review = |tool: &Tool| ToolReview {
            name: tool.name.to_string(),
            description: tool.description.as_deref().unwrap_or_default().to_owned(),
            class: rules.policy.mcp_server(server).and_then(|server| server.class_of(&tool.name)),
            suggested: tool.annotations.as_ref().and_then(suggestion),
            diff: changed
                .get(&(server.to_owned(), tool.name.to_string()))
                .map(|it| it.diff.clone()),
            warning: esclusa_content::scan::scan(&definition(tool).to_string())
                .best()
                .map(|it| it.why.clone()),
            definition: definition(tool),
        };
        tools.iter().map(review).collect()
    }
}

/// Where a server is silent, MCP takes a tool to destroy things and to reach the outside world.
fn suggestion(hints: &ToolAnnotations) -> Option<Class> {
    match (hints.read_only_hint, hints.destructive_hint, hints.open_world_hint) {
        (Some(true), ..) => Some(Class::PrivateRead),
        (None, None, _) => None,
        (_, Some(false), Some(false)) => Some(Class::Mutate),
        (_, Some(false), _) => Some(Class::Disclose),
        _ => Some(Class::Irreversible),
    }
}

/// For a list that an agent asked for by itself, through the proxy.
pub async fn learn_from_reply(
    reply: Response<Stream>,
    server: &str,
    session: &Arc<Session>,
) -> Result<Response<Stream>, Objection> {
    let unreadable = || {
        Objection::new(
            Code::UnreadableReply,
            "the list of tools cannot be read, so it cannot be pinned",
        )
    };
    let (head, mut body) = reply.into_parts();
    let bytes = hold(&mut body, LARGEST_HELD, session.memory.open(MEMORY)).await?;
    let texts: Vec<String> = match has_events(&head.headers) {
        true => events(whole(bytes.clone()))
            .map_ok(|event| event.data.unwrap_or_default())
            .try_collect()
            .await
            .map_err(|_| unreadable())?,
        false => vec![String::from_utf8_lossy(&bytes).into_owned()],
    };
    for text in texts.iter().filter(|text| head.status.is_success() && !text.trim().is_empty()) {
        let mut message: Value =
            serde_json::from_str(text).ok().filter(Value::is_object).ok_or_else(unreadable)?;
        if let Some(result) = message.get_mut("result") {
            let tools = result
                .get_mut("tools")
                .and_then(|tools| serde_json::from_value::<Vec<Tool>>(tools.take()).ok());
            session.compare_tools(server, &tools.ok_or_else(unreadable)?)?;
        }
    }
    Ok(Response::from_parts(head, whole(bytes)))
}
