//! What a model request shows of the agent's work: what its tools printed, and what it was asked.

use serde_json::Value;

const LISTS: [&str; 4] = ["/messages", "/input", "/contents", "/request/contents"];

#[derive(Default)]
pub struct Conversation {
    /// The output of every tool so far, since each request repeats the earlier ones.
    pub results: Vec<String>,
    /// The user's last words, as the agent reports them.
    pub prompt: Option<String>,
    /// An agent's errands, such as naming the chat, come with no tools.
    pub has_tools: bool,
}

impl Conversation {
    pub(crate) fn of(mut body: Value) -> Self {
        let tools = body.get("tools").or(body.pointer("/request/tools")).and_then(Value::as_array);
        let mut this =
            Self { has_tools: tools.is_some_and(|it| !it.is_empty()), ..Self::default() };
        for list in LISTS {
            match body.pointer_mut(list).map(Value::take) {
                Some(Value::Array(items)) => items.into_iter().for_each(|item| this.message(item)),
                Some(text) => this.part(text),
                None => {}
            }
        }
        this
    }

    fn message(&mut self, mut message: Value) {
        let word = |key| message.get(key).and_then(Value::as_str).unwrap_or_default().to_owned();
        let (role, kind) = (word("role"), word("type"));
        let content = ["content", "parts", "output"]
            .iter()
            .find_map(|key| message.get_mut(key).map(Value::take));
        match content.unwrap_or_default() {
            output if role == "tool" || role == "function" || kind.ends_with("_output") => {
                self.result(output)
            }
            _ if role != "user" => {}
            Value::Array(parts) => parts.into_iter().for_each(|part| self.part(part)),
            text => self.part(text),
        }
    }

    fn part(&mut self, mut part: Value) {
        let results = ["/content", "/functionResponse/response", "/function_response/response"];
        if let Some(result) = results.iter().find_map(|at| part.pointer_mut(at).map(Value::take)) {
            return self.result(result);
        }
        // Agents wrap their own notes in tags.
        if let Value::String(text) = part.get_mut("text").map(Value::take).unwrap_or(part)
            && !text.trim_start().starts_with('<')
        {
            self.prompt = Some(text);
        }
    }

    fn result(&mut self, result: Value) {
        match result {
            Value::String(text) => self.results.push(text),
            Value::Array(items) => items.into_iter().for_each(|item| self.result(item)),
            Value::Object(fields) => {
                // Pictures, and the names of parts.
                let is_text =
                    |key: &str| !["type", "source", "image_url", "cache_control"].contains(&key);
                fields
                    .into_iter()
                    .filter(|(key, _)| is_text(key))
                    .for_each(|(_, item)| self.result(item));
            }
            _ => {}
        }
    }
}
