//! A model server on loopback that gives whatever reply it was last handed.

use crate::Result;
use serde_json::json;
use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    path::Path,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

pub const MODEL: &str = "openai/scripted";

#[derive(Clone, Default)]
pub struct Scripted(Arc<Mutex<(String, Duration)>>);

impl Scripted {
    /// Starts the server, and names it in the config in `home`.
    pub fn start(home: &Path) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let config =
            format!("[models.{MODEL:?}]\nbase_url = \"http://{}\"", listener.local_addr()?);
        std::fs::write(home.join("config.toml"), config)?;
        let server = Self::default();
        let serving = server.clone();
        std::thread::spawn(move || {
            listener.incoming().try_for_each(|stream| serving.answer(stream?))
        });
        Ok(server)
    }

    pub fn reply_with(&self, text: &str, delay: Duration) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = (text.into(), delay);
    }

    fn answer(&self, mut stream: TcpStream) -> io::Result<()> {
        let mut request = BufReader::new(&stream);
        let mut length = 0;
        for line in
            request.by_ref().lines().map_while(io::Result::ok).take_while(|line| !line.is_empty())
        {
            length = line
                .strip_prefix("content-length: ")
                .and_then(|text| text.parse().ok())
                .unwrap_or(length);
        }
        io::copy(&mut request.take(length), &mut io::sink())?;
        let (text, delay) = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        std::thread::sleep(delay);
        let event = json!({"choices": [{"delta": {"content": text}, "finish_reason": "stop"}]});
        let head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close";
        stream.write_all(format!("{head}\r\n\r\ndata: {event}\n\ndata: [DONE]\n\n").as_bytes())
    }
}
