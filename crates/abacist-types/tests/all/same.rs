use abacist_types::from_printed;

#[test]
fn values_are_compared_by_their_meaning() {
    for (one, other, are_the_same) in [
        ("18", "18.0", true),
        ("18", "18.00", true),
        ("0.3", "0.30000000000000004", true),
        ("1208925819614629174706176", "1.2089258196146292e+24", true),
        (r#"{"a": [1.50], "b": null}"#, r#"{"b": null, "a": [1.5]}"#, true),
        ("| n |\n| --- |\n| 1 |\n| 2 |", "[1, 2]", true),
        ("a,b\n1,x", r#"[{"b": "x", "a": 1.0}]"#, true),
        ("1208925819614629174706176", "1208925819614629174706177", false),
        ("1000000000000001", "1000000000000000.0", false),
        ("0.3333", "0.3333333333333333", false),
        ("0", "1e-20", false),
        ("731", "00731", false),
        ("[1.50]", r#"["1.50"]"#, false),
        ("[1, 2]", "[2, 1]", false),
        ("[1]", "[1, 1]", false),
        ("true", "1", false),
        (r#"{"a": 1}"#, r#"{"b": 1}"#, false),
    ] {
        let [one, other] = [one, other].map(|text| from_printed(text).unwrap());
        assert_eq!(
            [one.is_same_as(&other), other.is_same_as(&one)],
            [are_the_same; 2],
            "{one} and {other}"
        );
    }
}
