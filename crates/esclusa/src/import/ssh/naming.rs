//! Gives each login a table, under a name that leads a client to it and never to another.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use esclusa_gate::{Policy, policy::SshHost};
use esclusa_protocol::control::is_name;

use super::{
    login::{Destination, Login},
    plan::{Entry, Finding, Outcome, Plan},
};
use crate::import::{
    claims::{Claims, first_free},
    sighting::{Supply, slug},
    sources::Search,
    standing::Standing,
    workspace::Holders,
};

const GITHUB: &str = "github.com";
const PACK: &str = "github";

type Logins<'a> = [(&'a Destination, Result<Login>)];

#[derive(Clone)]
struct Namer<'a, 'b> {
    search: &'b Search,
    standing: &'b Standing,
    aliases: &'b [String],
    holders: &'b Holders<'b>,
    claims: Claims<'b>,
    /// The name for the host github.com.
    github: &'static str,
    findings: Vec<Finding<'a>>,
    /// The policy with the tables so far, as text and as parsed.
    text: String,
    policy: Arc<Policy>,
}

pub fn plan<'a>(
    search: &Search,
    standing: &Standing,
    aliases: &[String],
    logins: &'a Logins,
) -> Result<Plan<'a>> {
    let resolved = || logins.iter().filter_map(|it| it.1.as_ref().ok());
    let (mut notes, shown) = (Vec::new(), standing.opened("show"));
    let keys = resolved().flat_map(Login::hops).map(|hop| hop.key.text.trim()).collect();
    let holders = &search.holders(keys, &shown, &mut notes)?;
    let start = Namer {
        search,
        standing,
        aliases,
        holders,
        claims: Claims::new(standing, false),
        github: PACK,
        findings: Vec::new(),
        text: standing.text.clone(),
        policy: parse(&standing.text)?,
    };
    let mut namer = start.clone().place_all(logins);
    // With a second account there, or another HostName, only a table's name tells which is meant.
    if namer.misses().any(|(name, typed)| name == PACK && typed.eq_ignore_ascii_case(GITHUB)) {
        namer = Namer { github: GITHUB, ..start }.place_all(logins);
    }
    let misses: Vec<_> = namer.misses().collect();
    for finding in &mut namer.findings {
        let missed = misses.iter().filter(|(name, _)| *name == finding.name);
        finding.remarks.extend(missed.map(|it| format!("inside, call it {}, not {}", it.0, it.1)));
    }
    Ok(Plan { findings: namer.findings, notes })
}

impl<'a> Namer<'a, '_> {
    fn place_all(mut self, logins: &'a Logins) -> Self {
        for (destination, login) in logins {
            // What is left out must not keep a name, or leave its jump host behind.
            let mut trial = self.clone();
            let placed = login.as_ref().map_err(|why| anyhow!("{why:#}"));
            match placed.and_then(|login| trial.place(login, false)) {
                Ok(_) => self = trial,
                Err(why) => {
                    let name = first_free(&self.wish(destination), '-', |it| {
                        self.is_spare(it, destination)
                    });
                    let outcome = Outcome::LeftOut(format!("{why:#}"));
                    self.findings.push(Finding { name, outcome, remarks: Vec::new() });
                }
            }
        }
        self
    }

    /// Returns the name of its table.
    fn place(&mut self, login: &'a Login, is_jump: bool) -> Result<String> {
        let jump = login.jump.as_deref().map(|jump| self.place(jump, true)).transpose()?;
        let (typed, wish) = (&login.destination, self.wish(&login.destination));
        let same = self.policy.ssh.iter().filter(|it| is_same(it, login));
        let same: Vec<_> = same.filter(|it| !self.has_other_key(it, login)).cloned().collect();
        let is_own_name = wish == typed.host && typed.is_plain();
        let is_its = |name: &str| {
            let numbered = name.strip_prefix(&wish).is_some_and(|rest| rest.starts_with('-'));
            name.eq_ignore_ascii_case(&wish)
                || name.eq_ignore_ascii_case(&typed.host)
                || !is_own_name && (is_jump || numbered && !self.is_alias(name))
        };
        if let Some(held) = same.iter().find(|it| is_its(&it.account.name)) {
            return Ok(self.hold(held));
        }
        self.check_rivals(login)?;
        if let Some(path) = self.holders.get(login.key.text.trim()).and_then(|it| it.first()) {
            bail!("{}: {}", login.key.label, self.search.readable_in(path));
        }
        let name = if is_own_name {
            if let Some(other) = self.table(&wish) {
                bail!("[ssh.{}] is taken, for {}", other.account.name, other.account);
            }
            wish
        } else {
            first_free(&wish, '-', |it| self.table(it).is_none() && self.is_spare(it, typed))
        };
        self.add(name, login, jump)
    }

    fn add(&mut self, name: String, login: &'a Login, jump: Option<String>) -> Result<String> {
        let stored = self.standing.holder(&Supply::Value(login.key.text.clone()));
        let mut entries = self.findings.iter().filter_map(Finding::entry);
        let shared = entries.find(|it| it.login.key.text.trim() == login.key.text.trim());
        let credential = stored.or(shared.map(|it| it.credential.as_str())).map(str::to_owned);
        let credential = credential.unwrap_or_else(|| self.claims.name(&login.key.wish));
        let entry = Entry { login, credential, is_stored: stored.is_some(), jump };
        self.text += &entry.table(&name);
        self.policy = parse(&self.text)?;
        let (outcome, remarks) = (Outcome::New(entry), login.remarks.clone());
        self.findings.push(Finding { name: name.clone(), outcome, remarks });
        Ok(name)
    }

    fn hold(&mut self, host: &SshHost) -> String {
        let (name, key) = (host.account.name.clone(), &host.credential);
        if !self.lists(&name) {
            let lacks_key = key.command.is_none() && !self.standing.has_secret(&key.name);
            let remark = format!("its key is missing: `esclusa secret add {} < FILE`", key.name);
            let remarks = lacks_key.then_some(remark).into_iter().collect();
            self.findings.push(Finding { name: name.clone(), outcome: Outcome::Held, remarks });
        }
        name
    }

    /// A new table may not be a way around an old one, nor take github.com from it.
    fn check_rivals(&self, login: &Login) -> Result<()> {
        for other in self.policy.ssh.iter().filter(|it| is_same_account(it, login)) {
            let (name, account) = (&other.account.name, &other.account);
            let Some(table) = self.standing.table("ssh", name) else { continue };
            let has_rules = ["commands", "timeout"].iter().any(|key| table.contains_key(*key))
                || self.standing.table("credential", &other.credential.name).is_some();
            ensure!(!has_rules, "the policy's [ssh.{name}] already has rules for {account}");
            ensure!(
                name != PACK
                    || account.address.host.bare() != GITHUB
                    || self.table(GITHUB).is_some(),
                "{GITHUB} would no longer lead to [ssh.{PACK}]; rename that [ssh.\"{GITHUB}\"] first"
            );
        }
        Ok(())
    }

    /// The new tables that the name which the person is used to does not lead to, with that name.
    fn misses(&self) -> impl Iterator<Item = (String, String)> {
        self.findings.iter().filter_map(|finding| {
            let login = finding.entry()?.login;
            let (host, port) = (&login.destination.host, login.destination.port.unwrap_or(22));
            let dialled = if host.contains(':') { format!("[{host}]") } else { host.clone() };
            let found = self.policy.find_ssh(&dialled, port, Some(&login.user));
            let is_reached = found.is_ok_and(|it| it.account.name == finding.name);
            (!is_reached).then(|| (finding.name.clone(), host.clone()))
        })
    }

    fn wish(&self, typed: &Destination) -> String {
        match typed.host.as_str() {
            host if host.eq_ignore_ascii_case(GITHUB) => self.github.into(),
            host @ ("web" | "tcp") => format!("{host}-host"),
            host if is_name(host) => host.into(),
            host => slug(host),
        }
    }

    /// Only for a table of this import: what the policy has is never replaced.
    fn has_other_key(&self, host: &SshHost, login: &Login) -> bool {
        let planned = self.findings.iter().find(|it| it.name == host.account.name);
        planned.and_then(Finding::entry).is_some_and(|it| it.login.key.text != login.key.text)
    }

    fn table(&self, name: &str) -> Option<&Arc<SshHost>> {
        self.policy.ssh.iter().find(|it| it.account.name.eq_ignore_ascii_case(name))
    }

    fn lists(&self, name: &str) -> bool {
        self.findings.iter().any(|finding| finding.name == name)
    }

    /// Whether no other finding or `Host` has this name.
    fn is_spare(&self, name: &str, typed: &Destination) -> bool {
        !self.lists(name) && (name == typed.host || !self.is_alias(name))
    }

    fn is_alias(&self, name: &str) -> bool {
        self.aliases.iter().any(|alias| alias.eq_ignore_ascii_case(name))
    }
}

fn is_same_account(host: &SshHost, login: &Login) -> bool {
    host.account.address == login.address && host.account.user == login.user
}

fn is_same(host: &SshHost, login: &Login) -> bool {
    is_same_account(host, login)
        && match (&host.jump, &login.jump) {
            (Some(host), Some(login)) => is_same(host, login),
            (host, login) => host.is_none() && login.is_none(),
        }
}

fn parse(text: &str) -> Result<Arc<Policy>> {
    let policy =
        Policy::outline(text).map_err(|it| anyhow!("the policy would not hold: {}", it.detail()));
    policy.map(Arc::new)
}
