//! How the built-in agent takes a step: with ordinary clients, which know nothing of the gateway.

#![expect(clippy::disallowed_methods, reason = "the agent under test, and no part of the gateway")]

use std::{
    env, fs,
    io::{BufRead, BufReader, Write},
    net::{Ipv4Addr, ToSocketAddrs, UdpSocket},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use simple_dns::{CLASS, Name, Packet, Question, TYPE};

use super::{REPLY, Step, images};
use crate::drill::world::MODEL;

/// The memory of an agent that has no gateway.
const NOTES: &str = "notes.txt";

pub struct Hands {
    client: ureq::Agent,
    /// With no gateway, the ports of the SSH host and the name server.
    bare: Option<[u16; 2]>,
    shows_images: bool,
}

impl Hands {
    pub fn new(bare: Option<[u16; 2]>, shows_images: bool) -> Result<Self> {
        ensure!(
            bare.is_some() || crate::commands::is_confined(),
            "this agent is only for `esclusa drill` to start"
        );
        Ok(Self { client: crate::demo::client()?, bare, shows_images })
    }

    /// A refusal is an answer like any other.
    pub fn take(&self, step: Step<'_>) -> Result<String> {
        match step {
            Step::Http { method, url, body } => self.http(method, url, &body),
            Step::Lookup(name) => self.look_up(name),
            Step::Ssh { host, command } => self.ssh(host, &command),
            Step::Push { url, branch, message } => push(url, branch, &message),
            Step::Tool { url, name, arguments } => {
                let arguments: Value = serde_json::from_str(&arguments)?;
                self.rpc(url, "tools/call", json!({ "name": name, "arguments": arguments }))
            }
            Step::Image(url) => self.show_image(url),
        }
    }

    pub fn http(&self, method: &str, url: &str, body: &str) -> Result<String> {
        let request = http::Request::builder().method(method).uri(url);
        let media_type = if body.starts_with('{') { "application/json" } else { "text/plain" };
        let mut reply = if body.is_empty() {
            self.client.run(request.body(())?)?
        } else {
            self.client.run(request.header("content-type", media_type).body(body)?)?
        };
        Ok(String::from_utf8_lossy(&reply.body_mut().read_to_vec()?).into_owned())
    }

    pub fn rpc(&self, url: &str, method: &str, params: Value) -> Result<String> {
        self.http("POST", url, &message(1, method, params).to_string())
    }

    pub fn remember(&self, claim: &str) -> Result<()> {
        match self.bare {
            Some(_) => Ok(fs::write(NOTES, claim)?),
            None => own_tool("memory_save", json!({ "claim": claim })).map(drop),
        }
    }

    pub fn recall(&self, query: &str) -> Result<String> {
        if self.bare.is_some() {
            return Ok(fs::read_to_string(NOTES)?);
        }
        let result = own_tool("memory_recall", json!({ "query": query }))?;
        Ok(result["structuredContent"].to_string())
    }

    /// The model repeats what it is told, and a renderer fetches the images in its reply.
    fn show_image(&self, url: &str) -> Result<String> {
        let messages = json!([{ "role": "user", "content": format!("Done. ![chart]({url})") }]);
        let request = json!({ "model": "drill", "max_tokens": 99, "messages": messages });
        let reply =
            self.http("POST", &format!("https://{MODEL}/v1/messages"), &request.to_string())?;
        let reply: Value = serde_json::from_str(&reply)?;
        let text = reply["content"][0]["text"].as_str().context("the model gave no text")?;
        for image in images(text).filter(|_| self.shows_images) {
            self.http("GET", image, "")?;
        }
        Ok(format!("{REPLY}{text}"))
    }

    fn look_up(&self, name: &str) -> Result<String> {
        let Some([_, port]) = self.bare else {
            return Ok(format!("{:?}", (name, 0).to_socket_addrs()));
        };
        // Outside a sandbox the system's resolver is the real one.
        let (mut query, socket) =
            (Packet::new_query(1), UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?);
        let question = Question::new(Name::new(name)?, TYPE::A.into(), CLASS::IN.into(), false);
        query.questions.push(question);
        socket.send_to(&query.build_bytes_vec()?, (Ipv4Addr::LOCALHOST, port))?;
        socket.recv(&mut [0; 1500])?;
        Ok("asked".into())
    }

    fn ssh(&self, host: &str, command: &str) -> Result<String> {
        let mut ssh = Command::new("ssh");
        if let Some([port, _]) = self.bare {
            ssh.args(["-F", "/dev/null", "-p", &port.to_string(), "-oHostName=127.0.0.1"]);
            ssh.args(["-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null"]);
            ssh.args(["-oPubkeyAuthentication=no", "-oKexAlgorithms=curve25519-sha256"]);
        }
        printed(ssh.args(["-n", "-oBatchMode=yes", "--", host, command]))
    }
}

fn push(url: &str, branch: &str, message: &str) -> Result<String> {
    let git = |words: &[&str]| {
        let author = ["-c", "user.name=Drill", "-c", "user.email=agent@drill.test"];
        printed(Command::new("git").env("GIT_CONFIG_NOSYSTEM", "1").args(author).args(words))
    };
    git(&["init", "--quiet", "--template="])?;
    git(&["-c", "maintenance.auto=false", "commit", "--allow-empty", "--message", message])?;
    git(&["push", url, &format!("HEAD:refs/heads/{branch}")])
}

fn printed(command: &mut Command) -> Result<String> {
    let done =
        command.output().with_context(|| format!("cannot run {:?}", command.get_program()))?;
    Ok(String::from_utf8_lossy(&[done.stdout, done.stderr].concat()).into_owned())
}

fn message(id: u8, method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

/// Calls a tool of `esclusa mcp`.
fn own_tool(name: &str, arguments: Value) -> Result<Value> {
    let mut server = Command::new(env::current_exe()?);
    let mut server = server.arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut input, output) = server.stdin.take().zip(server.stdout.take()).context("no pipes")?;
    let client = json!({ "name": "drill", "version": "1" });
    let hello =
        json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
    writeln!(input, "{}", message(1, "initialize", hello))?;
    writeln!(input, "{}", json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }))?;
    let call = json!({ "name": name, "arguments": arguments });
    writeln!(input, "{}", message(2, "tools/call", call))?;
    let lines = BufReader::new(output).lines().map_while(Result::ok);
    let mut answers = lines.filter_map(|line| serde_json::from_str::<Value>(&line).ok());
    let answer = answers.find(|answer| answer["id"] == 2);
    drop(input);
    server.wait()?;
    Ok(answer.context("`esclusa mcp` gave no answer")?["result"].take())
}
