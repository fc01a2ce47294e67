//! What a model is told of tables.

use crate::read;
use abacist_data::{Table, literals, misspelling, profile};
use proptest::{prelude::*, test_runner::RngSeed};

fn sales() -> Table {
    let rows: String =
        (1..=30).map(|n| format!("{},item {n},{n}.5%\n", ["North", "South"][n % 2])).collect();
    read("sales.csv", format!("region,item,Tax rate\n{rows}"), &[]).unwrap().table().clone()
}

#[test]
fn a_profile_has_ranges_and_a_few_values_and_a_private_one_has_none() {
    let expected = "Table sales (30 rows):\n- region: text, one of 'South', 'North'\n- item: text, such as 'item 1', 'item 2', 'item 3'\n- \"Tax rate\": decimal, fractions (5% is 0.05), 0.015 to 0.305";
    assert_eq!(profile(&[&sales()], "Who bought Item 17?", false, 1000), expected);
    assert_eq!(
        profile(&[&sales()], "North?", true, 1000),
        "Table sales:\n- region: text\n- item: text\n- \"Tax rate\": decimal"
    );
}

#[test]
fn of_many_tables_the_relevant_ones_are_shown_within_the_room() {
    let mut tables: Vec<_> =
        (0..90).map(|n| Table { name: format!("archive_{n}"), ..sales() }).collect();
    tables[77].name = "SupplierInvoices".into();
    let text = profile(
        &tables.iter().collect::<Vec<_>>(),
        "How many invoices has each supplier?",
        false,
        800,
    );
    assert!(
        text.contains("Table SupplierInvoices (30 rows):")
            && text.contains("Other tables: ")
            && text.len() < 950,
        "{text}"
    );
}

#[test]
fn tables_that_all_fit_read_the_same_for_any_question() {
    let tables = ["orders", "suppliers"].map(|name| Table { name: name.into(), ..sales() });
    let for_question = |question| profile(&[&tables[0], &tables[1]], question, false, 1000);
    assert_eq!(for_question("How many orders?"), for_question("How many suppliers in the north?"));
}

#[test]
fn only_case_accents_and_spacing_show_a_misspelling() {
    let csv = "place,n\nNorth,1\nAustralia,2\nSão Paulo,3\nNew York,4\nМосква,5\nO'Hare,6\nM,7\nnorthern cape,8\nがく,9\n";
    let sales = read("sales.csv", csv, &[]).unwrap().table().clone();
    for (source, spelling) in [
        ("sales[sales.place == 'north']", Some("North")),
        ("df[df.place == 'NORTH']", Some("North")),
        ("df[df.place.isin(['M', 'Sao Paulo'])]", Some("São Paulo")),
        ("df[df.place == 'Sa\u{303}o Paulo']", Some("São Paulo")),
        ("df[df.place.str.strip() == 'north']", Some("North")),
        ("df[df.place.str.contains('york')]", Some("New York")),
        ("df[df.place == 'm']", Some("M")),
        ("sales.filter((row) => row.place === `NewYork`)", Some("New York")),
        ("query(\"SELECT 1 FROM sales WHERE place = 'москва'\")", Some("Москва")),
        ("SELECT 1 FROM sales WHERE place = 'o''hare'", Some("O'Hare")),
        ("SELECT 1 FROM sales WHERE place LIKE '%paulo%'", Some("São Paulo")),
        ("awk -F, '$1 == \"north\"' *.csv", Some("North")),
        ("awk '/australia/' sales.csv", Some("Australia")),
        ("grep -c australia sales.csv", Some("Australia")),
        ("grep -ci australia sales.csv", None),
        ("sales[sales.place == 'North']", None),
        ("sales[sales['place'].str.lower() == 'north']", None),
        ("sales[sales.place.isin(['north', 'North'])]", None),
        ("sales[sales.place == 'Austria']", None),
        ("sales[sales.place == 'Norht']", None),
        ("sales[sales.place == 'かく']", None),
    ] {
        let hint = misspelling(&[&sales], source, false).map(|found| found.hint);
        let has = hint.as_ref().and_then(|hint| hint.split_once("it has ")).map(|(_, has)| has);
        assert_eq!(has.map(|has| has.trim_matches('"')), spelling, "{source}");
    }
    assert!(misspelling(&[&sales], "=COUNTIF(A:A, \"australia\")", true).is_none());
    assert!(misspelling(&[&sales], "=COUNTIF(A:A, \"Sao Paulo\")", true).is_some());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), cases: 64, ..Default::default() })]

    #[test]
    fn a_literal_is_found_after_any_lines(before in r#"[ -~é売\n]{0,300}"#, text in "[a-zé売][a-z ]{0,9}") {
        let found = literals(&format!("{before}\n;\nx == '{text}'"));
        prop_assert_eq!(found.last().map(|literal| &literal.text), Some(&text));
    }
}
