//! The `[ssh]` tables that an import would add, and the hosts that it would not.

use toml::Table;

use super::login::Login;
use crate::import::{choice::Choice, tables};

pub struct Plan<'a> {
    /// A jump host comes before those behind it.
    pub findings: Vec<Finding<'a>>,
    pub notes: Vec<String>,
}

#[derive(Clone)]
pub struct Finding<'a> {
    pub name: String,
    pub outcome: Outcome<'a>,
    pub remarks: Vec<String>,
}

#[derive(Clone)]
pub enum Outcome<'a> {
    New(Entry<'a>),
    /// The policy has it already.
    Held,
    LeftOut(String),
}

#[derive(Clone)]
pub struct Entry<'a> {
    pub login: &'a Login,
    pub credential: String,
    /// Whether the vault has the key already.
    pub is_stored: bool,
    pub jump: Option<String>,
}

impl<'a> Plan<'a> {
    pub fn entries(&self) -> impl Iterator<Item = (&str, &Entry<'a>)> {
        self.findings.iter().filter_map(|it| Some((it.name.as_str(), it.entry()?)))
    }

    pub fn tables(&self) -> String {
        self.entries().map(|(name, entry)| entry.table(name)).collect()
    }

    /// These names, and those of the jump hosts that they need.
    pub fn with_jumps(&self, names: &[String]) -> Vec<String> {
        let mut names = names.to_vec();
        for finding in self.findings.iter().rev() {
            if names.contains(&finding.name) {
                names.extend(finding.entry().and_then(|entry| entry.jump.clone()));
            }
        }
        names
    }

    /// Leaves out each host whose jump host is left out, and says which and why.
    pub fn drop_stranded(&mut self) -> Vec<String> {
        let (mut gone, mut stranded) = (Vec::new(), Vec::new());
        for finding in &mut self.findings {
            let jump = finding.entry().and_then(|entry| entry.jump.as_ref());
            if let Some(jump) = jump.filter(|jump| gone.contains(*jump)) {
                let why = format!("its jump host {jump} is left out");
                stranded.push(format!("{}: left out: {why}", finding.name));
                finding.leave_out(why);
            }
            if matches!(finding.outcome, Outcome::LeftOut(_)) {
                gone.push(finding.name.clone());
            }
        }
        stranded
    }
}

impl<'a> Finding<'a> {
    pub fn entry(&self) -> Option<&Entry<'a>> {
        if let Outcome::New(entry) = &self.outcome { Some(entry) } else { None }
    }
}

impl Choice for Finding<'_> {
    fn name(&self) -> &str {
        &self.name
    }

    fn acts(&self) -> bool {
        self.entry().is_some()
    }

    fn leave_out(&mut self, why: String) {
        self.outcome = Outcome::LeftOut(why);
        self.remarks.clear();
    }
}

impl Entry<'_> {
    pub fn table(&self, name: &str) -> String {
        let (login, mut table) = (self.login, Table::new());
        table.insert("address".into(), login.address.to_string().into());
        table.insert("user".into(), login.user.clone().into());
        table.insert("credential".into(), self.credential.clone().into());
        table.extend(self.jump.clone().map(|jump| ("jump".into(), jump.into())));
        if !login.host_keys.is_empty() {
            table.insert("host_key".into(), tables::one_or_list(login.host_keys.clone()));
        }
        tables::table("ssh", name, &table)
    }
}
