//! What a policy lets an agent read, and each way out that it leaves.

use esclusa_protocol::Class;

use super::{Confirm, Policy, Service};
use crate::{
    Scope,
    route::{Effect, Route, Writers},
};

const MOST_NAMED: usize = 3;

const READS: &str = "get list read search find query describe show view count status";
const SENDS: &str = "send post create write upload share reply comment publish push invite forward \
    update delete exec add merge remove edit set";

#[derive(Clone, Debug, PartialEq)]
pub struct WayOut {
    /// The route or tool, with any target in scope.
    pub name: String,
    /// For one at which nobody is asked: how to close it, and then how to narrow it.
    pub fixes: Vec<String>,
}

/// A route, tool, command or action that is no read.
struct Write {
    name: String,
    class: Class,
    /// With `{}` for each part that the agent chooses.
    targets: Vec<String>,
}

/// Whether a tool sends or changes something, if its name says. The first verb of each clause counts.
pub fn sounds_like_a_write(tool: &str) -> Option<bool> {
    let spaced =
        tool.chars().flat_map(|it| it.is_uppercase().then_some('_').into_iter().chain([it]));
    let name = String::from_iter(spaced).to_lowercase();
    let words = Vec::from_iter(name.split(|it: char| !it.is_alphanumeric()));
    let verb = |word: &&str| {
        let is_in = |verbs: &str| verbs.split(' ').any(|it| it == *word);
        (is_in(READS) || is_in(SENDS)).then(|| is_in(SENDS))
    };
    let clauses = words.split(|word| ["and", "or"].contains(word));
    clauses.filter_map(|clause| clause.iter().find_map(verb)).max()
}

impl Policy {
    /// What can give private data, and what strangers can write to. A workspace is both.
    pub fn sources(&self) -> [Vec<String>; 2] {
        let services = self.services().filter(|it| it.exits.is_empty()).flat_map(|it| {
            it.all_routes().map(|route| (&it.name, route.rule.effect, route.rule.writers))
        });
        let tools = self
            .mcp
            .iter()
            .flat_map(|it| it.tools.values().map(|tool| (&it.name, tool.effect, tool.writers)));
        let hosts = self
            .ssh
            .iter()
            .map(|it| (&it.account.name, Effect::Class(Class::PrivateRead), Writers::Anyone));
        let (mut private, mut untrusted) = (Vec::new(), Vec::new());
        for (name, effect, writers) in
            services.chain(tools).chain(hosts).filter(|it| it.1.class().is_read())
        {
            let is_sealed = self.quarantined.iter().any(|it| it.to_string() == format!("{name}:*"));
            private.extend(
                (effect.class() == Class::PrivateRead && !private.contains(name))
                    .then(|| name.clone()),
            );
            untrusted.extend(
                (writers == Writers::Anyone && !is_sealed && !untrusted.contains(name))
                    .then(|| name.clone()),
            );
        }
        untrusted.extend(self.scope.entries().filter(|it| it.starts_with("web:")).map(Into::into));
        [private, untrusted].map(|names| [names, vec!["the workspace".into()]].concat())
    }

    /// Those at which nobody is asked. `more` is a project's own scope.
    pub fn open_ways(&self, more: &Scope) -> Vec<WayOut> {
        let servers = self.mcp.iter().filter_map(|it| {
            if let super::Reached::Stdio(job) = &it.reached { Some(job) } else { None }
        });
        let entries = self
            .scope
            .entries()
            .chain(more.entries())
            .chain(servers.clone().flat_map(|job| &job.allow).map(|it| it.trim()));
        let mut ways: Vec<WayOut> = entries.flat_map(|entry| self.opened_by(entry)).collect();
        let way = |name, fix: &str| WayOut { name, fixes: vec![fix.to_owned()] };
        for openings in [&self.sandbox].into_iter().chain(servers.map(|job| &job.openings)) {
            let sockets =
                openings.socket.iter().map(|path| format!("the socket {}", path.display()));
            let ports = openings.host_port.iter().map(|port| format!("this machine's port {port}"));
            ways.extend(sockets.chain(ports).map(|name| {
                way(name, "take it out of the policy, and pass its flag to the runs that need it")
            }));
        }
        let routes = self
            .services()
            .filter(|it| !asks_always(it))
            .flat_map(|it| it.routes.iter().map(|route| (it.name.clone(), route)));
        let web = self.web.iter().filter(|(hosts, _)| {
            self.scope.entries().any(|it| it.contains(&hosts.host.to_string()) || it == "web:*")
        });
        let routes = routes.chain(web.flat_map(|(hosts, routes)| {
            routes.iter().map(move |route| (hosts.to_string(), route))
        }));
        let routes = routes
            .filter(|(_, route)| sends_as_a_read(route))
            .map(|(name, route)| format!("{name} {}", route.text));
        let tools = self
            .mcp
            .iter()
            .flat_map(|it| it.tools.iter().map(move |(name, tool)| (it, name, tool)));
        let tools = tools.filter(|(_, name, tool)| {
            tool.effect.class().is_read() && sounds_like_a_write(name) == Some(true)
        });
        let actions = self.actions.iter().filter(|(_, it)| {
            it.class().is_read() && it.request_line().is_some_and(|line| sends(&line))
        });
        let routes = routes.chain(actions.map(|(name, _)| format!("action {name}")));
        for name in routes.chain(tools.map(|(server, name, _)| format!("{} {name}", server.name))) {
            ways.push(way(
                format!("{name}, which is classed as a read"),
                "if it sends anything, give it class = \"disclose\"",
            ));
        }
        for service in self.services().filter(|it| it.pack.is_none() && it.credentials.is_empty()) {
            let has_reads = service.all_routes().any(|route| route.rule.effect.class().is_read());
            ways.extend(service.hosts.iter().filter(|hosts| hosts.below && has_reads).map(
                |hosts| {
                    way(
                        format!("the URL of any read at {hosts}"),
                        "name each host in place of the `*`",
                    )
                },
            ));
        }
        let mut seen = std::collections::HashSet::new();
        ways.retain(|way| seen.insert(way.name.clone()));
        ways
    }

    /// Those at which a person is asked for any target that is not in scope.
    pub fn guarded_ways(&self) -> Vec<WayOut> {
        let names = self.services().map(|it| &*it.name).chain(self.mcp.iter().map(|it| &*it.name));
        let mut names: Vec<&str> =
            names.chain(self.ssh.iter().map(|it| &*it.account.name)).chain(["action"]).collect();
        names.sort_unstable();
        names.dedup();
        let of = |name: &str| {
            let writes: Vec<String> = self.writes_of(name).into_iter().map(|it| it.name).collect();
            let is_packed = self.service(name).is_some_and(|it| it.pack.is_some());
            let writes =
                if is_packed && !writes.is_empty() { vec![some_of(&writes)] } else { writes };
            let has_scope = self.scope.entries().any(|it| it.starts_with(&format!("{name}:")));
            let rest = if has_scope { ", outside the scope" } else { "" };
            writes.into_iter().map(|write| format!("{name} {write}{rest}")).collect::<Vec<_>>()
        };
        let web = self.scope.entries().all(|it| it != "web:*").then(|| "any other host".to_owned());
        names
            .into_iter()
            .flat_map(of)
            .chain(web)
            .map(|name| WayOut { name, fixes: Vec::new() })
            .collect()
    }

    fn opened_by(&self, entry: &str) -> Option<WayOut> {
        let (service, target) = entry.split_once(':')?;
        let mut fixes = vec![format!(
            "take {entry:?} out of the scope, and say yes on its card or pass --allow when it is needed"
        )];
        fixes.extend(target.contains('*').then(|| "name each target in place of the `*`".into()));
        let name = match service {
            "process" => return None,
            "web" if !target.contains('/') => format!("the URL of any GET to {entry}"),
            "web" => format!("a request to {entry}"),
            "tcp" => format!("raw TCP to {entry}"),
            _ if self.asks_for_each_use(service) => return None,
            _ => {
                let widest = if target.contains('*') { Class::Mutate } else { Class::Disclose };
                let reaches = |write: &Write| {
                    write.class <= widest && write.targets.iter().any(|shape| may_be(shape, target))
                };
                let writes: Vec<String> =
                    self.writes_of(service).into_iter().filter(reaches).map(|it| it.name).collect();
                format!(
                    "{service} {}, to {entry}",
                    Some(some_of(&writes)).filter(|_| !writes.is_empty())?
                )
            }
        };
        Some(WayOut { name, fixes })
    }

    fn asks_for_each_use(&self, name: &str) -> bool {
        let service = self.service(name).map(|it| asks_always(it));
        let host = self.ssh_host(name).map(|it| it.credential.confirm != Confirm::ByClass);
        let server = self.mcp_server(name).map(|it| self.service_of(it).is_some_and(asks_always));
        service.or(host).or(server).is_some()
            && [service, host, server].into_iter().flatten().all(|asks| asks)
    }

    fn writes_of(&self, name: &str) -> Vec<Write> {
        let write = |name: &str, effect: Effect, targets| {
            let is_write = matches!(effect, Effect::Class(class) if !class.is_read());
            is_write.then(|| Write { name: name.into(), class: effect.class(), targets })
        };
        let mut writes = Vec::new();
        if self.ssh_host(name).is_some()
            || self
                .service(name)
                .is_some_and(|it| it.exits.is_empty() && !it.credentials.is_empty())
        {
            writes.extend(write("git push", Effect::Class(Class::Mutate), vec!["{}@{}".into()]));
        }
        for service in self.service(name).into_iter() {
            let of_route = |route: &Route| {
                let path = route.text.split_once(' ').map_or("", |it| it.1).trim_matches('/');
                let own = Some(route.rule.target_shapes()).filter(|it| !it.is_empty());
                write(
                    &route.text,
                    route.rule.effect,
                    own.unwrap_or_else(|| vec![shape(&path.replace("**", "*").replace('*', "{}"))]),
                )
            };
            writes.extend(service.all_routes().filter_map(of_route));
            let exits =
                service.exits.iter().map(|exit| format!("{}/{{}}", exit.name)).collect::<Vec<_>>();
            writes.extend(
                write("tools that run at the provider", Effect::Class(Class::Disclose), exits)
                    .filter(|it| !it.targets.is_empty()),
            );
        }
        for (tool, line) in self.mcp_server(name).into_iter().flat_map(|it| &it.tools) {
            writes.extend(write(
                tool,
                line.effect,
                vec![if line.target.is_empty() { tool.clone() } else { "{}".into() }],
            ));
        }
        for command in self.ssh_host(name).into_iter().flat_map(|it| &it.commands) {
            writes.extend(write(
                &command.text,
                command.effect,
                vec![shape(command.target.as_ref().unwrap_or(&command.text))],
            ));
        }
        for (action, it) in self.actions.iter().filter(|_| name == "action") {
            writes.extend(write(
                action,
                Effect::Class(it.class()),
                vec![action.clone(), format!("{action}/{{}}")],
            ));
        }
        writes
    }
}

fn asks_always(service: &Service) -> bool {
    !service.credentials.is_empty()
        && service.credentials.iter().all(|it| it.confirm != Confirm::ByClass)
}

fn sends_as_a_read(route: &Route) -> bool {
    matches!(route.rule.effect, Effect::Class(class) if class.is_read()) && sends(&route.text)
}

/// By its method and path.
fn sends(request: &str) -> bool {
    let text = request.to_ascii_lowercase();
    let only_asks = ["search", "query", "list", "lookup", "find", "get", "check", "upload-pack"]
        .iter()
        .any(|it| text.contains(it));
    !(text.starts_with("get ")
        || text.starts_with("head ")
        || (text.starts_with("post ") && only_asks))
}

fn some_of(names: &[String]) -> String {
    let mut distinct: Vec<&str> = Vec::new();
    for name in names {
        distinct.extend(Some(&**name).filter(|it| !distinct.contains(it)));
    }
    let more = distinct
        .len()
        .checked_sub(MOST_NAMED)
        .filter(|more| *more > 0)
        .map(|more| format!(" and {more} more"));
    distinct.truncate(MOST_NAMED);
    distinct.join(", ") + &more.unwrap_or_default()
}

/// With the names inside its braces taken out.
fn shape(text: &str) -> String {
    let mut pieces = text.split('{');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |shape, piece| shape + "{}" + piece.split_once('}').map_or(piece, |it| it.1))
}

/// Whether a target of this shape could be one that a scope's entry covers. In doubt, it could.
fn may_be(shape: &str, entry: &str) -> bool {
    let shape = shape.replace(' ', "%20").to_lowercase();
    let entry = entry.replace(' ', "%20").to_lowercase();
    let Some((start, _)) = entry.split_once('*') else {
        return wildmatch::WildMatch::new(&shape.replace("{}", "*")).matches(&entry);
    };
    let fixed = shape.split("{}").next().unwrap_or_default();
    fixed.starts_with(start) || (shape.contains("{}") && start.starts_with(fixed))
}
