use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use crate::Error;

#[derive(Clone, Debug)]
pub struct Paths {
    /// The folder of segments.
    pub log: PathBuf,
    /// A folder outside `log`, for the checkpoint and the log's public key.
    pub checkpoints: PathBuf,
}

impl Paths {
    pub(crate) fn key(&self) -> PathBuf {
        self.checkpoints.join("key")
    }

    pub(crate) fn checkpoint(&self) -> PathBuf {
        self.checkpoints.join("checkpoint")
    }

    pub(crate) fn lock(&self) -> PathBuf {
        self.checkpoints.join("lock")
    }

    pub(crate) fn pruning(&self) -> PathBuf {
        self.log.join("pruned")
    }

    pub(crate) fn segment(&self, number: u64) -> PathBuf {
        self.log.join(format!("{number:012}.log"))
    }

    /// The highest number among the segments, or zero when there are none.
    pub(crate) fn last_segment(&self) -> Result<u64, Error> {
        Ok(self.segments()?.last().copied().unwrap_or(0))
    }

    /// The numbers of the segments that are there, in order.
    pub(crate) fn segments(&self) -> Result<Vec<u64>, Error> {
        let entries = match fs::read_dir(&self.log) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            result => result.map_err(Error::io("list", &self.log))?,
        };
        let mut numbers = Vec::new();
        for entry in entries {
            let path = entry.map_err(Error::io("list", &self.log))?.path();
            let number = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
            numbers.extend(number.filter(|&number| number > 0 && self.segment(number) == path));
        }
        numbers.sort_unstable();
        Ok(numbers)
    }
}
