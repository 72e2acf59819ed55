//! The key that `ssh` would offer first, of those that the gateway can use.

use std::{io::ErrorKind, path::Path};

use anyhow::{Result, bail, ensure};
use russh::keys::{Algorithm, PrivateKey, decode_secret_key};

use super::openssh::Settings;
use crate::{
    import::{files, sighting::slug, sources::Search},
    input::Hidden,
};

const LARGEST_KEY: usize = 64 << 10;

pub struct Identity {
    pub label: String,
    /// What to call its secret.
    pub wish: String,
    /// As the file has it, so perhaps under a passphrase.
    pub text: Hidden,
}

impl Identity {
    pub fn find(
        search: &Search,
        settings: &Settings,
        alias: &str,
        remarks: &mut Vec<String>,
    ) -> Result<Self> {
        ensure!(settings.get("certificatefile").is_none(), "a certificate cannot log in");
        ensure!(settings.get("pubkeyauthentication") != Some("false"), "it logs in with no key");
        let (mut usable, mut faults) = (Vec::new(), Vec::new());
        for file in settings.all("identityfile") {
            // A public key picks one of an agent's keys, whose file often lies beside it.
            let file = settings.expand(file.strip_suffix(".pub").unwrap_or(file), alias);
            let path = settings.path(search, &file);
            match Self::read(search, &path) {
                Ok(found) => usable.extend(found),
                Err(why) => faults.push(format!("{}: {why}", search.label(&path))),
            }
        }
        let mut usable = usable.into_iter();
        let Some(first) = usable.next() else {
            ensure!(faults.is_empty(), faults.join("; "));
            ensure!(settings.get("pkcs11provider").is_none(), "a hardware key cannot log in");
            bail!(
                "it has no key file, and an agent's keys cannot be read; give it an IdentityFile"
            );
        };
        remarks.extend(faults.iter().map(|fault| format!("not {fault}")));
        remarks.extend(usable.filter(|other| other.text != first.text).map(|other| {
            format!(
                "ssh would try {} next; if that is the key, make it the IdentityFile",
                other.label
            )
        }));
        Ok(first)
    }

    fn read(search: &Search, path: &Path) -> Result<Option<Self>> {
        let bytes = match search.read_own(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes?,
        };
        ensure!(bytes.len() <= LARGEST_KEY, "it is too large to be a key");
        let mut certificate = path.as_os_str().to_owned();
        certificate.push("-cert.pub");
        ensure!(!Path::new(&certificate).exists(), "it has a certificate, which cannot log in");
        let text = Hidden::new(files::decode(&bytes)?);
        let tidy = Hidden::new(text.trim().lines().map(str::trim).collect::<Vec<_>>().join("\n"));
        // The first of these tells a key's type even under a passphrase.
        let key = PrivateKey::from_openssh(&*tidy).or_else(|_| decode_secret_key(&tidy, None));
        match key.map(|key| key.algorithm()) {
            Ok(Algorithm::Ed25519 | Algorithm::Ecdsa { .. } | Algorithm::Rsa { .. }) => {}
            Ok(Algorithm::SkEd25519 | Algorithm::SkEcdsaSha2NistP256) => {
                bail!("a hardware key cannot log in")
            }
            Err(_) if esclusa_broker::is_locked_key(&text) => {}
            _ => bail!("it is not an Ed25519, ECDSA or RSA private key"),
        }
        let wish = slug(&format!("ssh-{}", path.file_name().unwrap_or_default().display()));
        Ok(Some(Self { label: search.label(path), wish, text }))
    }
}
