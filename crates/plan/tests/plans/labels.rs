//! Random plans, each run with several secrets. What has no secret in its label must not change.

use esclusa_plan::Label;
use fastrand::Rng;
use serde_json::json;

use crate::{check, run};

/// A capital stands for an expression of that type: a Number, Text, List of numbers or Dict.
const NUMBERS: &[&str] = &[
    "(N + N)",
    "(N - N)",
    "(N * N % 7)",
    "(N // 2)",
    "int(N / 2)",
    "(-N)",
    "abs(N)",
    "(not N)",
    "(N and N)",
    "(N or N)",
    "(N if N else N)",
    "(N < N)",
    "(N <= N != N)",
    "(T == T)",
    "(T > T)",
    "(N in L)",
    "(T not in T)",
    "(T in D)",
    "(D.get(T) is None)",
    "len(T)",
    "len(L)",
    "len(D)",
    "sum(L)",
    "any(L)",
    "all(L)",
    "bool(T)",
    "min(N, N)",
    "max(L + [0], key=lambda x: x * N)",
    "(L + [0, 1])[N % 2]",
    "D.get(T, N)",
    "T.find(T)",
    "T.count(T)",
    "L.count(N)",
    "send(it=N)",
    "(L + [1]).index(1)",
    "T.startswith(T)",
    "T.endswith(T)",
    "int(float(N))",
    "len(T.split())",
    "len(T.splitlines())",
    "len(D.items())",
    "{'k': N}['k']",
];
const TEXTS: &[&str] = &[
    "(T + T)",
    "(T * (N % 2))",
    "str(N)",
    "str(L)",
    "str(D)",
    "f'{ N:.1f} { T}'",
    "T.lower()",
    "T.upper()",
    "T.strip()",
    "T.strip(T)",
    "T.replace('1', T)",
    "T[N:]",
    "T[:N]",
    "(T + 'z')[0]",
    "T.join(D.keys())",
    "T.split('1')[0]",
    "(T or T)",
    "extract(N, D, T)['it'][:9]",
];
const LISTS: &[&str] = &[
    "[N, N]",
    "(L + L)",
    "(L * (N % 2))",
    "L[N:N]",
    "list(range(N % 3))",
    "sorted(L, reverse=N)",
    "list(reversed(L))",
    "[N for x in L]",
    "[x for x in L if N]",
    "list(D.values())",
    "[x + y for x, y in zip(L, L)]",
    "[x for x, y in enumerate(L, int(N))]",
    "[1 for x in L for y in L]",
];
const DICTS: &[&str] = &["{T: N}", "{'1': N, T: 0}"];
const STEPS: &[&str] = &[
    "a = N",
    "b = N",
    "a = 1",
    "b = 0",
    "a, b = N, N",
    "a += N",
    "t = T",
    "t += T",
    "l = L",
    "l.append(N)",
    "l.extend(L)",
    "l[:0]",
    "d = D",
    "d[T] = N",
    "m[N % 2].append(1)",
    "m[0][0] += N",
    "print(N, T)",
    "send(it=1)",
    "N and send(it=2)",
    "N < N < send(it=3)",
];
const START: &str = "s = secret()\na = 0\nb = 1\nt = 'Az'\nl = [1]\nd = {}\nm = [[0], []]\n";
const END: &str = "print(a)\nprint(b)\nprint(t)\nprint(l)\nprint(d)\nprint(m)\n";

fn fill(random: &mut Rng, form: &str, depth: usize) -> String {
    let one = |letter| {
        let (forms, leaves): (_, &[&str]) = match letter {
            'N' => (NUMBERS, &["s", "a", "b", "0", "1", "2", "other()"]),
            'T' => (TEXTS, &["t", "'1'", "' a'", "str(s)"]),
            'L' => (LISTS, &["l[:3]", "[]", "[0, 1]", "[s]"]),
            'D' => (DICTS, &["{'1': d.get('1', 0)}", "{}"]),
            _ => return letter.to_string(),
        };
        let from = if depth == 0 || random.bool() { leaves } else { forms };
        let form = from[random.usize(..from.len())];
        fill(random, form, depth.saturating_sub(1))
    };
    form.replace("None", "\0").chars().map(one).collect::<String>().replace('\0', "None")
}

fn block(random: &mut Rng, depth: usize, in_loop: bool) -> String {
    let mut text = String::new();
    for _ in 0..random.usize(1..4) {
        let (heads, in_loop): (&[&str], _) = match random.usize(..10) {
            0 | 1 if depth < 3 => (&["if N:"], in_loop),
            2 if depth < 3 => (&["if N:", "elif N:", "else:"], in_loop),
            3 | 4 if depth < 2 => {
                (if random.bool() { &["for b in L:"] } else { &["for x in [0, 1]:"] }, true)
            }
            5 | 6 if in_loop => (if random.bool() { &["break"] } else { &["continue"] }, true),
            _ => (std::slice::from_ref(&STEPS[random.usize(..STEPS.len())]), in_loop),
        };
        for head in heads {
            text += &format!("{}{}\n", "  ".repeat(depth), fill(random, head, 2));
            if head.ends_with(':') {
                text += &block(random, depth + 1, in_loop);
            }
        }
    }
    text
}

fn is_secret(label: &Label) -> bool {
    let is_from_it = label.sources().contains("secret");
    assert_eq!(is_from_it, label.readers().is_some_and(|all| !all.contains("other")), "{label:?}");
    is_from_it
}

/// Whether the secret made any difference.
fn holds(source: &str) -> bool {
    let plan = check(source).map_err(|why| format!("{why}\n{source}")).unwrap();
    let runs = [0, 1, 2, -1]
        .map(|it| run(&plan, json!(it)).map_err(|why| format!("{why}\n{source}")).unwrap());
    let open = |seen: &[(String, Label)]| {
        Vec::from_iter(seen.iter().filter(|it| !is_secret(&it.1)).map(|it| it.0.clone()))
    };
    let texts = |seen: &[(String, Label)]| Vec::from_iter(seen.iter().map(|it| it.0.clone()));
    // The last lines print the same variables in every run, however many calls came before.
    let last = |seen: &[(String, Label)]| seen[seen.len() - END.lines().count()..].to_vec();
    for other in &runs[1..] {
        for (one, other) in last(&runs[0]).iter().zip(&last(other)) {
            assert!(one.0 == other.0 || is_secret(&one.1) && is_secret(&other.1), "{source}");
        }
        assert_eq!(open(&runs[0]), open(other), "{source}");
    }
    runs.iter().any(|it| texts(it) != texts(&runs[0]))
}

#[test]
fn no_operation_drops_a_label() {
    let mut random = Rng::with_seed(1);
    for form in [NUMBERS, TEXTS, LISTS, DICTS].concat() {
        for _ in 0..20 {
            holds(&format!("{START}a = {}\n{END}", fill(&mut random, form, 0)));
        }
    }
    let plans = (0..3000).map(|seed| block(&mut Rng::with_seed(seed), 0, false));
    let swayed = plans.filter(|body| holds(&format!("{START}{body}{END}"))).count();
    assert!(swayed > 500, "only {swayed} plans depended on the secret");
}

#[test]
fn a_label_has_the_sources_of_all_and_the_readers_in_common_and_ends_with_its_block() {
    let source =
        "s = secret()\nif s: a = 1\nfor x in [s]:\n  if x: break\nprint(1)\nprint(s + other())";
    let seen = run(&check(source).unwrap(), json!(1)).unwrap();
    assert_eq!(seen[0].1, Label::default());
    let both = Label::new(["secret".into(), "other".into()].into(), Some(["both".into()].into()));
    assert_eq!(seen[1].1, both);
}
