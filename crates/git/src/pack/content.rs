//! Reads part of an object without holding its base.
//!
//! What is wanted of a delta becomes a list of what is wanted of its base, and so on down to an
//! object that is whole or cached. Memory is then set by the part, not by the objects.

use std::{
    collections::{BTreeMap, HashMap},
    io,
    rc::Rc,
};

use zlib_rs::Inflate;

use super::{
    Entry, Form, Stored,
    delta::{self, Piece},
    reader::inflate,
};
use crate::{Error, limits};

const BUFFER_BYTES: usize = 32 << 10;
const WANTS: usize = 1 << 18;

/// Work is counted in bytes inflated. These are what other steps count as.
const STEP_COST: u64 = 32;
const ENTRY_COST: u64 = 4096;

pub struct Contents<'a> {
    stored: &'a dyn Stored,
    length: u64,
    inflate: Inflate,
    input: Vec<u8>,
    output: Vec<u8>,
    work_left: u64,
    cache: Cache,
}

/// `length` bytes at `from` in an object belong at `to` in the part.
#[derive(Clone, Copy)]
struct Want {
    from: u32,
    length: u32,
    to: u32,
}

impl<'a> Contents<'a> {
    pub fn new(stored: &'a dyn Stored, length: u64, cache_bytes: usize) -> Self {
        Self {
            stored,
            length,
            inflate: Inflate::new(true, 15),
            input: vec![0; BUFFER_BYTES],
            output: vec![0; BUFFER_BYTES],
            work_left: 3 * limits::content_bytes(length),
            cache: Cache { room: cache_bytes, ..Cache::default() },
        }
    }

    /// A whole object, which is kept for the deltas that build on it.
    pub fn whole(&mut self, entries: &[Entry], number: usize) -> Result<Rc<Vec<u8>>, Error> {
        if let Some(data) = self.cache.get(number) {
            return Ok(data);
        }
        let mut data = vec![0; entries[number].size as usize];
        self.part(entries, number, 0, &mut data)?;
        let data = Rc::new(data);
        self.cache.put(number, &data);
        Ok(data)
    }

    /// A part that reaches the object's end also checks all of its delta.
    pub fn part(
        &mut self,
        entries: &[Entry],
        number: usize,
        from: u32,
        part: &mut [u8],
    ) -> Result<(), Error> {
        let mut wants = vec![Want { from, length: part.len() as u32, to: 0 }];
        let mut current = number;
        while !wants.is_empty() {
            if let Some(data) = self.cache.get(current) {
                for Want { from, length, to } in wants {
                    part[to as usize..][..length as usize]
                        .copy_from_slice(&data[from as usize..][..length as usize]);
                }
                break;
            }
            wants.sort_unstable_by_key(|want| std::cmp::Reverse(want.from));
            let mut sweep = Sweep { waiting: wants, part, ..Sweep::default() };
            self.scan(entries, current, &mut sweep)?;
            wants = sweep.of_base;
            if wants.len() > WANTS {
                drop(wants);
                let (first, second) = part.split_at_mut(part.len() / 2);
                self.part(entries, number, from, first)?;
                return self.part(entries, number, from + first.len() as u32, second);
            }
            let Form::DeltaOf(base) = entries[current].form else { break };
            current = base as usize;
        }
        Ok(())
    }

    /// Inflates an entry for as long as the sweep needs it.
    fn scan(&mut self, entries: &[Entry], number: usize, sweep: &mut Sweep) -> Result<(), Error> {
        let entry = &entries[number];
        let size = u64::from(entry.size);
        let mut offset = entry.offset + u64::from(entry.header_length);
        let end = entries.get(number + 1).map_or(self.length, |next| next.offset);
        let (mut unread, mut held, mut started) = (0..0, 0, false);
        self.inflate.reset(true);
        sweep.cost = ENTRY_COST;
        loop {
            if unread.is_empty() && offset < end {
                let room = (end - offset).min(BUFFER_BYTES as u64) as usize;
                unread = 0..self.stored.read_at(offset, &mut self.input[..room])?;
                offset += unread.end as u64;
            }
            let (read, made, ended) =
                inflate(&mut self.inflate, &self.input[unread.clone()], &mut self.output[held..])?;
            if read + made == 0 && !ended {
                return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
            }
            unread.start += read;
            let mut rest = &self.output[..held + made];
            if let Form::DeltaOf(base) = entry.form {
                let base_size = u64::from(entries[base as usize].size);
                while rest.len() >= delta::INSTRUCTION_BYTES || (ended && !rest.is_empty()) {
                    if !std::mem::replace(&mut started, true) {
                        if delta::sizes(&mut rest)? != (base_size, size) {
                            return Err(delta::MALFORMED);
                        }
                        continue;
                    }
                    match delta::instruction(&mut rest).ok_or(delta::MALFORMED)? {
                        Piece::OfBase { from, length } if from + length > base_size => {
                            return Err(delta::MALFORMED);
                        }
                        piece => sweep.take(piece),
                    }
                }
            } else {
                sweep.take(Piece::Text(std::mem::take(&mut rest)));
            }
            let used = held + made - rest.len();
            self.output.copy_within(used..held + made, 0);
            held = held + made - used;
            let cost = (read + made) as u64 + std::mem::take(&mut sweep.cost);
            self.work_left = (self.work_left.checked_sub(cost))
                .ok_or(Error::Limit("its deltas take too long to apply"))?;
            if sweep.position > size || (ended && sweep.position < size) {
                return Err(delta::MALFORMED);
            }
            if ended || (sweep.is_done() && sweep.position < size) {
                return Ok(());
            }
        }
    }
}

/// Matches an object's pieces, in order, against what is wanted of it.
#[derive(Default)]
struct Sweep<'a> {
    /// The last is the next to start.
    waiting: Vec<Want>,
    open: Vec<Want>,
    of_base: Vec<Want>,
    part: &'a mut [u8],
    position: u64,
    cost: u64,
}

impl Sweep<'_> {
    fn take(&mut self, piece: Piece) {
        let (start, end) = (self.position, self.position + piece.length());
        self.position = end;
        self.cost += STEP_COST;
        if self.of_base.len() > WANTS {
            return;
        }
        while let Some(want) = self.waiting.pop_if(|want| u64::from(want.from) < end) {
            self.open.push(want);
        }
        self.cost += STEP_COST * self.open.len() as u64;
        self.open.retain_mut(|want| {
            let skipped = u64::from(want.from) - start;
            let length = (end - u64::from(want.from)).min(want.length.into()) as u32;
            match piece {
                Piece::Text(text) => self.part[want.to as usize..][..length as usize]
                    .copy_from_slice(&text[skipped as usize..][..length as usize]),
                Piece::OfBase { from, .. } => {
                    self.of_base.push(Want { from: (from + skipped) as u32, length, to: want.to });
                }
            }
            want.from += length;
            want.to += length;
            want.length -= length;
            want.length > 0
        });
    }

    fn is_done(&self) -> bool {
        self.of_base.len() > WANTS || (self.waiting.is_empty() && self.open.is_empty())
    }
}

/// The objects used last.
#[derive(Default)]
struct Cache {
    objects: HashMap<usize, (u64, Rc<Vec<u8>>)>,
    by_use: BTreeMap<u64, usize>,
    clock: u64,
    held: usize,
    room: usize,
}

impl Cache {
    const OVERHEAD: usize = 200;

    fn get(&mut self, number: usize) -> Option<Rc<Vec<u8>>> {
        let (used, data) = self.objects.get_mut(&number)?;
        self.clock += 1;
        self.by_use.remove(&std::mem::replace(used, self.clock));
        self.by_use.insert(self.clock, number);
        Some(data.clone())
    }

    fn put(&mut self, number: usize, data: &Rc<Vec<u8>>) {
        self.clock += 1;
        self.objects.insert(number, (self.clock, data.clone()));
        self.by_use.insert(self.clock, number);
        self.held += data.len() + Self::OVERHEAD;
        while self.held > self.room
            && let Some((_, oldest)) = self.by_use.pop_first()
            && let Some((_, data)) = self.objects.remove(&oldest)
        {
            self.held -= data.len() + Self::OVERHEAD;
        }
    }
}
