//! `esclusa run`: opens a session, builds its sandbox and stays with it to the end.

mod agent_home;
mod environment;
pub mod helper;
mod hidden;
mod profile;
mod ssh;
mod supervise;
mod trust;

use std::{
    ffi::OsString,
    net::SocketAddrV4,
    os::fd::AsFd,
    path::{Path, PathBuf},
};

use anyhow::{Context as _, Result, ensure};
use esclusa_broker::CAPTURE_ADDRESS;
use esclusa_protocol::{
    Wire,
    control::{InheritedProxy, Launch, Openings, Plan, Reply, Request},
};
use esclusa_sandbox::Spec;
use profile::Profile;

use crate::{
    cli::Run,
    client::Client,
    commands::{Context, project_text},
    home::user_home,
    input::Person,
    output::say,
};

/// Where a command runs, and where its own home folder is kept.
struct Place {
    workspace: PathBuf,
    state: PathBuf,
}

/// Returns the command's exit status.
pub fn run(context: &Context, run: Run, workspace: &Path) -> Result<u8> {
    let workspace = workspace.canonicalize()?;
    // The sandbox would refuse this too, but only after a vault had been made there.
    ensure!(
        !context.home.0.starts_with(&workspace),
        "this folder holds esclusa's own state, {}; run from a project's folder",
        context.home.0.display()
    );
    let named = [&run.read, &run.write, &run.show, &run.hide, &run.socket].into_iter().flatten();
    for path in named.chain([&workspace]) {
        ensure!(path.to_str().is_some(), "{path:?} is not UTF-8; rename it");
    }
    let profile = Profile::choose(run.profile.as_deref(), &run.command)?;
    let mut daemon = context.daemon_with_vault()?;
    crate::import::offer(context, &mut daemon, &workspace, &run)?;
    offer_to_store_key(&mut daemon, &profile, &context.person)?;
    let mut launch = launch(&run, &profile, &workspace)?;
    let state = context.home.project(&workspace)?;
    launch.saved_logins = profile.saved_logins(&state);
    let plan: Plan = daemon.call(&Request::OpenSession(Box::new(launch)))?;
    plan.notices.iter().for_each(say);
    for socket in &plan.openings.socket {
        say(format_args!(
            "the agent can use {}, and esclusa sees nothing that passes there",
            socket.display()
        ));
    }

    confine(context, run.command, &profile, plan, Place { workspace, state }, daemon.wire)
}

fn confine(
    context: &Context,
    command: Vec<OsString>,
    profile: &Profile,
    plan: Plan,
    place: Place,
    mut wire: Wire,
) -> Result<u8> {
    let spec = spec(context, command, profile, plan, place)?;
    let given = spec.env.clone();
    let mut sandbox = esclusa_sandbox::prepare(spec)?;
    let hidden = hidden::pick(&sandbox.hidden, &given);
    let (names, listeners) = (std::mem::take(&mut sandbox.udp), std::mem::take(&mut sandbox.tcp));
    let descriptors: Vec<_> = [sandbox.process().as_fd()]
        .into_iter()
        .chain(names.iter().chain(&listeners).map(AsFd::as_fd))
        .collect();
    wire.send_with(&Request::Attach(hidden), &descriptors)?;
    wire.receive::<Reply<()>>()?.context("the daemon has stopped; try again")??;
    drop((names, listeners));
    supervise::until_exit(sandbox, wire)
}

/// The model's key in the person's environment never enters the sandbox, so without this the
/// agent would start with no way to its model.
fn offer_to_store_key(daemon: &mut Client, profile: &Profile, person: &Person) -> Result<()> {
    for variable in &profile.keys {
        let Some(value) = std::env::var(variable).ok().filter(|value| !value.trim().is_empty())
        else {
            continue;
        };
        let Some(name) =
            daemon.call::<Option<String>>(&Request::MissingSecret { env: variable.clone() })?
        else {
            continue;
        };
        if person.agrees(&format!("{variable} stays out of the sandbox. Copy it into the vault, so that esclusa adds it for the agent?")) {
            daemon.call::<Vec<String>>(&Request::AddSecret { name, value: value.into(), rotates: false })?;
        } else {
            say(format_args!("{variable} stays out of the sandbox; `esclusa secret add {name}` lets the agent use it unseen"));
        }
    }
    Ok(())
}

fn launch(run: &Run, profile: &Profile, workspace: &Path) -> Result<Launch> {
    let words: Vec<_> = run.command.iter().map(|word| word.to_string_lossy()).collect();

    let Run { read, write, show, hide, socket, env, publish, host_port, .. } = run.clone();
    Ok(Launch {
        process: shlex::try_join(words.iter().map(AsRef::as_ref))?,
        workspace: workspace.to_owned(),
        remotes: esclusa_sandbox::remotes(workspace),
        task: run.task.clone(),
        unattended: run.unattended,
        allow: run.allow.clone(),
        openings: Openings { read, write, show, hide, socket, env, publish, host_port },
        unneeded: profile.unneeded.clone(),
        logins: profile
            .logins
            .iter()
            .filter_map(|name| variable(&[name]))
            .map(Into::into)
            .collect(),
        // A stranger's file must not be able to stop a launch.
        project_policy: project_text(workspace)
            .inspect_err(|error| say(format_args!("{error:#}; it has no effect")))
            .ok()
            .flatten(),
        ..surroundings()
    })
}

/// The part of a launch that comes from this process's environment.
pub fn surroundings() -> Launch {
    Launch {
        parent_proxy: inherited_proxy(),
        passphrase_file: variable(&["ESCLUSA_PASSPHRASE_FILE"])
            .and_then(|path| std::path::absolute(path).ok()),
        environment: std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .filter(|(name, _)| name != "ESCLUSA_PASSPHRASE_FILE")
            .collect(),
        ..Launch::default()
    }
}

pub fn inherited_proxy() -> Option<InheritedProxy> {
    let exceptions = variable(&["NO_PROXY", "no_proxy"]).unwrap_or_default();
    Some((variable(&["HTTPS_PROXY", "https_proxy"])?, exceptions))
}

fn variable(names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
}

fn spec(
    context: &Context,
    command: Vec<OsString>,
    profile: &Profile,
    plan: Plan,
    place: Place,
) -> Result<Spec> {
    let Place { workspace, state } = place;
    let host_home = user_home()?;
    let paths = |paths: &[PathBuf]| {
        paths.iter().map(|path| Openings::locate(path, &workspace, &host_home)).collect()
    };
    let passphrase_file = if let Person::File(path) = &context.person {
        Some(std::path::absolute(path)?)
    } else {
        None
    };
    let mut files = trust::files(&plan.ca_pem)?;
    files.extend(ssh::files(&plan));
    files.extend(plan.files.iter().map(|(path, text)| (path.into(), text.clone().into())));
    files.push(("/etc/resolv.conf".into(), format!("nameserver {CAPTURE_ADDRESS}\n").into()));
    // The host's own entries would send a client to addresses that do not exist inside.
    let name = environment::host_name();
    files.push((
        "/etc/hosts".into(),
        format!("127.0.0.1 localhost {name}\n::1 ip6-localhost\n").into(),
    ));
    let command = profile.prepare(command, &plan, &state)?;
    Ok(Spec {
        command,
        env: environment::build(&plan, profile, &host_home),
        state,
        private: [context.home.0.clone()].into_iter().chain(passphrase_file).collect(),
        read: paths(&plan.openings.read),
        write: paths(&plan.openings.write),
        show: paths(&plan.openings.show),
        hide: paths(&plan.openings.hide),
        sockets: paths(&plan.openings.socket),
        files,
        tcp: plan.listeners.iter().map(|listener| listener.address).collect(),
        udp: vec![SocketAddrV4::new(CAPTURE_ADDRESS, 53)],
        publish: plan.openings.publish.clone(),
        workspace: workspace.clone(),
        host_home: host_home.clone(),
    })
}
