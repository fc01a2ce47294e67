use super::*;

fn parse(text: &str) -> Result<Template> {
    Template::parse(text, "own.toml", &Catalog::default())
}

#[test]
fn a_template_takes_what_it_lacks_from_the_one_that_it_extends() {
    let own = "format = 1\nname = 'own'\nversion = 2\nextends = 'sql'\ntask = 'Be brief.'";
    let (own, built_in) =
        (parse(own).unwrap(), Catalog::default().choose(Language::Sql, "", None).unwrap());
    assert_eq!((own.language(), &*own.id.name), (Some(Language::Sql), "own"));
    assert_eq!(own.system(Variables::default()).unwrap().content, "Be brief.");
    assert_eq!(own.examples(true).unwrap(), built_in.examples(true).unwrap());
    for (lines, words) in [
        ("name = 'a'\nextends = 'cobol'", "extends must be standard, or one of python, "),
        ("extends = 'python'", "missing field `name`"),
        ("name = 'a'\nextends = 'python'\nsytem = 'x'", "unknown field `sytem`"),
    ] {
        let error = parse(&format!("format = 1\nversion = 1\n{lines}")).err().unwrap();
        assert!(error.message.contains(words), "{error}");
    }
}

#[test]
fn the_first_prompt_and_a_repair_both_name_the_engine() {
    let template = Catalog::default().choose(Language::Sql, "", None).unwrap();
    let variables =
        Variables { language: Some(Language::Sql), problem: Some("x"), ..Variables::default() };
    for message in [template.system(variables), template.repair(variables)] {
        assert!(message.unwrap().content.contains("DuckDB 1.5"));
    }
}

#[test]
fn a_story_that_only_brushes_a_topic_gets_the_general_template() {
    for question in [
        "Mia runs 3 miles a day. How many miles does she run in 2 weeks?",
        "What is the average of their ages, if one is 4 and the other twice that?",
        "Sam has an interest in 12 stamps, and solves 5 equations an hour.",
        "In March 2020 a shop sold 40 hats. How many days does the stock last?",
        "An integral part of the 12 machines costs $5. What is the limit of his spending?",
    ] {
        assert_eq!(
            Catalog::default().choose(Language::Python, question, None).unwrap().id.name,
            "python",
            "{question}"
        );
    }
}
