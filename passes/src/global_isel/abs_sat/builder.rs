//! A builder for the generic instructions that replace one instruction. It assigns banks if the original has them.

use itertools::Itertools;
use mir::semantics::{Signedness, sign_extend};
use mir::target::{Opcode, feature, op};
use mir::{
    Bank, Constraint, Function, InsertPoint, InstrBuilder, InstrId, Operand, Predicate, Properties, ScalarKind, Ty,
    VReg,
};

use super::bank_assignment::{BankAssignment, ExecutionUnit};
use super::operation::{S16, S32, V2S16, get_shape};
use super::rules::{Phase, mishandles_16bit_unmerge};
use super::utils::{erase_dead_instrs, get_reg_bank};

pub(super) struct Builder<'f> {
    pub(super) func: &'f mut Function,
    pub(super) unit: ExecutionUnit,
    pub(super) phase: Phase,
    bank: Option<Bank>,
    /// The scalar kind of the original result, which every new register gets.
    kind: ScalarKind,
    replaced: InstrId,
    created_instrs: Vec<InstrId>,
}

impl<'f> Builder<'f> {
    pub(super) fn new(
        func: &'f mut Function,
        replaced: InstrId,
        assignment: &BankAssignment,
        phase: Phase,
    ) -> Builder<'f> {
        let result_type = func.get_instr(replaced).get_dst_vreg().and_then(|result| func.get_type(result));
        let kind = result_type.map_or(ScalarKind::Any, Ty::kind);
        Builder {
            func,
            unit: assignment.unit,
            phase,
            bank: assignment.bank,
            kind,
            replaced,
            created_instrs: Vec::new(),
        }
    }

    /// Replaces the original instruction's result with the new register `value`, and returns the live new instructions.
    pub(super) fn replace_original(mut self, value: VReg) -> Vec<InstrId> {
        let result = self.func.get_instr(self.replaced).get_dst_vreg().expect("an operation has a result");
        let last = if self.func.get_constraint(value) == self.func.get_constraint(result) {
            let def = self.func.get_vreg_def(value).expect("a new register has one definition").id;
            self.func.replace_reg_with(value, result);
            def
        } else {
            self.insert_instr(InstrBuilder::build_copy(result, value))
        };
        self.func.erase(self.replaced);
        erase_dead_instrs(self.func, &self.created_instrs.iter().copied().filter(|&id| id != last).collect_vec());
        self.created_instrs.retain(|&id| self.func.try_get_instr(id).is_some());
        self.created_instrs
    }

    fn insert_instr(&mut self, new: InstrBuilder) -> InstrId {
        let id = self.func.insert(InsertPoint::Before(self.replaced), new);
        self.created_instrs.push(id);
        id
    }

    fn create_vreg(&mut self, ty: Ty) -> VReg {
        self.func
            .create_generic_vreg(self.bank.map_or(Constraint::None, Constraint::Bank), Some(ty.with_kind(self.kind)))
    }

    /// Creates a register for a carry or a compare result. After bank selection, a scalar condition is `s32`.
    fn create_condition_vreg(&mut self) -> VReg {
        let is_widened = self.func.properties.contains(Properties::REG_BANK_SELECTED);
        match self.bank {
            Some(Bank::Sgpr) if is_widened => self.create_vreg(S32),
            Some(Bank::Vgpr) => {
                self.func.create_generic_vreg(Constraint::Bank(Bank::Vcc), Some(Ty::new_scalar(1).with_kind(self.kind)))
            }
            _ => self.create_vreg(Ty::new_scalar(1)),
        }
    }

    pub(super) fn get_type(&self, value: VReg) -> Ty {
        get_shape(self.func, value).expect("generic registers have types")
    }

    pub(super) fn build_instr(&mut self, opcode: Opcode, ty: Ty, sources: &[VReg]) -> VReg {
        let result = self.create_vreg(ty);
        self.insert_instr(self.func.build_instr(opcode).add_def(result).add_operands(sources.iter().copied()));
        result
    }

    /// Returns `value`, or a copy of it if it is in a different bank than new registers.
    pub(super) fn copy_to_bank(&mut self, value: VReg) -> VReg {
        let is_other_bank =
            self.bank.zip(get_reg_bank(self.func, value)).is_some_and(|(own_bank, value_bank)| own_bank != value_bank);
        if is_other_bank { self.build_instr(op::COPY, self.get_type(value), &[value]) } else { value }
    }

    /// Builds a scalar constant of up to 64 bits, or a splat vector of `value`.
    pub(super) fn build_constant(&mut self, ty: Ty, value: i64) -> VReg {
        let (element, bits) = (self.create_vreg(ty.get_element_type()), ty.element_bits());
        let value = sign_extend(value as u128, bits) as i64;
        self.insert_instr(
            self.func
                .build_instr(op::G_CONSTANT)
                .add_def(element)
                .add_operand(Operand::Int { bits: bits as u16, value }),
        );
        if ty.is_vector() {
            self.build_instr(op::G_BUILD_VECTOR, ty, &vec![element; ty.get_element_count().into()])
        } else {
            element
        }
    }

    pub(super) fn build_binary_op(&mut self, opcode: Opcode, lhs: VReg, rhs: VReg) -> VReg {
        self.build_instr(opcode, self.get_type(lhs), &[lhs, rhs])
    }

    /// Builds `lhs opcode constant`.
    pub(super) fn build_binary_op_imm(&mut self, opcode: Opcode, lhs: VReg, constant: i64) -> VReg {
        let rhs = self.build_constant(self.get_type(lhs), constant);
        self.build_binary_op(opcode, lhs, rhs)
    }

    /// Builds `constant - value`.
    pub(super) fn build_sub_from_imm(&mut self, constant: i64, value: VReg) -> VReg {
        let lhs = self.build_constant(self.get_type(value), constant);
        self.build_binary_op(op::G_SUB, lhs, value)
    }

    /// Builds -1 if `dword` is negative, and 0 otherwise.
    pub(super) fn build_sign_mask(&mut self, dword: VReg) -> VReg {
        self.build_binary_op_imm(op::G_ASHR, dword, 31)
    }

    pub(super) fn build_icmp(&mut self, predicate: Predicate, lhs: VReg, rhs: VReg) -> VReg {
        let condition = self.create_condition_vreg();
        self.insert_instr(
            self.func.build_instr(op::G_ICMP).add_def(condition).add_operand(predicate).add_operands([lhs, rhs]),
        );
        condition
    }

    pub(super) fn build_is_negative(&mut self, value: VReg) -> VReg {
        let zero = self.build_constant(self.get_type(value), 0);
        self.build_icmp(Predicate::Slt, value, zero)
    }

    /// Builds the XOR of the conditions `lhs` and `rhs`.
    pub(super) fn build_condition_xor(&mut self, lhs: VReg, rhs: VReg) -> VReg {
        let condition = self.create_condition_vreg();
        self.insert_instr(self.func.build_instr(op::G_XOR).add_def(condition).add_operands([lhs, rhs]));
        condition
    }

    /// Builds a 32-bit add or subtract with an optional carry-in. Returns the result and the carry-out.
    pub(super) fn build_carry_op(&mut self, is_add: bool, lhs: VReg, rhs: VReg, carry: Option<VReg>) -> (VReg, VReg) {
        let opcode = match (is_add, carry) {
            (true, None) => op::G_UADDO,
            (true, Some(_)) => op::G_UADDE,
            (false, None) => op::G_USUBO,
            (false, Some(_)) => op::G_USUBE,
        };
        let (result, carry_out) = (self.create_vreg(S32), self.create_condition_vreg());
        self.insert_instr(
            self.func
                .build_instr(opcode)
                .add_def(result)
                .add_def(carry_out)
                .add_operands([lhs, rhs])
                .add_operands(carry),
        );
        (result, carry_out)
    }

    pub(super) fn build_ext(&mut self, sign: Signedness, value: VReg, ty: Ty) -> VReg {
        self.build_instr(if sign == Signedness::Signed { op::G_SEXT } else { op::G_ZEXT }, ty, &[value])
    }

    /// Extends the low `bits` bits of `dword` to 32 bits.
    pub(super) fn build_ext_in_reg(&mut self, sign: Signedness, dword: VReg, bits: u32) -> VReg {
        match sign {
            _ if bits == 32 => dword,
            Signedness::Unsigned => self.build_binary_op_imm(op::G_AND, dword, (1 << bits) - 1),
            Signedness::Signed => {
                let result = self.create_vreg(S32);
                self.insert_instr(
                    self.func
                        .build_instr(op::G_SEXT_INREG)
                        .add_def(result)
                        .add_operand(dword)
                        .add_operand(i64::from(bits)),
                );
                result
            }
        }
    }

    /// Truncates or any-extends each element of `value` to `ty`.
    pub(super) fn build_anyext_or_trunc(&mut self, value: VReg, ty: Ty) -> VReg {
        match self.get_type(value).get_bit_width() {
            bits if bits == ty.get_bit_width() => value,
            bits => self.build_instr(if bits < ty.get_bit_width() { op::G_ANYEXT } else { op::G_TRUNC }, ty, &[value]),
        }
    }

    /// Returns true if the elements of `wide_ty` must be packed and unpacked explicitly, because the legalizer has run.
    fn needs_shifts(&self, wide_ty: Ty, part_ty: Ty) -> bool {
        part_ty == S16
            && wide_ty.get_element_count().is_multiple_of(2)
            && self.func.properties.contains(Properties::LEGALIZED)
    }

    /// Splits `value` into parts of type `part_ty`, least significant first.
    pub(super) fn build_unmerge(&mut self, value: VReg, part_ty: Ty) -> Vec<VReg> {
        let wide_ty = self.get_type(value);
        if wide_ty == part_ty {
            return vec![value];
        }
        let is_unmerge_unsafe =
            mishandles_16bit_unmerge(self.func) && part_ty == S16 && wide_ty.get_element_count().is_multiple_of(2);
        if self.needs_shifts(wide_ty, part_ty) || is_unmerge_unsafe {
            return self.build_unmerge(value, V2S16).into_iter().flat_map(|pair| self.unpack_v2s16(pair)).collect();
        }
        let parts =
            (0..wide_ty.get_bit_width() / part_ty.get_bit_width()).map(|_| self.create_vreg(part_ty)).collect_vec();
        let unmerge =
            parts.iter().fold(self.func.build_instr(op::G_UNMERGE_VALUES), |unmerge, &part| unmerge.add_def(part));
        self.insert_instr(unmerge.add_operand(value));
        parts
    }

    /// Merges `parts`, least significant first, into a value of type `wide_ty`.
    pub(super) fn build_merge(&mut self, parts: &[VReg], wide_ty: Ty) -> VReg {
        let part_ty = self.get_type(parts[0]);
        if wide_ty == part_ty {
            return parts[0];
        }
        if self.needs_shifts(wide_ty, part_ty) {
            let pairs = parts.iter().tuples().map(|(&low, &high)| self.pack_v2s16(low, high)).collect_vec();
            return self.build_merge(&pairs, wide_ty);
        }
        let opcode = match (wide_ty.is_vector(), part_ty.is_vector()) {
            (false, _) => op::G_MERGE_VALUES,
            (true, false) => op::G_BUILD_VECTOR,
            (true, true) => op::G_CONCAT_VECTORS,
        };
        self.build_instr(opcode, wide_ty, parts)
    }

    fn unpack_v2s16(&mut self, pair: VReg) -> [VReg; 2] {
        let dword = self.build_instr(op::G_BITCAST, S32, &[pair]);
        let high = self.build_binary_op_imm(op::G_LSHR, dword, 16);
        [dword, high].map(|dword| self.build_anyext_or_trunc(dword, S16))
    }

    fn pack_v2s16(&mut self, low: VReg, high: VReg) -> VReg {
        if self.func.subtarget.has_feature(feature::VOP3P) {
            return self.build_instr(op::G_BUILD_VECTOR, V2S16, &[low, high]);
        }
        let (low, high) = (self.build_ext(Signedness::Unsigned, low, S32), self.build_anyext_or_trunc(high, S32));
        let high = self.build_binary_op_imm(op::G_SHL, high, 16);
        let dword = self.build_binary_op(op::G_OR, low, high);
        self.build_instr(op::G_BITCAST, V2S16, &[dword])
    }
}
