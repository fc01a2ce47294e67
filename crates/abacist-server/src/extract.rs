//! Reads the parts of a request. Each refusal is a [`Fault`] that names the field.

use crate::{
    access::Token,
    app::App,
    fault::{Fault, Outcome},
    locked,
};
use abacist_types::size_text;
use axum::{
    body::Bytes,
    extract::{FromRequest, FromRequestParts, Path, Query, Request},
    http::{HeaderMap, header, request::Parts},
};
use futures::{Stream, StreamExt};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value as Json};
use std::{
    fmt::Display,
    sync::{Arc, Mutex},
};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A JSON object, whatever the content type says: Piston's client sends none.
pub(crate) struct Body<T>(pub T);
pub(crate) struct InPath<T>(pub T);
pub(crate) struct InQuery<T>(pub T);

/// One request's part of its token's room for bodies. They arrive before any other limit is known.
#[derive(Clone)]
pub(crate) struct Room(Arc<Semaphore>, Arc<Mutex<Option<OwnedSemaphorePermit>>>);

impl Room {
    pub fn of(token: &Token) -> Self {
        Self(token.room.clone(), Arc::default())
    }

    fn take(&self, bytes: usize) -> Outcome<()> {
        let full = |_| Fault::busy("this token has too many large bodies under way".into());
        let more = self.0.clone().try_acquire_many_owned(bytes as u32).map_err(full)?;
        match &mut *locked(&self.1) {
            Some(taken) => taken.merge(more),
            none => *none = Some(more),
        }
        Ok(())
    }
}

pub(crate) fn too_large(what: &str, most: u64) -> Fault {
    Fault::too_large(format!("{what} is too large: the limit is {}", size_text(most)))
}

pub(crate) fn declared_length(headers: &HeaderMap) -> u64 {
    let length =
        headers.get(header::CONTENT_LENGTH).and_then(|text| text.to_str().ok()?.parse().ok());
    length.unwrap_or(0)
}

pub(crate) async fn next_chunk(
    body: &mut (impl Stream<Item = Result<Bytes, impl Display>> + Unpin),
) -> Outcome<Option<Bytes>> {
    let chunk = body.next().await;
    chunk.transpose().map_err(|error| Fault::usage(format!("the body cannot be read: {error}")))
}

pub(crate) fn parse<T: DeserializeOwned>(json: Json) -> Result<T, String> {
    serde_path_to_error::deserialize(json).map_err(|error| match error.path().iter().next() {
        Some(_) => format!("{}: {}", error.path(), error.inner()),
        None => error.inner().to_string(),
    })
}

impl<T: DeserializeOwned> FromRequest<Arc<App>> for Body<T> {
    type Rejection = Fault;

    async fn from_request(request: Request, app: &Arc<App>) -> Outcome<Self> {
        let most = app.settings().max_body;
        let refusal = || {
            too_large("the body", most)
                .hint("upload data to /v1/files, or raise the server's max_body")
        };
        if declared_length(request.headers()) > most {
            return Err(refusal());
        }
        let room = request.extensions().get::<Room>().cloned();
        let (mut chunks, mut bytes) = (request.into_body().into_data_stream(), Vec::new());
        while let Some(chunk) = next_chunk(&mut chunks).await? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() as u64 > most {
                return Err(refusal());
            }
            room.iter().try_for_each(|room| room.take(chunk.len()))?;
        }
        // Windows PowerShell writes a file with a byte order mark.
        let text = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes);
        let object: Map<_, _> = serde_json::from_slice(text)
            .map_err(|error| Fault::usage(format!("the body must be a JSON object: {error}")))?;
        parse(object.into()).map(Self).map_err(Fault::usage)
    }
}

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for InPath<T> {
    type Rejection = Fault;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Outcome<Self> {
        let path = Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0)).map_err(|refusal| Fault::usage(refusal.body_text()))
    }
}

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for InQuery<T> {
    type Rejection = Fault;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Outcome<Self> {
        let query = Query::try_from_uri(&parts.uri);
        query.map(|query| Self(query.0)).map_err(|refusal| Fault::usage(refusal.body_text()))
    }
}
