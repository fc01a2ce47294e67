use super::*;
use abacist_types::{Language, from_printed};
use proptest::{prelude::*, test_runner::RngSeed};

const QUESTION: &str =
    "A crate holds 1,200 eggs, and 15% break. How many are left in three crates?";

#[async_trait]
impl ReviewerModel for Option<&str> {
    async fn review(&mut self, _: &Program, _: &Value) -> Result<Review> {
        Ok(self.map_or(Review::Skipped, |said| Review::Said(said.into())))
    }
}

fn input(language: Language, source: &str, value: &str) -> CheckInput {
    let program = Program::new(language, source);
    CheckInput {
        question: QUESTION.into(),
        background: String::new(),
        code: Code::of(&program),
        program,
        value: from_printed(value).unwrap(),
        stderr: String::new(),
        warnings: Vec::new(),
        query: Findings::default(),
        named_values: Vec::new(),
        absent_terms: Vec::new(),
        has_tables: false,
        year_spans: Vec::new(),
        ignores_data: false,
        was_repaired: false,
        known_solutions: Vec::new(),
    }
}

fn found(input: &CheckInput, mut review: Option<&str>) -> String {
    let doubts = futures::executor::block_on(doubts(input, &mut review)).unwrap();
    doubts.into_iter().map(|doubt| doubt.check).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_fault_is_seen_and_sound_programs_raise_no_doubt() {
    use Language::*;
    for (language, source, value, expected) in [
        (Python, "# 3 crates give 3600\neggs = 3 * 1200\nanswer = eggs * 0.85", "3060", ""),
        (Python, "left = 1_200 * (1 - 15 / 100)\nprint(f'{left}' * 3)", "3060", ""),
        (JavaScript, "const eggs = 1200 * 3; // 3600\nconsole.log(eggs - eggs * .15);", "3060", ""),
        (Sql, "SELECT 1200 * 3 * (1 - 0.15) -- 3060", "3060", ""),
        (Bash, "eggs=1200\necho $((3 * (eggs - eggs * 15 / 100)))", "3060", ""),
        (Python, "print(3060)", "3060", "constant stray_number unused_number"),
        (
            Python,
            "eggs = 1200 * 0.85\nanswer = 3060",
            "3060",
            "constant stray_number unused_quantity",
        ),
        (Sql, "SELECT 3060", "3060", "constant stray_number unused_number"),
        (Python, "answer = 1200 * 0.85 * 4", "4080", "stray_number"),
        (Python, "answer = 1200 * 3", "3600", "unused_number"),
        (Python, "eggs = 3 * 1200\nbroken = eggs * 0.15\nanswer = eggs", "3600", "unused_quantity"),
        (Python, "answer = 15 - 1200", "-1185", "negative"),
        (Python, "answer = 15 / 1200", "0.0125", "fraction"),
        (
            Python,
            "def crates(day):\n    return 3\nanswer = crates(1) * 1200 * 0.85",
            "3060",
            "invented_function",
        ),
    ] {
        assert_eq!(found(&input(language, source, value), None), expected, "{source}");
    }
}

#[test]
fn the_run_the_examples_and_a_reviewer_are_evidence_too() {
    let sound = || input(Language::Python, "answer = 3 * 1200 * 0.85", "3060");
    let known = |source| vec![Program::new(Language::Python, source)];
    for (input, review, expected) in [
        (
            CheckInput { known_solutions: known("answer = a * b - c"), ..sound() },
            Some("Not WRONG, but RIGHT"),
            "",
        ),
        (
            CheckInput { known_solutions: known("answer = ceil(a / b)"), ..sound() },
            None,
            "unlike_examples",
        ),
        (
            CheckInput { ignores_data: true, was_repaired: true, ..sound() },
            None,
            "data_ignored repaired",
        ),
        (
            CheckInput { stderr: "eggs: command not found".into(), ..sound() },
            None,
            "invented_function",
        ),
        (sound(), Some("It looks RIGHT at first. WRONG"), "reviewer"),
    ] {
        assert_eq!(found(&input, review), expected);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_comment_changes_no_doubt(source in "[a-cé0-9.=+'\"() \n]{0,40}", comment in ".{0,20}") {
        let [plain, commented] = [source.clone(), format!("# {comment}\n{source}")]
            .map(|source| found(&input(Language::Python, &source, "1"), None));
        prop_assert_eq!(plain, commented);
    }
}

#[test]
fn faults_in_a_program_on_data_are_seen() {
    let oslo = ValueMatch {
        table: "sales".into(),
        column: "city".into(),
        value: "Oslo".into(),
        phrase: "oslo".into(),
        is_partial: false,
    };
    let on_data = |filter: &str| CheckInput {
        question: "How many shipped to oslo?".into(),
        has_tables: true,
        named_values: vec![oslo.clone()],
        ..input(Language::Sql, &format!("SELECT count(*) FROM sales WHERE {filter}"), "4")
    };
    for (filter, expected) in [
        ("city = 'Oslo'", ""),
        ("city = 'Oslo' AND state = 'shipping'", ""),
        ("city = 'Oslo' AND item = 'Lamp'", "unasked_filter"),
        ("state = 'shipped'", "unused_value"),
    ] {
        assert_eq!(found(&on_data(filter), None), expected, "{filter}");
    }
    let sound = || on_data("city = 'Oslo'");
    let with_value = |text: &str| CheckInput { value: from_printed(text).unwrap(), ..sound() };
    for (input, expected) in [
        (CheckInput { absent_terms: vec!["Oslo".into()], ..sound() }, "empty_filter"),
        (CheckInput { warnings: vec!["`mean` is NaN".into()], ..sound() }, "nan"),
        (with_value("[]"), "no_rows"),
        (with_value("[4, 5]"), "not_a_count"),
    ] {
        assert_eq!(found(&input, None), expected);
    }
}

#[test]
fn a_year_must_be_in_the_program_if_the_rows_are_of_other_years_too() {
    for (kind, range, filter, expected) in [
        ("date", ["2022-01-05", "2024-03-01"], "", "unused_number"),
        ("integer", ["2019", "2023"], "", "unused_number"),
        ("date", ["2022-01-05", "2024-03-01"], "WHERE year(day) < 2023", ""),
        ("date", ["2022-01-05", "2024-03-01"], "WHERE day <= '2022-12-31'", ""),
        ("date", ["2023-01-05", "2023-12-01"], "", ""),
        ("integer", ["1", "5000"], "", ""),
    ] {
        let range = Some(range.map(String::from));
        let column = abacist_data::Column { kind: kind.into(), range, ..Default::default() };
        let input = CheckInput {
            question: "How much was sold before 2023?".into(),
            has_tables: true,
            year_spans: year_span(&column).into_iter().collect(),
            ..input(Language::Sql, &format!("SELECT sum(units) FROM sales {filter}"), "16")
        };
        assert_eq!(found(&input, None), expected, "{column:?} {filter}");
    }
}

#[test]
fn a_value_must_be_one_of_the_options() {
    let giving = |value: &str| CheckInput {
        question: "Which day is next?\n(A) 03/04/2021\n(B) 03/05/2021\n(C) 04/03/2020".into(),
        ..input(Language::Python, "answer = today + step", value)
    };
    for (value, expected) in [("2021-03-05", ""), ("(C)", ""), ("2021-03-06", "not_an_option")] {
        assert_eq!(found(&giving(value), None), expected, "{value}");
    }
}

#[test]
fn a_program_about_dates_need_not_use_each_number() {
    let source =
        "from datetime import date, timedelta\nanswer = date(2021, 3, 4) + timedelta(days=1)";
    let later = CheckInput {
        question: "What is the date 24 hours after 2021-03-04?".into(),
        ..input(Language::Python, source, "2021-03-05")
    };
    assert_eq!(found(&later, None), "");
}
