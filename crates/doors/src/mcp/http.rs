//! MCP over streamable HTTP. The session's token is its only state, so any replica can answer.

use std::sync::Arc;

use bytes::Bytes;
use esclusa_broker::{BoxError, Stream, Verdict, whole};
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full};
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
};

use super::{Client, check, handler::Handler};

impl Client {
    pub async fn answer_http(self: Arc<Self>, request: Request<Bytes>) -> Response<Stream> {
        if request.method() == Method::POST
            && let Verdict::Answer(error) =
                check(self.session.clone(), request.body().to_vec()).await
        {
            let mut response = Response::new(whole(error.into()));
            *response.status_mut() = StatusCode::BAD_REQUEST;
            response
                .headers_mut()
                .insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
            return response;
        }
        // A page that rebinds a name to this address has no token.
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(request.body().len() + 1)
            .with_cancellation_token(self.gone.child_token());
        let sessions = Arc::new(NeverSessionManager::default());
        let service =
            StreamableHttpService::new(move || Ok(Handler(self.clone())), sessions, config);
        let response = service.handle(request.map(Full::new)).await;
        response.map(|body| body.map_err(BoxError::from).boxed_unsync())
    }
}
