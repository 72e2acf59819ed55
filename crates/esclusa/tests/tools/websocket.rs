//! Python's `websockets`, against a service that echoes.

use esclusa_testkit::{Mock, Rig, SECRET, full};
use futures_util::{SinkExt, StreamExt, future};
use http::Response;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Message,
        handshake::derive_accept_key,
        protocol::{
            CloseFrame, Role,
            frame::{
                Frame,
                coding::{Data, OpCode},
            },
        },
    },
};

use crate::support::{inside, open_service, outcomes, service, service_with, user, write};

/// Echoes any message but the few that [`converse`] takes as commands.
pub fn echo() -> Mock {
    Mock::raw(false, |mut request| {
        let login = request.headers().get("authorization").map(|login| login.to_str().unwrap());
        let login = login.unwrap_or_default().to_owned();
        let key = derive_accept_key(request.headers()["sec-websocket-key"].as_bytes());
        tokio::spawn(converse(hyper::upgrade::on(&mut request), login));
        let response = Response::builder()
            .status(101)
            .header("connection", "upgrade")
            .header("upgrade", "websocket")
            .header("sec-websocket-accept", key);
        future::ready(response.body(full("")).unwrap())
    })
}

async fn converse(upgrade: OnUpgrade, login: String) -> Option<()> {
    let socket = TokioIo::new(upgrade.await.ok()?);
    let mut socket = WebSocketStream::from_raw_socket(socket, Role::Server, None).await;
    while let Some(message) = socket.next().await {
        let Message::Text(text) = message.ok()? else { continue };
        let replies = match text.as_str() {
            "check" => vec![Message::text((login == format!("Bearer {SECRET}")).to_string())],
            "login" => vec![Message::text(&login)],
            "fragments" => fragments(&login),
            "large" => vec![Message::binary(vec![0; 20 << 20])],
            "leave" => {
                vec![Message::Close(Some(CloseFrame { code: 4000.into(), reason: "bye".into() }))]
            }
            json if json.starts_with('{') => {
                let sent: serde_json::Value = serde_json::from_str(json).unwrap();
                vec![Message::text(format!("{} {json}", sent["auth"]["token"] == SECRET))]
            }
            _ => vec![Message::Text(text)],
        };
        for reply in replies {
            socket.send(reply).await.ok()?;
        }
    }
    Some(())
}

/// One message, a byte to a frame.
fn fragments(text: &str) -> Vec<Message> {
    let frame = |(index, byte)| {
        let kind = if index == 0 { Data::Text } else { Data::Continue };
        Message::Frame(Frame::message(vec![byte], OpCode::Data(kind), index + 1 == text.len()))
    };
    text.bytes().enumerate().map(frame).collect()
}

/// The command that talks to `url`; the messages follow it.
pub fn client(rig: &Rig, url: &str) -> String {
    write(&rig.work, "client.py", include_str!("programs/websocket_client.py"));
    format!("python3.13 client.py {url}")
}

fn with_echo() -> (Rig, String) {
    let mock = echo();
    let rig = user(&["python3.13"], &service(&mock, &[("WEBSOCKET /talk", "private-read")]));
    let client = client(&rig, &format!("wss://a.test:{}/talk", mock.port));
    (rig, client)
}

#[test]
fn the_secret_is_added_and_its_echo_is_masked_however_it_is_framed() {
    let (rig, client) = with_echo();
    let masked = format!("Bearer {}", "*".repeat(SECRET.len()));
    let printed = inside(&rig, &[], &format!("{client} check login fragments"));
    assert_eq!(printed, format!("true\n{masked}\n{masked}\nclosed 1000"));
}

#[test]
fn a_close_from_either_side_is_clean() {
    let (rig, client) = with_echo();
    let printed = inside(&rig, &[], &format!("{client} hello; {client} leave"));
    assert_eq!(printed, "hello\nclosed 1000 \nclosed 4000 bye");
    assert_eq!(outcomes(&rig), ["done", "done"]);
}

#[test]
fn a_large_message_passes_in_one_frame() {
    let (rig, client) = with_echo();
    let printed = inside(&rig, &[], &format!("{client} large"));
    assert_eq!(printed, format!("{} bytes\nclosed 1000", 20 << 20));
}

#[test]
fn revoking_the_session_cuts_an_open_websocket() {
    let (rig, client) = with_echo();
    let mut shell = rig.shell(&[]);
    shell.begin(&format!("{client} hello wait"));
    assert_eq!([shell.line(), shell.line()], ["hello", "waiting"]);
    rig.ok(&["revoke", &shell.id]);
    assert_eq!(shell.result(), "closed 1006");
}

#[test]
fn a_websocket_with_no_tls_passes() {
    let mock = echo();
    let policy = open_service("b", "b.test", &mock, &[("WEBSOCKET /talk", "observe")]);
    let rig = user(&["python3.13"], &policy);
    let client = client(&rig, &format!("ws://b.test:{}/talk", mock.port));
    assert_eq!(inside(&rig, &[], &format!("{client} hello")), "hello\nclosed 1000");
}

#[test]
fn only_the_declared_field_of_the_first_message_takes_the_secret() {
    let mock = echo();
    let credential = "kind = 'websocket'\nname = 'auth.token'\nenv = 'WS_TOKEN'";
    let routes = [("WEBSOCKET /ws", "private-read")];
    let rig = user(&["python3.13"], &service_with(credential, &mock, &routes));
    let client = client(&rig, &format!("wss://a.test:{}/ws", mock.port));
    let own = r#""{\"note\":\"$WS_TOKEN\", \"auth\":{\"token\":\"$WS_TOKEN\"}}""#;
    let foreign = r#"'{"auth":{"token":"a-strangers-token"}}'"#;
    let script =
        format!("{client} {own} {own} {foreign} | sed s/$WS_TOKEN/P/g; {client} {foreign}");
    let masked = "*".repeat(SECRET.len());
    let expected = [
        &format!(r#"true {{"note":"P", "auth":{{"token":"{masked}"}}}}"#),
        r#"false {"note":"P", "auth":{"token":"P"}}"#,
        "closed 1006 ",
        "closed 1006 ",
    ];
    assert_eq!(rig.unattended(&[], &script).out.lines().collect::<Vec<_>>(), expected);
}
