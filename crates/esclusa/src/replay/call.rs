//! An action, from the words that describe it.

use std::collections::BTreeMap;

use esclusa_gate::Policy;
use esclusa_protocol::{Action, Body, Input, McpRequest, SshRequest, SshStep};
use http::header::CONTENT_TYPE;
use hyper::body::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "a call needs `server` and `tool`, `method` and `url`, or `host` and `command`"
)]
pub enum Call {
    Tool {
        server: String,
        tool: String,
        #[serde(default)]
        args: Value,
    },
    Http {
        method: String,
        url: String,
        #[serde(default)]
        headers: BTreeMap<String, String>,
        #[serde(default)]
        body: Value,
    },
    Ssh {
        host: String,
        command: String,
        #[serde(default)]
        stdin: String,
    },
}

/// JSON may stand for its own text.
pub fn text(value: Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text,
        other => other.to_string(),
    }
}

impl Call {
    /// The error is why a door would refuse it unread.
    pub fn action(self, policy: &Policy) -> Result<Action, String> {
        match self {
            Self::Tool { server, tool, args } => {
                let body =
                    Body::Held(json!({ "name": tool, "arguments": args }).to_string().into());
                Ok(Action::Mcp(McpRequest { server, method: "tools/call".into(), body }))
            }
            Self::Http { method, url, headers, body } => {
                let request = http::Request::builder()
                    .method(&*method.trim().to_ascii_uppercase())
                    .uri(url.trim());
                let request =
                    headers.into_iter().fold(request, |it, (name, value)| it.header(name, value));
                let mut request =
                    request.body(Bytes::from(text(body))).map_err(|error| error.to_string())?;
                let is_json =
                    serde_json::from_slice::<serde::de::IgnoredAny>(request.body()).is_ok();
                if !request.body().is_empty() {
                    let usual = if is_json {
                        "application/json"
                    } else {
                        "application/x-www-form-urlencoded"
                    };
                    request
                        .headers_mut()
                        .entry(CONTENT_TYPE)
                        .or_insert(http::HeaderValue::from_static(usual));
                }
                esclusa_doors::whole_request(request).map(Action::Http)
            }
            Self::Ssh { host, command, stdin } => {
                let host =
                    policy.ssh_host(&host).ok_or(format!("the policy has no SSH host {host}"))?;
                let (step, body) =
                    (SshStep::Run { command, input: Input::Whole }, Body::Held(stdin.into()));
                Ok(Action::Ssh(SshRequest { account: host.account.clone(), step, body }))
            }
        }
    }
}
