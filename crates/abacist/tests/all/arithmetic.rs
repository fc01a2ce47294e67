//! No value comes from an integer that wrapped, or that was rounded in silence.

use crate::{
    databases::make_sqlite,
    support::{Ran, User, reply},
};

const ORDERS: &str = "shop,qty,price\na,4000000001,3000000001\na,4000000001,3000000001\nb,2,5\n";
const REVENUE: &str = "24000000014000000012";

async fn over_orders(user: &User, language: &str, source: &str) -> Ran {
    user.write("orders.csv", ORDERS);
    user.pipe(source, &["exec", "-l", language, "-f", "orders.csv"]).await
}

#[tokio::test]
async fn pandas_and_numpy_give_the_exact_value_or_an_error() {
    let user = User::new([]).await;
    let totals = [
        "(df.qty * df.price).sum()",
        "df.qty.mul(df.price).cumsum().iloc[-1]",
        "df.qty.dot(df.price)",
        "df.qty.values @ df.price.values",
        "np.dot(df.qty, df.price)",
        "(df.qty.to_numpy() * df.price.to_numpy()).sum()",
        "df[['qty', 'price']].prod(axis=1).sum()",
        "df.eval('qty * price').sum()",
        "df.apply(lambda row: row.qty * row.price, axis=1).sum()",
        "(df.qty.astype('Int64') * df.price).sum()",
        "df.qty.max() * df.price.max() * 2 + 10",
    ];
    let each = vec![REVENUE; totals.len()].join(", ");
    over_orders(&user, "python", &format!("[{}]", totals.join(", ")))
        .await
        .prints(&format!("[{each}]"));
    let groups = "df['n'] = df.qty * 2_000_000_000\nby = df.groupby('shop')\n\
        [by.n.sum()['a'], by.agg(t=('n', 'sum')).t['a'], by.sum(numeric_only=True).n['a'], \
        by.n.cumsum()[1], by.n.transform('sum')[0], df.pivot_table('n', 'shop', aggfunc='sum').n['a']]";
    let each = ["16000000004000000000"; 6].join(", ");
    over_orders(&user, "python", groups).await.prints(&format!("[{each}]"));
    over_orders(&user, "python", "(df.qty ** 3)[0]").await.prints("64000000048000000012000000001");
    over_orders(&user, "python", "str((df.qty * 2).dtype)").await.prints("int64");
    for source in [
        "math.prod(df.qty.values)",
        "statistics.pvariance(df.qty.values)",
        "a = df.qty.to_numpy().copy()\na *= a\na",
        "(df.qty * 1e12).astype(int)",
        "np.ptp(np.array([1, -1]) * df.qty[0] * 2_000_000_000)",
        "k = df.index.astype('int32')\nmath.prod(df.qty.values)",
    ] {
        over_orders(&user, "python", source).await.fails(1, "OverflowError");
    }
    user.write("many.csv", format!("n\n{}", "100000000000000000\n".repeat(300_000)));
    user.pipe("df.n.sum()", &["exec", "-f", "many.csv"]).await.prints("30000000000000000000000");
}

#[tokio::test]
async fn a_query_and_an_earlier_result_are_checked_too() {
    let user = User::new([]).await;
    let script = "CREATE TABLE t (qty integer, price integer, mass real);
        INSERT INTO t VALUES (4000000001, 3000000001, 6e24)";
    make_sqlite(&user, "shop.db", script).await;
    let run = async |language, source| {
        user.pipe(source, &["exec", "-l", language, "--db", "shop.db", "--session", "s"]).await
    };
    run("python", "t = query('SELECT * FROM t')\n(t.qty * t.price).sum()")
        .await
        .prints("12000000007000000001");
    user.pipe("(t.qty * t.qty).sum()", &["exec", "--session", "s"])
        .await
        .prints("16000000008000000001");
    run("js", "const [row] = query('SELECT * FROM t');\nrow.qty * row.price")
        .await
        .fails(1, "RangeError on line 2");
    for source in [
        "SELECT sum(qty * price) FROM t",
        "SELECT qty * price % 7 FROM t",
        "SELECT CAST(qty * price AS integer) FROM t",
    ] {
        run("sql", source).await.fails(1, "integer overflow");
    }
    run("sql", "SELECT ln(qty % 7 * 0 + 1) FROM t").await.prints("0");
    run("sql", "SELECT mass * 2 FROM t").await.prints("1.2e25");
    run("sql", "SELECT qty * 1.0 * price FROM t").await.prints("1.2000000007e19");
}

#[tokio::test]
async fn sql_widens_the_columns_of_a_product_that_overflows() {
    let user = User::new([]).await;
    over_orders(&user, "sql", "SELECT sum(qty * price) FROM orders").await.prints(REVENUE);
    for rounded in ["product(qty)", "sum(qty ** 2)", "max(pow(orders.qty, 3))"] {
        let source = format!("SELECT {rounded} FROM orders");
        over_orders(&user, "sql", &source).await.fails(1, "round past 2^53");
    }
    user.write("t.csv", "item,price,discount,tax,fx\nvan,24999.99,0.125,0.0825,1.084512\n");
    let product = "SELECT price*(1-discount)*(1+tax)*fx FROM";
    // A table that is not named is a view of its file, as a large one is.
    for table in ["sale", "query_table('sa' || 'le')"] {
        user.pipe(&format!("{product} {table}"), &["exec", "-l", "sql", "-f", "sale=t.csv"])
            .await
            .prints("25680.894977637900000");
    }
    user.write("u.csv", "assets,fx\n12345678901234.56,1.084512\n");
    user.pipe("SELECT assets + fx FROM u", &["exec", "-l", "sql", "-f", "u.csv"])
        .await
        .prints("12345678901235.644512");
    user.pipe("SELECT typeof(price) FROM t", &["exec", "-l", "sql", "-f", "t.csv"])
        .await
        .prints("DECIMAL(18,2)");
}

#[tokio::test]
async fn the_other_languages_give_the_exact_value_or_an_error() {
    let user = User::new([]).await;
    let in_cpp = "#include <fstream>\n#include <string>\nint main() { std::ifstream file(\"orders.csv\");
        std::string text; long qty, price; char comma; getline(file, text); getline(file, text, ',');
        file >> qty >> comma >> price; long answer = qty * price; }";
    let in_bash = "tail -n +2 orders.csv | while IFS=, read -r _ qty price; do\n  echo $((qty * price))\ndone";
    for (language, source, words) in [
        ("js", "orders.reduce((sum, row) => sum + row.qty * row.price, 0)", "use BigInt"),
        (
            "js",
            "const by = { a: 1 };\nfor (const row of orders) by[row.shop] *= row.qty",
            "use BigInt",
        ),
        ("julia", "sum(orders.qty .* orders.price)", "OverflowError"),
        ("julia", "prod(orders.qty)", "OverflowError"),
        ("julia", "using LinearAlgebra\ndot(orders.qty, orders.price)", "OverflowError"),
        ("powershell", "$orders[0].qty * $orders[0].price", "was rounded"),
        ("bash", in_bash, "Overflow on line 2"),
        ("cpp", in_cpp, "SIGILL"),
    ] {
        over_orders(&user, language, source).await.fails(1, words);
    }
    for (language, source) in [
        ("js", "orders.reduce((sum, row) => sum + BigInt(row.qty) * row.price, 0)"),
        ("julia", "sum(big.(orders.qty) .* orders.price)"),
        (
            "powershell",
            "$n = [bigint]0\nforeach ($row in $orders) { $n += [bigint]$row.qty * $row.price }\n$n",
        ),
        ("bash", "awk -F, 'NR > 1 { sum += $2 * $3 } END { print sum }' orders.csv"),
    ] {
        over_orders(&user, language, source).await.prints(REVENUE);
    }
}

#[tokio::test]
async fn checked_arithmetic_changes_no_other_value() {
    let user = User::new([]).await;
    for (language, source) in [
        (
            "python",
            "a = np.arange(3); b = a; a += 1; d = {'k': [1]}; d['k'] += [2]; i = iter([0, 1])\n\
             a[next(i)] *= 5\n[b, d, next(i), 2 ** -1, (-2) ** 3, 1 << 3, np.eye(2, dtype=int) @ a[:2]]",
        ),
        (
            "js",
            "let o = { a: [1, 2] }, i = 0, x = 2;\no.a[i++] += 5; x **= 3 /* * */ - 1;\n\
             [o, i, x, 'a' + 1 + 2, (1 + 2) * (3 - 4), 2 ** 3 ** 2, 5.97 * 10 ** 24, 6.02e23 * 3, 1.496e11 ** 3]",
        ),
        (
            "bash",
            "a=(3 4); n=07; e=; ((a[1] *= 2 + 1)); for ((i = 0; i < 3; i++)); do ((t += i ** 2)); done\n\
             answer=($(( 7 - 2 - 1 )) $((-2 ** 3 ** 2)) $((10#$n * ${a[1]} / 5 % 7 + 1)) $(($e + 1)) \
             $((t > 2 * 2 ? t++ + 1 : 0)) $t $((2 ** 62 + (2 ** 62 - 1))) $((!t + ~1 - -1)))",
        ),
        (
            "julia",
            "[sum(Int[]), 2^-1, 2^big(70), sum([1 2; 3 4]; dims=1), reduce(*, 1:5), \"a\" * \"b\", sum(1:9)]",
        ),
    ] {
        let unchecked = user.pipe(source, &["exec", "-l", language]).await;
        over_orders(&user, language, source).await.prints(unchecked.stdout.trim_end());
    }
}

#[tokio::test]
async fn a_given_program_may_wrap_on_purpose_and_a_models_may_not() {
    let hash = "h = np.uint64(14695981039346656037)\nh *= np.uint64(1099511628211)\nanswer = h";
    let replies = [
        ("python", hash),
        ("python", "answer = np.prod(np.arange(1, 26))"),
        ("js", "let answer = 1;\nfor (let n = 1; n <= 25; n++) answer *= n;"),
        ("bash", "answer=$((3 ** 50))"),
        ("bash", "answer=$(echo '3 ^ 50' | bc)"),
    ];
    let user = User::new(
        replies.map(|(language, source)| reply(&format!("```{language}\n{source}\n```"))),
    )
    .await;
    user.run(&["ask", "25 factorial?"]).await.prints("15511210043330985984000000");
    user.run(&["ask", "The same?", "-l", "js", "--attempts", "1"]).await.fails(1, "use BigInt");
    user.run(&["ask", "3 to the 50th?", "-l", "bash"]).await.prints("717897987691852588770249");
    let asked = user.asked().await;
    assert!(
        asked[1].contains("does not fit in uint64") && asked[4].contains("use bc"),
        "{asked:?}"
    );

    for (language, source) in [
        ("python", hash),
        ("julia", "0xcbf29ce484222325 * 0x100000001b3"),
        ("bash", "printf %u $(( (0xcbf29ce484222325 ^ 0) * 0x100000001b3 ))"),
    ] {
        over_orders(&user, language, source).await.prints("12638153115695167455");
    }
    user.pipe("np.array([2 ** 62]).sum() * 4", &["exec"]).await.prints("0");
    let asked_for = "with np.errstate(over='ignore'):\n    answer = (df.qty * df.price)[0]";
    over_orders(&user, "python", asked_for).await.prints("-6446744066709551615");
}

/// One that is valid in both Bash and JavaScript, and is far too small to overflow.
fn random_expression(random: &mut fastrand::Rng, depth: u32) -> String {
    let leaves = ["2", "7", "x", "-x", "a[1]", "(x ** 2)", "(-3)"];
    if depth == 0 {
        return leaves[random.usize(..leaves.len())].into();
    }
    let [left, right] = [(); 2].map(|()| random_expression(random, depth - 1));
    match random.usize(..9) {
        0 => format!("({left}) * ({right})"),
        1 => format!("({left} > 5 ? {right} : x + 1)"),
        2 => format!("{left} % 5 + {right}"),
        3 => format!("(x = ({left}) % 9) - {right}"),
        4 => format!("{left}*{right}"),
        5 => format!("{left} -\n {right}"),
        6 => format!("({left} == {right}) + 1"),
        _ => format!("{left}+{right}"),
    }
}

#[tokio::test]
async fn a_rewritten_expression_has_the_value_that_it_had() {
    let (user, mut random) = (User::new([]).await, fastrand::Rng::with_seed(5));
    let expressions: Vec<_> = (0..200).map(|_| random_expression(&mut random, 2)).collect();
    let each = |line: fn(&String) -> String| expressions.iter().map(line).collect::<String>();
    let in_bash = each(|own| format!("answer+=($(( {own} )))\n"));
    let in_javascript = each(|own| format!("answer.push({own});\n"));
    for (language, source) in [
        ("bash", format!("x=3; a=(4 5); answer=()\n{in_bash}")),
        ("js", format!("let x = 3, a = [4, 5], answer = [];\n{in_javascript}")),
    ] {
        let unchecked = user.pipe(&source, &["exec", "-l", language]).await;
        over_orders(&user, language, &source).await.prints(unchecked.stdout.trim_end());
    }
}
