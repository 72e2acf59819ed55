//! Whatever an argument holds, it arrives as that text or not at all.

use serde_json::{Value, json};

use crate::{support::outside, world::*};

const PIECES: &[&str] = &[
    "a",
    "Z9",
    " ",
    "'",
    "\"",
    "`touch marker`",
    "$(touch marker)",
    "; touch marker",
    "| tee marker",
    "> marker",
    "&",
    "$HOME",
    "${x}",
    "*",
    "?",
    "~",
    "!",
    "#",
    "=",
    "%",
    "%2e",
    "%2F",
    "..",
    ".",
    "/",
    "\\",
    "\n",
    "\r\n",
    "\t",
    "\0",
    "-",
    "--",
    "@",
    "+",
    "{text}",
    "{",
    "}",
    "[a-z]",
    "\",\"admin\":\"",
    "&admin=1",
    "é",
    "\u{a0}",
    "\u{2028}",
    "😀",
];

fn texts(count: usize) -> impl Iterator<Item = String> {
    let mut random = fastrand::Rng::with_seed(6);
    let mixed = std::iter::repeat_with(move || {
        (0..random.usize(2..6)).map(|_| PIECES[random.usize(..PIECES.len())]).collect()
    });
    PIECES
        .iter()
        .map(|piece| format!("x{piece}"))
        .chain(PIECES.iter().map(|it| (*it).into()))
        .chain(mixed.take(count))
}

fn decoded(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8().unwrap().into_owned()
}

#[test]
fn an_argument_stays_data_in_a_url_json_a_form_and_a_header() {
    let world = World::new(confined(), "");
    let action = |name, request: &str| {
        let request = request.replace("URL", &world.mock.url("a.test", "/ok"));
        format!(
            "[action.{name}]\nclass = 'private-read'\nparams.text = 'text'\nhttp = {{ {request} }}\n"
        )
    };
    world.apply(&[
        action("path", "method = 'GET', url = 'URL/items/{text}/end'"),
        action("header", "method = 'GET', url = 'URL/items', headers = { x-note = '<{text}>' }"),
        action("json", "method = 'POST', url = 'URL?q={text}&last=1', json = { alone = '{text}', list = ['<{text}>'] }"),
        action("form", "method = 'POST', url = 'URL', form = { note = '{text}' }"),
    ].concat());
    let (mut client, mut sent) = (world.client(), [0; 4]);
    for given in texts(100) {
        for (index, tool) in ["path", "header", "json", "form"].into_iter().enumerate() {
            let done = client.call(tool, json!({ "text": given }));
            if done["status"] != 200 {
                assert!(
                    index < 2 && done["code"] == "invalid-arguments",
                    "{tool} {given:?}: {done}"
                );
                continue;
            }
            sent[index] += 1;
            let seen = world.mock.seen().pop().unwrap();
            let between = |text: &str, start, end| {
                text.strip_prefix(start).unwrap().strip_suffix(end).unwrap().to_owned()
            };
            let arrived = match tool {
                "path" => {
                    assert!(given.split(['/', '\\']).all(|part| part != ".."), "{given:?}");
                    between(&seen.path, "/ok/items/", "/end")
                }
                "header" => {
                    assert_eq!(seen.headers["x-note"].as_bytes(), format!("<{given}>").as_bytes());
                    continue;
                }
                "json" => {
                    let body: Value = serde_json::from_slice(&seen.body).unwrap();
                    assert_eq!(body, json!({ "alone": given, "list": [format!("<{given}>")] }));
                    between(&seen.path, "/ok?q=", "&last=1")
                }
                _ => between(str::from_utf8(&seen.body).unwrap(), "note=", "").replace('+', " "),
            };
            assert!(!arrived.contains(['/', '?', '&', '#', '=', ';']), "{arrived}");
            assert_eq!(decoded(&arrived), given, "{tool}");
        }
    }
    assert!(sent.iter().all(|count| *count > 120), "{sent:?}");
    assert_eq!(world.mock.seen().len(), sent.iter().sum::<usize>());
    assert_eq!(client.call("path", json!({ "text": "../other" }))["code"], "invalid-arguments");
    assert_eq!(
        client.call("json", json!({ "text": "x".repeat(4097) }))["code"],
        "invalid-arguments"
    );
}

#[test]
fn an_argument_stays_one_word_in_a_real_shell() {
    let world = World::new(confined(), "");
    let host = world.host();
    outside(
        &world.rig,
        &format!(r#"cd {}; echo 'printf "<%s>" "$@"; cat' > show"#, host.home.display()),
    );
    world.apply(&format!(
        "{}[action.show]\nclass = 'private-read'\nparams = {{ text = 'text', input = 'text' }}
        ssh = {{ host = 'app', command = \"sh show {{text}} --note={{text}} 'a {{text}} b'\", stdin = '{{input}}' }}
        [action.fail]\nclass = 'private-read'\nssh = {{ host = 'app', command = 'ls missing' }}",
        host.pinned("app")
    ));
    let (mut client, mut ran) = (world.client(), 0);
    for given in texts(80) {
        let done = client.call("show", json!({ "text": given, "input": given }));
        if given.starts_with(['-', '+', '@']) || given.contains(['\\', '\n', '\t', '\0']) {
            assert_eq!(done["code"], "invalid-arguments", "{given:?}");
        } else {
            assert_eq!(
                done["output"],
                format!("<{given}><--note={given}><a {given} b>{given}"),
                "{done}"
            );
            ran += 1;
        }
    }
    assert!(ran > 100 && host.commands() == ran && host.file("marker").is_none(), "{ran}");
    assert_eq!(
        client.call("show", json!({ "text": "x", "input": "a\\b\nc" }))["output"],
        "<x><--note=x><a x b>a\\b\nc"
    );
    let failed = world.rig.esclusa(&["do", "fail"]);
    assert!(
        failed.status == 1 && failed.err.contains("missing") && failed.err.contains("status 2"),
        "{failed:?}"
    );
}
