//! Runs a plan, written in a small part of Python. Every value has a label, which says where it came
//! from and who may read it.
//!
//! Only `eval` and `run` know of labels. Whatever an expression reads is joined into the label of its
//! result, so an operator or a function has no label to drop.

#![forbid(unsafe_code)]

mod check;
mod eval;
mod functions;
mod label;
mod methods;
mod operators;
mod run;
mod tree;
mod value;

pub use label::Label;
use serde_json::{Map, Value as Json};

/// What a planner is told of the language.
pub const LANGUAGE: &str = include_str!("language.txt");

/// Esclusa's own words. Being static, they can hold nothing that a plan has read.
pub type Why = &'static str;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    pub line: usize,
    pub why: Why,
}

/// All that a plan can do. Each `label` covers the arguments and the conditions that led to the call.
pub trait Host {
    /// Returns the result with a label of its own, to which the evaluator adds `label`.
    fn call(
        &mut self,
        tool: &str,
        arguments: Map<String, Json>,
        label: &Label,
    ) -> Result<(Json, Label), Why>;
    fn extract(&mut self, value: Json, schema: Json, instructions: &str) -> Result<Json, Why>;
    fn show(&mut self, text: &str, label: &Label) -> Result<(), Why>;
}

/// A program that keeps to the language.
pub struct Plan(Vec<tree::Statement>);

impl Plan {
    pub fn new(source: &str, tools: &[&str]) -> Result<Self, Fault> {
        check::program(source, tools).map(Self)
    }

    /// `known` is the label of whatever its author has learnt.
    pub fn run(&self, host: &mut dyn Host, known: Label) -> Result<(), Fault> {
        run::Machine::new(host, known).block(&self.0).map(drop)
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "line {}: {}", self.line, self.why)
    }
}
