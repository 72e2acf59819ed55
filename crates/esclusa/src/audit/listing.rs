//! Prints the journals and a trace.

use std::io;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use esclusa_journal::{Activity, Error, Filter, Page, Progress, Query, Sink, Time, parse_time};
use esclusa_protocol::{Class, record::Verdict};
use serde::Serialize;

use super::{
    explain, open,
    screen::{Screen, check_reader},
};
use crate::{commands::Context, output::Report};

#[derive(clap::Args, Default)]
pub struct Common {
    /// Words that a row must hold, in any case
    words: Vec<String>,
    /// Only this session; the start of its id will do
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// A span such as 2h, or a date or time, in UTC unless it has an offset
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    since: Option<Time>,
    /// The first moment to leave out
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    until: Option<Time>,
    /// Go on as the log grows
    #[arg(long, short)]
    follow: bool,
}

#[derive(clap::Args, Default)]
pub struct Actions {
    #[command(flatten)]
    common: Common,
    /// A service, SSH host or MCP server of the policy; or web, tcp, or a host of those
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
    /// `ask` finds all that had a card, whatever the answer
    #[arg(long, value_parser = verdicts())]
    verdict: Option<Verdict>,
    /// Only actions of this class
    #[arg(long)]
    class: Option<Class>,
    /// Only actions whose reply looks like an injection
    #[arg(long)]
    flagged: bool,
    /// Only the latest few
    #[arg(long, value_name = "COUNT", conflicts_with = "follow")]
    last: Option<std::num::NonZeroUsize>,
}

struct Listing<Row> {
    report: Report,
    screen: Screen,
    follows: bool,
    lines: fn(&Row) -> Vec<String>,
}

pub fn activity(context: &Context, args: Actions) -> Result<()> {
    let Actions { common, service, verdict, class, flagged, last } = args;
    let filter = Filter { service, verdict, class, flagged, ..common.filter()? };
    let most = Page::LARGEST;
    ensure!(
        last.is_none_or(|it| it.get() <= most),
        "--last gives up to {most}; use --since for more"
    );
    let journal = open(context)?;
    let mut listing = Listing::new(context, &common, |row: &Activity| vec![row.to_string()]);
    let Some(limit) = last.map(usize::from) else {
        return quietly(journal.activity(&filter, &mut listing));
    };
    let page = journal.page(&Query { filter, limit, before: None }, &mut |it| listing.progress(it));
    quietly(page.and_then(|page| listing.print(page.rows.into_iter().rev())))
}

pub fn sessions(context: &Context, args: Common) -> Result<()> {
    let (filter, lines) = (args.filter()?, esclusa_journal::Session::lines);
    quietly(open(context)?.sessions(&filter, &mut Listing::new(context, &args, lines)))
}

pub fn events(context: &Context, args: Common) -> Result<()> {
    let (filter, lines) =
        (args.filter()?, |row: &esclusa_journal::Happening| vec![row.to_string()]);
    quietly(open(context)?.events(&filter, &mut Listing::new(context, &args, lines)))
}

pub fn trace(context: &Context, id: &str) -> Result<()> {
    let journal = open(context)?;
    let mut listing = Listing::new(context, &Common::default(), esclusa_journal::Trace::lines);
    let trace = journal.trace(id, &mut |it| listing.progress(it));
    quietly(trace.and_then(|trace| listing.print([trace])))
}

/// A reader that leaves has all that it wants.
fn quietly(result: Result<(), Error>) -> Result<()> {
    match result {
        Err(Error::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        other => other.map_err(explain),
    }
}

fn verdicts() -> impl TypedValueParser<Value = Verdict> {
    PossibleValuesParser::new(["allow", "ask", "deny"])
        .try_map(|name| serde_json::from_value(name.into()))
}

impl Common {
    fn filter(&self) -> Result<Filter> {
        let Self { since, until, .. } = *self;
        let is_backwards = since.zip(until).is_some_and(|(since, until)| since > until);
        ensure!(!is_backwards, "--since is later than --until; swap them");
        let (session, search) = (self.session.clone(), Some(self.words.join(" ")));
        Ok(Filter { session, since, until, search, ..Filter::default() })
    }
}

impl<Row: Serialize> Listing<Row> {
    fn new(context: &Context, args: &Common, lines: fn(&Row) -> Vec<String>) -> Self {
        Self { report: context.report, screen: Screen::new(), follows: args.follow, lines }
    }

    fn print(&mut self, rows: impl IntoIterator<Item = Row>) -> Result<(), Error> {
        rows.into_iter().try_for_each(|row| self.row(row))?;
        Ok(self.caught_up()?)
    }
}

impl<Row: Serialize> Sink<Row> for Listing<Row> {
    fn row(&mut self, row: Row) -> io::Result<()> {
        let lines = if self.report.json { Vec::new() } else { (self.lines)(&row) };
        self.report.write(&mut self.screen.waiting, &row, lines)?;
        self.screen.flush_if_full()
    }

    fn progress(&mut self, progress: Progress) {
        self.screen.progress(progress);
    }

    fn follows(&self) -> bool {
        self.follows
    }

    fn caught_up(&mut self) -> io::Result<()> {
        self.screen.finish()?;
        if self.follows { check_reader() } else { Ok(()) }
    }
}
