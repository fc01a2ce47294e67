//! Where a reading keeps its passing files, and how it learns that nobody waits for it.

use abacist_types::{ErrorKind::Interrupted, Result};
use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

/// Stops a reading at its next row. A small file can expand to minutes of work.
#[derive(Clone, Default)]
pub struct Halt(Arc<AtomicBool>);

pub struct HaltOnDrop(Halt);

impl Halt {
    pub fn on_drop(&self) -> HaltOnDrop {
        HaltOnDrop(self.clone())
    }

    pub(crate) fn check(&self) -> Result<()> {
        if self.0.load(Relaxed) { Err(Interrupted.error("interrupted")) } else { Ok(()) }
    }
}

impl Drop for HaltOnDrop {
    fn drop(&mut self) {
        self.0.0.store(true, Relaxed);
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Work<'a> {
    pub folder: &'a Path,
    pub halt: &'a Halt,
}
