//! No row of data becomes a header, and no header becomes data.

use crate::{assert_reads, assert_refused, read};

#[test]
fn a_first_row_of_data_stays_data() {
    for content in [
        "Ann,1990\nBob,1985\nCy,2001\n",
        "Ann,1990,1991\nBob,1985,1989\nCy,2001,2005\n",
        "Ann,1990\nBob,2500\nCy,830\n",
        "Ann,1,2,3\nBob,4,5,6\nCy,9,2,7\n",
        "Ann,,5\nBob,3,6\nCy,4,7\n",
        "Ann,N/A,5\nBob,3,6\nCy,4,7\n",
        "Ann,Sales,\nBob,IT,4500\nCy,HR,3900\n",
        "Ann,true\nBob,false\nCy,true\n",
        "Ann,Lyon\nBob,Oslo\nCy,Lyon\n",
        "Ann,ann@example.org\nBob,bob@example.org\n",
        "00731,Lyon\n00732,Oslo\n",
        "Ann,,,\nBob,1,2,7\nCy,4,5,9\n",
        "#1,5\n#2,7\n",
        "1990\n1985\n2001\n",
        "Ann,5\n",
    ] {
        let table = read("t.csv", content, &[]).unwrap().table().clone();
        let rows = content.lines().count() as u64;
        assert_eq!((&*table.columns[0].name, table.rows), ("column_1", Some(rows)), "{content}");
    }
    assert_reads(
        "t.csv",
        "Ann,Lyon\nBob,Oslo\n",
        &[],
        "Ann,Lyon\nBob,Oslo\n",
        "though it may be data",
    );
}

#[test]
fn a_header_of_numbers_stays_a_header() {
    for content in [
        "region,2024\nnorth,2500\nsouth,1830\n",
        "Widgets,2024\nnorth,12\nsouth,30\n",
        "Widgets,2024,2025\nnorth,2500,1\nsouth,830,2\n",
        "Widgets,2000,2010,2020\nnorth,2500,1,4\nsouth,830,2,5\n",
        "team,1,2,3\nAjax,5,2,9\nPSV,4,4,1\n",
        "size,36,38,40\nred,5,2,9\nblue,4,4,1\n",
        "loan,12,24,36,60\nsmall,85.61,43.96,29.97,18.87\nlarge,428.04,219.36,149.85,94.36\n",
        "#,name\n1,Ann\n2,Bob\n",
        "# t,v\n1,2\n3,4\n",
    ] {
        assert_reads("t.csv", content, &[], content, "");
    }
    let of_pandas = ",v,v\n,sum,mean\nr,,\nN,30,15\nS,82,41\n";
    assert_reads("t.csv", of_pandas, &[], "r,v sum,v mean\nN,30,15\nS,82,41\n", "are joined");
    let years_below = "Region,Sales,,Costs,\n,2025,2026,2025,2026\nNorth,1,2,3,4\n";
    let joined = "Region,Sales 2025,Sales 2026,Costs 2025,Costs 2026\nNorth,1,2,3,4\n";
    assert_reads("t.csv", years_below, &[], joined, "rows 1 and 2 are joined");
}

#[test]
fn comments_and_details_are_not_the_header() {
    for (content, note) in [
        ("# exported by logger, v2\nt,v\n1,2\n3,4\n", "row 1 is above the header"),
        ("# logger; a; b; c\n# site: 4, north\nt,v\n1,2\n3,4\n", "row 2 is above the header"),
        ("t,v\n1,2\n# restarted, 10:00\n3,4\n", "row 3 is a comment"),
        ("Exported by logger, version two\nt,v\n1,2\n3,4\n", "row 1 is above the header"),
        ("Logger,Alpha\nPrinted,3 March 2026\n\nt,v\n1,2\n3,4\n", "row 2 is above the header"),
        ("```csv\nt,v\n1,2\n3,4\n```\n", "row 5 is a remark"),
        ("t,v\n--,----\n1,2\n3,4\n\n(2 rows affected)\n", "row 6 is a remark"),
        ("t,v\ns,-\n1,2\n3,4\n", "row 2 gives units"),
    ] {
        assert_reads("t.csv", content, &[], "t,v\n1,2\n3,4\n", note);
    }
    let read =
        read("t.csv", "name,units,price\n,-,$\nAda,1200,4.5\nBen,35,1280.25\n", &[]).unwrap();
    assert_eq!(
        (&*read.types(), read.table().columns[2].unit.as_deref()),
        ("text integer decimal", Some("$"))
    );
}

#[test]
fn the_row_names_that_r_writes_get_a_column() {
    let clean = "row_name,height,weight\np0,160,60\np1,161,61\n";
    assert_reads(
        "t.tsv",
        "height\tweight\np0\t160\t60\np1\t161\t61\n",
        &[],
        clean,
        "one name too few",
    );
    let clean = "row_name,height\n1,160\n2,161\n";
    assert_reads("t.csv", "\"height\"\n\"1\",160\n\"2\",161\n", &[], clean, "one name too few");
    assert_refused("t.csv", "item,price\na,1,5\nb,2,5\n", &[], "row 2 has 3 cells");
}
