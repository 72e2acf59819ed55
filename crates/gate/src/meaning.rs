//! What an action means under a policy: its class, its targets and its credential.

use std::sync::Arc;

use esclusa_protocol::{
    Authority, Body, Class, Code, Host, HttpRequest, Scheme, Target, record::Cover,
};

use crate::{
    Carried, Conversation, FormGuard, GitCall, McpUse, Objection, Place, Policy, Provenance, Reach,
    Situation, Use, Writers, aws, fields, git, inference, json,
    policy::{Service, SshHost},
    reach_of, routing, uses,
};

const LONGEST_EXITS: usize = 16 << 10;

pub struct Meaning {
    pub class: Class,
    pub targets: Vec<Target>,
    /// Who can write the reply.
    pub writers: Writers,
    /// Each that it reads or writes, in lower case. Only `*`, if they cannot all be named.
    pub repositories: Vec<String>,
    /// What its reply may tell the session about ids.
    pub lesson: Option<crate::Lesson>,
    /// The declared service, if the host is one.
    pub service: Option<Arc<Service>>,
    pub ssh: Option<Arc<SshHost>>,
    pub mcp: Option<McpUse>,
    /// Where a tool is told to read.
    pub destinations: Vec<Target>,
    /// Why it has its class, where the class alone does not say.
    pub why: Option<&'static str>,
    /// What the executor adds.
    pub uses: Vec<Use>,
    pub carried: Carried,
    pub provenance: Provenance,
    pub conversation: Option<Box<Conversation>>,
    /// Its reply is a model's text, which an application may render.
    pub is_shown: bool,
    pub traffic: Traffic,
    /// Logins of the agent's own that the request carries.
    pub logins: Vec<Target>,
    pub login_tokens: Vec<String>,
    pub unlisted_route: Option<UnlistedRoute>,
    /// Must see an unread body as it is sent.
    pub guard: Option<FormGuard>,
    /// Only the task allows this read, and it names a URL: none of the agent's headers go with it.
    pub bare: bool,
    /// A person trusts these logins for good, and so the tokens that replace them.
    pub logins_last: bool,
    /// For the record: the scope that let it pass.
    pub covers: Vec<Cover>,
    /// An agent may have its reply only as a handle.
    pub is_quarantined: bool,
}

/// For an action that no route names, the route that would name it alone.
#[derive(Clone, Debug, PartialEq)]
pub struct UnlistedRoute {
    pub(crate) owner: Owner,
    pub(crate) text: String,
    pub(crate) operation: Option<String>,
}

/// The table of the policy that a route belongs in.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Owner {
    Service(String),
    Web(Authority),
    Ssh(String),
    Mcp(String),
}

impl std::fmt::Display for UnlistedRoute {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.owner {
            Owner::Ssh(_) => out.write_str("exactly this command"),
            _ => out.write_str(self.operation.as_ref().unwrap_or(&self.text)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traffic {
    Ordinary,
    Inference,
    Login,
}

/// Whether the verdict depends on all of the body.
pub fn reads_whole_body(request: &HttpRequest, policy: &Policy) -> bool {
    let service = policy.service_for(request).map(Arc::as_ref);
    routing::reads_body(request, policy, service)
        || service.is_some_and(|service| {
            uses::may_be_in_body(request, service) || aws::reads_whole_body(request)
        })
        || policy.mcp_at(request).is_some()
}

impl Meaning {
    pub fn unknown(targets: Vec<Target>) -> Self {
        let (service, ssh, mcp, destinations, why, uses, carried, unlisted_route, guard) =
            Default::default();
        Self {
            class: Class::Unknown,
            targets,
            writers: Writers::Anyone,
            repositories: Vec::new(),
            lesson: None,
            service,
            ssh,
            mcp,
            destinations,
            why,
            uses,
            carried,
            provenance: Provenance::default(),
            conversation: None,
            is_shown: false,
            traffic: Traffic::Ordinary,
            logins: Vec::new(),
            login_tokens: Vec::new(),
            unlisted_route,
            guard,
            bare: false,
            logins_last: false,
            covers: Vec::new(),
            is_quarantined: false,
        }
    }

    /// The names of the credentials that it uses.
    pub fn credential(&self) -> Option<std::borrow::Cow<'_, str>> {
        match &self.uses[..] {
            [] => None,
            [only] => Some(only.credential.name.as_str().into()),
            several => {
                let mut names: Vec<&str> = several.iter().map(|it| &*it.credential.name).collect();
                names.dedup();
                Some(names.join(", ").into())
            }
        }
    }

    /// Fills in as much as it can before an objection, so that a refusal has a full record.
    pub(crate) fn read(
        &mut self,
        request: &HttpRequest,
        policy: &Policy,
        situation: &Situation<'_>,
    ) -> Result<(), Objection> {
        self.service = policy.service_for(request).cloned();
        let routed = self.read_route(request, policy, situation)?;
        if routed.pushes && !request.body.is_empty() && !matches!(request.body, Body::Push(_)) {
            return Err(git::unread_push());
        }
        self.read_git(request, routed.listed, routed.named, routed.plain && situation.speaks_git)?;
        if let Some(server) = policy.mcp_at(request) {
            self.read_mcp_over_http(request, server, situation)?;
        } else if self.unlisted_route.is_some() && speaks_mcp(request) {
            // One class for its one route would cover every tool.
            self.unlisted_route = None;
            self.why = Some(
                "this is an MCP server that the policy lacks; add an [mcp] table with its url",
            );
        }
        check_address(request, policy)?;
        fields::refuse_overrides(request)?;
        if self.traffic != Traffic::Inference {
            fields::refuse_ambiguous_json(request)?;
        }
        let Some(service) = self.service.clone() else { return Ok(()) };

        if !service.credentials.is_empty() {
            self.read_identity(request, &service, situation)?;
        }
        // A signature says whose request it is, and the body is then often a file.
        let signed = self.uses.iter().any(|it| matches!(it.place, Place::Signature(_)));
        self.guard = FormGuard::new(request, &service, situation.placeholders)
            .filter(|_| self.traffic == Traffic::Ordinary && !signed);
        if let Some(guard) = &mut self.guard
            && let Body::Held(bytes) = &request.body
        {
            guard.check(bytes)?;
        }
        if !self.logins.is_empty()
            && request.scheme == Scheme::Http
            && !policy.is_local(&request.authority.host)
        {
            return Err(Objection::new(
                Code::InsecureTransport,
                "a login is never sent over plain HTTP",
            ));
        }
        self.logins_last = self.logins.iter().all(|login| {
            situation.logins.contains(login) || policy.scope.covers(login, Class::Disclose)
        });
        if self.traffic == Traffic::Inference {
            let too_large =
                |what| Err(Objection::new(Code::TooLarge, format!("the model request {what}")));
            if json::has_too_many_parts(request.body.start()) {
                return too_large("has too many parts");
            }
            let body = inference::read(request)?;
            let exits = inference::exits(&service, &body);
            (self.conversation, self.is_shown) = (Some(Conversation::of(body).into()), true);
            if exits.iter().map(|exit| exit.as_str().len()).sum::<usize>() > LONGEST_EXITS {
                return too_large("names more outside places than a card can show");
            }
            if !exits.is_empty() {
                (self.class, self.targets) = (Class::Disclose, exits);
            }
        }
        Ok(())
    }

    /// A route's class and its own `target` still hold. `proven` says that Git has answered there.
    fn read_git(
        &mut self,
        request: &HttpRequest,
        listed: Option<Class>,
        named: bool,
        proven: bool,
    ) -> Result<(), Objection> {
        let Some((call, path)) = GitCall::of(request) else { return Ok(()) };
        let within = self.service.clone();
        let name = self.in_repository(within.as_deref(), path)?;
        let (service, repository, read, write) = match within {
            Some(service) => (service.name.clone(), name, Class::PrivateRead, Class::Mutate),
            None => (
                "web".into(),
                format!("{}/{name}", web_site(request)),
                Class::Observe,
                Class::Disclose,
            ),
        };
        match &request.body {
            Body::Push(push) => {
                let routes_own = std::mem::take(&mut self.targets);
                let floor = listed.unwrap_or(if proven { write } else { Class::Unknown });
                self.read_push(push, &service, &repository, Some(floor));
                if named {
                    self.targets = routes_own;
                }
            }
            _ if listed.is_some()
                || call == GitCall::Push
                || (call == GitCall::Fetch && !proven) =>
            {
                return Ok(());
            }
            _ => {
                let name = if self.service.is_some() { repository } else { web_site(request) };
                (self.class, self.targets) = (read, vec![Target::new(&service, &name)]);
            }
        }
        self.unlisted_route = None;
        Ok(())
    }
}

fn speaks_mcp(request: &HttpRequest) -> bool {
    let accepts_events =
        |value: &http::HeaderValue| value.to_str().is_ok_and(|it| it.contains("text/event-stream"));
    request.headers.get(http::header::ACCEPT).is_some_and(accepts_events)
        && crate::Message::parse(request.body.start()).is_ok()
}

/// Port 80 is spelled out, since a target with no port is read as HTTPS.
pub(crate) fn web_site(request: &HttpRequest) -> String {
    request.authority.site(Scheme::Https).to_string()
}

fn check_address(request: &HttpRequest, policy: &Policy) -> Result<(), Objection> {
    let authority = &request.authority;
    let reach = match &authority.host {
        Host::Address(address) => reach_of(*address),
        Host::Name(name) if name == "localhost" || name.ends_with(".localhost") => Reach::Private,
        Host::Name(_) => Reach::Public,
    };
    if reach > policy.reach(authority) {
        return Err(Objection::new(
            Code::ForbiddenAddress,
            format!("{} is not a public address", authority.host),
        ));
    }
    Ok(())
}
