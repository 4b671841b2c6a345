//! Fuzzes the MIR parser and verifier and, on valid functions, the printer, the interpreter and every pass.

#![no_main]

use std::ops::Range;

use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use mir::equivalence::{Inputs, Program, RunOptions};
use mir::syntax::{TargetOptions, parse_functions};
use mir::verify::verify_function;
use passes::{Context, Pipeline, Registry};

fuzz_target!(|text: &str| {
    // The seeds are tests, which specify their CPU on a RUN line.
    let cpu = text.split_once("-mcpu=").and_then(|(_, rest)| rest.split_ascii_whitespace().next());
    let target = TargetOptions::new(cpu.unwrap_or("gfx1030"), "");
    let registry = Registry::builtin();
    for func in parse_functions(text, &target).into_iter().flatten().filter(|func| verify_function(func).is_empty()) {
        func.to_string();
        Program::new(&func).execute_function(&Inputs::from_seed(0), &RunOptions { fuel: 100, ..Default::default() });
        for name in registry.iter_names() {
            let pipeline = Pipeline::parse_passes(name, &registry).expect("the name comes from the registry");
            let mut changed = func.clone();
            if pipeline.run_passes(&mut changed, &mut Context::default(), &mut ()).is_ok()
                && changed.revision() != func.revision()
            {
                verify_function(&changed);
                changed.to_string();
            }
        }
    }
});

// Few byte-level mutations still parse, so most mutations are of tokens and lines.
fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut rng = fastrand::Rng::with_seed(seed.into());
    let mutated =
        str::from_utf8(&data[..size]).ok().filter(|_| rng.u8(..4) > 0).and_then(|text| mutate_body(text, &mut rng));
    match mutated.filter(|text| text.len() <= max_size) {
        Some(text) => {
            data[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        None => fuzzer_mutate(data, size, max_size),
    }
});

/// The operands that are substituted for a token.
const REPLACEMENT_OPERANDS: [&str; 20] = [
    "0",
    "1",
    "-1",
    "31",
    "32",
    "64",
    "65535",
    "2147483648",
    "-9223372036854775808",
    "$noreg",
    "$exec",
    "$vcc",
    "$scc",
    "$m0",
    "$sgpr0",
    "$vgpr0",
    "%0.sub1",
    "undef %0",
    "undef %999:vgpr_32",
    "undef %998:sreg_64",
];

/// Deletes or duplicates a line of the function body in `text`, or replaces a token.
fn mutate_body(text: &str, rng: &mut fastrand::Rng) -> Option<String> {
    let get_range = |substring: &str| -> Range<usize> {
        let start = substring.as_ptr().addr() - text.as_ptr().addr();
        start..start + substring.len()
    };
    let body = &text[text.find("body:")?..];
    let lines: Vec<_> = body.split_inclusive('\n').skip(1).collect();
    let tokens: Vec<_> =
        body.split([' ', ',', ':', '(', ')', '\n']).skip(1).filter(|token| !token.is_empty()).collect();
    let (line, token) = (*rng.choice(&lines)?, *rng.choice(&tokens)?);
    let classify_token =
        |token: &str| token.bytes().next().map(|first| if first.is_ascii_digit() { b'0' } else { first });
    let (old, new) = match rng.u8(..8) {
        0 => (line, String::new()),
        1 => (line, [rng.choice(&lines)?, line].concat()),
        2 | 3 => (token, rng.choice(REPLACEMENT_OPERANDS)?.to_owned()),
        _ => {
            let similar_tokens: Vec<_> =
                tokens.iter().filter(|other| classify_token(other) == classify_token(token)).collect();
            (token, rng.choice(similar_tokens)?.to_string())
        }
    };
    let mut text = text.to_owned();
    text.replace_range(get_range(old), &new);
    Some(text)
}
