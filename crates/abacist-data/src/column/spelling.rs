//! Notices where two spellings, such as `1.10` and `1.1`, would become one number.

use crate::cell::number::Amount;
use std::collections::HashMap;

/// Past this many distinct fractions, a column is one of measurements, and not of codes.
const MOST_REMEMBERED: usize = 100_000;

/// How many decimals a column's fractions are written with. It is cheap enough for every cell.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Widths {
    first: Option<usize>,
    differ: bool,
    has_trailing_zeros: bool,
}

impl Widths {
    /// Returns how many decimals `text` is written with, if its fraction is more than zeros.
    #[inline]
    pub fn add(&mut self, text: &str, amount: Amount) -> Option<usize> {
        let Amount::Exact { scale: scale @ 1.., .. } = amount else { return None };
        let zeros = text.bytes().rev().take_while(|&byte| byte == b'0').count();
        let width = scale as usize + zeros;
        self.has_trailing_zeros |= zeros > 0;
        self.differ |= *self.first.get_or_insert(width) != width;
        Some(width)
    }

    /// Unless this holds, no two spellings can be of one number.
    pub fn allow_a_clash(self) -> bool {
        self.differ && self.has_trailing_zeros
    }
}

#[derive(Default)]
pub(super) struct Spellings {
    pub widths: Widths,
    /// Each fraction's first spelling, and the decimals in that.
    seen: HashMap<(i128, u32), (usize, String), foldhash::fast::RandomState>,
    /// The first two spellings of one number.
    pub clash: Option<[String; 2]>,
}

impl Spellings {
    pub fn add(&mut self, text: &str, amount: Amount) {
        let (Some(width), Some(number)) = (self.widths.add(text, amount), amount.parts()) else {
            return;
        };
        if self.clash.is_none() && self.seen.len() < MOST_REMEMBERED {
            let (first_width, first) =
                self.seen.entry(number).or_insert_with(|| (width, text.into()));
            if *first_width != width {
                self.clash = Some([first.clone(), text.into()]);
            }
        }
    }
}
