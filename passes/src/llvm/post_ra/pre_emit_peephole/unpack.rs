//! Splits the packed f32 instructions that follow an MFMA. Unlike them, their halves can issue while the MFMA runs.

use mir::analysis::RegUnitSet;
use mir::target::{Flag, OpName, Opcode, op, sub};
use mir::{BlockId, Function, InsertPoint, Instr, InstrBuilder, InstrId, Operand, Properties, RegFlags, RegOperand};
use rustc_hash::FxHashSet;

use crate::Context;
use crate::utils::lowered::has_only_required_operands;

/// For the low and the high element: the bit of the source modifiers that negates it, and the bit that selects the
/// high dword for it.
const NEGATE_BITS: [i64; 2] = [1, 2];
const SELECT_BITS: [i64; 2] = [4, 8];

/// The maximum number of instructions after an MFMA that are examined, including those that take no cycle.
const SCAN_LIMIT: usize = 128;

fn get_unpacked_opcode(opcode: Opcode) -> Option<Opcode> {
    match opcode {
        op::V_PK_ADD_F32 => Some(op::V_ADD_F32_e64),
        op::V_PK_MUL_F32 => Some(op::V_MUL_F32_e64),
        op::V_PK_FMA_F32 => Some(op::V_FMA_F32_e64),
        _ => None,
    }
}

pub(super) fn unpack_after_mfmas(func: &mut Function, context: &mut Context, block: BlockId) {
    let mfmas =
        func.iter_instrs(block).filter(|instr| instr.has_property(Flag::Mai) && instr.opcode().is_matrix_operation());
    let candidates: FxHashSet<InstrId> = mfmas.filter_map(collect_overlapped_instrs).flatten().collect();
    let ids: Vec<InstrId> =
        func.iter_instrs(block).take_while(|_| !candidates.is_empty()).map(|instr| instr.id).collect();
    let mut defined = RegUnitSet::default();
    defined.add_live_ins(func, block);
    for id in ids {
        let instr = func.get_instr(id);
        let halves = candidates.contains(&id).then(|| build_halves(instr)).flatten();
        let halves = halves.filter(|halves| halves.iter().all(|half| has_defined_sources(func, half, &defined)));
        defined.step_forward(instr);
        if let Some([low, high]) = halves.filter(|_| context.fire("unpack")) {
            func.insert(InsertPoint::Before(id), low);
            func.replace(id, high);
        }
    }
}

/// Returns true if each register that `half` reads is `defined`. A register pair may be read if only one dword is.
fn has_defined_sources(func: &Function, half: &InstrBuilder, defined: &RegUnitSet) -> bool {
    let sources = half.operands[1..].iter().filter_map(|source| source.as_reg()).filter(|source| source.reads_reg());
    let mut regs = sources.filter_map(|source| source.reg.as_phys_reg());
    !func.properties.contains(Properties::TRACKS_LIVENESS)
        || regs.all(|reg| defined.overlaps_reg(reg) || func.is_reserved(reg))
}

/// Returns the packed instructions that, once they are split, would issue before `mfma` has finished.
fn collect_overlapped_instrs(mfma: Instr) -> Option<Vec<InstrId>> {
    let get_issue_cycles = |instr: Instr| Some(mfma.func.subtarget.get_timing(instr.opcode())?.issue_cycles);
    let (result, free_cycles) = (mfma.get_dst()?.reg, get_issue_cycles(mfma)?.checked_sub(1)?);
    let (mut packed, mut cycles) = (Vec::new(), 0);
    let following = mfma.iter_following().filter(|instr| !instr.opcode().is_debug()).take(SCAN_LIMIT);
    for instr in following.filter(|instr| !instr.has_property(Flag::Meta)) {
        let is_packed = get_unpacked_opcode(instr.opcode()).is_some();
        if instr.has_property(Flag::Terminator)
            || instr.has_property(Flag::NeverCoissued) && !is_packed
            || cycles + get_issue_cycles(instr)? >= free_cycles
            || instr.iter_regs().any(|(_, operand)| operand.reg.overlaps_reg(result))
            || is_packed && build_halves(instr).is_none()
        {
            break;
        }
        cycles += if is_packed { 2 } else { get_issue_cycles(instr)? };
        packed.extend((is_packed && cycles < free_cycles).then_some(instr.id));
    }
    Some(packed)
}

/// Returns the instructions for the low and the high element, unless the first would overwrite a source of the second.
fn build_halves(packed: Instr) -> Option<[InstrBuilder; 2]> {
    let (mut low, high) = (build_half(packed, 0)?, build_half(packed, 1)?);
    let is_read_later = |operand: RegOperand| high.operands[1..].iter().any(|source| source.is_same_as(operand.into()));
    for operand in &mut low.operands {
        if let Operand::Reg(operand) = operand
            && is_read_later(*operand)
        {
            (!operand.is_def()).then(|| operand.flags -= RegFlags::KILL)?;
        }
    }
    let halves = [low, high];
    (has_only_required_operands(packed) && halves.iter().all(|half| half.is_legal_in_function(packed.func)))
        .then_some(halves)
}

fn build_half(packed: Instr, element: usize) -> Option<InstrBuilder> {
    let (func, dwords) = (packed.func, [sub::SUB0, sub::SUB1]);
    let dst = packed.get_dst()?.get_sub_reg(dwords[element])?;
    let mut half = func.build_instr(get_unpacked_opcode(packed.opcode())?).with_flags(packed.flags());
    half = half.add_def(dst.reg);
    for (source_name, modifiers_name) in OpName::SOURCES.into_iter().zip(OpName::SOURCE_MODIFIERS) {
        let Some(source) = packed.get_named_operand(source_name) else { break };
        let modifiers = packed.get_named_imm(modifiers_name);
        let reads_high_dword = modifiers & SELECT_BITS[element] != 0;
        let source = match source {
            Operand::Reg(pair) => {
                pair.get_sub_reg(dwords[usize::from(reads_high_dword)])?.without_flags(RegFlags::RENAMABLE).into()
            }
            // The ISA documents do not define the high dword of an inline constant.
            Operand::Imm(value) if value == 0 || !reads_high_dword => source,
            _ => return None,
        };
        half = half
            .with_operand(source_name, source)
            .with_operand(modifiers_name, i64::from(modifiers & NEGATE_BITS[element] != 0));
    }
    Some(half.with_operand(OpName::Clamp, packed.get_named_imm(OpName::Clamp)))
}
