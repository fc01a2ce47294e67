//! Fits the files that a user gives to those that a recipe was saved with.

use abacist_execution::{
    attached::Attached,
    context::RunContext,
    inputs::{FileSpec, Inputs},
};
use abacist_replay::expected::{self, Columns, ExpectedFile, attach_for};
use abacist_types::{ErrorKind::Usage, Program, Result};

/// What a recipe says of its data.
#[derive(Clone, Copy)]
pub(crate) struct SavedInputs<'a> {
    pub files: &'a [ExpectedFile],
    pub flags: &'a [(String, String)],
    pub database: Option<&'a Columns>,
}

impl SavedInputs<'_> {
    /// Opens `inputs` under the names that `program` knows. Fails if they are not what it takes.
    /// `inputs` gets the saved flags.
    pub async fn attach(
        self,
        cx: &RunContext,
        program: &Program,
        inputs: &mut Inputs,
    ) -> Result<Attached> {
        if self.database.is_some() != inputs.database.is_some() {
            return Err(Usage.error(if self.database.is_some() {
                "the recipe needs a database, from --db"
            } else {
                "the recipe uses no database"
            }));
        }
        self.name_files(&mut inputs.files)?;
        self.add_flags(inputs);
        let attached = attach_for(cx, program, inputs, self.files).await?;
        if let Some((columns, database)) = self.database.zip(attached.database.as_ref()) {
            expected::check(columns, &database.tables, "the database")?;
        }
        Ok(attached)
    }

    /// Names each file after the input that its own name starts with. Several files for one input
    /// become one table. Any file that is left is matched by its columns, once it has been read.
    fn name_files(self, files: &mut Vec<FileSpec>) -> Result<()> {
        for file in files.iter_mut() {
            let stem =
                file.place.file_prefix().unwrap_or_default().to_string_lossy().to_lowercase();
            let stem = stem.replace(|c: char| !c.is_alphanumeric(), "_");
            let starts_it = self.files.iter().filter(|input| stem.starts_with(&input.name));
            file.name = match self.files {
                [only] => Some(only.name.clone()),
                _ if file.name.is_some() => file.name.take(),
                _ => starts_it.max_by_key(|input| input.name.len()).map(|input| input.name.clone()),
            };
        }
        for ExpectedFile { name, .. } in self.files {
            let is_its = |file: &FileSpec| file.name.as_ref() == Some(name) && file.place.is_file();
            if files.iter().filter(|file| is_its(file)).count() > 1 {
                let own =
                    files.extract_if(.., |file| is_its(file)).map(|file| (file.origin(), file));
                let folder = FileSpec::folder(name, without_common_folder(own.collect()))?;
                files.push(FileSpec { name: Some(name.clone()), ..folder });
            }
        }
        Ok(())
    }

    /// Puts the saved flags before those that the user gave, except where one is replaced.
    fn add_flags(self, inputs: &mut Inputs) {
        let has_no_sheets = |file: &FileSpec| {
            file.place.extension().is_some_and(|extension| {
                ["csv", "tsv", "json", "jsonl", "parquet"].iter().any(|own| extension == *own)
            })
        };
        let is_irrelevant = |flag: &str| flag == "sheet" && inputs.files.iter().all(has_no_sheets);
        let is_replaced = |flag: &str| {
            !["column-type", "missing"].contains(&flag)
                && inputs.flags.iter().any(|(given, _)| given == flag)
        };
        let saved =
            self.flags.iter().filter(|(flag, _)| !is_irrelevant(flag) && !is_replaced(flag));
        inputs.flags = saved.chain(&inputs.flags).cloned().collect();
    }
}

/// Shortens each path by the folders that all of them start with.
fn without_common_folder(mut files: Vec<(String, FileSpec)>) -> Vec<(String, FileSpec)> {
    while let Some(folder) = files[0].0.find('/').map(|slash| files[0].0[..=slash].to_owned())
        && files.iter().all(|(path, _)| path.starts_with(&folder))
    {
        files.iter_mut().for_each(|(path, _)| _ = path.drain(..folder.len()));
    }
    files
}
