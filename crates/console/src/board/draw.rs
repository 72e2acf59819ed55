//! How the board looks. Every text from elsewhere is made visible first.

use std::time::Duration;

use esclusa_journal::{Activity, Ended, Time};
use esclusa_protocol::{Card, Visible, memory::Remembered};
use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::{Style, Stylize},
    text::{Line, Span},
    widgets::{Block, Borders, List, ListState, Paragraph, Tabs},
};

use super::state::{Board, Mode, Tab};
use crate::lines;

pub const TICK: Duration = Duration::from_millis(200);

fn shown(text: impl AsRef<str>) -> String {
    Visible::new(text.as_ref()).to_string()
}

impl Board {
    pub fn draw(&mut self, frame: &mut Frame<'_>) {
        let foot = self.foot(frame.area().width.into());
        let heights =
            [Constraint::Length(1), Constraint::Fill(1), Constraint::Length(foot.len() as u16)];
        let [head, body, bottom] = Layout::vertical(heights).areas(frame.area());
        let sessions = self.present.as_ref().map_or(0, |it| it.sessions.len());
        let titles = [
            format!("Cards ({})", self.cards().len()),
            "Activity".into(),
            format!("Sessions ({sessions})"),
            "Memory".into(),
        ];
        frame.render_widget(Tabs::new(titles).select(self.tab as usize), head);
        frame.render_widget(self.state().right_aligned(), head);
        frame.render_widget(Paragraph::new(foot), bottom);

        let columns = usize::from(body.width);
        match (&self.mode, self.tab, self.card()) {
            (Mode::Reading(title, text, _), ..) => {
                let wrapped = text.iter().flat_map(|line| {
                    lines::wrap(line.as_str(), columns.saturating_sub(3)).into_iter().enumerate()
                });
                let text = wrapped
                    .map(|(part, text)| Line::from(vec![gutter(part > 0), text.to_owned().into()]));
                self.page(frame, body, shown(title), text.collect())
            }
            (_, Tab::Cards, Some(card)) => {
                let left = card.expires.saturating_sub(Time::now().0) / 1000;
                let (place, count) = (self.row + 1, self.cards().len());
                let title = format!(
                    "{} · card {} · {place} of {count} · {}:{:02} left",
                    card.class,
                    card.id,
                    left / 60,
                    left % 60
                );
                self.page(frame, body, title, card_lines(card, columns))
            }
            (_, Tab::Cards, None) => {
                self.page(frame, body, "No card is waiting".into(), Vec::new())
            }
            (_, Tab::Activity, _) => {
                let title = if self.search.is_empty() {
                    "Newest first, in UTC".into()
                } else {
                    format!("With: {}", shown(&self.search))
                };
                self.list(frame, body, title, self.activity.iter().map(activity_line).collect())
            }
            (_, Tab::Memory, _) => {
                let line = |it: &Remembered| {
                    Line::from(shown(format!(
                        "{:<11}{}",
                        it.claim.trust.to_string(),
                        it.claim.claim
                    )))
                };
                self.list(
                    frame,
                    body,
                    "Held for review, then the newest".into(),
                    self.claims.iter().map(line).collect(),
                )
            }
            (_, Tab::Sessions, _) => self.list(frame, body, "Running".into(), self.session_lines()),
        }
    }

    fn state(&self) -> Line<'static> {
        match self.present.as_ref().map(|it| &it.status) {
            None => "no daemon ".red().into(),
            Some(status) if status.log_writable == Some(false) => "log unwritable ".red().into(),
            Some(status) if status.locked => "locked ".yellow().into(),
            Some(_) => "esclusa ".dim().into(),
        }
    }

    fn page(
        &mut self,
        frame: &mut Frame<'_>,
        area: Rect,
        title: String,
        mut text: Vec<Line<'static>>,
    ) {
        let room = usize::from(area.height.saturating_sub(2));
        self.scroll = self.scroll.min(text.len().saturating_sub(room));
        let (above, below) = (self.scroll, text.len().saturating_sub(self.scroll + room));
        self.lines_below = below;
        let mut block = rules(title);
        if above + below > 0 {
            block =
                block.title_bottom(format!(" {above} lines above, {below} below ").yellow().bold());
        }
        frame.render_widget(
            Paragraph::new(text.drain(above..).take(room).collect::<Vec<_>>()).block(block),
            area,
        );
    }

    fn list(&self, frame: &mut Frame<'_>, area: Rect, title: String, rows: Vec<Line<'static>>) {
        let list = List::new(rows)
            .block(rules(title))
            .highlight_symbol("> ")
            .highlight_style(Style::new().bold());
        frame.render_stateful_widget(
            list,
            area,
            &mut ListState::default().with_selected(Some(self.row)),
        );
    }

    fn session_lines(&self) -> Vec<Line<'static>> {
        let line = |(session, grant): (&esclusa_protocol::control::SessionInfo, Option<_>)| {
            let state = if session.revoked {
                "revoked "
            } else if session.paused {
                "paused "
            } else {
                ""
            };
            match grant {
                Some(target) => Line::from(shown(format!("    granted {target}"))),
                None => Line::from(vec![
                    format!("{} ", session.id).into(),
                    state.red(),
                    shown(&session.process).into(),
                    shown(format!(" in {}", session.workspace.display())).dim(),
                ]),
            }
        };
        self.session_rows().into_iter().map(line).collect()
    }

    fn foot(&self, columns: usize) -> Vec<Line<'static>> {
        let (text, style) = match (&self.mode, self.tab) {
            (Mode::Confirming(what, _), _) => {
                (format!("{what}? Enter confirms"), Style::new().reversed())
            }
            (Mode::SigningIn(_), _) => {
                ("Passphrase (it is not shown), then Enter:".into(), Style::new().reversed())
            }
            (Mode::Searching, _) => (format!("Search: {}_", self.search), Style::new()),
            (Mode::Reading(.., Some(_)), _) => (
                "Read to the end, then Enter vouches for it · Esc back".into(),
                Style::new().reversed(),
            ),
            (Mode::Reading(..), _) => ("↑↓ scroll · Esc back".into(), Style::new().dim()),
            (Mode::Browsing, tab) => {
                let own = [
                    "←→ card · ↑↓ scroll · b body",
                    "Enter trace · / search",
                    "r revoke · x stop",
                    "Enter read · v vouch · e expire · d delete",
                ][tab as usize];
                let lock = if self.present.as_ref().is_some_and(|it| it.status.locked) {
                    "U unlock"
                } else {
                    "L lock"
                };
                (format!("{own} · Tab next · {lock} · q quit"), Style::new().dim())
            }
        };
        let choices =
            self.card().filter(|_| matches!(self.mode, Mode::Browsing | Mode::Confirming(..)));
        let choices = choices
            .iter()
            .flat_map(|card| lines::choices(card, columns))
            .map(|line| laid_out(line, false));
        let ready = if self.card_is_ready() { Style::new() } else { Style::new().dim() };
        let texts = [(shown(&self.message), Style::new().yellow()), (shown(text), style)];
        let texts = texts.iter().filter(|(text, _)| !text.is_empty());
        let wrapped = texts.flat_map(|(text, style)| {
            lines::wrap(text, columns).into_iter().map(|part| Line::styled(part.to_owned(), *style))
        });
        choices.map(|line| line.style(ready)).chain(wrapped).collect()
    }
}

fn rules(title: String) -> Block<'static> {
    Block::new().borders(Borders::TOP | Borders::BOTTOM).title(format!(" {title} "))
}

fn gutter(is_continued: bool) -> Span<'static> {
    if is_continued { "┆ " } else { "│ " }.dim()
}

fn card_lines(card: &Card, columns: usize) -> Vec<Line<'static>> {
    let all = lines::fields(card, columns);
    // A value may be cut where its line wraps.
    let whole_lines =
        all.chunk_by(|_, next| matches!(next, lines::Line::Field { continued: true, .. }));
    let marked = whole_lines.flat_map(|parts| {
        let whole = String::from_iter(parts.iter().map(|part| match part {
            lines::Line::Field { text, .. } => text,
            _ => "",
        }));
        let is_untrusted = card.untrusted.iter().any(|value| whole.contains(value.as_str()));
        parts.iter().map(move |part| laid_out(part.clone(), is_untrusted))
    });
    marked.collect()
}

fn laid_out(line: lines::Line, is_untrusted: bool) -> Line<'static> {
    match line {
        lines::Line::Field { label, text, continued } => {
            let style = match label.trim() {
                _ if is_untrusted => Style::new().yellow(),
                "why" | "warning" => Style::new().bold(),
                _ => Style::new(),
            };
            vec![format!("  {label} ").dim(), gutter(continued), Span::styled(text, style)].into()
        }
        lines::Line::Choice { answer, text, continued } => {
            let key = if continued {
                "   ".into()
            } else {
                format!("[{}]", char::from(lines::key_for(answer)))
            };
            vec![format!("  {key} ").bold(), text.into()].into()
        }
        lines::Line::Legend(_) => Line::default(),
    }
}

fn activity_line(row: &Activity) -> Line<'static> {
    let outcome = format!("{:<11}", row.outcome.to_string());
    let outcome = match row.outcome {
        Ended::Done => outcome.green(),
        Ended::Refused | Ended::Failed => outcome.red(),
        _ => outcome.yellow(),
    };
    let (time, flag) = (row.time.to_string(), if row.flags.is_empty() { "" } else { "flagged " });
    let clock = format!("{} ", time.get(11..19).unwrap_or_default()).dim();
    vec![
        clock,
        outcome,
        format!("{:<13}", row.intent.class.to_string()).into(),
        flag.yellow(),
        shown(row.request()).into(),
    ]
    .into()
}
