//! Who gets the log's checkpoints, and how long its records are kept.

use std::{path::PathBuf, time::Duration};

use esclusa_protocol::{Scheme, control::is_name};
use http::Uri;
use serde::Deserialize;

use super::web_url;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "WitnessTable")]
pub enum Witness {
    Folder(PathBuf),
    Command { program: String, arguments: Vec<String> },
    Url(Uri),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { folder = \"/mnt/witness\" }")]
struct WitnessTable {
    folder: Option<PathBuf>,
    command: Option<Vec<String>>,
    url: Option<String>,
}

impl TryFrom<WitnessTable> for Witness {
    type Error = String;

    fn try_from(table: WitnessTable) -> Result<Self, String> {
        match (table.folder, table.command, table.url) {
            (Some(path), None, None) if path.is_absolute() || path.starts_with("~") => {
                Ok(Self::Folder(path))
            }
            (Some(_), None, None) => Err("write a witness's `folder` as a full path".into()),
            (None, Some(words), None) => {
                let (program, arguments) = words
                    .split_first()
                    .filter(|(program, _)| program.starts_with(['/', '~']) || is_name(program))
                    .ok_or(
                        "write `command` as a list that begins with a program's name or full path",
                    )?;
                Ok(Self::Command { program: program.clone(), arguments: arguments.to_vec() })
            }
            (None, None, Some(url)) => match web_url(&url)? {
                (Scheme::Https, _, url) => Ok(Self::Url(url)),
                _ => Err("a witness's `url` begins with https://".into()),
            },
            _ => Err("give a witness exactly one of `folder`, `command` and `url`".into()),
        }
    }
}

impl Witness {
    pub(super) fn url(&self) -> Option<&Uri> {
        if let Self::Url(url) = self { Some(url) } else { None }
    }
}

/// Leaves out a URL's path and a command's arguments, which may hold a key.
impl std::fmt::Display for Witness {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Folder(path) => path.display().fmt(out),
            Self::Command { program, .. } => program.fmt(out),
            Self::Url(url) => url.authority().map_or("", |site| site.as_str()).fmt(out),
        }
    }
}

/// How old a record must be to be pruned.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "humantime_serde::Serde<Duration>")]
pub struct Keep(Duration);

impl Keep {
    pub fn new(age: Duration) -> Result<Self, &'static str> {
        // `6m` is six minutes, and what is pruned does not come back.
        let too_short = "records are kept for at least a day; write the age in days, as in 90d";
        (age >= Duration::from_hours(24)).then_some(Self(age)).ok_or(too_short)
    }

    pub fn age(self) -> Duration {
        self.0
    }
}

impl TryFrom<humantime_serde::Serde<Duration>> for Keep {
    type Error = &'static str;

    fn try_from(age: humantime_serde::Serde<Duration>) -> Result<Self, Self::Error> {
        Self::new(age.into_inner())
    }
}
