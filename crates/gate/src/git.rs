//! What Git's requests mean, over HTTPS and SSH alike.

use esclusa_protocol::{Class, Code, HttpRequest, Push, RefChange, RefUpdate, Target, Workflows};
use http::Method;

use crate::{Meaning, Objection, path, policy::Service};

/// A request of Git's smart HTTP.
#[derive(Clone, Copy, PartialEq)]
pub enum GitCall {
    ListForFetch,
    ListForPush,
    Fetch,
    Push,
}

impl GitCall {
    /// With the repository's path.
    pub fn of(request: &HttpRequest) -> Option<(Self, &str)> {
        let (call, end) = match (&request.method, request.path.query()) {
            (&Method::GET, Some("service=git-upload-pack")) => (Self::ListForFetch, "/info/refs"),
            (&Method::GET, Some("service=git-receive-pack")) => (Self::ListForPush, "/info/refs"),
            (&Method::POST, None) if request.path.path().ends_with("upload-pack") => {
                (Self::Fetch, "/git-upload-pack")
            }
            (&Method::POST, None) => (Self::Push, "/git-receive-pack"),
            _ => return None,
        };
        let is_plain =
            !request.websocket && (request.method == Method::POST || request.body.is_empty());
        Some((call, request.path.path().strip_suffix(end).filter(|_| is_plain)?))
    }
}

/// As a target names it. An `@` in it must not pass for the start of a branch.
pub fn repository(path: &str) -> Result<String, Objection> {
    if path::climbs(path) {
        return Err(Objection::new(Code::AmbiguousRequest, "the repository's path has a `..`"));
    }
    let name = path.trim_matches('/');
    Ok(name.strip_suffix(".git").unwrap_or(name).replace('@', "%40"))
}

/// A ref as a target names it.
pub fn branch(name: &str) -> &str {
    name.strip_prefix("refs/heads/").filter(|it| !it.starts_with("refs/")).unwrap_or(name)
}

pub fn unread_push() -> Objection {
    Objection::new(
        Code::AmbiguousRequest,
        "this is not a push as Git sends it, so no card could show it",
    )
}

impl Meaning {
    /// Notes the repository at `path`, and returns its name as the service's other targets have it.
    pub(crate) fn in_repository(
        &mut self,
        service: Option<&Service>,
        path: &str,
    ) -> Result<String, Objection> {
        let name = repository(service.map_or(path, |it| it.below_base(path)))?;
        let name = service.map_or_else(|| name.clone(), |it| it.fold(&name).into_owned());
        self.add_repository(name.clone());
        Ok(name)
    }

    /// `floor` is the class that the policy gives the request, which can only make it stricter.
    pub(crate) fn read_push(
        &mut self,
        push: &Push,
        service: &str,
        repository: &str,
        floor: Option<Class>,
    ) {
        let target = |update: &RefUpdate| {
            Target::new(service, &format!("{repository}@{}", branch(&update.name)))
        };
        self.targets = push.updates.iter().map(target).collect();
        let unknown = [
            (!push.options.is_empty(), "this push has options, which the server may act on"),
            (push.stray > 0, "this push holds objects that none of its commits accounts for"),
        ];
        let unknown =
            unknown.into_iter().find_map(|(holds, why)| holds.then_some((Class::Unknown, why)));
        let gravest = push
            .updates
            .iter()
            .find_map(why_irreversible)
            .map(|why| (Class::Irreversible, why))
            .or(unknown);
        self.why = gravest.map(|(_, why)| why);
        self.class =
            gravest.map_or(Class::Mutate, |(class, _)| class).max(floor.unwrap_or(Class::Mutate));
    }
}

fn why_irreversible(update: &RefUpdate) -> Option<&'static str> {
    match (&update.change, &update.workflows) {
        (RefChange::Delete, _) => Some("this push deletes a ref"),
        (RefChange::Unproved, _) => {
            Some("this push cannot be proved a fast-forward, so it may drop commits")
        }
        (_, Workflows::Changed(_)) => {
            Some("this push changes CI workflows, which run with the repository's secrets")
        }
        (_, Workflows::Unproved) => {
            Some("this push cannot be proved to leave CI workflows alone; `git fetch` may help")
        }
        (RefChange::Create | RefChange::FastForward, Workflows::Same) => None,
    }
}
