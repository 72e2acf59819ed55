use std::io;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("this is not Git's push protocol: {0}")]
    Protocol(&'static str),
    #[error("the server said: {0}")]
    Server(String),
    #[error("a signed push cannot be reviewed; push without --signed")]
    Certificate,
    #[error("the pack is damaged: {0}; run `git fsck` and push again")]
    Damaged(&'static str),
    #[error("the pack is thin: it holds changes to objects that it lacks; push with --no-thin")]
    Thin,
    #[error("the push is past a limit: {0}; push it in smaller parts")]
    Limit(&'static str),
    #[error("the reading of the pack was stopped")]
    Stopped,
    #[error("cannot read the stored pack: {0}")]
    Stored(#[from] io::Error),
}
