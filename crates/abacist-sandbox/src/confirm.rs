//! Checks, in the host's `/proc`, that a sandbox is as locked down as it says.

use std::{
    fs, io,
    os::fd::{AsRawFd, OwnedFd},
    path::PathBuf,
};

const NAMESPACES: [&str; 6] = ["user", "mnt", "pid", "net", "ipc", "uts"];

/// What the kernel says of one process.
#[derive(Clone)]
pub(crate) struct Standing {
    namespaces: Vec<PathBuf>,
    status: String,
}

impl Standing {
    pub fn of_pidfd(pidfd: &OwnedFd) -> io::Result<Self> {
        let info = fs::read_to_string(format!("/proc/self/fdinfo/{}", pidfd.as_raw_fd()))?;
        Self::of(field(&info, "Pid").unwrap_or_default())
    }

    pub fn of(process: &str) -> io::Result<Self> {
        let namespace = |kind| fs::read_link(format!("/proc/{process}/ns/{kind}"));
        Ok(Self {
            namespaces: NAMESPACES.into_iter().map(namespace).collect::<io::Result<_>>()?,
            status: fs::read_to_string(format!("/proc/{process}/status"))?,
        })
    }

    fn filters(&self) -> u32 {
        field(&self.status, "Seccomp_filters").and_then(|count| count.parse().ok()).unwrap_or(0)
    }

    /// The ways in which this process is no more confined than `outer`.
    pub fn gaps(&self, outer: &Self) -> Vec<String> {
        let mut gaps: Vec<_> =
            (NAMESPACES.iter().zip(self.namespaces.iter().zip(&outer.namespaces)))
                .filter(|(_, (own, outer))| own == outer)
                .map(|(kind, _)| format!("it has no {kind} namespace of its own"))
                .collect();
        let is_empty = |set| field(&self.status, set) == Some("0000000000000000");
        for (holds, gap) in [
            (is_empty("CapPrm") && is_empty("CapEff"), "it has capabilities"),
            (field(&self.status, "NoNewPrivs") == Some("1"), "it can gain privileges"),
            (self.filters() > outer.filters(), "it has no seccomp filter of its own"),
        ] {
            if !holds {
                gaps.push(gap.into());
            }
        }
        gaps
    }
}

/// The value of a `Name: value` line.
pub(crate) fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_that_is_not_locked_down_is_found_out() {
        let own = Standing::of("self").unwrap();
        let gaps = own.gaps(&own);
        assert!(gaps.contains(&"it has no net namespace of its own".into()), "{gaps:?}");
        assert!(gaps.contains(&"it has no seccomp filter of its own".into()), "{gaps:?}");
    }
}
