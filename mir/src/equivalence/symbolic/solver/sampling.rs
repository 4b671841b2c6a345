//! A search for a satisfying assignment by evaluating a formula on sample values.
//!
//! Most satisfiable queries have many solutions, which the SAT solver is slow to find in a large circuit.

use smallvec::SmallVec;

use super::term::{TermData, TermKind};
use crate::equivalence::interpreter::generator::InputGenerator;
use crate::equivalence::interpreter::hash::mix_bits;
use crate::equivalence::interpreter::inputs::Inputs;
use crate::semantics::ConcreteBitVector;

const SAMPLE_COUNT: u64 = 24;

/// Returns the value of each of `terms` for which `is_needed`, in a sample in which the term `formula` is true.
pub(super) fn find_satisfying_sample(
    terms: &[TermData],
    is_needed: &[bool],
    formula: u32,
) -> Option<Vec<ConcreteBitVector>> {
    let mut values = vec![ConcreteBitVector::from(false); terms.len()];
    for seed in (0..SAMPLE_COUNT).rev() {
        let inputs = Inputs::from_seed(seed);
        let generator = InputGenerator::new(&inputs);
        for (index, term) in terms.iter().enumerate().filter(|&(index, _)| is_needed[index]) {
            values[index] = if let TermKind::Variable(_) = term.kind {
                let hashes = term.operands.iter().map(|&operand| mix_bits(values[operand as usize].value() as u64));
                let key = hashes.reduce(u64::wrapping_add).unwrap_or(index as u64);
                let generate_word =
                    |word: u32| u128::from(generator.generate_value(key << 2 | u64::from(word))) << (32 * word);
                let value = if term.width == 1 {
                    generator.generate_undef_bits(key).into()
                } else {
                    (0..term.width.div_ceil(32)).map(generate_word).sum()
                };
                ConcreteBitVector::new(value, term.width)
            } else {
                let operands: SmallVec<_, 3> = term.operands.iter().map(|&operand| values[operand as usize]).collect();
                term.kind.evaluate_constants(&operands, term.width)
            };
        }
        if values[formula as usize].to_bool() {
            return Some(values);
        }
    }
    None
}
