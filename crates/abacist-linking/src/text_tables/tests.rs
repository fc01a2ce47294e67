use super::*;
use proptest::{prelude::*, test_runner::RngSeed};

fn described(text: &str) -> Vec<String> {
    let describe = |table: &TextTable| {
        FigureTable::of(table).map_or("records".into(), |own| own.describe("t"))
    };
    find_tables(text).iter().map(describe).collect()
}

#[test]
fn a_heading_between_rows_does_not_part_them_from_their_header() {
    let heights = |text| Vec::from_iter(find_tables(text).iter().map(|table| table.rows.len()));
    assert_eq!(heights("item | 2023\nIncome:\nFares | 8412\nFreight | 2260"), [4]);
    assert_eq!(heights("item | 2023\nFares | 8412\nCosts:\nitem | 2022\nFuel | 70"), [2, 2]);
    assert_eq!(heights("item\t2023\nFares\t8412\n\nCosts:\nFuel\t70\nThe end"), [4]);
}

#[test]
fn a_first_column_of_figures_is_no_list_of_labels() {
    assert_eq!(described("cost,units,item\n7930.25,3,Fares\n2415,9,Freight"), ["records"]);
}

#[test]
fn one_statement_reads_the_same_however_it_is_laid_out() {
    let expected =
        "Table t: amounts in $\nitem | 2031 | 2030\nFares | 1452.4 | 980\nFuel | -27 | 0";
    for text in [
        "Our year.\n\n| | 2031 | 2030 |\n|---|--:|--:|\n| Fares | $1,452.4 | $980 |\n| Fuel | (27) | — |\n\nIt went well.",
        " | 2031 | 2030\r\nFares | $  1,452.4 | $ 980 (a)\r\nFuel | −27 | -\r\n",
        "\t2031\t2030\nFares\t$1,452.4\t980\nFuel\t(27)\t–\nIt went well.",
        "         2031      2030\nFares   $  1,452.4   $980\nFuel      (27)      —\n",
        ",2031,2030\nFares,\"$1,452.4\",980\nFuel,-27,0",
        ",2031,2030,\nFares,$1452.4,980,\n  \nFuel,27-,0,",
        ",2031,2030\rFares,$1452.4,980\rFuel,-27,0\r",
        "Our year, in brief:\n, 2031, 2030\nFares, $1,452.4, 980\nFuel, -27, 0",
        ";2031;2030\nFares;1.452,4 $;980\nFuel;-27,0;0",
    ] {
        assert_eq!(described(text), [expected], "{text}");
    }
}

#[test]
fn headers_of_several_rows_and_repeated_labels_get_names_of_their_own() {
    let text = "(in thousands) | Rail |  | Road | \n | Year to June |  | Year to June | \n | 2031 | 2030 | 2031 | 2030\n\
        Income: |  |  |  | \nFares | 5 | 4 | 3 | 2\nOther | 1.5% | n/m | 1 | 1\nCosts: |  |  |  | \nOther | 2 | 2 | 2 | 2\n | 7 | 6 | 5 | 4";
    let table = FigureTable::of(&find_tables(text)[0]).unwrap();
    let (types, csv) = table.to_csv();
    assert_eq!(
        String::from_utf8(csv).unwrap(),
        "item,Rail 2031,Rail 2030,Road 2031,Road 2030,Rail 2030 (text)\nFares,5,4,3,2,\nIncome: Other,1.5,,1,1,n/m\n\
         Costs: Other,2,2,2,2,\nCosts: (no label),7,6,5,4,\n"
    );
    assert_eq!(types, ["text", "decimal", "integer", "integer", "integer", "text"]);
    assert_eq!(table.unit(), Some("in thousands"));
}

#[test]
fn columns_that_differ_only_in_their_year_are_named_by_it() {
    assert_eq!(
        described(
            " | As of June 2023 | As of June 2022 | Change\nFares | 12 | 10 | 2\nFreight | 5 | 4 | 1"
        ),
        [
            "Table t: As of June\nitem | 2023 | 2022 | Change\nFares | 12 | 10 | 2\nFreight | 5 | 4 | 1"
        ]
    );
    assert_eq!(
        described(" | June 2023 | May 2022\nFares | 12 | 10\nFreight | 5 | 4"),
        ["Table t:\nitem | June 2023 | May 2022\nFares | 12 | 10\nFreight | 5 | 4"]
    );
}

#[test]
fn prose_and_tables_of_words_are_left_alone() {
    for text in [
        "We sold 3, then 4, and then 5.\nThey sold 6, then 7, and then 8.\nIn all, 33, or so.",
        "Born on March 3, 2020\nMoved on May 4, 2021\nLeft on June 5, 2022",
        "Ann, 34, Oslo\nBo, 29, Lyon\nCy, 41, Rome",
        "Rent 1,200\nFood 2,300\nFuel 1,150",
        "| column | meaning |\n|---|---|\n| amt | The amount |\n| st | The status |",
        "cat a | wc -l\nls | head",
    ] {
        assert_eq!(described(text), [""; 0], "{text}");
    }
    assert_eq!(described("city,n\nOslo,1\nOslo,2\nLyon,3\nOslo,4"), ["records"]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_gives_whole_grids_at_places_within_it(text in "([a-cé12(), |\t;$%—-]{0,12}(\r|\n|\r\n)){0,8}") {
        for table in find_tables(&text) {
            prop_assert!(text.get(table.place.clone()).is_some());
            table.to_csv();
            if let Some(figures) = FigureTable::of(&table) {
                figures.to_csv();
            }
        }
    }

    #[test]
    fn every_figure_reaches_the_program(figures in prop::collection::vec(-99_999..1800i32, 2..9)) {
        let rows = figures.iter().enumerate().map(|(at, figure)| format!("row {at} | {figure}\n"));
        let text = format!("Name | Amount\n{}", rows.collect::<String>());
        let (_, csv) = FigureTable::of(&find_tables(&text)[0]).unwrap().to_csv();
        let mut reader = csv::Reader::from_reader(&csv[..]);
        let read: Vec<_> = reader.deserialize().map(|row| row.map(|(_, figure): (String, i32)| figure).unwrap()).collect();
        prop_assert_eq!(read, figures);
    }
}
