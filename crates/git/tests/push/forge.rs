//! Packs made by hand.

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use gix_hash::ObjectId;
use gix_pack::data::entry::Header;

use crate::world::{Sent, line};

pub const NONE: ObjectId = ObjectId::null(gix_hash::Kind::Sha1);

#[derive(Clone, Default)]
pub struct Forge {
    pub body: Vec<u8>,
    count: u32,
}

impl Forge {
    /// Returns the entry's offset.
    pub fn entry(&mut self, header: Header, size: u64, data: &[u8]) -> usize {
        let offset = self.body.len();
        header.write_to(size, &mut self.body).unwrap();
        let mut packed = vec![0; zlib_rs::compress_bound(data.len())];
        let config = zlib_rs::DeflateConfig::best_speed();
        self.body.extend_from_slice(zlib_rs::compress_slice(&mut packed, data, config).0);
        self.count += 1;
        offset
    }

    pub fn object(&mut self, header: Header, data: &[u8]) -> ObjectId {
        self.entry(header, data.len() as u64, data);
        sha1(&[format!("{} {}\0", header.as_kind().unwrap(), data.len()).as_bytes(), data].concat())
    }

    pub fn blob(&mut self, text: &str) -> ObjectId {
        self.object(Header::Blob, text.as_bytes())
    }

    pub fn tree(&mut self, entries: &[(&str, ObjectId)]) -> ObjectId {
        let entries =
            entries.iter().map(|(name, id)| [name.as_bytes(), b"\0", id.as_bytes()].concat());
        self.object(Header::Tree, &entries.collect::<Vec<_>>().concat())
    }

    pub fn commit(&mut self, tree: ObjectId, parents: &[ObjectId], message: &str) -> ObjectId {
        let parents: String = parents.iter().map(|id| format!("parent {id}\n")).collect();
        let who = "Eve <eve@example.test> 1700000000 +0000";
        let text = format!("tree {tree}\n{parents}author {who}\ncommitter {who}\n\n{message}\n");
        self.object(Header::Commit, text.as_bytes())
    }

    pub fn delta(&mut self, base: usize, sizes: [usize; 2], instructions: &[u8]) -> usize {
        let mut data = Vec::new();
        for mut size in sizes {
            while size > 0x7f {
                data.push(size as u8 | 0x80);
                size >>= 7;
            }
            data.push(size as u8);
        }
        data.extend_from_slice(instructions);
        let header = Header::OfsDelta { base_distance: (self.body.len() - base) as u64 };
        self.entry(header, data.len() as u64, &data)
    }

    /// Moves `main`, which the server has at `old`.
    pub fn send(&self, old: ObjectId, new: ObjectId) -> Sent {
        let pack = [b"PACK\0\0\0\x02", &self.count.to_be_bytes()[..], &self.body].concat();
        let commands = line(&format!("{old} {new} refs/heads/main\0 report-status")) + "0000";
        let name = if old.is_null() { "capabilities^{}" } else { "refs/heads/main" };
        Sent {
            advertisement: (line(&format!("{old} {name}\0report-status\n")) + "0000").into(),
            request: [commands.as_bytes(), &pack, sha1(&pack).as_bytes()].concat(),
        }
    }
}

pub fn copy(from: usize, length: usize) -> Vec<u8> {
    [&[0xff], &from.to_le_bytes()[..4], &length.to_le_bytes()[..3]].concat()
}

pub fn sha1(bytes: &[u8]) -> ObjectId {
    ObjectId::from_bytes_or_panic(digest(&SHA1_FOR_LEGACY_USE_ONLY, bytes).as_ref())
}
