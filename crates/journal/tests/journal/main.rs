//! Queries over logs that are longer, or odder, than a session in a test could make.

#![expect(clippy::unwrap_used, reason = "tests")]

mod generate;

use esclusa_audit::{Log, Paths, reader_public_key};
use esclusa_journal::{Activity, Ended, Error, Filter, Journal, Query, Time, parse_time};
use generate::{START, generate};
use serde_json::{Value, json, value::RawValue};

fn journal(write: impl FnOnce(&Log)) -> (Journal, tempfile::TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let paths = Paths { log: folder.path().join("log"), checkpoints: folder.path().join("marks") };
    let log = Log::open(&paths, &[1; 32], &reader_public_key(&[2; 32])).unwrap();
    write(&log);
    log.close().unwrap();
    (Journal::new(paths, &[2; 32]), folder)
}

fn rows(journal: &Journal, filter: &Filter) -> Vec<Activity> {
    let mut rows = Vec::new();
    journal.activity(filter, &mut rows).unwrap();
    rows
}

fn note(log: &Log, time: u64, kind: &str, event: &str) {
    let text = format!(r#"{{"v":1,"time":{time},"{kind}":{event}}}"#);
    log.note(&RawValue::from_string(text).unwrap());
}

/// As the first release wrote it.
fn verdict(log: &Log, time: u64, id: &str, verdict: &str, more: &str) {
    let start = format!(r#""id":"s-{id}","session":"s","class":"mutate","targets":["a:b"]"#);
    let request = r#""request":{"method":"PUT","url":"https://a.test/b"}"#;
    let event =
        format!(r#"{{{start},"credential":null,"verdict":"{verdict}","rule":6,{more}{request}}}"#);
    note(log, time, "action", &event);
}

fn page(journal: &Journal, limit: usize, before: Option<u64>) -> Vec<Activity> {
    journal.page(&Query { filter: Filter::default(), limit, before }, &mut |_| {}).unwrap().rows
}

#[test]
fn a_filter_gives_the_same_rows_listed_or_paged_as_looking_at_every_row_does() {
    let (journal, _folder) = journal(|log| generate(log, 12_000));
    let mut all = rows(&journal, &Filter::default());
    all.sort_by_key(|row| std::cmp::Reverse(row.record));
    assert!(all.iter().all(|row| row.outcome != Ended::Unknown));
    let (second, [since, until]) = (generate::session(1), [START + 900, START + 1100].map(Time));
    type IsWanted<'a> = &'a dyn Fn(&Activity) -> bool;
    let cases: [(Value, IsWanted<'_>); 9] = [
        (json!({ "verdict": "deny" }), &|row| row.intent.code.is_some()),
        (json!({ "verdict": "ask" }), &|row| row.answered.is_some()),
        (json!({ "service": "Chat", "verdict": "allow" }), &|row| row.request().contains("chat")),
        (json!({ "class": "disclose" }), &|row| row.request().starts_with("POST")),
        (json!({ "flagged": true }), &|row| !row.flags.is_empty()),
        (json!({ "session": second[..4].to_uppercase() }), &|row| row.intent.session == second),
        (json!({ "since": since, "until": until }), &|row| (since..until).contains(&row.time)),
        (json!({ "search": "ENVÍA \"informe\" get" }), &|row| !row.flags.is_empty()),
        (json!({ "search": "issues/499" }), &|row| row.request().contains("issues/499")),
    ];
    let text = |rows: &[Activity]| serde_json::to_string(rows).unwrap();
    for (filter, is_wanted) in cases {
        let wanted = Vec::from_iter(all.iter().filter(|row| is_wanted(row)).cloned());
        let filter: Filter = serde_json::from_value(filter).unwrap();
        let mut listed = rows(&journal, &filter);
        listed.sort_by_key(|row| std::cmp::Reverse(row.record));
        assert!(!wanted.is_empty() && text(&listed) == text(&wanted), "{filter:?}");
        let mut query = Query { filter, limit: wanted.len() / 2 + 1, before: None };
        let first = journal.page(&query, &mut |_| {}).unwrap();
        query.before = first.next;
        let last = journal.page(&query, &mut |_| {}).unwrap();
        assert!(last.next.is_none() && text(&[first.rows, last.rows].concat()) == text(&wanted));
    }
    let copy: Vec<Activity> = serde_json::from_str(&text(&all[..600])).unwrap();
    assert_eq!(text(&copy), text(&all[..600]));
    let filter = Filter { search: Some("credential".into()), ..Filter::default() };
    assert!(rows(&journal, &filter).is_empty(), "a field's name is no text");
}

#[test]
fn a_page_finds_an_answer_and_an_outcome_that_lie_far_from_their_verdict() {
    let (journal, _folder) = journal(|log| {
        let wait = || (0..5000).for_each(|_| note(log, 1, "log-read", "{}"));
        verdict(log, 1, "1", "ask", "");
        note(log, 1, "answered", r#"{"id":"s-1","session":"s","answer":"once"}"#);
        wait();
        verdict(log, 2, "1", "allow", r#""card":"s-1","#);
        wait();
        note(log, 9, "outcome", r#"{"id":"s-1","outcome":{"done":{"status":201}}}"#);
    });
    for (limit, before) in [(1, Some(6000)), (9, None)] {
        let rows = page(&journal, limit, before);
        assert_eq!((rows.len(), &*rows[0].ending()), (1, "done 201 in 7 ms"));
        assert!(rows[0].answered.is_some());
    }
    assert!(page(&journal, 9, Some(4000)).is_empty(), "the question is no row of its own");
}

#[test]
fn an_older_log_reads_and_an_action_that_a_crash_cut_keeps_its_place() {
    let (journal, _folder) = journal(|log| {
        let start =
            r#"{"session":"s","process":"sh","workspace":"/w","task":null,"unattended":false}"#;
        note(log, 1, "session-started", start);
        note(log, 2, "granted", r#"{"session":"s","what":"a:b"}"#);
        verdict(log, 3, "1", "allow", "");
        note(log, 3, "sanitized", r#"{"id":"s-1","removed":["e.test/pixel"]}"#);
        note(log, 4, "unlocked", "{}");
        let origin =
            r#"{"kind":"link","value":"e.test","source":"a:b","action":"s-1","hidden":"comment"}"#;
        verdict(
            log,
            100_000,
            "2",
            "deny",
            &format!(r#""card":"s-2","code":"denied-by-person","origins":[{origin}],"#),
        );
    });
    let rows = rows(&journal, &Filter::default());
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| row.outcome)),
        [Ended::Unknown, Ended::Refused]
    );
    let read = journal.trace("s-1", &mut |_| {}).unwrap();
    assert!(
        read.lines().concat().contains("out of the reply: e.test/pixel") && read.sequels.len() == 1
    );
    let story = journal.trace("s-2", &mut |_| {}).unwrap().lines().join("\n");
    for part in ["s-1 PUT", "hidden text in a:b", "not in the log", "by a person", "granted a:b"] {
        assert!(story.contains(part), "{part} is not in:\n{story}");
    }
}

#[test]
fn a_record_of_a_later_version_is_named_and_never_passed_over() {
    let (journal, _folder) = journal(|log| {
        verdict(log, 1, "1", "deny", "");
        log.note(&RawValue::from_string(r#"{"v":2,"time":2,"action":{}}"#.into()).unwrap());
    });
    let mut rows = Vec::new();
    assert!(matches!(journal.activity(&Filter::default(), &mut rows), Err(Error::Newer(2))));
    assert_eq!(rows.len(), 1);
}

#[test]
fn times_are_read_as_people_write_them() {
    for text in
        ["2027-01-01", " 2027-01-01 00:00 ", "2027-01-01T01:00+01:00", "2027-01-01T00:00:00.000Z"]
    {
        assert_eq!(parse_time(text), Ok(Time(START)), "{text}");
    }
    for text in ["2h", "1h 60m", "2 hours ago"] {
        assert!(
            (Time::now().0 - parse_time(text).unwrap().0).abs_diff(7_200_000) < 60_000,
            "{text}"
        );
    }
    assert!(["", "2", "2027-13-01", "soon"].iter().all(|text| parse_time(text).is_err()));
}
