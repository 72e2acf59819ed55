//! A delta's instructions. Gitoxide's code for them is private, and needs the base in memory.

use crate::Error;

/// The most that the two sizes at a delta's start take.
pub const SIZES_BYTES: usize = 18;
/// The most that one instruction takes, with its text.
pub const INSTRUCTION_BYTES: usize = 128;

pub const MALFORMED: Error = Error::Damaged("a delta is malformed");

#[derive(Clone, Copy)]
pub enum Piece<'a> {
    Text(&'a [u8]),
    OfBase { from: u64, length: u64 },
}

impl Piece<'_> {
    pub fn length(&self) -> u64 {
        match *self {
            Self::Text(text) => text.len() as u64,
            Self::OfBase { length, .. } => length,
        }
    }
}

/// Those of the base and of the result.
pub fn sizes(delta: &mut &[u8]) -> Result<(u64, u64), Error> {
    let mut size = || {
        let mut size = 0;
        for place in 0..SIZES_BYTES / 2 {
            let byte = *delta.split_off_first().ok_or(MALFORMED)?;
            size |= u64::from(byte & 0x7f) << (7 * place);
            if byte < 0x80 {
                return Ok(size);
            }
        }
        Err(MALFORMED)
    };
    Ok((size()?, size()?))
}

pub fn instruction<'a>(delta: &mut &'a [u8]) -> Option<Piece<'a>> {
    let code = *delta.split_off_first().filter(|code| **code != 0)?;
    if code < 0x80 {
        return delta.split_off(..usize::from(code)).map(Piece::Text);
    }
    // Each bit says that a byte is present: four of the offset, then three of the length.
    let mut fields = [0; 8];
    for place in (0..7).filter(|place| code & (1 << place) != 0) {
        fields[place] = *delta.split_off_first()?;
    }
    let fields = u64::from_le_bytes(fields);
    let length = if fields >> 32 == 0 { 0x10000 } else { fields >> 32 };
    Some(Piece::OfBase { from: fields & 0xffff_ffff, length })
}
