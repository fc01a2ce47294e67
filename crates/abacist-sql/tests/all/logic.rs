use crate::shop::Shop;
use abacist_sql::inspect;

#[test]
fn each_fault_of_logic_is_seen_and_sound_queries_raise_none() {
    let shop = Shop::new();
    let bought = "FROM customer c JOIN purchase b ON b.customer_id = c.id";
    for (question, sql, expected) in [
        (
            "Total credit of those with a purchase?",
            format!("SELECT sum(credit) {bought}"),
            "multiplied",
        ),
        ("Total credit?", format!("SELECT sum(credit) {bought}"), "multiplied needless"),
        ("Which cities are there?", format!("SELECT city {bought}"), "needless"),
        ("Quantity by city?", format!("SELECT city, sum(quantity) {bought} GROUP BY city"), ""),
        ("How many made a purchase?", format!("SELECT count(DISTINCT c.id) {bought}"), ""),
        (
            "Revenue?",
            "SELECT sum(quantity * price) FROM purchase b JOIN product p ON p.id = b.product_id"
                .into(),
            "",
        ),
        (
            "Who bought what?",
            "SELECT name, title FROM customer c JOIN product p ON c.id = p.id".into(),
            "no_key",
        ),
        (
            "How many pairs?",
            "SELECT count(*) FROM (SELECT name, title FROM customer, product WHERE credit = price)"
                .into(),
            "no_key",
        ),
        ("Anything?", "not a query".into(), ""),
    ] {
        let found = inspect(&sql, &shop.schema(), question);
        let all = [
            ("multiplied", &found.multiplied_rows),
            ("no_key", &found.join_on_no_key),
            ("needless", &found.needless_join),
        ];
        let names: Vec<_> =
            all.iter().filter(|(_, seen)| seen.is_some()).map(|(name, _)| *name).collect();
        assert_eq!(names.join(" "), expected, "{question} {sql}: {found:?}");
    }
}
