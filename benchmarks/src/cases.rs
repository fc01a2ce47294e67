//! Programs whose values are known.

use crate::Result;

pub struct Case {
    /// It sets `answer`.
    pub source: String,
    pub expected: f64,
}

impl Case {
    pub fn is_right(&self, text: &str) -> bool {
        let found = text.trim().parse::<f64>();
        found.is_ok_and(|found| (found - self.expected).abs() <= 1e-9 * self.expected.abs())
    }

    pub fn check(&self, text: Option<&str>) -> Result<()> {
        if text.is_some_and(|text| self.is_right(text)) {
            return Ok(());
        }
        Err(format!("expected {}, got {text:?}, from:\n{}", self.expected, self.source).into())
    }

    /// For a peer that returns only what was printed.
    pub fn printing(&self) -> String {
        format!("{}\nprint(answer)", self.source)
    }

    /// A small group-by, with other data for each number, in one of three styles.
    pub fn group_by(number: u64) -> Self {
        let (rows, groups) = (20 + number % 60, 3 + number % 4);
        let region = |row: u64| (row * 7 + number) % groups;
        let units = |row: u64| (row * row + number) % 97;
        let total = |group| (0..rows).filter(|&row| region(row) == group).map(units).sum::<u64>();
        let regions: Vec<_> = (0..rows).map(|row| format!("region {}", region(row))).collect();
        let column: Vec<_> = (0..rows).map(units).collect();
        let question = [
            "sales.groupby('region')['units'].sum().max()",
            "sales.groupby('region', as_index=False).agg(sold=('units', 'sum')).sold.max()",
            "sales.groupby('region').units.sum().nlargest(1).iloc[0]",
        ][number as usize % 3];
        Self {
            source: format!(
                "import pandas as pd\nsales = pd.DataFrame({{'region': {regions:?}, 'units': {column:?}}})\nanswer = {question}"
            ),
            expected: (0..groups).map(total).max().unwrap_or(0) as f64,
        }
    }
}
