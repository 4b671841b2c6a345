//! Folds constants that reach their users through a `REG_SEQUENCE`.

use mir::analysis::get_move_source;
use mir::target::{OperandKind, RegClass, SubReg, ValueType};
use mir::{Function, Instr, Operand, OperandRef, RegOperand, VReg};
use smallvec::SmallVec;

use super::state::{FoldOperands, OperandRefs};

/// The maximum number of moves that are followed. Most moves that feed a `REG_SEQUENCE` have been folded already.
const MAX_COPY_CHAIN: usize = 16;

/// Returns the immediate, or else the earliest virtual register, that reaches `part` through full-register moves.
pub(super) fn look_up_copy_chain(func: &Function, part: RegOperand) -> Operand {
    let get_source = |operand: &Operand| {
        let value = get_move_source(func.get_vreg_def(operand.as_reg()?.as_full_vreg()?)?)?;
        (value.as_imm().is_some() || value.as_vreg().is_some()).then_some(value)
    };
    std::iter::successors(Some(part.into()), get_source).take(MAX_COPY_CHAIN).last().unwrap_or(part.into())
}

/// A register tuple whose elements all equal one constant.
#[derive(Clone, Copy)]
struct Splat {
    value: i64,
    element_class: RegClass,
}

impl Splat {
    fn from_reg_sequence(sequence: Instr) -> Option<Splat> {
        let func = sequence.func;
        let class = func.get_operand_class(sequence.iter_reg_sequence_inputs().next()?.1)?;
        let get_constant_part = |(_, part, sub): (usize, RegOperand, SubReg)| {
            func.get_operand_class(part)?.get_common_subclass(class, func.get_release())?;
            Some((look_up_copy_chain(func, part).as_imm()?, sub))
        };
        let parts: SmallVec<(i64, SubReg), 8> =
            sequence.iter_reg_sequence_inputs().map(get_constant_part).collect::<Option<_>>()?;
        if parts.iter().all(|part| part.0 == parts[0].0) {
            return Some(Splat { value: parts[0].0, element_class: class });
        }
        let merge_pair = |pair: &[(i64, SubReg)]| match *pair {
            [(low, first), (high, second)]
                if first.get_bit_offset() % 64 == 0 && second.get_bit_offset() == first.get_bit_offset() + 32 =>
            {
                Some(high << 32 | i64::from(low as u32))
            }
            _ => None,
        };
        let value =
            merge_pair(&parts[..2]).filter(|&value| parts.chunks(2).all(|pair| merge_pair(pair) == Some(value)))?;
        let tuple = func.get_operand_class(sequence.get_dst()?).filter(|_| class.get_bit_width() == 32)?;
        Some(Splat {
            value,
            element_class: tuple.get_sub_reg_class(SubReg::from_bit_range(0, 64)?, func.get_release())?,
        })
    }

    /// Returns true if subregister `sub` of the tuple consists of complete elements.
    fn is_element_aligned(self, sub: SubReg) -> bool {
        sub.get_bit_offset().is_multiple_of(self.element_class.get_bit_width())
            && sub.get_bit_width().is_multiple_of(self.element_class.get_bit_width())
    }

    /// Returns `Some` if the splat value can replace operand `index` of `user`. 0 and -1 are valid at any element
    /// width.
    fn check_foldable_use(self, user: Instr, index: usize) -> Option<()> {
        use ValueType::*;
        let info = user.get_desc().get_operand_info(index)?;
        let (class, ty) = (info.get_reg_class(&user.func.subtarget)?, info.get_kind().get_source_type()?);
        if !matches!(self.value, 0 | -1) {
            let is_inline_only = matches!(info.get_kind(), OperandKind::InlineSource(_) | OperandKind::Accumulator(_));
            let element_bits = match ty {
                I32 | F32 | I64 | F64 if is_inline_only => ty.get_bit_width(),
                V2I64 | V2F64 => 64,
                _ => return None,
            };
            self.is_element_aligned(user.get_reg(index)?.sub).then_some(())?;
            class
                .get_sub_reg_class(SubReg::from_bit_range(0, element_bits)?, user.func.get_release())?
                .get_common_subclass(self.element_class, user.func.get_release())?;
        }
        user.is_operand_legal(index, self.value).then_some(())
    }
}

impl FoldOperands<'_> {
    /// Returns the uses, each with its register, of exactly the subregister that the `REG_SEQUENCE` input `operand_ref`
    /// defines. If the tuple is a splat, first folds its value into the users of the tuple and of its copies.
    pub(super) fn fold_splat_and_collect_subreg_uses(
        &mut self,
        operand_ref: OperandRef,
    ) -> Option<SmallVec<(OperandRef, VReg), 4>> {
        let sequence = self.func.get_instr(operand_ref.instr);
        let (_, _, sub) = sequence.iter_reg_sequence_inputs().find(|part| part.0 == operand_ref.index)?;
        let (splat, mut subreg_uses) = (Splat::from_reg_sequence(sequence), SmallVec::new());
        let (first, mut worklist) = (sequence.get_dst_vreg()?, SmallVec::<VReg, 4>::new());
        worklist.push(first);
        while let Some(vreg) = worklist.pop() {
            for operand_ref in self.func.iter_uses(vreg).collect::<OperandRefs>() {
                let Some(used) = self.get_foldable_use(operand_ref, vreg) else { continue };
                let user = self.func.get_instr(operand_ref.instr);
                match (splat, user.as_copy()) {
                    (Some(splat), Some((dst, _))) => {
                        worklist.extend(
                            dst.as_full_vreg().filter(|&copy| copy != first && splat.is_element_aligned(used.sub)),
                        );
                    }
                    (Some(splat), None) if splat.check_foldable_use(user, operand_ref.index).is_some() => {
                        self.fold_operand(operand_ref, splat.value.into())
                            .and_then(|()| self.try_constant_fold_op(operand_ref.instr));
                    }
                    _ if used.sub == sub => subreg_uses.push((operand_ref, vreg)),
                    _ => {}
                }
            }
        }
        Some(subreg_uses)
    }
}
