//! Constant folding of one instruction.

use super::alu::Alu;
use super::concrete::ConcreteBitVector;
use super::float_format::{decode_float, get_sign_mask, is_nan};
use super::op::{FloatOp, Op, Operation, OutputScale};
use crate::{FloatMode, Function};

/// The result of an instruction with constant sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FoldResult {
    /// The value of the result register, with zeros in the unknown bits.
    pub value: u128,
    /// The mask of the known bits of `value`. The high half of a 16-bit result may be unknown.
    pub known_mask: u128,
    /// The flag, if the instruction defines one.
    pub flag: Option<bool>,
}

impl Alu {
    /// Evaluates the instruction in one lane. `values` has one entry for each of the [`sources`](Alu::sources): the
    /// bits of the operand before modifiers, or 1 or 0 for a condition.
    ///
    /// Returns `None` if the hardware's result is not exactly known: for approximations, NaNs, undefined generic
    /// results, and floating-point results that depend on a mode that `func` does not fix.
    pub fn evaluate(&self, func: &Function, values: &[u128]) -> Option<FoldResult> {
        let fold_result = self.evaluate_operation(&self.operation, values)?;
        let has_same_result = |possible_mode: FloatMode| {
            // The decoded mode accounts for the controls that this instruction ignores.
            let mode = FloatMode {
                ieee: self.operation.mode.ieee,
                dx10_clamp: self.operation.mode.dx10_clamp,
                ..possible_mode
            };
            possible_mode == func.info.mode
                || self.evaluate_operation(&Operation { mode, ..self.operation }, values) == Some(fold_result)
        };
        (!self.get_op().is_float() || func.get_possible_float_modes()?.all(has_same_result)).then_some(fold_result)
    }

    fn evaluate_operation(&self, operation: &Operation, values: &[u128]) -> Option<FoldResult> {
        if values.len() != self.sources.len() || self.element_count * operation.bits.max(operation.result_bits) > 128 {
            return None;
        }
        let (mut result, mut flag) = (0, None);
        for element in 0..self.element_count {
            let mut inputs = [0; 3];
            for ((input, source), &value) in inputs.iter_mut().zip(&self.sources).zip(values) {
                *input = source.get_field(element).extract_element(value, source.bits);
            }
            let value = operation.compute_result(inputs);
            if !is_result_exact(operation, inputs, value) || self.element_count > 1 && self.flag.is_some() {
                return None;
            }
            flag = self.flag.map(|output| operation.compute_flag(output.rule, inputs, value));
            result |= value << (element * operation.result_bits);
        }
        let (value, known_mask) = self.result.map_or((0, 0), |destination| {
            (destination.position_result(ConcreteBitVector::from(result)).value(), destination.get_known_mask())
        });
        Some(FoldResult { value, known_mask, flag })
    }
}

/// Returns true if the hardware is known to compute `result` for `sources`.
pub(crate) fn is_result_exact(operation: &Operation, sources: [u128; 3], result: u128) -> bool {
    let is_exact = !operation.op.is_float() || is_float_result_exact(operation, sources, result);
    is_exact && operation.op != Op::AnyExtend && !operation.is_undefined(sources)
}

/// Returns true if the hardware is known to compute `result` for a floating-point operation on `sources`.
fn is_float_result_exact(operation: &Operation, sources: [u128; 3], result: u128) -> bool {
    use FloatOp::*;
    let is_exact = match operation.op {
        Op::Float(Rcp | Rsq | Sqrt | Exp | Log | Sin | Cos | DivScale | DivFixup | Div | Fract) => false,
        Op::Float(Class | FromInt(_)) | Op::Compare(_) => true,
        // The results for infinities and signed zeros differ between generations.
        Op::Float(Mantissa | Exponent) => decode_float(sources[0] as u64, operation.bits).is_finite(),
        Op::Float(FmaLegacy | MadLegacy | Med3) if result << (129 - operation.result_bits) == 0 => false,
        Op::Float(op) => {
            let floats = if op == Ldexp { &sources[..1] } else { &sources[..] };
            let is_nan_result = op.has_float_result() && is_nan(result as u64, operation.result_bits);
            !is_nan_result && !floats.iter().any(|&source| is_nan(source as u64, operation.bits))
        }
        _ => false,
    };
    // Code may enable denormals temporarily, so a result that depends on flushing is unknown.
    let unflushed = Operation { mode: operation.mode.with_denormals_preserved(), ..*operation };
    let clamps_negative_zero = operation.clamp
        && Operation { clamp: false, ..*operation }.compute_result(sources)
            == get_sign_mask(operation.result_bits).into();
    is_exact
        && operation.scale == OutputScale::None
        && !clamps_negative_zero
        && unflushed.compute_result(sources) == result
}
