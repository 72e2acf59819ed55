//! What a route or a mutation says: when it applies, its class, its targets and what a card shows.

use std::collections::BTreeMap;

use serde::Deserialize;
use wildmatch::WildMatch;

use super::{
    Effect, Writers,
    wording::{MOST_TARGETS, Wording},
};
use crate::{
    policy::OneOrMore,
    values::{Holes, Item, Name, Unreadable, Values},
};

const LONGEST_LABEL: usize = 10;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RouteLine {
    pub r#match: OneOrMore,
    pub host: Option<OneOrMore>,
    pub operation: Option<OneOrMore>,
    class: String,
    target: Option<OneOrMore>,
    repository: Option<OneOrMore>,
    #[serde(default)]
    writers: Writers,
    #[serde(default)]
    fallback: bool,
    when: Option<Tables>,
    unless: Option<Tables>,
    mail: Option<String>,
    #[serde(default)]
    show: Vec<String>,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "write a table such as { \"query.force\" = \"*\" }, or a list of them"
)]
enum Tables {
    One(BTreeMap<String, toml::Value>),
    More(Vec<BTreeMap<String, toml::Value>>),
}

#[derive(Debug)]
pub struct Rule {
    pub effect: Effect,
    pub writers: Writers,
    pub fallback: bool,
    /// In each, any one list must hold in full.
    when: Vec<Vec<Test>>,
    unless: Vec<Vec<Test>>,
    targets: Vec<Wording>,
    repositories: Vec<Wording>,
    show: Vec<(String, Wording)>,
}

#[derive(Debug)]
struct Test {
    key: String,
    name: Name,
    wanted: Vec<WildMatch>,
}

impl Rule {
    pub fn new(
        line: &RouteLine,
        usual_repository: Option<&str>,
        has_hole: &dyn Fn(&str) -> bool,
    ) -> Result<Self, String> {
        let mail = line.mail.as_deref();
        let wordings = |texts: &Option<OneOrMore>| -> Result<Vec<_>, _> {
            let texts = texts.iter().flat_map(OneOrMore::list);
            texts.map(|text| Wording::parse(&text, mail, has_hole)).collect()
        };
        let mut repositories = wordings(&line.repository)?;
        if line.repository.is_none() {
            repositories
                .extend(usual_repository.and_then(|it| Wording::parse(it, None, has_hole).ok()));
        }
        let show = line.show.iter().map(|text| match text.split_once(':') {
            Some((label, text)) if (1..=LONGEST_LABEL).contains(&label.trim().chars().count()) => {
                Ok((label.trim().to_owned(), Wording::parse(text.trim(), mail, has_hole)?))
            }
            _ => Err(format!("write `{text}` as \"LABEL: {{value}}\", with a label of up to {LONGEST_LABEL} letters")),
        });
        Ok(Self {
            effect: Effect::parse(&line.class.trim().to_ascii_lowercase())?,
            writers: line.writers,
            fallback: line.fallback,
            when: tests(&line.when, mail, has_hole)?,
            unless: tests(&line.unless, mail, has_hole)?,
            targets: wordings(&line.target)?,
            repositories,
            show: show.collect::<Result<_, _>>()?,
        })
    }

    pub fn target_shapes(&self) -> Vec<String> {
        self.targets.iter().map(Wording::shape).collect()
    }

    pub fn has_conditions(&self) -> bool {
        self.tests().next().is_some()
    }

    /// Its conditions in short, as in ` when body.force`.
    pub fn conditions(&self) -> String {
        let said = |word, lists: &[Vec<Test>]| {
            let keys: Vec<&str> = lists.iter().flatten().map(|test| &*test.key).collect();
            if keys.is_empty() { String::new() } else { format!(" {word} {}", keys.join(", ")) }
        };
        let fallback = if self.fallback { " if no other route does" } else { "" };
        said("when", &self.when) + &said("unless", &self.unless) + fallback
    }

    pub(super) fn tests_all_of(&self, other: &Self) -> bool {
        other.when.is_empty()
            || other
                .when
                .iter()
                .any(|list| list.iter().all(|its| self.tests().any(|it| it.key == its.key)))
    }

    /// Whether its verdict depends on the body.
    pub fn reads_body(&self) -> bool {
        let worded = self.targets.iter().chain(&self.repositories).flat_map(Wording::names);
        worded.chain(self.tests().map(|test| &test.name)).any(Name::may_be_in_body)
    }

    pub fn holds(&self, values: &Values<'_>, holes: Holes<'_>) -> Result<bool, Unreadable> {
        let any = |lists: &[Vec<Test>], every| {
            for list in lists {
                let mut results = list.iter().map(|test| test.holds(values, holes, every));
                // One test that fails settles it, whatever the others could not read.
                if results.clone().all(|result| result != Ok(false)) {
                    return results.find(Result::is_err).unwrap_or(Ok(true));
                }
            }
            Ok(false)
        };
        match (if self.when.is_empty() { Ok(true) } else { any(&self.when, false) }, &self.unless) {
            (Ok(false), _) => Ok(false),
            (when, unless) => any(unless, true).and_then(|is| if is { Ok(false) } else { when }),
        }
    }

    /// Empty only if it has no `target`.
    pub fn targets(
        &self,
        values: &Values<'_>,
        holes: Holes<'_>,
    ) -> Result<Vec<String>, Unreadable> {
        let mut names: Vec<String> = Vec::new();
        for wording in &self.targets {
            for name in wording.fill(values, holes)? {
                if !names.contains(&name) {
                    names.push(name);
                }
            }
        }
        match names.len() {
            0 if !self.targets.is_empty() => Err(Unreadable::MISSING),
            0..=MOST_TARGETS => Ok(names),
            _ => Err(Unreadable::MANY),
        }
    }

    pub fn repositories(&self, values: &Values<'_>, holes: Holes<'_>) -> Vec<String> {
        let filled = |it: &Wording| it.fill(values, holes).unwrap_or_else(|_| vec!["*".into()]);
        self.repositories.iter().flat_map(filled).collect()
    }

    pub fn shown(&self, values: &Values<'_>, holes: Holes<'_>) -> Vec<(String, String)> {
        let line = |(label, it): &(String, Wording)| Some((label.clone(), it.show(values, holes)?));
        self.show.iter().filter_map(line).collect()
    }

    fn tests(&self) -> impl Iterator<Item = &Test> {
        self.when.iter().chain(&self.unless).flatten()
    }
}

impl Test {
    /// Of a list, one item must match, or else `every` one.
    fn holds(
        &self,
        values: &Values<'_>,
        holes: Holes<'_>,
        every: bool,
    ) -> Result<bool, Unreadable> {
        let items = values.get(&self.name, holes)?;
        if self.wanted.iter().any(|wanted| wanted.pattern_chars() == ['*']) {
            return Ok(!items.is_empty());
        }
        if items.iter().any(|item| matches!(item, Item::Nested(_))) {
            return Err(Unreadable::SHAPE);
        }
        let is_wanted = |item: &&Item| self.wanted.iter().any(|it| it.matches(item.text().trim()));
        let count = items.iter().filter(is_wanted).count();
        Ok(count > 0 && (!every || count == items.len()))
    }
}

fn tests(
    tables: &Option<Tables>,
    mail: Option<&str>,
    has_hole: &dyn Fn(&str) -> bool,
) -> Result<Vec<Vec<Test>>, String> {
    let tables = match tables {
        None => &[],
        Some(Tables::One(only)) => std::slice::from_ref(only),
        Some(Tables::More(all)) => all,
    };
    let test = |(key, value): (&String, &toml::Value)| {
        let listed = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let wanted = listed.iter().map(|value| match value {
            toml::Value::String(text) => Some(WildMatch::new_case_insensitive(text)),
            toml::Value::Boolean(_) | toml::Value::Integer(_) => {
                Some(WildMatch::new_case_insensitive(&value.to_string()))
            }
            _ => None,
        });
        let wanted = wanted.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty()).ok_or_else(|| {
            format!("`{key}` takes a word or a list of words; quote a name with dots, as in \"body.force\"")
        })?;
        Ok(Test { key: key.clone(), name: Name::parse(key, mail, has_hole)?, wanted })
    };
    if tables.iter().any(BTreeMap::is_empty) {
        return Err("an empty condition says nothing; remove it".into());
    }
    tables.iter().map(|table| table.iter().map(test).collect()).collect()
}
