//! Reads from a cursor, through a filter that runs on every core.

use std::ops::ControlFlow;
use std::thread;
use std::time::Duration;

use super::read::open;
use super::scan::Scan;
use super::trust;
use super::walk::{Progress, walk};
use crate::format::chain::Position;
use crate::format::frame::Frame;
use crate::format::key::PublicKey;
use crate::format::seal::Opener;
use crate::{Error, Paths};

const GLANCE: Duration = Duration::from_millis(100);

/// Records are numbered from 1 over the whole log, as receipts are, and pruning changes no number.
/// A cursor is the number of the last record that is not wanted.
pub struct Reader {
    paths: Paths,
    key: PublicKey,
    cursor: u64,
    opener: Opener,
    /// Where the last reading ended, if it went well. `opener` has been given all before it.
    rest: Option<Position>,
}

impl Reader {
    /// With no cursor, it starts at the oldest record that is kept. A cursor that would skip
    /// pruned records gives [`Error::Pruned`] when read from, and one past the end
    /// [`Error::BeyondEnd`].
    pub fn open(paths: &Paths, reading_key: &[u8; 32], cursor: Option<u64>) -> Result<Self, Error> {
        let key = trust::key(paths)?;
        let cursor = match cursor {
            Some(cursor) => cursor,
            None => trust::pruning(paths, &key)?.map_or(0, |pruning| pruning.end.records),
        };
        Ok(Self { paths: paths.clone(), key, cursor, opener: Opener::new(reading_key), rest: None })
    }

    /// Every record up to this one has been taken by `each`, or passed over by `select`.
    pub fn cursor(&self) -> u64 {
        self.cursor
    }

    /// Reads to the present end of the log. Another call gives what has been written since.
    ///
    /// `select` gets the number and JSON of each record, once it is verified, on any thread and
    /// in any order. `each` gets what it kept, in order, up to the first problem or its own error.
    pub fn read<T: Send, E: From<Error>>(
        &mut self,
        select: impl Fn(u64, &[u8]) -> Option<T> + Sync,
        mut each: impl FnMut(u64, T) -> Result<(), E>,
        mut progress: impl FnMut(Progress),
    ) -> Result<(), E> {
        let (scan, cursor) = (self.start()?, self.cursor);
        let anchored = scan.checkpoint.is_some();
        let visit = |opener: &mut Opener, frame: &Frame, text: &mut [u8], found: &mut Vec<_>| {
            if frame.end.records <= cursor {
                opener.pass(frame.encapsulation);
                return Ok(());
            }
            let first = frame.end.records - u64::from(frame.records) + 1;
            for (number, json) in (first..).zip(open(frame, text, opener)?) {
                if number > cursor
                    && let Some(kept) = select(number, json)
                {
                    found.push((number, kept));
                }
            }
            Ok(())
        };
        let end = walk(scan, self.opener.clone(), visit, |stretch, so_far| {
            for (number, kept) in stretch.found {
                each(number, kept)?;
                self.cursor = number;
            }
            self.cursor = self.cursor.max(stretch.sound);
            progress(so_far);
            Ok::<_, E>(())
        })?;
        if end.position.records < cursor {
            return Err(Error::BeyondEnd { cursor, end: end.position.records }.into());
        }
        (self.rest, self.opener) = (Some(end.position), end.state);
        Ok(anchored.then_some(()).ok_or(Error::Unanchored)?)
    }

    /// Reads on as the log grows. `caught_up` gets the cursor at each end, ten times a second.
    pub fn follow<T: Send, E: From<Error>>(
        &mut self,
        select: impl Fn(u64, &[u8]) -> Option<T> + Sync,
        mut each: impl FnMut(u64, T) -> Result<(), E>,
        mut caught_up: impl FnMut(u64) -> Result<ControlFlow<()>, E>,
    ) -> Result<(), E> {
        loop {
            self.read(&select, &mut each, |_| {})?;
            if caught_up(self.cursor)?.is_break() {
                return Ok(());
            }
            thread::sleep(GLANCE);
        }
    }

    fn start(&mut self) -> Result<Scan, Error> {
        let mut scan = Scan::start(&self.paths, self.key, &[])?;
        let oldest = scan.position();
        match self.rest.take() {
            _ if self.cursor < oldest.records => return Err(Error::Pruned(oldest.records)),
            Some(rest) if rest.has_reached(&oldest) => scan.jump_to(rest)?,
            // From the start, even a segment with no record is checked.
            _ if self.cursor == oldest.records => {}
            _ => scan.jump_near(self.cursor)?,
        }
        Ok(scan)
    }
}
