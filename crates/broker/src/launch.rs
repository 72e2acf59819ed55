//! Turns what a person asked for at `run` into a session and the plan for its sandbox.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{IpAddr, Ipv4Addr, SocketAddrV4},
    path::Path,
    sync::Arc,
};

use esclusa_gate::{HostPattern, Policy, Scope, login_target, policy::ProjectPolicy, urls_in};
use esclusa_protocol::{
    AgentProcess, Authority, Consoles, Host, Scheme, Target,
    control::{Failure, Launch, Listener, Openings, Plan, Reply, Role},
    inside,
    record::Event,
};

use crate::{
    Broker, Ends, Session, invalid, journal::Journal, notify::DESKTOP_VARIABLES,
    obtain::Surroundings, placeholders::StandIns, random_text, rules::Rules, session::Terms,
};

/// Inside a sandbox every name resolves here, except one granted for raw TCP, which gets an
/// address further on.
pub const CAPTURE_ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);
const MOST_HELPERS: usize = 64;
const PROXY: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 19371);

/// Whom a session is for.
pub enum Origin {
    /// A command that a person started.
    Run,
    /// A command that serves this session.
    Helper(Arc<Session>),
    /// A process that a person has yet to authorise.
    Unconfined(AgentProcess),
}

impl Broker {
    pub fn open_session(
        self: &Arc<Self>,
        launch: Launch,
        origin: Origin,
        ends: Arc<dyn Ends>,
    ) -> Reply<(Arc<Session>, Plan)> {
        let rules = self.rules();
        rules.keys.as_ref().ok_or(Failure::Locked)?;
        let policy = &rules.policy;
        let (mut scope, mut openings) = (Scope::default(), policy.sandbox.clone());
        openings.add(launch.openings);
        let (parent, agent) = match origin {
            Origin::Run => (None, None),
            Origin::Helper(parent) => (Some(parent), None),
            Origin::Unconfined(agent) => (None, Some(agent)),
        };
        if let Some(parent) = &parent {
            // Its parent has these ports of the host already.
            openings.publish.retain(|port| !policy.sandbox.publish.contains(port));
            if !parent.is_authorised()
                || parent.is_revoked()
                || parent.helpers().len() >= MOST_HELPERS
            {
                return Err(invalid("its session has ended, or has 64 helpers running"));
            }
        }

        let trusted = launch
            .project_policy
            .as_ref()
            .map(|text| self.is_trusted(&launch.workspace, text))
            .transpose()?;
        if let (Some(text), Some(true)) = (&launch.project_policy, trusted) {
            let project = ProjectPolicy::parse(text, policy)
                .map_err(|error| invalid(format!(".esclusa.toml, {error}")))?;
            scope.extend(project.scope);
            openings.add(project.sandbox);
        }
        if openings.publish.contains(&Consoles::USUAL_PORT) {
            return Err(invalid(format!(
                "port {} is the web console's, where a page could ask for the passphrase; publish another",
                Consoles::USUAL_PORT
            )));
        }
        let host_ports = openings.host_port.iter().map(|port| format!("tcp:127.0.0.1:{port}"));
        for entry in launch.allow.into_iter().chain(host_ports) {
            scope.add(&entry, policy).map_err(invalid)?;
        }
        self.vouch_for(&launch.logins, &rules)?;

        let StandIns { placeholders, variables, files } = StandIns::new(&rules)?;
        let surroundings = surroundings(launch.environment, &launch.workspace, &openings, policy);
        self.keep_witnesses_from(&surroundings.writable, policy)?;
        let listeners = listeners(policy, &scope);
        let home = home_in(&surroundings.environment);
        let hide = openings.hide.iter().map(|path| Openings::locate(path, &launch.workspace, home));
        let hide = hide.chain(launch.passphrase_file).collect();
        let terms = Terms {
            id: random_text(5).map_err(invalid)?,
            process: rules.redact(launch.process),
            workspace: launch.workspace,
            remotes: launch.remotes,
            // A stranger may have written the task of an unattended run.
            task_urls: launch
                .task
                .iter()
                .filter(|_| !launch.unattended)
                .flat_map(|task| urls_in(task))
                .collect(),
            task: launch.task.map(|task| rules.redact(task)),
            unattended: launch.unattended,
            scope,
            unneeded: launch.unneeded.iter().map(|call| unneeded(call)).collect::<Reply<_>>()?,
            placeholders,
            parent_proxy: launch.parent_proxy,
            hide,
            parent,
            agent,
            surroundings,
        };
        self.record_start(self.journal()?, &terms, &openings)?;
        let mut notices = self.notices();
        if trusted == Some(false) {
            notices.push(
                ".esclusa.toml has no effect until you have read it and run `esclusa policy trust`"
                    .into(),
            );
        }
        let plan = Plan {
            session: terms.id.clone(),
            ca_pem: rules.roots.pem.clone(),
            placeholders: variables,
            files,
            notices,
            ssh_host_key: String::new(),
            has_ssh_hosts: !policy.ssh.is_empty(),
            signs_commits: policy.signing_key.is_some(),
            openings,
            listeners,
        };
        let session =
            Arc::new(Session::new(self.clone(), self.journal()?.clone(), terms, ends, None));
        session.protected.add_logins(&launch.saved_logins);
        session.protected.add_logins(&launch.logins);
        self.sessions.lock().push(session.clone());
        if session.is_authorised() {
            self.touch();
        }
        Ok((session, plan))
    }

    /// A login that the person hands to the agent is their own.
    fn vouch_for(&self, tokens: &[impl AsRef<str>], rules: &Rules) -> Reply<()> {
        let services = rules.policy.services().filter(|service| service.takes_logins());
        let logins = services.flat_map(|service| {
            tokens.iter().map(|token| login_target(&service.name, token.as_ref().trim()))
        });
        let fresh: Vec<Target> = logins.filter(|login| !rules.logins.contains(login)).collect();
        if fresh.is_empty() { Ok(()) } else { self.remember_logins(fresh) }
    }

    pub(crate) fn record_start(
        &self,
        journal: &Journal,
        terms: &Terms,
        openings: &Openings,
    ) -> Reply<()> {
        let Terms { id, process, workspace, task, unattended, .. } = terms;
        let started = Event::SessionStarted {
            session: id.clone(),
            process: process.clone(),
            workspace: workspace.display().to_string(),
            task: task.clone(),
            unattended: *unattended,
            parent: terms.parent.as_ref().map(|parent| parent.id().to_owned()),
            authorised: Some(terms.agent.is_none()),
            user: self.user(),
        };
        let mut events = vec![started];
        let granted = terms.scope.entries().map(str::to_owned).chain(openings.describe());
        let rules = self.rules();
        let granted = granted.map(|what| rules.redact(what));
        events.extend(granted.map(|what| Event::Granted {
            session: id.clone(),
            what,
            until: None,
        }));
        // The last record's sync covers those before it.
        let last = events.pop();
        events.into_iter().for_each(|event| journal.note(event));
        last.map_or(Ok(()), |event| journal.commit(event))
    }
}

fn unneeded(call: &str) -> Reply<(HostPattern, String)> {
    let (hosts, path) = call.split_at(call.find('/').unwrap_or(call.len()));
    Ok((hosts.parse().map_err(invalid)?, path.to_owned()))
}

/// The person's environment may hold secrets, so it is kept only if a command or a server needs it.
fn surroundings(
    mut environment: BTreeMap<String, String>,
    workspace: &Path,
    openings: &Openings,
    policy: &Policy,
) -> Surroundings {
    if policy.mcp.is_empty()
        && policy.notify.command.is_empty()
        && policy.credentials.iter().all(|credential| credential.command.is_none())
    {
        environment.retain(|name, _| {
            name == "HOME" || name == "PATH" || DESKTOP_VARIABLES.contains(&&**name)
        });
    }
    let home = home_in(&environment);
    let opened = openings.write.iter().map(|path| Openings::locate(path, workspace, home));
    // A desktop client starts at the root or in the home folder, which no sandbox is given.
    let workspace = (!home.starts_with(workspace)).then(|| workspace.to_owned());
    let writable = opened.chain(workspace).map(|path| path.canonicalize().unwrap_or(path));
    Surroundings { writable: writable.collect(), environment }
}

fn home_in(environment: &BTreeMap<String, String>) -> &Path {
    Path::new(environment.get("HOME").map_or("/", String::as_str))
}

fn listeners(policy: &Policy, scope: &Scope) -> Vec<Listener> {
    let web_ports: BTreeSet<u16> = [Scheme::Http.port(), Scheme::Https.port()]
        .into_iter()
        .chain(policy.ports())
        .chain(scope.web_ports())
        .collect();
    let mut listeners = vec![
        Listener { address: PROXY, role: Role::Proxy },
        Listener { address: inside::ADDRESS, role: Role::Inside },
    ];
    let mut listen = |address, port, role| {
        let address = SocketAddrV4::new(address, port);
        if listeners.iter().all(|listener| listener.address != address) {
            listeners.push(Listener { address, role });
        }
    };
    let granted: Vec<&Authority> = policy.scope.tcp().chain(scope.tcp()).collect();
    let address_of = |host: &Host| {
        let place = granted.iter().take_while(|earlier| earlier.host != *host).count() as u32;
        match host {
            Host::Address(IpAddr::V4(literal)) => *literal,
            _ => host
                .loopback()
                .unwrap_or(Ipv4Addr::from_bits(CAPTURE_ADDRESS.to_bits() + 1 + place)),
        }
    };
    for authority in &granted {
        listen(address_of(&authority.host), authority.port, Role::Tcp((*authority).clone()));
    }
    let named = granted
        .iter()
        .map(|authority| address_of(&authority.host))
        .filter(|address| !address.is_loopback());
    for address in [CAPTURE_ADDRESS].into_iter().chain(named) {
        web_ports.iter().for_each(|port| listen(address, *port, Role::Capture));
    }
    // A service on this machine, such as a local model, keeps its address inside.
    for (address, port) in policy.loopback_services() {
        listen(address, port, Role::Capture);
    }
    listeners
}
