//! Tables and files that earlier programs made. Their types are known, so nothing is guessed.

use super::{Dataset, READER_VERSION, Source};
use crate::{cache::DataCache, convert::convert};
use abacist_formats::{
    cell::TEXT_MARK,
    context::{CancelToken, DecodeContext},
    grid::{Grid, Layout},
    names::distinct,
    options::{ColumnType, DecimalMark, ReadOptions},
};
use abacist_types::{
    Artifact, Attachment, Context,
    ErrorKind::{Storage, Usage},
    Result, Value, content_hash,
};
use serde_json::Value as Json;
use std::fs;

impl Dataset {
    /// Adds a table that a program made. `csv` has a header, and `types` has each column's type, of
    /// which an unknown one is taken as text.
    pub fn add_program_table(
        &mut self,
        cache: &DataCache,
        name: &str,
        types: &[String],
        csv: &[u8],
    ) -> Result<()> {
        let sha256 = content_hash(csv);
        let key = content_hash(format!("{:?}", (READER_VERSION, &sha256, types)));
        let mut table = cache.entry(&key, |folder| {
            let scratch =
                tempfile::tempdir_in(folder).context(Storage, "cannot write to the cache")?;
            let work = DecodeContext { folder: scratch.path(), cancel: &CancelToken::default() };
            let grid = Grid::write(work, Layout::Records, |add| {
                let mut rows = csv::ReaderBuilder::new().has_headers(false).from_reader(csv);
                rows.deserialize().try_for_each(|row| {
                    add(&row.context(Usage, "it is not CSV").map(|row: Vec<String>| row)?)
                })
            })?;
            let options = ReadOptions {
                header_row: Some(1),
                decimal: Some(DecimalMark::Point),
                keeps_rows: true,
                ..ReadOptions::default()
            };
            let declared = types
                .iter()
                .map(|kind| Some(kind.parse().unwrap_or(ColumnType::Text).into()))
                .collect();
            let (grid, today) = (Grid { declared, ..grid }, jiff::Zoned::now().date());
            let converted = convert(&grid, &options, today, None, &folder.join("0"))?;
            converted.map(|converted| converted.table).ok_or(Usage.error("it has no columns"))
        })?;
        self.free_up_name(name);
        table.name = name.into();
        let (origin, format) = (format!("the result {name}"), "a program's table".into());
        let bytes = csv.len() as u64;
        self.sources.push(Source {
            origin,
            name: name.into(),
            sha256,
            format,
            tables: vec![table],
            bytes,
            key,
            ..Source::default()
        });
        Ok(())
    }

    /// Adds a table that is a program's value.
    pub fn add_value(&mut self, cache: &DataCache, name: &str, table: &Value) -> Result<()> {
        let items = |list| Json::as_array(list).into_iter().flatten();
        let plain = |cell: &Json| match cell {
            Json::Null => String::new(),
            Json::String(text) => text.clone(),
            other => other.to_string(),
        };
        let (columns, rows) = (|| items(&table.json()["columns"]), || items(&table.json()["rows"]));
        let kind = |(index, column): (usize, &Json)| match plain(&column["type"]) {
            kind if kind == "date" && rows().any(|row| plain(&row[index]).contains('T')) => {
                "datetime".into()
            }
            kind => kind,
        };
        let (mut csv, error_context) =
            (csv::Writer::from_writer(Vec::new()), "cannot write a table");
        csv.write_record(columns().map(|column| plain(&column["name"])))
            .context(Storage, error_context)?;
        // The mark keeps an empty text from being taken for null.
        let marked = |cell: &Json| match cell {
            Json::String(text) => format!("{TEXT_MARK}{text}"),
            other => plain(other),
        };
        rows()
            .try_for_each(|row| csv.write_record(items(row).map(marked)))
            .context(Storage, error_context)?;
        csv.flush().context(Storage, error_context)?;
        self.add_program_table(
            cache,
            name,
            &columns().enumerate().map(kind).collect::<Vec<_>>(),
            csv.get_ref(),
        )
    }

    /// Renames any existing table that has this name, to make room for a new one.
    fn free_up_name(&mut self, name: &str) {
        for table in self.sources.iter_mut().flat_map(|source| &mut source.tables) {
            if table.name.eq_ignore_ascii_case(name) {
                table.name = distinct(&format!("{name}_original"), &mut self.names);
            }
        }
    }
}

impl DataCache {
    /// Caches these files, and returns attachments with which a program finds them in its working
    /// directory, and can change them.
    pub fn attach_artifacts(&self, files: &[Artifact]) -> Result<Vec<Attachment>> {
        let key = content_hash(files.iter().map(|file| &*file.sha256).collect::<String>());
        self.entry(&key, |folder| {
            let write = |(index, file): (usize, &Artifact)| {
                fs::write(folder.join(index.to_string()), file.content())
            };
            files
                .iter()
                .enumerate()
                .try_for_each(write)
                .context(Storage, "cannot write to the cache")
        })?;
        let attachment = |(index, file): (usize, &Artifact)| Attachment {
            path: format!("work/{}", file.name),
            content: key.clone(),
            part: index.to_string(),
            is_writable: true,
        };
        Ok(files.iter().enumerate().map(attachment).collect())
    }
}
