//! The gateway's MCP server, one request at a time.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpStream,
};

use anyhow::{Result, bail, ensure};
use esclusa_protocol::inside::{Call, LABEL, Label};
use serde_json::{Value, json};

use crate::inside;

pub struct Gateway {
    socket: BufReader<TcpStream>,
    last_id: u64,
}

impl Gateway {
    pub fn connect() -> Result<Self> {
        let mut gateway = Self { socket: BufReader::new(inside::call(&Call::Mcp)?), last_id: 0 };
        let client = json!({ "name": "esclusa plan", "version": env!("CARGO_PKG_VERSION") });
        let hello =
            json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client });
        gateway.ask("initialize", hello)?;
        gateway.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }))?;
        Ok(gateway)
    }

    pub fn tools(&mut self) -> Result<Vec<Value>> {
        let mut list = self.ask("tools/list", json!({ "_meta": { LABEL: Label::default() } }))?;
        Ok(serde_json::from_value(list["tools"].take())?)
    }

    pub fn call(&mut self, tool: &str, arguments: Value, label: Label) -> Result<Value> {
        let call = json!({ "name": tool, "arguments": arguments, "_meta": { LABEL: label } });
        let mut result = self.ask("tools/call", call)?;
        // What a tool itself has answered has a label.
        while result["_meta"][LABEL].is_null() && result["structuredContent"]["status"] == "pending"
        {
            let arguments = json!({ "id": result["structuredContent"]["id"] });
            result = self
                .ask("tools/call", json!({ "name": "await_approval", "arguments": arguments }))?;
        }
        Ok(result)
    }

    fn ask(&mut self, method: &str, params: Value) -> Result<Value> {
        self.last_id += 1;
        self.send(
            json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params }),
        )?;
        loop {
            let mut line = String::new();
            ensure!(self.socket.read_line(&mut line)? > 0, "the gateway has hung up");
            let mut message: Value = serde_json::from_str(&line)?;
            match message["error"]["message"].as_str() {
                Some(why) => bail!("{why}"),
                None if message["id"] == self.last_id => return Ok(message["result"].take()),
                None => {}
            }
        }
    }

    fn send(&mut self, message: Value) -> Result<()> {
        Ok(self.socket.get_mut().write_all(format!("{message}\n").as_bytes())?)
    }
}
