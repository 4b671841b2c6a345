//! Opcode availability on a subtarget, according to the predicates of LLVM's assembler.

use super::tables::{
    AVAILABILITY, ENCODING_COUNT, FEATURE_WORDS, PREDICATE_WORDS, REQUIREMENTS, TERM_FORBIDDEN, TERM_PREDICATES,
    TERM_REQUIRED, TERM_STARTS,
};
use super::{InstrDesc, Release};

/// An encoding family and the set of assembler predicates that are true.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Availability {
    encoding: u8,
    predicates: [u64; PREDICATE_WORDS],
}

impl Availability {
    /// Evaluates each predicate of `release` on `features`. A predicate is a disjunction of terms.
    pub(super) fn compute(release: Release, encoding: u8, features: &[u64; FEATURE_WORDS]) -> Availability {
        let mut predicates = [0; PREDICATE_WORDS];
        for term in TERM_STARTS.get(release.index()) as usize..TERM_STARTS.get(release.index() + 1) as usize {
            let mismatches = features.iter().zip(0..).fold(0, |mismatches, (bits, word)| {
                mismatches | TERM_REQUIRED.get_word(term, word) & !bits | TERM_FORBIDDEN.get_word(term, word) & bits
            });
            let predicate = TERM_PREDICATES.get(term) as usize;
            predicates[predicate / 64] |= u64::from(mismatches == 0) << (predicate % 64);
        }
        Availability { encoding, predicates }
    }

    /// Returns true if the family encodes the opcode of `desc` and every predicate of that encoding is true.
    #[inline]
    pub(super) fn has_opcode(&self, desc: InstrDesc) -> bool {
        let entry = AVAILABILITY.get(desc.get_availability_row() * ENCODING_COUNT + usize::from(self.encoding));
        (entry as usize).checked_sub(1).is_some_and(|requirement| {
            self.predicates.iter().zip(0..).all(|(bits, word)| REQUIREMENTS.get_word(requirement, word) & !bits == 0)
        })
    }
}
