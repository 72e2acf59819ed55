//! Durable appends to the last segment.
//!
//! Syncing a file that grew also syncs its metadata, and takes about three times as long as
//! syncing an overwrite. So during a burst the file is grown ahead of time, with zeros.

use std::fs::File;
use std::io;
use std::sync::Arc;

use super::disk::Disk;

const FRAMES_BEFORE_A_BURST: u64 = 8;
const MOST_AHEAD: u64 = 1 << 20;
static ZEROS: [u8; 64 << 10] = [0; _];

pub struct Appender {
    disk: Arc<dyn Disk>,
    file: File,
    end: u64,
    file_length: u64,
    burst_start: u64,
    burst_frames: u64,
}

impl Appender {
    pub fn new(disk: Arc<dyn Disk>, file: File, end: u64) -> Self {
        Self { disk, file, end, file_length: end, burst_start: end, burst_frames: 0 }
    }

    pub fn append(&mut self, frame: &[u8]) -> io::Result<()> {
        self.disk.write_at(&self.file, frame, self.end)?;
        self.end += frame.len() as u64;
        self.burst_frames += 1;
        if self.end >= self.file_length {
            self.file_length = self.end;
            if self.burst_frames >= FRAMES_BEFORE_A_BURST {
                self.write_zeros_ahead()?;
            }
        }
        self.disk.sync(&self.file)
    }

    /// As many as the burst has used so far, so that a short one wastes little.
    fn write_zeros_ahead(&mut self) -> io::Result<()> {
        let goal = self.end + (self.end - self.burst_start).min(MOST_AHEAD);
        while self.file_length < goal {
            self.disk.write_at(&self.file, &ZEROS, self.file_length)?;
            self.file_length += ZEROS.len() as u64;
        }
        Ok(())
    }

    /// Ends the burst, so that a log at rest holds only bytes that the chain covers.
    pub fn trim(&mut self) -> io::Result<()> {
        (self.burst_start, self.burst_frames) = (self.end, 0);
        if self.file_length == self.end {
            return Ok(());
        }
        self.disk.truncate(&self.file, self.end)?;
        self.file_length = self.end;
        self.disk.sync(&self.file)
    }
}
