//! What the supervisor and the code in this crate tell each other.

use serde::{Deserialize, Serialize};
use std::{io, path::PathBuf};

/// The user and group of everything in a sandbox. It is not 0, so `exec` grants no capability.
pub const SANDBOX_ID: u32 = 1000;
/// The control socket in a fork server, and the channel in a program.
pub const LINK_DESCRIPTOR: i32 = 3;

/// One BPF instruction: code, jump if true, jump if false, operand.
pub type Instruction = (u16, u8, u8, u32);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Entry {
    /// A host file or folder, read-only.
    Bind {
        source: PathBuf,
        target: PathBuf,
    },
    Device(PathBuf),
    Folder(PathBuf),
    File {
        path: PathBuf,
        text: String,
    },
    /// Left out if an earlier entry took its path.
    Link {
        path: PathBuf,
        to: PathBuf,
    },
}

/// For the launcher: how to start a fork server.
#[derive(Debug, Serialize, Deserialize)]
pub struct ServerPlan {
    pub root: Vec<Entry>,
    pub command: Vec<String>,
    pub environment: Vec<(String, String)>,
    pub filter: Vec<Instruction>,
}

/// For the fork server: how to tighten each child.
#[derive(Debug, Serialize, Deserialize)]
pub struct Confinement {
    pub scratch: PathBuf,
    /// Made in the scratch folder. The first is the working directory.
    pub scratch_folders: Vec<String>,
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    pub filter: Vec<Instruction>,
}

/// For the fork server: make one child. Its status socket comes with the message.
#[derive(Debug, Serialize, Deserialize)]
pub struct ChildPlan {
    pub disk_bytes: u64,
    pub files: u64,
    pub data_bytes: u64,
    pub processes: u64,
    pub descriptors: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    /// Comes with the fork server's pidfd.
    Launched,
    /// Comes with init's pidfd, its `/proc`, the channel, and standard input, output and error.
    Locked,
    Exited(Exit),
    Failed(SetupError),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Exit {
    /// As `waitpid` gives it.
    pub status: i32,
    pub cpu_micros: u64,
    pub peak_memory_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum SetupStep {
    Namespaces,
    MapUser,
    Root,
    Proc,
    Scratch,
    Pipes,
    Limits,
    Capabilities,
    Landlock,
    Seccomp,
    Fork,
    Exec,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SetupError {
    pub step: SetupStep,
    pub cause: String,
}

pub(crate) trait During<T> {
    fn during(self, step: SetupStep) -> Result<T, SetupError>;
}

impl<T, E: Into<io::Error>> During<T> for Result<T, E> {
    fn during(self, step: SetupStep) -> Result<T, SetupError> {
        self.map_err(|error| SetupError { step, cause: error.into().to_string() })
    }
}
