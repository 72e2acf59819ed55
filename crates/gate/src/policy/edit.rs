//! Adds a person's answer to a policy's text, keeping its comments and layout.

use esclusa_protocol::Class;
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike, Value};

use super::{McpServer, Policy, Reached, Service};
use crate::{Grant, UnlistedRoute, meaning::Owner};

/// `None` if the text is not a policy.
pub fn with_scope(text: &str, grants: &[Grant]) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    let scope = table(document.as_table_mut(), "scope")?;
    for grant in grants {
        append(scope, "allow", grant.scope_entry().into())?;
    }
    Some(document.to_string())
}

/// Gives one route a class.
pub fn with_route(
    text: &str,
    policy: &Policy,
    route: &UnlistedRoute,
    class: Class,
) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    let (list, key) =
        if let Owner::Ssh(_) = route.owner { ("commands", "exact") } else { ("routes", "match") };
    let owner = match &route.owner {
        Owner::Service(name) => {
            let service = policy.service(name)?;
            let owner = table(table(document.as_table_mut(), "service")?, &service.name)?;
            match &service.pack {
                _ if service.declared => {}
                Some(pack) => drop(owner.insert("pack", toml_edit::value(&pack.name))),
                // It stands for an MCP server's host.
                None => {
                    owner.insert(
                        "hosts",
                        toml_edit::value(Array::from_iter(
                            service.hosts.iter().map(ToString::to_string),
                        )),
                    );
                    owner.insert(
                        "credential",
                        toml_edit::value(Array::from_iter(
                            service.credentials.iter().map(|it| &it.name),
                        )),
                    );
                }
            }
            owner
        }
        Owner::Web(site) => table(table(document.as_table_mut(), "web")?, &site.to_string())?,
        Owner::Ssh(name) => table(table(document.as_table_mut(), "ssh")?, name)?,
        Owner::Mcp(server) => return with_tool(text, server, &route.text, class),
    };
    let mut line = InlineTable::from_iter([(key, &route.text)]);
    line.extend(route.operation.as_ref().map(|name| ("operation", name)));
    line.insert("class", class.to_string().into());
    match owner.get_mut(list).and_then(Item::as_array_of_tables_mut) {
        Some(tables) => tables.push(line.into_table()),
        None => append(owner, list, line.into())?,
    }
    Some(document.to_string())
}

/// Gives an MCP server's tool a class, and keeps any target that it has.
pub fn with_tool(text: &str, server: &str, tool: &str, class: Class) -> Option<String> {
    let mut document: DocumentMut = text.parse().ok()?;
    let tools = table(table(table(document.as_table_mut(), "mcp")?, server)?, "tools")?;
    let line = tools.entry(tool).or_insert(toml_edit::value(InlineTable::new()));
    line.as_table_like_mut()?.insert("class", toml_edit::value(class.to_string()));
    Some(document.to_string())
}

/// Adds `written`, the text of the table `[credential.NAME]`, and makes it an MCP server's.
pub fn with_login(
    text: &str,
    policy: &Policy,
    server: &McpServer,
    name: &str,
    written: &str,
) -> Option<String> {
    let mut document: DocumentMut = format!("{}\n\n{written}", text.trim_end()).parse().ok()?;
    let service = policy.service_of(server).filter(|service| service.declared);
    let owners = service.map(|it| ("service", &it.name)).into_iter().chain([("mcp", &server.name)]);
    for (kind, owner) in owners {
        table(table(document.as_table_mut(), kind)?, owner)?
            .insert("credential", toml_edit::value(name));
    }
    let edited = document.to_string();
    Some(if text.contains("\r\n") {
        edited.replace("\r\n", "\n").replace('\n', "\r\n")
    } else {
        edited
    })
}

impl Policy {
    /// The service whose credential goes to an MCP server.
    pub fn service_of(&self, server: &McpServer) -> Option<&Service> {
        let Reached::Http { authority, .. } = &server.reached else { return None };
        self.service_at(authority).map(AsRef::as_ref)
    }
}

fn table<'a>(parent: &'a mut dyn TableLike, key: &str) -> Option<&'a mut dyn TableLike> {
    if !parent.contains_key(key) {
        let mut fresh = Table::new();
        fresh.set_implicit(true);
        parent.insert(key, Item::Table(fresh));
    }
    parent.get_mut(key)?.as_table_like_mut()
}

/// Each addition gets a line of its own, after any comment on the line before.
fn append(owner: &mut dyn TableLike, key: &str, value: Value) -> Option<()> {
    let list = owner.entry(key).or_insert(toml_edit::value(Array::new())).as_array_mut()?;
    let comment = list.trailing().as_str().unwrap_or_default().trim_end().to_owned();
    list.push_formatted(value.decorated(format!("{comment}\n  "), ""));
    list.set_trailing("\n");
    list.set_trailing_comma(true);
    Some(())
}
