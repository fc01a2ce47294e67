#![no_main]

#[path = "../../crates/abacist-types/tests/all/untrusted.rs"]
mod untrusted;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    untrusted::check(bytes);
});
