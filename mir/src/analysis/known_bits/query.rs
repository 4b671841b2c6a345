//! Computes known bits by walking use-def chains.

use smallvec::SmallVec;

use super::bits::KnownBits;
use super::transfer;
use crate::semantics::{Alu, ConditionKind, ExtensionKind, Op, OpcodeSemantics, Signedness, Source, UnusedBits};
use crate::target::{Family, Flag, family, op, reg};
use crate::{Function, Instr, Operand, RegFlags, RegOperand, VReg};

/// The maximum number of consecutive operations that a query follows, not counting copies and PHIs.
const MAX_DEPTH: u32 = 6;

/// The maximum total number of instructions that a query visits.
const MAX_VISITED_INSTRS: u32 = 200;

/// A bit range of a register: the register, the bit offset and the width.
type RegSlice = (VReg, u32, u32);

/// The state of one known-bits query.
pub struct KnownBitsQuery<'a> {
    func: &'a Function,
    defines_all_lanes: &'a dyn Fn(Instr) -> bool,
    remaining_visits: u32,
    /// The optimistic assumptions for the PHIs that are being evaluated. `visit_phi` verifies them.
    phi_assumptions: SmallVec<(RegSlice, KnownBits), 8>,
}

fn get_reg_slice(operand: RegOperand, offset: u32, bits: u32) -> Option<RegSlice> {
    let start = if operand.sub.is_none() { 0 } else { operand.sub.get_bit_offset() };
    operand.reg.as_vreg().filter(|_| !operand.has_flags(RegFlags::UNDEF)).map(|vreg| (vreg, start + offset, bits))
}

/// Returns the memory width and signedness if `family` is an 8-bit or 16-bit load that extends to 32 bits.
fn classify_extending_load(family: Family) -> Option<(u32, Signedness)> {
    use family::*;
    Some(match family {
        GLOBAL_LOAD_UBYTE
        | GLOBAL_LOAD_UBYTE_SADDR
        | FLAT_LOAD_UBYTE
        | DS_READ_U8
        | S_LOAD_U8_IMM
        | SCRATCH_LOAD_UBYTE
        | SCRATCH_LOAD_UBYTE_SADDR => (8, Signedness::Unsigned),
        GLOBAL_LOAD_SBYTE
        | GLOBAL_LOAD_SBYTE_SADDR
        | FLAT_LOAD_SBYTE
        | DS_READ_I8
        | S_LOAD_I8_IMM
        | SCRATCH_LOAD_SBYTE
        | SCRATCH_LOAD_SBYTE_SADDR => (8, Signedness::Signed),
        GLOBAL_LOAD_USHORT
        | GLOBAL_LOAD_USHORT_SADDR
        | FLAT_LOAD_USHORT
        | DS_READ_U16
        | S_LOAD_U16_IMM
        | SCRATCH_LOAD_USHORT
        | SCRATCH_LOAD_USHORT_SADDR => (16, Signedness::Unsigned),
        GLOBAL_LOAD_SSHORT
        | GLOBAL_LOAD_SSHORT_SADDR
        | FLAT_LOAD_SSHORT
        | DS_READ_I16
        | S_LOAD_I16_IMM
        | SCRATCH_LOAD_SSHORT
        | SCRATCH_LOAD_SSHORT_SADDR => (16, Signedness::Signed),
        _ => return None,
    })
}

impl<'a> KnownBitsQuery<'a> {
    /// Creates a query on `func`. `defines_all_lanes` must return true only if the given def of a vector register has
    /// executed in every lane that the caller observes.
    pub fn new(func: &'a Function, defines_all_lanes: &'a dyn Fn(Instr) -> bool) -> Self {
        KnownBitsQuery {
            func,
            defines_all_lanes,
            remaining_visits: MAX_VISITED_INSTRS,
            phi_assumptions: SmallVec::new(),
        }
    }

    /// Returns the known bits of the `bits` bits of `vreg` that start at `offset`. `bits` must be at most 64.
    pub fn compute_known_bits(mut self, vreg: VReg, offset: u32, bits: u32) -> KnownBits {
        self.visit_slice((vreg, offset, bits), MAX_DEPTH)
    }

    /// Returns the full def of `vreg`, unless the visit budget is exhausted.
    fn get_def(&mut self, vreg: VReg) -> Option<Instr<'a>> {
        self.remaining_visits = self.remaining_visits.checked_sub(1)?;
        let def = self.func.get_vreg_def(vreg).filter(|def| def.get_dst_vreg() == Some(vreg))?;
        let is_ordinary =
            self.func.get_reg_class(vreg)?.get_bit_width() > 1 && self.func.get_vreg_flags(vreg).is_none();
        (is_ordinary && (self.func.is_sgpr(vreg) || (self.defines_all_lanes)(def))).then_some(def)
    }

    fn visit_operand(&mut self, operand: Operand, offset: u32, bits: u32, depth: u32) -> KnownBits {
        match operand {
            Operand::Imm(value) => KnownBits::from_constant(value as u64, 64).extract_bits(offset, bits),
            Operand::Reg(reg_operand)
                if self.func.get_bit_width(reg_operand).is_some_and(|reg_bits| offset + bits <= reg_bits) =>
            {
                get_reg_slice(reg_operand, offset, bits)
                    .map_or(KnownBits::new_unknown(bits), |slice| self.visit_slice(slice, depth))
            }
            _ => KnownBits::new_unknown(bits),
        }
    }

    fn visit_slice(&mut self, slice: RegSlice, depth: u32) -> KnownBits {
        let (vreg, offset, bits) = slice;
        if let Some(&(_, assumed)) = self.phi_assumptions.iter().find(|(other, _)| *other == slice) {
            return assumed;
        }
        let unknown = KnownBits::new_unknown(bits);
        let Some(def) = self.get_def(vreg) else { return unknown };
        let is_dword = self.func.get_bit_width(vreg) == Some(32);
        match def.opcode() {
            op::PHI => self.visit_phi(slice, depth).unwrap_or(unknown),
            // In SelectionDAG output before `si-fix-sgpr-copies`, a copy of SCC produces a lane mask.
            op::COPY if def.get_operand(1).as_phys_reg() == Some(reg::SCC) => {
                let is_integer = self.func.properties.contains(crate::Properties::SELECTED);
                if is_integer { KnownBits::from_max_value(1, 64).extract_bits(offset, bits) } else { unknown }
            }
            op::COPY => self.visit_operand(def.get_operand(1), offset, bits, depth),
            op::REG_SEQUENCE => {
                let mut parts = def.iter_reg_sequence_inputs().filter(|(_, _, sub)| {
                    (sub.get_bit_offset()..sub.get_bit_offset() + sub.get_bit_width()).contains(&offset)
                });
                let Some((_, part, sub)) = parts.next() else { return unknown };
                let low_width = bits.min(sub.get_bit_offset() + sub.get_bit_width() - offset);
                let low = self.visit_operand(part.into(), offset - sub.get_bit_offset(), low_width, depth);
                if low_width == bits {
                    low
                } else {
                    low.concat_high(self.visit_slice((vreg, offset + low_width, bits - low_width), depth))
                }
            }
            _ if def.may_load() => {
                classify_extending_load(def.get_family()).filter(|_| is_dword).map_or(unknown, |(width, sign)| {
                    KnownBits::new_unknown(width).extend_to_width(sign, 32).extract_bits(offset, bits)
                })
            }
            _ => self.visit_alu(def, depth).map_or(unknown, |result| result.extract_bits(offset, bits)),
        }
    }

    /// Returns the known bits of the result of the ALU instruction `def`.
    fn visit_alu(&mut self, def: Instr, depth: u32) -> Option<KnownBits> {
        let semantics = OpcodeSemantics::from_opcode(def.opcode()).filter(|semantics| !semantics.op.is_compare())?;
        let is_modeled = transfer::is_modeled(semantics.op) && (depth > 0 || semantics.op == Op::Mov);
        let alu = (is_modeled || semantics.result_bits == 16 || def.has_property(Flag::Sdwa))
            .then(|| Alu::from_instr(def))??;
        let (dst, mut sources) =
            (alu.result.filter(|dst| dst.index == 0 && alu.element_count == 1)?, [KnownBits::new_unknown(1); 3]);
        let mut result = KnownBits::new_unknown(alu.operation.result_bits);
        if is_modeled {
            let requires_all = transfer::requires_all_sources(alu.get_op());
            let is_computable = sources.iter_mut().zip(&alu.sources).all(|(known, source)| {
                *known = self.visit_source(source, depth.saturating_sub(1));
                !(requires_all && source.condition.is_none() && known.is_unknown())
            });
            if is_computable {
                result = KnownBits::compute_for_operation(&alu.operation, sources);
            }
        }
        let written = result.extract_bits(0, dst.width);
        let shifted =
            if dst.offset == 0 { written } else { KnownBits::from_constant(0, dst.offset).concat_high(written) };
        match dst.unused_bits {
            UnusedBits::Zero => Some(shifted.extend_to_width(Signedness::Unsigned, 32)),
            UnusedBits::SignExtended => Some(shifted.extend_to_width(Signedness::Signed, 32)),
            _ => (dst.offset == 0).then_some(written),
        }
    }

    fn visit_source(&mut self, source: &Source, depth: u32) -> KnownBits {
        let field = source.get_field(0);
        let sign = match field.extension {
            _ if source.condition.is_some_and(|kind| kind != ConditionKind::Value) || field.abs || field.neg => None,
            ExtensionKind::Zero => Some(Signedness::Unsigned),
            ExtensionKind::Sign => Some(Signedness::Signed),
            ExtensionKind::FloatExtend => None,
        };
        sign.map_or(KnownBits::new_unknown(source.bits), |sign| {
            self.visit_operand(source.operand, field.offset, field.width, depth).extend_to_width(sign, source.bits)
        })
    }

    /// Treats a web of PHIs as one value. Assumes the known bits of its first informative input, and weakens that
    /// assumption to a fixed point over all inputs.
    fn visit_phi(&mut self, start: RegSlice, depth: u32) -> Option<KnownBits> {
        let (mut web, mut inputs) = (SmallVec::<RegSlice, 8>::from(&[start]), SmallVec::<RegSlice, 8>::new());
        let mut next = 0;
        while let Some(&(vreg, offset, bits)) = web.get(next) {
            for (_, value, _) in self.get_def(vreg)?.iter_incoming() {
                self.remaining_visits = self.remaining_visits.checked_sub(1)?;
                let slice = get_reg_slice(value, offset, bits)?;
                let is_assumed = self.phi_assumptions.iter().any(|(other, _)| *other == slice);
                let list = if self.func.get_vreg_def(slice.0)?.opcode() == op::PHI && !is_assumed {
                    &mut web
                } else {
                    &mut inputs
                };
                if !list.contains(&slice) {
                    list.push(slice);
                }
            }
            next += 1;
        }
        let outer_assumption_count = self.phi_assumptions.len();
        let visit_with_assumption = |query: &mut Self, assumption: KnownBits, input: RegSlice| {
            query.phi_assumptions.extend(web.iter().map(|&slice| (slice, assumption)));
            let known = query.visit_slice(input, depth);
            query.phi_assumptions.truncate(outer_assumption_count);
            known
        };
        let unknown = KnownBits::new_unknown(start.2);
        // An input on a back edge has no known bits until there is an assumption.
        let mut known = inputs
            .iter()
            .map(|&input| visit_with_assumption(self, unknown, input))
            .find(|known| !known.is_unknown())?;
        loop {
            let assumption = known;
            for &input in &inputs {
                known = Some(known.intersect_with(visit_with_assumption(self, known, input)))
                    .filter(|known| !known.is_unknown())?;
            }
            if known == assumption {
                return Some(known);
            }
        }
    }
}
