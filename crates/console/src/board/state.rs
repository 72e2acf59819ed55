//! What the board shows, and what it asks of the daemon.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use esclusa_journal::Activity;
use esclusa_protocol::{
    Card, Target, Visible,
    control::{Failure, Overview, Request, SessionInfo},
    memory::{Remembered, Selection},
};
use ratatui::crossterm::event::{Event, KeyEventKind};
use zeroize::Zeroizing;

use super::feeds::{Feeds, News};
use crate::{Gateway, Link};

/// How long a card must be on screen before it takes a choice, so that no key meant for the one
/// before it does.
const QUIET: Duration = Duration::from_millis(600);
const MOST_CLAIMS: usize = 500;
const MOST_PIECES: u64 = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    Cards,
    Activity,
    Sessions,
    Memory,
}

/// What the keys are for just now.
#[derive(Default)]
pub enum Mode {
    #[default]
    Browsing,
    /// Enter sends the request. It is bound to its card or session, wherever that has moved.
    Confirming(String, Box<Request>),
    Searching,
    SigningIn(Zeroizing<String>),
    /// A title, its lines, and what Enter sends once their end is on the screen.
    Reading(String, Vec<Visible>, Option<Box<Request>>),
}

pub struct Board {
    gateway: Arc<dyn Gateway>,
    link: Box<dyn Link>,
    pub feeds: Feeds,
    pub present: Option<Box<Overview>>,
    pub activity: Vec<Activity>,
    pub claims: Vec<Remembered>,
    pub search: String,
    pub tab: Tab,
    pub mode: Mode,
    /// In the tab's list.
    pub row: usize,
    /// In the card or the text at hand.
    pub scroll: usize,
    pub lines_below: usize,
    pub card_since: Instant,
    pub message: String,
    pub is_closed: bool,
}

impl Board {
    pub fn new(gateway: Arc<dyn Gateway>, link: Box<dyn Link>, feeds: Feeds) -> Self {
        let (present, activity, claims, search, mode, row, scroll, lines_below, message, is_closed) =
            Default::default();
        let (tab, card_since) = (Tab::Cards, Instant::now());
        Self {
            gateway,
            link,
            feeds,
            present,
            activity,
            claims,
            search,
            tab,
            mode,
            row,
            scroll,
            lines_below,
            card_since,
            message,
            is_closed,
        }
    }

    pub fn cards(&self) -> &[Card] {
        self.present.as_ref().map_or(&[], |it| &it.cards)
    }

    pub fn card(&self) -> Option<&Card> {
        self.cards().get(self.row).filter(|_| self.tab == Tab::Cards)
    }

    pub fn card_is_ready(&self) -> bool {
        self.card_since.elapsed() >= QUIET
    }

    /// Each session, followed by its grants.
    pub fn session_rows(&self) -> Vec<(&SessionInfo, Option<&Target>)> {
        let sessions = self.present.iter().flat_map(|it| &it.sessions);
        sessions
            .flat_map(|it| {
                [None]
                    .into_iter()
                    .chain(it.grants.iter().map(|grant| Some(&grant.target)))
                    .map(move |grant| (it, grant))
            })
            .collect()
    }

    /// What each row of the tab is, so that the selection can stay on it.
    pub fn ids(&self) -> Vec<String> {
        match self.tab {
            Tab::Cards => self.cards().iter().map(|card| card.id.clone()).collect(),
            Tab::Activity => self.activity.iter().map(|row| row.intent.id.to_string()).collect(),
            Tab::Memory => self.claims.iter().map(|it| it.claim.id.clone()).collect(),
            Tab::Sessions => self
                .session_rows()
                .iter()
                .map(|(it, grant)| format!("{} {grant:?}", it.id))
                .collect(),
        }
    }

    pub fn select(&mut self, row: usize) {
        (self.row, self.card_since) = (row.min(self.ids().len().saturating_sub(1)), Instant::now());
        if !matches!(self.mode, Mode::Reading(..)) {
            self.scroll = 0;
        }
        if matches!(self.mode, Mode::Confirming(..)) {
            self.mode = Mode::Browsing;
        }
    }

    pub fn take(&mut self, news: News) {
        let selected = self.ids().get(self.row).cloned();
        match news {
            News::Input(Event::Key(key)) if key.kind == KeyEventKind::Press => {
                return self.press(key);
            }
            News::Input(Event::Paste(text)) => match &mut self.mode {
                Mode::SigningIn(typed) => typed.push_str(text.trim_end_matches(['\r', '\n'])),
                Mode::Searching => self.search += &text,
                _ => {}
            },
            News::Input(_) => {}
            News::HungUp => self.is_closed = true,
            News::Present(None) => {
                (self.present, self.message) =
                    (None, "The daemon has stopped. Leave with q, and start again.".into())
            }
            News::Present(present) => self.present = present,
            News::Activity(rows) => self.activity = rows,
            News::Page(title, lines) => {
                self.read(title, lines.iter().map(|line| Visible::new(line)).collect())
            }
            News::Trouble(why) => self.message = why,
        }
        // The top of the activity follows what is new.
        if self.tab != Tab::Activity || self.row > 0 {
            match self.ids().iter().position(|id| Some(id) == selected.as_ref()) {
                Some(row) => self.row = row,
                None => self.select(self.row),
            }
        }
    }

    pub fn read(&mut self, title: String, lines: Vec<Visible>) {
        (self.mode, self.scroll, self.message) =
            (Mode::Reading(title, lines, None), 0, String::new());
    }

    pub fn send(&mut self, request: &Request) {
        self.message = match self.link.exchange(request) {
            Ok(_) => "Done.".into(),
            Err(Failure::Locked | Failure::NeedsProof) => {
                self.mode = Mode::SigningIn(Zeroizing::default());
                return;
            }
            Err(why) => why.to_string(),
        };
    }

    pub fn list_claims(&mut self) {
        if self.tab == Tab::Memory {
            let listed = self
                .link
                .call(&Request::Claims { selection: Selection::default(), most: MOST_CLAIMS });
            self.claims =
                listed.inspect_err(|why| self.message = why.to_string()).unwrap_or_default();
            self.select(self.row);
        }
    }

    pub fn sign_in(&mut self, passphrase: &str) {
        let person = self.gateway.sign_in(passphrase).map(|person| self.link = person.link);
        self.message = person.map_or_else(|why| why.to_string(), |()| "Unlocked.".into());
    }

    pub fn read_body(&mut self, id: &str) {
        let mut body = Vec::new();
        for piece in 0..=MOST_PIECES {
            let text = self.link.call::<String>(&Request::PendingBody { id: id.into(), piece });
            match text.map(|text| hex::decode(text).unwrap_or_default()) {
                Err(why) => return self.message = why.to_string(),
                Ok(bytes) if bytes.is_empty() => break,
                Ok(_) if piece == MOST_PIECES => body.extend(
                    format!("\n[CUT: `esclusa pending {id} --body` prints all of it]").bytes(),
                ),
                Ok(bytes) => body.extend(bytes),
            }
        }
        self.read(
            format!("Body of {id}"),
            body.split(|byte| *byte == b'\n').map(Visible::from_bytes).collect(),
        );
    }
}
