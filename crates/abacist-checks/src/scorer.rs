//! Turns a sample's doubts into its chance of being right, by logistic regression.

use crate::{checks, vote::Leads};
use abacist_config::{LONGEST_TOML, parse_toml};
use abacist_data::text::read_text;
use abacist_store::key;
use abacist_types::{ErrorKind::Usage, Result};
use serde::Deserialize;
use std::{collections::BTreeMap, fmt, path::Path};

const FORMAT: u32 = 1;
/// The strength of the L2 penalty that pulls each weight to its starting value, so that a rare
/// doubt's weight barely moves.
const PRIOR: f64 = 1.0;
const ROUNDS: usize = 500;

/// The weights of the logistic regression, as a scorer file has them.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scorer {
    format: u32,
    bias: f64,
    /// The weight of each check's doubt. One that is missing weighs 0.
    doubts: BTreeMap<String, f64>,
    #[serde(default)]
    approaches: BTreeMap<String, f64>,
    pub leads: Leads,
}

/// The features of a sample: its approach, and the names of its doubts.
#[derive(Clone, Copy)]
pub struct SampleFeatures<'a> {
    pub approach: &'a str,
    pub doubts: &'a [String],
}

impl Scorer {
    /// Reads the user's scorer file, or the built-in one if there is none.
    pub fn load(own: Option<&Path>) -> Result<Self> {
        let Some(path) = own else {
            return parse_toml(include_str!("../scorer.toml"), "the built-in scorer");
        };
        let scorer: Self =
            parse_toml(&read_text(path, LONGEST_TOML)?, &path.display().to_string())?;
        let Self { format, bias, doubts, approaches, leads } = &scorer;
        let is_in_range = doubts
            .values()
            .chain(approaches.values())
            .chain([bias, &leads.safe, &leads.confident])
            .all(|number| number.abs() <= 100.0);
        let problem = if *format != FORMAT {
            format!("format is {format}, and this abacist reads {FORMAT}")
        } else if let Some(name) =
            doubts.keys().find(|name| !checks::names().any(|known| known == *name))
        {
            format!(
                "there is no check `{name}`; the checks are {}",
                checks::names().collect::<Vec<_>>().join(", ")
            )
        } else if !is_in_range {
            "each number must be from -100 to 100".into()
        } else {
            return Ok(scorer);
        };
        Err(Usage.error(format!("{}: {problem}", path.display())))
    }

    /// The scorer's part of an eval's configuration hash. It is a stored key, so its text must not
    /// change.
    pub fn key(&self) -> String {
        let weights = |all: &BTreeMap<String, f64>| {
            key::map(all.iter().map(|(name, weight)| (name, key::float(*weight))))
        };
        let leads = [
            ("safe", key::float(self.leads.safe)),
            ("confident", key::float(self.leads.confident)),
        ];
        key::record(
            "Scorer",
            [
                ("format", self.format.to_string()),
                ("bias", key::float(self.bias)),
                ("doubts", weights(&self.doubts)),
                ("approaches", weights(&self.approaches)),
                ("leads", key::record("Leads", leads)),
            ],
        )
    }

    /// The probability that a sample is right. It is never 0 or 1, since no check is certain.
    pub fn chance(&self, SampleFeatures { approach, doubts }: SampleFeatures) -> f64 {
        let weights = doubts
            .iter()
            .filter_map(|name| self.doubts.get(name))
            .chain(self.approaches.get(approach));
        (1.0 / (1.0 + (-self.bias - weights.sum::<f64>()).exp())).clamp(0.001, 0.999)
    }

    /// Fits the weights to samples that are marked right or wrong, by coordinate descent from this
    /// scorer's weights. Each step is small enough not to overshoot.
    pub fn fitted(&self, samples: &[(SampleFeatures, bool)]) -> Self {
        let mut start = self.clone();
        for (features, _) in samples {
            start.approaches.entry(features.approach.into()).or_default();
            features
                .doubts
                .iter()
                .for_each(|name| _ = start.doubts.entry(name.clone()).or_default());
        }
        let mut fit = start.clone();
        let step = |fit: &Self, applies: &dyn Fn(&SampleFeatures) -> bool, drift: f64| {
            let errors = samples
                .iter()
                .filter(|(features, _)| applies(features))
                .map(|&(features, is_right)| f64::from(is_right) - fit.chance(features));
            let (sum, count) =
                errors.fold((0.0, 0.0), |(sum, count), error| (sum + error, count + 1.0));
            (sum - PRIOR * drift) / (count / 4.0 + PRIOR)
        };
        for _ in 0..ROUNDS {
            fit.bias += step(&fit, &|_| true, fit.bias - start.bias);
            for (name, first) in &start.doubts {
                let now = fit.doubts[name];
                fit.doubts.insert(
                    name.clone(),
                    now + step(&fit, &|features| features.doubts.contains(name), now - first),
                );
            }
            for (name, first) in &start.approaches {
                let now = fit.approaches[name];
                fit.approaches.insert(
                    name.clone(),
                    now + step(&fit, &|features| features.approach == name, now - first),
                );
            }
        }
        fit
    }
}

/// Writes the scorer as the text of its TOML file.
impl fmt::Display for Scorer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "format = {FORMAT}\nbias = {:.2}", self.bias)?;
        for (table, weights) in [("doubts", &self.doubts), ("approaches", &self.approaches)] {
            writeln!(f, "\n[{table}]")?;
            for (name, weight) in weights {
                writeln!(f, "{} = {weight:.2}", serde_json::Value::from(&**name))?;
            }
        }
        write!(f, "\n[leads]\nsafe = {:?}\nconfident = {:?}", self.leads.safe, self.leads.confident)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_check_has_a_weight() {
        let mut names: Vec<_> = checks::names().collect();
        names.sort();
        assert_eq!(Vec::from_iter(Scorer::load(None).unwrap().doubts.into_keys()), names);
    }

    #[test]
    fn a_fit_learns_the_rates_and_leaves_what_it_has_not_seen() {
        let (start, stray) = (Scorer::load(None).unwrap(), ["stray_number".to_owned()]);
        let [clean, doubted] =
            [&[][..], &stray].map(|doubts| SampleFeatures { approach: "a b", doubts });
        let samples: Vec<_> =
            (0..400).flat_map(|at| [(clean, at % 10 < 3), (doubted, at % 10 < 8)]).collect();
        let fit: Scorer = parse_toml(&start.fitted(&samples).to_string(), "").unwrap();
        assert!(
            (fit.chance(clean) - 0.3).abs() < 0.02 && (fit.chance(doubted) - 0.8).abs() < 0.02,
            "{fit}"
        );
        assert_eq!(fit.doubts["reviewer"], start.doubts["reviewer"]);
    }
}
