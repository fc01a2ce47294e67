//! Weighs the samples' values against each other. `docs/voting.md` states the rules.

use crate::shape::AskedShape;
use abacist_types::{Abstention, Candidate, Doubt, Program, Tally, Value};
use serde::Deserialize;
use std::cmp::Reverse;

/// A leader is clear if it has this many times the weight of the next value.
const CLEAR_RATIO: f64 = 1.25;

/// Thresholds for the leader's lead in weight over the next value.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Leads {
    /// The lead at which no more samples are taken.
    pub safe: f64,
    /// The lead at which the answer is confident.
    pub confident: f64,
}

/// One sample's vote for a value.
#[derive(Clone, Debug)]
pub struct Ballot {
    pub sample: u32,
    pub approach: String,
    pub value: Value,
    /// `None` for a number that the model stated in words. It can back a program's value, and
    /// cannot win.
    pub program: Option<Program>,
    pub doubts: Vec<Doubt>,
    /// The scorer's probability that the sample is right, which is its weight in the vote.
    pub chance: f64,
    /// What the user is told if it wins.
    pub warnings: Vec<String>,
}

/// The state of the vote on one question.
#[derive(Default)]
pub struct Poll {
    pub ballots: Vec<Ballot>,
    /// Earlier ballots that no longer count, since a stronger model disagreed with them.
    pub overruled: Vec<Ballot>,
    /// The reasons of the samples that declined to write a program.
    pub declines: Vec<Abstention>,
    /// How many samples have been taken, including those that failed.
    pub samples: u32,
    pub shape: AskedShape,
}

/// The ballots for one value. The first has a program, suits the question best, and of those is the
/// likeliest.
struct VoteGroup<'a> {
    ballots: Vec<&'a Ballot>,
    weight: f64,
}

/// The leader, against the strongest of the other values.
#[derive(Default)]
struct Margin {
    votes: u32,
    weight: f64,
    next_votes: u32,
    next_weight: f64,
    total_weight: f64,
}

impl Margin {
    fn lead(&self) -> f64 {
        self.weight - self.next_weight
    }

    fn is_clear(&self) -> bool {
        self.weight > self.next_weight * CLEAR_RATIO
            && (self.votes > 1 || self.weight > self.total_weight * 0.75)
    }
}

impl Poll {
    /// The ballots grouped by value, heaviest first, and in a tie the earliest. A value that no
    /// program computed is left out.
    fn groups(&self) -> Vec<VoteGroup<'_>> {
        let mut groups: Vec<VoteGroup> = Vec::new();
        for ballot in &self.ballots {
            let agrees =
                |group: &&mut VoteGroup| self.shape.agree(&group.ballots[0].value, &ballot.value);
            match groups.iter_mut().find(agrees) {
                Some(group) => {
                    group.ballots.push(ballot);
                    group.weight += ballot.chance;
                }
                None => groups.push(VoteGroup { ballots: vec![ballot], weight: ballot.chance }),
            }
        }
        let rank = |ballot: &Ballot| (ballot.program.is_some(), self.shape.fit(&ballot.value));
        for group in groups.iter_mut().filter(|group| group.ballots.len() > 1) {
            group.ballots.sort_by(|one, other| other.chance.total_cmp(&one.chance));
            group.ballots.sort_by_cached_key(|ballot| Reverse(rank(ballot)));
        }
        groups.retain(|group| group.ballots[0].program.is_some());
        groups.sort_by(|one, other| other.weight.total_cmp(&one.weight));
        groups
    }

    fn margin(&self) -> Margin {
        let groups = self.groups();
        let Some((leader, others)) = groups.split_first() else { return Margin::default() };
        Margin {
            votes: leader.ballots.len() as u32,
            weight: leader.weight,
            next_votes: others.iter().map(|group| group.ballots.len() as u32).max().unwrap_or(0),
            next_weight: others.first().map_or(0.0, |group| group.weight),
            total_weight: groups.iter().map(|group| group.weight).sum(),
        }
    }

    /// The best ballot for the value that has the most weight.
    pub fn leader(&self) -> Option<&Ballot> {
        self.groups().first().map(|group| group.ballots[0])
    }

    /// The fewest further samples that could settle the vote, out of the `left` that may still be
    /// taken.
    pub fn still_needed(&self, leads: Leads, left: u32) -> u32 {
        let margin = self.margin();
        // A sample weighs less than 1.
        let by_weight = (leads.safe - margin.lead()).max(0.0).ceil() as u32;
        let until_out_of_reach =
            |votes: u32, next: u32| (left + next + 1).saturating_sub(votes).div_ceil(2);
        let by_count = until_out_of_reach(margin.votes, margin.next_votes);
        let for_a_winner = 2u32.saturating_sub(margin.votes).max((!margin.is_clear()).into());
        let by_declines = if self.declines.is_empty() {
            left
        } else {
            2u32.saturating_sub(self.declines.len() as u32)
        };
        by_weight.min(by_count).max(for_a_winner).min(by_declines).min(left)
    }

    /// The vote's result, for the record.
    pub fn tally(&self, leads: Leads) -> Tally {
        let candidate = |VoteGroup { ballots, weight }| {
            let Ballot { value, program, sample, .. } = ballots[0].clone();
            Some(Candidate::new(
                value,
                program?,
                sample,
                ballots.len() as u32,
                (weight * 1000.0).round() / 1000.0,
            ))
        };
        let margin = self.margin();
        Tally {
            candidates: self.groups().into_iter().filter_map(candidate).collect(),
            samples: self.samples,
            confident: margin.votes > 1
                && margin.is_clear()
                && margin.lead() >= leads.confident
                && self.declines.is_empty(),
            unconfirmed_input: None,
        }
    }

    /// Why the leader, if there is one, is not the answer.
    pub fn objection(&self) -> Option<Abstention> {
        let margin = self.margin();
        // Samples that assume the same missing fact agree, so two declines outweigh any number of
        // votes.
        if let Some(decline) = self.declines.first()
            && self.declines.len() as u32 >= margin.votes.min(2)
        {
            return Some(decline.clone());
        }
        if margin.votes > 0 && !margin.is_clear() { Some(Abstention::NoWinner) } else { None }
    }

    /// Merges an earlier poll into this one, which is a stronger model's. Earlier ballots count
    /// only if one here agrees with them. If this poll has no leader and no decline, they all
    /// count.
    pub fn overrule(&mut self, Self { mut ballots, overruled, declines, .. }: Self) {
        self.overruled = overruled;
        if self.leader().is_none() && self.declines.is_empty() {
            self.declines = declines;
        } else {
            let is_backed = |earlier: &Ballot| {
                self.ballots.iter().any(|ballot| self.shape.agree(&ballot.value, &earlier.value))
            };
            self.overruled.extend(ballots.extract_if(.., |earlier| !is_backed(earlier)));
        }
        self.ballots.splice(..0, ballots);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use abacist_types::{Language, from_printed};
    use proptest::{prelude::*, test_runner::RngSeed};

    const LEADS: Leads = Leads { safe: 1.0, confident: 1.0 };

    /// A value that starts with `~` was only stated.
    fn poll(ballots: &[(&str, f64)]) -> Poll {
        let ballot = |(&(text, chance), sample): (&(&str, f64), u32)| Ballot {
            sample,
            approach: String::new(),
            value: from_printed(text.trim_start_matches('~')).unwrap(),
            program: (!text.starts_with('~')).then(|| Program::new(Language::Python, text)),
            doubts: Vec::new(),
            chance,
            warnings: Vec::new(),
        };
        Poll {
            ballots: ballots.iter().zip(1..).map(ballot).collect(),
            samples: ballots.len() as u32,
            ..Poll::default()
        }
    }

    #[test]
    fn a_vote_of_five_is_read_by_its_weights() {
        // The leading sample, whether it is clear and confident, and the samples still needed.
        for (ballots, expected) in [
            (&[][..], (None, true, false, 2)),
            (&[("18", 0.99)], (Some(1), true, false, 1)),
            (&[("18", 0.5), ("18.0", 0.6)], (Some(2), true, true, 0)),
            (&[("18", 0.1), ("18", 0.1)], (Some(1), true, false, 1)),
            (&[("18", 0.1), ("18", 0.1), ("18", 0.1)], (Some(1), true, false, 0)),
            (&[("18", 0.6), ("17", 0.5)], (Some(1), false, false, 1)),
            (&[("18", 0.1), ("18", 0.1), ("17", 0.7)], (Some(3), true, false, 1)),
            (
                &[("1", 0.7), ("2", 0.3), ("3", 0.3), ("4", 0.3), ("5", 0.3)],
                (Some(1), false, false, 0),
            ),
            (&[("~18", 0.7), ("17", 0.5), ("18", 0.4)], (Some(3), true, false, 1)),
            (&[("~18", 0.7), ("~18", 0.7)], (None, true, false, 2)),
        ] {
            let poll = poll(ballots);
            let found = (
                poll.leader().map(|leader| leader.sample),
                poll.objection().is_none(),
                poll.tally(LEADS).confident,
                poll.still_needed(LEADS, 5 - poll.samples),
            );
            assert_eq!(found, expected, "{ballots:?}");
        }
    }

    #[test]
    fn of_values_that_agree_the_one_that_suits_the_question_is_shown() {
        let (one_row, two_rows) = ("city,total\nOslo,3", "city,total\nOslo,3\nLyon,2");
        // The second sample is the less likely, and is the one to show.
        for (question, likelier, expected) in [
            ("List the top cities by sales.", r#"["Oslo", "Lyon"]"#, two_rows),
            ("Which city sold most, and how much?", "Oslo", one_row),
            ("Which city sold most?", one_row, "Oslo"),
            ("Which city sold most?", "3", one_row),
            ("How many did the best city sell?", one_row, "3"),
        ] {
            let ballots = [(likelier, 0.7), (expected, 0.6)];
            let poll = Poll { shape: AskedShape::of(question), ..poll(&ballots) };
            assert_eq!(poll.leader().unwrap().sample, 2, "{question}");
        }
    }

    #[test]
    fn rows_in_another_order_agree_unless_an_order_is_asked_for() {
        let ballots = [("city,total\nOslo,3\nLyon,2", 0.7), ("city,total\nLyon,2\nOslo,3", 0.7)];
        for (question, is_confident) in [
            ("How many orders has each city?", true),
            ("List the cities from highest to lowest sales.", false),
            ("List the cities in alphabetical order.", false),
        ] {
            let poll = Poll { shape: AskedShape::of(question), ..poll(&ballots) };
            assert_eq!(poll.tally(LEADS).confident, is_confident, "{question}");
        }
    }

    #[test]
    fn a_safe_lead_stops_no_vote_that_lacks_a_clear_winner() {
        let poll = poll(&[[("1", 0.9); 4], [("2", 0.75); 4]].concat());
        assert_eq!(poll.objection(), Some(Abstention::NoWinner));
        assert_eq!(poll.still_needed(Leads { safe: 0.5, ..LEADS }, 3), 1);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn samples_that_run_side_by_side_are_all_needed(
            ballots in prop::collection::vec((prop::sample::select(&["1", "2", "3"][..]), 0.01..0.99), 7),
        ) {
            let needed = |taken: usize| {
                poll(&ballots[..taken]).still_needed(LEADS, 7 - taken as u32) as usize
            };
            let mut taken = 0;
            while let wave @ 1.. = needed(taken) {
                prop_assert!((taken..taken + wave).all(|sooner| needed(sooner) > 0));
                taken += wave;
            }
        }
    }
}
