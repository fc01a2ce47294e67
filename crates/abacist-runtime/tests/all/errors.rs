use crate::Sandboxes;
use abacist_types::{FailureKind::*, Policy};

#[tokio::test]
async fn an_error_has_its_kind_name_and_own_line() {
    let python = Sandboxes::new();
    for (source, kind, name, line, exit_code) in [
        ("a = 1\nx = 6 * 2 = 12", Syntax, "SyntaxError", Some(2), 1),
        ("a = 1\nreturn a", Syntax, "SyntaxError", Some(2), 1),
        ("if True:\nx = 1", Syntax, "IndentationError", Some(2), 1),
        ("def f():\n    return 1 / 0\nf()", Runtime, "ZeroDivisionError", Some(2), 1),
        ("import json\njson.loads('{')", Runtime, "JSONDecodeError", Some(2), 1),
        ("\neval('1 +')", Runtime, "SyntaxError", Some(2), 1),
        ("def f():\n    f()\nf()", Runtime, "RecursionError", Some(2), 1),
        ("import sys\nanswer = 1\nsys.exit(3)", Runtime, "SystemExit", Some(3), 3),
        ("import os\nos._exit(4)", Runtime, "Exit", None, 4),
        ("import os\nos.kill(os.getpid(), 15)", Runtime, "Killed", None, 143),
        ("answer = float('nan')", Runtime, "InvalidValue", None, 0),
        ("answer = [np.mean([])]", Runtime, "InvalidValue", None, 0),
        ("answer = Decimal('Infinity')", Runtime, "InvalidValue", None, 0),
        ("answer = np.datetime64('NaT', 'D')", Runtime, "InvalidValue", None, 0),
        ("answer = complex('inf')", Runtime, "InvalidValue", None, 0),
        ("answer = object()", Runtime, "InvalidValue", None, 1),
        ("answer = []\nanswer.append(answer)", Runtime, "InvalidValue", None, 1),
        ("answer = ValueError('bad')", Runtime, "ValueError", None, 1),
    ] {
        let execution = python.run(source, |_| {}).await;
        let failure = execution.error.unwrap_or_else(|| panic!("{source}"));
        assert_eq!(
            (failure.kind, &*failure.name, failure.line, execution.exit_code),
            (kind, name, line, exit_code),
            "{source}"
        );
        assert_eq!(execution.result, None);
    }
}

#[tokio::test]
async fn a_trace_has_the_programs_frames_alone() {
    let source = "import statistics\ndef mean():\n    return statistics.mean([])\nanswer = mean()";
    let failure = Sandboxes::new().run(source, |_| {}).await.error.unwrap();
    assert_eq!(
        failure.trace,
        "line 4: answer = mean()\nline 3, in mean: return statistics.mean([])"
    );
}

#[tokio::test]
async fn the_strict_check_stops_a_program_before_it_starts() {
    let python = Sandboxes::new();
    for (last_line, kind, words) in [
        (
            "import subprocess",
            Blocked,
            "`subprocess` is blocked by the strict policy; the allow_imports",
        ),
        ("from ctypes import util", Blocked, "`ctypes` is blocked"),
        ("import urllib.request", Blocked, "`urllib.request` is blocked"),
        ("f = eval", Blocked, "`eval` is blocked"),
        (
            "def f(): return totl_cost",
            Runtime,
            "name 'totl_cost' is not defined. Did you mean 'total_cost'?",
        ),
    ] {
        let source = format!("total_cost = 1\nprint('started')\n{last_line}");
        let execution = python.run(&source, |request| request.policy = Policy::Strict).await;
        let failure = execution.error.unwrap();
        assert_eq!(
            (failure.kind, failure.line, &*execution.stdout),
            (kind, Some(3), ""),
            "{source}"
        );
        assert!(failure.message.contains(words), "{failure}");
    }
}

#[tokio::test]
async fn the_strict_check_reads_the_tree_and_not_the_text() {
    let python = Sandboxes::new();
    for source in [
        "# import os, subprocess\ncosts = 'import os; eval(1)'\nsocket_count = 42\nsocket_count",
        "import re\nlen(re.compile('a').findall('a' * 42))",
        "def eval(x):\n    return x\neval(42)",
        "def f():\n    global n\n    n = 42\nf()\nn",
        "from math import *\nfloor(42.5)",
        "from urllib import parse\nint(parse.unquote('%342'))",
        "[last := n for n in range(43)]\nlast",
        "class A:\n    n = 42\n    def f(self):\n        return super().__init__ and A.n\nA().f()",
        "try:\n    1 / 0\nexcept Exception as e:\n    answer = 42 if e else 0",
        "match {'n': 42}:\n    case {'n': n, **rest}:\n        answer = n + len(rest)",
        "import shlex\nint(shlex.quote('42'))",
        "try:\n    import ujson as json\nexcept ImportError:\n    import json\njson.loads('42')",
    ] {
        let execution = python
            .run(source, |request| {
                (request.policy, request.answering) = (Policy::Strict, true);
                request.allow_imports = vec!["shlex".into()];
            })
            .await;
        assert_eq!(
            execution.result.as_ref().map(|value| value.text()),
            Some("42"),
            "{source}\n{execution:?}"
        );
    }
}

#[tokio::test]
async fn the_text_of_a_caught_error_is_no_answer() {
    let python = Sandboxes::new();
    let source = "try:\n    answer = 1 / 0\nexcept Exception as e:\n    print(f'Sorry, {e}')";
    let failure = python.run(source, |request| request.answering = true).await.error.unwrap();
    assert_eq!((&*failure.name, failure.line), ("ZeroDivisionError", Some(2)));
    assert_eq!(python.text(source).await, "Sorry, division by zero");
}
