//! Python writes `NaN` and `Infinity`, which are not JSON.

use crate::work::Work;
use abacist_types::{
    Context,
    ErrorKind::{Storage, Usage},
    Result,
};
use regex_lite::{Captures, Regex};
use std::{
    fs::File,
    io::{BufRead, BufReader, BufWriter, Write},
    path::{Path, PathBuf},
    sync::LazyLock,
};

/// A number that is too large for a float, and so stands for infinity.
pub(super) const INFINITY: &str = "1e999";

/// A copy of the file with null for `NaN`, and [`INFINITY`]. `None` if it has neither.
pub(super) fn as_json(path: &Path, work: Work) -> Result<Option<PathBuf>> {
    // A string is matched too, so that these words inside one are passed over.
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:[^"\\]|\\.)*"|NaN|Infinity"#).expect("the pattern is valid")
    });
    let replacement = |found: &Captures| match &found[0] {
        "NaN" => "null".into(),
        "Infinity" => INFINITY.into(),
        string => string.to_owned(),
    };
    let (copy, failing) = (work.folder.join("json"), "cannot write to the cache");
    let mut writer = BufWriter::new(File::create(&copy).context(Storage, failing)?);
    let mut has_changed = false;
    for line in BufReader::new(File::open(path).context(Usage, "cannot read it")?).lines() {
        work.halt.check()?;
        let mut line = line.context(Usage, "cannot read it")?;
        if line.contains("NaN") || line.contains("Infinity") {
            let changed = WORD.replace_all(&line, replacement).into_owned();
            has_changed |= changed != line;
            line = changed;
        }
        writeln!(writer, "{line}").context(Storage, failing)?;
    }
    writer.flush().context(Storage, failing)?;
    Ok(has_changed.then_some(copy))
}
