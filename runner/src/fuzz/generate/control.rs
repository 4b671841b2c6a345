//! Emits uniform and divergent branches and loops, and direct writes of EXEC.

use mir::target::{class, op, reg};
use mir::{BlockId, InstrBuilder, LiveIn, RegOperand};

use super::builder::{Builder, Value, ValueKind};
use super::stage::PipelineStage;

impl Builder {
    /// Emits `count` statements, with control flow nested up to `depth` levels.
    pub(super) fn emit_statements(&mut self, count: usize, depth: u32) {
        for _ in 0..count {
            let is_ssa = self.stage != PipelineStage::Allocated;
            match self.rng.u32(..if depth == 0 { 1 } else { 32 }) {
                1 | 2 => self.emit_uniform_if(depth - 1),
                3 => self.emit_fallthrough(),
                4 | 5 if is_ssa => self.emit_divergent_if(depth - 1),
                6 if is_ssa => self.emit_counted_loop(depth - 1, false),
                7 if is_ssa => self.emit_counted_loop(depth - 1, true),
                8 if is_ssa => self.emit_structurized_if_else(depth - 1),
                9 if is_ssa => self.emit_divergent_if_else(depth - 1),
                4..8 if !is_ssa => _ = self.emit_lowered_if(depth - 1),
                8..10 if !is_ssa => _ = self.emit_vcc_branch(depth - 1),
                10 => _ = self.emit_vcc_branch(depth - 1),
                _ => self.emit_statement(),
            }
        }
    }

    pub(super) fn emit_body(&mut self, depth: u32) {
        let count = self.rng.usize(1..4);
        self.emit_statements(count, depth);
    }

    /// Continues in a new fallthrough block, and returns the previous block.
    pub(super) fn start_block(&mut self, preserves_scc: bool) -> BlockId {
        let next = self.func.push_block();
        self.func.add_successor(self.block, next);
        self.is_scc_defined &= preserves_scc;
        let mut live_ins = if self.stage == PipelineStage::Allocated { self.list_pool_live_ins() } else { Vec::new() };
        live_ins.extend(self.temporaries.iter().copied().map(LiveIn::from_reg));
        live_ins.extend(self.is_scc_defined.then_some(LiveIn::from_reg(reg::SCC)));
        self.func.set_live_ins(next, live_ins);
        std::mem::replace(&mut self.block, next)
    }

    fn emit_fallthrough(&mut self) {
        self.start_block(true);
    }

    /// Starts the join block of the conditional region that `branch` skips, with one PHI for each of `kinds`.
    pub(super) fn emit_join_block(
        &mut self,
        branch: mir::InstrId,
        target_operand_index: usize,
        outer_value_count: usize,
        kinds: &[ValueKind],
    ) {
        let inner: Vec<_> = kinds.iter().map(|&kind| self.choose_existing_value(kind)).collect();
        let inner_values =
            if self.stage == PipelineStage::Allocated { Vec::new() } else { self.values.split_off(outer_value_count) };
        let (branch_block, last_block) = (self.func.get_instr(branch).get_block(), self.start_block(false));
        self.func.set_operand(self.func.get_instr(branch).get_operand_ref(target_operand_index), self.block);
        self.func.add_successor(branch_block, self.block);
        for (&kind, inner) in kinds.iter().zip(inner).filter(|_| !inner_values.is_empty()) {
            let outer = self.values[..outer_value_count]
                .iter()
                .rfind(|value| value.kind == kind)
                .map_or(inner, |value| value.reg);
            self.emit_phi(kind, [(outer, branch_block), (inner, last_block)]);
        }
    }

    fn emit_phi<const N: usize>(&mut self, kind: ValueKind, incoming: [(RegOperand, BlockId); N]) -> mir::InstrId {
        let reg = self.create_register(kind);
        self.values.push(Value { reg, kind, is_uniform: matches!(kind, ValueKind::S32 | ValueKind::S64) });
        self.append_instr(self.build_phi(reg, incoming))
    }

    fn build_phi<const N: usize>(&self, result: RegOperand, incoming: [(RegOperand, BlockId); N]) -> InstrBuilder {
        let phi = self.func.build_instr(op::PHI).add_def(result);
        incoming.into_iter().fold(phi, |phi, (value, predecessor)| phi.add_operand(value).add_operand(predecessor))
    }

    fn emit_uniform_if(&mut self, depth: u32) {
        if !self.is_scc_defined || self.rng.bool() {
            let compare = self.choose_element(&[op::S_CMP_LT_U32, op::S_CMP_GT_I32, op::S_CMP_LG_U32]);
            self.emit_instr(compare, &[]);
        }
        let opcode = self.choose_element(&[op::S_CBRANCH_SCC0, op::S_CBRANCH_SCC1]);
        let (branch, outer_value_count, preserves_scc) =
            (self.append_instr(self.func.build_instr(opcode)), self.values.len(), self.sample_one_in(4));
        self.start_block(preserves_scc);
        self.emit_body(depth);
        self.emit_join_block(branch, 0, outer_value_count, &[ValueKind::S32, ValueKind::V32, ValueKind::S64]);
    }

    /// Emits a uniform if-else in the form that StructurizeCFG produces: the first branch sets a flag that guards the
    /// second.
    fn emit_structurized_if_else(&mut self, depth: u32) {
        let (kind, true_value) = self.choose_element(&[(ValueKind::S32, 1), (ValueKind::Mask, -1)]);
        let [skipped_constant, executed_constant] =
            self.choose_element(&[[0, true_value], [true_value, 0], [true_value, 0], [true_value, true_value]]);
        let (skipped_flag, other) =
            (self.materialize_operand(kind, skipped_constant.into()), self.choose_existing_value(ValueKind::V32));
        self.emit_instr(op::S_CMP_LT_U32, &[]);
        let (branch, outer_value_count) =
            (self.append_instr(self.func.build_instr(op::S_CBRANCH_SCC1)), self.values.len());
        let branch_block = self.start_block(false);
        self.emit_body(depth);
        let (value, executed_flag) =
            (self.choose_existing_value(ValueKind::V32), self.materialize_operand(kind, executed_constant.into()));
        self.values.truncate(outer_value_count);
        let last_block = self.start_block(false);
        self.func.set_operand(self.func.get_instr(branch).get_operand_ref(0), self.block);
        self.func.add_successor(branch_block, self.block);
        self.emit_phi(kind, [(skipped_flag, branch_block), (executed_flag, last_block)]);
        let flag = self.values.pop().expect("the PHI is in the pool").reg;
        self.emit_phi(ValueKind::V32, [(other, branch_block), (value, last_block)]);

        let opcodes = if kind == ValueKind::Mask {
            let subtarget = self.func.subtarget;
            let (wave32_opcode, wave64_opcode) =
                self.choose_element(&[(op::S_AND_B32, op::S_AND_B64), (op::S_ANDN2_B32, op::S_ANDN2_B64)]);
            let test = subtarget
                .build_instr(subtarget.select_by_wave_size(wave32_opcode, wave64_opcode))
                .add_def(subtarget.get_vcc());
            self.append_instr(test.add_operand(subtarget.get_exec()).add_operand(flag));
            [op::S_CBRANCH_VCCZ, op::S_CBRANCH_VCCNZ]
        } else {
            self.append_instr(self.func.build_instr(op::S_CMP_LG_U32).add_operand(flag).add_operand(0));
            [op::S_CBRANCH_SCC0, op::S_CBRANCH_SCC1]
        };
        let opcode = self.choose_element(&opcodes);
        let (branch, middle_value_count) = (self.append_instr(self.func.build_instr(opcode)), self.values.len());
        self.start_block(false);
        self.emit_body(depth);
        self.emit_join_block(branch, 0, middle_value_count, &[ValueKind::V32]);
        if !self.sample_one_in(4) {
            self.values.drain(outer_value_count..middle_value_count);
        }
    }

    fn emit_divergent_if(&mut self, depth: u32) {
        let outer_boolean = self.emit_boolean().map(|boolean| (boolean, self.block));
        let Some(condition) = self.emit_instr(op::V_CMP_LT_I32_e64, &[]) else { return };
        let saved_exec = self.create_register(ValueKind::Mask);
        let (branch, outer_value_count) = (
            self.append_instr(self.func.build_instr(op::SI_IF).add_def(saved_exec).add_operand(condition)),
            self.values.len(),
        );
        self.start_block(false);
        self.emit_body(depth);
        if self.rng.bool() {
            self.emit_store();
        }
        let inner_boolean = self.emit_boolean().map(|boolean| (boolean, self.block));
        self.emit_join_block(branch, 2, outer_value_count, &[ValueKind::V32, ValueKind::V64]);
        let boolean = outer_boolean.zip(inner_boolean).map(|(outer, inner)| {
            let result = RegOperand::new(self.func.create_vreg(class::VREG_1));
            self.append_instr(self.build_phi(result, [outer, inner]));
            result
        });
        self.append_instr(self.func.build_instr(op::SI_END_CF).add_operand(saved_exec));
        boolean.into_iter().for_each(|boolean| self.emit_boolean_use(boolean));
    }

    fn emit_divergent_if_else(&mut self, depth: u32) {
        let Some(mut mask) = self.emit_instr(op::V_CMP_LT_I32_e64, &[]) else { return };
        for opcode in [op::SI_IF, op::SI_ELSE] {
            let (saved_exec, outer_value_count) = (self.create_register(ValueKind::Mask), self.values.len());
            let branch = self.append_instr(self.func.build_instr(opcode).add_def(saved_exec).add_operand(mask));
            self.start_block(false);
            self.emit_body(depth);
            self.emit_join_block(branch, 2, outer_value_count, &[ValueKind::V32]);
            mask = saved_exec;
        }
        self.append_instr(self.func.build_instr(op::SI_END_CF).add_operand(mask));
    }

    /// Emits statements between a direct write that narrows EXEC and one that restores it.
    pub(super) fn emit_exec_writes(&mut self) {
        let Some(condition) = self.emit_instr(op::V_CMP_LT_I32_e64, &[]) else { return };
        let (subtarget, saved_exec) = (self.func.subtarget, self.create_register(ValueKind::Mask));
        let write_exec = subtarget
            .build_instr(subtarget.select_by_wave_size(op::S_MOV_B32, op::S_MOV_B64))
            .add_def(subtarget.get_exec());
        self.append_instr(InstrBuilder::build_copy(saved_exec, subtarget.get_exec()));
        self.append_instr(write_exec.clone().add_operand(condition));
        self.emit_body(0);
        self.append_instr(write_exec.add_operand(saved_exec));
    }

    /// Emits a loop of up to four iterations. If `is_divergent`, each lane has its own trip count.
    fn emit_counted_loop(&mut self, depth: u32, is_divergent: bool) {
        let limit_source = self.choose_value(if is_divergent { ValueKind::V32 } else { ValueKind::S32 });
        let Some(limit) = self
            .emit_instr(if is_divergent { op::V_AND_B32_e64 } else { op::S_AND_B32 }, &[limit_source.into(), 3.into()])
        else {
            return;
        };
        let initial_values = [
            self.materialize_operand(ValueKind::S32, 0.into()),
            self.materialize_operand(ValueKind::Mask, 0.into()),
            self.choose_existing_value(ValueKind::V32),
            self.choose_existing_value(ValueKind::S32),
        ];
        let (outer_value_count, preheader, header) = (self.values.len(), self.start_block(false), self.block);
        let kinds = [ValueKind::S32, ValueKind::Mask, ValueKind::V32, ValueKind::S32];
        let phis: [_; 4] =
            std::array::from_fn(|index| self.emit_phi(kinds[index], [(initial_values[index], preheader)]));
        let [count, break_mask, ..] =
            phis.map(|phi| self.func.get_instr(phi).get_dst().expect("a PHI has a result").as_use());
        self.values.retain(|value| value.reg != break_mask);

        self.emit_body(depth);
        let boolean = self.emit_boolean();
        let carried = [self.choose_existing_value(ValueKind::V32), self.choose_existing_value(ValueKind::S32)];
        let Some(next) = self.emit_instr(op::S_ADD_I32, &[count.into(), 1.into()]) else { return };
        let mut next_break_mask = break_mask;
        if is_divergent {
            let exit_condition =
                self.emit_instr(op::V_CMP_GT_U32_e64, &[next.into(), limit.into()]).unwrap_or(break_mask);
            next_break_mask = self.create_register(ValueKind::Mask);
            self.append_instr(
                self.func
                    .build_instr(op::SI_IF_BREAK)
                    .add_def(next_break_mask)
                    .add_operand(exit_condition)
                    .add_operand(break_mask),
            );
            self.append_instr(self.func.build_instr(op::SI_LOOP).add_operand(next_break_mask).add_operand(header));
        } else {
            self.emit_instr(op::S_CMP_LE_U32, &[next.into(), limit.into()]);
            self.append_instr(self.func.build_instr(op::S_CBRANCH_SCC1).add_operand(header));
        }
        for (phi, value) in phis.into_iter().zip([next, next_break_mask, carried[0], carried[1]]) {
            self.func.push_operand(phi, value);
            self.func.push_operand(phi, self.block);
        }
        self.func.add_successor(self.block, header);
        self.start_block(false);
        if is_divergent {
            self.append_instr(self.func.build_instr(op::SI_END_CF).add_operand(next_break_mask));
            // Each lane keeps the vector values of its last iteration. In SelectionDAG output, no other value is live
            // out.
            let inner = self.values.split_off(outer_value_count).into_iter();
            let live_out_values = inner.filter(|value| {
                self.stage != PipelineStage::Isel || matches!(value.kind, ValueKind::V32 | ValueKind::V64)
            });
            self.values.extend(live_out_values.map(|value| Value { is_uniform: false, ..value }).collect::<Vec<_>>());
        }
        boolean.into_iter().for_each(|boolean| self.emit_boolean_use(boolean));
    }
}
