//! Values as valid documents, and their schemas.
//!
//! Internal to abacist: only what the `abacist` crate re-exports is stable.

mod error;
mod format;
mod hcl;
mod html;
mod printed;
mod schema;
mod sheet;
mod tree;
mod workbook;
mod xml;
mod yaml;

pub use error::DocumentError;
pub use format::Format;
pub use schema::Schema;
pub use sheet::{cell_text, reordered, rows_to_read};
pub use workbook::live_workbook;

use abacist_types::{Value, ValueType, from_printed};
use serde_json::{Value as Json, json};

/// Checks that the value fits the schema and can be written in the format, and returns it. A
/// document that the program wrote as text is parsed first.
pub fn conform(
    value: &Value,
    format: Format,
    schema: Option<&Schema>,
) -> Result<Value, DocumentError> {
    let invalid = |why: String| DocumentError::in_format(format, &why);
    let parts = printed::parse(value, format).map_err(invalid)?;
    let schema = schema.map(Schema::checker);
    if let Some(parts) = parts {
        schema
            .iter()
            .try_for_each(|schema| parts.iter().try_for_each(|part| schema.check(part)))?;
        return Ok(value.clone());
    }
    let mut value = value.clone();
    if let Some(schema) = &schema
        && let Err(violation) = schema.check(&tree::to_json(&value))
    {
        if format == Format::Yaml
            && let Some(stream) = yaml::as_documents_that_fit(&value, schema)?
        {
            return Ok(stream);
        }
        let Ok(Some([part])) =
            printed::parse(&value, Format::Yaml).map(|parts| <[Json; 1]>::try_from(parts?).ok())
        else {
            return Err(violation);
        };
        schema.check(&part)?;
        value = from_printed(&part.to_string()).ok_or(violation)?;
    }
    render(&value, format).map(|_| value)
}

/// Writes the value in the format. All formats but `Xlsx` are text, with no line break at the end.
pub fn render(value: &Value, format: Format) -> Result<Vec<u8>, DocumentError> {
    let invalid = |why: String| DocumentError::in_format(format, &why);
    let is_a_number = matches!(value.value_type(), ValueType::Integer | ValueType::Decimal);
    let text = match format {
        Format::Text => return Ok(value.text().into()),
        Format::Xlsx => return sheet::xlsx(value).map_err(invalid),
        _ if printed::parse(value, format).map_err(invalid)?.is_some() => {
            Ok(printed::trimmed(value, format).into())
        }
        Format::Json => Ok(tree::exact_json(&value.to_datum())),
        Format::Csv => sheet::csv(value),
        Format::Markdown => Ok(sheet::markdown(value)),
        Format::Yaml if is_a_number => Ok(value.text().into()),
        Format::Yaml => yaml::render(&yaml::documents(value)),
        Format::Toml | Format::Hcl
            if value.value_type() == ValueType::Decimal && value.text().contains('.') =>
        {
            Ok(format!("value = {value}"))
        }
        Format::Toml => toml::to_string(&without_nulls(as_object(value)))
            .map_err(|_| "TOML has no null to put in a list".into()),
        Format::Xml => xml::render(value),
        Format::Html => Ok(html::render(value)),
        Format::Hcl => hcl::render(as_object(value), value),
    };
    let text: String = text.map_err(invalid)?;
    Ok(text.strip_suffix('\n').unwrap_or(&text).into())
}

/// The value as an object, for a format whose top level must have keys.
fn as_object(value: &Value) -> Json {
    match tree::to_json(value) {
        rows if value.value_type() == ValueType::Table => json!({"rows": rows}),
        object @ Json::Object(_) => object,
        other => json!({"value": other}),
    }
}

/// Leaves out the keys whose values are null, which is how TOML says null.
fn without_nulls(json: Json) -> Json {
    match json {
        Json::Object(fields) => fields
            .into_iter()
            .filter(|(_, field)| !field.is_null())
            .map(|(key, field)| (key, without_nulls(field)))
            .collect(),
        Json::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}
