//! Checks the log.

use anyhow::Result;
use esclusa_audit::Status;

use crate::commands::Context;

pub fn verify(context: &Context, key: Option<&str>) -> Result<bool> {
    let report = esclusa_audit::verify(&context.home.log(), key)?;
    let status = serde_json::to_value(report.status)?;
    let lines = [format!("{}: {} records", status.as_str().unwrap_or_default(), report.records)];
    context.report.print(
        &report,
        lines
            .into_iter()
            .chain(report.problem.clone())
            .chain(report.key.iter().map(|key| format!("key {key}"))),
    )?;
    Ok(matches!(report.status, Status::Intact | Status::Torn))
}
