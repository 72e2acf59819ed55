//! Every bound on what is read.

use std::time::Duration;

const MIB: usize = 1 << 20;

// Past these, a push is refused.

pub const ADVERTISEMENT_BYTES: usize = 64 * MIB;
pub const COMMAND_BYTES: usize = 4 * MIB;
pub const REF_NAME_BYTES: usize = 1024;
pub const OPTIONS: usize = 100;
pub const OBJECTS: usize = 2_000_000;
pub const OBJECT_BYTES: u32 = 2 << 30;
/// The longest chain that Git can be told to make.
pub const DELTA_DEPTH: usize = 4095;

/// What all the objects of a pack of this length may add up to.
pub fn content_bytes(pack_length: u64) -> u64 {
    pack_length.saturating_mul(256).saturating_add(4 << 30).min(64 << 30)
}

// Past these, a review has a gap.

pub const COMMITS: usize = 1000;
pub const FILES: usize = 1000;
pub const DIFF_BYTES: usize = 8 * MIB;
/// Changes to one file in one commit that the diff shows.
pub const PATCHES: usize = 10_000;
pub const TEXT_BYTES: usize = 2 * MIB;
pub const TEXT_LINES: usize = 200_000;
/// One commit, tag or tree.
pub const STRUCTURE_BYTES: usize = 8 * MIB;
/// Commits and their links to parents, counted together.
pub const HISTORY: usize = 600_000;
pub const FOLDER_DEPTH: usize = 256;
pub const PATH_BYTES: usize = 4096;
/// Files and folders that differ, over all comparisons of one stage.
pub const DIFFERENCES: usize = 1_000_000;
/// For each stage: the refs, the search for stray objects, and the diff.
pub const STAGE_TIME: Duration = Duration::from_secs(20);
