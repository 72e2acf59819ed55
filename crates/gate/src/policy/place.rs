//! Which service a request is for, where several share a host.

use std::{borrow::Cow, sync::Arc};

use esclusa_protocol::{Authority, HttpRequest};
use serde::Deserialize;

use super::{Policy, Service};
use crate::{aws, path};

/// The first segments of a path.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Prefix(Vec<String>);

impl Prefix {
    pub(super) fn then(&self, more: &Self) -> Self {
        Self([&self.0[..], &more.0].concat())
    }

    /// Its length, if the segments begin with it.
    fn begins(&self, segments: &[Cow<'_, str>], any_case: bool) -> Option<usize> {
        let same = |(ours, theirs): (&String, &Cow<'_, str>)| {
            ours == theirs || (any_case && ours.eq_ignore_ascii_case(theirs))
        };
        let length = self.0.len();
        (segments.len() >= length && self.0.iter().zip(segments).all(same)).then_some(length)
    }
}

impl TryFrom<String> for Prefix {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let (text, segments) = (text.trim(), path::literal(text.trim()));
        if !text.starts_with('/')
            || text.contains(['*', '{', '%'])
            || segments != path::lenient(text)
        {
            return Err("write the plain start of a path, as in \"/api/v4\"");
        }
        Ok(Self(segments.into_iter().map(Cow::into_owned).collect()))
    }
}

impl Policy {
    pub(crate) fn service_for(&self, request: &HttpRequest) -> Option<&Arc<Service>> {
        self.owner(request, |it| it.claim(&path::literal(request.path.path()), false))
    }

    /// Whether a lenient server would hand the request to the same service.
    pub(crate) fn has_one_owner(
        &self,
        request: &HttpRequest,
        lenient: &[Cow<'_, str>],
        service: Option<&Service>,
    ) -> bool {
        self.services().all(|it| it.paths.is_empty())
            || self.owner(request, |it| it.claim(lenient, true)).map(|it| &it.name)
                == service.map(|it| &it.name)
    }

    /// Any service at that host, the one that has all of it first.
    pub fn service_at(&self, authority: &Authority) -> Option<&Arc<Service>> {
        self.best(authority, |service| Some(usize::from(service.paths.is_empty())))
    }

    fn owner(
        &self,
        request: &HttpRequest,
        claim: impl Fn(&Service) -> Option<usize>,
    ) -> Option<&Arc<Service>> {
        self.best(&request.authority, |it| if it.paths.is_empty() { Some(0) } else { claim(it) })
            .filter(|it| !it.signed_only || aws::is_signed(request))
    }

    fn best(
        &self,
        authority: &Authority,
        rank: impl Fn(&Service) -> Option<usize>,
    ) -> Option<&Arc<Service>> {
        let ranked = self.services.iter().filter_map(|service| {
            let hosts = service.all_hosts().filter(|hosts| hosts.binds(authority));
            Some(((hosts.map(|hosts| hosts.precision()).max()?, rank(service)?), service))
        });
        ranked.max_by_key(|(rank, _)| *rank).map(|(_, service)| service)
    }
}

impl Service {
    /// How many segments come before its pack's routes.
    pub(crate) fn lead_in(&self, segments: &[Cow<'_, str>], any_case: bool) -> usize {
        let rest = segments.get(self.base.0.len()..).unwrap_or_default();
        let prefixes = self.dialect().into_iter().flat_map(|it| &it.prefixes);
        self.base.0.len() + prefixes.filter_map(|it| it.begins(rest, any_case)).max().unwrap_or(0)
    }

    pub(crate) fn below_base<'a>(&self, path: &'a str) -> &'a str {
        let below = |path: &'a str, segment: &String| {
            path.strip_prefix('/')?.strip_prefix(segment.as_str()).filter(|it| it.starts_with('/'))
        };
        self.base.0.iter().try_fold(path, below).unwrap_or(path)
    }

    fn claim(&self, segments: &[Cow<'_, str>], any_case: bool) -> Option<usize> {
        self.paths.iter().filter_map(|prefix| prefix.begins(segments, any_case)).max()
    }
}
