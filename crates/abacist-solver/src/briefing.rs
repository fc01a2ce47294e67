//! What is gathered for the model, once it is certain that the model is needed.

use crate::{
    client::ModelClient,
    documents::describe_passages,
    examples::{list_examples, names_in, similar_examples},
    pages::outline_pages,
    setup::Technique,
    task::Task,
    template::DataView,
};
use abacist_data::{DataCache, Table, by_relevance};
use abacist_linking::{describe_matches, glossary::relevant_part};
use abacist_model::ModelProfile;
use abacist_sql::{Detail, Schema, SchemaExample, definition};
use abacist_store::Example;
use abacist_types::{Result, shorten};
use std::{
    fs::File,
    io::{BufRead, BufReader},
};

/// The data's profile, and a schema, can each take this many bytes for each token of the window.
const BYTES_FOR_EACH_TOKEN: f64 = 0.6;
const LONGEST_DATA_PROFILE: usize = 16 << 10;
/// The lines of a file that the `head` view shows, its header among them.
const HEAD_LINES: usize = 6;

#[derive(Default)]
pub(crate) struct Briefing {
    /// The data in each view that a template of this question asks for.
    views: Vec<(DataView, DataDescription)>,
    /// What belongs to this question alone: the passages and values that it names, the pages and folders that it
    /// is about, and what a session or a flow knows already.
    pub particulars: String,
    /// The worked examples that are like the question, the most similar first.
    pub examples: Vec<Example>,
    /// The question in the model's own words, once the `restate` fallback has run.
    pub restatement: Option<String>,
}

/// The tables and the glossary, in one view.
#[derive(Clone, Default)]
pub(crate) struct DataDescription {
    pub text: String,
    /// Whether any question about this data gets the same, so that a model need read it only once.
    pub is_stable: bool,
    /// Examples on these very tables.
    pub examples: Vec<SchemaExample>,
}

/// The bytes that a description of the data, or of a schema, may take in a prompt.
pub(crate) fn description_room(model: &ModelProfile) -> usize {
    LONGEST_DATA_PROFILE.min((model.context_window as f64 * BYTES_FOR_EACH_TOKEN) as usize)
}

/// The texts that are not empty, each on a line of its own.
pub(crate) fn joined(parts: &[&str]) -> String {
    let parts: Vec<_> =
        parts.iter().map(|part| part.trim()).filter(|part| !part.is_empty()).collect();
    parts.join("\n")
}

impl Briefing {
    pub async fn gather(
        task: &Task<'_>,
        client: &ModelClient<'_>,
        views: &[DataView],
    ) -> Result<Self> {
        let Task { cx, attached, question, config, .. } = task;
        let mut briefing = Self { examples: examples_for(task).await?, ..Self::default() };
        if attached.is_empty() && attached.is_self_contained() && task.glossary.is_empty() {
            return Ok(briefing);
        }
        let model = client.profile().await?;
        let room = description_room(model);
        for &view in [DataView::Profile].iter().chain(views) {
            if briefing.views.iter().all(|(own, _)| *own != view) {
                let description = describe(task, view, model);
                briefing.views.push((
                    view,
                    DataDescription { text: cx.redactor.text(&description.text), ..description },
                ));
            }
        }
        // A table of figures stands in the context whole.
        let named =
            if task.has_figures() { String::new() } else { describe_matches(&task.named_values) };
        let pages = outline_pages(cx, attached, question, config.private, room).await?;
        let passages = describe_passages(&task.passages);
        let parts =
            [passages, named, attached.surroundings(config.private, room / 2), pages.join("\n")];
        briefing.particulars = cx.redactor.text(&joined(&parts.each_ref().map(String::as_str)));
        Ok(briefing)
    }

    /// A briefing with this description of the data, and nothing else.
    pub fn of_data(task: &Task, description: &str) -> Self {
        Self { particulars: task.cx.redactor.text(description.trim()), ..Self::default() }
    }

    pub fn view(&self, view: DataView) -> DataDescription {
        let found = self.views.iter().find(|(own, _)| *own == view);
        found.map(|(_, description)| description.clone()).unwrap_or_default()
    }

    /// The data's profile and the particulars, or `None` if there are neither.
    pub fn data(&self) -> Option<String> {
        Some(joined(&[&self.view(DataView::Profile).text, &self.particulars]))
            .filter(|text| !text.is_empty())
    }
}

fn describe(task: &Task, view: DataView, model: &ModelProfile) -> DataDescription {
    let (attached, is_private, room) =
        (&task.attached, task.config.private, description_room(model));
    // A table is needed too if it holds a value that the question spells in its own way.
    let values = task.named_values.iter().map(|found| found.value.as_str());
    let topic =
        [task.question.text.as_str()].into_iter().chain(values).collect::<Vec<_>>().join(" ");
    let mut description = match view {
        DataView::Schema => schema_view(task, &topic, model),
        DataView::Definitions => {
            DataDescription { examples: Vec::new(), ..schema_view(task, &topic, model) }
        }
        DataView::Head => {
            DataDescription { text: head_view(task), is_stable: true, examples: Vec::new() }
        }
        DataView::Profile => {
            let text = attached.profile(&topic, is_private, room);
            DataDescription {
                is_stable: text == attached.profile("", is_private, room),
                text,
                examples: Vec::new(),
            }
        }
    };
    if !task.glossary.is_empty() {
        let shown = relevant_part(&task.glossary, &topic, room / 2);
        description.is_stable &= shown == task.glossary.trim();
        description.text = joined(&[&description.text, "Glossary:", &shown]);
    }
    description
}

/// The tables as `CREATE TABLE`, with examples on them. Those that do not fit are only named.
fn schema_view(task: &Task, topic: &str, model: &ModelProfile) -> DataDescription {
    let Schema { dialect, mut tables } = task.schema();
    let bare: Vec<Table>;
    if task.config.private {
        bare = task
            .attached
            .tables_to_show()
            .iter()
            .rev()
            .take(tables.len())
            .rev()
            .map(Table::without_values)
            .collect();
        tables = bare.iter().collect();
    }
    let whole = Schema { dialect, tables };
    let room = description_room(model) * 3 / 2;
    let in_detail =
        |detail| Vec::from_iter(whole.tables.iter().map(|table| definition(&whole, table, detail)));
    let mut definitions = in_detail(Detail::Full);
    if model.small || definitions.concat().len() > room {
        definitions = in_detail(Detail::Brief);
    }
    let (mut shown, mut left_out, mut length) = (Vec::new(), Vec::new(), 0);
    for index in by_relevance(&whole.tables, topic) {
        if length + definitions[index].len() <= room || shown.is_empty() {
            length += definitions[index].len();
            shown.push(index);
        } else {
            left_out.push(&*whole.tables[index].name);
        }
    }
    shown.sort();
    let mut lines: Vec<_> = shown.iter().map(|&index| shorten(&definitions[index], room)).collect();
    if !left_out.is_empty() {
        lines.push(format!("Other tables: {}", shorten(&left_out.join(", "), room / 8)));
    }
    let mut examples = Vec::new();
    if task.setup.uses(Technique::SchemaExamples) {
        examples = abacist_sql::examples(&Schema {
            dialect,
            tables: shown.iter().map(|&index| whole.tables[index]).collect(),
        });
    }
    // One that holds a secret would teach the model to filter by its mask.
    examples.retain(|example| task.cx.redactor.text(&example.query) == example.query);
    DataDescription { text: lines.join("\n"), is_stable: left_out.is_empty(), examples }
}

/// The first lines of each file's table, and a database's bare schema.
fn head_view(task: &Task) -> String {
    let (cache, mut parts) = (DataCache::new(&task.cx.config.folders.cache), Vec::new());
    for source in &task.attached.dataset.sources {
        for (index, table) in source.tables.iter().enumerate() {
            let file = cache
                .find(&source.key)
                .and_then(|entry| File::open(entry.join(format!("{index}.csv"))).ok());
            let lines = file
                .into_iter()
                .flat_map(|file| BufReader::new(file).lines().map_while(Result::ok));
            let lines: Vec<_> = lines
                .take(if task.config.private { 1 } else { HEAD_LINES })
                .map(|line| shorten(&line, 1000))
                .collect();
            parts.push(format!("Table {}:\n{}", table.name, lines.join("\n")));
        }
    }
    if task.attached.database.is_some() {
        let schema = task.schema();
        parts.extend(schema.tables.iter().map(|table| definition(&schema, table, Detail::Bare)));
    }
    parts.join("\n")
}

async fn examples_for(task: &Task<'_>) -> Result<Vec<Example>> {
    // A question that leans on earlier ones is like none that stands alone.
    if task.config.examples == 0 || task.attached.has_earlier_state() {
        return Ok(Vec::new());
    }
    let (question, data) = (task.question.text.trim(), names_in(&task.attached.shape()));
    // A program can hold values of its data.
    if task.config.private && !data.is_empty() {
        return Ok(Vec::new());
    }
    let mut all = list_examples(task.cx).await?;
    all.retain(|example| {
        example.data == data && (task.setup.uses_earlier_answers || example.question != question)
    });
    Ok(similar_examples(question, all))
}
