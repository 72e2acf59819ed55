//! `esclusa review`: each flow that joins private data, untrusted content and a way out.

mod agents;
mod page;
mod permissions;
mod report;
mod tokens;

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use esclusa_gate::{
    Policy, Scope,
    policy::{ProjectPolicy, WayOut},
};
use esclusa_protocol::control::Request;
use serde::{Serialize, Serializer};
use tokens::Token;

use crate::{
    commands::{Context, policy_in_force, project_text, read_policy},
    import::Search,
    output::Report,
};

#[derive(clap::Args)]
pub struct Args {
    /// Review only this file, and not the policy in force and this machine
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Print SARIF 2.1.0
    #[arg(long, conflicts_with = "json")]
    sarif: bool,
    /// Also write a page with a diagram of the flows
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

#[derive(Default, Serialize)]
struct Review {
    /// The unguarded ones first.
    flows: Vec<Flow>,
    /// In the order in which to move them.
    tokens: Vec<Token>,
    /// What could not be read.
    notes: Vec<String>,
}

#[derive(Serialize)]
struct Flow {
    /// `esclusa`, or an agent as it runs outside it.
    through: String,
    #[serde(serialize_with = "joined")]
    private: Vec<String>,
    #[serde(serialize_with = "joined")]
    untrusted: Vec<String>,
    exit: String,
    guarded: bool,
    /// The smallest first.
    fixes: Vec<String>,
    /// The one that opens it.
    file: String,
}

fn joined<S: Serializer>(names: &[String], out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(&names.join(", "))
}

/// False if a flow is unguarded.
pub fn run(context: &Context, args: Args) -> Result<bool> {
    let (mut review, folder) = (Review::default(), std::env::current_dir()?.canonicalize()?);
    if let Some(file) = &args.policy {
        review.add_policy(
            &read_policy(file)?.0.with_packs(&Default::default()),
            &Scope::default(),
            file,
        );
    } else {
        if esclusa_vault::exists(&context.home.0) {
            let mut policy = policy_in_force(context)?;
            let project = trusted_project(context, &policy, &folder)?;
            let scope = project.map(|it| (policy.sandbox.add(it.sandbox), it.scope).1);
            review.add_policy(&policy, &scope.unwrap_or_default(), &context.home.policy_copy());
        }
        let mut search = Search::everywhere(&folder)?;
        review.tokens = tokens::of(&search, &folder);
        review.flows.extend(agents::flows(&mut search, &folder, &review.tokens));
        review.notes = search.notes;
        review.notes.sort();
        review.notes.dedup();
    }
    review.flows.sort_by_key(|flow| flow.guarded);
    if let Some(file) = &args.html {
        std::fs::write(file, page::of(&review))
            .with_context(|| format!("cannot write {}", file.display()))?;
    }
    match args.sarif {
        true => Report { json: true }.print(&report::sarif(&review), [""; 0])?,
        false => context.report.print(&review, report::lines(&review))?,
    }
    Ok(review.flows.iter().all(|flow| flow.guarded))
}

fn trusted_project(
    context: &Context,
    policy: &Policy,
    workspace: &Path,
) -> Result<Option<ProjectPolicy>> {
    let Some(text) = project_text(workspace)? else { return Ok(None) };
    let asking = Request::IsTrusted { workspace: workspace.into(), text: text.clone() };
    Ok(context
        .daemon()?
        .call::<bool>(&asking)?
        .then(|| ProjectPolicy::parse(&text, policy))
        .transpose()?)
}

impl Review {
    fn add_policy(&mut self, policy: &Policy, project: &Scope, file: &Path) {
        let [private, untrusted] = policy.sources();
        let flow = |WayOut { name, fixes }| Flow {
            through: "esclusa".into(),
            private: private.clone(),
            untrusted: untrusted.clone(),
            exit: name,
            guarded: fixes.is_empty(),
            fixes,
            file: file.display().to_string(),
        };
        self.flows
            .extend(policy.open_ways(project).into_iter().chain(policy.guarded_ways()).map(flow));
    }
}
