//! `esclusa login`: shows a person where to sign in, and waits for the daemon to finish.

use std::{
    io::{self, IsTerminal},
    process::{Command, Stdio},
};

use anyhow::{Context as _, Result};
use esclusa_protocol::control::{LoginPrompt, Reply, Request};

use crate::{client::Client, output::say, run::inherited_proxy};

const OPENER: &str = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };

pub fn login(daemon: &mut Client, name: String) -> Result<()> {
    let request = Request::Login { name: name.clone(), parent_proxy: inherited_proxy() };
    match daemon.call(&request)? {
        LoginPrompt { url, code: Some(code) } => say(format_args!("open {url} and enter {code}")),
        LoginPrompt { url, code: None } => {
            say(format_args!("open this in a browser on this machine:\n{url}"));
            if io::stderr().is_terminal() {
                open(&url);
            }
        }
    }
    daemon.wire.receive::<Reply<()>>()?.context("the daemon has stopped; try again")??;
    say(format_args!("logged in; the vault holds {name}"));
    Ok(())
}

/// With no desktop this does nothing, and the person has the address.
#[expect(clippy::disallowed_methods, reason = "the person's own browser, at the policy's URL")]
fn open(url: &str) {
    let mut opener = Command::new(OPENER);
    let _ =
        opener.arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
}
