//! What people put around a table, and in it.

use crate::{assert_reads, assert_refused};

const CLEAN: &str = "region,item,units\nNorth,tea,5\nSouth,tea,7\n";

#[test]
fn what_is_not_data_is_left_out_with_a_note() {
    for (content, note) in [
        (CLEAN, ""),
        ("Sales 2026\nregion,item,units\nNorth,tea,5\nSouth,tea,7", "row 1 is above the header"),
        (
            "Sales,,\nPrinted:,3 March,\n,,\nregion,item,units\nNorth,tea,5\nSouth,tea,7\n",
            "row 2 is above the header",
        ),
        ("\n\nregion,item,units\nNorth,tea,5\n\n,,\nSouth,tea,7\n\n", "empty rows are skipped: 2"),
        (
            "region,item,units\nNorth,tea,5\nregion,item,units\nSouth,tea,7\n",
            "row 3 repeats the header",
        ),
        (
            "region,item,units\r\nNorth,tea,5\r\n\r\nSouth,tea,7\r\nTotal,,12\r\n",
            "row 5 is a total of other rows",
        ),
        (
            "region,item,units\nNorth,tea,5\nNorth,Subtotal,5\nSouth,tea,7\nSouth total,,7\nGrand total:,,12\n",
            "row 6 is a total",
        ),
        (
            "region,item,units\nNorth,tea,5\nSouth,tea,7\n,,\nSource: the till,,\n",
            "row 5 is a remark",
        ),
        ("region,item,units\nNorth,tea,5\nSouth,tea,7\n,,12\n", "row 4 is a total"),
        ("region,item,units\nNorth,tea,5\nSouth,tea,7\nAverage,,6\n", "row 4 is a total"),
        ("region,item,units\n,,kg\nNorth,tea,5\nSouth,tea,7\n", "row 2 gives units"),
        (
            "Account:,123\nregion,item,units\nNorth,tea,5\nSouth,tea,7\n",
            "row 1 is above the header",
        ),
        (",region,item,units,\n,North,tea,5,\n,South,tea,7,\n", ""),
        ("sep=;\nregion; item ;units\nNorth; tea;5\nSouth;tea ; 7\n", ""),
    ] {
        assert_reads("t.csv", content, &[], CLEAN, note);
    }
}

#[test]
fn what_may_be_data_is_kept() {
    for (content, note) in [
        ("firm,sales\nShell,10\nBP,9\nTotal,7\n", "row 4 may be a total"),
        ("firm,year,sales\na,2024,1\nb,2024,2\nc,2024,3\nTotal Wine,2024,50\n", ""),
        ("a,b\n1,1\n2,2\n,3\n", "row 4 may be a total"),
        ("country,2019,2020\nPeru,1,2\nChad,3,4\n", ""),
        ("a,b,c\nx,,\ny,1,2\nz,,\n", ""),
        ("name\nname\nTotal\n", ""),
    ] {
        assert_reads("t.csv", content, &[], content, note);
    }
    let totalled = "a,b\nx,1\ny,2\nTotal,3\n";
    assert_reads("t.csv", totalled, &["keep-rows=true"], totalled, "");
}

#[test]
fn columns_are_named_by_the_header_or_else_numbered() {
    for (content, flag, clean, note) in [
        (
            "Region,2025,,2026,\n,Units,Price,Units,Price\nNorth,1,2,3,4\n",
            None,
            "Region,2025 Units,2025 Price,2026 Units,2026 Price\nNorth,1,2,3,4\n",
            "rows 1 and 2 are joined",
        ),
        ("n,N,\"a\nb\",\nx,y,z,w\n", None, "n,N_2,a b,column_4\nx,y,z,w\n", "is named \"N_2\""),
        (
            "North,5\nSouth,7\n",
            None,
            "column_1,column_2\nNorth,5\nSouth,7\n",
            "row 1 reads as data",
        ),
        ("a,b\nc,d\n", Some("header-row=0"), "column_1,column_2\na,b\nc,d\n", ""),
        ("a,b\n\nc,d\ne,f\n", Some("header-row=3"), "c,d\ne,f\n", ""),
        ("price\n1,5\n2,25\n", None, "price\n1.50\n2.25\n", "decimal mark"),
        ("a,b,c\n1,2\n3,4,5\n", None, "a,b,c\n1,2,\n3,4,5\n", "too few cells"),
        ("a,b\n", None, "a,b\n", ""),
    ] {
        assert_reads("t.csv", content, flag.as_slice(), clean, note);
    }
}

#[test]
fn a_broken_file_is_refused_by_its_row() {
    for (content, words) in [
        ("a,b\nx,1\ny,2\nw,3\nz,1,200\n", "row 5 has 3 cells, and the header has 2"),
        ("a,b\n1,2\n3,\"x\n4,5\n", "row 3 opens a quote that is never closed"),
        ("a,b\n1,\"x\n2,\"y\n3,z\n", "row 2 opens a quote"),
        ("\n \n", "it is empty"),
    ] {
        assert_refused("t.csv", content, &[], words);
    }
}
