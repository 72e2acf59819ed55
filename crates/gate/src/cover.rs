//! Names the scope that let an action pass. It is for the record, and decides nothing.

use esclusa_protocol::{
    Action, Class, Target,
    record::{Cover, Given},
};

use crate::{Meaning, Policy, Situation, ladder::is_declared};

const MOST_NAMED: usize = 16;

pub fn of(
    action: &Action,
    meaning: &Meaning,
    policy: &Policy,
    situation: &Situation<'_>,
) -> Vec<Cover> {
    if meaning.bare {
        return vec![Cover { from: Given::Task, entry: action.url() }];
    }
    let cover = |(target, class): (&Target, Class)| {
        let in_scope = |scope: &crate::Scope| match action {
            Action::Tcp(place) => scope.tcp().any(|it| it == place).then(|| target.to_string()),
            _ => scope.entry_for(target, class).map(str::to_owned),
        };
        let granted = || {
            let mut grants = situation.grants.iter();
            grants.any(|it| it.target == *target && class <= it.class).then(|| target.to_string())
        };
        let from = |from| move |entry| Cover { from, entry };
        (in_scope(&policy.scope).map(from(Given::Policy)))
            .or_else(|| in_scope(situation.scope).map(from(Given::Launch)))
            .or_else(|| granted().map(from(Given::Grant)))
    };
    let class = meaning.class.min(Class::Disclose);
    let needs_scope = !class.is_read() || !is_declared(meaning, situation);
    let targets = meaning.targets.iter().filter(|_| needs_scope).map(|it| (it, class));
    let destinations = meaning.destinations.iter().map(|it| (it, Class::Observe));
    let mut covers = Vec::from_iter(targets.chain(destinations).take(MOST_NAMED).filter_map(cover));
    covers.dedup();
    covers
}
