//! A service: its hosts, credentials and routes.

use std::{borrow::Cow, sync::Arc};

use esclusa_protocol::{Authority, Class};

use super::{Credential, Pack, Slot, pack::PackFile, place::Prefix};
use crate::{
    HostPattern,
    inference::Exit,
    route::{Effect, Route, Routes},
};

#[derive(Debug)]
pub struct Service {
    pub name: String,
    pub credentials: Vec<Arc<Credential>>,
    /// The pack that it takes after, and whether the policy itself declares it.
    pub(crate) pack: Option<Arc<Pack>>,
    pub(crate) declared: bool,
    /// Stays out of the way until the vault holds its secret.
    pub(crate) needs_secret: bool,
    /// A request with no signature is none of its business.
    pub(crate) signed_only: bool,
    pub(crate) hosts: Vec<HostPattern>,
    /// Part of the service, but never sent its credential.
    pub(crate) login_hosts: Vec<HostPattern>,
    /// Where its pack's routes begin.
    pub(super) base: Prefix,
    /// How its paths begin, if it has only a part of its hosts.
    pub(super) paths: Vec<Prefix>,
    /// The policy's own.
    pub(crate) routes: Routes,
    pub(crate) exits: Vec<Exit>,
    pub(crate) opaque: Vec<String>,
    pub(crate) credential_fields: Vec<String>,
    pub plain_fields: Vec<String>,
    /// Fields of a reply in which it hands out credentials.
    pub issued_fields: Vec<String>,
}

impl Service {
    /// Whether an agent may bring a subscription login of its own.
    pub fn takes_logins(&self) -> bool {
        // Asked at every launch, so it must not make a large pack read its routes.
        let may = self.dialect().is_some_and(|it| !it.exits.is_empty());
        let packed = self.pack.iter().filter(|_| may).flat_map(|pack| pack.routes().iter());
        self.routes.iter().chain(packed).any(|route| route.rule.effect == Effect::Login)
    }

    pub fn host_names(&self) -> Vec<String> {
        self.hosts.iter().map(ToString::to_string).collect()
    }

    /// The routes that can pass, each with its class.
    pub fn usable_routes(&self) -> impl Iterator<Item = (&str, String)> {
        let usable = self.all_routes().filter(|route| route.rule.effect.class() < Class::Unknown);
        usable.map(|route| (&*route.text, route.rule.effect.to_string()))
    }

    pub fn slots(&self) -> impl Iterator<Item = &Slot> {
        self.credentials.iter().flat_map(|credential| &credential.slots)
    }

    pub(crate) fn signs(&self) -> bool {
        self.credentials.iter().any(|credential| credential.signs())
    }

    pub(crate) fn names_exactly(&self, authority: &Authority) -> bool {
        self.hosts.iter().any(|hosts| !hosts.below && hosts.binds(authority))
    }

    pub(crate) fn sends_credential_to(&self, authority: &Authority) -> bool {
        self.hosts.iter().any(|hosts| hosts.binds(authority))
    }

    /// The policy's own, then the pack's.
    pub(crate) fn all_routes(&self) -> impl Iterator<Item = &Route> {
        self.routes.iter().chain(self.pack.iter().flat_map(|pack| pack.routes().iter()))
    }

    /// What its pack says of how it reads requests.
    pub(crate) fn dialect(&self) -> Option<&PackFile> {
        self.pack.as_ref().map(|pack| &pack.head)
    }

    /// A target's name, in lower case up to any `@` if the service ignores case. Escapes stay.
    pub(crate) fn fold<'a>(&self, name: &'a str) -> Cow<'a, str> {
        let (start, end) = name.split_at(name.find('@').unwrap_or(name.len()));
        if !self.dialect().is_some_and(|it| it.any_case)
            || !start.bytes().any(|it| it.is_ascii_uppercase())
        {
            return name.into();
        }
        let is_escape = |at: usize| start.bytes().take(at).rev().take(2).any(|byte| byte == b'%');
        let letters = start
            .char_indices()
            .map(|(at, it)| if is_escape(at) { it } else { it.to_ascii_lowercase() });
        letters.chain(end.chars()).collect()
    }

    pub(crate) fn all_hosts(&self) -> impl Iterator<Item = &HostPattern> {
        self.hosts.iter().chain(&self.login_hosts)
    }
}
