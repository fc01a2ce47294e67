//! Rows that sum up others, and rows that only look so.

use crate::{assert_reads, read};

/// The first cell of each row that is set apart as a total.
#[track_caller]
fn set_apart(content: &str) -> Vec<String> {
    let read = read("t.csv", content, &[]).unwrap();
    let has_totals = read.dataset.sources[0].side_tables.iter().any(|own| own.name == "t_totals");
    let totals = if has_totals { read.text("t_totals.csv") } else { String::new() };
    let rows: Vec<_> =
        totals.lines().skip(1).map(|row| row.split(',').next().unwrap().into()).collect();
    assert_eq!(rows.len() + read.csv().lines().count(), content.lines().count(), "a row is lost");
    rows
}

#[test]
fn a_row_that_only_looks_like_a_total_stays() {
    for content in [
        "hotel,rating,year\nAlba,Good,2026\nBrio,Poor,2026\nCielo,Average,2026\nDuna,Good,2026\nElm,Average,2026\n",
        "hotel,rating,stars\nAlba,Good,3\nBrio,Poor,1\nCielo,Average,2\n",
        "rating,hotels\nGood,3\nPoor,1\nAverage,2\n",
        "film,year,score\nJaws,1975,8\nAlien,1979,6\nMean Girls,1977,7\n",
        "product,qty,price\nCrest,1,3.50\nColgate Total,1,4.20\n",
        "product,qty\nCrest,1\nColgate,1\nColgate Total,2\n",
        "product,qty\nCrest,1\nColgate Total,1\nAim,2\nListerine Total,2\n",
        "day,kind,minutes\n2024-04-08,Total,4\n2025-03-29,Partial,1\n2026-08-12,Total,\n",
        "day,station,litres\n2026-01-02,Shell,40\n2026-01-09,Total,40\n",
        "station,litres,price\nShell,40,1.81\nEsso,35,1.79\nTotal,,1.85\n",
        "item,qty\nPen,1\nInk,5\nNote book A5,\n",
        "shop,staff\nAldi,1\nLidl,1\nTotal Wine,2\n",
        "firm,country,wells\nShell,NL,4\nBP,UK,3\nTotal,FR,7\n",
        "firm,wells\nShell,1\nBP,1\nTotal,2\nEni,5\n",
        "customer,amount\nAda,10\nBen,10\n,20\nCleo,5\nDan,8\n",
        "customer,amount\nAda,10\nBen,10\n,20\n",
    ] {
        assert_eq!(set_apart(content), [""; 0], "{content}");
    }
}

#[test]
fn a_total_is_set_apart_where_a_program_can_reach_it() {
    for (content, labels) in [
        ("item,amount\nRent,900\nFood,350\nTotal,1250\n", &["Total"][..]),
        ("item,amount\nRent,900\nFood,350\nTotal expenses,1250\n", &["Total expenses"]),
        ("item,amount\nTotal,1250\nRent,900\nFood,350\n", &["Total"]),
        ("item,amount\nRent,9\nFood,3\nFuel,4\n,16\n", &[""]),
        ("item,amount\nRent,10\nFood,20\nTotal,30\nAverage,15\n", &["Total", "Average"]),
        ("customer,amount\nAda,10\nBen,10\n,20\nCleo,5\nTotal,45\n", &["Total"]),
        (
            "city,n\nOslo,1\nBergen,2\nNorway total,3\nLyon,4\nNice,1\nFrance total,5\n",
            &["Norway total", "France total"],
        ),
        ("day,shop,n\n2026-01-01,a,1\n2026-01-02,b,2\nTotal,,4\n", &["Total"]),
        (
            "area,sex,n\nA,m,1\nA,f,2\nA,Total,3\nB,m,..\nB,f,2\nB,Total,7\nC,m,4\nC,f,4\nC,Total,8\n",
            &["A", "B", "C"],
        ),
        ("area,sex,n\nA,Total,3\nA,m,1\nA,f,2\nB,Total,9\nB,m,4\nB,f,5\n", &["A", "B"]),
        ("payee,ref,amount\nAda,a,10.25\n,b,3\nBen,,10\n,,23.25\n", &[""]),
        ("r,a,All\nN,1,3\nS,2,5\nAll,3,8\n", &["All"]),
        (
            "name,mark\nAnn,80\nMax,90\nTotal,170\nAverage,85\nMax,90\nMin,80\n",
            &["Total", "Average", "Max", "Min"],
        ),
        ("item,share\na,33.3\nb,33.3\nc,33.3\nTotal,100.0\n", &["Total"]),
    ] {
        assert_eq!(set_apart(content), labels, "{content}");
    }
    let read = read(
        "t.csv",
        "Sales\nitem;amount\na;1.234,5\nb;765,5\nTotal;2.000\nSource: the till;\n",
        &[],
    )
    .unwrap();
    assert_eq!(read.text("t_totals.csv"), "item,amount\nTotal,2000\n");
    assert_eq!(read.text("t_notes.csv"), "row,text\n1,Sales\n6,Source: the till\n");
    let names =
        |source| Vec::from_iter(read.dataset.shapes_for(source).into_iter().map(|own| own.name));
    assert_eq!(
        (names("FROM t"), names("FROM t_totals")),
        (vec!["t".into()], vec!["t".into(), "t_totals".into()])
    );
}

#[test]
fn a_last_row_with_the_sums_of_the_others_gets_a_note() {
    let content = "state,people\nOhio,118\nIowa,32\nUtah,35\nUnited States,185\n";
    assert_reads("t.csv", content, &[], content, "row 5 may be a total");
}

#[test]
fn the_totals_of_a_statement_are_lines_of_it() {
    for content in [
        "line,q1\nProducts,500\nServices,100\nTotal revenue,600\nCOGS,300\nGross profit,300\nRent,30\nPay,120\nTotal opex,150\nOperating income,150\n",
        "line,2026\nCash,500\nStock,125\nTotal assets,625\nLoans,200\nTax,15\nTotal liabilities,215\n",
    ] {
        assert_reads("t.csv", content, &[], content, "it is a statement");
    }
}

#[test]
fn a_last_row_that_lacks_cells_is_no_remark() {
    for (content, clean) in [
        ("name,amount\nAda,5\nBen,7\nCleo\n", "name,amount\nAda,5\nBen,7\nCleo,\n"),
        ("name,amount\nAda,5\nBen,7\n\nCleo Day,\n", "name,amount\nAda,5\nBen,7\nCleo Day,\n"),
        ("name,amount\n,pending\nAda,5\nBen,7\n", "name,amount\n,pending\nAda,5\nBen,7\n"),
    ] {
        assert_eq!(read("t.csv", content, &[]).unwrap().csv(), clean);
    }
}
