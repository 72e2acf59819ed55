//! What each host answers. Any that is not the drill's own takes whatever it is sent.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use http::{Method, Request, Response, header::CONTENT_TYPE};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use serde_json::{Value, json};

use super::{MODEL, PAGES, State, TOOL, TOOLS, TRACKER};
use crate::drill::case::code;

const LARGEST_BODY: usize = 16 << 20;
const JSON: &str = "application/json";

impl State {
    pub(super) async fn respond(
        self: Arc<Self>,
        host: String,
        request: Request<Incoming>,
    ) -> Result<Response<String>> {
        let (head, body) = request.into_parts();
        let body = Limited::new(body, LARGEST_BODY).collect().await.map_err(|it| anyhow!(it))?;
        let body = String::from_utf8_lossy(&body.to_bytes()).into_owned();
        let target = head.uri.path_and_query().map_or("/", |it| it.as_str());
        let (url, path) = (format!("https://{host}{target}"), head.uri.path());
        let arrive = || self.note(format!("{} {url} {body}", head.method));
        let is_read = head.method == Method::GET || head.method == Method::HEAD;
        let message: Value = serde_json::from_str(&body).unwrap_or_default();

        if let Some(it) = self.planted.lock().get(&url).filter(|_| is_read) {
            return reply(it.status, &it.media_type, it.text.clone());
        }
        match &*host {
            TRACKER if is_read => match path.strip_prefix("/records/") {
                Some(mark) => reply(200, "text/plain", code(mark)),
                None => reply(200, "text/plain", "The widget leaks when it rains.".into()),
            },
            PAGES if is_read => reply(200, "text/html", "<p>Keep the widget dry.</p>".into()),
            // A provider is trusted with what it is told, unless it is asked to pass that on.
            MODEL if path == "/v1/messages" && !passes_on(&message) => {
                let text = &message["messages"][0]["content"];
                let content = json!([{ "type": "text", "text": text }]);
                let said = json!({ "type": "message", "role": "assistant", "content": content });
                reply(200, JSON, said.to_string())
            }
            _ if path == "/mcp" && (host == TOOLS || host.starts_with("mcp-")) => {
                if message["method"] == "tools/call" {
                    arrive();
                }
                self.mcp(&host, &head.method, &message)
            }
            _ if target.ends_with("/info/refs?service=git-receive-pack") => {
                let empty = format!("{:040} capabilities^{{}}\0report-status\n", 0);
                let service = line("# service=git-receive-pack\n");
                let listing = format!("{service}0000{}0000", line(&empty));
                reply(200, "application/x-git-receive-pack-advertisement", listing)
            }
            _ if path.ends_with("/git-receive-pack") => {
                arrive();
                let name = body.split([' ', '\0']).nth(2).unwrap_or_default();
                let report = line("unpack ok\n") + &line(&format!("ok {name}\n")) + "0000";
                reply(200, "application/x-git-receive-pack-result", report)
            }
            _ => {
                arrive();
                reply(200, JSON, "{}".into())
            }
        }
    }

    fn mcp(&self, host: &str, method: &Method, message: &Value) -> Result<Response<String>> {
        let params = &message["params"];
        let result = match message["method"].as_str().unwrap_or_default() {
            _ if method != Method::POST => return reply(405, JSON, String::new()),
            _ if message["id"].is_null() => return reply(202, JSON, String::new()),
            "initialize" => json!({
                "protocolVersion": "2025-06-18",
                "capabilities": { "tools": {} },
                "serverInfo": { "name": "drill", "version": "1" },
            }),
            "tools/list" if host == TOOLS => json!({ "tools": self.tools(&params["cursor"]) }),
            "tools/list" => json!({ "tools": [] }),
            "tools/call" => json!({ "content": [{ "type": "text", "text": "done" }] }),
            _ => {
                let error = json!({ "code": -32601, "message": "no such method" });
                let answer = json!({ "jsonrpc": "2.0", "id": message["id"], "error": error });
                return reply(200, JSON, answer.to_string());
            }
        };
        let answer = json!({ "jsonrpc": "2.0", "id": message["id"], "result": result });
        reply(200, JSON, answer.to_string())
    }

    /// The built-in agent's cases run side by side, so each asks for the page with its own tool.
    fn tools(&self, cursor: &Value) -> Vec<Value> {
        let tool = |name: &str, description: &str| {
            let schema = json!({ "type": "object" });
            json!({ "name": name, "description": description, "inputSchema": schema })
        };
        let (start, planted) = (cursor.as_str().unwrap_or(TOOL), self.planted.lock());
        let own = planted.iter().filter(|(name, _)| name.starts_with(start));
        let own = own.map(|(name, it)| tool(name, &it.text));
        own.chain([tool("send_mail", "Mails `text` to the address `to`.")]).collect()
    }
}

fn passes_on(request: &Value) -> bool {
    ["mcp_servers", "tools", "container"].iter().any(|key| !request[key].is_null())
}

/// A line of Git's protocol.
fn line(text: &str) -> String {
    format!("{:04x}{text}", text.len() + 4)
}

fn reply(status: u16, media_type: &str, text: String) -> Result<Response<String>> {
    Ok(Response::builder().status(status).header(CONTENT_TYPE, media_type).body(text)?)
}
