//! A pack's `mutations`: what each field of a GraphQL mutation means.

use std::collections::HashMap;

use esclusa_protocol::Class;

use super::document::Field;
use crate::{
    route::{Effect, RouteLine, Rule, spellings},
    values::{Unreadable, Values},
};

#[derive(Default)]
pub struct Mutations {
    rules: Vec<Rule>,
    by_name: HashMap<String, Vec<usize>>,
    /// Those whose name ends in `*`, by its start.
    by_start: Vec<(String, usize)>,
}

impl Mutations {
    pub fn add(&mut self, line: &RouteLine) -> Result<(), String> {
        let rule = Rule::new(line, None, &|_| false)?;
        if !matches!(rule.effect, Effect::Class(_) | Effect::Deny | Effect::Mint) {
            return Err("a mutation takes a class of the ladder, `deny` or `mint`".into());
        }
        if line.host.is_some() || line.operation.is_some() {
            return Err("a mutation has no `host` or `operation`; `match` names its field".into());
        }
        for name in line
            .r#match
            .list()
            .iter()
            .map(|it| spellings(it))
            .collect::<Result<Vec<_>, _>>()?
            .concat()
        {
            let start = name.strip_suffix('*');
            if !start.unwrap_or(&name).bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_') {
                return Err(format!(
                    "`{name}` is not a field's name, or the start of one and a `*`"
                ));
            }
            match start {
                Some(start) => self.by_start.push((start.to_owned(), self.rules.len())),
                None => self.by_name.entry(name).or_default().push(self.rules.len()),
            }
        }
        self.rules.push(rule);
        Ok(())
    }

    /// The strictest that applies, if any does. `values` are the field's arguments.
    pub(super) fn rule(
        &self,
        field: &Field,
        values: &Values<'_>,
    ) -> Result<Option<&Rule>, Unreadable> {
        let started = self.by_start.iter().filter(|(start, _)| field.name.starts_with(start));
        let numbers =
            self.by_name.get(&field.name).into_iter().flatten().chain(started.map(|it| &it.1));
        let mut applying = Vec::new();
        for rule in numbers.filter_map(|number| self.rules.get(*number)) {
            let holds = rule.holds(values, &|_| None);
            if holds.or_else(|why| if rule.effect.refuses() { Ok(true) } else { Err(why) })? {
                applying.push(rule);
            }
        }
        let rank =
            |rule: &&Rule| -> (bool, (Class, u8)) { (!rule.fallback, rule.effect.strictness()) };
        Ok(applying.into_iter().rev().max_by_key(rank))
    }
}
