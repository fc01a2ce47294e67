//! What is known of a table, short of its rows.

use abacist_types::{ColumnShape, TableShape};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Table {
    pub name: String,
    /// Its sheet in a workbook, or its key in a JSON object.
    pub sheet: Option<String>,
    /// `None` for a database's table that has not been read to its end.
    pub rows: Option<u64>,
    pub columns: Vec<Column>,
    /// Each decision that dropped or changed something.
    pub notes: Vec<String>,
    /// What stands above it in its file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// Its first page and its last, in a document that has pages.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pages: Option<[u32; 2]>,
    /// The remarks that stand under it in its file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub footnotes: Vec<String>,
    /// What its database says that it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
    /// What a program must know to use it rightly. These quote no cell.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hints: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Column {
    pub name: String,
    /// A [`ColumnType`](crate::ColumnType), or a database's own name for its type.
    #[serde(rename = "type")]
    pub kind: String,
    /// Its integers pass 64 bits, or its texts include an empty one or a NUL.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unusual: bool,
    /// The currency, measure or percent sign that its cells had, or that a row of units gave.
    pub unit: Option<String>,
    /// What a program must know to use it rightly. It quotes no cell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    pub nulls: u64,
    pub range: Option<[String; 2]>,
    /// Its texts, the commonest first.
    pub values: Vec<String>,
    pub has_more_values: bool,
    /// The column of another table to which it is a foreign key.
    pub references: Option<String>,
    /// Whether that foreign key was found in the data, and is not declared.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_reference_found: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_primary_key: bool,
    /// Whether it is known that no two rows have the same value.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unique: bool,
    /// What its database says that it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
}

/// A stored value that a question names.
#[derive(Clone, Debug, PartialEq)]
pub struct ValueMatch {
    pub table: String,
    pub column: String,
    pub value: String,
    /// The question's words for it.
    pub phrase: String,
    /// Whether those are only a part of it, as `Holm` is of `Mia Holm`.
    pub is_partial: bool,
}

impl Column {
    /// The table and the column to which it is a foreign key.
    pub fn parent(&self) -> Option<(&str, &str)> {
        self.references.as_ref()?.rsplit_once('.')
    }

    /// Whether its type, in a file or in any database, is one of text.
    pub fn is_text(&self) -> bool {
        !self.values.is_empty() && !self.is_date() && !self.is_number()
            || self.has_type(&["text", "char", "clob", "string"])
    }

    pub fn is_integer(&self) -> bool {
        self.has_type(&["int", "serial"]) && !self.has_type(&["interval", "point", "["])
    }

    pub fn is_number(&self) -> bool {
        self.is_integer()
            || self.has_type(&["decimal", "numeric", "number", "real", "double", "float"])
    }

    /// Whether its type is that of a date, with or without a time of day.
    pub fn is_date(&self) -> bool {
        self.has_type(&["date", "timestamp"])
    }

    fn has_type(&self, parts: &[&str]) -> bool {
        // A remark in brackets may follow the type's name.
        let name = self.kind.split('(').next().unwrap_or_default();
        parts.iter().any(|part| name.contains(part))
    }
}

impl Table {
    /// Its name with no schema and no quotes.
    pub fn bare_name(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default().trim_matches('"')
    }

    /// The column of this name, in any case.
    pub fn column(&self, name: &str) -> Option<&Column> {
        let exact = self.columns.iter().find(|column| column.name == name);
        exact.or_else(|| self.columns.iter().find(|column| column.name.eq_ignore_ascii_case(name)))
    }

    /// The table with its names, types and keys, and nothing that was read from its rows.
    pub fn without_values(&self) -> Self {
        let bare = |column: &Column| Column {
            name: column.name.clone(),
            kind: column.kind.clone(),
            references: column.references.clone(),
            is_primary_key: column.is_primary_key,
            hint: column.hint.clone(),
            ..Column::default()
        };
        Self {
            name: self.name.clone(),
            columns: self.columns.iter().map(bare).collect(),
            hints: self.hints.clone(),
            ..Self::default()
        }
    }

    /// A table of which no more is known than its shape.
    pub(crate) fn of_shape(shape: &TableShape) -> Self {
        let column = |shape: &ColumnShape| {
            let ColumnShape { name, kind, is_unusual } = shape.clone();
            Column { name, kind, is_unusual, ..Column::default() }
        };
        let columns = shape.columns.iter().map(column).collect();
        Self { name: shape.name.clone(), columns, ..Self::default() }
    }

    pub fn shape(&self) -> TableShape {
        let shape = |column: &Column| ColumnShape {
            name: column.name.clone(),
            kind: column.kind.clone(),
            is_unusual: column.is_unusual,
        };
        let columns = self.columns.iter().map(shape).collect();
        TableShape { name: self.name.clone(), columns, is_aside: false }
    }
}

/// Counts how often each text occurs in a column, up to a limit on the distinct texts.
#[derive(Default)]
pub struct ValueCounts {
    counts: indexmap::IndexMap<String, u64, foldhash::fast::RandomState>,
    is_full: bool,
    has_long_ones: bool,
}

impl ValueCounts {
    const MOST: usize = 1000;
    const LONGEST: usize = 100;

    pub fn add(&mut self, text: &str) {
        if self.is_full {
            return;
        }
        if let Some(count) = self.counts.get_mut(text) {
            *count += 1;
        } else if self.counts.len() == Self::MOST {
            self.is_full = true;
        } else {
            self.has_long_ones |= text.len() > Self::LONGEST;
            *self.counts.entry(abacist_types::shorten(text, Self::LONGEST)).or_default() += 1;
        }
    }

    /// Sets the column's `values`, the commonest first, and whether it has more.
    pub fn describe(mut self, column: &mut Column) {
        self.counts.sort_by(|_, one, _, other| other.cmp(one));
        column.has_more_values |= self.is_full || self.has_long_ones;
        column.values = self.counts.into_keys().collect();
    }
}
