//! Compares a function before and after one of llc's passes.

use itertools::Itertools;
use mir::equivalence::{CompareOptions, Counterexample, EquivalenceResult, compare_functions};
use mir::exchange::Snapshot;
use mir::target::{Opcode, op};
use mir::verify::verify_function;
use mir::{Function, Instr};

use super::normalize;
use crate::plugin::is_tolerated_error;

/// The passes that may change what the interpreter observes, and why. Only their matches are conclusive.
const UNMODELED_PASSES: [(&[&str], &str); 2] = [
    (&["prologepilog", "prolog-epilog"], "it lowers the stack frame"),
    (&["amdgpu-preload-kern-arg-prolog"], "it adds an entry point for other firmware"),
];

/// The result of one run of a pass that has changed a function.
pub enum PassCheck {
    Equivalent,
    Mismatch(Box<Counterexample>),
    /// Contains the reason.
    Undecided(String),
}

/// Returns why the interpreter cannot execute `snapshot`.
fn find_unsupported_reason(snapshot: &Snapshot) -> Option<String> {
    let find_error = || verify_function(&snapshot.func).into_iter().find(|error| !is_tolerated_error(error, true));
    snapshot
        .unsupported_reason
        .map(str::to_owned)
        .or_else(|| Some(format!("the MIR is invalid: {}", find_error()?.kind)))
}

/// Returns a generic opcode whose count has changed, and whose legal replacements may have other results. Those are the
/// floating-point operations, which LLVM may approximate, and the addresses that the ABI determines.
fn find_lowered_generic_opcode(before: &Function, after: &Function) -> Option<&'static str> {
    let is_inexact = |opcode: &Opcode| match *opcode {
        op::G_GLOBAL_VALUE | op::G_ADDRSPACE_CAST | op::G_DYN_STACKALLOC => true,
        op::G_FRAME_INDEX | op::G_FREEZE | op::G_FENCE | op::G_FSHL | op::G_FSHR => false,
        _ => opcode.name().starts_with("G_F"),
    };
    let [old_counts, new_counts] =
        [before, after].map(|func| func.iter_all_instrs().map(Instr::opcode).filter(is_inexact).counts());
    old_counts
        .iter()
        .filter(|(opcode, count)| new_counts.get(opcode) != Some(count))
        .map(|(opcode, _)| opcode.name())
        .min()
}

fn is_kill_pseudo(instr: Instr) -> bool {
    ["SI_KILL_", "SI_DEMOTE_", "SI_EARLY_TERMINATE_"].iter().any(|prefix| instr.opcode().name().starts_with(prefix))
}

pub fn check_pass_run(pass_name: &str, before: &Snapshot, after: &Snapshot, options: &CompareOptions) -> PassCheck {
    if let Some(reason) = find_unsupported_reason(before).or_else(|| find_unsupported_reason(after)) {
        return PassCheck::Undecided(reason);
    }
    let [mut before, mut after] = [before, after].map(|snapshot| snapshot.func.clone());
    normalize::resolve_frame_registers(&mut before, &after);
    normalize::enforce_extension_assertions([&mut before, &mut after]);
    for func in [&mut before, &mut after] {
        normalize::resolve_pc_relative_addresses(func);
        normalize::resolve_undef_operands(func);
    }
    match compare_functions(&before, &after, options).result {
        EquivalenceResult::Equivalent => PassCheck::Equivalent,
        EquivalenceResult::Mismatch(_)
            if let Some((_, reason)) = UNMODELED_PASSES.iter().find(|entry| entry.0.contains(&pass_name)) =>
        {
            PassCheck::Undecided((*reason).to_owned())
        }
        EquivalenceResult::Mismatch(_) if before.iter_all_instrs().any(is_kill_pseudo) => {
            PassCheck::Undecided("the interpreter does not model kills and demotes exactly".to_owned())
        }
        EquivalenceResult::Mismatch(counterexample) => match counterexample
            .find_replaced_operation(&before, &after)
            .or_else(|| find_lowered_generic_opcode(&before, &after).map(str::to_owned))
        {
            Some(name) => {
                PassCheck::Undecided(format!("it adds or removes {name}, which the interpreter does not model exactly"))
            }
            None => PassCheck::Mismatch(counterexample),
        },
        EquivalenceResult::Undecided(reason) => PassCheck::Undecided(reason.to_string()),
    }
}
