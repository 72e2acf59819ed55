//! Turns a policy's text into a [`Policy`], or points at the line that is wrong.

use std::{collections::HashMap, ops::Range, sync::Arc};

use esclusa_content::sanitize::Sanitizer;
use esclusa_protocol::{
    Visible,
    control::{Openings, is_name},
};
use http::Uri;
use serde::de::DeserializeOwned;
use toml::Spanned;

use super::{
    Credential, Policy, Service, Source,
    file::{PolicyFile, ProjectFile, SanitizeTable, ScopeTable, ServiceTable},
    pack::{PACKS, Pack},
    ssh,
};
use crate::{
    HostPattern, Scope,
    route::{Effect, Route, RouteLine},
};

const VERSION: u32 = 1;
const BUILT_IN_TOOLS: [&str; 10] = [
    "await_approval",
    "git_push",
    "http_request",
    "list_capabilities",
    "memory_recall",
    "memory_save",
    "quarantine_extract",
    "quarantine_read",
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

pub(super) struct Fault(Range<usize>, String);

pub(super) fn fault<T>(at: &Spanned<T>, message: impl Into<String>) -> Fault {
    Fault(at.span(), message.into())
}

impl Policy {
    pub fn parse(text: &str) -> Result<Self, PolicyError> {
        read(text).and_then(build).map_err(|fault| fault.locate(text))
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

fn read<T: DeserializeOwned>(text: &str) -> Result<T, Fault> {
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

fn build(file: PolicyFile) -> Result<Policy, Fault> {
    if let Some(version) = file.version.filter(|version| *version.get_ref() != VERSION) {
        return Err(fault(&version, format!("this esclusa reads version {VERSION}; upgrade it")));
    }
    if let Some(proxy) = &file.network.proxy {
        check_proxy(proxy)?;
    }
    let mut policy = Policy {
        network: file.network,
        timers: file.timers,
        limits: file.limits,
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
        policy.web.push((hosts, routes(table.routes, false)?));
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
        add_service(&mut policy, &name, table, true)?;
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
    // Packs work with no policy at all, unless the policy has its own word on them.
    for pack in PACKS.iter() {
        let taken = |service: &Service| {
            service.name == pack.name
                || service.all_hosts().any(|ours| pack.hosts.iter().any(|its| its.is_same_as(ours)))
        };
        // A secret of that name may be meant for another host, such as a company's own server.
        let is_clients = |it: &Arc<Credential>| matches!(&it.source, Source::OAuth(oauth) if oauth.client_secret.as_ref() == Some(&pack.name));
        let spoken_for = policy.credential(&pack.name).is_some()
            || policy.credentials.iter().any(is_clients)
            || policy.network.proxy_secret.as_ref() == Some(&pack.name)
            || policy.web.iter().any(|(ours, _)| pack.hosts.iter().any(|its| its.is_same_as(ours)));
        if !(policy.services().any(taken) || (pack.needs_secret && spoken_for)) {
            let name = Spanned::new(0..0, pack.name.clone());
            add_service(
                &mut policy,
                &name,
                ServiceTable { pack: Some(name.clone()), ..ServiceTable::default() },
                false,
            )?;
        }
    }
    scope(&allowed, &policy)?;
    policy.scope = scope(&file.scope, &policy)?;
    Ok(policy)
}

pub(super) fn add_service(
    policy: &mut Policy,
    name: &Spanned<String>,
    table: ServiceTable,
    declared: bool,
) -> Result<(), Fault> {
    let pack = table.pack.as_ref().map(find_pack).transpose()?;
    let own_hosts: Option<Vec<_>> = table
        .hosts
        .map(|hosts| hosts.iter().map(|text| host(text, policy)).collect())
        .transpose()?;
    let signed_only = own_hosts.is_none() && pack.is_some_and(|pack| pack.signed_only);
    // A pack's login hosts go with its own hosts, not with a compatible server's.
    let (hosts, login_hosts) = match (own_hosts, pack) {
        (Some(hosts), _) => (hosts, Vec::new()),
        (None, Some(pack)) => (pack.hosts.clone(), pack.login_hosts.clone()),
        (None, None) => return Err(fault(name, "this service needs `hosts` or a `pack`")),
    };
    let (wanted, at) = match &table.credential {
        Some(wanted) => (wanted.get_ref().list(), wanted.span()),
        None => (pack.iter().map(|_| name.get_ref().clone()).collect(), name.span()),
    };
    let credentials = wanted.iter().map(|wanted| {
        find_credential(policy, wanted, pack).unwrap_or_else(|| {
            Err(Fault(at.clone(), format!("there is no [credential.{wanted}]; add one")))
        })
    });
    let credentials: Vec<Arc<Credential>> = credentials.collect::<Result<_, _>>()?;
    if (declared || pack.is_none())
        && credentials.iter().any(|it| matches!(it.source, Source::SshKey))
    {
        return Err(Fault(at, "an SSH key belongs to an [ssh] table, and not to a service".into()));
    }
    let and_packs = |mut own: Vec<String>, its: fn(&Pack) -> &Vec<String>| {
        own.extend(pack.into_iter().flat_map(its).cloned());
        own
    };
    let mut routes = routes(table.routes, pack.is_some())?;
    let own_routes = routes.len();
    routes.extend(pack.iter().flat_map(|pack| pack.routes.iter().cloned()));
    policy.services.push(Arc::new(Service {
        name: name.get_ref().clone(),
        credentials,
        needs_secret: !declared && pack.is_some_and(|pack| pack.needs_secret),
        signed_only,
        pack: pack.map(|pack| pack.name.clone()),
        declared,
        hosts,
        login_hosts: table.login_hosts.unwrap_or(login_hosts),
        routes,
        own_routes,
        exits: pack.map(|pack| pack.exits.clone()).unwrap_or_default(),
        opaque: pack.map(|pack| pack.opaque.clone()).unwrap_or_default(),
        credential_fields: table.credential_fields,
        plain_fields: and_packs(table.plain_fields, |pack| &pack.plain_fields),
        issued_fields: and_packs(table.issued_fields, |pack| &pack.issued_fields),
    }));
    Ok(())
}

fn find_pack(name: &Spanned<String>) -> Result<&'static Pack, Fault> {
    PACKS.iter().find(|pack| pack.name.eq_ignore_ascii_case(name.get_ref())).ok_or_else(|| {
        let known: Vec<&str> = PACKS.iter().map(|pack| pack.name.as_str()).collect();
        fault(
            name,
            format!(
                "there is no such pack; use one of {}, or list `hosts` and `routes`",
                known.join(", ")
            ),
        )
    })
}

/// One that the policy does not declare takes its shape from the pack.
fn find_credential(
    policy: &mut Policy,
    name: &str,
    pack: Option<&Pack>,
) -> Option<Result<Arc<Credential>, Fault>> {
    policy.credential(name).cloned().map(Ok).or_else(|| {
        Some(
            pack?
                .credential
                .check(name, true)
                .inspect(|made| policy.credentials.push(made.clone())),
        )
    })
}

fn share_a_name(one: &Credential, other: &Credential) -> bool {
    let profile = |it: &Credential| {
        if let Source::Aws(aws) = &it.source { aws.profile.clone() } else { None }
    };
    one.env.iter().any(|name| other.env.contains(name))
        || profile(one).is_some_and(|name| profile(other) == Some(name))
}

fn host(text: &Spanned<String>, policy: &Policy) -> Result<HostPattern, Fault> {
    let hosts = text.get_ref().parse().map_err(|error| fault(text, format!("{error}")))?;
    match policy.services().find(|other| other.hosts.iter().any(|its| its.is_same_as(&hosts))) {
        Some(other) => Err(fault(
            text,
            format!("the service {} has this host too; a host belongs to one service", other.name),
        )),
        None => Ok(hosts),
    }
}

fn routes(lines: Vec<Spanned<RouteLine>>, has_pack: bool) -> Result<Vec<Route>, Fault> {
    let mut seen = HashMap::new();
    let mut check = |line: RouteLine| {
        let route = Route::try_from(line)?;
        if matches!(route.effect, Effect::Inference | Effect::Login) && !has_pack {
            return Err(
                "this class needs a service with the `pack` of the API that it speaks".into()
            );
        }
        if seen
            .insert(route.text.clone(), route.effect)
            .is_some_and(|effect| effect != route.effect)
        {
            return Err("an earlier route gives these requests another class; keep one".into());
        }
        Ok(route)
    };
    let mut located = |span, line| check(line).map_err(|why| Fault(span, why));
    lines.into_iter().map(|line| located(line.span(), line.into_inner())).collect()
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
    fn locate(self, text: &str) -> PolicyError {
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
