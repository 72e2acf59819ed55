//! `audit prune`.

use std::time::Duration;

use anyhow::Result;
use esclusa_protocol::control::{Pruned, Request};
use serde_json::json;

use crate::commands::Context;

#[derive(clap::Args)]
pub struct Args {
    /// The age from which records go, as in 90d
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
    older_than: Duration,
}

pub fn run(context: &Context, Args { older_than }: Args) -> Result<()> {
    let pruned: Option<Pruned> = context.daemon()?.call(&Request::Prune { older_than })?;
    let line = match &pruned {
        Some(Pruned { through, bytes }) => {
            format!("pruned the records up to {through}, which freed {} kB", bytes.div_ceil(1000))
        }
        None => "nothing in the log is that old".to_owned(),
    };
    context.report.print(&json!({ "pruned": pruned }), [line])
}
