//! Walks the segments on several threads, and hands on what they find in the log's order.
//!
//! A segment's signed header holds all that is needed to check it, and starts an epoch.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::{mem, thread};

use super::scan::{Scan, Step};
use crate::Error;
use crate::format::chain::Position;
use crate::format::frame::Frame;

const MOST_WORKERS: usize = 8;
const STRETCH: u64 = 1 << 20;
/// Enough for a worker to finish its segment while an earlier one is being taken.
const STRETCHES_AHEAD: usize = 20;

/// In bytes of the log.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub done: u64,
    pub total: u64,
}

pub struct Stretch<T> {
    pub found: Vec<T>,
    /// How many records, counted from the log's first, precede any problem.
    pub sound: u64,
    pub tears: u64,
    bytes: u64,
}

pub struct End<S> {
    pub position: Position,
    /// Describes the unfinished last frame, if there is one.
    pub tear: Option<String>,
    pub state: S,
}

enum Message<S, T> {
    Stretch(Stretch<T>),
    NextSegment,
    End(Result<End<S>, Error>),
}

/// `visit` sees each verified frame and its ciphertext, with its worker's copy of `state`.
pub fn walk<S: Clone + Send, T: Send, E: From<Error>>(
    scan: Scan,
    state: S,
    visit: impl Fn(&mut S, &Frame, &mut [u8], &mut Vec<T>) -> Result<(), Error> + Sync,
    mut take: impl FnMut(Stretch<T>, Progress) -> Result<(), E>,
) -> Result<End<S>, E> {
    let start = scan.position();
    // A stray file with a huge number must not set the length of any loop.
    let mut segments = scan.paths.segments()?;
    segments.retain(|number| (start.segment..=scan.last_segment).contains(number));
    let lengths = segments.iter().filter_map(|&number| scan.paths.segment(number).metadata().ok());
    let total = lengths.map(|file| file.len()).sum::<u64>().saturating_sub(start.offset);
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let workers = segments.len().clamp(1, cores.min(MOST_WORKERS)) as u64;
    let others: Vec<_> = (1..workers).map(|index| scan.fork(start.segment + index)).collect();

    thread::scope(|scope| {
        let mut inboxes = Vec::new();
        for scan in [Ok(scan)].into_iter().chain(others) {
            let (outbox, inbox) = sync_channel(STRETCHES_AHEAD);
            let (state, visit) = (state.clone(), &visit);
            let worker = move || {
                let end = scan.and_then(|scan| work(scan, workers, state, visit, &outbox));
                end.transpose().map(|end| outbox.send(Message::End(end)).is_ok())
            };
            let spawned = thread::Builder::new().spawn_scoped(scope, worker);
            spawned.map_err(|_| Error::Internal("start a thread"))?;
            inboxes.push(inbox);
        }
        let (mut turn, mut done) = (0, 0);
        loop {
            match inboxes[turn].recv().map_err(|_| Error::Internal("keep its threads running"))? {
                Message::Stretch(stretch) => {
                    done = total.min(done + stretch.bytes);
                    take(stretch, Progress { done, total })?;
                }
                Message::NextSegment => turn = (turn + 1) % inboxes.len(),
                Message::End(end) => return Ok(end?),
            }
        }
    })
}

/// Walks every `stride`th segment. Only the worker that has the last one gives an end.
fn work<S, T>(
    mut scan: Scan,
    stride: u64,
    mut state: S,
    visit: &impl Fn(&mut S, &Frame, &mut [u8], &mut Vec<T>) -> Result<(), Error>,
    outbox: &SyncSender<Message<S, T>>,
) -> Result<Option<End<S>>, Error> {
    loop {
        let (mut found, start) = (Vec::new(), scan.position());
        let mut reached = start;
        let step = loop {
            match scan.step() {
                Ok(Step::Frame(frame)) => {
                    if let Err(error) =
                        visit(&mut state, &frame, scan.ciphertext(&frame), &mut found)
                    {
                        break Err(error);
                    }
                    reached = frame.end;
                    if reached.offset - start.offset >= STRETCH {
                        break Ok(Step::Frame(frame));
                    }
                }
                other => break other,
            }
        };
        let (sound, tears) =
            (scan.marks.agreed.unwrap_or(reached.records), mem::take(&mut scan.tears));
        let stretch = Stretch { found, sound, tears, bytes: reached.offset - start.offset };
        if outbox.send(Message::Stretch(stretch)).is_err() {
            return Ok(None);
        }
        match step? {
            Step::Frame(_) => {}
            Step::Segment => {
                let next = start.segment + stride;
                if outbox.send(Message::NextSegment).is_err() || next > scan.last_segment {
                    return Ok(None);
                }
                scan.jump(next)?;
            }
            Step::End { torn } => {
                let tear = torn.map(|_| scan.describe_next_frame("was never finished"));
                return Ok(Some(End { position: reached, tear, state }));
            }
        }
    }
}
