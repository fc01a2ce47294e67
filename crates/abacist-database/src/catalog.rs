//! Lists a database's tables, and samples their rows for the prompt.

use crate::{
    database::{Database, Dialect},
    result_set::CellType,
};
use abacist_data::{Column, Table, ValueCounts};
use abacist_types::{ErrorKind::Usage, Result};
use serde_json::Value as Json;

/// The most columns that are listed, of all tables together.
const MOST_COLUMNS: u64 = 200_000;
const SAMPLE_ROWS: usize = 500;
/// A warning for the model, added to the type of an SQLite column whose times have UTC offsets.
/// SQLite's date functions convert such a time to UTC, and so perhaps to another day.
const ZONED_TIME_WARNING: &str =
    " (times with UTC offsets: give date functions substr(column, 1, 19))";

/// The query that lists every column. Each row has the table's name as a query would write it, the
/// column's name, its type, the column that it references as a foreign key, `primary` or `unique` if
/// it is such a key by itself, its comment, and its table's comment. SQLite keeps no comments apart,
/// so its last field is the table's definition, once.
fn catalog_query(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::Postgres => "
            SELECT c.oid::regclass::text, a.attname::text, format_type(a.atttypid, NULL),
              (SELECT min(k.confrelid::regclass::text || '.' || f.attname) FROM pg_constraint k
               JOIN pg_attribute f ON f.attrelid = k.confrelid AND f.attnum = k.confkey[array_position(k.conkey, a.attnum)]
               WHERE k.contype = 'f' AND k.conrelid = c.oid),
              (SELECT min(CASE k.contype WHEN 'p' THEN 'primary' ELSE 'unique' END) FROM pg_constraint k
               WHERE k.contype IN ('p', 'u') AND k.conrelid = c.oid AND k.conkey = ARRAY[a.attnum]),
              col_description(c.oid, a.attnum), obj_description(c.oid, 'pg_class')
            FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_attribute a ON a.attrelid = c.oid
            WHERE c.relkind IN ('r', 'v', 'm', 'p', 'f') AND NOT c.relispartition AND a.attnum > 0 AND NOT a.attisdropped
              AND n.nspname !~ '^(pg_|information_schema$)' AND has_schema_privilege(n.oid, 'USAGE')
              AND has_column_privilege(c.oid, a.attnum, 'SELECT')
            ORDER BY 1, a.attnum",
        // The `LIMIT` has MariaDB list the tables once, and not for each column.
        Dialect::MySql => "
            SELECT c.table_name, c.column_name,
              CAST(IF(c.data_type IN ('enum', 'set'), 'text', c.data_type) AS CHAR), k.parent, i.kind,
              CAST(NULLIF(c.column_comment, '') AS CHAR),
              CAST(IF(t.table_type = 'VIEW', NULL, NULLIF(t.table_comment, '')) AS CHAR)
            FROM information_schema.columns c
            JOIN (SELECT table_name, table_type, table_comment FROM information_schema.tables
                  WHERE table_schema = database() LIMIT 1000000) t ON BINARY t.table_name = BINARY c.table_name
            LEFT JOIN (SELECT table_name, column_name, min(concat(referenced_table_name, '.', referenced_column_name)) AS parent
                  FROM information_schema.key_column_usage
                  WHERE table_schema = database() AND referenced_table_schema = database() GROUP BY 1, 2) k
              ON k.table_name = c.table_name AND k.column_name = c.column_name
            LEFT JOIN (SELECT table_name, column_name, min(kind) AS kind FROM
                  (SELECT table_name, min(column_name) AS column_name, IF(index_name = 'PRIMARY', 'primary', 'unique') AS kind
                   FROM information_schema.statistics WHERE table_schema = database() AND non_unique = 0
                   GROUP BY table_name, index_name HAVING count(*) = 1) single GROUP BY 1, 2) i
              ON i.table_name = c.table_name AND i.column_name = c.column_name
            WHERE c.table_schema = database() AND c.privileges LIKE '%select%'
            ORDER BY BINARY c.table_name, c.ordinal_position",
        Dialect::Sqlite => "
            SELECT m.name, c.name, lower(c.type),
              (SELECT k.\"table\" || '.' || coalesce(k.\"to\",
                 (SELECT p.name FROM pragma_table_info(k.\"table\") p WHERE p.pk = k.seq + 1), 'rowid')
               FROM pragma_foreign_key_list(m.name) k WHERE k.\"from\" = c.name),
              CASE WHEN c.pk = 1 AND (SELECT max(p.pk) FROM pragma_table_info(m.name) p) = 1 THEN 'primary' END,
              NULL, CASE WHEN c.cid = 0 AND m.type = 'table' THEN m.sql END
            FROM sqlite_master m, pragma_table_info(m.name) c
            WHERE m.type IN ('table', 'view') AND m.name NOT GLOB 'sqlite_*' ORDER BY 1, c.cid",
        Dialect::DuckDb => "
            SELECT if(schema_name = 'main', '', schema_name || '.') || table_name, column_name, lower(data_type),
              (SELECT min(k.referenced_table || '.' || k.referenced_column_names[1]) FROM duckdb_constraints() k
               WHERE k.table_oid = c.table_oid AND k.constraint_column_names[1] = c.column_name),
              (SELECT min(if(k.constraint_type = 'UNIQUE', 'unique', 'primary')) FROM duckdb_constraints() k
               WHERE k.table_oid = c.table_oid AND k.constraint_column_names = [c.column_name]
                 AND k.constraint_type IN ('PRIMARY KEY', 'UNIQUE')),
              c.comment, (SELECT min(t.comment) FROM duckdb_tables() t WHERE t.table_oid = c.table_oid)
            FROM duckdb_columns() c WHERE database_name = current_database() AND NOT internal ORDER BY 1, column_index",
    }
}

/// The database's tables, with their columns' names, types, keys and comments. No row is read.
pub async fn tables(database: &mut dyn Database) -> Result<Vec<Table>> {
    let listed = database.query(catalog_query(database.dialect()), MOST_COLUMNS).await?;
    database.roll_back().await?;
    let listed =
        listed.map_err(|why| Usage.error(format!("cannot list the database's tables: {why}")))?;
    let mut tables = Vec::<Table>::new();
    for row in listed.iter().flat_map(|listed| &listed.rows) {
        let text = |index: usize| row.get(index).and_then(Json::as_str).map(String::from);
        let [table, name, kind] = [0, 1, 2].map(|index| text(index).unwrap_or_default());
        let is_plain = matches!(database.dialect(), Dialect::Postgres | Dialect::MySql)
            || table.chars().all(|c| c.is_alphanumeric() || "_.".contains(c));
        let table = if is_plain { table } else { format!("\"{}\"", table.replace('"', "\"\"")) };
        if tables.last().is_none_or(|last| last.name != table) {
            tables.push(Table { name: table, comment: text(6), ..Table::default() });
        }
        let kind = kind.replace("character varying", "text").replace(" without time zone", "");
        let column = Column {
            name,
            kind,
            references: text(3),
            is_primary_key: text(4).is_some_and(|key| key == "primary"),
            is_unique: text(4).is_some(),
            comment: text(5),
            ..Column::default()
        };
        if let Some(last) = tables.last_mut() {
            last.columns.push(column);
        }
    }
    if database.dialect() == Dialect::Sqlite {
        for table in &mut tables {
            let definition = table.comment.take().unwrap_or_default();
            take_comments(&definition, table);
        }
    }
    Ok(tables)
}

/// Gives a table the comments in its `CREATE TABLE`. One belongs to what its line defines, or on a
/// line of its own to the column below it.
fn take_comments(definition: &str, table: &mut Table) {
    let mut waiting = None;
    for (number, line) in definition.lines().enumerate() {
        let is_outside_quotes = |at: &usize| line[..*at].matches('\'').count().is_multiple_of(2);
        let marks = line.match_indices("--").chain(line.match_indices("/*"));
        let start = marks.map(|(at, _)| at).filter(is_outside_quotes).min();
        let comment = start.and_then(|at| line[at + 2..].split("*/").next()).map(str::trim);
        let comment = comment.filter(|text| !text.is_empty()).map(String::from);
        let code = line[..start.unwrap_or(line.len())].trim_start_matches([' ', '\t', ',', '(']);
        let code = code.trim_start_matches(['"', '`', '[']);
        let defines = |column: &&mut Column| {
            let rest = code.strip_prefix(&column.name);
            rest.is_some_and(|rest| !rest.starts_with(|c: char| c.is_alphanumeric() || c == '_'))
        };
        let defined = table.columns.iter_mut().filter(defines).max_by_key(|own| own.name.len());
        match defined {
            _ if number == 0 => table.comment = comment,
            Some(column) => column.comment = comment.or(waiting.take()),
            None if code.is_empty() => waiting = comment,
            None => {}
        }
    }
}

/// Adds to `table` the values, ranges and null counts of its first rows. A table that cannot be
/// read within the time limit is left as it is.
pub async fn sample(database: &mut dyn Database, table: &mut Table) -> Result<()> {
    let name = database.dialect().table_reference(&table.name);
    let query = format!("SELECT * FROM {name} LIMIT {SAMPLE_ROWS}");
    let found = database.query(&query, SAMPLE_ROWS as u64).await?;
    // After a timeout, the transaction takes no more queries.
    let Ok(Some(found)) = found else { return database.roll_back().await };
    let rows = &found.rows;
    table.rows = if rows.len() < SAMPLE_ROWS { Some(rows.len() as u64) } else { None };
    for (index, (column, result_column)) in table.columns.iter_mut().zip(&found.columns).enumerate()
    {
        let mut cells: Vec<_> =
            rows.iter().map(|row| &row[index]).filter(|cell| !cell.is_null()).collect();
        let text = |cell: &Json| cell.as_str().map_or(cell.to_string(), String::from);
        (column.nulls, column.has_more_values) =
            ((rows.len() - cells.len()) as u64, table.rows.is_none());
        match result_column.kind {
            CellType::Text | CellType::Time | CellType::Duration => {
                let mut counts = ValueCounts::default();
                cells.iter().for_each(|cell| counts.add(&text(cell)));
                counts.describe(column);
                if database.dialect() == Dialect::Sqlite
                    && column.values.iter().any(|value| is_a_zoned_time(value))
                {
                    column.kind += ZONED_TIME_WARNING;
                }
            }
            // A range is given only if the whole table was read, since that of a sample would
            // mislead.
            CellType::Integer | CellType::Number | CellType::Decimal | CellType::Date
                if table.rows.is_some() =>
            {
                let size = |cell| text(cell).parse().unwrap_or(0.0f64);
                cells.sort_by(|one, other| {
                    size(one).total_cmp(&size(other)).then_with(|| text(one).cmp(&text(other)))
                });
                column.range =
                    cells.first().zip(cells.last()).map(|(least, most)| [text(least), text(most)]);
            }
            _ => {}
        }
    }
    Ok(())
}

fn is_a_zoned_time(text: &str) -> bool {
    text.parse::<jiff::Timestamp>().is_ok() && !text.ends_with('Z') && !text.ends_with("+00:00")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sqlite_comments_go_to_their_columns() {
        let column = |name: &str| Column { name: name.into(), ..Column::default() };
        let mut table =
            Table { columns: ["amt", "amt due", "st", "x"].map(column).into(), ..Table::default() };
        let definition = "CREATE TABLE t ( -- Payments\n amt int, -- In cents\n -- Still owed\n \"amt due\" int,\n st text /* 1 is paid */,\n x text DEFAULT '--'\n)";
        take_comments(definition, &mut table);
        let comments: Vec<_> = table.columns.iter().map(|own| own.comment.as_deref()).collect();
        assert_eq!(comments, [Some("In cents"), Some("Still owed"), Some("1 is paid"), None]);
        assert_eq!(table.comment.as_deref(), Some("Payments"));
    }
}
