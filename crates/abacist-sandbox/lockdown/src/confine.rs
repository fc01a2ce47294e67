//! The steps by which a new child gives up everything that a program does not need.

use crate::{
    launch::map_own_user,
    plan::{ChildPlan, Confinement, During, SANDBOX_ID, SetupError, SetupStep as Step},
    root::INERT,
    sys,
};
use landlock::{
    ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, RulesetStatus,
    Scope, path_beneath_rules,
};
use rustix::{
    mount::{MountFlags, mount},
    process::{self, DumpableBehavior, Resource, Rlimit},
    thread::{self, CapabilitySet, CapabilitySets},
};
use std::{ffi::CString, fs, io};

/// The newest Landlock that the rules were written for. Older kernels enforce what they know.
const LANDLOCK: ABI = ABI::V6;

pub(crate) fn lock_down(confinement: &Confinement, plan: &ChildPlan) -> Result<(), SetupError> {
    map_own_user("/proc/self", SANDBOX_ID, SANDBOX_ID).during(Step::MapUser)?;
    // When the host runs short of memory, programs go first.
    fs::write("/proc/self/oom_score_adj", "1000").during(Step::Limits)?;
    process::setsid().during(Step::Namespaces)?;
    let proc_flags = INERT | MountFlags::NOEXEC | MountFlags::RDONLY;
    mount("proc", "/proc", "proc", proc_flags, c"subset=pid").during(Step::Proc)?;
    make_scratch(confinement, plan).during(Step::Scratch)?;
    set_limits(plan).during(Step::Limits)?;
    drop_capabilities().during(Step::Capabilities)?;
    // A program shares init's user, and must not get at its descriptors or memory.
    process::set_dumpable_behavior(DumpableBehavior::NotDumpable).during(Step::Capabilities)?;
    match restrict_files(confinement) {
        Ok(RulesetStatus::NotEnforced) => Err(io::Error::other("this kernel does not offer it")),
        result => result.map_err(io::Error::other),
    }
    .during(Step::Landlock)?;
    sys::apply_filter(&confinement.filter).during(Step::Seccomp)
}

fn make_scratch(confinement: &Confinement, plan: &ChildPlan) -> io::Result<()> {
    // To tmpfs, a size of 0 is no limit.
    let options = format!("mode=700,size={},nr_inodes={}", plan.disk_bytes.max(1), plan.files);
    mount("tmpfs", &confinement.scratch, "tmpfs", INERT, CString::new(options)?.as_c_str())?;
    for folder in &confinement.scratch_folders {
        fs::create_dir(confinement.scratch.join(folder))?;
    }
    let first = confinement.scratch_folders.first().map_or("", String::as_str);
    std::env::set_current_dir(confinement.scratch.join(first))
}

fn set_limits(plan: &ChildPlan) -> rustix::io::Result<()> {
    for (resource, wanted) in [
        (Resource::Data, plan.data_bytes),
        // Counted for each user namespace, so siblings do not share it. Init is one of them.
        (Resource::Nproc, plan.processes + 1),
        (Resource::Nofile, plan.descriptors),
        // To the kernel, 1 also means that a core is not piped to the host's crash handler.
        (Resource::Core, 1),
    ] {
        let limit = Some(wanted.min(process::getrlimit(resource).maximum.unwrap_or(u64::MAX)));
        process::setrlimit(resource, Rlimit { current: limit, maximum: limit })?;
    }
    Ok(())
}

pub(crate) fn drop_capabilities() -> rustix::io::Result<()> {
    let none = CapabilitySet::empty();
    thread::set_no_new_privs(true)?;
    thread::set_capabilities(
        None,
        CapabilitySets { effective: none, permitted: none, inheritable: none },
    )
}

fn restrict_files(confinement: &Confinement) -> Result<RulesetStatus, RulesetError> {
    let status = Ruleset::default()
        .handle_access(AccessFs::from_all(LANDLOCK))?
        .scope(Scope::from_all(LANDLOCK))?
        .create()?
        .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(&confinement.readable, AccessFs::from_read(LANDLOCK)))?
        .add_rules(path_beneath_rules(&confinement.writable, AccessFs::from_all(LANDLOCK)))?
        .restrict_self()?;
    Ok(status.ruleset)
}
