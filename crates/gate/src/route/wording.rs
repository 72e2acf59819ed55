//! Text with `{values}` in it: a route's targets, repositories and lines for the card.

use crate::values::{Holes, Item, Name, Unreadable, Values};

/// A card could not show more.
pub const MOST_TARGETS: usize = 200;
const LONGEST_VALUE: usize = 2048;

#[derive(Clone, Debug)]
pub struct Wording(Vec<Part>);

#[derive(Clone, Debug)]
enum Part {
    Text(String),
    Value { name: Name, optional: bool, filters: Vec<Filter> },
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Filter {
    Lower,
    Split,
    Branch,
    Ref,
    Node,
    Repository,
}

impl Wording {
    pub fn parse(
        text: &str,
        mail: Option<&str>,
        has_hole: &dyn Fn(&str) -> bool,
    ) -> Result<Self, String> {
        let mut pieces = text.split('{');
        let mut parts = vec![Part::Text(pieces.next().unwrap_or_default().to_owned())];
        for piece in pieces {
            let (inside, after) =
                piece.split_once('}').ok_or_else(|| format!("`{text}` has a `{{` with no `}}`"))?;
            let required = inside.strip_suffix('?');
            let mut words = required.unwrap_or(inside).split(|it| it == ':' && !has_hole(inside));
            let name = Name::parse(words.next().unwrap_or_default(), mail, has_hole)?;
            let filters = words.map(Filter::parse).collect::<Result<_, _>>()?;
            parts.push(Part::Value { name, optional: required.is_some(), filters });
            parts.push(Part::Text(after.to_owned()));
        }
        Ok(Self(parts))
    }

    /// With `{}` for each value.
    pub fn shape(&self) -> String {
        self.0.iter().map(|it| if let Part::Text(text) = it { text } else { "{}" }).collect()
    }

    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.0
            .iter()
            .filter_map(|it| if let Part::Value { name, .. } = it { Some(name) } else { None })
    }

    /// One text for each item of its lists, and none if an optional value is absent.
    pub fn fill(&self, values: &Values<'_>, holes: Holes<'_>) -> Result<Vec<String>, Unreadable> {
        let mut texts = vec![String::with_capacity(48)];
        for part in &self.0 {
            let (name, optional, filters) = match part {
                Part::Text(fixed) => {
                    texts.iter_mut().for_each(|text| text.push_str(fixed));
                    continue;
                }
                Part::Value { name, optional, filters } => (name, optional, filters),
            };
            let mut found = Vec::new();
            for item in values.get(name, holes)? {
                match item {
                    Item::Null if *optional => {}
                    Item::Text(text) if text.len() <= LONGEST_VALUE => found.push(text),
                    _ => return Err(Unreadable::SHAPE),
                }
            }
            let found = filters.iter().try_fold(found, |found, it| it.apply(found, values))?;
            if found.iter().any(|text| text.trim().is_empty()) || (found.is_empty() && !optional) {
                return Err(Unreadable::MISSING);
            }
            if texts.len() * found.len() > MOST_TARGETS {
                return Err(Unreadable::MANY);
            }
            match &found[..] {
                [only] => texts.iter_mut().for_each(|text| text.push_str(only)),
                _ => {
                    let each =
                        |text: &String| found.iter().map(|it| format!("{text}{it}")).collect();
                    texts = texts.iter().flat_map::<Vec<_>, _>(each).collect();
                }
            }
        }
        Ok(texts)
    }

    /// For a person, with lists joined. `None` if the request has none of its values.
    pub fn show(&self, values: &Values<'_>, holes: Holes<'_>) -> Option<String> {
        let (mut text, mut has_any) = (String::new(), self.names().next().is_none());
        for part in &self.0 {
            match part {
                Part::Text(fixed) => text += fixed,
                Part::Value { name, .. } => {
                    let Ok(items) = values.get(name, holes) else {
                        return Some("(cannot be decoded; see the request itself)".into());
                    };
                    has_any |= !items.is_empty();
                    text += &items.iter().map(Item::text).collect::<Vec<_>>().join(", ");
                }
            }
        }
        has_any.then_some(text)
    }
}

impl Filter {
    fn parse(word: &str) -> Result<Self, String> {
        Ok(match word {
            "lower" => Self::Lower,
            "split" => Self::Split,
            "branch" => Self::Branch,
            "ref" => Self::Ref,
            "node" => Self::Node,
            "repository" => Self::Repository,
            _ => {
                return Err(format!(
                    "`:{word}` is not lower, split, branch, ref, node or repository"
                ));
            }
        })
    }

    fn apply(self, found: Vec<String>, values: &Values<'_>) -> Result<Vec<String>, Unreadable> {
        let mut out = Vec::new();
        for text in &found {
            match self {
                Self::Lower => out.push(text.to_ascii_lowercase()),
                Self::Split => out.extend(text.split(',').map(|it| it.trim().to_owned())),
                Self::Branch => out.push(crate::git::branch(text).to_owned()),
                Self::Ref => out.push(crate::git::branch(&format!("refs/{text}")).to_owned()),
                Self::Node => out.push(values.node(text)?),
                Self::Repository => {
                    out.extend(values.node(text)?.split('#').next().map(str::to_owned))
                }
            }
        }
        Ok(out)
    }
}
