//! What a person types or saves: passphrases, secrets and text files.

use std::{
    fs::File,
    io::{self, IsTerminal, Read},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, bail, ensure};
use esclusa_protocol::control::Failure;
use zeroize::Zeroizing;

const LARGEST_FILE: u64 = 4 << 20;
const SHORTEST_PASSPHRASE: usize = 8;
const VARIABLE: &str = "ESCLUSA_PASSPHRASE_FILE";

pub type Hidden = Zeroizing<String>;

#[derive(Clone)]
pub enum Person {
    AtKeyboard,
    /// Stands in for the keyboard, in scripts.
    File(PathBuf),
    /// The same, by what a shell command prints.
    Command(String),
}

impl Person {
    pub fn find() -> Self {
        crate::home::variable(VARIABLE).map_or(Self::AtKeyboard, Self::File)
    }

    pub fn passphrase(&self) -> Result<Hidden> {
        self.ask("esclusa passphrase: ")
    }

    pub fn new_passphrase(&self) -> Result<Hidden> {
        self.choose("Choose a passphrase for the esclusa vault: ", VARIABLE, "no vault was made")
    }

    pub fn ask(&self, prompt: &str) -> Result<Hidden> {
        self.ask_for("passphrase", prompt, VARIABLE)
    }

    /// `file` is how a script gives it, and `otherwise` is what a typing error leads to.
    pub fn choose(&self, prompt: &str, file: &str, otherwise: &str) -> Result<Hidden> {
        let passphrase = self.ask_for("passphrase", prompt, file)?;
        ensure!(
            passphrase.chars().count() >= SHORTEST_PASSPHRASE,
            "the passphrase is shorter than {SHORTEST_PASSPHRASE} characters; choose a few words"
        );
        // A file has no typing errors, and a pipe can be read only once.
        ensure!(
            matches!(self, Self::File(_)) || passphrase == self.ask("Once more: ")?,
            "the two passphrases differ, so {otherwise}; try again"
        );
        Ok(passphrase)
    }

    /// Spaces around a passphrase cannot be seen, so they do not count.
    pub fn ask_for(&self, what: &str, prompt: &str, file: &str) -> Result<Hidden> {
        let nobody =
            format!("this needs the {what}, and there is no terminal to ask at; set {file}");
        let given = Zeroizing::new(match self {
            Self::File(path) => read_text(path)?,
            Self::Command(command) => output_of(command)?,
            Self::AtKeyboard => {
                rpassword::prompt_password(prompt).map_err(|_| Failure::Refused(nobody))?
            }
        });
        ensure!(!given.trim().is_empty(), "the {what} is empty; type it, or save it in {file}");
        Ok(Zeroizing::new(given.trim().to_owned()))
    }

    /// No, unless a person at a terminal says yes.
    pub fn agrees(&self, question: &str) -> bool {
        if !(matches!(self, Self::AtKeyboard)
            && io::stdin().is_terminal()
            && io::stderr().is_terminal())
        {
            return false;
        }
        eprint!("{question} [y/N] ");
        io::stdin()
            .lines()
            .next()
            .and_then(Result::ok)
            .is_some_and(|line| matches!(line.trim().to_lowercase().as_str(), "y" | "yes"))
    }
}

#[expect(clippy::disallowed_methods, reason = "the operator's own command")]
fn output_of(command: &str) -> Result<String> {
    let output = Command::new("/bin/sh").args(["-c", command]).stderr(Stdio::inherit()).output()?;
    ensure!(
        output.status.success(),
        "the passphrase's command failed ({}); run it by itself to see why",
        output.status
    );
    text_of(&output.stdout[..])
}

pub fn secret(name: &str) -> Result<Hidden> {
    if io::stdin().is_terminal() {
        return Ok(Zeroizing::new(rpassword::prompt_password(format!(
            "Value of {}: ",
            name.escape_debug()
        ))?));
    }
    let text =
        Zeroizing::new(text_of(io::stdin()).context("cannot read the secret from standard input")?);
    let line = text
        .strip_suffix('\n')
        .map_or(text.as_str(), |line| line.strip_suffix('\r').unwrap_or(line));
    Ok(Zeroizing::new(line.to_owned()))
}

pub fn read_text(path: &Path) -> Result<String> {
    File::open(path)
        .map_err(Into::into)
        .and_then(text_of)
        .with_context(|| format!("cannot read {}", path.display()))
}

fn text_of(source: impl Read) -> Result<String> {
    let mut text = String::new();
    encoding_rs_io::DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(source.take(LARGEST_FILE + 1))
        .read_to_string(&mut text)?;
    if text.len() as u64 > LARGEST_FILE {
        bail!("it is larger than 4 MiB");
    }
    Ok(text)
}
