//! Calls to a tool that does nothing, with and without `esclusa mcp` between.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use serde_json::{Value, json};

use crate::{by_turns, seconds, support::user};

const SERVER: &str = r#"
import json, sys
results = {
    "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "echo", "version": "1"}},
    "tools/list": {"tools": [{"name": "echo", "inputSchema": {"type": "object"}}]},
}
for line in sys.stdin:
    call = json.loads(line)
    if call["method"] == "tools/call":
        results["tools/call"] = {"content": [{"type": "text", "text": call["params"]["arguments"]["text"]}]}
    if "id" in call:
        known = call["method"] in results
        answer = {"result": results[call["method"]]} if known else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": call["id"], **answer}), flush=True)
"#;
const AT_ONCE: usize = 16;

struct Client {
    child: Child,
    answers: BufReader<ChildStdout>,
    tool: &'static str,
    sent: u64,
}

pub fn run() {
    let policy = format!(
        "[mcp.s]\ncommand = [\"python3\", \"-c\", {SERVER:?}]\ntools.echo = {{ class = \"private-read\" }}"
    );
    let rig = user(&["python3"], &policy);
    let mut direct = Client::start(rig.program("python3").args(["-c", SERVER]), "echo");
    let mut guarded = Client::start(
        &mut rig.command(&["run", "--unattended", "--", "esclusa", "mcp"]),
        "s__echo",
    );
    for words in [20, 200] {
        let text: String = (0..words).map(|index| format!("word{index} ")).collect();
        let (without, with) = by_turns(1001, || {
            (seconds(|| direct.calls(&text, 1, 1)), seconds(|| guarded.calls(&text, 1, 1)))
        });
        let rate = 10_000.0 / seconds(|| guarded.calls(&text, 10_000, AT_ONCE));
        println!(
            "mcp, {words} words: {:.2} ms added to a call; {rate:.0} calls/s, {AT_ONCE} at once",
            (with - without) * 1e3
        );
    }
    for mut client in [direct, guarded] {
        client.child.wait().unwrap();
    }
}

/// Claims of eight words, from a vocabulary in which a few are very common.
pub fn memory() {
    let (rig, mut random) = (user(&[], ""), fastrand::Rng::with_seed(1));
    let mut words = |count| {
        Vec::from_iter((0..count).map(|_| format!("w{}", 20_000_f64.powf(random.f64()) as u32)))
            .join(" ")
    };
    let session =
        || Client::start(&mut rig.command(&["run", "--unattended", "--", "esclusa", "mcp"]), "");
    let mut client = session();
    let mut call = |name, arguments| {
        // Claims gather over many sessions.
        if client.sent > 2000 {
            std::mem::replace(&mut client, session()).child.wait().unwrap();
        }
        client.send("tools/call", json!({ "name": name, "arguments": arguments }));
        assert_ne!(client.receive()["result"]["isError"], true);
    };
    for (more, total) in [(10_000, 10_000), (90_000, 100_000)] {
        let saving =
            seconds(|| (0..more).for_each(|_| call("memory_save", json!({ "claim": words(8) }))));
        let recall = crate::median(
            (0..201).map(|_| seconds(|| call("memory_recall", json!({ "query": words(5) })))),
        );
        println!(
            "memory, {total} claims: recall {:.2} ms; save {:.2} ms; daemon peak {} MiB",
            recall * 1e3,
            saving * 1e3 / f64::from(more),
            crate::world::peak_mib(&rig)
        );
    }
    client.child.wait().unwrap();
}

impl Client {
    fn start(command: &mut Command, tool: &'static str) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        let mut client = Self { child, answers, tool, sent: 0 };
        let me = json!({ "name": "bench", "version": "1" });
        client.send(
            "initialize",
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": me }),
        );
        client.receive();
        client.write(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        client
    }

    fn calls(&mut self, text: &str, count: usize, at_once: usize) {
        for index in 0..count + at_once {
            if index >= at_once {
                assert_eq!(self.receive()["result"]["content"][0]["text"], text);
            }
            if index < count {
                self.send(
                    "tools/call",
                    json!({ "name": self.tool, "arguments": { "text": text } }),
                );
            }
        }
    }

    fn send(&mut self, method: &str, params: Value) {
        self.sent += 1;
        self.write(
            json!({ "jsonrpc": "2.0", "id": self.sent, "method": method, "params": params }),
        );
    }

    fn write(&mut self, message: Value) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    fn receive(&mut self) -> Value {
        let messages =
            (&mut self.answers).lines().map(|line| serde_json::from_str(&line.unwrap()).unwrap());
        messages.into_iter().find(|message: &Value| message["id"].is_number()).unwrap()
    }
}
