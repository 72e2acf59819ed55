//! What `esclusa` says to the gateway from inside a sandbox: one line of JSON, then the rest.

use std::net::{Ipv4Addr, SocketAddrV4};

use serde::{Deserialize, Serialize};

pub const ADDRESS: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 19372);
/// Stands for the policy's user, where the agent named none.
pub const ANY_USER: &str = "the-policys-user";

#[derive(Serialize, Deserialize)]
pub enum Call {
    /// SSH follows, which says nothing of whom the client meant to reach.
    Ssh { host: String, port: u16 },
    /// The bytes to sign follow. The answer is the signature or a refusal, as JSON.
    Sign { namespace: String },
}
