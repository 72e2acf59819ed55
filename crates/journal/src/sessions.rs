//! Which process had authority, from when to when, and with what.

use std::collections::{BTreeMap, HashMap};

use esclusa_protocol::record::{AUTHORITY, Event, Record};
use serde::{Deserialize, Serialize};

use crate::{
    Error, Filter, Journal, Sink, Time,
    journal::Fold,
    sieve::Sieve,
    skim::{parse, skim},
};

/// Past this many, those that have ended no longer wait for an older one that has not.
const MOST_WAITING: usize = 4096;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Session {
    pub id: String,
    pub process: String,
    pub workspace: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    pub task: Option<String>,
    pub unattended: bool,
    /// The session that this one served.
    pub parent: Option<String>,
    pub started: Time,
    /// When its authority began, if it did and the log says so.
    pub authorised: Option<Time>,
    pub granted: Vec<String>,
    pub revoked: Vec<String>,
    pub history: Vec<Step>,
    pub ended: Option<Time>,
    pub why: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Step {
    pub time: Time,
    pub change: Change,
    pub what: Option<String>,
    /// When a grant was to lapse.
    pub until: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Change {
    Granted,
    Revoked,
    Paused,
    Resumed,
}

struct Sessions<'a> {
    sieve: Sieve<'a>,
    /// By the record that started each, with whether it has changed since it was given.
    rows: BTreeMap<u64, (Session, bool)>,
    running: HashMap<String, u64>,
}

impl Journal {
    /// Gives those that ran at some time in the filter's span, the oldest first.
    pub fn sessions(&self, filter: &Filter, sink: &mut dyn Sink<Session>) -> Result<(), Error> {
        let select = |number, json: &[u8]| {
            let record = skim(number, json)?;
            let is_wanted = is_of_session(record.kind) && filter.has_session(record.subject);
            is_wanted.then(|| parse(number, json).map(Box::new)).transpose()
        };
        let (sieve, (rows, running)) = (Sieve::new(filter)?, Default::default());
        self.run(None, select, &mut Sessions { sieve, rows, running }, sink)
    }
}

pub(crate) fn is_of_session(kind: &[u8]) -> bool {
    kind.starts_with(b"session-") || kind.starts_with(b"grant")
}

impl Session {
    pub(crate) fn apply(&mut self, Record { time, event, .. }: Record<'_>) {
        let time = Time(time);
        let (change, what, until) = match event {
            Event::SessionStarted {
                session,
                process,
                workspace,
                task,
                unattended,
                parent,
                authorised,
                user,
            } => {
                self.user = user;
                (self.id, self.process, self.workspace) = (session, process, workspace);
                (self.task, self.unattended, self.parent) = (task, unattended, parent);
                (self.started, self.authorised) =
                    (time, (authorised == Some(true)).then_some(time));
                return;
            }
            Event::SessionEnded { why, .. } => {
                (self.ended, self.why) = (Some(time), Some(why));
                return;
            }
            Event::Granted { what, until, .. } => {
                self.authorised = self.authorised.or((what == AUTHORITY).then_some(time));
                self.granted.push(what.clone());
                (Change::Granted, Some(what), until.map(Time))
            }
            Event::GrantRevoked { what, .. } => {
                self.revoked.push(what.clone());
                (Change::Revoked, Some(what), None)
            }
            Event::SessionPaused { .. } => (Change::Paused, None, None),
            Event::SessionResumed { .. } => (Change::Resumed, None, None),
            _ => return,
        };
        self.history.push(Step { time, change, what, until });
    }

    pub fn lines(&self) -> Vec<String> {
        let Self { id, process, workspace, started, .. } = self;
        let why = self.why.as_deref().unwrap_or("no end is recorded");
        let mut lines = vec![format!("{started} {id} {process} in {workspace}: {why}")];
        lines.extend(self.task.iter().map(|task| format!("  task: {task}")));
        lines.extend(self.parent.iter().map(|parent| format!("  serves session {parent}")));
        let at_start = self.authorised.filter(|_| self.granted.iter().all(|it| it != AUTHORITY));
        lines.extend(at_start.map(|time| format!("  {time} authorised at launch")));
        lines.extend(self.history.iter().map(|Step { time, change, what, until }| {
            let what = what.as_deref().unwrap_or_default();
            let until = until.map(|time| format!(" until {time}")).unwrap_or_default();
            match change {
                Change::Granted => format!("  {time} granted {what}{until}"),
                Change::Revoked => format!("  {time} revoked {what}"),
                Change::Paused => format!("  {time} paused after a flood of refusals"),
                Change::Resumed => format!("  {time} resumed by a person"),
            }
        }));
        lines.extend(self.ended.map(|time| format!("  {time} ended")));
        lines
    }
}

impl Sessions<'_> {
    fn give(&self, row: Session, sink: &mut dyn Sink<Session>) -> Result<(), Error> {
        let Filter { since, until, .. } = self.sieve.filter;
        let texts = || {
            let all = [&row.id, &row.process, &row.workspace].into_iter();
            all.chain(&row.task).chain(&row.why).chain(&row.granted).map(String::as_str)
        };
        let is_wanted = until.is_none_or(|until| row.started < until)
            && since.zip(row.ended).is_none_or(|(since, ended)| since <= ended)
            && self.sieve.finds(texts);
        if is_wanted { Ok(sink.row(row)?) } else { Ok(()) }
    }
}

impl Fold<Box<Record<'static>>> for Sessions<'_> {
    type Row = Session;

    fn take(
        &mut self,
        number: u64,
        record: Box<Record<'static>>,
        sink: &mut dyn Sink<Session>,
    ) -> Result<(), Error> {
        let start = match &record.event {
            Event::SessionStarted { session, .. } => {
                self.running.insert(session.clone(), number);
                Some(number)
            }
            Event::SessionEnded { session, .. } => self.running.remove(session),
            Event::Granted { session, .. }
            | Event::GrantRevoked { session, .. }
            | Event::SessionPaused { session }
            | Event::SessionResumed { session } => self.running.get(session).copied(),
            _ => None,
        };
        // Its start has been pruned.
        let Some(start) = start else { return Ok(()) };
        let (row, has_changed) = self.rows.entry(start).or_default();
        row.apply(*record);
        *has_changed = true;
        let first_running = self.running.values().min().copied();
        let bound = first_running.filter(|_| self.rows.len() <= MOST_WAITING).unwrap_or(u64::MAX);
        let ended = Vec::from_iter(self.rows.extract_if(..bound, |_, it| it.0.ended.is_some()));
        ended.into_iter().try_for_each(|(_, (row, _))| self.give(row, sink))
    }

    fn rest(&mut self, _: bool, sink: &mut dyn Sink<Session>) -> Result<(), Error> {
        let changed = |(row, has_changed): &mut (Session, bool)| {
            std::mem::take(has_changed).then(|| row.clone())
        };
        let changed = Vec::from_iter(self.rows.values_mut().filter_map(changed));
        self.rows.retain(|_, (row, _)| row.ended.is_none());
        changed.into_iter().try_for_each(|row| self.give(row, sink))
    }
}
