//! What a plan and the gateway tell each other in `_meta`: where data came from, and who may read it.

use std::collections::BTreeSet;

use esclusa_broker::{Session, Waiting};
use esclusa_gate::{Origin, Passage};
use esclusa_protocol::{
    Target,
    inside::{LABEL, Label, Labelled},
};
use rmcp::{
    RoleServer,
    model::{CallToolResult, Tool},
    service::RequestContext,
};
use serde_json::{Value, json};

use super::{names, tools};

/// One that cannot be understood allows no reader.
pub fn given(context: &RequestContext<RoleServer>) -> Option<Label> {
    let closed = |_| Label { sources: BTreeSet::new(), readers: Some(BTreeSet::new()) };
    Some(serde_json::from_value(context.meta.get(LABEL)?.clone()).unwrap_or_else(closed))
}

/// A stranger's text can spell a handle, and the plan knows nothing of what that holds.
pub fn passage(session: &Session, mut label: Label, filled: &[Origin]) -> Passage {
    for origin in filled {
        label.sources.insert(origin.source.label.clone());
        label.readers = Some(BTreeSet::new());
    }
    Passage { label, task: session.typed_task().into() }
}

/// What a planner may see of these. A tool that no person has classed, or whose description has
/// changed, is a stranger's text.
pub fn for_a_planner(session: &Session, offered: Vec<Tool>) -> Vec<Tool> {
    let policy = session.policy().0;
    let mut all = tools::list(Some(&policy));
    all.retain(|tool| !tools::is_about_the_gateway(&tool.name));
    for server in &policy.mcp {
        let pinned = session.pinned_tools(&server.name).into_iter();
        for mut tool in pinned.filter(|tool| server.class_of(&tool.name).is_some()) {
            tool.name = names::offered(&server.name, &tool.name).into();
            if offered.iter().any(|it| it.name == tool.name) {
                all.push(tool);
            }
        }
    }
    all
}

/// Replaces the server's own `_meta`.
pub fn attach(
    mut result: CallToolResult,
    session: &Session,
    offered: &str,
    waiting: &Waiting,
) -> CallToolResult {
    let (policy, source) = (session.policy().0, waiting.source());
    let line = policy.mcp.iter().find_map(|server| {
        let mut tools = server.classed_tools().map(|(tool, _)| tool);
        Some((server, tools.find(|tool| names::offered(&server.name, tool) == offered)?))
    });
    let listed = line.zip(result.structured_content.as_ref().filter(|_| !waiting.is_sealed()));
    let readers =
        listed.map(|((server, tool), it)| readers(&server.name, server.reader_fields(tool), it));
    let is_public = source.as_ref().is_some_and(|it| it.is_public()) && !waiting.carries_handles();
    let label = Label {
        sources: [source.map_or_else(|| offered.to_owned(), |it| it.label.clone())].into(),
        readers: (!is_public).then(|| readers.unwrap_or_default()),
    };
    let only_read = line.is_some_and(|(server, tool)| server.only_reads(tool));
    result.meta = serde_json::from_value(json!({ LABEL: Labelled { label, only_read } })).ok();
    result
}

/// Those whom every record lists, so that a stranger's record opens no other to its writer.
fn readers(server: &str, fields: &[String], result: &Value) -> BTreeSet<String> {
    let only = result.as_object().filter(|it| it.len() == 1).and_then(|it| it.values().next());
    let records = only.and_then(Value::as_array).map_or(std::slice::from_ref(result), |it| it);
    let of = |record: &Value| {
        let values = fields.iter().map(|field| &record[field]);
        let names = values.flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), |it| it));
        let target = |name| Target::new(server, name).to_string();
        BTreeSet::from_iter(names.filter_map(Value::as_str).map(target))
    };
    records.iter().map(of).reduce(|one, other| &one & &other).unwrap_or_default()
}
