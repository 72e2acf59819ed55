//! Which findings a person wants: by flags, or by answers at a terminal.

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};

use super::Args;
use crate::{commands::Context, output::say};

const UNWANTED: &str = "as you asked";

pub trait Choice {
    fn name(&self) -> &str;
    /// Whether an import would do something about it.
    fn acts(&self) -> bool;
    fn leave_out(&mut self, why: String);
}

/// After the names are given, so that nothing steps into the place of what is left out.
pub fn narrow(findings: &mut [impl Choice], skip: &[String], only: &[String]) -> Result<()> {
    for name in skip.iter().chain(only) {
        ensure!(
            findings.iter().any(|finding| finding.name() == name),
            "no finding is named {name:?}; --dry-run lists them"
        );
    }
    for finding in findings.iter_mut().filter(|finding| finding.acts()) {
        let is_in = |names: &[String]| names.iter().any(|name| name == finding.name());
        if is_in(skip) || !only.is_empty() && !is_in(only) {
            finding.leave_out(UNWANTED.into());
        }
    }
    Ok(())
}

/// Shows `lines`, and tells whether there is something to do that the person wants done.
pub fn agree(
    context: &Context,
    args: &Args,
    lines: &[String],
    findings: &mut [impl Choice],
) -> Result<bool> {
    let json = context.report.json;
    if !json {
        context.report.print(&(), lines)?;
    }
    if args.dry_run || !findings.iter().any(Choice::acts) {
        return Ok(false);
    }
    let agreed = args.yes || !json && at_terminal() && confirm(findings);
    if !agreed {
        say("nothing was imported; say yes at a terminal, or add --yes");
    }
    Ok(agreed)
}

pub fn at_terminal() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

pub fn confirm(findings: &mut [impl Choice]) -> bool {
    match ask("Import these? [y/N, or p to pick]") {
        Some('y') => true,
        Some('p') => {
            for finding in findings.iter_mut().filter(|finding| finding.acts()) {
                if ask(&format!("  Take {}? [y/N]", finding.name())) != Some('y') {
                    finding.leave_out(UNWANTED.into());
                }
            }
            findings.iter().any(Choice::acts)
        }
        _ => false,
    }
}

fn ask(question: &str) -> Option<char> {
    eprint!("{question} ");
    match io::stdin().lines().next()?.ok()?.trim().to_lowercase().as_str() {
        "y" | "yes" => Some('y'),
        "p" | "pick" => Some('p'),
        _ => None,
    }
}
