//! Asks OpenSSH what its settings say. It looks up no name, dials nothing and runs no command.

use std::{
    collections::BTreeSet,
    ffi::OsString,
    io::{Seek, Write},
    os::unix::ffi::OsStringExt,
    path::{Path, PathBuf},
    process::{Command, Output},
};

use anyhow::{Context, Result, bail};

use crate::{
    home::SYSTEM_FOLDERS,
    import::{files, sources::Search},
};

pub const CONFIG: &str = ".ssh/config";
pub const INPUT: &str = "/dev/stdin";
const SYSTEM_CONFIG: &str = "/etc/ssh/ssh_config";
/// Either would look the host up, even with `-G`.
const NO_LOOKUP: [&str; 2] = ["-oCanonicalizeHostname=no", "-oCanonicalizePermittedCNAMEs=none"];
/// Borrows a setting that is of no use here, to learn the account that `ssh` expands paths for.
const ACCOUNT: &str = "-oControlPath=%u:%d";

/// What `ssh -G` prints for one host.
pub struct Settings {
    printed: String,
    /// The text of the person's config, and of each file that it includes.
    sources: Vec<String>,
    pub skipped_exec: bool,
}

impl Settings {
    pub fn of(search: &Search, flags: &[String], host: &str) -> Result<Self> {
        // By itself `ssh` would take the home folder from the passwd entry, and not from HOME.
        let config = format!("Include ~/{CONFIG} {SYSTEM_CONFIG}\n");
        let mut words = [&["-GTv", "-F", INPUT, ACCOUNT][..], &NO_LOOKUP].concat();
        words.extend(flags.iter().map(String::as_str).chain(["--", host]));
        let output = run(search, "ssh", &words, config.as_bytes())?;
        let log = String::from_utf8_lossy(&output.stderr);
        let read =
            log.lines().filter_map(|it| it.strip_prefix("debug1: Reading configuration data "));
        let mut sources = Vec::new();
        for path in read.skip(1).take_while(|path| *path != SYSTEM_CONFIG).map(unescape) {
            if !path.is_dir() {
                let text = search.read_own(&path).and_then(|bytes| files::decode(&bytes));
                sources.push(text.with_context(|| format!("cannot use {}", search.label(&path)))?);
            }
        }
        if !output.status.success() {
            // Only the first: if a key's file is included by mistake, the rest quote the key.
            let is_log = |it: &&str| it.starts_with("debug") || it.starts_with("OpenSSH_");
            let complaint = log.lines().find(|it| !is_log(it)).unwrap_or("nothing");
            bail!("ssh refuses its settings ({complaint}); mend that and import again");
        }
        let skipped_exec = log.contains("debug1: Executing command");
        Ok(Self { printed: String::from_utf8_lossy(&output.stdout).into(), sources, skipped_exec })
    }

    pub fn all(&self, key: &str) -> impl Iterator<Item = &str> {
        let values =
            self.printed.lines().filter_map(move |it| it.strip_prefix(key)?.strip_prefix(' '));
        values.filter(|value| !value.eq_ignore_ascii_case("none"))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.all(key).next()
    }

    /// The paths of a setting that lists several. They are printed with no quotes.
    pub fn paths(&self, search: &Search, key: &str) -> Vec<PathBuf> {
        let list = self.get(key).unwrap_or_default().replace(" /", "\n/").replace(" ~", "\n~");
        list.lines().map(|path| self.path(search, path)).collect()
    }

    pub fn path(&self, search: &Search, text: &str) -> PathBuf {
        let path = Path::new(text);
        let homes = ["~", "${HOME}", self.account().1];
        let rest = homes.iter().find_map(|home| path.strip_prefix(home).ok());
        // HOME may lie below the account's own folder.
        let is_placed = path.starts_with(&search.home);
        search.home.join(rest.filter(|_| !is_placed).unwrap_or(path))
    }

    /// Fills in the tokens that `ssh -G` leaves for later.
    pub fn expand(&self, text: &str, alias: &str) -> String {
        let (login, home) = self.account();
        let [host, port, user] = ["hostname", "port", "user"].map(|it| self.get(it).unwrap_or(""));
        let tokens =
            [("%d", home), ("%h", host), ("%n", alias), ("%p", port), ("%r", user), ("%u", login)];
        let fill = |part: &str| {
            tokens.iter().fold(part.to_owned(), |part, (token, value)| part.replace(token, value))
        };
        text.split("%%").map(fill).collect::<Vec<_>>().join("%")
    }

    /// The name and the folder of the passwd entry.
    fn account(&self) -> (&str, &str) {
        self.get("controlpath").and_then(|it| it.split_once(':')).unwrap_or(("%u", "%d"))
    }
}

/// Every name on a `Host` line that is no pattern, in order.
pub fn aliases(search: &Search) -> Result<Vec<String>> {
    let settings = Settings::of(search, &[], "esclusa.invalid")?;
    let lists = settings.sources.iter().flat_map(|text| text.lines()).filter_map(|line| {
        let (keyword, rest) = line.trim().split_once([' ', '\t', '='])?;
        let rest = rest.trim_start_matches([' ', '\t', '=']);
        keyword.eq_ignore_ascii_case("host").then(|| shlex::split(rest))?
    });
    let mut seen = BTreeSet::new();
    let is_concrete = |name: &String| !name.is_empty() && !name.contains(['*', '?', '!']);
    Ok(lists.flatten().filter(is_concrete).filter(|name| seen.insert(name.clone())).collect())
}

/// `input` is a file, since `ssh` reads its config twice for `Match final`.
#[expect(clippy::disallowed_methods, reason = "OpenSSH's own programs, from a system folder")]
pub fn run(search: &Search, name: &str, words: &[&str], input: &[u8]) -> Result<Output> {
    let mut file = tempfile::tempfile()?;
    file.write_all(input)?;
    file.rewind()?;
    let mut command = Command::new(program(name)?);
    command.args(words).stdin(file).current_dir("/").env_clear().env("HOME", &search.home);
    // `Match exec` starts this shell, so its command does not run and counts as failed.
    command.env("SHELL", program("false")?);
    command.output().with_context(|| format!("cannot start `{name}`"))
}

fn program(name: &str) -> Result<PathBuf> {
    let found =
        SYSTEM_FOLDERS.iter().map(|folder| Path::new(folder).join(name)).find(|it| it.exists());
    found.with_context(|| {
        format!("`{name}` is not in {}; install it there", SYSTEM_FOLDERS.join(", "))
    })
}

/// The log doubles a backslash, and writes a byte outside ASCII as `\303`.
fn unescape(mut text: &str) -> PathBuf {
    let mut bytes = Vec::new();
    while let Some((plain, rest)) = text.split_once('\\') {
        let octal = rest.get(..3).and_then(|digits| u8::from_str_radix(digits, 8).ok());
        bytes.extend(plain.bytes().chain([octal.unwrap_or(b'\\')]));
        text = rest.get(if octal.is_some() { 3 } else { 1 }..).unwrap_or_default();
    }
    bytes.extend(text.bytes());
    OsString::from_vec(bytes).into()
}
