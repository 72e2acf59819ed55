//! One session's share of the daemon's descriptors. Whatever is past it waits.

use std::sync::Arc;

use esclusa_broker::Stream;
use http::{Response, Version};
use http_body_util::BodyExt;
use rustix::process::{Resource, getrlimit};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const MOST_CONNECTIONS: u64 = 8192;

pub struct Seats {
    connections: Arc<Semaphore>,
    streams: Arc<Semaphore>,
}

impl Seats {
    /// A connection takes two descriptors and a stream one, which leaves a sixth of them all.
    pub fn new() -> Self {
        let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let most = (descriptors / 3).min(MOST_CONNECTIONS) as usize;
        Self { connections: Semaphore::new(most).into(), streams: Semaphore::new(most / 2).into() }
    }

    pub async fn for_connection(&self) -> Option<OwnedSemaphorePermit> {
        self.connections.clone().acquire_owned().await.ok()
    }

    /// Each stream of HTTP/2 may need a connection of its own to the service.
    pub async fn for_request(&self, version: Version) -> Option<OwnedSemaphorePermit> {
        match version {
            Version::HTTP_2 => self.streams.clone().acquire_owned().await.ok(),
            _ => None,
        }
    }
}

/// The seat is free again when the body has gone.
pub fn keep(seat: Option<OwnedSemaphorePermit>, response: Response<Stream>) -> Response<Stream> {
    let Some(seat) = seat else { return response };
    // Of the adapters that can hold a value, this one leaves the body's length known.
    let holding = move |error| {
        let _ = &seat;
        error
    };
    response.map(|body| body.map_err(holding).boxed_unsync())
}
