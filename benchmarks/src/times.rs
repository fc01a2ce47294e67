use crate::Result;
use futures::{StreamExt, TryStreamExt, stream};
use std::{fmt, time::Instant};

pub const CALLERS: usize = 4;

/// Milliseconds, sorted.
pub struct Times(Vec<f64>);

impl Times {
    pub fn new(mut millis: Vec<f64>) -> Self {
        millis.sort_by(f64::total_cmp);
        Self(millis)
    }

    fn at(&self, percent: usize) -> f64 {
        let rank = (self.0.len() * percent).div_ceil(100);
        rank.checked_sub(1).map_or(f64::NAN, |index| self.0[index])
    }

    pub fn median(&self) -> f64 {
        self.at(50)
    }
}

impl fmt::Display for Times {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "p50 {:.3} ms, p99 {:.3} ms, of {}", self.at(50), self.at(99), self.0.len())
    }
}

pub async fn timed<T>(work: impl Future<Output = T>) -> (f64, T) {
    let started = Instant::now();
    let done = work.await;
    (started.elapsed().as_secs_f64() * 1000.0, done)
}

/// Programs run flat out: the time of each, and of all.
#[derive(Default)]
pub struct Flat {
    pub millis: Vec<f64>,
    in_all: f64,
}

impl Flat {
    pub async fn run(
        &mut self,
        runs: impl Iterator<Item: Future<Output = Result<f64>>>,
    ) -> Result<()> {
        let (took, each) =
            timed(stream::iter(runs).buffer_unordered(CALLERS).try_collect::<Vec<_>>()).await;
        self.millis.extend(each?);
        self.in_all += took;
        Ok(())
    }

    pub fn rate(&self) -> f64 {
        self.millis.len() as f64 / self.in_all * 1000.0
    }
}
