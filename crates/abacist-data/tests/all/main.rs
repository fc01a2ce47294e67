//! Files as people save them, read into clean tables.

#![cfg(test)]

mod encodings;
mod folders;
mod formats;
mod headers;
mod layout;
mod limits;
mod profile;
mod properties;
mod spelling;
mod totals;
mod typed;
mod workbooks;

use abacist_data::{CancelToken, DataCache, Dataset, ReadContext, ReadOptions, Table};
use abacist_types::{DATA_FOLDER, Error};
use std::fs;

struct Read {
    dataset: Dataset,
    folder: tempfile::TempDir,
}

/// Formulas and documents are read in a sandbox, so the command line's tests have those.
fn context(cancel: &CancelToken) -> ReadContext<'_> {
    let calculator = &|_| panic!("no formula is to be calculated");
    let extractor = &|_: &str, _| panic!("no document is to be read");
    ReadContext { cancel, calculator, extractor, today: jiff::civil::date(2026, 6, 15) }
}

/// `flags` are as on the command line, without the dashes: `decimal=comma`.
fn read(name: &str, content: impl AsRef<[u8]>, flags: &[&str]) -> Result<Read, Error> {
    let (folder, mut options, mut dataset) =
        (tempfile::tempdir().unwrap(), ReadOptions::default(), Dataset::default());
    for (flag, text) in flags.iter().map(|flag| flag.split_once('=').unwrap()) {
        options.set(flag, text).unwrap();
    }
    let path = folder.path().join(name);
    fs::write(&path, content).unwrap();
    dataset.add(
        &DataCache::new(folder.path()),
        &path,
        name,
        None,
        &options,
        context(&CancelToken::default()),
    )?;
    dataset.refuse_unused(&options).map(|()| Read { dataset, folder })
}

impl Read {
    fn table(&self) -> &Table {
        self.dataset.tables().next().unwrap()
    }

    fn file(&self, path: &str) -> Vec<u8> {
        let attachment =
            self.dataset.attachments("").into_iter().find(|one| one.path == path).unwrap();
        fs::read(
            self.folder.path().join(DATA_FOLDER).join(attachment.content).join(attachment.part),
        )
        .unwrap()
    }

    fn text(&self, path: &str) -> String {
        String::from_utf8(self.file(path)).unwrap()
    }

    fn csv(&self) -> String {
        self.text(&format!("{}.csv", self.table().name))
    }

    /// Each table's name and rows.
    fn all(&self) -> String {
        let one =
            |Table { name, .. }: &Table| format!("{name}: {}", self.text(&format!("{name}.csv")));
        self.dataset.tables().map(one).collect()
    }

    fn types(&self) -> String {
        self.table().columns.iter().map(|column| &*column.kind).collect::<Vec<_>>().join(" ")
    }
}

/// It reads as `clean`, with a note that has these words, or with none.
#[track_caller]
fn assert_reads(
    name: &str,
    content: impl AsRef<[u8]>,
    flags: &[&str],
    clean: &str,
    words: &str,
) -> Read {
    let shown = String::from_utf8_lossy(content.as_ref()).chars().take(200).collect::<String>();
    let read = read(name, content, flags).unwrap_or_else(|error| panic!("{shown:?}: {error}"));
    let notes = read.table().notes.join("\n");
    assert_eq!(read.csv(), clean, "{shown:?}: {notes}");
    assert!(notes.contains(words) && notes.is_empty() == words.is_empty(), "{shown:?}: {notes:?}");
    read
}

#[track_caller]
fn assert_refused(name: &str, content: impl AsRef<[u8]>, flags: &[&str], words: &str) {
    let error =
        read(name, content, flags).err().unwrap_or_else(|| panic!("it is read, with no {words:?}"));
    let said = format!("{error}; {}", error.hint.as_deref().unwrap_or_default());
    assert!(said.starts_with(name) && said.contains(words) || said.starts_with(words), "{said}");
}
