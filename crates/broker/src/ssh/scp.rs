//! `scp`'s own protocol. The gateway takes a whole upload first, so that one card can show it.

use bytes::Bytes;
use esclusa_gate::Objection;
use esclusa_protocol::{Body, Code, Input, Refusal};
use futures_util::StreamExt;
use http_body_util::{BodyExt, BodyStream, StreamBody};

use super::Remote;
use crate::{
    Stream,
    body::{Gathering, Rest, next_chunk},
    execute::{Exit, Feeding, Printed},
};

const MOST_RECORDS: usize = 200_000;
const LONGEST_PATH: usize = 4096;
/// Each file's line repeats its folders, so a small upload could make a huge list.
const LONGEST_LIST: usize = 16 << 20;

#[derive(Default)]
struct Upload {
    line: Vec<u8>,
    /// Of the current file, with the byte that ends it.
    left: u64,
    folders: Vec<String>,
    files: Vec<String>,
    listed: usize,
    read: u64,
    /// The offsets at which the sender waits for a yes.
    pauses: Vec<u64>,
}

impl Remote<'_> {
    pub(super) async fn upload(&self, mut input: Stream) -> Result<Exit, Refusal> {
        let (mut case, mut upload) = (self.session.case(), Upload::default());
        let gathered = async {
            let (mut gathering, mut agreed) = (Gathering::strictly(self.session)?, 0);
            loop {
                let yeses = Bytes::from(vec![0; upload.pauses.len() + 1 - agreed]);
                agreed += yeses.len();
                // If the client has gone, its input says so.
                let _ = self.output.send(Printed::Out(yeses)).await;
                let Some(chunk) = next_chunk(&mut input).await? else { break };
                upload.read(&chunk)?;
                gathering.add(&chunk)?;
            }
            if upload.left > 0 || !upload.line.is_empty() {
                return Err(malformed("ended within a file"));
            }
            gathering.finish(&mut case.found)
        };
        let (body, rest) = gathered.await.unwrap_or_else(|why| {
            case.objection = Some(why);
            (Body::Unread, Rest::Nothing)
        });
        let feeding = Feeding { pauses: Some(upload.pauses), ..Feeding::default() };
        self.run(case, self.action(Input::Files(upload.files), body), rest, feeding).await
    }
}

impl Upload {
    fn read(&mut self, mut bytes: &[u8]) -> Result<(), Objection> {
        while let Some(&first) = bytes.first() {
            let count = match self.left {
                0 | 1 => 1,
                left => bytes.len().min(usize::try_from(left - 1).unwrap_or(usize::MAX)),
            };
            (bytes, self.read) = (&bytes[count..], self.read + count as u64);
            match (self.left, first) {
                (0, b'\n') => self.record()?,
                (0, _) if self.line.len() < LONGEST_PATH => self.line.push(first),
                (1, 0) => {
                    self.left = 0;
                    self.pauses.push(self.read);
                }
                (0 | 1, _) => {
                    return Err(malformed("could not read a file, or named one too long"));
                }
                _ => self.left -= count as u64,
            }
        }
        Ok(())
    }

    fn record(&mut self) -> Result<(), Objection> {
        let line = String::from_utf8_lossy(&std::mem::take(&mut self.line)).into_owned();
        let (kind, rest) = line.split_at_checked(1).unwrap_or_default();
        let is_number =
            |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        match (kind, &rest.splitn(3, ' ').collect::<Vec<_>>()[..]) {
            ("C" | "D", [mode, size, name]) if is_number(mode) && is_number(size) => {
                let path = self
                    .folders
                    .iter()
                    .map(String::as_str)
                    .chain([*name])
                    .collect::<Vec<_>>()
                    .join("/");
                if name.contains(['/', '\0'])
                    || matches!(*name, "" | "..")
                    || path.len() > LONGEST_PATH
                {
                    return Err(malformed("named a file outside its folder"));
                }
                self.listed += path.len();
                if kind == "D" {
                    self.folders.push((*name).to_owned());
                    self.files.push(format!("{path}/ (mode {mode})"));
                } else {
                    self.left = size
                        .parse::<u64>()
                        .map_err(|_| malformed("gave no size"))?
                        .saturating_add(1);
                    self.files.push(format!("{path} ({size} bytes, mode {mode})"));
                }
            }
            ("E", _) if self.folders.pop().is_some() => {}
            ("T", _) => {}
            ("\x01" | "\x02", _) => return Err(malformed("could not read one of the files")),
            _ => return Err(malformed("sent something other than files")),
        }
        self.pauses.push(self.read);
        if self.pauses.len() > MOST_RECORDS || self.listed > LONGEST_LIST {
            return Err(Objection::new(Code::TooLarge, "the upload has too many files; use rsync"));
        }
        Ok(())
    }
}

/// In a download the client only says yes, so nothing unseen can travel with it.
pub fn acknowledgements(input: Stream) -> Stream {
    let checked = BodyStream::new(input).map(|frame| match frame? {
        frame if frame.data_ref().is_some_and(|bytes| bytes.iter().all(|byte| *byte == 0)) => {
            Ok(frame)
        }
        _ => Err(malformed("could not store a file").into()),
    });
    BodyExt::boxed_unsync(StreamBody::new(checked))
}

fn malformed(what: &str) -> Objection {
    Objection::new(Code::AmbiguousRequest, format!("scp {what}"))
}
