//! The consoles' way to the daemon.

use esclusa_console::{Gateway, Link, Person};
use esclusa_protocol::control::{Failure, Reply, Request};
use serde_json::Value;

use crate::{
    client::{Client, keys_for},
    commands::Context,
};

fn failure(error: anyhow::Error) -> Failure {
    error.downcast().unwrap_or_else(|error| Failure::Invalid(format!("{error:#}")))
}

impl Gateway for Context {
    fn connect(&self) -> Reply<Box<dyn Link>> {
        Ok(Box::new(self.daemon().map_err(failure)?))
    }

    fn sign_in(&self, passphrase: &str) -> Reply<Person> {
        let seed = esclusa_vault::unwrap_seed(&self.home.0, passphrase)
            .map_err(|error| Failure::Refused(error.to_string()))?;
        let mut client = self.daemon().map_err(failure)?;
        let keys = keys_for(&self.home, passphrase, &seed).map_err(failure)?;
        Link::exchange(&mut client, &Request::UnlockFromAfar(keys))?;
        Link::exchange(&mut client, &Request::Introduce { surface: "console".into() })?;
        Ok(Person { link: Box::new(client), log_reading_key: seed.log_reading_key() })
    }
}

impl Link for Client {
    fn exchange(&mut self, request: &Request) -> Reply<Value> {
        Client::exchange(self, request, &[]).map_err(failure)?
    }
}
