//! Replaces a compare and an `S_AND_SAVEEXEC` with a move and a `V_CMPX`, which avoids a stall from gfx10.3 on.

use mir::target::{PhysReg, Relation, feature, op, reg};
use mir::{Annotations, Function, InsertPoint, Instr, InstrBuilder, InstrId, OperandRef, RegFlags};
use rustc_hash::FxHashSet;

use crate::Context;
use crate::utils::lowered::{
    BlockLiveness, clear_overlapping_kills, clobbers_reg, has_only_required_operands, iter_between, iter_earlier,
};

/// The number of instructions that are searched for the compare, as in llc.
const COMPARE_SCAN_LIMIT: usize = 20;

/// The source registers of the compares that have moved.
#[derive(Default)]
pub(super) struct CompareSources(FxHashSet<PhysReg>);

impl CompareSources {
    /// Clears every kill flag of these registers in `func`, as llc does.
    pub(super) fn clear_kill_flags(self, func: &mut Function) {
        let instrs = func.iter_all_instrs().take_while(|_| !self.0.is_empty());
        let kills: Vec<OperandRef> = instrs
            .flat_map(|instr| instr.iter_regs().map(move |(index, operand)| (instr.get_operand_ref(index), operand)))
            .filter(|(_, operand)| operand.has_flags(RegFlags::KILL))
            .filter(|(_, operand)| operand.reg.as_phys_reg().is_some_and(|reg| self.0.contains(&reg)))
            .map(|entry| entry.0)
            .collect();
        kills.into_iter().for_each(|operand_ref| func.set_reg_flags(operand_ref, RegFlags::KILL, false));
    }
}

/// Rewrites `mask = V_CMP a, b; saved = S_AND_SAVEEXEC mask`, which ends at `id`, to `saved = S_MOV exec; V_CMPX a, b`.
pub(super) fn form_cmpx(
    func: &mut Function,
    context: &mut Context,
    liveness: &BlockLiveness,
    compare_sources: &mut CompareSources,
    id: InstrId,
) -> Option<()> {
    let (save_exec, subtarget) = (func.get_instr(id), func.subtarget);
    let [save_opcode, move_opcode] =
        subtarget.select_by_wave_size([op::S_AND_SAVEEXEC_B32, op::S_MOV_B32], [op::S_AND_SAVEEXEC_B64, op::S_MOV_B64]);
    (save_exec.opcode() == save_opcode && subtarget.has_feature(feature::GFX10_3_INSTS)).then_some(())?;
    let (saved, mask) = (save_exec.get_operand(0).as_phys_reg()?, save_exec.get_operand(1).as_phys_reg()?);
    let compare = iter_earlier(save_exec).take(COMPARE_SCAN_LIMIT).find(|instr| instr.modifies_register(mask))?;
    let cmpx = build_cmpx(compare).filter(|_| compare.get_operand(0).as_phys_reg() == Some(mask))?;

    // The uses include EXEC, and MODE for a floating-point compare.
    let is_crossable = |instr: Instr| {
        !instr.reads_register(mask) && !compare.iter_uses().any(|source| clobbers_reg(instr, source.reg))
    };
    let is_match = iter_between(compare, save_exec).all(is_crossable)
        && has_only_required_operands(save_exec)
        && !compare.iter_uses().any(|source| source.reg.overlaps_reg(saved.into()))
        && !liveness.is_live_after(save_exec, mask)
        && !liveness.is_live_after(save_exec, reg::SCC);
    (is_match && context.fire("cmpx")).then_some(())?;

    let sources: Vec<PhysReg> = cmpx.operands.iter().filter_map(|source| source.as_phys_reg()).collect();
    let (compare, crossed) = (compare.id, iter_between(compare, save_exec).map(|instr| instr.id).collect::<Vec<_>>());
    for (crossed_id, &source) in itertools::iproduct!(crossed, &sources) {
        clear_overlapping_kills(func, crossed_id, source);
    }
    compare_sources.0.extend(sources);
    let (annotations, cmpx) = (func.get_instr(compare).annotations(), func.insert(InsertPoint::After(id), cmpx));
    func.set_annotations(cmpx, Annotations { debug_location: annotations.debug_location, ..Default::default() }, &[]);
    func.replace(id, func.build_instr(move_opcode).add_def(saved).add_operand(subtarget.get_exec()));
    func.erase(compare);
    Some(())
}

/// Returns the form of `compare` that writes its result to EXEC instead of its first operand.
fn build_cmpx(compare: Instr) -> Option<InstrBuilder> {
    let opcode = compare.get_desc().get_related_opcode(Relation::Cmpx)?;
    let sources = compare.get_explicit_operands().get(1..)?;
    let cmpx = compare.func.build_instr(opcode);
    (compare.get_dst().is_some() && has_only_required_operands(compare) && cmpx.operands.len() == sources.len())
        .then(|| cmpx.add_operands(sources.iter().copied()))
        .filter(|cmpx| cmpx.is_legal_in_function(compare.func))
}
