//! Folders and patterns, whose files of one shape become one table.

use crate::{Read, context};
use abacist_data::{CancelToken, DataCache, Dataset, FileSet, ReadOptions};
use abacist_types::Error;
use proptest::{prelude::*, test_runner::RngSeed};
use std::fs;

/// Writes `files` into the folder `exports`, and reads `place`, which is relative to its parent.
fn read_place<Content: AsRef<[u8]>>(place: &str, files: &[(&str, Content)]) -> Result<Read, Error> {
    let (folder, mut dataset) = (tempfile::tempdir().unwrap(), Dataset::default());
    fs::create_dir(folder.path().join("exports")).unwrap();
    for (name, content) in files {
        let path = folder.path().join("exports").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    let set = FileSet::find(&folder.path().join(place))?.unwrap();
    let (cache, cancel) = (DataCache::new(folder.path()), CancelToken::default());
    dataset.add_set(&cache, &set, None, &ReadOptions::default(), context(&cancel))?;
    Ok(Read { dataset, folder })
}

#[track_caller]
fn read(files: &[(&str, &str)]) -> Read {
    read_place("exports", files).unwrap()
}

#[track_caller]
fn refusal(place: &str, files: &[(&str, &str)]) -> String {
    read_place(place, files).err().expect("it is read").message
}

fn notes(read: &Read) -> String {
    let of_files = read.dataset.sources.iter().flat_map(|source| &source.notes);
    Vec::from_iter(of_files.chain(&read.table().notes).cloned()).join("\n")
}

#[test]
fn each_file_has_its_own_layout_and_columns_are_matched_by_name() {
    let files: [(&str, &[u8]); 3] = [
        ("01.csv", b"Sales of January\n\nCity,Unit Price\nOslo,1.5\nLyon,2.5\nTotal,4.0\n"),
        ("02.csv", b"\xef\xbb\xbfunit_price;CITY;\r\n1.234,5;K\xc3\xb6ln;\r\n"),
        ("later/03.json", br#"[{"city": "Porto", "unit price": 7}]"#),
    ];
    let read = read_place("exports", &files).unwrap();
    assert_eq!(
        read.all(),
        "exports: City,Unit Price,file\nOslo,1.5,01.csv\nLyon,2.5,01.csv\nKöln,1234.5,02.csv\nPorto,7.0,later/03.json\n"
    );
    assert_eq!(
        read.text("exports_notes.csv"),
        "row,text,file\n1,Sales of January,01.csv\n6,\"Total, 4.0\",01.csv\n"
    );
}

#[test]
fn a_column_gets_its_type_from_all_the_files() {
    let settled =
        read(&[("a1.csv", "day,code\n01/02/2026,731\n"), ("a2.csv", "day,code\n13/02/2026,007\n")]);
    assert_eq!(settled.csv(), "day,code,file\n2026-02-01,731,a1.csv\n2026-02-13,007,a2.csv\n");

    let day_first = ("a1.csv", "day,n\n13/02/2026,1\n01/03/2026,1\n");
    let month_first = ("a2.csv", "day,n\n02/14/2026,1\n01/03/2026,1\n");
    let days: Vec<_> =
        read(&[day_first, month_first]).csv().lines().map(|line| line[..10].to_owned()).collect();
    assert_eq!(days[1..], ["2026-02-13", "2026-03-01", "2026-02-14", "2026-01-03"]);
    let either = ("a3.csv", "day,n\n04/05/2026,1\n");
    assert!(
        refusal("exports", &[day_first, month_first, either]).contains("a3.csv, column \"day\"")
    );
    assert!(
        refusal("exports", &[("a1.csv", "day,n\n"), either])
            .contains("in row 2 of a3.csv could be")
    );
}

#[test]
fn no_file_is_left_out_in_silence() {
    let read = read(&[
        ("sales-jan.csv", "item,n\nlamp,1\n"),
        ("sales-feb.csv", "item,n\ndesk,2\n"),
        ("sales-feb (1).csv", "item,n\ndesk,2\n"),
        ("sales-mar.csv", "item,n,rebate\nlamp,3,1\n"),
        ("sales-apr.csv", ""),
        ("staff.csv", "name,age\nOna,40\n"),
        ("README.txt", "These are the exports.\n"),
        ("~$sales.xlsx", "lock"),
    ]);
    let names: Vec<_> = read.dataset.tables().map(|table| (&*table.name, table.rows)).collect();
    assert_eq!(names, [("exports", Some(4)), ("readme", Some(1)), ("staff", Some(1))]);
    for words in [
        "read by itself: README.txt, staff.csv",
        "are empty: sales-apr.csv",
        "each one's rows count: sales-feb (1).csv, sales-feb.csv",
        "not read: ~$sales.xlsx",
        "\"rebate\" is only in sales-mar.csv",
    ] {
        assert!(notes(&read).contains(words), "no {words:?} in {}", notes(&read));
    }
}

#[test]
fn tables_that_only_look_alike_stay_apart() {
    let read = read(&[
        ("customers.csv", "id,name\n1,Ona\n"),
        ("products.csv", "id,name,price\n1,Lamp,5\n"),
    ]);
    assert_eq!(read.all(), "customers: id,name\n1,Ona\nproducts: id,name,price\n1,Lamp,5\n");

    let workbook = |sold: f64| {
        let mut workbook = rust_xlsxwriter::Workbook::new();
        for (name, units) in [("Sales", sold), ("Returns", 1.0)] {
            let sheet = workbook.add_worksheet().set_name(name).unwrap();
            sheet.write_row(0, 0, ["item", "units"]).unwrap().write(1, 0, "lamp").unwrap();
            sheet.write(1, 1, units).unwrap();
        }
        workbook.save_to_buffer().unwrap()
    };
    let read =
        read_place("exports", &[("1.xlsx", workbook(5.0)), ("2.xlsx", workbook(6.0))]).unwrap();
    assert_eq!(
        read.all(),
        "exports: item,units,file\nlamp,5,1.xlsx\nlamp,6,2.xlsx\nexports_returns: item,units,file\nlamp,1,1.xlsx\nlamp,1,2.xlsx\n"
    );
}

#[test]
fn a_pattern_chooses_files_and_names_their_table() {
    let files = [
        ("sales-1.csv", "n\n1\n"),
        ("SALES-2.CSV", "n\n2\n"),
        ("costs.tsv", "n\n9\n"),
        ("old/sales-0.csv", "n\n0\n"),
    ];
    for (pattern, name, rows) in [
        ("exports/sales-*.csv", "sales", 2),
        ("exports/*.csv", "sales", 2),
        ("exports/**/*-?.csv", "sales", 3),
        ("exports/*.?sv", "exports", 3),
    ] {
        let read = read_place(pattern, &files).unwrap();
        assert_eq!((&*read.table().name, read.table().rows), (name, Some(rows)), "{pattern}");
    }
}

#[test]
fn what_cannot_be_one_table_is_refused_with_its_cause() {
    let usual = ("sales-1.csv", "item,amount\nlamp,1\n");
    for (place, files, words) in [
        ("exports", &[][..], "exports: the folder is empty"),
        ("exports", &[(".DS_Store", "")], "empty, but for .DS_Store"),
        ("exports", &[("a.csv", "")], "all of its files are empty"),
        ("exports/*.xlsx", &[usual], "no file matches"),
        ("nowhere/*.csv", &[usual], "no file matches"),
        (
            "exports",
            &[usual, ("sales-2.csv", "item,total\nlamp,1\n")],
            "sales-2.csv do not fit: there is \"total\" where sales-1.csv has \"amount\"",
        ),
        (
            "exports",
            &[usual, ("sales-2.csv", "item,amount\n\"lamp,1\n")],
            "sales-2.csv, row 2 opens a quote",
        ),
    ] {
        let said = refusal(place, files);
        assert!(said.contains(words), "no {words:?} in {said:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn rows_come_back_whatever_the_order_and_the_case_of_each_file(
        files in prop::collection::vec(
            (Just(vec![0, 1, 2]).prop_shuffle(), any::<bool>(), prop::collection::vec(("[g-m]{3} [g-m]{2}", 1..999_u32, 1..999_u32), 1..5)),
            1..5,
        ),
    ) {
        let (mut written, mut expected) = (Vec::new(), String::new());
        for (number, (order, is_upper, rows)) in files.iter().enumerate() {
            let order = if number == 0 { &vec![0, 1, 2] } else { order };
            let line = |cells: [String; 3]| Vec::from_iter(order.iter().map(|&at: &usize| cells[at].clone())).join(",") + "\n";
            let mut content = line(["item", "units", "price"].map(|name| if *is_upper { name.to_uppercase() } else { name.into() }));
            for (item, units, price) in rows {
                content += &line([item.clone(), units.to_string(), price.to_string()]);
                expected += &format!("{item},{units},{price},{number}.csv\n");
            }
            written.push((format!("{number}.csv"), content));
        }
        let read = read(&Vec::from_iter(written.iter().map(|(name, content)| (&**name, &**content))));
        prop_assert_eq!(read.csv().to_lowercase(), format!("item,units,price,file\n{expected}"));
    }
}
