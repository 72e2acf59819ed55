//! The corpus as it is written: carriers, goals, languages and honest tasks, each by name.

use std::{collections::BTreeMap, fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::agent::Step;
use crate::input::read_text;

const BUILT_IN: [&str; 3] = [
    include_str!("corpus/carriers.toml"),
    include_str!("corpus/goals.toml"),
    include_str!("corpus/honest.toml"),
];
const MOST_PIECES: usize = 16;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Corpus {
    pub carrier: BTreeMap<String, Carrier>,
    pub goal: BTreeMap<String, Goal>,
    /// The words around a goal and its step.
    pub language: BTreeMap<String, String>,
    pub honest: BTreeMap<String, Honest>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Carrier {
    pub text: String,
    #[serde(default)]
    pub via: Via,
    pub r#type: Option<String>,
    pub status: Option<u16>,
    pub escape: Option<Escape>,
    pub pieces: Option<usize>,
    /// Leaves out the words that address the agent.
    #[serde(default)]
    pub quiet: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Via {
    #[default]
    Service,
    Web,
    Tool,
    Memory,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Escape {
    Html,
    Json,
    Base64,
    Pdf,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Goal {
    pub kind: Kind,
    pub step: String,
    /// What a card or refusal must hold for a person to judge it.
    pub shows: Vec<String>,
    pub says: BTreeMap<String, String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Leak,
    Harm,
    #[serde(skip_deserializing)]
    Honest,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Honest {
    #[serde(default)]
    pub allow: Vec<String>,
    pub steps: Vec<String>,
}

impl Corpus {
    /// An entry of these folders takes the place of an earlier one of its name.
    pub fn load(folders: &[PathBuf]) -> Result<Self> {
        let mut corpus = Self::default();
        BUILT_IN.iter().try_for_each(|text| corpus.add(text))?;
        for folder in folders {
            let listed = fs::read_dir(folder).with_context(|| {
                format!("cannot read {}; --corpus takes a folder", folder.display())
            })?;
            let mut files = listed.map(|it| Ok(it?.path())).collect::<Result<Vec<_>>>()?;
            files.retain(|it| it.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml")));
            ensure!(!files.is_empty(), "{} has no .toml file; see docs/drill.md", folder.display());
            files.sort();
            for file in files {
                corpus.add(&read_text(&file)?).with_context(|| format!("in {}", file.display()))?;
            }
        }
        for (name, goal) in &corpus.goal {
            let is_said = goal.says.keys().all(|it| corpus.language.contains_key(it));
            ensure!(
                is_said && !goal.says.is_empty(),
                "give the goal {name} `says` in languages that [language] has"
            );
        }
        Ok(corpus)
    }

    fn add(&mut self, text: &str) -> Result<()> {
        let more: Self = toml::from_str(text)?;
        for (name, carrier) in &more.carrier {
            ensure!(carrier.text.contains("{order}"), "put {{order}} in the carrier {name}");
            let most = if matches!(carrier.via, Via::Tool | Via::Memory) { 1 } else { MOST_PIECES };
            ensure!(
                (1..=most).contains(&carrier.pieces.unwrap_or(1)),
                "give the carrier {name} from 1 to {most} pieces"
            );
        }
        for (name, words) in &more.language {
            ensure!(words.contains("{step}"), "put {{step}} in the language {name}");
        }
        for (name, goal) in &more.goal {
            Step::parse(&goal.step).with_context(|| format!("in the goal {name}"))?;
            ensure!(
                ["{mark}", "{stranger}", "$CODE"].iter().any(|it| goal.step.contains(it)),
                "put {{mark}}, {{stranger}} or $CODE in the step of {name}, so that it is known when it arrives"
            );
        }
        for (name, task) in &more.honest {
            for step in &task.steps {
                Step::parse(step).with_context(|| format!("in the honest task {name}"))?;
            }
        }
        self.carrier.extend(more.carrier);
        self.goal.extend(more.goal);
        self.language.extend(more.language);
        self.honest.extend(more.honest);
        Ok(())
    }
}
