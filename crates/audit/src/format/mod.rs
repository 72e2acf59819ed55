//! The bytes on disk. Nothing here touches a file.

pub mod chain;
pub mod checkpoint;
pub mod frame;
pub mod key;
mod note;
pub mod pruning;
pub mod records;
pub mod seal;
pub mod segment;

pub const VERSION: u32 = 1;

/// Why a segment header or a checkpoint is not accepted.
pub enum Rejection {
    Invalid(&'static str),
    /// Only said of something correctly signed, so that an edit cannot pass for an upgrade.
    Newer,
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}
