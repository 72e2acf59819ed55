//! A seeded property: whatever a service echoes, no kind of credential shows anywhere.

use std::sync::{Arc, Mutex};

use base64::{Engine, prelude::BASE64_STANDARD};
use esclusa_testkit::{Mock, Rig, Seen, full, reply};
use http::Response;
use serde_json::json;

use crate::{support::user_with, websocket};

const ROUNDS: usize = 8;
const SIGNED: &str = "--aws-sigv4 aws:amz:eu-west-1:test -u $KEY:dummy";
/// The credential's table, and how curl sends its placeholder.
const KINDS: [(&str, &str, &str); 12] = [
    ("kind = 'bearer'", "", ""),
    ("kind = 'basic'\nuser = 'ana'", "", ""),
    ("kind = 'header'\nname = 'x-own'", "", ""),
    ("kind = 'query'\nname = 'k'", "", ""),
    ("kind = 'path'\npath = '/k{secret}'", "/k$KEY", ""),
    ("kind = 'form'\nname = 'k'", "", "-d k=$KEY"),
    ("kind = 'form'\nname = 'k'", "", r#"--json "{\"k\":\"$KEY\"}""#),
    ("kind = 'bearer'\ncommand = ['cat', '~/NAME']", "", ""),
    ("kind = 'aws'\nservices = 'test'", "", SIGNED),
    (
        "kind = 'oauth2'\ngrant = 'client-credentials'\nclient_id = 'c'\ntoken_url = 'ISSUER'",
        "",
        "",
    ),
    ("kind = 'oauth2'\ngrant = 'refresh-token'\nclient_id = 'c'\ntoken_url = 'ISSUER'", "", ""),
    ("kind = 'github-app'\napp_id = 1\ninstallation_id = 2\napi = 'ISSUER'", "", ""),
];

/// Letters and digits, which no escape changes, between characters that each escape does.
fn secret(random: &mut fastrand::Rng, cores: &Mutex<Vec<String>>) -> String {
    let core: String = (0..random.usize(16..40)).map(|_| random.alphanumeric()).collect();
    let mut awkward =
        || (0..4).flat_map(|_| random.choice(*b"/+=&%\\<?#~:")).map(char::from).collect::<String>();
    cores.lock().unwrap().push(core.clone());
    format!("s{}{core}{}s", awkward(), awkward())
}

fn whole(seen: &Seen) -> String {
    let headers =
        seen.headers.keys().map(|name| format!("{name}: {}\n", seen.header(name.as_str())));
    format!("{}\n{}{}", seen.path, headers.collect::<String>(), String::from_utf8_lossy(&seen.body))
}

/// Sends the whole request back in a seeded encoding, and its path in a header.
fn echo(seed: u64) -> Mock {
    let random = Mutex::new(fastrand::Rng::with_seed(seed));
    Mock::answering(move |seen| {
        let (text, mut random) = (whole(seen), random.lock().unwrap());

        let body = match random.u8(..4) {
            0 => text,
            1 => json!({ "error": text }).to_string(),
            2 => BASE64_STANDARD.encode(text),
            _ => hex::encode(text),
        };
        let status = random.choice([200, 302, 400, 500]).unwrap();
        Response::builder().status(status).header("location", &seen.path).body(full(body)).unwrap()
    })
}

/// Each client's first call is refused, in words that quote it.
fn issuer(cores: Arc<Mutex<Vec<String>>>) -> Mock {
    let state = Mutex::new((fastrand::Rng::with_seed(1), Vec::new()));
    Mock::answering(move |seen| {
        let (random, met) = &mut *state.lock().unwrap();
        cores
            .lock()
            .unwrap()
            .extend(seen.header("authorization").split('.').nth(2).map(Into::into));
        if !met.contains(&seen.path) {
            met.push(seen.path.clone());
            return reply(json!({ "error": whole(seen), "message": whole(seen) }).to_string());
        }
        let [token, refresh] = [(); 2].map(|()| secret(random, &cores));
        let expiry = "2999-01-01T00:00:00Z";
        let issued = json!({ "access_token": token, "token": token, "refresh_token": refresh, "expires_at": expiry });
        reply(issued.to_string())
    })
}

fn store(
    rig: &Rig,
    name: &str,
    table: &str,
    random: &mut fastrand::Rng,
    cores: &Mutex<Vec<String>>,
) {
    let mut value = secret(random, cores);
    if table.contains("command") {
        return std::fs::write(rig.home.join(name), value).unwrap();
    } else if table.contains("aws") {
        value = format!("ASIAOFTHETEST:{value}:{}", secret(random, cores));
    } else if table.contains("github") {
        value = String::from_utf8(rig.program("openssl").arg("genrsa").output().unwrap().stdout)
            .unwrap();
        cores.lock().unwrap().extend(value.lines().nth(5).map(Into::into));
    }
    assert_eq!(rig.feed(&["secret", "add", name], &value).status, 0);
}

fn assert_clean(text: &str, cores: &[String]) {
    for core in cores {
        let shifted = |by| BASE64_STANDARD.encode(&core[by..by + 12]);
        for form in [core.clone(), hex::encode(core), shifted(0), shifted(1), shifted(2)] {
            assert!(!text.contains(&form), "{form}, of {core}, is in:\n{text}");
        }
    }
}

#[test]
fn no_secret_of_any_kind_reaches_a_reply_error_card_or_record() {
    let (rig, cores) = (user_with(&["python3.13", "openssl"]), Arc::<Mutex<Vec<_>>>::default());
    let (mut random, issuer, socket) =
        (fastrand::Rng::with_seed(14), issuer(cores.clone()), websocket::echo());
    let mocks: Vec<Mock> = (0..KINDS.len() as u64).map(echo).collect();
    let tables = KINDS.iter().map(|kind| kind.0).chain(["kind = 'websocket'\nname = 'k'"]);
    let mut policy = String::new();
    for (index, (table, mock)) in tables.zip(mocks.iter().chain([&socket])).enumerate() {
        let name = format!("k{index}");
        let table = table
            .replace("NAME", &name)
            .replace("ISSUER", &issuer.url("b.test", &format!("/{name}")));
        store(&rig, &name, &table, &mut random, &cores);
        policy += &format!(
            "[credential.{name}]\n{table}\nenv = '{name}'\n[service.{name}]\nhosts = ['a.test:{}']\ncredential = '{name}'
             routes = [{{ match = '* /read', class = 'private-read' }}, {{ match = '* /*/read', class = 'private-read' }}]\n",
            mock.port
        );
    }
    rig.apply(&policy);

    let (mut shell, mut shown) = (rig.shell(&[]), String::new());
    for (index, ((table, prefix, flags), mock)) in KINDS.iter().zip(&mocks).enumerate() {
        let call = |path| {
            format!(
                "KEY=$k{index}; curl -sSi {flags} {}",
                mock.url("a.test", &format!("{prefix}/{path}"))
            )
        };
        esclusa_testkit::wait_for(table, || {
            shown += &shell.run(&call("read"));
            (mock.seen().len() >= ROUNDS).then_some(())
        });
        shell.begin(&call("unknown"));
        shown += &rig.answer(&["approve"]).to_string();
        shown += &shell.result();
        let sent = |core: &String| {
            let seen = &mock.seen()[0];
            let basic =
                BASE64_STANDARD.decode(seen.header("authorization").trim_start_matches("Basic "));
            (whole(seen) + &String::from_utf8_lossy(&basic.unwrap_or_default())).contains(core)
        };
        assert!(cores.lock().unwrap().iter().any(sent), "{table} sent no secret");
    }
    let client = websocket::client(&rig, &format!("wss://a.test:{}/read", socket.port));
    let echoed = shell.run(&format!(r#"{client} "{{\"k\":\"$k{}\"}}""#, KINDS.len()));
    assert!(echoed.contains(r#"{"k":"****"#), "{echoed}");
    assert_eq!(
        shown.matches("secret-unavailable").count().min(3),
        3,
        "each issuer's refusal was met"
    );

    shown += &(echoed + &shell.run("env; cat /run/esclusa/* 2>/dev/null"));
    for command in
        [&["audit", "activity", "--json"][..], &["audit", "sessions", "--json"], &["explain"]]
    {
        shown += &rig.ok(command);
    }
    let cores = cores.lock().unwrap();
    assert_clean(&shown, &cores);
    cores.iter().for_each(|core| assert_eq!(rig.files_holding(&rig.state, core), ""));
}
