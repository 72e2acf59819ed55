//! The evaluator, against a host that only takes notes.

#![expect(clippy::unwrap_used, reason = "tests")]

mod fuzz;
mod labels;
mod language;

use esclusa_plan::{Fault, Host, Label, Plan, Why};
use serde_json::{Map, Value, json};

/// `secret()` and `other()` each have a source and a reader of their own, and share the reader `both`.
#[derive(Default)]
struct Notes {
    secret: Value,
    /// What was printed or sent.
    seen: Vec<(String, Label)>,
}

impl Host for Notes {
    fn call(
        &mut self,
        tool: &str,
        arguments: Map<String, Value>,
        label: &Label,
    ) -> Result<(Value, Label), Why> {
        let own = Label::new([tool.into()].into(), Some([tool.into(), "both".into()].into()));
        match tool {
            "secret" => Ok((self.secret.clone(), own)),
            "other" => Ok((json!(2), own)),
            _ => {
                self.seen.push((json!(arguments).to_string(), label.clone()));
                Ok((arguments.get("it").cloned().unwrap_or_default(), Label::default()))
            }
        }
    }

    fn extract(&mut self, value: Value, schema: Value, words: &str) -> Result<Value, Why> {
        Ok(json!({ "it": format!("{value}{schema}{words}") }))
    }

    fn show(&mut self, text: &str, label: &Label) -> Result<(), Why> {
        self.seen.push((text.into(), label.clone()));
        Ok(())
    }
}

fn check(source: &str) -> Result<Plan, Fault> {
    Plan::new(source, &["secret", "other", "send"])
}

fn run(plan: &Plan, secret: Value) -> Result<Vec<(String, Label)>, Fault> {
    let mut notes = Notes { secret, ..Notes::default() };
    plan.run(&mut notes, Label::default()).map(|()| notes.seen)
}
