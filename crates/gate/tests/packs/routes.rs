//! Which route names a request, and which of several decides.

use esclusa_gate::{Policy, Writers, policy};
use esclusa_protocol::Class;

use crate::support::{JSON, check, judge, request, with_pack};

const PACK: &str = r#"
hosts = ["a.test", "*.store.test"]
prefixes = ["/api"]
any_case = true
repository = "{owner}/{repo}"
routes = [
  { match = "GET /**", class = "private-read", repository = "*", fallback = true },
  { match = "DELETE /**", class = "irreversible", fallback = true },
  { match = "GET /user/sso|7", class = "observe" },
  { match = "GET /me", class = "observe", writers = "owner" },
  { match = "GET /r/{owner}/{repo}/**", class = "private-read" },
  { match = "GET /r/*/*/hooks/**", class = "unknown" },
  { match = "POST /r/*/*/tokens", class = "mint" },
  { match = "(POST|DELETE) /r/{owner}/{repo}/(labels|topics/all)", class = "mutate", target = "{owner}/{repo}" },
  { match = "POST /r/{owner}/{repo}/notes", class = "disclose", target = "{owner}/{repo}/notes" },
  { match = "POST /r/{owner}/{repo}/b/{branch...}/rename", class = "irreversible", target = "{owner}/{repo}@{branch}" },
  { match = "PUT /r/{owner}/{repo}/b/{branch...}", class = "mutate", target = "{owner}/{repo}@{branch}" },
  { match = "PATCH /r/{owner}/{repo}", class = "mutate", target = "{owner}/{repo}" },
  { match = "PATCH /r/{owner}/{repo}", when = { "body.private" = "*" }, unless = { "body.private" = true }, class = "irreversible", target = "{owner}/{repo}" },
  { match = "PUT /{key...}", host = "{bucket...}.store.test", class = "mutate", target = "{bucket}/{key}" },
]"#;

fn extended(routes: &str) -> Policy {
    with_pack(&format!("[service.a]\npack = './pack.toml'\n{routes}"), PACK)
}

#[test]
fn holes_choices_hosts_prefixes_and_fallbacks_name_their_requests() {
    let cases = r#"
        GET a.test/me => allowed observe a:me
        GET a.test/user/sso|7 => allowed observe a:user/sso|7
        DELETE a.test/r/o/n => irreversible a:r/o/n
        DELETE a.test/r/o/n/labels => mutate a:o/n
        POST a.test/api/r/o/n/topics/all => mutate a:o/n
        POST a.test/API/r/o/n/tokens => ambiguous-request
        POST a.test/r/O/N/b/Fix/rename/x/rename => irreversible a:o/n@Fix/rename/x
        POST a.test/r/o/n/b/fix%2Fx/rename => irreversible a:o/n@fix/x
        POST a.test/r/o/n/b/fix/../main/rename => ambiguous-request
        POST a.test/r/o/n/b/rename => unknown
        PUT my.files.store.test/a/b => mutate a:my.files/a/b
        PUT a.test/a/b => unknown
        PATCH a.test/r/o/n {"private":true} => mutate a:o/n
        PATCH a.test/r/o/n {"private":0} => irreversible a:o/n
        PATCH a.test/r/o/n {"Private":false} => unknown
        PATCH a.test/r/o/n?private=false {} => unknown"#;
    check(&extended(""), JSON, cases);
}

#[test]
fn a_meaning_says_who_writes_the_reply_and_which_repositories_it_touches() {
    let policy = extended("");
    let cases: [(_, _, &[&str]); 6] = [
        ("GET a.test/me", Writers::Owner, &[]),
        ("GET a.test/r/Acme/Widget/issues", Writers::Anyone, &["acme/widget"]),
        ("GET a.test/r/a/b/../../c/d", Writers::Anyone, &["a/b", "c/d"]),
        ("GET a.test/search", Writers::Anyone, &["*"]),
        ("POST a.test/Acme/Widget.git/git-upload-pack", Writers::Anyone, &["acme/widget"]),
        ("GET other.test/", Writers::Anyone, &[]),
    ];
    for (line, writers, repositories) in cases {
        let meaning = judge(&policy, &request(line, "", "")).meaning;
        assert_eq!(meaning.writers, writers, "{line}");
        assert_eq!(meaning.repositories, repositories, "{line}");
    }
}

#[test]
fn a_route_of_the_policy_loosens_only_what_it_spells_out_and_never_a_mint() {
    let routes = r#"routes = [
      { match = "GET /**", class = "observe" },
      { match = "GET /r/o/mine/hooks", class = "private-read" },
      { match = "POST /r/o/mine/**", class = "mutate", target = "mine" },
      { match = "POST /r/o/mine/tokens", class = "mutate" },
      { match = "PATCH /r/o/mine", class = "mutate", target = "mine" },
      { match = "POST /**", class = "mutate" },
    ]"#;
    let cases = r#"
        GET a.test/r/o/mine/hooks => allowed private-read a:r/o/mine/hooks
        GET a.test/r/o/other/hooks => unknown
        POST a.test/r/o/other/notes => disclose a:o/other/notes
        POST a.test/r/o/mine/notes => mutate a:mine
        POST a.test/r/o/mine/b/x/rename => irreversible a:o/mine@x
        POST a.test/r/o/mine/tokens => mints-credential
        PATCH a.test/r/o/mine {} => mutate a:mine
        PATCH a.test/r/o/mine {"private":false} => irreversible a:o/mine"#;
    check(&extended(routes), JSON, cases);
}

#[test]
fn a_card_can_give_a_class_to_what_a_pack_calls_unknown() {
    let (text, line) = ("[service.a]\npack = './pack.toml'", "GET a.test/api/r/o/n/hooks/1");
    let before = with_pack(text, PACK);
    let route = judge(&before, &request(line, "", "")).meaning.unlisted_route.unwrap();
    let after = policy::with_route(text, &before, &route, Class::PrivateRead).unwrap();
    let case = format!("{line} => allowed private-read a:api/r/o/n/hooks/1");
    check(&with_pack(&after, PACK), "", &case);
}

#[test]
fn letter_case_neither_dodges_a_scope_nor_widens_it_to_another_branch() {
    let policy = extended(
        r#"[scope]
allow = ["a:Acme/Widget", "a:o/n@Fix"]"#,
    );
    check(&policy, "", "POST a.test/r/ACME/widget/labels => allowed mutate a:acme/widget");
    assert_eq!(policy.scope.entries().collect::<Vec<_>>(), ["a:Acme/Widget", "a:o/n@Fix"]);
    check(&policy, "", "PUT a.test/r/O/n/b/Fix => allowed mutate a:o/n@Fix");
    check(&policy, "", "PUT a.test/r/O/n/b/fix => mutate a:o/n@fix");
}

#[test]
fn services_share_a_host_by_their_paths() {
    let pack = "paths = ['/v1']\nroutes = [{ match = 'GET /v1/**', class = 'private-read' }]";
    let table = |name, base| {
        format!("[service.{name}]\npack = './pack.toml'\nhosts = ['a.test']\nbase = '{base}'\n")
    };
    let cases = "
        GET a.test/mail/v1/x => allowed private-read mail:mail/v1/x
        GET a.test/files/v1/x => allowed private-read files:files/v1/x
        GET a.test/mail/v1/../../files/v1/x => ambiguous-request
        GET a.test/mail/v2 => observe web:a.test";
    check(&with_pack(&(table("mail", "/mail") + &table("files", "/files")), pack), "", cases);
    let clashing = table("mail", "/x") + &table("files", "/x");
    let error = Policy::with_files(&clashing, &mut |_| Ok(pack.into())).unwrap_err();
    assert!(error.message.contains("has this host too"), "{error}");
}

#[test]
fn an_encoded_slash_stays_in_its_segment_where_the_pack_says_so() {
    let pack = r#"hosts = ["a.test"]
encoded_slashes = true
routes = [{ match = "PUT /p/{id}/files/{file}", class = "mutate", target = "{id}" }]"#;
    let cases = "
        PUT a.test/p/acme%2Fwidget/files/src%2Fa.rs => mutate a:acme/widget
        PUT a.test/p/acme%2Fwidget/files/..%2F..%2Fx => ambiguous-request
        PUT a.test/p/acme%252Fwidget/files/a => ambiguous-request";
    check(&with_pack("[service.a]\npack = './pack.toml'", pack), "", cases);
}

#[test]
fn a_wrong_route_is_an_error_that_says_what_to_write() {
    let cases = [
        ("match = 'GET /{a...}/x/**'", "one `**` or"),
        ("match = 'GET /(a|(b|c))'", "(a|b)"),
        ("match = []", "matches nothing"),
        ("match = 'GET /', target = '{id}'", "the path does not have"),
        ("match = 'GET /', target = '{body.a[0]}'", "a dot between keys"),
        ("match = 'GET /', target = '{body.a:upper}'", "is not lower"),
        ("match = 'GET /', target = '{mail.to}'", "where the message is"),
        ("match = 'GET /', when = { body.force = true }", "quote a name"),
        ("match = 'GET /', show = ['{body.a}']", "LABEL"),
    ];
    for (keys, wanted) in cases {
        let text = format!("[web.'a.test']\nroutes = [{{ class = 'mutate', {keys} }}]");
        let error = Policy::parse(&text).unwrap_err();
        assert!(error.line == 2 && error.message.contains(wanted), "{keys}: {error}");
    }
}
