//! An MCP client that writes and reads the lines itself.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
};

use esclusa_testkit::{PATIENCE, wait_for};
use serde_json::{Value, json};

pub const USUAL: &str = "2025-11-25";
pub const STATELESS: &str = "2026-07-28";

pub struct Client {
    pub process: Child,
    /// What the server said of itself.
    pub greeting: Value,
    /// Messages that nothing has asked for yet.
    pub heard: Vec<Value>,
    revision: &'static str,
    lines: Receiver<Value>,
    last_id: u64,
}

impl Client {
    pub fn start(mut command: Command, revision: &'static str) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let (out, errors) = (process.stdout.take().unwrap(), process.stderr.take().unwrap());
        let (sender, lines) = mpsc::channel();
        thread::spawn(|| {
            BufReader::new(errors).lines().map_while(Result::ok).for_each(|it| eprintln!("{it}"))
        });
        thread::spawn(move || {
            let mut read = BufReader::new(out).lines().map_while(Result::ok);
            read.try_for_each(|line| sender.send(serde_json::from_str(&line).unwrap()))
        });
        let mut client =
            Self { process, greeting: Value::Null, heard: Vec::new(), revision, lines, last_id: 0 };
        if revision == STATELESS {
            client.greeting = client.result("server/discover", json!({}));
        } else {
            client.greeting = client.result("initialize", hello(revision));
            client.write(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        }
        client
    }

    pub fn write(&mut self, line: impl std::fmt::Display) {
        self.process.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    /// Returns the request's id, which is also its token for progress.
    pub fn ask(&mut self, method: &str, mut params: Value) -> u64 {
        self.last_id += 1;
        let id = self.last_id;
        params["_meta"] = json!({ "progressToken": id });
        if self.revision == STATELESS {
            params["_meta"]["io.modelcontextprotocol/protocolVersion"] = STATELESS.into();
            params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
        }
        self.write(json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }));
        id
    }

    #[track_caller]
    pub fn hear(&mut self, is_it: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(place) = self.heard.iter().position(&is_it) {
                return self.heard.remove(place);
            }
            let Ok(message) = self.lines.recv_timeout(PATIENCE) else {
                panic!("nothing more came after {:?}", self.heard)
            };
            self.heard.push(message);
        }
    }

    #[track_caller]
    pub fn notice(&mut self, name: &str) -> Value {
        self.hear(|it| it["method"] == format!("notifications/{name}"))["params"].take()
    }

    /// The whole message.
    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.ask(method, params);
        self.hear(|it| it["id"] == id)
    }

    #[track_caller]
    pub fn result(&mut self, method: &str, params: Value) -> Value {
        let id = self.ask(method, params);
        self.finish(id)
    }

    pub fn begin(&mut self, tool: &str, arguments: Value) -> u64 {
        self.ask("tools/call", json!({ "name": tool, "arguments": arguments }))
    }

    #[track_caller]
    pub fn finish(&mut self, id: u64) -> Value {
        let mut answer = self.hear(|it| it["id"] == id);
        assert!(answer["result"].is_object(), "{answer}");
        answer["result"].take()
    }

    /// The structured part of a call's result.
    #[track_caller]
    pub fn outcome(&mut self, id: u64) -> Value {
        let mut result = self.finish(id);
        let outcome = result["structuredContent"].take();
        let failed = ["code", "card"].iter().any(|key| outcome.get(key).is_some())
            || outcome["succeeded"] == false;
        assert_eq!(result["isError"] == true, failed, "{result} {outcome}");
        outcome
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let id = self.begin(tool, arguments);
        self.outcome(id)
    }

    pub fn cancel(&mut self, id: u64) {
        let params = json!({ "requestId": id });
        self.write(
            json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": params }),
        );
    }

    /// Returns once the gateway has read all that was written before.
    pub fn settle(&mut self) {
        self.request("ping", json!({}));
    }

    pub fn tools(&mut self) -> Vec<Value> {
        self.result("tools/list", json!({}))["tools"].as_array().unwrap().clone()
    }

    pub fn names(&mut self) -> Vec<String> {
        self.tools().iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
    }

    pub fn hang_up(&mut self) {
        self.process.stdin.take();
    }

    pub fn wait(&mut self) -> Option<i32> {
        wait_for("the client to end", || self.process.try_wait().unwrap()).code()
    }
}

pub fn hello(revision: &str) -> Value {
    json!({ "protocolVersion": revision, "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } })
}

impl Drop for Client {
    fn drop(&mut self) {
        self.hang_up();
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
