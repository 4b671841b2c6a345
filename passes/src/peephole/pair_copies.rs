//! `si-pair-copies`: copies two adjacent argument registers with one 64-bit move.
//!
//! The calling convention copies each dword separately. `S_MOV_B64`, and from gfx90a on a vector move, copies two at
//! once if the sources are also an aligned register pair.

use itertools::Itertools;
use mir::analysis::Analyses;
use mir::target::{PhysReg, RegFile, SubReg, feature, op, sub};
use mir::{Diagnostic, Function, InsertPoint, Instr, InstrBuilder, InstrId, RegOperand, VReg};
use rustc_hash::FxHashSet;

use crate::peephole::rejection::RuleRejection;
use crate::rewrite::Site;
use crate::utils::dead_code::{collect_used_vregs, erase_dead_defs};
use crate::utils::register_budget::{RegisterBudget, is_wide_sgpr_tuple};
use crate::{Context, Pass};

pub(crate) const PASS: Pass = Pass::peephole(
    "si-pair-copies",
    "Merge the copies to two adjacent argument registers into one 64-bit move",
    |func, context| context.with_preserved_exec(func, run_pass),
);

/// Two consecutive copies to the halves of the physical register `dst`.
struct ArgumentCopyPair {
    copies: [InstrId; 2],
    dst: PhysReg,
}

/// The sources of an [`ArgumentCopyPair`].
enum PairSource {
    /// An existing register pair.
    Pair(RegOperand),
    /// Two 32-bit registers.
    Dwords([VReg; 2]),
}

fn run_pass(func: &mut Function, context: &mut Context, analyses: &Analyses) -> Result<(), Diagnostic> {
    let copy_pairs =
        func.iter_all_instrs().filter(|_| func.is_ssa()).filter_map(match_argument_copy_pair).collect_vec();
    let used_vregs = copy_pairs
        .iter()
        .flat_map(|copy_pair| copy_pair.copies)
        .flat_map(|copy| collect_used_vregs(func, copy))
        .collect();
    let (mut unpaired, budget) = (Vec::new(), RegisterBudget::default());
    for copy_pair in copy_pairs {
        let site = Site::new(func, analyses, copy_pair.copies[0], context.pass(), "existing-pair");
        let source = match_pair_source(&site, &budget);
        drop(site);
        match source {
            Some(PairSource::Pair(pair)) if context.fire("existing-pair") => merge_copies(func, &copy_pair, pair),
            Some(PairSource::Dwords(dwords)) => unpaired.push((dwords, copy_pair)),
            _ => {}
        }
    }
    // A dword can be in only one pair without a copy, so the pair with the most argument copies has priority.
    let groups = unpaired.into_iter().into_group_map().into_iter();
    let mut paired_vregs = FxHashSet::default();
    for (dwords, copy_pairs) in
        groups.sorted_by_key(|(dwords, copy_pairs)| (std::cmp::Reverse(copy_pairs.len()), *dwords))
    {
        if dwords.iter().any(|dword| paired_vregs.contains(dword)) {
            continue;
        }
        if let Some(pair) = build_register_pair(func, context, analyses, dwords, &copy_pairs) {
            paired_vregs.extend(dwords);
            copy_pairs.iter().for_each(|copy_pair| merge_copies(func, copy_pair, pair.into()));
        }
    }
    erase_dead_defs(func, used_vregs);
    Ok(())
}

/// Returns the aligned register pair `high:low`, if the subtarget can move it with one instruction.
fn find_aligned_pair(func: &Function, low: RegOperand, high: RegOperand) -> Option<PhysReg> {
    let (low, high) = (low.reg.as_phys_reg()?, high.reg.as_phys_reg()?);
    let (file, first) = low.get_file_and_index().filter(|(_, first)| first % 2 == 0)?;
    let has_move =
        file == RegFile::Scalar || file == RegFile::Vector && func.subtarget.has_feature(feature::GFX90A_INSTS);
    let pair = PhysReg::from_file_index(file, first, 2).filter(|&pair| has_move && !func.is_reserved(pair))?;
    (pair.get_sub_reg(sub::SUB0) == Some(low) && pair.get_sub_reg(sub::SUB1) == Some(high)).then_some(pair)
}

/// Returns the destinations and sources of `first` and the next instruction, if both are simple copies.
fn match_adjacent_copies(first: Instr) -> Option<[(RegOperand, RegOperand); 2]> {
    let match_simple_copy =
        |instr: Instr| instr.as_copy().filter(|_| instr.operands().len() == 2 && !instr.is_in_bundle());
    Some([match_simple_copy(first)?, match_simple_copy(first.find_next_non_debug()?)?])
}

fn match_argument_copy_pair(first: Instr) -> Option<ArgumentCopyPair> {
    first.as_copy()?.0.reg.as_phys_reg()?;
    let [(low, _), (high, _)] = match_adjacent_copies(first)?;
    Some(ArgumentCopyPair {
        copies: [first.id, first.find_next_non_debug()?.id],
        dst: find_aligned_pair(first.func, low, high)?,
    })
}

fn match_pair_source(site: &Site, budget: &RegisterBudget) -> Option<PairSource> {
    let (func, [(dst, low), (_, high)]) = (site.func, match_adjacent_copies(site.root)?);
    let file = func.get_reg_file(low.reg).filter(|&file| Some(file) == func.get_reg_file(high.reg))?;
    // gfx90a has only a VGPR-to-VGPR 64-bit move.
    let can_move = Some(file) == func.get_reg_file(dst.reg)
        || file == RegFile::Scalar && func.subtarget.has_feature(feature::GFX940_INSTS);
    let dwords = [low, high].map(|dword| site.read_register(dword, 32));
    if let Some(wide_value) = site.match_register_pair(dwords) {
        let pair = site.iter_value_registers(wide_value).find(|pair| func.get_reg_file(pair.reg) == Some(file));
        let pair = pair.filter(|_| can_move)?;
        // The allocator would reload the whole tuple for each copy from it.
        let is_spilled = pair.reg.as_vreg().is_some_and(|tuple| is_wide_sgpr_tuple(func, tuple))
            && budget.has_spilled_sgpr_tuple(func);
        return site.require(!is_spilled, RuleRejection::SpilledSgprTuple).map(|()| PairSource::Pair(pair));
    }
    let match_dword_vreg = |(vreg, _)| {
        Some(vreg).filter(|&vreg| func.get_bit_width(vreg) == Some(32) && func.get_reg_file(vreg) == Some(file))
    };
    let [low, high] = dwords.map(|dword| dword.get_vreg_and_offset().and_then(match_dword_vreg));
    (can_move && low != high).then_some(PairSource::Dwords([low?, high?]))
}

/// Combines `dwords` into a register pair at their defs, if that is profitable.
fn build_register_pair(
    func: &mut Function,
    context: &mut Context,
    analyses: &Analyses,
    dwords: [VReg; 2],
    copy_pairs: &[ArgumentCopyPair],
) -> Option<VReg> {
    let [low, high] = [func.get_vreg_def(dwords[0])?, func.get_vreg_def(dwords[1])?];
    let file = func.get_reg_file(dwords[0])?;
    let class = func.subtarget.get_class_for_bit_width(file, 64)?;
    let is_computed = |def: Instr| {
        !def.opcode().is_phi()
            && def.opcode() != op::IMPLICIT_DEF
            && !def.has_property(mir::target::Flag::Terminator)
            && !def.is_in_bundle()
    };
    (is_computed(low) && is_computed(high) && low.get_block() == high.get_block()).then_some(())?;
    let incoming_copies =
        match_adjacent_copies(low).filter(|_| low.find_next_non_debug().is_some_and(|next| next.id == high.id));
    if let Some(src_pair) = incoming_copies.and_then(|[(_, low), (_, high)]| find_aligned_pair(func, low, high)) {
        // Both are copied from an aligned pair, such as the result of a call.
        let ids = [low.id, high.id];
        (copy_pairs.iter().any(|copy_pair| copy_pair.dst != src_pair)
            && func.get_reg_file(src_pair) == Some(file)
            && context.fire("received-pair"))
        .then_some(())?;
        let pair = func.create_vreg(class);
        func.insert(InsertPoint::Before(ids[0]), InstrBuilder::build_copy(pair, src_pair));
        for (id, half) in ids.into_iter().zip([sub::SUB0, sub::SUB1]) {
            func.set_operand(func.get_instr(id).get_operand_ref(1), RegOperand { sub: half, ..pair.into() });
        }
        return Some(pair);
    }
    let is_in_pair = |dword| func.iter_users(dword).any(|user| user.opcode() == op::REG_SEQUENCE);
    let has_same_lanes = || file == RegFile::Scalar || analyses.get_exec_regions(func).has_same_exec(low, high);
    (copy_pairs.len() >= 2 && !dwords.into_iter().any(is_in_pair) && has_same_lanes() && context.fire("new-pair"))
        .then_some(())?;
    let last = if low.is_before(high) { high.id } else { low.id };
    let pair = func.create_vreg(class);
    let sequence_operands = [
        dwords[0].into(),
        SubReg::from_dword_index(0).into(),
        dwords[1].into(),
        mir::Operand::from(SubReg::from_dword_index(1)),
    ];
    func.insert(
        InsertPoint::After(last),
        func.build_instr(op::REG_SEQUENCE).add_def(pair).add_operands(sequence_operands),
    );
    Some(pair)
}

fn merge_copies(func: &mut Function, copy_pair: &ArgumentCopyPair, pair: RegOperand) {
    func.replace(copy_pair.copies[0], InstrBuilder::build_copy(copy_pair.dst, pair));
    func.erase(copy_pair.copies[1]);
}
