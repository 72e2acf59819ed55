//! Where a new passphrase or a recovery key comes from.

use std::path::PathBuf;

use anyhow::Result;
use esclusa_protocol::control::Failure;
use esclusa_vault::{Error, Opener, RecoveryKey};

use crate::input::{Hidden, Person};

#[derive(clap::Args)]
pub struct NewPassphrase {
    /// Read the new passphrase from this file, not from the keyboard
    #[arg(long, value_name = "FILE")]
    new_passphrase_file: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Recovery {
    /// Read the recovery key from this file; a new passphrase is then set
    #[arg(long, value_name = "FILE")]
    recovery_key_file: Option<PathBuf>,
    #[command(flatten)]
    pub new: NewPassphrase,
}

pub enum Given {
    Passphrase(Hidden),
    Recovery(RecoveryKey),
}

impl NewPassphrase {
    pub fn choose(&self) -> Result<Hidden> {
        let prompt = "Choose a new passphrase: ";
        source(&self.new_passphrase_file).choose(prompt, "--new-passphrase-file", "nothing changed")
    }

    /// The passphrase to go on with, and whether it is new. Whoever needed the key has none.
    pub fn after(&self, given: Given) -> Result<(Hidden, bool)> {
        match given {
            Given::Passphrase(passphrase) if self.new_passphrase_file.is_none() => {
                Ok((passphrase, false))
            }
            _ => Ok((self.choose()?, true)),
        }
    }
}

impl Recovery {
    pub fn key(&self) -> Result<RecoveryKey> {
        let source = source(&self.recovery_key_file);
        let text = source.ask_for("recovery key", "Recovery key: ", "--recovery-key-file")?;
        RecoveryKey::parse(&text).map_err(refusal)
    }

    /// The key's check digits tell it from a passphrase, so one prompt serves for both.
    pub fn key_or_passphrase(&self, person: &Person, prompt: &str) -> Result<Given> {
        if self.recovery_key_file.is_some() {
            return self.key().map(Given::Recovery);
        }
        let text = person.ask(prompt)?;
        Ok(RecoveryKey::parse(&text).map_or(Given::Passphrase(text), Given::Recovery))
    }
}

impl Given {
    pub fn opener(&self) -> Opener<'_> {
        match self {
            Self::Passphrase(passphrase) => Opener::Passphrase(passphrase),
            Self::Recovery(key) => Opener::Recovery(key),
        }
    }
}

/// A wrong key is a negative answer, like a wrong passphrase.
pub fn refusal(error: Error) -> anyhow::Error {
    match error {
        Error::MistypedRecoveryKey | Error::WrongRecoveryKey | Error::NoRecoveryKey => {
            Failure::Refused(error.to_string()).into()
        }
        error => error.into(),
    }
}

fn source(file: &Option<PathBuf>) -> Person {
    file.clone().map_or(Person::AtKeyboard, Person::File)
}
