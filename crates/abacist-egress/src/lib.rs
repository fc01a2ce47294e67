//! The proxy that carries out network grants and holds secrets.
//!
//! A sandbox has no route. Its programs speak HTTP to a listener on their own loopback, whose
//! connections [`Proxy::serve`] takes. It ends their TLS too, so that it sees each method and each header.
//!
//! Internal to abacist: only what the `abacist` crate re-exports is stable.

mod authority;
mod connection;
mod forward;
mod replay;
mod rules;
mod secret;

pub use authority::Authority;
pub use rules::Rule;
pub use secret::Secret;

use abacist_types::{Delivery, HttpRequest, size_text};
use futures::{Stream, StreamExt};
use std::{
    collections::HashMap,
    net::IpAddr,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
    },
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::{mpsc, oneshot},
};

const MOST_CONNECTIONS: usize = 64;
const MOST_REQUESTS: u32 = 2000;

/// What one program may reach.
#[derive(Clone)]
pub struct Permit {
    pub rules: Vec<Rule>,
    pub secrets: Vec<Secret>,
    /// Of all bodies, both ways.
    pub most_bytes: u64,
    /// Certificates to trust beside the system's, as PEM.
    pub more_roots: Vec<u8>,
}

/// A write that a program sends.
#[derive(Clone)]
pub struct Outgoing {
    /// As a person is shown it.
    pub what: String,
    /// The hash by which it is known when the program runs again, if it has one.
    pub digest: Option<String>,
}

pub enum Verdict {
    Send,
    /// It was sent before, and got this reply.
    Replay(Vec<u8>),
    Refuse(String),
}

pub enum Notice {
    /// A request would change something, and waits for the verdict.
    Write {
        write: Outgoing,
        verdict: oneshot::Sender<Verdict>,
    },
    /// What became of a write that was let through, with its reply if that can be replayed.
    Sent {
        write: Outgoing,
        delivery: Delivery,
        reply: Option<Vec<u8>>,
    },
    /// The rules refuse a request, for this reason.
    Refused(String),
    /// The program has met a limit of the proxy's.
    Exceeded(String),
    Ended(HttpRequest),
}

/// For one program.
pub struct Proxy {
    permit: Permit,
    authority: Arc<Authority>,
    notices: mpsc::UnboundedSender<Notice>,
    client: OnceLock<Result<reqwest::Client, String>>,
    /// Each name is resolved once, so the addresses that are used are those that were checked.
    pinned: Arc<Mutex<HashMap<String, Vec<IpAddr>>>>,
    bytes: AtomicU64,
    requests: AtomicU32,
}

impl Proxy {
    pub fn new(
        permit: Permit,
        authority: Arc<Authority>,
    ) -> (Arc<Self>, mpsc::UnboundedReceiver<Notice>) {
        let (notices, received) = mpsc::unbounded_channel();
        let proxy = Self {
            permit,
            authority,
            notices,
            client: OnceLock::new(),
            pinned: Arc::default(),
            bytes: AtomicU64::new(0),
            requests: AtomicU32::new(0),
        };
        (Arc::new(proxy), received)
    }

    /// It never returns. Once it is dropped, every request has had its notice.
    pub async fn serve(
        self: &Arc<Self>,
        connections: impl Stream<Item: AsyncRead + AsyncWrite + Send + Unpin + 'static>,
    ) {
        let serve = |stream| connection::serve(self.clone(), stream);
        connections.for_each_concurrent(MOST_CONNECTIONS, serve).await;
    }

    fn tell(&self, notice: Notice) {
        // Nobody listens once the run has been given up.
        let _ = self.notices.send(notice);
    }

    fn count_request(&self) -> Result<(), String> {
        let earlier = self.requests.fetch_add(1, Relaxed);
        let why = || format!("the program went over its limit of {MOST_REQUESTS} requests");
        if earlier == MOST_REQUESTS {
            self.tell(Notice::Exceeded(why()));
        }
        if earlier < MOST_REQUESTS { Ok(()) } else { Err(why()) }
    }

    fn count_bytes(&self, more: u64) -> Result<(), String> {
        let most = self.permit.most_bytes;
        if self.bytes.fetch_add(more, Relaxed) + more <= most {
            return Ok(());
        }
        let why = format!("the program went over its max_transfer of {}", size_text(most));
        self.tell(Notice::Exceeded(why.clone()));
        Err(why)
    }
}
