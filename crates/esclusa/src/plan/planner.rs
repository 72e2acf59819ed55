//! All that the planner is ever told: the language, the tools, the task, and its own faults.

use anyhow::Result;
use esclusa_plan::{Fault, LANGUAGE};
use esclusa_protocol::inside::{Call, Turn};
use serde_json::json;

use super::host::Tools;
use crate::{commands::Context, inside};

pub struct Planner {
    system: String,
    turns: Vec<Turn>,
}

impl Planner {
    pub fn new(task: &str, tools: &Tools) -> Self {
        let lines = tools.all.iter().map(|(name, tool)| {
            let (takes, returns) = (&tool["inputSchema"], &tool["outputSchema"]);
            let about = json!({ "does": tool["description"], "takes": takes, "returns": returns });
            format!("{name}: {about}\n")
        });
        let system = format!("{LANGUAGE}\nTools:\n{}", String::from_iter(lines));
        Self { system, turns: vec![Turn::User(task.into())] }
    }

    pub fn write(&mut self, context: &Context) -> Result<String> {
        let call = Call::Plan { system: self.system.clone(), turns: self.turns.clone() };
        let words: String = inside::answer(context, inside::call(&call)?)?;
        let source = program_in(&words);
        self.turns.push(Turn::Model(format!("```python\n{source}```")));
        Ok(source)
    }

    pub fn tell(&mut self, fault: Fault) {
        self.turns.push(Turn::User(format!("That failed at {fault}. Write all of it again.")));
    }
}

/// Models put a fence and a sentence around it.
fn program_in(words: &str) -> String {
    let is_text = |line: &&str| !line.starts_with("```");
    let before = words.lines().position(|line| !is_text(&line)).map_or(0, |fence| fence + 1);
    words.lines().skip(before).take_while(is_text).flat_map(|line| [line, "\n"]).collect()
}
