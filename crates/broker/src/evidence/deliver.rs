//! Hands one checkpoint to a folder, a command or a URL.

use std::{
    collections::BTreeMap,
    env,
    io::{self, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use esclusa_audit::{Receipt, SignedCheckpoint};
use esclusa_gate::policy::Witness;
use esclusa_protocol::control::Openings;
use http::{Request, header};

use crate::{
    Broker,
    execute::Courier,
    obtain::{is_under, output_of, prepare},
};

/// It does not depend on who started the daemon, or on which session came last.
const PATH: &str = "/usr/local/bin:/usr/bin:/bin";

pub fn deliver(
    broker: &Broker,
    witness: &Witness,
    checkpoint: &SignedCheckpoint,
    receipt: &Receipt,
) -> Result<(), String> {
    let writable = Vec::from_iter(broker.evidence.writable.lock().iter().cloned());
    if is_within(witness, &writable) {
        return Err("it lies in or names a folder that an agent could write; move it out".into());
    }
    let note = checkpoint.note.as_bytes();
    match witness {
        Witness::Folder(folder) => store(&locate(folder), checkpoint),
        Witness::Command { program, arguments } => {
            let mut command =
                command(program, arguments, &writable).map_err(|why| format!("it {why}"))?;
            // A note is far smaller than a pipe, so it waits there whether or not it is read.
            let input =
                io::pipe().and_then(|(input, mut feed)| feed.write_all(note).map(|()| input));
            command.stdin(Stdio::from(input.map_err(|error| error.to_string())?));
            output_of(command).map(drop).map_err(|why| format!("it {why}"))
        }
        Witness::Url(url) => {
            let request =
                Request::post(url).header(header::CONTENT_TYPE, "text/plain; charset=utf-8");
            let request = request.body(note.to_vec()).map_err(|error| error.to_string())?;
            let rules = broker.rules();
            let courier = Courier::new(receipt, &rules, None).map_err(|error| error.to_string())?;
            let status = courier.send(request).map_err(|why| why.to_string())?.status();
            status.is_success().then_some(()).ok_or_else(|| format!("it answered {status}"))
        }
    }
}

/// Whether whoever can write these folders can change what the witness holds or runs.
pub fn is_within(witness: &Witness, writable: &[PathBuf]) -> bool {
    match witness {
        Witness::Folder(folder) => is_under(&locate(folder), &Vec::from_iter(writable)),
        Witness::Command { program, arguments } => {
            command(program, arguments, &[]).is_ok()
                && command(program, arguments, writable).is_err()
        }
        Witness::Url(_) => false,
    }
}

/// The folder is never made: a share that is not mounted must not turn into a local one.
fn store(
    folder: &Path,
    SignedCheckpoint { records, note }: &SignedCheckpoint,
) -> Result<(), String> {
    if !folder.is_dir() {
        return Err("there is no such folder; make or mount it".into());
    }
    // Named for its content, so that a later checkpoint never takes an earlier one's place.
    let name =
        format!("{records:012}-{}.checkpoint", &blake3::hash(note.as_bytes()).to_hex()[..16]);
    let path = folder.join(name);
    if std::fs::read(&path).is_ok_and(|held| held == note.as_bytes()) {
        return Ok(());
    }
    esclusa_vault::write_atomically(&path, note.as_bytes()).map_err(|error| error.to_string())
}

fn command(program: &str, arguments: &[String], writable: &[PathBuf]) -> Result<Command, String> {
    let environment = [("HOME", home().display().to_string()), ("PATH", PATH.into())];
    let environment = BTreeMap::from(environment.map(|(name, value)| (name.to_owned(), value)));
    prepare(program, arguments, &environment, &Vec::from_iter(writable))
}

fn locate(folder: &Path) -> PathBuf {
    Openings::locate(folder, Path::new("/"), &home())
}

fn home() -> PathBuf {
    env::home_dir().unwrap_or_else(|| "/".into())
}
