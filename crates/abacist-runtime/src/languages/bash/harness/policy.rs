//! The lists behind the static check.

/// These take an unquoted word as data, and never as an option that does harm.
pub const BUILTINS: &str = ": [ break continue declare echo exit export false getopts let local \
    mapfile printf read readarray readonly return set shift shopt test true type unset wait";

/// These run the command that follows their own arguments.
pub const WRAPPERS: &str = "builtin command env nice nohup stdbuf time timeout xargs";

/// Their output is a number, which needs no quotes.
pub const COUNTERS: &str = "bc dc expr nproc seq wc";

/// These write to each path that they are given, and those to the last.
pub const WRITERS: &str = "chmod mkdir mv rm rmdir tee touch truncate";
pub const COPIERS: &str = "cp ln";

/// The rule that a command outside the lists breaks.
pub fn rule_for(command: &str) -> &'static str {
    match command {
        "eval" | "source" | "." | "trap" | "alias" => "eval",
        "bash" | "sh" | "dash" | "exec" | "coproc" => "subprocess",
        "curl" | "wget" | "nc" | "ssh" | "scp" | "ping" | "rsync" => "network",
        _ => "command",
    }
}
