//! `--jsonl`: one answer for each line, given before the next is read.

use std::io::{self, BufRead, Read};

use anyhow::{Context, Result, ensure};
use bstr::BString;
use esclusa_content::scan::Scanner;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::output::Report;

const LONGEST_LINE: u64 = 64 << 20;

#[derive(Deserialize)]
struct Question {
    #[serde(default)]
    id: Value,
    /// Bytes, so that half a surrogate pair does not stop the run.
    text: BString,
}

#[derive(Serialize)]
struct Answer {
    id: Value,
    flagged: bool,
    score: f32,
}

pub fn answer() -> Result<()> {
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    let mut input =
        io::BufReader::new(decoder.utf8_passthru(true).strip_bom(true).build(io::stdin()));
    let mut line = Vec::new();
    for number in 1u64.. {
        line.clear();
        let len = input.by_ref().take(LONGEST_LINE + 1).read_until(b'\n', &mut line)? as u64;
        ensure!(len <= LONGEST_LINE, "line {number} is over 64 MiB; scan that text as a file");
        if len == 0 {
            break;
        } else if line.trim_ascii().is_empty() {
            continue;
        }
        let Question { id, text } = serde_json::from_slice(&line)
            .with_context(|| format!(r#"line {number} must be like {{"id": 1, "text": "..."}}"#))?;
        let mut scanner = Scanner::new();
        scanner.push(&text);
        let report = scanner.finish();
        let answer = Answer { id, flagged: report.flagged, score: report.score };
        Report { json: true }.print(&answer, [""; 0])?;
    }
    Ok(())
}
