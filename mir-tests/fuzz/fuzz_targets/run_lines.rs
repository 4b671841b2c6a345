//! Fuzzes the parser of RUN lines and their conditions. No command is executed.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(script) = runner::lit::Script::parse(text) {
        assert!(script.runs.iter().all(|run| !run.pipelines.is_empty()));
    }
});
