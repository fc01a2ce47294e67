//! Defog's questions over PostgreSQL: whether the gold queries give what they do in psql.

use crate::Result;
use abacist::{Abacist, Data, Exec, Language, Value};
use serde::Deserialize;
use serde_json::Value as Json;
use std::{path::Path, process::Command};

type Rows = Vec<Vec<String>>;
const NULL: &str = "<null>";

#[derive(Deserialize)]
struct Question {
    query: String,
    db_name: String,
}

impl Question {
    /// Every query that counts as right: each alternative, with each choice of the columns in its
    /// braces.
    fn gold(&self) -> Vec<String> {
        let choices = |query: &str| {
            let Some((before, (listed, after))) = query
                .split_once('{')
                .and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
            else {
                return vec![query.to_owned()];
            };
            let columns: Vec<_> = listed.split(',').collect();
            let subset = |bits: u32| {
                columns
                    .iter()
                    .zip(0..)
                    .filter(|(_, bit)| bits >> bit & 1 == 1)
                    .map(|(column, _)| *column)
                    .collect::<Vec<_>>()
                    .join(",")
            };
            (1..1 << columns.len())
                .map(subset)
                .map(|chosen| format!("{before}{chosen}{}", after.replace("{}", &chosen)))
                .collect()
        };
        self.query.split(';').filter(|query| !query.trim().is_empty()).flat_map(choices).collect()
    }

    fn data(&self, server: &str) -> Data {
        Data::new().database(format!("{server}/{}", self.db_name))
    }

    fn by_psql(&self, server: &str, query: &str) -> Result<Rows> {
        let output = Command::new("psql")
            .args([
                &format!("{server}/{}", self.db_name),
                "-Xt",
                "--csv",
                "-P",
                &format!("null={NULL}"),
                "-c",
                query,
            ])
            .output()?;
        if !output.status.success() {
            return Err(String::from_utf8(output.stderr)?.into());
        }
        let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(&*output.stdout);
        reader.records().map(|row| Ok(row?.iter().map(String::from).collect())).collect()
    }
}

fn read(file: &str) -> Result<Vec<Question>> {
    Ok(csv::Reader::from_path(file)?.deserialize().collect::<std::result::Result<_, _>>()?)
}

/// The rows of a value, with each cell written as psql writes it.
fn rows_of(value: Option<&Value>) -> Rows {
    let spell = |cell: &Json, kind: &str| match cell {
        Json::Null => NULL.into(),
        Json::Bool(truth) => if *truth { "t" } else { "f" }.into(),
        Json::String(moment) if kind == "date" => {
            moment.replacen('T', " ", 1).replace("+00:00", "+00")
        }
        Json::String(text) => text.clone(),
        other => other.to_string(),
    };
    let Some(value) = value else { return vec![vec![NULL.into()]] };
    let Some(rows) = value.json()["rows"].as_array() else {
        return vec![vec![spell(value.json(), &value.value_type().to_string())]];
    };
    let kind = |at: usize| value.json()["columns"][at]["type"].as_str().unwrap_or_default();
    rows.iter()
        .map(|row| {
            row.as_array()
                .into_iter()
                .flatten()
                .enumerate()
                .map(|(at, cell)| spell(cell, kind(at)))
                .collect()
        })
        .collect()
}

fn are_alike(one: &str, other: &str) -> bool {
    one == other || one.parse::<f64>().is_ok_and(|number| other.parse() == Ok(number))
}

pub async fn check_gold(file: &str, server: &str, home: &Path) -> Result<()> {
    let (abacist, mut same, mut total) = (Abacist::builder().home(home).build().await?, 0, 0);
    for question in read(file)? {
        for query in question.gold() {
            let ours =
                abacist.exec(Exec::new(Language::Sql, &query).data(question.data(server))).await?;
            let (rows, theirs) = (rows_of(ours.result.as_ref()), question.by_psql(server, &query)?);
            let mut cells = rows.iter().flatten().zip(theirs.iter().flatten());
            let is_the_same = ours.error.is_none()
                && rows.iter().map(Vec::len).eq(theirs.iter().map(Vec::len))
                && cells.all(|(one, other)| are_alike(one, other));
            if !is_the_same {
                println!("{query}\n  {:?} {rows:?}\n  {theirs:?}", ours.error);
            }
            (same, total) = (same + usize::from(is_the_same), total + 1);
        }
    }
    println!("{same} of {total} gold queries return what psql does");
    Ok(())
}
