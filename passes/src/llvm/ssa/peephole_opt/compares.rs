//! Erases a scalar compare whose result the def of its operand has already left in SCC.

use mir::analysis::{get_constant_operand, scc};
use mir::semantics::{Alu, FlagRule, Op, get_low_bits_mask};
use mir::target::{Flag, op, reg, sub};
use mir::{Function, Instr, InstrId, Operand, Predicate, RegFlags, VReg};
use smallvec::SmallVec;

use super::state::PeepholeOpt;
use crate::utils::scc::invert_scc_user;

/// The number of instructions after a compare within which its users can be inverted, as in llc.
const INVERSION_SCAN_LIMIT: usize = 12;

/// A compare of a virtual register with a constant.
struct Compare<'f> {
    instr: Instr<'f>,
    alu: Alu,
    value: VReg,
    def: Instr<'f>,
    constant: u128,
}

/// Returns the value of `operand` as an integer of `bits` bits, if it is a constant.
fn get_integer(func: &Function, operand: Operand, bits: u32) -> Option<u128> {
    let value = get_constant_operand(func, operand).filter(|_| !operand.is_undef())?.as_imm()?;
    Some(value as u128 & get_low_bits_mask(bits))
}

/// Returns true if `instr` selects a nonzero constant if SCC is set, and otherwise 0.
fn is_scc_materialization(instr: Instr) -> bool {
    let is_zero = |index| instr.get_operand(index).as_imm().map(|value| value as u32 == 0);
    matches!(instr.opcode(), op::S_CSELECT_B32 | op::S_CSELECT_B64)
        && is_zero(1) == Some(false)
        && instr.get_operand(2) == Operand::Imm(0)
        && instr.iter_uses().all(|used| used.reads_reg())
}

/// Returns true if no instruction between `earlier` and `later` changes SCC.
fn is_scc_preserved(earlier: Instr, later: Instr) -> bool {
    let following = earlier.iter_following().filter(|instr| !instr.opcode().is_debug()).take(scc::SCAN_LIMIT);
    let mut stops = following.filter(|&instr| instr.id == later.id || scc::writes_scc(instr));
    earlier.is_before(later) && stops.next().is_some_and(|stop| stop.id == later.id)
}

impl<'f> Compare<'f> {
    fn from_instr(instr: Instr<'f>) -> Option<Compare<'f>> {
        let alu = Alu::from_instr(instr).filter(|_| instr.iter_defs().count() == 1)?;
        let value = alu.sources[0].operand.as_reg().filter(|used| used.reads_reg())?.as_full_vreg()?;
        let constant = get_integer(instr.func, alu.sources[1].operand, alu.operation.bits)?;
        let def = instr.func.get_vreg_def(value).filter(|def| def.has_property(Flag::Salu) && !def.is_in_bundle())?;
        (def.get_dst_vreg() == Some(value) && is_scc_preserved(def, instr)).then_some(Compare {
            instr,
            alu,
            value,
            def,
            constant,
        })
    }

    /// If the value is an AND with one bit, returns the other source, the bit's index, and the result of the compare
    /// if that bit is set.
    fn match_bit_test(&self) -> Option<(Operand, u32, bool)> {
        use Predicate::*;
        let is_and = matches!(self.def.opcode(), op::S_AND_B32 | op::S_AND_B64);
        (is_and && matches!(self.alu.get_op(), Op::Compare(Eq | Ne | Uge | Sge | Ugt | Sgt))).then_some(())?;
        let [first, second] = [1, 2].map(|index| self.def.get_operand(index));
        let (source, mask) = [(second, first), (first, second)].into_iter().find_map(|(source, mask)| {
            Some((
                source,
                get_integer(self.def.func, mask, self.alu.operation.bits).filter(|mask| mask.is_power_of_two())?,
            ))
        })?;
        let [if_clear, if_set] =
            [0, mask].map(|value| self.alu.operation.compute_result([value, self.constant, 0]) != 0);
        let is_equality = matches!(self.alu.get_op(), Op::Compare(Eq | Ne));
        (if_clear != if_set && (is_equality || if_set) && [0, mask].contains(&self.constant)).then_some((
            source,
            mask.ilog2(),
            if_set,
        ))
    }

    /// If the def sets SCC to whether the value is zero or nonzero, returns true if that is the inverse of the compare.
    fn match_zero_test(&self) -> Option<bool> {
        let tests_nonzero = match self.alu.get_op() {
            Op::Compare(Predicate::Ne) if self.constant == 0 => true,
            Op::Compare(Predicate::Eq)
                if self.constant == 0
                    && self.alu.operation.bits == 32
                    && self.def.func.get_release().inverts_scc_users() =>
            {
                false
            }
            _ => return None,
        };
        let def_alu = Alu::from_instr(self.def)?;
        let is_one = |index| get_integer(self.def.func, self.def.get_operand(index), 32) == Some(1);
        let sets_nonzero = match self.def.opcode() {
            op::S_ADD_U32 if (is_one(1) || is_one(2)) && self.def.func.get_release().inverts_scc_users() => false,
            _ if self.def.find_def_index(reg::EXEC).is_some() => return None,
            _ => (is_scc_materialization(self.def) || def_alu.flag?.rule == FlagRule::NonZero).then_some(true)?,
        };
        Some(sets_nonzero != tests_nonzero)
    }

    /// Returns the users of the compare, if all of them can read its inverse.
    fn collect_invertible_users(&self) -> Option<SmallVec<InstrId, 4>> {
        let is_invertible = |&id: &InstrId| {
            let user = self.instr.func.get_instr(id);
            matches!(user.opcode(), op::S_CSELECT_B32 | op::S_CSELECT_B64 | op::S_CBRANCH_SCC0 | op::S_CBRANCH_SCC1)
                && !user.is_in_bundle()
        };
        let following = self.instr.iter_following().filter(|instr| !instr.opcode().is_debug());
        let is_short = following
            .enumerate()
            .find(|&(distance, instr)| distance == INVERSION_SCAN_LIMIT || scc::writes_scc(instr))
            .is_none_or(|(distance, _)| distance < INVERSION_SCAN_LIMIT);
        scc::collect_users(self.instr).filter(|users| is_short && users.iter().all(is_invertible))
    }
}

impl PeepholeOpt<'_> {
    pub(super) fn erase_compare(&mut self, id: InstrId) -> Option<()> {
        let compare = Compare::from_instr(self.func.get_instr(id))?;
        let (def, value) = (compare.def.id, compare.value);
        let is_only_use = self.func.count_uses(value) == 1;
        // With the opposite test, the other users of the AND's SCC would see another value.
        let is_unshared =
            || is_only_use && !compare.def.iter_following().take_while(|instr| instr.id != id).any(scc::reads_scc);
        if let Some((source, bit, if_set)) = compare.match_bit_test().filter(|test| test.2 || is_unshared()) {
            let opcodes = if compare.alu.operation.bits == 32 {
                [op::S_BITCMP0_B32, op::S_BITCMP1_B32]
            } else {
                [op::S_BITCMP0_B64, op::S_BITCMP1_B64]
            };
            let bit_test =
                self.func.build_instr(opcodes[usize::from(if_set)]).add_operand(source).add_operand(i64::from(bit));
            self.should_rewrite(if is_only_use { "bit-test" } else { "zero-test" })?;
            self.forward_scc(def, id);
            if is_only_use {
                self.func.replace(def, bit_test);
            }
            return Some(());
        }
        let inverted_users =
            if compare.match_zero_test()? { compare.collect_invertible_users()? } else { SmallVec::new() };
        self.should_rewrite("zero-test")?;
        inverted_users.into_iter().for_each(|user| invert_scc_user(self.func, user));
        self.forward_scc(def, id);
        self.erase_or_of_halves(def);
        Some(())
    }

    /// Erases instruction `id` if it only ORs the halves of a 64-bit select to recover the condition.
    fn erase_or_of_halves(&mut self, id: InstrId) -> Option<()> {
        let instr = Some(self.func.get_instr(id)).filter(|instr| instr.opcode() == op::S_OR_B32)?;
        let get_copied_half = |index, half| {
            let copy = self.func.get_vreg_def(instr.get_reg(index).filter(|used| used.reads_reg())?.as_full_vreg()?)?;
            copy.as_copy().filter(|(_, source)| source.sub == half && source.reads_reg())?.1.reg.as_vreg()
        };
        let pair = get_copied_half(1, sub::SUB0).filter(|&pair| get_copied_half(2, sub::SUB1) == Some(pair))?;
        let select =
            self.func.get_vreg_def(pair).filter(|&def| is_scc_materialization(def) && is_scc_preserved(def, instr))?.id;
        (self.func.count_uses(instr.get_dst_vreg()?) == 0).then_some(())?;
        self.should_rewrite("zero-test").map(|()| self.forward_scc(select, id))
    }

    /// Erases `redundant`, and extends the value that SCC has after `source` to its users.
    fn forward_scc(&mut self, source: InstrId, redundant: InstrId) {
        let following = self.func.get_instr(source).iter_following().map(|instr| instr.id);
        let range: Vec<InstrId> = std::iter::once(source).chain(following.take_while(|&id| id != redundant)).collect();
        range.into_iter().for_each(|id| scc::set_flag(self.func, id, RegFlags::KILL, false));
        scc::set_flag(self.func, source, RegFlags::DEAD, false);
        self.func.erase(redundant);
    }
}
