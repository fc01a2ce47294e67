//! Formats, schemas, files, sentences and workings.

use crate::{data::analyst, support::User};
use std::fs;

#[tokio::test]
async fn a_chart_is_the_answer_and_nothing_is_overwritten() {
    let user = analyst(&[
        "import matplotlib.pyplot as plt\nsales.plot.bar(x='region', y='price')\nplt.show()",
    ])
    .await;
    let ask = ["ask", "Chart the prices", "-f", "sales.csv", "--out", "charts"];
    user.run(&ask).await.prints("charts/plot.png").says("a chart is asked for");
    user.run(&ask).await.prints("charts/plot-2.png").says("since charts/plot.png exists");
    user.run(&["runs", "show", "--out", "again"]).await.says("Wrote again/plot.png");
    let read = |path| fs::read(user.home.path().join(path)).unwrap();
    assert!(
        read("again/plot.png").starts_with(b"\x89PNG")
            && read("again/plot.png") == read("charts/plot-2.png")
    );
    std::os::unix::fs::symlink("../again", user.home.path().join("charts/a")).unwrap();
    user.pipe("mkdir a; echo 1 > a/b", &["exec", "-l", "bash", "--out", "charts"])
        .await
        .fails(4, "is a link");
    user.pipe("1", &["exec", "--out", "sales.csv/a"]).await.fails(2, "is no folder");
}

#[tokio::test]
async fn a_table_goes_out_as_a_workbook_and_reads_back() {
    let user = analyst(&[]).await;
    user.pipe(
        "FROM sales",
        &["exec", "-l", "sql", "-f", "sales.csv", "--format", "xlsx", "--out", "o"],
    )
    .await
    .prints("o/answer.xlsx");
    user.pipe("FROM answer_data", &["exec", "-l", "sql", "-f", "o/answer.xlsx", "--format", "csv"])
        .await
        .prints(crate::data::SALES.trim_end());
}

#[tokio::test]
async fn a_violation_of_the_schema_is_repaired_by_its_path() {
    let user = User::with_programs(&[
        "answer = {'spec': {'replicas': '3'}}",
        "print('spec:\\n  replicas: [3')",
        "answer = {'spec': {'replicas': 3}}",
    ])
    .await;
    user.write(
        "s.yaml",
        "required: [spec]\nproperties: {spec: {properties: {replicas: {type: integer}}}}",
    );
    user.run(&["ask", "q", "--schema", "s.yaml", "--format", "yaml"])
        .await
        .prints("spec:\n  replicas: 3");
    let asked = user.asked().await;
    assert!(
        asked[0].contains("must fit this JSON Schema: {\"required\"")
            && asked[1].contains("at /spec/replicas, \"3\" is not of type \"integer\"")
            && asked[2].contains("not valid as YAML"),
        "{asked:?}"
    );
    user.pipe("answer = {}", &["exec", "--schema", "s.yaml"])
        .await
        .fails(1, "\"spec\" is a required property");
    user.write("s.yaml", "type: 5");
    user.run(&["ask", "q", "--schema", "s.yaml"]).await.fails(2, "s.yaml: it is not a JSON Schema");
}

#[tokio::test]
async fn a_sentence_holds_the_exact_value() {
    let user = User::new([]).await;
    let say =
        async |source, sentence| user.pipe(source, &["exec", "--answer-template", sentence]).await;
    say("2 ** 80", "It is {{ value }}.").await.prints("It is 1208925819614629174706176.");
    say(
        "{'a': [Decimal('0.30')], 'b': '{{ 1 + 1 }}'}",
        "{{ value.a[0] }} {{ value.b }} {{ value.a }}",
    )
    .await
    .prints("0.30 {{ 1 + 1 }} [0.30]");
    say("1", "{{ total }}").await.fails(2, "must use {{ value }}");
}

#[tokio::test]
async fn each_language_shows_the_value_of_each_step() {
    let user = User::new([]).await;
    for (language, source) in [
        ("python", "price = 6\nfor n in (1, 2): price += n\ntotal = price * 5\nanswer = total"),
        (
            "javascript",
            "let price = 6\nfor (const n of [1, 2]) price += n;\nconst total = price * 5;total",
        ),
        (
            "sql",
            "WITH base AS (SELECT 6 p),\nprice AS (SELECT p + 3 p FROM base),\ntotal AS (SELECT p * 5 FROM price)\nFROM total",
        ),
        (
            "bash",
            "price=6\nfor n in 1 2; do price=$((price + n)); done\ntotal=$((price * 5)) # all\necho $total",
        ),
        (
            "powershell",
            "$price = 6\nforeach ($n in 1, 2) { $price += $n }\n$total = $price * 5\n$total",
        ),
        ("julia", "price = 6\nfor n in 1:2; price += n; end\ntotal = price * 5\ntotal"),
        (
            "cpp",
            "int main() { int price = 6;\nfor (int n = 1; n < 3; n++) price += n;\nint total = price * 5;\nint answer = total; }",
        ),
        ("formula", "base = 6\nprice = base + 3\ntotal = price * 5"),
    ] {
        let ran = user.pipe(source, &["exec", "-l", language, "--explain"]).await;
        ran.prints("45")
            .says("→ price = 9\n")
            .says("→ total = 45\n")
            .says("From price, total is 45.");
    }
}

#[tokio::test]
async fn the_examples_that_need_no_model_run() {
    let (user, folder) = (
        User::new([]).await,
        std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/data"),
    );
    for file in fs::read_dir(&folder).unwrap().flatten().filter(|file| file.path().is_file()) {
        fs::copy(file.path(), user.home.path().join(file.file_name())).unwrap();
    }
    let readme = fs::read_to_string(folder.join("README.md")).unwrap();
    let script = format!(
        "set -e; abacist() {{ \"$0\" \"$@\"; }}{}",
        readme.split("```").nth(1).unwrap().trim_start_matches("sh")
    );
    let ran =
        crate::support::finish(&mut user.command_under(&["sh", "-c", &script], &[]), "").await;
    for words in [
        "Table sales_2027: 48 rows",
        "\n137.291666666667\n",
        "The average was 127.4.",
        "out/answer.xlsx",
        "out/plot.png",
        "  replicas: 3\n",
        "resource \"aws_s3_bucket\" \"reports\" {",
    ] {
        assert!(ran.code == Some(0) && ran.stdout.contains(words), "no {words:?} in {ran:#?}");
    }
}
