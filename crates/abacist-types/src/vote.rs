//! Doubts about a value, and the result of a vote among samples.

use crate::{Program, Value};
use serde::{Deserialize, Serialize};
use std::fmt;
use utoipa::ToSchema;

/// A sign that a program which ran may still be wrong.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Doubt {
    /// The name of the check that found it, such as `stray_number`.
    pub check: String,
    pub detail: String,
}

impl Doubt {
    #[doc(hidden)]
    pub fn new(check: &str, detail: String) -> Self {
        Self { check: check.into(), detail }
    }
}

/// A value that one or more samples gave.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[non_exhaustive]
pub struct Candidate {
    #[schema(value_type = crate::TypedValue)]
    pub result: Value,
    /// The least doubtful of the programs that gave this value.
    pub program: Program,
    /// The number, from 1, of the sample that wrote that program.
    pub sample: u32,
    pub votes: u32,
    /// The sum of the chances of being right of the samples that gave this value.
    pub weight: f64,
}

impl Candidate {
    #[doc(hidden)]
    pub fn new(result: Value, program: Program, sample: u32, votes: u32, weight: f64) -> Self {
        Self { result, program, sample, votes, weight }
    }
}

/// The result of a vote.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Tally {
    /// The distinct values, the one with the greatest weight first.
    pub candidates: Vec<Candidate>,
    pub samples: u32,
    pub confident: bool,
    /// An earlier result, such as `result_2`, which the leader uses and which was not confident.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unconfirmed_input: Option<String>,
}

/// Why an answer is withheld.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::IntoStaticStr, ToSchema)]
#[serde(tag = "kind", content = "detail", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Abstention {
    /// The samples disagree, and none has a clear lead.
    NoWinner,
    /// No value has enough support to be called confident.
    NotConfident,
    /// The question needs no computation.
    NoComputation,
    /// The question lacks facts. This says what is missing.
    MissingFacts(String),
    /// The question can be read in several ways. This asks which is meant.
    Ambiguous(String),
}

impl Abstention {
    /// What the user is asked, if their reply could lead to an answer.
    pub fn asks(&self) -> Option<&str> {
        match self {
            Self::MissingFacts(what) | Self::Ambiguous(what) => Some(what),
            Self::NoWinner | Self::NotConfident | Self::NoComputation => None,
        }
    }
}

impl fmt::Display for Abstention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoWinner => "the samples disagree, and none has a clear lead",
            Self::NotConfident => "no value has enough support to be called confident",
            Self::NoComputation => "the question needs no computation",
            Self::MissingFacts(_) => "the question lacks the facts",
            Self::Ambiguous(_) => "the question is ambiguous",
        })?;
        match self.asks() {
            Some(what) if !what.is_empty() => write!(f, ": {what}"),
            _ => Ok(()),
        }
    }
}
