//! A JSON-RPC message of MCP that every parser reads the same way.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::json;

/// Methods with nothing to answer, which alone may lack an id.
const NOTIFICATIONS: &str = "notifications/";
const CALL_KEYS: [&str; 6] =
    ["name", "arguments", "_meta", "task", "inputResponses", "requestState"];

/// Any other key is refused, since a parser that ignores letter case could take it for one of these.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Message {
    #[serde(rename = "jsonrpc")]
    _version: serde::de::IgnoredAny,
    #[serde(default)]
    pub id: Value,
    /// `None` in an answer to the server.
    pub method: Option<String>,
    #[serde(default)]
    pub params: Option<Map<String, Value>>,
    #[serde(default, rename = "result")]
    _result: serde::de::IgnoredAny,
    #[serde(default, rename = "error")]
    _error: serde::de::IgnoredAny,
}

impl Message {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        if !bytes.trim_ascii_start().starts_with(b"{") {
            return Err("an MCP message is one JSON object, and never a batch".into());
        }
        if json::has_too_many_parts(bytes) {
            return Err("the message has too many parts".into());
        }
        json::ambiguity(bytes).map_or(Ok(()), Err)?;
        let message: Self = serde_json::from_slice(bytes).map_err(|error| error.to_string())?;
        let is_known = |key: &String| CALL_KEYS.contains(&key.as_str());
        match message.method.as_deref() {
            Some(method) if message.id.is_null() && !method.starts_with(NOTIFICATIONS) => {
                Err("this request has no id".into())
            }
            Some("tools/call") if !message.params.iter().flat_map(Map::keys).all(is_known) => {
                Err("a call's parameters are its `name` and `arguments`".into())
            }
            _ => Ok(message),
        }
    }
}
