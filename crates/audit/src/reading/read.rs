use std::vec;

use super::scan::{Scan, Step};
use super::trust;
use crate::format::frame::Frame;
use crate::format::records;
use crate::format::seal::Opener;
use crate::{Error, Paths};

/// Each record's JSON, in order, and only after its frame has been verified.
///
/// An error is the last item. A log that was cut, or has no checkpoint, ends with one.
pub fn read(
    paths: &Paths,
    reading_key: &[u8; 32],
) -> Result<impl Iterator<Item = Result<Vec<u8>, Error>> + Send + use<>, Error> {
    let scan = Some(Scan::start(paths, trust::key(paths)?, &[])?);
    Ok(Records { scan, opener: Opener::new(reading_key), ready: vec::IntoIter::default() })
}

struct Records {
    scan: Option<Scan>,
    opener: Opener,
    ready: vec::IntoIter<Vec<u8>>,
}

impl Iterator for Records {
    type Item = Result<Vec<u8>, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.len() == 0 {
            let mut scan = self.scan.take()?;
            match next_records(&mut scan, &mut self.opener).transpose()? {
                Ok(records) => (self.scan, self.ready) = (Some(scan), records.into_iter()),
                Err(error) => return Some(Err(error)),
            }
        }
        self.ready.next().map(Ok)
    }
}

fn next_records(scan: &mut Scan, opener: &mut Opener) -> Result<Option<Vec<Vec<u8>>>, Error> {
    match scan.step()? {
        Step::Frame(frame) => {
            let records = open(&frame, scan.ciphertext(&frame), opener)?;
            Ok(Some(records.map(<[u8]>::to_vec).collect()))
        }
        Step::Segment => Ok(Some(Vec::new())),
        Step::End { .. } => scan.checkpoint.map(|_| None).ok_or(Error::Unanchored),
    }
}

pub fn open<'a>(
    frame: &Frame,
    text: &'a mut [u8],
    opener: &mut Opener,
) -> Result<impl Iterator<Item = &'a [u8]> + use<'a>, Error> {
    let number = frame.end.frames;
    let plain = opener.open(frame.encapsulation, text).ok_or(Error::WrongReadingKey(number))?;
    if records::split(plain).count() != frame.records as usize {
        return Err(Error::Tampered(format!("frame {number} does not hold what its header says")));
    }
    Ok(records::split(plain))
}
