//! Relays a WebSocket message by message, so that a secret is seen however it was framed.

use std::{io, pin::pin, sync::Arc, time::Duration};

use bytes::Bytes;
use esclusa_gate::{JsonField, Objection};
use futures_util::{Sink, SinkExt, StreamExt, TryStreamExt, future};
use http::{HeaderMap, HeaderValue, Response, header};
use hyper::{body::Incoming, upgrade::OnUpgrade};
use hyper_util::rt::TokioIo;
use tokio::time::timeout;
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Error, Message,
        error::ProtocolError,
        protocol::{Role, WebSocketConfig},
    },
};

use super::{
    inject::{splice, within_json},
    reply::Passing,
};
use crate::{Stream, body::whole, journal::Ending, outbound::Lookout, scrub::Scrubbing};

/// A message is held whole while it is checked.
const LARGEST_MESSAGE: usize = 64 << 20;
/// How long a peer has to finish its part of a close.
const FAREWELL: Duration = Duration::from_secs(5);

/// What happens to each of the agent's messages.
pub struct Outward {
    lookout: Lookout,
    /// Where the first message takes a secret.
    fields: Vec<(JsonField, Arc<str>)>,
    begun: bool,
}

impl Outward {
    pub fn new(lookout: Lookout, fields: Vec<(JsonField, Arc<str>)>) -> Self {
        Self { lookout, fields, begun: false }
    }

    fn pass(&mut self, mut message: Message) -> Result<Message, Objection> {
        self.lookout.check(&message.clone().into_data())?;
        if !(message.is_text() || message.is_binary()) {
            return Ok(message);
        }
        let is_first = !std::mem::replace(&mut self.begun, true);
        for (field, secret) in &self.fields {
            let data = message.clone().into_data();
            // Later messages are read too, since one could sign in as someone else.
            if let Some(at) = field.find(&data)?.filter(|_| is_first) {
                let filled = splice(&data, &at, &within_json(secret.trim()));
                message = match message {
                    Message::Text(_) => {
                        Message::text(String::from_utf8_lossy(&filled).into_owned())
                    }
                    _ => Message::binary(filled),
                };
            }
        }
        Ok(message)
    }
}

/// No extension is offered, since compressed frames could not be scrubbed.
pub fn offer(headers: &mut HeaderMap) {
    headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
    headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
    headers.remove(header::SEC_WEBSOCKET_EXTENSIONS);
}

pub fn accept(response: Response<Incoming>, passing: &Passing) -> Response<Stream> {
    let (mut head, _) = response.into_parts();
    head.extensions.clear();
    passing.clean(&mut head.headers);
    offer(&mut head.headers);
    Response::from_parts(head, whole(Bytes::new()))
}

pub async fn relay(
    agent: OnUpgrade,
    service: OnUpgrade,
    outward: Outward,
    passing: Passing,
    mut ending: Ending,
) {
    match carry(agent, service, outward, &passing, &mut ending).await {
        Ok(()) => ending.done(),
        Err(error) => ending.failed(passing.scrubber.scrub_text(error.to_string())),
    }
}

async fn carry(
    agent: OnUpgrade,
    service: OnUpgrade,
    mut leaving: Outward,
    passing: &Passing,
    ending: &mut Ending,
) -> io::Result<()> {
    let limits = WebSocketConfig::default()
        .max_message_size(Some(LARGEST_MESSAGE))
        .max_frame_size(Some(LARGEST_MESSAGE));
    let open = async |side: OnUpgrade, role| {
        let socket = TokioIo::new(side.await.map_err(io::Error::other)?);
        io::Result::Ok(WebSocketStream::from_raw_socket(socket, role, Some(limits)).await.split())
    };
    let ((to_agent, from_agent), (to_service, from_service)) =
        tokio::try_join!(open(agent, Role::Server), open(service, Role::Client))?;
    // Each side answers pings itself.
    let not_pong = |message: &Message| future::ready(!message.is_pong());

    let outward = from_agent
        .try_filter(not_pong)
        .map_err(io::Error::other)
        .map(|message| leaving.pass(message?).map_err(io::Error::other));
    let mut arriving = Scrubbing::new(passing.scrubber.clone(), passing.sought);
    // A message is never delayed, so what the scrubber would hold back goes with it.
    let mut scrub = move |bytes: Bytes| {
        let scrubbed = Bytes::from([arriving.push(bytes), arriving.finish()].concat());
        ending.read(&scrubbed);
        scrubbed
    };
    let inward = from_service.try_filter(not_pong).map_err(io::Error::other).map_ok(|message| {
        let mut scrub_text = |text: Bytes| String::from_utf8_lossy(&scrub(text)).into_owned();
        match message {
            Message::Text(text) => Message::text(scrub_text(text.into())),
            Message::Close(Some(mut close)) => {
                close.reason = scrub_text(close.reason.into()).into();
                Message::Close(Some(close))
            }
            Message::Binary(bytes) => Message::Binary(scrub(bytes)),
            Message::Ping(bytes) => Message::Ping(scrub(bytes)),
            other => other,
        }
    });
    let (outward, inward) = (pin!(pump(outward, to_service)), pin!(pump(inward, to_agent)));
    // Hanging up on a peer that is still answering the close would reset its connection.
    match future::select(outward, inward).await {
        future::Either::Left((Ok(()), rest)) => drop(timeout(FAREWELL, rest).await),
        future::Either::Right((Ok(()), rest)) => drop(timeout(FAREWELL, rest).await),
        future::Either::Left((failed, _)) | future::Either::Right((failed, _)) => return failed,
    }
    Ok(())
}

/// Carries one direction, up to and including its close.
async fn pump(
    mut from: impl futures_util::Stream<Item = io::Result<Message>> + Unpin,
    mut to: impl Sink<Message, Error = Error> + Unpin,
) -> io::Result<()> {
    while let Some(message) = from.try_next().await? {
        let last = message.is_close();
        match to.send(message).await {
            // That side closed first, and has had its answer.
            Err(Error::Protocol(ProtocolError::SendAfterClosing) | Error::AlreadyClosed) => {}
            Err(Error::ConnectionClosed) | Ok(()) => {}
            Err(error) => return Err(io::Error::other(error)),
        }
        if last {
            // One more read sends the answer to the close. How the peer then hangs up is no matter.
            drop(timeout(FAREWELL, from.next()).await);
            break;
        }
    }
    Ok(())
}
