//! Adds the files of a folder or a pattern to a dataset.

use super::{Dataset, READER_VERSION, Source, entry_of_today, naming, source_name};
use crate::{
    cache::{DataCache, file_stamp},
    file_set::{FileSet, in_file},
    read::SheetTable,
    stack::{StackContents, read_stack},
    table::Table,
};
use abacist_formats::{
    context::ReadContext,
    names::{distinct, identifier},
    options::ReadOptions,
};
use abacist_types::{ErrorKind::Usage, Result, content_hash};
use std::path::Path;

impl Dataset {
    /// Reads the files of `set`. Those of one shape become one table, and any other is added as if it
    /// had been given by itself.
    pub fn add_set(
        &mut self,
        cache: &DataCache,
        set: &FileSet,
        name: Option<&str>,
        options: &ReadOptions,
        context: ReadContext,
    ) -> Result<()> {
        let in_set = |error| in_file(error, &set.origin);
        let name = source_name(name, &set.stem).map_err(in_set)?;
        let own_options = &options.for_file(&name);
        let stamps = || Vec::from_iter(set.members.iter().map(|member| file_stamp(&member.path)));
        let before = stamps();
        let (sha256, members) = set.hashes(cache)?;
        let key = content_hash(format!("{:?}", (READER_VERSION, "set", &sha256, own_options)));
        let make = |folder: &Path| {
            let stack = read_stack(set, &members, own_options, folder, context)?;
            if stamps() != before {
                return Err(in_set(Usage.error("a file changed while it was read")));
            }
            Ok(stack)
        };
        let (key, StackContents { contents, stems, alone }) =
            entry_of_today(cache, key, make, |stack| &stack.contents, context)?;

        let (first, has_tables) = (self.sources.len(), !contents.tables.is_empty());
        let mut notes = Vec::new();
        if has_tables {
            let mut tables = self.name_stacked_tables(&name, contents.tables, &stems);
            let side_tables =
                naming::name_side_tables(&name, contents.side_tables, &mut tables, &self.names);
            if let [main, others @ ..] = &tables[..]
                && !others.is_empty()
            {
                let others: Vec<_> = others.iter().map(describe_stacked).collect();
                notes.push(format!("beside {}, it has {}", main.name, others.join("; ")));
            }
            let source = Source {
                origin: set.origin.clone(),
                name,
                sha256,
                format: contents.format,
                tables,
                side_tables,
                members,
                bytes: contents.bytes,
                key,
                ..Source::default()
            };
            self.push(source).map_err(in_set)?;
        }

        let mut apart = Vec::new();
        for member in alone.into_iter().filter_map(|index| set.members.get(index)) {
            if self.sources.iter().all(|source| source.origin != member.origin) {
                self.add(cache, &member.path, &member.origin, None, options, context)?;
                self.sources.last_mut().expect("one has just been added").is_a_member = true;
            }
            apart.push(&*member.name);
        }
        if !apart.is_empty() {
            let why = if has_tables { "do not fit its table" } else { "differ in their columns" };
            notes.insert(
                0,
                format!("these files {why}, and each is read by itself: {}", apart.join(", ")),
            );
        }
        notes.extend(contents.notes);
        if !set.skipped.is_empty() {
            notes
                .push(format!("hidden and special files are not read: {}", set.skipped.join(", ")));
        }
        if let Some(source) = self.sources.get_mut(first) {
            source.notes.splice(..0, notes);
        }
        Ok(())
    }

    /// The first table has the set's `name`. Each other is named after its files, or else after its
    /// sheet.
    fn name_stacked_tables(
        &mut self,
        name: &str,
        tables: Vec<SheetTable>,
        stems: &[String],
    ) -> Vec<Table> {
        let mut named = Vec::new();
        for SheetTable { mut table, block } in tables {
            let wanted = match (block.checked_sub(1).and_then(|at| stems.get(at)), &table.sheet) {
                (Some(stem), _) if !stem.is_empty() => identifier(stem),
                (Some(_), Some(sheet)) => identifier(&format!("{name} {sheet}")),
                _ => name.into(),
            };
            table.name = distinct(&wanted, &mut self.names);
            named.push(table);
        }
        named
    }
}

/// Names a table, and the files that it is made of.
fn describe_stacked(table: &Table) -> String {
    let column = table.column("source_file").or(table.column("file"));
    let mut files = column.map(|column| column.values.clone()).unwrap_or_default();
    files.sort();
    format!("the table {}, from {}", table.name, abacist_types::shorten(&files.join(", "), 500))
}
