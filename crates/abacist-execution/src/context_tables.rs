//! Gives programs the tables that stand inside a question's context.

use crate::context::RunContext;
use abacist_data::{CancelToken, DataCache, Dataset, ReadContext, ReadOptions, Source, distinct};
use abacist_linking::text_tables::{FigureTable, TextTable, find_tables};
use abacist_types::{
    Context,
    ErrorKind::{Storage, Usage},
    Result,
};

/// What records and messages give as the origin of such a table.
pub const CONTEXT_ORIGIN: &str = "the context";
/// The format of a source that is a [`FigureTable`].
pub const FIGURES: &str = "a table of figures";

/// A list of records that is longer than this is left out of the prompt, and only described.
const MOST_LINES_SHOWN: usize = 30;

pub fn is_from_context(source: &Source) -> bool {
    source.origin == CONTEXT_ORIGIN
}

/// Adds the tables of `context` to `dataset`. Returns the context as a model should see it, with
/// each table under its name.
pub fn add_context_tables(cx: &RunContext, dataset: &mut Dataset, context: &str) -> Result<String> {
    let cache = DataCache::new(&cx.config.folders.cache);
    let (mut shown, mut position) = (String::new(), 0);
    for table in find_tables(context) {
        shown += &context[position..table.place.start];
        position = table.place.end;
        let as_written = &context[table.place.clone()];
        if let Some(figures) = FigureTable::of(&table) {
            let name = free_name(dataset, "figures");
            let (types, csv) = figures.to_csv();
            dataset.add_program_table(&cache, &name, &types, &csv)?;
            let source = dataset.sources.last_mut().expect("one has just been added");
            (source.origin, source.format) = (CONTEXT_ORIGIN.into(), FIGURES.into());
            shown += &figures.describe(&name);
            continue;
        }
        let name = free_name(dataset, "records");
        match add_records(&cache, dataset, &name, &table) {
            Ok(()) if table.rows.len() > MOST_LINES_SHOWN => {
                shown += &format!("(The table {name})")
            }
            Ok(()) => shown += &format!("Table {name}:\n{as_written}"),
            // What cannot be read as a table, such as one with ambiguous dates, stays as text.
            Err(error) if error.kind == Usage => shown += as_written,
            Err(error) => return Err(error),
        }
    }
    Ok(shown + &context[position..])
}

fn free_name(dataset: &Dataset, stem: &str) -> String {
    distinct(stem, &mut dataset.tables().map(|table| table.name.to_lowercase()).collect())
}

/// Reads a list of records as a CSV file would be read.
fn add_records(
    cache: &DataCache,
    dataset: &mut Dataset,
    name: &str,
    table: &TextTable,
) -> Result<()> {
    let folder = cache.temporary()?;
    let path = folder.path().join("records");
    std::fs::write(&path, table.to_csv()).context(Storage, "cannot write to the cache")?;
    let context = ReadContext {
        cancel: &CancelToken::default(),
        calculator: &|_| Err(Usage.error("a text has no formulas")),
        extractor: &|_, _| Err(Usage.error("a text is no document")),
        today: jiff::Zoned::now().date(),
    };
    dataset.add(cache, &path, "records.csv", Some(name), &ReadOptions::default(), context)?;
    let source = dataset.sources.last_mut().expect("one has just been added");
    // The program gets the table, and no file.
    (source.origin, source.file) = (CONTEXT_ORIGIN.into(), None);
    Ok(())
}
