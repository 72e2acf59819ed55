//! What a review has to admit that it does not show.

use std::collections::BTreeSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    Stale,
    Missing,
    Malformed,
    Unreadable,
    History,
    Stray,
    Time,
    Trees,
    Commits,
    Diff,
    Large,
    Binary,
}

#[derive(Default)]
pub struct Gaps(BTreeSet<Gap>);

impl Gaps {
    pub fn note(&mut self, gap: Gap) {
        self.0.insert(gap);
    }

    pub fn sentences(&self) -> Vec<String> {
        self.0.iter().map(|gap| gap.sentence().to_owned()).collect()
    }
}

impl Gap {
    fn sentence(self) -> &'static str {
        match self {
            Self::Stale => "A ref is not where the push says that it is on the server.",
            Self::Missing => {
                "Some commits or files that this push builds on were not found, so it may change \
                 more than is shown. `git fetch` may help."
            }
            Self::Malformed => {
                "A commit, tag or folder is malformed or over 8 MiB, and is not shown."
            }
            Self::Unreadable => "Part of the pack could not be read again, and is not shown.",
            Self::History => "The history is too long to follow, so commits may be left out.",
            Self::Stray => "The search for stray objects in the pack did not finish.",
            Self::Time => "The review ran out of time, and shows only part of the push.",
            Self::Trees => "Folders are too deep, or too many files differ, to compare them all.",
            Self::Commits => "The files and the diff leave out the older commits.",
            Self::Diff => "The diff is cut at 8 MiB or 10,000 changes to files.",
            Self::Large => "Text files over 2 MiB or 200,000 lines are named but not shown.",
            Self::Binary => "Binary files are named but not shown.",
        }
    }
}
