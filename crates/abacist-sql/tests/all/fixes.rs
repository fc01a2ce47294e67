use crate::shop::Shop;
use abacist_data::ValueMatch;
use abacist_sql::{Trigger, fix, inspect};
use proptest::{prelude::*, test_runner::RngSeed};

/// The stored values that the tests' questions name.
fn named_values() -> Vec<ValueMatch> {
    let named = |(phrase, table, column, value, is_partial): (&str, &str, &str, &str, bool)| {
        let [table, column, value, phrase] = [table, column, value, phrase].map(String::from);
        ValueMatch { table, column, value, phrase, is_partial }
    };
    [
        ("st etienne", "customer", "city", "St. Étienne", false),
        ("Étienne", "customer", "city", "St. Étienne", true),
        ("Gardermoen", "airport", "town", "Gardermoen", false),
        ("Oslo", "customer", "city", "Oslo", false),
        ("paid", "invoice", "status", "paid", false),
        ("desks", "product", "title", "Desk", false),
    ]
    .map(named)
    .into()
}

#[test]
fn a_fixed_query_gives_the_right_rows() {
    let shop = Shop::new();
    let mut misses = Vec::new();
    for (question, sql, expected) in [
        ("How many live in oslo?", "SELECT count(*) FROM customer WHERE city = 'oslo'", "2"),
        ("Who lives in st etienne?", "SELECT name FROM customer WHERE city = 'st etienne'", "Ada"),
        ("How many customers are there?", "SELECT count(*) FROM customers", "3"),
        (
            "Who bought 4 of something?",
            "SELECT p.name FROM purchase p JOIN customer c ON p.customer_id = c.id WHERE c.quantity = 4",
            "Ada",
        ),
        (
            "What was bought by Bo?",
            "SELECT title FROM purchase JOIN customer ON customer.id = customer_id WHERE name = 'Bo'",
            "Desk",
        ),
        (
            "What did Bo buy?",
            "SELECT title FROM customer JOIN product ON customer.id = product.id WHERE name = 'Ada' ORDER BY title",
            "Desk, Stool",
        ),
        (
            "What is the price of a lamp for each of two?",
            "SELECT price / 2 FROM product WHERE title = 'Lamp'",
            "3.5",
        ),
        ("Who has the least credit?", "SELECT name FROM customer ORDER BY credit LIMIT 1", "Bo"),
        (
            "Who has the least credit?",
            "SELECT name, credit FROM customer ORDER BY 2 LIMIT 1",
            "Bo 50",
        ),
        (
            "Who has the least credit?",
            "SELECT name, credit AS Spare FROM customer ORDER BY spare LIMIT 1",
            "Bo 50",
        ),
        ("What do desks cost?", "SELECT price FROM product WHERE title = 'desks'", "90"),
        // The text of one division is in that of the other.
        (
            "What is half of a lamp's price, and its range?",
            "SELECT price / 2, price / 20 FROM product WHERE id = 1 GROUP BY price / 20",
            "3.5 0",
        ),
        (
            "What percentage of 10 is a lamp's price?",
            "SELECT price / 10 * 100 FROM product WHERE id = 1",
            "70",
        ),
        ("What is heaviest?", "SELECT title FROM product ORDER BY weight DESC LIMIT 1", "Stool"),
        (
            "Who has bought nothing?",
            "SELECT name FROM customer WHERE id NOT IN (SELECT customer_id FROM purchase)",
            "Cy",
        ),
        (
            "How many customers are in each city?",
            "SELECT count(*) FROM customer GROUP BY city",
            "Oslo 2, St. Étienne 1",
        ),
        (
            "Which city has the most customers?",
            "SELECT city FROM customer GROUP BY city HAVING count(*) = (SELECT max(count(*)) FROM customer GROUP BY city)",
            "Oslo",
        ),
        ("Who lives in Oslo?", "SELECT name FROM customer WHERE name = 'Oslo'", "Bo, Cy"),
        (
            "What was bought as often as its own id?",
            "SELECT title FROM purchase b JOIN product p ON p.id = b.product_id AND b.id = b.quantity JOIN customer c ON c.id = p.id WHERE name = 'Ada'",
            "Desk",
        ),
        (
            "Who bought both a desk and a stool?",
            "SELECT name FROM customer c JOIN purchase b ON b.customer_id = c.id JOIN product p ON p.id = b.product_id WHERE title = 'Desk' AND title = 'Stool'",
            "Ada",
        ),
    ] {
        let trigger = match shop.rows(sql) {
            Err(_) => Trigger::Failed,
            Ok(rows) if rows.is_empty() || rows == ["0"] => Trigger::FoundNothing,
            Ok(_) => Trigger::NotRun,
        };
        let fixed = fix(sql, &shop.schema(), question, &named_values(), trigger);
        let rows = fixed.as_ref().map(|fixed| shop.rows(&fixed.sql).map(|rows| rows.join(", ")));
        if rows != Some(Ok(expected.into())) {
            misses.push(format!("{sql}\n{fixed:?}\n{rows:?}"));
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n\n"));
}

#[test]
fn a_query_that_may_be_meant_as_it_is_stays() {
    let shop = Shop::new();
    for (question, sql, trigger) in [
        (
            "Who lives in Bergen?",
            "SELECT name FROM customer WHERE city = 'Bergen'",
            Trigger::FoundNothing,
        ),
        (
            "Who lives in Osla?",
            "SELECT name FROM customer WHERE city = 'Osla'",
            Trigger::FoundNothing,
        ),
        (
            "How many whole pairs does each purchase have?",
            "SELECT quantity / 2 FROM purchase",
            Trigger::NotRun,
        ),
        (
            "Who has no purchase?",
            "SELECT name FROM customer c LEFT JOIN purchase p ON p.customer_id = c.id WHERE p.id IS NULL",
            Trigger::NotRun,
        ),
        // Either of two keys could link them.
        ("List the numbers with their towns.", "SELECT number, town FROM flight", Trigger::Failed),
        (
            "How many flights leave Gardermoen?",
            "SELECT count(*) FROM flight WHERE origin = 'Gardermoen'",
            Trigger::FoundNothing,
        ),
        (
            "Who has the name Oslo?",
            "SELECT name FROM customer WHERE name = 'Oslo'",
            Trigger::FoundNothing,
        ),
        (
            "Who lives in Étienne?",
            "SELECT name FROM customer WHERE city = 'Étienne'",
            Trigger::FoundNothing,
        ),
        (
            "How many deliveries are paid?",
            "SELECT count(*) FROM delivery WHERE status = 'paid'",
            Trigger::FoundNothing,
        ),
        (
            "How many?",
            "SELECT count(*) FROM customer c JOIN purchase p ON p.customer_id = c.id AND p.id = p.quantity",
            Trigger::NotRun,
        ),
        (
            "How many?",
            "SELECT count(*) FROM customer c JOIN purchase p ON p.customer_id = c.id AND p.quantity = c.credit",
            Trigger::FoundNothing,
        ),
        (
            "Who?",
            "SELECT name FROM customer c WHERE EXISTS (SELECT 1 FROM product p JOIN purchase b ON b.product_id = p.id AND b.customer_id = c.id)",
            Trigger::NotRun,
        ),
        (
            "How many in each range?",
            "SELECT price / 50 AS step, count(*) FROM product GROUP BY step",
            Trigger::NotRun,
        ),
        (
            "How many in each range?",
            "SELECT price / 50, count(*) FROM product GROUP BY 1",
            Trigger::NotRun,
        ),
        (
            "What is each price, to the ten below?",
            "SELECT price / 10 * 10 FROM product",
            Trigger::NotRun,
        ),
        (
            "What is each price, to the ten below?",
            "SELECT 10 * (price / 10) FROM product",
            Trigger::NotRun,
        ),
        (
            "What is the second digit of each?",
            "SELECT price / 10 % 10 FROM product",
            Trigger::NotRun,
        ),
        (
            "What is not in the twenties?",
            "SELECT title FROM product WHERE (price / 10) <> 2",
            Trigger::NotRun,
        ),
        ("Which box is each in?", "SELECT (id - 1) / 3 + 1 FROM purchase", Trigger::NotRun),
        (
            "What costs in the twenties?",
            "SELECT title FROM product WHERE price / 10 = 2",
            Trigger::NotRun,
        ),
        (
            "How many dozens, and how many left?",
            "SELECT sum(price) / 12, sum(price) % 12 FROM product",
            Trigger::NotRun,
        ),
        (
            "What is the median price?",
            "SELECT price FROM product ORDER BY price LIMIT 1 OFFSET (SELECT count(*) / 2 FROM product)",
            Trigger::NotRun,
        ),
        (
            "How many in 2024?",
            "SELECT count(*) FROM invoice WHERE period >= '2024' AND period < '2025'",
            Trigger::NotRun,
        ),
        ("Empty it.", "DELETE FROM customer WHERE city = 'oslo'", Trigger::NotRun),
    ] {
        let fixed = fix(sql, &shop.schema(), question, &named_values(), trigger);
        // What fails to run goes back to the model as it was written.
        let runs = fixed.as_ref().is_some_and(|fixed| shop.rows(&fixed.sql).is_ok());
        assert!(!runs, "{sql}\n{fixed:?}");
    }
}

#[test]
fn the_question_chooses_between_two_keys() {
    let shop = Shop::new();
    for (key, expected) in [("origin", "2"), ("destination", "1")] {
        let question = format!("How many flights have their {key} in Gardermoen?");
        let sql = "SELECT count(*) FROM flight WHERE town = 'Gardermoen'";
        let fixed = fix(sql, &shop.schema(), &question, &[], Trigger::Failed).unwrap();
        assert_eq!(shop.rows(&fixed.sql).unwrap(), [expected], "{fixed:?}");
    }
}

const WORDS: &[&str] = &[
    "SELECT",
    "FROM",
    "JOIN",
    "LEFT JOIN",
    "ON",
    "WHERE",
    "AND",
    "GROUP BY",
    "HAVING",
    "ORDER BY",
    "LIMIT 1",
    "NOT IN",
    "=",
    "/",
    ",",
    "(",
    ")",
    "*",
    "count(*)",
    "max(",
    "customer",
    "purchase",
    "product c",
    "flight",
    "id",
    "c.id",
    "c.name",
    "town",
    "quantity",
    "'oslo'",
    "`é x`",
    "\"",
    "2",
    "(SELECT id FROM product)",
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(20), failure_persistence: None, ..ProptestConfig::with_cases(400) })]

    #[test]
    fn any_text_is_fixed_into_a_query_or_left(
        parts in prop::array::uniform3(prop::collection::vec(prop::sample::select(WORDS), 1..4)),
    ) {
        let shop = Shop::new();
        let [columns, tables, rest] = parts.map(|words| words.join(" "));
        for sql in [format!("SELECT {columns} FROM {tables} {rest}"), format!("SELECT {columns} FROM purchase, flight")] {
            inspect(&sql, &shop.schema(), "both of each");
            if let Some(fixed) = fix(&sql, &shop.schema(), "both of each", &named_values(), Trigger::Failed) {
                prop_assert!(fixed.sql.starts_with("SELECT") && !fixed.changes.is_empty(), "{fixed:?}");
            }
        }
    }
}
