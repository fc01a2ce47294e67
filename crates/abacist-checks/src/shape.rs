//! What a question's wording says about the form of its answer. The vote uses this to compare tables,
//! and to choose among values that agree.

use abacist_types::{RowMatch, RowSet, Value, ValueType, pattern};

/// The form of answer that a question asks for. The default asks for none in particular.
#[derive(Clone, Copy, Debug, Default)]
pub struct AskedShape {
    columns: AskedColumns,
    /// Whether it asks for rows in an order.
    is_ordered: bool,
}

#[derive(Clone, Copy, Debug, Default)]
enum AskedColumns {
    #[default]
    Unsaid,
    Name,
    Number,
    Several,
}

impl AskedShape {
    pub fn of(question: &str) -> Self {
        let says = |words: &str| pattern(words).is_match(question);
        let columns = if says(r"(?i)\b(?:and|along with|with (?:its|their|his|her)|each|per) \w") {
            AskedColumns::Several
        } else if says(r"(?i)^\s*(?:which|who)\b") {
            AskedColumns::Name
        } else if says(r"(?i)^\s*how (?:many|much)\b") {
            AskedColumns::Number
        } else {
            AskedColumns::Unsaid
        };
        let is_ordered = says(
            r"(?i)\b(?:sort(?:ed)?|order(?:ed)? by|in (?:\w+ )?order|(?:a|de)scending|alphabetically|\w+st to \w+st)\b",
        );
        Self { columns, is_ordered }
    }

    /// Whether two samples have found the same. Two programs seldom name or order their columns alike,
    /// or give rows in one order where none is asked for, and one may add a column, such as the total
    /// by which it has sorted.
    pub(crate) fn agree(self, one: &Value, other: &Value) -> bool {
        if one.is_same_as(other) {
            return true;
        }
        if ![one, other].iter().any(|value| value.value_type() == ValueType::Table) {
            return false;
        }
        let rule = RowMatch { is_ordered: self.is_ordered, tolerance: 1e-9 };
        let (one, other) = (RowSet::of(one), RowSet::of(other));
        one.holds(&other, rule) || other.holds(&one, rule)
    }

    /// How well `value` suits the question, beside values that agree with it. More is better.
    pub(crate) fn fit(self, value: &Value) -> usize {
        use ValueType::{Decimal, Integer, Number, Text};
        let rows = RowSet::of(value);
        match (self.columns, value.value_type()) {
            // A column too many does less harm than one too few.
            (columns, _) if rows.height() > 1 || matches!(columns, AskedColumns::Several) => {
                rows.width()
            }
            (AskedColumns::Name, Text) | (AskedColumns::Number, Integer | Number | Decimal) => 2,
            // A single value of the other kind is not what was asked for.
            (AskedColumns::Name | AskedColumns::Number, _) => usize::from(rows.width() > 1),
            _ => 0,
        }
    }
}
