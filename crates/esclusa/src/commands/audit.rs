//! Verifying the log, and reading it as two journals.

use std::{
    collections::HashMap,
    time::{Duration, UNIX_EPOCH},
};

use anyhow::{Context as _, Result};
use esclusa_audit::Status;
use esclusa_protocol::{
    control::{Failure, Request},
    record::{Event, Flag, Intent, Outcome, Record, Recording, Verdict},
};
use serde::Serialize;

use super::Context;

pub fn verify(context: &Context, key: Option<&str>) -> Result<bool> {
    let report = esclusa_audit::verify(&context.home.log(), key)?;
    let status = serde_json::to_value(report.status)?;
    let lines = [format!("{}: {} records", status.as_str().unwrap_or_default(), report.records)];
    context.report.print(
        &report,
        lines
            .into_iter()
            .chain(report.problem.clone())
            .chain(report.key.iter().map(|key| format!("key {key}"))),
    )?;
    Ok(matches!(report.status, Status::Intact | Status::Torn))
}

#[derive(Serialize)]
struct Activity {
    time: String,
    #[serde(flatten)]
    intent: Intent<'static>,
    outcome: &'static str,
    status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    recording: Option<Recording>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    flags: Vec<Flag>,
}

/// A row is printed once its action has ended, so memory holds only those under way.
pub fn activity(context: &Context) -> Result<()> {
    let print = |row: Activity| {
        let Activity { time, intent, outcome, .. } = &row;
        let detail = row
            .status
            .map(|status| status.to_string())
            .or(intent.code.map(|code| code.to_string()))
            .or(row.failure.clone());
        let asked = if intent.card.is_some() { ", by a person" } else { "" };
        let flagged =
            if row.flags.is_empty() { "" } else { "; what it read looks like an injection" };
        let (request, detail) =
            (&intent.request, detail.map(|detail| format!(" {detail}")).unwrap_or_default());
        let line = format!(
            "{time} {:<14} {:<12} {} {}: {outcome}{detail}{asked}{flagged}",
            intent.id,
            intent.class.to_string(),
            request.method,
            [&*request.url, &request.command].join(" ").trim_end()
        );
        context.report.print(&row, [line])
    };
    let mut open: HashMap<String, Activity> = HashMap::new();
    let read = read(context, |time, event| match event {
        Event::Action(intent) => {
            // An intent with no outcome is unknown: the request may or may not have left.
            let outcome = match intent.verdict {
                Verdict::Allow => "unknown",
                Verdict::Ask => "unanswered",
                Verdict::Deny => "refused",
            };
            let row = Activity {
                time,
                intent,
                outcome,
                status: None,
                failure: None,
                recording: None,
                flags: Vec::new(),
            };
            if row.intent.verdict == Verdict::Deny {
                open.remove(&*row.intent.id);
                return print(row);
            }
            open.insert(row.intent.id.to_string(), row);
            Ok(())
        }
        // A caller that has left gets no verdict after the answer.
        Event::Answered { id, answer, .. } => {
            if let Some(row) = open.get_mut(&id).filter(|row| row.intent.verdict == Verdict::Ask) {
                (row.outcome, row.intent.card) =
                    (if answer.approves() { "approved" } else { "refused" }, Some(id.into()));
            }
            Ok(())
        }
        Event::Flagged { id, flag } => {
            open.get_mut(&id).into_iter().for_each(|row| row.flags.push(flag.clone()));
            Ok(())
        }
        Event::Outcome { id, outcome, body, recording } => {
            open.remove(&*id).map_or(Ok(()), |mut row| {
                row.recording = recording;
                row.intent.request.body = row.intent.request.body.or(body);
                print(match outcome {
                    Outcome::Done { status } => Activity { outcome: "done", status, ..row },
                    Outcome::Abandoned { status } => {
                        Activity { outcome: "abandoned", status, ..row }
                    }
                    Outcome::Failed { why } => {
                        Activity { outcome: "failed", failure: Some(why), ..row }
                    }
                })
            })
        }
        _ => Ok(()),
    });
    let mut rest: Vec<Activity> = open.into_values().collect();
    rest.sort_by(|left, right| left.time.cmp(&right.time));
    rest.into_iter().try_for_each(print).and(read)
}

#[derive(Serialize)]
struct Session {
    id: String,
    process: String,
    workspace: String,
    task: Option<String>,
    unattended: bool,
    started: String,
    granted: Vec<String>,
    revoked: Vec<String>,
    ended: Option<String>,
    why: Option<String>,
}

pub fn sessions(context: &Context) -> Result<()> {
    let mut rows: Vec<Session> = Vec::new();
    let read = read(context, |time, event| {
        let mut update = |id: &str, change: &dyn Fn(&mut Session)| {
            rows.iter_mut().rfind(|row| row.id == id).into_iter().for_each(change)
        };
        match event {
            Event::Granted { session, what, .. } => {
                update(&session, &|row| row.granted.push(what.clone()))
            }
            Event::GrantRevoked { session, what } => {
                update(&session, &|row| row.revoked.push(what.clone()))
            }
            Event::SessionEnded { session, why } => update(&session, &|row| {
                (row.ended, row.why) = (Some(time.clone()), Some(why.clone()))
            }),
            Event::SessionStarted { session: id, process, workspace, task, unattended, .. } => {
                let (granted, revoked, ended, why) = Default::default();
                rows.push(Session {
                    id,
                    process,
                    workspace,
                    task,
                    unattended,
                    started: time,
                    granted,
                    revoked,
                    ended,
                    why,
                });
            }
            _ => {}
        }
        Ok(())
    });
    let print = |row: &Session| {
        let line = format!(
            "{} {} {} in {}: {}",
            row.started,
            row.id,
            row.process,
            row.workspace,
            row.why.as_deref().unwrap_or("no end is recorded")
        );
        context.report.print(
            row,
            [line].into_iter().chain(row.granted.iter().map(|what| format!("  granted {what}"))),
        )
    };
    rows.iter().try_for_each(print).and(read)
}

/// The reading key comes from the passphrase, in this process.
pub fn read(
    context: &Context,
    mut each: impl FnMut(String, Event<'static>) -> Result<()>,
) -> Result<()> {
    let key = esclusa_vault::unwrap_seed(&context.home.0, &context.person.passphrase()?)?
        .log_reading_key();
    if let Some(mut daemon) = context.running_daemon()? {
        // A log that cannot be written can still be read.
        let _ = daemon.exchange::<()>(&Request::Flush, &[]);
    }
    let broken = |error: esclusa_audit::Error| Failure::Refused(error.to_string());
    for record in esclusa_audit::read(&context.home.log(), &key).map_err(broken)? {
        let record: Record<'static> = serde_json::from_slice(&record.map_err(broken)?)
            .context("a record is from a newer esclusa; upgrade")?;
        each(
            humantime::format_rfc3339_millis(UNIX_EPOCH + Duration::from_millis(record.time))
                .to_string(),
            record.event,
        )?;
    }
    Ok(())
}
