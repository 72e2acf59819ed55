//! `esclusa reveal`.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use esclusa_content::reveal::{Format, MOST_BYTES, Revealed, reveal};
use signal_hook::{consts::SIGABRT, flag::register_conditional_shutdown};

use crate::output::Report;

const STACK_BYTES: usize = 32 << 20;
const GLANCE: Duration = Duration::from_millis(10);
const NEXT_STEP: &str = "treat the document as hostile, or raise";

#[derive(clap::Args)]
pub struct Args {
    /// HTML, mail, PDF, DOCX, Markdown or plain text; `-` reads standard input
    file: PathBuf,
    /// Its media type, such as "text/html; charset=utf-8", if its name does not tell
    #[arg(long = "type", value_name = "MEDIA-TYPE")]
    media_type: Option<String>,
    /// Give up after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Give up on needing more memory than this
    #[arg(long, value_name = "MIB", default_value_t = 1024, value_parser = clap::value_parser!(u32).range(64..))]
    memory: u32,
}

/// Hidden text is an answer like any other, so this is never false.
pub fn run(report: Report, args: Args) -> Result<bool> {
    let name =
        if args.file == Path::new("-") { "standard input".as_ref() } else { args.file.as_path() };
    let revealed = read(&args.file)
        .and_then(|bytes| within_limits(bytes, &args))
        .with_context(|| format!("cannot reveal {}", name.display()))?;
    let lines = if report.json { Vec::new() } else { lines(&revealed) };
    report.print(&revealed, lines)?;
    Ok(true)
}

fn read(file: &Path) -> Result<Vec<u8>> {
    let source: Box<dyn Read> =
        if file == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(file)?) };
    let mut bytes = Vec::new();
    source.take(MOST_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The kernel's limits end a process without a word, so they stand behind a watch that can speak.
fn within_limits(bytes: Vec<u8>, args: &Args) -> Result<Revealed> {
    let format = match &args.media_type {
        Some(given) if !given.is_empty() && !given.contains('/') => {
            bail!("{given} is not a media type; give one such as text/html")
        }
        Some(given) => Format::from_media_type(given),
        None => Format::from_name(&args.file),
    };
    let (seconds, memory) = (u64::from(args.timeout), u64::from(args.memory) << 20);
    esclusa_sandbox::limit_this_process(3 * memory + STACK_BYTES as u64, seconds + 10)?;
    // A refused allocation or a full stack prints its cause and aborts.
    register_conditional_shutdown(SIGABRT, crate::BAD_INPUT.into(), Arc::new(true.into()))?;
    let (send, receive) = mpsc::channel();
    thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(move || send.send(reveal(&bytes, format)))?;
    let start = Instant::now();
    loop {
        match receive.recv_timeout(GLANCE) {
            Ok(result) => return Ok(result?),
            Err(RecvTimeoutError::Disconnected) => bail!("its parser failed; treat it as damaged"),
            Err(_) if start.elapsed().as_secs() >= seconds => {
                bail!("it takes more than {seconds} s; {NEXT_STEP} --timeout")
            }
            Err(_) if resident_bytes().is_some_and(|bytes| bytes > memory) => {
                bail!("it needs more than {} MiB of memory; {NEXT_STEP} --memory", args.memory)
            }
            Err(_) => {}
        }
    }
}

fn resident_bytes() -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.split_once("RssAnon:")?.1.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}

/// The document's own lines are indented, so that none can pass for a heading.
fn lines(revealed: &Revealed) -> Vec<String> {
    let quoted = |text: &str| -> Vec<String> {
        text.lines()
            .map(|line| format!("  {}", line.replace('\t', "  ")).trim_end().into())
            .collect()
    };
    let mut lines = vec!["Visible:".to_owned()];
    lines.extend(quoted(&revealed.visible));
    for hidden in &revealed.hidden {
        lines.extend([String::new(), format!("Hidden ({}):", hidden.how)]);
        lines.extend(quoted(&hidden.text));
    }
    if revealed.hidden.is_empty() {
        lines.extend([String::new(), "No hidden text was found.".to_owned()]);
    }
    lines
}
