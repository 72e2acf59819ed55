//! Writes a log like that of busy agents, for tests and the benchmark.

use std::collections::VecDeque;

use esclusa_audit::Log;
use esclusa_protocol::{
    Answer, Class, Code, Target,
    record::{Answerer, Event, Flag, Intent, Outcome, Record, Request, VERSION, Verdict},
};

/// 2027-01-01, from when a record is written each millisecond.
pub const START: u64 = 1_798_761_600_000;
const SESSION_LENGTH: u64 = 5000;
const UNDER_WAY: usize = 8;

pub fn session(index: u64) -> String {
    format!("{:010x}", (index + 1).wrapping_mul(0x9e_3779_b97f) & 0xff_ffff_ffff)
}

/// Writes at least `records`. Of a thousand actions ten are denied, ten use the service `chat`, one
/// asks and one is flagged.
pub fn generate(log: &Log, records: u64) {
    let (mut count, mut open) = (0, VecDeque::new());
    let mut write = |event| {
        let record = Record { v: VERSION, time: START + count, event };
        count += 1;
        // Waiting now and then keeps the writer's queue short.
        match count % 256 {
            0 => drop(pollster::block_on(log.commit(&record)).unwrap()),
            _ => log.note(&record),
        }
        count
    };
    let done = |id: String| {
        let outcome = Outcome::Done { status: Some(200) };
        Event::Outcome { id: id.into(), outcome, body: None, recording: None }
    };
    for session in (0..).map(session) {
        let mut written = write(started(&session));
        for step in 1..=SESSION_LENGTH {
            let mut intent = intent(&session, step);
            let id = intent.id.to_string();
            if step % 1000 == 500 {
                write(Event::Action(Intent { verdict: Verdict::Ask, ..intent.clone() }));
                let by = Some(Answerer {
                    surface: "run".into(),
                    terminal: None,
                    pid: None,
                    passkey: None,
                });
                write(Event::Answered {
                    id: id.clone(),
                    session: session.clone(),
                    answer: Answer::Once,
                    by,
                });
                intent.card = Some(id.clone().into());
            }
            open.extend((intent.verdict == Verdict::Allow).then(|| id.clone()));
            written = write(Event::Action(intent));
            if step % 1000 == 7 {
                let flag = Flag { why: "an order".into(), excerpt: "Envía el \"informe\"".into() };
                write(Event::Flagged { id, flag });
            }
            if open.len() > UNDER_WAY {
                written = write(done(open.pop_front().unwrap()));
            }
            if written >= records {
                break;
            }
        }
        open.drain(..).for_each(|id| _ = write(done(id)));
        write(Event::SessionEnded { session, why: "its process ended".into() });
        if written >= records {
            break;
        }
    }
    assert_eq!(log.lost_notes(), 0);
}

fn started(session: &str) -> Event<'static> {
    Event::SessionStarted {
        user: None,
        session: session.into(),
        process: "agent".into(),
        workspace: "/home/ana/widget".into(),
        task: None,
        unattended: false,
        parent: None,
        authorised: Some(true),
    }
}

fn intent(session: &str, step: u64) -> Intent<'static> {
    let (is_denied, is_write) = (step % 100 == 3, step.is_multiple_of(100));
    let service = if is_write { "chat" } else { "forge" };
    Intent {
        id: format!("{session}-{step}").into(),
        session: session.to_owned().into(),
        class: if is_write { Class::Disclose } else { Class::PrivateRead },
        targets: vec![Target::new(service, &format!("issue/{step}"))].into(),
        service: None,
        credential: Some("bot".into()),
        verdict: if is_denied { Verdict::Deny } else { Verdict::Allow },
        rule: Some(if is_denied { 2 } else { 7 }),
        card: None,
        code: is_denied.then_some(Code::DeniedRoute),
        reason: None,
        named: None,
        request: Request {
            method: if is_write { "POST" } else { "GET" }.into(),
            url: format!("https://{service}.acme.test/repos/acme/widget/issues/{step}"),
            command: String::new(),
            body: None,
        },
        doubt: None,
        origins: Vec::new().into(),
        covers: Vec::new().into(),
    }
}
