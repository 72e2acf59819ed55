//! What the gate would make of one action, or else every rule in force.

use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};

use esclusa_protocol::{
    control::{Explanation, Request},
    record::Verdict,
};

use super::{Call, Judged, Rehearsal};
use crate::commands::{Context, policy_in_force, read_policy};

#[derive(clap::Args)]
pub struct Args {
    /// `[METHOD] URL`, `ssh HOST 'COMMAND'`, or `mcp SERVER TOOL [JSON]`
    action: Vec<String>,
    /// The request's body, or the command's input
    #[arg(long, requires = "action")]
    body: Option<String>,
    /// A header of the request, as "Name: value"
    #[arg(long, short = 'H', requires = "action")]
    header: Vec<String>,
    /// As for `run`
    #[arg(long, value_name = "SERVICE:TARGET", requires = "action")]
    allow: Vec<String>,
    /// Use this file, and not the policy in force
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
}

/// False if the action would be refused.
pub fn run(context: &Context, args: Args) -> Result<bool> {
    let given = args.policy.as_deref().map(read_policy).transpose()?.map(|(policy, _)| policy);
    if args.action.is_empty() {
        let rules: Vec<Explanation> = given
            .map_or_else(|| context.daemon()?.call(&Request::Explain), |it| Ok(it.explain()))?;
        return context.report.print(&rules, &rules).map(|()| true);
    }
    let policy = given.map_or_else(|| policy_in_force(context), Ok)?;
    let mut rehearsal = Rehearsal::new(&policy, None, Vec::new());
    args.allow
        .iter()
        .try_for_each(|entry| rehearsal.scope.add(entry, &policy))
        .map_err(anyhow::Error::msg)?;
    let action = call(args)?
        .action(&policy)
        .map_err(anyhow::Error::msg)
        .context("that is no action that a door would take")?;
    let (judged, route) = (rehearsal.call(&action, None), policy.route_for(&action));
    let mut value = serde_json::to_value(&judged)?;
    value["route"] = serde_json::to_value(&route)?;

    context.report.print(&value, lines(&judged, route.map(|it| it.to_string())))?;
    Ok(judged.verdict != Verdict::Deny)
}

fn call(Args { action, body, header, .. }: Args) -> Result<Call> {
    let field = |line: &String| {
        let (name, value) = line.split_once(':').context("write a header as \"Name: value\"")?;
        Ok((name.trim().to_owned(), value.trim().to_owned()))
    };
    let headers = header.iter().map(field).collect::<Result<_>>()?;
    Ok(match &action[..] {
        [door, host, command @ ..] if door == "ssh" && !command.is_empty() => Call::Ssh {
            host: host.clone(),
            command: command.join(" "),
            stdin: body.unwrap_or_default(),
        },
        [door, server, tool, args @ ..] if door == "mcp" && args.len() < 2 => {
            let args = args
                .first()
                .map(|it| serde_json::from_str(it))
                .transpose()
                .context("write the arguments as JSON")?;
            Call::Tool {
                server: server.clone(),
                tool: tool.clone(),
                args: args.unwrap_or_default(),
            }
        }
        [method @ .., url] if method.len() < 2 && !["ssh", "mcp"].contains(&&*action[0]) => {
            let method =
                method.first().map_or(if body.is_some() { "POST" } else { "GET" }, |it| it).into();
            let url = if url.contains("://") { url.clone() } else { format!("https://{url}") };
            Call::Http { method, url, headers, body: body.into() }
        }
        _ => bail!("give `[METHOD] URL`, `ssh HOST COMMAND`, or `mcp SERVER TOOL [JSON]`"),
    })
}

fn lines(judged: &Judged, route: Option<String>) -> impl Iterator<Item = String> {
    let Judged { verdict, rule, reason, .. } = judged;
    let wanted: Vec<String> =
        judged.grants.iter().map(|grant| format!("--allow {}", grant.scope_entry())).collect();
    let fields = [
        ("verdict", format!("{verdict}, by rule {rule}: {reason}")),
        ("class", judged.class.to_string()),
    ]
    .into_iter()
    .chain(judged.targets.iter().map(|target| ("target", target.to_string())))
    .chain(route.map(|route| ("route", route)))
    .chain(judged.credential.clone().map(|name| ("credential", name)))
    .chain((!wanted.is_empty()).then(|| ("to allow", wanted.join(" "))));
    fields.map(|(label, text)| format!("{label:>10}  {text}"))
}
