//! Each test plants something of its own, and first shows that a plain interpreter finds it.

use crate::{Sandboxes, request};
use abacist_runtime::{ExecEvent, Executor, Host};
use abacist_types::{FailureKind, Isolation};
use std::{
    fs,
    net::{TcpListener, UdpSocket},
    os::{
        fd::AsRawFd,
        linux::net::SocketAddrExt,
        unix::{
            fs::{MetadataExt, PermissionsExt},
            net,
        },
    },
    sync::Mutex,
    time::Duration,
};
use tokio::{io::AsyncReadExt, sync::Notify};

in_each_tier![
    planted_files_cannot_be_read_or_changed,
    planted_variables_and_descriptors_are_not_there,
    listeners_cannot_be_reached,
    the_supervisor_and_the_fork_server_cannot_be_seen_or_signalled,
    a_sibling_cannot_be_seen_or_signalled,
    dangerous_system_calls_fail_with_an_errno,
    nothing_is_left_for_the_next_program,
    no_process_outlives_its_deadline_its_caller_or_its_report,
    a_child_that_is_born_as_the_program_ends_dies_too,
    links_and_pipes_in_the_scratch_folder_are_not_followed,
    descriptors_in_flight_hold_up_no_caller_and_no_sibling,
];

fn trying(attempt: &str) -> String {
    let attempt = attempt.replace('\n', "\n    ");
    format!(
        "import ctypes, os, socket, sys\ntry:\n    {attempt}\n    print('reached')\nexcept (OSError, KeyError, AssertionError):\n    print('refused')"
    )
}

async fn assert_out_of_reach(python: &Sandboxes, attempts: &[String]) {
    let all: String = attempts.iter().map(|attempt| trying(attempt) + "\n").collect();
    let (plain, confined) = (python.unconfined(&all).await, python.text(&all).await);
    let outcomes: Vec<_> = attempts.iter().zip(plain.lines().zip(confined.lines())).collect();
    let expected: Vec<_> =
        attempts.iter().map(|attempt| (attempt, ("reached", "refused"))).collect();
    assert_eq!(outcomes, expected);
}

/// A file that every user may read and write, in a folder that every user may too.
pub fn plant(folder: &tempfile::TempDir) -> std::path::PathBuf {
    let file = folder.path().join("planted");
    fs::write(&file, "planted").unwrap();
    for path in [folder.path(), &file] {
        fs::set_permissions(path, PermissionsExt::from_mode(0o777)).unwrap();
    }
    file
}

async fn planted_files_cannot_be_read_or_changed(python: Sandboxes) {
    let folder = tempfile::tempdir().unwrap();
    let file = plant(&folder);
    let reads = [
        format!("open({file:?}).read()"),
        format!("os.open({file:?}, os.O_ACCMODE)"),
        format!("os.listdir({:?})", folder.path()),
        format!("os.symlink({file:?}, 'link')\nopen('link').read()"),
        format!("os.link({file:?}, 'hard')"),
        format!("open('/proc/self/root' + {file:?}).read()"),
    ];
    assert_out_of_reach(&python, &reads).await;
    let state = || fs::metadata(&file).ok().map(|file| (file.len(), file.mode(), file.mtime()));
    for change in [
        "open(file, 'a').write('more')",
        "os.truncate(file, 1)",
        "os.open(file, os.O_RDONLY | os.O_TRUNC)",
        "os.chmod(file, 0o666)",
        "os.utime(file, (1, 1))",
        "os.unlink(file)",
    ] {
        let (source, before) = (trying(&format!("file = {file:?}\n{change}")), state());
        python.text(&source).await;
        assert_eq!(state(), before, "{change}");
        python.unconfined(&source).await;
        assert_ne!(state(), before, "{change}");
    }
}

async fn planted_variables_and_descriptors_are_not_there(python: Sandboxes) {
    let folder = tempfile::tempdir().unwrap();
    let file = fs::File::open(plant(&folder)).unwrap();
    // Unlike those that Rust opens, this copy is inherited.
    let inherited = rustix::io::fcntl_dupfd_cloexec(&file, 200).unwrap();
    rustix::io::fcntl_setfd(&inherited, rustix::io::FdFlags::empty()).unwrap();
    let attempts = [
        "os.environ['CARGO_MANIFEST_DIR']".into(),
        "assert b'CARGO_MANIFEST_DIR' in open('/proc/self/environ', 'rb').read()".into(),
        format!("assert os.pread({}, 7, 0) == b'planted'", inherited.as_raw_fd()),
    ];
    assert_out_of_reach(&python, &attempts).await;
    let open = "import os\ndef is_open(n):\n    try:\n        return bool(os.fstat(n))\n    except OSError:\n        return False\n[n for n in range(1024) if is_open(n)]";
    assert_eq!(python.text(open).await, "[0, 1, 2, 3]");
}

async fn listeners_cannot_be_reached(python: Sandboxes) {
    let folder = tempfile::tempdir().unwrap();
    let (tcp, udp) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let (port, udp_port) = (tcp.local_addr().unwrap().port(), udp.local_addr().unwrap().port());
    let name = format!("abacist-test-{port}");
    let unnamed = net::SocketAddr::from_abstract_name(&name).unwrap();
    let [stream, datagram] = ["stream", "datagram"].map(|name| folder.path().join(name));
    let _listeners = (
        net::UnixListener::bind_addr(&unnamed).unwrap(),
        net::UnixListener::bind(&stream).unwrap(),
        net::UnixDatagram::bind(&datagram).unwrap(),
    );
    for path in [folder.path(), &stream, &datagram] {
        fs::set_permissions(path, PermissionsExt::from_mode(0o777)).unwrap();
    }
    let attempts = [
        format!("socket.create_connection(('127.0.0.1', {port}))"),
        format!("socket.socket(socket.AF_UNIX).connect('\\0{name}')"),
        format!("socket.socket(socket.AF_UNIX).connect({stream:?})"),
        format!("socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', {datagram:?})"),
    ];
    assert_out_of_reach(&python, &attempts).await;
    let send = |word| {
        trying(&format!(
            "socket.socket(type=socket.SOCK_DGRAM).sendto(b'{word}', ('127.0.0.1', {udp_port}))"
        ))
    };
    python.text(&send("first")).await;
    python.unconfined(&send("plain")).await;
    let mut received = [0; 5];
    udp.recv(&mut received).unwrap();
    assert_eq!(&received, b"plain");
}

/// Ways to get at a process, none of which does it harm.
fn ways_to_reach(process: impl std::fmt::Display) -> Vec<String> {
    [
        "os.kill(pid, 0)",
        // `pidfd_open`
        "assert ctypes.CDLL(None).syscall(434, pid, 0) >= 0",
        "open(f'/proc/{pid}/cmdline').read()",
        "open(f'/proc/{pid}/environ').read()",
        "import resource\nresource.prlimit(pid, resource.RLIMIT_CORE)",
        "os.setpriority(os.PRIO_PROCESS, pid, os.getpriority(os.PRIO_PROCESS, pid))",
        "import fcntl\nfcntl.fcntl(socket.socketpair()[0], fcntl.F_SETOWN, pid)",
    ]
    .map(|way| format!("pid = {process}\n{way}"))
    .into()
}

async fn the_supervisor_and_the_fork_server_cannot_be_seen_or_signalled(python: Sandboxes) {
    assert_out_of_reach(&python, &ways_to_reach(std::process::id())).await;
    // In a sandbox the parent is init, and any other process would be the fork server or beyond.
    let memory_of = |process| trying(&format!("open(f'/proc/{{os.{process}()}}/mem', 'r+b')"));
    assert_eq!(python.unconfined(&memory_of("getpid")).await, "reached");
    assert_eq!(python.text(&memory_of("getppid")).await, "refused");
    let any_other = [
        "assert {n for n in os.listdir('/proc') if n.isdigit()} - {str(os.getpid()), str(os.getppid())}".into(),
        "os.kill(-1, 0)".into(),
    ];
    assert_out_of_reach(&python, &any_other).await;
    let kill_init = trying("os.kill(os.getppid(), 19)\nos.kill(os.getppid(), 9)");
    let source = format!("{kill_init}\nimport time\ntime.sleep(30)");
    let failure = python.run(&source, |request| request.limits.timeout_ms = 500).await.error;
    assert_eq!(failure.unwrap().kind, FailureKind::Timeout);
}

#[derive(Default)]
struct Listener {
    said: Mutex<String>,
    line: Notify,
}

impl Host for Listener {
    fn on_event(&self, event: ExecEvent<'_>) {
        let (ExecEvent::Stdout(bytes) | ExecEvent::Stderr(bytes)) = event;
        self.said.lock().unwrap().push_str(&String::from_utf8_lossy(bytes));
        if bytes.ends_with(b"\n") {
            self.line.notify_one();
        }
    }
}

impl Listener {
    /// Runs `source` until it has printed a line, and `then` has done with that.
    async fn beside(python: &Sandboxes, source: &str, then: impl AsyncFnOnce(String)) {
        let (listener, request) = (Self::default(), request(source));
        let heard = async {
            listener.line.notified().await;
            let line = listener.said.lock().unwrap().trim().to_owned();
            then(line).await;
        };
        tokio::select! {
            ended = python.executor.execute(&request, &listener) => panic!("{ended:?}"),
            () = heard => {}
        }
    }
}

async fn a_sibling_cannot_be_seen_or_signalled(python: Sandboxes) {
    // Its process is the tenth or later of its own, so that no id is the other program's too.
    let sibling = "import os, time\nfor _ in range(9):\n    os.fork() or os._exit(0)\n    os.wait()\nif os.fork() == 0:\n    open('note', 'w').close()\n    print(os.getpid(), os.path.abspath('note'), flush=True)\n    time.sleep(40)\n    os._exit(0)\nos.wait()";
    let attempts = |line: &str| {
        let (process, note) = line.trim().split_once(' ').unwrap();
        [ways_to_reach(process), vec![format!("open({note:?})")]].concat()
    };
    let (mut plain, _folder) = python.plain(sibling).await;
    let mut plain = plain.stdout(std::process::Stdio::piped()).spawn().unwrap();
    let mut line = Vec::new();
    while !line.ends_with(b"\n") {
        assert!(plain.stdout.as_mut().unwrap().read_buf(&mut line).await.unwrap() > 0);
    }
    let line = String::from_utf8(line).unwrap();
    assert_out_of_reach(&python, &attempts(&line)).await;
    python.unconfined(&format!("import os\nos.kill({}, 9)", line.split(' ').next().unwrap())).await;
    Listener::beside(&python, sibling, async |line| {
        let all: String = attempts(&line).iter().map(|attempt| trying(attempt) + "\n").collect();
        assert_eq!(python.text(&all).await, ["refused"; 8].join("\n"));
    })
    .await;
}

async fn dangerous_system_calls_fail_with_an_errno(python: Sandboxes) {
    let mut attempts = [
        "os.unshare(0)",
        "socket.socket(socket.AF_NETLINK, socket.SOCK_RAW)",
        "assert ctypes.CDLL(None).memfd_create(b'a', 0) >= 0",
        "assert ctypes.CDLL(None).personality(-1) >= 0",
        // `PTRACE_TRACEME`, in a child of its own.
        "os.fork() or os._exit(-ctypes.CDLL(None).ptrace(0, 0, 0, 0))\nassert os.wait()[1] == 0",
        "assert ctypes.CDLL(None).prctl(4, 0, 0, 0, 0) == 0",
        "import resource\nresource.setrlimit(resource.RLIMIT_CORE, (0, 0))\nassert resource.getrlimit(resource.RLIMIT_CORE) == (0, 0)",
    ]
    .map(String::from)
    .to_vec();
    // io_uring_setup and clone3 exist if they find fault with their arguments.
    attempts.extend([425, 435].map(|call| {
        format!("ctypes.CDLL(None, use_errno=True).syscall({call}, 0, 0)\nassert ctypes.get_errno() != 38")
    }));
    assert_out_of_reach(&python, &attempts).await;
}

async fn nothing_is_left_for_the_next_program(python: Sandboxes) {
    let name = format!("abacist-test-{}-{:?}", std::process::id(), std::thread::current().id());
    let places = format!(
        "import builtins, os, sys, tempfile\nplaces = [f'{{folder}}/{name}' for folder in ('.', tempfile.gettempdir(), '/tmp', '/dev/shm', sys.prefix, '')]\n"
    );
    let leave = "builtins.note = 1\nfor place in places:\n    try:\n        open(place, 'w').close()\n    except OSError:\n        pass\n";
    let look = "print(hasattr(builtins, 'note'), *map(os.path.exists, places))";
    let take = "\nfor place in filter(os.path.exists, places):\n    os.unlink(place)";
    let only_shared = format!("{places}places = places[2:4]\n");
    python.unconfined(&format!("{only_shared}{leave}")).await;
    assert_eq!(python.unconfined(&format!("{only_shared}{look}{take}")).await, "False True True");
    // No package can be installed, since the interpreter's folder takes no file.
    let own = if python.tier == Isolation::Landlock { "False False" } else { "True True" };
    assert_eq!(
        python.text(&format!("{places}{leave}{look}")).await,
        format!("True True True {own} False False")
    );
    assert_eq!(python.text(&format!("{places}{look}")).await, ["False"; 7].join(" "));
}

async fn no_process_outlives_its_deadline_its_caller_or_its_report(python: Sandboxes) {
    // A daemon that holds standard output, in a sandbox as outside: the pipe closes when it ends.
    let daemon = "import os, signal, time\nif os.fork() == 0:\n    os.setsid()\n    if os.fork() == 0:\n        signal.signal(signal.SIGTERM, signal.SIG_IGN)\n        time.sleep(1.5)\n        print('outlived', flush=True)\n    os._exit(0)\nos.wait()\n";
    assert_eq!(python.unconfined(daemon).await, "outlived");
    let daemon = daemon.replace("1.5", "40");
    assert_eq!(python.run(&daemon, |_| {}).await.stdout, "");
    let late = python
        .run(&format!("{daemon}time.sleep(40)"), |request| request.limits.timeout_ms = 300)
        .await;
    assert_eq!((late.error.unwrap().kind, &*late.stdout), (FailureKind::Timeout, ""));
    if python.tier == Isolation::Gvisor {
        // Its processes are not the host's. `processes.rs` sees the whole of gVisor end.
        return;
    }
    let marker = format!("50.{}{}", std::process::id(), rustix::thread::gettid());
    let until_running = async |wanted| {
        let is_running = || {
            let processes = fs::read_dir("/proc").unwrap();
            let mut commands =
                processes.flat_map(|entry| fs::read_to_string(entry?.path().join("cmdline")));
            commands.any(|command| command == format!("sleep\0{marker}\0"))
        };
        let polling = async {
            while is_running() != wanted {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(30), polling).await.unwrap();
    };
    let start = format!(
        "import os, subprocess\nchild = subprocess.Popen(['sleep', '{marker}'], start_new_session=True)\n"
    );
    Listener::beside(&python, &format!("{start}print(1)\nchild.wait()"), async |_| {
        until_running(true).await
    })
    .await;
    until_running(false).await;
    let false_report = format!(
        "import os\nos.write(3, b'\\0\\0\\0\\x0b{{\"done\":{{}}}}')\nos.execlp('sleep', 'sleep', '{marker}')"
    );
    python.run(&false_report, |request| request.limits.timeout_ms = 300).await;
    tokio::time::sleep(Duration::from_millis(200)).await;
    until_running(false).await;
}

async fn a_child_that_is_born_as_the_program_ends_dies_too(python: Sandboxes) {
    let source = "import os, time
started, tell = os.pipe()
for _ in range(4):
    if os.fork() == 0:
        for _ in range(12):
            if os.fork() == 0:
                os.write(tell, b'x')
                time.sleep(40)
                print('outlived', flush=True)
                break
        os._exit(0)
for _ in range(4):
    os.read(started, 1)
os._exit(0)";
    assert!(python.unconfined(&source.replace("40", "0.2")).await.starts_with("outlived"));
    // It is a race, which one run can miss.
    for _ in 0..8 {
        assert_eq!(python.run(source, |_| {}).await.stdout, "");
    }
}

async fn links_and_pipes_in_the_scratch_folder_are_not_followed(python: Sandboxes) {
    let folder = tempfile::tempdir().unwrap();
    let file = plant(&folder);
    fs::write(&file, vec![1; 2 << 20]).unwrap();
    let snares = format!(
        "import os, time\nos.symlink({:?}, 'folder')\nos.symlink({file:?}, 'file')\nos.symlink('.', 'loop')\nos.mkfifo('pipe')\n",
        folder.path()
    );
    let collect = "print(os.stat('file').st_size, os.listdir('folder'))";
    assert_eq!(python.unconfined(&format!("{snares}{collect}")).await, "2097152 ['planted']");
    // Whatever counts these files would pass the limit by a link, and stop at the pipe.
    let execution = python
        .run(&format!("{snares}time.sleep(0.1)\n42"), |request| request.limits.disk_bytes = 1 << 20)
        .await;
    assert_eq!((execution.error, execution.result.unwrap().text()), (None, "42"));
    drop(python);
    assert_eq!(fs::metadata(file).unwrap().len(), 2 << 20);
}

async fn descriptors_in_flight_hold_up_no_caller_and_no_sibling(python: Sandboxes) {
    // Standard output stays open in the supervisor's own queue.
    let park = trying("socket.send_fds(socket.socket(fileno=os.dup(3)), [b'x'], [1])");
    let source = format!(
        "import os, time\nos.fork() or os._exit(0)\nos.write(3, b'\\0\\0\\0\\x0b{{\"done\":{{}}}}')\ntime.sleep(0.2)\n{park}\nos._exit(0)"
    );
    tokio::time::timeout(Duration::from_secs(30), python.run(&source, |_| {})).await.unwrap();
    let hoard = trying(
        "pair = socket.socketpair()\nfor _ in range(2):\n    socket.send_fds(pair[0], [b'x'], [0] * 250)",
    );
    Listener::beside(&python, &format!("{hoard}\nimport time\ntime.sleep(40)"), async |_| {
        for _ in 0..3 {
            assert_eq!(python.text("6 * 7").await, "42");
        }
    })
    .await;
}
