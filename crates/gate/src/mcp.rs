//! What a request to an MCP server means, whichever door it came by.

use esclusa_protocol::{Class, Code, HttpRequest, McpRequest, Scheme, Target};
use http::{Method, header};
use serde_json::{Map, Value};

use crate::{
    Meaning, Message, Objection, Policy, Situation, UnlistedRoute, Use, Writers,
    inference::same_key,
    meaning::Owner,
    path,
    policy::{McpServer, Reached, web_url},
    route::Effect,
    uses,
};

/// The protocol's own upkeep, and what only reads.
const READS: [&str; 14] = [
    "initialize",
    "ping",
    "server/discover",
    "tools/list",
    "prompts/list",
    "prompts/get",
    "resources/list",
    "resources/templates/list",
    "resources/read",
    "resources/subscribe",
    "resources/unsubscribe",
    "subscriptions/listen",
    "completion/complete",
    "logging/setLevel",
];
const PLACE_WORDS: [&str; 5] = ["url", "uri", "link", "href", "endpoint"];
const NETWORK_SCHEMES: [&str; 7] = ["http:", "https:", "ws:", "wss:", "ftp:", "git://", "ssh://"];
const MOST_TARGETS: usize = 1000;

type Arguments = Map<String, Value>;

/// A request that an MCP server is to act on.
#[derive(Clone, Debug)]
pub struct McpUse {
    pub server: String,
    pub method: String,
    pub tool: Option<String>,
    /// The tool is not as it was pinned.
    pub has_changed: bool,
}

fn ambiguous(why: impl Into<String>) -> Objection {
    Objection::new(Code::AmbiguousRequest, why)
}

impl Meaning {
    pub(crate) fn read_mcp(
        &mut self,
        request: &McpRequest,
        policy: &Policy,
        situation: &Situation<'_>,
    ) -> Result<(), Objection> {
        let gone = || {
            Objection::new(
                Code::DeniedRoute,
                format!("the policy has no MCP server {}", request.server),
            )
        };
        let server = policy.mcp_server(&request.server).ok_or_else(gone)?;
        if let Reached::Http { authority, .. } = &server.reached {
            let credentials =
                policy.service_at(authority).into_iter().flat_map(|service| &service.credentials);
            let used = |it: &std::sync::Arc<crate::policy::Credential>| {
                Some(Use { place: uses::always(it.slots.first()?)?, credential: it.clone() })
            };
            self.uses = credentials.filter_map(used).collect();
        }
        let params = serde_json::from_slice(request.body.start())
            .map_err(|error| ambiguous(error.to_string()))?;
        self.read_call(server, &request.method, &params, situation)
    }

    /// For a request to a server's own URL.
    pub(crate) fn read_mcp_over_http(
        &mut self,
        request: &HttpRequest,
        server: &McpServer,
        situation: &Situation<'_>,
    ) -> Result<(), Objection> {
        let Reached::Http { url, .. } = &server.reached else { return Ok(()) };
        if url.query() != request.path.query()
            || request.websocket
            || request.headers.contains_key(header::CONTENT_ENCODING)
        {
            return Err(ambiguous("an MCP server is reached at its exact URL, with plain JSON"));
        }
        (self.class, self.targets, self.unlisted_route) =
            (Class::PrivateRead, vec![Target::new(&server.name, "/")], None);
        // The stream of the server's own messages, and the end of a session.
        let is_upkeep =
            matches!(request.method, Method::GET | Method::DELETE) && request.body.is_empty();
        if is_upkeep || situation.relays {
            return Ok(());
        }
        if request.method != Method::POST
            || request.media_type().as_deref() != Some("application/json")
        {
            return Err(ambiguous("an MCP message is a POST of application/json"));
        }
        let Message { method, params, .. } =
            Message::parse(request.body.start()).map_err(ambiguous)?;
        let (method, params) = (method.unwrap_or_default(), params.unwrap_or_default());
        let name =
            params.get("name").or(params.get("uri")).and_then(Value::as_str).unwrap_or_default();
        for (header, said) in [("mcp-method", &*method), ("mcp-name", name)] {
            // A name that is not ASCII is encoded there.
            let is_encoded = header == "mcp-name" && !said.is_ascii();
            if !is_encoded && request.headers.get_all(header).iter().any(|value| value != said) {
                return Err(ambiguous(format!("`{header}` and the body disagree")));
            }
        }
        self.read_call(server, &method, &params, situation)
    }

    fn read_call(
        &mut self,
        server: &McpServer,
        method: &str,
        params: &Arguments,
        situation: &Situation<'_>,
    ) -> Result<(), Objection> {
        let text = |key| params.get(key).and_then(Value::as_str);
        let tool = (method == "tools/call")
            .then(|| text("name").ok_or_else(|| ambiguous("the call names no tool")))
            .transpose()?;
        let has_changed = tool.is_some_and(|tool| (situation.has_changed)(&server.name, tool));
        self.mcp = Some(McpUse {
            server: server.name.clone(),
            method: method.into(),
            tool: tool.map(Into::into),
            has_changed,
        });
        (self.targets, self.writers) =
            (vec![Target::new(&server.name, tool.unwrap_or(method))], Writers::Anyone);
        let Some(tool) = tool else {
            let only_reads = method.is_empty()
                || method.starts_with("notifications/")
                || READS.contains(&method);
            self.class = if only_reads { Class::PrivateRead } else { Class::Unknown };
            let places =
                params.iter().filter(|(key, _)| same_key(key, "uri") || same_key(key, "arguments"));
            places.for_each(|(_, value)| self.read_destinations(false, value, situation));
            return Ok(());
        };
        let empty = Map::new();
        let arguments = match params.get("arguments") {
            None | Some(Value::Null) => &empty,
            Some(given) => {
                given.as_object().ok_or_else(|| ambiguous("a call's `arguments` are an object"))?
            }
        };
        self.read_tool(server, tool, arguments, situation)?;
        if has_changed {
            (self.class, self.unlisted_route) = (Class::Unknown, None);
            self.why = Some("the server has changed this tool; a yes also accepts the change");
        }
        Ok(())
    }

    fn read_tool(
        &mut self,
        server: &McpServer,
        name: &str,
        arguments: &Arguments,
        situation: &Situation<'_>,
    ) -> Result<(), Objection> {
        let Some(tool) = server.tools.get(name) else {
            self.class = Class::Unknown;
            self.unlisted_route = Some(UnlistedRoute {
                owner: Owner::Mcp(server.name.clone()),
                text: name.into(),
                operation: None,
            });
            return Ok(());
        };
        (self.class, self.writers) = (tool.effect.class(), tool.writers);
        match tool.effect {
            Effect::Class(_) => {}
            Effect::Mint => {
                return Err(Objection::new(
                    Code::MintsCredential,
                    "this tool would hand out a credential",
                ));
            }
            _ => return Err(Objection::new(Code::DeniedRoute, "the policy denies this tool")),
        }
        let mut values = Vec::new();
        for path in &tool.target {
            collect(arguments, path, &mut values)?;
        }
        if values.len() > MOST_TARGETS {
            return Err(Objection::new(Code::TooLarge, "the call has over 1,000 targets"));
        }
        if !self.class.is_read() && values.iter().any(|value| path::climbs(value)) {
            (self.class, self.why) =
                (Class::Unknown, Some("this target has a `..`, so it may lead anywhere"));
        }
        if !values.is_empty() {
            self.targets = values.iter().map(|value| Target::new(&server.name, value)).collect();
            self.targets.dedup();
        }
        if self.class.is_read() {
            self.read_fields(arguments, situation);
        }
        Ok(())
    }

    /// A read that names where to read needs that place in scope too.
    fn read_destinations(&mut self, is_place: bool, value: &Value, situation: &Situation<'_>) {
        match value {
            Value::Array(items) => {
                items.iter().for_each(|item| self.read_destinations(is_place, item, situation))
            }
            Value::Object(fields) => self.read_fields(fields, situation),
            Value::String(text) => self.read_destination(is_place, text.trim(), situation),
            _ => {}
        }
    }

    fn read_fields(&mut self, fields: &Arguments, situation: &Situation<'_>) {
        for (key, value) in fields {
            self.read_destination(false, key.trim(), situation);
            self.read_destinations(names_a_place(key), value, situation);
        }
    }

    fn read_destination(&mut self, is_place: bool, text: &str, situation: &Situation<'_>) {
        // A URL parser skips these, in the scheme too.
        let letters = text.chars().filter(|it| !it.is_control()).skip_while(|it| *it == ' ');
        let start = letters.take(8).collect::<String>().to_ascii_lowercase();
        let has_scheme = NETWORK_SCHEMES.iter().any(|scheme| start.starts_with(scheme));
        let is_local = start.starts_with("file:///") || start.starts_with("data:");
        if !(has_scheme || is_place) || text.is_empty() || is_local {
            return;
        }
        let is_whole = has_scheme || text.contains(":/");
        match web_url(&if is_whole { text.to_owned() } else { format!("https://{text}") }) {
            Ok(_)
                if crate::task::url(text).is_some_and(|url| situation.task_urls.contains(&url)) => {
            }
            Ok((_, authority, _)) if self.destinations.len() < MOST_TARGETS => {
                let site = Target::new("web", &authority.site(Scheme::Https).to_string());
                self.destinations
                    .extend(Some(site).filter(|site| !self.destinations.contains(site)));
            }
            _ => {
                (self.class, self.why) =
                    (Class::Unknown, Some("this read names a place that is no plain web address"))
            }
        }
    }
}

fn names_a_place(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    PLACE_WORDS.iter().any(|word| key.trim_end_matches('s').ends_with(word))
}

/// The values at `a.b`. Lists are entered on the way.
fn collect(object: &Arguments, path: &str, values: &mut Vec<String>) -> Result<(), Objection> {
    let (key, rest) =
        path.split_once('.').filter(|_| !object.contains_key(path)).unwrap_or((path, ""));
    if object.keys().any(|other| other != key && same_key(other, key)) {
        return Err(ambiguous(format!("a server could take another argument for `{key}`")));
    }
    let mut waiting: Vec<&Value> = object.get(key).into_iter().collect();
    while let Some(value) = waiting.pop() {
        match value {
            Value::Null => {}
            Value::Array(items) => waiting.extend(items.iter().rev()),
            Value::Object(inner) if !rest.is_empty() => collect(inner, rest, values)?,
            Value::String(text) => {
                values.extend(Some(text.clone()).filter(|text| !text.is_empty()))
            }
            other => values.push(other.to_string()),
        }
    }
    Ok(())
}
