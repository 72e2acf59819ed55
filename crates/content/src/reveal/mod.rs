//! Splits a document into what a person sees and what only a model would read.
