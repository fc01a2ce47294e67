//! Shows how files and a database are read, for `inspect`.

use crate::{
    attach::attach, attached::Attached, context::RunContext, database::RunDatabase,
    disk::runs_cache_holder, inputs::Inputs,
};
use abacist_data::{Source, Table};
use abacist_types::Result;
use serde::Serialize;
use utoipa::ToSchema;

/// How files and a database are read.
#[derive(Serialize, ToSchema)]
pub struct Inspection {
    pub files: Vec<Source>,
    pub database: Option<InspectedDatabase>,
}

#[derive(Serialize, ToSchema)]
pub struct InspectedDatabase {
    pub target: String,
    pub engine: String,
    pub tables: Vec<Table>,
    pub notes: Vec<String>,
}

/// Reads `inputs`, and describes their tables. Each column keeps its `max_values` commonest texts,
/// with any secrets masked.
pub async fn inspect_inputs(
    cx: &RunContext,
    inputs: &Inputs,
    max_values: usize,
) -> Result<Inspection> {
    inspect_attached(cx, attach(cx, inputs).await?, max_values).await
}

/// Does [`inspect_inputs`] for inputs that are open already.
pub async fn inspect_attached(
    cx: &RunContext,
    mut attached: Attached,
    max_values: usize,
) -> Result<Inspection> {
    attached.hold_data(cx, None, &runs_cache_holder(&cx.config.folders));
    if let Some(database) = &mut attached.database {
        cx.unless_interrupted(database.sample("", usize::MAX)).await?;
    }
    let sources = attached.dataset.sources.iter_mut();
    let tables = sources.flat_map(|source| source.tables.iter_mut().chain(&mut source.side_tables));
    for table in
        tables.chain(attached.database.iter_mut().flat_map(|database| &mut database.tables))
    {
        for column in &mut table.columns {
            column.has_more_values |= column.values.len() > max_values;
            column.values.truncate(max_values);
        }
        let values = table
            .columns
            .iter_mut()
            .flat_map(|column| column.values.iter_mut().chain(column.range.iter_mut().flatten()));
        values
            .chain(&mut table.notes)
            .chain(&mut table.title)
            .chain(&mut table.footnotes)
            .for_each(|text| _ = cx.redactor.mask(text));
    }
    let database = attached.database.map(|RunDatabase { shape, tables, warnings, .. }| {
        InspectedDatabase { target: shape.target, engine: shape.engine, tables, notes: warnings }
    });
    Ok(Inspection { files: attached.dataset.sources, database })
}
