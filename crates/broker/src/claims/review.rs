//! What a person does with claims.

use std::time::Duration;

use esclusa_protocol::{
    control::Reply,
    memory::{Claim, MemoryChange, Remembered, Selection, Trust},
    record::Event,
};

use crate::{Broker, invalid, journal::after};

impl Broker {
    /// Those that are held, then the newest.
    pub fn claims(&self, selection: &Selection, most: usize) -> Reply<Vec<Remembered>> {
        let (mut found, order) =
            (Vec::new(), |it: &Claim| (it.trust != Trust::Held, !it.collected_at));
        for project in self.projects(selection)? {
            let list = |book: &mut super::Book| {
                let mut own: Vec<_> =
                    book.alive().filter(|claim| selects(selection, claim)).collect();
                own.sort_by_key(|claim| order(claim));
                found.extend(
                    own.into_iter()
                        .take(most)
                        .map(|it| Remembered { project: (&project).into(), claim: it.clone() }),
                );
                Ok(())
            };
            self.with_book(&project, list).map_err(invalid)?;
        }
        found.sort_by_key(|it| order(&it.claim));
        found.truncate(most);
        Ok(found)
    }

    /// Returns how many it changed.
    pub fn change_claims(&self, selection: &Selection, change: MemoryChange) -> Reply<usize> {
        let (journal, life, mut count) = (self.journal()?, self.rules().policy.timers.memory, 0);
        let changed = |claim: &Claim| match change {
            _ if !selects(selection, claim) => Some(claim.clone()),
            MemoryChange::Review => {
                Some(Claim { trust: Trust::Reviewed, expires_at: after(life), ..claim.clone() })
            }
            MemoryChange::Expire(0) | MemoryChange::Forget => None,
            MemoryChange::Expire(left) => {
                Some(Claim { expires_at: after(Duration::from_millis(left)), ..claim.clone() })
            }
        };
        for project in self.projects(selection)? {
            let rewrite = |book: &mut super::Book| {
                let ids: Vec<String> = book
                    .alive()
                    .filter(|it| selects(selection, it))
                    .map(|it| it.id.clone())
                    .collect();
                if ids.is_empty() {
                    return Ok(0);
                }
                let (project, count) = (project.clone(), ids.len());
                let event = Event::MemoryChanged {
                    project,
                    change,
                    count,
                    ids: ids.into_iter().take(100).collect(),
                };
                journal.commit(event).map_err(|why| why.to_string())?;
                book.replace(book.alive().filter_map(changed).collect()).map(|()| count)
            };
            count += self.with_book(&project, rewrite).map_err(invalid)?;
        }
        Ok(count)
    }

    fn projects(&self, selection: &Selection) -> Reply<Vec<String>> {
        let library = self.library()?;
        Ok(match &selection.project {
            Some(project) => vec![project.to_string_lossy().into()],
            None => library.projects().map_err(invalid)?,
        })
    }
}

fn selects(Selection { ids, source, unreviewed, .. }: &Selection, claim: &Claim) -> bool {
    let is_from = |wanted: &String| {
        let wanted = wanted.trim().to_lowercase();
        // `issues/7` is not `issues/71`.
        let names = |label: &String| {
            let label = label.to_lowercase();
            label.match_indices(&wanted).any(|(at, _)| {
                let (before, after) = (&label[..at], &label[at + wanted.len()..]);
                !(before.ends_with(char::is_alphanumeric)
                    || (after.starts_with(char::is_alphanumeric)
                        && wanted.ends_with(char::is_alphanumeric)))
            })
        };
        !wanted.is_empty() && (claim.session == wanted || claim.source.iter().any(names))
    };
    (ids.is_empty() || ids.iter().any(|id| id.trim().eq_ignore_ascii_case(&claim.id)))
        && source.as_ref().is_none_or(is_from)
        && !(*unreviewed && claim.trust == Trust::Reviewed)
}
