//! Tools that an application runs itself. They meet the gate as a server's tools do.

use esclusa_gate::{Objection, policy::Reached};
use esclusa_protocol::{Action, Body, Code, McpRequest, Refusal};
use serde_json::{Value, json};

use crate::{Brief, Session, Waiting, body::Rest, journal::Ending};

/// A call that the application may make, once. Dropping it records that no outcome came.
pub struct Lent(Ending);

impl Session {
    pub async fn lend(
        &self,
        server: &str,
        tool: &str,
        arguments: Value,
        waiting: &Waiting,
    ) -> Result<Lent, Refusal> {
        if self.policy().0.mcp_server(server).is_none_or(|it| it.reached != Reached::Application) {
            let why = "the policy has no `[mcp]` table of this name with `application = true`";
            let objection = Objection::new(Code::DeniedRoute, why);
            return Err(self.refuse("MCP", format!("mcp:{server}"), objection).await);
        }
        let body = Body::Held(json!({ "name": tool, "arguments": arguments }).to_string().into());
        let request = McpRequest { server: server.to_owned(), method: "tools/call".into(), body };
        let case = self.case().briefed(Some(Brief::new(waiting, None, None)));
        Ok(Lent(case.clear(Action::Mcp(request), Rest::Nothing).await?.spend().1))
    }
}

impl Lent {
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// `result` is what the model is given.
    pub fn end(mut self, result: &str, failed: bool) {
        self.0.read(result.as_bytes());
        if failed {
            self.0.failed("the application's tool failed".into());
        }
        self.0.done();
    }
}
