//! The archive, and the lists that say which of its parts belong together.

use std::io::{Cursor, Read};

use zip::{ZipArchive, result::ZipError};

use crate::reveal::{
    Budget, Error,
    xml::{self, attribute},
};

pub struct Package<'a> {
    archive: ZipArchive<Cursor<&'a [u8]>>,
    budget: &'a Budget,
}

pub struct Relation {
    pub id: String,
    pub kind: String,
    /// A path in the archive, or an address outside it.
    pub target: String,
}

impl<'a> Package<'a> {
    pub fn open(bytes: &'a [u8], budget: &'a Budget) -> Result<Self, Error> {
        let archive = ZipArchive::new(Cursor::new(bytes)).map_err(|_| Error::Damaged("DOCX"))?;
        Ok(Self { archive, budget })
    }

    /// The size that the archive declares may be a lie, so reading stops at the limit too.
    pub fn text(&mut self, path: &str) -> Result<Option<String>, Error> {
        let file = match self.archive.by_name(path) {
            Err(ZipError::FileNotFound) => return Ok(None),
            file => file.map_err(|_| Error::Damaged("DOCX"))?,
        };
        let declared = usize::try_from(file.size()).unwrap_or(usize::MAX);
        self.budget.unpacked(declared)?;
        let mut bytes = Vec::new();
        let read = file.take(declared as u64 + 1).read_to_end(&mut bytes);
        if read.ok() != Some(declared) {
            return Err(Error::Damaged("DOCX"));
        }
        Ok(Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned()))
    }

    pub fn relations(&mut self, part: &str) -> Result<Vec<Relation>, Error> {
        let (folder, name) = part.split_at(part.rfind('/').map_or(0, |slash| slash + 1));
        let Some(source) = self.text(&format!("{folder}_rels/{name}.rels"))? else {
            return Ok(Vec::new());
        };
        let relation = |node| {
            let target = attribute(node, "Target")?;
            let target = match target.strip_prefix('/') {
                _ if attribute(node, "TargetMode") == Some("External") => target.to_owned(),
                Some(from_top) => from_top.to_owned(),
                None => format!("{folder}{}", target.trim_start_matches("./")),
            };
            let kind = attribute(node, "Type")?.rsplit('/').next()?.to_owned();
            Some(Relation { id: attribute(node, "Id")?.to_owned(), kind, target })
        };
        let document = xml::parse(&source)?;
        Ok(document.root_element().children().filter_map(relation).collect())
    }
}
