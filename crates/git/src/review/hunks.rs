//! The lines that differ, with three of context. The diff library's own printer takes only UTF-8.

use std::ops::Range;

use imara_diff::{Algorithm, Hunk, InternedInput, Token};

use super::patch::Diff;

const CONTEXT: u32 = 3;
const HEADING_BYTES: usize = 80;

/// Returns how many lines were added and removed.
pub fn write(before: &[u8], after: &[u8], diff: &mut Diff) -> (usize, usize) {
    // Its own estimate of the number of lines can be made huge.
    let mut input = InternedInput::default();
    input.update_before(before.split_inclusive(|&byte| byte == b'\n'));
    input.update_after(after.split_inclusive(|&byte| byte == b'\n'));
    let mut changes = imara_diff::Diff::compute(Algorithm::Myers, &input);
    changes.postprocess_lines(&input);
    let hunks: Vec<Hunk> = changes.hunks().collect();

    let (mut heading, mut searched) = (None, 0);
    for group in hunks.chunk_by(|one, next| next.before.start - one.before.end <= 2 * CONTEXT) {
        let (Some(first), Some(last)) = (group.first(), group.last()) else { continue };
        let lead = first.before.start.min(CONTEXT);
        let trail = (input.before.len() as u32 - last.before.end).min(CONTEXT);
        let old = first.before.start - lead..last.before.end + trail;
        let new = first.after.start.saturating_sub(lead)..last.after.end + trail;
        heading = lines(&input, &input.before, searched..old.start).rfind(is_heading).or(heading);
        searched = old.start;
        let place = format!("@@ -{} +{} @@", span(&old), span(&new));
        match heading.map(|line| line[..line.len().min(HEADING_BYTES)].trim_ascii_end()) {
            Some(heading) => diff.line(&[place.as_bytes(), b" ", heading]),
            None => diff.line(&[place.as_bytes()]),
        }
        let mut put = |sign: &[u8], side, range| {
            for line in lines(&input, side, range) {
                diff.line(&[sign, line.strip_suffix(b"\n").unwrap_or(line)]);
                if !line.ends_with(b"\n") {
                    diff.line(&[b"\\ No newline at end of file"]);
                }
            }
        };
        let mut done = old.start;
        for hunk in group {
            put(b" ", &input.before, done..hunk.before.start);
            put(b"-", &input.before, hunk.before.clone());
            put(b"+", &input.after, hunk.after.clone());
            done = hunk.before.end;
        }
        put(b" ", &input.before, done..old.end);
    }
    (changes.count_additions() as usize, changes.count_removals() as usize)
}

fn lines<'a>(
    input: &'a InternedInput<&[u8]>,
    side: &'a [Token],
    range: Range<u32>,
) -> impl DoubleEndedIterator<Item = &'a [u8]> {
    side[range.start as usize..range.end as usize].iter().map(|token| input.interner[*token])
}

fn is_heading(line: &&[u8]) -> bool {
    line.first().is_some_and(|byte| byte.is_ascii_alphabetic() || b"_$".contains(byte))
}

fn span(lines: &Range<u32>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => (lines.start + 1).to_string(),
        count => format!("{},{count}", lines.start + 1),
    }
}
