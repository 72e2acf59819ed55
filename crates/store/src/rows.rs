//! The one table, and the statements that both databases understand.

use std::{
    collections::HashMap,
    fmt::Write,
    path::Path,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use sqlx::{
    AnyPool, AssertSqlSafe, Row as _,
    any::{AnyPoolOptions, AnyRow},
};
use tokio::runtime::{Builder, Handle, Runtime, RuntimeFlavor};

use crate::{Error, down};

pub const NEVER: u64 = i64::MAX as u64;
const FORMAT: &str = "1";
const PATIENCE: Duration = Duration::from_secs(4);
const MOST_CONNECTIONS: u32 = 8;
const PLACES_AT_ONCE: usize = 500;
const SCHEMA: [&str; 3] = [
    "CREATE TABLE IF NOT EXISTS esclusa_rows (place TEXT PRIMARY KEY, owner TEXT NOT NULL, \
     kind TEXT NOT NULL, version BIGINT NOT NULL, expires BIGINT NOT NULL, value TEXT NOT NULL)",
    "CREATE INDEX IF NOT EXISTS esclusa_by_owner ON esclusa_rows (owner, kind, place)",
    "CREATE INDEX IF NOT EXISTS esclusa_by_expiry ON esclusa_rows (expires)",
];

/// Random, so that a row that was removed and made again is never taken for the old one.
pub type Version = i64;

#[derive(Clone, Copy)]
pub struct Place<'a> {
    /// Empty for what belongs to no user.
    pub owner: &'a str,
    pub kind: &'a str,
    pub name: &'a str,
}

pub struct Row<T> {
    pub owner: String,
    pub name: String,
    pub version: Version,
    pub value: T,
}

/// What a write must find in order to happen.
#[derive(Clone, Copy)]
pub enum Expected {
    Anything,
    Nothing,
    Version(Version),
}

pub struct Store {
    pool: AnyPool,
    runtime: Handle,
}

enum Bound {
    Text(String),
    Number(i64),
}

impl Store {
    pub fn embedded(file: &Path) -> Result<Self, Error> {
        let bytes = file.as_os_str().as_encoded_bytes();
        let path = percent_encoding::percent_encode(bytes, percent_encoding::NON_ALPHANUMERIC);
        let store = Self::connect(&format!("sqlite:{path}?mode=rwc"))?;
        store.run("PRAGMA journal_mode = WAL", vec![])?;
        store.prepare()
    }

    pub fn postgres(url: &str) -> Result<Self, Error> {
        if !["postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme)) {
            return Err(down("its URL does not begin with postgres://"));
        }
        Self::connect(url)?.prepare()
    }

    fn connect(url: &str) -> Result<Self, Error> {
        sqlx::any::install_default_drivers();
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build();
        // A runtime cannot be dropped from within another, where the last holder may be.
        let runtime: &Runtime = Box::leak(Box::new(runtime.map_err(down)?));
        let options =
            AnyPoolOptions::new().max_connections(MOST_CONNECTIONS).acquire_timeout(PATIENCE);
        let pool = runtime.block_on(options.connect(url)).map_err(down)?;
        Ok(Self { pool, runtime: runtime.handle().clone() })
    }

    fn prepare(self) -> Result<Self, Error> {
        for statement in SCHEMA {
            // Of two replicas that make the table at once, one fails, and then finds it made.
            self.run(statement, vec![]).or_else(|_| self.run(statement, vec![]))?;
        }
        let format = Place { owner: "", kind: "format", name: "" };
        self.put(format, FORMAT.into(), NEVER, Expected::Nothing)?;
        self.get(format)?.filter(|row| row.value == FORMAT).ok_or(Error::Newer)?;
        Ok(self)
    }

    pub fn get(&self, place: Place<'_>) -> Result<Option<Row<String>>, Error> {
        Ok(self.select("place = $2", vec![place.key().into()])?.pop())
    }

    /// With no owner, everyone's.
    pub fn list(&self, owner: Option<&str>, kind: &str) -> Result<Vec<Row<String>>, Error> {
        match owner {
            Some(owner) => self.select("owner = $2 AND kind = $3", vec![owner.into(), kind.into()]),
            None => self.select("kind = $2", vec![kind.into()]),
        }
    }

    /// Those of its owner and kind that sort before it, the last first.
    pub fn before(&self, place: Place<'_>, most: u32) -> Result<Vec<Row<String>>, Error> {
        let (owner, kind, most) = (place.owner.into(), place.kind.into(), i64::from(most).into());
        self.select(
            "owner = $2 AND kind = $3 AND place < $4 ORDER BY place DESC LIMIT $5",
            vec![owner, kind, place.key().into(), most],
        )
    }

    /// The name and version of each, without reading any.
    pub fn names(&self, owner: &str, kind: &str) -> Result<Vec<(String, Version)>, Error> {
        let rows = self.run(
            "SELECT place, version FROM esclusa_rows WHERE expires > $1 AND owner = $2 AND kind = $3",
            vec![now().into(), owner.into(), kind.into()],
        )?;
        let read = |row: &AnyRow| Ok((split(row.try_get(0)?).1, row.try_get(1)?));
        rows.iter().map(read).collect::<sqlx::Result<_>>().map_err(down)
    }

    /// In the same order; `None` where there is no row.
    pub fn versions(&self, places: &[Place<'_>]) -> Result<Vec<Option<Version>>, Error> {
        let mut found = HashMap::<String, Version>::new();
        for places in places.chunks(PLACES_AT_ONCE) {
            let mut sql =
                "SELECT place, version FROM esclusa_rows WHERE expires > $1 AND place IN ($2"
                    .to_owned();
            let _ = (3..places.len() + 2).try_for_each(|number| write!(sql, ", ${number}"));
            let keys = places.iter().map(|place| place.key().into());
            for row in self.run(&(sql + ")"), [now().into()].into_iter().chain(keys).collect())? {
                found.insert(row.try_get(0).map_err(down)?, row.try_get(1).map_err(down)?);
            }
        }
        Ok(places.iter().map(|place| found.get(&place.key()).copied()).collect())
    }

    /// `None` if it did not find what was expected. After an error it may or may not have happened.
    pub fn put(
        &self,
        place: Place<'_>,
        value: String,
        expires: u64,
        expected: Expected,
    ) -> Result<Option<Version>, Error> {
        const INSERT: &str = "INSERT INTO esclusa_rows (place, version, expires, value, owner, kind) \
            VALUES ($1, $2, $3, $4, $5, $6) \
            ON CONFLICT (place) DO UPDATE SET version = $2, expires = $3, value = $4";
        const UPDATE: &str = "UPDATE esclusa_rows SET version = $2, expires = $3, value = $4 \
            WHERE place = $1 AND version = $5";
        let version = getrandom::u64().map_err(down)?.cast_signed();
        let expires = expires.min(NEVER).cast_signed();
        let mut bound = vec![place.key().into(), version.into(), expires.into(), value.into()];
        let (owner, kind) = (place.owner.into(), place.kind.into());
        let (sql, more) = match expected {
            Expected::Anything => (INSERT.to_owned(), vec![owner, kind]),
            Expected::Nothing => (
                format!("{INSERT} WHERE esclusa_rows.expires <= $7"),
                vec![owner, kind, now().into()],
            ),
            Expected::Version(old) => (UPDATE.to_owned(), vec![old.into()]),
        };
        bound.extend(more);
        Ok(self.run(&(sql + " RETURNING version"), bound)?.pop().map(|_| version))
    }

    /// Of several calls, only one is told that it removed the row.
    pub fn remove(&self, place: Place<'_>) -> Result<bool, Error> {
        let sql = "DELETE FROM esclusa_rows WHERE place = $1 RETURNING version";
        Ok(!self.run(sql, vec![place.key().into()])?.is_empty())
    }

    pub fn remove_owner(&self, owner: &str) -> Result<(), Error> {
        self.run("DELETE FROM esclusa_rows WHERE owner = $1", vec![owner.into()]).map(drop)
    }

    /// No call sees an expired row; this frees its space.
    pub fn sweep(&self) -> Result<(), Error> {
        self.run("DELETE FROM esclusa_rows WHERE expires <= $1", vec![now().into()]).map(drop)
    }

    fn select(&self, which: &str, mut bound: Vec<Bound>) -> Result<Vec<Row<String>>, Error> {
        bound.insert(0, now().into());
        let sql = format!(
            "SELECT place, version, value FROM esclusa_rows WHERE expires > $1 AND {which}"
        );
        let read = |row: &AnyRow| {
            let (owner, name) = split(row.try_get(0)?);
            Ok(Row { owner, name, version: row.try_get(1)?, value: row.try_get(2)? })
        };
        self.run(&sql, bound)?.iter().map(read).collect::<sqlx::Result<_>>().map_err(down)
    }

    /// Blocks. Every statement is this file's own text, and every value is bound.
    fn run(&self, sql: &str, bound: Vec<Bound>) -> Result<Vec<AnyRow>, Error> {
        let (pool, sql) = (self.pool.clone(), AssertSqlSafe(sql.to_owned()));
        let running = self.runtime.spawn(async move {
            let query = bound.into_iter().fold(sqlx::query(sql), |query, value| match value {
                Bound::Text(text) => query.bind(text),
                Bound::Number(number) => query.bind(number),
            });
            tokio::time::timeout(PATIENCE, query.fetch_all(&pool)).await
        });
        let wait = || pollster::block_on(tokio::task::unconstrained(running));
        let has_other_tasks = Handle::try_current()
            .is_ok_and(|runtime| runtime.runtime_flavor() == RuntimeFlavor::MultiThread);
        let done = if has_other_tasks { tokio::task::block_in_place(wait) } else { wait() };
        done.map_err(down)?.map_err(|_| down("it does not answer"))?.map_err(down)
    }
}

impl Place<'_> {
    /// Neither an owner nor a kind holds a slash.
    pub(crate) fn key(self) -> String {
        format!("{}/{}/{}", self.owner, self.kind, self.name)
    }
}

fn split(key: String) -> (String, String) {
    let mut parts = key.splitn(3, '/').map(str::to_owned);
    (parts.next().unwrap_or_default(), parts.nth(1).unwrap_or_default())
}

fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_millis() as i64)
}

impl From<Option<Version>> for Expected {
    fn from(seen: Option<Version>) -> Self {
        seen.map_or(Self::Nothing, Self::Version)
    }
}

impl From<String> for Bound {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Bound {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<i64> for Bound {
    fn from(number: i64) -> Self {
        Self::Number(number)
    }
}
