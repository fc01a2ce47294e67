# shellcheck shell=bash
# The checks that arithmetic.rs refers to. Each is an expression of __abacist_l and __abacist_r. They
# are exported for a function that the script exports.

# It is no expression, so to evaluate it is an error. The host looks for these words.
export __abacist_overflow='@ an integer overflowed 64 bits: use bc'
export __abacist_add='__abacist_s = __abacist_l + __abacist_r,
  ((__abacist_l ^ __abacist_s) & (__abacist_r ^ __abacist_s)) < 0 ? __abacist_overflow : __abacist_s'
export __abacist_subtract='__abacist_s = __abacist_l - __abacist_r,
  ((__abacist_l ^ __abacist_r) & (__abacist_l ^ __abacist_s)) < 0 ? __abacist_overflow : __abacist_s'
export __abacist_multiply='__abacist_s = __abacist_l * __abacist_r,
  __abacist_l && __abacist_s / __abacist_l != __abacist_r ? __abacist_overflow : __abacist_s'
export __abacist_power='__abacist_r < 2 || (__abacist_l > -2 && __abacist_l < 2) ? __abacist_l ** __abacist_r
  : (__abacist_n = __abacist_r, __abacist_r = __abacist_l, __abacist_again)'
export __abacist_again='--__abacist_n ? (__abacist_l = __abacist_multiply, __abacist_again) : __abacist_l'

# Without this flag, awk rounds an integer past 2^53.
awk() { command gawk --bignum "$@"; }
gawk() { command gawk --bignum "$@"; }
