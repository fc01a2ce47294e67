//! `ask --plan`: the model splits a task into steps, and each is then a question of its own.

use super::{
    Flow, FlowOptions,
    file::{FORMAT, FlowStep},
    run::Runner,
};
use crate::{
    Engine, Question,
    attached::Attached,
    caller::{Caching, Caller, Sampling, Turns},
    language_named, pattern,
    recorder::Recorder,
    template::Variables,
};
use abacist_data::identifier;
use abacist_types::{Finish, Language, Outcome, Result, Role, Run, Setback, Step};

const MOST_STEPS: usize = 12;
const LONGEST_PROFILE: usize = 2000;

/// Reads lines such as `2. totals (sql; after orders, rates): Sum each region's orders.`
fn read_plan(reply: &str, question: &str, on_offer: &[Language]) -> Result<Flow, String> {
    let line = pattern(
        r"(?m)^[\s*]*\d+[.)][\s*`]*([^(\n]+?)[\s*`]*\(([^;,)\n]*)[;,]?([^)\n]*)\)[\s*]*:(.+)$",
    );
    let (mut steps, thought) =
        (Vec::<FlowStep>::new(), reply.rsplit("</think>").next().unwrap_or(reply));
    for found in line.captures_iter(thought) {
        let name = identifier(&found[1]);
        let language =
            language_named(&found[2]).ok().filter(|language| on_offer.contains(language));
        let needs = match found[3].trim().strip_prefix("after").map(str::trim) {
            Some("nothing") => Vec::new(),
            Some(names) => names.replace(" and ", ",").split(',').map(identifier).collect(),
            None => steps.last().map(|last| last.name.clone()).into_iter().collect(),
        };
        if let Some(unknown) =
            needs.iter().find(|&need| steps.iter().all(|step| step.name != *need))
        {
            return Err(format!("{name} comes after {unknown}, which is no earlier step"));
        }
        let language = Some(language.ok_or(format!(
            "{name} is in {:?}, which is not among the languages",
            found[2].trim()
        ))?);
        steps.push(FlowStep {
            name,
            language,
            needs,
            question: Some(found[4].trim().into()),
            ..FlowStep::default()
        });
    }
    if !(1..=MOST_STEPS).contains(&steps.len()) {
        return Err(format!(
            "a plan has 1 to {MOST_STEPS} lines, each as `1. name (language): what it does`"
        ));
    }
    let flow =
        Flow { format: FORMAT, question: question.into(), parameters: Default::default(), steps };
    flow.text().and_then(|text| Flow::parse(&text, "the plan", None)).map_err(|error| error.message)
}

impl Engine {
    pub(crate) async fn ask_by_plan(&self, question: &Question) -> Result<Run> {
        let (caller, attached) =
            (Caller::new(self, Caching::Off)?, self.attach(&question.inputs).await?);
        let identity = self.identity_of_a_plan(question, &attached).await?;
        let (_lock, stopped) =
            self.take_flow(&identity, question.is_fresh || question.dry_run).await?;
        let mut recorder = self.start_question(question, &attached, &self.method()?).await?;
        let work = async {
            let earlier = stopped
                .as_ref()
                .and_then(Run::plan)
                .and_then(|text| Flow::parse(text, "the plan", None).ok());
            let planned = match earlier {
                Some(flow) => Ok(flow),
                None => {
                    self.unless_interrupted(self.plan(&caller, question, &attached, &mut recorder))
                        .await?
                }
            };
            let flow = &match planned {
                Ok(flow) => flow,
                Err(setback) => return Ok(Outcome::Failed(setback)),
            };
            recorder.add(Step::Planned { flow: flow.text()? }).await?;
            if question.dry_run {
                return Ok(Outcome::Drafted);
            }
            let Question { inputs, wanted, answer_type, is_private, context, system, .. } =
                question.clone();
            let options = &FlowOptions {
                inputs,
                wanted,
                answer_type,
                is_private,
                context,
                system,
                ..FlowOptions::default()
            };
            let runner = Runner {
                engine: self,
                written: flow,
                flow,
                options,
                attached: &attached,
                caller: Some(caller.clone()),
                stopped: stopped.as_ref(),
            };
            Ok(match runner.run(Some(&identity), &mut recorder).await? {
                Outcome::Ran(Some(value)) => Outcome::Answered(value),
                other => other,
            })
        };
        let outcome = Box::pin(work).await;
        recorder.finish(outcome).await
    }

    async fn plan(
        &self,
        caller: &Caller<'_>,
        question: &Question,
        attached: &Attached,
        recorder: &mut Recorder<'_>,
    ) -> Result<Result<Flow, Setback>> {
        let (method, is_private) =
            (self.method()?, question.is_private || self.settings.is_private);
        let (template, named) =
            (method.catalog.named("plan")?, question.language.or(method.language));
        let on_offer: Vec<_> = Language::all()
            .filter(|&language| named.map_or(self.executor.offers(language), |own| own == language))
            .collect();
        let profile =
            self.redactor.text(&attached.profile(&question.text, is_private, LONGEST_PROFILE));
        let directions = attached.granted.directions(Language::Python).join(" ");
        let variables = Variables {
            data: Some(&*profile).filter(|text| !text.is_empty()),
            directions: &directions,
            other_languages: &on_offer,
            ..self.variables(&method, question)
        };
        let (mut own, mut setback) = (vec![template.question(variables)?], Setback::NoProgram);
        for attempt in 1..=method.attempts {
            let turns =
                Turns { system: template.system(variables)?, like: Vec::new(), own: own.clone() };
            let prompt = caller
                .prompt(&template, turns, Sampling { seed: method.seed, ..Sampling::default() })
                .await?;
            let reply = recorder.call(caller, &template, (prompt, 0), attempt).await?;
            setback = match read_plan(&reply.text, question.text.trim(), &on_offer) {
                // A plan that was cut off may lack its last steps.
                _ if reply.finish != Finish::Complete => Setback::Truncated,
                Ok(flow) => return Ok(Ok(flow)),
                Err(why) => Setback::NoValue(why),
            };
            recorder.add(Step::Rejected { setback: setback.clone() }).await?;
            own.truncate(1);
            own.push(
                Role::Assistant
                    .says(self.redactor.text(&abacist_types::shorten(&reply.text, 1500))),
            );
            own.push(
                template.repair(Variables { problem: Some(&setback.to_string()), ..variables })?,
            );
        }
        Ok(Err(setback))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    #[test]
    fn a_plan_is_read_as_models_write_it() {
        let reply = "Here it is:\n1. **Get Orders** (Bash): Fetch (all) orders.\n2) rates (py; after nothing): Get rates.\n\
            3. `total` (python, after get_orders and rates): Sum: all.\n4. verify (python): Check it.";
        let flow = read_plan(reply, "q", &[Language::Python, Language::Bash]).unwrap();
        let steps: Vec<_> = flow
            .steps
            .iter()
            .map(|step| format!("{}<{}", step.name, step.needs.join("+")))
            .collect();
        assert_eq!(steps, ["get_orders<", "rates<", "total<get_orders+rates", "verify<total"]);
        assert_eq!(flow.steps[2].question.as_deref(), Some("Sum: all."));
        assert!(
            read_plan("1. a (python; after b): x", "q", &[Language::Python])
                .unwrap_err()
                .contains("no earlier step")
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), cases: 64, ..Default::default() })]

        #[test]
        fn a_steps_words_stay_its_question(words in r#"[a-z][ -~é]{0,40}[a-z"']"#) {
            let flow = read_plan(&format!("1. a (python): {words}"), &words, &[Language::Python]);
            let steps = flow.unwrap().steps;
            prop_assert_eq!((steps.len(), steps[0].question.as_ref()), (1, Some(&words)));
        }
    }
}
