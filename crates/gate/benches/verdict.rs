//! The time of one verdict, with every built-in pack in the policy.

#![expect(clippy::unwrap_used, clippy::panic, reason = "a benchmark")]

#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../tests/packs/support.rs"]
mod support;

use std::{hint::black_box, time::Instant};

use esclusa_gate::{Policy, Situation, decide, policy::BuiltIn};
use support::{JSON, in_session, judge, request, said};

const ROUNDS: usize = 200;
const CALLS: u32 = 200;
const QUERY: &str = r#"{"query":"query($n: Int!) { repository(owner: \"acme\", name: \"widget\") { issue(number: $n) { id title body } } }","variables":{"n":91}}"#;

fn main() {
    let table = |built_in: &BuiltIn| {
        let (name, has_hosts) = (built_in.name, !built_in.pack().hosts().is_empty());
        let hosts = if has_hosts { String::new() } else { format!("hosts = ['{name}.test']\n") };
        format!("[service.{name}]\npack = '{name}'\n{hosts}")
    };
    let start = Instant::now();
    black_box(Policy::parse("").unwrap());
    println!("{:>9.2?}  to load the empty policy", start.elapsed());

    let tables: String = BuiltIn::all().iter().map(table).collect();
    let policy = Policy::parse(&format!("scope.allow = ['github:acme/widget']\n{tables}")).unwrap();
    let start = Instant::now();
    let routes: usize = BuiltIn::all().iter().map(|it| it.pack().count_routes()).sum();
    println!(
        "{:>9.2?}  to load {routes} routes of {} packs",
        start.elapsed(),
        BuiltIn::all().len()
    );

    let cases = [
        ("GET docs.example.com/guide/start", ""),
        ("GET api.github.com/repos/acme/widget/issues/91/comments?page=2", ""),
        ("POST api.github.com/repos/acme/widget/pulls", r#"{"title":"Fix","head":"fix"}"#),
        ("POST api.github.com/repos/acme/widget/issues/91/comments", r#"{"body":"Fixed"}"#),
        ("PATCH api.github.com/repos/acme/widget/git/refs/heads/fix", r#"{"force":true}"#),
        ("POST api.github.com/graphql", QUERY),
    ];
    println!("  verdict  untraced");
    for (line, body) in cases {
        let action = request(line, if body.is_empty() { "" } else { JSON }, body);
        let median = |relays| {
            in_session(&policy, |situation| {
                let situation = Situation { relays, ..situation };
                let verdict = |_| drop(black_box(decide(black_box(&action), &policy, &situation)));
                let round = |_| {
                    let start = Instant::now();
                    (0..CALLS).for_each(verdict);
                    start.elapsed() / CALLS
                };
                let mut times: Vec<_> = (0..ROUNDS).map(round).collect();
                times.sort();
                times[ROUNDS / 2]
            })
        };
        // A relayed request is not traced.
        let (whole, untraced) = (median(false), median(true));
        println!("{whole:>9.2?} {untraced:>9.2?}  {line}: {}", said(&judge(&policy, &action)));
    }
}
