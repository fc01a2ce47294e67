//! The check allows these, and the host knows their complaints.

/// Computation and files. Left out are what reaches outside, and what would describe the sandbox
/// to a user who asks about their machine, such as `df`, `ps` and `whoami`.
pub const COMMANDS: &str = "awk b2sum base32 base64 basename basenc bc bunzip2 bzcat bzip2 cat \
    cd chmod cksum cmp column comm cp csplit cut date dc dd diff diff3 dir dirname du egrep \
    expand expr factor fgrep file find fmt fold gawk grep gunzip gzip head hexdump iconv install \
    join jq link ln ls md5sum mkdir mktemp mv nl nproc numfmt od paste patch pathchk popd pr \
    pushd pwd readlink realpath rev rm rmdir sdiff sed seq sha1sum sha224sum sha256sum sha384sum \
    sha512sum shasum shuf sleep sort split stat strings sum tac tail tar tee touch tr truncate \
    tsort unexpand uniq unlink unxz unzip wc which xxd xz xzcat yes zcat zgrep zip";
