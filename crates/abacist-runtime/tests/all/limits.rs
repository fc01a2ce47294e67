//! Each program here ends by itself, even if the limit that it tests does not hold.

use crate::Sandboxes;
use abacist_types::{FailureKind::*, Isolation, Limits};

in_each_tier![
    a_timeout_keeps_what_was_printed_and_the_next_program_runs,
    a_default_time_limit_excuses_loading_and_not_sleeping,
    each_limit_has_its_verdict,
    memory_cannot_be_hidden_from_the_limit,
    a_program_within_its_limits_is_left_alone,
    cpu_time_and_peak_memory_are_reported,
];

const SMALL: Limits = Limits {
    timeout_ms: 60_000,
    max_wait_ms: 0,
    cpu_ms: None,
    memory_bytes: 100 << 20,
    disk_bytes: 1 << 20,
    output_bytes: 1000,
    processes: 16,
    files: 100,
};

async fn a_timeout_keeps_what_was_printed_and_the_next_program_runs(python: Sandboxes) {
    let source = "import signal, time\nsignal.signal(signal.SIGTERM, signal.SIG_IGN)\nprint('so far', end='')\nend = time.time() + 60\nwhile time.time() < end:\n    pass";
    let execution = python.run(source, |request| request.limits.timeout_ms = 1500).await;
    let failure = execution.error.unwrap();
    assert_eq!(
        (&*failure.name, &*execution.stdout, execution.exit_code),
        ("Timeout", "so far", 137)
    );
    assert_eq!(python.text("6 * 7").await, "42");
}

async fn a_default_time_limit_excuses_loading_and_not_sleeping(python: Sandboxes) {
    let slow_library = "import time\nend = time.time() + 3\nwhile time.time() < end:\n    pass";
    let load = format!(
        "import sys\nwith open('pint.py', 'w') as file:\n    file.write({slow_library:?})\nsys.path.insert(0, '.')\nimport pint"
    );
    for (source, max_wait_ms, verdict) in [
        (&*load, 60_000, None),
        (&*load, 0, Some("Timeout")),
        ("import time\ntime.sleep(20)", 60_000, Some("Timeout")),
    ] {
        let limits = Limits { timeout_ms: 2000, max_wait_ms, cpu_ms: Some(60_000), ..SMALL };
        let failure = python.run(source, |request| request.limits = limits).await.error;
        assert_eq!(failure.as_ref().map(|failure| &*failure.name), verdict, "{source}");
    }
}

async fn assert_verdict(python: &Sandboxes, source: &str, limits: Limits, name: &str) {
    let source = format!("import mmap, os, socket, sys, threading, time\n{source}");
    let execution = python.run(&source, |request| request.limits = limits).await;
    let kind = match name {
        "CpuLimit" => Timeout,
        "MemoryLimit" => Memory,
        "ProcessLimit" => Processes,
        "OutputLimit" => Output,
        _ => Disk,
    };
    let verdict = execution.error.as_ref().map(|failure| (failure.kind, &*failure.name));
    assert_eq!(verdict, Some((kind, name)), "{source}\n{execution:?}");
    assert!(execution.stdout.len() + execution.stderr.len() <= 1000);
}

async fn each_limit_has_its_verdict(python: Sandboxes) {
    let spin = "def spin(seconds):\n    while time.process_time() < seconds:\n        pass\n";
    for source in [
        "spin(20)",
        // No one of these is over the limit.
        "for _ in range(10):\n    os.fork() or (spin(0.15), os._exit(0))\n    os.wait()",
    ] {
        let limits = Limits { cpu_ms: Some(500), ..SMALL };
        assert_verdict(&python, &format!("{spin}{source}"), limits, "CpuLimit").await;
    }
    for (source, name) in [
        ("x = b'x' * (200 << 20)", "MemoryLimit"),
        ("x = b'x' * (1 << 30)", "MemoryLimit"),
        ("os.fork(); os.fork()\nx = b'x' * (50 << 20)\ntime.sleep(20)", "MemoryLimit"),
        ("for _ in range(10**5):\n    print('x' * 100)", "OutputLimit"),
        ("print('x' * 600)\nprint('x' * 600, file=sys.stderr)", "OutputLimit"),
        ("os.write(3, b'\\0\\0\\0\\1!')", "OutputLimit"),
        ("open('a', 'wb').write(bytes(2 << 20))", "DiskLimit"),
        ("for n in range(8):\n    open(str(n), 'wb').write(bytes(1 << 19))", "DiskLimit"),
        (
            "import tempfile\nfiles = [tempfile.TemporaryFile(buffering=0) for _ in range(8)]\nfor file in files:\n    file.write(bytes(1 << 19))\ntime.sleep(20)",
            "DiskLimit",
        ),
        (
            "import ctypes, tempfile\nfor _ in range(8):\n    with tempfile.TemporaryFile(buffering=0) as file:\n        file.write(bytes(1 << 19))\n        ctypes.CDLL(None).mmap(None, ctypes.c_size_t(1), 1, 1, file.fileno(), None)\ntime.sleep(20)",
            "DiskLimit",
        ),
        ("for n in range(200):\n    open(str(n), 'w').close()", "FileLimit"),
    ] {
        assert_verdict(&python, source, SMALL, name).await;
    }
    let roomy = Limits { memory_bytes: 1 << 30, ..SMALL };
    for (source, name) in [
        ("answer = 'x' * (17 << 20)", "OutputLimit"),
        ("for _ in range(40):\n    os.fork() or (time.sleep(20), os._exit(0))", "ProcessLimit"),
        (
            "for _ in range(40):\n    threading.Thread(target=time.sleep, args=[20], daemon=True).start()",
            "ProcessLimit",
        ),
    ] {
        assert_verdict(&python, source, roomy, name).await;
    }
}

async fn memory_cannot_be_hidden_from_the_limit(python: Sandboxes) {
    // Each page is dropped from the resident set, and stays in its mapping.
    let fill = "def fill(size):\n    m = mmap.mmap(-1, size)\n    for at in range(0, size, 1 << 20):\n        m.write(b'x' * (1 << 20))\n        m.madvise(mmap.MADV_DONTNEED, at, 1 << 20)\n    return m\n";
    let sockets = "os.fork(); os.fork(); os.fork()\npairs = [socket.socketpair() for _ in range(120)]\nfor end in sum(pairs, ()):\n    end.setblocking(False)\n    end.send(bytes(1 << 20))";
    for source in ["kept = fill(400 << 20)", "kept = [fill(8 << 20) for _ in range(50)]", sockets] {
        // gVisor keeps sockets in its kernel's own memory, which only a cgroup counts.
        if source != sockets || python.tier != Isolation::Gvisor {
            assert_verdict(
                &python,
                &format!("{fill}{source}\ntime.sleep(20)"),
                SMALL,
                "MemoryLimit",
            )
            .await;
        }
    }
}

async fn a_program_within_its_limits_is_left_alone(python: Sandboxes) {
    // Forks share these pages, which must be counted once.
    let source = "import os, time\nx = b'x' * (50 << 20)\nopen('a', 'wb').write(bytes(900_000))\nfor _ in range(3):\n    os.fork() or (time.sleep(0.2), os._exit(0))\ntime.sleep(0.2)\nprint('x' * 999)";
    let limits = Limits { memory_bytes: 120 << 20, processes: 4, ..SMALL };
    assert_eq!(python.run(source, |request| request.limits = limits).await.error, None);
}

async fn cpu_time_and_peak_memory_are_reported(python: Sandboxes) {
    let work = "x = b'x' * (60 << 20)\nend = time.process_time() + 0.3\nwhile time.process_time() < end:\n    pass\n";
    for around in ["WORK", "if os.fork() == 0:\n    exec('''WORK''')\n    os._exit(0)\nos.wait()"] {
        let source = format!("import os, time\n{}", around.replace("WORK", work));
        let usage = python.run(&source, |_| {}).await.usage;
        assert!(usage.cpu_ms >= 280.0 && usage.peak_memory_bytes > 60 << 20, "{usage:?}");
    }
    let idle = python.run("import time\ntime.sleep(1)", |_| {}).await.usage;
    assert!(idle.cpu_ms < idle.wall_ms / 2.0 && idle.peak_memory_bytes < 60 << 20, "{idle:?}");
}
