//! Shows work under way on standard error: notices, progress bars, and the model's writing.

use crate::output::{say, say_part};
use abacist_types::{Event, Job, Observer, Step};
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use std::{
    io::{self, IsTerminal},
    sync::{Mutex, PoisonError},
    time::Duration,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Notices,
    /// The question, each program, and why an attempt failed.
    Workings,
}

pub fn observer(detail: Detail) -> Observer {
    let is_terminal = io::stderr().is_terminal();
    let screen =
        Mutex::new(Screen { detail, is_terminal, task: None, is_mid_line: false, setback: None });
    Observer::new(move |event| screen.lock().unwrap_or_else(PoisonError::into_inner).show(event))
}

struct Screen {
    detail: Detail,
    is_terminal: bool,
    task: Option<(String, ProgressBar)>,
    is_mid_line: bool,
    /// Held back until another attempt follows, since the last one is the command's error.
    setback: Option<String>,
}

impl Screen {
    fn show(&mut self, event: Event) {
        let shows_workings = self.detail == Detail::Workings;
        match event {
            Event::Notice(text) => self.line(text),
            Event::Progress { task, bytes } => self.progress(task, bytes),
            Event::ProgressEnded => self.end_task(),
            Event::ReplyText(text) if shows_workings && self.is_terminal && !text.is_empty() => {
                self.end_task();
                say_part(text);
                self.is_mid_line = !text.ends_with('\n');
            }
            Event::Step(step) if shows_workings => self.step(step),
            Event::ReplyText(_) | Event::Step(_) => {}
        }
    }

    fn step(&mut self, step: &Step) {
        match step {
            // As received: the shell may have eaten a `$3`.
            Step::Started { job: Job::Ask { question, .. }, .. } => {
                self.line(&format!("Question: {}", question.trim()))
            }
            Step::Attached { data } => {
                for file in data.files.iter().filter(|file| !file.tables.is_empty()) {
                    let names: Vec<_> = file.tables.iter().map(|table| &*table.name).collect();
                    self.line(&format!(
                        "Table{} from {}: {}",
                        if names.len() == 1 { "" } else { "s" },
                        file.origin,
                        names.join(", ")
                    ));
                }
            }
            Step::Chose { language, reason } => {
                self.line(&format!("Language: {language}, since {reason}"))
            }
            Step::Prompted { attempt, .. } => {
                if let Some(setback) = self.setback.take() {
                    self.line(&format!("Attempt {} failed: {setback}", attempt - 1));
                }
                if self.is_terminal {
                    self.progress("The model is reading", None);
                }
            }
            Step::Extracted { program, rule } if !self.is_terminal || rule == "reused" => {
                self.line(&program.source)
            }
            Step::Rejected { setback } => self.setback = Some(setback.to_string()),
            _ => self.line(""),
        }
    }

    fn line(&mut self, text: &str) {
        self.end_task();
        if std::mem::take(&mut self.is_mid_line) {
            say_part("\n");
        }
        say(text);
    }

    fn progress(&mut self, task: &str, bytes: Option<(u64, u64)>) {
        if self.task.as_ref().is_none_or(|(current, _)| current != task) {
            self.end_task();
            self.task = Some((task.into(), self.start_task(task, bytes)));
        }
        if let (Some((_, bar)), Some((done, _))) = (&self.task, bytes) {
            bar.set_position(done);
        }
    }

    fn start_task(&self, task: &str, bytes: Option<(u64, u64)>) -> ProgressBar {
        if !self.is_terminal {
            say(&bytes.map_or(task.into(), |(_, total)| format!("{task} ({})", HumanBytes(total))));
            return ProgressBar::hidden();
        }
        let (bar, layout) = match bytes {
            Some((_, total)) => {
                (ProgressBar::new(total), "{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left")
            }
            None => (ProgressBar::new_spinner(), "{spinner} {msg} ({elapsed})"),
        };
        let style = ProgressStyle::with_template(layout).unwrap_or_else(|_| bar.style());
        let bar = bar.with_style(style).with_message(task.to_owned());
        bar.enable_steady_tick(Duration::from_millis(200));
        bar
    }

    fn end_task(&mut self) {
        if let Some((_, bar)) = self.task.take() {
            bar.finish_and_clear();
        }
    }
}
