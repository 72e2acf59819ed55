//! How a console reaches the daemon and the log. The binary supplies it.

use esclusa_journal::Journal;
use esclusa_protocol::control::{Failure, Key, Reply, Request};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub trait Gateway: Send + Sync {
    /// A connection that can look, and take power away.
    fn connect(&self) -> Reply<Box<dyn Link>>;
    /// Unlocks the vault. The connection can then approve, until the next lock.
    fn sign_in(&self, passphrase: &str) -> Reply<Person>;
}

/// The users of `esclusa serve`, each known by a token that every request brings.
pub trait Users: Send + Sync {
    /// It reaches only what is that user's.
    fn link(&self, token: &str) -> Reply<Box<dyn Link>>;
    fn journal(&self, token: &str) -> Reply<Journal>;
    fn has_provider(&self) -> bool;
    fn begin_sign_in(&self, back: &str) -> Reply<Value>;
    /// Returns the token.
    fn finish_sign_in(&self, back: &str, code: &str, verifier: &str) -> Reply<String>;
}

/// One connection, which takes one request at a time.
pub trait Link: Send {
    fn exchange(&mut self, request: &Request) -> Reply<Value>;
}

pub struct Person {
    pub link: Box<dyn Link>,
    pub log_reading_key: Key,
}

impl dyn Link {
    pub fn call<T: DeserializeOwned>(&mut self, request: &Request) -> Reply<T> {
        serde_json::from_value(self.exchange(request)?)
            .map_err(|error| Failure::Invalid(error.to_string()))
    }
}
