//! Reads the files of a folder or a pattern, and stacks those of one shape into one table.
//!
//! Each file has its own encoding, separator, header and totals. No file is dropped: one that fits no
//! other is read by itself, and a note names it.

mod group;
mod join;
mod part;

use crate::{
    file_set::{FileSet, Member, common_stem, in_file, name_and_extension, series_of},
    plan::agreed,
    read::{FileContents, SheetTable, SideKind, TableConverter, decode, in_sheet, tables_of},
};
use abacist_formats::{
    cell::TEXT_MARK,
    context::{DecodeContext, ReadContext},
    format::{DOCUMENT_EXTENSIONS, PLAIN_TEXT, Passage},
    limits::MOST_PARTS,
    options::{ColumnType, ReadOptions},
};
use abacist_types::{
    Context,
    ErrorKind::{Storage, Usage},
    MemberFile, Result,
};
use group::{Group, group};
use indexmap::{IndexMap, IndexSet};
use part::{Part, label_lookalikes};
use serde::{Deserialize, Serialize};
use std::{
    collections::{HashMap, HashSet},
    fs,
    path::Path,
};

/// Notes on single files stop at this many. What those are about is in the side table of notes.
const MOST_NOTES_ON_FILES: usize = 20;

/// The metadata of a set's cache entry.
#[derive(Serialize, Deserialize)]
pub(crate) struct StackContents {
    pub contents: FileContents,
    /// For each table after the first, what it is named after. Empty if nothing suggests a name.
    pub stems: Vec<String>,
    /// The indices of the members that are in none of the tables, and are to be read by themselves.
    pub alone: Vec<usize>,
}

/// What the files of a set hold.
#[derive(Default)]
struct Members {
    parts: Vec<Part>,
    /// The passages of each document, by its index among the members.
    passages: IndexMap<usize, Vec<Passage>>,
    formats: IndexSet<String>,
    empty: Vec<usize>,
    notes: Vec<String>,
    depends_on_today: bool,
}

/// Reads the files of `set`, and writes the tables that they share into `folder`.
pub(crate) fn read_stack(
    set: &FileSet,
    hashes: &[MemberFile],
    options: &ReadOptions,
    folder: &Path,
    context: ReadContext,
) -> Result<StackContents> {
    let scratch = tempfile::tempdir_in(folder).context(Storage, "cannot write to the cache")?;
    let work = DecodeContext { folder: scratch.path(), cancel: context.cancel };
    let (members, in_set) = (&set.members, |error| in_file(error, &set.origin));
    let found = read_members(members, options, work, context)?;
    let mut groups = group(&found.parts, members).map_err(in_set)?;
    let stacked = files_to_stack(&groups);
    groups.retain(|group| stacked.contains(&group.parts[0].file));
    if groups.len() > MOST_PARTS {
        return Err(in_set(Usage.error(format!("it has over {MOST_PARTS} shapes of table"))));
    }

    let mut converter = TableConverter::new(options, folder, context);
    let mut stems = Vec::new();
    for (index, Group { parts, .. }) in groups.iter().enumerate() {
        let mut table =
            join::join(&mut converter, parts, members, options, work).map_err(in_set)?;
        table.notes.extend(notes_on_files(parts, members));
        table.sheet = agreed(parts.iter().map(|part| &part.sheet)).cloned().flatten();
        converter.contents.tables.push(SheetTable { table, block: index });
        add_rows_set_apart(&mut converter, parts, members, index)?;
        if index > 0 {
            let is_in_first = groups[0].parts.iter().any(|part| part.file == parts[0].file);
            let names = parts.iter().map(|part| &*members[part.file].name);
            stems.push(if is_in_first { String::new() } else { common_stem(names) });
        }
    }
    let mut passages = Vec::new();
    for (file, own) in found.passages.into_iter().filter(|(file, _)| stacked.contains(file)) {
        let prose = own.into_iter().filter(|passage| passage.table.is_none());
        passages.extend(prose.map(|own| Passage { file: Some(members[file].name.clone()), ..own }));
    }
    if !passages.is_empty() {
        converter.add_passages(&passages)?;
    }
    context.cancel.check()?;

    let is_alone = |file: &usize| !stacked.contains(file) && !found.empty.contains(file);
    let alone: Vec<_> = (0..members.len()).filter(is_alone).collect();
    if alone.is_empty() && groups.is_empty() {
        return Err(in_set(Usage.error("all of its files are empty")));
    }
    let mut contents = converter.contents;
    let formats = Vec::from_iter(found.formats).join("; ");
    let plural = if stacked.len() == 1 { "" } else { "s" };
    contents.format = format!("{} file{plural}: {formats}", stacked.len());
    if found.depends_on_today {
        contents.read_on = Some(context.today);
    }
    contents.notes = notes_on_set(set, hashes, &stacked, &found.empty);
    contents.notes.extend(found.notes);
    Ok(StackContents { contents, stems, alone })
}

fn read_members(
    members: &[Member],
    options: &ReadOptions,
    work: DecodeContext,
    context: ReadContext,
) -> Result<Members> {
    let mut series_sizes = HashMap::<_, usize>::new();
    let series = |name: &str| (series_of(name), name_and_extension(name).1);
    members.iter().for_each(|member| *series_sizes.entry(series(&member.name)).or_default() += 1);

    let mut found = Members::default();
    for (file, Member { name, origin, path }) in members.iter().enumerate() {
        let extension = name_and_extension(name).1;
        // A README or a price list is no export, whereas a log or a statement for each month is.
        let is_in_a_series = series_sizes[&series(name)] > 1;
        if fs::metadata(path).is_ok_and(|file| file.len() == 0) {
            found.empty.push(file);
            continue;
        } else if DOCUMENT_EXTENSIONS.contains(&&*extension) && !is_in_a_series {
            continue;
        }
        let mut read = || {
            let own =
                tempfile::tempdir_in(work.folder).context(Storage, "cannot write to the cache")?;
            let decoded = decode(path, &extension, options, own.path(), context)?;
            if decoded.format.starts_with(PLAIN_TEXT) && !is_in_a_series {
                return Ok(());
            }
            let mut parts = Vec::new();
            for sheet in decoded.grids {
                for grid in tables_of(sheet, options)? {
                    let part = Part::read(file, &grid, options, context.today, work);
                    parts.extend(part.map_err(|error| in_sheet(error, grid.sheet.as_deref()))?);
                }
            }
            label_lookalikes(&mut parts);
            if parts.is_empty() && decoded.whole.is_none() {
                found.empty.push(file);
            } else if !parts.is_empty() {
                found.formats.insert(decoded.format);
            }
            found.parts.append(&mut parts);
            found.passages.insert(file, decoded.passages);
            found.notes.extend(decoded.notes.iter().map(|note| format!("{name}: {note}")));
            found.depends_on_today |= decoded.depends_on_today;
            Ok(())
        };
        read().map_err(|error| in_file(error, origin))?;
    }
    Ok(found)
}

/// The files that share a table with another. A set's only file with tables counts too, so that its
/// table has the name and the columns that it will have once there are more.
fn files_to_stack(groups: &[Group]) -> HashSet<usize> {
    let files = |group: &Group| group.parts.iter().map(|part| part.file).collect::<Vec<_>>();
    let all: HashSet<_> = groups.iter().flat_map(files).collect();
    if all.len() == 1 {
        return all;
    }
    groups.iter().filter(|group| group.parts.len() > 1).flat_map(files).collect()
}

/// Keeps the titles, remarks and totals of the table with this index in its side table of notes.
fn add_rows_set_apart(
    converter: &mut TableConverter,
    parts: &[&Part],
    members: &[Member],
    index: usize,
) -> Result<()> {
    let mut records = Vec::new();
    for part in parts {
        for row in &part.set_apart {
            let text = format!("{TEXT_MARK}{}", row.joined());
            records.push(vec![row.number.to_string(), text, members[part.file].name.clone()]);
        }
    }
    if records.is_empty() {
        return Ok(());
    }
    let columns =
        [("row", ColumnType::Integer), ("text", ColumnType::Text), ("file", ColumnType::Text)];
    converter.add_records(&columns, records.into_iter(), SideKind::Notes(index))
}

/// The notes on how each file was read. Those that differ only in their figures and quotations are
/// given once.
fn notes_on_files(parts: &[&Part], members: &[Member]) -> Vec<String> {
    let particulars = abacist_types::pattern(r#"\d+|"(?:[^"\\]|\\.)*""#);
    let mut by_kind = IndexMap::<_, (&String, IndexSet<usize>)>::new();
    for part in parts {
        for note in &part.notes {
            let kind = particulars.replace_all(note, "");
            by_kind.entry(kind).or_insert((note, IndexSet::new())).1.insert(part.file);
        }
    }
    let worded = |(note, files): (&String, IndexSet<usize>)| match files.len() - 1 {
        0 => format!("{}: {note}", members[files[0]].name),
        more => format!("{}, and likewise {more} more: {note}", members[files[0]].name),
    };
    by_kind.into_values().take(MOST_NOTES_ON_FILES).map(worded).collect()
}

/// Names the files that add no rows, and those that may add the same rows twice.
fn notes_on_set(
    set: &FileSet,
    hashes: &[MemberFile],
    stacked: &HashSet<usize>,
    empty: &[usize],
) -> Vec<String> {
    let names = |files: &[usize]| {
        files.iter().map(|&file| &*set.members[file].name).collect::<Vec<_>>().join(", ")
    };
    let mut notes = Vec::new();
    if !empty.is_empty() {
        notes.push(format!("these files are empty: {}", names(empty)));
    }
    let mut by_content = IndexMap::<_, Vec<usize>>::new();
    for file in (0..hashes.len()).filter(|file| stacked.contains(file)) {
        by_content.entry(&hashes[file].sha256).or_default().push(file);
    }
    let copies = by_content.values().filter(|files| files.len() > 1).map(|files| names(files));
    let copies: Vec<_> = copies.collect();
    if !copies.is_empty() {
        let copies = abacist_types::shorten(&copies.join("; "), 1000);
        notes.push(format!(
            "these files are copies of each other, and each one's rows count: {copies}"
        ));
    }
    notes
}
