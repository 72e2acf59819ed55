//! The files from which CI services take what to run, often with secrets at hand.

use std::collections::BTreeSet;

use esclusa_protocol::Workflows;
use gix_hash::ObjectId;

use super::{patch::quoted, store::Store, trees};

const NAMED: usize = 100;

/// From the top of the repository. A `*` ends a start of a name.
const PLACES: &[&str] = &[
    ".appveyor.yml",
    ".azure-pipelines*",
    ".azuredevops/pipelines",
    ".build.yml",
    ".builds",
    ".buildkite",
    ".circleci",
    ".cirrus*",
    ".drone*",
    ".forgejo/actions",
    ".forgejo/workflows",
    ".gitea/actions",
    ".gitea/workflows",
    ".github/actions",
    ".github/workflows",
    ".gitlab-ci*",
    ".gitlab/ci",
    ".harness",
    ".jenkins",
    ".pipelines",
    ".semaphore",
    ".teamcity",
    ".tekton",
    ".travis*",
    ".vsts-ci*",
    ".woodpecker*",
    "action.yaml",
    "action.yml",
    "appveyor.yml",
    "azure-pipelines*",
    "bamboo-specs",
    "bitbucket-pipelines.yml",
    "bitrise.yml",
    "buildkite",
    "buildkite.*",
    "buildspec.*",
    "cloudbuild.*",
    "codemagic.yaml",
    "jenkinsfile*",
];

pub fn compare(before: ObjectId, after: ObjectId, store: &mut Store) -> Workflows {
    let mut changed = BTreeSet::new();
    let complete = trees::compare(Some(before), after, store, bears_on_ci, &mut |change, _| {
        if changed.len() < NAMED {
            changed.insert(quoted("", change.path));
        }
    });
    match (complete, changed.is_empty()) {
        (false, _) => Workflows::Unproved,
        (true, true) => Workflows::Same,
        (true, false) => Workflows::Changed(changed.into_iter().collect()),
    }
}

/// In such a place, or on the way to one, where a link or a submodule could stand for it. Case
/// is ignored, as it is in a checkout on some systems.
fn bears_on_ci(path: &[u8]) -> bool {
    PLACES.iter().any(|place| {
        place.split('/').zip(path.split(|&byte| byte == b'/')).all(|(wanted, name)| {
            let start = wanted.trim_end_matches('*');
            let name = if start == wanted { Some(name) } else { name.get(..start.len()) };
            name.is_some_and(|name| name.eq_ignore_ascii_case(start.as_bytes()))
        })
    })
}
