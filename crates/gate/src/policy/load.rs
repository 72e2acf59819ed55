//! Turns a policy's text into a [`Policy`], or points at the line that is wrong.

use std::{ops::Range, sync::Arc};

use esclusa_content::sanitize::Sanitizer;
use esclusa_protocol::{
    Visible,
    control::{Openings, PolicySource, is_name},
};
use http::Uri;
use serde::de::DeserializeOwned;
use toml::Spanned;

use super::{
    BuiltIn, Credential, Pack, Policy, Source,
    declare::{add_automatic, add_service, routes},
    file::{PolicyFile, ProjectFile, SanitizeTable, ScopeTable},
    ssh,
};
use crate::Scope;

const VERSION: u32 = 1;
const BUILT_IN_TOOLS: [&str; 11] = [
    "await_approval",
    "git_push",
    "http_request",
    "list_capabilities",
    "memory_recall",
    "memory_save",
    "quarantine_extract",
    "quarantine_read",
    "quarantine_show",
    "request_credential",
    "ssh_exec",
];
const LARGEST_FILE: usize = 4 << 20;

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {}", self.detail())]
pub struct PolicyError {
    pub line: usize,
    pub message: String,
    excerpt: String,
}

/// A workspace's `.esclusa.toml`.
pub struct ProjectPolicy {
    pub scope: Scope,
    pub sandbox: Openings,
}

/// Gives the text of a pack file, by the name that the policy has for it.
type PackFiles<'a> = &'a mut dyn FnMut(&str) -> Result<String, String>;

pub(super) struct Fault(pub Range<usize>, pub String);

pub(super) fn fault<T>(at: &Spanned<T>, message: impl Into<String>) -> Fault {
    Fault(at.span(), message.into())
}

impl Policy {
    pub fn parse(text: &str) -> Result<Self, PolicyError> {
        Self::with_files(text, &mut |_| Err("this pack's file is not at hand here".into()))
    }

    pub fn with_files(text: &str, files: PackFiles<'_>) -> Result<Self, PolicyError> {
        read(text).and_then(|file| build(file, files)).map_err(|fault| fault.locate(text))
    }

    pub fn stored(source: &PolicySource) -> Result<Self, PolicyError> {
        let lacking = "this pack's file was not stored with the policy; run `esclusa policy apply`";
        Self::with_files(&source.text, &mut |name| {
            source.packs.get(name).cloned().ok_or(lacking.into())
        })
    }

    /// To look at a policy's own tables when its pack files are not at hand, and never for a verdict.
    pub fn outline(text: &str) -> Result<Self, PolicyError> {
        let stand_in = "hosts = [\"pack.invalid\"]\ncredential = { kind = \"bearer\" }";
        Self::with_files(text, &mut |_| Ok(stand_in.into()))
    }
}

impl ProjectPolicy {
    pub fn parse(text: &str, policy: &Policy) -> Result<Self, PolicyError> {
        let build = |file: ProjectFile| {
            Ok(Self { scope: scope(&file.scope, policy)?, sandbox: file.sandbox })
        };
        read(text).and_then(build).map_err(|fault| fault.locate(text))
    }
}

pub(super) fn read<T: DeserializeOwned>(text: &str) -> Result<T, Fault> {
    if text.len() > LARGEST_FILE {
        return Err(Fault(
            0..0,
            "the policy is larger than 4 MiB; use wildcards or packs to shorten it".into(),
        ));
    }
    toml::from_str(text)
        .map_err(|error| Fault(error.span().unwrap_or_default(), error.message().to_owned()))
}

fn sanitizer(table: &SanitizeTable) -> Result<Option<Sanitizer>, Fault> {
    let mut sanitizer = Sanitizer::default();
    for entry in &table.allow {
        sanitizer.allow(entry.get_ref()).map_err(|error| fault(entry, error.to_string()))?;
    }
    Ok(table.replies.then_some(sanitizer))
}

fn build(file: PolicyFile, files: PackFiles<'_>) -> Result<Policy, Fault> {
    if let Some(version) = file.version.filter(|version| *version.get_ref() != VERSION) {
        return Err(fault(&version, format!("this esclusa reads version {VERSION}; upgrade it")));
    }
    if let Some(proxy) = &file.network.proxy {
        check_proxy(proxy)?;
    }
    let mut policy = Policy {
        network: file.network,
        models: Default::default(),
        quarantined: Vec::new(),
        notify: file.notify,
        timers: file.timers,
        limits: file.limits,
        audit: file.audit,
        serve: file.serve,
        sandbox: file.sandbox,
        scope: Scope::default(),
        sanitizer: sanitizer(&file.sanitize)?,
        credentials: Vec::new(),
        signing_key: None,
        services: Vec::new(),
        ssh: Vec::new(),
        mcp: Vec::new(),
        actions: Default::default(),
        web: Vec::new(),
    };
    for (name, table) in &file.credential {
        check_name(name)?;
        let credential = table.check(name.get_ref(), false)?;
        if policy.credentials.iter().any(|other| share_a_name(other, &credential)) {
            let at = table.env.as_ref().map_or(name.span(), Spanned::span);
            return Err(Fault(
                at,
                "another credential uses this variable or profile; give each its own".into(),
            ));
        }
        policy.credentials.push(credential);
    }
    for (hosts, table) in file.web {
        policy.web.push((hosts, routes(&table.routes, false, None)?));
    }
    ssh::add_hosts(&mut policy, file.ssh)?;
    if let Some(name) = &file.git.signing_key {
        if policy.ssh.iter().any(|host| host.credential.name == *name.get_ref()) {
            return Err(fault(name, "a key that signs commits may not log in too; use another"));
        }
        policy.signing_key = Some(ssh::key_named(&mut policy, name)?);
    }
    for (name, table) in file.service {
        check_name(&name)?;
        let pack = table.pack.as_ref().map(|name| find_pack(name, files)).transpose()?;
        add_service(&mut policy, &name, table, pack, true)?;
    }
    let allowed =
        ScopeTable { allow: file.mcp.values().flat_map(|table| table.allow.clone()).collect() };
    for (name, table) in file.mcp {
        table.add_to(&mut policy, &name)?;
    }
    for (name, action) in file.action {
        let is_tool_name = |name: &str| {
            is_name(name)
                && !name.contains('.')
                && !name.contains("__")
                && !BUILT_IN_TOOLS.contains(&name)
        };
        if !is_tool_name(name.get_ref()) {
            return Err(fault(
                &name,
                "an action's name holds letters, digits, `-` and single `_`, and is no built-in tool's",
            ));
        }
        action.check(&policy).map_err(|why| fault(&name, why))?;
        policy.actions.insert(name.into_inner(), action);
    }
    add_automatic(&mut policy)?;
    for (role, table) in file.model {
        policy.models.insert(role, table.check(&policy)?);
    }
    policy.quarantined = file.quarantine.check(&policy)?;
    scope(&allowed, &policy)?;
    policy.scope = scope(&file.scope, &policy)?;
    Ok(policy)
}

fn find_pack(name: &Spanned<String>, files: PackFiles<'_>) -> Result<Arc<Pack>, Fault> {
    let given = name.get_ref().trim();
    let found = if Pack::is_file(given) {
        let located = |error: PolicyError| {
            format!("{given}:{}: {}; see `esclusa pack check`", error.line, error.message.trim())
        };
        files(given).and_then(|text| Pack::parse(given, &text).map_err(located)).map(Arc::new)
    } else {
        BuiltIn::named(given).map(|it| it.pack().clone())
    };
    found.map_err(|why| fault(name, why))
}

fn share_a_name(one: &Credential, other: &Credential) -> bool {
    let profile = |it: &Credential| {
        if let Source::Aws(aws) = &it.source { aws.profile.clone() } else { None }
    };
    one.env.iter().any(|name| other.env.contains(name))
        || profile(one).is_some_and(|name| profile(other) == Some(name))
}

fn scope(table: &ScopeTable, policy: &Policy) -> Result<Scope, Fault> {
    let mut scope = Scope::default();
    for entry in &table.allow {
        scope.add(entry.get_ref(), policy).map_err(|why| fault(entry, why))?;
    }
    Ok(scope)
}

pub(super) fn check_name(name: &Spanned<String>) -> Result<(), Fault> {
    let text = name.get_ref();
    if !is_name(text) || matches!(text.as_str(), "web" | "tcp") {
        return Err(fault(
            name,
            "a name holds letters, digits, `-`, `_` and `.`, and is not `web` or `tcp`",
        ));
    }
    Ok(())
}

fn check_proxy(proxy: &Spanned<String>) -> Result<(), Fault> {
    let uri = proxy
        .get_ref()
        .parse::<Uri>()
        .ok()
        .filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
    match uri.as_ref().and_then(Uri::authority).map(|authority| authority.as_str().rsplit_once('@'))
    {
        None => Err(fault(proxy, "write the proxy as http://HOST:PORT or https://USER@HOST:PORT")),
        Some(Some((user, _))) if user.contains(':') => Err(Fault(
            proxy.span().start..proxy.span().start,
            "keep the password in the vault, and name it in `proxy_secret`".into(),
        )),
        Some(_) => Ok(()),
    }
}

impl Fault {
    pub(super) fn locate(self, text: &str) -> PolicyError {
        let Self(span, message) = self;
        let line = text.get(..span.start).unwrap_or_default().matches('\n').count();
        // A fault with no width has nothing to quote, or something that should not be shown.
        let excerpt = text.lines().nth(line).filter(|_| !span.is_empty()).unwrap_or_default();
        PolicyError { line: line + 1, message, excerpt: excerpt.trim().chars().take(200).collect() }
    }
}

impl PolicyError {
    /// The message, then the line that it is about.
    pub fn detail(&self) -> String {
        let quoted = format!("\n  line {} | {}", self.line, Visible::new(&self.excerpt));
        format!(
            "{}{}",
            Visible::new(self.message.trim()),
            if self.excerpt.is_empty() { "" } else { &quoted }
        )
    }
}
