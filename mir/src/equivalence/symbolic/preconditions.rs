//! The cases that are outside the prover's model.

use rustc_hash::FxHashSet;

use super::execute::match_spill;
use super::proof::UnknownCause;
use crate::equivalence::interpreter::decode::program::Program;
use crate::equivalence::interpreter::execute::indexing::find_unmodeled_indexing;
use crate::equivalence::interpreter::run::TerminationReason;
use crate::target::{OpName, family};
use crate::{Function, Instr, InstrId, Operand, RegFlags};

/// Returns the reason why the functions cannot be proved, if it is evident without executing them.
pub(super) fn check_preconditions(programs: [&Program; 2]) -> Option<(UnknownCause, [Option<InstrId>; 2])> {
    let unloadable = programs.map(|program| match program.load_error {
        Some(TerminationReason::TooLarge(instr) | TerminationReason::Malformed(instr)) => Some(instr),
        _ => find_unmodeled_indexing(program.func).or_else(|| find_unmodeled_instr(program.func)),
    });
    let mut unavailable = programs[1].steps.iter().filter(|step| step.is_unavailable).map(|step| step.instr);
    let has_unavailable_original = programs[0].steps.iter().any(|step| step.is_unavailable);
    if programs[0].func.subtarget.get_wave_size() != programs[1].func.subtarget.get_wave_size() {
        Some((UnknownCause::WaveSizeMismatch, [None; 2]))
    } else if unloadable.iter().any(Option::is_some) {
        Some((UnknownCause::Unsupported, unloadable))
    } else {
        unavailable
            .next()
            .filter(|_| !has_unavailable_original)
            .map(|instr| (UnknownCause::UnavailableOpcode, [None, Some(instr.id)]))
    }
}

/// Returns an instruction that accesses state in a way that the model does not connect with its other accesses.
fn find_unmodeled_instr(func: &Function) -> Option<InstrId> {
    let spill_slots: FxHashSet<_> = func.iter_all_instrs().filter_map(match_spill).map(|spill| spill.1).collect();
    let is_unmodeled_operand =
        |operand: &Operand| matches!(operand, Operand::Frame(slot) if spill_slots.contains(slot));
    let overwrites_source = |instr: Instr| {
        let mut defs =
            instr.iter_defs().filter(|def| def.has_flags(RegFlags::EARLY_CLOBBER) && def.reg.as_phys_reg().is_some());
        let tied_source = instr.get_desc().iter_operands().position(|info| info.get_tied_def().is_some());
        let iter_sources = || {
            instr
                .get_explicit_operands()
                .iter()
                .enumerate()
                .filter(|&(index, _)| Some(index) != tied_source)
                .filter_map(|(_, operand)| operand.as_reg())
        };
        !instr.opcode().is_inline_asm()
            && defs.any(|def| iter_sources().any(|source| !source.is_def() && source.reg.overlaps_reg(def.reg)))
    };
    let is_unmodeled = |instr: &Instr| match match_spill(*instr) {
        Some(_) => instr.get_named_imm(OpName::Offset) != 0,
        None if instr.opcode().is_debug() => false,
        None => {
            instr.get_family() == family::S_SETVSKIP
                || overwrites_source(*instr)
                || instr.operands().iter().any(is_unmodeled_operand)
        }
    };
    func.iter_all_instrs().find(is_unmodeled).map(|instr| instr.id)
}
