//! What a model is told of tables.

use crate::read;
use abacist_data::{Table, misspelt_values, profile};

fn sales() -> Table {
    let rows: String =
        (1..=30).map(|n| format!("{},item {n},{n}.5%\n", ["North", "South"][n % 2])).collect();
    read("sales.csv", format!("region,item,Tax rate\n{rows}"), &[]).unwrap().table().clone()
}

#[test]
fn a_profile_has_ranges_and_a_few_values_and_a_private_one_has_none() {
    let expected = "Table sales (30 rows):\n- region: text, one of 'South', 'North'\n- item: text, such as 'item 17', 'item 1', 'item 2'\n- \"Tax rate\": decimal, fractions (5% is 0.05), 0.015 to 0.305";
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
    assert_eq!(for_question("How many orders?"), for_question("How many suppliers?"));
}

#[test]
fn a_text_that_the_data_spells_otherwise_is_found() {
    for (source, is_misspelt) in [
        ("sales[sales.region == 'north']", true),
        ("query(\"SELECT 1 FROM sales WHERE region = 'Norht'\")", true),
        ("sales[sales.region == 'North']", false),
        ("sales[sales['region'].str.lower() == 'north']", false),
        ("sales[sales.item == 'item 31']", false),
        ("sales[sales.region == 'East']", false),
    ] {
        assert_eq!(
            misspelt_values(&[&sales()], source)
                .is_some_and(|hint| hint.contains("it has \"North\", and [\"South\"]")),
            is_misspelt,
            "{source}"
        );
    }
}
