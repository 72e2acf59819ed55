//! The person's terminal, played by an emulator that shares no code with the relay.
#![allow(dead_code, reason = "the unit tests and the pty tests each use a part")]

use std::sync::mpsc;

use alacritty_terminal::{
    Term,
    event::{Event, EventListener},
    grid::Dimensions,
    index::Line,
    term::{Config, cell::Flags, test::TermSize},
    vte::ansi::{Processor, Timeout},
};
use esclusa_protocol::{Answer, Card, Choice, Class, Field, Visible};

pub const ARMED: &str = "Press a key to choose";
pub const SELECTED: &str = "Enter confirms";
pub const WAITING: &str = "Read first";

/// A card whose body has `lines` numbered lines.
pub fn card(id: &str, lines: usize) -> Card {
    let choices = [
        (Answer::Once, "Allow once"),
        (Answer::Session, "Allow for this session"),
        (Answer::Always, "Always allow"),
        (Answer::Deny, "Deny"),
    ];
    Card {
        with_passkey: Vec::new(),
        untrusted: Vec::new(),
        asks_for: None,
        expires: 0,
        id: id.into(),
        session: "s1".into(),
        class: Class::Mutate,
        targets: vec![],
        credential: None,
        fields: vec![Field {
            label: "Body".into(),
            lines: (0..lines).map(|line| Visible::new(&format!("{id} line {line}"))).collect(),
        }],
        choices: choices
            .map(|(answer, label)| Choice { answer, label: Visible::new(label) })
            .into(),
    }
}

pub struct Listener(mpsc::Sender<Event>);

impl EventListener for Listener {
    fn send_event(&self, event: Event) {
        let _ = self.0.send(event);
    }
}

/// Draws a synchronised update as it comes.
#[derive(Default)]
struct Immediate;

impl Timeout for Immediate {
    fn set_timeout(&mut self, _: std::time::Duration) {}
    fn clear_timeout(&mut self) {}
    fn pending_timeout(&self) -> bool {
        false
    }
}

pub struct Emulator {
    pub term: Term<Listener>,
    parser: Processor<Immediate>,
    events: mpsc::Receiver<Event>,
    pub clipboard_used: bool,
}

impl Emulator {
    pub fn new(rows: u16, columns: u16) -> Self {
        let (sender, events) = mpsc::channel();
        let config = Config { kitty_keyboard: true, scrolling_history: 100, ..Config::default() };
        let term = Term::new(config, &TermSize::new(columns.into(), rows.into()), Listener(sender));
        Self { term, parser: Processor::new(), events, clipboard_used: false }
    }

    pub fn showing(rows: u16, columns: u16, output: &str) -> Self {
        let mut emulator = Self::new(rows, columns);
        emulator.feed(output);
        emulator
    }

    /// Returns the terminal's replies.
    pub fn feed(&mut self, bytes: impl AsRef<[u8]>) -> String {
        self.parser.advance(&mut self.term, bytes.as_ref());
        let mut replies = String::new();
        for event in self.events.try_iter() {
            match event {
                Event::PtyWrite(reply) => replies += &reply,
                Event::ClipboardStore(..) | Event::ClipboardLoad(..) => self.clipboard_used = true,
                _ => {}
            }
        }
        replies
    }

    pub fn resize(&mut self, rows: u16, columns: u16) {
        self.term.resize(TermSize::new(columns.into(), rows.into()));
    }

    pub fn text(&self) -> String {
        let row = |line| self.term.grid()[Line(line)].into_iter().map(|cell| cell.c).collect();
        let rows: Vec<String> = (0..=self.term.bottommost_line().0).map(row).collect();
        rows.iter().map(|row| row.trim_end()).collect::<Vec<_>>().join("\n")
    }

    /// Panics at the first difference in the cursor, modes, colours, scrollback or any cell.
    #[track_caller]
    pub fn assert_same(&self, expected: &Self, case: &str) {
        let (got, wanted) = (self.facts(), expected.facts());
        for (got, wanted) in got.iter().zip(&wanted) {
            assert_eq!(got, wanted, "after {case:?}");
        }
        assert_eq!(got.len(), wanted.len(), "after {case:?}");
    }

    fn facts(&self) -> Vec<String> {
        let (term, grid) = (&self.term, self.term.grid());
        let mut facts = vec![
            self.text().replace('\t', " "),
            format!("{:?} {:?}", term.mode(), term.cursor_style()),
            format!("{:?} {}", grid.cursor.point, grid.cursor.input_needs_wrap),
            format!("{:?} {:?}", term.colors()[256], term.colors()[257]),
        ];
        let lines = (term.topmost_line().0..=term.bottommost_line().0).map(Line);
        for cell in lines.flat_map(|line| &grid[line]).chain([&grid.cursor.template]) {
            facts.push(format!(
                "{:?} {:?} {:?} {:?} {:?} {:?} {:?}",
                if cell.c == '\t' { ' ' } else { cell.c },
                cell.zerowidth().unwrap_or_default(),
                cell.fg,
                cell.bg,
                cell.flags - Flags::WRAPLINE,
                cell.underline_color(),
                cell.hyperlink().map(|link| link.uri().to_owned()),
            ));
        }
        facts
    }
}
