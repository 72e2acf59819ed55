//! `sanitize`, `scan` and `reveal`, from the start of the process to its end.

use std::{fs, path::Path, process::Stdio};

use esclusa_content::sanitize::Sanitizer;

use crate::{median, seconds, support::user_with};

const LINKS: &str = "Sales rose, as [the report](https://docs.acme.test/q3) and ![this](https://evil.test/c) show.\n\n";

pub fn run() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
    let pages = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let manual: String = pages.flat_map(fs::read_to_string).collect();
    let html = Sanitizer::default().html(&manual).text;
    let allow = ["sanitize", "--allow", "docs.acme.test"];
    let rig = user_with(&[]);
    for (name, args, unit) in [
        ("sanitize, the manual", &allow[..], &*manual),
        ("sanitize, two links a line", &allow, LINKS),
        ("sanitize, stray markup", &allow, "[`<a *"),
        ("sanitize --stream, the manual", &["sanitize", "--stream"], &manual),
        ("scan, the manual", &["scan", "input"], &manual),
        ("reveal, the manual as HTML", &["reveal", "input", "--type", "text/html"], &html),
    ] {
        let [usual, tenfold] = [1_000_000, 10_000_000].map(|size: usize| {
            let (file, text) = (rig.work.join("input"), unit.repeat(size.div_ceil(unit.len())));
            fs::write(&file, &text).unwrap();
            let once = || {
                let mut command = rig.program(&rig.binary);
                command.args(args).stdin(fs::File::open(&file).unwrap());
                let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
                assert!(matches!(status.code(), Some(0 | 1)), "{name}: {status}");
            };
            text.len() as f64 / 1e6 / median((0..5).map(|_| seconds(once)))
        });
        println!("{name}: {usual:.0} MB/s at 1 MB, {tenfold:.0} MB/s at 10 MB");
    }
}
