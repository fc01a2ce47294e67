//! Each program here ends by itself, even if the limit that it tests does not hold.

use crate::Python;
use abacist_types::{FailureKind::*, Limits};

#[tokio::test]
async fn a_timeout_keeps_what_was_printed_and_the_next_program_runs() {
    let python = Python::new();
    let source = "import signal, time\nsignal.signal(signal.SIGTERM, signal.SIG_IGN)\nprint('so far', end='')\nend = time.time() + 60\nwhile time.time() < end:\n    pass";
    let execution = python.run(source, |request| request.limits.timeout_ms = 1500).await;
    assert_eq!(
        (execution.error.unwrap().kind, &*execution.stdout, execution.exit_code),
        (Timeout, "so far", 137)
    );
    assert_eq!(python.text("6 * 7").await, "42");
}

#[tokio::test]
async fn each_limit_has_its_verdict() {
    let python = Python::new();
    let small = Limits {
        timeout_ms: 60_000,
        memory_bytes: 100 << 20,
        disk_bytes: 1 << 20,
        output_bytes: 1000,
        processes: 16,
    };
    for (source, kind) in [
        ("x = b'x' * (200 << 20)", Memory),
        ("x = bytes(4 << 30)", Memory),
        (
            "import mmap\nm = mmap.mmap(-1, 200 << 20)\nfor _ in range(200):\n    m.write(bytes(1 << 20))",
            Memory,
        ),
        ("import os, time\nos.fork(); os.fork()\nx = b'x' * (50 << 20)\ntime.sleep(20)", Memory),
        ("for _ in range(10**5):\n    print('x' * 100)", Output),
        ("import sys\nprint('x' * 600)\nprint('x' * 600, file=sys.stderr)", Output),
        ("answer = 'x' * (17 << 20)", Output),
        ("import os\nos.write(3, b'\\0\\0\\0\\1!')", Output),
        ("open('a', 'wb').write(bytes(2 << 20))", Disk),
        ("for n in range(20000):\n    open(str(n), 'w').close()", Disk),
        (
            "import os, time\nfor _ in range(40):\n    if os.fork() == 0:\n        time.sleep(20)\n        os._exit(0)",
            Processes,
        ),
        (
            "import threading, time\nfor _ in range(40):\n    threading.Thread(target=time.sleep, args=[20], daemon=True).start()",
            Processes,
        ),
    ] {
        let execution = python.run(source, |request| request.limits = small).await;
        assert_eq!(
            execution.error.as_ref().map(|failure| failure.kind),
            Some(kind),
            "{source}\n{:?}",
            execution.error
        );
        assert!(execution.stdout.len() + execution.stderr.len() <= 1000);
    }
}

#[tokio::test]
async fn a_program_within_its_limits_is_left_alone() {
    // Forks share these pages, which must be counted once.
    let source = "import os, time\nx = b'x' * (50 << 20)\nfor _ in range(3):\n    if os.fork() == 0:\n        time.sleep(0.2)\n        os._exit(0)\ntime.sleep(0.2)\nprint('x' * 999)";
    let execution = Python::new()
        .run(source, |request| {
            (request.limits.memory_bytes, request.limits.output_bytes) = (120 << 20, 1000)
        })
        .await;
    assert_eq!(execution.error, None);
    assert!(execution.usage.peak_memory_bytes > 50 << 20);
}
