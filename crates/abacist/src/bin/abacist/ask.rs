//! `abacist ask`

use crate::{
    NO_ANSWER, args,
    output::{indented, print_json, print_line, report, say},
    read,
    review::candidates,
    writes,
};
use abacist_engine::{Engine, LONGEST_CONTEXT, LONGEST_QUESTION, Question, text::read_text};
use abacist_types::{Agreement, Answer, ErrorKind, Outcome, Result, Setback};

pub async fn run(engine: &Engine, args: &args::Ask, json: bool) -> Result<u8> {
    let run = engine.ask(&question(engine, args).await?).await?;
    writes::report_commit(&run);
    let answer = Answer::from(&run);
    if json {
        print_json(&answer)?;
    }
    answer.warnings.iter().for_each(|warning| say(&format!("warning: {warning}")));
    let waits = answer
        .review
        .as_ref()
        .map_or(String::new(), |id| format!("It waits for a person: `abacist review show {id}`"));
    let shown = match run.outcome().map(|(outcome, _)| outcome) {
        Some(Outcome::Error(error)) => return Ok(report(error)),
        Some(Outcome::Failed(setback)) => {
            let tries = answer.usage.model_calls;
            say(&format!(
                "error: no answer after {tries} attempt{}: {setback}",
                if tries == 1 { "" } else { "s" }
            ));
            if let Setback::Failed(failure) = setback {
                say(&indented(&failure.trace));
            }
            say(&format!("hint: `abacist runs show {}` has every step\n{waits}", run.id));
            return Ok(NO_ANSWER);
        }
        Some(Outcome::Abstained(reason)) => {
            say(&format!("No answer: {reason}.\n{}{waits}", candidates(&answer.candidates)));
            return Ok(NO_ANSWER);
        }
        Some(Outcome::Drafted) => answer.program.map(|program| program.source),
        _ => {
            say(&standing(&answer));
            args.output.deliver(&run, json)?;
            return writes::follow_up(engine, &run, args.data.database()).await;
        }
    };
    shown.filter(|_| !json).map_or(Ok(()), |text| print_line(&text))?;
    Ok(0)
}

fn standing(answer: &Answer) -> String {
    let support = match (answer.confident, answer.agreement) {
        (true, Agreement { votes, of, .. }) => {
            return format!("Confident: {votes} of {of} samples agree.");
        }
        (_, Agreement { votes: votes @ 2.., of, .. }) => {
            format!("{votes} of {of} samples agree, and their lead is slight")
        }
        _ => "one program gave this value, and nothing else confirms it".into(),
    };
    let doubts: String =
        answer.doubts.iter().map(|doubt| format!("Doubt: {}.\n", doubt.detail)).collect();
    format!("{doubts}Not confident: {support}.")
}

async fn question(engine: &Engine, args: &args::Ask) -> Result<Question> {
    let readers = [
        ("the question", args.question == "-"),
        ("--context", args.context.as_ref().is_some_and(|path| path == "-")),
        ("--file", args.data.reads_standard_input()),
    ];
    if let [one, other, ..] =
        readers.iter().filter(|(_, reads)| *reads).map(|(what, _)| what).collect::<Vec<_>>()[..]
    {
        return Err(
            ErrorKind::Usage.error(format!("{one} and {other} cannot both be standard input"))
        );
    }
    let text = match args.question.as_str() {
        "-" => read(engine, "-", |path| read_text(path, LONGEST_QUESTION)).await?,
        text => text.into(),
    };
    let context = match &args.context {
        Some(path) => Some(read(engine, path, |path| read_text(path, LONGEST_CONTEXT)).await?),
        None => None,
    };
    Ok(Question {
        text,
        context,

        answer_type: args.output.answer_type,
        inputs: args.data.inputs(false),
        wanted: args.output.wanted(engine).await?,
        is_private: args.private,
        is_fresh: args.fresh,
        dry_run: args.dry_run,
        ..Question::default()
    })
}
