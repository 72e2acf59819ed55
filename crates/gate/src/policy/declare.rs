//! Makes a service from its table and its pack.

use std::{collections::HashMap, sync::Arc};

use toml::Spanned;

use super::{
    BuiltIn, Credential, Pack, Policy, Service, Source,
    file::ServiceTable,
    load::{Fault, fault},
    pack::PackFile,
    place::Prefix,
};
use crate::{
    HostPattern,
    route::{Effect, Route, RouteLine, Routes},
};

const MOST_ROUTES: usize = 200_000;

/// Some packs work with no policy at all, unless the policy has its own word on them.
pub(super) fn add_automatic(policy: &mut Policy) -> Result<(), Fault> {
    for pack in BuiltIn::all().iter().filter(|it| it.automatic).map(BuiltIn::pack) {
        let is_its = |ours: &HostPattern| pack.head.hosts.iter().any(|its| its.is_same_as(ours));
        let taken =
            |service: &Service| service.name == pack.name || service.all_hosts().any(is_its);
        // A secret of that name may be meant for another host, such as a company's own server.
        let is_clients = |it: &Arc<Credential>| matches!(&it.source, Source::OAuth(oauth) if oauth.client_secret.as_ref() == Some(&pack.name));
        let spoken_for = policy.credential(&pack.name).is_some()
            || policy.credentials.iter().any(is_clients)
            || policy.network.proxy_secret.as_ref() == Some(&pack.name)
            || policy.web.iter().any(|(ours, _)| is_its(ours));
        if !(policy.services().any(taken) || (pack.head.needs_secret && spoken_for)) {
            let name = Spanned::new(0..0, pack.name.clone());
            add_service(policy, &name, ServiceTable::default(), Some(pack.clone()), false)?;
        }
    }
    Ok(())
}

pub(super) fn add_service(
    policy: &mut Policy,
    name: &Spanned<String>,
    table: ServiceTable,
    pack: Option<Arc<Pack>>,
    declared: bool,
) -> Result<(), Fault> {
    let none = PackFile::default();
    let its = pack.as_ref().map_or(&none, |pack| &pack.head);
    let base = table.base.unwrap_or_default();
    let mut paths: Vec<Prefix> = its.paths.iter().map(|path| base.then(path)).collect();
    if paths.is_empty() && base != Prefix::default() {
        paths.push(base.clone());
    }
    let signed_only = table.hosts.is_none() && its.signed_only;
    // A pack's login hosts go with its own hosts, not with a compatible server's.
    let (hosts, login_hosts) = match &table.hosts {
        Some(own) => (
            own.iter().map(|text| host(text, &paths, policy)).collect::<Result<_, _>>()?,
            Vec::new(),
        ),
        None if !its.hosts.is_empty() => (its.hosts.clone(), its.login_hosts.clone()),
        None if pack.is_some() => {
            return Err(fault(name, "this pack has no host of its own; give the service `hosts`"));
        }
        None => return Err(fault(name, "this service needs `hosts` or a `pack`")),
    };
    let (wanted, at) = match &table.credential {
        Some(wanted) => (wanted.get_ref().list(), wanted.span()),
        None => (its.credential.iter().map(|_| name.get_ref().clone()).collect(), name.span()),
    };
    let credentials = wanted.iter().map(|wanted| {
        find_credential(policy, wanted, its).unwrap_or_else(|| {
            Err(Fault(at.clone(), format!("there is no [credential.{wanted}]; add one")))
        })
    });
    let credentials: Vec<Arc<Credential>> = credentials.collect::<Result<_, _>>()?;
    if (declared || pack.is_none())
        && credentials.iter().any(|it| matches!(it.source, Source::SshKey))
    {
        return Err(Fault(at, "an SSH key belongs to an [ssh] table, and not to a service".into()));
    }
    policy.services.push(Arc::new(Service {
        name: name.get_ref().clone(),
        credentials,
        needs_secret: !declared && its.needs_secret,
        signed_only,
        declared,
        hosts,
        login_hosts: table.login_hosts.unwrap_or(login_hosts),
        base,
        paths,
        routes: routes(&table.routes, pack.is_some(), None)?,
        exits: its.exits.clone(),
        opaque: its.opaque.clone(),
        credential_fields: [&table.credential_fields[..], &its.credential_fields].concat(),
        plain_fields: [&table.plain_fields[..], &its.plain_fields].concat(),
        issued_fields: [&table.issued_fields[..], &its.issued_fields].concat(),
        pack: pack.clone(),
    }));
    Ok(())
}

/// One that the policy does not declare takes its shape from the pack.
fn find_credential(
    policy: &mut Policy,
    name: &str,
    pack: &PackFile,
) -> Option<Result<Arc<Credential>, Fault>> {
    policy.credential(name).cloned().map(Ok).or_else(|| {
        let made = pack.credential.as_ref()?.check(name, true);
        Some(made.inspect(|made| policy.credentials.push(made.clone())))
    })
}

fn host(text: &Spanned<String>, paths: &[Prefix], policy: &Policy) -> Result<HostPattern, Fault> {
    let hosts = text.get_ref().parse().map_err(|error| fault(text, format!("{error}")))?;
    let clashes = |other: &&Service| {
        other.hosts.iter().any(|its| its.is_same_as(&hosts))
            && (other.paths == paths || other.paths.iter().any(|path| paths.contains(path)))
    };
    match policy.services().find(clashes) {
        Some(other) => Err(fault(
            text,
            format!(
                "the service {} has this host too; a host belongs to one service, unless each has its own `base`",
                other.name
            ),
        )),
        None => Ok(hosts),
    }
}

pub(super) fn routes(
    lines: &[Spanned<RouteLine>],
    has_pack: bool,
    repository: Option<&str>,
) -> Result<Routes, Fault> {
    let (mut all, mut seen) = (Vec::new(), HashMap::new());
    for line in lines {
        for route in Route::all_of(line.get_ref(), repository).map_err(|why| fault(line, why))? {
            let effect = route.rule.effect;
            if matches!(effect, Effect::Inference | Effect::Login) && !has_pack {
                return Err(fault(
                    line,
                    "this class needs a service with the `pack` of the API that it speaks",
                ));
            }
            if !route.is_narrowed()
                && seen.insert(route.text.clone(), effect).is_some_and(|it| it != effect)
            {
                return Err(fault(
                    line,
                    "an earlier route gives these requests another class; keep one",
                ));
            }
            all.push(route);
        }
        if all.len() > MOST_ROUTES {
            return Err(fault(
                line,
                format!("there are more than {MOST_ROUTES} routes; use wildcards"),
            ));
        }
    }
    Ok(Routes::new(all))
}
