//! What each key does.

use esclusa_protocol::{
    Visible,
    control::Request,
    memory::{MemoryChange, Remembered, Selection},
};
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use zeroize::Zeroizing;

use super::state::{Board, Mode, Tab};
use crate::lines::key_for;

const PAGE: usize = 10;

impl Board {
    pub fn press(&mut self, KeyEvent { code, modifiers, .. }: KeyEvent) {
        if modifiers.contains(KeyModifiers::CONTROL) {
            self.is_closed = code == KeyCode::Char('c');
            return;
        }
        self.message.clear();
        match (std::mem::take(&mut self.mode), code) {
            (Mode::Searching, KeyCode::Enter) => self.feeds.search(&self.search),
            (Mode::Searching | Mode::Browsing, KeyCode::Esc) => {
                self.search.clear();
                self.feeds.search("");
            }
            (Mode::Reading(..), KeyCode::Esc | KeyCode::Char('q')) => self.select(self.row),
            (_, KeyCode::Esc) => {}
            (Mode::Confirming(_, request), KeyCode::Enter) => {
                self.send(&request);
                self.list_claims();
            }
            (Mode::Reading(.., Some(request)), KeyCode::Enter) if self.lines_below == 0 => {
                self.send(&request);
                self.list_claims();
            }
            (Mode::SigningIn(passphrase), KeyCode::Enter) => self.sign_in(&passphrase),
            (Mode::SigningIn(mut passphrase), code) => {
                edit(&mut passphrase, code);
                self.mode = Mode::SigningIn(passphrase);
            }
            (Mode::Searching, code) => {
                edit(&mut self.search, code);
                self.mode = Mode::Searching;
            }
            (reading @ Mode::Reading(..), code) => {
                (self.mode, self.scroll) = (reading, moved(self.scroll, code))
            }
            // A word typed at the wrong window must not end in a choice.
            (Mode::Confirming(..), _) => self.select(self.row),
            (Mode::Browsing, code) => self.browse(code),
        }
    }

    fn browse(&mut self, code: KeyCode) {
        match (self.tab, code) {
            (_, KeyCode::Char('q')) => self.is_closed = true,
            (_, KeyCode::Char('L')) => self.send(&Request::Lock),
            (_, KeyCode::Char('U')) => self.mode = Mode::SigningIn(Zeroizing::default()),
            (tab, KeyCode::Tab | KeyCode::BackTab) => {
                let tabs = [Tab::Cards, Tab::Activity, Tab::Sessions, Tab::Memory];
                self.tab =
                    tabs[(tab as usize + if code == KeyCode::Tab { 1 } else { 3 }) % tabs.len()];
                self.select(0);
                self.list_claims();
            }
            (Tab::Cards, KeyCode::Left) => self.select(self.row.saturating_sub(1)),
            (Tab::Cards, KeyCode::Right) => self.select(self.row + 1),
            (Tab::Cards, KeyCode::Char(key)) => self.choose(key),
            (Tab::Cards, code) => self.scroll = moved(self.scroll, code),
            (Tab::Activity, KeyCode::Char('/')) => self.mode = Mode::Searching,
            (Tab::Activity, KeyCode::Enter) => {
                self.ids().get(self.row).into_iter().for_each(|id| self.feeds.trace(id.clone()))
            }
            (Tab::Sessions, KeyCode::Char(key @ ('r' | 'x'))) => self.take_away(key == 'x'),
            (Tab::Memory, code @ (KeyCode::Enter | KeyCode::Char(_))) => self.tend(code),
            (_, code) => self.select(moved(self.row, code)),
        }
    }

    fn choose(&mut self, key: char) {
        let Some(card) = self.card().cloned() else { return };
        match card.choices.iter().find(|choice| char::from(key_for(choice.answer)) == key) {
            Some(choice) if self.card_is_ready() => {
                let request = Request::Answer { id: card.id.clone(), answer: choice.answer };
                self.mode = Mode::Confirming(choice.label.to_string(), request.into());
            }
            None if key == 'b' => self.read_body(&card.id),
            _ => self.card_since = std::time::Instant::now(),
        }
    }

    fn tend(&mut self, code: KeyCode) {
        let Some(Remembered { project, claim }) = self.claims.get(self.row).cloned() else {
            return;
        };
        let asking = |change| {
            let (project, ids) = (Some(project.clone()), vec![claim.id.clone()]);
            let selection = Selection { project, ids, ..Selection::default() };
            Box::new(Request::ChangeClaims { selection, change })
        };
        let confirming = |verb, change| {
            let start = String::from_iter(claim.claim.chars().take(60));
            Mode::Confirming(format!("{verb} {} ({start})", claim.id), asking(change))
        };
        self.mode = match code {
            KeyCode::Char('e') => {
                confirming("Expire within a day", MemoryChange::Expire(24 * 60 * 60 * 1000))
            }
            KeyCode::Char('d') => confirming("Delete", MemoryChange::Forget),
            KeyCode::Enter | KeyCode::Char('v') => {
                let sources = claim.source.iter().map(|source| format!("After reading {source}"));
                let lines = sources
                    .chain([format!("In {}", project.display()), String::new()])
                    .chain(claim.claim.lines().map(Into::into))
                    .map(|line| Visible::new(&line));
                let vouching = (code != KeyCode::Enter).then(|| asking(MemoryChange::Review));
                (self.scroll, self.lines_below) = (0, usize::MAX);
                Mode::Reading(format!("Claim {}", claim.id), lines.collect(), vouching)
            }
            _ => return,
        };
    }

    fn take_away(&mut self, stops: bool) {
        let Some((session, grant)) = self
            .session_rows()
            .get(self.row)
            .map(|(it, grant)| (it.id.clone(), grant.map(ToString::to_string)))
        else {
            return;
        };
        let (what, request) = match (stops, grant) {
            (true, _) => (format!("Stop the agent of {session}"), Request::Stop { session }),
            (false, grant) => (
                format!("Revoke {}", grant.as_ref().unwrap_or(&session)),
                Request::Revoke { session, grant },
            ),
        };
        self.mode = Mode::Confirming(what, request.into());
    }
}

fn edit(text: &mut String, code: KeyCode) {
    match code {
        KeyCode::Char(letter) => text.push(letter),
        KeyCode::Backspace => _ = text.pop(),
        _ => {}
    }
}

fn moved(at: usize, code: KeyCode) -> usize {
    match code {
        KeyCode::Up => at.saturating_sub(1),
        KeyCode::Down => at.saturating_add(1),
        KeyCode::PageUp => at.saturating_sub(PAGE),
        KeyCode::PageDown => at.saturating_add(PAGE),
        KeyCode::Home => 0,
        KeyCode::End => usize::MAX,
        _ => at,
    }
}
