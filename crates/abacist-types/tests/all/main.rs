//! Reading printed output, and bringing values to a type.

#![cfg(test)]

mod messages;
mod rows;
mod same;
mod untrusted;

use abacist_types::{Datum, ValueType, ValueType::*, from_printed, interpolations_in};
use proptest::{prelude::*, test_runner::RngSeed};

#[test]
fn printed_text_is_typed_only_where_nothing_is_lost() {
    for (printed, kind, text) in [
        ("18\n", Integer, "18"),
        ("48150.0\n", Number, "48150"),
        ("0.30000000000000004", Number, "0.3"),
        ("1e-05", Number, "0.00001"),
        ("12345678901234.56", Decimal, "12345678901234.56"),
        ("1.50", Decimal, "1.50"),
        ("3.14159265358979323846", Decimal, "3.14159265358979323846"),
        ("1208925819614629174706176", Integer, "1208925819614629174706176"),
        ("True", Boolean, "true"),
        ("2026-02-28", Date, "2026-02-28"),
        ("[1, 1208925819614629174706176]", List, "[1, 1208925819614629174706176]"),
        (r#"{"b": 1.50, "a": null}"#, Json, r#"{"b": 1.50, "a": null}"#),
        (r#"{"a": 1, "a": 2}"#, Text, r#"{"a": 1, "a": 2}"#),
        ("00731", Text, "00731"),
        ("+5", Text, "+5"),
        ("12e3", Text, "12e3"),
        ("1,284", Text, "1,284"),
        ("2026-02-30", Text, "2026-02-30"),
        ("nan", Text, "nan"),
        ("-.25", Number, "-0.25"),
        ("1.0e10", Number, "10000000000"),
        ("2.5E+22", Number, "2.5e22"),
        ("12E3", Text, "12E3"),
        ("  a\nb\n", Text, "  a\nb"),
    ] {
        let value = from_printed(printed).unwrap();
        assert_eq!((value.value_type(), value.text()), (kind, text), "{printed:?}");
    }
    assert_eq!(from_printed(" \n"), None);
}

#[test]
fn a_value_takes_a_type_only_where_that_is_unambiguous() {
    let cases: &[(&str, ValueType, Option<&str>)] = &[
        ("18.0", Integer, Some("18")),
        ("17.999999999999996", Integer, Some("18")),
        ("18.5", Integer, None),
        ("1.2089258196146292e+24", Integer, None),
        ("True", Integer, None),
        ("The revenue is $48,150.00.", Number, Some("48150")),
        ("The loss is -$5.", Integer, Some("-5")),
        ("Total = 7\nThat is all.", Integer, Some("7")),
        ("7 boxes of 7", Integer, None),
        ("2*pi", Number, None),
        ("10^10", Number, None),
        ("12:12", Number, None),
        ("Balance: - $5", Number, None),
        ("minus 5", Number, None),
        ("5 M", Number, None),
        ("No solution found for day 3", Number, None),
        ("It is $12345678901234.56", Decimal, Some("12345678901234.56")),
        ("1.234567890123455e+14", Integer, None),
        ("1.234567890123456e+15", Integer, Some("1234567890123456")),
        ("1284 chairs bring 48150", Number, None),
        ("It is 1.234,5", Number, None),
        ("about 3 million", Number, None),
        ("It grew 12%", Number, None),
        ("a loss of (500)", Number, None),
        ("3/4", Number, None),
        ("00731", Integer, None),
        ("1208925819614629174706176", Number, Some("1208925819614629174706176")),
        ("0.1", Decimal, Some("0.1")),
        ("Yes", Boolean, Some("true")),
        ("42", Text, Some("42")),
        ("42", List, None),
        ("tomorrow", Date, None),
    ];
    for &(printed, wanted, expected) in cases {
        let value = from_printed(printed).unwrap().coerce(wanted).ok();
        assert_eq!(value.as_ref().map(|value| value.text()), expected, "{printed:?} as {wanted}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_float_keeps_every_bit_through_its_record(number in prop::num::f64::NORMAL) {
        let value = Datum::Number(format!("{number:?}")).to_value().unwrap();
        let stored: abacist_types::Value =
            serde_json::from_str(&serde_json::to_string(&value).unwrap()).unwrap();
        prop_assert_eq!(stored.as_f64(), Some(number));
    }

    #[test]
    fn printed_digits_are_never_changed(digits in "-?[0-9]{1,40}") {
        let value = from_printed(&digits).unwrap();
        prop_assert_eq!(value.text(), digits);
    }

    #[test]
    fn a_printed_nan_is_null_and_one_in_a_string_stays(text in r#"(NaN|inf|"|\\| |é){0,6}"#) {
        let value = from_printed(&format!("[{}, NaN, -Infinity]", serde_json::json!(text))).unwrap();
        prop_assert_eq!(value.json(), &serde_json::json!([text, null, null]));
    }

    #[test]
    fn interpolations_are_whole_and_apart(text in r"(\$\{|[${}é.]){0,16}") {
        let mut end = 0;
        for range in interpolations_in(&text) {
            let found = &text[range.clone()];
            let is_whole = found.starts_with("${") && found.ends_with('}');
            prop_assert!(range.start >= end && is_whole);
            prop_assert_eq!(found.matches('{').count(), found.matches('}').count());
            end = range.end;
        }
    }

    #[test]
    fn a_coerced_value_has_the_type_or_is_exact(printed in r#"[-+$0-9.,e \[\]{}":a−]{1,16}"#) {
        for wanted in [Integer, Number, Decimal, Boolean, Date, List, Json] {
            if let Some(Ok(value)) = from_printed(&printed).map(|value| value.coerce(wanted)) {
                let kept_exact =
                    wanted == Number && matches!(value.value_type(), Integer | Decimal);
                prop_assert!(value.value_type() == wanted || kept_exact);
            }
        }
    }
}
