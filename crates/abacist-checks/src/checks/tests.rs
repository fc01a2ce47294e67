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
