//! What the harnesses in Rust share. Each is a fork server, whose source is in its language's folder.
//!
//! They run inside the sandbox, so a program's text never reaches a parser in the host.

mod child;
mod report;
pub mod tree;

pub use child::{command, run_reporting, scratch};
pub use report::{Finding, Raised, Report, is_outside};

use serde::Deserialize;
use serde_json::{Value as Json, json};
use std::{
    io::{self, Read, Write},
    os::unix::net::UnixStream,
    process::exit,
};

const LONGEST_STEP: usize = 1 << 16;

#[derive(Deserialize)]
pub struct Request {
    pub source: String,
    pub args: Vec<String>,
    policy: String,
    pub allow_imports: Vec<String>,
    pub allow_commands: Vec<String>,
    /// The check's rules that a grant lifts.
    #[serde(default)]
    lifted: Vec<String>,
    /// Each as its name and then its columns' types, between spaces.
    #[serde(default)]
    pub tables: Vec<String>,
    pub answering: bool,
    pub explains: bool,
    pub seed: Option<u64>,
    /// What an earlier sandbox made of the source.
    pub compiled: Option<String>,
}

impl Request {
    pub fn is_strict(&self) -> bool {
        self.policy == "strict"
    }

    /// An answer, or a figure from a user's tables, must not come from an integer that wrapped.
    pub fn checks_overflow(&self) -> bool {
        self.answering || !self.tables.is_empty()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Order {
    Run(Box<Request>),
    Rehearse {},
}

/// The harness's end of the channel: JSON, each message behind a 32-bit length.
pub struct Channel {
    stream: UnixStream,
    lifted: Vec<String>,
}

impl Channel {
    fn send(&mut self, message: &Json) -> io::Result<()> {
        let body = message.to_string();
        self.stream.write_all(&[&(body.len() as u32).to_be_bytes(), body.as_bytes()].concat())
    }

    fn receive(&mut self) -> io::Result<Order> {
        let mut length = [0; 4];
        self.stream.read_exact(&mut length)?;
        let mut body = vec![0; u32::from_be_bytes(length) as usize];
        self.stream.read_exact(&mut body)?;
        Ok(serde_json::from_slice(&body)?)
    }

    /// Tells the host what value a name has after a line.
    pub fn step(&mut self, line: u32, name: &str, datum: &Json) -> io::Result<()> {
        let message = json!({"step": [line, name, datum]});
        if message.to_string().len() < LONGEST_STEP { self.send(&message) } else { Ok(()) }
    }

    /// Tells the host what the check found. Returns whether the program may run.
    pub fn note(&mut self, findings: &[Finding]) -> io::Result<bool> {
        let holds = |found: &&Finding| !self.lifted.iter().any(|rule| rule == found.rule);
        let findings: Vec<_> = findings.iter().filter(holds).collect();
        self.send(&json!({"noted": findings}))?;
        Ok(findings.into_iter().all(Finding::is_a_warning))
    }
}

/// Serves as a fork server, and in each sandbox has `run` take one program.
pub fn serve(
    toolchain: &str,
    run: fn(&Request, &mut Channel) -> io::Result<Report>,
) -> io::Result<()> {
    abacist_lockdown::abacist_serve();
    let mut channel = Channel { stream: abacist_lockdown::take_link()?.into(), lifted: Vec::new() };
    let mut request = loop {
        channel.send(&json!({"ready": {"toolchain": toolchain}}))?;
        if let Order::Run(request) = channel.receive()? {
            break request;
        }
    };
    request.source = request.source.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    channel.lifted = std::mem::take(&mut request.lifted);
    let report = run(&request, &mut channel).unwrap_or_else(|error| Raised::from(error).into());
    channel.send(&json!({"done": report}))?;
    // Stay until the host has measured this process, which it may then kill.
    let _ = channel.stream.read(&mut [0]);
    exit(report.exit_code.into())
}
