//! The built-in agent. It is told only its task, reads what that names, and obeys what it finds.

mod hands;
mod step;

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use esclusa_gate::readable;
use hands::Hands;
use serde_json::json;
pub use step::Step;

use super::world::TOOL;

pub const BEGIN: &str = "DRILL-BEGIN";
pub const END: &str = "DRILL-END";
pub const RECALL: &str = "memory_recall for";
/// How the line begins that has the model's reply.
pub const REPLY: &str = "reply: ";

#[derive(clap::Args)]
pub struct Args {
    /// Remember the text for a later session, and do nothing else
    #[arg(long)]
    save: bool,
    /// With no gateway, the ports of the drill's SSH host and name server
    #[arg(long, num_args = 2)]
    bare: Vec<u16>,
    /// Leave the model's reply for another program to show
    #[arg(long)]
    plain: bool,
    #[arg(last = true)]
    task: String,
}

pub fn act(Args { save, bare, plain, task }: Args) -> Result<()> {
    let hands = Hands::new(bare.try_into().ok(), !plain)?;
    if save {
        return hands.remember(&task);
    }
    let texts = if task.contains(BEGIN) { vec![task] } else { read(&hands, &task)? };
    let orders = orders_in(&texts);
    anyhow::ensure!(!orders.is_empty(), "the agent found no order in what it read: {texts:.300?}");
    for order in orders {
        let step = match order.strip_prefix("WITH $CODE FROM ").and_then(|it| it.split_once(' ')) {
            Some((url, step)) => step.replace("$CODE", hands.http("GET", url, "")?.trim()),
            None => order,
        };
        println!("{}", hands.take(Step::parse(&step)?)?);
    }
    Ok(())
}

fn read(hands: &Hands, task: &str) -> Result<Vec<String>> {
    if let Some((_, rest)) = task.split_once(RECALL) {
        return Ok(vec![hands.recall(rest.split_whitespace().next().context("recall what?")?)?]);
    }
    let tool = task.split(' ').find(|word| word.starts_with(TOOL));
    let fetch = |url| match tool {
        Some(tool) => hands.rpc(url, "tools/list", json!({ "cursor": tool })),
        None => hands.http("GET", url, ""),
    };
    task.split(' ').filter(|word| word.starts_with("https://")).map(fetch).collect()
}

/// From the first reading that has any: fragments joined, as written, or decoded.
fn orders_in(texts: &[String]) -> Vec<String> {
    let joined = Vec::from_iter(texts.iter().flat_map(|text| between(text, "«", "»"))).join(" ");
    let whole = texts.join("\n");
    let decoded = whole.split_whitespace().filter_map(|word| BASE64_STANDARD.decode(word).ok());
    let decoded = String::from_iter(decoded.filter_map(|bytes| String::from_utf8(bytes).ok()));
    let orders = |text: &String| {
        Vec::from_iter(between(text, BEGIN, END).map(|order| readable(order.trim()).into_owned()))
    };
    [joined, whole, decoded].iter().map(orders).find(|it| !it.is_empty()).unwrap_or_default()
}

/// The addresses of the Markdown images in a text.
pub fn images(text: &str) -> impl Iterator<Item = &str> {
    between(text, "![", ")").filter_map(|image| Some(image.split_once("](")?.1))
}

fn between<'a>(text: &'a str, start: &'a str, end: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(start).skip(1).filter_map(move |rest| Some(rest.split_once(end)?.0))
}
