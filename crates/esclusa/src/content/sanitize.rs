//! `esclusa sanitize`: Markdown from standard input to standard output.

use std::io::{self, Read, Write};

use anyhow::{Context, Result, ensure};
use esclusa_content::sanitize::{Removed, Sanitizer};

use crate::output::{Report, say};

const LARGEST_INPUT: u64 = 256 << 20;
const MOST_SAID: usize = 20;

#[derive(clap::Args)]
pub struct Args {
    /// A place that images and links may reach: HOST or *.HOST, with any :PORT and /PATH
    #[arg(long, value_name = "HOST")]
    allow: Vec<String>,
    /// Write safe HTML
    #[arg(long, group = "form")]
    html: bool,
    /// Write each part as soon as it is safe to show
    #[arg(long, group = "form", conflicts_with = "json")]
    stream: bool,
    /// Print the matching Content-Security-Policy, and read nothing
    #[arg(long, group = "form")]
    csp: bool,
}

pub fn run(report: Report, args: Args) -> Result<bool> {
    let sanitizer = Sanitizer::new(&args.allow)?;
    if args.csp {
        let policy = sanitizer.content_security_policy();
        return report.print(&serde_json::json!({ "csp": policy }), [&policy]).map(|()| true);
    }
    // Bytes that are not UTF-8 become U+FFFD.
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    let mut input = decoder
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .strip_bom(true)
        .build(io::stdin().lock());
    let clean = if args.stream {
        let (mut stream, mut piece) = (sanitizer.stream(), vec![0; 16 << 10]);
        while let count @ 1.. = input.read(&mut piece)? {
            write(&stream.push(&String::from_utf8_lossy(&piece[..count])))?;
        }
        stream.finish()
    } else {
        let mut text = String::new();
        input
            .take(LARGEST_INPUT + 1)
            .read_to_string(&mut text)
            .context("cannot read standard input")?;
        ensure!(text.len() as u64 <= LARGEST_INPUT, "the input is over 256 MiB; use --stream");
        if args.html { sanitizer.html(&text) } else { sanitizer.markdown(&text) }
    };
    if report.json {
        return report.print(&clean, [""; 0]).map(|()| true);
    }
    write(&clean.text)?;
    for Removed { kind, what } in clean.removed.iter().take(MOST_SAID) {
        say(format_args!(
            "removed {}: {}",
            format!("{kind:?}").to_lowercase(),
            what.escape_debug()
        ));
    }
    if let Some(more @ 1..) = clean.removed.len().checked_sub(MOST_SAID) {
        say(format_args!("and {more} more; --json lists them"));
    }
    Ok(true)
}

fn write(text: &str) -> io::Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes()).and_then(|()| out.flush())
}
