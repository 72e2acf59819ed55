use esclusa_testkit::{PASSPHRASE, Pty};
use serde_json::json;

use crate::*;

pub const QUESTION: &str = "Import these?";

fn with_two_tokens() -> Rig {
    let mut rig = rig();
    set(&mut rig, &[("A_TOKEN", &token(1)), ("B_TOKEN", &token(2))]);
    rig
}

/// A shell script at a person's terminal, after the passphrase. `$0` is esclusa.
pub fn at_keyboard(rig: &mut Rig, script: &str) -> Pty {
    rig.ok(&["init"]);
    let file = rig.env.remove("ESCLUSA_PASSPHRASE_FILE").unwrap();
    let script = format!("\"$0\" unlock; {script}; echo all done; sleep 600");
    let pty = Pty::start(rig, &["sh", "-c", &script, rig.binary.to_str().unwrap()]);
    set(rig, &[("ESCLUSA_PASSPHRASE_FILE", &file)]);
    reply(&pty, "passphrase", PASSPHRASE);
    pty
}

pub fn reply(pty: &Pty, prompt: &str, answer: &str) {
    pty.expect(prompt);
    pty.send(&format!("{answer}\r"));
}

#[test]
fn a_dry_run_or_a_run_with_nobody_to_ask_changes_nothing() {
    let rig = with_two_tokens();
    assert!(import(&rig, &["--dry-run"]).out.contains("from environment: A_TOKEN"));
    let done = rig.feed(&["import"], "y\n");
    assert!(done.status == 1 && done.err.contains("--yes"), "{done:?}");
    assert!(!rig.state.exists());
}

#[test]
fn findings_are_left_out_by_name_and_a_misspelt_name_stops_it() {
    let mut rig = with_two_tokens();
    set(&mut rig, &[("GH_TOKEN", &github_token(3)), ("GITHUB_TOKEN", &github_token(4))]);
    assert_eq!(import(&rig, &["--yes", "--skip", "a-tokn"]).status, 2);
    import(&rig, &["--yes", "--only", "b-token"]);
    assert_eq!(secrets(&rig), ["b-token"]);
    import(&rig, &["--yes", "--skip", "a-token,github"]);
    assert_eq!(secrets(&rig), ["b-token", "github-token"]);
}

#[test]
fn a_file_edited_while_the_question_waits_is_not_overwritten() {
    let rig = rig();
    let text = json!({ "mcpServers": { "a": { "env": { "A_TOKEN": token(1) } } } }).to_string();
    write(rig.work.join(".mcp.json"), &text);
    let mut pty = Pty::esclusa(&rig, &["import"]);
    pty.expect(QUESTION);
    write(rig.work.join(".mcp.json"), format!("{text}\n// mine"));
    pty.send("y\r");
    pty.expect("has changed meanwhile");
    assert_eq!(pty.status(), Some(1));
    assert!(read(rig.work.join(".mcp.json")).ends_with("// mine"));
}

#[test]
fn the_first_run_offers_it_and_the_agent_starts_with_what_was_picked() {
    let mut rig = rig();
    set(&mut rig, &[("NOTION_TOKEN", &token(1)), ("B_TOKEN", &token(2))]);
    let pty = at_keyboard(&mut rig, r#""$0" run -- printenv NOTION_TOKEN"#);
    for (prompt, answer) in [(QUESTION, "p"), ("Take notion?", "y"), ("Take b-token?", "")] {
        reply(&pty, prompt, answer);
    }
    let screen = pty.expect("all done");
    assert!(screen.contains("Placeholder") && !screen.contains(MARK), "{screen}");
    assert_eq!(secrets(&rig), ["notion"]);
}

#[test]
fn a_no_stands_and_only_a_new_projects_own_tokens_are_offered_again() {
    let mut rig = with_two_tokens();
    write(rig.root.join("empty/README"), "");
    write(rig.root.join("next/.env"), format!("C_TOKEN={}", token(3)));
    let script = r#"for at in work work empty next next; do cd ../$at; "$0" run -- true; done"#;
    let pty = at_keyboard(&mut rig, script);
    reply(&pty, QUESTION, "n");
    reply(&pty, "C_TOKEN", "n");
    let screen = pty.expect("all done");
    assert_eq!((screen.matches(QUESTION).count(), screen.matches("A_TOKEN").count()), (2, 1));
    assert_eq!(secrets(&rig), [""; 0]);
}

#[test]
fn unattended_and_scripted_runs_neither_ask_nor_use_up_the_offer() {
    let mut rig = with_two_tokens();
    let script = r#""$0" run --unattended -- true; "$0" run -- true </dev/null
        ESCLUSA_PASSPHRASE_FILE=../passphrase "$0" run -- true; echo quiet; "$0" run -- true"#;
    let screen = at_keyboard(&mut rig, script).expect(QUESTION);
    assert!(screen.contains("passphrase: \nquiet\n"), "{screen}");
}

#[test]
fn a_run_says_nothing_if_nothing_is_found_and_starts_if_the_offer_fails() {
    let mut rig = rig();
    write(rig.root.join("next/README"), "");
    let script = r#""$0" run -- echo first; cd ../next
        rm -r ../state/import; touch ../state/import; "$0" run -- echo second"#;
    let screen = at_keyboard(&mut rig, script).expect("all done");
    assert!(screen.contains("passphrase: \nfirst\nesclusa: cannot make"), "{screen}");
    assert!(screen.contains("\nsecond\n"), "{screen}");
}
