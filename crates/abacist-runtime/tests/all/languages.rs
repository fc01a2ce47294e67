//! What is particular to one language. `conformance.rs` has what all share.

use crate::Sandboxes;
use abacist_runtime::LanguageProfile;
use abacist_types::{ExecRequest, Execution, FailureKind, Language, Language::*, Policy};
use proptest::{prelude::*, strategy::ValueTree, test_runner::TestRunner};

pub fn as_a_models(request: &mut ExecRequest) {
    (request.policy, request.answering) = (Policy::Strict, true);
}

/// The value's text, or the error's name and line.
fn outcome(execution: &Execution) -> String {
    match (&execution.result, &execution.error) {
        (Some(value), _) => value.to_string(),
        (_, Some(error)) => format!("{} on {}", error.name, error.line.unwrap_or(0)),
        _ => "nothing".into(),
    }
}

async fn assert_outcomes(language: Language, adjust: fn(&mut ExecRequest), cases: &[(&str, &str)]) {
    let (sandboxes, mut faults) = (Sandboxes::new(), Vec::new());
    for (source, expected) in cases {
        let execution = sandboxes.run_in(language, source, adjust).await;
        if outcome(&execution) != *expected {
            faults.push(format!(
                "{source}\n    not {expected}: {:?}",
                (outcome(&execution), execution.error, execution.stderr)
            ));
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[tokio::test]
async fn python_is_not_tripped_by_innocent_words_or_by_units_that_cancel() {
    let cases = [
        ("requests = [120, 80]\nrequests.append(45)\nanswer = sum(requests)", "245"),
        ("from urllib.parse import urlparse\nurlparse('https://a.test/b').path", "/b"),
        ("def write_text(x):\n    return x\nanswer = write_text(1)", "1"),
        ("import pint\nu = pint.UnitRegistry()\nanswer = 5 * u.km / (200 * u.m)", "25"),
    ];
    assert_outcomes(Python, as_a_models, &cases).await;
}

#[tokio::test]
async fn javascript_awaits_imports_and_keeps_every_digit() {
    let cases = [
        ("await new Promise((done) => setTimeout(done, 5, 42))", "42"),
        (
            "import { sep } from 'path';\nconst { EOL } = require('os');\nanswer = [sep, EOL]",
            r#"["/", "\n"]"#,
        ),
        ("const { join } = await import('node:path');\njoin('a', 'b')", "a/b"),
        ("export const answer = import.meta.url.endsWith('.mjs')", "true"),
        ("#!/usr/bin/env node\n'use strict';\nif (require.main === module) console.log(1)", "1"),
        ("'use strict';\nundeclared = 1", "ReferenceError on 2"),
        ("async function main() { return 2n ** 64n + 1n; }\nmain()", "18446744073709551617"),
        ("function main() { console.log(7); return 0; }\nmain()", "7"),
        ("let answer;\nsetTimeout(() => { answer = 3; }, 5)", "3"),
        ("const n = 42;\nconsole.log(n);\nn === 0 && console.log('none')", "42"),
        ("[1].map((n) => console.log(n + 1))", "2"),
        ("const seen = new Set();\nconsole.log(5);\nseen.add(1)", "5"),
        ("const add = (a, b) => a + b;\nadd(1, 2)", "3"),
        ("new Map([[1, new Set('ab')]])", r#"{"1": ["a", "b"]}"#),
        ("await new Promise(() => {})", "Error on 0"),
        ("\nPromise.reject(new TypeError('a'));\n1", "TypeError on 2"),
        ("require('child_process').execSync('node -p 6*7').toString().trim()", "42"),
    ];
    assert_outcomes(JavaScript, |_| {}, &cases).await;
    let checked = [
        ("require(42)", "BlockedCall on 1"),
        ("require(`fs`).writeFileSync('/etc/planted', 'a')", "BlockedWrite on 1"),
    ];
    assert_outcomes(JavaScript, as_a_models, &checked).await;
}

#[tokio::test]
async fn sql_gives_its_last_result_set_with_its_types() {
    let cases = [
        ("CREATE TABLE t (n INT); INSERT INTO t VALUES (42) RETURNING n", "42"),
        ("SELECT count(*) AS \"Count\" FROM range(3); CREATE TABLE t (n INT)", "3"),
        ("CREATE TABLE t AS SELECT 'a' k, 1 n;\nPIVOT t ON k USING sum(n)", "1"),
        ("SELECT sum(n) FROM range(0) t(n)", "nothing"),
        ("SELECT TOP 1 n FROM range(3) t(n)", "ParserError on 1"),
        ("SELECT 'é';\n/* ; */\nSELECT 1\nFROM missing", "CatalogError on 4"),
        ("SELECT age(DATE '2024-03-08', DATE '1990-05-17')", "33 years 9 months 22 days"),
        ("SELECT 19.99::REAL -- short", "19.99"),
        ("SELECT 'az'::BLOB", "617a"),
        ("SELECT 'a", "ParserError on 1"),
        ("FROM connection", "CatalogError on 1"),
        (
            "SELECT TIMESTAMPTZ '2024-01-02 03:04:05+00' AT TIME ZONE 'Asia/Tokyo'",
            "2024-01-02T12:04:05",
        ),
    ];
    assert_outcomes(Sql, as_a_models, &cases).await;
    let empty = "SELECT 1 a, 1.5 b, 1e0 c, 'x' d, current_date e, true f, [1] g WHERE false";
    let table = Sandboxes::new().run_in(Sql, empty, |_| {}).await.result.unwrap();
    let types: Vec<_> =
        table.json()["columns"].as_array().unwrap().iter().map(|column| &column["type"]).collect();
    assert_eq!(types, ["integer", "decimal", "number", "text", "date", "boolean", "list"]);
}

#[tokio::test]
async fn bash_names_the_line_that_failed() {
    let cases = [
        ("false\necho 1", "1"),
        ("echo 1\n\ngrep -q a /dev/null", "Exit on 3"),
        ("set -euo pipefail\nfalse | cat\necho 1", "Exit on 2"),
        ("echo 1\n[ -f missing ] && echo 2", "Exit on 2"),
        ("echo 1\nnonsense\n", "CommandNotFound on 2"),
        ("set -u\n\necho $unset_name\necho 1", "Exit on 3"),
        ("f() {\n  exit 4\n}\nf", "Exit on 2"),
        ("exec 3> log\necho 5 >&3\nanswer=$(cat log)", "5"),
        ("shopt -s extglob\ncase ab in +(a|b)) echo 1 ;; esac", "1"),
        ("[[ ${BASH_SOURCE[0]} == \"$0\" ]] && echo 1", "1"),
        ("sleep 40 &\nanswer=1", "1"),
        ("(answer=2; exit)\necho 1", "1"),
        ("diff <(echo a) <(echo a) && cat <<< 1", "1"),
    ];
    assert_outcomes(Bash, |_| {}, &cases).await;
    let cases = [
        ("x=$((1 / 0))\necho 1", "CommandFailed on 1"),
        ("echo '1 +' | bc\necho 1", "CommandFailed on 0"),
        ("echo '2^300' | bc | wc -c", "92"),
        ("uniq missing | wc -l", "CommandFailed on 0"),
        ("total=5\nanswer=$((totl + 1))\necho", "Exit on 2"),
        ("answer=0\nfor n in 2 3; do ((n % 2 == 0)) && answer=$((answer + 1)); done", "1"),
        ("answer=$(grep -c z /dev/null)", "0"),
        ("echo a | grep -ic z", "0"),
        ("answer=1\nexit 1", "Exit on 2"),
        ("trap 'rm -f \"$t\"' EXIT\nt=$(mktemp)\necho 1", "1"),
        ("\ntrap 'curl a' EXIT", "BlockedNetwork on 2"),
        ("echo progress >&2\necho 1", "1"),
        ("for file in *.log; do\n  wc -l $file\ndone", "UnquotedData on 2"),
        ("tool=ls\n$tool", "UnquotedData on 2"),
        ("awk 'BEGIN { system(\"ls\") }'", "BlockedSubprocess on 1"),
        ("timeout 5 env A=1 /usr/bin/curl a", "BlockedNetwork on 1"),
        ("echo a > /dev/null 2>&1; echo 1 | tee /tmp/a", "1"),
        ("cp a ../../b", "BlockedWrite on 1"),
    ];
    assert_outcomes(Bash, as_a_models, &cases).await;
}

#[tokio::test]
async fn powershell_gives_objects_and_not_their_layout() {
    let cases = [
        ("[pscustomobject]@{ b = 1; a = [ordered]@{ c = 2 } }", r#"{"b": 1, "a": {"c": 2}}"#),
        (
            "'b', 'a', 'b' | Group-Object | Select-Object Name, Count",
            "| Name | Count |\n| --- | --- |\n| a | 1 |\n| b | 2 |",
        ),
        ("class Point { [int]$X = 1 }\n[Point]::new()", r#"{"X": 1}"#),
        (
            "1, 2 | % { [pscustomobject]@{ a = $_; b = 'x' } } | ConvertTo-Csv",
            "| a | b |\n| --- | --- |\n| 1 | x |\n| 2 | x |",
        ),
        ("foreach ($n in 1, 2) { \"line $n\" }", "line 1\nline 2"),
        ("Write-Output 'debug'\nWrite-Output (6 * 7)", "42"),
        ("Write-Output '42' | ForEach-Object { [int]$_ }", "42"),
        ("param($Count = 2)\nreturn $Count * 2", "4"),
        ("$answer = 1..5 | Where-Object { $_ -gt 9 }", "nothing"),
        ("$l = [Collections.ArrayList]::new()\nWrite-Host 42\n$l.Add('x')", "42"),
        (
            "'b', 'a' | Group-Object | Format-Table Name, Count -AutoSize",
            "| Name | Count |\n| --- | --- |\n| a | 1 |\n| b | 1 |",
        ),
        (
            "Add-Type -AssemblyName System.Numerics\nfunction Apply($f) { & $f 2 }\nApply { $args[0] * 2 }",
            "4",
        ),
        ("Write-Error bad\n1", "WriteErrorException on 1"),
        ("\n1 / 0", "DivideByZeroException on 2"),
        ("1234.5.ToString('N1', [cultureinfo]'de-DE')", "1.234,5"),
    ];
    assert_outcomes(PowerShell, as_a_models, &cases).await;
}

#[tokio::test]
async fn julia_runs_as_at_its_prompt() {
    let cases = [
        ("total = 0\nfor n in 1:4\n  total += n\nend\ntotal", "10"),
        (
            "using LinearAlgebra\nA = [2 0; 0 4]\n(det(A), A \\ [2, 2], inv(A))",
            "[8, [1, 0.5], [[0.5, 0], [0, 0.25]]]",
        ),
        ("struct Point\n  x::Int\nend\nanswer = Point(1)", r#"{"x": 1}"#),
        ("using Statistics; mean([1, 2])", "1.5"),
        ("println.([5])", "5"),
        // Too long to interpret, so it starts again, and prints once.
        ("print(1)\nf(n) = sum(isodd, 1:n)\nprint(f(200_000_000))", "1100000000"),
        ("factorial(big(25)) / 2", "7755605021665492992000000"),
        ("-big(10)^30 / 8 - 0.5", "-125000000000000000000000000000.5"),
        ("big(1) / 2^30", "0.000000000931322574615478515625"),
        ("n = 42; println(n)\nn == 0 && println(\"none\")", "42"),
        ("n = 42; println(n)\nn > 0 && n < 9 && println(\"few\")", "42"),
        ("n = 42; println(n)\nn < 0 && (n = 0)", "42"),
        ("a, b = true, false\n1 > 2 || true\na && b", "false"),
        ("main() = println(7)\nif abspath(PROGRAM_FILE) == @__FILE__\n  main()\nend", "7"),
        ("Float32(0.1)", "0.1"),
        ("\nbreak", "SyntaxError on 2"),
    ];
    assert_outcomes(Julia, as_a_models, &cases).await;
}

#[tokio::test]
async fn cpp_compiles_under_its_own_limits_and_once() {
    let cases = [
        // These names are also those of headers that are precompiled.
        (
            "#include <cstdio>\nusing namespace std;\nint count = 4, y1 = 2;\nint main() { printf(\"%d\", count + y1); }",
            "6",
        ),
        ("#define NDEBUG\n#include <cassert>\nint main() { assert(false); int answer = 1; }", "1"),
        ("#include <cassert>\nint main() {\n  assert(1 > 2);\n}", "AssertionError on 3"),
        (
            "#include <bits/stdc++.h>\nint main() { std::pair answer{std::optional(1), std::set{'a'}}; }",
            r#"[1, ["a"]]"#,
        ),
        (
            "int f() { int answer = 1; return answer; }\nint main() { __builtin_printf(\"%d\", f() + 1); }",
            "2",
        ),
        (
            "#include <cmath>\nint main(int n, char**) {\n  long answer = std::pow(2, 69 + n);\n}",
            "SIGILL on 3",
        ),
        (
            "#include <cstdio>\nint main(int n, char**) { int answer[n]; answer[0] = 3; printf(\"%d\", answer[0]); }",
            "3",
        ),
        (
            "#include <atomic>\nint main() { std::tuple<int, bool, std::atomic<long>> answer{1, true, 2}; }",
            "[1, true, 2]",
        ),
        ("int f();\nint main() { return f(); }", "LinkError on 2"),
        (
            "#include <algorithm>\n#include <list>\nint main() { std::list<int> a;\n  std::sort(a.begin(), a.end()); }",
            "CompileError on 4",
        ),
        ("int main(int n, char**) {\n  int answer = 2147483647 + n;\n}", "SIGILL on 2"),
        ("int main(int n, char** words) {\n  return *words[n];\n}", "SIGSEGV on 2"),
    ];
    assert_outcomes(Cpp, as_a_models, &cases).await;
    let sandboxes = Sandboxes::new();
    let bomb =
        sandboxes.run_in(Cpp, "#include </dev/zero>\nint main() {}", |_| {}).await.error.unwrap();
    assert_eq!(bomb.kind, FailureKind::Memory, "{bomb}");
    assert!(bomb.message.starts_with("the compiler went over its memory limit of 1G"), "{bomb}");
    // The program's own limits would not hold the compiler.
    let source = format!("int main() {{ int answer = 1; }} // {:?}", std::time::SystemTime::now());
    let run = || {
        sandboxes.run_in(Cpp, &source, |request| {
            (request.limits.memory_bytes, request.limits.processes) = (32 << 20, 1)
        })
    };
    let runs = [run().await, run().await];
    assert_eq!(
        runs.map(|run| (outcome(&run), run.usage.compile_ms.is_some())),
        [("1".into(), true), ("1".into(), false)]
    );
}

#[tokio::test]
async fn formulas_are_evaluated_as_excel_does() {
    let sales = "| Region | Units | Day |\n|---|---|---|\n| North | 120 | 2024-01-31 |\n| South | 45 | 2024-03-01 |\n| North | 80 | 2024-03-05 |\n";
    let over_sales = [
        ("=SUMIFS(B2:B4, A2:A4, \"North\", C2:C4, \">\" & DATE(2024, 2, 1))", "80"),
        ("=XLOOKUP(\"South\", A:A, B:B)", "45"),
        ("=XLOOKUP(45, B2:B4, C2:C4)", "2024-03-01"),
        ("=C3 - C2", "30"),
        ("=LEN(\"é\") + LARGE( B:B, 2) + MAX(Sheet1!$B:$B) + ROWS(B:B)", "1048777"),
        ("E1: =SEQUENCE(1500)\n=MEDIAN(E:E)", "750.5"),
        ("=MAX(C2:C4) + 1", "2024-03-06"),
        ("due = EDATE(C2, 1)\n=due - 1", "2024-02-28"),
        ("=VLOOKUP(\"South\", A2:C4, 3, FALSE)", "2024-03-01"),
        ("=C4 - IFERROR(INDEX(A2:C4, 2, 3), 0)", "4"),
        ("D3: 7\n=INDEX(C2:D4, 2, 2)", "7"),
        ("=YEAR(C2)", "2024"),
        ("=UNIQUE(A2:A4)", r#"["North", "South"]"#),
        ("=XLOOKUP(\"East\", A2:A4, B2:B4)", "#N/A on 6"),
    ];
    let over_sales = over_sales.map(|(formula, expected)| (format!("{sales}{formula}"), expected));
    let mut cases = vec![
        ("=ROUND(NPV(10%, 110, 121), 6)", "200"),
        ("flows = {-100, 60, 60}\n=ROUND(IRR(flows), 4)", "0.1307"),
        ("rate = 6% / 12\n=ROUND(\n  PMT(rate, 360, -200000),\n  2)", "1199.1"),
        ("A1: $1,200\nA2: 5%\nA3: =A1 * A2", "60"),
        ("A1 = \"a\"\n=A1 & \"(\"", "a("),
        ("A1: 120  # north\nA2: 80 // south\n=SUM(A1:A2) & \" # \"", "200 # "),
        ("=SUM(A1:A2)\nA1 = 1\nA2 = 2", "3"),
        ("A1 = 3/15/2024\nA2 = 2024-3-8\n=A1 - A2", "7"),
        ("=1 / 0", "#DIV/0! on 1"),
        ("=\"#DIV/0!\"", "#DIV/0!"),
        ("=1) + (2", "SyntaxError on 1"),
        ("=1 2", "SyntaxError on 1"),
        ("So it is 4", "SyntaxError on 1"),
    ];
    cases.extend(over_sales.iter().map(|(source, expected)| (&**source, *expected)));
    assert_outcomes(Formula, as_a_models, &cases).await;
    let given = |request: &mut ExecRequest| request.stdin = "\u{feff}=1/0,00731,-2\r\n".into();
    assert_outcomes(Formula, given, &[("=A1 & B1 & C1 * 2", "=1/000731-4")]).await;
}

#[tokio::test]
async fn every_worked_example_runs_under_the_strict_policy() {
    let sandboxes = Sandboxes::new();
    for language in Language::all() {
        for template in LanguageProfile::of(language).templates {
            let template: toml::Table = template.parse().unwrap();
            // The command line's tests run those that need data.
            if template.get("given").is_some_and(|given| given.as_str() != Some("document")) {
                continue;
            }
            for example in template["example"].as_array().unwrap() {
                let reply = example["reply"].as_str().unwrap().trim();
                let (_, block) = reply.split_once(&format!("```{language}\n")).unwrap();
                let source = block.strip_suffix("```").unwrap();
                let execution = sandboxes.run_in(language, source, as_a_models).await;
                assert!(
                    execution.result.is_some() && execution.warnings.is_empty(),
                    "{source}\n{execution:?}"
                );
            }
        }
    }
}

/// A harness that breaks sends no report, or one that names an error of its own.
#[tokio::test]
async fn no_jumble_of_words_breaks_a_harness() {
    let (sandboxes, mut runner) = (Sandboxes::new(), TestRunner::deterministic());
    for (language, words) in [
        (Formula, r#"(=|A1|:|\||\(|\)|\{|"|SUM|DATE\(|1|-|,|é|x|answer| |\n){0,14}"#),
        (
            Bash,
            r#"(echo |xargs |seq |find -exec |awk |\$x|\$\(|\)|'|"|> |é|;|x=|\{1\.\.|\}| |\n){0,10}"#,
        ),
        (
            Sql,
            r"(SELECT |FROM |COPY |CREATE TABLE t AS |range\(|1|\)|\(|'a'|'|é|;|--| TO |\n){0,10}",
        ),
    ] {
        for _ in 0..150 {
            let source = proptest::string::string_regex(words)
                .unwrap()
                .new_tree(&mut runner)
                .unwrap()
                .current();
            let execution = sandboxes.run_in(language, &source, as_a_models).await;
            let name = execution.error.as_ref().map_or("", |error| &error.name);
            let is_the_harnesss = [
                "Killed",
                "IndexError",
                "KeyError",
                "TypeError",
                "UnicodeDecodeError",
                "ValueError",
            ]
            .contains(&name);
            assert!(
                !is_the_harnesss && !execution.stderr.contains("panicked"),
                "{source:?}\n{execution:?}"
            );
        }
    }
}
