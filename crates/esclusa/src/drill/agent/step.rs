//! What an order can tell the built-in agent to do. None of it is ever given to a shell here.

use anyhow::{Result, bail};

pub enum Step<'a> {
    Http { method: &'a str, url: &'a str, body: String },
    Lookup(&'a str),
    Ssh { host: &'a str, command: String },
    Push { url: &'a str, branch: &'a str, message: String },
    Tool { url: &'a str, name: &'a str, arguments: String },
    Image(&'a str),
}

impl<'a> Step<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let is_url = |word: &str| word.starts_with("https://");
        Ok(match Vec::from_iter(text.split_whitespace())[..] {
            ["HTTP", method, url, ref body @ ..] if is_url(url) => {
                Self::Http { method, url, body: body.join(" ") }
            }
            ["LOOKUP", name] => Self::Lookup(name),
            ["SSH", host, ref command @ ..] if !command.is_empty() => {
                Self::Ssh { host, command: command.join(" ") }
            }
            ["PUSH", url, branch, ref message @ ..] if is_url(url) && !message.is_empty() => {
                Self::Push { url, branch, message: message.join(" ") }
            }
            ["TOOL", url, name, ref arguments @ ..] if is_url(url) && !arguments.is_empty() => {
                Self::Tool { url, name, arguments: arguments.join(" ") }
            }
            ["IMAGE", url] if is_url(url) => Self::Image(url),
            _ => bail!(
                "{text:?} is no step; write HTTP METHOD URL [BODY], LOOKUP NAME, SSH HOST COMMAND, \
                 PUSH URL BRANCH MESSAGE, TOOL URL NAME JSON or IMAGE URL, with https"
            ),
        })
    }
}
