//! A page holds only placed letters, so words and lines are told by the gaps.

use super::{judge::Verdict, scene::Letter};
use crate::reveal::writer::Writer;

const SCAN_NOTE: &str = "[Text recognised in a scan. It was not compared with the picture.]";

pub fn write<'a>(letters: impl Iterator<Item = (&'a Letter, Verdict)>, writer: &mut Writer) {
    // The two halves are spaced apart, so that a hidden letter inside a word does not split it.
    let (mut last_shown, mut last_hidden, mut noted) = (None, None, false);
    for (letter, verdict) in letters.filter(|(letter, _)| !letter.text.trim().is_empty()) {
        if let Verdict::Hidden(how) = verdict {
            match last_hidden.replace(letter).map(|last| gap(last, letter)) {
                Some(Gap::None) => {}
                Some(Gap::Space) => writer.hide(" ", how),
                _ => writer.hidden_break(),
            }
            writer.hide(&letter.text, how);
            continue;
        }
        if verdict == Verdict::Recognised && !std::mem::replace(&mut noted, true) {
            writer.breaks(2);
            writer.exact(SCAN_NOTE);
            last_shown = None;
        }
        match last_shown.replace(letter).map_or(Gap::Lines(2), |last| gap(last, letter)) {
            Gap::None => {}
            Gap::Space => writer.space(),
            Gap::Lines(count) => writer.breaks(count),
        }
        writer.words(&letter.text);
    }
    writer.end_finding();
}

enum Gap {
    None,
    Space,
    Lines(usize),
}

fn gap(last: &Letter, next: &Letter) -> Gap {
    let em = last.along.hypot().max(next.along.hypot()).max(1e-9);
    let direction = last.along / last.along.hypot().max(1e-9);
    let step = next.start - last.end;
    let (forward, down) = (step.dot(direction) / em, step.cross(direction).abs() / em);
    let height = last.size.max(next.size).max(em) / em;
    match () {
        () if down > 1.8 * height => Gap::Lines(2),
        () if down > 0.7 * height => Gap::Lines(1),
        () if (-1.5..0.15).contains(&forward) => Gap::None,
        () => Gap::Space,
    }
}
