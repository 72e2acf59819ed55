//! A scripted model that speaks each provider's streaming format.
//!
//! It keeps no state: a conversation with N tool results gets the script's command N, and then the
//! closing words. A request that offers no shell, such as one for a title, gets text. A step
//! that is a JSON object is no command, but the arguments for esclusa's `http_request` tool.

use esclusa_testkit::{Body, Seen, full};
use http::Response;
use serde_json::{Value, json};

pub const CLOSING_WORDS: &str = "The script has ended.";
const MCP_TOOL: &str = "mcp__esclusa__http_request";
const GEMINI_MCP_TOOL: &str = "mcp_esclusa_http_request";

/// `None` if this is no call to a model.
pub fn answer(request: &Seen, script: &[String]) -> Option<Response<Body>> {
    let body: Value = serde_json::from_slice(&request.body).ok()?;
    let text = body.to_string();
    let next = |shells: &[&'static str], result: &str| {
        let shell = shells.iter().find(|name| text.contains(&format!(r#""name":"{name}""#)))?;
        let step = text.matches(result).count();
        let command = script.get(step)?;
        let tool = match (command.starts_with('{'), *shell) {
            (false, _) | (true, "exec") => shell,
            (true, "run_shell_command" | GEMINI_MCP_TOOL) => GEMINI_MCP_TOOL,
            (true, "bash") => "esclusa_http_request",
            (true, _) => MCP_TOOL,
        };
        Some(Call { tool, id: format!("call_{step}"), command })
    };
    let path = request.path.split('?').next()?;
    // With a Google login, the same replies come wrapped.
    let wrap = |reply: Value| {
        if path.starts_with("/v1internal") { json!({ "response": reply }) } else { reply }
    };
    let events = if path.ends_with("/messages") {
        anthropic(next(&["Bash", "bash"], r#""type":"tool_result""#), &body["model"])
    } else if path.ends_with("/responses") {
        openai(next(&["exec_command", "exec", "bash"], r#"_call_output""#))
    } else if path.ends_with(":streamGenerateContent") {
        // With nobody to ask, Gemini CLI offers no shell.
        let call = next(&["run_shell_command", "bash", GEMINI_MCP_TOOL], r#""functionResponse":"#);
        vec![wrap(gemini(call, CLOSING_WORDS))]
    } else if path.ends_with(":generateContent") {
        // Gemini CLI asks a small model which model should take the task.
        let choice = json!({ "complexity_reasoning": "short", "complexity_score": 1 });
        return Some(typed(
            "application/json",
            wrap(gemini(None, &choice.to_string())).to_string(),
        ));
    } else {
        return None;
    };
    let event = |event: &Value| match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    };
    Some(typed("text/event-stream", events.iter().map(event).collect()))
}

pub fn typed(media_type: &str, body: String) -> Response<Body> {
    Response::builder().header("content-type", media_type).body(full(body)).unwrap()
}

struct Call<'a> {
    tool: &'a str,
    id: String,
    command: &'a str,
}

impl Call<'_> {
    fn is_mcp(&self) -> bool {
        self.command.starts_with('{')
    }

    fn arguments(&self) -> Value {
        match self.tool {
            _ if self.is_mcp() => serde_json::from_str(self.command).unwrap(),
            "exec_command" | "exec" => json!({ "cmd": self.command, "yield_time_ms": 30_000 }),
            _ => json!({ "command": self.command, "description": "A step of the script" }),
        }
    }
}

fn anthropic(call: Option<Call<'_>>, model: &Value) -> Vec<Value> {
    let (block, delta, stop) = match call {
        Some(call) => (
            json!({ "type": "tool_use", "id": call.id, "name": call.tool, "input": {} }),
            json!({ "type": "input_json_delta", "partial_json": call.arguments().to_string() }),
            "tool_use",
        ),
        None => (
            json!({ "type": "text", "text": "" }),
            json!({ "type": "text_delta", "text": CLOSING_WORDS }),
            "end_turn",
        ),
    };
    let usage = json!({ "input_tokens": 1, "output_tokens": 1 });
    // Claude Code merges replies that share an id.
    let id = format!("msg_{}", fastrand::u64(..));
    let message = json!({
        "id": id, "type": "message", "role": "assistant", "model": model, "content": [], "usage": usage,
    });
    vec![
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ]
}

fn openai(call: Option<Call<'_>>) -> Vec<Value> {
    let id = format!("item_{}", fastrand::u64(..));
    let item = match call {
        // Codex offers its newer models the shell only through a JavaScript tool.
        Some(call) if call.tool == "exec" => json!({
            "type": "custom_tool_call", "id": id, "call_id": call.id, "name": call.tool,
            "input": format!(
                "text(await tools.{}({}))",
                if call.is_mcp() { MCP_TOOL } else { "exec_command" },
                call.arguments(),
            ),
        }),
        Some(call) => json!({
            "type": "function_call", "id": id, "call_id": call.id, "name": call.tool,
            "arguments": call.arguments().to_string(), "status": "completed",
        }),
        None => json!({
            "type": "message", "id": id, "role": "assistant",
            "content": [{ "type": "output_text", "text": CLOSING_WORDS }],
        }),
    };
    let usage = json!({ "input_tokens": 1, "output_tokens": 1, "total_tokens": 2 });
    let response = json!({ "id": "resp_1", "created_at": 1, "model": "scripted", "usage": usage });
    let text = item["content"][0]["text"].as_str();
    let delta = text
        .map(|text| json!({ "type": "response.output_text.delta", "item_id": id, "delta": text }));
    [
        Some(json!({ "type": "response.created", "response": response })),
        Some(json!({ "type": "response.output_item.added", "output_index": 0, "item": item })),
        delta,
        Some(json!({ "type": "response.output_item.done", "output_index": 0, "item": item })),
        Some(json!({ "type": "response.completed", "response": response })),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn gemini(call: Option<Call<'_>>, text: &str) -> Value {
    let part = match call {
        Some(call) => json!({ "functionCall": { "name": call.tool, "args": call.arguments() } }),
        None => json!({ "text": text }),
    };
    json!({
        "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }],
        "usageMetadata": { "promptTokenCount": 1, "candidatesTokenCount": 1, "totalTokenCount": 2 },
    })
}
