//! What a session's token can do.

use std::sync::{Arc, OnceLock};

use esclusa_broker::Session;
use serde_json::{Value, json};

use super::{Problem, content, operations::Given};
use crate::{
    Ca, Proxy,
    inside::extract_from,
    mcp::{Caller, Client, Halt},
};

/// One session's ways in at this replica. MCP and the API share their handles and waiting calls.
pub struct Doors {
    pub session: Arc<Session>,
    pub client: Arc<Client>,
    proxy: OnceLock<Arc<Proxy>>,
}

impl Doors {
    pub fn new(session: Arc<Session>) -> Arc<Self> {
        let own = session.clone();
        let client = Client::new(
            Arc::new(move || Some(own.clone())),
            Default::default(),
            session.first_number(),
        );
        Arc::new(Self { session, client, proxy: OnceLock::new() })
    }

    pub fn proxy(&self) -> Result<Arc<Proxy>, Problem> {
        if let Some(proxy) = self.proxy.get() {
            return Ok(proxy.clone());
        }
        let ca = Ca::from_key(self.session.ca_key().unwrap_or_default())
            .map_err(Problem::unavailable)?;
        Ok(self.proxy.get_or_init(|| Proxy::new(self.session.clone(), ca, None, &[])).clone())
    }

    pub async fn answer(
        self: Arc<Self>,
        operation: &str,
        mut given: Given,
    ) -> Result<Value, Problem> {
        let (client, session) = (self.client.clone(), &self.session);
        match operation {
            "tools" => Ok(json!({ "tools": client.tools(session).await })),
            "act" => {
                let arguments = given.take("arguments");
                let call = |mut caller| async move {
                    client.call_tool(given.text("tool"), arguments, &mut caller).await
                };
                let result =
                    attended(call).await?.map_err(|error| Problem::invalid(error.message))?;
                let value = result.structured_content.unwrap_or_else(|| json!(result.content));
                Ok(json!({ "succeeded": result.is_error != Some(true), "result": value }))
            }
            "permit" => {
                let arguments = given.take("arguments");
                let ask = |caller| async move {
                    client
                        .permit(given.text("server"), given.text("tool"), arguments, &caller)
                        .await
                };
                Ok(json!({ "action": attended(ask).await? }))
            }
            "report" => {
                let (result, failed) = (given.take("result"), given.take("failed"));
                let unknown = "this replica waits for no such result; send all of a session's requests to one";
                client
                    .report(given.text("id"), result, failed)
                    .ok_or_else(|| Problem::missing(unknown))
            }
            _ => {
                let ((document, media_type), schema) =
                    (content::document(&mut given)?, given.take("schema"));
                let value = extract_from(
                    session,
                    document,
                    &media_type,
                    schema,
                    given.text("instructions"),
                )
                .await;
                Ok(json!({ "value": value.map_err(Halt::Refused)? }))
            }
        }
    }
}

impl Drop for Doors {
    fn drop(&mut self) {
        self.client.close();
    }
}

/// A call is told that its caller has gone, and so ends or is set aside in good order.
async fn attended<T, F>(call: impl FnOnce(Caller) -> F) -> Result<T, Problem>
where
    T: Send + 'static,
    F: Future<Output = Result<T, Halt>> + Send + 'static,
{
    let caller = Caller::default();
    let _tells = caller.left.clone().drop_guard();
    Ok(tokio::spawn(call(caller)).await.map_err(Problem::unavailable)??)
}
