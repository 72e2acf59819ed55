//! Who has given the passphrase on the page.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant, SystemTime},
};

use esclusa_audit::Paths;
use esclusa_journal::Journal;
use esclusa_protocol::control::{Failure, Reply, Request};
use http::StatusCode;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use super::Problem;
use crate::{Gateway, Link, Person};

const FREE_TRIES: u32 = 3;
const LONGEST_PENALTY: Duration = Duration::from_mins(1);
/// An open page asks every few seconds, so this is how long a closed or sleeping one stays in.
const LONGEST_ABSENCE: Duration = Duration::from_mins(30);

#[derive(Default)]
pub struct Logins {
    /// By the hash of each token, so that a lookup's time tells nothing.
    open: Mutex<HashMap<blake3::Hash, Arc<Login>>>,
    /// Wrong passphrases in a row, and when the next may be tried.
    failures: Mutex<(u32, Option<Instant>)>,
}

pub struct Login {
    link: Mutex<Box<dyn Link>>,
    pub journal: Journal,
    seen: Mutex<SystemTime>,
    has_left: AtomicBool,
}

impl Logins {
    /// One try at a time, since each takes much memory.
    pub fn check(&self, gateway: &dyn Gateway, passphrase: &str) -> Result<Person, Problem> {
        let later = |why: String| Problem(StatusCode::TOO_MANY_REQUESTS, why);
        let busy = || later("another passphrase is being checked; try again".into());
        let mut failures = self.failures.try_lock().ok_or_else(busy)?;
        if let Some(wait) = failures.1.and_then(|it| it.checked_duration_since(Instant::now())) {
            let seconds = wait.as_secs() + 1;
            return Err(later(format!("too many wrong passphrases; try again in {seconds} s")));
        }
        let person = gateway.sign_in(passphrase);
        if let Err(Failure::Refused(_)) = person {
            let count = failures.0.saturating_add(1);
            let penalty = |over: u32| Duration::from_secs(5 << over.min(8)).min(LONGEST_PENALTY);
            *failures =
                (count, count.checked_sub(FREE_TRIES).map(|it| Instant::now() + penalty(it)));
        } else if person.is_ok() {
            *failures = (0, None);
        }
        Ok(person?)
    }

    /// Returns the token.
    pub fn admit(&self, mut person: Person, log: &Paths) -> Result<String, Problem> {
        person.link.exchange(&Request::Introduce { surface: "web".into() })?;
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(Problem::invalid)?;
        let token = hex::encode(random);
        let login = Login {
            link: Mutex::new(person.link),
            journal: Journal::new(log.clone(), &person.log_reading_key),
            seen: Mutex::new(SystemTime::now()),
            has_left: AtomicBool::new(false),
        };
        self.open.lock().insert(blake3::hash(token.as_bytes()), Arc::new(login));
        Ok(token)
    }

    pub fn find(&self, token: &str) -> Result<Arc<Login>, Problem> {
        let found = self.open.lock().get(&blake3::hash(token.as_bytes())).cloned();
        let login = found.ok_or_else(Problem::signed_out)?;
        login.stands()?;
        *login.seen.lock() = SystemTime::now();
        Ok(login)
    }

    pub fn sweep(&self) {
        let all = self.open.lock().clone();
        for (key, _) in all.iter().filter(|(_, login)| login.stands().is_err()) {
            self.open.lock().remove(key);
        }
    }
}

impl Login {
    pub fn call<T: DeserializeOwned>(&self, request: &Request) -> Reply<T> {
        self.link.lock().call(request)
    }

    /// The daemon has the last word, so a lock counts even if the vault is open again.
    pub fn stands(&self) -> Result<(), Problem> {
        let is_absent = self.seen.lock().elapsed().is_ok_and(|time| time > LONGEST_ABSENCE);
        if is_absent || self.has_left.load(Ordering::SeqCst) {
            return Err(Problem::signed_out());
        }
        self.call(&Request::StillProven).map_err(|_| Problem::signed_out())
    }

    pub fn leave(&self) {
        self.has_left.store(true, Ordering::SeqCst);
    }
}
