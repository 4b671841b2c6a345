//! Register queries and dead code erasure on generic MIR.

use mir::analysis::{PhysicalLiveness, find_constant};
use mir::target::{RegFile, op, reg};
use mir::{Bank, Constraint, Function, Instr, InstrId, VReg};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::utils::dead_code::erase_dead_defs_if;

/// Returns the registers that `instr` uses, if all are virtual and have no subregister index.
pub(super) fn get_generic_sources(instr: Instr) -> Option<SmallVec<VReg, 2>> {
    instr.iter_uses().map(|source| source.as_full_vreg()).collect()
}

/// Returns the sign-extended value of `vreg` if `G_CONSTANT` defines it.
pub(super) fn get_constant_value(func: &Function, vreg: VReg) -> Option<i64> {
    find_constant(func, vreg.into(), |_, def| def.opcode() == op::G_CONSTANT)?.as_imm()
}

/// Returns the bank of `vreg`, or the bank that its class implies.
pub(super) fn get_reg_bank(func: &Function, vreg: VReg) -> Option<Bank> {
    match (func.get_constraint(vreg), func.get_reg_file(vreg)) {
        (Constraint::Bank(bank), _) => Some(bank),
        (_, Some(RegFile::Scalar)) if func.get_type(vreg).is_some_and(|ty| ty.get_bit_width() == 1) => Some(Bank::Vcc),
        (_, Some(RegFile::Scalar)) => Some(Bank::Sgpr),
        (_, Some(RegFile::Vector)) => Some(Bank::Vgpr),
        (_, Some(RegFile::Accumulator)) => Some(Bank::Agpr),
        (_, None) => None,
    }
}

/// Returns the instructions after which SCC is live. They cannot be replaced with SALU arithmetic, which clobbers SCC.
pub(super) fn find_instrs_with_live_scc(func: &Function) -> FxHashSet<InstrId> {
    if !func.iter_all_instrs().any(|instr| instr.reads_register(reg::SCC)) {
        return FxHashSet::default();
    }
    PhysicalLiveness::compute(func).collect_instrs_with_live_reg(func, reg::SCC)
}

/// Erases those of `ids` that are dead, or that only such instructions use.
pub(super) fn erase_dead_instrs(func: &mut Function, ids: &[InstrId]) {
    let results = ids.iter().filter_map(|&id| func.try_get_instr(id)?.get_dst_vreg()).collect();
    erase_dead_defs_if(func, results, |def| ids.contains(&def.id));
}
