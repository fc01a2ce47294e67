//! Reads the columns whose values matter, and adds what they show to the tables: their keys, and
//! the whole list of each column's texts.

use crate::{
    distinct::{self, DistinctValues},
    keys::{self, Candidate, Place},
    matching::{match_values, search_words},
};
use abacist_data::{DataCache, Source, Table, ValueMatch, by_relevance};
use abacist_database::Database;
use abacist_types::Result;
use indexmap::IndexSet;
use std::{
    collections::HashMap,
    path::Path,
    time::{Duration, Instant},
};

/// A column with more texts than this keeps only those that the question matches. Later checks go
/// through all that it keeps.
const MOST_VALUES_KEPT: usize = 20_000;
/// No further column of a database is read after this long. It may be someone's production server.
const TIME_FOR_A_DATABASE: Duration = Duration::from_secs(4);
/// Of a larger schema, only the tables that the question is likeliest to need are searched.
const MOST_TABLES: usize = 64;

/// The columns to read: first those that may be keys, and then texts that are not all known.
fn columns_to_read(tables: &[Table], candidates: &[Candidate], question: &str) -> Vec<Place> {
    let mut order = by_relevance(&Vec::from_iter(tables), question);
    order.truncate(MOST_TABLES);
    let mut places = IndexSet::new();
    for pair in candidates {
        if order.contains(&pair.child.0) && order.contains(&pair.parent.0) {
            places.extend([pair.child, pair.parent]);
        }
    }
    for &index in &order {
        for (at, column) in tables[index].columns.iter().enumerate() {
            // Whether a foreign key repeats says whether a join along it multiplies rows.
            let is_an_unread_key = column.references.is_some() && !column.is_unique;
            if column.is_text() && column.has_more_values || is_an_unread_key {
                places.insert((index, at));
            }
        }
    }
    places.into_iter().collect()
}

/// Adds the keys and the texts in `index` to the tables, and returns the values that the question
/// names.
fn apply(
    tables: &mut [Table],
    candidates: &[Candidate],
    index: HashMap<Place, DistinctValues>,
    question: &str,
) -> Vec<ValueMatch> {
    keys::accept(tables, candidates, &index);
    let mut too_long = Vec::new();
    for ((table, at), distinct) in index {
        let column = &mut tables[table].columns[at];
        column.is_unique |= !distinct.has_repeats && !distinct.values.is_empty();
        if column.is_text() && column.has_more_values {
            let listed = column.values.len();
            let mut values: IndexSet<_> = column.values.drain(..).collect();
            values.extend(distinct.values);
            (column.values, column.has_more_values) =
                (values.into_iter().collect(), distinct.is_partial);
            if column.values.len() > MOST_VALUES_KEPT {
                too_long.push((table, at, listed));
            }
        }
    }
    let matches = match_values(question, tables);
    for (table, at, listed) in too_long {
        let Table { name, columns, .. } = &mut tables[table];
        let column = &mut columns[at];
        let own =
            matches.iter().filter(|found| found.table == *name && found.column == column.name);
        let own: Vec<_> = own.map(|found| found.value.clone()).collect();
        column.values.truncate(listed);
        column.values.extend(own);
        column.has_more_values = true;
    }
    matches
}

/// Links the tables of these files. It may read each of them whole, so it can block for seconds.
pub fn link_files(
    cache: &DataCache,
    sources: &mut [Source],
    question: &str,
) -> Result<Vec<ValueMatch>> {
    let (mut tables, mut origins) = (Vec::new(), Vec::new());
    for source in sources.iter() {
        tables.extend(source.tables.iter().cloned());
        origins.extend((0..source.tables.len()).map(|index| (cache.find(&source.key), index)));
    }
    let candidates = keys::candidates(&tables);
    let (places, mut index) = (columns_to_read(&tables, &candidates, question), HashMap::new());
    for (table, (entry, number)) in origins.iter().enumerate() {
        let own = places.iter().filter(|place| place.0 == table);
        let columns: Vec<_> = own.map(|place| place.1).collect();
        if let Some(entry) = entry
            && !columns.is_empty()
        {
            let read = distinct::of_file(entry, *number, &columns)?;
            index.extend(columns.into_iter().map(|at| (table, at)).zip(read));
        }
    }
    let matches = apply(&mut tables, &candidates, index, question);
    for (own, linked) in sources.iter_mut().flat_map(|source| &mut source.tables).zip(tables) {
        *own = linked;
    }
    Ok(matches)
}

/// Links the tables of a database. `entry` is the cache's folder with its copy, if it is a file.
pub async fn link_database(
    database: &mut dyn Database,
    entry: Option<&Path>,
    tables: &mut [Table],
    question: &str,
) -> Result<Vec<ValueMatch>> {
    let (started, words) = (Instant::now(), search_words(question));
    let (candidates, mut index) = (keys::candidates(tables), HashMap::new());
    for place in columns_to_read(tables, &candidates, question) {
        let (table, column) = (&tables[place.0], &tables[place.0].columns[place.1]);
        let has_time = || started.elapsed() < TIME_FOR_A_DATABASE;
        let mut read = distinct::saved(entry, table, column);
        if read.is_none() && has_time() {
            read = distinct::of_database(database, entry, table, column).await?;
        }
        let Some(mut read) = read else { continue };
        let is_cut = read.is_partial && table.rows.is_none();
        if is_cut && column.is_text() && !words.is_empty() && has_time() {
            read.values.extend(distinct::search(database, table, column, &words).await?);
        }
        index.insert(place, read);
    }
    database.roll_back().await?;
    Ok(apply(tables, &candidates, index, question))
}
