//! What the language takes, what it refuses, and its limits.

use serde_json::json;

use crate::{check, run};

fn printed(source: &str) -> String {
    let seen = run(&check(source).unwrap(), json!(1)).unwrap();
    Vec::from_iter(seen.into_iter().map(|it| it.0)).join("\n")
}

#[test]
fn a_plan_computes_what_python_would() {
    for (source, expected) in [
        ("print(-7 // 2, -7 % 2, 7 % -2, 7 / 2, 1 // 0.1, True + 1)", "-4 1 -1 3.5 9.0 2"),
        ("print('añb'[1], 'añb'[-2:], 'añb'.find('b'), [1, 2][5:], len('ñ'))", "ñ ñb 2 [] 1"),
        ("print(f'{1 / 3:.2f} {[None, \"a\"]}' '!')", "0.33 [None, 'a']!"),
        ("print(0 or 'a', 1 and [], 1 < 2 < 2, 1 is True, 1 == 1.0)", "a [] False False True"),
        ("x = 5\nprint([x * y for x in [1, 2] if x > 1 for y in range(2)], x)", "[0, 2] 5"),
        (
            "d = {'b': []}\nd['b'].append(1)\nd['a'] = 1\nd['a'] += 2\nprint(d)",
            "{'b': [1], 'a': 3}",
        ),
        ("print(sorted(['b', 'cc', 'a'], key=lambda w: len(w), reverse=True))", "['cc', 'b', 'a']"),
        ("print(max(['b', 'a'], key=lambda w: 0), min(3, 2), sum(n for n in [1, 2]))", "b 2 3"),
        ("print('-'.join(' a b,c '.strip().split(',', 1)).upper())", "A B-C"),
        ("for n, w in enumerate('abc', 1):\r\n  if n == 1: continue\r\n  print(w)\r\n  break", "b"),
    ] {
        assert_eq!(printed(source), expected, "{source}");
    }
}

#[test]
fn what_is_not_in_the_language_is_refused_before_any_step() {
    for line in [
        "import os",
        "def f(): pass",
        "class A: pass",
        "while x: pass",
        "del x",
        "break",
        "try: pass\nexcept: pass",
        "x.__class__",
        "__x__ = 1",
        "x.format(1)",
        "eval('1')",
        "y",
        "lambda: 1",
        "(y := 1)",
        "x ** 2",
        "send(1)",
        "send(**x)",
        "[*x]",
        "x[::2]",
        "b'a'",
        "y = x.append(1)",
        "any(send(it=y) for y in x)",
        "f'{x:99999}'",
        "x.y = 1",
        "x is x",
        "(",
    ] {
        let fault = check(&format!("x = send(it=[])\n{line}")).err();
        assert_eq!(fault.map(|it| it.line), Some(2), "{line}");
    }
}

#[test]
fn no_source_overflows_the_stack() {
    for (start, end) in [
        ("(", ")"),
        ("[", "]"),
        ("-", ""),
        ("not ", ""),
        ("1+", ""),
        ("", "[0]"),
        ("", ".a"),
        ("", "()"),
        ("lambda:", ""),
        ("1 if 1 else ", ""),
        ("f'{", "}'"),
        ("2**", ""),
        ("{1:", ""),
    ] {
        let count = 32_000 / (start.len() + end.len());
        let source = format!("x = [{}x{}]", start.repeat(count), end.repeat(count));
        assert!(check(&source).is_err(), "{start}{end}");
    }
    assert!(check(&format!("if 1: 1\n{}", "elif 1: 1\n".repeat(3000))).is_err());
    assert!(check(&format!("[1 {}]", "for x in [1] ".repeat(2000))).is_err());
    assert!(check(&"1\n".repeat(20_000)).err().unwrap().why.contains("32 KiB"));
    assert_eq!(printed(&format!("print({}1)", "-".repeat(44))), "1");
}

#[test]
fn a_plan_ends_at_its_limits() {
    for (source, why) in [
        ("a = range(2000)\nfor x in a:\n  for y in a: pass", "steps"),
        ("a = 'a' * 9999999999", "16 MiB"),
        ("a = [0] * 9999999999", "16 MiB"),
        ("range(9999999999)", "16 MiB"),
        ("a = 'a' * 99999\na.replace('a', a)", "16 MiB"),
        ("a = 'a' * 99999\na.join(a)", "16 MiB"),
        ("a = 'a'\nfor x in range(99): a += a", "16 MiB"),
        ("a = []\nfor x in range(99): a = [a, a]", "16 MiB"),
        ("a = []\nfor x in range(99): a = [a]", "nested"),
        ("a = []\nfor x in range(99): a.append('a' * 9999999)", "256 MiB"),
        ("for x in range(9999): send(it=x)", "1,000 calls"),
        ("a = 9\nfor x in range(99): a *= a", "too large"),
        ("sorted([1, 'a', 2])", "wrong type"),
        ("a = []\na.append(a)", "two names"),
        ("a = []\nb = [a]\nb[0].append(secret())\nsend(it=a)", "two names"),
    ] {
        let fault = run(&check(source).unwrap(), json!(1)).unwrap_err();
        assert!(fault.why.contains(why), "{source}: {fault}");
    }
}
