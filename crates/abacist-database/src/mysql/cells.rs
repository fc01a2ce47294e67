//! Converts MySQL's values to the forms that [`CellType`] describes.

use crate::result_set::CellType;
use mysql_async::{Column, Value, consts::ColumnType::*};
use serde_json::Value as Json;

/// The id of the character set that a column of bytes has.
const BINARY: u16 = 63;

pub(super) fn cell_type(column: &Column) -> CellType {
    match column.column_type() {
        MYSQL_TYPE_TINY | MYSQL_TYPE_SHORT | MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG
        | MYSQL_TYPE_LONGLONG | MYSQL_TYPE_YEAR | MYSQL_TYPE_BIT => CellType::Integer,
        MYSQL_TYPE_FLOAT | MYSQL_TYPE_DOUBLE => CellType::Number,
        // The sum of integers is a decimal with no fraction.
        MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL if column.decimals() == 0 => CellType::Integer,
        MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => CellType::Decimal,
        MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE | MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP => {
            CellType::Date
        }
        // It runs to 838 hours, and may be negative.
        MYSQL_TYPE_TIME => CellType::Duration,
        MYSQL_TYPE_JSON | MYSQL_TYPE_NULL => CellType::Text,
        _ if column.character_set() == BINARY => CellType::Bytes,
        _ => CellType::Text,
    }
}

pub(super) fn cell(value: Value, column: &Column) -> Json {
    let fraction = |micros| if micros == 0 { String::new() } else { format!(".{micros:06}") };
    let text = match value {
        // MySQL writes `0000-00-00` for no date.
        Value::NULL | Value::Date(0, 0, 0, ..) => return Json::Null,
        Value::Int(integer) => integer.to_string(),
        Value::UInt(integer) => integer.to_string(),
        Value::Float(number) => format!("{number:?}"),
        Value::Double(number) => format!("{number:?}"),
        Value::Date(year, month, day, hour, minute, second, micros) => {
            let date = format!("{year:04}-{month:02}-{day:02}");
            match column.column_type() {
                MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => date,
                _ => format!("{date}T{hour:02}:{minute:02}:{second:02}{}", fraction(micros)),
            }
        }
        Value::Time(is_negative, days, hours, minutes, seconds, micros) => {
            let (sign, hours) = (if is_negative { "-" } else { "" }, days * 24 + u32::from(hours));
            format!("{sign}{hours:02}:{minutes:02}:{seconds:02}{}", fraction(micros))
        }
        Value::Bytes(bits) if column.column_type() == MYSQL_TYPE_BIT => {
            bits.iter().fold(0u64, |number, &byte| number << 8 | u64::from(byte)).to_string()
        }
        Value::Bytes(bytes) if cell_type(column) == CellType::Bytes => hex::encode(bytes),
        Value::Bytes(bytes) => String::from_utf8_lossy(&bytes).into(),
    };
    text.into()
}
