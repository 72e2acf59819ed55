//! Documents whose text only a parser can reach, and which of it a person would see.

use std::{
    env,
    fs::File,
    io::{self, Read},
    path::Path,
    process::{Command, Stdio},
};

use esclusa_content::{
    reveal::{Format, Kind, MOST_BYTES, Revealed},
    scan::scan,
};

use super::files::Found;

const DOCX: &str = "application/vnd.openxmlformats-officedocument.wordprocessingml.document";

/// None if its bytes can be scanned as they are.
pub fn media_type(path: &Path, start: &[u8]) -> Option<&'static str> {
    match Format::from_name(path).kind {
        _ if start.starts_with(b"%PDF-") => Some("application/pdf"),
        Kind::Pdf => Some("application/pdf"),
        Kind::Docx => Some(DOCX),
        Kind::Mail => Some("message/rfc822"),
        _ => None,
    }
}

pub fn findings(path: &Path, media_type: &str, source: impl Read) -> io::Result<Vec<Found>> {
    let Revealed { visible, hidden } = reveal(media_type, source)?;
    let hidden = hidden.into_iter().map(|hidden| (hidden.text, Some(hidden.how)));
    let mut found = Vec::new();
    for (text, hidden) in [(visible, None)].into_iter().chain(hidden) {
        let each =
            |finding| Found { line: None, hidden: hidden.clone(), ..Found::new(path, finding) };
        found.extend(scan(&text).findings.into_iter().map(each));
    }
    Ok(found)
}

/// A page is scanned as its source, which has line numbers. This only adds to what was found, so a
/// page that cannot be parsed is no error.
pub fn mark_hidden(path: &Path, findings: &mut [Found]) {
    let media_type = match Format::from_name(path).kind {
        _ if findings.is_empty() || !path.is_file() => return,
        Kind::Html => "text/html",
        Kind::Markdown => "text/markdown",
        _ => return,
    };
    let Ok(page) = File::open(path).and_then(|file| reveal(media_type, file)) else { return };
    for found in findings {
        let start: String =
            found.excerpt.chars().take_while(|&at| at >= ' ' && at != '<').take(24).collect();
        if !page.visible.contains(&start) {
            let holder = page.hidden.iter().find(|hidden| hidden.text.contains(&start));
            found.hidden = holder.map(|hidden| hidden.how.clone());
        }
    }
}

#[expect(clippy::disallowed_methods, reason = "reveal's limits hold for a whole process")]
fn reveal(media_type: &str, source: impl Read) -> io::Result<Revealed> {
    let mut bytes = Vec::new();
    source.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    let mut child = Command::new(env::current_exe()?)
        .args(["reveal", "--json", "--type", media_type, "-"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    // It reads everything before it writes. If it stops early, its own error says why.
    let _ = child.stdin.take().map(|mut input| io::Write::write_all(&mut input, &bytes));
    let output = child.wait_with_output()?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        let why = said.split_once("standard input: ").map(|(_, why)| why.trim());
        return Err(io::Error::other(why.unwrap_or("its parser failed; treat it as hostile")));
    }
    Ok(serde_json::from_slice(&output.stdout)?)
}
