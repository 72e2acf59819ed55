use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the passphrase is wrong; try again")]
    WrongPassphrase,
    #[error("the passphrase is empty; choose one of several words")]
    EmptyPassphrase,
    #[error("that is not a recovery key, or it has a typing error; check all eight groups")]
    MistypedRecoveryKey,
    #[error("that recovery key is another vault's, or of another time; use the one made for this")]
    WrongRecoveryKey,
    #[error("no recovery key had been made; use the passphrase")]
    NoRecoveryKey,
    #[error("the keychain's key does not open this vault; run `esclusa vault keychain on` again")]
    WrongKeychainKey,
    #[error(
        "{0} is not the one last written: an older copy was put back, or it was edited; put the \
         latest back, or run `esclusa vault accept` to go on with this one"
    )]
    RolledBack(PathBuf),
    #[error(
        "{0} is missing or is not this vault's, so an older vault would go unnoticed; put it \
         back, or run `esclusa vault accept` to go on with the vault as it is"
    )]
    Unmarked(PathBuf),
    #[error("{0} exists, and a backup replaces nothing; choose another name")]
    Occupied(PathBuf),
    #[error("{path} is not a whole esclusa backup ({problem}); use another copy")]
    BadBackup { path: PathBuf, problem: &'static str },
    #[error("{0} does not exist; run `esclusa init`, or `esclusa vault restore` with a backup")]
    Missing(PathBuf),
    #[error("{0} already holds a vault; unlock it, or move it aside to start a new one")]
    AlreadyExists(PathBuf),
    #[error("{0} has lost its keyring; restore the keyring, or move the file aside to start anew")]
    Orphaned(PathBuf),
    #[error("{path} is damaged ({problem}); restore it from a backup with `esclusa vault restore`")]
    Damaged { path: PathBuf, problem: &'static str },
    #[error("{0} is damaged; put back a copy, or delete it to go on without what it held")]
    DamagedLedger(PathBuf),
    #[error("{0} was written by a newer esclusa; upgrade to open it")]
    Newer(PathBuf),
    #[error("the key does not open {0}; restore the keyring and the vault from the same backup")]
    WrongKey(PathBuf),
    #[error("{0} changed after it was opened; lock, unlock and try again")]
    Changed(PathBuf),
    #[error("{0}")]
    NotKept(String),
    #[error("the vault would grow beyond 64 MiB; remove something from it first")]
    Full,
    #[error("the system could not {0}; check its free memory and try again")]
    Crypto(&'static str),
    #[error("cannot {action} {path}: {cause}; check its permissions and the free space")]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
}

impl Error {
    pub(crate) fn damaged(path: &Path, problem: &'static str) -> Self {
        Self::Damaged { path: path.to_owned(), problem }
    }

    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.to_owned(), cause }
    }
}
