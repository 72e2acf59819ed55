//! Dials a host through its jump hosts, checks each key against its pin, and only then logs in.

use std::{sync::Arc, time::Duration};

use esclusa_gate::{Objection, policy::SshHost};
use esclusa_protocol::{Action, Code, Refusal, SshStep};
use parking_lot::Mutex;
use russh::{
    Channel, Preferred, cipher,
    client::{self, Handle, Msg},
    keys::{Algorithm, HashAlg, PrivateKeyWithHashAlg, PublicKey, PublicKeyOrCertificate},
};

use crate::{
    Permit, Session,
    execute::{
        cut_short,
        dial::{self, Socket, unreachable},
        fail, inject, tcp,
    },
    material::ssh_key,
    permit::Cleared,
    submit::Ruling,
};

/// The messages that may wait in one channel; its window bounds their data. Each change of the
/// other window waits there too, and a full queue stops the connection in both directions.
pub const SSH_QUEUE: usize = 1 << 18;
const KEEPALIVE: Duration = Duration::from_secs(30);
/// A pooled connection that is this slow has died without a word.
const POOLED_PATIENCE: Duration = Duration::from_secs(5);

/// Logged in at each hop. It serves one command at a time, so dropping it ends just that one.
pub struct Connection(Vec<Handle<Pins>>);

struct Pins {
    pinned: Vec<String>,
    seen: Arc<Mutex<Option<PublicKey>>>,
}

impl client::Handler for Pins {
    type Error = russh::Error;

    async fn check_server_key(
        &mut self,
        offered: &PublicKeyOrCertificate,
    ) -> Result<bool, Self::Error> {
        let key = PublicKey::from(offered.public_key().key_data().clone());
        let is_pinned = self.pinned.contains(&key.to_openssh()?);
        *self.seen.lock() = Some(key);
        Ok(is_pinned)
    }
}

/// How a handshake ended.
enum Met {
    Pinned(Handle<Pins>),
    Stranger(PublicKey),
}

impl Connection {
    pub(super) async fn open_channel(
        session: &Arc<Session>,
        ruling: &mut Ruling,
    ) -> Result<(Self, Channel<Msg>), Objection> {
        let host = ruling.meaning.ssh.clone().ok_or_else(cut_short)?;
        while let Some(idle) = ruling.links.take_ssh(&host.account.name, ruling.rules.epoch) {
            if let Ok(Ok(channel)) =
                tokio::time::timeout(POOLED_PATIENCE, idle.channel(&host)).await
            {
                return Ok((idle, channel));
            }
        }
        let fresh = Self::log_in(&host.hops(), session, ruling).await?;
        let channel = dial::patiently(&host.account.address, fresh.channel(&host)).await?;
        Ok((fresh, channel))
    }

    pub(super) fn put_back(self, ruling: &Ruling) {
        if let Some(host) = &ruling.meaning.ssh {
            ruling.links.put_ssh(&host.account.name, ruling.rules.epoch, self);
        }
    }

    async fn channel(&self, host: &SshHost) -> Result<Channel<Msg>, Objection> {
        let opened = self.0.last().ok_or_else(cut_short)?.channel_open_session().await;
        opened.map_err(|error| unreachable(&host.account.address, error))
    }

    async fn log_in(
        hops: &[&Arc<SshHost>],
        session: &Arc<Session>,
        ruling: &mut Ruling,
    ) -> Result<Self, Objection> {
        let keys = inject::fill(&ruling.meaning.uses, session, &mut ruling.rules).await?;
        let mut connection = Self(Vec::new());
        for (hop, (_, key)) in hops.iter().zip(keys) {
            let hop_in = async {
                match connection.meet(hop, ruling.rules.host_keys(hop), ruling).await? {
                    Met::Pinned(handle) => authenticate(handle, hop, &key).await,
                    Met::Stranger(key) => Err(changed(hop, &key)),
                }
            };
            let handle = dial::patiently(&hop.account.address, hop_in).await?;
            connection.0.push(handle);
        }
        Ok(connection)
    }

    async fn meet(
        &self,
        hop: &SshHost,
        pinned: Vec<String>,
        ruling: &Ruling,
    ) -> Result<Met, Objection> {
        let address = &hop.account.address;
        let socket: Box<dyn Socket> = match self.0.last() {
            // Stock `ssh` takes no notice of `HTTPS_PROXY`, so only the policy's proxy counts.
            None => tcp::open(address, None, &ruling.rules).await?,
            Some(jump) => {
                let channel = jump.channel_open_direct_tcpip(
                    address.host.bare(),
                    address.port.into(),
                    "127.0.0.1",
                    0,
                );
                Box::new(channel.await.map_err(|error| unreachable(address, error))?.into_stream())
            }
        };
        let (config, seen) = (config(&pinned), Arc::<Mutex<_>>::default());
        let met = client::connect_stream(config, socket, Pins { pinned, seen: seen.clone() }).await;
        match (met, seen.lock().take()) {
            (Ok(handle), _) => Ok(Met::Pinned(handle)),
            (Err(russh::Error::UnknownKey), Some(key)) => Ok(Met::Stranger(key)),
            (Err(error), _) => Err(unreachable(address, error)),
        }
    }
}

/// A host has keys of several types, and must show the one that is pinned.
fn config(pinned: &[String]) -> Arc<client::Config> {
    let mut preferred = Preferred::default();
    let is_pinned = |algorithm: &Algorithm| {
        let name = if algorithm.clone().is_rsa() { "ssh-rsa" } else { algorithm.as_str() };
        pinned.iter().any(|key| key.starts_with(name))
    };
    preferred.key.to_mut().sort_by_key(|algorithm| !is_pinned(algorithm));
    preferred.cipher.to_mut().sort_by_key(|name| *name != cipher::AES_256_GCM);
    let mut config = client::Config::default();
    (config.preferred, config.keepalive_interval) = (preferred, Some(KEEPALIVE));
    config.channel_buffer_size = SSH_QUEUE;
    Arc::new(config)
}

async fn authenticate(
    mut handle: Handle<Pins>,
    hop: &SshHost,
    secret: &str,
) -> Result<Handle<Pins>, Objection> {
    let (name, account) = (&hop.credential.name, &hop.account);
    let failed = |error| unreachable(&account.address, error);
    let key = ssh_key(secret).map_err(|why| {
        Objection::new(Code::MissingSecret, format!("the secret of {name} {why}"))
    })?;
    let hash = if key.algorithm().is_rsa() {
        handle.best_supported_rsa_hash().await.map_err(failed)?.flatten()
    } else {
        None
    };
    let fingerprint = key.fingerprint(HashAlg::Sha256);
    let key = PrivateKeyWithHashAlg::new(Arc::new(key), hash.or(Some(HashAlg::Sha256)));
    if handle.authenticate_publickey(&account.user, key).await.map_err(failed)?.success() {
        return Ok(handle);
    }
    let why = format!(
        "{account} does not accept the key {name} ({fingerprint}); check `user`, and authorized_keys there"
    );
    Err(Objection::new(Code::SecretUnavailable, why))
}

fn changed(hop: &SshHost, key: &PublicKey) -> Objection {
    let name = &hop.account.name;
    let remedy = if hop.host_keys.is_empty() {
        format!("run `esclusa policy forget-host {name}`")
    } else {
        "change its `host_key`".into()
    };
    let shown = key.fingerprint(HashAlg::Sha256);
    Objection::new(
        Code::HostKeyChanged,
        format!(
            "{name} showed the key {shown}, which is not the pinned one; if that is right, a person can {remedy}"
        ),
    )
}

impl Permit {
    /// Returns the step that would trust the key which the host showed.
    pub(crate) async fn probe(self, session: &Arc<Session>) -> Result<SshStep, Refusal> {
        let (Cleared { mut ruling, .. }, mut ending) = self.spend();
        let links = ruling.links.clone();
        let probing = async {
            let host = ruling.meaning.ssh.clone().ok_or_else(cut_short)?;
            let jumps = host.jump.as_ref().map(SshHost::hops).unwrap_or_default();
            let connection = Connection::log_in(&jumps, session, &mut ruling).await?;
            let met =
                dial::patiently(&host.account.address, connection.meet(&host, Vec::new(), &ruling))
                    .await?;
            let Met::Stranger(key) = met else { return Err(cut_short()) };
            let text =
                key.to_openssh().map_err(|error| unreachable(&host.account.address, error))?;
            Ok(SshStep::Trust {
                key: text,
                fingerprint: key.fingerprint(HashAlg::Sha256).to_string(),
            })
        };
        let step = links.unless_cut(probing).await.unwrap_or_else(|| Err(cut_short()));
        step.inspect(|_| ending.done()).map_err(|why| fail(&mut ending, &ruling.rules, why))
    }

    pub(crate) fn pin(self, session: &Session) -> Result<(), Refusal> {
        let (Cleared { action, ruling, .. }, mut ending) = self.spend();
        let pinned = match (&action, &ruling.meaning.ssh) {
            (Action::Ssh(request), Some(host)) => {
                session.broker.set_host_key(host, Some(request.subject()))
            }
            _ => Ok(()),
        };
        let unstored = |why: esclusa_protocol::control::Failure| {
            Objection::new(Code::SecretUnavailable, why.to_string())
        };
        pinned
            .inspect(|()| ending.done())
            .map_err(|why| fail(&mut ending, &ruling.rules, unstored(why)))
    }
}
