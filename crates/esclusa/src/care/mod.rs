//! `esclusa vault`: the passphrase, the recovery key, backups and the keychain.

mod backup;
mod given;
pub mod keychain;
mod keys;
mod restore;
mod secret_tool;

use std::path::PathBuf;

use anyhow::Result;
use esclusa_protocol::control::Request;
use esclusa_vault::Seed;
use given::{NewPassphrase, Recovery};

use crate::{client::Client, commands::Context, input::Hidden};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Change the passphrase
    Passphrase(NewPassphrase),
    /// Make a recovery key and show it once; the former one stops working
    RecoveryKey,
    /// Set a new passphrase with the recovery key
    Recover(Recovery),
    /// Write the secrets and the policy to one encrypted file
    Backup { file: PathBuf },
    /// Bring a backup back; what it replaces is kept aside
    Restore {
        file: PathBuf,
        #[command(flatten)]
        recovery: Recovery,
    },
    /// Go on with an older vault or keyring that you put back yourself
    Accept(Recovery),
    /// Let the desktop's keychain unlock the vault, or say whether it may
    Keychain { switch: Option<keychain::Switch> },
}

pub fn run(context: &Context, command: Command) -> Result<()> {
    match command {
        Command::Passphrase(new) => keys::change_passphrase(context, &new),
        Command::RecoveryKey => keys::make_recovery_key(context),
        Command::Recover(recovery) => keys::recover(context, &recovery),
        Command::Backup { file } => backup::make(context, &file),
        Command::Restore { file, recovery } => restore::restore(context, &file, &recovery),
        Command::Accept(recovery) => restore::accept(context, &recovery),
        Command::Keychain { switch } => keychain::run(context, switch),
    }
}

/// The person who has just given the passphrase. Nothing that the daemon remembers will do here.
struct Owner {
    daemon: Client,
    passphrase: Hidden,
    seed: Seed,
}

impl Owner {
    fn ask(context: &Context) -> Result<Self> {
        let daemon = context.daemon()?;
        let passphrase = context.person.passphrase()?;
        let seed = esclusa_vault::unwrap_seed(&context.home.0, &passphrase)?;
        Ok(Self { daemon, passphrase, seed })
    }

    fn unlock(&mut self) -> Result<()> {
        self.daemon.unlock_with(&self.passphrase, &self.seed)
    }

    fn record(&mut self, what: &str) -> Result<()> {
        self.unlock()?;
        Ok(self.daemon.exchange(&Request::VaultChanging { what: what.to_owned() }, &[])??)
    }
}
