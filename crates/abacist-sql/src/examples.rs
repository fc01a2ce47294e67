//! Writes questions and their queries on the user's own tables. A small model copies its examples,
//! so it learns from these the real names, the real joins, and to join only when it must.

use crate::schema::{Dialect, Field, Key, Schema};
use abacist_data::{Table, stems};

/// A question about a schema, and the query that answers it.
#[derive(Clone, Debug)]
pub struct SchemaExample {
    pub question: String,
    pub query: String,
}

fn words(name: &str) -> String {
    stems(name).join(" ")
}

fn one(table: &Table) -> String {
    words(table.bare_name())
}

fn many(table: &Table) -> String {
    let one = one(table);
    match one.strip_suffix('y') {
        Some(start) if !start.ends_with(['a', 'e', 'o']) => format!("{start}ies"),
        _ if one.ends_with(['s', 'x']) || one.ends_with("ch") => format!("{one}es"),
        _ => format!("{one}s"),
    }
}

struct Writer<'s, 'a> {
    schema: &'s Schema<'a>,
    keys: Vec<Key<'a>>,
    /// The tables of the examples so far, so that the next is about another.
    used: Vec<&'a str>,
}

impl<'a> Writer<'_, 'a> {
    fn is_a_key(&self, field: Field) -> bool {
        let name = stems(&field.column.name).concat();
        field.column.is_primary_key
            || name.ends_with("id")
            || self
                .keys
                .iter()
                .any(|key| key.child == field || key.parent == field && field.column.is_number())
    }

    fn fields(&self, table: &'a Table) -> impl Iterator<Item = Field<'a>> {
        let fields = table.columns.iter().map(move |column| Field { table, column });
        fields.filter(|field| !self.is_a_key(*field) && !words(&field.column.name).is_empty())
    }

    /// The column by which people would know a row.
    fn label(&self, table: &'a Table) -> Option<Field<'a>> {
        let is_words = |field: &Field| {
            let has_letters = field
                .column
                .values
                .first()
                .is_none_or(|value| value.starts_with(char::is_alphabetic));
            field.column.is_text() && has_letters && !words(&field.column.name).contains("date")
        };
        let is_a_name = |field: &Field| {
            ["name", "title", &one(table)]
                .iter()
                .any(|word| words(&field.column.name).ends_with(word))
        };
        let texts = || self.fields(table).filter(is_words);
        texts().find(is_a_name).or_else(|| texts().next())
    }

    fn amount(&self, table: &'a Table) -> Option<Field<'a>> {
        self.fields(table).filter(|field| field.column.is_number()).last()
    }

    /// The text with the fewest values, but for the label.
    fn category(&self, table: &'a Table) -> Option<Field<'a>> {
        let is_a_word = |value: &String| {
            value.contains(char::is_alphabetic) && value.len() < 30 && !value.contains('\n')
        };
        let texts = self.fields(table).filter(|field| {
            let values = &field.column.values;
            field.column.is_text() && values.len() != 1 && values.iter().take(2).all(is_a_word)
        });
        texts
            .filter(|field| Some(*field) != self.label(table))
            .min_by_key(|field| field.column.values.len())
    }

    fn name(&self, field: Field) -> String {
        self.schema.quoted(&field.column.name)
    }

    /// The example that `write` makes of the least used table that suits it.
    fn on_a_table(
        &mut self,
        write: impl Fn(&Self, &'a Table, String) -> Option<[String; 2]>,
    ) -> Option<[String; 2]> {
        let mut tables = self.schema.tables.clone();
        tables.retain(|table| !one(table).is_empty());
        tables.sort_by_key(|table| self.used.iter().filter(|name| **name == table.name).count());
        let written =
            |table: &'a Table| Some((table, write(self, table, self.schema.table_name(table))?));
        let (table, example) = tables.into_iter().find_map(written)?;
        self.used.push(&table.name);
        Some(example)
    }

    /// The example that `write` makes of the first key that suits it, from the `skip`th on. It gets
    /// the parent's label.
    fn on_a_key(
        &self,
        skip: usize,
        write: impl Fn(Key<'a>, Field<'a>) -> Option<[String; 2]>,
    ) -> Option<[String; 2]> {
        let mut keys = self.keys.iter().cycle().skip(skip).take(self.keys.len());
        keys.find_map(|key| write(*key, self.label(key.parent.table)?))
    }

    /// The tables of `key` joined, as `T1` for the parent and `T2` for the child.
    fn join(&self, key: Key) -> String {
        let [parent, child] =
            [key.parent, key.child].map(|field| self.schema.table_name(field.table));
        format!(
            "{parent} AS T1 JOIN {child} AS T2 ON T1.{} = T2.{}",
            self.name(key.parent),
            self.name(key.child)
        )
    }

    fn count(&self, table: &'a Table, from: String) -> Option<[String; 2]> {
        self.label(table)?;
        Some([
            format!("How many {} are there?", many(table)),
            format!("SELECT count(*) FROM {from}"),
        ])
    }

    fn least(&self, table: &'a Table, from: String) -> Option<[String; 2]> {
        let (label, amount) = (self.label(table)?, self.amount(table)?);
        Some([
            format!(
                "What is the {} of the {} with the lowest {}?",
                words(&label.column.name),
                one(table),
                words(&amount.column.name)
            ),
            format!(
                "SELECT {} FROM {from} ORDER BY {} LIMIT 1",
                self.name(label),
                self.name(amount)
            ),
        ])
    }

    fn filter(&self, table: &'a Table, from: String) -> Option<[String; 2]> {
        let (label, category) = (self.label(table)?, self.category(table)?);
        let value = category.column.values.first()?;
        Some([
            format!(
                "List the {} of the {} whose {} is {}.",
                words(&label.column.name),
                many(table),
                words(&category.column.name),
                value.trim()
            ),
            format!(
                "SELECT {} FROM {from} WHERE {} = '{}'",
                self.name(label),
                self.name(category),
                value.replace('\'', "''")
            ),
        ])
    }

    fn grouping(&self, table: &'a Table, from: String) -> Option<[String; 2]> {
        let category = self.category(table)?;
        let (said, name) = (words(&category.column.name), self.name(category));
        Some(match self.amount(table) {
            Some(amount) => [
                format!("What is the total {} for each {said}?", words(&amount.column.name)),
                format!("SELECT {name}, sum({}) FROM {from} GROUP BY {name}", self.name(amount)),
            ],
            None => [
                format!("How many {} are there for each {said}?", many(table)),
                format!("SELECT {name}, count(*) FROM {from} GROUP BY {name}"),
            ],
        })
    }

    fn commonest(&self, table: &'a Table, from: String) -> Option<[String; 2]> {
        let category = self.category(table)?;
        let name = self.name(category);
        Some([
            format!(
                "Which {} is the most common among the {}?",
                words(&category.column.name),
                many(table)
            ),
            format!("SELECT {name} FROM {from} GROUP BY {name} ORDER BY count(*) DESC LIMIT 1"),
        ])
    }

    /// Dates are where the dialects differ most.
    fn by_month(&self, table: &'a Table, from: String) -> Option<[String; 2]> {
        let date = self.fields(table).find(|field| field.column.is_date())?;
        let month = match self.schema.dialect {
            Dialect::Sqlite => format!("strftime('%Y-%m', {})", self.name(date)),
            Dialect::MySql => format!("date_format({}, '%Y-%m')", self.name(date)),
            Dialect::Postgres | Dialect::DuckDb => {
                format!("date_trunc('month', {})", self.name(date))
            }
        };
        Some([
            format!(
                "How many {} are there in each month, by {}?",
                many(table),
                words(&date.column.name)
            ),
            format!("SELECT {month} AS month, count(*) FROM {from} GROUP BY 1 ORDER BY 1"),
        ])
    }

    fn most(&self, key: Key<'a>, label: Field<'a>) -> Option<[String; 2]> {
        let (name, id) = (self.name(label), self.name(key.parent));
        let groups = if name == id { format!("T1.{id}") } else { format!("T1.{id}, T1.{name}") };
        Some([
            format!(
                "What is the {} of the {} with the most {}?",
                words(&label.column.name),
                one(key.parent.table),
                many(key.child.table)
            ),
            format!(
                "SELECT T1.{name} FROM {} GROUP BY {groups} ORDER BY count(*) DESC LIMIT 1",
                self.join(key)
            ),
        ])
    }

    fn has_no(&self, key: Key<'a>, label: Field<'a>) -> Option<[String; 2]> {
        let [parent, child] =
            [key.parent, key.child].map(|field| self.schema.table_name(field.table));
        Some([
            format!(
                "Give the {} of the {} that have no {}.",
                words(&label.column.name),
                many(key.parent.table),
                one(key.child.table)
            ),
            format!(
                "SELECT {} FROM {parent} WHERE {} NOT IN (SELECT {} FROM {child})",
                self.name(label),
                self.name(key.parent),
                self.name(key.child)
            ),
        ])
    }
}

/// Up to seven examples. Each kind is left out if no table suits it, and a filter needs values.
pub fn examples(schema: &Schema) -> Vec<SchemaExample> {
    let mut writer = Writer { schema, keys: schema.keys(), used: Vec::new() };
    let all = [
        writer.on_a_table(Writer::count),
        writer.on_a_key(0, |key, label| writer.most(key, label)),
        writer.on_a_table(Writer::least),
        writer.on_a_key(1, |key, label| writer.has_no(key, label)),
        writer.on_a_table(Writer::grouping),
        writer.on_a_table(Writer::by_month).or_else(|| writer.on_a_table(Writer::commonest)),
        writer.on_a_table(Writer::filter),
    ];
    all.into_iter()
        .flatten()
        .filter(|[_, query]| !schema.dialect.has_escapes(query))
        .map(|[question, query]| SchemaExample { question, query: query + ";" })
        .collect()
}
