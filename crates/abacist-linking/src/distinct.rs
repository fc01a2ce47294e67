//! The index of a column: its distinct values. That of a file is kept in the file's cache entry, so
//! it is made once, and goes when the entry does.

use abacist_data::{Column, Table};
use abacist_database::{Database, Dialect};
use abacist_types::{Context, ErrorKind::Storage, Result, content_hash};
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use std::{
    fs,
    path::{Path, PathBuf},
};

/// A longer text is prose, which no question names in full.
const LONGEST_VALUE: usize = 100;
const MOST_VALUES_OF_A_FILE: usize = 1_000_000;
/// A database's values cross a connection, and a server's do so for each question.
const MOST_VALUES_OF_A_DATABASE: usize = 100_000;
const MOST_ROWS_SCANNED: u64 = 2_000_000;
const MOST_SEARCHED_VALUES: u64 = 2000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct DistinctValues {
    pub values: IndexSet<String>,
    /// Whether the column has values that are not listed.
    pub is_partial: bool,
    pub has_repeats: bool,
}

impl DistinctValues {
    fn add(&mut self, text: &str, most: usize) {
        if self.values.contains(text) {
            self.has_repeats = true;
        } else if self.values.len() == most || text.chars().count() > LONGEST_VALUE {
            self.is_partial = true;
        } else {
            self.values.insert(text.into());
        }
    }

    fn load(path: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(path).ok()?).ok()
    }

    /// If this fails, as on a full disk, the next question reads the column again.
    fn save(&self, path: &Path) {
        if let Ok(json) = serde_json::to_vec(self) {
            let _ = abacist_disk::write_new(path, &json);
        }
    }
}

fn index_file(entry: &Path, table: &str, column: &str) -> PathBuf {
    entry.join(format!("values-{}.json", &content_hash(format!("{table}\0{column}"))[..16]))
}

/// The values of these columns of the table with this index in the cache's `entry`.
pub(crate) fn of_file(
    entry: &Path,
    table: usize,
    columns: &[usize],
) -> Result<Vec<DistinctValues>> {
    let path_of = |column: &usize| index_file(entry, &table.to_string(), &column.to_string());
    let saved = columns.iter().map(|column| DistinctValues::load(&path_of(column)));
    if let Some(saved) = saved.collect() {
        return Ok(saved);
    }
    let failing = "cannot read a table in the cache";
    let mut reader =
        csv::Reader::from_path(entry.join(format!("{table}.csv"))).context(Storage, failing)?;
    let mut found = vec![DistinctValues::default(); columns.len()];
    let mut row = csv::StringRecord::new();
    while reader.read_record(&mut row).context(Storage, failing)? {
        for (distinct, &column) in found.iter_mut().zip(columns) {
            if let Some(cell) = row.get(column).filter(|cell| !cell.is_empty()) {
                distinct.add(cell, MOST_VALUES_OF_A_FILE);
            }
        }
    }
    found.iter().zip(columns).for_each(|(distinct, column)| distinct.save(&path_of(column)));
    Ok(found)
}

fn as_text(dialect: Dialect, column: &Column) -> String {
    let kind = if dialect == Dialect::MySql { "CHAR" } else { "text" };
    format!("substr(CAST({} AS {kind}), 1, {})", dialect.quoted(&column.name), LONGEST_VALUE + 1)
}

/// The rows of a query, or `None` if it fails or takes too long.
async fn rows_of(
    database: &mut dyn Database,
    sql: &str,
    most: u64,
) -> Result<Option<Vec<Vec<Json>>>> {
    match database.query(sql, most).await? {
        Ok(found) => Ok(found.map(|found| found.rows)),
        Err(_) => database.roll_back().await.map(|()| None),
    }
}

/// The values that were saved for a column of a database file, whose copy is in the cache's `entry`.
pub(crate) fn saved(
    entry: Option<&Path>,
    table: &Table,
    column: &Column,
) -> Option<DistinctValues> {
    DistinctValues::load(&index_file(entry?, &table.name, &column.name))
}

/// Reads the values of a database's column, and saves them in `entry`. `None` if they cannot be read.
pub(crate) async fn of_database(
    database: &mut dyn Database,
    entry: Option<&Path>,
    table: &Table,
    column: &Column,
) -> Result<Option<DistinctValues>> {
    let (text, most) = (as_text(database.dialect(), column), MOST_VALUES_OF_A_DATABASE as u64 + 1);
    let sql = format!(
        "SELECT v, count(*) FROM (SELECT {text} AS v FROM {} LIMIT {MOST_ROWS_SCANNED}) s GROUP BY v LIMIT {most}",
        database.dialect().table_reference(&table.name)
    );
    let Some(rows) = rows_of(database, &sql, most).await? else { return Ok(None) };
    let (mut distinct, mut scanned) = (DistinctValues::default(), 0);
    for row in &rows {
        let count = row[1].as_u64().or_else(|| row[1].as_str()?.parse().ok()).unwrap_or(1);
        scanned += count;
        if let Some(value) = row[0].as_str() {
            distinct.add(value, MOST_VALUES_OF_A_DATABASE);
            distinct.has_repeats |= count > 1;
        }
    }
    distinct.is_partial |= scanned == MOST_ROWS_SCANNED || rows.len() as u64 == most;
    // A database groups in any order, and a prompt must not change from one question to the next.
    distinct.values.sort();
    if let Some(entry) = entry {
        distinct.save(&index_file(entry, &table.name, &column.name));
    }
    Ok(Some(distinct))
}

/// The values that hold one of `words`, of a column that has too many to list. The words are letters
/// and digits alone.
pub(crate) async fn search(
    database: &mut dyn Database,
    table: &Table,
    column: &Column,
    words: &[String],
) -> Result<Vec<String>> {
    let text = as_text(database.dialect(), column);
    // SQLite lowers no accented capital, so the first letter is left open.
    let holds = |word: &String| {
        format!("lower({text}) LIKE '%_{}%'", word.chars().skip(1).collect::<String>())
    };
    let conditions: Vec<_> = words.iter().map(holds).collect();
    let sql = format!(
        "SELECT DISTINCT {text} FROM {} WHERE {} LIMIT {MOST_SEARCHED_VALUES}",
        database.dialect().table_reference(&table.name),
        conditions.join(" OR ")
    );
    let rows = rows_of(database, &sql, MOST_SEARCHED_VALUES).await?.unwrap_or_default();
    Ok(rows.iter().filter_map(|row| row[0].as_str().map(String::from)).collect())
}
