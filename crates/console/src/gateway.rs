//! How a console reaches the daemon and the log. The binary supplies it.

use esclusa_protocol::control::{Failure, Key, Reply, Request};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub trait Gateway: Send + Sync {
    /// A connection that can look, and take power away.
    fn connect(&self) -> Reply<Box<dyn Link>>;
    /// Unlocks the vault. The connection can then approve, until the next lock.
    fn sign_in(&self, passphrase: &str) -> Reply<Person>;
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
