//! Sends a batch until the collector has taken it, retrying only what OTLP says may be retried.

use std::{
    thread,
    time::{Duration, Instant, SystemTime},
};

use anyhow::Result;
use esclusa_journal::Line;
use esclusa_protocol::control::Failure;
use http::{HeaderMap, Response, Uri, header};

use super::otlp;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// The most that a Retry-After is obeyed for.
const LONGEST_ASKED: Duration = Duration::from_hours(1);
const LARGEST_REPLY: u64 = 4 << 20;
const LONGEST_MESSAGE: usize = 300;

pub struct Collector {
    client: ureq::Agent,
    url: Uri,
    headers: HeaderMap,
    patience: Duration,
}

impl Collector {
    pub fn new(url: &str, patience: Duration) -> Result<Self> {
        let url = otlp::endpoint(url)?;
        Ok(Self { client: otlp::client(&url)?, url, headers: otlp::headers()?, patience })
    }

    /// False if it rejected some of them for good.
    pub fn send(&self, lines: &[Line], tell: &dyn Fn(String)) -> Result<bool, Failure> {
        let (Some(first), Some(last)) = (lines.first(), lines.last()) else { return Ok(true) };
        let reply = self.insist(otlp::request(lines).to_string().as_bytes(), tell)?;
        match (reply.status().as_u16(), otlp::rejected(reply.body())) {
            (200..300, Some((0, _))) => Ok(true),
            (200..300, Some((count, why))) => {
                let (first, last, why) = (first.record, last.record, self.shown(&why));
                tell(format!(
                    "the collector rejected {count} of records {first} to {last}, which stay in the log: {why}"
                ));
                Ok(false)
            }
            (200..300, None) => Err(stopped("the reply is no collector's", "check the URL")),
            (413, _) if lines.len() > 1 => {
                let (early, late) = lines.split_at(lines.len() / 2);
                Ok(self.send(early, tell)? & self.send(late, tell)?)
            }
            (413, _) => Err(stopped(
                &format!("record {} is too large for the collector", first.record),
                "raise its limit",
            )),
            (status, _) => {
                let body = serde_json::from_slice::<serde_json::Value>(reply.body());
                let why =
                    self.shown(body.unwrap_or_default()["message"].as_str().unwrap_or_default());
                let what = format!("the collector answered {status} {why}");
                Err(stopped(what.trim_end(), "check the URL and OTEL_EXPORTER_OTLP_HEADERS"))
            }
        }
    }

    fn insist(&self, body: &[u8], tell: &dyn Fn(String)) -> Result<Response<Vec<u8>>, Failure> {
        let (start, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            let (why, asked) = match self.post(body) {
                Ok(reply) if matches!(reply.status().as_u16(), 429 | 502..=504) => {
                    (reply.status().to_string(), retry_after(reply.headers()))
                }
                Ok(reply) => return Ok(reply),
                Err(error) => (error.to_string(), None),
            };
            let wait = pause.mul_f64(0.5 + fastrand::f64() / 2.0).max(asked.unwrap_or_default());
            if start.elapsed() + wait > self.patience {
                let what = format!("the collector takes no records ({why})");
                return Err(stopped(&what, "check that it runs"));
            }
            if pause == FIRST_PAUSE {
                tell(format!("the collector takes no records ({why}); trying again"));
            }
            thread::sleep(wait);
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    fn post(&self, body: &[u8]) -> Result<Response<Vec<u8>>, ureq::Error> {
        let mut request = self.client.post(&self.url);
        for (name, value) in self.headers.iter().filter(|it| it.0 != header::CONTENT_TYPE) {
            request = request.header(name, value);
        }
        let (head, mut reply) = request.content_type("application/json").send(body)?.into_parts();
        Ok(Response::from_parts(head, reply.with_config().limit(LARGEST_REPLY).read_to_vec()?))
    }

    /// A collector may quote the key that it was sent.
    fn shown(&self, message: &str) -> String {
        let values = self.headers.values().filter_map(|value| value.to_str().ok());
        let keys = values.filter_map(|value| value.split_whitespace().last());
        let message = keys.fold(message.replace('\n', " "), |text, key| text.replace(key, "***"));
        message.chars().take(LONGEST_MESSAGE).collect()
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(header::RETRY_AFTER)?.to_str().ok()?.trim();
    let until = || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    Some(text.parse().ok().map(Duration::from_secs).or_else(until)?.min(LONGEST_ASKED))
}

fn stopped(what: &str, next: &str) -> Failure {
    Failure::Refused(format!("{what}; {next}, and export again; nothing is lost"))
}
