//! Listing, reading, checking and drafting service packs. None of it needs the vault.

mod description;
mod draft;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use esclusa_gate::policy::{BuiltIn, Pack};
use serde_json::json;

use crate::{
    input::read_text,
    output::{Report, say},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the built-in packs
    List,
    /// Print a built-in pack, as a file that a policy can name
    Show { name: String },
    /// Check a pack file
    Check { file: PathBuf },
    /// Print a draft of a pack, from an OpenAPI 3 or Swagger 2 description in JSON or YAML
    FromOpenapi { file: PathBuf },
}

pub fn run(report: Report, command: Command) -> Result<()> {
    match command {
        Command::List => list(report),
        Command::Show { name } => {
            print(report, BuiltIn::named(&name).map_err(|why| anyhow!(why))?.text)
        }
        Command::FromOpenapi { file } => {
            let drafted = description::read(&file).and_then(|it| draft::draft(&it));
            let draft::Draft { text, routes, skipped } =
                drafted.with_context(|| format!("cannot draft a pack from {}", file.display()))?;
            load(Path::new("the draft"), &text)?;
            skipped
                .iter()
                .for_each(|path| say(format_args!("no route names {path:?}, so it will ask")));
            say(format_args!("drafted {routes} routes; review their classes before you use them"));
            print(report, &text)
        }
        Command::Check { file } => {
            let count = load(&file, &read_text(&file)?)?.count_routes();
            let line = format!("{} is a pack of {count} routes", file.display());
            report.print(&json!({ "routes": count }), [line])
        }
    }
}

fn list(report: Report) -> Result<()> {
    let packs = || BuiltIn::all().iter().map(|it| (it.automatic, it.pack()));
    let values = packs().map(|(automatic, pack)| {
        json!({ "name": pack.name, "about": pack.about(), "hosts": pack.hosts(), "automatic": automatic })
    });
    let lines = packs().map(|(_, pack)| {
        let hosts = Some(pack.hosts().join(", ")).filter(|hosts| !hosts.is_empty());
        format!(
            "{:<16} {} ({})",
            pack.name,
            pack.about(),
            hosts.as_deref().unwrap_or("you give the host")
        )
    });
    report.print(&values.collect::<Vec<_>>(), lines)
}

fn load(file: &Path, text: &str) -> Result<Pack> {
    Pack::parse("", text)
        .map_err(|error| anyhow!("{}:{}: {}", file.display(), error.line, error.detail()))
}

fn print(report: Report, text: &str) -> Result<()> {
    report.print(&json!({ "text": text }), text.lines())
}
