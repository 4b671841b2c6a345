//! The builder for the code that replaces one scalar instruction.

use mir::legality::constrain_operand_classes;
use mir::semantics::Alu;
use mir::target::{Flag, OpName, Opcode, RegClass, RegFile, SubReg, Subtarget, class, op, sub};
use mir::{
    Function, InsertPoint, Instr, InstrBuilder, InstrFlags, InstrId, Operand, OperandRef, RegFlags, RegOperand, VReg,
};
use smallvec::SmallVec;

use super::super::emit::{build_reg_sequence, copy_to_new_vgpr};
use super::super::legalize::{legalize_operand_valu_t16, legalize_operands};
use super::super::reg_classes::get_class_for_bit_width;
use super::super::scc_def_use::LazySccDefUse;
use super::worklist::{ConditionReg, Worklist};
use crate::Context;

/// The expansion of one scalar instruction. New instructions are inserted before it.
pub(super) struct Expansion<'a> {
    pub(super) func: &'a mut Function,
    context: &'a mut Context,
    pub(super) scc_def_use: &'a mut LazySccDefUse,
    pub(super) worklist: &'a mut Worklist,
    pub(super) original_id: InstrId,
    pub(super) opcode: Opcode,
    /// The explicit use operands of the original instruction. A 16-bit immediate is already extended.
    pub(super) sources: SmallVec<Operand, 4>,
    /// The register that replaces the original SCC def, if the lowering defines one.
    pub(super) scc_condition: Option<ConditionReg>,
}

impl<'a> Expansion<'a> {
    pub(super) fn new(
        func: &'a mut Function,
        context: &'a mut Context,
        scc_def_use: &'a mut LazySccDefUse,
        worklist: &'a mut Worklist,
        original_id: InstrId,
    ) -> Expansion<'a> {
        let instr = func.get_instr(original_id);
        let (opcode, def_count) = (instr.opcode(), instr.get_desc().get_def_count());
        let mut sources: SmallVec<Operand, 4> = instr.get_explicit_operands()[def_count..].into();
        for source in
            Alu::from_instr(instr).filter(|_| opcode.has_property(Flag::Sopk)).iter().flat_map(|alu| &alu.sources)
        {
            source.index.into_iter().for_each(|index| sources[index - def_count] = source.operand);
        }
        Expansion { func, context, scc_def_use, worklist, original_id, opcode, sources, scc_condition: None }
    }

    pub(super) fn get_subtarget(&self) -> Subtarget {
        self.func.subtarget
    }

    pub(super) fn get_original_instr(&self) -> Instr<'_> {
        self.func.get_instr(self.original_id)
    }

    /// Returns the flags of the original instruction, without the bundle flags.
    pub(super) fn get_original_flags(&self) -> InstrFlags {
        self.get_original_instr().flags() - InstrFlags::BUNDLED
    }

    /// Returns the operand `name` of the original instruction, or 0 if it has none.
    pub(super) fn get_named_operand(&self, name: OpName) -> Operand {
        self.get_original_instr().get_named_operand(name).unwrap_or(Operand::Imm(0))
    }

    pub(super) fn get_insert_point(&self) -> InsertPoint {
        InsertPoint::Before(self.original_id)
    }

    pub(super) fn get_condition_operand(&self, condition: ConditionReg) -> RegOperand {
        match condition {
            ConditionReg::Mask(mask) => mask.into(),
            ConditionReg::Vcc => self.get_subtarget().get_vcc().into(),
        }
    }

    pub(super) fn create_lane_mask(&mut self) -> VReg {
        self.func.create_vreg(self.get_subtarget().get_lane_mask_class())
    }

    pub(super) fn create_vgpr(&mut self, bits: u32) -> VReg {
        self.func.create_vreg(get_class_for_bit_width(self.func, RegFile::Vector, bits))
    }

    /// Inserts the VALU instruction `new` with a new result register, and legalizes its operands.
    pub(super) fn emit_instr(&mut self, mut new: InstrBuilder) -> VReg {
        let required_class = new
            .get_desc()
            .get_operand_info(0)
            .and_then(|info| info.get_reg_class(&self.get_subtarget()))
            .unwrap_or(class::VGPR_32);
        let result = if required_class.has_vector_regs() {
            self.create_vgpr(required_class.get_bit_width())
        } else {
            self.create_lane_mask()
        };
        let dead = new.operands[0].as_reg().map_or(RegFlags::empty(), |old| old.flags & RegFlags::DEAD);
        new.operands[0] = RegOperand::new(result).with_flags(RegFlags::DEF | dead).into();
        let (operand_count, id) = (new.operands.len(), self.func.insert(self.get_insert_point(), new));
        (1..operand_count).for_each(|index| legalize_operand_valu_t16(self.func, OperandRef { instr: id, index }));
        legalize_operands(self.func, self.context, self.scc_def_use, id);
        constrain_operand_classes(self.func, id);
        result
    }

    /// Emits the VALU instruction `opcode` with `sources` as `src0`, `src1` and so on.
    pub(super) fn emit_valu<const N: usize>(&mut self, opcode: Opcode, sources: [Operand; N]) -> VReg {
        self.emit_instr(self.func.build_instr(opcode).with_sources(sources))
    }

    /// Emits a scalar instruction without enqueuing it. It moves only if one of its sources does.
    pub(super) fn emit_salu(&mut self, opcode: Opcode, class: RegClass, sources: &[Operand]) -> VReg {
        let result = self.func.create_vreg(class);
        let id = self.func.insert(
            self.get_insert_point(),
            self.func.build_instr(opcode).add_def(result).add_operands(sources.iter().copied()),
        );
        self.scc_def_use.get_or_compute(self.func).add_expansion_instr(id, self.original_id);
        result
    }

    /// Emits a scalar instruction and adds it to the worklist.
    pub(super) fn enqueue_scalar_instr(&mut self, opcode: Opcode, class: RegClass, sources: &[Operand]) -> VReg {
        let result = self.emit_salu(opcode, class, sources);
        self.func.get_vreg_def(result).map(|def| def.id).into_iter().for_each(|id| self.worklist.insert(self.func, id));
        result
    }

    /// Copies to `new` the flags of the original instruction, and the `dead` flag of its result unless SCC must be
    /// computed from the result.
    pub(super) fn copy_original_flags(&mut self, mut new: InstrBuilder) -> InstrBuilder {
        if let Some(dst) = self.get_original_instr().get_dst().filter(|_| {
            self.func.get_desc(self.opcode).get_def_count() > 0
                && self.scc_def_use.get_cached_info(self.original_id).is_none_or(|info| info.users.is_empty())
        }) {
            new.operands[0] = dst.into();
        }
        new.with_flags(self.get_original_flags())
    }

    /// Returns the half `index` of the 64-bit `source`. A half of a virtual register is copied to a new register.
    pub(super) fn extract_subreg_or_imm(&mut self, source: Operand, index: SubReg) -> Operand {
        self.extract_subreg_with_class(source, index, None)
    }

    /// Like [`Self::extract_subreg_or_imm`], with `class` for the new register if it is given.
    pub(super) fn extract_subreg_with_class(
        &mut self,
        source: Operand,
        index: SubReg,
        class: Option<RegClass>,
    ) -> Operand {
        match get_half_operand(source, index) {
            Operand::Reg(half) if half.reg.as_vreg().is_some() => {
                let class = class
                    .or_else(|| {
                        self.func
                            .get_operand_class(get_half_operand(source, sub::SUB0).as_reg()?)?
                            .get_allocatable_class(self.func.get_release())
                    })
                    .unwrap_or(class::VGPR_32);
                let copy = self.func.create_vreg(class);
                self.func.insert(self.get_insert_point(), InstrBuilder::build_copy(copy, half));
                copy.into()
            }
            other => other,
        }
    }

    /// Combines `low` and `high` in a new 64-bit VGPR.
    pub(super) fn merge_halves(&mut self, low: impl Into<RegOperand>, high: impl Into<RegOperand>) -> VReg {
        let result = self.create_vgpr(64);
        self.func.insert(
            self.get_insert_point(),
            build_reg_sequence(self.func, result, [(low.into(), sub::SUB0), (high.into(), sub::SUB1)]),
        );
        result
    }

    /// Returns `source` in a VGPR. It has 32 bits, or possibly 16 with true16.
    pub(super) fn materialize_in_vgpr(&mut self, source: Operand) -> RegOperand {
        match source.as_reg() {
            Some(reg) if self.func.is_vgpr(reg.reg) => reg.as_use(),
            Some(_) if self.func.get_release().copies_scalar_sources_of_packs() => {
                copy_to_new_vgpr(self.func, self.get_insert_point(), source, 32).into()
            }
            _ => self.emit_valu(op::V_MOV_B32_e32, [source]).into(),
        }
    }
}

/// Returns the half `index` (`sub0` or `sub1`) of a 64-bit register or immediate.
pub(super) fn get_half_operand(source: Operand, index: SubReg) -> Operand {
    match source {
        Operand::Imm(value) => Operand::Imm(((value >> index.get_bit_offset()) as i32).into()),
        Operand::Reg(super_reg) => super_reg.as_use().get_sub_reg(index).unwrap_or(super_reg).into(),
        other => other,
    }
}

pub(super) fn make_kill_operand(vreg: VReg) -> Operand {
    RegOperand::new(vreg).with_flags(RegFlags::KILL).into()
}
