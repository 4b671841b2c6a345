//! Fuzzes the CHECK parser and matcher. The first byte selects the options; the rest is both check file and input.

#![no_main]

use runner::filecheck::{Checks, Options};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&flags, input)) = data.split_first() else { return };
    let has_flag = |bit: u8| flags >> bit & 1 != 0;
    let options = Options {
        enable_var_scope: has_flag(0),
        match_full_lines: has_flag(1),
        match_full_bodies: has_flag(2),
        strict_whitespace: has_flag(3),
        ignore_case: has_flag(4),
        allow_deprecated_dag_overlap: has_flag(6),
        ..Options::default()
    };
    if let Ok(checks) = Checks::parse(&String::from_utf8_lossy(input), &options) {
        checks.run(input);
    }
});
