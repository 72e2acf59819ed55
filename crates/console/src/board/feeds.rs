//! The threads that wait for the daemon and read the log, so that the screen never does.

use std::{
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError, Sender},
    },
    thread,
    time::Duration,
};

use esclusa_journal::{Activity, Filter, Journal, Query};
use esclusa_protocol::control::{Overview, Request};
use ratatui::crossterm::event::Event;

use crate::Gateway;

const ROWS: usize = 500;
const REFRESH: Duration = Duration::from_millis(500);

pub enum News {
    Input(Event),
    HungUp,
    /// `None` once the daemon has gone.
    Present(Option<Box<Overview>>),
    Activity(Vec<Activity>),
    /// A text to read, after its title.
    Page(String, Vec<String>),
    Trouble(String),
}

pub struct Feeds {
    journal: Journal,
    tell: Sender<News>,
    search: Sender<Option<String>>,
}

impl Feeds {
    pub fn start(gateway: Arc<dyn Gateway>, journal: Journal, tell: Sender<News>) -> Self {
        let (search, searches) = mpsc::channel();
        let (present, activity, log) = (tell.clone(), tell.clone(), journal.clone());
        thread::spawn(move || {
            watch(&*gateway, &present);
            present.send(News::Present(None))
        });
        thread::spawn(move || {
            let mut query = Query { filter: Filter::default(), limit: ROWS, before: None };
            loop {
                let news = log.page(&query, &mut |_| {});
                activity
                    .send(news.map_or_else(
                        |why| News::Trouble(why.to_string()),
                        |it| News::Activity(it.rows),
                    ))
                    .ok()?;
                // A search may read the whole log, so it is not repeated unasked.
                match searches.recv_timeout(if query.filter.search.is_some() {
                    Duration::MAX
                } else {
                    REFRESH
                }) {
                    Ok(search) => query.filter.search = search,
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => return Some(()),
                }
            }
        });
        Self { journal, tell, search }
    }

    pub fn search(&self, words: &str) {
        let _ = self.search.send(Some(words.trim().to_owned()).filter(|it| !it.is_empty()));
    }

    pub fn trace(&self, id: String) {
        let (journal, tell) = (self.journal.clone(), self.tell.clone());
        thread::spawn(move || match journal.trace(&id, &mut |_| {}) {
            Ok(trace) => tell.send(News::Page(format!("Trace of {id}"), trace.lines())),
            Err(why) => tell.send(News::Trouble(why.to_string())),
        });
    }
}

fn watch(gateway: &dyn Gateway, tell: &Sender<News>) -> Option<()> {
    let (mut link, mut seen) = (gateway.connect().ok()?, None);
    loop {
        let overview: Overview = link.call(&Request::Watch { seen }).ok()?;
        seen = Some(overview.digest);
        tell.send(News::Present(Some(overview.into()))).ok()?;
    }
}
