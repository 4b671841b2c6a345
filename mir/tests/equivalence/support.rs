//! Construction and comparison of test functions.

use std::assert_matches;

use mir::Function;
use mir::equivalence::{
    CompareOptions, Comparison, EquivalenceResult, ProofOptions, ProofResult, compare_functions, prove_functions,
};
use mir::syntax::{TargetOptions, parse_functions};
use mir::target::{Opcode, Release};

const ARGUMENTS: &str = "%v:vgpr_32 = COPY $vgpr0\n%w:vgpr_32 = COPY $vgpr1\n%s:sreg_32 = COPY $sgpr0\n";
pub const RETURN: &str = "\n$vgpr0 = COPY %r\nSI_RETURN_TO_EPILOG $vgpr0";

/// Returns the two functions that result from substituting each of `variants` for `@` in `code`. They return `%r`
/// unless `code` contains `S_ENDPGM`.
pub fn parse_variants(cpu: &str, code: &str, variants: [&str; 2]) -> [Function; 2] {
    let epilog = if code.contains("S_ENDPGM") { "" } else { RETURN };
    variants.map(|variant| parse_test_function(cpu, "", &format!("{ARGUMENTS}{}{epilog}", code.replace('@', variant))))
}

pub fn compare_on_cpu(cpu: &str, code: &str, variants: [&str; 2]) -> Comparison {
    let [before, after] = parse_variants(cpu, code, variants);
    compare_functions(&before, &after, &CompareOptions::default())
}

pub fn prove_on_cpu(cpu: &str, code: &str, variants: [&str; 2]) -> ProofResult {
    let [before, after] = parse_variants(cpu, code, variants);
    prove_functions(&before, &after, &ProofOptions::default()).result
}

/// Parses and verifies a function. An instruction without implicit operands gets those of its opcode.
pub fn parse_test_function(cpu: &str, header: &str, body: &str) -> Function {
    let add_implicit_operands = |line: &str| {
        let line = line.trim();
        let opcode = line.split(' ').find_map(Opcode::from_name).filter(|_| !line.contains("implicit"));
        let Some(opcode) = opcode else { return format!("  {line}\n") };
        let desc = opcode.get_desc(Release::default());
        let defs = desc.iter_implicit_defs().map(|reg| format!("implicit-def ${reg}"));
        let implicit: Vec<_> = defs.chain(desc.iter_implicit_uses().map(|reg| format!("implicit ${reg}"))).collect();
        let separator = if implicit.is_empty() || line.ends_with(opcode.name()) { " " } else { ", " };
        format!("  {line}{separator}{}\n", implicit.join(", "))
    };
    let text =
        format!("name: f\n{header}\nbody: |\n  bb.0:\n{}", body.lines().map(add_implicit_operands).collect::<String>());
    let mut functions =
        parse_functions(&text, &TargetOptions::new(cpu, "")).unwrap_or_else(|error| panic!("{error:?} in\n{text}"));
    let errors = mir::verify::verify_function(&functions[0]);
    assert!(errors.is_empty(), "{errors:?} in\n{text}");
    functions.swap_remove(0)
}

#[track_caller]
pub fn assert_equivalent(cpu: &str, code: &str, variants: [&str; 2]) {
    let comparison = compare_on_cpu(cpu, code, variants);
    assert!(
        matches!(comparison.result, EquivalenceResult::Equivalent) && comparison.coverage.reached_blocks > 0,
        "{comparison:?}"
    );
}

#[track_caller]
pub fn assert_mismatch(cpu: &str, code: &str, variants: [&str; 2]) {
    let comparison = compare_on_cpu(cpu, code, variants);
    assert_matches!(comparison.result, EquivalenceResult::Mismatch(_), "{comparison:?}");
    assert_matches!(prove_on_cpu(cpu, code, variants), ProofResult::Refuted(_));
}
