//! Scrubs a command's output, and keeps its start and end for the record.

use std::{collections::VecDeque, sync::Arc};

use esclusa_protocol::record::Recording;

use super::Printed;
use crate::{
    journal::Ending,
    scrub::{Scrubber, Scrubbing, Sought},
};

/// Of the start, and again of the end.
const KEPT: usize = 16 << 10;

/// Writes its recording however the command ends.
pub struct Recorder<'a> {
    scrubber: Arc<Scrubber>,
    out: Scrubbing,
    err: Scrubbing,
    /// Standard output is text, and not a protocol.
    keeps_out: bool,
    start: Vec<u8>,
    end: VecDeque<u8>,
    length: u64,
    ending: &'a mut Ending,
}

impl<'a> Recorder<'a> {
    pub fn new(scrubber: &Arc<Scrubber>, keeps_out: bool, ending: &'a mut Ending) -> Self {
        let [out, err] = [(); 2].map(|()| Scrubbing::new(scrubber.clone(), Sought::Unique));
        let (start, end, length) = Default::default();
        Self { scrubber: scrubber.clone(), out, err, keeps_out, start, end, length, ending }
    }

    pub fn scrub(&mut self, printed: Printed) -> Printed {
        let printed = match printed {
            Printed::Out(bytes) => Printed::Out(self.out.push(bytes)),
            Printed::Err(bytes) => Printed::Err(self.err.push(bytes)),
        };
        match &printed {
            Printed::Out(_) if !self.keeps_out => {}
            Printed::Out(bytes) | Printed::Err(bytes) => self.keep(bytes),
        }
        printed
    }

    fn keep(&mut self, bytes: &[u8]) {
        self.ending.read(bytes);
        self.length += bytes.len() as u64;
        let (first, rest) = bytes.split_at(bytes.len().min(KEPT - self.start.len()));
        self.start.extend(first);
        self.end.extend(&rest[rest.len().saturating_sub(KEPT)..]);
        self.end.drain(..self.end.len().saturating_sub(KEPT));
    }
}

impl Drop for Recorder<'_> {
    fn drop(&mut self) {
        let left_out = self.length - (self.start.len() + self.end.len()) as u64;
        let gap = if left_out > 0 {
            format!("\n[{left_out} bytes are left out]\n")
        } else {
            String::new()
        };
        let text = [&self.start, gap.as_bytes(), self.end.make_contiguous()].concat();
        let text = self.scrubber.scrub_text(String::from_utf8_lossy(&text).into_owned());
        self.ending.recording =
            Some(Box::new(Recording { text, length: self.length, cut: left_out > 0 }));
    }
}
