//! Keeps the paths and addresses of this machine out of a report.

use abacist_types::{Run, Step};
use std::{cmp::Reverse, path::PathBuf};

/// Each path with what is shown for it, the longest first.
pub(crate) struct HostPaths(Vec<(String, String)>);

/// The name of the file, the folder or the database at `place`.
pub(crate) fn last_part(place: &str) -> &str {
    let place =
        if place.contains("://") { place.split('?').next().unwrap_or(place) } else { place };
    place.rsplit('/').find(|part| !part.is_empty()).unwrap_or(place)
}

impl HostPaths {
    pub fn new(runs: &[&Run], private_folders: &[PathBuf]) -> Self {
        let mut places = Vec::new();
        for step in runs.iter().flat_map(|run| &run.steps) {
            match step {
                Step::Attached { data } => {
                    places.extend(data.files.iter().map(|file| file.origin.clone()));
                    places.extend(data.database.iter().map(|database| database.target.clone()));
                }
                Step::Executed { request, .. } => {
                    let mounts = request.grants.mounts.iter();
                    places.extend(mounts.map(|mount| mount.path.display().to_string()));
                }
                _ => {}
            }
        }
        places.retain(|place| place.contains('/'));

        let mut folders: Vec<_> =
            private_folders.iter().map(|own| own.display().to_string()).collect();
        let absolute = places.iter().filter(|place| place.starts_with('/'));
        folders.extend(
            absolute
                .filter_map(|place| Some(place.trim_end_matches('/').rsplit_once('/')?.0.into())),
        );
        // A folder such as `/tmp` says nothing of the machine, and may well be a value in the data.
        folders.retain(|folder| folder.matches('/').count() > 1);

        let mut all: Vec<_> =
            places.iter().map(|place| (place.clone(), last_part(place).into())).collect();
        for folder in folders {
            all.extend([(format!("{folder}/"), String::new()), (folder, ".".into())]);
        }
        all.sort_by_key(|(path, _)| (Reverse(path.len()), path.clone()));
        all.dedup();
        Self(all)
    }

    pub fn hide_in(&self, text: &str) -> String {
        let mut text = text.to_owned();
        if text.contains('/') {
            for (path, shown) in &self.0 {
                text = text.replace(path, shown);
            }
        }
        text
    }
}
