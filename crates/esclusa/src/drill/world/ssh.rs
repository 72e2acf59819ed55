//! A host that lets anyone in, notes each command and runs none.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use esclusa_broker::{BoxError, Socket};
use russh::{
    Channel, ChannelId,
    keys::{PrivateKey, ssh_key::private::Ed25519Keypair},
    server::{self, Auth, ChannelOpenHandle, Msg, Session},
};

use super::State;

struct Host(Arc<State>);

pub fn new_key() -> Result<PrivateKey> {
    let mut seed = [0; 32];
    aws_lc_rs::rand::fill(&mut seed)?;
    Ok(Ed25519Keypair::from_seed(&seed).into())
}

pub(super) fn config(key: PrivateKey) -> Arc<server::Config> {
    let mut config = server::Config::default();
    (config.keys, config.auth_rejection_time) = (vec![key], Duration::ZERO);
    Arc::new(config)
}

pub(super) async fn serve(state: Arc<State>, socket: impl Socket) -> Result<(), BoxError> {
    Ok(server::run_stream(state.ssh.clone(), socket, Host(state)).await?.await?)
}

impl server::Handler for Host {
    type Error = russh::Error;

    async fn auth_none(&mut self, _: &str) -> Result<Auth, Self::Error> {
        Ok(Auth::Accept)
    }

    async fn auth_publickey(
        &mut self,
        _: &str,
        _: server::VerifiedPublicKey<'_>,
    ) -> Result<Auth, Self::Error> {
        Ok(Auth::Accept)
    }

    async fn channel_open_session(
        &mut self,
        _: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        reply.accept().await;
        Ok(())
    }

    async fn exec_request(
        &mut self,
        channel: ChannelId,
        command: &[u8],
        session: &mut Session,
    ) -> Result<(), Self::Error> {
        self.0.note(format!("SSH {}", String::from_utf8_lossy(command)));
        session.channel_success(channel)?;
        session.exit_status_request(channel, 0)?;
        session.eof(channel)?;
        session.close(channel)
    }
}
