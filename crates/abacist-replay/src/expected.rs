//! The tables and columns that a saved program expects, and how data is read to match them.

use abacist_data::{Column, DataCache, KnownColumns, Source, Table, has_word};
use abacist_execution::{attach::attach, attached::Attached, context::RunContext, inputs::Inputs};
use abacist_program::comments::without_comments;
use abacist_types::{
    Citation, DataShape, ErrorKind::Usage, Language, Program, Result, TableShape, pattern, shorten,
};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashSet};

/// The type of each column, by the table's name and then the column's.
pub type Columns = BTreeMap<String, BTreeMap<String, String>>;

/// A file that a saved program expects. It is stored as a recipe's `[[input]]`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExpectedFile {
    pub name: String,
    /// Its name in the working directory, if the program gets it whole.
    file: Option<String>,
    /// The first table's columns in order, if the program finds a column by its position.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    order: Vec<String>,
    /// The figures of a document's text that the program has written in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    figures: Vec<String>,
    #[serde(default)]
    pub columns: Columns,
}

/// Whether programs in `language` find a column by its position, and not by its name.
pub fn uses_column_positions(language: Language) -> bool {
    matches!(language, Language::Formula | Language::Bash | Language::Cpp)
}

/// Whether `code` matches the columns of several tables by their names, without naming them.
fn joins_implicitly(code: &str) -> bool {
    let merges_without_keys =
        code.contains("merge(") && !pattern(r"\b(?:left_|right_)?(?:on|index) ?=").is_match(code);
    merges_without_keys || pattern(r"\.concat\(|(?i:\bnatural\s|\bby name\b)").is_match(code)
}

/// The tables that `program` uses, each with the columns that it names or joins on, or with all if it
/// names none.
pub fn used_columns(tables: &[TableShape], program: &Program, is_only_table: bool) -> Columns {
    let code = without_comments(program);
    let is_named =
        |name: &str| has_word(&code, name.rsplit('.').next().unwrap_or(name).trim_matches('"'));
    let uses_column_positions = uses_column_positions(program.language);
    let used: Vec<_> = (tables.iter())
        .filter(|table| is_only_table || uses_column_positions || is_named(&table.name))
        .collect();
    let joins_implicitly = joins_implicitly(&code);
    let is_a_key = |name: &str| {
        let has_it = |table: &&&TableShape| table.columns.iter().any(|own| own.name == name);
        joins_implicitly && used.iter().filter(has_it).count() > 1
    };
    let columns = |table: &&TableShape| {
        let takes_all = uses_column_positions
            || !table.columns.iter().any(|column| has_word(&code, &column.name));
        let own = (table.columns.iter())
            .filter(|column| takes_all || has_word(&code, &column.name) || is_a_key(&column.name));
        (table.name.clone(), own.map(|column| (column.name.clone(), column.kind.clone())).collect())
    };
    used.iter().map(columns).collect()
}

impl ExpectedFile {
    /// One for each file of the `data` that `program` was written for. `citations` are those of its
    /// answer.
    pub fn all_of(data: &DataShape, program: &Program, citations: &[Citation]) -> Vec<Self> {
        let tables: Vec<_> = data.files.iter().flat_map(|file| file.tables.clone()).collect();
        let used = used_columns(&tables, program, data.database.is_none() && tables.len() == 1);
        let expected = |file: &abacist_types::FileShape| Self {
            order: (file.tables.iter().take(uses_column_positions(program.language).into()))
                .flat_map(|table| &table.columns)
                .map(|column| column.name.clone())
                .collect(),
            columns: (used.clone().into_iter())
                .filter(|(name, _)| file.tables.iter().any(|table| table.name == *name))
                .collect(),
            figures: (citations.iter())
                .filter(|cited| cited.quote.is_some() && file.origin.ends_with(&cited.file))
                .map(|cited| cited.what.clone())
                .collect(),
            name: file.name.clone(),
            file: file.file.clone(),
        };
        data.files.iter().map(expected).collect()
    }

    /// The columns of each of its tables, by which a file's own are respelt as it is read.
    fn known_columns(&self) -> Vec<KnownColumns> {
        if !self.order.is_empty() {
            return vec![KnownColumns { names: self.order.clone(), is_ordered: true }];
        }
        let known = |columns: &BTreeMap<_, _>| KnownColumns {
            names: columns.keys().cloned().collect(),
            is_ordered: false,
        };
        self.columns.values().map(known).collect()
    }

    /// Whether `source` has a table with all the columns of each table that the program uses.
    fn has_the_shape_of(&self, source: &Source) -> bool {
        self.columns.values().all(|columns| source.tables.iter().any(|own| has_all(own, columns)))
    }

    /// Gives the file and its tables the names that the program knows. A workbook's sheets may have
    /// been renamed or added to, and a document's tables moved, so they are found by their columns.
    fn rename(&self, source: &mut Source) -> Result<()> {
        if source.file.is_some() && self.file.is_some() {
            source.file.clone_from(&self.file);
        }
        for (name, columns) in &self.columns {
            let tables = &mut source.tables;
            let namesake = tables.iter().position(|table| table.name == *name);
            if namesake.is_some_and(|at| has_all(&tables[at], columns)) {
                continue;
            }
            // A sheet that the program knows by its name is not made up for by another month's.
            let is_candidate = |table: &Table| {
                let is_its_sheet =
                    |sheet: &String| *name == self.name || name.ends_with(&sheet.to_lowercase());
                table.sheet.as_ref().is_none_or(is_its_sheet)
                    && !self.columns.contains_key(&table.name)
                    && (tables.len() == 1 || has_all(table, columns))
            };
            let candidates: Vec<_> =
                (0..tables.len()).filter(|&at| is_candidate(&tables[at])).collect();
            match candidates[..] {
                [] => {}
                [only] => {
                    let old_name = std::mem::replace(&mut tables[only].name, name.clone());
                    namesake.into_iter().for_each(|at| tables[at].name.clone_from(&old_name));
                }
                _ => {
                    let shown =
                        |&at: &usize| tables[at].sheet.clone().unwrap_or(tables[at].name.clone());
                    let names: Vec<_> = candidates.iter().map(shown).collect();
                    return Err(Usage
                        .error(format!(
                            "{}: each of {names:?} has the columns that the program needs",
                            source.origin
                        ))
                        .or_hint("choose one with --sheet"));
                }
            }
        }
        Ok(())
    }

    /// Fails if the document no longer has a figure that the program copied from it.
    fn check_figures(&self, source: &Source, cache: &DataCache) -> Result<()> {
        let passages = if self.figures.is_empty() { Vec::new() } else { source.passages(cache) };
        let is_there = |figure: &&String| {
            passages
                .iter()
                .any(|passage| passage.table.is_none() && has_figure(&passage.text, figure))
        };
        match self.figures.iter().find(|figure| !is_there(figure)) {
            Some(figure) => Err(Usage
                .error(format!(
                    "{} does not say {figure}, which the program copied from the earlier document",
                    source.origin
                ))
                .or_hint(
                    "ask again, or change the figure in the recipe's program and in its `figures`",
                )),
            None => Ok(()),
        }
    }

    fn check(&self, source: &Source) -> Result<()> {
        check(&self.columns, &source.tables, &source.origin)?;
        let found = source.tables.iter().flat_map(|table| &table.columns);
        let mut places = self.order.iter().zip(found).zip(1..);
        match places.find(|((name, found), _)| **name != found.name) {
            Some(((name, found), place)) => Err(Usage.error(format!(
                "{}: column {place} is {:?}, and the program needs {name:?} there",
                source.origin, found.name
            ))),
            None => Ok(()),
        }
    }

    /// The columns that are read with a type of another family, each with the type that it had.
    fn retyped(&self, source: &Source) -> Vec<(String, String)> {
        let mut all = Vec::new();
        for table in &source.tables {
            for (name, kind) in self.columns.get(&table.name).into_iter().flatten() {
                if column(table, name)
                    .is_some_and(|now| !fits(now, kind) && !has_numeric_duplicates(now))
                {
                    all.push((name.clone(), kind.clone()));
                }
            }
        }
        all
    }
}

/// Whether `figure` stands in `text`, and is no part of a longer number.
fn has_figure(text: &str, figure: &str) -> bool {
    let goes_on = |rest: &str| rest.trim_start_matches(['.', ',']).starts_with(char::is_numeric);
    text.match_indices(figure).any(|(at, _)| {
        let before: String = text[..at].chars().rev().take(2).collect();
        !goes_on(&before) && !goes_on(&text[at + figure.len()..])
    })
}

fn has_all(table: &Table, columns: &BTreeMap<String, String>) -> bool {
    columns.keys().all(|name| column(table, name).is_some())
}

fn column<'a>(table: &'a Table, name: &str) -> Option<&'a Column> {
    table.columns.iter().find(|column| column.name == name)
}

/// Whether two of the column's texts, such as `1.10` and `1.1`, would become equal as numbers.
fn has_numeric_duplicates(column: &Column) -> bool {
    let mut seen = HashSet::new();
    let mut numbers = column.values.iter().filter_map(|text| text.parse::<f64>().ok());
    numbers.any(|number| !seen.insert(number.to_bits()))
}

/// Whether the column's type is `kind`, or of the same family: numbers, dates or texts.
fn fits(column: &Column, kind: &str) -> bool {
    let family = |kind: &str| {
        [
            &["int", "decimal", "num", "real", "double", "float"][..],
            &["date", "timestamp"],
            &["text", "char"],
        ]
        .iter()
        .position(|signs| signs.iter().any(|sign| kind.contains(sign)))
    };
    column.kind == kind || family(kind).is_some() && family(kind) == family(&column.kind)
}

/// Fails unless `tables` have each expected column. `place` is where they come from.
pub fn check(expected: &Columns, tables: &[Table], place: &str) -> Result<()> {
    for (name, columns) in expected {
        let names = || tables.iter().map(|table| &*table.name).collect::<Vec<_>>().join(", ");
        let table = tables.iter().find(|table| table.name == *name).ok_or_else(|| {
            Usage
                .error(format!("{place} has no table {name}, which the program needs"))
                .or_hint(format!("it has {}", names()))
        })?;
        for (name, kind) in columns {
            let Some(column) = column(table, name) else {
                let names: Vec<_> = table.columns.iter().map(|column| &column.name).collect();
                return Err(Usage
                    .error(format!("{place} has no column {name:?}, which the program needs"))
                    .or_hint(shorten(&format!("its columns are {names:?}"), 1000)));
            };
            if !fits(column, kind) {
                let problem = format!(
                    "{place}, column {name:?}: it is {}, and the program needs {kind}",
                    column.kind
                );
                let why =
                    table.notes.iter().find(|note| note.starts_with(&format!("column {name:?}")));
                let remedy = format!("if {kind} is meant, pass --column-type {name:?}={kind}");
                let hint = why.map_or(remedy.clone(), |why| format!("{why}; {remedy}"));
                return Err(Usage.error(problem).or_hint(hint));
            }
        }
    }
    Ok(())
}

/// Gives each input that no file is named after the one other file that has its columns. Next year's
/// folder seldom has this year's name.
fn name_by_shape(
    cx: &RunContext,
    sources: &mut Vec<Source>,
    expected: &[ExpectedFile],
) -> Result<()> {
    let is_free = |source: &Source| expected.iter().all(|input| input.name != source.name);
    let mut unmatched: Vec<_> = expected
        .iter()
        .filter(|input| sources.iter().all(|source| source.name != input.name))
        .collect();
    // An input of which the program names no column would take any file, and so goes last.
    unmatched.sort_by_key(|input| input.columns.is_empty());
    for (index, input) in unmatched.iter().enumerate() {
        let is_last = index + 1 == unmatched.len();
        let mut free: Vec<_> = sources.iter_mut().filter(|source| is_free(source)).collect();
        // With one of each left, the later error names the column that is missing.
        if !is_last || free.len() > 1 {
            free.retain(|source| {
                input.has_the_shape_of(source) && source.file.is_some() == input.file.is_some()
            });
        }
        match &mut free[..] {
            [only] => only.rename(&input.name),
            _ if input.columns.is_empty() && input.figures.is_empty() && input.file.is_none() => {}
            _ => {
                return Err(Usage
                    .error(format!("the recipe needs one file for its input {}", input.name))
                    .or_hint(format!("pass -f {}=PATH", input.name)));
            }
        }
    }
    for unused in sources.extract_if(.., |source| is_free(source) && source.is_a_member) {
        cx.observer.notice(format!("The recipe does not use {}.", unused.origin));
    }
    let is_extra = |source: &&Source| {
        is_free(source)
            || source.tables.first().is_some_and(|own| own.name == format!("{}_2", source.name))
    };
    match sources.iter().find(is_extra) {
        Some(extra) => Err(Usage.error(format!(
            "the recipe takes {} files, and has no input for {}",
            expected.len(),
            extra.origin
        ))),
        None => Ok(()),
    }
}

/// Renames and checks each file. `retyped` gets the columns that another type might mend.
fn match_files(
    cx: &RunContext,
    attached: &mut Attached,
    expected: &[ExpectedFile],
    retyped: &mut Vec<(String, String)>,
) -> Result<()> {
    name_by_shape(cx, &mut attached.dataset.sources, expected)?;
    let (mut checked, cache) = (Ok(()), DataCache::new(&cx.config.folders.cache));
    for source in &mut attached.dataset.sources {
        if let Some(file) = expected.iter().find(|file| file.name == source.name) {
            file.rename(source)?;
            file.check_figures(source, &cache)?;
            retyped.extend(file.retyped(source));
            checked = checked.and(file.check(source));
        }
    }
    checked
}

/// `df` is a name for a lone table, so a program that uses it gets no other.
fn keep_first_table_for_df(attached: &mut Attached, expected: &[ExpectedFile], program: &Program) {
    if let ([source], [file]) = (&mut attached.dataset.sources[..], expected)
        && let [first, _, ..] = &mut source.tables[..]
        && file.columns.keys().eq([&first.name])
        && has_word(&program.source, "df")
        && !has_word(&program.source, &first.name)
    {
        first.notes.push("it has several tables, and the program's `df` is the first".into());
        source.tables.truncate(1);
    }
}

/// Turns each `--column-type INPUT.COLUMN` into `COLUMN`, since a file has its own name while it is
/// read, and gets its input's only afterwards. Returns whether it is worth reading the files again.
fn drop_input_names_from_types(inputs: &mut Inputs, expected: &[ExpectedFile]) -> bool {
    let mut has_changed = false;
    for (_, text) in inputs.flags.iter_mut().filter(|(flag, _)| flag == "column-type") {
        if let Some((input, rest)) = text.split_once('.')
            && expected.iter().any(|file| file.name == input)
        {
            (*text, has_changed) = (rest.into(), true);
        }
    }
    has_changed && inputs.files.iter().all(|file| file.can_be_read_again())
}

/// Opens `inputs` for a saved program. A column is read with the type that it had then, if all
/// its cells fit that and stay distinct.
pub async fn attach_for(
    cx: &RunContext,
    program: &Program,
    inputs: &Inputs,
    expected: &[ExpectedFile],
) -> Result<Attached> {
    let known_columns = expected.iter().flat_map(ExpectedFile::known_columns).collect();
    let mut inputs = Inputs { known_columns, ..inputs.clone() };
    let mut attached = match attach(cx, &inputs).await {
        Err(error) if drop_input_names_from_types(&mut inputs, expected) => {
            attach(cx, &inputs).await.map_err(|_| error)?
        }
        attached => attached?,
    };
    let mut retyped = Vec::new();
    if let Err(mismatch) = match_files(cx, &mut attached, expected, &mut retyped) {
        // Do not read the files again if one is a pipe, or if the user has set the column's type.
        let is_given = |(name, _): &(String, String)| {
            (inputs.flags.iter()).any(|(flag, text)| flag == "column-type" && has_word(text, name))
        };
        if retyped.is_empty()
            || retyped.iter().any(is_given)
            || inputs.files.iter().any(|file| !file.can_be_read_again())
        {
            return Err(mismatch);
        }
        for (name, kind) in &retyped {
            inputs.flags.push(("column-type".into(), format!("{name}={kind}")));
        }
        attached = attach(cx, &inputs).await.map_err(|_| mismatch.clone())?;
        match_files(cx, &mut attached, expected, &mut Vec::new()).map_err(|_| mismatch)?;
        for (name, kind) in retyped {
            cx.observer.notice(format!(
                "The column {name:?} is read as {kind}, as it was when the program was written."
            ));
        }
    }
    keep_first_table_for_df(&mut attached, expected, program);
    Ok(attached)
}
