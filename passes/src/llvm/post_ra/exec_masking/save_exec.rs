//! Combines a copy of EXEC, a logical operation and a copy to EXEC into one instruction.

use mir::target::{Flag, Opcode, PhysReg, op, reg};
use mir::{BlockId, Function, Instr, InstrBuilder, InstrId, OperandRef, RegFlags, RegOperand};

use crate::Context;
use crate::utils::lowered::{
    BlockLiveness, depends_on_exec, has_only_required_operands, iter_between, iter_block_backward, iter_earlier,
};

/// The number of instructions before the terminators that are searched for the copy to EXEC, and the number before that
/// copy that are searched for the copy of EXEC. Both are llc's.
const WRITE_SCAN_LIMIT: usize = 5;
const SAVE_SCAN_LIMIT: usize = 25;

/// Returns the `S_*_SAVEEXEC` opcode for the logical operation `opcode`. It computes `source OP exec`.
fn get_save_exec_opcode(opcode: Opcode) -> Option<Opcode> {
    let (operation, width) = opcode.name().rsplit_once('_').filter(|_| opcode.has_property(Flag::Sop2))?;
    Opcode::from_name(&format!("{operation}_SAVEEXEC_{width}"))
}

/// Returns the destination and the source of a copy or scalar move between physical registers.
fn match_move(instr: Instr) -> Option<(PhysReg, PhysReg)> {
    let is_move = matches!(instr.opcode(), op::COPY | op::S_MOV_B32 | op::S_MOV_B64) && !instr.is_in_bundle();
    let get_reg = |index| instr.get_reg(index).filter(|_| is_move)?.reg.as_phys_reg();
    get_reg(0).zip(get_reg(1))
}

/// Removes the last copy to EXEC in `block`, if the operation that defines its source can write EXEC itself.
pub(super) fn combine_exec_copies(
    func: &mut Function,
    context: &mut Context,
    liveness: &BlockLiveness,
    block: BlockId,
) -> Option<()> {
    let exec = func.subtarget.get_exec();
    let (write, mask) = iter_block_backward(func, block)
        .skip_while(|instr| instr.has_property(Flag::Terminator))
        .take(WRITE_SCAN_LIMIT)
        .find_map(|instr| Some((instr, match_move(instr).filter(|regs| regs.0 == exec)?.1)))?;
    let is_removable = write.iter_defs().all(|def| def.reg.overlaps_reg(reg::EXEC.into()))
        && func.is_sgpr(mask)
        && !mask.is_always_reserved()
        && !liveness.is_live_after(write, mask);
    is_removable.then_some(())?;
    let save = iter_earlier(write)
        .take(SAVE_SCAN_LIMIT)
        .find_map(|instr| Some((instr, match_move(instr).filter(|regs| regs.1 == exec)?.0)));
    match save {
        Some((save, saved)) => SaveExec::match_sequence(save, saved, write, mask)?.apply_rewrite(func, context),
        None => fold_exec_write(func, context, write.id, mask),
    }
}

/// Rewrites `mask = OP exec, x; exec = COPY mask` to `exec = OP exec, x`.
fn fold_exec_write(func: &mut Function, context: &mut Context, write: InstrId, mask: PhysReg) -> Option<()> {
    let (exec, operation) = (func.subtarget.get_exec(), func.get_instr(write).find_previous_non_debug()?);
    let result = operation.get_operand_ref(0);
    let is_match = func.get_instr(write).get_reg(1)?.has_flags(RegFlags::KILL)
        && get_save_exec_opcode(operation.opcode()).is_some()
        && has_only_required_operands(operation)
        && operation.get_dst()?.reg == mask.into()
        && operation.iter_uses().any(|source| source.reg == exec.into());
    (is_match && context.fire("exec-write")).then(|| {
        func.set_operand(result, RegOperand::new(exec).with_flags(RegFlags::DEF));
        func.erase(write);
    })
}

/// `saved = COPY exec; mask = OP saved, x; exec = COPY mask`.
struct SaveExec {
    copies: [InstrId; 2],
    operation: InstrId,
    replacement: InstrBuilder,
    /// The uses of `mask` between the operation and the copy to EXEC.
    mask_uses: Vec<OperandRef>,
}

impl SaveExec {
    fn match_sequence(save: Instr, saved: PhysReg, write: Instr, mask: PhysReg) -> Option<SaveExec> {
        let (func, exec) = (save.func, save.func.subtarget.get_exec());
        let operation = iter_between(save, write).find(|instr| instr.modifies_register(mask))?;
        let opcode = get_save_exec_opcode(operation.opcode())?;
        let is_saved_exec = |operand: RegOperand| operand.reg == saved.into();
        // `S_ANDN2` and `S_ORN2` invert their second source, but their SAVEEXEC forms invert EXEC.
        let source = match [operation.get_reg(1)?, operation.get_reg(2)?] {
            [lhs, rhs] | [rhs, lhs] if is_saved_exec(lhs) && operation.has_property(Flag::Commutable) => rhs,
            _ => return None,
        };
        let is_save_movable = iter_between(save, operation).all(|instr| {
            !instr.reads_register(saved) && !instr.modifies_register(saved) && !instr.modifies_register(exec)
        });
        let is_match = is_save_movable
            && save.iter_defs().all(|def| is_saved_exec(def) || def.reg.overlaps_reg(reg::EXEC.into()))
            && has_only_required_operands(operation)
            && operation.get_dst()?.reg == mask.into()
            && !saved.is_always_reserved()
            && !source.reg.overlaps_reg(saved.into())
            && (saved == mask || !saved.overlaps_reg(mask));
        let replacement =
            func.build_instr(opcode).add_def(saved).add_operand(source.as_use().without_flags(RegFlags::RENAMABLE));
        (is_match && replacement.is_legal_in_function(func)).then_some(())?;

        let mut mask_uses = Vec::new();
        for instr in iter_between(operation, write) {
            (!depends_on_exec(instr) && !instr.modifies_register(exec) && !instr.modifies_register(mask))
                .then_some(())?;
            for (index, operand) in instr.iter_regs().filter(|entry| entry.1.reg.overlaps_reg(mask.into())) {
                let can_read_exec = instr.opcode() == op::COPY
                    || operand.has_flags(RegFlags::IMPLICIT)
                    || instr.get_required_reg_class(index)?.contains_reg(exec, func.get_release());
                (operand.reg == mask.into() && can_read_exec).then(|| mask_uses.push(instr.get_operand_ref(index)))?;
            }
        }
        Some(SaveExec { copies: [save.id, write.id], operation: operation.id, replacement, mask_uses })
    }

    fn apply_rewrite(self, func: &mut Function, context: &mut Context) -> Option<()> {
        context.fire("save-exec").then_some(())?;
        self.copies.into_iter().for_each(|id| func.erase(id));
        func.replace(self.operation, self.replacement);
        let exec = func.subtarget.get_exec();
        for operand_ref in self.mask_uses {
            func.update_reg(operand_ref, |old| RegOperand {
                reg: exec.into(),
                ..old.without_flags(RegFlags::RENAMABLE)
            });
        }
        Some(())
    }
}

/// Rewrites `saved = S_OR_SAVEEXEC x; exec = S_XOR exec, saved`, which ends at `xor_id`, to `saved = S_ANDN2_SAVEEXEC x`.
pub(super) fn combine_else_masks(func: &mut Function, context: &mut Context, xor_id: InstrId) -> Option<()> {
    let (xor, exec) = (func.get_instr(xor_id), func.subtarget.get_exec());
    let [xor_opcode, or_opcode, new_opcode] = func.subtarget.select_by_wave_size(
        [op::S_XOR_B32, op::S_OR_SAVEEXEC_B32, op::S_ANDN2_SAVEEXEC_B32],
        [op::S_XOR_B64, op::S_OR_SAVEEXEC_B64, op::S_ANDN2_SAVEEXEC_B64],
    );
    let or = xor.find_previous_non_debug().filter(|or| or.opcode() == or_opcode && xor.opcode() == xor_opcode)?;
    let (saved, source) = (or.get_operand(0).as_phys_reg().filter(|&saved| saved != exec)?, or.get_reg(1)?);
    let xor_regs = [0, 1, 2].map(|index| xor.get_operand(index).as_phys_reg());
    let is_match = [[exec, exec, saved], [exec, saved, exec]].iter().any(|regs| regs.map(Some) == xor_regs)
        && has_only_required_operands(xor)
        && has_only_required_operands(or);
    (is_match && context.fire("else-mask")).then_some(())?;
    let source = source.as_use().without_flags(RegFlags::RENAMABLE);
    func.replace(or.id, func.build_instr(new_opcode).add_def(saved).add_operand(source));
    func.erase(xor_id);
    Some(())
}
