//! Parses and validates a flow's TOML file, so that every mistake in it is found before anything
//! runs.

use crate::saved_inputs::SavedInputs;
use abacist_config::{LONGEST_TOML, language_named, parse_toml, unquoted};
use abacist_data::{identifier, text::read_text};
use abacist_execution::exec::MAX_PROGRAM_BYTES;
use abacist_program::parameters;
use abacist_replay::expected::{Columns, ExpectedFile, uses_column_positions};
use abacist_solver::question::Question;
use abacist_types::{
    Context, Error,
    ErrorKind::{Storage, Usage},
    Language, Policy, Program, Result, ValueType,
};
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, path::Path};
use toml::Spanned;

pub(super) const FORMAT: u32 = 1;
pub(super) const MAX_STEPS: usize = 100;

/// A flow's TOML file, before it is validated.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct FlowFile {
    #[expect(dead_code, reason = "it is read first, by itself")]
    format: Option<u32>,
    #[serde(default)]
    question: String,
    #[serde(default)]
    parameters: BTreeMap<String, toml::Value>,
    #[serde(default)]
    conversation: bool,
    #[serde(default)]
    flags: Vec<(String, String)>,
    #[serde(default)]
    input: Vec<ExpectedFile>,
    database: Option<Columns>,
    #[serde(default)]
    step: Vec<StepTable>,
}

/// One `[[step]]` table, before it is validated. The spans give errors their line numbers.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StepTable {
    name: Spanned<String>,
    language: Option<Spanned<String>>,
    needs: Option<Spanned<Vec<Spanned<String>>>>,
    question: Option<String>,
    program: Option<String>,
    file: Option<Spanned<String>>,
    #[serde(rename = "type")]
    answer_type: Option<ValueType>,
    policy: Option<Policy>,
    database: Option<bool>,
}

/// A validated flow: its steps have unique names, and their dependencies exist and form no cycle.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Flow {
    pub(super) format: u32,
    /// The question that the whole flow answers. The model is shown it as each step's context.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub question: String,
    /// Whether the steps run as the turns of one session, and so share their variables.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub conversation: bool,
    /// A conversation has these three as a recipe of one program does.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) flags: Vec<(String, String)>,
    #[serde(rename = "input", skip_serializing_if = "Vec::is_empty")]
    pub(super) inputs: Vec<ExpectedFile>,
    pub(super) database: Option<Columns>,
    /// The default value of each `{{parameter}}`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub parameters: BTreeMap<String, String>,
    #[serde(rename = "step")]
    pub(super) steps: Vec<FlowStep>,
}

/// One step of a flow. It has a program, a question, or both.
#[derive(Clone, Debug, Default, Serialize)]
pub(super) struct FlowStep {
    pub name: String,
    pub language: Option<Language>,
    /// The names of the steps that must finish first.
    pub needs: Vec<String>,
    pub question: Option<String>,
    #[serde(rename = "type")]
    pub answer_type: Option<ValueType>,
    pub policy: Option<Policy>,
    /// Whether the step gets the database. By default it does, if its language can query one.
    pub database: Option<bool>,
    pub program: Option<String>,
}

/// Validates the steps of one file, and reports errors with their line numbers.
struct StepValidator<'a> {
    text: &'a str,
    /// What errors call the file: its path, or a label such as "the plan".
    origin: &'a str,
    /// The folder in which a step's `file` is looked up.
    folder: Option<&'a Path>,
}

impl Flow {
    /// Reads and validates the flow at `path`.
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(
            &read_text(path, LONGEST_TOML * 16)?,
            &path.display().to_string(),
            Some(&path.with_file_name("")),
        )
    }

    /// Whether the file at `path` is a flow, as opposed to a recipe of one program.
    pub fn is_at(path: &Path) -> bool {
        let table = read_text(path, LONGEST_TOML * 16)
            .and_then(|text| parse_toml::<toml::Table>(&text, ""));
        table.is_ok_and(|table| table.contains_key("step"))
    }

    /// Whether any step has a question, so that the flow may need a model.
    pub fn has_questions(&self) -> bool {
        self.steps.iter().any(|step| step.question.is_some())
    }

    /// The name and the question of each step that has one.
    pub(crate) fn questions(&self) -> Vec<(String, String)> {
        self.steps
            .iter()
            .filter_map(|step| Some((step.name.clone(), step.question.clone()?)))
            .collect()
    }

    /// Parses and validates a flow. Errors call it `origin`. A step's `file` is looked up in
    /// `folder`, and is refused if there is no folder.
    pub fn parse(text: &str, origin: &str, folder: Option<&Path>) -> Result<Self> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        if let Some(format) = parse_toml::<toml::Table>(&text, origin)?
            .get("format")
            .filter(|format| format.as_integer() != Some(FORMAT.into()))
        {
            return Err(Usage
                .error(format!("{origin}: format is {format}, and this abacist reads {FORMAT}")));
        }
        let file = parse_toml::<FlowFile>(&text, origin)?;
        let validator = StepValidator { text: &text, origin, folder };
        if !(1..=MAX_STEPS).contains(&file.step.len()) {
            return Err(Usage
                .error(format!(
                    "{origin} has {} steps, and a flow takes 1 to {MAX_STEPS}",
                    file.step.len()
                ))
                .or_hint("each starts with [[step]]"));
        }
        let steps = (0..file.step.len())
            .map(|index| validator.step(&file.step, index))
            .collect::<Result<Vec<_>>>()?;
        let as_text = |(name, value): (String, toml::Value)| (name, unquoted(&value));
        let flow = Self {
            format: FORMAT,
            question: file.question,
            conversation: file.conversation,
            flags: file.flags,
            inputs: file.input,
            database: file.database,
            parameters: file.parameters.into_iter().map(as_text).collect(),
            steps,
        };
        if let Some(cycle) = flow.find_cycle() {
            let step = &file.step[cycle[0]];
            let names: Vec<_> = cycle.iter().map(|&index| &*flow.steps[index].name).collect();
            let at = step.needs.as_ref().map_or(step.name.span(), Spanned::span).start;
            return Err(validator
                .error_at(at, format!("the steps wait for each other: {}", names.join(" needs ")))
                .or_hint("a step with no `needs` needs the one before it"));
        }
        flow.with_parameters(&[], jiff::Zoned::now().date())
            .map_err(|error| Usage.error(format!("{origin}: {error}")))?;
        Ok(flow)
    }

    /// What a saved conversation says of its data. Any other flow takes any.
    pub(crate) fn saved_inputs(&self) -> Option<SavedInputs<'_>> {
        if !self.conversation {
            return None;
        }
        Some(SavedInputs {
            files: &self.inputs,
            flags: &self.flags,
            database: self.database.as_ref(),
        })
    }

    /// The sources of all the steps together, to see which tables and columns they use.
    pub(crate) fn as_one_program(&self) -> Program {
        let mut languages = self.steps.iter().filter_map(|step| step.language);
        let language =
            languages.find(|&own| uses_column_positions(own)).unwrap_or(Language::Python);
        let sources: Vec<_> =
            self.steps.iter().filter_map(|step| step.program.as_deref()).collect();
        Program::new(language, sources.join("\n"))
    }

    pub(crate) fn text(&self) -> Result<String> {
        toml::to_string(self).context(Storage, "cannot encode the flow")
    }

    /// The indices of the steps that the step at `index` needs directly.
    pub(super) fn needs_of(&self, index: usize) -> impl Iterator<Item = usize> {
        self.steps[index]
            .needs
            .iter()
            .filter_map(|name| self.steps.iter().position(|step| step.name == *name))
    }

    /// The indices of the steps that the step at `index` needs, directly or not, in an order in
    /// which they could run.
    pub(super) fn ancestors(&self, index: usize) -> Vec<usize> {
        fn visit(flow: &Flow, index: usize, seen: &mut Vec<usize>) {
            for need in flow.needs_of(index) {
                if !seen.contains(&need) {
                    visit(flow, need, seen);
                    seen.push(need);
                }
            }
        }
        let mut seen = Vec::new();
        visit(self, index, &mut seen);
        seen
    }

    /// A dependency cycle, if there is one, as step indices that start and end with the same step.
    fn find_cycle(&self) -> Option<Vec<usize>> {
        let mut waiting: Vec<_> = (0..self.steps.len()).collect();
        while let Some(free) = waiting
            .iter()
            .position(|&step| self.needs_of(step).all(|need| !waiting.contains(&need)))
        {
            waiting.remove(free);
        }
        let mut path = vec![*waiting.first()?];
        loop {
            let next = self.needs_of(path[path.len() - 1]).find(|need| waiting.contains(need))?;
            let start = path.iter().position(|&step| step == next);
            path.push(next);
            if let Some(start) = start {
                return Some(path.split_off(start));
            }
        }
    }

    /// A copy with the parameters filled into its programs and questions. `settings` override the
    /// defaults.
    pub(super) fn with_parameters(
        &self,
        settings: &[(String, String)],
        today: Date,
    ) -> Result<Self> {
        let has_today = self
            .steps
            .iter()
            .flat_map(|step| step.program.iter().chain(&step.question))
            .any(|text| text.contains("{{today"));
        let (values, today) =
            parameters::apply_overrides(self.parameters.clone(), has_today, settings, today)?;
        let mut flow = self.clone();
        for text in
            flow.steps.iter_mut().flat_map(|step| step.program.iter_mut().chain(&mut step.question))
        {
            *text = parameters::fill_checked(text, &values, today)?;
        }
        Ok(flow)
    }
}

impl StepValidator<'_> {
    /// A usage error that names the line of the byte offset `at`.
    fn error_at(&self, at: usize, why: String) -> Error {
        let line = self.text.as_bytes()[..at].iter().filter(|&&byte| byte == b'\n').count() + 1;
        Usage.error(format!("{}, line {line}: {why}", self.origin))
    }

    /// Validates the step at `index` of `all`, and fills in its default language and dependency.
    fn step(&self, all: &[StepTable], index: usize) -> Result<FlowStep> {
        let StepTable {
            name,
            language,
            needs,
            question,
            program,
            file,
            answer_type,
            policy,
            database,
        } = &all[index];
        let (at, name) = (name.span().start, name.get_ref());
        let names = || all.iter().map(|step| &**step.name.get_ref());
        if identifier(name) != *name {
            return Err(self
                .error_at(at, format!("not every language can use the name {name:?}"))
                .or_hint(format!("{:?} would do", identifier(name))));
        } else if names().take(index).any(|earlier| earlier == name) {
            return Err(self.error_at(at, format!("an earlier step is named {name} too")));
        } else if program.is_some() && file.is_some() {
            return Err(self.error_at(at, format!("the step {name} has both a program and a file")));
        } else if program.is_none() && file.is_none() && question.is_none() {
            return Err(
                self.error_at(at, format!("the step {name} needs a program, a file or a question"))
            );
        }
        let listed = needs.iter().flat_map(|needs| needs.get_ref());
        if listed.clone().count() > MAX_STEPS {
            return Err(self.error_at(at, format!("the step {name} needs over {MAX_STEPS} steps")));
        }
        if let Some(unknown) =
            listed.clone().find(|need| names().all(|name| name != need.get_ref()))
        {
            let hint = format!("the steps are {}", names().collect::<Vec<_>>().join(", "));
            return Err(self
                .error_at(unknown.span().start, format!("there is no step {:?}", unknown.get_ref()))
                .or_hint(hint));
        }
        if let Some(text) = question {
            Question { text: text.clone(), ..Question::default() }
                .validate()
                .map_err(|error| self.error_at(at, error.message))?;
        }
        let parse_language = |text: &Spanned<String>| {
            language_named(text.get_ref()).map_err(|known| {
                self.error_at(text.span().start, format!("language must be {known}"))
            })
        };
        let read = |file: &Spanned<String>| {
            let no_folder = || Usage.error("a step cannot name a file here: give its program");
            (self.folder.ok_or_else(no_folder))
                .and_then(|folder| read_text(&folder.join(file.get_ref()), MAX_PROGRAM_BYTES))
                .map_err(|error| self.error_at(file.span().start, error.message))
        };
        let by_extension =
            || language_named(Path::new(file.as_ref()?.get_ref()).extension()?.to_str()?).ok();
        let program = file.as_ref().map(read).transpose()?.or(program.clone());
        abacist_data::text::refuse_over(
            "the program",
            program.as_ref().map_or(0, String::len),
            MAX_PROGRAM_BYTES,
        )
        .map_err(|error| self.error_at(at, error.message))?;
        Ok(FlowStep {
            name: name.clone(),
            language: language
                .as_ref()
                .map(parse_language)
                .transpose()?
                .or_else(by_extension)
                .or(program.as_ref().map(|_| Language::Python)),
            needs: match needs {
                Some(_) => listed.map(|need| need.get_ref().clone()).collect(),
                None => names().take(index).next_back().map(String::from).into_iter().collect(),
            },
            question: question.clone(),
            answer_type: *answer_type,
            policy: *policy,
            database: *database,
            program,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    fn parse(needs: &[Vec<usize>]) -> Result<Flow> {
        let step = |(index, needs): (usize, &Vec<usize>)| {
            let needs: Vec<_> = needs.iter().map(|need| format!("s{need}")).collect();
            format!("[[step]]\r\nname = 's{index}'\r\nneeds = {needs:?}\r\nprogram = '1'\r\n")
        };
        Flow::parse(&needs.iter().enumerate().map(step).collect::<String>(), "f", None)
    }

    #[test]
    fn a_cycle_and_an_unknown_step_are_refused_with_their_lines() {
        let refusal = |needs: &[Vec<usize>]| parse(needs).unwrap_err().message;
        assert_eq!(
            refusal(&[vec![1], vec![2], vec![1]]),
            "f, line 7: the steps wait for each other: s1 needs s2 needs s1"
        );
        assert_eq!(refusal(&[vec![0]]), "f, line 3: the steps wait for each other: s0 needs s0");
        assert_eq!(refusal(&[vec![], vec![0, 9]]), "f, line 7: there is no step \"s9\"");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), ..Default::default() })]

        #[test]
        fn a_flow_that_is_taken_has_an_order_and_reads_back_the_same(
            needs in prop::collection::vec(prop::collection::vec(0..6usize, 0..2), 1..7),
        ) {
            if let Ok(flow) = parse(&needs) {
                prop_assert!((0..needs.len()).all(|step| !flow.ancestors(step).contains(&step)));
                let text = flow.text().unwrap();
                let again = Flow::parse(&text, "f", None).unwrap();
                prop_assert_eq!(again.text().unwrap(), text);
            } else {
                let looks_ahead = |(step, own): (usize, &Vec<_>)| own.iter().any(|&n| n >= step);
                prop_assert!(needs.iter().enumerate().any(looks_ahead));
            }
        }
    }
}
