//! The settings that say how an answer is sought and chosen.

use crate::{
    given::{Given, Parsed},
    variants::Variant,
};
use std::{fmt, path::PathBuf};
use url::Url;

#[derive(Clone, Debug)]
pub(crate) struct Selection {
    pub samples: u32,
    pub stops_early: bool,
    pub requires_confidence: bool,
    pub approaches: Vec<String>,
    pub fallbacks: Vec<Stage>,
    pub examples: usize,
    pub example_tokens: u64,
    pub scorer: Option<PathBuf>,
    pub reviewer: Option<String>,
    pub review_webhook: Option<Url>,
    pub variants: Vec<Variant>,
    pub user: Option<String>,
}

/// What is tried while there is no answer.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Stage {
    Repair,
    /// The one named, or else the next.
    Approach(Option<String>),
    Restate,
    Model(String),
    Person,
}

impl Default for Selection {
    fn default() -> Self {
        Self {
            samples: 1,
            stops_early: true,
            requires_confidence: false,
            approaches: ["usual", "working", "library", "sql", "plain-pal", "working"]
                .map(String::from)
                .into(),
            fallbacks: vec![Stage::Repair],
            examples: 1,
            example_tokens: 300,
            scorer: None,
            reviewer: None,
            review_webhook: None,
            variants: Vec::new(),
            user: None,
        }
    }
}

impl Selection {
    pub fn other_models(&self) -> impl Iterator<Item = &str> {
        let stronger = self
            .fallbacks
            .iter()
            .filter_map(|stage| if let Stage::Model(name) = stage { Some(name) } else { None });
        stronger.chain(&self.reviewer).map(String::as_str)
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Repair => f.write_str("repair"),
            Self::Approach(None) => f.write_str("approach"),
            Self::Approach(Some(name)) => write!(f, "approach:{name}"),
            Self::Restate => f.write_str("restate"),
            Self::Model(name) => write!(f, "model:{name}"),
            Self::Person => f.write_str("person"),
        }
    }
}

impl Given<'_> {
    pub fn approaches(self) -> Parsed<Vec<String>> {
        let names: Vec<String> = self.items(&[',']).map(|name| name.trim().into()).collect();
        self.or_takes((!names.is_empty()).then_some(names), "a list of one approach or more")
    }

    pub fn stages(self) -> Parsed<Vec<Stage>> {
        let stage = |text: &str| match text
            .split_once(':')
            .map_or((text.trim(), ""), |(kind, name)| (kind.trim(), name.trim()))
        {
            ("repair", "") => Ok(Stage::Repair),
            ("approach", name) => Ok(Stage::Approach((!name.is_empty()).then(|| name.into()))),
            ("restate", "") => Ok(Stage::Restate),
            ("model", name) if !name.is_empty() => Ok(Stage::Model(name.into())),
            ("person", "") => Ok(Stage::Person),
            _ => Err(format!(
                "a list of repair, approach, approach:NAME, restate, model:NAME and person, not {text:?}"
            )),
        };
        let stages = self.items(&[',']).map(stage).collect::<Parsed<Vec<_>>>()?;
        let is_in_order = !stages.iter().skip(1).any(|stage| *stage == Stage::Repair)
            && !stages.iter().rev().skip(1).any(|stage| *stage == Stage::Person);
        is_in_order
            .then_some(stages)
            .ok_or("a list in which repair can only be first, and person only last".into())
    }

    pub fn variants(self) -> Parsed<Vec<Variant>> {
        let variant = |text: &str| {
            let (name, weight) = text.rsplit_once('=').unwrap_or((text, "1"));
            let weight = weight.trim().parse().ok().filter(|weight| (0.0..1e9).contains(weight));
            weight
                .zip(Given { text: name, ..self }.template().ok())
                .map(|(weight, template)| Variant { name: name.trim().into(), template, weight })
                .ok_or_else(|| format!("a list such as \"default=3\", \"ledger=1\", not {text:?}"))
        };
        let variants = self.items(&[',']).map(variant).collect::<Parsed<Vec<_>>>()?;
        let has_weight = variants.is_empty() || variants.iter().any(|variant| variant.weight > 0.0);
        has_weight.then_some(variants).ok_or("a list in which some weight is above 0".into())
    }
}
