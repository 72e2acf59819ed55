use esclusa_testkit::fuzz_text;
use serde_json::json;

use crate::{check, run};

const PLANS: [&str; 3] = [
    r#"rows = [{"n": n * 2 - 7 // 3 % 5, "t": f"{n / 3:.2f} é"} for n in range(1, 9) if n != 3]
for at, row in enumerate(sorted(rows, key=lambda it: -it["n"], reverse=True)):
    if at > 1 and not row.get("x", None) is None:
        break
    send(it=row["t"][1:-1] * 2)
"#,
    r#"words = secret().strip().replace("a", "bb").split(" ", 1) if other() else []
words.append("-".join(reversed(words))[-3])
print(words[0].find("b"), words.index(words[1]), "b" in words[0], words[2:9], len(words) * [0])
"#,
    r#"total = sum([abs(-4), int("12"), int(2.5), max(1, 2), min([3, 4])]) + float("1.5")
total += 1
print(list(zip({"a": 1}.items(), str(total).splitlines())), extract(total, {"type": "object"}, "x"))
"#,
];

#[test]
fn a_damaged_plan_is_refused_or_ends() {
    fuzz_text(300, &PLANS, |source| {
        check(source).and_then(|plan| run(&plan, json!(" a café day "))).is_ok()
    });
}
