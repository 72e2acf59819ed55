use esclusa_gate::{Decision, Policy, Scope, Situation, Verdict, decide};
use esclusa_protocol::{Action, Authority, Body, HttpRequest, Scheme};

pub const JSON: &str = "content-type: application/json";
pub const FORM: &str = "content-type: application/x-www-form-urlencoded";

/// `line` is a method and a URL with no scheme, and `headers` has one on each line.
pub fn request(line: &str, headers: &str, body: &str) -> Action {
    let (method, url) = line.split_once(' ').unwrap();
    let (host, path) = url.split_at(url.find('/').unwrap());
    let headers = headers.lines().map(|line| line.split_once(": ").unwrap());
    Action::Http(HttpRequest {
        method: method.parse().unwrap(),
        scheme: Scheme::Https,
        authority: Authority::parse(host, 443).unwrap(),
        path: path.parse().unwrap(),
        headers: headers.map(|(name, it)| (name.parse().unwrap(), it.parse().unwrap())).collect(),
        websocket: false,
        body: Body::Held(body.to_owned().into()),
    })
}

/// Calls `work` in a session that has nothing in scope, and a secret for every credential.
pub fn in_session<T>(policy: &Policy, work: impl FnOnce(Situation<'_>) -> T) -> T {
    work(Situation {
        halted: None,
        scope: &Scope::default(),
        grants: &[],
        task_urls: &[],
        unneeded: &[],
        placeholders: &[],
        secrets: &policy.credentials.iter().map(|it| it.name.clone()).collect(),
        logins: &[],
        speaks_git: true,
        nodes: &|_, _| None,
        named: None,
        relays: false,
        memory: &Default::default(),
        is_paused: false,
        handling: &Default::default(),
        has_changed: &|_, _| false,
        inspect: &|_| Default::default(),
    })
}

pub fn judge(policy: &Policy, action: &Action) -> Decision {
    in_session(policy, |situation| decide(action, policy, &situation))
}

/// The class and targets, with `allowed` before them if it needs no card; or the refusal's code.
pub fn said(decision: &Decision) -> String {
    let targets: Vec<&str> = decision.meaning.targets.iter().map(|it| it.as_str()).collect();
    let meaning = format!("{} {}", decision.meaning.class, targets.join(" "));
    match &decision.verdict {
        Verdict::Deny(objection) => objection.code.to_string(),
        Verdict::Ask(_) if meaning.starts_with("unknown") => "unknown".into(),
        Verdict::Ask(_) => meaning,
        Verdict::Allow => format!("allowed {meaning}"),
    }
}

/// Each line of `cases` is `METHOD URL [BODY] => what is said`.
#[track_caller]
pub fn check(policy: &Policy, headers: &str, cases: &str) {
    let wrong = cases.lines().map(str::trim).filter(|line| !line.is_empty()).filter_map(|case| {
        let (sent, wanted) = case.split_once(" => ").unwrap();
        let end = sent.match_indices(' ').nth(1).map_or(sent.len(), |(at, _)| at);
        let got = said(&judge(policy, &request(&sent[..end], headers, sent[end..].trim())));
        (got != wanted).then(|| format!("{case}, but got {got}"))
    });
    let wrong: Vec<String> = wrong.collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

/// `./pack.toml` is `pack`.
pub fn with_pack(policy: &str, pack: &str) -> Policy {
    Policy::with_files(policy, &mut |_| Ok(pack.into())).unwrap_or_else(|error| panic!("{error}"))
}
