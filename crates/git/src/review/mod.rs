use crate::{Advertisement, Commands, Objects, Pack, Stored};
use esclusa_protocol::{Digest, Push};

pub struct Review {
    pub push: Push,
}

impl Review {
    pub fn path_of(&self, _id: &str) -> Option<&str> {
        None
    }
}

pub fn review(
    commands: &Commands,
    _: &Advertisement,
    pack: &Pack,
    _: &dyn Stored,
    _: &mut dyn Objects,
) -> Review {
    Review {
        push: Push {
            updates: Vec::new(),
            options: commands.options.clone(),
            commits: Vec::new(),
            more_commits: 0,
            files: Vec::new(),
            more_files: 0,
            diff: Vec::new().into(),
            gaps: Vec::new(),
            stray: 0,
            length: pack.length,
            digest: Digest([0; 32]),
        },
    }
}
