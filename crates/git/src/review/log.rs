//! The commits, the files and the text of `git log -p`.

use std::{
    collections::{BTreeMap, HashSet},
    hash::BuildHasher,
};

use esclusa_protocol::{ChangedFile, PushedCommit};
use gix_date::time::format::DEFAULT;
use gix_hash::ObjectId;
use gix_object::{Kind, bstr::ByteSlice};

use super::{
    gaps::Gap,
    patch::{self, Diff},
    store::Store,
    trees::{self, Before, Change},
};
use crate::{
    limits,
    object::{Mode, Node, Text, person, short},
};

/// Headers that are shown in another way, if at all. Any other is shown as it is.
const USUAL: [&str; 8] =
    ["tree", "parent", "author", "committer", "object", "type", "tag", "tagger"];

#[derive(Default)]
pub struct Log {
    pub commits: Vec<PushedCommit>,
    pub files: BTreeMap<Vec<u8>, ChangedFile>,
    /// Hashes of the paths that `files` has no room for.
    pub more_files: HashSet<u64>,
    pub diff: Diff,
}

impl Log {
    pub fn add_commit(&mut self, id: ObjectId, store: &mut Store) {
        let data = store.structure(&id, Kind::Commit);
        let Some(data) = store.noting(data) else { return };
        let (text, hash) = (Text::new(&data), store.pack.hash);
        let Some((tree, parents)) = text.links(hash) else { return };
        let author = text.header("author").unwrap_or_default();
        self.commits.push(PushedCommit {
            id: id.to_string(),
            author: short(person(author).0),
            subject: text.subject(),
        });

        self.diff.start(&format!("commit {id}"));
        if parents.len() > 1 {
            let ids: String = parents.iter().map(|id| format!(" {}", patch::brief(id))).collect();
            self.diff.line(&[b"Merge:", ids.as_bytes()]);
        }
        self.add_text(&text, "Author: ", author);
        let before = parents.first().map_or(Ok(ObjectId::empty_tree(hash)), |parent| {
            let data = store.structure(parent, Kind::Commit)?;
            Ok(Text::new(&data).links(hash).ok_or(Gap::Malformed)?.0)
        });
        let before = store.noting(before);
        self.add_tree(before, tree, store);
    }

    pub fn add_other(&mut self, id: ObjectId, store: &mut Store) {
        let kind = store.kind(&id);
        match store.noting(kind) {
            Some(Kind::Tag) => {
                let data = store.structure(&id, Kind::Tag);
                let Some(data) = store.noting(data) else { return };
                let text = Text::new(&data);
                let header = |name| text.header(name).unwrap_or_default();
                self.diff.start(&format!("tag {}", short(header("tag"))));
                self.diff.line(&[b"Of:     ", header("type"), b" ", header("object")]);
                self.add_text(&text, "Tagger: ", header("tagger"));
            }
            Some(Kind::Tree) => {
                self.diff.start(&format!("tree {id}"));
                self.add_tree(Some(ObjectId::empty_tree(id.kind())), id, store);
            }
            Some(Kind::Blob) => {
                self.diff.start(&format!("blob {id}"));
                let (path, after) = (id.to_string(), Some(Node { mode: Mode::File, id }));
                self.add_file(
                    &Change { path: path.as_bytes(), before: Before::Absent, after },
                    store,
                );
            }
            Some(Kind::Commit) | None => {}
        }
    }

    fn add_text(&mut self, text: &Text, role: &str, writer: &[u8]) {
        let (name, time) = person(writer);
        let date = time.map(|time| time.format_or_unix(DEFAULT)).unwrap_or_default();
        self.diff.line(&[role.as_bytes(), name]);
        self.diff.line(&[b"Date:   ", date.as_bytes()]);
        if let Some((other, _)) = text.header("committer").map(person).filter(|it| it.0 != name) {
            self.diff.line(&[b"Commit: ", other]);
        }
        let (mut seen, mut in_links) = (HashSet::new(), true);
        for line in text.lines() {
            let key = line.split_str(" ").next().unwrap_or_default();
            in_links &= key == b"tree" || key == b"parent";
            let usual = USUAL.iter().any(|usual| usual.as_bytes() == key);
            if !(usual && (seen.insert(key) || (in_links && key == b"parent"))) {
                self.diff.line(&[b"Header: ", line]);
            }
        }
        if !text.message.is_empty() {
            self.diff.line(&[]);
        }
        // Indented, so that no message can pass for a commit or a patch.
        text.message.lines().for_each(|line| self.diff.line(&[b"    ", line]));
    }

    fn add_tree(&mut self, before: Option<ObjectId>, after: ObjectId, store: &mut Store) {
        let mut first = true;
        trees::compare(before, after, store, |_| true, &mut |change, store| {
            if std::mem::take(&mut first) {
                self.diff.line(&[]);
            }
            self.add_file(&change, store);
        });
    }

    fn add_file(&mut self, change: &Change, store: &mut Store) {
        let listed = self.files.len() < limits::FILES || self.files.contains_key(change.path);
        if !listed {
            self.more_files.insert(self.more_files.hasher().hash_one(change.path));
        }
        if !self.diff.admit_patch() && !listed {
            return;
        }
        let (status, added, removed) = patch::write(change, &mut self.diff, store);
        if listed {
            let file = self.files.entry(change.path.to_vec()).or_insert_with(|| ChangedFile {
                path: patch::quoted("", change.path),
                status,
                added: 0,
                removed: 0,
            });
            // Commits come newest first, so this change was before those that are counted.
            file.status = match (status, file.status) {
                (_, 'D') => 'D',
                ('D', _) => 'M',
                ('M', later) => later,
                (earlier, _) => earlier,
            };
            file.added += added;
            file.removed += removed;
        }
    }
}
