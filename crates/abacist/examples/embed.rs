//! `cargo run --release --example embed`

use abacist::{Abacist, Ask, Exec, ValueType};

#[tokio::main]
async fn main() -> Result<(), abacist::Error> {
    let abacist = Abacist::builder().on_notice(|text| eprintln!("{text}")).build().await?;

    let execution = abacist.exec(Exec::python("answer = 2 ** int(input())").stdin("80")).await?;
    if let Some(value) = execution.result {
        println!("2^80 is {value}");
    }

    let question = Ask::new("What is 17% of 2,340?").answer_type(ValueType::Number);
    let answer = abacist.ask(question).await?;
    match (answer.result, answer.program) {
        (Some(value), Some(program)) => println!("{value}, computed by:\n{}", program.source),
        _ => println!("no answer: {:?}", answer.error),
    }
    Ok(())
}
