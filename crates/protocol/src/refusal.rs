//! Why an action did not happen, in words for the agent.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The body of every reply that esclusa makes in a service's place.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refusal {
    pub code: Code,
    pub reason: String,
    /// The id of the record.
    pub action: String,
    pub next: String,
    /// The line of the gate's ladder that decided, if one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    VaultLocked,
    LogUnwritable,
    StoreUnavailable,
    SessionRevoked,
    AmbiguousRequest,
    ForbiddenAddress,
    DeniedRoute,
    MintsCredential,
    ForeignCredential,
    SecretInRequest,
    InsecureTransport,
    MissingSecret,
    AmbiguousCredential,
    CannotSign,
    LoginRequired,
    SecretUnavailable,
    NeedsRetry,
    HostKeyChanged,
    NotAtomic,
    TimedOut,
    NotAuthorised,
    InvalidArguments,
    NotNeeded,
    TooLarge,
    BodyUnfinished,
    TooManyCards,
    TooFast,
    Quarantined,
    ModelFailed,
    MemoryFailed,
    NeedsApproval,
    DeniedByPerson,
    NoAnswer,
    UnreadableReply,
    Unreachable,
    UpstreamFailed,
}

impl Code {
    pub fn next(self) -> &'static str {
        match self {
            Self::VaultLocked => {
                "Ask the person to run `esclusa unlock` in another terminal, then retry."
            }
            Self::LogUnwritable => {
                "Ask the person to free disk space and run `esclusa stop`, then start again."
            }
            Self::StoreUnavailable => "Nothing was sent. Send the same again in a moment.",
            Self::SessionRevoked => "Stop. Only a person can start a new session.",
            Self::AmbiguousRequest => "Send the request again in one plain form.",
            Self::ForbiddenAddress => {
                "A person can permit it with `--host-port` or `[network] resolve`."
            }
            Self::DeniedRoute => "Do not retry. Only a change to the policy allows this.",
            Self::MintsCredential => "Do not retry. Use the placeholder that you were given.",
            Self::ForeignCredential => {
                "Send only the placeholder that you were given, or no credential."
            }
            Self::SecretInRequest => {
                "Leave the secret out, and tell the person where you found it."
            }
            Self::InsecureTransport => "Use https.",
            Self::MissingSecret => {
                "Ask the person to run `esclusa secret add` in another terminal, then retry."
            }
            Self::AmbiguousCredential => {
                "Send the placeholder of the one credential that you mean."
            }
            Self::CannotSign => "Use the stock client with its usual settings, or tell the person.",
            Self::LoginRequired => {
                "Do not retry until the person has logged in again, in another terminal."
            }
            Self::SecretUnavailable => "Nothing was sent. Tell the person what failed, then retry.",
            Self::NeedsRetry => "Leave that text out, or send the same again for a person to see.",
            Self::HostKeyChanged => {
                "Nothing was sent. Tell the person; someone may be posing as this host."
            }
            Self::NotAtomic => "Push one ref at a time.",
            Self::TimedOut => "The command may still be running there. Check before you repeat it.",
            Self::NotAuthorised => {
                "Ask the person to answer the card that `esclusa pending` shows."
            }
            Self::InvalidArguments => "Nothing was done. Call it again as its schema says.",
            Self::NotNeeded => "Carry on without it.",
            Self::TooLarge => "Send less, or ask the person to raise `[limits]` in the policy.",
            Self::BodyUnfinished => {
                "Send the whole body at once. For a two-way call, ask the person to class its route and put it in scope."
            }
            Self::TooManyCards => "Wait until the person has answered the waiting cards.",
            Self::TooFast => "Wait a minute, then go on more slowly.",
            Self::Quarantined => "Use the MCP tool quarantine_read, then quarantine_extract.",
            Self::ModelFailed => "Nothing else was done. Try a simpler schema, or tell the person.",
            Self::MemoryFailed => "Carry on without it, and tell the person.",
            Self::NeedsApproval => {
                "Tell the person what you need. They can run this without `--unattended`."
            }
            Self::DeniedByPerson => {
                "Do not retry or look for another way. Ask the person what they want."
            }
            Self::NoAnswer => "Tell the person what you need, and retry when they are there.",
            Self::UnreadableReply => "Ask for the reply in gzip, deflate, br, zstd or no encoding.",
            Self::Unreachable => {
                "Nothing was sent. Check the name and port; a private CA belongs in `[network] ca_files`."
            }
            Self::UpstreamFailed => "The service may have acted. Check before you repeat a write.",
        }
    }
}

impl Refusal {
    /// For a client that shows text.
    pub fn lines(&self) -> [String; 3] {
        let Self { code, reason, action, next, .. } = self;
        [
            format!("esclusa: {code} (action {action})"),
            format!("esclusa: {reason}"),
            format!("esclusa: {next}"),
        ]
    }
}

impl fmt::Display for Code {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(out)
    }
}
