//! The arguments of the main commands. The other commands have theirs in their own files.

use crate::parsers::choice;
use crate::{
    data::DataFlags,
    deliver::OutputFlags,
    parsers::{assignment, language, parse_since},
    sessions::SessionFlags,
    setting_flags::{ModelFlags, SandboxFlags},
};
use abacist_engine::RatingFilter;
use abacist_engine::parse_age;
use abacist_types::Language;
use clap::{Args, Subcommand};
use std::path::PathBuf;

#[derive(Args)]
pub struct Doctor {
    /// Print the AppArmor profile that this binary needs on Ubuntu, and nothing else
    #[arg(long)]
    pub apparmor_profile: bool,
    #[command(flatten)]
    pub sandbox: SandboxFlags,
}

#[derive(Args)]
pub struct Ask {
    /// In single quotes, so that the shell leaves `$` alone. `-` reads standard input
    pub question: String,
    /// Stop at the first program or plan, an agent's too: show it, and do not run it
    #[arg(long)]
    pub dry_run: bool,
    /// Have the model split the task into steps, which run as a flow
    #[arg(long, conflicts_with_all = ["agent", "session", "continues"])]
    pub plan: bool,
    #[command(flatten)]
    pub flags: QuestionFlags,
}

/// The flags that `ask` and `chat` share.
#[derive(Args)]
pub struct QuestionFlags {
    /// A file of background text
    #[arg(long, value_name = "FILE")]
    pub context: Option<PathBuf>,
    /// A file of terms, units, codes and rules for the data
    #[arg(long, value_name = "FILE")]
    pub glossary: Option<PathBuf>,
    /// Have the model act and observe step by step, with the config's tools
    #[arg(long)]
    pub agent: bool,
    /// Send the model names and types alone, and no value of the data
    #[arg(long)]
    pub private: bool,
    /// Reuse no earlier program, and resume no plan that was stopped
    #[arg(long)]
    pub fresh: bool,
    #[command(flatten)]
    pub session: SessionFlags,
    #[command(flatten)]
    pub data: DataFlags,
    #[command(flatten)]
    pub output: OutputFlags,
    #[command(flatten)]
    pub model: ModelFlags,
    #[command(flatten)]
    pub sandbox: SandboxFlags,
}

#[derive(Args)]
pub struct Exec {
    /// The program [default: standard input]
    #[arg(value_name = "FILE")]
    pub program: Option<PathBuf>,
    /// `python`, `javascript`, `sql`, `bash`, `powershell`, `julia`, `cpp` or `formula` [default: by the file's extension, or else python]
    #[arg(short, long, value_name = "LANG", value_parser = language)]
    pub language: Option<Language>,
    /// A file for the program's standard input; `-` is this command's own
    #[arg(long, value_name = "FILE")]
    pub stdin: Option<PathBuf>,
    /// Print the program's output as it comes, a line at a time
    #[arg(long)]
    pub stream: bool,
    /// The program's arguments
    #[arg(last = true, value_name = "ARG")]
    pub args: Vec<String>,
    #[command(flatten)]
    pub session: SessionFlags,
    #[command(flatten)]
    pub data: DataFlags,
    #[command(flatten)]
    pub output: OutputFlags,
    #[command(flatten)]
    pub sandbox: SandboxFlags,
}

#[derive(Args)]
pub struct Inspect {
    /// Files, URLs, `-` for standard input, or a database
    #[arg(value_name = "FILE", required_unless_present_any = ["files", "db"])]
    pub places: Vec<PathBuf>,
    #[command(flatten)]
    pub data: DataFlags,
}

#[derive(Subcommand)]
pub enum Recipe {
    /// Keep the program of a run that gave an answer, or those of a whole conversation
    Save {
        /// An id, the start of one, `last`, or a session's name
        run: String,
        /// A name, or a path that ends in `.toml`
        name: String,
        /// Replace a recipe of that name
        #[arg(long)]
        force: bool,
    },
    /// Run one, with no model
    Run(Box<RecipeRun>),
    /// Those in the home folder
    List,
}

#[derive(Args)]
pub struct RecipeRun {
    /// A name, or a path that ends in `.toml`
    pub name: String,
    /// A parameter's value, such as `rate=0.07` or `today=2027-03-31`
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = assignment)]
    pub parameters: Vec<(String, String)>,
    #[command(flatten)]
    pub data: DataFlags,
    #[command(flatten)]
    pub output: OutputFlags,
    #[command(flatten)]
    pub sandbox: SandboxFlags,
}

#[derive(Subcommand)]
pub enum Runs {
    /// The newest runs, newest first
    List {
        /// How many
        #[arg(long, value_name = "N", default_value_t = 20)]
        limit: u32,
        /// Only those with this rating: `right`, `wrong` or `none`
        #[arg(long, value_parser = choice::<RatingFilter>)]
        rating: Option<RatingFilter>,
        /// Only those that have these words in their question, program or value
        #[arg(long, value_name = "WORDS")]
        search: Option<String>,
    },
    /// Write it as one HTML file that can be sent
    Report {
        /// An id, the start of one, or `last`
        #[arg(default_value = "last")]
        run: String,
        /// [default: standard output]
        file: Option<PathBuf>,
    },
    /// Every step of one run
    Show {
        /// An id, the start of one, or `last`
        #[arg(default_value = "last")]
        run: String,
        /// Write the files that its program made into this folder
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Run its program again with no model, and say whether the value is the same
    Replay {
        /// An id, the start of one, or `last`
        #[arg(default_value = "last")]
        run: String,
        /// Its database's URL, if that needs a password
        #[arg(long, value_name = "URL")]
        db: Option<String>,
    },
    /// Make the writes that its program staged
    Apply {
        /// An id, the start of one, or `last`
        run: String,
        /// Its database's URL, if that needs a password
        #[arg(long, value_name = "URL")]
        db: Option<String>,
    },
    /// Say whether its answer was right. If so it becomes a worked example, and if not it is never reused
    Rate {
        /// An id, the start of one, or `last`
        run: String,
        #[arg(value_parser = ["right", "wrong", "none"])]
        rating: String,
    },
    /// Check that no finished run was changed or removed, and print the head of the hash chain
    Verify {
        /// A head from an earlier time, which the chain must still have
        #[arg(long, value_name = "HASH")]
        head: Option<String>,
    },
    /// Write the whole store as JSON lines, or with --since the runs from then on
    Export {
        /// [default: standard output]
        file: Option<PathBuf>,
        /// A date, or a time ago such as `7d`
        #[arg(long, value_name = "WHEN", value_parser = parse_since)]
        since: Option<jiff::Timestamp>,
    },
    /// Read the export of a whole store into this one, which must be empty
    Import {
        /// [default: standard input]
        file: Option<PathBuf>,
    },
    /// Remove old runs and their files, for good
    Prune {
        /// Such as `90d`
        #[arg(long, value_name = "AGE", value_parser = |text: &str| parse_age(text).map_err(|takes| format!("it must be {takes}")))]
        older_than: std::time::Duration,
    },
}

/// What `abacist setup` can install.
#[derive(Clone, Copy)]
pub enum Installable {
    Language(Language),
    LocalModel,
}

pub fn installable(text: &str) -> Result<Installable, String> {
    match text {
        "local" => Ok(Installable::LocalModel),
        _ => language(text).map(Installable::Language).map_err(|takes| format!("{takes}, local")),
    }
}
