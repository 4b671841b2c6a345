//! Folds clamps, and multiplications by 0.5, 2 and 4, into output modifiers on the def of their source.

use mir::legality::CandidateInstr;
use mir::semantics::{Alu, FloatOp, Op, decode_float};
use mir::target::{Flag, OpName, family};
use mir::{FloatMode, Instr, InstrBuilder, InstrFlags, InstrId, OperandRef, VReg};

use super::packed::OP_SEL_1;
use super::state::FoldOperands;
use crate::utils::dead_code::collect_used_vregs;

/// The scale factors for `omod` values 1, 2 and 3.
const OMOD_SCALES: [f64; 3] = [2.0, 4.0, 0.5];

/// Returns the register that is both `src0` and `src1` of `instr`, if it has no other user.
fn get_repeated_source(instr: Instr) -> Option<VReg> {
    let [first, second] =
        [OpName::Src0, OpName::Src1].map(|name| instr.get_named_operand(name)?.as_reg()?.as_full_vreg());
    first.filter(|&source| second == first && instr.is_only_user_of(source))
}

/// Returns the element type of the result of `instr`, which is the first type in its name, such as `F32` or `BF16`.
fn get_result_type_name(instr: Instr) -> Option<&'static str> {
    let name = instr.get_family().name();
    let is_type = |token: &&str| {
        let size = token.trim_start_matches(['B', 'F', 'P', 'I', 'U']);
        token.starts_with(['B', 'F', 'I', 'U']) && size.parse::<u32>().is_ok()
    };
    // The first step of an interpolation has an intermediate result.
    if name.starts_with("V_INTERP_P1") { Some("F32") } else { name.split('_').find(is_type) }
}

/// Returns true if `def` accepts an output modifier, and defines `source` in the floating-point format of `user`.
fn can_take_output_modifier(def: Instr, source: VReg, user: Instr) -> bool {
    let get_result_format =
        |alu: &Alu| (alu.element_count, alu.operation.result_bits, alu.result.map(|result| result.offset));
    let has_same_format = match (Alu::from_instr(def), Alu::from_instr(user)) {
        (Some(def_alu), Some(user_alu)) => {
            matches!(def_alu.get_op(), Op::Float(op) if op.has_float_result())
                && get_result_format(&def_alu) == get_result_format(&user_alu)
        }
        _ => get_result_type_name(def) == get_result_type_name(user),
    };
    def.get_dst_vreg() == Some(source)
        && !def.opcode().has_any_property(&[Flag::Dpp, Flag::Sdwa])
        && !def.may_raise_fp_exception()
        && !def.is_in_bundle()
        && has_same_format
}

/// Returns true if the clamp `instr` may flush a denormal that the def of its source preserves.
fn may_flush_preserved_denormal(instr: Instr) -> bool {
    let is_f32 = instr.get_family() == family::V_MAX_F32;
    let flushes_only_inputs = |mode: FloatMode| match is_f32 {
        true => !mode.f32_input_denormals && mode.f32_output_denormals,
        false => !mode.f64_f16_input_denormals && mode.f64_f16_output_denormals,
    };
    instr.func.get_possible_float_modes().is_none_or(|mut modes| modes.any(flushes_only_inputs))
}

impl FoldOperands<'_> {
    /// Folds `max(x, x) clamp`, which is how instruction selection emits a clamp.
    pub(super) fn try_fold_clamp(&mut self, id: InstrId) -> Option<()> {
        use family::*;
        let instr = self.func.get_instr(id);
        let default_modifiers = match instr.get_family() {
            V_MAX_F16 | V_MAX_F32 | V_MAX_F64 | V_MAX_NUM_F64 | V_MAX_BF16_PSEUDO => 0,
            V_PK_MAX_F16 | V_PK_MAX_NUM_BF16 => OP_SEL_1,
            _ => return None,
        };
        let is_clamp = instr.get_named_imm(OpName::Clamp) != 0
            && instr.get_named_imm(OpName::Omod) == 0
            && [OpName::Src0Modifiers, OpName::Src1Modifiers]
                .iter()
                .all(|&name| instr.get_named_imm(name) == default_modifiers)
            && !instr.opcode().has_any_property(&[Flag::Dpp, Flag::Sdwa])
            && !instr.may_raise_fp_exception()
            && !may_flush_preserved_denormal(instr);
        let mut source = get_repeated_source(instr).filter(|_| is_clamp)?;
        let copy = self.func.get_vreg_def(source)?;
        if let Some((_, copied)) = copy.as_copy() {
            self.get_exec_epochs().preserves_uses(copy, instr.get_block()).then_some(())?;
            source = copied.as_full_vreg().filter(|&copied| self.func.count_uses(copied) == 1)?;
        }
        let def = self.func.get_vreg_def(source).filter(|&def| can_take_output_modifier(def, source, instr))?;
        let clamp_flags = [Flag::FpClamp, Flag::IntClamp, Flag::ClampLo, Flag::ClampHi];
        clamp_flags.iter().all(|&kind| def.has_property(kind) == instr.has_property(kind)).then_some(())?;
        self.fold_output_modifier("clamp", id, def.get_named_operand_ref(OpName::Clamp)?, 1)
    }

    /// Folds `x * k` and `x + x`. The hardware ignores `omod` in IEEE mode and if denormals are preserved, and `omod`
    /// turns -0 into +0.
    pub(super) fn try_fold_omod(&mut self, id: InstrId) -> Option<()> {
        let (instr, info) = (self.func.get_instr(id), &self.func.info);
        let ignores_sign_of_zero = info.no_signed_zeros || instr.flags().contains(InstrFlags::NO_SIGNED_ZEROS);
        (!info.mode.ieee && ignores_sign_of_zero && instr.has_property(Flag::Vop3)).then_some(())?;
        let alu = Alu::from_instr(instr).filter(|alu| alu.has_no_modifiers() && !instr.may_raise_fp_exception())?;
        let preserves_denormals = |mode: FloatMode| {
            if alu.get_source_element_bits() == 32 { mode.f32_output_denormals } else { mode.f64_f16_output_denormals }
        };
        let may_preserve_denormals = self.func.get_possible_float_modes()?.any(preserves_denormals);
        let (source, factor) = match (alu.get_op(), &alu.sources[..]) {
            _ if may_preserve_denormals => return None,
            (Op::Float(FloatOp::Add), _) => (get_repeated_source(instr)?, 2.0),
            (Op::Float(FloatOp::Mul), [first, second]) => {
                let (factor, source) = if first.operand.as_imm().is_some() { (first, second) } else { (second, first) };
                let bits =
                    factor.get_field(0).extract_element(factor.get_constant(self.func)?, alu.get_source_element_bits());
                (source.operand.as_reg()?.as_full_vreg()?, decode_float(bits as u64, alu.get_source_element_bits()))
            }
            _ => return None,
        };
        let omod = OMOD_SCALES.iter().position(|&scale| scale == factor)? as i64 + 1;
        let def = self
            .func
            .get_vreg_def(source)
            .filter(|&def| instr.is_only_user_of(source) && can_take_output_modifier(def, source, instr))?;
        // The hardware applies the clamp after `omod`.
        (def.get_named_imm(OpName::Omod) == 0 && def.get_named_imm(OpName::Clamp) == 0).then_some(())?;
        self.fold_output_modifier("output-scale", id, def.get_named_operand_ref(OpName::Omod)?, omod)
            .map(|()| self.func.clear_kill_flags(source))
    }

    /// Sets the operand `modifier` to `value`, and replaces the result of `id` with the result of the modified def.
    fn fold_output_modifier(
        &mut self,
        rule: &'static str,
        id: InstrId,
        modifier: OperandRef,
        value: i64,
    ) -> Option<()> {
        let (old, new) = (self.func.get_instr(id).get_dst_vreg()?, self.func.get_instr(modifier.instr).get_dst_vreg()?);
        let class = self.func.get_reg_class(old)?;
        self.should_rewrite(rule)?;
        self.func.set_operand(modifier, value);
        // The value of the def changes, and so does the value of a copy of it.
        let sources = collect_used_vregs(self.func, id);
        sources.into_iter().chain([new]).for_each(|vreg| self.func.drop_debug_uses(vreg));
        if self.func.constrain_reg_class(new, class).is_some() {
            self.func.erase(id);
            self.func.replace_reg_with(old, new);
        } else {
            self.func.replace(id, InstrBuilder::build_copy(old, new));
        }

        // A modifier rules out the 32-bit encoding, which is the only benefit of a tied addend.
        if let Some(untied) = CandidateInstr::convert_to_three_address(self.func.get_instr(modifier.instr)) {
            untied.apply_to_instr(self.func, modifier.instr);
        }
        Some(())
    }
}
