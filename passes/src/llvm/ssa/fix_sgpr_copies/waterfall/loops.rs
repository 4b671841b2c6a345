//! Emission of waterfall loops.
//!
//! ```text
//! preheader:  save SCC if it is live; save EXEC
//! header:     read the operands of the first active lane; restrict EXEC to the lanes with equal values
//! body:       the instruction; branch to the header if any lanes remain
//! remainder:  restore SCC and EXEC
//! ```
//!
//! [`LaneFilter`] has the two ways to update EXEC.

use itertools::Itertools;
use log::debug;
use mir::legality::constrain_operand_classes;
use mir::target::{OpName, Opcode, RegFile, SubReg, class, feature, op, sub};
use mir::{
    BlockId, Diagnostic, Function, InsertPoint, InstrBuilder, InstrId, Operand, OperandRef, Properties, RegFlags,
    RegOperand, VReg,
};
use rustc_hash::FxHashSet;

use super::super::emit::{build_reg_sequence, copy_agpr_to_vgpr, insert_with_debug_loc};
use super::super::legalize::legalize_sgpr_operands;
use super::super::readfirstlane::emit_readfirstlane_to_new_reg;
use super::super::reg_classes::{find_vector_operand, get_class_for_bit_width, get_size_in_bits};
use super::super::scc_def_use::LazySccDefUse;
use super::call_sequence::CallSequence;
use super::liveness::{
    can_add_phi, clear_kill_flags_in_loop, is_scc_live_after, recompute_live_ins, replace_live_ins_with_copies,
};
use crate::Context;

/// The groups of operands that share one loop.
const OPERAND_GROUPS: [&[OpName]; 2] =
    [&[OpName::Srsrc, OpName::Rsrc, OpName::Soffset], &[OpName::Ssamp, OpName::Samp]];

/// The compares that select the lanes of one iteration.
enum LaneFilter {
    /// The AND of their lane masks so far. `S_AND_SAVEEXEC` applies it, and an XOR then leaves the remaining lanes.
    Mask(Option<VReg>),
    /// `V_CMPX` terminators that are not inserted yet. `S_ANDN2_WREXEC` then removes their lanes from a PHI.
    Cmpx(Vec<InstrBuilder>),
}

/// Emits a loop around each of `instrs` that has a descriptor, buffer offset, callee or SGPR argument in VGPRs.
pub(crate) fn emit_waterfall_loops(
    func: &mut Function,
    context: &mut Context,
    scc_def_use: &mut LazySccDefUse,
    instrs: Vec<InstrId>,
) -> Result<(), Diagnostic> {
    // This precedes all loops, because one inside a call sequence would split it across blocks.
    let pending: FxHashSet<InstrId> = instrs.iter().copied().collect();
    for &id in &instrs {
        let call = func.try_get_instr(id).filter(|instr| instr.opcode() == op::SI_CALL_ISEL);
        if let Some(sequence) = call.and_then(CallSequence::find_divergent_sequence) {
            sequence.hoist_unrelated_instrs(func, id, |other| pending.contains(&other))?;
        }
    }
    let first_new_block = func.count_blocks();
    for id in instrs.into_iter().unique() {
        let Some(instr) = func.try_get_instr(id) else { continue };
        if instr.opcode() == op::SI_CALL_ISEL {
            if let Some(sequence) = CallSequence::find_divergent_sequence(instr) {
                emit_waterfall_loop(func, context, scc_def_use, id, sequence.first, sequence.last, &sequence.operands);
            }
        } else {
            for group in OPERAND_GROUPS {
                let operand_refs: Vec<OperandRef> =
                    group.iter().filter_map(|&name| find_vector_operand(func, id, name)).collect();
                if !operand_refs.is_empty() {
                    emit_waterfall_loop(func, context, scc_def_use, id, id, id, &operand_refs);
                }
            }
        }
        legalize_sgpr_operands(func, context, scc_def_use, id);
    }
    if func.count_blocks() > first_new_block && func.properties.contains(Properties::TRACKS_LIVENESS) {
        recompute_live_ins(func, first_new_block);
        if !func.properties.contains(Properties::NO_PHIS) {
            replace_live_ins_with_copies(func, first_new_block);
        }
    }
    Ok(())
}

/// Wraps the instructions from `first` to `last`, which include `origin`, in a loop over the distinct values of
/// `operand_refs`. The counterpart of LLVM's `loadMBUFScalarOperandsFromVGPR`.
fn emit_waterfall_loop(
    func: &mut Function,
    context: &mut Context,
    scc_def_use: &mut LazySccDefUse,
    origin: InstrId,
    first: InstrId,
    last: InstrId,
    operand_refs: &[OperandRef],
) {
    let subtarget = func.subtarget;
    debug!(target: context.pass(), "{}: needs a waterfall loop", func.get_instr(origin));
    context.count_rewrite("waterfall loop");
    let saved_scc = is_scc_live_after(func, scc_def_use, last).then(|| {
        let saved = func.create_vreg(class::SREG_32);
        let select = func.build_instr(op::S_CSELECT_B32).add_def(saved).add_operands([1, 0]);
        insert_with_debug_loc(func, origin, InsertPoint::Before(first), select);
        saved
    });
    let (exec, mov_opcode) = (subtarget.get_exec(), subtarget.select_by_wave_size(op::S_MOV_B32, op::S_MOV_B64));
    let saved_exec = emit_lane_mask_op(func, origin, InsertPoint::Before(first), mov_opcode, [exec.into()]);
    for &operand_ref in operand_refs {
        if let Some(operand) = func.get_operand(operand_ref).as_reg() {
            let vector = copy_agpr_to_vgpr(func, InsertPoint::Before(first), operand);
            func.set_operand(operand_ref, vector);
        }
    }

    let uses_cmpx = func.get_release().uses_cmpx_in_waterfall_loops()
        && subtarget.has_feature(feature::NO_SDST_CMPX)
        && can_add_phi(func);
    let preheader = func.get_instr(first).get_block();
    let [header, body, remainder] = create_loop_blocks(func, first, last);
    clear_kill_flags_in_loop(func, body, origin);

    let mut filter = if uses_cmpx { LaneFilter::Cmpx(Vec::new()) } else { LaneFilter::Mask(None) };
    for &operand_ref in operand_refs {
        emit_load_scalar_op(func, InsertPoint::End(header), operand_ref, &mut filter);
    }
    let remove_finished_lanes = match filter {
        LaneFilter::Mask(None) => return,
        LaneFilter::Mask(Some(matching_lanes)) => {
            let opcode = subtarget.select_by_wave_size(op::S_AND_SAVEEXEC_B32, op::S_AND_SAVEEXEC_B64);
            let source = RegOperand::new(matching_lanes).with_flags(RegFlags::KILL);
            let remaining_lanes = emit_lane_mask_op(func, origin, InsertPoint::End(header), opcode, [source.into()]);
            func.set_allocation_hint(remaining_lanes, Some(matching_lanes.into()));
            let xor = func.build_instr(subtarget.select_by_wave_size(op::S_XOR_B32_term, op::S_XOR_B64_term));
            xor.add_def(exec).add_operand(exec).add_operand(remaining_lanes)
        }
        LaneFilter::Cmpx(compares) => {
            for compare in compares {
                let id = insert_with_debug_loc(func, origin, InsertPoint::End(header), compare);
                constrain_operand_classes(func, id);
            }
            let all_lanes = emit_lane_mask_op(func, origin, InsertPoint::End(preheader), mov_opcode, [exec.into()]);
            let [remaining_lanes, next_lanes] = [(); 2].map(|()| func.create_vreg(subtarget.get_lane_mask_class()));
            let phi = func.build_instr(op::PHI).add_def(remaining_lanes);
            let phi = phi.add_operand(all_lanes).add_operand(preheader).add_operand(next_lanes).add_operand(body);
            insert_with_debug_loc(func, origin, InsertPoint::Start(header), phi);
            func.set_property(Properties::NO_PHIS, false);
            func.set_allocation_hint(next_lanes, Some(remaining_lanes.into()));
            let opcode = subtarget.select_by_wave_size(op::S_ANDN2_WREXEC_B32, op::S_ANDN2_WREXEC_B64);
            func.build_instr(opcode).add_def(next_lanes).add_operand(remaining_lanes)
        }
    };
    let mut insert_instr = |insert_point, new| insert_with_debug_loc(func, origin, insert_point, new);
    insert_instr(InsertPoint::End(body), remove_finished_lanes);
    insert_instr(InsertPoint::End(body), subtarget.build_instr(op::SI_WATERFALL_LOOP).add_operand(header));
    insert_instr(
        InsertPoint::Start(remainder),
        subtarget.build_instr(mov_opcode).add_def(exec).add_operand(saved_exec),
    );
    if let Some(saved) = saved_scc {
        let saved = RegOperand::new(saved).with_flags(RegFlags::KILL);
        let restore_scc = subtarget.build_instr(op::S_CMP_LG_U32).add_operand(saved).add_operand(0);
        insert_instr(InsertPoint::Start(remainder), restore_scc);
    }
}

/// Splits the block around the instructions from `first` to `last`. Returns the empty header, the body and the
/// remainder.
fn create_loop_blocks(func: &mut Function, first: InstrId, last: InstrId) -> [BlockId; 3] {
    let preheader = func.get_instr(first).get_block();
    let header = func.insert_block_after(preheader);
    let body = func.insert_block_after(header);
    let remainder = func.insert_block_after(body);
    func.split_block(InsertPoint::After(last), remainder);
    func.split_block(InsertPoint::Before(first), body);
    for (from, to) in [(preheader, header), (header, body), (body, header), (body, remainder)] {
        func.add_successor(from, to);
    }
    [header, body, remainder]
}

fn emit_lane_mask_op<const N: usize>(
    func: &mut Function,
    origin: InstrId,
    insert_point: InsertPoint,
    opcode: Opcode,
    sources: [Operand; N],
) -> VReg {
    let mask = func.create_vreg(func.subtarget.get_lane_mask_class());
    let id =
        insert_with_debug_loc(func, origin, insert_point, func.build_instr(opcode).add_def(mask).add_operands(sources));
    constrain_operand_classes(func, id);
    mask
}

/// Replaces the operand at `operand_ref` with its value in the first active lane, and restricts `filter` to the
/// lanes with that value.
fn emit_load_scalar_op(
    func: &mut Function,
    insert_point: InsertPoint,
    operand_ref: OperandRef,
    filter: &mut LaneFilter,
) {
    let Some(vector) = func.get_operand(operand_ref).as_reg().map(RegOperand::as_use) else { return };
    let (origin, dword_count) = (operand_ref.instr, get_size_in_bits(func, vector).div_ceil(32));
    let get_subreg = |first: u32, count: u32| {
        SubReg::from_bit_range(32 * first, 32 * count)
            .filter(|_| count < dword_count)
            .and_then(|index| vector.get_sub_reg(index))
            .unwrap_or(vector)
    };
    let mut scalar_parts = Vec::new();
    // One 64-bit compare covers two dwords.
    for pair in &(0..dword_count).chunks(2) {
        let first = scalar_parts.len();
        scalar_parts.extend(pair.map(|dword| {
            RegOperand::new(emit_readfirstlane_to_new_reg(func, insert_point, class::SREG_32_XM0, get_subreg(dword, 1)))
        }));
        let ([compare, compare_exec], scalar, count) = match scalar_parts[first..] {
            [low, high] => {
                let scalar_pair = func.create_vreg(class::SGPR_64);
                insert_with_debug_loc(
                    func,
                    origin,
                    insert_point,
                    build_reg_sequence(func, scalar_pair, [(low, sub::SUB0), (high, sub::SUB1)]),
                );
                ([op::V_CMP_EQ_U64_e64, op::V_CMPX_EQ_U64_nosdst_e32_term], scalar_pair.into(), 2)
            }
            _ => ([op::V_CMP_EQ_U32_e64, op::V_CMPX_EQ_U32_nosdst_e32_term], scalar_parts[first], 1),
        };
        let sources = [scalar.into(), get_subreg(first as u32, count).into()];
        match filter {
            LaneFilter::Cmpx(compares) => compares.push(func.build_instr(compare_exec).add_operands(sources)),
            LaneFilter::Mask(matching_lanes) => {
                let equal_mask = emit_lane_mask_op(func, origin, insert_point, compare, sources);
                let and = func.subtarget.select_by_wave_size(op::S_AND_B32, op::S_AND_B64);
                *matching_lanes = Some(matching_lanes.map_or(equal_mask, |earlier| {
                    emit_lane_mask_op(func, origin, insert_point, and, [earlier.into(), equal_mask.into()])
                }));
            }
        }
    }
    let scalar = if let [single] = scalar_parts[..] {
        single
    } else {
        let tuple = func.create_vreg(get_class_for_bit_width(func, RegFile::Scalar, 32 * dword_count));
        insert_with_debug_loc(
            func,
            origin,
            insert_point,
            build_reg_sequence(func, tuple, scalar_parts.into_iter().zip((0..).map(SubReg::from_dword_index))),
        );
        tuple.into()
    };
    func.set_operand(operand_ref, scalar.with_flags(RegFlags::KILL));
}
