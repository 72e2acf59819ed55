//! A parent proxy that hands every tunnel to one mock. Clients can then call the hosts that the
//! packs name, and no name is ever looked up.

use std::net::Ipv4Addr;

use esclusa_testkit::{Body, Mock, Rig, Seen, reply};
use futures_util::future;
use http::{Request, Response};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

pub struct Internet {
    pub sites: Mock,
    proxy: Mock,
}

impl Internet {
    pub fn new(answer: impl Fn(&Seen) -> Response<Body> + Send + Sync + 'static) -> Self {
        let sites = Mock::answering(answer);
        let port = sites.port;
        let proxy = Mock::raw(false, move |request| {
            tokio::spawn(tunnel(request, port));
            future::ready(reply(""))
        });
        Self { sites, proxy }
    }

    pub fn proxy_url(&self) -> String {
        format!("http://127.0.0.1:{}", self.proxy.port)
    }

    /// Stores these secrets, and applies a policy of the proxy and `tables`.
    pub fn set_up(&self, rig: &Rig, secrets: &[(&str, &str)], tables: &str) {
        rig.set_up(&format!("proxy = {:?}\n{tables}", self.proxy_url()));
        secrets.iter().for_each(|(name, secret)| store(rig, name, secret));
    }

    pub fn sent_to(&self, path: &str) -> Vec<Seen> {
        self.sites.seen().into_iter().filter(|seen| seen.path.starts_with(path)).collect()
    }
}

async fn tunnel(request: Request<Incoming>, port: u16) -> Option<(u64, u64)> {
    let mut near = TokioIo::new(hyper::upgrade::on(request).await.ok()?);
    let mut far = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await.ok()?;
    tokio::io::copy_bidirectional(&mut near, &mut far).await.ok()
}

#[track_caller]
pub fn store(rig: &Rig, name: &str, secret: &str) {
    let added = rig.feed(&["secret", "add", name], secret);
    assert_eq!(added.status, 0, "{added:?}");
}

/// None of `secrets` is in what the agent `saw`, in the log as its reader sees it, or in a file of
/// the user's.
#[track_caller]
pub fn assert_kept(rig: &Rig, saw: &str, secrets: &[&str]) {
    let log = rig.ok(&["audit", "activity", "--json"]);
    for secret in secrets {
        assert!(!saw.contains(secret), "the agent saw {secret}: {saw}");
        assert!(!log.contains(secret), "the log holds {secret}");
        for folder in [&rig.state, &rig.home, &rig.work] {
            assert_eq!(rig.files_holding(folder, secret), "");
        }
    }
}
