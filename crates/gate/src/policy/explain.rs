//! Every rule in force, with where it comes from.

use esclusa_protocol::{Action, control::Explanation};

use super::{Confirm, Policy};
use crate::{
    route::{Effect, Writers},
    routing,
};

impl Policy {
    /// The route that decides a request's class.
    pub fn route_for(&self, action: &Action) -> Option<Explanation> {
        let request = action.http()?;
        let service = self.service_for(request).map(|it| &**it);
        let fit = routing::deciding(request, self, service)?;
        let (route, pack) =
            (fit.route, service.and_then(|it| it.pack.as_ref()).filter(|_| fit.is_packed()));
        Some(Explanation {
            subject: format!("{}{}", route.text, route.rule.conditions()),
            effect: effect(route.rule.effect, route.rule.writers),
            origin: pack.map_or_else(|| "policy".into(), |pack| format!("pack {}", pack.name)),
        })
    }

    pub fn explain(&self) -> Vec<Explanation> {
        let mut rules = Vec::new();
        let mut add = |subject: String, effect: String, origin: &str| {
            rules.push(Explanation { subject, effect, origin: origin.to_owned() })
        };
        for service in self.services() {
            let pack = service
                .pack
                .as_ref()
                .map_or_else(|| "policy".to_owned(), |pack| format!("pack {}", pack.name));
            let hosts: Vec<String> = service.all_hosts().map(ToString::to_string).collect();
            let credential = service.credentials.iter().map(|credential| {
                let confirm = match credential.confirm {
                    Confirm::ByClass => "",
                    Confirm::Always => ", asking for every use",
                    Confirm::Passkey => ", asking for a passkey at every use",
                };
                format!(", with the credential {}{confirm}", credential.name)
            });
            let credential: String = credential.collect();
            let origin = if service.declared { "policy" } else { &pack };
            add(
                service.name.clone(),
                format!("service at {}{credential}", hosts.join(", ")),
                origin,
            );
            let own_routes = service.routes.iter().count();
            for (index, route) in service.all_routes().enumerate() {
                let origin = if index < own_routes { "policy" } else { &pack };
                add(
                    format!("{} {}{}", service.name, route.text, route.rule.conditions()),
                    effect(route.rule.effect, route.rule.writers),
                    origin,
                );
            }
            for exit in &service.exits {
                add(
                    format!("{} inference with {}", service.name, exit.at),
                    "disclose".into(),
                    &pack,
                );
            }
            add(format!("{} anything else", service.name), "unknown".into(), "built in");
        }
        for host in &self.ssh {
            let (name, user, key) = (&host.account.name, &host.account.user, &host.credential.name);
            add(
                name.clone(),
                format!("SSH as {user} at {}, with the key {key}", host.place()),
                "policy",
            );
            for command in &host.commands {
                add(format!("{name} {}", command.text), command.effect.to_string(), "policy");
            }
            add(format!("{name} any other command"), "unknown".into(), "built in");
        }
        for server in &self.mcp {
            for (name, tool) in &server.tools {
                add(
                    format!("{} tool {name}", server.name),
                    effect(tool.effect, tool.writers),
                    "policy",
                );
            }
            add(format!("{} any other tool", server.name), "unknown".into(), "built in");
        }
        for (name, action) in &self.actions {
            add(format!("action {name}"), action.class().to_string(), "policy");
        }
        add("Git fetch".into(), "a read".into(), "built in");
        add("Git push".into(), "mutate of REPOSITORY@BRANCH, or irreversible".into(), "built in");
        for key in self.signing_key.iter() {
            add("Git commits and tags".into(), format!("signed with {}", key.name), "policy");
        }
        for (role, model) in &self.models {
            add(
                format!("the {role} model"),
                format!("{} at {}", model.name, model.authority),
                "policy",
            );
        }
        self.quarantined
            .iter()
            .for_each(|it| add(it.to_string(), "is read only as a handle".into(), "policy"));
        if self.sanitizer.is_some() {
            add("a model's reply".into(), "is sanitised".into(), "policy");
        }
        for (hosts, routes) in &self.web {
            routes.iter().for_each(|route| {
                add(
                    format!("web {hosts} {}{}", route.text, route.rule.conditions()),
                    effect(route.rule.effect, route.rule.writers),
                    "policy",
                )
            });
        }
        add("web GET or HEAD with no body".into(), "observe".into(), "built in");
        add("web anything else".into(), "unknown".into(), "built in");
        self.scope.entries().for_each(|entry| add(entry.to_owned(), "in scope".into(), "policy"));
        for (host, address) in &self.network.resolve {
            add(host.to_string(), format!("is dialled at {address}"), "policy");
        }
        self.network
            .private
            .iter()
            .for_each(|hosts| add(hosts.to_string(), "may be a private address".into(), "policy"));
        rules
    }
}

fn effect(effect: Effect, writers: Writers) -> String {
    let writers = if writers == Writers::Owner { ", written by its owner" } else { "" };
    format!("{effect}{writers}")
}

impl super::SshHost {
    pub fn classed_commands(&self) -> impl Iterator<Item = (&str, String)> {
        self.commands.iter().map(|command| (&*command.text, command.effect.to_string()))
    }
}
