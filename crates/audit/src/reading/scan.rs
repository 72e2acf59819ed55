//! The one walk along the chain, shared by verifying, reading and reopening.

use std::time::Duration;
use std::{mem, thread};

use super::marks::Marks;
use super::segment::{Flaw, Segment};
use super::tail::Tail;
use super::trust;
use crate::format::chain::Position;
use crate::format::checkpoint::Checkpoint;
use crate::format::frame::Frame;
use crate::format::key::PublicKey;
use crate::format::pruning::Pruning;
use crate::{Error, Paths};

/// A frame that is being written looks broken, so a flaw counts only once it stops changing.
const PATIENCE: Duration = Duration::from_millis(20);
const MOST_LOOKS: usize = 5;

pub enum Step {
    Frame(Frame),
    /// A segment ended as the next one says, and the walk is now in that one.
    Segment,
    /// The log is valid and reaches its checkpoint, if it has one.
    End {
        /// The bytes of an unfinished last frame, if there is one.
        torn: Option<Vec<u8>>,
    },
}

pub struct Scan {
    pub checkpoint: Option<Checkpoint>,
    pub pruning: Option<Pruning>,
    /// How many torn frames, set aside by a writer, the walk has passed.
    pub tears: u64,
    pub paths: Paths,
    pub last_segment: u64,
    pub marks: Marks,
    key: PublicKey,
    segment: Segment,
}

impl Scan {
    /// Starts at the oldest segment that is kept. The chain must pass through all of `witnessed`.
    pub fn start(paths: &Paths, key: PublicKey, witnessed: &[Position]) -> Result<Self, Error> {
        // The checkpoint comes before the list: whatever it covers is then complete in what is read.
        let pruning = trust::pruning(paths, &key)?;
        let checkpoint = trust::checkpoint(paths, &key)?;
        let last_segment = paths.last_segment()?;
        let pruned = pruning.map(|pruning| pruning.end);
        let segment = Segment::open(paths, pruned.map_or(1, |end| end.segment + 1), key)?;
        if pruned.is_some_and(|end| end != segment.header.previous) {
            return Err(Error::Tampered("the note of pruning belongs to another log".into()));
        }
        let end = checkpoint.map(|checkpoint| checkpoint.end);
        if end.is_some_and(|end| end.segment < segment.position.segment) {
            return Err(Error::Tampered("the checkpoint is older than the last pruning".into()));
        }
        let (paths, marks) = (paths.clone(), Marks::new(end, witnessed, &segment.position));
        Ok(Self { checkpoint, pruning, tears: 0, paths, last_segment, marks, key, segment })
    }

    /// Another walk of the same log, from the start of a segment.
    pub fn fork(&self, number: u64) -> Result<Self, Error> {
        let (segment, mut marks) = (self.open(number)?, self.marks.clone());
        marks.skip_to(&segment.position);
        Ok(Self { paths: self.paths.clone(), tears: 0, marks, segment, ..*self })
    }

    pub fn position(&self) -> Position {
        self.segment.position
    }

    /// Of the frame that the last step gave.
    pub fn ciphertext(&mut self, frame: &Frame) -> &mut [u8] {
        &mut self.segment.buffer[frame.ciphertext.clone()]
    }

    /// Goes to the start of a segment, and checks nothing on the way.
    pub fn jump(&mut self, number: u64) -> Result<(), Error> {
        self.enter(self.open(number)?);
        self.marks.skip_to(&self.segment.position);
        Ok(())
    }

    /// Jumps to the segment in which the record after `cursor` lies or will lie.
    pub fn jump_near(&mut self, cursor: u64) -> Result<(), Error> {
        let (mut low, mut high) = (self.position().segment, self.last_segment);
        while low < high {
            let middle = high - (high - low) / 2;
            if self.open(middle)?.position.records <= cursor {
                low = middle;
            } else {
                high = middle - 1;
            }
        }
        self.jump(low)
    }

    /// Goes on from a point that an earlier walk reached.
    pub fn jump_to(&mut self, target: Position) -> Result<(), Error> {
        self.jump(target.segment)?;
        self.segment.seek(target);
        self.marks.skip_to(&target);
        if self.segment.length < target.offset {
            return Err(Error::Tampered(format!("segment {} was cut", target.segment)));
        }
        Ok(())
    }

    /// Jumps ahead, checking only the headers and lengths of the segments on the way.
    pub fn skip_to(&mut self, target: Position) -> Result<(), Error> {
        while self.position().segment < target.segment {
            let next = self.open(self.position().segment + 1)?;
            let length = next.header.previous.offset.checked_add(next.header.leftover.length);
            if length != Some(self.segment.length) {
                let number = self.position().segment;
                return Err(Error::Tampered(format!("segment {number} has changed in length")));
            }
            self.enter(next);
        }
        if !self.position().has_reached(&target) {
            self.segment.seek(target);
        }
        Ok(())
    }

    pub fn step(&mut self) -> Result<Step, Error> {
        self.marks.compare(&self.segment.position)?;
        if self.position().segment >= self.last_segment {
            return self.step_in_last_segment();
        }
        match self.segment.next_frame()? {
            Ok(frame) => Ok(Step::Frame(frame)),
            Err(flaw) => self.enter_next_segment(flaw).map(|()| Step::Segment),
        }
    }

    fn enter(&mut self, mut next: Segment) {
        next.buffer = mem::take(&mut self.segment.buffer);
        self.segment = next;
    }

    fn enter_next_segment(&mut self, flaw: Flaw) -> Result<(), Error> {
        let next = self.open(self.position().segment + 1)?;
        let (position, header) = (self.position(), &next.header);
        if !position.has_reached(&header.previous) {
            return Err(self.bad_frame(flaw));
        }
        if position != header.previous || !self.segment.ends_with(&header.leftover)? {
            return Err(Error::Tampered(format!(
                "segment {} does not end, after frame {}, as the next one says",
                position.segment, position.frames
            )));
        }
        self.tears += u64::from(header.leftover.length > 0);
        self.enter(next);
        Ok(())
    }

    fn step_in_last_segment(&mut self) -> Result<Step, Error> {
        // Stopping at the length first seen keeps a busy writer from drawing the walk on for ever.
        if self.marks.is_past_all() && self.position().offset >= self.segment.length {
            return Ok(Step::End { torn: None });
        }
        let (mut seen, mut looks) = (None, 0);
        loop {
            let flaw = match self.segment.next_frame()? {
                Ok(frame) => return Ok(Step::Frame(frame)),
                Err(flaw) => flaw,
            };
            if let Some(claim) = self.marks.unreached() {
                return Err(self.bad_frame(&format!("{flaw}; {claim}")));
            }
            let tail = self.segment.tail()?;
            looks += 1;
            if tail.is_blank() || seen.as_ref() == Some(&tail) || looks == MOST_LOOKS {
                return self.judge(tail, flaw);
            }
            seen = Some(tail);
            thread::sleep(PATIENCE);
        }
    }

    fn judge(&self, tail: Tail, flaw: Flaw) -> Result<Step, Error> {
        if tail.is_blank() {
            Ok(Step::End { torn: None })
        } else if tail.is_unfinished_frame() {
            Ok(Step::End { torn: Some(tail.written) })
        } else {
            Err(self.bad_frame(flaw))
        }
    }

    fn open(&self, number: u64) -> Result<Segment, Error> {
        Segment::open(&self.paths, number, self.key)
    }

    fn bad_frame(&self, why: &str) -> Error {
        Error::Tampered(self.describe_next_frame(why))
    }

    pub fn describe_next_frame(&self, what: &str) -> String {
        let Position { segment, offset, frames, records, .. } = self.position();
        let (frame, record) = (frames.saturating_add(1), records.saturating_add(1));
        format!("frame {frame} (record {record}, segment {segment}, byte {offset}) {what}")
    }
}
