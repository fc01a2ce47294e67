//! A value is given whole: one odd cell does not cost the rest, and no printed row is left out.

use crate::support::User;
use serde_json::json;

#[tokio::test]
async fn a_cell_that_is_not_finite_is_null_and_named() {
    let user = User::new([]).await;
    for (language, source) in [
        ("python", "pd.Series([1, None]).tolist()"),
        ("python", "print([1, float('inf')])"),
        ("js", "[1, 0 / 0]"),
        ("sql", "SELECT [1, 1 / 0]"),
        ("julia", "[1, Inf]"),
        ("powershell", "1, [double]::NaN"),
        (
            "cpp",
            "#include <cmath>\n#include <vector>\nint main() { std::vector<double> answer{1, NAN}; }",
        ),
        ("bash", "echo '[1, NaN]'"),
    ] {
        user.pipe(source, &["exec", "-l", language]).await.prints("[1, null]").says("at item 2");
    }
    user.pipe("pd.DataFrame({'k': ['a', 'b'], 'ratio': [0.5, float('inf')]})", &["exec"])
        .await
        .prints("| k | ratio |\n| --- | --- |\n| a | 0.5 |\n| b |  |")
        .says("an infinite value at row 2, column \"ratio\"");
    for nothing_else in ["float('nan')", "{'mean': float('nan')}"] {
        user.pipe(nothing_else, &["exec"]).await.fails(1, "InvalidValue");
    }
}

#[tokio::test]
async fn a_printed_table_or_array_has_all_its_rows() {
    let frame =
        "import pandas as pd\nframe = pd.DataFrame({'n': range(100), 'twice': range(0, 200, 2)})";
    let too_long = "print(np.arange(10 ** 6))";
    let user = User::with_programs(&[&format!("{frame}\nprint(frame)"), too_long]).await;
    let table = &user.run(&["ask", "List them", "--json"]).await.json(0)["result"];
    assert_eq!((&table["type"], &table["value"]["rows"][50]), (&json!("table"), &json!([50, 100])));
    for (printed, length) in [("frame.n", 100), ("np.arange(2000)", 2000), ("frame.index", 100)] {
        let ran = user.pipe(&format!("{frame}\nprint({printed})"), &["exec", "--json"]).await;
        assert_eq!(ran.json(0)["result"]["value"], json!(Vec::from_iter(0..length)), "{printed}");
    }
    for (language, source) in [
        ("python", &*format!("{frame}\nprint(f'Rows:\\n{{frame}}')")),
        ("python", "print('Rows:', np.arange(2000) // 2)"),
        ("python", "print('Rows:', pd.DataFrame({'a': range(100)}))"),
        ("js", "console.log('Rows:', Array.from({ length: 300 }, (_, n) => n / 2))"),
    ] {
        let text = user.pipe(source, &["exec", "-l", language]).await.stdout;
        assert!(
            text.starts_with("Rows:") && text.contains(" 60") && !text.contains("..."),
            "{text}"
        );
    }
    user.pipe(&format!("{frame}\nprint(frame)\nanswer = 1"), &["exec"]).await.prints("1");
    user.run(&["ask", "A million", "--attempts", "1"]).await.fails(1, "too long for a value");
    user.pipe(too_long, &["exec"]).await.says("with rows left out");
}

#[tokio::test]
async fn headers_of_several_levels_are_flat() {
    let user = User::new([]).await;
    user.write("sales.csv", "Region,Product,Amount\nnorth,Gadget,1\nnorth,Widget,2\n");
    for (source, expected) in [
        (
            "df.pivot_table(index='Region', columns='Product', values=['Amount'])",
            "Region,Amount Gadget,Amount Widget\nnorth,1,2",
        ),
        (
            "df.groupby('Region').agg({'Amount': ['sum', 'max']})",
            "Region,Amount sum,Amount max\nnorth,3,2",
        ),
        ("df.groupby('Region').agg({'Amount': ['sum']}).iloc[:, 0]", "Region,Amount sum\nnorth,3"),
    ] {
        user.pipe(source, &["exec", "-f", "sales.csv", "--format", "csv"]).await.prints(expected);
    }
}
