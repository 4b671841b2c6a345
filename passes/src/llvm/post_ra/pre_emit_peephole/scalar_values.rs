//! Symbolic execution of the lane mask logic in straight-line code, one dword of a scalar register at a time.

use mir::analysis::RegUnitSet;
use mir::target::{Flag, PhysReg, family, op, reg};
use mir::{Function, Instr, Operand};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq)]
enum Dword {
    Constant(u32),
    Undefined,
    /// The value that the dword with this first unit had on entry.
    Initial(usize),
    /// Any other value, with a unique number.
    Computed(u32),
}

const ZERO: Dword = Dword::Constant(0);
const ONES: Dword = Dword::Constant(u32::MAX);

/// The value of each scalar dword that has been written, by its first register unit.
#[derive(Clone, Default)]
pub(super) struct ScalarValues {
    dwords: FxHashMap<usize, (PhysReg, Dword)>,
    computed_count: u32,
}

/// Iterates over the first unit of each dword of `reg`.
fn iter_dwords(reg: PhysReg) -> impl Iterator<Item = usize> {
    reg.get_units().step_by(2)
}

impl ScalarValues {
    fn read_unit(&self, unit: usize) -> Dword {
        self.dwords.get(&unit).map_or(Dword::Initial(unit), |entry| entry.1)
    }

    fn read_operand(&self, operand: Operand, index: usize) -> Option<Dword> {
        match operand {
            // The extension of a wider immediate depends on its encoding.
            Operand::Imm(value @ -16..=64) => Some(Dword::Constant((value >> (32 * index.min(1))) as u32)),
            Operand::Reg(used) if used.reads_reg() => {
                let reg = used.reg.as_phys_reg().filter(|reg| reg.get_bit_width().is_multiple_of(32))?;
                Some(self.read_unit(iter_dwords(reg).nth(index)?)).filter(|&value| value != Dword::Undefined)
            }
            _ => None,
        }
    }

    /// Returns dword `index` of `result`, a def of `instr`, if it is a constant or an existing value.
    fn evaluate_dword(&self, instr: Instr, result: PhysReg, index: usize) -> Option<Dword> {
        let is_dst = instr.get_dst().is_some_and(|dst| dst.reg == result.into());
        if instr.has_property(Flag::Valu) {
            // A lane mask has zeros in the inactive lanes. An implicit def of a tuple keeps the other bits.
            let is_compare = instr.has_property(Flag::Compare) || instr.has_property(Flag::Vopc);
            let is_mask = is_dst || instr.get_desc().iter_implicit_defs().any(|def| def.covers_reg(result));
            return (is_compare && is_mask && self.is_exec_empty(instr.func)).then_some(ZERO);
        } else if instr.opcode() == op::KILL {
            return iter_dwords(result).nth(index).map(|unit| self.read_unit(unit));
        } else if !is_dst || result == reg::SCC {
            return None;
        } else if instr.opcode() == op::IMPLICIT_DEF {
            return Some(Dword::Undefined);
        }
        let [lhs, rhs] = [1, 2].map(|operand| self.read_operand(*instr.get_explicit_operands().get(operand)?, index));
        match (instr.get_family(), lhs, rhs) {
            _ if instr.opcode() == op::COPY => lhs,
            (family::S_MOV_B32 | family::S_MOV_B64, ..) => lhs,
            (family::S_CSELECT_B32 | family::S_CSELECT_B64, ..) if lhs == rhs => lhs,
            (family::S_AND_B32 | family::S_AND_B64, Some(ZERO), _)
            | (family::S_AND_B32 | family::S_AND_B64, _, Some(ZERO)) => Some(ZERO),
            (family::S_AND_B32 | family::S_AND_B64, Some(ONES), other)
            | (family::S_AND_B32 | family::S_AND_B64, other, Some(ONES)) => other,
            (family::S_ANDN2_B32 | family::S_ANDN2_B64, Some(ZERO), _)
            | (family::S_ANDN2_B32 | family::S_ANDN2_B64, _, Some(ZERO)) => lhs,
            (family::S_ORN2_B32 | family::S_ORN2_B64, _, Some(ZERO)) => Some(ONES),
            (family::S_OR_B32 | family::S_OR_B64 | family::S_XOR_B32 | family::S_XOR_B64, Some(ZERO), other)
            | (family::S_OR_B32 | family::S_OR_B64 | family::S_XOR_B32 | family::S_XOR_B64, other, Some(ZERO)) => other,
            _ => None,
        }
    }

    pub(super) fn execute_instr(&mut self, instr: Instr) {
        if instr.opcode() == op::BUNDLE {
            return;
        } else if instr.has_property(Flag::Call) {
            let written: Vec<_> = self.dwords.values().map(|entry| entry.0).collect();
            written.into_iter().for_each(|reg| self.write_reg(reg, |_, _| None));
        }
        for reg in
            instr.iter_defs().filter_map(|def| def.reg.as_phys_reg()).filter(|&reg| !instr.func.is_vector_reg(reg))
        {
            self.write_reg(reg, |values, index| values.evaluate_dword(instr, reg, index));
        }
    }

    /// Sets each dword of `reg` to the result of `evaluate`, or to a new value if that is `None`.
    fn write_reg(&mut self, reg: PhysReg, evaluate: impl Fn(&ScalarValues, usize) -> Option<Dword>) {
        let results: smallvec::SmallVec<_, 2> =
            iter_dwords(reg).zip(0..).map(|(unit, index)| (unit, evaluate(self, index))).collect();
        for (unit, result) in results {
            self.computed_count += 1;
            self.dwords.insert(unit, (reg, result.unwrap_or(Dword::Computed(self.computed_count))));
        }
    }

    /// Returns the values on the paths where EXEC is zero.
    pub(super) fn assume_empty_exec(mut self, func: &Function) -> ScalarValues {
        let exec = func.subtarget.get_exec();
        for old in iter_dwords(exec).map(|unit| self.read_unit(unit)).collect::<Vec<_>>() {
            let copies = self
                .dwords
                .values_mut()
                .filter(|entry| entry.1 == old && matches!(old, Dword::Initial(_) | Dword::Computed(_)));
            copies.for_each(|entry| entry.1 = ZERO);
        }
        self.write_reg(exec, |_, _| Some(ZERO));
        self
    }

    pub(super) fn is_exec_empty(&self, func: &Function) -> bool {
        iter_dwords(func.subtarget.get_exec()).all(|unit| self.read_unit(unit) == ZERO)
    }

    /// Returns true if each register that is reserved or in `live` has the value that it has in `earlier`, or is
    /// undefined there.
    pub(super) fn refines_live_values(&self, earlier: &ScalarValues, live: &RegUnitSet, func: &Function) -> bool {
        self.dwords.iter().all(|(&unit, &(reg, value))| {
            let is_live = live.contains_unit(unit)
                || reg.get_units().len() > 1 && live.contains_unit(unit + 1)
                || func.is_reserved(reg) && ![reg::M0, reg::SCC].contains(&reg);
            !is_live || reg.is_constant() || [value, Dword::Undefined].contains(&earlier.read_unit(unit))
        })
    }
}
