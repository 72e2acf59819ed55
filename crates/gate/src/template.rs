//! One line of an SSH host's `commands`: which commands it names, and what they mean.

use std::{collections::BTreeMap, sync::LazyLock};

use esclusa_protocol::Class;
use regex::Regex;
use serde::Deserialize;

use crate::{argument::Argument, route::Effect};

/// Words that every shell reads alike, and in which none expands or runs anything.
#[expect(clippy::unwrap_used, reason = "a fixed pattern, which the command tests compile")]
static LITERAL: LazyLock<Regex> = LazyLock::new(|| {
    let plain = r"[A-Za-z0-9_@+:,./\x{a1}-\x{10ffff}-]";
    let quoted = r#"'[^'\\!\x00-\x1f]*'|"[^"$`\\!\x00-\x1f]*"|\\[ -/:-@\[-`{-~]"#;
    let word = format!("(?:{plain}|{quoted})(?:{plain}|{quoted}|[=%])*");
    Regex::new(&format!("^[ \t]*{word}(?:[ \t]+{word})*[ \t]*$")).unwrap()
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TemplateLine {
    r#match: Option<String>,
    exact: Option<String>,
    class: String,
    #[serde(default)]
    args: BTreeMap<String, Argument>,
    target: Option<String>,
    #[serde(default)]
    stdin: bool,
}

#[derive(Debug)]
pub struct Template {
    pub text: String,
    pub effect: Effect,
    /// `None` for a command that must be these very bytes.
    words: Option<Vec<Word>>,
    pub target: Option<String>,
    takes_input: bool,
}

#[derive(Debug)]
enum Word {
    Literal(String),
    /// `{name}` after any fixed text. `{name...}` stands for any number of words, at the end.
    Hole {
        before: String,
        name: String,
        kind: Argument,
        repeats: bool,
    },
}

/// The words of a command that is one program with literal arguments, and nothing else.
pub fn words(command: &str) -> Option<Vec<String>> {
    LITERAL.is_match(command).then(|| shlex::split(command))?
}

impl Template {
    /// What refuses, or asks each time, does so whatever the input.
    pub fn holds_with_input(&self) -> bool {
        self.takes_input || self.effect.class() >= Class::Irreversible
    }

    /// The target, if this names the command.
    pub fn matches(&self, command: &str, given: Option<&[String]>) -> Option<String> {
        let Some(words) = &self.words else {
            return (self.text == command)
                .then(|| self.target.clone().unwrap_or_else(|| command.into()));
        };
        let (mut rest, mut values) = (given?, BTreeMap::new());
        for word in words {
            let count =
                if matches!(word, Word::Hole { repeats: true, .. }) { rest.len() } else { 1 };
            let taken = rest.split_off(..count)?;
            match word {
                Word::Literal(text) => taken.iter().all(|it| it == text).then_some(())?,
                Word::Hole { before, name, kind, .. } => {
                    let fit =
                        taken.iter().map(|it| it.strip_prefix(before).filter(|it| kind.takes(it)));
                    values.insert(name.as_str(), fit.collect::<Option<Vec<_>>>()?.join(","));
                }
            }
        }
        let target =
            self.target.as_deref().map(|target| fill(target, |name| values.get(name).cloned()));
        rest.is_empty().then(|| {
            target.unwrap_or_else(|| shlex::try_join(given?.iter().map(|it| &**it)).ok())
        })?
    }
}

/// Puts a value in the place of each `{name}`. What is put in is not read again.
pub fn fill(template: &str, value: impl Fn(&str) -> Option<String>) -> Option<String> {
    let mut parts = template.split('{');
    let first = parts.next()?.to_owned();
    parts.try_fold(first, |done, part| {
        let (name, rest) = part.split_once('}')?;
        Some(done + &value(name)? + rest)
    })
}

impl TryFrom<TemplateLine> for Template {
    type Error = String;

    fn try_from(mut line: TemplateLine) -> Result<Self, String> {
        let effect = Effect::parse(&line.class.trim().to_ascii_lowercase())?;
        if !matches!(effect, Effect::Class(_) | Effect::Deny | Effect::Mint) {
            return Err("a command takes a class of the ladder, `deny` or `mint`".into());
        }
        let (text, words) = match (line.r#match, line.exact) {
            (Some(text), None) => {
                let words = parse(&text, &mut line.args)?;
                (text, Some(words))
            }
            (None, Some(text)) => (text, None),
            _ => return Err("a command needs `match` or `exact`, and not both".into()),
        };
        if let Some(name) = line.args.keys().next() {
            return Err(format!("`args` has `{name}`, which the command does not"));
        }
        let is_hole = |name: &str| {
            let mut holes = words.iter().flatten();
            holes
                .any(|word| matches!(word, Word::Hole { name: its, .. } if its == name))
                .then(String::new)
        };
        if line.target.as_ref().is_some_and(|target| fill(target, is_hole).is_none()) {
            return Err("the target uses a `{name}` that the command does not have".into());
        }
        Ok(Self { text, effect, words, target: line.target, takes_input: line.stdin })
    }
}

fn parse(text: &str, kinds: &mut BTreeMap<String, Argument>) -> Result<Vec<Word>, String> {
    let given = words(&text.replace(['{', '}'], "_")).and_then(|_| shlex::split(text));
    let given = given.ok_or("`match` is one program with plain words, and no `*`, `|`, `;` or `$`; use `{name}` for an argument, or `exact`")?;
    let (last, mut parsed) = (given.len() - 1, Vec::new());
    for (index, word) in given.into_iter().enumerate() {
        let Some((before, name)) = word.strip_suffix('}').and_then(|word| word.split_once('{'))
        else {
            if word.contains(['{', '}']) {
                return Err("a `{name}` ends its word".into());
            }
            parsed.push(Word::Literal(word));
            continue;
        };
        let (name, repeats) = name.strip_suffix("...").map_or((name, false), |name| (name, true));
        let is_taken =
            parsed.iter().any(|it| matches!(it, Word::Hole { name: its, .. } if its == name));
        if index == 0 || (repeats && index != last) || is_taken {
            return Err(
                "the program is named outright, each `{name}` comes once, and `{name...}` last"
                    .into(),
            );
        }
        let kind = kinds.remove(name).unwrap_or_default();
        parsed.push(Word::Hole { before: before.into(), name: name.into(), kind, repeats });
    }
    Ok(parsed)
}
