//! The `[ssh]` tables: hosts, and how to reach and trust them.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use esclusa_protocol::{Account, Authority, Code, Host};
use serde::Deserialize;
use toml::Spanned;

use super::{
    Credential, Policy, Source,
    file::OneOrMore,
    load::{Fault, check_name, fault},
};
use crate::{
    Objection,
    template::{Template, TemplateLine},
};

const SSH_PORT: u16 = 22;
const MOST_JUMPS: usize = 8;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SshTable {
    address: Spanned<String>,
    user: Spanned<String>,
    credential: Spanned<String>,
    host_key: Option<Spanned<OneOrMore>>,
    jump: Option<Spanned<String>>,
    #[serde(default)]
    commands: Vec<Spanned<TemplateLine>>,
    #[serde(default, with = "humantime_serde")]
    timeout: Option<Duration>,
    #[serde(default)]
    sftp: bool,
}

#[derive(Debug)]
pub struct SshHost {
    pub account: Account,
    pub credential: Arc<Credential>,
    /// Each as its type and its base64.
    pub host_keys: Vec<String>,
    pub jump: Option<Arc<SshHost>>,
    pub timeout: Option<Duration>,
    pub(crate) commands: Vec<Template>,
    pub(crate) sftp: bool,
}

impl SshHost {
    /// The first to be dialled comes first, and this one last.
    pub fn hops(self: &Arc<Self>) -> Vec<&Arc<Self>> {
        let mut hops: Vec<_> = std::iter::successors(Some(self), |hop| hop.jump.as_ref()).collect();
        hops.reverse();
        hops
    }

    /// A private address means another machine behind each jump host.
    pub fn place(&self) -> String {
        let through = self.jump.as_ref().map(|jump| format!(" through {}", jump.place()));
        format!("{}{}", self.account.address, through.unwrap_or_default())
    }
}

impl Policy {
    pub fn ssh_host(&self, name: &str) -> Option<&Arc<SshHost>> {
        self.ssh.iter().find(|host| host.account.name == name)
    }

    /// What a client means: a table's name, or else its address. It may leave out user and port.
    pub fn find_ssh(
        &self,
        dialled: &str,
        port: u16,
        user: Option<&str>,
    ) -> Result<&Arc<SshHost>, Objection> {
        let host = dialled.parse::<Host>().ok();
        let by_name = self.ssh.iter().filter(|it| it.account.name.eq_ignore_ascii_case(dialled));
        let by_address =
            self.ssh.iter().filter(|it| Some(&it.account.address.host) == host.as_ref());
        let mut known: Vec<_> = by_name.collect();
        if known.is_empty() {
            known.extend(by_address);
        }
        let listed = known.iter().map(|it| format!("{} is {}", it.account.name, it.account));
        let listed = listed.collect::<Vec<_>>().join("; ");
        known.retain(|it| user.is_none_or(|user| user == it.account.user));
        if port != SSH_PORT || known.iter().any(|it| it.account.address.port == port) {
            known.retain(|it| it.account.address.port == port);
        }
        let reason = match known[..] {
            [only] => return Ok(only),
            _ if listed.is_empty() => format!(
                "the policy has no SSH host {dialled:?}; a person can add one, or run `esclusa import --ssh {dialled}`"
            ),
            _ => {
                format!("that is not one account of the policy, where {listed}; use the name alone")
            }
        };
        Err(Objection::new(Code::DeniedRoute, reason))
    }
}

pub(super) fn add_hosts(
    policy: &mut Policy,
    mut tables: BTreeMap<Spanned<String>, SshTable>,
) -> Result<(), Fault> {
    // Each round adds those whose jump host is there already.
    for _ in 0..=MOST_JUMPS {
        let known: Vec<String> = policy.ssh.iter().map(|host| host.account.name.clone()).collect();
        let is_ready =
            |table: &SshTable| table.jump.as_ref().is_none_or(|it| known.contains(it.get_ref()));
        for (name, table) in tables.extract_if(.., |_, table| is_ready(table)) {
            check_name(&name)?;
            let host = table.check(name.into_inner(), policy)?;
            policy.ssh.push(Arc::new(host));
        }
    }
    tables.values().find_map(|table| table.jump.as_ref()).map_or(Ok(()), |jump| {
        Err(fault(jump, "`jump` names another [ssh] table, with no loop and at most 8 in a row"))
    })
}

/// An SSH key needs no table of its own.
pub(super) fn key_named(
    policy: &mut Policy,
    name: &Spanned<String>,
) -> Result<Arc<Credential>, Fault> {
    check_name(name)?;
    match policy.credential(name.get_ref()) {
        Some(found) if matches!(found.source, Source::SshKey) => Ok(found.clone()),
        Some(_) => Err(fault(name, "this credential is not of kind `ssh-key`")),
        None => {
            let made = Arc::new(Credential::ssh_key(name.get_ref()));
            policy.credentials.push(made.clone());
            Ok(made)
        }
    }
}

impl SshTable {
    fn check(self, name: String, policy: &mut Policy) -> Result<SshHost, Fault> {
        let address = Authority::parse(self.address.get_ref().trim(), SSH_PORT);
        let address = address.map_err(|error| fault(&self.address, error.to_string()))?;
        let user = self.user.get_ref().trim().to_owned();
        if user.is_empty() || !user.chars().all(|letter| letter.is_ascii_graphic()) {
            return Err(fault(&self.user, "a user's name is one word"));
        }
        let host_keys = self.host_key.iter().flat_map(|keys| {
            let unreadable = || {
                fault(
                    keys,
                    "write a host key as `ssh-keyscan` prints it: its type, then its base64",
                )
            };
            keys.get_ref()
                .list()
                .into_iter()
                .map(move |line| host_key(&line).ok_or_else(unreadable))
        });
        let commands = self.commands.into_iter().map(|line| {
            let span = line.span();
            Template::try_from(line.into_inner()).map_err(|why| fault(&Spanned::new(span, ()), why))
        });
        Ok(SshHost {
            account: Account { name, user, address },
            credential: key_named(policy, &self.credential)?,
            host_keys: host_keys.collect::<Result<_, _>>()?,
            jump: self.jump.and_then(|jump| policy.ssh_host(jump.get_ref()).cloned()),
            timeout: self.timeout,
            commands: commands.collect::<Result<_, _>>()?,
            sftp: self.sftp,
        })
    }
}

/// A host's name may come before it, and a comment after. The key itself begins with its type.
fn host_key(line: &str) -> Option<String> {
    let words: Vec<&str> = line.split_whitespace().collect();
    let is_key = |[kind, key]: &&[&str; 2]| {
        BASE64_STANDARD
            .decode(key)
            .is_ok_and(|key| key.get(4..).is_some_and(|it| it.starts_with(kind.as_bytes())))
    };
    words.array_windows().find(is_key).map(|key| key.join(" "))
}
