//! `esclusa mcp review`: all of a server's tools on one screen.

use anyhow::{Context as _, Result};
use esclusa_protocol::{
    Class, ToolReview,
    control::{Launch, Request},
};

use crate::{commands::Context, output::say, run::surroundings};

const LONGEST_SUMMARY: usize = 200;

#[derive(clap::Args)]
pub struct Args {
    server: String,
    /// Give a tool this class, whatever its server suggests
    #[arg(long = "class", value_name = "TOOL=CLASS")]
    classes: Vec<String>,
    /// Confirm without asking
    #[arg(long, short)]
    yes: bool,
}

/// False if there was something to confirm, and it was not.
pub fn review(context: &Context, args: Args) -> Result<bool> {
    let (mut daemon, server) = (context.daemon()?, args.server);
    let launch = Launch {
        process: "esclusa mcp review".into(),
        workspace: std::env::current_dir()?,
        ..surroundings()
    };
    let tools: Vec<ToolReview> =
        daemon.call(&Request::ReviewTools { server: server.clone(), launch: Box::new(launch) })?;
    // A class that the policy already gives is never replaced by the server's own claim.
    let mut classes: Vec<Option<Class>> =
        tools.iter().map(|tool| tool.suggested.filter(|_| tool.class.is_none())).collect();
    for given in &args.classes {
        let (name, class) = given.rsplit_once('=').context("write --class as TOOL=CLASS")?;
        let place = tools
            .iter()
            .position(|tool| tool.name == name)
            .with_context(|| format!("{server} has no tool {name:?}"))?;
        classes[place] = Some(class.parse()?);
    }
    context
        .report
        .print(&tools, tools.iter().zip(&classes).flat_map(|(tool, class)| lines(tool, *class)))?;

    if classes.iter().all(Option::is_none) && tools.iter().all(|tool| tool.diff.is_none()) {
        return Ok(true);
    }
    let question = "A `?` is the server's own claim, which nothing has checked. Confirm these?";
    if !args.yes && (context.report.json || !context.person.agrees(question)) {
        say(
            "nothing was changed; say yes at a terminal, or add --yes. --class TOOL=CLASS corrects one",
        );
        return Ok(false);
    }
    let tools = tools.into_iter().map(|tool| tool.definition).zip(classes).collect();
    daemon.call::<()>(&Request::ConfirmTools { server, tools })?;
    Ok(true)
}

fn lines(tool: &ToolReview, chosen: Option<Class>) -> Vec<String> {
    let class = match (chosen, &tool.class) {
        (Some(class), _) if tool.suggested == chosen && tool.class.is_none() => format!("{class}?"),
        (Some(class), _) => class.to_string(),
        (None, class) => class.as_deref().unwrap_or("unknown").to_owned(),
    };
    let words = tool.description.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut summary: String = words.chars().take(LONGEST_SUMMARY).collect();
    if summary != words {
        summary += "… (--json has all of it)";
    }
    let changes = tool
        .diff
        .iter()
        .flat_map(|diff| ["CHANGED since it was pinned:"].into_iter().chain(diff.lines()));
    [format!("{class:<13}  {}: {summary}", tool.name)]
        .into_iter()
        .chain(
            tool.warning
                .iter()
                .map(|why| format!("    WARNING, this looks like an injection: {why}")),
        )
        .chain(changes.map(|line| format!("    {line}")))
        .collect()
}
