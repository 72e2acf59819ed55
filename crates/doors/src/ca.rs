//! The interception CA. Each session has its own, whose key is stored only if replicas share the session.

use std::{collections::HashMap, sync::Arc};

use esclusa_protocol::Host;
use parking_lot::Mutex;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType,
    ExtendedKeyUsagePurpose, IsCa, KeyPair, KeyUsagePurpose,
};
use rustls::{ServerConfig, pki_types::PrivateKeyDer};
use time::{Duration, OffsetDateTime};

const MOST_CACHED: usize = 512;

pub struct Ca {
    issuer: CertifiedIssuer<'static, KeyPair>,
    minted: Mutex<HashMap<Host, Arc<ServerConfig>>>,
}

#[derive(Debug, thiserror::Error)]
pub enum CaError {
    #[error("a certificate could not be made: {0}")]
    Certificate(#[from] rcgen::Error),
    #[error("TLS could not be set up: {0}")]
    Tls(#[from] rustls::Error),
}

impl Ca {
    pub fn new() -> Result<Self, CaError> {
        Self::of(KeyPair::generate()?)
    }

    /// What it signs is good under any certificate that was made from this key.
    pub fn from_key(pem: &str) -> Result<Self, CaError> {
        Self::of(KeyPair::from_pem(pem)?)
    }

    pub fn key(&self) -> String {
        self.issuer.key().serialize_pem()
    }

    fn of(key: KeyPair) -> Result<Self, CaError> {
        let mut params = params("esclusa session CA", Vec::new())?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        Ok(Self { issuer: CertifiedIssuer::self_signed(params, key)?, minted: Mutex::default() })
    }

    pub fn pem(&self) -> String {
        self.issuer.pem()
    }

    pub fn server_for(&self, host: &Host) -> Result<Arc<ServerConfig>, CaError> {
        let mut minted = self.minted.lock();
        if let Some(config) = minted.get(host) {
            return Ok(config.clone());
        }
        if minted.len() >= MOST_CACHED {
            minted.clear();
        }
        let config = Arc::new(self.mint(host)?);
        minted.insert(host.clone(), config.clone());
        Ok(config)
    }

    /// With every extension that a strict verifier, such as Python 3.13's, asks for.
    fn mint(&self, host: &Host) -> Result<ServerConfig, CaError> {
        let mut params = params("esclusa", vec![host.bare()])?;
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let leaf = params.signed_by(&key, &self.issuer)?;
        let mut config = ServerConfig::builder_with_provider(
            rustls::crypto::aws_lc_rs::default_provider().into(),
        )
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![leaf.into()], PrivateKeyDer::Pkcs8(key.serialize_der().into()))?;
        config.alpn_protocols = ["h2", "http/1.1", "http/1.0"].map(Into::into).to_vec();
        // Most tools make one connection a process, so a ticket is work that nobody redeems.
        config.send_tls13_tickets = 0;
        Ok(config)
    }
}

fn params(name: &str, hosts: Vec<String>) -> Result<CertificateParams, rcgen::Error> {
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = OffsetDateTime::now_utc() - Duration::days(2);
    params.not_after = params.not_before + Duration::days(365);
    Ok(params)
}
