//! Reads users' files as people really save them.

use abacist_types::{Context, ErrorKind::Usage, Result, size_text};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

fn name(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
}

/// The bytes of a file, or of standard input for `-`. Reading stops as soon as `limit` is passed.
pub fn read_bytes(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let read = || -> io::Result<Vec<u8>> {
        let source: Box<dyn Read> = if path == Path::new("-") {
            Box::new(io::stdin())
        } else {
            Box::new(File::open(path)?)
        };
        let mut bytes = Vec::new();
        source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    let bytes = read().context(Usage, format_args!("cannot read {}", name(path)))?;
    refuse_over(&name(path), bytes.len(), limit)?;
    Ok(bytes)
}

pub fn read_text(path: &Path, limit: usize) -> Result<String> {
    decode(&read_bytes(path, limit)?).ok_or_else(|| {
        Usage
            .error(format!("{} is not text in one encoding", name(path)))
            .or_hint("save it as UTF-8")
    })
}

pub fn refuse_over(what: &str, length: usize, limit: usize) -> Result<()> {
    if length > limit {
        return Err(
            Usage.error(format!("{what} is too long: the limit is {}", size_text(limit as u64)))
        );
    }
    Ok(())
}

/// UTF-8 or UTF-16, with or without a byte order mark, or else Windows-1252. Also the mark's length.
pub(crate) fn encoding_of(bytes: &[u8]) -> (&'static Encoding, usize) {
    let has_utf8 = || bytes.utf8_chunks().any(|chunk| !chunk.valid().is_ascii());
    Encoding::for_bom(bytes).unwrap_or_else(|| match bytes {
        [1..=255, 0, ..] => (UTF_16LE, 0),
        [0, 1..=255, ..] => (UTF_16BE, 0),
        _ if str::from_utf8(bytes).is_ok() || has_utf8() => (UTF_8, 0),
        _ => (WINDOWS_1252, 0),
    })
}

fn decode(bytes: &[u8]) -> Option<String> {
    let (encoding, mark) = encoding_of(bytes);
    let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..])?;
    // Some DOS tools end a file with Ctrl-Z.
    (!text.contains('\0')).then(|| text.trim_end_matches('\x1a').into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_encodings_read_alike() {
        let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
        for bytes in [
            "café €5".into(),
            "\u{feff}café €5".into(),
            utf16("\u{feff}café €5"),
            utf16("café €5"),
            b"caf\xe9 \x805".to_vec(),
        ] {
            assert_eq!(decode(&bytes).as_deref(), Some("café €5"), "{bytes:?}");
        }
    }

    #[test]
    fn binary_and_mixed_files_are_refused() {
        assert_eq!(decode(b"PK\x03\x04\x14\0\0\0"), None);
        assert_eq!(decode(b"caf\xc3\xa9 and caf\xe9"), None);
    }
}
