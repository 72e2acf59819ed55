//! Where a journal's records come from: the log itself, or copies of one user's.

use std::sync::Arc;

use esclusa_audit::{Error, Paths, Progress};
use zeroize::Zeroizing;

#[derive(Clone)]
pub enum Source {
    /// With the key that reads it.
    Log(Paths, Zeroizing<[u8; 32]>),
    Copies(Arc<[String]>),
}

pub enum Reader {
    Log(Box<esclusa_audit::Reader>),
    Copies { records: Arc<[String]>, cursor: u64 },
}

impl Source {
    pub fn open(&self, after: Option<u64>) -> Result<Reader, Error> {
        Ok(match self {
            Self::Log(paths, key) => {
                Reader::Log(esclusa_audit::Reader::open(paths, key, after)?.into())
            }
            Self::Copies(records) => {
                Reader::Copies { records: records.clone(), cursor: after.unwrap_or(0) }
            }
        })
    }
}

impl Reader {
    pub fn cursor(&self) -> u64 {
        match self {
            Self::Log(reader) => reader.cursor(),
            Self::Copies { cursor, .. } => *cursor,
        }
    }

    /// As [`esclusa_audit::Reader::read`].
    pub fn read<T: Send, E: From<Error>>(
        &mut self,
        select: impl Fn(u64, &[u8]) -> Option<T> + Sync,
        mut each: impl FnMut(u64, T) -> Result<(), E>,
        progress: impl FnMut(Progress),
    ) -> Result<(), E> {
        let (records, cursor) = match self {
            Self::Log(reader) => return reader.read(select, each, progress),
            Self::Copies { records, cursor } => (records, cursor),
        };
        let beyond = Error::BeyondEnd { cursor: *cursor, end: records.len() as u64 };
        for record in records.get(*cursor as usize..).ok_or(beyond)? {
            select(*cursor + 1, record.as_bytes()).map_or(Ok(()), |it| each(*cursor + 1, it))?;
            *cursor += 1;
        }
        Ok(())
    }
}
