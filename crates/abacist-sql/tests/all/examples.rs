use crate::shop::Shop;
use abacist_sql::{Detail, Trigger, definition, examples, fix, inspect};

#[test]
fn the_examples_on_a_schema_run_and_teach_no_fault() {
    let shop = Shop::new();
    let all = examples(&shop.schema());
    assert!(all.len() >= 5 && all.iter().any(|example| example.query.contains("JOIN")));
    for example in all {
        let (query, question) = (&example.query, &example.question);
        assert!(shop.rows(query).is_ok(), "{query}");
        let found = inspect(query, &shop.schema(), question);
        assert_eq!(
            found.multiplied_rows.or(found.join_on_no_key).or(found.needless_join),
            None,
            "{query}"
        );
        let fixed = fix(query, &shop.schema(), question, &[], Trigger::NotRun);
        assert!(
            fixed.iter().flat_map(|fixed| &fixed.changes).all(|change| !change.contains("join")),
            "{fixed:?}"
        );
    }
}

#[test]
fn a_definition_shows_keys_and_values_by_its_detail() {
    let shop = Shop::new();
    let schema = shop.schema();
    let [customer, _, purchase, ..] = schema.tables[..] else { panic!("too few tables") };
    assert!(definition(&schema, purchase, Detail::Brief).contains("REFERENCES customer"));
    assert!(definition(&schema, customer, Detail::Full).contains("Oslo"));
    assert!(!definition(&schema, customer, Detail::Bare).contains("Oslo"));
}
