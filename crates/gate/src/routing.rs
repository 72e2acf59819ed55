//! What the routes make of a request, in both readings of its path.

use esclusa_protocol::{Class, Code, HttpRequest, Target};
use http::Method;

use crate::{
    Meaning, Objection, Policy, Situation, Traffic, UnlistedRoute, Writers, aws, graphql,
    meaning::{Owner, web_site},
    path,
    policy::Service,
    route::{Effect, Fit, Reading, choose},
    values::{Unreadable, Values},
};

/// What one reading comes to.
struct Outcome<'a> {
    fit: Option<Fit<'a>>,
    effect: Effect,
    /// Empty if the route names no target.
    names: Result<Vec<String>, Unreadable>,
    repositories: Vec<String>,
}

/// What Git's own rules need to know of the route.
pub(crate) struct Routed {
    pub listed: Option<Class>,
    pub named: bool,
    /// Both readings have the same segments.
    pub plain: bool,
    pub pushes: bool,
}

/// Whether any route that could name the request depends on its body.
pub(crate) fn reads_body(
    request: &HttpRequest,
    policy: &Policy,
    service: Option<&Service>,
) -> bool {
    Reading::literal(request, None).fits(policy, service).iter().any(|fit| {
        let rule = &fit.route.rule;
        matches!(rule.effect, Effect::Inference | Effect::Login | Effect::Graphql)
            || rule.reads_body()
    })
}

pub(crate) fn deciding<'a>(
    request: &HttpRequest,
    policy: &'a Policy,
    service: Option<&'a Service>,
) -> Option<Fit<'a>> {
    let operation = operation(request, service).ok().flatten();
    let reading = Reading::literal(request, operation.as_deref());
    choose(
        &mut reading.fits(policy, service),
        &reading,
        &values(request, service, &|_| None),
        false,
    )
}

impl Meaning {
    /// The labelled values that the routes want a card to show.
    pub fn shown(&self, request: &HttpRequest, policy: &Policy) -> Vec<(String, String)> {
        let service = self.service.as_deref();
        let operation = operation(request, service).ok().flatten();
        let reading = Reading::literal(request, operation.as_deref());
        let values = values(request, service, &|_| None);
        let mut fits = reading.fits(policy, service);
        let decides = choose(&mut fits, &reading, &values, false);
        if decides.is_some_and(|fit| fit.effect() == Effect::Graphql) {
            return graphql::shown(request, service, &values);
        }
        let lines = |fit: &Fit<'_>| fit.route.rule.shown(&values, &|name| fit.hole(name, &reading));
        decides.iter().chain(&fits).map(lines).find(|lines| !lines.is_empty()).unwrap_or_default()
    }

    pub(crate) fn read_route(
        &mut self,
        request: &HttpRequest,
        policy: &Policy,
        situation: &Situation<'_>,
    ) -> Result<Routed, Objection> {
        let service = self.service.clone();
        let service = service.as_deref();
        let operation = operation(request, service)?;
        let nodes = |id: &str| (situation.nodes)(&service?.name, id);
        let values = values(request, service, &nodes);
        let literal = Reading::literal(request, operation.as_deref());
        let lenient = literal.lenient(service);
        let plain = literal.segments == lenient.segments;
        let (fits, by_name) = (lenient.fits(policy, service), situation.named.is_some());
        let (ours, other) = if plain && fits.iter().all(|fit| fit.holds_in(&literal, service)) {
            (interpret(fits, &literal, service, &values, by_name), None)
        } else {
            let ours =
                interpret(literal.fits(policy, service), &literal, service, &values, by_name);
            (ours, Some(interpret(fits, &lenient, service, &values, by_name)))
        };

        let (effect, rule) = (ours.effect, ours.fit.map(|fit| &fit.route.rule));
        let doubt = ours.fit.and_then(|fit| fit.doubt).or(ours.names.as_ref().err().copied());
        self.class = if doubt.is_some() { Class::Unknown } else { effect.class() };
        self.why = doubt.map(|Unreadable(why)| why);
        self.writers = rule.filter(|_| other.is_none()).map_or(Writers::Anyone, |it| it.writers);
        let agree = other.as_ref().is_none_or(|other| {
            effect == other.effect && (self.class.is_read() || ours.names == other.names)
        });
        let both =
            ours.repositories.into_iter().chain(other.into_iter().flat_map(|it| it.repositories));
        both.for_each(|name| self.add_repository(name));
        let mut names = ours.names.unwrap_or_default();
        let mut objection = None;
        if effect == Effect::Graphql && doubt.is_none() {
            match self.read_graphql(request, service, &values) {
                Ok(_) if by_name && !self.class.is_read() => {
                    (self.class, self.why) = (Class::Unknown, None)
                }
                Ok(mutated) if mutated.is_empty() => {}
                Ok(mutated) => names = mutated,
                Err(refusal) => (self.class, objection) = (Class::Unknown, Some(refusal)),
            }
        }

        // A placeholder differs by session, and a target or route must not.
        let steady = |text: String, with| {
            let within = situation.placeholders.iter().find(|it| text.contains(&it.text));
            within.map(|it| text.replace(&it.text, with)).unwrap_or(text)
        };
        let (read, named) = (self.class.is_read(), !names.is_empty());
        if !named {
            names.push(
                operation.clone().unwrap_or_else(|| steady(literal.segments.join("/"), "KEY")),
            );
        }
        let target = |name: &String| match service {
            Some(service) if name.is_empty() => Target::new(&service.name, "/"),
            Some(service) if named => Target::new(&service.name, &service.fold(name)),
            Some(service) => Target::new(&service.name, name),
            None if read => Target::new("web", &web_site(request)),
            None => Target::new("web", &format!("{}/{name}", web_site(request))),
        };
        self.targets = names.iter().map(target).collect();
        // A write could otherwise step out from under a wildcard.
        let hides_dots = service.and_then(Service::dialect).is_some_and(|it| it.encoded_slashes);
        let steps_out = ((!read && !named) || hides_dots) && path::climbs(request.path.path());
        if !agree || steps_out || !policy.has_one_owner(request, &lenient.segments, service) {
            return Err(Objection::new(
                Code::AmbiguousRequest,
                "this path means one thing as written and another when decoded",
            ));
        }

        if effect != Effect::Login
            && policy.is_token_endpoint(&request.authority, &lenient.segments)
        {
            return Err(Objection::new(
                Code::MintsCredential,
                "this is a token endpoint, and esclusa adds the token by itself",
            ));
        }
        if policy.is_witness(&request.authority, &lenient.segments) {
            return Err(Objection::new(
                Code::DeniedRoute,
                "this is a witness of the log, which only esclusa calls",
            ));
        }
        let text = ours.fit.map_or("", |fit| &fit.route.text);
        let refusal = |code, what| Err(Objection::new(code, format!("the route `{text}` {what}")));
        // Only then would a line of the person's own decide.
        let is_open =
            |fit: Fit<'_>| fit.is_packed() && !fit.route.rule.has_conditions() && doubt.is_none();
        match effect {
            Effect::Deny => return refusal(Code::DeniedRoute, "is denied by the policy"),
            Effect::Mint => return refusal(Code::MintsCredential, "would hand out a credential"),
            Effect::Ignore => return refusal(Code::NotNeeded, "is not needed for the work"),
            Effect::Inference => self.traffic = Traffic::Inference,
            Effect::Login => self.traffic = Traffic::Login,
            Effect::Class(Class::Unknown) if ours.fit.is_none_or(is_open) => {
                let text = exact_route(&literal, service).filter(|_| plain);
                self.unlisted_route = text.map(|text| UnlistedRoute {
                    owner: service.map_or_else(
                        || Owner::Web(request.authority.clone()),
                        |it| Owner::Service(it.name.clone()),
                    ),
                    text: steady(text, "*"),
                    operation: operation.clone(),
                });
            }
            Effect::Class(_) | Effect::Graphql => objection.map_or(Ok(()), Err)?,
        }
        let last = lenient.segments.last();
        Ok(Routed {
            listed: ours.fit.map(|_| if doubt.is_some() { Class::Unknown } else { effect.class() }),
            named,
            plain,
            pushes: last.is_some_and(|last| last.eq_ignore_ascii_case("git-receive-pack")),
        })
    }

    /// One that cannot be pinned down stands for them all.
    pub(crate) fn add_repository(&mut self, mut name: String) {
        name.make_ascii_lowercase();
        name.truncate(name.strip_suffix(".git").unwrap_or(&name).len());
        if name == "*" || name.starts_with('@') {
            self.repositories = vec!["*".into()];
        } else if !self.repositories.iter().any(|known| *known == name || known == "*") {
            self.repositories.push(name);
        }
    }
}

fn operation(
    request: &HttpRequest,
    service: Option<&Service>,
) -> Result<Option<String>, Objection> {
    service.map_or(Ok(None), |it| aws::operation(request, it.names_exactly(&request.authority)))
}

fn values<'a>(
    request: &'a HttpRequest,
    service: Option<&Service>,
    nodes: &'a dyn Fn(&str) -> Option<String>,
) -> Values<'a> {
    Values::new(request, service.and_then(Service::dialect).is_some_and(|it| it.always_json), nodes)
}

fn interpret<'a>(
    mut fits: Vec<Fit<'a>>,
    reading: &Reading<'_>,
    service: Option<&Service>,
    values: &Values<'_>,
    by_name: bool,
) -> Outcome<'a> {
    let fit = choose(&mut fits, reading, values, by_name);
    let request = reading.request;
    let fetches = matches!(request.method, Method::GET | Method::HEAD)
        && request.body.is_empty()
        && !request.websocket;
    let unlisted = if fetches && service.is_none() { Class::Observe } else { Class::Unknown };
    let names = |fit: Fit<'_>| fit.route.rule.targets(values, &|name| fit.hole(name, reading));
    let repositories =
        |it: &Fit<'_>| it.route.rule.repositories(values, &|name| it.hole(name, reading));
    Outcome {
        fit,
        effect: fit.map_or(Effect::Class(unlisted), |fit| fit.effect()),
        names: fit.map_or(Ok(Vec::new()), names),
        repositories: fits.iter().flat_map(repositories).collect(),
    }
}

fn exact_route(reading: &Reading<'_>, service: Option<&Service>) -> Option<String> {
    let (request, path) = (reading.request, reading.request.path.path());
    // A signed call's path alone may stand for any operation of any service.
    let nameable = reading.operation.is_some()
        || service
            .is_none_or(|it| !it.signs() || (it.names_exactly(&request.authority) && path != "/"));
    let verb = if request.websocket { "WEBSOCKET" } else { request.method.as_str() };
    let plain = !path.contains(['*', '{', '}', '|']) && path.is_ascii();
    let usual = request.websocket
        || (verb.bytes().all(|byte| byte.is_ascii_uppercase()) && verb != "WEBSOCKET");
    (nameable && plain && usual).then(|| format!("{verb} {path}"))
}
