//! Puts each secret in its one place, escaped as that place needs.

use std::{ops::Range, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use esclusa_gate::{Objection, Place, Use, policy::Slot};
use esclusa_protocol::{Body, Code, HttpRequest};
use http::{HeaderName, HeaderValue, header};
use percent_encoding::{AsciiSet, percent_decode_str, utf8_percent_encode};

use super::{aws, cut_short};
use crate::{BoxError, Session, obtain, rules::Rules, scrub::RESERVED};

/// Telegram's tokens have a colon, which a path may hold as it is.
const IN_PATH: &AsciiSet = &RESERVED.remove(b':').remove(b'@');

/// A use, with what it sends.
pub type Filled = (Use, Arc<str>);

/// Replaces `rules` with those that scrub whatever had to be obtained.
pub async fn fill(
    uses: &[Use],
    session: &Arc<Session>,
    rules: &mut Arc<Rules>,
) -> Result<Vec<Filled>, Objection> {
    let mut filled = Vec::with_capacity(uses.len());
    for it in uses {
        let credential = &it.credential;
        let value = if is_obtained(it) {
            // Boxed, so that a request with a stored secret does not carry a renewal's state.
            let value = Box::pin(session.obtain(credential, rules)).await?;
            *rules = Some(session.broker.rules())
                .filter(|now| now.epoch == rules.epoch)
                .ok_or_else(obtain::changed)?;
            value
        } else {
            rules.secret(&credential.name).ok_or_else(cut_short)?.clone()
        };
        filled.push((it.clone(), value));
    }
    Ok(filled)
}

pub fn is_obtained(it: &Use) -> bool {
    it.credential.command.is_some() || it.credential.token_url().is_some()
}

/// Comes after every other change to the request, since a signature covers them.
pub fn inject(request: &mut HttpRequest, filled: &mut [Filled]) -> Result<(), Objection> {
    // From the end backwards, so that no splice moves the place of the next.
    filled.sort_by_key(|(it, _)| match &it.place {
        Place::Path(at) | Place::Form(at) | Place::Json(at) => usize::MAX - 1 - at.start,
        _ => usize::MAX,
    });
    for (it, secret) in filled {
        put(request, &it.place, secret).map_err(|why| {
            let (name, place) = (&it.credential.name, &it.place);
            Objection::new(
                Code::MissingSecret,
                format!("the secret of {name} does not fit {place}: {why}"),
            )
        })?;
    }
    Ok(())
}

fn put(request: &mut HttpRequest, place: &Place, secret: &str) -> Result<(), BoxError> {
    let token = secret.trim();
    let escaped = |set| utf8_percent_encode(token, set).to_string();
    match place {
        Place::Bearer => set(request, header::AUTHORIZATION, ["Bearer ", token].concat())?,
        Place::Basic { user } => {
            set(request, header::AUTHORIZATION, format!("Basic {}", pair(user, secret)))?
        }
        Place::Header(name) => set(request, name.clone(), token.to_owned())?,
        Place::Query(name) => {
            let is_other = |pair: &&str| {
                percent_decode_str(pair.split('=').next().unwrap_or_default()).ne(name.bytes())
            };
            let ours = format!("{}={}", utf8_percent_encode(name, RESERVED), escaped(RESERVED));
            let pairs = request.path.query().unwrap_or_default().split_terminator('&');
            let query = pairs.filter(is_other).chain([&*ours]).collect::<Vec<_>>().join("&");
            request.path = format!("{}?{query}", request.path.path()).try_into()?;
        }
        Place::Path(at) => {
            request.path =
                splice(request.path.as_str().as_bytes(), at, &escaped(IN_PATH)).try_into()?
        }
        Place::Form(at) => set_in_body(request, at, &escaped(RESERVED)),
        Place::Json(at) => set_in_body(request, at, &within_json(token)),
        Place::Message(_) | Place::SshLogin(_) | Place::CommitSignature => {}
        Place::Signature(signing) => aws::sign_again(request, signing, secret)?,
    }
    Ok(())
}

/// The spellings that a service receives, which it could encode once more.
pub fn as_sent(slot: &Slot, secret: &str) -> Vec<String> {
    let escaped = |set| utf8_percent_encode(secret.trim(), set).to_string();
    match slot {
        Slot::Basic { user } => vec![pair(user, secret).trim_end_matches('=').to_owned()],
        Slot::Query(_) => vec![escaped(RESERVED)],
        Slot::Path { .. } => vec![escaped(IN_PATH)],
        Slot::Form(_) => vec![escaped(RESERVED), within_json(secret.trim())],
        Slot::Message(_) => vec![within_json(secret.trim())],
        Slot::Bearer | Slot::Header(_) | Slot::Signature => Vec::new(),
    }
}

fn pair(user: &str, secret: &str) -> String {
    BASE64_STANDARD.encode(format!("{user}:{secret}"))
}

fn set(request: &mut HttpRequest, name: HeaderName, text: String) -> Result<(), BoxError> {
    let mut value = HeaderValue::try_from(text)?;
    value.set_sensitive(true);
    request.headers.insert(name, value);
    Ok(())
}

fn set_in_body(request: &mut HttpRequest, at: &Range<usize>, text: &str) {
    let body = splice(request.body.start(), at, text);
    request.headers.insert(header::CONTENT_LENGTH, body.len().into());
    request.body = Body::Held(body.into());
}

pub fn splice(bytes: &[u8], at: &Range<usize>, text: &str) -> Vec<u8> {
    [&bytes[..at.start], text.as_bytes(), &bytes[at.end..]].concat()
}

/// As part of a JSON string.
pub fn within_json(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}
