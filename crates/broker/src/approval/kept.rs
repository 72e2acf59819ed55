//! What the log keeps of a card.

use esclusa_protocol::{
    Card, Visible,
    record::{Event, Shown},
};

use crate::Session;

/// Each field has a share of its own, so that a long body cannot push out the headers.
const LONGEST_FIELD: usize = 40 << 10;
const LONGEST_CARD: usize = 256 << 10;
/// What a line's label takes.
const MARGIN: usize = 16;
const SHORTEST_TOKEN: usize = 20;
const LOGIN_WORDS: [&str; 9] =
    ["auth", "cookie", "credential", "key", "pass", "secret", "session", "signature", "token"];

impl Session {
    pub(super) fn record_card(&self, card: &Card) {
        let (mut kept, mut cut, mut masked) = (card.clone(), false, false);
        for field in &mut kept.fields {
            let mut room = LONGEST_FIELD;
            for line in std::mem::take(&mut field.lines) {
                let text = match line.as_str().split_once(": ") {
                    Some((name, value)) if field.label == "headers" && is_login(name, value) => {
                        format!("{name}: {}", "*".repeat(value.len()))
                    }
                    _ => self.protected.scrub(line.to_string()),
                };
                masked |= text != line.as_str();
                let start = &text[..text.floor_char_boundary(room)];
                field.lines.push(Visible::new(start));
                if start.len() < text.len() {
                    field.lines.push(Visible::new("(the log keeps no more of this field)"));
                    cut = true;
                    break;
                }
                room = room.saturating_sub(text.len() + MARGIN);
            }
        }
        let mut text = kept.to_string();
        cut |= text.len() > LONGEST_CARD;
        text.truncate(text.floor_char_boundary(LONGEST_CARD));
        let Card { id, session, .. } = kept;
        self.journal.note(Event::CardShown { id, session, card: Shown { text, cut, masked } });
    }
}

/// The vault does not know the agent's own logins, so they are told by their name or their look.
fn is_login(header: &str, value: &str) -> bool {
    let is_ours = value.starts_with("(the ") && value.ends_with(')');
    let is_token = |run: &str| run.len() >= SHORTEST_TOKEN && run.contains(char::is_numeric);
    let mut runs = value.split(|it: char| !it.is_alphanumeric() && !"-_+=".contains(it));
    let looks_so = !header.starts_with("content-") && runs.any(is_token);
    !is_ours && (looks_so || LOGIN_WORDS.iter().any(|word| header.contains(word)))
}
