//! The real parameters of each kind of action, as lines of a card.

use esclusa_gate::policy::Service;
use esclusa_protocol::{
    Action, Body, HttpRequest, Input, Plea, Push, RefChange, SshRequest, SshStep, Workflows,
};
use http::header;

use super::{Asking, hides_body};

const BODY_VIEW: usize = 32 << 10;
const VALUE_VIEW: usize = 8 << 10;
const VALUE_LINES: usize = 100;
const MOST_LISTED: usize = 200;
const SHORT_ID: usize = 12;

/// Labels and their lines, not yet scrubbed or made visible.
pub type Parameters = Vec<(&'static str, Vec<Vec<u8>>)>;

pub fn of(asking: &Asking<'_>) -> Parameters {
    let action = asking.action;
    let mut fields = match action {
        Action::Ssh(request) => ssh(request, asking),
        Action::Sign(signable) => vec![("sign", lines([&signable.subject]))],
        Action::Mcp(request) => vec![("request", lines([&request.method]))],
        Action::Memory(_) => vec![("memory", lines(asking.action.subject().lines()))],
        Action::Plea(plea) => self::plea(plea, asking),
        _ => vec![("request", lines([format!("{} {}", action.verb(), action.url())]))],
    };
    if let Some(call) = &asking.meaning.mcp {
        fields.extend([("server", lines([&call.server])), ("tool", lines(&call.tool))]);
        fields
            .push(("changed", lines(asking.change.iter().flat_map(|change| change.diff.lines()))));
        let hint =
            format!("`esclusa mcp review {}` gives all of its tools a class at once", call.server);
        fields.push(("hint", lines(asking.meaning.unlisted_route.as_ref().map(|_| hint))));
    }
    match action.body() {
        Some(Body::Push(pushed)) => fields.extend(push(pushed, asking)),
        Some(sent) => {
            fields.push((if action.ssh().is_some() { "input" } else { "body" }, body(sent, asking)))
        }
        None => {}
    }
    fields.extend(action.http().map(|request| ("headers", headers(request, asking))));
    fields
}

/// What the service's routes pick out of a request. Each is cut short, so that none hides the next.
pub fn decoded(asking: &Asking<'_>) -> Vec<(String, Vec<Vec<u8>>)> {
    let request = asking.action.http().filter(|_| !hides_body(asking));
    let Some((request, keys)) = request.zip(asking.rules.keys.as_ref()) else { return Vec::new() };
    let field = |(label, text): (String, String)| {
        let view = keys.scrubber.view(text.as_bytes(), VALUE_VIEW);
        let shown = lines(view.split(|byte| *byte == b'\n').take(VALUE_LINES));
        let length = shown.iter().map(|line| line.len() + 1).sum::<usize>();
        let cut =
            format!("CUT: {} of {} bytes are shown; the body has them all", length - 1, text.len());
        (label, [lines((length < text.len()).then_some(cut)), shown].concat())
    };
    asking.meaning.shown(request, &asking.rules.policy).into_iter().map(field).collect()
}

fn lines(texts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<Vec<u8>> {
    texts.into_iter().map(|text| text.as_ref().to_vec()).collect()
}

/// The notice comes first, where the agent's text cannot push it out of view.
fn listed(
    items: impl ExactSizeIterator<Item = String>,
    unlisted: usize,
    asking: &Asking<'_>,
) -> Vec<Vec<u8>> {
    let total = items.len() + unlisted;
    let cut = format!(
        "CUT: {} of {total} are shown; see `esclusa pending {} --body`",
        items.len().min(MOST_LISTED),
        asking.id
    );
    lines(
        (total > MOST_LISTED || unlisted > 0)
            .then_some(cut)
            .into_iter()
            .chain(items.take(MOST_LISTED)),
    )
}

fn ssh(request: &SshRequest, asking: &Asking<'_>) -> Parameters {
    let account = &request.account;
    let jumps = asking
        .meaning
        .ssh
        .iter()
        .flat_map(|host| &host.jump)
        .map(|jump| format!("through {}", jump.place()));
    let host = format!("{} ({})", account.address.host, account.name);
    let mut fields = vec![
        ("account", lines([&account.user])),
        ("host", lines([host].into_iter().chain(jumps))),
        ("port", lines([account.address.port.to_string()])),
    ];
    match &request.step {
        SshStep::Probe => fields.push(("request", lines(["fetch the host's key"]))),
        SshStep::Trust { key, fingerprint } => fields.extend([("key", lines([fingerprint, key]))]),
        SshStep::Run { command, input } => {
            fields.push(("command", lines(command.split('\n'))));
            match input {
                Input::Files(files) => {
                    fields.push(("files", listed(files.iter().cloned(), 0, asking)))
                }
                Input::Whole if request.body.is_empty() => fields.push(("input", lines(["none"]))),
                Input::Late => fields
                    .push(("running", lines(["the command has begun, and this input came later"]))),
                _ => {}
            }
        }
    }
    fields
}

fn plea(plea: &Plea, asking: &Asking<'_>) -> Parameters {
    let policy = &asking.rules.policy;
    match plea {
        Plea::Process(process) => vec![
            ("executable", lines([&process.executable])),
            ("SHA-256", lines(&process.sha256)),
            ("parents", lines(&process.parents)),
        ],
        Plea::Show(text) => vec![("text", lines(text.lines()))],
        Plea::Secret(name) => {
            let command = policy
                .credential(name)
                .map_or_else(|| format!("`esclusa secret add {name}`"), |it| it.remedy());
            let services = policy
                .services()
                .filter(|service| service.credentials.iter().any(|it| it.name == *name));
            let hosts = services.flat_map(Service::host_names).chain(
                esclusa_gate::policy::hosts_of_pack(name)
                    .into_iter()
                    .filter(|_| policy.service(name).is_none()),
            );
            let advice = format!("run {command} in another terminal; never give it to the agent");
            vec![
                ("secret", lines([name])),
                ("sent to", lines(hosts)),
                ("to give it", lines([advice])),
            ]
        }
    }
}

fn push(push: &Push, asking: &Asking<'_>) -> Parameters {
    let short = |id: &str| id.chars().take(SHORT_ID).collect::<String>();
    let refs = push.updates.iter().map(|update| {
        let (name, old, new) = (&update.name, &update.old, &update.new);
        match update.change {
            RefChange::Create => format!("{name}: new, at {new}"),
            RefChange::FastForward => format!("{name}: fast-forward from {} to {new}", short(old)),
            RefChange::Delete => format!("{name}: DELETED, was {old}"),
            RefChange::Unproved => {
                format!("{name}: FORCED, or not provably a fast-forward, from {old} to {new}")
            }
        }
    });
    let workflows = push.updates.iter().flat_map(|update| match &update.workflows {
        Workflows::Changed(paths) => &paths[..],
        Workflows::Same | Workflows::Unproved => &[],
    });
    let commits =
        push.commits.iter().map(|it| format!("{} {} ({})", short(&it.id), it.subject, it.author));
    let files = push
        .files
        .iter()
        .map(|it| format!("{} {} +{} -{}", it.status, it.path, it.added, it.removed));
    vec![
        ("refs", lines(refs)),
        ("options", lines(&push.options)),
        ("workflows", lines(workflows)),
        ("notes", lines(&push.gaps)),
        ("commits", listed(commits, push.more_commits, asking)),
        ("files", listed(files, push.more_files, asking)),
        ("diff", view(&push.diff, push.diff.len() as u64, None, asking)),
    ]
}

fn headers(request: &HttpRequest, asking: &Asking<'_>) -> Vec<Vec<u8>> {
    let meaning = asking.meaning;
    let holds_login = |name: &header::HeaderName| {
        let is_slot = |service: &Service| service.slots().any(|slot| slot.header() == Some(name));
        !meaning.logins.is_empty()
            && (name == header::AUTHORIZATION || meaning.service.as_deref().is_some_and(is_slot))
    };
    let replaced =
        || meaning.uses.iter().filter_map(|it| Some((it.place.header()?, &it.credential.name)));
    let sent = request
        .headers
        .iter()
        .filter(|(name, _)| **name != header::HOST && replaced().all(|it| it.0 != *name));
    let sent = sent.map(|(name, value)| {
        let value = if holds_login(name) { b"(the login named above)" } else { value.as_bytes() };
        [name.as_ref(), &b": "[..], value].concat()
    });
    sent.chain(replaced().map(|(header, name)| format!("{header}: (the secret of {name})").into()))
        .collect()
}

fn body(body: &Body, asking: &Asking<'_>) -> Vec<Vec<u8>> {
    match body.measure() {
        Some((length @ 1.., _)) if hides_body(asking) => {
            lines([format!("{length} bytes of sign-in codes, which are not shown")])
        }
        Some((length, digest)) => {
            view(body.start(), length, Some(format!("BLAKE3 {digest}")), asking)
        }
        None => Vec::new(),
    }
}

fn view(start: &[u8], length: u64, if_cut: Option<String>, asking: &Asking<'_>) -> Vec<Vec<u8>> {
    let Some(keys) = asking.rules.keys.as_ref().filter(|_| length > 0) else { return Vec::new() };
    let view = keys.scrubber.view(start, BODY_VIEW);
    let cut = format!(
        "CUT: {} of {length} bytes are shown; `esclusa pending {} --body` prints them all",
        view.len(),
        asking.id
    );
    let notice = [cut].into_iter().chain(if_cut).filter(|_| length > view.len() as u64);
    [lines(notice), lines(view.split(|byte| *byte == b'\n'))].concat()
}
