//! Takes the files that a program left, from its init.

use crate::link::Link;
use abacist_lockdown::{
    collect::{CHUNK_BYTES, MOST_FILES},
    plan::{Order, Report},
};
use std::io;

#[derive(Default)]
pub struct Collected {
    /// Each name is a relative path, with no part that is hidden or leads upwards.
    pub files: Vec<(String, Vec<u8>)>,
    /// How many were too many, too large, or oddly named.
    pub left_out: u64,
}

impl Collected {
    pub fn add(&mut self, name: String, content: Vec<u8>) {
        let is_plain = |part: &str| {
            !part.is_empty() && !part.starts_with('.') && !part.contains(char::is_control)
        };
        if name.split('/').all(is_plain) {
            self.files.push((name, content));
        } else {
            self.left_out += 1;
        }
    }
}

pub(crate) async fn collect(status: &Link, most_bytes: u64) -> io::Result<Collected> {
    status.send(&Order::Collect(most_bytes), &[]).await?;
    let (mut collected, mut bytes_left, mut chunk) =
        (Collected::default(), most_bytes, vec![0; CHUNK_BYTES]);
    for _ in 0..=MOST_FILES {
        let (name, length) = match status.receive().await?.0 {
            Report::File(name, length) if length <= bytes_left => (name, length),
            Report::Collected(left_out) => {
                return Ok(Collected {
                    left_out: collected.left_out.saturating_add(left_out),
                    ..collected
                });
            }
            _ => break,
        };
        bytes_left -= length;
        let mut content = Vec::with_capacity(length as usize);
        while content.len() < length as usize {
            let arrived = status.receive_bytes(&mut chunk).await?;
            content.extend(&chunk[..arrived]);
        }
        collected.add(name, content);
    }
    Err(io::ErrorKind::InvalidData.into())
}
