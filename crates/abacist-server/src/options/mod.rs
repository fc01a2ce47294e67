//! The fields that every request to run something has, and how they narrow what the server offers.

mod offer;
mod with;

pub(crate) use offer::{authorize_rerun, check_model, choose_model, database_of};
pub(crate) use with::With;

use crate::{
    api_error::{ApiError, ApiResult},
    call::Call,
    uploads::Upload,
};
use abacist_engine::{
    AnswerTemplate, Format, Inputs, OutputSpec, Schema, SettingsTable, one_of, render,
};
use abacist_types::{Isolation, Policy, Value};
use serde::Deserialize;
use serde_json::Value as Json;
use std::collections::BTreeMap;
use utoipa::ToSchema;

pub(crate) const MAX_FILES: usize = 100;

#[derive(Clone, Default, Deserialize, ToSchema)]
#[serde(default)]
pub(crate) struct RunOptions {
    /// Uploads, each as `ID` or `NAME=ID`.
    pub files: Vec<String>,
    /// Uploads that are read as folders are, so that those of one shape become one table. By each
    /// folder's name, it has each file's id by its path in that folder.
    pub folders: BTreeMap<String, BTreeMap<String, String>>,
    /// The name of a database that the server offers, or the id of an uploaded SQLite or DuckDB file.
    pub db: Option<String>,
    pub allow_write: bool,
    /// The encoding of the text files, such as `windows-1251`.
    pub encoding: Option<String>,
    pub sheet: Vec<String>,
    pub header_row: Option<u32>,
    /// `dmy`, `mdy` or `ymd`.
    pub date_order: Option<String>,
    /// `point` or `comma`.
    pub decimal: Option<String>,
    /// By column, or by `FILE.COLUMN`: `integer`, `decimal`, `number`, `boolean`, `date`, `datetime`, `time`, `duration` or `text`.
    pub column_type: BTreeMap<String, String>,
    /// A cell with one of these texts is null.
    pub missing: Vec<String>,
    pub keep_rows: bool,

    /// Each grant is spelled as `GET /v1/server` lists it.
    pub allow_host: Vec<String>,
    pub secret: Vec<String>,
    pub pass_env: Vec<String>,
    /// Each as `NAME` or `NAME:rw`.
    pub mount: Vec<String>,
    pub tool: Vec<String>,
    pub browser: bool,
    pub apply: bool,

    /// A limit above the server's is not taken, and a warning says so.
    #[schema(minimum = 1)]
    pub timeout_ms: Option<u64>,
    #[schema(minimum = 1)]
    pub cpu_ms: Option<u64>,
    #[schema(minimum = 33554432)]
    pub memory_bytes: Option<u64>,
    #[schema(minimum = 4096)]
    pub disk_bytes: Option<u64>,
    #[schema(minimum = 1)]
    pub output_bytes: Option<u64>,
    #[schema(minimum = 1)]
    pub transfer_bytes: Option<u64>,
    #[schema(minimum = 1)]
    pub max_processes: Option<u64>,
    #[schema(minimum = 16)]
    pub max_files: Option<u64>,
    #[schema(minimum = 1)]
    pub max_rows: Option<u64>,
    pub policy: Option<Policy>,
    /// Refuse the request unless it can run in this tier.
    pub isolation: Option<Isolation>,
    pub seed: Option<u64>,
    /// `png` or `svg`.
    pub plot_format: Option<String>,

    /// A JSON Schema that the value must fit.
    #[schema(value_type = Option<Object>)]
    pub schema: Option<serde_json::Map<String, Json>>,
    /// `text`, `json`, `csv`, `markdown`, `yaml`, `toml`, `xml`, `html` or `hcl`, for `rendered`.
    pub format: Option<String>,
    /// A sentence around `{{ value }}`, for `rendered`.
    pub answer_template: Option<String>,
    /// Report each step's value, in `workings`.
    pub explain: bool,
}

/// A request's [`RunOptions`], once they are checked and their names are resolved.
pub(crate) struct ResolvedOptions {
    pub inputs: Inputs,
    pub wanted: OutputSpec,
    pub render_options: RenderOptions,
}

/// How the value is written out in a reply's `rendered` field.
#[derive(Default)]
pub(crate) struct RenderOptions {
    format: Option<Format>,
    sentence: Option<String>,
}

/// Checks a request's `answer_template`. A template is a program that runs on the host, so this one
/// may only name the value and its parts.
fn check_sentence(text: &str) -> ApiResult<()> {
    let is_a_part = |piece: &str| {
        let inside = piece.split_once("}}").map_or("{", |(inside, _)| inside.trim());
        inside.chars().all(|c| c.is_alphanumeric() || "_.".contains(c))
    };
    if text.len() > 2000
        || text.contains("{%")
        || text.matches("{{").count() > 20
        || !text.split("{{").skip(1).all(is_a_part)
    {
        return Err(ApiError::usage(
            "answer_template takes up to 2000 bytes of text, with {{ value }} or {{ value.PART }} in it",
        ));
    }
    Ok(AnswerTemplate::new(text).map(drop)?)
}

impl RenderOptions {
    /// The value as text, or `None` if no format or sentence was asked for.
    pub fn render(&self, value: Option<&Value>) -> abacist_types::Result<Option<String>> {
        let Some(value) = value else { return Ok(None) };
        if self.format.is_none() && self.sentence.is_none() {
            return Ok(None);
        }
        let sentence = self
            .sentence
            .as_ref()
            .map(|text| AnswerTemplate::new(text)?.render(value))
            .transpose()?;
        let bytes = render(sentence.as_ref().unwrap_or(value), self.format.unwrap_or_default())?;
        Ok(Some(String::from_utf8_lossy(&bytes).into()))
    }
}

impl RunOptions {
    /// Checks the options against the token's offer, lowers the call's limits, and finds the
    /// uploads. `is_given` says that the program comes from the request, and not from a model.
    pub async fn resolve(self, call: &mut Call, is_given: bool) -> ApiResult<ResolvedOptions> {
        self.narrow(call)?;
        let mut inputs = offer::inputs(&self, call, is_given).await?;
        if self.files.len() + self.folders.len() > MAX_FILES {
            return Err(ApiError::usage(format!("a request takes up to {MAX_FILES} files")));
        }
        for given in &self.files {
            let (name, id) =
                given.split_once('=').map_or((None, &**given), |(name, id)| (Some(name), id));
            let upload = Upload::find(&call.engine, id).await?;
            if inputs.database.is_none() && Inputs::is_a_database(&upload.path) {
                inputs.database = Some(upload.path.display().to_string());
            } else {
                inputs.files.push(upload.as_input(name));
            }
        }
        for (name, files) in &self.folders {
            inputs.files.push(Upload::folder_of(&call.engine, name, files).await?);
        }
        if inputs.database.is_some() {
            call.take_stateful_slot()?;
        }
        inputs.flags = self.read_flags();
        let format = self.format.as_deref().map(one_of).transpose();
        let format = format.map_err(|takes| ApiError::usage(format!("format must be {takes}")))?;
        if format == Some(Format::Xlsx) {
            return Err(ApiError::usage("a workbook is no text")
                .hint("download /v1/runs/ID/result?format=xlsx"));
        }
        self.answer_template.as_deref().map(check_sentence).transpose()?;
        let schema = self.schema.map(|json| read_schema(json.into())).transpose()?;
        let wanted =
            OutputSpec { schema, format: format.unwrap_or_default(), explains: self.explain };
        Ok(ResolvedOptions {
            inputs,
            wanted,
            render_options: RenderOptions { format, sentence: self.answer_template },
        })
    }

    /// The options about how files are read, spelled as the command line's flags.
    fn read_flags(&self) -> Vec<(String, String)> {
        let lists = [
            ("encoding", Vec::from_iter(self.encoding.clone())),
            ("sheet", self.sheet.clone()),
            ("header-row", Vec::from_iter(self.header_row.map(|row| row.to_string()))),
            ("date-order", Vec::from_iter(self.date_order.clone())),
            ("decimal", Vec::from_iter(self.decimal.clone())),
            (
                "column-type",
                self.column_type.iter().map(|(name, kind)| format!("{name}={kind}")).collect(),
            ),
            ("missing", self.missing.clone()),
            ("keep-rows", Vec::from_iter(self.keep_rows.then(|| "true".into()))),
        ];
        lists
            .into_iter()
            .flat_map(|(flag, texts)| texts.into_iter().map(move |text| (flag.into(), text)))
            .collect()
    }

    /// Applies the request's limits, seed, policy and tier to the call's settings.
    fn narrow(&self, call: &mut Call) -> ApiResult<()> {
        // The limit on CPU time follows from the timeout, so that comes first.
        for (key, field, asked) in [
            ("timeout", "timeout_ms", self.timeout_ms),
            ("cpu_time", "cpu_ms", self.cpu_ms),
            ("memory", "memory_bytes", self.memory_bytes),
            ("disk", "disk_bytes", self.disk_bytes),
            ("max_output", "output_bytes", self.output_bytes),
            ("max_transfer", "transfer_bytes", self.transfer_bytes),
            ("max_processes", "max_processes", self.max_processes),
            ("max_files", "max_files", self.max_files),
            ("max_rows", "max_rows", self.max_rows),
        ] {
            call.narrow(key, field, asked.map(|max| max as f64))?;
        }
        call.set("seed", self.seed)?;
        call.set("plot_format", self.plot_format.as_ref())?;
        let settings = &mut call.engine.cx.config.settings;
        if let Some(policy) = self.policy {
            settings.narrow_policy(policy)?;
        }
        if let Some(tier) = self.isolation {
            call.engine.require_tier(tier)?;
        }
        Ok(())
    }
}

pub(crate) fn read_schema(json: Json) -> ApiResult<Schema> {
    tokio::task::block_in_place(|| Schema::new_untrusted(json))
        .map_err(|why| ApiError::usage(format!("the schema: {why}")))
}

/// Parameters, as `--set` gives them.
pub(crate) fn parameters(given: BTreeMap<String, Json>) -> Vec<(String, String)> {
    let text = |json: Json| json.as_str().map_or_else(|| json.to_string(), String::from);
    given.into_iter().map(|(name, json)| (name, text(json))).collect()
}

impl Call {
    /// Lowers the limit `key` to what the request's `field` asks for. A value above the server's
    /// limit is not taken, and gives a warning.
    pub fn narrow(&mut self, key: &str, field: &str, asked: Option<f64>) -> ApiResult<()> {
        let Some(asked) = asked else { return Ok(()) };
        let warnings = self.engine.cx.config.settings.narrow(key, asked, field)?;
        warnings.into_iter().for_each(|warning| self.warn(warning));
        Ok(())
    }

    /// Overrides a setting for this call, with no check against the offer. So it must not be used
    /// for a limit, or for a setting that names something on the host.
    pub fn set(&mut self, key: &str, given: Option<impl ToString>) -> ApiResult<()> {
        let Some(given) = given else { return Ok(()) };
        Ok(self.engine.cx.config.settings.set(key, &given.to_string(), "the request")?)
    }
}
