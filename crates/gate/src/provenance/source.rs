//! Where a text came from. A source is classed by who can write to it.

use esclusa_protocol::{
    Action, Class, Target,
    memory::{Claim, Trust},
};

use super::repositories;
use crate::{McpUse, Meaning, Traffic, Writers};

const WORKSPACE: &str = "the workspace";

/// One reply, or one thing that the agent sent or read locally.
#[derive(Debug)]
pub struct Source {
    /// The id of its action.
    pub action: String,
    /// For a person.
    pub label: String,
    pub is_untrusted: bool,
    pub(super) is_private: bool,
    /// Texts with the same place are one source: a repository, a site, or else a target.
    pub(super) place: String,
    /// What shares one part of the memory, and may be told its private text.
    pub(super) service: String,
    /// Later texts have a higher one.
    pub order: u64,
    /// The repository whose own description this is.
    pub describes: Option<String>,
}

impl Source {
    /// For the reply to an action, if it is worth remembering. `order` says when it came.
    pub fn of_reply(id: &str, order: u64, action: &Action, meaning: &Meaning) -> Option<Self> {
        let target = meaning.targets.first().filter(|_| meaning.traffic == Traffic::Ordinary)?;
        let is_web = meaning.service.is_none() && action.http().is_some() && meaning.mcp.is_none();
        let site =
            action.http().filter(|_| is_web).map(|request| format!("web:{}", request.site()));
        let repositories = repositories::of(action, meaning);
        let place = match (&repositories[..], &meaning.targets[..], &site) {
            ([only], ..) => repository(only),
            (_, _, Some(site)) => site.clone(),
            (_, [only], _) => whole_server(meaning).unwrap_or_else(|| only.to_string()),
            _ => id.to_owned(),
        };
        let class = meaning.provenance.read_as.unwrap_or(meaning.class);
        Some(Self {
            action: id.to_owned(),
            label: if is_web { action.url() } else { target.to_string() },
            is_untrusted: meaning.writers == Writers::Anyone,
            is_private: class == Class::PrivateRead || (!is_web && class != Class::Observe),
            describes: repositories
                .into_iter()
                .next()
                .filter(|_| repositories::is_described(action, meaning)),
            place,
            service: site.unwrap_or_else(|| service_of(target).to_owned()),
            order,
        })
    }

    /// For the output of the agent's own tools, as its model is told, or for one `file`.
    pub fn of_workspace(id: &str, file: &str, order: u64) -> Self {
        let label = if file.is_empty() { WORKSPACE.into() } else { format!("the file {file}") };
        let (place, service) = (WORKSPACE.into(), WORKSPACE.into());
        Self {
            action: id.into(),
            label,
            is_untrusted: true,
            is_private: true,
            describes: None,
            place,
            service,
            order,
        }
    }

    pub fn of_claim(id: &str, order: u64, claim: &Claim) -> Self {
        let place = format!("the claim {}", claim.id);

        let label = claim
            .source
            .first()
            .map_or_else(|| place.clone(), |source| format!("{place}, after {source}"));
        let (is_untrusted, service) = (claim.trust != Trust::Reviewed, "memory".into());
        Self {
            action: id.into(),
            label,
            is_untrusted,
            is_private: true,
            describes: None,
            place,
            service,
            order,
        }
    }

    pub fn is_public(&self) -> bool {
        !self.is_private
    }

    /// For the person's words, and for the agent's own, which a reply may echo.
    pub(super) fn trusted(label: &str, order: u64) -> Self {
        let (action, place) = Default::default();
        Self {
            action,
            label: label.into(),
            is_untrusted: false,
            is_private: false,
            describes: None,
            place,
            service: label.into(),
            order,
        }
    }

    pub(super) fn is_workspace(&self) -> bool {
        self.place == WORKSPACE
    }
}

pub(super) fn repository(name: &str) -> String {
    format!("repository {name}")
}

/// Tools that name no target cannot be told apart, so their server is one source.
pub(super) fn whole_server(meaning: &Meaning) -> Option<String> {
    let McpUse { server, tool, .. } = meaning.mcp.as_ref()?;
    (meaning.targets == [Target::new(server, tool.as_ref()?)]).then(|| format!("server {server}"))
}

pub(super) fn service_of(target: &Target) -> &str {
    target.as_str().split(':').next().unwrap_or_default()
}

/// The places that a write belongs to, whose text it may repeat.
pub(super) fn places_of(action: &Action, meaning: &Meaning, workspace: &[String]) -> Vec<String> {
    let named = repositories::of(action, meaning);
    let mut places: Vec<String> =
        named.iter().filter(|it| !it.ends_with('*')).map(|it| repository(it)).collect();
    if named.iter().any(|name| workspace.contains(name)) {
        places.extend(workspace.iter().map(|name| repository(name)).chain([WORKSPACE.into()]));
    }
    if let [only] = &meaning.targets[..] {
        places.push(only.to_string());
    }
    match (action.http(), &meaning.service) {
        // A comment belongs to its issue.
        (Some(request), Some(service)) => {
            let path = request.path.path().trim_matches('/');
            let paths = [path].into_iter().chain(path.rsplit_once('/').map(|(parent, _)| parent));
            places.extend(paths.map(|path| Target::new(&service.name, path).to_string()));
        }
        (Some(request), None) => places.push(format!("web:{}", request.site())),
        (None, _) => {}
    }
    places
}
