//! `esclusa import --ssh`: turns the hosts of `~/.ssh/config` into `[ssh]` tables.

mod apply;
mod host_keys;
mod identity;
mod login;
mod naming;
mod openssh;
mod plan;
mod report;

use anyhow::{Result, ensure};
use login::{Destination, Login};
use plan::Outcome;

use super::{
    Args,
    choice::{self, Choice},
    sighting::Supply,
    sources::Search,
    standing::Standing,
};
use crate::commands::Context;

const MOST_HOSTS: usize = 200;

/// False if a host that was wanted, or named, is not in the policy afterwards.
pub fn import(context: &Context, args: &Args, search: &Search) -> Result<bool> {
    let aliases = openssh::aliases(search)?;
    let wanted: Vec<_> = if args.hosts.is_empty() {
        aliases.iter().map(|alias| Destination::alias(alias)).collect()
    } else {
        args.hosts.iter().map(|host| host.parse()).collect::<Result<_>>()?
    };
    ensure!(
        wanted.len() <= MOST_HOSTS,
        "there are more than {MOST_HOSTS} hosts; name those that you want after --ssh"
    );
    let logins: Vec<_> = wanted.iter().map(|it| (it, Login::resolve(search, it))).collect();
    let hops = || logins.iter().filter_map(|it| it.1.as_ref().ok()).flat_map(Login::hops);
    let keys: Vec<_> = hops().map(|hop| Supply::Value(hop.key.text.clone())).collect();
    let standing = Standing::of(context, keys.iter())?;

    let mut plan = naming::plan(search, &standing, &aliases, &logins)?;
    if wanted.is_empty() {
        plan.notes.push("~/.ssh/config names no host; name one, as in `--ssh github.com`.".into());
    }
    let is_refused = |it: &plan::Finding| matches!(it.outcome, Outcome::LeftOut(_));
    let mut done = args.dry_run || args.hosts.is_empty() || !plan.findings.iter().any(is_refused);
    let only = plan.with_jumps(&args.only);
    choice::narrow(&mut plan.findings, &args.skip, &only)?;
    plan.drop_stranded();

    let is_wanted = !args.dry_run && plan.findings.iter().any(Choice::acts);
    let lines = report::lines(&plan);
    let agreed = choice::agree(context, args, &lines, &mut plan.findings)?;
    if agreed {
        done &= apply::apply(&mut plan, &standing, context, args.key_passphrase_file.as_deref())?;
    } else {
        done &= !is_wanted;
    }
    let imported = agreed && plan.findings.iter().any(Choice::acts);
    context.report.print(&report::json(&plan, imported), [""; 0])?;
    Ok(done)
}

/// A key opens more than a token does, so it is taken only when asked for.
pub fn hint(search: &Search) -> Option<String> {
    let has_hosts = search.home.join(openssh::CONFIG).exists()
        && openssh::aliases(search).is_ok_and(|aliases| !aliases.is_empty());
    has_hosts.then(|| "`esclusa import --ssh` offers the hosts of ~/.ssh/config.".into())
}
