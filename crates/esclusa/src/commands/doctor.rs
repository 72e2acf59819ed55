//! Which protections this host gives, each tried for real.

use std::os::unix::fs::PermissionsExt;

use anyhow::Result;
use esclusa_audit::Status;
use esclusa_protocol::control::{self, Request, WitnessState};
use serde::Serialize;
use serde_json::json;

use super::{Context, is_confined};

#[derive(Serialize)]
struct Check {
    name: &'static str,
    ok: bool,
    /// The cause and the fix.
    problem: Option<String>,
}

pub fn examine(context: &Context) -> Result<bool> {
    if is_confined() {
        let line =
            "confined: this process is inside `esclusa run`, with no vault secret and one way out";
        return context
            .report
            .print(&json!({ "setup": "confined", "ok": true, "checks": [] }), [line])
            .map(|()| true);
    }
    let sandbox = esclusa_sandbox::probe();
    let confines = sandbox.iter().all(|check| check.problem.is_none());
    let own = [
        ("state is private", state_problem(context)),
        ("log", log_problem(context)),
        ("system roots", roots_problem()),
    ];
    let problems = sandbox.into_iter().map(|check| (check.name, check.problem)).chain(own);
    let problems = problems.chain(witness_check(context));
    let checks: Vec<Check> =
        problems.map(|(name, problem)| Check { name, ok: problem.is_none(), problem }).collect();
    let ok = checks.iter().all(|check| check.ok);

    let mut lines = Vec::new();
    for check in &checks {
        lines.push(format!("{} {}", if check.ok { "ok     " } else { "MISSING" }, check.name));
        lines.extend(
            check
                .problem
                .iter()
                .flat_map(|problem| problem.lines())
                .map(|line| format!("        {line}")),
        );
    }
    let (setup, summary) = if confines {
        (
            "confined",
            "Set-up: confined. Under `esclusa run`, every promise holds against the agent.",
        )
    } else {
        (
            "unconfined",
            "Set-up: unconfined. `esclusa run` will not start an agent until the above is fixed.",
        )
    };
    lines.extend(
        [
            summary,
            "The daemon runs as you, so programs that you run outside a sandbox are trusted.",
        ]
        .map(str::to_owned),
    );
    context.report.print(&json!({ "setup": setup, "ok": ok, "checks": checks }), lines)?;
    Ok(ok)
}

fn state_problem(context: &Context) -> Option<String> {
    let folder = &context.home.0;
    let open = folder.metadata().is_ok_and(|found| found.permissions().mode() & 0o022 != 0);
    open.then(|| format!("other users can write to {0}; run `chmod 700 {0}`", folder.display()))
}

fn log_problem(context: &Context) -> Option<String> {
    let paths = context.home.log();
    match (paths.log.exists() || paths.checkpoints.exists())
        .then(|| esclusa_audit::verify(&paths, None))?
    {
        Ok(report) if matches!(report.status, Status::Intact | Status::Torn) => None,
        Ok(report) => Some(format!(
            "{}; see `esclusa audit verify`",
            report.problem.unwrap_or_else(|| "it has no checkpoint".into())
        )),
        Err(error) => Some(error.to_string()),
    }
}

/// Only a running daemon knows of witnesses.
fn witness_check(context: &Context) -> Option<(&'static str, Option<String>)> {
    let mut daemon = context.running_daemon().ok()??;
    let control::Status { witnesses, .. } = daemon.exchange(&Request::Status, &[]).ok()?.ok()?;
    let lags: Vec<String> = witnesses.iter().filter_map(WitnessState::complaint).collect();
    (!witnesses.is_empty()).then(|| ("witnesses", (!lags.is_empty()).then(|| lags.join("\n"))))
}

fn roots_problem() -> Option<String> {
    let missing = openssl_probe::probe().cert_file.is_none();
    missing.then(|| {
        "no CA bundle was found, so no public service can be verified; install ca-certificates"
            .to_owned()
    })
}
