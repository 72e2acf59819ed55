//! A refusal in the form of a server's report, which Git prints as it would a hook's.

use super::{Commands, FLUSH, put_line};

const REPORT: &[u8] = b"\x01";
const MESSAGE: &[u8] = b"\x02";

/// What fits in a packet of the smaller side-band.
const PIECE_BYTES: usize = 995;
const REASON_CHARS: usize = 500;

impl Commands {
    /// Git prints each of `lines` after `remote:`, and `short` beside each ref.
    pub fn refusal(&self, lines: &[String], short: &str) -> Vec<u8> {
        let mut report = Vec::new();
        if self.asks("report-status") || self.asks("report-status-v2") {
            let mut reason: String = plain(short).take(REASON_CHARS).collect();
            if reason.is_empty() {
                reason.push_str("refused");
            }
            put_line(&mut report, &[b"unpack ok\n"]);
            for command in &self.list {
                put_line(&mut report, &[format!("ng {} {reason}\n", command.name).as_bytes()]);
            }
            report.extend(FLUSH);
        }
        if !self.asks("side-band-64k") && !self.asks("side-band") {
            return report;
        }
        let lines = lines.iter().flat_map(|text| text.split('\n'));
        let message: String = lines.flat_map(|line| plain(line).chain(['\n'])).collect();
        let mut out = Vec::new();
        for (band, bytes) in [(MESSAGE, message.as_bytes()), (REPORT, &report)] {
            bytes.chunks(PIECE_BYTES).for_each(|piece| put_line(&mut out, &[band, piece]));
        }
        out.extend(FLUSH);
        out
    }
}

fn plain(text: &str) -> impl Iterator<Item = char> {
    text.chars().map(|c| if c.is_control() { ' ' } else { c })
}
