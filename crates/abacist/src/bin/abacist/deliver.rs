//! Hands over a result in the form that the flags ask for: its value, its workings, and its files.

use crate::{
    output::{print_line, say},
    parsers::choice,
    read,
};
use abacist_disk::Folder;
use abacist_engine::{
    AnswerTemplate, Engine, Format, OutputSpec, check_report_path, explain, open_session,
    read_schema, render, result_file, run_report, session_report, write_report,
};
use abacist_types::{
    Artifact, Context,
    ErrorKind::{Storage, Usage},
    Result, Run, Value, ValueType,
};
use clap::Args;
use std::{
    fs, io,
    path::{Path, PathBuf},
};

#[derive(Args)]
#[command(next_help_heading = "Result")]
pub struct OutputFlags {
    /// The answer's type: integer, number, decimal, boolean, text, date, list, table, json or expression
    #[arg(short = 't', long = "type", value_name = "TYPE", value_parser = choice::<ValueType>)]
    pub answer_type: Option<ValueType>,
    /// A JSON Schema, in JSON or YAML, that the value must fit
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// How the value is printed: text, json, csv, markdown, yaml, toml, xml, html or hcl. xlsx writes answer.xlsx
    #[arg(long, value_name = "FORMAT", value_parser = choice::<Format>)]
    format: Option<Format>,
    /// The folder for the program's files and plots. Nothing in it is overwritten
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Also write one HTML file that can be sent. In a session, it has every turn
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// A sentence around the exact value, such as 'Revenue was {{ value }}'
    #[arg(long, value_name = "TEXT")]
    answer_template: Option<String>,
    /// Show the program beside the value of each step
    #[arg(long)]
    explain: bool,
}

impl OutputFlags {
    /// What the flags ask of the value. It checks them all, so that a mistake is found before
    /// anything runs.
    pub async fn wanted(&self, engine: &Engine) -> Result<OutputSpec> {
        self.answer_template.as_deref().map(AnswerTemplate::new).transpose()?;
        if let Some(out) = self
            .out
            .as_ref()
            .filter(|out| out.ancestors().any(|above| above.exists() && !above.is_dir()))
        {
            return Err(Usage.error(format!("--out {} is no folder", out.display())));
        }
        self.report.as_deref().map(check_report_path).transpose()?;
        let schema = match &self.schema {
            Some(path) => Some(read(engine, path, read_schema).await?),
            None => None,
        };
        Ok(OutputSpec { schema, format: self.format.unwrap_or_default(), explains: self.explain })
    }

    /// Whether the value is printed as it is, and not as a document or in a sentence.
    pub fn is_plain(&self) -> bool {
        self.format.is_none() && self.answer_template.is_none() && self.answer_type.is_none()
    }

    /// Prints the run's value, and saves its files. If the value `is_shown` already, as it is in a
    /// JSON record, nothing more goes to standard output.
    pub async fn deliver(&self, engine: &Engine, run: &Run, is_shown: bool) -> Result<()> {
        let Some((request, execution)) = run.last_execution() else { return Ok(()) };
        let value = run.outcome().and_then(|(outcome, _)| outcome.value());
        if self.explain {
            say(&explain(&request.program, &execution.workings, value));
        }
        let mut lines = match &self.out {
            Some(folder) => save_all(&execution.artifacts, folder)?,
            None => execution.artifacts.iter().map(|file| file.name.clone()).collect(),
        };
        if self.out.is_none() && !lines.is_empty() {
            say(&format!(
                "The program made {}. `abacist runs show {} --out DIR` writes its files.",
                lines.join(", "),
                run.id
            ));
        }
        if let Some(value) = value {
            say_if_empty(value);
            let sentence = self
                .answer_template
                .as_deref()
                .map(|text| AnswerTemplate::new(text)?.render(value))
                .transpose()?;
            let format = self.format.unwrap_or_default();
            let document = match &sentence {
                Some(sentence) => render(sentence, format)?,
                None => result_file(&engine.cx, run, value, format).await?,
            };
            lines = vec![match format {
                Format::Xlsx => {
                    save(self.out.as_deref().unwrap_or(Path::new("")), "answer.xlsx", &document)?
                }
                _ => String::from_utf8_lossy(&document).into(),
            }];
        }
        // With no value, the files are the answer.
        if is_shown || lines.is_empty() { Ok(()) } else { print_line(&lines.join("\n")) }
    }

    /// Writes the report that `--report` asks for, whether or not the run gave an answer.
    pub async fn write_report(&self, engine: &Engine, run: &Run) -> Result<()> {
        let (Some(path), None) = (&self.report, run.error()) else { return Ok(()) };
        let session = run.session().map(|name| open_session(&engine.cx, Some(name))).transpose()?;
        let html = match session {
            Some(session) if !session.history().await?.is_empty() => {
                session_report(&engine.cx, &session).await?
            }
            _ => run_report(&engine.cx, run).await?,
        };
        hand_over_report(&html, Some(path))
    }
}

/// Writes a report to `path`, or with none to standard output.
pub fn hand_over_report(html: &str, path: Option<&Path>) -> Result<()> {
    let Some(path) = path.filter(|path| *path != Path::new("-")) else { return print_line(html) };
    write_report(path, html)?;
    say(&format!("Wrote {}", path.display()));
    Ok(())
}

/// Says that a table has no rows, since a header alone could be taken for a failure.
pub fn say_if_empty(value: &Value) {
    if value.value_type() == ValueType::Table && value.json()["rows"][0].is_null() {
        say("The table is empty: it has no rows.");
    }
}

/// Writes the artifacts into `folder`, and returns their paths.
pub fn save_all(artifacts: &[Artifact], folder: &Path) -> Result<Vec<String>> {
    artifacts.iter().map(|file| save(folder, &file.name, file.content())).collect()
}

/// Writes a new file, and returns its path. A name that is taken gets a number. No link below
/// `folder` is followed.
fn save(folder: &Path, name: &str, content: &[u8]) -> Result<String> {
    let wanted = folder.join(name);
    let write = || -> io::Result<PathBuf> {
        if wanted.ancestors().skip(1).take(name.matches('/').count()).any(Path::is_symlink) {
            return Err(io::Error::other("a folder on the way is a link"));
        }
        wanted.parent().map(fs::create_dir_all).transpose()?;
        let stem = wanted.file_stem().unwrap_or_default().display();
        let extension =
            wanted.extension().map_or(String::new(), |own| format!(".{}", own.display()));
        let mut path = wanted.clone();
        for number in 2.. {
            match abacist_disk::write_new(&path, content) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                    path.set_file_name(format!("{stem}-{number}{extension}"))
                }
                written => return written.map(|()| path),
            }
        }
        Ok(path)
    };
    let path = write()
        .context(Storage, format_args!("cannot write {}", wanted.display()))
        .map_err(|error| Folder::Given(folder).explain_if_full(error))?;
    say(&format!(
        "Wrote {}{}",
        path.display(),
        if path == wanted { String::new() } else { format!(", since {} exists", wanted.display()) }
    ));
    Ok(path.display().to_string())
}
