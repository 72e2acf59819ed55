//! The Secret Service, through libsecret's own program, so that esclusa links no D-Bus client.

use std::{
    io::Write,
    path::Path,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use esclusa_vault::{Key, KeychainItem};
use zeroize::Zeroizing;

use crate::home::SYSTEM_FOLDERS;

const VARIABLES: [&str; 2] = ["DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"];
/// Enough to answer the desktop's own prompt.
const PATIENCE: Duration = Duration::from_mins(1);

pub fn store(item: &KeychainItem, label: &str) -> Result<()> {
    let text = Zeroizing::new(hex::encode(item.key.as_slice()));
    call(&["store", "--label", label], item.id, &text).map(drop)
}

pub fn look_up(id: [u8; 16]) -> Result<KeychainItem> {
    let (text, mut key) = (call(&["lookup"], id, "")?, Key::default());
    hex::decode_to_slice(text.trim_ascii(), key.as_mut_slice())
        .ok()
        .context("the keychain's item is not a key of esclusa's")?;
    Ok(KeychainItem { id, key })
}

pub fn clear(id: [u8; 16]) -> Result<()> {
    call(&["clear"], id, "").map(drop)
}

#[expect(clippy::disallowed_methods, reason = "the keychain's own client, from a system folder")]
fn call(words: &[&str], id: [u8; 16], input: &str) -> Result<Zeroizing<Vec<u8>>> {
    let program = SYSTEM_FOLDERS
        .iter()
        .map(|it| Path::new(it).join("secret-tool"))
        .find(|it| it.exists())
        .context(
            "the keychain needs `secret-tool`, from the package libsecret-tools or libsecret",
        )?;
    let session: Vec<_> =
        VARIABLES.iter().filter_map(|name| Some((name, crate::home::variable(name)?))).collect();
    ensure!(!session.is_empty(), "the keychain is out of reach, as there is no D-Bus session");
    let mut command = Command::new(program);
    command.args(words).args(["application", "esclusa", "slot", &hex::encode(id)]);
    command.env_clear().envs(session).env("LC_ALL", "C.UTF-8").current_dir("/");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().context("cannot start `secret-tool`")?;
    // If it ends before it reads, its complaint says more than a broken pipe.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
    let start = Instant::now();
    while child.try_wait()?.is_none() {
        if start.elapsed() > PATIENCE {
            child.kill().and_then(|()| child.wait())?;
            bail!("the keychain did not answer within a minute");
        }
        thread::sleep(Duration::from_millis(5));
    }
    let output = child.wait_with_output()?;
    match String::from_utf8_lossy(&output.stderr).trim() {
        _ if output.status.success() => Ok(Zeroizing::new(output.stdout)),
        "" => bail!("the keychain is locked, or has no item for this vault"),
        complaint => bail!("the keychain is out of reach ({complaint})"),
    }
}
