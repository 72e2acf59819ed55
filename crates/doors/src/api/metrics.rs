//! Counts for Prometheus. They name no user, and need no token.

use esclusa_broker::Stream;
use http::{Response, StatusCode};
use prometheus_client::{
    encoding::text::encode,
    metrics::{counter::Counter, family::Family, gauge::ConstGauge},
    registry::Registry,
};

const GAUGES: [(&str, &str); 4] = [
    ("users", "Users that this replica holds in memory"),
    ("sessions", "Sessions that this replica holds in memory"),
    ("cards", "Cards of those sessions that wait for an answer"),
    ("actions_under_way", "Actions that were permitted here and have not ended"),
];

#[derive(Default)]
pub struct Metrics(Family<[(&'static str, String); 2], Counter>);

impl Metrics {
    pub fn count(&self, door: &str, status: StatusCode) {
        self.0.get_or_create(&[("door", door.into()), ("status", status.as_str().into())]).inc();
    }

    pub fn report(&self, counts: [usize; 4]) -> Response<Stream> {
        let (mut registry, mut text) = (Registry::with_prefix("esclusa"), String::new());
        registry.register("requests", "Requests answered; a tunnel counts once", self.0.clone());
        for ((name, help), count) in GAUGES.into_iter().zip(counts) {
            registry.register(name, help, ConstGauge::new(count as i64));
        }
        // Writing to a string cannot fail.
        let _ = encode(&mut text, &registry);
        super::reply("application/openmetrics-text; version=1.0.0; charset=utf-8", text)
    }
}
