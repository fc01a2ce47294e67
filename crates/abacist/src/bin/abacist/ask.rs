//! `abacist ask`

use crate::{
    NO_ANSWER, args,
    deliver::OutputFlags,
    output::{indented, print_json, print_line, report, say, say_part},
    read,
    review::candidates,
    sessions, writes,
};
use abacist_engine::{
    AskMode, Engine, LONGEST_CONTEXT, LONGEST_QUESTION, Question, open_session, reattach_database,
    text::{read_text, read_text_as},
};
use abacist_types::{Answer, AttemptError, ErrorKind, Outcome, Result, Run, Step};
use std::{
    io::{self, IsTerminal},
    path::PathBuf,
};

pub async fn run(engine: &Engine, args: &args::Ask, json: bool) -> Result<u8> {
    check_single_stdin_reader(&args.flags, args.question == "-", "the question")?;
    let text = match args.question.as_str() {
        "-" => read(engine, "-", |path| read_text(path, LONGEST_QUESTION)).await?,
        text => text.into(),
    };
    let mut question =
        Question { text, dry_run: args.dry_run, ..blank_question(engine, &args.flags).await? };
    if args.plan {
        question.mode = AskMode::Plan;
    }

    let (output, database) = (&args.flags.output, args.flags.data.database());
    let code = async {
        reattach_database(&engine.cx, &mut question).await?;
        let mut run = engine.ask(&question).await?;
        while writes::may_resume(engine, &run, database).await? {
            run = engine.ask(&Question { is_fresh: false, ..question.clone() }).await?;
        }
        while !json && let Some(reply) = ask_at_the_terminal(engine, &run).await? {
            // The session has the files and the context.
            question.session = Some(open_session(&engine.cx, run.session())?.saving_first());
            (question.inputs.files, question.inputs.flags, question.context) = Default::default();
            question.text = reply;
            run = engine.ask(&question).await?;
        }
        conclude(engine, &run, output, database, json).await
    }
    .await;
    sessions::flush(question.session.as_ref()).await;
    code
}

/// If `run` asks something back and a person is at the terminal, their reply. An empty line is none.
async fn ask_at_the_terminal(engine: &Engine, run: &Run) -> Result<Option<String>> {
    let is_attended = io::stdin().is_terminal() && io::stderr().is_terminal();
    let (Some((Outcome::Abstained(reason), _)), Some(_)) = (run.outcome(), run.session()) else {
        return Ok(None);
    };
    if !is_attended || reason.asks().is_none() {
        return Ok(None);
    }
    say_part(&format!(
        "{}\nYour reply, or Enter to stop: ",
        sentence(&format!("No answer yet: {reason}"))
    ));
    let reply = writes::read_reply(engine).await?;
    Ok(Some(reply.trim().to_owned()).filter(|reply| !reply.is_empty()))
}

/// `text` with a full stop, unless it ends as a question.
fn sentence(text: &str) -> String {
    if text.ends_with(['?', '.']) { text.into() } else { format!("{text}.") }
}

/// Prints the outcome of a question or a flow, and returns the exit code.
pub async fn conclude(
    engine: &Engine,
    run: &Run,
    output: &OutputFlags,
    database: Option<&str>,
    json: bool,
) -> Result<u8> {
    writes::report_commit(run);
    output.write_report(engine, run).await?;
    let answer = Answer::from(run);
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
        Some(Outcome::Failed(attempt_error)) => {
            let tries = answer.usage.model_calls;
            let after =
                format!("no answer after {tries} attempt{}: ", if tries == 1 { "" } else { "s" });
            say(&format!(
                "error: {}{attempt_error}",
                if run.children().next().is_some() { "" } else { &after }
            ));
            if let AttemptError::Failed(failure) = attempt_error {
                say(&indented(&failure.trace));
            }
            say(&format!("hint: `abacist runs show {}` has every step\n{waits}", run.id));
            writes::remind(engine, run).await?;
            return Ok(NO_ANSWER);
        }
        Some(Outcome::Abstained(reason)) => {
            let why = sentence(&format!("No answer: {reason}"));
            say(&format!("{why}\n{}{waits}", candidates(&answer.candidates)));
            if reason.asks().is_some()
                && run.steps.iter().rev().take(2).any(|step| matches!(step, Step::Joined { .. }))
            {
                say("hint: `abacist ask -c` takes your reply");
            }
            return Ok(NO_ANSWER);
        }
        Some(Outcome::Drafted) => run
            .plan()
            .map(|plan| plan.trim_end().into())
            .or(answer.program.map(|program| program.source)),
        _ => {
            if answer.usage.model_calls > 0 && run.held_write().is_none() || answer.reused.is_some()
            {
                say(&describe_confidence(&answer));
            }
            output.deliver(engine, run, json).await?;
            return writes::follow_up(engine, run, database).await;
        }
    };
    if !json && let Some(text) = shown {
        print_line(&text)?;
    }
    Ok(0)
}

/// Says what the answer assumes and cites, whether it is confident and why, and what doubts remain.
fn describe_confidence(answer: &Answer) -> String {
    let mut text: String =
        answer.assumptions.iter().map(|assumption| format!("Assumed: {assumption}.\n")).collect();
    text.extend(answer.citations.iter().map(|citation| format!("Source: {citation}.\n")));
    if !answer.confident {
        text.extend(answer.doubts.iter().map(|doubt| format!("Doubt: {}.\n", doubt.detail)));
    }
    let Some(reason) = &answer.confidence_reason else { return text };
    format!("{text}{}: {reason}.", if answer.confident { "Confident" } else { "Not confident" })
}

/// Fails if two inputs would both read standard input. `reads` says whether `what` does.
pub fn check_single_stdin_reader(
    args: &args::QuestionFlags,
    reads: bool,
    what: &str,
) -> Result<()> {
    let readers = [
        (what, reads),
        ("--context", args.context.as_ref().is_some_and(|path| path == "-")),
        ("--glossary", args.glossary.as_ref().is_some_and(|path| path == "-")),
        ("--file", args.data.reads_standard_input()),
    ];
    match readers.iter().filter(|(_, reads)| *reads).map(|(what, _)| what).collect::<Vec<_>>()[..] {
        [one, other, ..] => {
            Err(ErrorKind::Usage.error(format!("{one} and {other} cannot both be standard input")))
        }
        _ => Ok(()),
    }
}

/// A question with everything that the flags give, and no text yet.
pub async fn blank_question(engine: &Engine, args: &args::QuestionFlags) -> Result<Question> {
    let encoding = args.data.text_encoding()?;
    let read_optional = async |path: &Option<PathBuf>| match path {
        Some(path) => read(engine, path, move |path| read_text_as(path, LONGEST_CONTEXT, encoding))
            .await
            .map(Some),
        None => Ok(None),
    };
    Ok(Question {
        context: read_optional(&args.context).await?,
        glossary: read_optional(&args.glossary).await?,
        answer_type: args.output.answer_type,
        inputs: args.data.inputs(false),
        wanted: args.output.wanted(engine).await?,
        is_private: args.private,
        is_fresh: args.fresh,
        session: args.session.open(engine).await?.map(abacist_engine::Session::saving_first),
        mode: if args.agent { AskMode::Agent } else { AskMode::OneProgram },
        ..Question::default()
    })
}
