//! One file's change, as Git prints it.

use gix_hash::ObjectId;
use gix_object::{Kind, bstr::ByteSlice};

use super::{
    gaps::{Gap, Gaps},
    hunks,
    store::{Data, Store},
    trees::{Before, Change},
};
use crate::{
    limits,
    object::{Mode, Node},
};

/// Git calls a file binary if there is a NUL this early.
const SNIFFED_BYTES: usize = 8000;

/// Text that ends at the first line for which there is no room.
#[derive(Default)]
pub struct Diff {
    text: Vec<u8>,
    patches: usize,
    cut: bool,
}

impl Diff {
    pub fn start(&mut self, title: &str) {
        if !self.text.is_empty() {
            self.line(&[]);
        }
        self.line(&[title.as_bytes()]);
    }

    pub fn line(&mut self, parts: &[&[u8]]) {
        let length = parts.iter().fold(self.text.len() + 1, |sum, part| sum + part.len());
        self.cut |= length > limits::DIFF_BYTES;
        if !self.cut {
            self.text.reserve_exact(length.next_power_of_two() - self.text.len());
            parts.iter().for_each(|part| self.text.extend_from_slice(part));
            self.text.push(b'\n');
        }
    }

    pub fn admit_patch(&mut self) -> bool {
        self.patches += 1;
        self.cut |= self.patches > limits::PATCHES;
        !self.cut
    }

    pub fn finish(self, gaps: &mut Gaps) -> Vec<u8> {
        if self.cut {
            gaps.note(Gap::Diff);
        }
        self.text
    }

    fn say(&mut self, line: &str) {
        self.line(&[line.as_bytes()]);
    }
}

/// Returns the status, and how many lines were added and removed.
pub fn write(change: &Change, diff: &mut Diff, store: &mut Store) -> (char, usize, usize) {
    let Change { path, before, after } = *change;
    let sort = |node: Node| if node.mode == Mode::Program { Mode::File } else { node.mode };
    let status = match (before, after) {
        (Before::Was(old), Some(new)) if sort(old) != sort(new) => {
            let (_, _, removed) = write(&Change { path, before, after: None }, diff, store);
            let (_, added, _) = write(&Change { path, before: Before::Absent, after }, diff, store);
            return ('T', added, removed);
        }
        (_, None) => 'D',
        (Before::Absent, _) => 'A',
        (Before::Unknown, _) => '?',
        (Before::Was(_), _) => 'M',
    };
    let old = if let Before::Was(old) = before { Some(old) } else { None };
    let (a, b) = (quoted("a/", path), quoted("b/", path));
    diff.say(&format!("diff --git {a} {b}"));
    let mode = |node: Node| format!("{:06o}", node.mode as u32);
    let mut same_mode = String::new();
    match (old, after) {
        (Some(old), Some(new)) if old.mode == new.mode => same_mode = format!(" {}", mode(new)),
        (Some(old), Some(new)) => {
            diff.say(&format!("old mode {}\nnew mode {}", mode(old), mode(new)))
        }
        (Some(old), None) => diff.say(&format!("deleted file mode {}", mode(old))),
        (None, Some(new)) if status == 'A' => diff.say(&format!("new file mode {}", mode(new))),
        (None, new) => new.iter().for_each(|new| diff.say(&format!("new mode {}", mode(*new)))),
    }
    let [from, to] = [old, after].map(|node| node.map_or(store.pack.hash.null(), |node| node.id));
    if from == to {
        return (status, 0, 0);
    }
    diff.say(&format!("index {}..{}{same_mode}", brief(&from), brief(&to)));

    let name = |name, exists| if exists { name } else { "/dev/null".to_owned() };
    let (a, b) = (name(a, status != 'A'), name(b, status != 'D'));
    let new_text = text(after, store);
    let old_text = if status == '?' { Err((Gap::Missing, None)) } else { text(old, store) };
    let (old_text, new_text) = match (old_text, new_text) {
        (Ok(old), Ok(new)) => (old, new),
        // An old version that cannot be shown must not hide the new one.
        (Err((gap, _)), Ok(new)) if after.is_some() => {
            store.gaps.note(gap);
            diff.say("The earlier version cannot be shown. This is all of the new one.");
            (Data::default(), new)
        }
        (_, Err((gap, size))) | (Err((gap, size)), _) => {
            store.gaps.note(gap);
            let sort = match gap {
                Gap::Binary => "Binary",
                Gap::Large => "Large",
                _ => "Unread",
            };
            let size = size.map(|size| format!(" ({size} bytes)")).unwrap_or_default();
            diff.say(&format!("{sort} files {a} and {b} differ{size}"));
            return (status, 0, 0);
        }
    };
    if old_text != new_text {
        for (sign, name) in [("---", a), ("+++", b)] {
            diff.say(&format!("{sign} {name}{}", if name.contains(' ') { "\t" } else { "" }));
        }
    }
    let (added, removed) = hunks::write(&old_text, &new_text, diff);
    (status, added, removed)
}

/// Or why there is none to show, and the size if that is known.
fn text(node: Option<Node>, store: &mut Store) -> Result<Data, (Gap, Option<usize>)> {
    let Some(Node { mode, id }) = node else { return Ok(Data::default()) };
    if mode == Mode::Submodule {
        return Ok(format!("Subproject commit {id}\n").into_bytes().into());
    }
    let is_binary = |data: &[u8]| data[..data.len().min(SNIFFED_BYTES)].contains(&0);
    let start = store.start_of(&id, SNIFFED_BYTES);
    let size = start.as_ref().map(|(_, size)| *size);
    if start.is_some_and(|(start, _)| is_binary(&start)) {
        return Err((Gap::Binary, size));
    }
    match store.get(&id, limits::TEXT_BYTES).map_err(|gap| (gap, size))? {
        (Kind::Blob, data) if is_binary(&data) => Err((Gap::Binary, Some(data.len()))),
        (Kind::Blob, data) if data.lines().count() > limits::TEXT_LINES => {
            Err((Gap::Large, Some(data.len())))
        }
        (Kind::Blob, data) => Ok(data),
        _ => Err((Gap::Malformed, None)),
    }
}

pub fn brief(id: &ObjectId) -> String {
    id.to_hex_with_len(7).to_string()
}

/// A path on one line, in quotes if it holds anything but plain text.
pub fn quoted(prefix: &str, path: &[u8]) -> String {
    let mut text = prefix.to_owned();
    let octal = |bytes: &[u8]| bytes.iter().map(|byte| format!("\\{byte:03o}")).collect::<String>();
    for chunk in <[u8]>::utf8_chunks(path) {
        for c in chunk.valid().chars() {
            match c {
                '"' | '\\' | '\t' | '\n' | '\r' => text.extend(c.escape_default()),
                c if c.is_control() => text += &octal(c.to_string().as_bytes()),
                c => text.push(c),
            }
        }
        text += &octal(chunk.invalid());
    }
    if text.contains('\\') { format!("\"{text}\"") } else { text }
}
