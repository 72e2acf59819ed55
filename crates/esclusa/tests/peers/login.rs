//! `esclusa login`, with the test as the person and their browser.

use std::{
    io::{BufRead, BufReader},
    process::Child,
    sync::mpsc::{self, Receiver},
    thread,
};

use esclusa_testkit::{PATIENCE, Rig, code, wait_for};
use serde_json::json;

use crate::{
    oauth::{CALL, CLIENT_SECRET, MAIL, Provider, policy},
    server::Door,
    support::outside,
};

const BROWSER: &str = "grant = 'browser'\nauthorize_url = 'https://login.test/authorize'";
const DEVICE: &str =
    "grant = 'device'\ndevice_url = 'https://login.test/device'\nclient_id = 'public'";

pub struct Login {
    process: Child,
    lines: Receiver<String>,
    said: String,
}

impl Login {
    fn start(provider: &Provider) -> Self {
        Self::of(&provider.rig, &["login", "mail"])
    }

    pub fn of(rig: &Rig, args: &[&str]) -> Self {
        let mut process = rig.command(args).spawn().unwrap();
        let (errors, (sender, lines)) = (process.stderr.take().unwrap(), mpsc::channel());
        thread::spawn(move || {
            BufReader::new(errors).lines().map_while(Result::ok).try_for_each(|it| sender.send(it))
        });
        Self { process, lines, said: String::new() }
    }

    /// The word that it prints which begins so.
    #[track_caller]
    pub fn shows(&mut self, start: &str) -> String {
        loop {
            if let Some(word) = self.said.split_whitespace().find(|word| word.starts_with(start)) {
                return word.trim_end_matches(['.', ',']).to_owned();
            }
            let line = self.lines.recv_timeout(PATIENCE);
            assert!(line.is_ok(), "no {start} in: {}", self.said);
            self.said += &(line.unwrap() + "\n");
        }
    }

    /// Consents at the address that it prints, and returns where the provider sends the browser.
    fn consent(&mut self, provider: &Provider) -> String {
        self.consent_at(provider.server.door)
    }

    pub fn consent_at(&mut self, door: Door) -> String {
        let url = self.shows("https://login.test/authorize?");
        assert!(url.contains("code_challenge_method=S256"), "{url}");
        let reply = door.get("login.test", &url["https://login.test".len()..]);
        assert_eq!(reply.status(), 302, "{reply:?}");
        reply.headers()["location"].to_str().unwrap().to_owned()
    }

    fn type_code(&mut self, provider: &Provider, answer: &str) {
        self.shows("https://login.test/activate");
        let path = format!("/activate?code={}&answer={answer}", self.shows("WXYZ-"));
        wait_for("a poll that is told to wait", || (provider.token_requests() > 0).then_some(()));
        provider.server.door.get("login.test", &path);
    }

    #[track_caller]
    pub fn ends(mut self, well: bool) -> String {
        let status = wait_for("the login to end", || self.process.try_wait().unwrap());
        let said = self.lines.iter().fold(self.said.clone(), |all, line| all + &line + "\n");
        assert_eq!(status.success(), well, "{said}");
        said
    }
}

impl Drop for Login {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn visit(provider: &Provider, url: &str) -> String {
    browse(&provider.rig, url)
}

pub fn browse(rig: &Rig, url: &str) -> String {
    assert!(url.starts_with("http://127.0.0.1:"), "{url}");
    outside(rig, &format!("curl -sS --noproxy '*' '{url}'"))
}

fn log_in_by_browser(provider: &Provider) -> String {
    let mut login = Login::start(provider);
    visit(provider, &login.consent(provider)) + &login.ends(true)
}

fn assert_lasts_over_a_restart(provider: &Provider, said: &str) {
    assert_eq!(provider.call(), MAIL);
    provider.rig.ok(&["stop"]);
    assert_eq!(provider.call(), MAIL);
    provider.assert_all_kept(said);
}

#[test]
fn a_browser_login_with_pkce_works_for_a_public_client_and_for_one_with_a_secret() {
    for client in ["client_id = 'public'", "client_id = 'own'\nclient_secret = 'client'"] {
        let provider = Provider::new(&format!("{BROWSER}\n{client}"), &[("client", CLIENT_SECRET)]);
        let before = provider.call();
        assert!(before.contains("esclusa login mail"), "{before}");
        assert_lasts_over_a_restart(&provider, &log_in_by_browser(&provider));
    }
}

#[test]
fn a_return_from_another_login_is_not_taken_and_does_not_end_this_one() {
    let provider = Provider::new(&format!("{BROWSER}\nclient_id = 'public'"), &[]);
    let mut login = Login::start(&provider);
    let back = login.consent(&provider);
    visit(&provider, &back.replace("state=", "state=stale"));
    visit(&provider, &format!("{}/favicon.ico", back.split_once("/callback").unwrap().0));
    assert_eq!(provider.token_requests(), 0);
    visit(&provider, &back);
    login.ends(true);
}

#[test]
fn logging_in_again_mends_a_revoked_grant_for_a_running_session() {
    let provider = Provider::new(&format!("{BROWSER}\nclient_id = 'public'"), &[]);
    log_in_by_browser(&provider);
    let mut shell = provider.rig.shell(&["--unattended"]);
    assert_eq!(shell.run(CALL), MAIL);
    provider.server.door.set(json!({ "access": {}, "refresh": [] }));
    shell.run(CALL);
    let refusal = shell.run(CALL);
    assert_eq!(code(&refusal), "login-required");
    assert!(refusal.contains("esclusa login mail"), "{refusal}");
    log_in_by_browser(&provider);
    assert_eq!(shell.run(CALL), MAIL);
}

#[test]
fn a_device_login_waits_for_the_person_and_uses_the_launchers_proxy() {
    let mut provider = Provider::new(DEVICE, &[]);
    provider.rig.apply(&policy(DEVICE));
    provider.rig.env.insert("HTTPS_PROXY".into(), provider.internet.proxy_url());
    let mut login = Login::start(&provider);
    login.type_code(&provider, "yes");
    assert_lasts_over_a_restart(&provider, &login.ends(true));
}

#[test]
fn a_device_login_that_the_person_declines_says_so_and_stores_nothing() {
    let provider = Provider::new(DEVICE, &[]);
    let mut login = Login::start(&provider);
    login.type_code(&provider, "no");
    let said = login.ends(false);
    assert!(said.contains("denied"), "{said}");
    assert!(!provider.rig.ok(&["secret", "list"]).contains("mail"));
}

#[test]
fn a_resource_is_named_in_every_request_of_a_device_login_and_of_its_renewal() {
    let provider = Provider::new(&format!("{DEVICE}\nresource = 'urn:mail'"), &[]);
    let mut login = Login::start(&provider);
    login.type_code(&provider, "yes");
    login.ends(true);
    assert_eq!(provider.call(), MAIL);
    for seen in ["/device", "/token"].into_iter().flat_map(|it| provider.internet.sent_to(it)) {
        let form = String::from_utf8_lossy(&seen.body);
        assert_eq!(form.matches("resource=urn%3Amail").count(), 1, "{form}");
    }
}
