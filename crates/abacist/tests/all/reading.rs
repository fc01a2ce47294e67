//! Ordinary files give the right values, with no flag.

use crate::support::{Ran, User};
use rust_xlsxwriter::{ExcelDateTime, Format, Formula, Table, TableColumn, Workbook};

fn fixture(name: &str) -> String {
    format!("t={}/tests/files/{name}", env!("CARGO_MANIFEST_DIR"))
}

async fn run(user: &User, language: &str, file: &str, program: &str) -> Ran {
    user.pipe(program, &["exec", "-l", language, "-f", file]).await
}

#[tokio::test]
async fn saved_files_give_their_right_values() {
    let user = User::with_programs(&[]).await;
    for (file, query, value) in [
        ("stacked_years.xlsx", r#"SELECT sum("2024") FROM t"#, "40"),
        ("stacked_years.xlsx", r#"SELECT sum("2024") FROM t_2"#, "12"),
        ("accounts.xlsx", "SELECT sum(FTE) FROM t_headcount", "43"),
        ("accounts.xlsx", "SELECT sum(FTE) FROM t_headcount_contractors", "6"),
        ("accounts.xlsx", "SELECT count(*) FROM t_budget_vs_actual_2", "2"),
        (
            "accounts.xlsx",
            r#"SELECT "Q1 2026" FROM t_p_l WHERE "Line item" = 'Total revenue'"#,
            "600",
        ),
        ("accounts.xlsx", "SELECT sum(Value) FROM t_calc", "26"),
        ("hidden.xlsx", "SELECT sum(qty) FROM t_sheet WHERE NOT row_hidden", "4"),
        ("xml2003.xls", "SELECT count(*) FROM t", "2"),
        ("cp1251.csv", "SELECT #1 FROM t LIMIT 1", "Москва"),
        ("zero_cached.xlsx", "SELECT sum(amount) FROM t", "125"),
        ("int64.parquet", "SELECT max(id) FROM t", "1700000000000000000"),
        ("textnum.xlsx", "SELECT count(DISTINCT sku) FROM t", "3"),
        ("tz.parquet", "SELECT sum(n) FROM t WHERE year(day) = 2026", "15"),
    ] {
        run(&user, "sql", &fixture(file), query).await.prints(value);
    }
    run(&user, "python", &fixture("binary.parquet"), "df.key.notna().sum()").await.prints("2");
}

#[tokio::test]
async fn what_is_set_apart_is_reached_by_its_name_alone() {
    let user = User::with_programs(&["int(df.amount.sum())"]).await;
    user.write("t.csv", "Costs in EUR\nitem,amount\nRent,900\nFood,350\nTotal,1250\n");
    let every_frame = "sum(int(own.amount.sum()) for own in {id(v): v for v in globals().values() if hasattr(v, 'amount')}.values())";
    for (language, program, value) in [
        ("sql", "SELECT (SELECT amount FROM t_totals) + sum(amount) FROM t", "2500"),
        ("sql", "SELECT count(*) FROM information_schema.tables", "1"),
        ("python", "t_totals.amount[0] + df.amount.sum()", "2500"),
        ("python", every_frame, "1250"),
        ("javascript", "t_notes[0].text", "Costs in EUR"),
        ("bash", "cat *.csv | wc -l", "3"),
    ] {
        run(&user, language, "t.csv", program).await.prints(value);
    }
    user.run(&["ask", "What do they cost?", "-f", "t.csv"]).await.prints("1250");
    let prompt = &user.asked().await[0];
    assert!(
        prompt.contains("titled 'Costs in EUR'") && prompt.contains("the table t_totals"),
        "{prompt}"
    );
}

#[tokio::test]
async fn formulas_with_no_saved_result_are_calculated() {
    let (user, mut workbook) = (User::with_programs(&[]).await, Workbook::new());
    workbook.define_name("Vat", "=Rates!$B$1").unwrap();
    workbook.define_name("Fee", "=0.5").unwrap();
    let sheet = workbook.add_worksheet().set_name("Sales").unwrap();
    let names =
        ["day", "qty", "gross", "due", "size", "twice", "share", "odd", "guarded", "fee", "more"];
    let columns = names.map(|name| TableColumn::new().set_header(name));
    sheet.add_table(0, 0, 2, 10, &Table::new().set_name("Orders").set_columns(&columns)).unwrap();
    let day = Format::new().set_num_format("dd/mm/yyyy");
    for (row, qty) in [(1, 10), (2, 30)] {
        let line = row + 1;
        sheet
            .write_with_format(row, 0, ExcelDateTime::from_ymd(2026, 12, 25).unwrap(), &day)
            .unwrap();
        sheet.write(row, 1, qty).unwrap();
        sheet.write(row, 2, Formula::new(format!("=B{line}*(1+Vat)"))).unwrap();
        sheet.write_with_format(row, 3, Formula::new(format!("=A{line}+B{line}")), &day).unwrap();
        sheet.write(row, 4, Formula::new(format!(r#"=IF(B{line}>20,"large","small")"#))).unwrap();
        sheet.write(row, 6, Formula::new(format!("=B{line}/SUM(Orders[qty])"))).unwrap();
        let fee = "=IFERROR([@qty]*Fee+ROWS(Orders)+Orders[[#This Row],[qty]],0)";
        sheet.write(row, 9, Formula::new(fee)).unwrap();
        sheet.write(row, 7, Formula::new("=NOSUCH(1)")).unwrap();
        sheet.write(row, 8, Formula::new(format!("=IFERROR(H{line},0)"))).unwrap();
    }
    sheet.write_array_formula(1, 5, 2, 5, "=B2:B3*2").unwrap();
    sheet.write_dynamic_array_formula(1, 10, 1, 10, "=B2:B3+1").unwrap();
    let rates = workbook.add_worksheet().set_name("Rates").unwrap();
    rates.write(0, 0, "vat").unwrap().write(0, 1, 0.2).unwrap();
    user.write("t.xlsx", workbook.save_to_buffer().unwrap());
    let flags = ["exec", "-l", "sql", "-f", "t.xlsx", "--sheet", "Sales", "--format", "csv"];
    let ran = user.pipe("FROM t WHERE qty = 30", &flags).await;
    ran.says("cannot calculate stay as their text: 4, from cell H2 (=NOSUCH(1))");
    let row = ran.stdout.lines().nth(1).unwrap();
    assert!(
        row.starts_with("2026-12-25,30,36,2027-01-24,large,60,0.75,")
            && row.ends_with(r#"=IFERROR(H3,0)",47,31"#),
        "{row}"
    );

    let cell = |content: &str| format!("<Cell{content}</Cell>");
    let rows = [
        cell("><Data ss:Type='String'>a</Data>") + &cell("><Data ss:Type='String'>b</Data>"),
        cell("><Data ss:Type='Number'>21</Data>") + &cell(" ss:Formula='=RC[-1]+R2C1'>"),
    ];
    let rows = rows.map(|cells| format!("<Row>{cells}</Row>")).concat();
    let namespace = "urn:schemas-microsoft-com:office:spreadsheet";
    user.write(
        "t.xls",
        format!(
            "<Workbook xmlns='{namespace}'><Worksheet ss:Name='S'>{rows}</Worksheet></Workbook>"
        ),
    );
    run(&user, "sql", "t.xls", "SELECT b FROM t").await.prints("42");
}

#[tokio::test]
async fn every_language_gets_the_types_that_parquet_states() {
    let user = User::with_programs(&[]).await;
    let file =
        format!("t={}/../abacist-data/tests/files/types.parquet", env!("CARGO_MANIFEST_DIR"));
    for (language, program) in [
        (
            "sql",
            "SELECT concat_ws(' ', sum(big), epoch(max(wait))::INT, hour(min(opens)), count(code)) FROM t",
        ),
        (
            "python",
            "f'{t.big.sum()} {t.wait.max().total_seconds():.0f} {t.opens.min().seconds // 3600} {t.code.count()}'",
        ),
        (
            "javascript",
            "[t[0].big + BigInt(t[1].big), t[0].wait, +t[0].opens.slice(0, 2), t.filter((row) => row.code !== null).length].join(' ')",
        ),
        (
            "julia",
            "using Dates\njoin([sum(skipmissing(t.big)), Dates.value(t.wait[1]) ÷ 10^6, Dates.hour(t.opens[1]), count(!ismissing, t.code)], ' ')",
        ),
        (
            "powershell",
            "($t[0].big + $t[1].big), $t[0].wait.TotalSeconds, $t[0].opens.Hours, @($t | Where-Object { $null -ne $_.code }).Count -join ' '",
        ),
    ] {
        run(&user, language, &file, program).await.prints("18446744073709551616 99000 9 2");
    }
    run(&user, "formula", &file, "=ROUND(SUM(E2:E3)*86400, 1)").await.prints("98998.5");
}

#[tokio::test]
async fn the_encoding_can_be_named() {
    let user = User::with_programs(&[]).await;
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes));
    user.write("t.csv", utf16("city,n\nKöln,2\n"));
    let query = "SELECT n FROM t WHERE city = 'Köln'";
    run(&user, "sql", "t.csv", query).await.fails(2, "--encoding utf-16le");
    user.pipe(query, &["exec", "-l", "sql", "-f", "t.csv", "--encoding", "utf-16le"])
        .await
        .prints("2");
    user.write("p.py", utf16("len('Köln')"));
    user.run(&["exec", "p.py", "--encoding", "UTF-16"]).await.prints("4");
    user.run(&["exec", "p.py", "--encoding", "klingon"]).await.fails(2, "--encoding must be");
}
