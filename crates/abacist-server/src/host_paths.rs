//! Keeps the host's paths, and its databases' addresses, from a token.
//!
//! The store has them whole, since replay and apply need them. They are replaced as a record or an
//! error leaves. What a program or a client wrote, such as a value, is never changed.
//!
//! A mount or a database is shown by its offered name, and an upload as `files/ID/NAME`. A path in
//! one of abacist's own folders starts at `home`, `cache` or `temporary`, and any other path keeps
//! only its last part. The server's own token, the log and the command line see whole paths.

use crate::api_error::ApiError;
use abacist_engine::{Config, Inputs, Inspection, recorded_target};
use abacist_types::{Change, Error, ExecRequest, Execution, Job, Outcome, Run, Step};
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use std::{
    cmp::Reverse,
    path::{Path, PathBuf},
    sync::Arc,
};
use url::Url;

/// What one token is shown in place of paths. The default shows them as they are.
#[derive(Clone, Default)]
pub(crate) struct HostPaths(Option<Arc<Replacements>>);

/// Each list has pairs of the host's spelling and the name that is shown, the longest first.
struct Replacements {
    /// Mounts, databases, and the folders in which abacist keeps things.
    places: Vec<(String, String)>,
    /// Servers, as `HOST:PORT`.
    addresses: Vec<(String, String)>,
}

impl HostPaths {
    /// The replacements for the token `owner`. `is_offered` says which names it may use: a place
    /// with two names is shown by one of those.
    pub fn hidden(config: &Config, owner: &str, is_offered: impl Fn(&str) -> bool) -> Self {
        let (mut places, mut addresses) = (Vec::new(), Vec::new());
        let mut offered: Vec<_> =
            config.server.mounts.iter().chain(&config.server.databases).collect();
        offered.sort_by_key(|(name, _)| !is_offered(name));
        for (name, target) in offered {
            places.push((recorded_target(target), name.clone()));
            match target.parse::<Url>() {
                Ok(url) => addresses.extend(address_of(&url).map(|own| (own, name.clone()))),
                Err(_) => places.extend(spellings(target.as_ref()).map(|own| (own, name.clone()))),
            }
        }
        for (folder, name) in config.folders.for_token(owner).labelled() {
            places.extend(spellings(&folder).map(|own| (own, name.to_owned())));
        }
        places.retain(|(path, _)| path != "/");
        places.sort_by_key(|(path, _)| Reverse(path.len()));
        Self(Some(Arc::new(Replacements { places, addresses })))
    }

    /// Replaces a text that is one whole path or address. One with no name keeps only its last
    /// part.
    pub fn hide_place(&self, place: &mut String) {
        let Some(names) = &self.0 else { return };
        let known = names.places.iter().find_map(|(path, name)| {
            let rest = place.strip_prefix(path)?;
            if rest.is_empty() || rest.starts_with('/') {
                Some(format!("{name}{rest}"))
            } else {
                None
            }
        });
        if let Some(known) = known {
            *place = known;
        } else if Inputs::is_a_database_url(place) {
            *place = "a database that is no longer offered".into();
        } else if place.starts_with('/') {
            *place = last_part(place).into();
        }
    }

    /// Replaces every path and address in a message that abacist wrote.
    pub fn hide_in(&self, message: &mut String) {
        let Some(names) = &self.0 else { return };
        let (mut shown, mut rest, mut starts_a_word) = (String::new(), message.as_str(), true);
        while let Some(next) = rest.chars().next() {
            let replacement = if starts_a_word { names.replace_at_start(rest) } else { None };
            let (length, text) = replacement.unwrap_or((next.len_utf8(), &rest[..next.len_utf8()]));
            shown += text;
            starts_a_word = replacement.is_none() && !is_in_a_name(next) && next != '/';
            rest = &rest[length..];
        }
        *message = shown;
    }

    pub fn hide_in_all<'a>(&self, messages: impl IntoIterator<Item = &'a mut String>) {
        messages.into_iter().for_each(|message| self.hide_in(message));
    }

    fn hide_in_error(&self, error: &mut Error) {
        self.hide_in_all([&mut error.message].into_iter().chain(&mut error.hint));
    }

    pub fn hide_in_api_error(&self, mut api_error: ApiError) -> ApiError {
        self.hide_in_all(api_error.texts());
        api_error
    }

    pub fn hide_in_changes(&self, changes: &mut [Change]) {
        for change in changes {
            // A link's target follows its path.
            let mut parts: Vec<_> = change.path.split(" -> ").map(String::from).collect();
            self.hide_place(&mut parts[0]);
            self.hide_in_all(&mut parts[1..]);
            change.path = parts.join(" -> ");
        }
    }

    pub fn hide_in_execution(&self, execution: &mut Execution) {
        self.hide_in_changes(&mut execution.changes);
        self.hide_in_all(&mut execution.warnings);
    }

    pub fn hide_in_inspection(&self, inspection: &mut Inspection) {
        if let Some(database) = &mut inspection.database {
            self.hide_place(&mut database.target);
            self.hide_in_all(&mut database.notes);
        }
    }

    fn hide_in_request(&self, request: &mut ExecRequest) {
        for mount in &mut request.grants.mounts {
            let mut path = mount.path.display().to_string();
            self.hide_place(&mut path);
            mount.path = path.into();
        }
    }

    pub fn hide_in_step(&self, step: &mut Step) {
        match step {
            Step::Started { job: Job::Flow { name, .. }, .. } => self.hide_place(name),
            Step::Attached { data } => {
                data.files.iter_mut().for_each(|file| self.hide_place(&mut file.origin));
                data.database.iter_mut().for_each(|database| self.hide_place(&mut database.target));
            }
            Step::Executed { request, execution } => {
                self.hide_in_request(request);
                self.hide_in_execution(execution);
            }
            Step::Writing { request } => self.hide_in_request(request),
            Step::Warned { warning } => self.hide_in(warning),
            Step::Finished { outcome: Outcome::Error(error), .. } => self.hide_in_error(error),
            _ => {}
        }
    }

    /// Hides the paths in every step. The run can then be shown, but not replayed or applied.
    pub fn hide_in_run(&self, run: &mut Run) {
        run.steps.iter_mut().for_each(|step| self.hide_in_step(step));
    }

    /// Hides the paths in a job's stored JSON. Other fields are kept as raw text, so that no number
    /// loses a digit.
    pub fn hide_in_output(&self, output: &mut String) {
        type Fields = indexmap::IndexMap<String, Box<RawValue>>;
        fn edit<T: Serialize + serde::de::DeserializeOwned>(
            fields: &mut Fields,
            name: &str,
            change: impl FnOnce(&mut T),
        ) -> Option<()> {
            let field = fields.get_mut(name)?;
            let mut value = serde_json::from_str(field.get()).ok()?;
            change(&mut value);
            *field = to_raw_value(&value).ok()?;
            Some(())
        }
        let (Some(_), Ok(mut fields)) = (&self.0, serde_json::from_str::<Fields>(output)) else {
            return;
        };
        edit(&mut fields, "changes", |changes: &mut Vec<_>| self.hide_in_changes(changes));
        edit(&mut fields, "warnings", |warnings: &mut Vec<String>| self.hide_in_all(warnings));
        // Only an `ApiError` has a top-level message. Any other `error` is the program's own.
        if edit(&mut fields, "message", |message| self.hide_in(message)).is_some() {
            edit(&mut fields, "error", |error: &mut Fields| {
                for name in ["message", "hint"] {
                    edit(error, name, |text| self.hide_in(text));
                }
            });
        }
        *output = crate::to_json(&fields).unwrap_or_default();
    }
}

impl Replacements {
    /// If `text` starts with a path or an address: its length, and what is shown for it.
    fn replace_at_start<'a>(&'a self, text: &'a str) -> Option<(usize, &'a str)> {
        for (spelling, name) in self.places.iter().chain(&self.addresses) {
            // A full stop after it may end the sentence.
            let rest = text.strip_prefix(spelling).map(|rest| rest.trim_start_matches('.'));
            if rest.is_some_and(|rest| !rest.starts_with(is_in_a_name)) {
                return Some((spelling.len(), name));
            }
        }
        if !text.starts_with('/') {
            return None;
        }
        let word = text.split(|c: char| c.is_whitespace() || "\"'`,:;()".contains(c)).next()?;
        // A path's first folder exists on the host. That of a route, such as `/v1/files`, does not.
        let (top, _) = word[1..].split_once('/')?;
        let is_a_path = !top.is_empty() && Path::new("/").join(top).exists();
        if is_a_path { Some((word.len(), last_part(word))) } else { None }
    }
}

fn is_in_a_name(c: char) -> bool {
    c.is_alphanumeric() || "._-".contains(c)
}

/// A path's last component, with any trailing slash, which marks a folder.
fn last_part(path: &str) -> &str {
    &path[path.trim_end_matches('/').rfind('/').map_or(0, |slash| slash + 1)..]
}

/// The ways in which a message may write a path: as it is given, and with its links resolved.
fn spellings(path: &Path) -> impl Iterator<Item = String> + use<> {
    let given: PathBuf = path.components().collect();
    [given].into_iter().chain(path.canonicalize()).map(|path| path.display().to_string())
}

/// A database URL's `HOST:PORT`, as a connection error writes it.
fn address_of(url: &Url) -> Option<String> {
    let usual_port = if url.scheme().starts_with("postgres") { 5432 } else { 3306 };
    Some(format!("{}:{}", url.host_str()?, url.port().unwrap_or(usual_port)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_loses_its_paths_and_nothing_else() {
        let named = |pairs: &[(&str, &str)]| {
            pairs.iter().map(|&(path, name)| (path.to_owned(), name.to_owned())).collect()
        };
        let places = named(&[("/srv/my reports", "reports"), ("/srv/a.db", "shop")]);
        let names = Replacements { places, addresses: named(&[("db.internal:5432", "stock")]) };
        let paths = HostPaths(Some(Arc::new(names)));
        for (message, shown) in [
            ("cannot copy /srv/my reports/é/a.txt: denied", "cannot copy reports/é/a.txt: denied"),
            ("it changed \"/srv/a.db\", and /srv/a.db.", "it changed \"shop\", and shop."),
            ("PostgreSQL at db.internal:5432: refused", "PostgreSQL at stock: refused"),
            ("cannot read /etc/ssl/own/root.crt: gone", "cannot read root.crt: gone"),
            (
                "upload it to /v1/files, 1/2, https://a.test/etc/x",
                "upload it to /v1/files, 1/2, https://a.test/etc/x",
            ),
        ] {
            let mut message = message.to_owned();
            paths.hide_in(&mut message);
            assert_eq!(message, shown);
        }
    }
}
