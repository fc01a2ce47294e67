//! The command line's grammar: its commands, and the flags that all of them take.

use crate::{
    args::{Ask, Doctor, Exec, Inspect, Installable, QuestionFlags, Recipe, Runs, installable},
    cluster::{Cluster, Worker},
    eval::Eval,
    example::Example,
    flow::Flow,
    glossary::Glossary,
    packages::Packages,
    review::Review,
    serve::{Mcp, Serve},
    sessions::Sessions,
    stats::Stats,
    template::Template,
    token::Token,
};
use clap::{Parser, Subcommand};

/// Answers a question with a value that a sandboxed program computed.
#[derive(Parser)]
#[command(name = "abacist", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print the whole record as one JSON object, for failures too
    #[arg(long, global = true)]
    pub json: bool,
    /// Keep the record in this PostgreSQL database, in place of the home folder's file
    #[arg(long, global = true, value_name = "URL", help_heading = "Cluster")]
    pub store: Option<String>,
    /// Run programs on the workers of this NATS server, and not here
    #[arg(long, global = true, value_name = "URL", help_heading = "Cluster")]
    pub queue: Option<String>,
}

#[derive(Subcommand)]
pub enum Command {
    /// A model writes a program, the sandbox runs it, and its value is the answer
    Ask(Ask),
    /// Run a given program in the sandbox
    Exec(Exec),
    /// Ask turn after turn, with variables, tables and results carried over
    Chat(QuestionFlags),
    /// The sessions that `chat` and `--session` have made
    Sessions {
        #[command(subcommand)]
        command: Option<Sessions>,
    },
    /// A pipeline of steps in several languages
    #[command(subcommand)]
    Flow(Flow),
    /// Show how files or a database are read: tables, columns, types, and what was skipped
    Inspect(Inspect),
    /// Keep a run's program, and run it on new data with no model
    #[command(subcommand)]
    Recipe(Recipe),
    /// Score the model on a set of questions with known answers
    Eval(Eval),
    /// The record of past runs
    #[command(subcommand)]
    Runs(Runs),
    /// Success, ratings, errors, cost and latency, by model, language, template, variant and day
    Stats(Stats),
    /// The questions that wait for a person
    Review {
        #[command(subcommand)]
        command: Option<Review>,
    },
    /// List, compare and override the prompts
    Template {
        #[command(subcommand)]
        command: Option<Template>,
    },
    /// The worked examples that the model is shown
    Example {
        #[command(subcommand)]
        command: Option<Example>,
    },
    /// The terms, units, codes and rules that are kept with your data
    #[command(subcommand)]
    Glossary(Glossary),
    /// Serve HTTP: abacist's API, and the protocols of OpenAI, MCP, E2B, SandboxFusion and Piston
    Serve(Box<Serve>),
    /// Serve MCP on standard input and output
    Mcp(Box<Mcp>),
    /// Run programs for a cluster's fronts, from their queue
    Worker(Worker),
    /// A cluster's workers, and its shared files
    Cluster {
        #[command(subcommand)]
        command: Option<Cluster>,
    },
    /// The server's tokens, each with its own scopes, limits and records
    Token {
        #[command(subcommand)]
        command: Option<Token>,
    },
    /// Install a language or the local model ahead of need
    Setup {
        /// Languages, or `local` [default: python local]
        #[arg(value_name = "WHAT", value_parser = installable)]
        parts: Vec<Installable>,
    },
    /// More packages for Python's and JavaScript's programs
    Packages {
        #[command(subcommand)]
        command: Option<Packages>,
    },
    /// Try the whole set-up, and say what holds and how to mend the rest
    Doctor(Doctor),
    /// Print the script with which a shell completes these commands
    Completions { shell: clap_complete::Shell },
    /// Print the manual page, as roff
    Man,
}

impl Command {
    /// The key and the text of each setting that this command's flags override.
    pub fn overrides(&self) -> Vec<(&'static str, &str)> {
        match self {
            Self::Flow(Flow::Run(run)) => [run.model.given(), run.sandbox.given()].concat(),
            Self::Ask(Ask { flags: QuestionFlags { model, sandbox, .. }, .. })
            | Self::Chat(QuestionFlags { model, sandbox, .. })
            | Self::Eval(Eval { model, sandbox, .. }) => [model.given(), sandbox.given()].concat(),
            Self::Exec(Exec { sandbox, .. }) | Self::Doctor(Doctor { sandbox, .. }) => {
                sandbox.given()
            }
            Self::Serve(serve) => [serve.model.given(), serve.sandbox.given()].concat(),
            Self::Mcp(mcp) => [mcp.model.given(), mcp.sandbox.given()].concat(),
            Self::Worker(worker) => worker.sandbox.given(),
            Self::Recipe(Recipe::Run(run)) => run.sandbox.given(),
            _ => Vec::new(),
        }
    }
}
