//! The settings that lead stock `ssh`, `scp` and Git's signing to the gateway.

use std::path::{Path, PathBuf};

use esclusa_protocol::{
    control::{Plan, Role},
    inside::ANY_USER,
};
use esclusa_sandbox::BIN;

const KNOWN_HOSTS: &str = "/run/esclusa/known_hosts";
const SIGNER: &str = "esclusa-ssh-keygen";

/// Its older protocol names the files in a way that a card can show. Before OpenSSH 8.7 there was
/// no other, and no `-O`.
const SCP: &str = r#"#!/bin/sh
PATH=${PATH#*"${0%/*}":}
case $(scp -O 2>&1) in *"option -- O"*) exec scp "$@" ;; esac
exec scp -O "$@"
"#;
const SIGN: &str = r#"#!/bin/sh
[ "$1 $2" = "-Y sign" ] || exec ssh-keygen "$@"
shift 2
exec "${0%/*}/esclusa" inside sign "$@"
"#;

pub fn files(plan: &Plan) -> Vec<(PathBuf, Vec<u8>)> {
    // The sandbox's own servers, and hosts granted as raw TCP, are reached as they are.
    let granted = plan.listeners.iter().filter_map(|listener| {
        if let Role::Tcp(to) = &listener.role {
            Some(format!(" !{}", to.host.bare()))
        } else {
            None
        }
    });
    let config = format!(
        "Host * !localhost !127.* !::1{}
  ProxyCommand {BIN}/esclusa inside ssh '%h' %p
  ProxyUseFdpass yes
  User {ANY_USER}
  HostKeyAlias esclusa
  GlobalKnownHostsFile {KNOWN_HOSTS}
  KexAlgorithms curve25519-sha256
  Ciphers aes256-gcm@openssh.com
",
        granted.collect::<String>()
    );
    let mut files = vec![
        ("/etc/ssh/ssh_config".into(), config.into()),
        (KNOWN_HOSTS.into(), format!("esclusa {}\n", plan.ssh_host_key).into()),
    ];
    files.extend(plan.has_ssh_hosts.then(|| (Path::new(BIN).join("scp"), SCP.into())));
    files.extend(plan.signs_commits.then(|| (Path::new(BIN).join(SIGNER), SIGN.into())));
    files
}

/// As variables, which win over a repository's own settings.
pub fn signing_variables(plan: &Plan) -> Vec<(String, String)> {
    let program = format!("{BIN}/{SIGNER}");
    let settings = [
        ("gpg.format", "ssh"),
        ("gpg.ssh.program", &program),
        ("user.signingkey", "key::esclusa"),
        ("commit.gpgsign", "true"),
    ];
    let numbered = settings.iter().enumerate().flat_map(|(index, (key, value))| {
        [("KEY", key), ("VALUE", value)]
            .map(|(part, text)| (format!("GIT_CONFIG_{part}_{index}"), (*text).to_owned()))
    });
    let count = ("GIT_CONFIG_COUNT".to_owned(), settings.len().to_string());
    numbered.chain([count]).filter(|_| plan.signs_commits).collect()
}
