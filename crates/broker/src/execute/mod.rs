//! Executors: the only code that resolves a name, opens an outbound socket or sends a secret.

mod aws;
mod courier;
mod dial;
mod encoding;
mod exchange;
mod forgiving;
mod inject;
mod links;
mod parent;
mod range;
mod reply;
mod request;
mod roots;
mod sign;
mod ssh;
mod tcp;
mod websocket;

pub(crate) use courier::Courier;
pub use dial::Socket;
use esclusa_gate::Objection;
pub(crate) use esclusa_protocol::control::InheritedProxy;
use esclusa_protocol::{Code, Refusal};
use http::{HeaderMap, HeaderName, HeaderValue, header};
pub(crate) use inject::as_sent;
pub(crate) use links::Links;
pub(crate) use roots::Roots;
pub(crate) use ssh::Feeding;
pub use ssh::{Exit, Printed, SSH_QUEUE};
pub use tcp::Tunnel;

use crate::{journal::Ending, rules::Rules, submit::refusal};

/// Removes what speaks of one connection and not of the message.
pub fn strip_hop_headers(headers: &mut HeaderMap) {
    let listed = headers
        .get_all(header::CONNECTION)
        .iter()
        .flat_map(tokens)
        .filter(|name| !name.eq_ignore_ascii_case("keep-alive"));
    let listed: Vec<HeaderName> = listed.flat_map(str::parse).collect();
    let is_hop = |name: &&HeaderName| {
        let fixed = [
            "connection",
            "keep-alive",
            "proxy-connection",
            "proxy-authorization",
            "proxy-authenticate",
            "transfer-encoding",
            "upgrade",
        ];
        fixed.contains(&name.as_str())
            || (listed.contains(name)
                && !["host", "content-length", "content-encoding"].contains(&name.as_str()))
    };
    while let Some(name) = headers.keys().find(is_hop).cloned() {
        headers.remove(name);
    }
}

/// The items of a comma-separated header. One that is not text gives an item that matches nothing.
fn tokens(value: &HeaderValue) -> impl Iterator<Item = &str> {
    value.to_str().unwrap_or("?").split(',').map(str::trim).filter(|token| !token.is_empty())
}

/// An objection that stopped a body on its way keeps its own code.
pub(crate) fn failure(error: &(dyn std::error::Error + 'static)) -> Objection {
    let causes = || std::iter::successors(Some(error), |error| error.source());
    let objection = causes().find_map(|cause| cause.downcast_ref::<Objection>().cloned());
    objection.unwrap_or_else(|| {
        Objection::new(
            Code::UpstreamFailed,
            causes().map(ToString::to_string).collect::<Vec<_>>().join(": "),
        )
    })
}

pub(crate) fn cut_short() -> Objection {
    Objection::new(
        Code::UpstreamFailed,
        "the session was revoked or the vault locked while this was under way",
    )
}

pub(crate) fn fail(ending: &mut Ending, rules: &Rules, mut objection: Objection) -> Refusal {
    objection.reason = rules.redact(objection.reason);
    ending.failed(format!("{}: {}", objection.code, objection.reason));
    let mut refusal = refusal(&ending.id, objection, None);
    if let Some(status) = ending.status {
        refusal.next = format!(
            "The service has already answered {status}, so do not repeat a write. {}",
            refusal.next
        );
    }
    refusal
}
