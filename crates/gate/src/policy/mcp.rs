//! The `[mcp]` tables: servers, and what their tools mean.

use std::{collections::BTreeMap, sync::Arc};

use esclusa_protocol::{Authority, HttpRequest, Scheme, control::Openings};
use http::Uri;
use serde::Deserialize;
use toml::Spanned;

use super::{
    Policy,
    declare::add_service,
    file::{OneOrMore, ServiceTable},
    load::{Fault, check_name, fault},
};
use crate::{
    path,
    route::{Effect, Writers},
};

/// Leaves room for a tool's name within the 64 characters that models take.
const LONGEST_NAME: usize = 32;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct McpTable {
    command: Option<Vec<String>>,
    url: Option<Spanned<String>>,
    #[serde(default)]
    application: bool,
    credential: Option<Spanned<OneOrMore>>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    #[serde(default)]
    pub allow: Vec<Spanned<String>>,
    sandbox: Option<Openings>,
    workspace: Option<bool>,
    #[serde(default)]
    tools: BTreeMap<String, Spanned<ToolLine>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ToolLine {
    class: String,
    target: Option<OneOrMore>,
    readers: Option<OneOrMore>,
    #[serde(default)]
    writers: Writers,
}

#[derive(Debug)]
pub struct McpServer {
    pub name: String,
    pub reached: Reached,
    pub(crate) tools: BTreeMap<String, Tool>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reached {
    Stdio(Job),
    Http {
        scheme: Scheme,
        authority: Authority,
        url: Uri,
    },
    /// The application runs these tools itself, and asks before each call.
    Application,
}

/// A command that runs in a sandbox of its own.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Job {
    pub command: Vec<String>,
    /// Added to the scope of the session that it serves.
    pub allow: Vec<String>,
    pub openings: Openings,
    pub in_workspace: bool,
}

#[derive(Debug)]
pub(crate) struct Tool {
    pub effect: Effect,
    /// The arguments whose values it acts on.
    pub target: Vec<String>,
    /// The fields of its result that list who has that result already.
    pub readers: Vec<String>,
    pub writers: Writers,
}

impl McpServer {
    /// The policy's word on a tool.
    pub fn class_of(&self, tool: &str) -> Option<String> {
        Some(self.tools.get(tool)?.effect.to_string())
    }

    pub fn classed_tools(&self) -> impl Iterator<Item = (&str, String)> {
        self.tools.iter().map(|(name, tool)| (&**name, tool.effect.to_string()))
    }

    pub fn reader_fields(&self, tool: &str) -> &[String] {
        self.tools.get(tool).map_or(&[], |tool| &tool.readers)
    }

    pub fn only_reads(&self, tool: &str) -> bool {
        self.tools.get(tool).is_some_and(|tool| tool.effect.class().is_read())
    }

    /// Whether the policy refuses every call of this tool.
    pub fn refuses(&self, tool: &str) -> bool {
        self.tools.get(tool).is_some_and(|tool| !matches!(tool.effect, Effect::Class(_)))
    }
}

impl Policy {
    pub fn mcp_server(&self, name: &str) -> Option<&Arc<McpServer>> {
        self.mcp.iter().find(|server| server.name == name)
    }

    /// The server whose endpoint this is, in any reading of the path.
    pub(crate) fn mcp_at(&self, request: &HttpRequest) -> Option<&Arc<McpServer>> {
        let spelled = |text| path::lenient(text).join("/").to_lowercase();
        self.mcp.iter().find(|server| {
            matches!(&server.reached, Reached::Http { authority, url, .. }
                if *authority == request.authority && spelled(url.path()) == spelled(request.path.path()))
        })
    }
}

impl McpTable {
    pub(super) fn add_to(self, policy: &mut Policy, name: &Spanned<String>) -> Result<(), Fault> {
        check_name(name)?;
        if name.get_ref().len() > LONGEST_NAME {
            return Err(fault(name, "a server's name has at most 32 characters"));
        }
        if ["action", "process"].contains(&name.get_ref().as_str()) {
            return Err(fault(name, "the scope has its own use for this name; choose another"));
        }
        let is_confined = !self.env.is_empty()
            || !self.allow.is_empty()
            || self.sandbox.is_some()
            || self.workspace.is_some();
        let reached = match (self.command, self.url) {
            (None, None) if self.application && !is_confined && self.credential.is_none() => {
                Reached::Application
            }
            _ if self.application => {
                return Err(fault(name, "an application's table has only its `tools`"));
            }
            (Some(command), None) if !command.is_empty() && self.credential.is_none() => {
                // The agent can plant code in its workspace, which must not get more than it has.
                let has_more = !self.allow.is_empty() || self.sandbox.is_some();
                let mut openings = self.sandbox.unwrap_or_default();
                openings.env.extend(self.env.iter().map(|(name, value)| format!("{name}={value}")));
                let allow = self.allow.into_iter().map(Spanned::into_inner).collect();
                Reached::Stdio(Job {
                    command,
                    allow,
                    openings,
                    in_workspace: self.workspace.unwrap_or(!has_more),
                })
            }
            (None, Some(url)) if !is_confined => over_http(policy, name, &url, self.credential)?,
            _ => {
                let why = "a server has a `command`, with any of `env`, `allow`, `sandbox` and `workspace`; a `url`, with any `credential`; or `application = true`";
                return Err(fault(name, why));
            }
        };
        let tools = self.tools.into_iter().map(|(tool, line)| {
            let effect =
                Effect::of_a_call(&line.get_ref().class).map_err(|why| fault(&line, why))?;
            let ToolLine { target, readers, writers, .. } = line.into_inner();
            let [target, readers] =
                [target, readers].map(|it| it.map(|it| it.list()).unwrap_or_default());
            Ok((tool, Tool { effect, target, readers, writers }))
        });
        let tools = tools.collect::<Result<_, _>>()?;
        policy.mcp.push(Arc::new(McpServer { name: name.get_ref().clone(), reached, tools }));
        Ok(())
    }
}

/// Its host is a service like any other, unless it is one already.
fn over_http(
    policy: &mut Policy,
    name: &Spanned<String>,
    text: &Spanned<String>,
    credential: Option<Spanned<OneOrMore>>,
) -> Result<Reached, Fault> {
    let (scheme, authority, url) = web_url(text.get_ref()).map_err(|why| fault(text, why))?;
    match (
        policy.service_at(&authority).filter(|service| service.names_exactly(&authority)),
        &credential,
    ) {
        (Some(service), Some(given))
            if !service.credentials.iter().map(|it| &it.name).eq(&given.get_ref().list()) =>
        {
            return Err(fault(
                given,
                format!("this host belongs to {}, and takes its credential", service.name),
            ));
        }
        (Some(_), _) => {}
        (None, _) if policy.service(name.get_ref()).is_some() => {
            return Err(fault(
                name,
                "a service at other hosts has this name; add this host to it, or use another name",
            ));
        }
        (None, _) => {
            let hosts = Some(vec![Spanned::new(text.span(), authority.to_string())]);
            add_service(
                policy,
                name,
                ServiceTable { hosts, credential, ..ServiceTable::default() },
                None,
                false,
            )?;
        }
    }
    Ok(Reached::Http { scheme, authority, url })
}

pub fn web_url(text: &str) -> Result<(Scheme, Authority, Uri), String> {
    let read = || {
        let url: Uri = text.trim().parse().ok()?;
        let scheme = Scheme::named(url.scheme_str()?)?;
        Some((scheme, Authority::parse(url.authority()?.as_str(), scheme.port()).ok()?, url))
    };
    read().ok_or_else(|| {
        "write a whole URL, as in https://api.example.com/path, with no login in it".into()
    })
}
