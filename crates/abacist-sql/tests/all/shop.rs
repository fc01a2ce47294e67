//! A small database, and its profile.

use abacist_data::{Column, Table};
use abacist_sql::{Dialect, Schema};
use rusqlite::{Connection, types::Value};

const SCRIPT: &str = "
    CREATE TABLE customer (id integer PRIMARY KEY, name text, city text, credit integer);
    CREATE TABLE product (id integer PRIMARY KEY, title text, price integer, weight text);
    CREATE TABLE purchase (
        id integer PRIMARY KEY,
        customer_id integer REFERENCES customer(id),
        product_id integer REFERENCES product(id),
        quantity integer
    );
    CREATE TABLE airport (code text PRIMARY KEY, town text);
    CREATE TABLE flight (
        number integer PRIMARY KEY,
        origin text REFERENCES airport(code),
        destination text REFERENCES airport(code)
    );
    CREATE TABLE invoice (id integer PRIMARY KEY, period text, status text);
    CREATE TABLE delivery (id integer PRIMARY KEY, invoice_id integer REFERENCES invoice(id), status text);
    INSERT INTO invoice VALUES (1, '202401', 'paid'), (2, '202502', 'paid');
    INSERT INTO delivery VALUES (1, 1, 'sent'), (2, 2, 'sent');
    INSERT INTO customer VALUES (1, 'Ada', 'St. Étienne', 100), (2, 'Bo', 'Oslo', 50), (3, 'Cy', 'Oslo', NULL);
    INSERT INTO product VALUES (1, 'Lamp', 7, '9'), (2, 'Desk', 90, '40'), (3, 'Stool', 20, '100');
    INSERT INTO purchase VALUES (1, 1, 2, 1), (2, 1, 3, 4), (3, 2, 2, 2), (4, NULL, 1, 1);
    INSERT INTO airport VALUES ('OSL', 'Gardermoen'), ('LYS', 'Colombier');
    INSERT INTO flight VALUES (10, 'OSL', 'LYS'), (11, 'OSL', 'LYS'), (12, 'LYS', 'OSL');";

pub struct Shop {
    connection: Connection,
    tables: Vec<Table>,
}

impl Shop {
    pub fn new() -> Self {
        let mut shop =
            Self { connection: Connection::open_in_memory().unwrap(), tables: Vec::new() };
        shop.connection.execute_batch(SCRIPT).unwrap();
        for name in shop.texts("SELECT name FROM sqlite_schema WHERE type = 'table'") {
            let columns = shop.texts(&format!("SELECT name FROM pragma_table_info('{name}')"));
            let columns = columns.iter().map(|column| shop.column(&name, column)).collect();
            let rows = shop.texts(&format!("SELECT count(*) FROM {name}"))[0].parse().ok();
            shop.tables.push(Table { name, columns, rows, ..Table::default() });
        }
        shop
    }

    fn column(&self, table: &str, name: &str) -> Column {
        let over_rows = |what: String| self.texts(&format!("SELECT {what} FROM {table}"));
        let declared = |what: &str| {
            self.texts(&format!(
                "SELECT {what} FROM pragma_table_info('{table}') WHERE name = '{name}'"
            ))
            .remove(0)
        };
        let parent = format!(
            r#"SELECT "table" || '.' || "to" FROM pragma_foreign_key_list('{table}') WHERE "from" = '{name}'"#
        );
        let kind = declared("lower(type)");
        let is_text = kind == "text";
        Column {
            name: name.into(),
            kind,
            nulls: over_rows(format!("count(*) - count({name})"))[0].parse().unwrap(),
            values: if is_text { over_rows(format!("DISTINCT {name}")) } else { Vec::new() },
            range: (!is_text)
                .then(|| ["min", "max"].map(|end| over_rows(format!("{end}({name})")).remove(0))),
            references: self.texts(&parent).pop(),
            is_primary_key: declared("pk") == "1",
            is_unique: over_rows(format!("count(DISTINCT {name}) = count(*)"))[0] == "1",
            ..Column::default()
        }
    }

    pub fn schema(&self) -> Schema<'_> {
        Schema { dialect: Dialect::Sqlite, tables: self.tables.iter().collect() }
    }

    /// Each row, with spaces between its cells.
    pub fn rows(&self, sql: &str) -> rusqlite::Result<Vec<String>> {
        let mut statement = self.connection.prepare(sql)?;
        let width = statement.column_count();
        let text = |cell| match cell {
            Value::Integer(number) => number.to_string(),
            Value::Real(number) => number.to_string(),
            Value::Text(text) => text,
            Value::Null | Value::Blob(_) => "NULL".into(),
        };
        let rows = statement.query_map([], |row| {
            Ok(Vec::from_iter((0..width).map(|at| text(row.get_unwrap(at)))).join(" "))
        })?;
        rows.collect()
    }

    fn texts(&self, sql: &str) -> Vec<String> {
        self.rows(sql).unwrap()
    }
}
