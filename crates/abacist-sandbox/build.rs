//! Builds the launcher and the lock-down library, for `src/helpers.rs` to embed.
//!
//! Cargo cannot yet depend on another crate's binaries on stable, so this runs it again.

use std::{
    env,
    error::Error,
    fs,
    hash::{DefaultHasher, Hasher},
    path::PathBuf,
    process::Command,
};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=lockdown");
    println!("cargo::rerun-if-changed=../../Cargo.lock");
    if env::var("CARGO_CFG_TARGET_OS")? != "linux" {
        return Err("abacist's sandbox needs Linux (WSL2 will do)".into());
    }
    let target = env::var("TARGET")?;
    let target_dir = PathBuf::from(env::var("OUT_DIR")?).join("helpers");
    let status = Command::new(env::var("CARGO")?)
        .args(["build", "--manifest-path", "lockdown/Cargo.toml", "--profile", "lockdown"])
        .args(["--features", "preload", "--target", &target, "--target-dir"])
        .arg(&target_dir)
        // The outer build holds the lock on its own folders, and its linter is not a compiler.
        .env("CARGO_BUILD_BUILD_DIR", &target_dir)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .status()?;
    if !status.success() {
        return Err("the sandbox's helpers did not build".into());
    }
    let built = target_dir.join(target).join("lockdown");
    let mut hasher = DefaultHasher::new();
    for file in ["abacist-launcher", "libabacist_lockdown.so"] {
        hasher.write(&fs::read(built.join(file))?);
    }
    println!("cargo::rustc-env=HELPERS_DIR={}", built.display());
    println!("cargo::rustc-env=HELPERS_ID={:016x}", hasher.finish());
    Ok(())
}
