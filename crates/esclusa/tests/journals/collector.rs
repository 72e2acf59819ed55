//! Export over OTLP, to a collector that misbehaves on cue.

use std::{collections::BTreeSet, fs, sync::Arc, time::Instant};

use esclusa_testkit::{Body, Done, Mock, Pty, Rig, full};
use http::Response;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    filled::user_with_records,
    world::{has, lines},
};

/// It takes a request unless `trouble`, given how many came before and its size, has a reply.
fn collector(
    trouble: impl Fn(usize, usize) -> Option<Response<Body>> + Send + Sync + 'static,
) -> (Mock, Arc<Mutex<Vec<Value>>>) {
    let (taken, count) = (Arc::<Mutex<Vec<Value>>>::default(), Mutex::new(0..));
    let kept = taken.clone();
    let mock = Mock::answering(move |seen| {
        trouble(count.lock().next().unwrap(), seen.body.len()).unwrap_or_else(|| {
            let request: Value = serde_json::from_slice(&seen.body).unwrap();
            let records = request["resourceLogs"][0]["scopeLogs"][0]["logRecords"].as_array();
            kept.lock().extend(records.unwrap().iter().map(|record| {
                let line = lines(record["body"]["stringValue"].as_str().unwrap()).remove(0);
                assert_eq!(record["attributes"][0]["value"]["stringValue"], line["id"]);
                json!([line["v"], line["record"], line["id"]])
            }));
            Response::new(full("{}"))
        })
    });
    (mock, taken)
}

fn answer(status: u16, body: impl ToString) -> Option<Response<Body>> {
    Response::builder().status(status).body(full(body.to_string())).ok()
}

fn export(rig: &Rig, url: &str, more: &[&str]) -> Done {
    rig.esclusa(&[&["audit", "export", "--cursor", "cursor", "--otlp", url], more].concat())
}

#[test]
fn ten_thousand_records_all_arrive_though_the_collector_is_down_part_of_the_time() {
    let mut rig = user_with_records(10_000);
    let asked_at = Mutex::new(None);
    let (mock, taken) = collector(move |before, _| match before {
        2 => answer(503, ""),
        4 => answer(502, ""),
        5 => answer(504, ""),
        6 => {
            *asked_at.lock() = Some(Instant::now());
            Response::builder().status(429).header("retry-after", "1").body(full("")).ok()
        }
        7 if asked_at.lock().unwrap().elapsed().as_secs() < 1 => answer(400, "too soon"),
        _ => None,
    });
    let (url, root) = (mock.url("127.0.0.1", ""), rig.root.join("root.pem"));
    has(export(&rig, &url, &["--retry-for", "0s"]).err, &["certificate", "nothing is lost"]);
    rig.env.insert("OTEL_EXPORTER_OTLP_CERTIFICATE".into(), root.display().to_string());
    rig.env.insert(
        "OTEL_EXPORTER_OTLP_HEADERS".into(),
        "X-Team = a, Authorization=Bearer%20k=,".into(),
    );

    let stopped = export(&rig, &url, &["--retry-for", "0s"]);
    assert_eq!((stopped.status, taken.lock().len()), (1, 2000), "{stopped:?}");
    // The waits make this long work.
    let mut terminal =
        Pty::esclusa(&rig, &["audit", "export", "--cursor", "cursor", "--otlp", &url]);
    assert_eq!(terminal.status(), Some(0));
    has(String::from_utf8_lossy(&terminal.received()), &["trying again", "reading the log"]);
    let (taken, total) = (taken.lock(), &rig.json(&["audit", "verify"])["records"]);
    assert!(taken.len() >= 10_000 && *total == taken.len());
    assert!(taken.iter().zip(1..).all(|(line, number)| line[0] == 1 && line[1] == number));
    assert_eq!(BTreeSet::from_iter(taken.iter().map(|line| line[2].as_str())).len(), taken.len());
    let seen = mock.seen().remove(0);
    assert_eq!(
        [
            &*seen.path,
            seen.header("content-type"),
            seen.header("authorization"),
            seen.header("x-team")
        ],
        ["/v1/logs", "application/json", "Bearer k=", "a"]
    );
}

#[test]
fn what_a_collector_refuses_is_never_retried_nor_passed_over_in_silence() {
    let mut rig = user_with_records(40);
    rig.env.insert("OTEL_EXPORTER_OTLP_LOGS_HEADERS".into(), "authorization=Bearer sesame".into());
    let (mock, taken) = collector(|before, size| match before {
        0 => answer(401, json!({ "message": "sesame is wrong" })),
        1 => answer(500, ""),
        2 => Response::builder().status(307).header("location", "/else").body(full("")).ok(),
        3 => answer(200, "<html>Sign in</html>"),
        4 => answer(
            200,
            json!({ "partialSuccess": { "rejectedLogRecords": "3", "errorMessage": "old" } }),
        ),
        _ if size > 8000 => answer(413, ""),
        _ => None,
    });
    let (url, cursor) = (format!("http://127.0.0.1:{}/logs", mock.port), rig.work.join("cursor"));
    for (said, count) in
        ["401 *** is wrong", "500", "307", "no collector's", "rejected 3 of"].iter().zip(1..)
    {
        assert!(!cursor.exists());
        let done = export(&rig, &url, &[]);
        assert_eq!((done.status, mock.paths()), (1, vec!["/logs".to_owned(); count]), "{done:?}");
        has(done.err, &[said]);
    }
    fs::remove_file(cursor).unwrap();
    assert_eq!(export(&rig, &url, &[]).status, 0);
    assert_eq!(rig.json(&["audit", "verify"])["records"], taken.lock().len());
}

#[test]
fn a_key_in_the_url_or_plain_http_to_another_machine_is_refused() {
    // With no vault, nothing could be sent even if one were accepted.
    let mut rig = Rig::new(env!("CARGO_BIN_EXE_esclusa"));
    rig.env.insert("OTEL_EXPORTER_OTLP_HEADERS".into(), "Bearer sesame".into());
    for (url, next) in [
        ("https://ana:sesame@c.test", "put a key in"),
        ("https://c.test/?key=sesame", "put a key in"),
        ("http://c.test:4318", "use https"),
        ("c.test:4318", "a URL such as"),
        ("https://c.test", "name=value"),
    ] {
        let done = export(&rig, url, &[]);
        assert!(
            done.status == 2 && done.err.contains(next) && !done.err.contains("sesame"),
            "{done:?}"
        );
    }
}
