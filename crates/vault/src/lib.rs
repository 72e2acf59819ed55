//! Secrets at rest.
//!
//! The `keyring` file turns a passphrase into a [`Seed`], and the seed gives every other key. The
//! `vault` file holds secrets and documents under one of them. The `vault-mark` file says which of
//! each is the latest. `docs/formats.md` specifies them all.

#![forbid(unsafe_code)]

mod backup;
mod cipher;
mod contents;
mod create;
mod envelope;
mod error;
mod files;
mod keychain;
mod keyring;
mod ledger;
mod mark;
mod recovery;
mod replace;
mod sealer;
mod secret;
mod seed;
mod slots;
mod vault;

pub use backup::Backup;
pub use create::{create, exists};
pub use error::Error;
pub use files::write_atomically;
pub use keychain::{KeychainItem, WorkingKeys, keychain_id, set_keychain};
pub use keyring::{Opener, open_seed, passphrase_proof, set_passphrase, unwrap_seed};
pub use ledger::{Ledger, Ledgers};
pub use recovery::{RecoveryKey, set_recovery_key};
pub use replace::{Aside, accept};
pub use sealer::Sealer;
pub use secret::Secret;
pub use seed::Seed;
pub use vault::{Keeper, Vault};

/// A 256-bit key, wiped on drop.
pub type Key = zeroize::Zeroizing<[u8; 32]>;
