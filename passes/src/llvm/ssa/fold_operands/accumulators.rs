//! Folds that keep values in AGPRs, the registers of matrix instructions, to avoid copies to and from VGPRs.

use itertools::Itertools;
use mir::legality::CandidateInstr;
use mir::target::{PhysReg, RegClass, RegFile, SubReg, ValueType, class, feature, op};
use mir::{
    BlockId, Function, InsertPoint, Instr, InstrBuilder, InstrId, Operand, OperandRef, RegFlags, RegOperand, VReg,
};
use rustc_hash::FxHashMap;

use super::splat::look_up_copy_chain;
use super::state::FoldOperands;

/// The maximum number of copies and `REG_SEQUENCE`s that are followed from a def.
const MAX_COPY_CHAIN: usize = 256;

/// Returns the register class in `file` that has the bit width of `operand`.
fn get_equivalent_class(func: &Function, file: RegFile, operand: impl Into<RegOperand>) -> Option<RegClass> {
    func.subtarget.get_class_for_bit_width(file, func.get_bit_width(operand)?)
}

/// Returns true if operand `index` of `instr` accepts an AGPR tuple of its current width.
fn is_agpr_operand_legal(instr: Instr, index: usize) -> bool {
    let dword_count =
        instr.get_reg(index).and_then(|operand| instr.func.get_bit_width(operand)).unwrap_or(0) as usize / 32;
    let first_agpr = PhysReg::from_file_index(RegFile::Accumulator, 0, dword_count);
    instr.get_required_reg_class(index).is_some()
        && first_agpr.is_some_and(|first_agpr| instr.is_operand_legal(index, first_agpr))
}

/// Returns the AGPR that reaches `operand` through one or two copies.
fn find_agpr_copy_source(func: &Function, operand: RegOperand) -> Option<RegOperand> {
    let get_copy_source = |operand: RegOperand| {
        let (_, source) = func.get_vreg_def(operand.reg.as_vreg()?)?.as_copy()?;
        source.reg.as_vreg().and(source.as_use().get_sub_reg(operand.sub))
    };
    std::iter::successors(get_copy_source(operand), |&operand| get_copy_source(operand))
        .take(2)
        .find(|source| func.is_agpr(source.reg))
}

impl FoldOperands<'_> {
    /// Returns the first point after `def` at which a copy of its result may be inserted.
    fn get_insert_point_after_def(&mut self, def: InstrId) -> InsertPoint {
        let (func, def) = (&*self.func, self.func.get_instr(def));
        if !def.opcode().is_phi() {
            return InsertPoint::After(def.iter_bundle().last().unwrap_or(def).id);
        }
        InsertPoint::After(
            *self
                .last_phis
                .entry(def.get_block())
                .or_insert_with(|| func.iter_phis(def.get_block()).last().unwrap_or(def).id),
        )
    }

    /// Rewrites a copy of a `REG_SEQUENCE` to AGPRs as a `REG_SEQUENCE`, and writes inline constants directly to AGPRs.
    pub(super) fn fold_copy_to_agpr_reg_sequence(&mut self, id: InstrId) -> Option<()> {
        let func = &*self.func;
        func.subtarget.has_feature(feature::MAI_INSTS).then_some(())?;
        let (dst, source) = func.get_instr(id).as_copy().filter(|(dst, _)| func.is_agpr(dst.reg))?;
        let (dst_class, source_class) = (func.get_reg_class(dst.as_full_vreg()?)?, func.get_reg_class(source.reg)?);
        let sequence = func.get_vreg_def(source.as_full_vreg()?).filter(|def| def.opcode() == op::REG_SEQUENCE)?;
        let is_inline = |value: &i64| func.subtarget.is_inline_constant(*value, ValueType::I32);
        let (mut parts, mut is_profitable) = (Vec::new(), false);
        for (_, part, sub) in sequence.iter_reg_sequence_inputs() {
            let origin = look_up_copy_chain(func, part);
            let constant = origin.as_imm().filter(|value| sub.get_bit_width() == 32 && is_inline(value));
            let origin_class = func.get_reg_class(origin.as_reg().unwrap_or(part).reg)?;
            is_profitable |= constant.is_some()
                || part.sub.is_none()
                    && dst_class.get_matching_super_class(sub, origin_class, func.get_release()).is_none();
            parts.push((part.as_use(), constant, sub, source_class.get_sub_reg_class(sub, func.get_release())?));
        }
        let operand_refs: Vec<OperandRef> =
            sequence.iter_reg_sequence_inputs().map(|part| sequence.get_operand_ref(part.0)).collect();
        // The inputs are read again at the copy, where an SGPR input may be temporally divergent.
        let are_unchanged = || {
            func.is_sgpr(source.reg) || self.get_exec_epochs().preserves_uses(sequence, func.get_instr(id).get_block())
        };
        (is_profitable && are_unchanged()).then_some(()).and_then(|()| self.should_rewrite("tuple-in-agprs"))?;

        let (mut new, mut copies) = (self.func.build_instr(op::REG_SEQUENCE).add_operand(dst), FxHashMap::default());
        for ((part, constant, sub, class), operand_ref) in parts.into_iter().zip(operand_refs) {
            let func = &mut *self.func;
            let part: RegOperand = match constant {
                Some(value) => {
                    let agpr = func.create_vreg(class::AGPR_32);
                    func.insert(
                        InsertPoint::Before(id),
                        func.build_instr(op::V_ACCVGPR_WRITE_B32_e64).add_def(agpr).add_operand(value),
                    );
                    agpr.into()
                }
                None if func
                    .get_operand_class(part)
                    .is_some_and(|part_class| class.has_subclass_eq(part_class, func.get_release())) =>
                {
                    part
                }
                // gfx908 cannot copy an SGPR to an AGPR, so copy the input to the class that it had in the tuple first.
                None => *copies.entry(part).or_insert_with(|| {
                    let copy = func.create_vreg(class);
                    func.insert(InsertPoint::Before(id), InstrBuilder::build_copy(copy, part));
                    copy.into()
                }),
            };
            if constant.is_none() {
                func.set_reg_flags(operand_ref, RegFlags::KILL, false);
            }
            new = new.add_operand(part).add_operand(sub);
        }
        CandidateInstr::new(self.func, &new).apply_to_instr(self.func, id);
        Some(())
    }

    /// On gfx90a and later, rewrites a VGPR `REG_SEQUENCE` of copies from AGPRs to use AGPRs, if its only user accepts
    /// them.
    pub(super) fn try_fold_reg_sequence(&mut self, id: InstrId) -> Option<()> {
        let (func, sequence) = (&*self.func, self.func.get_instr(id));
        let result = sequence.get_dst_vreg().filter(|_| func.subtarget.has_feature(feature::GFX90A_INSTS))?;
        let get_agpr_part = |(_, part, sub): (usize, RegOperand, SubReg)| {
            let source = look_up_copy_chain(func, part).as_reg()?.as_use();
            Some((if func.is_agpr(source.reg) { source } else { find_agpr_copy_source(func, source)? }, sub))
        };
        let parts: Vec<(RegOperand, SubReg)> =
            sequence.iter_reg_sequence_inputs().map(get_agpr_part).collect::<Option<_>>()?;
        let get_single_use = |vreg: VReg| {
            func.get_single_use(vreg).filter(|&operand_ref| {
                func.is_vgpr(vreg) && func.get_operand(operand_ref).as_reg().is_some_and(|other| other.sub.is_none())
            })
        };
        let look_through_copy =
            |operand_ref: &OperandRef| get_single_use(func.get_instr(operand_ref.instr).as_copy()?.0.as_full_vreg()?);
        let operand_ref =
            std::iter::successors(get_single_use(result), look_through_copy).take(MAX_COPY_CHAIN).last()?;
        let user = func.get_instr(operand_ref.instr);
        (user.get_required_reg_class(operand_ref.index)?.has_regs_in_file(RegFile::Vector)
            && is_agpr_operand_legal(user, operand_ref.index))
        .then_some(())?;
        let class = get_equivalent_class(func, RegFile::Accumulator, result)?;

        self.should_rewrite("user-reads-agprs")?;
        let tuple = self.func.create_vreg(class);
        let mut new = self.func.build_instr(op::REG_SEQUENCE).add_def(tuple);
        for (part, sub) in parts {
            part.reg.as_vreg().into_iter().for_each(|vreg| self.func.clear_kill_flags(vreg));
            new = new.add_operand(part).add_operand(sub);
        }
        self.func.insert(InsertPoint::Before(id), new);
        self.func.set_reg(operand_ref, tuple);
        if self.func.count_uses(result) == 0 {
            self.func.erase(id);
        }
        Some(())
    }

    /// Rewrites a VGPR PHI with an input that is copied from an AGPR as an AGPR PHI followed by a copy.
    pub(super) fn try_fold_phi_agpr(&mut self, id: InstrId) -> Option<()> {
        let (func, phi) = (&*self.func, self.func.get_instr(id));
        let result = phi
            .get_dst_vreg()
            .filter(|&result| func.subtarget.has_feature(feature::MAI_INSTS) && func.is_vgpr(result))?;
        let classes =
            phi.iter_incoming().map(|(_, value, _)| func.get_operand_class(find_agpr_copy_source(func, value)?));
        let class = classes.filter(Option::is_some).reduce(|wider, next| {
            next.filter(|&next| wider.is_some_and(|other| other.has_subclass_eq(next, func.get_release())))
        })??;
        let incoming: Vec<_> = phi
            .iter_incoming()
            .map(|(index, value, predecessor)| (phi.get_operand_ref(index), value.as_use(), predecessor))
            .collect();

        self.should_rewrite("phi-in-agprs")?;
        for (operand_ref, value, predecessor) in incoming {
            let agpr_value = find_agpr_copy_source(self.func, value)
                .unwrap_or_else(|| self.insert_agpr_copy(value, predecessor, class));
            self.func.set_operand(operand_ref, agpr_value);
        }
        let merged = self.func.create_vreg(class);
        self.func.set_reg(self.func.get_instr(id).get_operand_ref(0), merged);
        let insert_point = self.get_insert_point_after_def(id);
        self.func.insert(insert_point, InstrBuilder::build_copy(result, merged));
        Some(())
    }

    fn insert_agpr_copy(&mut self, value: RegOperand, predecessor: BlockId, class: RegClass) -> RegOperand {
        let func = &*self.func;
        let def = value.reg.as_vreg().and_then(|vreg| func.get_vreg_def(vreg));
        // A `COPY` would fold to an SGPR-to-AGPR copy, which needs a temporary VGPR on gfx908.
        let is_shared_scalar = def.and_then(Instr::as_copy).is_some_and(|(dst, source)| {
            func.is_sgpr(source.reg) && dst.reg.as_vreg().is_some_and(|dst| func.count_uses(dst) > 1)
        });
        let use_accvgpr_write =
            is_shared_scalar && class == class::AGPR_32 && !func.subtarget.has_feature(feature::GFX90A_INSTS);
        let insert_point = match def.map(|def| def.id) {
            Some(def) => self.get_insert_point_after_def(def),
            None => self.func.get_point_before_terminators(predecessor),
        };
        let copy = self.func.create_vreg(class);
        self.func.insert(
            insert_point,
            self.func
                .build_instr(if use_accvgpr_write { op::V_ACCVGPR_WRITE_B32_e64 } else { op::COPY })
                .add_def(copy)
                .add_operand(value),
        );
        copy.into()
    }

    /// On gfx90a and later, rewrites a load to define AGPRs if its result is only copied to AGPRs.
    pub(super) fn try_fold_load(&mut self, id: InstrId) -> Option<()> {
        let (func, load) = (&*self.func, self.func.get_instr(id));
        let has_one_result = func.subtarget.has_feature(feature::GFX90A_INSTS) && load.get_desc().get_def_count() == 1;
        let result = load
            .get_dst_vreg()
            .filter(|&result| has_one_result && func.is_vgpr(result) && func.count_uses(result) > 0)?;
        let (mut rewritten_vregs, mut next) = (vec![result], 0);
        while let Some(&vreg) = rewritten_vregs.get(next) {
            next += 1;
            for user in func.iter_users(vreg) {
                let dst = user.get_dst_vreg().filter(|_| matches!(user.opcode(), op::COPY | op::REG_SEQUENCE))?;
                if !func.is_agpr(dst) && !rewritten_vregs.contains(&dst) {
                    rewritten_vregs.push((rewritten_vregs.len() < MAX_COPY_CHAIN).then_some(dst)?);
                }
            }
        }
        let classes: Vec<RegClass> = rewritten_vregs
            .iter()
            .map(|&vreg| get_equivalent_class(func, RegFile::Accumulator, vreg))
            .collect::<Option<_>>()?;
        is_agpr_operand_legal(load, 0).then_some(()).and_then(|()| self.should_rewrite("load-into-agprs"))?;
        rewritten_vregs.into_iter().zip(classes).for_each(|(vreg, class)| self.func.set_reg_class(vreg, class));
        Some(())
    }

    /// Shares one `V_ACCVGPR_READ_B32` among the PHIs of `block` that use the same AGPR subregister. gfx908 copies an
    /// AGPR through a VGPR, so each PHI would otherwise need its own.
    pub(super) fn try_optimize_agpr_phis(&mut self, block: BlockId) -> Option<()> {
        let func = &*self.func;
        (func.subtarget.has_feature(feature::MAI_INSTS) && !func.subtarget.has_feature(feature::GFX90A_INSTS))
            .then_some(())?;
        let phis = func.iter_phis(block).filter(|phi| phi.get_dst_vreg().is_some_and(|result| func.is_agpr(result)));
        let uses = phis.flat_map(|phi| {
            phi.iter_incoming().map(move |(index, value, _)| ((value.reg, value.sub), phi.get_operand_ref(index)))
        });
        let uses = uses.filter(|((reg, sub), _)| sub.get_bit_width() == 32 && func.is_agpr(*reg)).into_group_map();
        // Virtual registers come first; a physical one ends the loop.
        let uses = uses
            .into_iter()
            .sorted_by_key(|((reg, sub), _)| (reg.as_vreg().is_none(), reg.as_vreg(), sub.get_position()));
        for ((reg, sub), operand_refs) in uses.filter(|group| group.1.len() > 1) {
            let insert_point = self.get_insert_point_after_def(self.func.get_vreg_def(reg.as_vreg()?)?.id);
            self.should_rewrite("shared-agpr-read")?;
            let (read, copy) = (self.func.create_vreg(class::VGPR_32), self.func.create_vreg(class::AGPR_32));
            let part = Operand::Reg(RegOperand { sub, ..reg.into() });
            let read_instr = self.func.insert(
                insert_point,
                self.func.build_instr(op::V_ACCVGPR_READ_B32_e64).add_def(read).add_operand(part),
            );
            self.func.insert(InsertPoint::After(read_instr), InstrBuilder::build_copy(copy, read));
            operand_refs.into_iter().for_each(|operand_ref| self.func.set_operand(operand_ref, copy));
        }
        Some(())
    }
}
