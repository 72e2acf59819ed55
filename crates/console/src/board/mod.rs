//! `esclusa console`: cards, activity and sessions on one screen, by keyboard.

mod draw;
mod feeds;
mod keys;
mod state;

use std::{
    io,
    sync::{Arc, mpsc},
    thread,
};

use esclusa_journal::Journal;
use feeds::{Feeds, News};
use ratatui::crossterm::{
    event::{self, DisableBracketedPaste, EnableBracketedPaste},
    execute,
};
use state::Board;

use crate::{Gateway, Link};

/// `link` has proved a person. Returns when they leave.
pub fn show(gateway: Arc<dyn Gateway>, link: Box<dyn Link>, journal: Journal) -> io::Result<()> {
    let (tell, news) = mpsc::channel();
    let mut board = Board::new(gateway.clone(), link, Feeds::start(gateway, journal, tell.clone()));
    let mut screen = ratatui::try_init()?;
    thread::spawn(
        move || while tell.send(event::read().map_or(News::HungUp, News::Input)).is_ok() {},
    );
    // A paste then comes whole, and cannot answer.
    let shown = execute!(io::stdout(), EnableBracketedPaste).and_then(|()| {
        while !board.is_closed {
            screen.draw(|frame| board.draw(frame))?;
            // The time that a card has left runs by itself.
            news.recv_timeout(draw::TICK).into_iter().for_each(|it| board.take(it));
        }
        Ok(())
    });
    execute!(io::stdout(), DisableBracketedPaste).and(ratatui::try_restore()).and(shown)
}
