//! Where esclusa keeps its state.

use std::{
    env,
    fs::{DirBuilder, File},
    io,
    os::{fd::AsRawFd, unix::fs::DirBuilderExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

/// Not `PATH`, which may lead to a folder that an agent can write.
pub const SYSTEM_FOLDERS: [&str; 4] =
    ["/usr/bin", "/bin", "/usr/local/bin", "/run/current-system/sw/bin"];
/// Below the home folder.
pub const USUAL_PLACE: &str = ".local/share/esclusa";
const SOCKET: &str = "control.sock";
/// The most that a Unix socket's address holds on every platform.
const LONGEST_ADDRESS: usize = 100;

#[derive(Clone)]
pub struct Home(pub PathBuf);

pub fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub fn user_home() -> Result<PathBuf> {
    env::home_dir().context("there is no home folder; set HOME")
}

pub fn config_folder(user_home: &Path) -> PathBuf {
    variable("XDG_CONFIG_HOME").unwrap_or_else(|| user_home.join(".config"))
}

impl Home {
    pub fn find() -> Result<Self> {
        let folder = match (variable("ESCLUSA_HOME"), variable("XDG_DATA_HOME")) {
            (Some(folder), _) => folder,
            (None, Some(data)) => data.join("esclusa"),
            (None, None) => user_home()?.join(USUAL_PLACE),
        };
        Ok(Self(std::path::absolute(folder)?))
    }

    pub fn log(&self) -> esclusa_audit::Paths {
        esclusa_audit::Paths { log: self.0.join("audit"), checkpoints: self.0.join("checkpoints") }
    }

    pub fn policy_copy(&self) -> PathBuf {
        self.0.join("policy.toml")
    }

    /// Made on first use, for its owner alone.
    pub fn folder(&self, name: impl AsRef<Path>) -> Result<PathBuf> {
        let folder = self.0.join(name);
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        made.with_context(|| {
            format!(
                "cannot make {}; set ESCLUSA_HOME to a folder that you can write",
                folder.display()
            )
        })?;
        Ok(folder)
    }

    /// An agent's own state and caches, one set for each workspace.
    pub fn project(&self, workspace: &Path) -> Result<PathBuf> {
        let digest = aws_lc_rs::digest::digest(
            &aws_lc_rs::digest::SHA256,
            workspace.as_os_str().as_encoded_bytes(),
        );
        let name: String = workspace
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .chars()
            .filter(char::is_ascii_alphanumeric)
            .take(32)
            .collect();
        self.folder(format!("projects/{name}-{}", hex::encode(&digest.as_ref()[..16])))
    }

    /// Calls `work` with a path to the control socket that is short enough to be an address.
    pub fn at_socket<T>(&self, work: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
        let folder = self.0.join("run");
        if folder.join(SOCKET).as_os_str().len() <= LONGEST_ADDRESS {
            return work(&folder.join(SOCKET));
        }
        let folder = File::open(folder)?;
        work(Path::new(&format!("/dev/fd/{}/{SOCKET}", folder.as_raw_fd())))
    }
}
