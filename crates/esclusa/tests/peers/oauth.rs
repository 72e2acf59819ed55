//! The life of a token, against a server built on oauthlib whose refresh tokens work once.

use std::{
    sync::{Arc, mpsc},
    time::SystemTime,
};

use esclusa_testkit::{Body, PATIENCE, Rig, Seen, code, full, wait_for};
use http::Response;
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::{
    internet::{Internet, assert_kept, store},
    server::Server,
    support::{inside, user_with},
};

pub const CLIENT_SECRET: &str = "dummy client:Secret/Zr8+Tb5%Wn4&Yc6";
const FIRST_REFRESH: &str = "dummy/Refresh+K3v9Qx7Lm2Zr8==";
const REFRESHING: &str = "grant = 'refresh-token'\nclient_id = 'own'\nclient_secret = 'client'";
const AS_ITSELF: &str = "grant = 'client-credentials'\nclient_id = 'own'";
pub const CALL: &str = "curl -sS -H \"Authorization: Bearer $MAIL_TOKEN\" https://mail.test/inbox";
/// The server's tokens have 30 characters, and it echoes them.
pub const MAIL: &str = "mail for ******************************";

type Hook = Box<dyn FnOnce(&Seen) -> Option<Response<Body>> + Send>;

/// Only the parent proxy knows where `login.test` and `mail.test` are.
pub struct Provider {
    pub rig: Rig,
    pub internet: Internet,
    pub server: Server,
    hook: Arc<Mutex<Option<(&'static str, Hook)>>>,
}

pub fn policy(grant: &str) -> String {
    format!(
        r#"
        [credential.mail]
        kind = "oauth2"
        env = "MAIL_TOKEN"
        token_url = "https://login.test/token"
        scopes = ["mail.read", "offline_access"]
        {grant}
        [service.mail]
        hosts = ["mail.test"]
        credential = "mail"
        routes = [{{ match = "GET /inbox", class = "private-read" }}]
        "#
    )
}

impl Provider {
    pub fn new(grant: &str, secrets: &[(&str, &str)]) -> Self {
        let rig = user_with(&["curl"]);
        let server = Server::python(&rig, "oauth.py", &[]);
        let clients = json!({ "own": CLIENT_SECRET, "public": null });
        server.door.set(json!({ "clients": clients, "refresh": [FIRST_REFRESH] }));
        let hook = Arc::<Mutex<Option<(&str, Hook)>>>::default();
        let (door, next) = (server.door, hook.clone());
        let internet = Internet::new(move |seen| {
            let (reply, hook) = (door.pass(seen), next.lock().take_if(|it| it.0 == seen.path));
            hook.and_then(|hook| tokio::task::block_in_place(|| hook.1(seen))).unwrap_or(reply)
        });
        internet.set_up(&rig, secrets, &policy(grant));
        Self { rig, internet, server, hook }
    }

    fn refreshing() -> Self {
        Self::new(REFRESHING, &[("mail", FIRST_REFRESH), ("client", CLIENT_SECRET)])
    }

    /// Runs once the server has acted on the next request to `path`, and may replace its reply.
    fn after_next(
        &self,
        path: &'static str,
        hook: impl FnOnce(&Seen) -> Option<Response<Body>> + Send + 'static,
    ) {
        *self.hook.lock() = Some((path, Box::new(hook)));
    }

    /// Holds back the next token until the result is dropped. `start` must make esclusa ask for it.
    fn hold_token(&self, start: impl FnOnce()) -> mpsc::Sender<()> {
        let ((arrive, arrived), (release, released)) = (mpsc::channel(), mpsc::channel());
        self.after_next("/token", move |_| {
            arrive.send(()).unwrap();
            released.recv().ok().and(None)
        });
        start();
        arrived.recv_timeout(PATIENCE).unwrap();
        release
    }

    pub fn call(&self) -> String {
        inside(&self.rig, &[], CALL)
    }

    pub fn token_requests(&self) -> usize {
        self.internet.sent_to("/token").len()
    }

    pub fn assert_all_kept(&self, saw: &str) {
        let issued: Vec<String> = serde_json::from_value(self.server.door.state("issued")).unwrap();
        let issued = issued.iter().map(String::as_str).chain([CLIENT_SECRET, FIRST_REFRESH]);
        assert_kept(&self.rig, saw, &issued.collect::<Vec<_>>());
    }
}

#[test]
fn a_client_gets_one_token_for_all_sessions_with_its_secret_as_basic_or_in_the_body() {
    for (key, in_body) in [("", false), ("client_auth = 'body'", true)] {
        let grant = format!("{AS_ITSELF}\nparameters = {{ audience = 'mail' }}\n{key}");
        let provider = Provider::new(&grant, &[("mail", CLIENT_SECRET)]);
        assert_eq!([provider.call(), provider.call()], [MAIL; 2]);
        let [asked] = &provider.internet.sent_to("/token")[..] else { unreachable!() };
        assert_eq!(asked.header("authorization").is_empty(), in_body);
        assert!(String::from_utf8_lossy(&asked.body).contains("audience=mail"));
        provider.assert_all_kept(&inside(&provider.rig, &[], "env"));
    }
}

#[test]
fn twenty_calls_in_two_sessions_with_an_expired_token_share_one_refresh() {
    let provider = Provider::refreshing();
    provider.server.door.set(json!({ "lifetime": 2 }));
    let mut shells = [(); 2].map(|()| provider.rig.shell(&["--unattended"]));
    shells[0].run(CALL);
    let access = provider.server.door.set(json!({ "lifetime": 3600 }))["access"].take();
    let ends = access.as_object().unwrap().values().next().unwrap().as_f64().unwrap();
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
    wait_for("the token to expire", || (now() > ends).then_some(()));

    let ten = format!("for n in $(seq 10); do {CALL} -o /tmp/$n.got & done; wait; cat /tmp/*.got");
    let held = provider.hold_token(|| shells.iter_mut().for_each(|shell| shell.begin(&ten)));
    wait_for("all twenty to be under way", || {
        let rows = provider.rig.journal("activity");
        (rows.iter().filter(|row| row["request"]["url"] == "https://mail.test/inbox").count() == 21)
            .then_some(())
    });
    drop(held);
    assert_eq!(shells.each_mut().map(|shell| shell.result()), [(); 2].map(|()| MAIL.repeat(10)));
    assert_eq!(provider.token_requests(), 2);
    provider.assert_all_kept(&shells[0].run("env"));
}

#[test]
fn a_new_refresh_token_is_on_disk_before_its_access_token_is_used() {
    let provider = Provider::refreshing();
    let daemon = Pid::from_raw(provider.rig.json(&["status"])["pid"].as_i64().unwrap() as i32);
    provider.after_next("/inbox", move |_| {
        kill_process(daemon.unwrap(), Signal::KILL).unwrap();
        None
    });
    let done = provider.rig.unattended(&[], &format!("{CALL}; sleep 600"));
    assert!(done.err.contains("the daemon has gone"), "{done:?}");
    assert_eq!(provider.call(), MAIL);
    assert_eq!(provider.token_requests(), 2);
}

#[test]
fn a_session_that_ends_in_the_middle_of_a_refresh_loses_nothing() {
    let provider = Provider::refreshing();
    let mut shell = provider.rig.shell(&["--unattended"]);
    let held = provider.hold_token(|| shell.begin(CALL));
    drop(shell);
    wait_for("the session to end", || {
        provider.rig.json(&["sessions"]).as_array().unwrap().is_empty().then_some(())
    });
    drop(held);
    assert_eq!(provider.call(), MAIL);
    provider.rig.ok(&["stop"]);
    assert_eq!(provider.call(), MAIL);
}

#[test]
fn a_token_that_the_service_turns_away_is_replaced() {
    let provider = Provider::refreshing();
    assert_eq!(provider.call(), MAIL);
    provider.server.door.set(json!({ "access": {} }));
    provider.call();
    assert_eq!(provider.call(), MAIL);
    assert_eq!(provider.token_requests(), 2);
}

#[test]
fn a_revoked_grant_is_tried_once_and_then_needs_a_person() {
    let provider = Provider::refreshing();
    provider.server.door.set(json!({ "refresh": ["dummy-Second-Refresh-Hq4Tz8"] }));
    for _ in 0..3 {
        assert_eq!(code(&provider.call()), "login-required");
    }
    assert_eq!(provider.internet.sites.paths(), ["/token"]);

    let rotated = provider.rig.feed(&["secret", "rotate", "mail"], "dummy-Second-Refresh-Hq4Tz8");
    assert_eq!(rotated.status, 0, "{rotated:?}");
    assert_eq!(provider.call(), MAIL);
}

#[test]
fn an_error_of_the_token_endpoint_shows_no_secret_and_does_not_last() {
    for status in [200, 400, 500] {
        let provider = Provider::new(AS_ITSELF, &[("mail", CLIENT_SECRET)]);
        provider.after_next("/token", move |seen| {
            let echo = format!("{CLIENT_SECRET} {}", seen.header("authorization"));
            let error = json!({ "error": echo, "error_description": echo }).to_string();
            Some(Response::builder().status(status).body(full(error)).unwrap())
        });
        let said = provider.call();
        assert_eq!(code(&said), "secret-unavailable");
        let login = provider.internet.sent_to("/token")[0].header("authorization").to_owned();
        assert_kept(&provider.rig, &said, &[CLIENT_SECRET, "Zr8", &login[6..30]]);
        wait_for("another try", || (provider.call() == MAIL).then_some(()));
    }
}

#[test]
fn the_agent_cannot_call_the_token_endpoint() {
    let provider = Provider::refreshing();
    let said = inside(&provider.rig, &[], "curl -sS -d grant_type=x https://login.test/token");
    assert_eq!((&*code(&said), provider.token_requests()), ("mints-credential", 0));
}

#[test]
fn a_refresh_leaves_by_the_launchers_proxy_too() {
    let mut provider = Provider::new(REFRESHING, &[("mail", FIRST_REFRESH)]);
    store(&provider.rig, "client", CLIENT_SECRET);
    provider.rig.apply(&policy(REFRESHING));
    provider.rig.env.insert("HTTPS_PROXY".into(), provider.internet.proxy_url());
    assert_eq!(provider.call(), MAIL);
}
