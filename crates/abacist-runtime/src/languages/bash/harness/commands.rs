//! The check allows these, and the host knows their complaints.

/// Computation and files, and nothing that reaches outside.
pub const COMMANDS: &str = "awk b2sum base32 base64 basename basenc bc cat cd chmod cksum cmp comm \
    cp csplit cut date dc dd diff dirname du egrep expand expr factor fgrep find fmt fold gawk grep \
    gunzip gzip head join jq ln ls md5sum mkdir mktemp mv nl nproc numfmt od paste popd pr pushd pwd \
    readlink realpath rev rm rmdir sed seq sha1sum sha224sum sha256sum sha384sum sha512sum shuf \
    sleep sort split stat tac tail tar tee touch tr truncate tsort unexpand uniq wc yes zcat zgrep";
