//! Tables that a program finds by a computed name, and variables that share an object.

use crate::support::User;

#[tokio::test]
async fn a_table_is_found_by_a_name_that_the_program_computes() {
    let user = User::new([]).await;
    let files: Vec<_> = (1..=12).map(|month| format!("month_{month}.csv")).collect();
    let mut flags = Vec::new();
    for (file, amount) in files.iter().zip(1..) {
        user.write(file, format!("item,amount\ntea,{amount}\n"));
        flags.extend(["-f", file]);
    }
    let in_python = "sum(t.amount.sum() for t in list(globals().values()) if hasattr(t, 'amount'))";
    for (language, source, more) in [
        ("python", in_python, &[][..]),
        ("python", in_python, &["--session", "s"]),
        ("python", "sum([eval(f'month_{n}').amount[0] for n in range(1, 13)])", &[]),
        (
            "js",
            "Object.keys(globalThis).filter((name) => name.startsWith('month'))\
             .reduce((sum, name) => sum + globalThis[name][0].amount, 0)",
            &[],
        ),
        ("julia", "sum(getfield(Main, Symbol(\"month_$n\")).amount[1] for n in 1:12)", &[]),
        ("powershell", "$n = 0; Get-Variable month* | % { $n += $_.Value[0].amount }; $n", &[]),
        (
            "sql",
            "SELECT sum(amount) FROM query_table(list_transform(range(1, 13), n -> 'month_' || n))",
            &[],
        ),
    ] {
        user.pipe(source, &[&["exec", "-l", language], &flags[..], more].concat())
            .await
            .prints("78");
    }
    user.pipe("globals()['result_' + '1'] + 1", &["exec", "--session", "s"]).await.prints("79");
    let in_a_string = "len(month_1.query('item in @month_2.item'))";
    user.pipe(in_a_string, &[&["exec"], &flags[..]].concat()).await.prints("1");
}

#[tokio::test]
async fn variables_that_share_an_object_still_do_in_the_next_command() {
    let user = User::new([]).await;
    user.write("sales.csv", "item,amount\ntea,1\n");
    let run =
        async |source| user.pipe(source, &["exec", "--session", "s", "-f", "sales.csv"]).await;
    run("import numpy as np\na = []; b = a; equal = []; twin = []; nested = {'k': (a,)}\n\
         frame = sales; copy = sales.copy(deep=False); grid = np.zeros(4); part = grid[1:3]\n\
         unsaved = (item for item in a)\n0")
    .await
    .prints("0");
    run("a.append(1); equal.append(1); frame.loc[0, 'amount'] = 5; part[0] = 7\nlen(b)")
        .await
        .prints("1")
        .says("unsaved could not be restored");
    run("b = list(b); del frame\n[nested['k'][0] is a, twin, sales.amount[0], copy.amount[0], grid]")
        .await
        .prints("[true, [], 5, 1, [0, 7, 0, 0]]");
    run("a.append(2)\n[b, nested, sales.amount[0]]").await.prints(r#"[[1], {"k": [[1, 2]]}, 5]"#);
}
