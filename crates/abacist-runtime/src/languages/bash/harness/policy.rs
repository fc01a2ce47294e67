//! The lists behind the static check.

/// These take an unquoted word as data, and never as an option that does harm.
pub const BUILTINS: &str = ": [ break continue declare echo exit export false getopts let local \
    mapfile printf read readarray readonly return set shift shopt test true type unset wait";

/// Computation and files, and nothing that reaches outside.
pub const COMMANDS: &str = "awk b2sum base32 base64 basename basenc bc cat cd chmod cksum cmp comm \
    cp csplit cut date dc dd diff dirname du egrep expand expr factor fgrep find fmt fold gawk grep \
    gunzip gzip head join jq ln ls md5sum mkdir mktemp mv nl nproc numfmt od paste popd pr pushd pwd \
    readlink realpath rev rm rmdir sed seq sha1sum sha224sum sha256sum sha384sum sha512sum shuf \
    sleep sort split stat tac tail tar tee touch tr truncate tsort unexpand uniq wc yes zcat zgrep";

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
