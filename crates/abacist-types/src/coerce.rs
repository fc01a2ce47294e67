//! Brings a value to the type that was asked for, where that changes no meaning.

use crate::{
    Datum, Value, ValueType, from_printed,
    number::{is_decimal, is_integer, loses_real_digits},
    numbers_in,
    printed::container,
    shorten,
};

/// Signs and words that change what a number in a sentence means, as in "minus 3" or "3/4". A text
/// that has one is not converted to its number.
const ALTERING_SIGNS: &[char] =
    &['*', '/', '^', '%', '‰', '√', 'π', '±', '<', '>', '–', '—', '½', '¼', '¾'];
const ALTERING_WORDS: &[&str] = &[
    "minus", "negative", "half", "dozen", "hundred", "k", "bn", "pi", "sqrt", "no", "not", "none",
    "cannot", "failed", "invalid",
];

impl Value {
    /// Converts this value to the type `wanted`. The error is a sentence for the model that says
    /// why it cannot be converted.
    #[doc(hidden)]
    pub fn coerce(&self, wanted: ValueType) -> Result<Value, String> {
        self.converted(wanted).ok_or_else(|| {
            format!(
                "the answer must be of type {wanted}, but the program gave the {} `{}`",
                self.kind,
                shorten(&self.text, 200)
            )
        })
    }

    /// The one value that a table of one cell, or a list of one item, holds.
    #[doc(hidden)]
    pub fn only_cell(&self) -> Option<Value> {
        let cells = match self.to_datum() {
            Datum::Table { rows, .. } => rows.concat(),
            Datum::List(items) => items,
            _ => return None,
        };
        let [cell] = <[Datum; 1]>::try_from(cells).ok()?;
        cell.to_value().ok()
    }

    fn converted(&self, wanted: ValueType) -> Option<Value> {
        use ValueType::*;
        match (self.kind, wanted) {
            _ if self.kind == wanted => Some(self.clone()),
            (List | Table | Json, Text) => None,
            (_, Text) => Some(Value::from_text(Text, &self.text)),
            (Text, Integer | Number | Decimal) => self.only_number()?.converted(wanted),
            (Text, Boolean) => match self.text.trim().to_lowercase().as_str() {
                "yes" | "true" => Datum::Boolean(true).to_value().ok(),
                "no" | "false" => Datum::Boolean(false).to_value().ok(),
                _ => None,
            },
            (Text, _) => from_printed(&self.text).filter(|v| v.kind != Text)?.converted(wanted),
            // The text of such a float is rounded, so its exact digits are used. Past 2^53 the
            // float itself is rounded, and there are no exact digits.
            (Number, Integer | Decimal) if loses_real_digits(self.as_f64()?) => {
                let exact = self.as_f64().filter(|number| number.abs() <= (1u64 << 53) as f64)?;
                Value::from_text(Decimal, &exact.to_string()).converted(wanted)
            }
            (Number | Decimal, Integer) => {
                let (whole, fraction) = self.text.split_once('.').unwrap_or((&self.text, ""));
                let whole = if whole == "-0" { "0" } else { whole };
                let is_whole = is_integer(whole) && fraction.bytes().all(|digit| digit == b'0');
                if is_whole { Datum::Integer(whole.into()).to_value().ok() } else { None }
            }
            (Integer | Decimal, Number) => {
                let exact = if self.text.contains('.') {
                    self.text.trim_end_matches('0').trim_end_matches('.')
                } else {
                    &self.text
                };
                // A number that a float would round stays as it is: every digit survives.
                let float = Datum::Number(self.text.clone()).to_value().ok();
                Some(float.filter(|float| float.text == exact).unwrap_or_else(|| self.clone()))
            }
            (Expression, Number) => Datum::Number(self.approximate?.to_string()).to_value().ok(),
            (Integer | Number, Decimal) => {
                if is_decimal(&self.text) {
                    Some(Value::from_text(Decimal, &self.text))
                } else {
                    None
                }
            }
            (Integer | Number | Decimal, Expression) => Some(Value {
                approximate: self.as_f64(),
                ..Value::from_text(Expression, &self.text)
            }),
            (Integer | Number | Boolean | List, Json) => Some(Value { kind: Json, ..self.clone() }),
            (Table, List) => self.only_column(),
            (List, Table) => self.records_as_a_table(),
            _ => None,
        }
    }

    /// Converts a list of objects with the same keys to a table, since most languages have no other
    /// way to give one.
    fn records_as_a_table(&self) -> Option<Value> {
        // The text tells a decimal from text, and the JSON has every bit of a float.
        let Datum::List(records) = container(&self.text, 0)? else { return None };
        let (mut columns, mut rows) = (None, Vec::new());
        for (record, json) in records.into_iter().zip(self.value.as_array()?) {
            let Datum::Map(mut fields) = record else { return None };
            for (name, cell) in fields.iter_mut().filter(|(name, _)| json[name].is_f64()) {
                *cell = Datum::Number(json[&*name].to_string());
            }
            let names: &Vec<String> = columns
                .get_or_insert_with(|| fields.iter().map(|(name, _)| name.clone()).collect());
            fields.sort_by_key(|(name, _)| names.iter().position(|own| own == name));
            let (own, cells): (Vec<_>, _) = fields.into_iter().unzip();
            if own != *names {
                return None;
            }
            rows.push(cells);
        }
        let columns = columns.unwrap_or_default();
        let table = Datum::Table { columns, rows, types: Vec::new() }.to_value().ok()?;
        Some(Value { expressions: self.expressions.clone(), ..table })
    }

    /// Converts a table of one column to a list, since SQL has no other way to give one.
    fn only_column(&self) -> Option<Value> {
        let Datum::Table { columns, rows, .. } = self.to_datum() else { return None };
        if columns.len() == 1 { Datum::List(rows.concat()).to_value().ok() } else { None }
    }

    /// The number in a text that holds exactly one, and nothing that changes its meaning.
    fn only_number(&self) -> Option<Value> {
        let [number] = <[_; 1]>::try_from(numbers_in(&self.text)).ok()?;
        let is_altered = self.text.contains(ALTERING_SIGNS)
            || self.text.contains("- ")
            || (self.text.split(|c: char| !c.is_alphanumeric())).any(|word| {
                matches!(word, "M" | "B") || ALTERING_WORDS.contains(&&*word.to_lowercase())
            });
        if is_altered { None } else { number }
    }
}
