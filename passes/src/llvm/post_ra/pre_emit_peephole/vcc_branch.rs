//! Simplifies a branch on `$vcc = S_AND $exec, mask`, where block placement has made the def of `mask` visible.

use mir::target::{Flag, Generation, PhysReg, op, reg};
use mir::{Function, Instr, InstrId, Operand, RegFlags};

use crate::Context;
use crate::utils::branches::Branches;
use crate::utils::lowered::{BlockLiveness, clobbers_reg, has_only_required_operands, iter_between, iter_earlier};

/// The number of instructions before the branch that are searched for the AND, as in llc.
const AND_SCAN_LIMIT: usize = 4;

pub(super) fn simplify_branch(
    func: &mut Function,
    context: &mut Context,
    liveness: &BlockLiveness,
    branch: InstrId,
) -> Option<()> {
    let (exec, vcc) = (func.subtarget.get_exec(), func.subtarget.get_vcc());
    let opcodes =
        func.subtarget.select_by_wave_size([op::S_AND_B32, op::S_ANDN2_B32], [op::S_AND_B64, op::S_ANDN2_B64]);
    let and = iter_earlier(func.get_instr(branch))
        .take(AND_SCAN_LIMIT)
        .find(|instr| instr.modifies_register(vcc) || instr.modifies_register(exec))
        .filter(|and| opcodes.contains(&and.opcode()) && and.get_operand(0).as_phys_reg() == Some(vcc))
        .filter(|&and| has_only_required_operands(and))?;
    let (id, is_inverted) = (and.id, and.opcode() == opcodes[1]);
    let reads_exec_at = |index| and.get_operand(index).as_phys_reg() == Some(exec);
    if !reads_exec_at(1) {
        (reads_exec_at(2) && !is_inverted && context.fire("exec-first")).then_some(())?;
        mir::legality::commute_instr(func, id).then_some(())?;
    }

    let and = func.get_instr(id);
    let (constant, def) = match and.get_operand(2) {
        Operand::Reg(mask) => {
            let def = iter_earlier(and).find(|&instr| clobbers_reg(instr, mask.reg))?;
            if !is_inverted && mask.reg == vcc.into() && is_masked_compare(def, and) {
                return (!liveness.is_live_after(and, reg::SCC) && context.fire("masked-compare"))
                    .then(|| func.erase(id));
            }
            (match_constant_def(def, mask.reg.as_phys_reg()?)?, Some(def))
        }
        operand => (operand.as_imm()?, None),
    };
    let branches = Branches::analyze_block(func, and.get_block())?;
    (matches!(constant, 0 | -1) && branches.conditional?.0 == branch && context.fire("constant-mask")).then_some(())?;

    if let Some(def) = def.filter(|&def| is_only_read_by(def, and)).map(|def| def.id) {
        func.set_operand(func.get_instr(id).get_operand_ref(2), constant);
        func.erase(def);
    }
    let is_exec = (constant == -1) != is_inverted;
    simplify_and(func, id, branch, is_exec);
    let is_taken_if_zero = func.get_instr(branch).opcode() == op::S_CBRANCH_VCCZ;
    if is_exec {
        let opcode = if is_taken_if_zero { op::S_CBRANCH_EXECZ } else { op::S_CBRANCH_EXECNZ };
        func.replace(branch, func.build_instr(opcode).add_operand(func.get_instr(branch).get_operand(0)));
    } else {
        branches.fold_conditional(func, is_taken_if_zero);
    }
    Some(())
}

/// Returns true if `def` is a compare whose result in VCC already equals that of `and`.
fn is_masked_compare(def: Instr, and: Instr) -> bool {
    let subtarget = &def.func.subtarget;
    // Before gfx8, a scalar load that completes corrupts VCCZ, and the AND after the wait for it recomputes that bit.
    let may_corrupt_vccz = |instr: Instr| {
        subtarget.generation() < Generation::Gfx8 && (instr.opcode() == op::S_WAITCNT || instr.has_property(Flag::Smem))
    };
    def.has_property(Flag::Vopc)
        && def.iter_defs().any(|dst| dst.reg == subtarget.get_vcc().into())
        && !iter_between(def, and).any(|instr| instr.modifies_register(reg::EXEC) || may_corrupt_vccz(instr))
}

/// Returns the immediate that `def` moves to all of `mask`, if it is the same in every dword.
fn match_constant_def(def: Instr, mask: PhysReg) -> Option<i64> {
    let is_move = matches!(def.opcode(), op::S_MOV_B32 | op::S_MOV_B64);
    (is_move && def.get_operand(0).as_phys_reg()?.covers_reg(mask)).then_some(())?;
    def.get_operand(1).as_imm()
}

/// Returns true if `and` is the only user of the result of `def`.
fn is_only_read_by(def: Instr, and: Instr) -> bool {
    and.get_reg(2).is_some_and(|mask| {
        mask.has_flags(RegFlags::KILL)
            && mask.reg.as_phys_reg().is_some_and(|reg| !def.func.is_reserved(reg))
            && has_only_required_operands(def)
            && def.get_dst().is_some_and(|dst| dst.reg == mask.reg)
            && !iter_between(def, and).any(|instr| instr.reads_register(mask.reg))
    })
}

/// Erases the AND `id`, whose result is EXEC or 0, or replaces it with a move if VCC is live after `branch`.
fn simplify_and(func: &mut Function, id: InstrId, branch: InstrId, is_exec: bool) {
    let (and, branch, subtarget) = (func.get_instr(id), func.get_instr(branch), func.subtarget);
    let vcc = subtarget.get_vcc();
    if and.has_live_def(reg::SCC) || iter_between(and, branch).any(|instr| instr.reads_register(vcc)) {
        return;
    }
    if branch
        .iter_uses()
        .any(|used| used.reg.as_phys_reg().is_some_and(|reg| reg.covers_reg(vcc)) && used.has_flags(RegFlags::KILL))
    {
        return func.erase(id);
    }
    let source = if is_exec { subtarget.get_exec().into() } else { Operand::Imm(0) };
    let opcode = subtarget.select_by_wave_size(op::S_MOV_B32, op::S_MOV_B64);
    func.replace(id, func.build_instr(opcode).add_def(vcc).add_operand(source));
}
