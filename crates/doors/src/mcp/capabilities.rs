//! What a session may do, in words for its agent.

use esclusa_broker::Session;
use serde_json::{Value, json};

const CLASSES: &str = "observe and private-read need no approval. mutate and disclose need none if their target is in scope. irreversible and unknown ask a person each time, and whatever is unlisted is unknown. A first read of any other host asks once.";

pub fn describe(session: &Session) -> Value {
    let (policy, info) = (session.policy().0, session.info());
    let services = policy.services().filter(|service| !service.takes_logins()).map(|service| {
        let credentials = service.credentials.iter().map(|it| json!({ "name": it.name, "stored": session.has_secret(&it.name) }));
        let routes = service.usable_routes().map(|(route, class)| format!("{route}: {class}"));
        let (credentials, routes): (Vec<_>, Vec<_>) = (credentials.collect(), routes.collect());
        json!({ "name": service.name, "hosts": service.host_names(), "credentials": credentials, "routes": routes })
    });
    let hosts = policy.ssh.iter().map(|host| {
        let commands: Vec<_> = host.classed_commands().map(|(command, class)| format!("{command}: {class}")).collect();
        json!({ "name": host.account.name, "account": host.account.to_string(), "commands": commands })
    });
    let actions = policy.actions.iter().map(
        |(name, it)| json!({ "name": name, "class": it.class(), "description": it.description }),
    );
    let servers = policy.mcp.iter().map(|server| {
        let tools: Vec<_> =
            server.classed_tools().map(|(tool, class)| format!("{tool}: {class}")).collect();
        json!({ "name": server.name, "tools": tools })
    });
    let grants = info.grants.iter().map(|grant| grant.target.to_string());
    json!({
        "classes": CLASSES,
        "scope": policy.scope.entries().map(str::to_owned).chain(session.launch_scope()).chain(grants).collect::<Vec<_>>(),
        "services": services.collect::<Vec<_>>(),
        "ssh_hosts": hosts.collect::<Vec<_>>(),
        "actions": actions.collect::<Vec<_>>(),
        "mcp_servers": servers.collect::<Vec<_>>(),
    })
}

pub fn of_secret(session: &Session, name: &str) -> Value {
    let policy = session.policy().0;
    let services =
        policy.services().filter(|service| service.credentials.iter().any(|it| it.name == name));
    let ssh = policy
        .ssh
        .iter()
        .filter(|host| host.credential.name == name)
        .map(|host| host.account.to_string());
    let hosts: Vec<String> = services.flat_map(|service| service.host_names()).chain(ssh).collect();
    let next = if hosts.is_empty() {
        "It is sent nowhere until the person's policy names it."
    } else {
        "It is added for you; send no token."
    };
    json!({ "stored": true, "sent_to": hosts, "next": next })
}
