//! Replays the log. It keeps no replies, no headers and only the start of a body, so an action whose
//! verdict rested on those is counted and left out.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use esclusa_gate::{Grant, Policy, reads_whole_body};
use esclusa_protocol::{
    Action, Answer, Body, Code, McpRequest,
    record::{Carrying, Event, Intent, Verdict},
};
use serde_json::json;

use super::{Call, Judged, Rehearsal};
use crate::{audit, commands::Context, output::say};

/// Refusals that the policy alone decides.
const BY_POLICY: [Code; 4] =
    [Code::DeniedRoute, Code::MintsCredential, Code::ForbiddenAddress, Code::NeedsApproval];

struct Session<'a> {
    rehearsal: Rehearsal<'a>,
    has_acted: bool,
    /// What each open card offers under the new policy.
    asked: HashMap<String, Vec<Grant>>,
}

pub fn replay(context: &Context, policy: &Policy, only: Option<&str>) -> Result<()> {
    let mut sessions = HashMap::new();
    let (mut started, mut same, mut changed, mut left_out) = (0, 0, 0, 0);
    audit::read(context, |event| {
        match event {
            Event::SessionStarted { session, task, unattended, .. }
                if only.is_none_or(|it| it == session) =>
            {
                let rehearsal =
                    Rehearsal::new(policy, task.as_deref().filter(|_| !unattended), Vec::new());
                sessions.insert(
                    session,
                    Session { rehearsal, has_acted: false, asked: HashMap::new() },
                );
                started += 1;
            }
            Event::SessionEnded { session, .. } => drop(sessions.remove(&session)),
            Event::Granted { session, what, .. } => {
                // Folders and ports are listed too, and the new policy may lack a service.
                let at_launch = sessions.get_mut(&session).filter(|it| !it.has_acted);
                let _ = at_launch.map(|it| it.rehearsal.scope.add(&what, policy));
            }
            Event::Answered { id, session, answer: Answer::Session, .. } => {
                if let Some(Session { rehearsal, asked, .. }) = sessions.get_mut(&session) {
                    rehearsal.grants.extend(asked.get(&id).into_iter().flatten().cloned());
                }
            }
            Event::Action(intent) => {
                let Some(session) = sessions.get_mut(&*intent.session) else { return Ok(()) };
                // An action that asked has a second record, for the answer.
                if session.asked.remove(&*intent.id).is_some() {
                    return Ok(());
                }
                match session.judge(&intent, policy) {
                    None => left_out += 1,
                    Some(now)
                        if now.verdict == verdict_of(&intent) && now.class == intent.class =>
                    {
                        same += 1
                    }
                    Some(now) => {
                        changed += 1;
                        print(context, &intent, &now)?;
                    }
                }
            }
            _ => {}
        }
        Ok(())
    })?;
    ensure!(
        only.is_none() || started > 0,
        "the log has no such session; `esclusa audit sessions` lists them"
    );
    say(format_args!(
        "{changed} would change, {same} would not, and the log holds too little of {left_out} to tell"
    ));
    Ok(())
}

impl Session<'_> {
    fn judge(&mut self, intent: &Intent<'_>, policy: &Policy) -> Option<Judged> {
        self.has_acted = true;
        let was = verdict_of(intent);
        let judged = action(intent, policy).map(|action| self.rehearsal.call(&action, None));
        let grants = judged.as_ref().map(|it| it.grants.clone()).unwrap_or_default();
        if intent.verdict == Verdict::Ask {
            self.asked.insert(intent.id.to_string(), grants);
        } else if was != Verdict::Ask {
            self.rehearsal.grants.extend(grants);
        }
        judged.map(|judged| match &intent.doubt {
            Some(doubt) if judged.verdict == Verdict::Allow && !judged.class.is_read() => {
                Judged { verdict: Verdict::Ask, reason: doubt.to_string(), ..judged }
            }
            _ => judged,
        })
    }
}

fn verdict_of(intent: &Intent<'_>) -> Verdict {
    let has_asked = intent.card.is_some() || intent.code == Some(Code::NeedsApproval);
    if has_asked { Verdict::Ask } else { intent.verdict }
}

fn action(intent: &Intent<'_>, policy: &Policy) -> Option<Action> {
    let request = &intent.request;
    let rests_on_more = intent.rule == Some(1)
        || intent.code.is_some_and(|code| !BY_POLICY.contains(&code))
        || intent.named.is_some()
        || intent.origins.iter().any(|origin| origin.kind == Carrying::PrivateText)
        || intent
            .credential
            .as_ref()
            .and_then(|name| policy.credential(name))
            .is_some_and(|it| it.signs())
        || request.url.ends_with("/git-receive-pack")
        || request.command.starts_with("git-receive-pack");
    let body = request.body.as_ref().map_or("", |body| &body.start);
    let is_whole = request.body.as_ref().is_none_or(|it| it.length == body.len() as u64);
    match &*request.method {
        _ if rests_on_more => None,
        "MCP" => {
            let server = request.url.strip_prefix("mcp://").filter(|_| is_whole)?.into();
            Some(Action::Mcp(McpRequest {
                server,
                method: request.command.clone(),
                body: Body::Held(body.to_owned().into()),
            }))
        }
        "SSH" => {
            let host = intent.targets.first()?.as_str().split(':').next()?.into();
            Call::Ssh { host, command: request.command.clone(), stdin: body.into() }
                .action(policy)
                .ok()
        }
        method if request.url.starts_with("http") && method != "WEBSOCKET" => {
            let (method, url, headers) = (method.into(), request.url.clone(), Default::default());
            let action =
                Call::Http { method, url, headers, body: body.into() }.action(policy).ok()?;
            (is_whole || !reads_whole_body(action.http()?, policy)).then_some(action)
        }
        _ => None,
    }
}

fn print(context: &Context, intent: &Intent<'_>, now: &Judged) -> Result<()> {
    let (request, was) = (&intent.request, verdict_of(intent));
    let line = format!(
        "{} {} {}: {was} ({}), now {} ({}): {}",
        intent.id,
        request.method,
        [&*request.url, &request.command].join(" ").trim_end(),
        intent.class,
        now.verdict,
        now.class,
        now.reason
    );
    let value = json!({ "id": intent.id, "request": request, "was": { "verdict": was, "class": intent.class }, "now": now });
    context.report.print(&value, [line])
}
