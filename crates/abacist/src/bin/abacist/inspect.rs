//! `abacist inspect`

use crate::{
    args,
    output::{columns, escape_controls, indented, print_json, print_line},
};
use abacist_engine::{Engine, Inspection, Table, inspect_inputs};
use abacist_types::{Result, shorten};

const VALUES_SHOWN: usize = 5;

pub async fn run(engine: &Engine, args: &args::Inspect, json: bool) -> Result<u8> {
    let mut inputs = args.data.inputs(false);
    args.places.iter().cloned().for_each(|place| inputs.add(place));
    let inspection = inspect_inputs(&engine.cx, &inputs, VALUES_SHOWN).await?;
    if json { print_json(&inspection) } else { print_line(describe_inputs(&inspection).trim_end()) }
        .map(|()| 0)
}

fn describe_inputs(Inspection { files, database }: &Inspection) -> String {
    let mut text = String::new();
    for source in files {
        text += &format!("{}: {}\n", source.origin, source.format);
        source.file.iter().for_each(|file| text += &format!("A program finds it as {file}\n"));
        text.extend(source.notes.iter().map(|note| format!("note: {}\n", escape_controls(note))));
        text.extend(source.tables.iter().chain(&source.side_tables).map(describe));
        text += "\n";
    }
    if let Some(database) = database {
        text += &format!("{}: {}\n", database.target, database.engine);
        text.extend(
            database
                .notes
                .iter()
                .map(|note| format!("note: {note}\n"))
                .chain(database.tables.iter().map(describe)),
        );
    }
    text
}

fn describe(table: &Table) -> String {
    let rows = table.columns.iter().map(|column| {
        let values: Vec<_> =
            column.values.iter().map(|value| format!("{:?}", shorten(value, 24))).collect();
        let parts = [
            column.references.as_ref().map(|target| format!("references {target}")),
            column.range.as_ref().map(|[min, max]| format!("{min} to {max}")),
            if values.is_empty() {
                None
            } else {
                Some(format!(
                    "{}{}",
                    values.join(", "),
                    if column.has_more_values { ", …" } else { "" }
                ))
            },
        ];
        let kind = column
            .unit
            .as_ref()
            .map_or(column.kind.clone(), |unit| format!("{} ({unit})", column.kind));
        [
            escape_controls(&column.name),
            kind,
            column.nulls.to_string(),
            parts.into_iter().flatten().collect::<Vec<_>>().join("; "),
        ]
    });
    let sheet = match (&table.sheet, table.pages) {
        (Some(sheet), _) => format!(", from {sheet:?}"),
        (None, Some([first, last])) if first == last => format!(", from page {first}"),
        (None, Some([first, last])) => format!(", from pages {first} to {last}"),
        (None, None) => String::new(),
    };
    let size = table.rows.map_or("only its first rows were read".into(), |rows| {
        format!("{rows} row{}", if rows == 1 { "" } else { "s" })
    });
    let notes: String =
        table.notes.iter().chain(&table.hints).map(|note| format!("note: {note}\n")).collect();
    format!(
        "\nTable {}{sheet}: {size}\n{}{}",
        table.name,
        indented(&columns(["COLUMN", "TYPE", "NULLS", "VALUES"], rows)),
        indented(&notes)
    )
}
