//! Turns the question and the transcript into the next prompt.

use crate::{
    approach::{Approach, Retrieval},
    briefing::{Briefing, DataDescription, description_room, joined},
    client::ModelClient,
    examples::{declines, is_shipped},
    fit::{PromptParts, Sampling, fit_prompt},
    functions::offered_functions,
    history::exchanges,
    rules::{ActionKind, History},
    task::{Task, spelled},
    template::Variables,
    transcript::{Entry, Observation, Transcript},
};
use abacist_checks::checks::has_quantities;
use abacist_execution::session::TurnRecord;
use abacist_model::{ModelProfile, estimate_messages};
use abacist_sql::SchemaExample;
use abacist_store::Example;
use abacist_types::{AttemptError, Language, LocalOptions, Message, Prompt, Result, Role};

/// A session's earlier turns can take one part in this many of the window.
const SHARE_FOR_HISTORY: u64 = 4;
const EXAMPLES_ON_DATA: usize = 3;

pub(crate) struct PromptBuilder<'a, 'cx> {
    pub task: &'a Task<'cx>,
    pub briefing: &'a Briefing,
    pub approach: &'a Approach,
    pub client: &'a ModelClient<'cx>,
    /// The seed of the run, from which those of fresh starts follow.
    pub run_seed: u64,
    /// The language of the last program, in which a repair is asked for.
    pub language: Option<Language>,
    /// What a check has found wrong with an earlier sample.
    pub earlier_fault: Option<&'a str>,
}

/// One way to put the question and the transcript to the model.
type Conversation = (Vec<Message>, Sampling);

impl PromptBuilder<'_, '_> {
    /// The most informative prompt that fits the model's window.
    pub async fn build(&self, transcript: &Transcript) -> Result<Prompt> {
        let Self { task, briefing, approach, client, .. } = *self;
        let (template, model) = (&approach.template, client.profile().await?);
        let functions = offered_functions(task, &approach.rules, client).await?;
        let schema = task
            .question
            .wanted
            .schema
            .as_ref()
            .map(|schema| schema.outline(description_room(model)));
        let document = task.question.wanted.document();
        // Told of other ways to reply, a small model that works with a host or a folder writes
        // them into its program.
        let keeps_to_its_task = model.small && !task.attached.granted.is_empty();
        let other_languages = approach.languages_to_mention(model);
        let installed = approach.installed(task);
        let variables = Variables {
            directions: &approach.directions,
            engine: task.attached.database.as_ref().map(|database| &*database.shape.engine),
            schema: schema.as_deref(),
            document: document.as_deref(),
            language: Some(approach.language),
            other_languages: &other_languages,
            // A model that copies its mistakes writes only what its examples show.
            may_decline: !model.copies_its_mistakes && !keeps_to_its_task,
            may_look: approach.rules.max_looks > 0,
            installed: installed.as_deref(),
            problem: self.earlier_fault,
            way: approach.instruction.as_deref(),
            tool_calls: !functions.is_empty(),
            answer_task: approach.answer_task.as_deref(),
            ..task.variables()
        };
        let examples = self.examples(model)?;
        let mut sampling = Sampling::first(client, task).await?;
        let cut_replies =
            transcript.rejections().filter(|rejection| rejection.error == AttemptError::Truncated);
        sampling.doublings = cut_replies.count() as u32;

        let mut description = briefing.view(template.view());
        loop {
            let opening = self.opening(&description)?;
            // What the opening has said is not said again.
            let earlier_turns = self.earlier_turns(model, opening.is_empty())?;
            let data = joined(&[
                if opening.is_empty() { &description.text } else { "" },
                &briefing.particulars,
            ]);
            let context = self.context(opening.is_empty() && earlier_turns.is_empty(), &data);
            let variables = Variables {
                context: context.as_deref(),
                data: if data.is_empty() { None } else { Some(&data) },
                ..variables
            };
            let conversations = match approach.rules.history {
                History::LastAttempt => {
                    self.repair_or_fresh_start(transcript, model, variables, sampling)?
                }
                History::Whole => self.newest_steps(transcript, variables, sampling)?,
            };
            let (system, mut failure) = (template.system(variables)?, None);
            for (messages, sampling) in conversations {
                let parts = PromptParts {
                    system: &system,
                    shows_ways: approach.shows_ways,
                    opening: &opening,
                    examples: &examples,
                    conversation: [&earlier_turns[..], &messages].concat(),
                    functions: &functions,
                };
                match fit_prompt(client, template, parts, sampling).await {
                    Ok(prompt) => {
                        let local = self.local_options(&prompt, &description, opening.len());
                        return Ok(Prompt { local, ..prompt });
                    }
                    Err(error) => failure = Some(error),
                }
            }
            if opening.is_empty() {
                return Err(failure.expect("the question alone is always one of the conversations"));
            }
            description.examples.clear();
        }
    }

    /// The examples on the user's own tables, of which the first has the context and the tables.
    fn opening(&self, description: &DataDescription) -> Result<Vec<Message>> {
        let (template, mut messages) = (&self.approach.template, Vec::new());
        if !template.shows_data() {
            return Ok(messages);
        }
        for SchemaExample { question, query } in &description.examples {
            let mut variables = Variables { question, ..Variables::default() };
            if messages.is_empty() {
                (variables.context, variables.data) =
                    (self.task.variables().context, Some(&*description.text));
            }
            messages.extend([
                template.question(variables)?,
                Role::Assistant.says(format!("```sql\n{query}\n```")),
            ]);
        }
        Ok(messages)
    }

    /// What lets the local model read less of `prompt`, and write less after it. `opening` is the
    /// number of messages in its opening.
    fn local_options(
        &self,
        prompt: &Prompt,
        description: &DataDescription,
        opening: usize,
    ) -> LocalOptions {
        let mut options = LocalOptions::default();
        let index = prompt.stable_prefix + opening.saturating_sub(1);
        let message = &prompt.messages[index].content;
        let end_of =
            |part: &str| Some(message.find(part)? + part.len()).filter(|_| !part.is_empty());
        let data_end = match (description.is_stable, opening) {
            (true, 1..) => Some(message.len()),
            (true, 0) => end_of(&description.text),
            (false, _) => None,
        };
        let context_end = self.task.variables().context.and_then(end_of);
        options.data_end = data_end.or(context_end).map(|end| (index, end));
        if self.approach.rules.offers(ActionKind::Step) {
            options.final_block = Some(Language::Python.to_string());
        } else if self.approach.rules.offers(ActionKind::Answer) {
            options.final_block = Some(self.approach.language.to_string());
        }
        options
    }

    /// In order of preference: a repair of the last attempt, a fresh start that names its fault, and
    /// the question alone.
    fn repair_or_fresh_start(
        &self,
        transcript: &Transcript,
        model: &ModelProfile,
        variables: Variables,
        mut sampling: Sampling,
    ) -> Result<Vec<Conversation>> {
        let template = &self.approach.template;
        let (question, mut conversations) = ([template.question(variables)?], Vec::new());
        // An action that went well is no attempt, so what it gave stays in view.
        let mut outputs = Vec::new();
        for entry in transcript.entries.iter().filter(|entry| entry.rejection().is_none()) {
            outputs.extend(self.messages_of(entry, variables)?);
        }
        if let Some(last) = transcript.entries.last()
            && let Some(rejection) = last.rejection()
        {
            if !transcript.is_stuck() && !model.copies_its_mistakes {
                let repair = self.messages_of(last, variables)?;
                conversations.push(([&question[..], &outputs, &repair].concat(), sampling));
            }
            let attempt = u64::from(transcript.next_call());
            sampling.temperature = model.resample_temperature;
            sampling.seed = Some(self.run_seed.wrapping_add(attempt));
            // A model that copies its mistakes picks a bad name up from the error too, so every
            // other try has none.
            if !model.copies_its_mistakes || attempt.is_multiple_of(2) {
                let problem = self.task.cx.redactor.text(&rejection.feedback);
                let with_fault =
                    template.question(Variables { problem: Some(&problem), ..variables })?;
                conversations.push(([&[with_fault][..], &outputs].concat(), sampling));
            }
        }
        conversations.push(([&question[..], &outputs].concat(), sampling));
        Ok(conversations)
    }

    /// The whole transcript, and then ever fewer of its newest steps. The results of those that give
    /// way stay in their variables.
    fn newest_steps(
        &self,
        transcript: &Transcript,
        variables: Variables,
        sampling: Sampling,
    ) -> Result<Vec<Conversation>> {
        let question = self.approach.template.question(variables)?;
        let steps = transcript.entries.iter().map(|entry| self.messages_of(entry, variables));
        let steps = steps.collect::<Result<Vec<_>>>()?;
        let starting_at = |first: usize| {
            ([std::slice::from_ref(&question), &steps[first..].concat()].concat(), sampling)
        };
        Ok((0..steps.len().max(1)).map(starting_at).collect())
    }

    /// What the model said, and the observation that answers it.
    fn messages_of(&self, entry: &Entry, variables: Variables) -> Result<[Message; 2]> {
        let redactor = &self.task.cx.redactor;
        let (text, trace) = match &entry.observation {
            Observation::Output(output) => (output, None),
            Observation::Rejected(rejection) => (&rejection.feedback, rejection.trace.as_deref()),
        };
        let text = redactor.text(text);
        let variables =
            Variables { language: self.language, problem: Some(&text), trace, ..variables };
        let template = &self.approach.template;
        let is_a_look = entry.rejection().is_none() && self.approach.rules.offers(ActionKind::Look);
        let mut observed = if is_a_look {
            template.observation(variables)?
        } else {
            template.repair(variables)?
        };
        let mut said = entry.said.clone();
        redactor.mask(&mut said);
        if said.function_call.is_some() {
            observed.role = Role::Tool;
        }
        Ok([said, observed])
    }

    /// The session's earlier questions, each with its program. The first can carry the context.
    fn earlier_turns(&self, model: &ModelProfile, with_context: bool) -> Result<Vec<Message>> {
        let Self { task, approach, .. } = *self;
        let history = task.attached.turn.as_ref().map_or(&[][..], |turn| &turn.history);
        let is_shown = |(index, turn): &(usize, &TurnRecord)| match turn.missing_facts {
            // Once it has its reply, a question that was asked back is a part of the next one.
            Some(_) => index + 1 == history.len() && !task.is_reply,
            // An agent's turns are many, and the briefing lists their results.
            None => !approach.rules.offers(ActionKind::Step),
        };
        let shown: Vec<_> =
            history.iter().enumerate().filter(is_shown).map(|(_, turn)| turn).collect();
        let mut asked = task.variables();
        if !with_context {
            asked.context = None;
        }
        exchanges(
            shown,
            &approach.template,
            asked,
            task.config.private,
            model.context_window / SHARE_FOR_HISTORY,
        )
    }

    /// The background text of the question's own message. `has_the_users` says whether no earlier
    /// message has the user's context.
    fn context(&self, has_the_users: bool, data: &str) -> Option<String> {
        let mut parts = Vec::new();
        if has_the_users {
            parts.extend(self.task.variables().context.map(String::from));
        }
        if !data.is_empty() && !self.approach.template.shows_data() {
            parts.push(format!("{}\n{data}", self.approach.directions));
        }
        parts.extend(self.briefing.restatement.clone());
        if parts.is_empty() { None } else { Some(parts.join("\n\n").trim().into()) }
    }

    /// The examples for this question that fit the `examples` and `example_tokens` settings.
    fn examples(&self, model: &ModelProfile) -> Result<Vec<[Message; 2]>> {
        let Self { task, briefing, approach, .. } = *self;
        let exchange = |question: &str, today: &str, reply: String| -> Result<_> {
            let variables = Variables { question, today, ..Variables::default() };
            Ok([approach.template.question(variables)?, Role::Assistant.says(reply)])
        };
        // The shipped examples are in this template's style, and would pull against another's.
        let is_general = approach.template.id.name == "python";
        let suits = |example: &&Example| {
            example.program.language == approach.language
                && match approach.retrieves {
                    Retrieval::None => false,
                    Retrieval::All if is_general => true,
                    Retrieval::Own | Retrieval::All => !is_shipped(example),
                }
        };
        let (mut examples, mut room) = (Vec::new(), task.config.example_tokens);
        // Examples on the user's data are the user's own, and teach its terms.
        let has_more = task.attached.has_own_data() && !task.config.is_given("examples");
        let most = if has_more { EXAMPLES_ON_DATA } else { task.config.examples };
        for Example { question, program, day, .. } in briefing.examples.iter().filter(suits) {
            let reply = format!("```{}\n{}\n```", approach.language, program.source.trim());
            let shown = exchange(question, &spelled(*day), reply)?;
            let tokens = estimate_messages(&shown);
            if tokens <= room && examples.len() < most {
                room -= tokens;
                examples.push(shown);
            }
        }
        // A model that copies its mistakes declines only if it has seen that done.
        let asked = task.variables();
        let may_lack_facts = asked.context.is_none()
            && briefing.data().is_none()
            && task.attached.granted.is_empty()
            && !has_quantities(asked.question);
        if model.copies_its_mistakes && is_general && may_lack_facts && task.config.examples > 0 {
            for shown in declines().iter().rev() {
                examples.push(exchange(&shown.question, asked.today, shown.reply.trim().into())?);
            }
        }
        Ok(examples)
    }
}
