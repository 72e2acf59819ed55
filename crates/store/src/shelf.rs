//! One owner's rows, each sealed so that it opens only in its own place.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use esclusa_vault::Sealer;
use serde::{Serialize, de::DeserializeOwned};

use crate::{Error, Expected, Place, Row, Store, Version, down};

#[derive(Clone)]
pub struct Shelf {
    store: Arc<Store>,
    sealer: Arc<Sealer>,
    owner: String,
}

impl Shelf {
    /// The one that belongs to no user.
    pub fn new(store: Arc<Store>, sealer: Sealer) -> Self {
        Self { store, sealer: sealer.into(), owner: String::new() }
    }

    pub fn of(&self, owner: &str) -> Self {
        Self { owner: owner.to_owned(), ..self.clone() }
    }

    /// A name for `text` that tells the database nothing.
    pub fn alias(&self, text: &str) -> String {
        self.sealer.alias(text)
    }

    pub fn get<T: DeserializeOwned>(
        &self,
        kind: &str,
        name: &str,
    ) -> Result<Option<Row<T>>, Error> {
        let asked = |row| Row { owner: self.owner.clone(), name: name.to_owned(), ..row };
        self.store.get(self.place(kind, name))?.map(|row| self.open(kind, asked(row))).transpose()
    }

    pub fn list<T: DeserializeOwned>(&self, kind: &str) -> Result<Vec<Row<T>>, Error> {
        self.open_own(kind, self.store.list(Some(&self.owner), kind)?)
    }

    pub fn everyones<T: DeserializeOwned>(&self, kind: &str) -> Result<Vec<Row<T>>, Error> {
        self.store.list(None, kind)?.into_iter().map(|row| self.open(kind, row)).collect()
    }

    pub fn before<T: DeserializeOwned>(
        &self,
        kind: &str,
        name: &str,
        most: u32,
    ) -> Result<Vec<Row<T>>, Error> {
        self.open_own(kind, self.store.before(self.place(kind, name), most)?)
    }

    pub fn names(&self, kind: &str) -> Result<Vec<(String, Version)>, Error> {
        self.store.names(&self.owner, kind)
    }

    pub fn put(
        &self,
        (kind, name): (&str, &str),
        value: &impl Serialize,
        expires: u64,
        expected: Expected,
    ) -> Result<Option<Version>, Error> {
        let (place, plain) = (self.place(kind, name), serde_json::to_vec(value).map_err(down)?);
        let sealed = self.sealer.seal(place.key().as_bytes(), &plain).map_err(down)?;
        self.store.put(place, BASE64_STANDARD.encode(sealed), expires, expected)
    }

    pub fn remove(&self, kind: &str, name: &str) -> Result<bool, Error> {
        self.store.remove(self.place(kind, name))
    }

    fn place<'a>(&'a self, kind: &'a str, name: &'a str) -> Place<'a> {
        Place { owner: &self.owner, kind, name }
    }

    /// Whatever the database says of a row's owner, it opens only if it was sealed for this one.
    fn open_own<T: DeserializeOwned>(
        &self,
        kind: &str,
        rows: Vec<Row<String>>,
    ) -> Result<Vec<Row<T>>, Error> {
        let own = |row| Row { owner: self.owner.clone(), ..row };
        rows.into_iter().map(|row| self.open(kind, own(row))).collect()
    }

    fn open<T: DeserializeOwned>(&self, kind: &str, row: Row<String>) -> Result<Row<T>, Error> {
        let Row { owner, name, version, value } = row;
        let context = Place { owner: &owner, kind, name: &name }.key();
        let sealed = BASE64_STANDARD.decode(value).map_err(|_| Error::Foreign)?;
        let plain = self.sealer.open(context.as_bytes(), &sealed).ok_or(Error::Foreign)?;
        let value = serde_json::from_slice(&plain).map_err(|_| Error::Newer)?;
        Ok(Row { owner, name, version, value })
    }
}
