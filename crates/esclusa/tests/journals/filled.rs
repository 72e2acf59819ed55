//! A user whose log is long already.

#[path = "../../../journal/tests/journal/generate.rs"]
pub mod generate;

use esclusa_audit::{Log, Paths, reader_public_key};
use esclusa_testkit::{PASSPHRASE, Rig};

pub fn user_with_records(records: u64) -> Rig {
    let rig = Rig::new(env!("CARGO_BIN_EXE_esclusa"));
    rig.ok(&["init"]);
    let log = open_log(&rig);
    generate::generate(&log, records);
    log.close().unwrap();
    rig
}

pub fn open_log(rig: &Rig) -> Log {
    let seed = esclusa_vault::unwrap_seed(&rig.state, PASSPHRASE).unwrap();
    let paths = Paths { log: rig.state.join("audit"), checkpoints: rig.state.join("checkpoints") };
    Log::open(&paths, &seed.log_signing_key(), &reader_public_key(&seed.log_reading_key())).unwrap()
}
