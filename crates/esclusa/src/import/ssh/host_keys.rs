//! The keys that the person's `ssh` already trusts for a host.

use std::{io::ErrorKind, path::Path};

use anyhow::{Context, Result, ensure};
use esclusa_protocol::Authority;
use russh::keys::PublicKey;

use super::openssh::{INPUT, Settings, run};
use crate::import::{files, sources::Search};

/// Each as its type and its base64.
pub fn find(
    search: &Search,
    settings: &Settings,
    address: &Authority,
    remarks: &mut Vec<String>,
) -> Result<Vec<String>> {
    let host = settings.get("hostname").unwrap_or_default();
    let name = match settings.get("hostkeyalias") {
        Some(alias) => alias.to_owned(),
        None if address.port == 22 => host.to_owned(),
        None => format!("[{host}]:{}", address.port),
    };
    let lists = ["userknownhostsfile", "globalknownhostsfile"].map(|it| settings.paths(search, it));
    let (mut known, mut revoked) = (Vec::new(), Vec::new());
    for path in lists.iter().flatten().filter(|path| *path != Path::new("/dev/null")) {
        let lines = entries(search, path, &name);
        for line in lines.with_context(|| format!("cannot use {}", search.label(path)))?.lines() {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["@revoked", _, kind, key, ..] => revoked.push(format!("{kind} {key}")),
                [hosts, kind, key, ..] if !hosts.starts_with(['#', '@']) => {
                    let key = format!("{kind} {key}");
                    if !known.contains(&key) && PublicKey::from_openssh(&key).is_ok() {
                        known.push(key);
                    }
                }
                _ => {}
            }
        }
    }
    let mut trusted = Vec::new();
    for key in known {
        if revoked.contains(&key) || is_on_revocation_list(search, settings, &key)? {
            remarks.push("a revoked host key is not pinned".into());
        } else {
            trusted.push(key);
        }
    }
    if trusted.is_empty() {
        remarks.push("no host key is known, so its first command asks about one".into());
    }
    Ok(trusted)
}

fn entries(search: &Search, path: &Path, name: &str) -> Result<String> {
    let text = match search.read_own(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(String::new()),
        bytes => files::decode(&bytes?)?,
    };
    let output = run(search, "ssh-keygen", &["-F", name, "-f", INPUT], text.as_bytes())?;
    // 1 means that none was found.
    ensure!(matches!(output.status.code(), Some(0 | 1)), "ssh-keygen cannot search it");
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// `RevokedHostKeys` names either a list of keys or a binary one that only OpenSSH reads.
fn is_on_revocation_list(search: &Search, settings: &Settings, key: &str) -> Result<bool> {
    let Some(file) = settings.get("revokedhostkeys") else { return Ok(false) };
    let path = settings.path(search, file);
    let list =
        search.read_own(&path).with_context(|| format!("cannot use {}", search.label(&path)))?;
    if !list.starts_with(b"SSHKRL") {
        let text = files::decode(&list)?;
        return Ok(text.split_whitespace().any(|word| key.split(' ').nth(1) == Some(word)));
    }
    let words = ["-Q", "-f", &path.to_string_lossy(), INPUT];
    Ok(!run(search, "ssh-keygen", &words, key.as_bytes())?.status.success())
}
