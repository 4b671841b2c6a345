//! The assumptions of the passes that the verifier does not check.

use mir::analysis::{ExecRegions, ExecWrites, find_use_before_def, get_move_source};
use mir::legality::InstrView;
use mir::target::{Flag, Opcode, op};
use mir::{Function, Instr, Operand};
use passes::Pipeline;

/// The violations in one function. A seed may have some, but a mutation or reduction must add none.
pub struct Violations {
    /// The opcode of each instruction that cannot be encoded, and whether it has an immediate of more than 32 bits.
    unencodable_opcodes: Vec<(Opcode, bool)>,
    unrestored_exec_count: usize,
    has_use_before_def: bool,
    /// The number of uses in lanes that may be inactive at the def, if the pipeline moves code to the VALU.
    inactive_lane_use_count: usize,
}

impl Violations {
    /// Finds the violations in `func`, as an input of `pipeline`.
    pub fn from_function(func: &Function, pipeline: &Pipeline) -> Violations {
        Violations {
            unencodable_opcodes: func
                .iter_all_instrs()
                .filter(|&instr| !is_encodable(instr))
                .map(|instr| (instr.opcode(), instr.operands().iter().any(is_wide_immediate)))
                .collect(),
            unrestored_exec_count: count_unrestored_exec_writes(func),
            has_use_before_def: find_use_before_def(func).is_some(),
            inactive_lane_use_count: if pipeline.legalizes_copies() { count_inactive_lane_uses(func) } else { 0 },
        }
    }

    pub fn is_within(&self, limits: &Violations) -> bool {
        self.unencodable_opcodes.len() <= limits.unencodable_opcodes.len()
            && self.unencodable_opcodes.iter().all(|opcode| limits.unencodable_opcodes.contains(opcode))
            && self.unrestored_exec_count <= limits.unrestored_exec_count
            && (limits.has_use_before_def || !self.has_use_before_def)
            && self.inactive_lane_use_count <= limits.inactive_lane_use_count
    }
}

/// Returns true if the subtarget has the opcode of `instr` and, for an ALU instruction, can encode its operands.
fn is_encodable(instr: Instr) -> bool {
    match instr.opcode() {
        op::V_MOV_B64_PSEUDO | op::S_MOV_B64_IMM_PSEUDO => true,
        opcode if opcode.has_any_property(&[Flag::Salu, Flag::Valu]) => InstrView::from(instr).is_legal(),
        opcode => opcode.is_target_independent() || instr.func.subtarget.can_encode(opcode),
    }
}

fn is_wide_immediate(operand: &Operand) -> bool {
    operand.as_imm().is_some_and(|value| !(-(1 << 31)..1 << 32).contains(&value))
}

/// Counts the blocks whose last move to EXEC does not restore a copy of it, if `func` has an `SI_LOOP`. Such a move could
/// enable a lane that has exited the loop.
fn count_unrestored_exec_writes(func: &Function) -> usize {
    let exec = func.subtarget.get_exec();
    let get_moved_operand = |instr: Instr| get_move_source(instr).filter(|_| instr.modifies_register(exec));
    let is_saved_exec = |operand: Operand| {
        operand.as_vreg().and_then(|vreg| get_move_source(func.get_vreg_def(vreg)?)?.as_phys_reg()) == Some(exec)
    };
    let has_loop = func.iter_all_instrs().any(|instr| instr.opcode() == op::SI_LOOP);
    let last_sources = func.iter_blocks().filter_map(|block| func.iter_instrs(block).rev().find_map(get_moved_operand));
    last_sources.filter(|&source| has_loop && !is_saved_exec(source)).count()
}

/// Counts the uses in lanes that may be inactive at the def. A move to the VALU or a readfirstlane makes them undefined.
fn count_inactive_lane_uses(func: &Function) -> usize {
    let regions = ExecRegions::compute(func, &ExecWrites::compute(func));
    let count_uses = |vreg| {
        let def = func.get_vreg_def(vreg)?;
        let writes_exec = |user: &Instr| user.modifies_register(func.subtarget.get_exec());
        Some(func.iter_users(vreg).filter(|user| !writes_exec(user) && !regions.has_defined_lanes(def, *user)).count())
    };
    func.iter_vregs().filter_map(count_uses).sum()
}
