//! Encryption to the reader.
//!
//! A key agreement costs more than the rest of a frame, so one serves a whole epoch. It seeds a
//! ratchet that gives each frame its own key and cannot be turned back.

use std::time::{Duration, Instant};

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use hpke::aead::ExportOnlyAead;
use hpke::kdf::HkdfSha256;
use hpke::kem::X25519HkdfSha256 as X25519;
use hpke::{Deserializable, Kem, OpModeR, OpModeS, Serializable};
use zeroize::Zeroizing;

use crate::Error;

pub const TAG_LEN: usize = 16;

/// Whoever copies the writer's memory can read what it writes next for no longer than this.
const EPOCH: Duration = Duration::from_secs(1);
const INFO: &[u8] = b"esclusa-log v1 epoch";

/// The key that the writer seals to. It does not reveal `reading_key`.
pub fn reader_public_key(reading_key: &[u8; 32]) -> [u8; 32] {
    X25519::derive_keypair(reading_key).1.to_bytes().into()
}

pub struct Sealed<'a> {
    /// Present in the first frame of an epoch.
    pub encapsulation: Option<[u8; 32]>,
    pub ciphertext: &'a [u8],
}

pub struct Sealer {
    reader: <X25519 as Kem>::PublicKey,
    ratchet: Ratchet,
    epoch_began: Option<Instant>,
}

impl Sealer {
    pub fn new(reader: &[u8; 32]) -> Result<Self, Error> {
        let reader = Deserializable::from_bytes(reader)
            .map_err(|_| Error::Internal("load the reader's key"))?;
        Ok(Self { reader, ratchet: Ratchet::default(), epoch_began: None })
    }

    /// Encrypts in place, which leaves no plaintext to wipe.
    pub fn seal<'a>(&mut self, text: &'a mut Vec<u8>) -> Result<Sealed<'a>, Error> {
        let failed = || Error::Internal("encrypt to the reader's key");
        let encapsulation = match self.epoch_began {
            Some(began) if began.elapsed() < EPOCH => None,
            _ => Some(self.begin_epoch().ok_or_else(failed)?),
        };
        let key = self.ratchet.turn().ok_or_else(failed)?;
        let tag = key.seal_in_place_separate_tag(only_nonce(), Aad::empty(), text);
        text.extend(tag.map_err(|_| failed())?.as_ref());
        Ok(Sealed { encapsulation, ciphertext: text })
    }

    pub fn end_epoch(&mut self) {
        self.epoch_began = None;
    }

    fn begin_epoch(&mut self) -> Option<[u8; 32]> {
        let setup = hpke::setup_sender::<ExportOnlyAead, HkdfSha256, X25519>;
        let (encapsulation, context) = setup(&OpModeS::Base, &self.reader, INFO).ok()?;
        context.export(b"", self.ratchet.0.as_mut_slice()).ok()?;
        self.epoch_began = Some(Instant::now());
        Some(encapsulation.to_bytes().into())
    }
}

/// Must be given every frame of an epoch, in order, to open or to pass over.
#[derive(Clone)]
pub struct Opener {
    key: <X25519 as Kem>::PrivateKey,
    ratchet: Ratchet,
    unopened_epoch: Option<[u8; 32]>,
    passed: u64,
}

impl Opener {
    pub fn new(reading_key: &[u8; 32]) -> Self {
        let key = X25519::derive_keypair(reading_key).0;
        Self { key, ratchet: Ratchet::default(), unopened_epoch: None, passed: 0 }
    }

    /// Costs nothing, unless a later frame of the same epoch is opened.
    pub fn pass(&mut self, encapsulation: Option<[u8; 32]>) {
        if encapsulation.is_some() {
            (self.unopened_epoch, self.passed) = (encapsulation, 0);
        }
        self.passed += 1;
    }

    pub fn open<'a>(
        &mut self,
        encapsulation: Option<[u8; 32]>,
        text: &'a mut [u8],
    ) -> Option<&'a [u8]> {
        self.pass(encapsulation);
        if let Some(encapsulation) = self.unopened_epoch.take() {
            let encapsulation = Deserializable::from_bytes(&encapsulation).ok()?;
            let setup = hpke::setup_receiver::<ExportOnlyAead, HkdfSha256, X25519>;
            let context = setup(&OpModeR::Base, &self.key, &encapsulation, INFO).ok()?;
            context.export(b"", self.ratchet.0.as_mut_slice()).ok()?;
        }
        (1..std::mem::take(&mut self.passed)).for_each(|_| self.ratchet.advance());
        Some(self.ratchet.turn()?.open_in_place(only_nonce(), Aad::empty(), text).ok()?)
    }
}

#[derive(Clone, Default)]
struct Ratchet(Zeroizing<[u8; 32]>);

impl Ratchet {
    fn turn(&mut self) -> Option<LessSafeKey> {
        let frame_key = Zeroizing::new(blake3::keyed_hash(&self.0, b"frame"));
        self.advance();
        UnboundKey::new(&AES_256_GCM, frame_key.as_bytes()).ok().map(LessSafeKey::new)
    }

    fn advance(&mut self) {
        let next = Zeroizing::new(blake3::keyed_hash(&self.0, b"next"));
        self.0.copy_from_slice(next.as_bytes());
    }
}

/// Each key encrypts once.
fn only_nonce() -> Nonce {
    Nonce::assume_unique_for_key([0; 12])
}
