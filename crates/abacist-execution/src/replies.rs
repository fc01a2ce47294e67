//! The replies that a program's writes have got, kept until all its writes are made.
//!
//! A program that was interrupted is finished by running it again. It then gets these in place of
//! sending the same writes twice. A reply can hold a session's cookie or a token, so they are files
//! that only this user can read, and no part of the record or of an export.

use abacist_config::Folders;
use std::{
    fs::{self, DirBuilder},
    io,
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
};

const DIGEST_BYTES: usize = 64;

/// The reply to one write, with the digest that identifies the write.
pub struct SavedReply {
    /// The SHA-256, in hex, of the request or the call.
    pub digest: String,
    pub reply: Vec<u8>,
}

/// The folder of one run's saved replies.
pub struct ReplyStore {
    folder: PathBuf,
}

impl ReplyStore {
    /// The replies to the writes that are journalled under the id `run`.
    pub fn of(folders: &Folders, run: &str) -> Self {
        Self { folder: folders.staged().join(run).with_extension("replies") }
    }

    /// Saves a reply. `number` is how many writes were answered before this one.
    pub fn keep(&self, number: usize, SavedReply { digest, reply }: &SavedReply) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        // A rename, so that a full disk or a kill leaves no reply that is cut short.
        let unfinished = self.folder.join("unfinished");
        fs::write(&unfinished, [digest.as_bytes(), reply].concat())?;
        fs::rename(unfinished, self.folder.join(number.to_string()))
    }

    /// The first `count` replies, or `None` if any of them was not saved.
    pub fn load(&self, count: usize) -> Option<Vec<SavedReply>> {
        let read = |number: usize| {
            let content = fs::read(self.folder.join(number.to_string())).ok()?;
            let (digest, reply) = content.split_at_checked(DIGEST_BYTES)?;
            Some(SavedReply { digest: String::from_utf8(digest.into()).ok()?, reply: reply.into() })
        };
        (0..count).map(read).collect()
    }

    pub fn discard(&self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}
