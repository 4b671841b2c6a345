//! Alternative encodings in which an instruction takes a constant without a register.

use mir::legality::get_commuted_opcode;
use mir::semantics::{Alu, SourceField, sign_extend};
use mir::target::{Flag, OpName, Opcode, Relation, feature, op};
use mir::{Instr, InstrBuilder, Operand, RegOperand, VReg};

/// A constant, and the register that contains it.
#[derive(Clone, Copy)]
pub(super) struct Constant {
    pub(super) vreg: VReg,
    pub(super) bits: u64,
}

/// An alternative encoding of an instruction.
pub(super) struct Encoding {
    pub(super) instr: InstrBuilder,
    /// The original mask register, if the new instruction writes its mask to VCC instead.
    pub(super) vcc_copy_dst: Option<RegOperand>,
}

/// The forms of a multiply-add: VOP3, with a tied addend, and with a literal factor or a literal addend.
struct MultiplyAdd {
    untied: Opcode,
    tied: Opcode,
    literal_opcodes: Option<[Opcode; 2]>,
}

const MULTIPLY_ADDS: [MultiplyAdd; 3] = [
    MultiplyAdd {
        untied: op::V_FMA_F32_e64,
        tied: op::V_FMAC_F32_e64,
        literal_opcodes: Some([op::V_FMAMK_F32, op::V_FMAAK_F32]),
    },
    MultiplyAdd {
        untied: op::V_MAD_F32_e64,
        tied: op::V_MAC_F32_e64,
        literal_opcodes: Some([op::V_MADMK_F32, op::V_MADAK_F32]),
    },
    MultiplyAdd { untied: op::V_FMA_F64_e64, tied: op::V_FMAC_F64_e64, literal_opcodes: None },
];

/// An ALU instruction in which the register of a constant is replaced with another operand.
pub(super) struct ConstantUser<'f> {
    instr: Instr<'f>,
    /// The instruction after the substitution.
    substituted: InstrBuilder,
    /// The operand indices of the sources: in semantic order for a multiply-add, otherwise in encoding order.
    source_indices: [Option<usize>; 3],
    has_modifiers: bool,
}

impl<'f> ConstantUser<'f> {
    /// Substitutes an immediate for the register of `constant` in `instr`.
    pub(super) fn with_immediate(instr: Instr<'f>, constant: Constant) -> Option<ConstantUser<'f>> {
        ConstantUser::new(instr, constant.vreg, |register, index, bits| {
            let value = u128::from(constant.bits).unbounded_shr(if register.sub.is_none() {
                0
            } else {
                register.sub.get_bit_offset()
            });
            let is_half =
                bits == 16 && instr.get_desc().get_operand_info(index)?.get_kind().get_source_type()?.is_float();
            Some(Operand::Imm(if is_half { (value as u16).into() } else { sign_extend(value, bits) as i64 }))
        })
    }

    /// Substitutes `new` for `old` in `instr`, unless a subregister of `old` is used.
    pub(super) fn with_register(instr: Instr<'f>, old: VReg, new: RegOperand) -> Option<ConstantUser<'f>> {
        ConstantUser::new(instr, old, |register, _, _| register.sub.is_none().then_some(new.into()))
    }

    fn new(
        instr: Instr<'f>,
        vreg: VReg,
        substitute: impl Fn(RegOperand, usize, u32) -> Option<Operand>,
    ) -> Option<ConstantUser<'f>> {
        (!instr.is_in_bundle() && !instr.opcode().has_any_property(&[Flag::Vop3p, Flag::Sdwa, Flag::Generic]))
            .then_some(())?;
        let (alu, mut substituted) = (Alu::from_instr(instr)?, InstrBuilder::from_instr(instr));
        for (index, register) in instr.iter_regs().filter(|(_, register)| register.reg == vreg.into()) {
            let source = alu.sources.iter().find(|source| source.index == Some(index) && source.condition.is_none())?;
            let is_low_part =
                SourceField { abs: false, neg: false, ..source.get_field(0) } == SourceField::from_width(source.bits);
            (is_low_part && source.bits >= 16 && !register.has_flags(mir::RegFlags::UNDEF)).then_some(())?;
            *substituted.operands.get_mut(index)? = substitute(register, index, source.bits)?;
        }
        let opcode = instr.opcode();
        let source_indices = match MULTIPLY_ADDS
            .iter()
            .any(|entry| entry.literal_opcodes.is_some_and(|opcodes| opcodes.contains(&opcode)))
        {
            true => [0, 1, 2].map(|source| alu.sources[source].index),
            false => OpName::SOURCES.map(|name| instr.get_desc().get_operand_index(name)),
        };
        // An integer add with the clamp bit decodes as a saturating add without modifiers, but only VOP3 has that bit.
        Some(ConstantUser {
            instr,
            substituted,
            source_indices,
            has_modifiers: !alu.has_no_modifiers() || instr.has_modifiers(),
        })
    }

    /// Returns the first legal encoding. One that defines VCC is tried last, and requires `may_use_vcc` to return true.
    pub(super) fn find_legal_encoding(&self, may_use_vcc: impl FnOnce() -> bool) -> Option<Encoding> {
        let func = self.instr.func;
        let is_legal = |new: &InstrBuilder| {
            let mut operands = new.get_desc().iter_operands().zip(&new.operands);
            new.is_legal_in_function(func)
                && operands.all(|(info, operand)| info.get_tied_def().is_none() || operand.as_vreg().is_some())
        };
        let swap_options = || [false, true].into_iter();
        let found = swap_options()
            .filter_map(|swap| self.build_literal_multiply_add(swap))
            .chain(std::iter::once_with(|| self.substituted.clone()))
            .chain(std::iter::once_with(|| self.build_untied_multiply_add()).flatten())
            .chain(swap_options().filter_map(|swap| self.build_e32_form(swap)))
            .find(is_legal)?;
        let vcc_copy_dst = self.instr.get_dst().filter(|_| found.get_desc().get_def_count() == 0);
        (vcc_copy_dst.is_none() || may_use_vcc()).then_some(Encoding { instr: found, vcc_copy_dst })
    }

    fn get_sources(&self, swap: bool) -> [Option<Operand>; 3] {
        let [a, b, c] = self.source_indices.map(|index| self.substituted.operands.get(index?).copied());
        if swap { [b, a, c] } else { [a, b, c] }
    }

    fn find_multiply_add(&self) -> Option<&'static MultiplyAdd> {
        let opcode = self.instr.opcode();
        MULTIPLY_ADDS.iter().find(|entry| {
            [entry.untied, entry.tied].contains(&opcode)
                || entry.literal_opcodes.is_some_and(|opcodes| opcodes.contains(&opcode))
        })
    }

    /// Returns an `opcode` instruction with the same destination and metadata, and no sources yet.
    fn build_template(&self, opcode: Opcode) -> Option<InstrBuilder> {
        // Extra implicit operands would be dropped.
        (self.instr.operands().len() == self.instr.get_desc().get_total_operand_count()).then_some(())?;
        let new = self.instr.func.build_instr(opcode).with_metadata_from(self.instr);
        Some(if new.get_desc().get_def_count() == 0 { new } else { new.add_def(self.instr.get_dst()?) })
    }

    /// Returns the form with a literal operand, such as `V_FMAMK` or `V_FMAAK`.
    fn build_literal_multiply_add(&self, swap: bool) -> Option<InstrBuilder> {
        let [literal_factor_opcode, literal_addend_opcode] =
            self.find_multiply_add()?.literal_opcodes.filter(|_| !self.has_modifiers)?;
        let subtarget = &self.instr.func.subtarget;
        let is_literal = |operand: Operand| {
            operand.as_imm().is_some_and(|value| !subtarget.is_inline_constant(value, mir::target::ValueType::F32))
        };
        let [a, b, c] = self.get_sources(swap);
        let opcode =
            if is_literal(c?) { literal_addend_opcode } else { is_literal(b?).then_some(literal_factor_opcode)? };
        Some(self.build_template(opcode)?.add_operands([a?, b?, c?]))
    }

    /// Returns the VOP3 multiply-add, whose addend is not tied.
    fn build_untied_multiply_add(&self) -> Option<InstrBuilder> {
        let new = self
            .build_template(self.find_multiply_add()?.untied)?
            .with_sources(self.get_sources(false).into_iter().flatten());
        let fields = OpName::SOURCE_MODIFIERS.into_iter().chain([OpName::Clamp, OpName::Omod]);
        Some(fields.fold(new, |new, name| new.with_operand(name, self.instr.get_named_imm(name))))
    }

    /// Returns the 32-bit encoding, which accepts a literal on subtargets where VOP3 does not.
    fn build_e32_form(&self, swap: bool) -> Option<InstrBuilder> {
        let (subtarget, opcode) = (&self.instr.func.subtarget, self.instr.opcode());
        let e64_opcode = if swap { get_commuted_opcode(subtarget, opcode)? } else { opcode };
        let e32_opcode = subtarget
            .get_desc(e64_opcode)
            .get_related_opcode(Relation::E32)
            .filter(|_| !self.has_modifiers && !subtarget.has_feature(feature::VOP3_LITERAL))?;
        let is_compare = e32_opcode.has_property(Flag::Vopc) && self.instr.get_dst_vreg().is_some();
        let e32_desc = subtarget.get_desc(e32_opcode);
        let needs_carry = e32_desc.iter_implicit_defs().len() > 0 && !is_compare
            || self.instr.get_desc().has_operand(OpName::Src2) && !e32_desc.has_operand(OpName::Src2);
        Some(
            self.build_template(e32_opcode)
                .filter(|_| !needs_carry)?
                .with_sources(self.get_sources(swap).into_iter().flatten()),
        )
    }
}
