//! Changing the passphrase and the recovery key.

use anyhow::{Context as _, Result, ensure};
use esclusa_vault::{Opener, RecoveryKey};
use serde_json::json;

use super::{
    Owner,
    given::{NewPassphrase, Recovery, refusal},
    keychain,
};
use crate::{
    commands::Context,
    input::{Hidden, Person},
    output::say,
};

pub fn change_passphrase(context: &Context, new: &NewPassphrase) -> Result<()> {
    let mut owner = Owner::ask(context)?;
    let passphrase = new.choose()?;
    ensure!(passphrase != owner.passphrase, "that is the passphrase already; choose another");
    owner.record("the passphrase is changed")?;
    set_passphrase(context, owner, passphrase)
}

pub fn recover(context: &Context, recovery: &Recovery) -> Result<()> {
    let daemon = context.daemon()?;
    let seed = esclusa_vault::open_seed(&context.home.0, Opener::Recovery(&recovery.key()?));
    let (seed, passphrase) = (seed.map_err(refusal)?, recovery.new.choose()?);
    let mut owner = Owner { daemon, passphrase: passphrase.clone(), seed };
    owner.record("the passphrase is set with the recovery key")?;
    set_passphrase(context, owner, passphrase)?;
    say("the recovery key still works; `esclusa vault recovery-key` replaces it");
    Ok(())
}

pub fn make_recovery_key(context: &Context) -> Result<()> {
    let mut owner = Owner::ask(context)?;
    owner.record("a recovery key is made")?;
    let key = RecoveryKey::generate()?;
    let text = key.text()?;
    // Shown first, so that a key which nobody saw never replaces one that they have.
    context
        .report
        .print(&json!({ "recovery_key": text }), [text.as_str()])
        .context("cannot show the new recovery key, so nothing changed")?;
    esclusa_vault::set_recovery_key(&context.home.0, &owner.seed, &key)
        .context("the key above was not stored; discard it")?;
    say("this is the vault's recovery key from now on, and it is not shown again; \
         keep it on paper, away from this machine\n\
         a backup opens with the key of its own time, so make a new backup");
    Ok(())
}

fn set_passphrase(context: &Context, mut owner: Owner, passphrase: Hidden) -> Result<()> {
    esclusa_vault::set_passphrase(&context.home.0, &owner.seed, &passphrase)?;
    say("the passphrase is changed\n\
         with an earlier backup or copy of the keyring, the old one still opens this vault and \
         its log; if someone else may have both, start a new vault and replace the secrets");
    if let Person::File(path) = &context.person {
        say(format_args!("put the new passphrase in {}", path.display()));
    }
    if keychain::is_on(&context.home) {
        say("the keychain still unlocks the vault; `esclusa vault keychain off` ends that");
    }
    owner.passphrase = passphrase;
    owner.unlock()
}
