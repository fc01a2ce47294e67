//! Bounds the open connections, in number and in how long each may keep the server waiting.
//!
//! When they are at their limit, the one that has waited longest for its client makes room for a new
//! one. A connection whose request is being worked on is never closed.

use crate::{fault::Fault, locked};
use std::{
    collections::HashMap,
    io::{self, IoSlice},
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Poll, ready},
    time::Duration,
};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf},
    net::TcpStream,
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, Sleep, sleep, sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;

/// A connection that has waited for less than this is not closed: its request may be on its way.
const GRACE: Duration = Duration::from_millis(100);
const MOST_BEING_REFUSED: usize = 16;
const TIME_TO_REFUSE: Duration = Duration::from_millis(250);

/// What one connection is doing.
pub(crate) struct Activity {
    state: Mutex<State>,
    pub evicted: CancellationToken,
}

struct State {
    has_a_request: bool,
    awaits_a_body: bool,
    /// Whether the client has stopped reading what we send.
    is_blocked: bool,
    changed_at: Instant,
}

impl Activity {
    fn new() -> Self {
        let state = State {
            has_a_request: false,
            awaits_a_body: false,
            is_blocked: false,
            changed_at: Instant::now(),
        };
        Self { state: Mutex::new(state), evicted: CancellationToken::new() }
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = locked(&self.state);
        change(&mut state);
        state.changed_at = Instant::now();
    }

    pub fn set_awaits_a_body(&self, awaits: bool) {
        self.change(|state| state.awaits_a_body = awaits);
    }

    /// `None` while the server is working for it.
    fn waiting_since(&self) -> Option<Instant> {
        let state = locked(&self.state);
        let is_waiting = !state.has_a_request || state.awaits_a_body || state.is_blocked;
        is_waiting.then_some(state.changed_at)
    }
}

/// Lives from a request's head to the end of its response.
pub(crate) struct InRequest(Arc<Activity>);

impl InRequest {
    pub fn begin(activity: &Arc<Activity>) -> Self {
        activity.change(|state| state.has_a_request = true);
        Self(activity.clone())
    }
}

impl Drop for InRequest {
    fn drop(&mut self) {
        self.0.change(|state| state.has_a_request = false);
    }
}

type Open = Arc<Mutex<HashMap<u64, Arc<Activity>>>>;

pub(crate) struct Connections {
    most: usize,
    patience: Duration,
    open: Open,
    next_id: u64,
    slots: Arc<Semaphore>,
    refusals: Arc<Semaphore>,
}

impl Connections {
    /// `patience` is how long a client may leave a response unread.
    pub fn new(most: usize, patience: Duration) -> Self {
        Self {
            most,
            patience,
            open: Open::default(),
            next_id: 0,
            slots: Arc::new(Semaphore::new(most)),
            refusals: Arc::new(Semaphore::new(MOST_BEING_REFUSED)),
        }
    }

    /// `None` if there is no room, which the client is then told.
    pub async fn admit(&mut self, stream: TcpStream) -> Option<Connection> {
        let Some(slot) = self.make_room().await else {
            self.refuse(stream).await;
            return None;
        };
        let activity = Arc::new(Activity::new());
        self.next_id += 1;
        locked(&self.open).insert(self.next_id, activity.clone());
        Some(Connection {
            stream,
            activity,
            patience: self.patience,
            stall: None,
            id: self.next_id,
            open: self.open.clone(),
            _slot: slot,
        })
    }

    async fn make_room(&self) -> Option<OwnedSemaphorePermit> {
        let give_up_at = Instant::now() + GRACE * 10;
        while Instant::now() < give_up_at {
            if let Ok(slot) = self.slots.clone().try_acquire_owned() {
                return Some(slot);
            }
            let (since, longest_waiting) = (locked(&self.open).values())
                .filter_map(|activity| Some((activity.waiting_since()?, activity)))
                .min_by_key(|&(since, _)| since)
                .map(|(since, activity)| (since, activity.clone()))?;
            if since.elapsed() >= GRACE {
                longest_waiting.evicted.cancel();
                return self.slots.clone().acquire_owned().await.ok();
            }
            tokio::select! {
                slot = self.slots.clone().acquire_owned() => return slot.ok(),
                () = sleep_until(since + GRACE) => {}
            }
        }
        None
    }

    async fn refuse(&self, mut stream: TcpStream) {
        let fault =
            Fault::busy(format!("all {} of the server's connections are in use", self.most));
        let body = crate::to_json(&fault).unwrap_or_default();
        let response = format!(
            "HTTP/1.1 429 Too Many Requests\r\ncontent-type: application/json\r\n\
            content-length: {}\r\nretry-after: 1\r\nconnection: close\r\n\r\n{body}",
            body.len()
        );
        let turn = self.refusals.clone().acquire_owned().await;
        tokio::spawn(timeout(TIME_TO_REFUSE, async move {
            let _turn = turn;
            stream.write_all(response.as_bytes()).await?;
            stream.shutdown().await?;
            // To close with the request unread would reset the connection, and lose the response.
            tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
        }));
    }
}

/// A client's socket. A write fails once the client has read nothing for too long.
pub(crate) struct Connection {
    stream: TcpStream,
    pub activity: Arc<Activity>,
    patience: Duration,
    /// It runs while a write is blocked.
    stall: Option<Pin<Box<Sleep>>>,
    id: u64,
    open: Open,
    _slot: OwnedSemaphorePermit,
}

impl Drop for Connection {
    fn drop(&mut self) {
        locked(&self.open).remove(&self.id);
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let Self { stream, activity, patience, stall, .. } = self.get_mut();
        if let Poll::Ready(written) = Pin::new(stream).poll_write_vectored(context, slices) {
            *stall = None;
            activity.change(|state| state.is_blocked = false);
            return Poll::Ready(written);
        }
        let stall = stall.get_or_insert_with(|| {
            activity.change(|state| state.is_blocked = true);
            Box::pin(sleep(*patience))
        });
        ready!(stall.as_mut().poll(context));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
