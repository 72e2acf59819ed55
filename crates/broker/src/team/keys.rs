//! The users that the operator has issued a key to. The vault keeps only each key's hash.

use std::collections::BTreeMap;

use esclusa_protocol::{
    Digest,
    control::{Failure, Reply, is_name},
};
use serde::{Deserialize, Serialize};

use super::common::digest;
use crate::{
    Broker, invalid, random_text,
    rules::{document, set_document},
};

pub const PREFIX: &str = "esk_";
pub const USERS: &str = "users";

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Issued {
    /// Random, so that a later user of the same name inherits nothing.
    pub id: String,
    pub key: Digest,
}

impl Broker {
    pub fn issue_key(&self, user: &str, rotates: bool) -> Reply<String> {
        let user = user.trim().to_lowercase();
        if !user.split(['@', '+']).all(is_name) || user.len() > 128 {
            return Err(invalid(
                "a user's name is a mail address, or up to 64 letters, digits, `-`, `_` and `.`",
            ));
        }
        let key = PREFIX.to_owned() + &random_text(32).map_err(invalid)?;
        self.change_users(format!("a key was issued to the user {user}"), |users| {
            let id = match (users.remove(&user), rotates) {
                (Some(known), true) => known.id,
                (None, false) => PREFIX.to_owned() + &random_text(16).map_err(invalid)?,
                (Some(_), false) => {
                    return Err(invalid(format!(
                        "{user} has a key; `esclusa user rotate` replaces it"
                    )));
                }
                (None, true) => return Err(no_user(&user)),
            };
            users.insert(user.clone(), Issued { id, key: digest(&key) });
            Ok(())
        })?;
        Ok(key)
    }

    pub fn remove_user(&self, user: &str) -> Reply<()> {
        let user = user.trim().to_lowercase();
        self.change_users(format!("the user {user} was removed"), |users| {
            users.remove(&user).map(drop).ok_or_else(|| no_user(&user))
        })
    }

    pub fn user_names(&self) -> Reply<Vec<String>> {
        let users: BTreeMap<String, Issued> = self.with_vault(|vault| document(vault, USERS))?;
        Ok(users.into_keys().collect())
    }

    fn change_users(
        &self,
        what: String,
        change: impl FnOnce(&mut BTreeMap<String, Issued>) -> Reply<()>,
    ) -> Reply<()> {
        self.with_vault(|vault| {
            let mut users = document(vault, USERS)?;
            change(&mut users)?;
            self.record_vault_change(what)?;
            set_document(vault, USERS, &users)
        })
    }
}

fn no_user(user: &str) -> Failure {
    invalid(format!("there is no user named {user:?}; see `esclusa user list`"))
}
