//! Propagates copies into an instruction, which may make it identical to another.

use mir::analysis::{ExecEpochs, Replacement, is_break_condition_masked};
use mir::{Function, InstrId, RegFlags};

use crate::Context;
use crate::utils::reuse::VRegAttrs;

/// Replaces each use in instruction `id` that a copy defines with the source of that copy. Returns true on any change.
pub(super) fn perform_trivial_copy_propagation(
    func: &mut Function,
    context: &mut Context,
    exec_epochs: &ExecEpochs,
    id: InstrId,
) -> bool {
    let revision = func.revision();
    for index in 0..func.get_instr(id).operands().len() {
        let operand_ref = func.get_instr(id).get_operand_ref(index);
        if let Some(copy_dst) = func
            .get_operand(operand_ref)
            .as_reg()
            .filter(|operand| !operand.is_def())
            .and_then(|use_operand| use_operand.reg.as_vreg())
            && let Some(copy) = func.get_vreg_def(copy_dst)
            && let Some((_, source)) = copy.as_copy().filter(|(_, source)| source.reads_reg())
            && let Some(source) = source.as_full_vreg()
            && !copy.is_in_bundle()
            && copy.iter_defs().count() == 1
            && let Some(attributes) = VRegAttrs::compute_common_attrs(func, source, copy_dst)
            && is_break_condition_masked(func, operand_ref, Replacement::Register(source))
            && exec_epochs.preserves_vector_uses(copy)
            && context.fire("read-through-copy")
        {
            let copy = copy.id;
            attributes.apply_to_vreg(func, source);
            func.update_reg(operand_ref, |operand| mir::RegOperand {
                reg: source.into(),
                ..operand.without_flags(RegFlags::KILL)
            });
            func.clear_kill_flags(source);
            if func.count_uses(copy_dst) == 0 {
                func.erase(copy);
                func.replace_uses(copy_dst, source);
            }
        }
    }
    func.revision() != revision
}
