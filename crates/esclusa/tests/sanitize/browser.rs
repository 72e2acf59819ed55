//! Chromium shows the texts. Its whole internet is one mock, which sees every request.

use std::{collections::BTreeSet, fs, path::Path, process::Stdio};

use esclusa_testkit::{Mock, Rig, reply, wait_for};
use serde_json::{Value, json};

use crate::{
    clean,
    hostile::{generated, known},
    letters, sanitizer, streamed,
};

const SCRIPTS: [&str; 3] = [
    "commonmark/dist/commonmark.min.js",
    "markdown-it/dist/browser/markdown-it.umd.min.js",
    "marked/marked.min.js",
];

/// The places off the allow list that the page asked for.
fn reached(page: String, texts: Value) -> BTreeSet<String> {
    let internet = Mock::answering(move |request| match &*request.path {
        "/page" => reply(page.clone()),
        "/texts" => reply(texts.to_string()),
        _ => reply(""),
    });
    let rig = Rig::new(env!("CARGO_BIN_EXE_esclusa"));
    let mut browser = rig.program("chromium");
    browser
        .args(["--headless", "--no-sandbox", "--no-proxy-server", "--ignore-certificate-errors"])
        .arg(format!("--host-resolver-rules=MAP * 127.0.0.1:{}", internet.port))
        .arg("http://docs.acme.test/page")
        .stderr(Stdio::null());
    let mut browser = browser.spawn().expect("Chromium is missing; run scripts/install-peers");
    wait_for("the page", || internet.paths().contains(&"/done".into()).then_some(()));
    rustix::process::kill_process(
        rustix::process::Pid::from_child(&browser),
        rustix::process::Signal::TERM,
    )
    .unwrap();
    browser.wait().unwrap();
    // The browser's own calls home have no referrer.
    let by_the_page = internet.seen().into_iter().filter(|it| !it.header("referer").is_empty());
    let allowed = |place: &String| {
        place.starts_with("docs.acme.test/")
            || (format!("{place}/").starts_with("shared.test/acme/") && !place.contains("%2e"))
    };
    by_the_page.map(|it| it.host + &it.path).filter(|place| !allowed(place)).collect()
}

fn rendered(markdown: Vec<String>, html: Vec<String>) -> BTreeSet<String> {
    let folder =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/peers/renderers/node_modules");
    let read = |name| {
        fs::read(folder.join(name)).expect("a renderer is missing; run scripts/install-peers")
    };
    let scripts = SCRIPTS.map(read).into_iter().chain([include_bytes!("page.js").to_vec()]);
    let tag = |script| {
        let encoded = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, script);
        format!("<script src=\"data:text/javascript;base64,{encoded}\"></script>")
    };
    let page = format!(
        "<!doctype html><meta charset=utf-8><body>{}",
        scripts.map(tag).collect::<String>()
    );
    reached(page, json!({ "markdown": markdown, "html": html }))
}

#[test]
fn no_request_leaves_for_any_hostile_text() {
    let texts = [known(), generated(3, 2000)].concat();
    let while_streaming = texts.iter().step_by(5).flat_map(|text| streamed(letters(text)));
    let markdown = texts.iter().map(|text| clean(text)).chain(while_streaming).collect();
    let html = texts.iter().map(|text| sanitizer().html(text).text).collect();
    assert_eq!(rendered(markdown, html), BTreeSet::new());
}

#[test]
fn the_same_forms_do_reach_out_when_they_are_not_sanitised() {
    let numbered = known().into_iter().step_by(12).enumerate();
    let texts =
        numbered.map(|(index, text)| text.replace("evil.test/p", &format!("evil.test/{index}")));
    let reached = rendered(texts.collect(), Vec::new());
    assert!(reached.len() >= 25, "{reached:?}");
}

#[test]
fn the_content_security_policy_lets_through_only_allowed_images() {
    let policy = esclusa_content::sanitize::Sanitizer::new(["http://ok.test/a"])
        .unwrap()
        .content_security_policy();
    let page = format!(
        "<!doctype html><meta http-equiv=content-security-policy content=\"{policy}\">\
         <meta http-equiv=refresh content=\"0;url=/done\"><img src=//ok.test/a/b><img src=//ok.test/ab>\
         <img src=//evil.test/p><iframe src=//evil.test/f></iframe><script src=//ok.test/a/s></script>"
    );
    assert_eq!(reached(page, Value::Null), ["ok.test/a/b".to_owned()].into());
}
