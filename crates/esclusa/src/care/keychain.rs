//! Unlocking through the desktop's keychain, for those who ask for it.

use anyhow::{Context as _, Result};
use esclusa_protocol::control::Request;
use esclusa_vault::{KeychainItem, WorkingKeys, keychain_id, set_keychain};
use serde_json::json;

use super::{Owner, secret_tool};
use crate::{client::working_keys, commands::Context, home::Home, output::say};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Switch {
    On,
    Off,
}

pub fn run(context: &Context, switch: Option<Switch>) -> Result<()> {
    let former = keychain_id(&context.home.0)?;
    match switch {
        Some(Switch::On) => turn_on(context, former)?,
        Some(Switch::Off) if former.is_some() => {
            let mut owner = Owner::ask(context)?;
            owner.record("the keychain is turned off")?;
            set_keychain(&context.home.0, &owner.seed, None)?;
            forget(former);
        }
        _ => {}
    }
    let on = is_on(&context.home);
    context.report.print(&json!({ "keychain": on }), [if on { "on" } else { "off" }])
}

pub fn is_on(home: &Home) -> bool {
    keychain_id(&home.0).is_ok_and(|id| id.is_some())
}

/// The keychain shows that the desktop is unlocked, not that a person is there. So it may start a
/// session, look and take power away. Whatever is not listed needs the passphrase.
pub fn may_serve(request: &Request) -> bool {
    match request {
        Request::Answer { answer, .. } => !answer.approves(),
        Request::OpenSession(_)
        | Request::Status
        | Request::Lock
        | Request::ListSecrets
        | Request::MissingSecret { .. }
        | Request::ShowPolicy
        | Request::PolicyInForce
        | Request::IsTrusted { .. }
        | Request::ForgetLogins
        | Request::Explain
        | Request::Pending
        | Request::PendingBody { .. }
        | Request::Sessions
        | Request::Revoke { .. }
        | Request::Stop { .. }
        | Request::Watch { .. }
        | Request::Flush => true,
        _ => false,
    }
}

pub fn keys(home: &Home) -> Result<WorkingKeys> {
    let id = keychain_id(&home.0)?.context("the keychain is off")?;
    Ok(secret_tool::look_up(id)?.open(&home.0)?)
}

/// Removes the item of a slot that is gone.
pub fn forget(id: Option<[u8; 16]>) {
    match id.map(secret_tool::clear) {
        Some(Ok(())) => say("the keychain no longer unlocks the vault"),
        Some(Err(error)) => say(format_args!(
            "the keychain no longer unlocks the vault, but its esclusa item is left for you to \
             delete: {error:#}"
        )),
        None => {}
    }
}

fn turn_on(context: &Context, former: Option<[u8; 16]>) -> Result<()> {
    let (home, mut owner) = (&context.home.0, Owner::ask(context)?);
    let item = KeychainItem::generate()?;
    secret_tool::store(&item, &format!("esclusa vault in {}", home.display()))
        .context("nothing changed, and the passphrase works as before")?;
    let stored = owner.record("the keychain is turned on").and_then(|()| {
        Ok(set_keychain(home, &owner.seed, Some((&item, &working_keys(&owner.seed))))?)
    });
    // Whichever item has no slot now opens nothing, so one that stays behind is only clutter.
    let _ = if stored.is_ok() { former } else { Some(item.id) }.map(secret_tool::clear);
    stored?;
    say("`esclusa run` and `esclusa unlock` no longer ask for the passphrase\n\
         while the keychain is unlocked, any program of yours outside a sandbox can open the vault");
    Ok(())
}
