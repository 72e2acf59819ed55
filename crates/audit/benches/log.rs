//! Writes, verifies and searches scratch logs. `RECORDS` changes the size of the large one.

#![expect(clippy::unwrap_used, reason = "a benchmark")]

use std::time::Instant;

use esclusa_audit::{Error, Log, Paths, Reader, Status, reader_public_key, verify};
use memchr::memmem::Finder;
use serde::Serialize;
use tokio::task::JoinSet;

const SIGNING_KEY: [u8; 32] = [1; 32];
const READING_KEY: [u8; 32] = [2; 32];
const SESSIONS: u64 = 1000;

/// Shaped like the daemon's: a verdict, and then its outcome.
#[derive(Serialize)]
struct Record {
    v: u8,
    time: u64,
    #[serde(flatten)]
    event: Event,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Event {
    Action {
        id: String,
        session: String,
        class: &'static str,
        targets: [String; 1],
        credential: &'static str,
        verdict: &'static str,
        rule: u8,
        request: Request,
    },
    Outcome {
        id: String,
        outcome: Outcome,
    },
}

#[derive(Serialize)]
struct Request {
    method: &'static str,
    url: String,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Outcome {
    Done { status: u16 },
}

fn session(action: u64) -> String {
    format!("{:010x}", (action % SESSIONS + 1) * 0x3f1c_2b7d)
}

fn record(number: u64) -> Record {
    let (action, session) = (number / 2, session(number / 2));
    let (id, place) = (format!("{session}-{action}"), format!("acme/project-{}", action % 97));
    let url = format!("https://api.forge.test/repos/{place}/issues/{action}/comments?per_page=100");
    let event = match number % 2 {
        0 => Event::Action {
            id,
            session,
            class: "private-read",
            targets: [format!("forge:{place}")],
            credential: "forge",
            verdict: "allow",
            rule: 7,
            request: Request { method: "GET", url },
        },
        _ => Event::Outcome { id, outcome: Outcome::Done { status: 200 } },
    };
    Record { v: 1, time: 1_800_000_000_000 + number, event }
}

/// Each writer waits for one record's sync before it gives the next.
fn write(paths: &Paths, numbers: std::ops::Range<u64>, writers: usize) {
    let log = Log::open(paths, &SIGNING_KEY, &reader_public_key(&READING_KEY)).unwrap();
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let mut tasks = JoinSet::new();
        for writer in 0..writers {
            let (log, numbers) = (log.clone(), numbers.clone().skip(writer).step_by(writers));
            tasks.spawn(async move {
                for number in numbers {
                    let _ = log.commit(&record(number)).await.unwrap();
                }
            });
        }
        tasks.join_all().await;
    });
    log.close().unwrap();
}

fn query(paths: &Paths, records: u64) {
    let (wanted, mut found) = (session(7), 0);
    let finder = Finder::new(&wanted);
    let parse = |json: &[u8]| serde_json::from_slice::<serde_json::Value>(json).unwrap();
    let select = |_, json: &[u8]| finder.find(json).map(|_| parse(json));
    let count = |_, _| {
        found += 1;
        Ok::<_, Error>(())
    };
    Reader::open(paths, &READING_KEY, None).unwrap().read(select, count, |_| {}).unwrap();
    assert_eq!(found, 2 * (records / 2 - 7).div_ceil(SESSIONS));
}

fn time(what: &str, records: u64, runs: usize, work: impl Fn()) {
    let once = |_| {
        let start = Instant::now();
        work();
        start.elapsed().as_secs_f64()
    };
    let mut times: Vec<f64> = (0..runs).map(once).collect();
    times.sort_by(f64::total_cmp);
    let median = times[runs / 2];
    println!("  {what:<16} {median:>8.3} s {:>12.0} records a second", records as f64 / median);
}

fn measure(title: &str, records: u64, fill: impl Fn(&Paths)) {
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let paths =
        Paths { log: dir.path().join("audit"), checkpoints: dir.path().join("checkpoints") };
    println!("{records} records, {title}");
    time("written", records, 1, || fill(&paths));
    time("verified", records, 5, || {
        let report = verify(&paths, None).unwrap();
        assert_eq!((report.status, report.records), (Status::Intact, records));
    });
    time("filtered", records, 5, || query(&paths, records));
    let files = paths.log.read_dir().unwrap().map(|file| file.unwrap().metadata().unwrap().len());
    println!("  {} bytes a record", files.sum::<u64>() / records);
}

fn main() {
    let records = std::env::var("RECORDS").map_or(10_000_000, |text| text.parse().unwrap());
    measure("from 1,024 writers", records, |paths| write(paths, 0..records, 1024));
    measure("from 64 writers", 500_000, |paths| write(paths, 0..500_000, 64));
    measure("one to a frame", 50_000, |paths| write(paths, 0..50_000, 1));
    // As when actions are over a second apart. Reopening is the quick way to a new epoch.
    measure("one to an epoch", 500, |paths| (0..500).for_each(|it| write(paths, it..it + 1, 1)));
}
