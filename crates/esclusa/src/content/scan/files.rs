//! Walks files and folders, and scans each file as a stream.

use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use esclusa_content::scan::{Finding, Scanner};
use serde::Serialize;
use walkdir::WalkDir;

use super::{documents, progress::Progress};

const CHUNK: u64 = 64 << 10;

#[derive(Default, Serialize)]
pub struct Outcome {
    pub flagged: bool,
    pub scanned: usize,
    pub findings: Vec<Found>,
    pub skipped: Vec<Unread>,
    pub errors: Vec<Unread>,
}

#[derive(Serialize)]
pub struct Found {
    pub path: String,
    /// None in a document that had to be parsed.
    pub line: Option<usize>,
    pub score: f32,
    pub why: String,
    pub excerpt: String,
    /// How it was kept from a person's eyes.
    pub hidden: Option<String>,
}

#[derive(Serialize)]
pub struct Unread {
    pub path: String,
    pub why: String,
}

pub fn scan(paths: &[PathBuf]) -> Outcome {
    let (mut outcome, mut progress) = (Outcome::default(), Progress::new());
    for path in paths {
        if path == Path::new("-") {
            outcome.read(path, Ok(io::stdin().lock()), &mut progress);
        } else if path.is_dir() {
            outcome.walk(path, &mut progress);
        } else {
            outcome.read(path, File::open(path), &mut progress);
        }
    }
    outcome.flagged = !outcome.findings.is_empty();
    outcome
}

impl Outcome {
    fn walk(&mut self, folder: &Path, progress: &mut Progress) {
        let entries = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| entry.file_name() != ".git") {
            match entry {
                Ok(entry) if entry.file_type().is_file() => {
                    self.read(entry.path(), File::open(entry.path()), progress);
                }
                Ok(entry) if entry.file_type().is_dir() => {}
                Ok(entry) => self.skipped.push(Unread::new(entry.path(), "a link or special file")),
                Err(error) => {
                    let why =
                        error.io_error().map_or_else(|| error.to_string(), |io| io.to_string());
                    self.errors.push(Unread::new(error.path().unwrap_or(folder), why));
                }
            }
        }
    }

    fn read(&mut self, path: &Path, source: io::Result<impl Read>, progress: &mut Progress) {
        match source
            .and_then(|source| scan_file(path, source, |len| progress.add(self.scanned, len)))
        {
            Ok(Some(findings)) => {
                self.scanned += 1;
                self.findings.extend(findings);
            }
            Ok(None) => self.skipped.push(Unread::new(path, "a binary file")),
            Err(error) => self.errors.push(Unread::new(path, error)),
        }
    }
}

impl Found {
    pub fn new(path: &Path, finding: Finding) -> Self {
        let Finding { line, score, why, excerpt, .. } = finding;
        Self { path: name(path), line: Some(line), score, why, excerpt, hidden: None }
    }

    pub fn reason(&self) -> String {
        match &self.hidden {
            Some(how) => format!("{}, and is hidden: {how}", self.why),
            None => self.why.clone(),
        }
    }
}

impl Unread {
    fn new(path: &Path, why: impl ToString) -> Self {
        Self { path: name(path), why: why.to_string() }
    }
}

fn name(path: &Path) -> String {
    path.strip_prefix(".").unwrap_or(path).to_string_lossy().into()
}

/// None for a binary file.
fn scan_file(
    path: &Path,
    mut source: impl Read,
    mut read: impl FnMut(usize),
) -> io::Result<Option<Vec<Found>>> {
    let mut start = Vec::new();
    source.by_ref().take(8).read_to_end(&mut start)?;
    let whole = start.chain(source);
    read(0);
    if let Some(media_type) = documents::media_type(path, &start) {
        return documents::findings(path, media_type, whole).map(Some);
    }
    Ok(scan_text(whole, read)?.map(|findings| {
        let mut found: Vec<_> = findings.into_iter().map(|each| Found::new(path, each)).collect();
        documents::mark_hidden(path, &mut found);
        found
    }))
}

fn scan_text(source: impl Read, mut read: impl FnMut(usize)) -> io::Result<Option<Vec<Finding>>> {
    let mut text =
        DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
    let (mut scanner, mut chunk) = (Scanner::new(), Vec::new());
    text.by_ref().take(CHUNK).read_to_end(&mut chunk)?;
    if is_binary(&chunk) {
        return Ok(None);
    }
    while !chunk.is_empty() {
        scanner.push(&chunk);
        read(chunk.len());
        chunk.clear();
        text.by_ref().take(CHUNK).read_to_end(&mut chunk)?;
    }
    Ok(Some(scanner.finish().findings))
}

/// By the share of control bytes. The usual test, any NUL, would let one byte hide a whole file.
fn is_binary(start: &[u8]) -> bool {
    let count = |wanted: fn(&u8) -> bool| start.iter().filter(|byte| wanted(byte)).count();
    let controls = count(|byte| matches!(byte, 1..=8 | 14..=26 | 28..=31));
    controls * 25 > count(|&byte| byte != 0)
}
