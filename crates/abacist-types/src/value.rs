//! Typed values, and the tree in which a harness describes one.

use crate::number::{float_text, is_decimal, is_integer};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use std::{collections::HashSet, fmt};
use strum::{Display, EnumString, VariantNames};
use utoipa::ToSchema;

/// Past this, a reader that holds JSON numbers as doubles would lose digits.
const LARGEST_EXACT_INTEGER: u64 = 1 << 53;
/// Past this many in one value, the rest are known by their text alone.
const MOST_EXPRESSIONS: usize = 100;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    VariantNames,
    ToSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[non_exhaustive]
pub enum ValueType {
    Integer,
    Number,
    Decimal,
    Boolean,
    Text,
    Date,
    List,
    Table,
    Json,
    Expression,
}

/// A value that a program computed. It displays as its [`text`](Self::text).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = TypedValue)]
pub struct Value {
    #[serde(rename = "type")]
    pub(crate) kind: ValueType,
    #[schema(value_type = serde_json::Value)]
    pub(crate) value: Json,
    pub(crate) text: String,
    /// The nearest float to an expression that is a real number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) approximate: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) latex: Option<String>,
    /// The same for expressions that are equal, however they are written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) fingerprint: Option<String>,
    /// Those inside a list, an object or a table, whose JSON has only their text.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(no_recursion, value_type = Vec<TypedValue>)]
    pub(crate) expressions: Vec<Value>,
    /// Each `${…}` in it that the program wrote itself, and that HCL therefore evaluates.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(ignore)]
    pub(crate) interpolations: Vec<String>,
}

/// The maker of the OpenAPI spec takes any type that is named `Value` for plain JSON.
#[doc(hidden)]
pub type TypedValue = Value;

impl Value {
    pub(crate) fn new(kind: ValueType, value: Json, text: String) -> Self {
        Self {
            kind,
            value,
            text,
            approximate: None,
            latex: None,
            fingerprint: None,
            expressions: Vec::new(),
            interpolations: Vec::new(),
        }
    }

    /// A value that JSON holds as its text.
    pub(crate) fn spelled(kind: ValueType, text: &str) -> Self {
        Self::new(kind, text.into(), text.into())
    }

    pub fn value_type(&self) -> ValueType {
        self.kind
    }

    /// The value as the command line prints it: exact, but for a float's 15 significant digits.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The value as JSON. Decimals, dates, expressions and integers past 2^53 are strings.
    pub fn json(&self) -> &Json {
        &self.value
    }

    /// An expression as LaTeX.
    pub fn latex(&self) -> Option<&str> {
        self.latex.as_deref()
    }

    /// The value, if it is an integer that fits.
    pub fn as_i64(&self) -> Option<i64> {
        self.text.parse().ok().filter(|_| self.kind == ValueType::Integer)
    }

    /// The nearest float, if the value is a real number.
    pub fn as_f64(&self) -> Option<f64> {
        match self.kind {
            ValueType::Number => self.value.as_f64(),
            ValueType::Integer | ValueType::Decimal => {
                self.text.parse().ok().filter(|number: &f64| number.is_finite())
            }
            _ => self.approximate,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// A value as a harness sends it. Numbers travel as text, so that no digit is lost on the way.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Datum {
    Null,
    Boolean(bool),
    Integer(String),
    Number(String),
    Decimal(String),
    Text(String),
    Date(String),
    /// Text from a language that has no other type, to be read as if it had been printed.
    Printed(String),
    Expression(Expression),
    List(Vec<Datum>),
    Map(Vec<(String, Datum)>),
    /// `types` are for the columns that have no cell to tell by.
    Table {
        columns: Vec<String>,
        rows: Vec<Vec<Datum>>,
        #[serde(default)]
        types: Vec<ValueType>,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Expression {
    pub text: String,
    pub approximate: Option<f64>,
    pub latex: Option<String>,
    pub fingerprint: Option<String>,
}

impl Datum {
    /// The typed value, or why there can be none.
    pub fn to_value(&self) -> Result<Value, String> {
        Ok(match self {
            Self::Null => Value::new(ValueType::Json, Json::Null, "null".into()),
            Self::Boolean(truth) => Value::new(ValueType::Boolean, json!(truth), truth.to_string()),
            Self::Integer(digits) if is_integer(digits) => match digits.parse::<i64>() {
                Ok(small) if small.unsigned_abs() <= LARGEST_EXACT_INTEGER => {
                    Value::new(ValueType::Integer, json!(small), digits.clone())
                }
                _ => Value::spelled(ValueType::Integer, digits),
            },
            Self::Decimal(digits) if is_decimal(digits) || digits == "-0" => {
                Value::spelled(ValueType::Decimal, digits)
            }
            Self::Number(digits) => match digits.parse::<f64>() {
                Ok(number) if number.is_finite() => {
                    Value::new(ValueType::Number, json!(number), float_text(number))
                }
                _ => return Err(not_a_number(digits)),
            },
            Self::Integer(digits) | Self::Decimal(digits) => return Err(not_a_number(digits)),
            Self::Text(text) => Value::spelled(ValueType::Text, text),
            Self::Date(date) => Value::spelled(ValueType::Date, date),
            Self::Printed(text) => {
                crate::from_printed(text).unwrap_or(Value::spelled(ValueType::Text, text))
            }
            Self::Expression(expression) => {
                let Expression { text, approximate, latex, fingerprint } = expression.clone();
                Value {
                    approximate,
                    latex,
                    fingerprint,
                    ..Value::spelled(ValueType::Expression, &text)
                }
            }
            Self::List(items) => list(items)?,
            Self::Map(entries) => map(entries)?,
            Self::Table { columns, rows, types } => table(columns, rows, types)?,
        })
    }
}

fn not_a_number(digits: &str) -> String {
    if digits.to_lowercase().contains("inf") {
        "the value is infinite".into()
    } else {
        "the value is NaN (not a number), as comes of the mean of nothing or of 0/0".into()
    }
}

/// How a value reads inside a list or an object: JSON, with numbers left exact and unquoted.
fn nested_text(value: &Value) -> String {
    match value.kind {
        ValueType::Text | ValueType::Date | ValueType::Expression | ValueType::Table => {
            value.value.to_string()
        }
        _ => value.text.clone(),
    }
}

fn values(items: &[Datum]) -> Result<Vec<Value>, String> {
    items.iter().map(Datum::to_value).collect()
}

/// The expressions among `parts`, each once.
fn expressions_in<'a>(parts: impl IntoIterator<Item = &'a Value>) -> Vec<Value> {
    let mut seen = HashSet::new();
    let nested = parts.into_iter().flat_map(|part| [part].into_iter().chain(&part.expressions));
    let distinct =
        nested.filter(|part| part.kind == ValueType::Expression && seen.insert(&part.text));
    distinct.take(MOST_EXPRESSIONS).cloned().collect()
}

fn list(items: &[Datum]) -> Result<Value, String> {
    let items = values(items)?;
    let text = format!("[{}]", items.iter().map(nested_text).collect::<Vec<_>>().join(", "));
    let expressions = expressions_in(&items);
    let items = items.into_iter().map(|item| item.value).collect();
    Ok(Value { expressions, ..Value::new(ValueType::List, items, text) })
}

fn map(entries: &[(String, Datum)]) -> Result<Value, String> {
    let fields =
        entries.iter().map(|(_, datum)| datum.to_value()).collect::<Result<Vec<_>, _>>()?;
    let (mut object, mut texts, expressions) =
        (serde_json::Map::new(), Vec::new(), expressions_in(&fields));
    for ((key, _), value) in entries.iter().zip(fields) {
        texts.push(format!("{}: {}", json!(key), nested_text(&value)));
        if object.insert(key.clone(), value.value).is_some() {
            return Err(format!("two keys of the value both read as {}", json!(key)));
        }
    }
    let text = format!("{{{}}}", texts.join(", "));
    Ok(Value { expressions, ..Value::new(ValueType::Json, object.into(), text) })
}

fn table(names: &[String], rows: &[Vec<Datum>], types: &[ValueType]) -> Result<Value, String> {
    if rows.iter().any(|row| row.len() != names.len()) {
        return Err("a row of the table does not match its columns".into());
    }
    let rows = rows.iter().map(|row| values(row)).collect::<Result<Vec<_>, _>>()?;
    let columns: Json = (names.iter().enumerate())
        .map(|(index, name)| {
            let kind =
                column_type(rows.iter().map(|row| &row[index])).or(types.get(index).copied());
            json!({"name": name, "type": kind.unwrap_or(ValueType::Text)})
        })
        .collect();
    let mut lines = vec![
        markdown_row(names.iter().map(String::as_str)),
        markdown_row(names.iter().map(|_| "---")),
    ];
    lines.extend(rows.iter().map(|row| {
        markdown_row(row.iter().map(|cell| if cell.value.is_null() { "" } else { cell.text() }))
    }));
    let expressions = expressions_in(rows.iter().flatten());
    let rows: Json =
        rows.into_iter().map(|row| row.into_iter().map(|c| c.value).collect::<Json>()).collect();
    let table = json!({"columns": columns, "rows": rows});
    Ok(Value { expressions, ..Value::new(ValueType::Table, table, lines.join("\n")) })
}

fn column_type<'a>(cells: impl Iterator<Item = &'a Value>) -> Option<ValueType> {
    use ValueType::{Decimal, Integer, Json, Number};
    let kinds = cells.filter(|cell| !cell.value.is_null()).map(|cell| cell.kind);
    kinds.reduce(|so_far, kind| match (so_far, kind) {
        _ if so_far == kind => kind,
        (Integer | Number, Integer | Number) => Number,
        (Integer | Decimal, Integer | Decimal) => Decimal,
        _ => Json,
    })
}

fn markdown_row<'a>(cells: impl Iterator<Item = &'a str>) -> String {
    let cells: Vec<_> = cells.map(|cell| cell.replace('|', "\\|").replace('\n', "<br>")).collect();
    format!("| {} |", cells.join(" | "))
}
