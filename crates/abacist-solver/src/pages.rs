//! Looks at the pages and the data files whose URLs a question has, so that the model need not guess
//! their selectors, fields and formats.

use crate::question::Question;
use abacist_execution::{
    attached::Attached,
    context::RunContext,
    exec::{Script, exec_over},
};
use abacist_runtime::PAGE_OUTLINE;
use abacist_types::{Language, Policy, Program, Result, shorten};

const MAX_PAGES: usize = 2;
/// With no browser, only a URL that ends so is fetched. To fetch any other could have an effect.
const DATA_FILES: &[&str] = &[".csv", ".json", ".jsonl", ".tsv", ".txt", ".xml", ".yaml"];
const FILE_START: &str = "\
import sys, requests
reply = requests.get(sys.argv[1], stream=True)
reply.raise_for_status()
answer = 'text that starts\\n' + reply.raw.read(500, decode_content=True).decode(errors='replace')";

fn urls_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| c.is_whitespace() || "\"'<>`".contains(c));
    let url = |word| {
        ["https://", "http://"].iter().find_map(|scheme| Some(&word[str::find(word, scheme)?..]))
    };
    words.filter_map(url).map(|url| url.trim_end_matches(['.', ',', ';', ':', '?', '!', ')']))
}

/// Outlines the pages whose URLs are in `question`, in about `room` bytes in all. Each visit is a
/// run of its own, and can change nothing.
pub(crate) async fn outline_pages(
    cx: &RunContext,
    attached: &Attached,
    question: &Question,
    is_private: bool,
    room: usize,
) -> Result<Vec<String>> {
    let has_a_browser = attached.granted.grants.browser;
    let may_fetch = |url: &&str| {
        let is_a_data_file = DATA_FILES.iter().any(|ending| url.ends_with(ending));
        has_a_browser
            || attached.granted.proxy.is_some()
                && is_a_data_file
                && !is_private
                && !question.dry_run
    };
    let urls: Vec<_> = urls_in(&question.text).filter(may_fetch).take(MAX_PAGES).collect();
    let program = if has_a_browser {
        Program::new(Language::JavaScript, PAGE_OUTLINE)
    } else {
        Program::new(Language::Python, FILE_START)
    };
    let mut outlines = Vec::new();
    for url in &urls {
        cx.observer.working(&format!("Looking at {url}"));
        let looking = Attached { granted: attached.granted.for_browsing(), ..Attached::default() };
        let script = Script {
            args: vec![url.to_string(), (!is_private).to_string()],
            policy: Some(Policy::Open),
            ..Script::new(program.clone())
        };
        let run = Box::pin(exec_over(cx, script, &looking)).await?;
        let execution = run.execution()?;
        match (&execution.result, &execution.error) {
            (Some(outline), _) => outlines.push(format!(
                "The page {url} shows:\n{}",
                shorten(outline.text(), room / urls.len())
            )),
            (None, failure) => {
                let why = execution
                    .warnings
                    .first()
                    .cloned()
                    .or(failure.as_ref().map(|failure| shorten(&failure.message, 200)));
                cx.observer.notice(format!(
                    "The model gets no outline of {url}: {}",
                    why.unwrap_or_default()
                ));
            }
        }
    }
    Ok(outlines)
}

#[cfg(test)]
mod tests {
    #[test]
    fn urls_are_found_without_the_sentence_around_them() {
        let found: Vec<_> =
            super::urls_in("Is (https://a.test/x?id=1) cheaper than <http://b.test>?").collect();
        assert_eq!(found, ["https://a.test/x?id=1", "http://b.test"]);
    }
}
