//! Which of the routes that name a request decides.

use std::borrow::Cow;

use esclusa_protocol::{Class, HttpRequest};

use super::{Effect, Piece, Route, Routes, Verb};
use crate::{
    Policy,
    path::{self, Segments},
    policy::Service,
    values::{Unreadable, Values},
};

/// A request as routes see it.
pub struct Reading<'a> {
    pub request: &'a HttpRequest,
    pub segments: Segments<'a>,
    pub any_case: bool,
    pub operation: Option<&'a str>,
}

/// A route whose method, host and path are the request's.
#[derive(Clone, Copy)]
pub struct Fit<'a> {
    pub route: &'a Route,
    /// Why nobody can tell whether its conditions hold.
    pub doubt: Option<Unreadable>,
    /// Whether it is the pack's, then its table and its place in that.
    order: (bool, usize, usize),
    skip: usize,
}

impl<'a> Reading<'a> {
    pub fn literal(request: &'a HttpRequest, operation: Option<&'a str>) -> Self {
        Self { request, segments: path::literal(request.path.path()), any_case: false, operation }
    }

    pub fn lenient(&self, service: Option<&Service>) -> Self {
        let keeps = service.and_then(Service::dialect).is_some_and(|it| it.encoded_slashes);
        let read = if keeps { path::lenient_in_segments } else { path::lenient };
        Self { segments: read(self.request.path.path()), any_case: true, ..*self }
    }

    /// In the order in which they are written, the policy's own first.
    pub fn fits<'p>(&self, policy: &'p Policy, service: Option<&'p Service>) -> Vec<Fit<'p>> {
        let mut fits = Vec::new();
        let mut search = |routes: &'p Routes, packed, table, skip| {
            routes.near(self.after(skip), self.operation, &mut |number, route| {
                if route.fits(self, skip) {
                    fits.push(Fit { route, doubt: None, order: (packed, table, number), skip });
                }
            });
        };
        match service {
            Some(service) => {
                search(&service.routes, false, 0, 0);
                if let Some(pack) = &service.pack {
                    search(pack.routes(), true, 0, service.lead_in(&self.segments, self.any_case));
                }
            }
            None => policy
                .web_routes(&self.request.authority)
                .for_each(|(table, routes)| search(routes, false, table, 0)),
        }
        fits.sort_by_key(|fit| fit.order);
        fits
    }

    pub(super) fn after(&self, skip: usize) -> &[Cow<'a, str>] {
        self.segments.get(skip..).unwrap_or_default()
    }

    pub(super) fn labels(&self) -> Segments<'static> {
        self.request.authority.host.to_string().split('.').map(|it| it.to_owned().into()).collect()
    }
}

/// Keeps the routes that apply, and returns the one that decides. A `named` action is a person's
/// own word on one request, and so takes the place of a pack's word on a write.
pub fn choose<'a>(
    fits: &mut Vec<Fit<'a>>,
    reading: &Reading<'_>,
    values: &Values<'_>,
    named: bool,
) -> Option<Fit<'a>> {
    fits.retain_mut(|fit| {
        let holds = fit.route.rule.holds(values, &|name| fit.hole(name, reading));
        fit.doubt = holds.err();
        holds.unwrap_or(true)
    });
    let is_listed = fits.iter().any(|fit| fit.is_packed() && !fit.route.rule.fallback);
    let is_other = fits.iter().any(|fit| fit.is_packed() || !fit.route.rule.fallback);
    fits.retain(|it| {
        !(it.route.rule.fallback && if it.is_packed() { is_listed } else { is_other })
    });
    let own = || fits.iter().filter(|fit| !fit.is_packed());
    let stands = |fit: &&Fit<'_>| {
        let yields = named && matches!(fit.effect(), Effect::Class(class) if !class.is_read());
        !fit.is_packed() || !(yields || own().any(|own| own.replaces(fit, reading.segments.len())))
    };
    fits.iter().rev().filter(stands).max_by_key(|fit| fit.effect().strictness()).copied()
}

impl Fit<'_> {
    pub fn effect(&self) -> Effect {
        match self.route.rule.effect {
            effect if self.doubt.is_none() || effect.refuses() => effect,
            _ => Effect::Class(Class::Unknown),
        }
    }

    pub fn is_packed(&self) -> bool {
        self.order.0
    }

    pub fn hole(&self, name: &str, reading: &Reading<'_>) -> Option<String> {
        self.route.hole(name, reading, self.skip)
    }

    /// Whether it is the same fit in another reading of the same segments.
    pub fn holds_in(&self, reading: &Reading<'_>, service: Option<&Service>) -> bool {
        let service = service.filter(|_| self.is_packed());
        service.is_none_or(|it| it.lead_in(&reading.segments, reading.any_case) == self.skip)
            && self.route.fits(reading, self.skip)
    }

    /// A person's route takes the place of a pack's only if they clearly meant that very thing.
    fn replaces(&self, packed: &Self, length: usize) -> bool {
        let (ours, theirs) = (self.route, packed.route);
        let Effect::Class(class) = packed.effect() else { return false };
        let pairs = || {
            let own = ours.pattern.over(length).skip(packed.skip);
            own.zip(theirs.pattern.over(length.saturating_sub(packed.skip)))
        };
        let is_spelled = |piece: &Piece| matches!(piece, Piece::Literal(_));
        let is_open = |piece: &Piece| match piece {
            Piece::Hole { before, after, .. } => before.is_empty() && after.is_empty(),
            other => other.spans(),
        };
        let names_operation = theirs.operation.as_ref().is_none_or(|their| {
            ours.operation.as_ref().is_some_and(|it| it == their || !it.pattern().contains('*'))
        });
        let is_as_exact = pairs().all(|(own, its)| is_open(its) || is_spelled(own) || own == its)
            && (ours.method != Verb::Any || theirs.method == Verb::Any)
            && names_operation
            && ours.rule.tests_all_of(&theirs.rule);
        let names_a_place = pairs().any(|(own, its)| is_spelled(own) && its.name().is_some());
        is_as_exact
            || (names_a_place && class <= Class::Disclose && !self.effect().class().is_read())
    }
}
