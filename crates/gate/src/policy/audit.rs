//! The `[audit]` table.

use std::time::Duration;

use serde::Deserialize;

use super::{Keep, Witness};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Audit {
    pub witness: Vec<Witness>,
    #[serde(with = "humantime_serde")]
    pub witness_every: Option<Duration>,
    pub keep: Option<Keep>,
}
