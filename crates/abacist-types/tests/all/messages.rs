//! Whatever a sandbox sends, the host neither panics nor keeps what it cannot read back.

use crate::untrusted::check;
use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};
use serde_json::{Value as Json, json};

fn datum() -> impl Strategy<Value = Json> {
    let kinds =
        prop::sample::select(&["integer", "number", "decimal", "text", "date", "printed"][..]);
    let leaf = prop_oneof![
        Just(json!("null")),
        (kinds, "-?[0-9]{0,20}(\\.[0-9]{0,3})?(e-?[0-9]{1,4})?|nan|inf|\\PC{0,5}")
            .prop_map(|(kind, text)| json!({kind: text})),
        (".{0,5}", any::<Option<f64>>())
            .prop_map(|(text, near)| json!({"expression": {"text": text, "approximate": near}})),
    ];
    leaf.prop_recursive(4, 30, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(|items| json!({"list": items})),
            vec(("[a7]?", inner.clone()), 0..4).prop_map(|entries| json!({"map": entries})),
            (vec("[a|]?", 0..3), vec(vec(inner, 0..3), 0..3))
                .prop_map(|(columns, rows)| json!({"table": {"columns": columns, "rows": rows}})),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000, rng_seed: RngSeed::Fixed(3), ..ProptestConfig::default()
    })]

    #[test]
    fn a_report_is_safe_whole_cut_or_damaged(value in datum(), place: Index, damage: u8) {
        let mut message = json!({"done": {"value": value}}).to_string().into_bytes();
        prop_assert!(check(&message));
        let place = place.index(message.len());
        prop_assert!(!check(&message[..place]));
        message[place] = damage;
        check(&message);
    }
}

#[test]
fn nesting_of_any_depth_is_safe() {
    for depth in [1, 31, 32, 33, 34, 62, 63, 64, 127, 128, 129, 5000] {
        let nested = |open: &str, close: &str| {
            [open.repeat(depth), "\"null\"".into(), close.repeat(depth)].concat()
        };
        check(nested("[", "]").as_bytes());
        check(nested("{\"a\":", "}").as_bytes());
        let message = format!("{{\"done\":{{\"value\":{}}}}}", nested("{\"list\":[", "]}"));
        assert_eq!(check(message.as_bytes()), depth < 63, "{depth}");
    }
}
