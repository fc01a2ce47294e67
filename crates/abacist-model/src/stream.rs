//! Splits a response into JSON events, whichever way the server frames them.

use eventsource_stream::Eventsource;
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use reqwest::{Response, header::CONTENT_TYPE};
use serde_json::Value as Json;
use std::io;
use tokio_util::{
    bytes::{Buf, BytesMut},
    codec::{Decoder, FramedRead},
    io::StreamReader,
};

/// Far more than any reply's tokens take, with their framing.
const LONGEST_RESPONSE: usize = 64 << 20;

pub(crate) enum Piece {
    Event(Json),
    /// OpenAI's `[DONE]`.
    End,
}

/// An error of kind `InvalidData` is a response that no retry would mend.
pub(crate) fn pieces(response: Response) -> BoxStream<'static, io::Result<Piece>> {
    let content_type = response.headers().get(CONTENT_TYPE).map(|value| value.as_bytes());
    let is_event_stream = content_type.is_some_and(|value| value.starts_with(b"text/event-stream"));
    let mut length = 0;
    let bytes = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(io::Error::other)?;
        length += chunk.len();
        if length > LONGEST_RESPONSE { Err(invalid("it does not end")) } else { Ok(chunk) }
    });
    if !is_event_stream {
        return FramedRead::new(StreamReader::new(bytes), JsonValues).map_ok(Piece::Event).boxed();
    }
    (bytes.eventsource())
        .map(|event| match event {
            Ok(event) if event.data.trim() == "[DONE]" => Ok(Piece::End),
            Ok(event) if event.data.trim().is_empty() => Ok(Piece::Event(Json::Null)),
            Ok(event) => serde_json::from_str(&event.data).map(Piece::Event).map_err(invalid),
            Err(eventsource_stream::EventStreamError::Transport(error)) => Err(error),
            Err(error) => Err(invalid(error)),
        })
        .boxed()
}

fn invalid(why: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why.to_string())
}

/// One JSON document, or one after another.
struct JsonValues;

impl Decoder for JsonValues {
    type Item = Json;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Json>> {
        let mut values = serde_json::Deserializer::from_slice(buffer).into_iter();
        let value = match values.next().transpose() {
            Err(error) if error.is_eof() => return Ok(None),
            value => value.map_err(invalid)?,
        };
        buffer.advance(values.byte_offset());
        Ok(value)
    }
}
