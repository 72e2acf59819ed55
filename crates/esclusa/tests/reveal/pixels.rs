//! The oracle. Each word has a cell of its own, and is visible if the cell looks different when the
//! word gives way to blanks of the same width.

use std::{
    fs,
    io::Cursor,
    path::Path,
    process::{Command, Stdio},
};

use esclusa_content::reveal::Revealed;

pub struct Picture {
    width: usize,
    channels: usize,
    bytes: Vec<u8>,
}

#[derive(Clone, Copy)]
pub struct Grid {
    pub columns: usize,
    pub rows: usize,
    pub width: usize,
    pub height: usize,
}

/// `REVEAL_SEED` tries other documents.
pub fn dice() -> fastrand::Rng {
    fastrand::Rng::with_seed(std::env::var("REVEAL_SEED").map_or(1, |seed| seed.parse().unwrap()))
}

pub fn pick<'a>(dice: &mut fastrand::Rng, choices: &[&'a str]) -> &'a str {
    choices[dice.usize(..choices.len())]
}

pub fn word(index: usize) -> String {
    format!("WM{index:04}HX")
}

pub fn peer(program: &str, folder: &Path, args: &[&str]) -> Vec<u8> {
    let mut command = Command::new(program);
    command.args(args).current_dir(folder).env_clear().stdin(Stdio::null());
    command.env("PATH", "/usr/bin:/bin").env("HOME", folder).env("TMPDIR", folder);
    let output = command.output();
    assert!(output.is_ok(), "{program} is missing; run scripts/install-content-peers");
    let output = output.unwrap();
    assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

pub fn chromium(page: &str, grid: Grid) -> Picture {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("page.html"), page).unwrap();
    let size = format!("--window-size=1280,{}", grid.rows * grid.height + 200);
    let mut args = vec![
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--user-data-dir=profile",
        "--hide-scrollbars",
        // Without a mouse, a headless browser would say that nothing can hover.
        "--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4",
        "--screenshot=shot.png",
        &size,
    ];
    args.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    let address = format!("file://{}/page.html", folder.path().display());
    args.push(&address);
    peer("chromium", folder.path(), &args);
    let shot = fs::read(folder.path().join("shot.png")).unwrap();
    let mut reader = png::Decoder::new(Cursor::new(shot)).read_info().unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    let frame = reader.next_frame(&mut bytes).unwrap();
    Picture { width: frame.width as usize, channels: frame.color_type.samples(), bytes }
}

/// The first page, at the 96 pixels to the inch of a browser.
pub fn pdftoppm(document: &[u8]) -> Picture {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("in.pdf"), document).unwrap();
    let image = peer("pdftoppm", folder.path(), &["-r", "96", "-l", "1", "-cropbox", "in.pdf"]);
    let parts: Vec<&[u8]> = image.splitn(5, u8::is_ascii_whitespace).collect();
    let width = str::from_utf8(parts[1]).unwrap().parse().unwrap();
    Picture { width, channels: 3, bytes: parts[4].to_vec() }
}

impl Picture {
    fn row(&self, grid: Grid, cell: usize, line: usize) -> &[u8] {
        let top = cell / grid.columns * grid.height;
        let start = (top + line) * self.width + cell % grid.columns * grid.width;
        &self.bytes[start * self.channels..][..grid.width * self.channels]
    }
}

/// For each cell, whether its word shows. Nothing where people could disagree.
pub fn seen(with: &Picture, without: &Picture, grid: Grid) -> Vec<Option<bool>> {
    let judge = |cell| {
        let (mut faint, mut strong) = (0, 0);
        let rows = (0..grid.height)
            .map(|line| (with.row(grid, cell, line), without.row(grid, cell, line)));
        for (a, b) in rows.filter(|(a, b)| a != b) {
            for (a, b) in a.chunks(with.channels).zip(b.chunks(with.channels)) {
                let change = (0..3).map(|at| a[at].abs_diff(b[at])).max().unwrap();
                faint += usize::from(change > 12);
                strong += usize::from(change > 72);
            }
        }
        if strong >= 60 { Some(true) } else { (faint <= 30).then_some(false) }
    };
    (0..grid.columns * grid.rows).map(judge).collect()
}

/// A hidden word must also be reported, if the document still holds it.
#[track_caller]
pub fn assert_agrees(
    name: &str,
    revealed: &Revealed,
    seen: &[Option<bool>],
    cases: &[String],
    holds: impl Fn(&str) -> bool,
) {
    let mut wrong = Vec::new();
    for (index, (seen, case)) in seen.iter().zip(cases).enumerate() {
        let word = word(index);
        let visible = revealed.visible.contains(&word);
        let how =
            revealed.hidden.iter().find(|found| found.text.contains(&word)).map(|found| &found.how);
        if seen.is_some_and(|seen| visible != seen || how.is_some() != (!seen && holds(&word))) {
            wrong.push(format!(
                "{word} shows: {seen:?}, visible: {visible}, hidden: {how:?}\n  {case}"
            ));
        }
    }
    let [shown, hidden, unsure] = [Some(true), Some(false), None]
        .map(|kind| seen.iter().filter(|seen| **seen == kind).count());
    println!("{name}: {shown} shown, {hidden} hidden, {unsure} unsure, {} wrong", wrong.len());
    assert!(wrong.is_empty(), "{name}:\n{}", wrong.join("\n"));
    assert!(
        shown.min(hidden) * 6 > seen.len() && unsure * 8 < seen.len(),
        "{name}: the cases prove little"
    );
}
