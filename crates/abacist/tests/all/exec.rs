use crate::support::{User, finish};
use serde_json::json;

#[tokio::test]
async fn a_program_comes_from_a_file_or_a_pipe_with_its_input_and_arguments() {
    let user = User::new([]).await;
    user.pipe("print(6 * 7)", &["exec", "-l", "python"]).await.prints("42");
    user.write(
        "sum.py",
        "\u{feff}import sys\r\nprint('adding')\r\nanswer = int(input()) + len(sys.argv[1])\r\n",
    );
    user.write("input.txt", "36\n");
    user.run(&["exec", "-l", "python", "sum.py", "--stdin", "input.txt", "--", "--json"])
        .await
        .prints("42")
        .says("adding");
    user.pipe("41", &["exec", "sum.py", "--stdin", "-", "--", "a"]).await.prints("42");
    assert!(user.sent().await.is_empty());
}

#[tokio::test]
async fn a_failure_exits_with_1_and_records_the_programs_own_code() {
    let user = User::new([]).await;
    let source = "import sys\nprint('so far')\nprint('\\x1b[2J', file=sys.stderr)\nsys.exit(7)";
    user.pipe(source, &["exec"])
        .await
        .fails(1, "exited with status 7")
        .says("so far\n\\u{1b}[2J\n");
    let mut record = user.pipe(source, &["exec", "--json"]).await.json(1);
    let fields = record.as_object_mut().unwrap();
    assert!(fields.remove("toolchain").unwrap().as_str().unwrap().starts_with("python 3."));
    let usage = fields.remove("usage").unwrap();
    assert!(
        ["wall_ms", "cpu_ms", "peak_memory_bytes"]
            .iter()
            .all(|name| usage[name].as_f64() > Some(0.0))
    );
    let expected = json!({
        "status": "failed", "language": "python", "result": null, "stdout": "so far\n", "stderr": "\u{1b}[2J\n", "exit_code": 7,
        "artifacts": [], "isolation": "namespaces", "warnings": [],
        "error": {"kind": "runtime", "name": "SystemExit", "message": "the program exited with status 7", "line": 4, "trace": "line 4: sys.exit(7)"},
    });
    assert_eq!(record, expected);
}

#[tokio::test]
async fn a_flag_overrides_a_variable_which_overrides_the_config() {
    let user = User::new([]).await;
    user.write(
        "config.toml",
        "version = '1'\nsystem = ''\npolicy = 'strict'\nallow_imports = ['subprocess']\ntimeout = '100ms'",
    );
    let sleep = "import subprocess, time\ntime.sleep(30)";
    finish(user.command(&["exec"]).env_remove("ABACIST_TIMEOUT"), sleep)
        .await
        .fails(1, "limit of 100ms");
    finish(user.command(&["exec"]).env("ABACIST_TIMEOUT", "0.2s"), sleep)
        .await
        .fails(1, "limit of 200ms");
    user.pipe(sleep, &["exec", "--timeout", "0.3"]).await.fails(1, "limit of 300ms");
    user.pipe("import socket", &["exec"]).await.fails(1, "blocked");
    user.pipe("import socket\n1", &["exec", "--policy", "open"]).await.prints("1");
}

#[tokio::test]
async fn with_stream_a_line_is_printed_before_the_program_ends_and_only_once() {
    use tokio::io::{AsyncBufReadExt, BufReader};

    let user = User::new([]).await;
    user.write("slow.py", "import time\nprint('begun')\ntime.sleep(500)");
    let mut command = user.command(&["exec", "slow.py", "--stream", "--timeout", "10m"]);
    let mut running =
        command.stdout(std::process::Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let first = BufReader::new(running.stdout.take().unwrap()).lines().next_line().await.unwrap();
    assert_eq!((first.as_deref(), running.try_wait().unwrap()), (Some("begun"), None));

    user.pipe("print(42)", &["exec", "--stream"]).await.prints("42");
    user.pipe("print('a')\n42", &["exec", "--stream"]).await.prints("a\n42");
    let ran = user.pipe("print('so far')\n42", &["exec", "--stream", "--json"]).await;
    assert_eq!(ran.says("so far").json(0)["result"]["value"], 42);
}
