//! `esclusa extract`: a model with no tools answers about a document, in a strict schema.

use std::{
    fs,
    io::{self, Read, Write},
    net::Shutdown,
    path::PathBuf,
};

use anyhow::{Context as _, Result};
use esclusa_protocol::inside::Call;
use serde_json::Value;

use super::{Context, is_confined};
use crate::{input::read_text, inside, output::Report};

const LARGEST: u64 = (32 << 20) + 1;

#[derive(clap::Args)]
pub struct Args {
    /// A JSON Schema for the answer, in which every string has a maxLength or an enum
    #[arg(long, value_name = "FILE")]
    schema: PathBuf,
    /// What to look for, beyond the schema's own descriptions
    #[arg(long, value_name = "TEXT", default_value = "")]
    instructions: String,
    /// HTML, mail, PDF, DOCX, Markdown or plain text; `-` reads standard input
    document: PathBuf,
}

/// Returns the exit status.
pub fn run(context: &Context, Args { schema, instructions, document }: Args) -> Result<u8> {
    let schema: Value = serde_json::from_str(&read_text(&schema)?)
        .with_context(|| format!("{} is not JSON", schema.display()))?;
    let mut bytes = Vec::new();
    let source: io::Result<Box<dyn Read>> = if document == *"-" {
        Ok(Box::new(io::stdin()))
    } else {
        fs::File::open(&document).map(|it| Box::new(it) as _)
    };
    source
        .and_then(|it| it.take(LARGEST).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", document.display()))?;
    let name = format!("document.{}", document.extension().unwrap_or_default().display());
    if !is_confined() {
        let words =
            ["extract", "--schema=schema", &format!("--instructions={instructions}"), &name]
                .map(String::from);
        return inside::in_a_sandbox(
            context,
            words.into(),
            &[("schema", schema.to_string().as_bytes()), (&name, &bytes)],
        );
    }
    let mut socket = inside::call(&Call::Extract { schema, instructions, name })?;
    socket.write_all(&bytes).and_then(|()| socket.shutdown(Shutdown::Write))?;
    Report { json: true }.print(&inside::answer::<Value>(context, socket)?, [""; 0]).map(|()| 0)
}
