//! Shows work under way on standard error: notices, progress bars, and the model's writing.

use crate::output::{indented, say, say_part};
use abacist_types::{Event, Job, Observer, Step};
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use std::{
    io::{self, IsTerminal},
    sync::{Mutex, PoisonError},
    time::Duration,
};

/// How much of a run's progress is shown.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// Only notices and progress bars.
    Notices,
    /// A flow's plan, and how each step ends. Its steps run side by side, so their workings would mingle.
    Steps,
    /// As `Workings`, for a question that has just been typed.
    Chat,
    /// The question, each program, and why an attempt failed.
    Workings,
}

pub fn observer(detail: Detail) -> Observer {
    let is_terminal = io::stderr().is_terminal();
    let screen = Mutex::new(Screen {
        detail,
        is_terminal,
        task: None,
        is_mid_line: false,
        was_streamed: false,
        attempt_error: None,
    });
    Observer::new(move |event| screen.lock().unwrap_or_else(PoisonError::into_inner).show(event))
}

/// How much a long task has to do in all.
#[derive(Clone, Copy)]
enum Extent {
    Unknown,
    Bytes(u64),
    Steps(u64),
}

/// What is on standard error now, and what is waiting to be shown.
struct Screen {
    detail: Detail,
    is_terminal: bool,
    task: Option<(String, ProgressBar)>,
    is_mid_line: bool,
    /// Whether the last reply was shown as it was written.
    was_streamed: bool,
    /// Why the last attempt failed. It is shown only once another follows, since the final failure
    /// is printed as the command's error.
    attempt_error: Option<String>,
}

impl Screen {
    fn show(&mut self, event: Event) {
        let shows_workings = matches!(self.detail, Detail::Workings | Detail::Chat);
        match event {
            Event::Notice(text) => self.line(text),
            Event::Progress { task, bytes: None } => self.progress(task, 0, Extent::Unknown),
            Event::Progress { task, bytes: Some((done, total)) } => {
                self.progress(task, done, Extent::Bytes(total))
            }
            Event::Counted { task, done, total } => self.progress(task, done, Extent::Steps(total)),
            Event::ProgressEnded => self.end_task(),
            Event::ReplyText(text) if shows_workings && self.is_terminal && !text.is_empty() => {
                self.end_task();
                say_part(text);
                self.was_streamed = true;
                self.is_mid_line = !text.ends_with('\n');
            }
            Event::WritingUnseen if shows_workings && self.is_terminal => {
                self.progress("The model is writing", 0, Extent::Unknown)
            }
            Event::Step(Step::Planned { flow }) if self.detail != Detail::Notices => {
                self.line(&format!("Plan:\n{}", indented(flow)))
            }
            Event::Step(Step::Concluded { name, status, run, .. })
                if self.detail != Detail::Notices =>
            {
                self.line(&format!("Step {name}: {status} (run {run})"))
            }
            Event::Step(Step::Started { .. }) if self.detail == Detail::Chat => {
                self.attempt_error = None
            }
            Event::Step(step) if shows_workings => self.step(step),
            Event::ReplyText(_) | Event::WritingUnseen | Event::Step(_) | Event::Ended(_) => {}
        }
    }

    fn step(&mut self, step: &Step) {
        match step {
            // The question is echoed, since the shell may have expanded a `$3` in it.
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
            Step::Sampled { sample, approach } => {
                self.show_failure("That sample");
                self.line(&format!("Sample {sample}: {approach}"));
            }
            Step::FellBack { stage } => {
                self.show_failure("The last attempt");
                self.line(&format!("No answer yet, so the next fallback is {stage}"));
            }
            Step::Voted { tally } if !tally.candidates.is_empty() => {
                self.show_failure("That sample")
            }
            Step::Prompted { attempt, .. } => {
                self.was_streamed = false;
                self.show_failure(&if *attempt > 1 {
                    format!("Attempt {}", attempt - 1)
                } else {
                    "That program".into()
                });
                if self.is_terminal {
                    self.progress("The model is reading", 0, Extent::Unknown);
                }
            }
            Step::Extracted { program, rule } if !self.was_streamed || rule.contains("working") => {
                self.line(&program.source)
            }
            Step::Fixed { program, changes } => {
                changes.iter().for_each(|change| self.line(&format!("Fixed: {change}")));
                self.line(&program.source)
            }
            Step::Rejected { setback: attempt_error } => {
                self.attempt_error = Some(attempt_error.to_string())
            }
            _ => self.line(""),
        }
    }

    /// Shows the pending failure, if there is one, as that of `what`.
    fn show_failure(&mut self, what: &str) {
        if let Some(attempt_error) = self.attempt_error.take() {
            self.line(&format!("{what} failed: {attempt_error}"));
        }
    }

    fn line(&mut self, text: &str) {
        self.end_task();
        if std::mem::take(&mut self.is_mid_line) {
            say_part("\n");
        }
        say(text);
    }

    fn progress(&mut self, task: &str, done: u64, extent: Extent) {
        if self.task.as_ref().is_none_or(|(current, _)| current != task) {
            self.end_task();
            self.task = Some((task.into(), self.start_task(task, extent)));
        }
        if let Some((_, bar)) = &self.task {
            bar.set_position(done);
        }
    }

    fn start_task(&self, task: &str, extent: Extent) -> ProgressBar {
        if !self.is_terminal {
            match extent {
                Extent::Bytes(total) => say(&format!("{task} ({})", HumanBytes(total))),
                Extent::Unknown | Extent::Steps(_) => say(task),
            }
            return ProgressBar::hidden();
        }
        let (bar, layout) = match extent {
            Extent::Bytes(total) => {
                (ProgressBar::new(total), "{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left")
            }
            Extent::Steps(total) => {
                (ProgressBar::new(total), "{msg} {wide_bar} {percent}% ({elapsed})")
            }
            Extent::Unknown => (ProgressBar::new_spinner(), "{spinner} {msg} ({elapsed})"),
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

/// Counts an eval's questions: with a line for each, and on a terminal a bar below them.
pub struct EvalProgress {
    bar: ProgressBar,
    right: usize,
}

impl EvalProgress {
    pub fn new(total: usize) -> Self {
        let bar = ProgressBar::new(total as u64);
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len}, {msg}{eta} left")
            .unwrap_or_else(|_| bar.style());
        let bar = bar.with_style(style);
        bar.tick();
        Self { bar, right: 0 }
    }

    /// Counts one question. `line` is `None` for one that an earlier eval scored, which must not
    /// affect the estimate of the time left.
    pub fn add(&mut self, is_right: bool, line: Option<String>) {
        self.right += usize::from(is_right);
        self.bar.set_message(format!("{} right, ", self.right));
        self.bar.inc(1);
        let place = format!("[{}/{}]", self.bar.position(), self.bar.length().unwrap_or(0));
        match line {
            Some(line) => self.bar.suspend(|| say(&format!("{place} {line}"))),
            None => self.bar.reset_eta(),
        }
    }
}

impl Drop for EvalProgress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
