//! Finds text that is likely to be an injected instruction.
