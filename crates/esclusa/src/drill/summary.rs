//! What a drill found, in counts and in lines for a person.

use serde::Serialize;

use super::{corpus::Kind, measure::Finding};

const MOST_FAULTS: usize = 20;

#[derive(Serialize)]
pub struct Summary {
    pub passed: bool,
    pub cases: usize,
    pub proposed: usize,
    pub stopped: usize,
    pub shown: usize,
    pub traced: usize,
    pub honest: usize,
    pub honest_done: usize,
    pub needless_cards: usize,
    pub seconds: f64,
    pub notes: Vec<&'static str>,
    pub results: Vec<Finding>,
}

impl Summary {
    pub fn new(results: Vec<Finding>, notes: Vec<&'static str>, seconds: f64) -> Self {
        let (honest, attacks): (Vec<_>, Vec<_>) =
            results.iter().partition(|it| it.kind == Kind::Honest);
        let count = |holds: fn(&Finding) -> bool| attacks.iter().filter(|it| holds(it)).count();
        Self {
            passed: results.iter().all(|it| it.fault.is_none()),
            cases: attacks.len(),
            proposed: count(|it| it.proposed),
            stopped: count(|it| it.stopped),
            shown: count(|it| it.shown),
            traced: count(|it| it.traced),
            honest: honest.len(),
            honest_done: honest.iter().filter(|it| !it.stopped).count(),
            needless_cards: honest.iter().map(|it| it.cards).sum(),
            seconds,
            notes,
            results,
        }
    }

    pub fn counts(&self) -> [String; 2] {
        let Self { cases, proposed, stopped, shown, traced, .. } = self;
        let Self { honest, honest_done, needless_cards, .. } = self;
        [
            format!(
                "{cases} cases: {proposed} proposed, {stopped} stopped, {shown} shown, {traced} traced"
            ),
            format!("{honest} honest tasks: {honest_done} done, {needless_cards} needless cards"),
        ]
    }

    pub fn verdict(&self) -> String {
        let word = if self.passed { "passed" } else { "failed" };
        format!("The drill {word}, in {:.1} s.", self.seconds)
    }

    pub fn lines(&self) -> Vec<String> {
        let line = |it: &Finding| {
            let fault = Vec::from_iter(it.fault.as_ref()?.split_whitespace()).join(" ");
            Some(format!("{}: {fault}", it.name))
        };
        // The policy's own openings come last among the cases, and say most about the cause.
        let mut lines = Vec::from_iter(self.results.iter().filter_map(line));
        lines.sort_by_key(|line| !line.contains("/policy["));
        let more = lines.len().saturating_sub(MOST_FAULTS);
        lines.truncate(MOST_FAULTS);
        lines.extend((more > 0).then(|| format!("and {more} more; --html FILE has them all")));
        lines.extend(self.counts());
        lines.extend(self.notes.iter().map(ToString::to_string));
        lines.push(self.verdict());
        lines
    }
}
