//! Folds a move-immediate into a copy or a multiply-add in the same block.

use mir::analysis::{extract_subreg_constant, get_constant_operand, get_move_source};
use mir::legality::{
    CandidateInstr, ClassMatch, constrain_operand_classes, is_aligned_vgpr_pair, is_imm_operand_legal,
    is_inline_operand, match_reg_class,
};
use mir::semantics::Alu;
use mir::target::{OpName, Opcode, PhysReg, RegFile, ValueType, op, sub};
use mir::{InsertPoint, Instr, InstrBuilder, InstrId, Operand, RegOperand, VReg};

use super::state::PeepholeOpt;
use crate::utils::dead_code::erase_def_if_dead;
use crate::utils::lowered::iter_earlier;
use crate::utils::reuse::is_identical_expression;

/// The moves that can replace a copy of a constant. The first one that can define the destination is used.
const MOVE_OPCODES: [Opcode; 5] =
    [op::S_MOV_B32, op::V_MOV_B32_e32, op::S_MOV_B64, op::V_MOV_B64_PSEUDO, op::V_ACCVGPR_WRITE_B32_e64];

/// Returns the forms of a multiply-add with a literal factor and with a literal addend.
fn get_literal_forms(opcode: Opcode) -> Option<[Opcode; 2]> {
    Some(match opcode {
        op::V_MAD_F16_e64 | op::V_MAC_F16_e64 => [op::V_MADMK_F16, op::V_MADAK_F16],
        op::V_MAD_F32_e64 | op::V_MAC_F32_e64 => [op::V_MADMK_F32, op::V_MADAK_F32],
        op::V_FMA_F16_e64 | op::V_FMAC_F16_e64 => [op::V_FMAMK_F16, op::V_FMAAK_F16],
        op::V_FMA_F32_e64 | op::V_FMAC_F32_e64 => [op::V_FMAMK_F32, op::V_FMAAK_F32],
        op::V_FMA_F64_e64 | op::V_FMAC_F64_e64 => [op::V_FMAMK_F64, op::V_FMAAK_F64],
        _ => return None,
    })
}

/// Returns the value that `instr` moves to its result, directly or inverted or bit-reversed.
fn find_moved_constant(instr: Instr) -> Option<i64> {
    match instr.opcode() {
        op::S_MOVK_I32 | op::S_BREV_B32 | op::V_BFREV_B32_e32 | op::S_NOT_B32 | op::V_NOT_B32_e32 => {
            let alu = Alu::from_instr(instr)?;
            let source = u128::from(alu.sources[0].operand.as_imm()? as u32);
            Some((alu.operation.compute_result([source, 0, 0]) as i32).into())
        }
        op::COPY => None,
        _ => get_move_source(instr)?
            .as_imm()
            .filter(|_| instr.func.get_bit_width(instr.get_dst().expect("a move has a result")) != Some(16)),
    }
}

/// Returns the constant that the instruction before `user` moves to `operand`, a physical SGPR.
fn find_physical_constant(user: Instr, operand: Operand) -> Option<Operand> {
    let def = iter_earlier(user).next().filter(|def| def.opcode() == op::S_MOV_B32)?;
    (def.get_operand(0).as_phys_reg()? == operand.as_phys_reg()?).then_some(())?;
    get_move_source(def)?.as_imm().map(Operand::Imm)
}

impl PeepholeOpt<'_> {
    pub(super) fn record_constant(&mut self, id: InstrId) -> Option<()> {
        let instr = Some(self.func.get_instr(id))
            .filter(|instr| instr.operands().get(1).is_some_and(|source| source.as_imm().is_some()))?;
        self.constants.insert(instr.get_dst_vreg()?, find_moved_constant(instr)?);
        Some(())
    }

    /// Returns the register of `operand` and the value of the operand, if the block defines it as a constant.
    fn find_constant(&self, operand: Operand) -> Option<(VReg, Operand)> {
        let used = operand.as_reg().filter(|used| used.reads_reg())?;
        let vreg = used.reg.as_vreg()?;
        Some((vreg, extract_subreg_constant(Operand::Imm(*self.constants.get(&vreg)?), used.sub)?))
    }

    pub(super) fn fold_immediate_into_copy(&mut self, id: InstrId) -> Option<()> {
        let (func, subtarget, copy) = (&*self.func, self.func.subtarget, self.func.get_instr(id));
        let (mut dst, source) = copy.as_copy()?;
        let (vreg, value) = self.find_constant(source.into())?;
        // With other users, the fold would duplicate a literal or split a 64-bit constant.
        let is_free = match func.get_bit_width(vreg)? {
            32 => subtarget.is_inline_constant(self.constants[&vreg], ValueType::I32),
            _ => source.sub.is_none(),
        };
        (is_free || func.count_uses(vreg) == 1).then_some(())?;
        if func.get_bit_width(source) == Some(16) {
            // An SGPR has no usable high half, so a 32-bit move can define its low half.
            (func.is_sgpr(dst.reg) && source.sub == sub::LO16).then_some(())?;
            if let Some((file, index)) = dst.reg.as_phys_reg().and_then(|reg| reg.get_file_and_index()) {
                dst.reg = PhysReg::from_file_index(file, index, 1)?.into();
            }
        } else if func.get_bit_width(source) != func.get_bit_width(dst) {
            return None;
        }
        let can_define = |opcode: &Opcode| {
            let class = func.get_desc(*opcode).get_operand_info(0).and_then(|info| info.get_reg_class(&subtarget));
            class.is_some_and(|class| match_reg_class(func, dst, class) != ClassMatch::Incompatible)
        };
        let opcodes = &MOVE_OPCODES[..if dst.reg.as_vreg().is_some() { MOVE_OPCODES.len() } else { 1 }];
        let opcode = opcodes.iter().copied().find(can_define).filter(|&opcode| subtarget.can_encode(opcode))?;
        let is_legal = match opcode {
            op::V_MOV_B64_PSEUDO => is_aligned_vgpr_pair(func, dst),
            _ => is_imm_operand_legal(&subtarget, opcode, 1, value),
        };
        is_legal.then_some(())?;
        let mut mov = CandidateInstr::new(func, &func.build_instr(opcode).add_operand(dst).add_operand(value));
        mov.operands.extend(copy.operands()[2..].iter().copied());
        self.should_rewrite("copy-of-constant")?;
        mov.apply_to_instr(self.func, id);
        constrain_operand_classes(self.func, id);
        let original = self.func.get_vreg_def(vreg)?;
        if is_identical_expression(original.into(), self.func.get_instr(id).into()) {
            self.reuse_result("repeated-constant", original.id, id);
        }
        Some(())
    }

    /// Folds a literal that has no other use into a multiply-add, as `V_MADMK` or `V_MADAK` or their fused forms.
    pub(super) fn fold_immediate_into_multiply_add(&mut self, id: InstrId) -> Option<()> {
        let instr = self.func.get_instr(id);
        let [factor_opcode, addend_opcode] = get_literal_forms(instr.opcode()).filter(|_| !instr.has_modifiers())?;
        let [a, b, c] = OpName::SOURCES.map(|name| instr.get_named_operand(name));
        let (a, b, c, first_index) = (a?, b?, c?, instr.get_desc().get_operand_index(OpName::Src0)?);
        let is_literal = |value| !is_inline_operand(&self.func.subtarget, instr.opcode(), first_index, value);
        // The assembler rejects a 16-bit literal with other bits.
        let is_half = matches!(addend_opcode, op::V_MADAK_F16 | op::V_FMAAK_F16);
        let fits = |value: Operand| !is_half || value.as_imm().is_some_and(|value| (-0x8000..=0xffff).contains(&value));
        let find_literal = |source| {
            self.find_constant(source)
                .filter(|&(vreg, value)| self.func.count_uses(vreg) == 1 && is_literal(value) && fits(value))
        };
        // A literal addend has priority, because only that form can read an SGPR on every subtarget.
        let has_literal_addend = get_constant_operand(self.func, c).is_some_and(is_literal);
        let factor_fold = [(a, b), (b, a)].into_iter().filter(|_| !has_literal_addend).find_map(|(factor, other)| {
            let (vreg, value) = find_literal(factor)?;
            Some((vreg, build_legal_instr(instr, factor_opcode, [other.as_reg()?.into(), value, c])?))
        });
        let (vreg, folded) = match factor_fold {
            Some(fold) => fold,
            None => {
                let (vreg, value) = find_literal(c)?;
                return self.fold_addend(id, addend_opcode, [a, b, value], vreg);
            }
        };
        self.should_rewrite("literal-factor")?;
        self.apply_fold(id, &folded, vreg)
    }

    fn fold_addend(
        &mut self,
        id: InstrId,
        opcode: Opcode,
        [a, b, addend]: [Operand; 3],
        addend_vreg: VReg,
    ) -> Option<()> {
        let (func, instr) = (&*self.func, self.func.get_instr(id));
        let has_one_bus_slot = func.subtarget.get_constant_bus_limit(instr.opcode()) == 1;
        // The literal takes the only slot, so a factor in an SGPR must become an inline constant.
        let inline_factor = |(factor, other): (Operand, Operand)| {
            let value = match factor.as_vreg() {
                Some(vreg) => get_constant_operand(func, factor).filter(|_| func.count_uses(vreg) == 1)?,
                None => find_physical_constant(instr, factor)?,
            };
            (has_one_bus_slot && is_inline_operand(&func.subtarget, opcode, 1, value)).then_some((value, other))
        };
        let (a, b) = [(a, b), (b, a)].into_iter().find_map(inline_factor).unwrap_or((a, b));
        let mut forms = [[a, b, addend], [b, a, addend]].into_iter();
        if let Some(folded) = forms.find_map(|sources| build_legal_instr(instr, opcode, sources)) {
            self.should_rewrite("literal-addend")?;
            return self.apply_fold(id, &folded, addend_vreg);
        }
        // Neither factor is a VGPR. The result has the class that the second one needs.
        let dst = instr.get_dst().filter(|_| {
            b.as_imm().is_some() || !has_one_bus_slot && func.is_sgpr(b.as_reg().map_or(addend_vreg.into(), |b| b.reg))
        })?;
        let mut folded = build_legal_instr(instr, opcode, [a, dst.as_use().into(), addend])?;
        let class = func.subtarget.get_class_for_bit_width(RegFile::Vector, func.get_bit_width(dst)?)?;
        let move_opcode = if class.get_bit_width() == 64 { op::V_MOV_B64_PSEUDO } else { op::V_MOV_B32_e32 };
        self.should_rewrite("literal-addend")?;
        let factor = self.func.create_vreg(class);
        let mov = match b {
            Operand::Reg(source) => InstrBuilder::build_copy(factor, source.as_use()),
            _ => self.func.build_instr(move_opcode).add_def(factor).add_operand(b),
        };
        self.func.insert(InsertPoint::Before(id), mov);
        folded.operands[2] = RegOperand::new(factor).into();
        self.apply_fold(id, &folded, addend_vreg)
    }

    fn apply_fold(&mut self, id: InstrId, folded: &CandidateInstr, constant: VReg) -> Option<()> {
        folded.apply_to_instr(self.func, id);
        constrain_operand_classes(self.func, id);
        erase_def_if_dead(self.func, constant);
        Some(())
    }
}

/// Returns `instr` with `opcode` and the explicit `sources`, if that is legal.
fn build_legal_instr(instr: Instr, opcode: Opcode, sources: [Operand; 3]) -> Option<CandidateInstr> {
    instr.func.subtarget.can_encode(opcode).then_some(())?;
    let untied = sources.map(|source| source.as_reg().map_or(source, |used| RegOperand { tied: None, ..used }.into()));
    let new = instr.func.build_instr(opcode).add_operand(instr.get_dst()?).add_operands(untied);
    Some(CandidateInstr::new_replacing(instr, new)).filter(|candidate| candidate.as_view(instr.func).is_legal())
}
