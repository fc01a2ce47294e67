//! Reads the rest of a body that was refused. Else the connection would be reset under a client that
//! is still sending, which would lose the refusal, or its next request.

use axum::{
    body::{Body, Bytes, HttpBody},
    extract::Request,
    http::header,
};
use futures::StreamExt;
use hyper::body::{Frame, SizeHint};
use std::{
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

const TIME_TO_LINGER: Duration = Duration::from_secs(5);

struct Lingering(Body);

pub(crate) fn lingering(request: Request) -> Request {
    // A client that has asked first is not to be told to send.
    if request.body().is_end_stream() || request.headers().contains_key(header::EXPECT) {
        return request;
    }
    request.map(|body| Body::new(Lingering(body)))
}

impl HttpBody for Lingering {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let frame = ready!(Pin::new(&mut self.0).poll_frame(context));
        if !matches!(frame, Some(Ok(_))) {
            self.0 = Body::empty();
        }
        Poll::Ready(frame)
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}

impl Drop for Lingering {
    fn drop(&mut self) {
        if !self.0.is_end_stream() {
            let mut rest = std::mem::take(&mut self.0).into_data_stream();
            let discard = async move { while let Some(Ok(_)) = rest.next().await {} };
            tokio::spawn(async { tokio::time::timeout(TIME_TO_LINGER, discard).await });
        }
    }
}
