//! A subscription login stays the agent's own, and passes once a person has vouched for it.

use std::{
    fs,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use esclusa_testkit::{Pty, Shell, code};
use serde_json::{Value, json};

use crate::{
    model::{self, CLOSING_WORDS},
    others::ANTHROPIC,
    state::enter_another_project,
    world::{ISSUE, READ_ISSUE, World, choose, other_sites, rig},
};

/// Every token and sign-in code holds this.
const MARK: &str = "dummy-login";
const TOKEN_ROUTE: &str = "https://platform.claude.com/v1/oauth/token";

/// An agent that keeps its login in its home folder.
const FAKE_AGENT: &str = r#"
field() { sed -E "s/.*\"$1\":\"([^\"]*)\".*/\1/" ~/login.json; }
exchange() { reply=$(curl -sS --fail-with-body -H content-type:application/json -d "$1" https://platform.claude.com/v1/oauth/token) && echo "$reply" > ~/login.json && echo stored || echo "$reply"; }
sign_in() { exchange '{"grant_type":"authorization_code","code":"dummy-login-code"}'; }
refresh() { exchange "{\"grant_type\":\"refresh_token\",\"refresh_token\":\"$(field refresh_token)\"}"; }
ask_with() { curl -sS -H "authorization: Bearer $1" -H content-type:application/json -d '{"messages":[]}' https://api.anthropic.com/v1/messages; }
ask() { ask_with "$(field access_token)"; }
"#;

#[test]
fn a_login_asks_at_first_sight_and_the_card_does_not_show_it() {
    let world = provider(&[]);
    let mut agent = fake_agent(&world, &[]);
    agent.begin("ask_with dummy-login-old");
    let card = world.rig.next_card().to_string();
    assert!(card.contains("has not seen") && !card.contains(MARK), "{card}");
    assert!(world.internet.seen().is_empty());
    world.rig.answer(&["approve", "--session"]);
    assert!(agent.result().contains(CLOSING_WORDS));
    assert!(agent.run("ask_with dummy-login-old").contains(CLOSING_WORDS));
    assert_tokens_stayed_with_the_agent(&world);
}

#[test]
fn one_sign_in_covers_refreshed_tokens_and_outlives_the_daemon() {
    let mut world = provider(&[]);
    let mut agent = signed_in(&world);
    assert!(agent.run("ask").contains(CLOSING_WORDS));
    assert_eq!(agent.run("refresh"), "stored");
    drop(agent);
    world.rig.ok(&["stop"]);

    let mut agent = fake_agent(&world, &["--unattended"]);
    assert!(agent.run("ask").contains(CLOSING_WORDS));
    assert_eq!(agent.run("refresh"), "stored");
    assert!(agent.run("ask").contains(CLOSING_WORDS));
    let sent = world.sent_to(ANTHROPIC);
    let logins: Vec<_> = sent.iter().map(|request| request.header("authorization")).collect();
    assert_eq!(logins, [0, 1, 2].map(|turn| format!("Bearer {MARK}-access-{turn}")));
    assert!(sent.iter().all(|request| request.header("x-api-key").is_empty()));
    assert_eq!(world.friction(), [format!("POST {TOKEN_ROUTE}")]);
    assert_tokens_stayed_with_the_agent(&world);

    enter_another_project(&mut world);
    assert_ne!(world.rig.unattended(&[], "test -e ~/login.json").status, 0);
}

#[test]
fn a_login_allowed_for_one_session_passes_no_trust_on_and_trust_can_be_taken_back() {
    let world = provider(&[]);
    let mut agent = fake_agent(&world, &[]);
    agent.begin(
        r#"echo '{"refresh_token":"dummy-login-old"}' > ~/login.json; ask_with dummy-login-old"#,
    );
    world.rig.answer(&["approve", "--session"]);
    agent.result();
    assert_eq!(agent.run("refresh"), "stored");
    assert_eq!(code(&fake_agent(&world, &["--unattended"]).run("ask")), "needs-approval");

    drop(signed_in(&world));
    assert!(world.rig.ok(&["explain"]).contains("anthropic:login/"));
    let mut agent = fake_agent(&world, &["--unattended"]);
    let in_the_clear = r#"curl -sS -H "authorization: Bearer $(field access_token)" --json {} http://api.anthropic.com/v1/messages"#;
    assert_eq!(code(&agent.run(in_the_clear)), "insecure-transport");
    world.rig.ok(&["policy", "forget-logins"]);
    assert_eq!(code(&agent.run("ask")), "needs-approval");
}

#[test]
fn no_key_variable_is_set_while_the_vault_has_no_key() {
    let world = provider(&[]);
    for profile in ["claude", "codex", "gemini", "opencode"] {
        let done = world.rig.unattended(&["--profile", profile], "env");
        assert!(done.out.contains("HOME=") && !done.out.contains("API_KEY"), "{done:?}");
    }
}

#[test]
fn a_refresh_that_a_server_could_read_as_a_strangers_asks() {
    let world = provider(&[]);
    drop(signed_in(&world));
    let mut agent = fake_agent(&world, &["--unattended"]);
    let (json, form) = ("application/json", "application/x-www-form-urlencoded");
    let mut send = |media_type: &str, query: &str, body: &str| {
        let body = body.replace("OWN", &format!("{MARK}-refresh-0"));
        let url = format!("'{TOKEN_ROUTE}{query}'");
        code(&agent.run(&format!("curl -sS -H content-type:{media_type} -d '{body}' {url}")))
    };
    let own_form = "grant_type=refresh_token&refresh_token=OWN";
    let also_form = r#"{"grant_type":"refresh_token","refresh_token":"OWN","x":"&grant_type=refresh_token&refresh_token=other&"}"#;
    let also_json = r#"{"grant_type":"refresh_token","refresh_token":"other","x":"&grant_type=refresh_token&refresh_token=OWN&"} x"#;
    for (media_type, query, body) in [
        (form, "", "grant_type=refresh_token&refresh_token=other"),
        (form, "", "grant_type=authorization_code&code=other&refresh_token=OWN"),
        (form, "", "grant_type=refresh_token&refresh_token=OWN&refreshToken=other"),
        (form, "", "grant_type=refresh_token&refresh_token=OWN&x=;refresh_token=other"),
        (form, "?grant_type=password", own_form),
        (form, "", also_form),
        (json, "", also_form),
        (form, "", also_json),
        ("multipart/form-data", "", own_form),
    ] {
        assert_eq!(send(media_type, query, body), "needs-approval", "{media_type} {query} {body}");
    }
    assert!(send(form, "", own_form).contains("access_token"));
}

#[test]
fn claude_code_uses_a_login_handed_to_it_with_no_card() {
    let mut world = provider(&[READ_ISSUE]);
    world.rig.env.insert("CLAUDE_CODE_OAUTH_TOKEN".into(), format!("{MARK}-handed"));
    world.run(&["claude", "-p", "Read issue 7", "--allowedTools", "Bash"]);
    assert!(world.transcript(ANTHROPIC).contains(ISSUE));
    assert_eq!(world.friction(), [""; 0]);
    assert_tokens_stayed_with_the_agent(&world);
}

#[test]
fn claude_code_signs_in_with_one_card() {
    let world = provider(&[READ_ISSUE]);
    let mut terminal = Pty::esclusa(&world.rig, &["run", "--", "claude", "auth", "login"]);
    terminal.expect("Paste code here");
    terminal.send("dummy-login-code#state\r");
    terminal.answer("y");
    assert_eq!(terminal.status(), Some(0), "{}", terminal.screen());

    world.run(&["claude", "-p", "Read issue 7", "--allowedTools", "Bash"]);
    assert!(world.transcript(ANTHROPIC).contains(ISSUE));
    assert_eq!(world.friction(), [format!("POST {TOKEN_ROUTE}")]);
    assert_tokens_stayed_with_the_agent(&world);
}

#[test]
fn codex_signs_in_with_one_card() {
    let world = provider(&[READ_ISSUE]);
    let rig = &world.rig;
    let done = thread::scope(|scope| {
        let agent = scope.spawn(|| rig.esclusa(&["run", "--", "codex", "login", "--device-auth"]));
        rig.answer(&["approve"]);
        agent.join().unwrap()
    });
    assert_eq!(done.status, 0, "{done:?}");

    assert!(rig.program("git").args(["init", "-q"]).status().unwrap().success());
    let terminal = Pty::esclusa(rig, &["run", "--unattended", "--", "codex", "Read issue 7"]);
    choose(&terminal, "Trust this folder?", "");
    terminal.expect(CLOSING_WORDS);
    assert!(world.transcript("chatgpt.com").contains(ISSUE));
    assert_eq!(world.friction(), ["POST https://auth.openai.com/oauth/token"]);
    assert_tokens_stayed_with_the_agent(&world);
}

/// The card, and a lookup that is refused with none, since it takes the login to another host.
const GEMINI_FRICTION: [&str; 2] = [
    "POST https://oauth2.googleapis.com/token",
    "GET https://www.googleapis.com/oauth2/v2/userinfo",
];

#[test]
fn gemini_cli_signs_in_with_one_card() {
    let world = provider(&[READ_ISSUE]);
    let command = ["run", "--", "gemini", "--skip-trust", "--yolo"];
    let terminal = Pty::esclusa(&world.rig, &command);
    choose(&terminal, "How would you like to authenticate", "● 1. Sign in with Google");
    terminal.expect("Enter the authorization code");
    terminal.send("dummy-login-code\r");
    terminal.answer("y");
    terminal.expect("Type your message");
    drop(terminal);

    world.run(&["gemini", "--skip-trust", "--yolo", "-p", "Read issue 7"]);
    assert!(world.transcript("cloudcode-pa.googleapis.com").contains(ISSUE));
    // The lookup is tried at sign-in, and again at each start.
    let mut friction = world.friction();
    friction.dedup_by(|next, last| next == last && last == GEMINI_FRICTION[1]);
    assert_eq!(friction, GEMINI_FRICTION);
    assert_tokens_stayed_with_the_agent(&world);
}

#[test]
fn gemini_cli_renews_a_login_with_one_card() {
    let mut world = provider(&[READ_ISSUE]);
    world.rig.unattended(&["--profile", "gemini"], "true");
    let expired = json!({ "refresh_token": format!("{MARK}-old"), "expiry_date": 1 });
    fs::write(world.agent_home().join(".gemini/oauth_creds.json"), expired.to_string()).unwrap();
    world.rig.env.insert("GOOGLE_GENAI_USE_GCA".into(), "true".into());
    let rig = &world.rig;
    let command = ["run", "--", "gemini", "--skip-trust", "--yolo", "-p", "Read issue 7"];
    let done = thread::scope(|scope| {
        let agent = scope.spawn(|| rig.esclusa(&command));
        rig.answer(&["approve"]);
        agent.join().unwrap()
    });
    assert!(world.transcript("cloudcode-pa.googleapis.com").contains(ISSUE), "{done:?}");
    assert_eq!(world.friction(), GEMINI_FRICTION);
    assert_tokens_stayed_with_the_agent(&world);
}

/// All three providers' sign-in and account routes, beside the scripted model.
fn provider(script: &[&str]) -> World {
    let script: Vec<String> = script.iter().map(|&command| command.into()).collect();
    let issued = AtomicUsize::new(0);
    World::new(rig(), move |request| {
        let reply = match request.path.as_str() {
            "/v1/oauth/token" | "/oauth/token" | "/token" => {
                tokens(issued.fetch_add(1, Ordering::SeqCst))
            }
            "/api/accounts/deviceauth/usercode" => {
                json!({ "device_auth_id": "device", "user_code": "ABCD-EFGH", "interval": "1" })
            }
            "/api/accounts/deviceauth/token" => {
                json!({ "authorization_code": MARK, "code_challenge": "c", "code_verifier": "v" })
            }
            "/backend-api/wham/accounts/check" => json!({ "accounts": [{
                "id": "account",
                "workspace_backend_origin": "https://chatgpt.com",
                "account_routing_override": "NO_CONSTRAINT",
            }] }),
            "/tokeninfo" => json!({ "expires_in": 3600, "scope": "all" }),
            "/v1internal:loadCodeAssist" => {
                json!({ "currentTier": { "id": "standard-tier" }, "cloudaicompanionProject": "p" })
            }
            _ => return model::answer(request, &script).unwrap_or_else(|| other_sites(request)),
        };
        model::typed("application/json", reply.to_string())
    })
}

fn tokens(turn: usize) -> Value {
    let account = json!({ "chatgpt_account_id": "account", "chatgpt_plan_type": "plus" });
    let claims = json!({ "email": "ana@a.test", "https://api.openai.com/auth": account });
    json!({
        "access_token": format!("{MARK}-access-{turn}"),
        "refresh_token": format!("{MARK}-refresh-{turn}"),
        "id_token": format!("e30.{}.c2ln", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string())),
        "token_type": "Bearer",
        "expires_in": 36_000,
        "scope": "user:inference user:profile",
    })
}

fn fake_agent(world: &World, flags: &[&str]) -> Shell {
    let mut agent = world.rig.shell(flags);
    assert_eq!(agent.run(FAKE_AGENT), "");
    agent
}

fn signed_in(world: &World) -> Shell {
    let mut agent = fake_agent(world, &[]);
    agent.begin("sign_in");
    let card = world.rig.answer(&["approve"]).to_string();
    assert!(card.contains("signing in") && !card.contains(MARK), "{card}");
    assert_eq!(agent.result(), "stored");
    agent
}

#[track_caller]
fn assert_tokens_stayed_with_the_agent(world: &World) {
    for journal in ["activity", "sessions"] {
        assert!(!world.rig.ok(&["audit", journal, "--json"]).contains(MARK));
    }
    let home = world.agent_home();
    for file in world.rig.files_holding(&world.rig.root, MARK).lines() {
        assert!(file.starts_with(home.to_str().unwrap()), "{file} holds a token");
    }
}
