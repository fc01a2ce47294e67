//! Undoes compression and encoding, within limits.

use crate::{LARGEST_FILE, text::encoding_of, work::Work};
use abacist_types::{
    Context,
    ErrorKind::{Storage, Usage},
    Result, size_text,
};
use encoding_rs::{DecoderResult, Encoding, UTF_8, WINDOWS_1252};
use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
};

/// Real data shrinks less than this. A small file may shrink more.
const MOST_EXPANSION: u64 = 200;
const SMALL: u64 = 32 << 20;
const CHUNK: usize = 1 << 20;

/// The most that a file of this size may expand to.
pub(super) fn allowance(packed: u64, largest: u64) -> u64 {
    (packed * MOST_EXPANSION).clamp(SMALL, largest)
}

pub(super) fn bomb(largest: u64) -> abacist_types::Error {
    Usage
        .error(format!(
            "it expands too far: the limit is {MOST_EXPANSION} times its size, and {}",
            size_text(largest)
        ))
        .or_hint("if it is real data, unpack it or save it as CSV first")
}

pub(super) fn gunzip(path: &Path, work: Work) -> Result<PathBuf> {
    let (mut packed, inner) = (
        flate2::read::MultiGzDecoder::new(File::open(path).context(Usage, "cannot read it")?),
        work.folder.join("unpacked"),
    );
    let mut file = File::create(&inner).context(Storage, "cannot write to the cache")?;
    let mut unpacked = 0;
    loop {
        work.halt.check()?;
        let more = io::copy(&mut (&mut packed).take(CHUNK as u64), &mut file)
            .context(Usage, "cannot unpack it")?;
        unpacked += more;
        // By what has been read so far, so that a bomb is refused at its start.
        let read = io::Seek::stream_position(packed.get_mut()).context(Usage, "cannot read it")?;
        if unpacked > allowance(read, LARGEST_FILE) {
            return Err(bomb(LARGEST_FILE));
        } else if more == 0 {
            return Ok(inner);
        }
    }
}

pub(super) struct Text {
    /// In UTF-8, with no byte order mark, and `\n` for line ends.
    pub path: PathBuf,
    pub encoding: &'static str,
}

/// `None` if it is not text in one encoding.
pub(super) fn as_utf8(path: &Path, start: &[u8], work: Work) -> Result<Option<Text>> {
    let (guess, mark) = encoding_of(start);
    let (mut is_clean, mut is_ascii) = (guess == UTF_8 && mark == 0, true);
    let mut check = |text: &str| {
        is_clean &= memchr::memchr2(b'\r', 0x1a, text.as_bytes()).is_none();
        is_ascii = is_ascii && text.is_ascii();
        Ok(())
    };
    let encoding = match decode(path, guess, &mut check).context(Usage, "cannot read it")? {
        true if is_clean => return Ok(Some(Text { path: path.into(), encoding: guess.name() })),
        true => guess,
        // Its first letter that is not ASCII came after the sample.
        false if guess == UTF_8 && is_ascii && mark == 0 => WINDOWS_1252,
        false => return Ok(None),
    };
    let clean = work.folder.join("text");
    let (mut file, mut follows_a_return) =
        (File::create(&clean).context(Storage, "cannot write to the cache")?, false);
    let mut write = |text: &str| {
        let rest = text.strip_prefix('\n').filter(|_| follows_a_return).unwrap_or(text);
        follows_a_return = text.ends_with('\r');
        // Some DOS tools end a file with Ctrl-Z.
        file.write_all(
            rest.trim_end_matches('\x1a').replace("\r\n", "\n").replace('\r', "\n").as_bytes(),
        )
    };
    let is_text =
        decode(path, encoding, &mut write).context(Storage, "cannot write to the cache")?;
    Ok(is_text.then(|| Text { path: clean, encoding: encoding.name() }))
}

/// Gives `take` the file's text, piece by piece. Returns whether all of it is text.
fn decode(
    path: &Path,
    encoding: &'static Encoding,
    take: &mut dyn FnMut(&str) -> io::Result<()>,
) -> io::Result<bool> {
    let mut file = BufReader::with_capacity(CHUNK, File::open(path)?);
    let (mut decoder, mut text) =
        (encoding.new_decoder_with_bom_removal(), String::with_capacity(CHUNK * 3 + 16));
    loop {
        let bytes = file.fill_buf()?;
        let is_last = bytes.is_empty();
        text.clear();
        let (outcome, read) =
            decoder.decode_to_string_without_replacement(bytes, &mut text, is_last);
        if memchr::memchr(0, text.as_bytes()).is_some() {
            return Ok(false);
        }
        take(&text)?;
        match outcome {
            DecoderResult::Malformed(..) => return Ok(false),
            _ if is_last => return Ok(true),
            _ => file.consume(read),
        }
    }
}
