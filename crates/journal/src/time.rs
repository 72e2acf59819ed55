use std::{fmt, time::SystemTime};

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Milliseconds since 1970, written as RFC 3339 in UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub u64);

/// A span back from now, such as `2h`, or a date or time. With no offset, that is in UTC.
pub fn parse_time(text: &str) -> Result<Time, String> {
    let text = text.trim();
    let ago = || {
        let span = humantime::parse_duration(text.trim_end_matches("ago")).ok()?;
        Some(Time::now().0.saturating_sub(span.as_millis().try_into().ok()?))
    };
    let civil = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let moment = text.parse::<Timestamp>().ok().or_else(civil);
    (moment.map(|it| it.as_millisecond().try_into().unwrap_or(0)).or_else(ago).map(Time))
        .ok_or_else(|| "give a span such as 2h, or a time such as 2027-01-31T09:30".into())
}

impl Time {
    pub fn now() -> Self {
        Self(SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_millis() as u64))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let moment = self.0.try_into().ok().and_then(|it| Timestamp::from_millisecond(it).ok());
        write!(out, "{:.3}", moment.unwrap_or(Timestamp::MAX))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        parse_time(&String::deserialize(input)?).map_err(de::Error::custom)
    }
}
