//! What the supervisor and the code in this crate tell each other.

use serde::{Deserialize, Serialize};
use std::{io, path::PathBuf, time::Duration};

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
    /// A host folder that programs can change.
    Writable {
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

/// For the launcher: what to start.
#[derive(Debug, Serialize, Deserialize)]
pub struct LaunchPlan {
    pub enclosure: Enclosure,
    pub command: Vec<String>,
    pub environment: Vec<(String, String)>,
    pub filter: Vec<Instruction>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Enclosure {
    /// New namespaces, with this file tree.
    Namespaces(Vec<Entry>),
    Landlock(FileRules),
    /// The command is runsc, which makes its own. The files that join its cgroup come with the
    /// plan, and it gets the control socket as standard input.
    Runsc,
    /// This launcher is inside gVisor, and becomes the command.
    Guest,
}

/// For the launcher, before its plan: what to remove at its end.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Leftover {
    Folder(PathBuf),
    Cgroup(PathBuf),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FileRules {
    pub listable: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Walls {
    Namespaces,
    Landlock,
    Gvisor,
}

/// For the fork server: how to tighten each child.
#[derive(Debug, Serialize, Deserialize)]
pub struct Confinement {
    pub walls: Walls,
    /// Made in the scratch folder. The first has the program's own files, and is the working
    /// directory unless there are mounts.
    pub scratch_folders: Vec<String>,
    /// Folders of the tree, each with its name in the scratch folder. The first is the working directory.
    pub mounts: Vec<(PathBuf, String)>,
    /// The port on the sandbox's own loopback at which the supervisor listens.
    pub proxy_port: Option<u16>,
    pub inputs: Vec<InputFile>,
    /// Beside these, a program can write to its scratch folder.
    pub files: FileRules,
    pub filter: Vec<Instruction>,
    /// Refers calls to init's gate, with Landlock's walls alone.
    pub gate_filter: Vec<Instruction>,
}

/// A file that each program finds in its scratch folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InputFile {
    pub source: PathBuf,
    /// Within the scratch folder.
    pub path: PathBuf,
    /// Else it is a link, which `grep -r` and `find -type f` pass over.
    pub is_copied: bool,
    pub is_writable: bool,
}

/// For the fork server: make one child.
///
/// With it come the status socket and the files that join its cgroup. Then, for gVisor, come the
/// channel and the three standard streams, and for cgroup v2 the cgroup's folder.
#[derive(Debug, Serialize, Deserialize)]
pub struct ChildPlan {
    /// The scratch folder, and any other that counts against the same limits.
    pub scratch: Vec<PathBuf>,
    pub cgroup_files: usize,
    pub disk_bytes: u64,
    pub files: u64,
    pub data_bytes: u64,
    pub processes: u64,
    pub descriptors: u64,
}

/// For init. A closed status socket also means `Stop`.
#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    Stop,
    Measure,
    /// For a supervisor that cannot hold the fuse itself.
    SetFuse(Option<Duration>),
    /// After an end that left files: send those that fit this many bytes.
    Collect(u64),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    /// Comes with the pidfd of what the launcher started.
    Launched,
    /// Comes with the pidfds of init and the program, their `/proc`, the fuse, the channel, and
    /// standard input, output and error, and then any listener for the proxy. No descriptor can
    /// leave gVisor.
    ///
    /// The fuse is a timer that the supervisor sets, and at whose end init kills the program.
    Locked,
    Measured(Reading),
    /// The status is as `waitpid` gives it.
    Exited(i32, Reading),
    /// A name and a length. Its content follows, in messages that are not JSON.
    File(String, u64),
    /// The last after [`Order::Collect`], with how many files were left out.
    Collected(u64),
    Failed(SetupError),
}

/// What a program's processes use together.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Reading {
    /// Processes and threads.
    pub tasks: u64,
    /// Whether there is, or was, any process but the program's first.
    pub has_forked: bool,
    pub cpu_micros: u64,
    /// Whether any thread is running, or waits for a processor or the disk.
    pub is_busy: bool,
    pub memory_bytes: u64,
    /// The most that any one process has held.
    pub peak_bytes: u64,
    pub disk_bytes: u64,
    pub files: u64,
    /// Whether the working directory holds anything. Only the last reading says.
    pub has_left_files: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum SetupStep {
    Namespaces,
    Cgroup,
    MapUser,
    Root,
    Proc,
    Scratch,
    Network,
    Pipes,
    Limits,
    Capabilities,
    Landlock,
    Seccomp,
    Fork,
    Exec,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetupError {
    pub step: SetupStep,
    pub cause: String,
    pub errno: Option<i32>,
}

impl SetupError {
    pub(crate) fn new(step: SetupStep, cause: String) -> Self {
        Self { step, cause, errno: None }
    }
}

pub(crate) trait During<T> {
    fn during(self, step: SetupStep) -> Result<T, SetupError>;
}

impl<T, E: Into<io::Error>> During<T> for Result<T, E> {
    fn during(self, step: SetupStep) -> Result<T, SetupError> {
        self.map_err(Into::into).map_err(|error| SetupError {
            step,
            cause: error.to_string(),
            errno: error.raw_os_error(),
        })
    }
}
