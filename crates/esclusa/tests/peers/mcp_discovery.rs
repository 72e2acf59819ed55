//! What `esclusa mcp login` makes of a server's metadata, which is a stranger's word.

use std::sync::Arc;

use esclusa_testkit::{Done, Mock, Rig, full};
use http::Response;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{internet::Internet, login::Login, support::user_with};

const SERVER: &str = "[mcp.notes]\nurl = 'https://notes.test/team/mcp'\n";
const RESOURCE: &str = "notes.test/.well-known/oauth-protected-resource";
const PROVIDER: &str = "login.test/one/.well-known/openid-configuration";

struct Sites {
    rig: Rig,
    internet: Internet,
    /// Each page by its host and path, and the 401's header as `challenge`.
    pages: Arc<Mutex<Value>>,
}

/// Each lies in the last place that is tried.
fn usual() -> Value {
    json!({
        "challenge": "Bearer",
        RESOURCE: {
            "resource": "https://notes.test",
            "authorization_servers": ["https://login.test/one"],
            "scopes_supported": ["read", "write"],
        },
        PROVIDER: {
            "issuer": "https://login.test/one",
            "authorization_endpoint": "https://login.test/authorize",
            "token_endpoint": "https://login.test/token",
            "registration_endpoint": "https://login.test/register",
            "code_challenge_methods_supported": ["S256"],
            "authorization_response_iss_parameter_supported": true,
            "scopes_supported": ["offline_access"],
        },
        "login.test/register": { "client_id": "a\"]b" },
    })
}

impl Sites {
    fn new(policy: &str) -> Self {
        let (rig, pages) = (user_with(&[]), Arc::new(Mutex::new(usual())));
        let served = pages.clone();
        let internet = Internet::new(move |seen| {
            let mut pages = served.lock();
            let (reply, page) =
                (Response::builder(), pages[format!("{}{}", seen.host, seen.path)].clone());
            // What a test wants changed once the provider has been read.
            if page["issuer"].is_string() && pages["then"].is_object() {
                *pages = pages["then"].take();
            }
            let reply = match page {
                Value::Null if seen.method == "POST" => reply
                    .status(401)
                    .header("www-authenticate", pages["challenge"].as_str().unwrap()),
                Value::Null => reply.status(404),
                _ => reply,
            };
            reply.body(full(page.to_string())).unwrap()
        });
        internet.set_up(&rig, &[], policy);
        Self { rig, internet, pages }
    }

    fn offer(&self) -> Done {
        self.rig.esclusa(&["mcp", "login", "notes"])
    }

    /// With one field of the usual pages changed.
    #[track_caller]
    fn refuses(&self, page: &str, key: &str, value: Value, why: &str) {
        let mut pages = usual();
        pages[page][key] = value;
        *self.pages.lock() = pages;
        let done = self.offer();
        assert!(done.err.contains(why) && done.out.is_empty(), "{key}: {done:?}");
    }
}

#[test]
fn metadata_is_sought_in_the_order_of_the_specification() {
    let sites = Sites::new(SERVER);
    let shown = sites.offer().out;
    let paths = [
        "/team/mcp",
        "/.well-known/oauth-protected-resource/team/mcp",
        "/.well-known/oauth-protected-resource",
        "/.well-known/oauth-authorization-server/one",
        "/.well-known/openid-configuration/one",
        "/one/.well-known/openid-configuration",
    ];
    assert_eq!(sites.internet.sites.paths(), paths);
    let scopes = r#"scopes = ["read", "write", "offline_access"]"#;
    for line in [scopes, r#"resource = "https://notes.test""#, "require_issuer = true"] {
        assert!(shown.contains(line), "{shown}");
    }
}

#[test]
fn the_challenge_names_the_metadata_and_narrows_the_scopes() {
    let sites = Sites::new(SERVER);
    let mut pages = usual();
    pages["notes.test/a,b"] = pages[RESOURCE].take();
    pages["challenge"] =
        r#"Basic scope="x", bearer Scope=read, resource_metadata="https://notes.test/a,b""#.into();
    *sites.pages.lock() = pages;
    let done = sites.offer();
    assert!(done.out.contains(r#"scopes = ["read", "offline_access"]"#), "{done:?}");
}

#[test]
fn metadata_about_another_resource_or_issuer_or_without_pkce_is_refused() {
    let sites = Sites::new(SERVER);
    for other in ["https://mail.test", "https://notes.test/te", "https://notes.test:8443"] {
        sites.refuses(RESOURCE, "resource", other.into(), "the metadata is about");
    }
    sites.refuses(RESOURCE, "authorization_servers", json!([]), "no authorisation server");
    sites.refuses(RESOURCE, "scopes_supported", json!(["a\u{1b}[2J"]), "not plain text");
    sites.refuses(PROVIDER, "issuer", "https://login.test/two".into(), "about the issuer");
    for methods in [Value::Null, json!(["plain"])] {
        sites.refuses(PROVIDER, "code_challenge_methods_supported", methods, "PKCE");
    }
    sites.refuses(PROVIDER, "registration_endpoint", Value::Null, "--client-id");
}

#[test]
fn no_answer_leads_to_plain_http_or_to_an_address_that_the_policy_has_not_named() {
    let (sites, private) = (Sites::new(SERVER), Mock::ok());
    let unnamed = ["127.0.0.1", "localhost", "0x7f.1", "[::ffff:127.0.0.1]"]
        .map(|host| (private.url(host, "/"), "the policy does not name"));
    let unfit = ["http://login.test/", "https://notes.test@login.test/"]
        .map(|url| (url.to_owned(), "not a plain https"));
    for (url, why) in unnamed.into_iter().chain(unfit) {
        for key in ["authorization_endpoint", "token_endpoint", "registration_endpoint"] {
            sites.refuses(PROVIDER, key, url.clone().into(), why);
        }
        sites.refuses(RESOURCE, "authorization_servers", json!([url]), why);
        sites.pages.lock()["challenge"] = format!("Bearer resource_metadata=\"{url}\"").into();
        assert!(sites.offer().err.contains(why), "{url}");
    }
    assert_eq!(private.connections(), 0);

    let named = Sites::new(&format!("private = ['127.0.0.1:{}']\n{SERVER}", private.port));
    named.pages.lock()[PROVIDER]["token_endpoint"] = private.url("127.0.0.1", "/").into();
    assert!(named.offer().out.contains("token_url = \"https://127.0.0.1:"));
}

#[test]
fn a_yes_does_not_cover_answers_that_changed_or_a_failed_registration() {
    let sites = Sites::new(SERVER);
    let before = sites.rig.ok(&["policy", "show"]);
    let mut changed = usual();
    changed[PROVIDER]["token_endpoint"] = "https://other.test/token".into();
    sites.pages.lock()["then"] = changed;
    let agree = || Login::of(&sites.rig, &["mcp", "login", "notes", "--yes"]).ends(false);
    assert!(agree().contains("changed meanwhile"));
    sites.pages.lock()["login.test/register"] = json!({ "error": "invalid_redirect_uri" });
    assert!(agree().contains("(invalid_redirect_uri)"));
    assert_eq!(sites.rig.ok(&["policy", "show"]), before);
}

#[test]
fn a_service_at_the_servers_host_takes_the_credential_unless_it_has_other_hosts() {
    let service = |hosts| format!("[service.own]\r\nhosts = [{hosts}]\r\n{SERVER}");
    let wide = Sites::new(&service("'notes.test', 'b.test'"));
    assert!(wide.offer().err.contains("every host of the service own"));

    let sites = Sites::new(&service("'notes.test'"));
    Login::of(&sites.rig, &["mcp", "login", "notes", "--yes"])
        .shows("https://login.test/authorize");
    let policy: toml::Table = sites.rig.ok(&["policy", "show"]).parse().unwrap();
    assert_eq!(policy["service"]["own"]["credential"].as_str(), Some("notes"));
    assert_eq!(policy["credential"]["notes"]["client_id"].as_str(), Some("a\"]b"));
}

#[test]
fn a_server_that_has_no_login_to_offer_says_what_to_do() {
    let cases = [
        ("[mcp.notes]\ncommand = ['true']\n".to_owned(), "with a `url`"),
        (SERVER.replace("https", "http"), "not a plain https"),
        (format!("{SERVER}credential = 'a'\n[credential.a]\nkind = 'bearer'\n"), "secret add a"),
    ];
    for (policy, why) in cases {
        let sites = Sites::new(&policy);
        let done = sites.offer();
        assert!(done.status != 0 && done.err.contains(why), "{done:?}");
        assert_eq!(sites.internet.sites.connections(), 0);
    }
}
