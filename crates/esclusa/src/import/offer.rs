//! The offer that `run` makes: once for the machine's sources, and once for each project's.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use anyhow::Result;
use esclusa_protocol::Visible;

use super::{
    apply::apply,
    choice::{Choice, at_terminal, confirm},
    plan, report,
    sources::Search,
    ssh,
    standing::{Given, Standing},
};
use crate::{cli::Run, client::Client, commands::Context, home::Home, input::Person, output::say};

/// Called by every `run`, before its session opens.
pub fn offer(context: &Context, daemon: &mut Client, workspace: &Path, run: &Run) -> Result<()> {
    if matches!(context.person, Person::AtKeyboard) && at_terminal() && !context.report.json {
        let Err(error) = try_offer(context, daemon, workspace, run) else { return Ok(()) };
        // The launch needs the passphrase too, and would only ask again.
        if matches!(error.downcast_ref(), Some(esclusa_vault::Error::WrongPassphrase)) {
            return Err(error);
        }
        say(format_args!("{error:#}; `esclusa import` tries again"));
    }
    Ok(())
}

fn try_offer(context: &Context, daemon: &mut Client, workspace: &Path, run: &Run) -> Result<()> {
    let [machine, project] = marks(&context.home, workspace);
    if project.exists() || run.unattended || run.is_esclusas {
        return Ok(());
    }
    let is_first = !machine.exists();
    let search = Search::everywhere(workspace)?;
    if is_first {
        ssh::hint(&search).iter().for_each(say);
    }
    if !search.sightings.iter().any(|it| is_first || !it.own) {
        return mark_offered(&context.home, workspace);
    }
    let standing = Standing::ask(daemon, search.sightings.iter().map(|it| &it.supply))?;
    mark_offered(&context.home, workspace)?;
    let given = Given { variables: run.env.clone(), files: run.show.clone() };
    let mut plan = plan::make(&search, &standing, given, false)?;
    plan.findings.retain(|finding| is_first || !finding.own || !finding.edits.is_empty());
    if !plan.findings.iter().any(Choice::acts) {
        return Ok(());
    }
    say("these can go into the vault, so that the agent uses them without seeing them");
    report::lines(&plan).iter().for_each(|line| eprintln!("{}", Visible::new(line)));
    if confirm(&mut plan.findings) {
        apply(&plan, &standing, daemon, &context.home)?;
    } else {
        say("nothing was imported; `esclusa import` offers it again");
    }
    Ok(())
}

pub fn mark_offered(home: &Home, workspace: &Path) -> Result<()> {
    home.folder("import/offered")?;
    marks(home, workspace).iter().try_for_each(|mark| File::create(mark).map(drop))?;
    Ok(())
}

fn marks(home: &Home, workspace: &Path) -> [PathBuf; 2] {
    let path = workspace.as_os_str().as_encoded_bytes();
    let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, path);
    let folder = home.0.join("import/offered");
    [folder.join("machine"), folder.join(hex::encode(digest))]
}
