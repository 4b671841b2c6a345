//! Selection of machine instructions for legal operations. Registers keep their types, because generic instructions
//! may still use and define them.

use mir::semantics::Signedness;
use mir::target::{Flag, Generation, OpName, Opcode, RegClass, Subtarget, class, feature, op};
use mir::{Bank, Constraint, Function, InsertPoint, InstrBuilder, InstrId, Operand, RegFlags, RegOperand, Ty, VReg};

use super::operation::{OperationKind, S16, S32, V2S16, get_integer_range, get_shape};
use super::utils::{erase_dead_instrs, get_constant_value, get_generic_sources, get_reg_bank};

/// The generic opcodes in scalar expansions that map to a single SALU instruction.
const SCALAR_OPCODES: [(Opcode, Opcode); 7] = [
    (op::G_ABS, op::S_ABS_I32),
    (op::G_ADD, op::S_ADD_I32),
    (op::G_SUB, op::S_SUB_I32),
    (op::G_SMIN, op::S_MIN_I32),
    (op::G_SMAX, op::S_MAX_I32),
    (op::G_UMIN, op::S_MIN_U32),
    (op::G_UMAX, op::S_MAX_U32),
];

/// The source modifier that selects the high half for the second element of a packed instruction.
const OP_SEL_1: i64 = 8;

/// Selects `id`, an instruction from an expansion. Merges, unmerges, other bit moves and carry chains are left to llc.
pub(super) fn select_instr(func: &mut Function, id: InstrId) {
    let Some(instr) = func.try_get_instr(id) else { return };
    let (Some(result), Some(sources), opcode) = (instr.get_dst_vreg(), get_generic_sources(instr), instr.opcode())
    else {
        return;
    };
    let source_defs = sources.iter().filter_map(|&source| func.get_vreg_def(source));
    let constants: Vec<InstrId> = source_defs.filter(|def| def.opcode() == op::G_CONSTANT).map(|def| def.id).collect();
    let is_scalar = get_reg_bank(func, result) == Some(Bank::Sgpr);
    let ty = get_shape(func, result).expect("generic registers have types");
    let mut builder = MachineBuilder::new(func, id, is_scalar);
    let last = match OperationKind::from_opcode(opcode) {
        Some(kind) if !is_scalar => Some(builder.select_vector_op(kind, ty, &sources)),
        _ if is_scalar && ty == S32 => builder.select_scalar_op(opcode, &sources),
        _ => None,
    };
    if let Some(last) = last {
        builder.replace_original(last, result);
        erase_dead_instrs(func, &constants);
    }
}

/// Replaces `id` with the signed 32-bit median of `sources`.
pub(super) fn select_med3(func: &mut Function, id: InstrId, sources: [VReg; 3]) {
    let result = func.get_instr(id).get_dst_vreg().expect("a clamp has a result");
    let med3 = func.build_instr(op::V_MED3_I32_e64);
    let mut builder = MachineBuilder::new(func, id, false);
    let sources = sources.map(|source| builder.constrain_source(source));
    builder.replace_original(med3.with_sources(sources), result);
}

/// Returns the VALU add or subtract opcode whose clamp bit saturates with the signedness of `kind`.
fn get_vector_add_sub_opcode(subtarget: &Subtarget, kind: OperationKind, ty: Ty) -> Opcode {
    let [add, subtract] = match (kind.get_signedness(), ty) {
        (Signedness::Signed, V2S16) => [op::V_PK_ADD_I16, op::V_PK_SUB_I16],
        (Signedness::Unsigned, V2S16) => [op::V_PK_ADD_U16, op::V_PK_SUB_U16],
        (Signedness::Signed, S16) => [op::V_ADD_I16_e64, op::V_SUB_I16_e64],
        (Signedness::Unsigned, S16) if subtarget.generation() < Generation::Gfx10 => {
            [op::V_ADD_U16_e64, op::V_SUB_U16_e64]
        }
        (Signedness::Unsigned, S16) => [op::V_ADD_NC_U16_e64, op::V_SUB_NC_U16_e64],
        (Signedness::Signed, _) => [op::V_ADD_I32_e64, op::V_SUB_I32_e64],
        _ if subtarget.has_feature(feature::ADD_NO_CARRY_INSTS) => [op::V_ADD_U32_e64, op::V_SUB_U32_e64],
        _ => [op::V_ADD_CO_U32_e64, op::V_SUB_CO_U32_e64],
    };
    subtarget.get_16_bit_opcode(if kind.is_add() { add } else { subtract })
}

fn get_vector_smax_opcode(subtarget: &Subtarget, ty: Ty) -> Opcode {
    match ty {
        V2S16 => op::V_PK_MAX_I16,
        S16 if subtarget.generation() == Generation::Gfx10 => op::V_MAX_I16_opsel_e64,
        S16 => subtarget.get_16_bit_opcode(op::V_MAX_I16_e64),
        _ => op::V_MAX_I32_e64,
    }
}

/// Emits SALU or VALU instructions that replace a generic one. Its methods take instructions without a def and add it.
struct MachineBuilder<'f> {
    func: &'f mut Function,
    replaced: InstrId,
    bank: Bank,
    class: RegClass,
}

impl<'f> MachineBuilder<'f> {
    fn new(func: &'f mut Function, replaced: InstrId, is_scalar: bool) -> MachineBuilder<'f> {
        let is_half = func.get_instr(replaced).get_dst_vreg().and_then(|result| get_shape(func, result)) == Some(S16);
        let (bank, class) = match is_scalar {
            true => (Bank::Sgpr, class::SREG_32),
            false if is_half && func.subtarget.uses_true16() => (Bank::Vgpr, class::VGPR_16),
            false => (Bank::Vgpr, class::VGPR_32),
        };
        MachineBuilder { func, replaced, bank, class }
    }

    fn insert_instr(&mut self, new: InstrBuilder) {
        self.func.insert(InsertPoint::Before(self.replaced), new);
    }

    /// Constrains `vreg` to `self.class`. Returns false if that is not possible.
    fn constrain_reg_class(&mut self, vreg: VReg) -> bool {
        // The result of a `G_ASSERT_*` hint must not have a class unless its source has the same one.
        let is_hint = |opcode| matches!(opcode, op::G_ASSERT_SEXT | op::G_ASSERT_ZEXT | op::G_ASSERT_ALIGN);
        if self.func.get_vreg_def(vreg).is_some_and(|def| is_hint(def.opcode())) {
            return false;
        }
        if self.func.get_constraint(vreg) == Constraint::Bank(self.bank) {
            self.func.set_reg_class(vreg, self.class);
        }
        self.func.constrain_reg_class(vreg, self.class).is_some()
    }

    fn create_vreg_with_type(&mut self, type_source: VReg) -> VReg {
        self.func.create_generic_vreg(Constraint::Class(self.class), self.func.get_type(type_source))
    }

    fn constrain_source(&mut self, value: VReg) -> Operand {
        if self.constrain_reg_class(value) {
            return value.into();
        }
        let copy = self.create_vreg_with_type(value);
        self.insert_instr(InstrBuilder::build_copy(copy, value));
        copy.into()
    }

    fn build_temporary(&mut self, new: InstrBuilder) -> Operand {
        let result = self.func.create_vreg(self.class);
        self.insert_instr(new.add_def(result));
        result.into()
    }

    fn replace_original(&mut self, last: InstrBuilder, result: VReg) {
        let dst = if self.constrain_reg_class(result) { result } else { self.create_vreg_with_type(result) };
        self.insert_instr(last.add_def(dst));
        if dst != result {
            self.insert_instr(InstrBuilder::build_copy(result, dst));
        }
        self.func.erase(self.replaced);
    }

    fn select_vector_op(&mut self, kind: OperationKind, ty: Ty, sources: &[VReg]) -> InstrBuilder {
        let (subtarget, first) = (self.func.subtarget, self.constrain_source(sources[0]));
        if kind != OperationKind::Abs {
            let second = self.constrain_source(sources[1]);
            return self
                .build_vector_instr(get_vector_add_sub_opcode(&subtarget, kind, ty), [first, second])
                .with_operand(OpName::Clamp, 1);
        }
        // Without the clamp bit, signed and unsigned subtraction are equal, and more subtargets have the unsigned
        // opcodes.
        let negation =
            self.build_vector_instr(get_vector_add_sub_opcode(&subtarget, OperationKind::USub, ty), [0.into(), first]);
        let negated = self.build_temporary(negation);
        self.build_vector_instr(get_vector_smax_opcode(&subtarget, ty), [first, negated])
    }

    fn build_vector_instr(&mut self, opcode: Opcode, sources: [Operand; 2]) -> InstrBuilder {
        let mut new = self.func.build_instr(opcode).with_sources(sources);
        if opcode.has_property(Flag::Packed) {
            new = new.with_operand(OpName::Src0Modifiers, OP_SEL_1).with_operand(OpName::Src1Modifiers, OP_SEL_1);
        }
        if self.func.get_desc(opcode).has_operand(OpName::Sdst) {
            let carry = self.func.create_vreg(self.func.subtarget.get_lane_mask_class());
            new = new.with_operand(OpName::Sdst, RegOperand::new(carry).with_flags(RegFlags::DEF | RegFlags::DEAD));
        }
        new
    }

    fn select_scalar_op(&mut self, opcode: Opcode, sources: &[VReg]) -> Option<InstrBuilder> {
        if matches!(opcode, op::G_SEXT | op::G_ZEXT) {
            return self.select_scalar_ext(
                if opcode == op::G_SEXT { Signedness::Signed } else { Signedness::Unsigned },
                sources[0],
            );
        }
        if let Some(&(_, machine_opcode)) = SCALAR_OPCODES.iter().find(|(generic, _)| *generic == opcode) {
            let sources = self.select_scalar_sources(sources);
            return Some(self.func.build_instr(machine_opcode).with_sources(sources).with_dead_implicit_defs());
        }
        let kind = OperationKind::from_opcode(opcode)?;
        let sources = self.select_scalar_sources(sources);
        // SCC is set on overflow. A signed result then saturates to the limit with the sign of the first source.
        let (arithmetic, limit) = match kind {
            OperationKind::UAdd => (op::S_ADD_U32, Operand::Imm(-1)),
            _ => (if kind.is_add() { op::S_ADD_I32 } else { op::S_SUB_I32 }, self.build_signed_limit(sources[0])),
        };
        let wrapped = self.build_temporary(self.func.build_instr(arithmetic).with_sources(sources));
        Some(self.func.build_instr(op::S_CSELECT_B32).with_sources([limit, wrapped]))
    }

    /// Returns the operands for `values`. The last constant becomes an immediate; an instruction can encode one
    /// literal.
    fn select_scalar_sources(&mut self, values: &[VReg]) -> Vec<Operand> {
        let constant = values
            .iter()
            .enumerate()
            .rev()
            .find_map(|(constant_index, &value)| Some((constant_index, get_constant_value(self.func, value)?)));
        let select_operand = |(index, &value): (usize, &VReg)| match constant {
            Some((constant_index, constant)) if constant_index == index => Operand::Imm(constant),
            _ => self.constrain_source(value),
        };
        values.iter().enumerate().map(select_operand).collect()
    }

    /// Builds `i32::MIN` if `sign_source` is negative, and `i32::MAX` otherwise.
    fn build_signed_limit(&mut self, sign_source: Operand) -> Operand {
        let sign = self.build_temporary(
            self.func.build_instr(op::S_ASHR_I32).with_sources([sign_source, 31.into()]).with_dead_implicit_defs(),
        );
        let max_value = Operand::Imm(i32::MAX.into());
        self.build_temporary(
            self.func.build_instr(op::S_XOR_B32).with_sources([sign, max_value]).with_dead_implicit_defs(),
        )
    }

    fn select_scalar_ext(&mut self, sign: Signedness, value: VReg) -> Option<InstrBuilder> {
        // llc would treat an `s1` with a scalar class as a lane mask.
        let bits = self.func.get_type(value).map(Ty::get_bit_width).filter(|&bits| bits > 1)?;
        let (opcode, second) = match (sign, bits) {
            (Signedness::Unsigned, _) => (op::S_AND_B32, Some(get_integer_range(sign, bits).1)),
            (Signedness::Signed, 8) => (op::S_SEXT_I32_I8, None),
            (Signedness::Signed, 16) => (op::S_SEXT_I32_I16, None),
            (Signedness::Signed, _) => (op::S_BFE_I32, Some(i64::from(bits) << 16)),
        };
        let sources = [self.constrain_source(value)].into_iter().chain(second.map(Operand::Imm));
        Some(self.func.build_instr(opcode).with_sources(sources).with_dead_implicit_defs())
    }
}
