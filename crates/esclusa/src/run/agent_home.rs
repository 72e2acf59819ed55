//! Files in a project's home. The agent controls them and this runs outside its sandbox, so no
//! link is followed.

use std::{
    ffi::OsStr,
    fs::File,
    io::{self, Read, Write},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use rustix::{
    fs::{AtFlags, Mode, OFlags, mkdirat, openat, renameat, unlinkat},
    io::Errno,
};
use serde_json::Value;

use crate::{import::files::LARGEST_OWN, mcp::Settings};

const NEW: OFlags = OFlags::WRONLY.union(OFlags::CREATE).union(OFlags::EXCL);

pub fn open(state: &Path, path: &Path) -> io::Result<Option<File>> {
    let Some((folder, name)) = locate(state, path, false)? else { return Ok(None) };
    open_in(&folder, name, OFlags::NONBLOCK)
}

pub fn write_if_missing(state: &Path, path: &Path, text: &str) -> io::Result<()> {
    let Some((folder, name)) = locate(state, path, true)? else { return Ok(()) };
    open_in(&folder, name, NEW)?.map_or(Ok(()), |mut file| file.write_all(text.as_bytes()))
}

/// Adds what the settings lack of `wanted`, and changes nothing that they have.
pub fn complete(state: &Path, path: &Path, wanted: &Value) -> Result<()> {
    let (folder, name) = locate(state, path, true)?.context("it is behind a link")?;
    let (mut bytes, mut mode) = (Vec::new(), None);
    match open_in(&folder, name, OFlags::NONBLOCK) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        opened => {
            let file = opened?.context("it is a link, or may not be read")?;
            let facts = file.metadata()?;
            let fits = facts.is_file() && facts.len() <= LARGEST_OWN;
            ensure!(fits, "it is not a plain file of at most {} MiB", LARGEST_OWN >> 20);
            mode = Some(facts.permissions());
            file.take(LARGEST_OWN).read_to_end(&mut bytes)?;
        }
    }
    let mut settings = Settings::parse(path, &bytes)?;
    add_missing(&mut settings, &[], wanted)?;
    if settings.text().as_bytes() == bytes {
        return Ok(());
    }
    let beside = format!(".esclusa-{}", std::process::id());
    // Left by a launch that was cut short, if it is there at all.
    let _ = unlinkat(&folder, &beside, AtFlags::empty());
    let mut fresh = open_in(&folder, beside.as_ref(), NEW)?.context("its folder is read-only")?;
    fresh.write_all(settings.text().as_bytes())?;
    mode.map(|mode| fresh.set_permissions(mode)).transpose()?;
    fresh.sync_all()?;
    Ok(renameat(&folder, &beside, &folder, name)?)
}

fn add_missing(settings: &mut Settings, keys: &[&str], wanted: &Value) -> Result<()> {
    match (wanted, settings.get(keys).cloned()) {
        (_, None) => settings.set(keys, wanted),
        // A server that is there is as the person wants it.
        (Value::Object(fields), _) if !fields.contains_key("command") => fields
            .iter()
            .try_for_each(|(key, it)| add_missing(settings, &[keys, &[key]].concat(), it)),
        (Value::Array(items), Some(Value::Array(present))) => items
            .iter()
            .filter(|item| !present.contains(item))
            .try_for_each(|item| settings.push(keys, item)),
        _ => Ok(()),
    }
}

/// The folder that holds `path`, and its name there.
fn locate<'a>(state: &Path, path: &'a Path, makes: bool) -> io::Result<Option<(File, &'a OsStr)>> {
    let mut at = File::open(state)?;
    for part in path.parent().into_iter().flatten() {
        if makes {
            // If this fails for any reason but that it exists, so does opening it.
            let _ = mkdirat(&at, part, Mode::RWXU);
        }
        let Some(next) = open_in(&at, part, OFlags::DIRECTORY)? else { return Ok(None) };
        at = next;
    }
    Ok(path.file_name().map(|name| (at, name)))
}

fn open_in(folder: &File, name: &OsStr, flags: OFlags) -> io::Result<Option<File>> {
    let flags = flags | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    match openat(folder, name, flags, Mode::RUSR | Mode::WUSR) {
        Err(Errno::EXIST | Errno::LOOP | Errno::NOTDIR | Errno::ACCESS) => Ok(None),
        opened => Ok(Some(opened?.into())),
    }
}
