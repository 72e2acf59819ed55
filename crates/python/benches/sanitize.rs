//! Rust's half of `compare.py`. Each line of input is a count and a file; each line of output is
//! the seconds that sanitising that file so many times took.

use std::{error::Error, fs, hint::black_box, io, time::Instant};

use esclusa_content::sanitize::Sanitizer;

fn main() -> Result<(), Box<dyn Error>> {
    if std::env::args().all(|argument| argument != "--driven") {
        println!("This is half of a benchmark: run crates/python/benches/compare.py.");
        return Ok(());
    }
    for line in io::stdin().lines() {
        let line = line?;
        let (count, file) = line.split_once(' ').ok_or("a line is COUNT FILE")?;
        let texts = vec![fs::read_to_string(file)?; count.parse()?];
        let start = Instant::now();
        for text in &texts {
            black_box(Sanitizer::new(black_box(["docs.acme.test"]))?.markdown(text));
        }
        println!("{}", start.elapsed().as_secs_f64());
    }
    Ok(())
}
