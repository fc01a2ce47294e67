//! Mends a Bash script that would run, and give a wrong value.

use super::Fixed;
use abacist_types::{Language, Program, pattern};

/// Given several files, `wc` adds a line with their total, so a sum of its lines is twice too large.
pub(super) fn count_each_file_once(program: &Program) -> Option<Fixed> {
    let summed = r"( *\| *awk '\{ *\w+ *\+= *\$1\b)";
    let by_find = pattern(&format!(r"(-exec wc -[clmw] \{{\}}) \+{summed}"));
    let by_xargs = pattern(&format!(r"(xargs(?: -[0r]+)*) (wc -[clmw]){summed}"));
    let source = by_find.replace_all(&program.source, r"$1 \;$2");
    let source = by_xargs.replace_all(&source, "$1 -n 1 $2$3");
    if source == program.source {
        return None;
    }
    let change = "wc gets one file at a time, so that its total is not added in";
    Some((Program::new(Language::Bash, source), vec![change.into()]))
}
