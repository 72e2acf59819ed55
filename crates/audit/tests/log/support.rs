use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use esclusa_audit::{Error, Log, Paths, Report, Status, read, reader_public_key, verify};
use serde::Serialize;
use serde_json::Value;
use tempfile::TempDir;

pub const SIGNING_KEY: [u8; 32] = [1; 32];
pub const READING_KEY: [u8; 32] = [2; 32];

pub struct Home {
    pub paths: Paths,
    _dir: TempDir,
}

impl Home {
    pub fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        Self { paths: paths_in(dir.path()), _dir: dir }
    }

    pub fn open(&self) -> Result<Log, Error> {
        self.open_with(&SIGNING_KEY)
    }

    pub fn open_with(&self, signing_key: &[u8; 32]) -> Result<Log, Error> {
        Log::open(&self.paths, signing_key, &reader_public_key(&READING_KEY))
    }

    /// Opens the log, writes one frame for each record, and closes it.
    pub fn write(&self, records: &[impl Serialize]) {
        let log = self.open().unwrap();
        for record in records {
            let _ = block_on(log.commit(record)).unwrap();
        }
        log.close().unwrap();
    }

    /// Writes as if killed before the next checkpoint, and gives the offset of the first new frame.
    pub fn write_beyond_checkpoint(&self, records: &[impl Serialize]) -> usize {
        let (checkpoint, start) = (fs::read(self.checkpoint()).unwrap(), self.bytes(1).len());
        self.write(records);
        fs::write(self.checkpoint(), checkpoint).unwrap();
        start
    }

    /// Two segments with a frame each, and a torn frame between them.
    pub fn recovered() -> Self {
        let home = Self::new();
        home.write(&["before"]);
        let start = home.write_beyond_checkpoint(&["lost"]);
        home.set_bytes(1, &home.bytes(1)[..start + 40]);
        home.write(&["after"]);
        home
    }

    /// Records 1, 2, 3 and so on, three to a segment.
    pub fn in_segments(count: u64) -> Self {
        let home = Self::new();
        for segment in 1..=count {
            home.write(&[segment * 3 - 2, segment * 3 - 1, segment * 3]);
            if segment < count {
                home.set_bytes(segment, &[home.bytes(segment), b"FRM".to_vec()].concat());
            }
        }
        home
    }

    /// As if its last record were two days old.
    pub fn age(&self, segment: u64) {
        let then = SystemTime::now() - Duration::from_hours(48);
        fs::File::open(self.segment(segment)).unwrap().set_modified(then).unwrap();
    }

    /// Prunes what is a day old, and gives the last record that went.
    pub fn prune(&self) -> Result<Option<u64>, Error> {
        let (log, cutoff) = (self.open()?, SystemTime::now() - Duration::from_hours(24));
        let pruned = log.prune(cutoff, |_| block_on(log.commit(&"pruning")))?;
        log.close().map(|()| pruned.map(|it| it.through()))
    }

    pub fn report(&self) -> Report {
        verify(&self.paths, None).unwrap()
    }

    pub fn verdict(&self) -> (Status, u64) {
        let report = self.report();
        (report.status, report.records)
    }

    pub fn records(&self) -> Vec<Value> {
        let records = read(&self.paths, &READING_KEY).unwrap();
        records.map(|json| serde_json::from_slice(&json.unwrap()).unwrap()).collect()
    }

    #[track_caller]
    pub fn assert_tampered(&self, case: &str) {
        assert_eq!(self.report().status, Status::Tampered, "{case}");
    }

    #[track_caller]
    pub fn assert_refused(&self, case: &str) {
        let evidence = || [self.checkpoint(), self.segment(1)].map(|path| fs::read(path).ok());
        let before = evidence();
        assert!(matches!(self.open(), Err(Error::Refused { .. })), "{case}");
        assert_eq!(evidence(), before, "{case}");
    }

    pub fn checkpoint(&self) -> PathBuf {
        self.paths.checkpoints.join("checkpoint")
    }

    pub fn key(&self) -> PathBuf {
        self.paths.checkpoints.join("key")
    }

    pub fn segment(&self, number: u64) -> PathBuf {
        self.paths.log.join(format!("{number:012}.log"))
    }

    pub fn bytes(&self, segment: u64) -> Vec<u8> {
        fs::read(self.segment(segment)).unwrap()
    }

    pub fn set_bytes(&self, segment: u64, bytes: &[u8]) {
        fs::write(self.segment(segment), bytes).unwrap();
    }
}

pub fn paths_in(dir: &Path) -> Paths {
    Paths { log: dir.join("audit"), checkpoints: dir.join("checkpoints") }
}

pub fn frame_starts(segment: &[u8]) -> Vec<usize> {
    let starts_frame =
        |at: &usize| matches!(segment.get(*at..at + 4), Some(b"FRM\x01" | b"FRM\x02"));
    (0..segment.len()).step_by(8).filter(starts_frame).collect()
}

pub fn block_on<F: Future>(future: F) -> F::Output {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    runtime.block_on(async { tokio::time::timeout(Duration::from_secs(60), future).await.unwrap() })
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(10);
    while !holds() {
        assert!(Instant::now() < deadline, "timed out");
        std::thread::sleep(Duration::from_millis(5));
    }
}
