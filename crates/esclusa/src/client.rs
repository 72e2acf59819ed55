//! A command's connection to the daemon, which it starts and unlocks when it has to.

use std::{
    io::Read,
    os::{fd::BorrowedFd, unix::net::UnixStream},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};
use esclusa_protocol::{
    Wire,
    control::{Failure, Hello, Keys, Reply, Request, VERSION},
};
use esclusa_vault::{Error, Key, KeychainItem, Seed, WorkingKeys};
use serde::de::DeserializeOwned;

use crate::{care::keychain, home::Home, input::Person, output::say};

pub struct Client {
    pub wire: Wire,
    pub hello: Hello,
    home: Home,
    person: Person,
    gave_passphrase: bool,
}

impl Client {
    /// `None` if no daemon is running.
    pub fn find(home: &Home, person: &Person) -> Result<Option<Self>> {
        let Ok(stream) = home.at_socket(|path| UnixStream::connect(path)) else { return Ok(None) };
        let mut wire = Wire::new(stream);
        // A daemon that is on its way out says nothing.
        let Some(hello) = wire.receive::<Reply<Hello>>().ok().flatten() else { return Ok(None) };
        let (home, person) = (home.clone(), person.clone());
        Ok(Some(Self { wire, hello: hello?, home, person, gave_passphrase: false }))
    }

    pub fn start(home: &Home, person: &Person) -> Result<Self> {
        if let Some(client) = Self::find(home, person)? {
            return Ok(client);
        }
        ensure!(
            esclusa_vault::exists(&home.0),
            "there is no vault in {}; run `esclusa init`",
            home.0.display()
        );
        let complaint = spawn_daemon(home)?;
        Self::find(home, person)?.with_context(|| {
            format!(
                "the daemon did not start: {}",
                complaint.trim().trim_start_matches("esclusa: ")
            )
        })
    }

    /// Asks for the passphrase if the daemon wants it.
    pub fn call<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T> {
        // The daemon takes whoever brought the keys for a person, even if the keychain gave them.
        if !self.gave_passphrase && !keychain::may_serve(request) && keychain::is_on(&self.home) {
            self.unlock(&self.person.passphrase()?, None)?;
        }
        match self.exchange(request, &[])? {
            Err(Failure::NeedsProof) if !keychain::is_on(&self.home) => self.prove()?,
            Err(Failure::Locked | Failure::NeedsProof) => self.unlock_any_way()?,
            reply => return Ok(reply?),
        }
        Ok(self.exchange(request, &[])??)
    }

    /// With the keychain if it is on and answers, or else with the passphrase.
    pub fn unlock_any_way(&mut self) -> Result<()> {
        if matches!(self.person, Person::AtKeyboard) && keychain::is_on(&self.home) {
            match keychain::keys(&self.home) {
                // No passphrase gives this proof.
                Ok(keys) => {
                    return self.send_keys(&Request::Unlock(with_proof(
                        keys,
                        KeychainItem::generate()?.key,
                    )));
                }
                Err(error) => say(format_args!("{error:#}; the passphrase is needed instead")),
            }
        }
        self.unlock(&self.person.passphrase()?, None)
    }

    /// The slow derivation runs here, and the key that reads the log never leaves this process.
    pub fn unlock(&mut self, passphrase: &str, seed: Option<Seed>) -> Result<()> {
        let seed = seed.map_or_else(|| esclusa_vault::unwrap_seed(&self.home.0, passphrase), Ok)?;
        self.unlock_with(passphrase, &seed)
    }

    /// From here on the daemon knows a person by this passphrase.
    pub fn unlock_with(&mut self, passphrase: &str, seed: &Seed) -> Result<()> {
        self.send_keys(&Request::Unlock(keys_for(&self.home, passphrase, seed)?))?;
        self.gave_passphrase = true;
        Ok(())
    }

    fn prove(&mut self) -> Result<()> {
        let passphrase = self.person.passphrase()?;
        let proof = Request::Prove(esclusa_vault::passphrase_proof(&self.home.0, &passphrase)?);
        match self.exchange::<()>(&proof, &[])? {
            // The keyring has the last word: a change of passphrase that was cut short leaves the
            // daemon with the former proof.
            Err(Failure::Refused(why)) if why == Error::WrongPassphrase.to_string() => {
                self.unlock(&passphrase, None)?;
                // Only so that the try no longer counts as a wrong one.
                self.exchange::<()>(&proof, &[]).map(drop)
            }
            reply => Ok(reply?),
        }
    }

    fn send_keys(&mut self, request: &Request) -> Result<()> {
        Ok(self.exchange(request, &[])??)
    }

    pub fn exchange<T: DeserializeOwned>(
        &mut self,
        request: &Request,
        descriptors: &[BorrowedFd<'_>],
    ) -> Result<Reply<T>> {
        if self.hello.version != VERSION {
            bail!(
                "the daemon is from another version of esclusa; run `esclusa stop` and try again"
            );
        }
        let reply = self.wire.send_with(request, descriptors).and_then(|()| self.wire.receive());
        reply.context("lost the daemon; try again")?.context("the daemon has stopped; try again")
    }
}

pub fn keys_for(home: &Home, passphrase: &str, seed: &Seed) -> Result<Keys> {
    Ok(with_proof(working_keys(seed), esclusa_vault::passphrase_proof(&home.0, passphrase)?))
}

fn with_proof(
    WorkingKeys { vault, log_signing, log_reader_public }: WorkingKeys,
    proof: Key,
) -> Keys {
    Keys { vault, log_signing, log_reader_public, proof }
}

pub fn working_keys(seed: &Seed) -> WorkingKeys {
    WorkingKeys {
        vault: seed.vault_key(),
        log_signing: seed.log_signing_key(),
        log_reader_public: esclusa_audit::reader_public_key(&seed.log_reading_key()),
    }
}

/// Returns what the daemon said before it was ready, which is nothing if all went well.
#[expect(clippy::disallowed_methods, reason = "the daemon's starter")]
fn spawn_daemon(home: &Home) -> Result<String> {
    let mut command = Command::new(std::env::current_exe()?);
    // It outlives this command, so it gets none of the secrets that the environment may hold.
    command.arg("daemon").current_dir("/").env_clear().env("ESCLUSA_HOME", &home.0);
    // Otherwise glibc keeps each ended session's memory in an arena of its own, and caches too few
    // freed blocks for a burst of requests.
    command.env("GLIBC_TUNABLES", "glibc.malloc.arena_max=1:glibc.malloc.tcache_count=128");
    command.envs(
        std::env::vars_os().filter(|(name, _)| {
            name == "HOME" || name == "SSL_CERT_FILE" || name == "SSL_CERT_DIR"
        }),
    );
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut daemon = esclusa_sandbox::spawn_detached(command).context("cannot start the daemon")?;
    let mut complaint = String::new();
    daemon
        .stderr
        .take()
        .context("the daemon has no standard error")?
        .read_to_string(&mut complaint)?;
    std::thread::spawn(move || daemon.wait());
    Ok(complaint)
}
