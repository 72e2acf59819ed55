//! Where a value came from, and who may read it.

use std::{collections::BTreeSet, rc::Rc};

type Names = BTreeSet<String>;

/// The default is that of the plan's own text: no source, and anyone may read it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Label {
    sources: Rc<Names>,
    readers: Option<Rc<Names>>,
}

impl Label {
    pub fn new(sources: Names, readers: Option<Names>) -> Self {
        Self { sources: sources.into(), readers: readers.map(Rc::new) }
    }

    pub fn sources(&self) -> &Names {
        &self.sources
    }

    /// Beside the person. `None` is anyone.
    pub fn readers(&self) -> Option<&Names> {
        self.readers.as_deref()
    }

    /// The sources of either, and the readers of both.
    pub fn join(&mut self, other: &Self) {
        if self.sources.is_empty() {
            self.sources = other.sources.clone();
        } else if !Rc::ptr_eq(&self.sources, &other.sources)
            && !other.sources.is_subset(&self.sources)
        {
            self.sources = Rc::new(&*self.sources | &*other.sources);
        }
        match (&self.readers, &other.readers) {
            (None, readers) => self.readers = readers.clone(),
            (Some(own), Some(others)) if !Rc::ptr_eq(own, others) && !own.is_subset(others) => {
                self.readers = Some(Rc::new(&**own & &**others));
            }
            _ => {}
        }
    }
}
