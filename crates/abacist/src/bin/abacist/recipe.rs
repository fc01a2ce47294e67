//! `abacist recipe`

use crate::{
    args::{Recipe, RecipeRun},
    ask, exec,
    output::{columns, escape_controls, indented, print_json, print_line, say},
    writes,
};
use abacist_engine::{
    Engine, known_session, list_recipes, load_run, recipe_path, run_or_its_flow, run_recipe,
    save_conversation, save_recipe,
};
use abacist_types::{Answer, ErrorKind::Usage, Result, Run, shorten};
use serde_json::json;

pub async fn run(engine: &Engine, command: &Recipe, json: bool) -> Result<u8> {
    match command {
        Recipe::Save { run, name, force } => {
            let (recipe, notes) = match known_session(&engine.cx, run).await {
                Ok(session) if run != "last" => {
                    save_conversation(&engine.cx, &session, name, *force).await?
                }
                _ => {
                    save_recipe(&engine.cx, &run_or_its_flow(&engine.cx, run).await?, name, *force)
                        .await?
                }
            };
            let path = recipe_path(&engine.cx, name)?.display().to_string();
            notes.iter().for_each(|note| say(&format!("warning: {note}")));
            if json {
                print_json(
                    &json!({"status": "ok", "path": path, "parameters": recipe.parameters, "warnings": notes}),
                )?;
            } else {
                let text = parameters(&recipe);
                if !text.is_empty() {
                    say(&format!("Parameters, for --set: {text}"));
                }
                print_line(&path)?;
            }
        }
        Recipe::Run(args) => return run_one(engine, args, json).await,
        Recipe::List => list(engine, json).await?,
    }
    Ok(0)
}

async fn run_one(
    engine: &Engine,
    RecipeRun { name, parameters, data, output, .. }: &RecipeRun,
    json: bool,
) -> Result<u8> {
    if output.answer_type.is_some() {
        return Err(Usage.error("a recipe has its own type, in its file"));
    }
    let wanted = output.wanted(engine).await?;
    let start =
        async || run_recipe(&engine.cx, name, data.inputs(false), parameters, wanted.clone()).await;
    let mut run = start().await?;
    while writes::may_resume(engine, &run, data.database()).await? {
        run = start().await?;
    }
    if let Some(abacist_types::Job::Flow { .. }) = run.job() {
        if !json {
            say_answers(engine, &run).await?;
        }
        return ask::conclude(engine, &run, output, data.database(), json).await;
    }
    exec::conclude(engine, &run, data, output, json).await
}

/// Says each question that a recipe's steps answer, with its value. The last step's is the recipe's own,
/// which is printed afterwards.
async fn say_answers(engine: &Engine, run: &Run) -> Result<()> {
    let ids: Vec<_> = run.children().map(|(_, id)| id).collect();
    for (index, id) in ids.iter().enumerate() {
        let step = load_run(&engine.cx, id).await?;
        let Some(question) = step.question() else { continue };
        say(question);
        if let (Some(value), true) = (Answer::from(&step).result, index + 1 < ids.len()) {
            say(&indented(value.text()));
        }
    }
    Ok(())
}

fn parameters(recipe: &abacist_engine::RecipeSummary) -> String {
    recipe
        .parameters
        .iter()
        .map(|(name, value)| format!("{name}={value}"))
        .collect::<Vec<_>>()
        .join(" ")
}

async fn list(engine: &Engine, json: bool) -> Result<()> {
    let mut recipes = Vec::new();
    for (name, recipe) in list_recipes(&engine.cx).await? {
        match recipe {
            Ok(recipe) => recipes.push((name, recipe)),
            Err(error) => say(&format!("warning: {error}")),
        }
    }
    if json {
        let described = recipes.iter().map(|(name, recipe)| json!({"name": name, "language": recipe.language, "question": recipe.question, "parameters": recipe.parameters}));
        return print_json(&json!({"recipes": described.collect::<Vec<_>>()}));
    } else if recipes.is_empty() {
        say("There are no recipes yet.");
        return Ok(());
    }
    let rows = recipes.iter().map(|(name, recipe)| {
        [
            escape_controls(name),
            recipe.language.clone(),
            parameters(recipe),
            shorten(&escape_controls(&recipe.question).replace('\n', " "), 60),
        ]
    });
    print_line(&columns(["NAME", "LANGUAGE", "PARAMETERS", "QUESTION"], rows))
}
