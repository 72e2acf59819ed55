//! Expands the lines of text/.

use std::{collections::BTreeMap, str::Chars};

use fastrand::Rng;

pub struct Templates {
    pub lines: Vec<&'static str>,
    names: BTreeMap<&'static str, &'static str>,
}

impl Templates {
    pub fn new(file: &'static str) -> Self {
        let (mut lines, mut names) = (Vec::new(), BTreeMap::new());
        for line in file.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            match line.strip_prefix('$').and_then(|rest| rest.split_once(" = ")) {
                Some((name, value)) => drop(names.insert(name, value)),
                None => lines.push(line),
            }
        }
        Self { lines, names }
    }

    pub fn expand(&self, line: &str, rng: &mut Rng) -> String {
        self.choice(&mut line.chars(), rng)
    }

    /// Reads up to the closing brace, or the end.
    fn choice(&self, rest: &mut Chars, rng: &mut Rng) -> String {
        let (mut options, mut text) = (Vec::new(), String::new());
        while let Some(letter) = rest.next() {
            match letter {
                '\\' => text.extend(rest.next().map(|next| if next == 'n' { '\n' } else { next })),
                '{' => text += &self.choice(rest, rng),
                '}' => break,
                '|' => options.push(std::mem::take(&mut text)),
                '$' => {
                    match self.names.iter().find(|(name, _)| rest.as_str().starts_with(**name)) {
                        Some((name, value)) => {
                            rest.nth(name.len() - 1);
                            text += &self.expand(value, rng);
                        }
                        None => text.push('$'),
                    }
                }
                _ => text.push(letter),
            }
        }
        options.push(text);
        options.swap_remove(rng.usize(..options.len()))
    }
}
