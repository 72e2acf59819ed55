//! Whether a value is clearly a secret. A wrong yes would get honest requests refused.

use esclusa_gate::{looks_like_placeholder, shaped};

const SHORTEST: usize = 16;
/// The most that the vault takes.
const LONGEST_SECRET: usize = 64 << 10;
/// Words and version numbers change between letters and digits, or to upper case, less often.
const FEWEST_TURNS: usize = 5;
const SECRET_WORDS: [&str; 9] =
    ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASS", "PAT", "APIKEY", "AUTHORIZATION", "AUTH"];
const SECRET_KEYS: [&str; 8] =
    ["API", "ACCESS", "PRIVATE", "SIGNING", "ENCRYPTION", "MASTER", "ROLE", "SUBSCRIPTION"];
const LAST_WORDS_OF_OTHER_THINGS: [&str; 10] =
    ["ID", "SID", "FILE", "PATH", "DIR", "NAME", "ARN", "SOCK", "DOMAIN", "USER"];
/// Meant to be published, a part of the desktop's session, or esclusa's own business.
const OTHER_WORDS: [&str; 9] =
    ["PUBLIC", "PUBLISHABLE", "ANON", "VITE", "XDG", "VSCODE", "PROXY", "ESCLUSA", "CLAUDE"];
const STAND_INS: [&str; 9] =
    ["example", "your", "xxxx", "changeme", "dummy", "placeholder", "insecure", "abcdef", "123456"];
const REFERENCES: [&str; 7] = ["$", "`", "{", "<", "%", "://", "encrypted:"];

/// The part of `value` that is secret: all of it, or the password in a URL.
pub fn secret_in<'a>(name: &str, value: &'a str) -> Option<&'a str> {
    let name = name.to_ascii_uppercase();
    let words: Vec<&str> = name.split(['_', '-', '.']).collect();
    if value.len() > LONGEST_SECRET
        || looks_like_placeholder(value)
        || words.iter().any(|word| OTHER_WORDS.contains(word))
        || words.last().is_some_and(|word| LAST_WORDS_OF_OTHER_THINGS.contains(word))
        // An agent's own login has to reach its provider.
        || value.starts_with("sk-ant-oat")
    {
        return None;
    }
    if let Some(password) = password_in(value) {
        return is_random(&password.replace('%', "")).then_some(password);
    }
    let is_named = words.iter().any(|word| SECRET_WORDS.contains(word))
        || words.windows(2).any(|pair| SECRET_KEYS.contains(&pair[0]) && pair[1] == "KEY");
    (shape_of(value).is_some() || is_named && is_random(value)).then_some(value)
}

/// An AWS key's id has a shape too, but is sent with every request.
pub fn shape_of(value: &str) -> Option<&'static str> {
    let found = shaped(value.as_bytes()).find(|it| value.as_bytes().starts_with(it.text));
    found.map(|it| it.name).filter(|name| *name != "an AWS access key")
}

pub fn is_random(value: &str) -> bool {
    let lower = value.to_ascii_lowercase();
    let turns = value.as_bytes().windows(2).filter(|pair| {
        pair.iter().all(u8::is_ascii_alphanumeric)
            && (pair[0].is_ascii_digit() != pair[1].is_ascii_digit()
                || pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
    });
    let is_path =
        ["./", "../", "~/", "/home/", "/run/", "/tmp/"].iter().any(|it| value.starts_with(it));
    value.len() >= SHORTEST
        && value.bytes().all(|byte| byte.is_ascii_graphic())
        && !is_path
        && !REFERENCES.iter().chain(&STAND_INS).any(|mark| lower.contains(mark))
        && turns.count() >= FEWEST_TURNS
}

fn password_in(url: &str) -> Option<&str> {
    let authority = url.split_once("://")?.1.split('/').next()?;
    Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
}
