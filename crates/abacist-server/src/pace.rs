//! Fails a request's body that pauses for too long, or only trickles in.

use crate::{connections::Activity, fault::Fault};
use axum::{
    body::{Body, Bytes, HttpBody},
    extract::Request,
    http::StatusCode,
};
use hyper::body::{Frame, SizeHint};
use std::{
    io,
    pin::Pin,
    sync::{Arc, OnceLock},
    task::{Context, Poll, ready},
    time::Duration,
};
use tokio::time::{Instant, Sleep, sleep};

const LEAST_BYTES_A_SECOND: f64 = 1024.;

/// It has a fault once the body has been too slow.
pub(crate) type Lateness = Arc<OnceLock<Fault>>;

struct Paced {
    body: Body,
    activity: Arc<Activity>,
    patience: Duration,
    /// How much longer the client may keep us waiting. What it sends earns some back.
    credit: Duration,
    /// Since when we have been waiting, and the timer for the rest of the credit.
    wait: Option<(Instant, Pin<Box<Sleep>>)>,
    lateness: Lateness,
}

pub(crate) fn paced(request: Request, patience: Duration) -> (Request, Lateness) {
    let lateness = Lateness::default();
    let Some(activity) = request.extensions().get::<Arc<Activity>>().cloned() else {
        return (request, lateness);
    };
    let request = request.map(|body| {
        let lateness = lateness.clone();
        Body::new(Paced { body, activity, patience, credit: patience, wait: None, lateness })
    });
    (request, lateness)
}

impl Paced {
    fn end_the_wait(&mut self) {
        if let Some((since, _)) = self.wait.take() {
            self.credit = self.credit.saturating_sub(since.elapsed());
            self.activity.set_awaits_a_body(false);
        }
    }
}

impl HttpBody for Paced {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let paced = self.get_mut();
        if let Poll::Ready(frame) = Pin::new(&mut paced.body).poll_frame(context) {
            paced.end_the_wait();
            if let Some(Ok(frame)) = &frame {
                let bytes = frame.data_ref().map_or(0, Bytes::len);
                let earned = Duration::from_secs_f64(bytes as f64 / LEAST_BYTES_A_SECOND);
                paced.credit = paced.patience.min(paced.credit + earned);
            }
            return Poll::Ready(frame);
        }
        let (_, timer) = paced.wait.get_or_insert_with(|| {
            paced.activity.set_awaits_a_body(true);
            (Instant::now(), Box::pin(sleep(paced.credit)))
        });
        ready!(timer.as_mut().poll(context));
        let why = format!("the body paused for {:?}, or came at under 1K a second", paced.patience);
        paced.lateness.get_or_init(|| Fault::new(StatusCode::REQUEST_TIMEOUT, "usage", why));
        Poll::Ready(Some(Err(axum::Error::new(io::Error::from(io::ErrorKind::TimedOut)))))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Drop for Paced {
    fn drop(&mut self) {
        self.end_the_wait();
    }
}
