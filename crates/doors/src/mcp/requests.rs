//! A request or command that an agent gave whole, and its answer as text.

use std::sync::Arc;

use bytes::Bytes;
use esclusa_broker::{Brief, Exit, Printed, Session, SshCall, Waiting, whole};
use esclusa_gate::Expanded;
use esclusa_protocol::{Refusal, inside::Done};
use http::{HeaderValue, Request, header};
use http_body_util::BodyExt;
use rmcp::model::JsonObject;
use tokio::sync::mpsc;

use super::{page, tools::invalid};
use crate::proxy::parse;

/// More than a model can read at once.
pub const LONGEST_TEXT: usize = 512 << 10;
const SSH_PORT: u16 = 22;

pub async fn run_named(
    session: &Arc<Session>,
    name: &str,
    arguments: JsonObject,
    waiting: &Waiting,
) -> Result<Done, Refusal> {
    let (policy, epoch) = session.policy();
    let expanded = policy.actions.get(name).map(|action| action.expand(name, &arguments));
    let (named, expanded) = match expanded {
        Some(Ok(expanded)) => expanded,
        Some(Err(why)) => return Err(invalid(session, name, why.reason).await),
        None => return Err(invalid(session, name, "the policy has no action of this name").await),
    };
    let brief = Brief::new(waiting, None, Some((named, epoch)));
    match expanded {
        Expanded::Http(request) => http(session, request, brief, true).await,
        Expanded::Ssh { host, command, input } => ssh(session, &host, &command, input, brief).await,
    }
}

/// It is read exactly as the proxy would read it. Unless `is_raw`, strangers' text is marked off.
pub async fn http(
    session: &Arc<Session>,
    request: Request<Bytes>,
    brief: Arc<Brief>,
    is_raw: bool,
) -> Result<Done, Refusal> {
    let (method, url) = (request.method().clone(), request.uri().to_string());
    let request = match parse::whole_request(request) {
        Ok(request) => request,
        Err(why) => return Err(session.refuse_unreadable(method.as_str(), url, why).await),
    };
    let waiting = brief.waiting.clone();
    let (head, mut body) = session.request_for(request, brief).await?.into_parts();

    let is_shown =
        !is_raw && (waiting.is_sealed() || waiting.source().is_some_and(|it| it.is_untrusted));
    let media_type = head.headers.get(header::CONTENT_TYPE).and_then(|it| it.to_str().ok());
    let document = media_type.filter(|it| is_shown && page::is_document(it));
    let longest = if document.is_some() { page::LARGEST_DOCUMENT } else { LONGEST_TEXT };
    let (mut bytes, mut broke) = (Vec::new(), None);
    while bytes.len() <= longest
        && let Some(frame) = body.frame().await
    {
        match frame {
            Ok(frame) => bytes.extend(frame.into_data().unwrap_or_default()),
            Err(error) => {
                broke = Some(format!("the reply broke off: {error}"));
                break;
            }
        }
    }
    let joined = |name| {
        head.headers
            .get_all(name)
            .iter()
            .flat_map(HeaderValue::to_str)
            .collect::<Vec<_>>()
            .join(", ")
    };
    let (output, cut) =
        if document.is_some() { Default::default() } else { text(&bytes, bytes.len()) };
    let mut done = Done {
        status: Some(head.status.as_u16().into()),
        succeeded: head.status.as_u16() < 400 && broke.is_none(),
        headers: head.headers.keys().map(|name| (name.to_string(), joined(name))).collect(),
        output,
        errors: String::new(),
        note: broke.or(cut),
    };
    if is_shown && !bytes.is_empty() {
        page::show(session, &waiting, &mut done, document.map(|it| (bytes, it))).await;
    }
    Ok(done)
}

pub async fn ssh(
    session: &Arc<Session>,
    host: &str,
    command: &str,
    input: Bytes,
    brief: Arc<Brief>,
) -> Result<Done, Refusal> {
    let (user, host) =
        host.rsplit_once('@').map_or((None, host), |(user, host)| (Some(user.to_owned()), host));
    let call = SshCall {
        host: host.into(),
        port: SSH_PORT,
        user,
        command: Some(command.into()),
        git_protocol: None,
        brief: Some(brief),
    };
    let (output, mut printed) = mpsc::channel(4);
    // Boxed, so that other calls do not carry its state.
    let running = Box::pin(async move { session.ssh(call, whole(input), &output).await });
    let collecting = async {
        let mut streams = [(Vec::new(), 0), (Vec::new(), 0)];
        while let Some(next) = printed.recv().await {
            let ((kept, length), bytes) = match next {
                Printed::Out(bytes) => (&mut streams[0], bytes),
                Printed::Err(bytes) => (&mut streams[1], bytes),
            };
            kept.extend(&bytes[..bytes.len().min(LONGEST_TEXT - kept.len())]);
            *length += bytes.len();
        }
        streams.map(|(kept, length)| text(&kept, length))
    };
    let (exit, [(output, cut), (errors, errors_cut)]) = tokio::join!(running, collecting);
    let (status, signal) = match exit? {
        Exit::Status(status) => (Some(status), None),
        Exit::Signal(signal) => (None, Some(format!("it was ended by the signal {signal:?}"))),
    };
    Ok(Done {
        status,
        succeeded: status == Some(0),
        output,
        errors,
        note: signal.or(cut).or(errors_cut),
        ..Done::default()
    })
}

/// With a note on what is left out.
fn text(bytes: &[u8], length: usize) -> (String, Option<String>) {
    let shown = &bytes[..bytes.len().min(LONGEST_TEXT)];
    if shown.contains(&0) {
        return (String::new(), Some("this is not text, so it is left out".into()));
    }
    (
        String::from_utf8_lossy(shown).into_owned(),
        (length > shown.len()).then(|| "only the first 512 KiB are shown".into()),
    )
}
