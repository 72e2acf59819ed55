//! The packs for GitLab and Gitea.

use esclusa_gate::Policy;

use crate::support::{FORM, JSON, check, judge, request};

fn policy() -> Policy {
    Policy::parse(
        "[service.gl]\npack = 'gitlab'\nhosts = ['l.test']
        [service.gt]\npack = 'gitea'\nhosts = ['t.test']",
    )
    .unwrap()
}

fn gitlab(headers: &str, cases: &str) {
    check(&policy(), headers, &cases.replace(" P/", " l.test/api/v4/projects/Acme%2FWidget/"));
}

fn gitea(headers: &str, cases: &str) {
    check(&policy(), headers, &cases.replace(" R/", " t.test/api/v1/repos/Acme/Widget/"));
}

#[test]
fn gitlab_reads_pass_unless_the_reply_is_a_secret() {
    gitlab(
        "",
        "GET l.test/api/v4/projects/7/issues => allowed private-read gl:api/v4/projects/7/issues
        GET P/variables => unknown
        GET P/variables.json => unknown
        GET P/Variables => ambiguous-request
        GET P/pipelines/3/variables => unknown
        GET P/pipeline_schedules/3 => unknown
        GET P/terraform/state/prod => unknown
        GET P/export/download => unknown
        GET l.test/api/v4/groups/acme/hooks/1 => unknown
        GET l.test/jwt/auth => mints-credential
        POST P/access_tokens.json => mints-credential
        POST l.test/api/v4/personal_access_tokens/self/rotate => mints-credential
        GET l.test/api/v4/user?sudo=root => foreign-credential",
    );
    gitlab(
        JSON,
        r#"POST l.test/api/graphql {"query":"{currentUser{name}}"} => allowed private-read gl:api/graphql
        POST l.test/api/graphql {"query":"{ciVariables{nodes{value}}}"} => unknown
        POST l.test/api/graphql {"query":"mutation{destroyNote{errors}}"} => unknown"#,
    );
}

#[test]
fn gitlab_writes_name_the_thread_or_branch() {
    gitlab(
        JSON,
        r#"POST P/issues {"title":"a"} => mutate gl:acme/widget
        POST P/merge_requests {"target_project_id":9} => mutate gl:acme/widget gl:9
        POST P/issues/7/notes {"body":"see a/b"} => disclose gl:acme/widget#7
        POST P/merge_requests/7/notes?body=hi => disclose gl:acme/widget!7
        POST P/repository/branches?branch=Fix&ref=main => mutate gl:acme/widget@Fix
        PUT P/repository/files/src%2Fa.rs {"branch":"fix"} => mutate gl:acme/widget@fix
        POST P/repository/commits?branch=fix {"branch":"main"} => unknown
        POST P/repository/commits {"branch":"fix","actions":[{"file_path":"a"}]} => mutate gl:acme/widget@fix
        POST P/repository/commits {"branch":"fix","force":true} => irreversible gl:acme/widget@fix
        POST P/repository/commits {"branch":"fix","actions":[{"file_path":".gitlab-ci.yml"}]} => irreversible gl:acme/widget@fix
        PUT P/repository/files/%2Egitlab-ci.yml {"branch":"fix"} => irreversible gl:acme/widget@fix
        PUT P/merge_requests/7/merge => irreversible gl:acme/widget!7
        POST l.test/api/v4/groups/3/members => irreversible gl:api/v4/groups/3/members"#,
    );
}

#[test]
fn a_quick_action_is_no_mere_comment() {
    let note = "l.test/api/v4/projects/7/merge_requests/1/notes";
    for text in ["/merge", "ok%0A/merge", "ok%0A%0D/merge"] {
        let said = "irreversible gl:api/v4/projects/7/merge_requests/1/notes";
        gitlab(FORM, &format!("POST {note} body={text} => {said}"));
    }
    gitlab(
        FORM,
        "PUT l.test/api/v4/projects/7/issues/1 description=/move+a/b => irreversible gl:api/v4/projects/7/issues/1",
    );
}

#[test]
fn gitea_routes_have_their_classes() {
    gitea(
        JSON,
        r#"GET R/pulls/7.diff => allowed private-read gt:api/v1/repos/Acme/Widget/pulls/7.diff
        GET R/hooks/1 => unknown
        GET R/actions/variables => unknown
        GET R/actions/runners/registration-token => mints-credential
        POST t.test/api/v1/users/ana/tokens => mints-credential
        POST R/issues/7/labels {"labels":[1]} => mutate gt:acme/widget#7
        POST R/issues/7/comments {"body":"hi"} => disclose gt:acme/widget#7
        PATCH R/issues/7/comments/55 {"body":"hi"} => disclose gt:acme/widget/comments/55
        POST R/branches {"new_branch_name":"fix"} => mutate gt:acme/widget@fix
        PUT R/contents/a/b {"branch":"fix"} => mutate gt:acme/widget@fix
        PUT R/contents/a/b {"branch":"main","new_branch":"fix"} => mutate gt:acme/widget@fix
        PUT R/contents/a/b {} => unknown
        POST R/contents {"branch":"fix","files":[{"path":".gitea/workflows/a.yml"}]} => irreversible gt:api/v1/repos/Acme/Widget/contents
        POST R/pulls/7/reviews {"event":"COMMENT"} => disclose gt:acme/widget#7
        POST R/pulls/7/reviews {"event":"APPROVED"} => irreversible gt:acme/widget#7
        PUT R/collaborators/eve {} => irreversible gt:api/v1/repos/Acme/Widget/collaborators/eve"#,
    );
}

/// Gitea would ignore `branch` here, and write to the default branch.
#[test]
fn a_gitea_branch_counts_only_in_json() {
    gitea(FORM, "POST R/contents/a branch=fix => unknown");
    gitea(
        &format!("{JSON}; x=form-urlencoded"),
        r#"POST R/contents/a {"branch":"fix"} => unknown"#,
    );
}

#[test]
fn a_read_names_its_repository_or_stands_for_all() {
    for (url, repositories) in [
        ("l.test/api/v4/projects/Acme%2FWidget/issues", "acme/widget"),
        ("l.test/api/v4/search?scope=blobs", "*"),
        ("l.test/api/v4/user", ""),
        ("l.test/acme/widget.git/info/refs?service=git-upload-pack", "acme/widget"),
        ("t.test/api/v1/repos/acme/widget/issues", "acme/widget"),
        ("t.test/api/v1/repos/issues/search", "*"),
        ("t.test/acme/widget/raw/branch/main/a", "acme/widget"),
    ] {
        let decision = judge(&policy(), &request(&format!("GET {url}"), "", ""));
        assert_eq!(decision.meaning.repositories.join(" "), repositories, "{url}");
    }
}
