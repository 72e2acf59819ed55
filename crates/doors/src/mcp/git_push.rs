//! The `git_push` tool: stock Git in a sandbox of its own, whose push is reviewed like any other.

use std::sync::Arc;

use esclusa_broker::Session;
use esclusa_gate::policy::Job;
use esclusa_protocol::{Refusal, inside::Done};
use serde_json::Value;
use tokio::io::AsyncReadExt;

use super::{requests::LONGEST_TEXT, tools::GIT_PUSH};

/// It reads three values from the workspace's repository, and pushes from an empty one that
/// borrows its objects. So no hook runs, and nothing that its config names.
const SCRIPT: &str = r#"
push() {
  export GIT_NO_LAZY_FETCH=1 GIT_TERMINAL_PROMPT=0 GIT_ALLOW_PROTOCOL=none GIT_PAGER=cat
  git() { command git -c core.fsmonitor=false -c core.hooksPath=/dev/null "$@"; }
  cd -- "$1" && folder=$(git rev-parse --path-format=absolute --git-common-dir) || return
  id=$(git rev-parse --verify --end-of-options "$3^{commit}") || return
  url=$(git config --get "remote.$2.pushurl" || git config --get "remote.$2.url" || printf %s "$2")
  case $url in *:*) ;; *) echo "$2 is not a remote's name, or an HTTPS or SSH URL"; return 2 ;; esac
  branch=${4:-$(git rev-parse --verify --abbrev-ref --end-of-options "$3")}
  case $branch in "" | HEAD) echo 'this commit is on no branch; give `branch`'; return 2 ;; esac
  git init -q --bare --template= --object-format="$(git rev-parse --show-object-format)" /tmp/push || return
  [ ! -f "$folder/shallow" ] || cp "$folder/shallow" /tmp/push
  export GIT_OBJECT_DIRECTORY="$folder/objects" GIT_ALLOW_PROTOCOL=https:http:ssh
  cd /tmp/push && git push -- "$url" "$5$id:refs/heads/$branch"
}
push "$@" </dev/null 2>&1
echo $?
"#;

pub async fn push(session: &Arc<Session>, arguments: &Value) -> Result<Done, Refusal> {
    let text = |key: &str, usual| arguments[key].as_str().unwrap_or(usual);
    let force = if arguments["force"] == true { "+" } else { "" };
    let words = [
        "sh",
        "-c",
        SCRIPT,
        "git_push",
        text("directory", "."),
        text("remote", "origin"),
        text("source", "HEAD"),
        text("branch", ""),
        force,
    ];
    let job =
        Job { command: words.map(str::to_owned).into(), in_workspace: true, ..Job::default() };
    let (mut helper, socket) = match session.start_helper(GIT_PUSH, job).await {
        Ok(started) => started,
        Err(why) => return Err(session.refuse("MCP", "mcp:git_push".into(), why).await),
    };
    let mut printed = Vec::new();
    // What was read before an error stays, and the missing status says the rest.
    let _ = socket.take(LONGEST_TEXT as u64).read_to_end(&mut printed).await;
    let printed = session.redact(String::from_utf8_lossy(&printed).into_owned());
    let (output, status) = printed.trim_end().rsplit_once('\n').unwrap_or(("", printed.trim()));
    let (status, errors) = (status.parse().ok(), session.redact(helper.last_words().await));
    Ok(Done {
        status,
        succeeded: status == Some(0),
        output: output.into(),
        errors,
        ..Done::default()
    })
}
