//! One sandbox checks and compiles a C++ program. Another runs what that made.

mod check;
mod compile;

use abacist_guest::{Channel, Raised, Report, Request, command, run_reporting, scratch, serve};
use std::{
    env, fs,
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

const SOURCE: &str = "program.cpp";

/// The arguments: the toolchain's name, its folder, this harness's, and then the compiler's flags.
struct Toolchain {
    folder: PathBuf,
    harness: PathBuf,
    flags: Vec<String>,
}

fn main() -> io::Result<()> {
    serve(&env::args().nth(1).unwrap_or_default(), take)
}

fn take(request: &Request, channel: &mut Channel) -> io::Result<Report> {
    let mut arguments = env::args().skip(2);
    let [folder, harness] = [(); 2].map(|()| arguments.next().unwrap_or_default().into());
    let toolchain = Toolchain { folder, harness, flags: arguments.collect() };
    match &request.compiled {
        None => compile::compile(request, channel, &toolchain),
        Some(binary) => {
            run(&hex::decode(binary).map_err(io::Error::other)?, request, channel, &toolchain)
        }
    }
}

fn run(
    binary: &[u8],
    request: &Request,
    channel: &mut Channel,
    toolchain: &Toolchain,
) -> io::Result<Report> {
    let file = scratch()?.join("program");
    fs::File::options().write(true).create_new(true).mode(0o700).open(&file)?.write_all(binary)?;
    // The path that is linked in is wrong in a tier that cannot mount the toolchain there.
    let mut libraries = toolchain.folder.join("lib").into_os_string();
    libraries
        .extend(env::var_os("LD_LIBRARY_PATH").iter().flat_map(|more| [":".as_ref(), &**more]));
    let mut program = command(&file)?;
    let (status, fields) =
        run_reporting(program.args(&request.args).env("LD_LIBRARY_PATH", libraries))?;
    let fields: Vec<_> = fields.iter().map(String::as_str).collect();
    for step in fields.windows(4) {
        if let ["step", line, name, datum] = step
            && let (Ok(line), Ok(datum)) = (line.parse(), serde_json::from_str(datum))
        {
            channel.step(line, name, &datum)?;
        }
    }
    Ok(match fields[..] {
        [.., "fault", name, message, addresses] => {
            let frames = frames_at(addresses, &file, toolchain).unwrap_or_default();
            Report::ended(status, Raised { frames, ..Raised::runtime(name, message) })
        }
        _ if !status.success() => Report::ended(
            status,
            match status.code() {
                Some(code) => {
                    Raised::runtime("Exit", format!("the program exited with status {code}"))
                }
                None => Raised::runtime("Killed", format!("the program ended on {status}")),
            },
        ),
        [.., "value", datum] => match serde_json::from_str(datum) {
            Ok(datum) => Report { value: Some(datum), ..Report::default() },
            Err(error) if error.is_eof() => Raised {
                kind: "output",
                ..Raised::runtime("OutputLimit", "the program's value is too large")
            }
            .into(),
            Err(_) => {
                let needed = "`answer` must be a number, text, a date, or a container of those";
                Raised::runtime("InvalidValue", needed).into()
            }
        },
        _ => Report::default(),
    })
}

/// The program's own lines among these addresses, the outermost first.
fn frames_at(
    addresses: &str,
    binary: &Path,
    toolchain: &Toolchain,
) -> io::Result<Vec<(u32, String)>> {
    let mut tools = fs::read_dir(toolchain.folder.join("bin"))?.flatten().map(|entry| entry.path());
    let tool = tools.find(|path| path.to_string_lossy().ends_with("-addr2line"));
    let mut lookup = command(tool.ok_or(io::ErrorKind::NotFound)?)?;
    lookup.args(["--inlines", "--functions", "--demangle", "--basenames", "--exe"]).arg(binary);
    let found =
        String::from_utf8_lossy(&lookup.args(addresses.split_whitespace()).output()?.stdout)
            .into_owned();
    let frame = |pair: &[&str]| {
        let line = pair[1].strip_prefix(SOURCE)?.split([':', ' ']).nth(1)?.parse().ok()?;
        let function = pair[0].split(['(', '.']).next().filter(|&name| name != "main");
        Some((line, function.unwrap_or_default().into()))
    };
    Ok(found.lines().collect::<Vec<_>>().chunks_exact(2).rev().filter_map(frame).collect())
}
