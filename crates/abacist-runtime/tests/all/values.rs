use crate::Sandboxes;
use serde_json::json;

#[tokio::test]
async fn the_value_is_taken_in_the_stated_order() {
    let python = Sandboxes::new();
    for (source, expected) in [
        ("def solution():\n    return 2\nanswer = 1\nprint(4)\n3", "1"),
        ("def solution():\n    return 2\nprint(4)\n3", "2"),
        ("print(4)\n3", "3"),
        ("print(4)", "4"),
        ("answer = None\nprint(4)", "4"),
        ("answer = 0\nprint(4)", "0"),
        ("print(4)\nopen('a', 'w').write('abc')", "4"),
        ("print(4)\n'''That is all.'''", "4"),
        ("print(4)\nobject()", "4"),
        ("'ada lovelace'.title()", "Ada Lovelace"),
        ("answer = 5\nraise SystemExit(0)", "5"),
        ("def solution(x):\n    return x\nprint(solution(6))", "6"),
        (
            "calls = []\ndef solution():\n    calls.append(0)\n    return len(calls)\nprint(solution())",
            "1",
        ),
        ("def solution(n=1000):\n    return n\nprint(solution(10))", "10"),
        ("def solution(*, n):\n    return n\nprint(4)", "4"),
        ("def main():\n    print(4)\n    return 0\nmain()", "4"),
        ("def main():\n    return 3\nmain()", "3"),
        ("[print(n) for n in [4]]", "4"),
        ("print(4)\nimport shutil\nshutil.copy('/etc/group', 'b')", "4"),
        ("@functools.cache\ndef answer():\n    return 4\nprint(answer())", "4"),
        ("print(math.comb(6, 2))", "15"),
        (
            "def f(n):\n    return 1 if n < 2 else n * g(n)\ndef g(n):\n    return f(n - 1)\nf(5)",
            "120",
        ),
        ("print(len('a=1\\nb=2'.splitlines()))", "2"),
        ("if __name__ == '__main__':\n    print('売上 ✓')", "売上 ✓"),
    ] {
        assert_eq!(python.text(source).await, expected, "{source}");
    }
    assert_eq!(python.run("x = 1", |_| {}).await.result, None);
}

#[tokio::test]
async fn each_type_keeps_every_digit() {
    let python = Sandboxes::new();
    let big = "1208925819614629174706176";
    for (source, kind, value, text) in [
        ("2**53", "integer", json!(1u64 << 53), "9007199254740992"),
        ("2**80", "integer", json!(big), big),
        ("0.1 + 0.2", "number", json!(0.1 + 0.2), "0.3"),
        ("1284 * 37.5", "number", json!(48150.0), "48150"),
        ("Decimal('0.10') + Decimal('0.20')", "decimal", json!("0.30"), "0.30"),
        ("Fraction(1, 3)", "expression", json!("1/3"), "1/3"),
        ("1 < 2", "boolean", json!(true), "true"),
        ("'00731'", "text", json!("00731"), "00731"),
        ("import datetime\ndatetime.date(2024, 2, 29)", "date", json!("2024-02-29"), "2024-02-29"),
        ("{3, 1, 2}", "list", json!([1, 2, 3]), "[1, 2, 3]"),
        ("('a', 2**80)", "list", json!(["a", big]), &format!("[\"a\", {big}]")),
        (
            "{'b': None, 1: [0.5]}",
            "json",
            json!({"b": null, "1": [0.5]}),
            r#"{"b": null, "1": [0.5]}"#,
        ),
        ("np.arange(4).sum()", "integer", json!(6), "6"),
        ("np.float32(0.1)", "number", json!(0.1), "0.1"),
        ("sympy.sqrt(8)", "expression", json!("2*sqrt(2)"), "2*sqrt(2)"),
        (
            "sympy.pi.evalf(21)",
            "decimal",
            json!("3.14159265358979323846"),
            "3.14159265358979323846",
        ),
        (
            "pd.DataFrame({'k': ['a', 'b'], 'n': [1.5, None]})",
            "table",
            json!({"columns": [{"name": "k", "type": "text"}, {"name": "n", "type": "number"}], "rows": [["a", 1.5], ["b", null]]}),
            "| k | n |\n| --- | --- |\n| a | 1.5 |\n| b |  |",
        ),
    ] {
        let found = json!(python.run(source, |_| {}).await.result);
        assert_eq!(
            [&found["type"], &found["value"], &found["text"]],
            [&json!(kind), &value, &json!(text)],
            "{source}"
        );
    }
    for (source, text) in [
        (
            "pd.Series([7, 7, 9]).value_counts()",
            "| index | count |\n| --- | --- |\n| 7 | 2 |\n| 9 | 1 |",
        ),
        (
            "pd.Series([np.float32(0.1)], pd.PeriodIndex(['2024'], freq='Y', name='y'))",
            "| y | value |\n| --- | --- |\n| 2024 | 0.1 |",
        ),
        ("pd.Series(['a', 'b', 'a']).unique()", r#"["a", "b"]"#),
        ("np.timedelta64(3, 'M')", "3 months"),
    ] {
        assert_eq!(python.text(source).await, text, "{source}");
    }
    for source in ["sympy.Float(2.0**52 + 1)", "import mpmath\nmpmath.mpf(2)**52 + 1"] {
        assert_eq!(python.run(source, |_| {}).await.result.unwrap().json(), 4503599627370497.0);
    }
    assert_eq!(python.text("10**5000").await.len(), 5001);
    assert_eq!(python.text("print(10**5000)").await.len(), 5001);
}

/// These only look as if they ended with an assignment, which is compiled with no syntax tree.
#[tokio::test]
async fn a_last_expression_is_found_however_its_lines_break() {
    let python = Sandboxes::new();
    for source in [
        "dict(\nx = 42)['x']",
        "max([42], default=(0),\nkey = abs)",
        "x = 1; 42",
        "x = 1\r42",
        "len(\'\'\'\nx = 7\'\'\') * 7",
        "max([42],\nkey = abs) # (",
        "def f():\n    return math.isqrt(1764)\nanswer = f()",
    ] {
        assert_eq!(python.text(source).await, "42", "{source}");
    }
}

#[tokio::test]
async fn a_program_gets_its_input_and_arguments() {
    let python = Sandboxes::new();
    let source = "import sys\n[len(open('/dev/stdin').read()), sys.argv[1:]]";
    let give = |request: &mut abacist_types::ExecRequest| {
        request.stdin = vec![b'x'; 1 << 20];
        request.args = vec!["a b".into(), "--json".into()];
    };
    assert_eq!(
        python.run(source, give).await.result.unwrap().json(),
        &json!([1 << 20, ["a b", "--json"]])
    );
    assert_eq!(python.run("'unread'", give).await.result.unwrap().text(), "unread");
    let read = python
        .run("import sys\nsys.stdin.read()", |request| request.stdin = b"a\r\nb".into())
        .await;
    assert_eq!(read.result.unwrap().text(), "a\r\nb");
    assert_eq!(python.run("input()", |_| {}).await.error.unwrap().name, "EOFError");
}

#[tokio::test]
async fn random_numbers_differ_unless_a_seed_is_given() {
    let python = Sandboxes::new();
    for source in [
        "random.random()",
        "np.random.random()",
        "np.random.default_rng().random()",
        "pd.Series(range(10**5)).sample(3).tolist()",
    ] {
        let draw =
            async |seed| python.run(source, |request| request.seed = seed).await.result.unwrap();
        assert_ne!(draw(None).await, draw(None).await, "{source}");
        assert_ne!(draw(Some(1)).await, draw(Some(2)).await, "{source}");
        assert_eq!(draw(Some(u64::MAX)).await, draw(Some(u64::MAX)).await, "{source}");
    }
}
