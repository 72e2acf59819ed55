//! Sends a permitted HTTP request, with its secret in the declared slot.

use std::sync::Arc;

use esclusa_gate::{Meaning, Objection, Place, Traffic, login_target};
use esclusa_protocol::{Action, Code, HttpRequest, Refusal};
use http::{HeaderValue, Response, StatusCode, header};
use hyper::{body::Incoming, upgrade::OnUpgrade};

use super::{
    cut_short, encoding,
    exchange::Exchange,
    fail, failure, inject,
    links::{Link, Origin},
    range::Asked,
    reply::{self, Passing},
    websocket::{self, Outward},
};
use crate::{
    Permit, Session, Stream,
    body::{MEMORY, Rest, Watch, hold, whole},
    journal::Ending,
    mcp::learn_from_reply,
    nodes,
    outbound::Lookout,
    permit::Cleared,
    sanitized,
    scrub::issued::Suspicion,
    submit::{Ruling, refusal},
};

const LARGEST_LOGIN_REPLY: u64 = 1 << 20;

impl Permit {
    pub async fn send(
        self,
        session: &Arc<Session>,
        upgrade: Option<OnUpgrade>,
    ) -> Result<Response<Stream>, Refusal> {
        let (Cleared { action, rest, mut ruling, unasked }, mut ending) = self.spend();
        let is_shown =
            |request: &HttpRequest| ruling.meaning.is_shown && !sanitized::asks_for_data(request);
        let sanitizer = ruling
            .rules
            .policy
            .sanitizer
            .as_ref()
            .filter(|_| action.http().is_some_and(is_shown))
            .cloned();
        let answered = match action {
            Action::Http(mut request) => {
                if sanitizer.is_some() {
                    request.headers.remove(header::ACCEPT_ENCODING);
                }
                ask_service(request, rest, &mut ruling, unasked, session, &mut ending).await
            }
            _ => Err(cut_short()),
        };
        let Ruling { meaning, rules, links, .. } = ruling;
        let Answered { mut response, passing, reusable, websocket } =
            answered.map_err(|why| fail(&mut ending, &rules, why))?;

        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            let unasked =
                || Objection::new(Code::UnreadableReply, "the service switched protocols unasked");
            let (agent, outward) =
                upgrade.zip(websocket).ok_or_else(|| fail(&mut ending, &rules, unasked()))?;
            let service = hyper::upgrade::on(&mut response);
            let head = websocket::accept(response, &passing);
            links.spawn(websocket::relay(agent, service, *outward, passing, ending));
            return Ok(head);
        }
        // A login that was allowed for one session passes nothing on.
        let learns = meaning.traffic == Traffic::Login && (meaning.logins_last || !unasked);
        let id = ending.id.clone();
        let response = reply::pass(response, passing, ending, links, reusable)
            .map_err(|(mut ending, why)| fail(&mut ending, &rules, why))?;
        let read = if let Some(list) = meaning.mcp.filter(|it| it.method == "tools/list") {
            Box::pin(learn_from_reply(response, &list.server, session)).await
        } else if let Some((lesson, service)) = meaning.lesson.zip(meaning.service.as_ref()) {
            Ok(Box::pin(nodes::learn(response, lesson, &service.name, session)).await)
        } else if let Some(service) = meaning.service.filter(|_| learns) {
            Box::pin(learn_login(response, &service.name, session)).await
        } else if let Some(sanitizer) = sanitizer {
            Box::pin(sanitized::pass(response, sanitizer, session, &id)).await
        } else {
            Ok(response)
        };
        read.map_err(|why| refusal(&id, why, None))
    }
}

/// The head of a service's reply, with what is needed to pass on the rest.
struct Answered {
    response: Response<Incoming>,
    passing: Passing,
    reusable: Option<(Origin, Link)>,
    websocket: Option<Box<Outward>>,
}

async fn ask_service(
    mut request: HttpRequest,
    rest: Rest,
    ruling: &mut Ruling,
    unasked: bool,
    session: &Arc<Session>,
    ending: &mut Ending,
) -> Result<Answered, Objection> {
    let Ruling { meaning, rules, links, .. } = ruling;
    let mut filled = inject::fill(&meaning.uses, session, rules).await?;
    let scrubber = &rules.keys.as_ref().ok_or_else(cut_short)?.scrubber;
    session.protected.add_logins(&meaning.login_tokens);
    prepare(&mut request, meaning)?;
    let ranged = !filled.is_empty() && request.headers.contains_key(header::RANGE);
    let passing = Passing {
        scrubber: scrubber.clone(),
        sought: scrubber.sought_for(meaning.uses.iter().map(|it| &*it.credential.name)),
        managed: meaning.service.clone().filter(|service| !service.credentials.is_empty()),
        suspicion: Suspicion::of(&request, meaning),
        signed: meaning.uses.iter().any(|it| matches!(it.place, Place::Signature(_))),
        takes_encodings: request
            .headers
            .get(header::ACCEPT_ENCODING)
            .is_some_and(|value| value != "identity"),
        range: ranged
            .then(|| Asked::widen(&mut request.headers, scrubber.longest_echo()))
            .flatten(),
        download_mib: rules.policy.limits.download_mib,
    };
    let websocket = request.websocket.then(|| {
        let fields = filled.iter().filter_map(|(it, secret)| match &it.place {
            Place::Message(field) => Some((field.clone(), secret.clone())),
            _ => None,
        });
        Box::new(Outward::new(
            Lookout::new(None, meaning, rules, &session.protected),
            fields.collect(),
        ))
    });
    inject::inject(&mut request, &mut filled)?;
    let watch = || {
        Watch::new(Some(&request.headers), meaning, rules, session)
            .under_way(meaning, session, ending)
    };
    let body = rest.into_stream(&request.body, watch);
    // What a person approved is sent once. Any other plain read can be repeated.
    let repeatable =
        unasked && meaning.class.is_read() && request.method.is_safe() && request.body.is_empty();
    let origin =
        Origin { scheme: request.scheme, authority: request.authority.clone(), epoch: rules.epoch };
    let proxy = session.terms.parent_proxy.as_ref();
    let exchange = Exchange { request: &request, origin: &origin, links, proxy, rules };
    let (response, link) = exchange
        .run(body, repeatable)
        .await
        .map_err(|why| if links.is_cut() { cut_short() } else { why })?;
    ending.status = Some(response.status().as_u16());
    if response.status() == StatusCode::UNAUTHORIZED {
        for (it, value) in filled.iter().filter(|(it, _)| inject::is_obtained(it)) {
            session.broker.leases.doubt(&it.credential.name, value);
        }
    }
    let reusable = (!matches!(link, Link::Two(_))).then_some((origin, link));
    Ok(Answered { response, passing, reusable, websocket })
}

fn prepare(request: &mut HttpRequest, meaning: &Meaning) -> Result<(), Objection> {
    if meaning.bare {
        let site =
            HeaderValue::try_from(request.site().to_string()).map_err(|error| failure(&error))?;
        let fixed = [(header::USER_AGENT, "esclusa"), (header::ACCEPT, "*/*")]
            .map(|(name, value)| (name, HeaderValue::from_static(value)));
        request.headers = [(header::HOST, site)].into_iter().chain(fixed).collect();
    }
    let headers = &mut request.headers;
    if !meaning.uses.is_empty() {
        encoding::offer_only_readable(headers);
    }
    if meaning.traffic == Traffic::Login || meaning.mcp.is_some() {
        headers.remove(header::ACCEPT_ENCODING);
    }
    if request.websocket {
        websocket::offer(headers);
    }
    Ok(())
}

/// The tokens that replace a person's login are that person's too. Only their fingerprints are kept.
async fn learn_login(
    response: Response<Stream>,
    service: &str,
    session: &Session,
) -> Result<Response<Stream>, Objection> {
    let (head, mut body) = response.into_parts();
    let bytes = hold(&mut body, LARGEST_LOGIN_REPLY, session.memory.open(MEMORY)).await?;
    let issued: serde_json::Value = serde_json::from_slice(&bytes).unwrap_or_default();
    let tokens =
        ["access_token", "refresh_token"].into_iter().filter_map(|name| issued.get(name)?.as_str());
    session.protected.add_logins(tokens.clone());
    let logins: Vec<_> = tokens.map(|token| login_target(service, token)).collect();
    if head.status.is_success() && !logins.is_empty() {
        // The old token may be spent already, so the agent gets the new one even if this fails; it then costs a card.
        let _ = session.broker.remember_logins(logins);
    }
    Ok(Response::from_parts(head, whole(bytes)))
}
