//! The files that a folder or a pattern stands for.

use crate::cache::DataCache;
use abacist_formats::limits::{LARGEST_FILE, MOST_FILES};
use abacist_types::{Context, ErrorKind::Usage, MemberFile, Result, content_hash, size_text};
use glob::{MatchOptions, Pattern};
use std::{
    fs,
    path::{Path, PathBuf},
};
use walkdir::WalkDir;

const WILDCARDS: [char; 3] = ['*', '?', '['];

/// Files that are read together, so that those of one shape become one table.
#[derive(Clone, Debug)]
pub struct FileSet {
    /// The folder or the pattern, as it is shown.
    pub origin: String,
    /// What its table is named after.
    pub stem: String,
    /// In the order of their names.
    pub members: Vec<Member>,
    /// The names of what it has beside data, such as hidden files.
    pub skipped: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Member {
    /// Its path within the folder, which is the value in the table's column `file`.
    pub name: String,
    /// Its whole path, as it is shown.
    pub origin: String,
    pub path: PathBuf,
}

/// Whether this is a name that a system or an editor leaves in a folder.
fn is_clutter(name: &str) -> bool {
    name.starts_with('.')
        || name.starts_with("~$")
        || ["thumbs.db", "desktop.ini", "__macosx"].contains(&&*name.to_lowercase())
}

impl FileSet {
    /// The files of `place`, if it is a folder or a pattern. A file's own name is never a pattern.
    pub fn find(place: &Path) -> Result<Option<Self>> {
        let origin = place.display().to_string();
        let set = if place.is_dir() {
            let whole =
                place.canonicalize().context(Usage, format_args!("cannot read {origin}"))?;
            let stem = whole.file_name().unwrap_or_default().display().to_string();
            Self::walk(origin, stem, place, None)?
        } else if origin.contains(WILDCARDS) && !place.exists() {
            Self::of_pattern(origin)?
        } else {
            return Ok(None);
        };
        set.check().map(|()| Some(set))
    }

    /// Files that were given one by one. Their table is named after `origin`.
    pub fn of_members(origin: &str, mut members: Vec<Member>) -> Result<Self> {
        let is_skipped = |member: &mut Member| member.name.split('/').any(is_clutter);
        let skipped = members.extract_if(.., is_skipped).map(|member| member.name).collect();
        members.sort_by(|one, other| one.name.cmp(&other.name));
        let set = Self { origin: origin.into(), stem: origin.into(), members, skipped };
        set.check().map(|()| set)
    }

    fn of_pattern(origin: String) -> Result<Self> {
        let literal = &origin[..origin.find(WILDCARDS).unwrap_or(0)];
        let (folder, within) = origin.split_at(literal.rfind('/').map_or(0, |slash| slash + 1));
        let pattern =
            Pattern::new(within).context(Usage, format_args!("{origin} is no pattern"))?;
        let no_match = || Usage.error(format!("no file matches {origin}"));
        let root = Path::new(if folder.is_empty() { "." } else { folder });
        let whole = root.canonicalize().map_err(|_| no_match())?;
        let mut set = Self::walk(origin.clone(), String::new(), root, Some(&pattern))?;
        if set.members.is_empty() {
            return Err(no_match());
        }
        // The pattern's own words come first, since they stay the same when a file is added.
        let last = within.rsplit('/').next().unwrap_or(within);
        let written = last.split(|c| c == '.' || WILDCARDS.contains(&c)).next();
        let stems = [
            written.unwrap_or_default().to_owned(),
            common_stem(set.members.iter().map(|member| &*member.name)),
            whole.file_name().unwrap_or_default().display().to_string(),
        ];
        set.stem = stems.into_iter().find(|stem| has_letters(stem)).unwrap_or_default();
        Ok(set)
    }

    /// Lists the files below `root`, or those of them whose path from there matches `pattern`.
    fn walk(origin: String, stem: String, root: &Path, pattern: Option<&Pattern>) -> Result<Self> {
        let depth = match pattern.map(Pattern::as_str) {
            Some(text) if !text.contains("**") => text.split('/').count(),
            _ => usize::MAX,
        };
        // An export that is named `SALES-03.CSV` belongs to `sales-*.csv`.
        let options = MatchOptions {
            case_sensitive: false,
            require_literal_separator: true,
            require_literal_leading_dot: false,
        };
        let mut set = Self { origin, stem, members: Vec::new(), skipped: Vec::new() };
        let walk = WalkDir::new(root).min_depth(1).max_depth(depth).follow_links(true);
        let mut entries = walk.sort_by_file_name().into_iter();
        while let Some(entry) = entries.next() {
            let path = match &entry {
                Ok(entry) => entry.path(),
                Err(error) => error.path().unwrap_or(root),
            };
            let name = path.strip_prefix(root).unwrap_or(path).display().to_string();
            let is_wanted = pattern.is_none_or(|pattern| pattern.matches_with(&name, options));
            let is_clutter = name.split('/').any(is_clutter);
            let is_a_lone_link = path.is_symlink() && !path.exists();
            let entry = match entry {
                Err(_) if is_a_lone_link && (is_clutter || !is_wanted) => continue,
                entry => entry.context(Usage, format_args!("cannot read {}", set.origin))?,
            };
            if entry.file_type().is_dir() && is_clutter {
                entries.skip_current_dir();
            } else if entry.file_type().is_dir() {
                continue;
            }
            if is_wanted && (is_clutter || !entry.file_type().is_file()) {
                set.skipped.push(name);
            } else if is_wanted {
                let path = entry.into_path();
                let origin = path.strip_prefix("./").unwrap_or(&path).display().to_string();
                set.members.push(Member { name, origin, path });
            }
            if set.members.len() > MOST_FILES {
                break;
            }
        }
        Ok(set)
    }

    fn check(&self) -> Result<()> {
        let size = |member: &Member| fs::metadata(&member.path).map_or(0, |file| file.len());
        let problem = if self.members.is_empty() && self.skipped.is_empty() {
            "the folder is empty".into()
        } else if self.members.is_empty() {
            format!("the folder is empty, but for {}", self.skipped.join(", "))
        } else if self.members.len() > MOST_FILES {
            format!("it has too many files: the limit is {MOST_FILES}")
        } else if self.members.iter().map(size).sum::<u64>() > LARGEST_FILE {
            format!("its files are too large: the limit is {} in all", size_text(LARGEST_FILE))
        } else {
            return Ok(());
        };
        Err(Usage.error(format!("{}: {problem}", self.origin)))
    }

    /// The SHA-256 of the set, which is that of what `sha256sum` prints for its files, and theirs.
    pub fn hashes(&self, cache: &DataCache) -> Result<(String, Vec<MemberFile>)> {
        let (mut listing, mut files) = (String::new(), Vec::new());
        for Member { name, origin, path } in &self.members {
            let sha256 = cache.hash_of(path).map_err(|error| in_file(error, origin))?;
            listing += &format!("{sha256}  {name}\n");
            files.push(MemberFile { name: name.clone(), sha256 });
        }
        Ok((content_hash(listing), files))
    }
}

/// Starts the error's message with the name of its file.
pub(crate) fn in_file(mut error: abacist_types::Error, origin: &str) -> abacist_types::Error {
    let names_a_location =
        ["row ", "column ", "sheet "].iter().any(|start| error.message.starts_with(start));
    error.message =
        format!("{origin}{} {}", if names_a_location { "," } else { ":" }, error.message);
    error
}

/// A file's name without any `.gz`, and its extension in lower case.
pub(crate) fn name_and_extension(origin: &str) -> (&Path, String) {
    let is_a_name = |name: &&str| !name.trim_matches('.').is_empty();
    let name = origin.rsplit('/').find(is_a_name).unwrap_or("data");
    let name = Path::new(name.strip_suffix(".gz").filter(is_a_name).unwrap_or(name));
    (name, name.extension().unwrap_or_default().to_string_lossy().to_lowercase())
}

/// The words that all of these files' names have, in order, such as `sales` for `2026-01 sales.csv`
/// and `2026-02 sales.csv`.
pub(crate) fn common_stem<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut each = names.into_iter().map(words_of);
    let mut common = each.next().unwrap_or_default();
    each.for_each(|words| common.retain(|word| words.contains(word)));
    common.join(" ")
}

/// What the names of one series of exports share: their words, but for numbers and months.
pub(crate) fn series_of(name: &str) -> String {
    const MONTHS: &str = "january february march april may june july august september october \
        november december januar februar märz mai juni juli oktober dezember";
    let is_a_month =
        |word: &str| word.len() >= 3 && MONTHS.split(' ').any(|own| own.starts_with(word));
    let mut words = words_of(name);
    words.retain(|word| !is_a_month(word));
    words.join(" ")
}

fn words_of(name: &str) -> Vec<String> {
    let stem = name_and_extension(name).0.file_stem().unwrap_or_default().to_string_lossy();
    let words = stem.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
    words.map(str::to_lowercase).collect()
}

fn has_letters(text: &str) -> bool {
    text.contains(char::is_alphabetic)
}
