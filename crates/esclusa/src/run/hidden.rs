//! Picks from the hidden files what the daemon is to keep from leaving.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use esclusa_gate::shaped;
use esclusa_protocol::control::Hidden;
use esclusa_sandbox::is_tracked;

use crate::input::read_text;

const MOST_FILES: usize = 64;
const MOST_VALUES: usize = 128;
const MOST_PASSAGES: usize = 64;
const PASSAGES_IN_A_FILE: usize = 16;
const PASSAGE: usize = 48;
const SHORTEST: usize = 12;
const LONGEST_VALUE: usize = 256;
const SECRET_WORDS: [&str; 9] =
    ["KEY", "TOKEN", "SECRET", "PASS", "PASSWORD", "PASSWD", "PWD", "AUTH", "CREDENTIALS"];
/// Bundlers put these into the code that the agent reads.
const PUBLIC_WORDS: [&str; 4] = ["PUBLIC", "PUBLISHABLE", "VITE_", "REACT_APP_"];
const EXAMPLES: [&str; 4] = [".env.example", ".env.sample", ".env.template", ".env.dist"];

/// What the agent is given anyway, in an example or its environment, is left out.
pub fn pick(paths: &[PathBuf], environment: &[(OsString, OsString)]) -> Hidden {
    let mut hidden = Hidden::default();
    for file in files(paths) {
        let Ok(text) = read_text(&file) else { continue };
        let examples = EXAMPLES.map(|name| file.with_file_name(name));
        let examples =
            examples.iter().filter(|path| path.symlink_metadata().is_ok_and(|it| it.is_file()));
        let given = environment.iter().map(|(_, value)| value.to_string_lossy().into_owned());
        let open: Vec<String> = examples.flat_map(|path| read_text(path)).chain(given).collect();
        let is_private =
            |part: &&str| part.len() >= SHORTEST && !open.iter().any(|it| it.contains(part));

        let lines =
            || text.lines().filter(|line| !PUBLIC_WORDS.iter().any(|word| line.contains(word)));
        let known = lines()
            .flat_map(|line| shaped(line.as_bytes()))
            .flat_map(|found| str::from_utf8(found.text));
        let (random, phrases): (Vec<_>, Vec<_>) =
            lines().filter_map(secret_value).partition(|it| looks_random(it));
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let entry = |text: &str| {
            (name.to_string(), text[..text.floor_char_boundary(LONGEST_VALUE)].to_owned())
        };
        // The agent is shown the staged version of a tracked file, and so is its model.
        let values = if is_tracked(&file) { &mut hidden.passages } else { &mut hidden.values };
        values.extend(known.chain(random).filter(is_private).take(MOST_VALUES).map(entry));
        let passages = phrases.into_iter().chain(passages(text.trim())).filter(is_private);
        hidden.passages.extend(passages.take(MOST_PASSAGES).map(entry));
    }
    for (list, most) in [(&mut hidden.values, MOST_VALUES), (&mut hidden.passages, MOST_PASSAGES)] {
        let mut seen = std::collections::HashSet::new();
        list.retain(|(_, text)| seen.len() < most && seen.insert(text.clone()));
    }
    hidden
}

/// No link is followed, since the agent may have made it.
fn files(paths: &[PathBuf]) -> Vec<PathBuf> {
    let (mut files, mut waiting) = (Vec::new(), std::collections::VecDeque::from(paths.to_vec()));
    let inside =
        |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().take(MOST_FILES);
    for _ in 0..4 * MOST_FILES {
        let Some(path) = waiting.pop_front().filter(|_| files.len() < MOST_FILES) else { break };
        match path.symlink_metadata() {
            Ok(found) if found.is_dir() => waiting.extend(inside(&path).map(|entry| entry.path())),
            Ok(found) if found.is_file() => files.push(path),
            _ => {}
        }
    }
    files
}

/// The value of a setting that is named like a secret, the password in a URL, or a random word alone.
fn secret_value(line: &str) -> Option<&str> {
    let mark =
        if line.trim_end().trim_end_matches(['=', '"', ',']).contains('=') { '=' } else { ':' };
    let (name, value) = line.split_once(mark).or(looks_random(line).then_some(("KEY", line)))?;
    let value = value.split(" #").next()?.trim().trim_end_matches(',').trim_matches(['"', '\'']);
    if let Some((_, rest)) = value.split_once("://") {
        return Some(rest.rsplit_once('@')?.0.split_once(':')?.1);
    }
    let name = name.to_ascii_uppercase();
    let last_word =
        name.split(|letter: char| !letter.is_ascii_alphabetic()).rfind(|word| !word.is_empty())?;
    let is_secret =
        name.contains("SECRET") || SECRET_WORDS.iter().any(|word| last_word.ends_with(word));
    let is_path = value.starts_with(['.', '~'])
        || Path::new(value).extension().is_some() && value.contains('/');
    (is_secret && !is_path && !value.contains(' ')).then_some(value)
}

/// A phrase that someone made up, such as a default password, is often in the code as well.
fn looks_random(value: &str) -> bool {
    let kind = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let changes = value.as_bytes().array_windows().filter(|[one, next]| {
        one.is_ascii_alphanumeric() && next.is_ascii_alphanumeric() && kind(*one) != kind(*next)
    });
    changes.count() * 4 >= value.len()
}

/// Pieces spread over the text, so that any long copy holds one.
fn passages(text: &str) -> impl Iterator<Item = &str> {
    let step = text.len().div_ceil(PASSAGES_IN_A_FILE).max(PASSAGE);
    let starts = (0..(text.len() + 1).saturating_sub(PASSAGE)).step_by(step);
    let pieces = starts.map(|at| {
        text[text.floor_char_boundary(at)..text.floor_char_boundary(at + PASSAGE)].trim()
    });
    // A ruler or a run of spaces could be anywhere.
    pieces.filter(|piece| piece.bytes().collect::<std::collections::BTreeSet<_>>().len() >= 10)
}
