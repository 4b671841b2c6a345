//! Liveness queries and updates for waterfall loops.

use itertools::Itertools;
use mir::analysis::{ScanEnd, scan_uses, scc};
use mir::target::{Flag, PhysReg, SubReg, op, reg};
use mir::{BlockId, Function, InsertPoint, Instr, InstrBuilder, InstrId, LiveIn, Properties, RegFlags};

use super::super::scc_def_use::LazySccDefUse;

pub(super) fn is_scc_live_after(func: &Function, scc_def_use: &mut LazySccDefUse, id: InstrId) -> bool {
    // The def and its users may have moved to the VALU since `scc_def_use` was computed.
    let instr = func.get_instr(id);
    scc_def_use.get_or_compute(func).get_info(id).scc_live_after
        && match scan_uses(instr.iter_following(), reg::SCC, usize::MAX, |_| false) {
            ScanEnd::EndOfBlock => {
                !func.properties.contains(Properties::TRACKS_LIVENESS) || scc::is_live_out(func, instr.get_block())
            }
            end => end != ScanEnd::Overwritten,
        }
}

/// Clears the kill flags of the registers used in `body` up to `last`, which are now live across the back edge.
pub(super) fn clear_kill_flags_in_loop(func: &mut Function, body: BlockId, last: InstrId) {
    let instrs = func.iter_instrs(body).take_while_inclusive(|instr| instr.id != last);
    let uses: Vec<_> = instrs
        .flat_map(|instr| instr.iter_regs().map(move |(index, operand)| (instr.get_operand_ref(index), operand)))
        .filter(|use_operand| !use_operand.1.is_def())
        .collect();
    for (operand_ref, operand) in uses {
        func.set_reg_flags(operand_ref, RegFlags::KILL, false);
        operand.reg.as_vreg().into_iter().for_each(|vreg| func.clear_kill_flags(vreg));
    }
}

/// Recomputes the live-ins of the new blocks, whose numbers are `first` or higher. Unlike `RegUnitSet`, this
/// tracks registers, so that each list names the same tuples as llc's.
pub(super) fn recompute_live_ins(func: &mut Function, first: usize) {
    let blocks: Vec<BlockId> = func.iter_blocks().filter(|&block| func.get_block(block).number() >= first).collect();
    // The second iteration propagates the live-ins of each loop header along the back edge.
    for &block in blocks.iter().rev().chain(blocks.iter().rev()) {
        let successors = func.get_block(block).iter_successors();
        let mut live: Vec<PhysReg> =
            successors.flat_map(|next| func.get_block(next).live_ins()).map(|live_in| live_in.reg).collect();
        for instr in func.iter_instrs(block).rev().filter(|instr| !instr.opcode().is_debug()) {
            if instr.has_property(Flag::Call) || instr.iter_defs().any(|def| def.reg.as_phys_reg().is_some()) {
                live = live.into_iter().flat_map(|reg| get_unclobbered_subregs(reg, instr)).collect();
            }
            let used_regs = instr
                .iter_external_uses()
                .filter(|operand| operand.reads_reg())
                .filter_map(|operand| operand.reg.as_phys_reg());
            for reg in used_regs.filter(|&reg| !func.is_reserved(reg)) {
                live.extend((!live.contains(&reg)).then_some(reg));
            }
        }
        live.sort_by_key(|reg| reg.get_llvm_number(func.get_release()));
        func.set_live_ins(block, live.into_iter().dedup().map(LiveIn::from_reg).collect());
    }
}

fn is_allocatable(func: &Function, reg: PhysReg) -> bool {
    (reg.get_file_and_index().is_some() || reg.overlaps_reg(reg::VCC)) && !func.is_reserved(reg)
}

/// Returns false if a block other than the entry has an allocatable live-in, which a function with PHIs must not have.
pub(super) fn can_add_phi(func: &Function) -> bool {
    let mut live_ins = func.iter_blocks().skip(1).flat_map(|block| func.get_block(block).live_ins());
    !func.properties.contains(Properties::NO_PHIS) || live_ins.all(|live_in| !is_allocatable(func, live_in.reg))
}

/// Passes the allocatable live-ins of the new blocks, whose numbers are `first` or higher, in virtual registers. Each
/// of these blocks is entered from the previous one.
pub(super) fn replace_live_ins_with_copies(func: &mut Function, first: usize) {
    for block in func.iter_blocks().filter(|&block| func.get_block(block).number() >= first).collect_vec() {
        let Some(previous) = func.get_previous_block(block) else { continue };
        // The block after a loop starts with the restores of SCC and EXEC.
        let exec_restore = func.iter_instrs(block).take(2).find(|instr| {
            matches!(instr.opcode(), op::S_MOV_B32 | op::S_MOV_B64) && instr.modifies_register(reg::EXEC)
        });
        let exec_restore = exec_restore.map(|restore| restore.id);
        let is_block_end = |instr: &Instr| instr.has_property(Flag::Terminator) || instr.modifies_register(reg::EXEC);
        let block_end = func.iter_instrs(previous).rev().take_while(is_block_end).last();
        let save_point = block_end.map_or(InsertPoint::End(previous), |instr| InsertPoint::Before(instr.id));
        for LiveIn { reg, .. } in func.get_block(block).live_ins().to_vec() {
            let file = func.get_reg_file(reg).filter(|_| is_allocatable(func, reg));
            let Some(class) = file.and_then(|file| func.subtarget.get_class_for_bit_width(file, reg.get_bit_width()))
            else {
                continue;
            };
            let saved = func.create_vreg(class);
            func.insert(save_point, InstrBuilder::build_copy(saved, reg));
            let insert_point = exec_restore.map_or_else(|| func.get_point_after_phis(block), InsertPoint::After);
            func.insert(insert_point, InstrBuilder::build_copy(reg, saved));
            func.set_live_in(block, reg, false);
        }
    }
}

/// Returns `reg` if `instr` does not modify it; otherwise its 32-bit subregisters that `instr` does not modify.
fn get_unclobbered_subregs(reg: PhysReg, instr: Instr) -> Vec<PhysReg> {
    if !instr.modifies_register(reg) {
        return vec![reg];
    }
    let dwords = (0..reg.get_bit_width() / 32).filter_map(|dword| reg.get_sub_reg(SubReg::from_dword_index(dword)));
    dwords.filter(|&part| !instr.modifies_register(part)).collect()
}
