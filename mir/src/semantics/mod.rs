//! The semantics of ALU instructions, shared by the passes and the interpreter.
//!
//! [`Alu::from_instr`] decodes a scalar, vector or generic instruction into a form that is independent of its encoding:
//! an [`Op`] with its widths, the [`Source`]s in that operation's order, the [`Destination`], and the SCC, carry or
//! compare mask that it defines. [`Alu::evaluate`] folds that form on constants, and the interpreter executes it.
//!
//! The integer operations, their flags and the poison rules are generic over [`BitVector`], so the same definitions
//! evaluate concrete values and build symbolic terms. See [`Operation::compute_integer_result`]. Floating-point
//! arithmetic is concrete only.
//!
//! A rule that matches on [`Op`] must also check [`Alu::has_no_modifiers`], or apply each [`SourceField`] and the
//! [`Destination`]. A def that the [`Alu`] does not describe, such as SCC of `S_ADD_U64_PSEUDO`, is undefined.

mod alu;
mod bit_vector;
mod concrete;
mod decode;
mod decode_cache;
mod evaluate;
mod float;
mod float_bits;
mod float_format;
mod fold;
mod generic;
mod integer;
mod machine;
mod op;
mod opcode;
mod poison;
mod rounding;
#[cfg(test)]
mod tests;
mod undefined;
mod vopd;

pub use alu::{
    Alu, ConditionKind, Destination, ExtensionKind, FlagOutput, Source, SourceField, UnusedBits, get_constant_bits,
};
pub use bit_vector::BitVector;
pub use concrete::{ConcreteBitVector, get_low_bits_mask, sign_extend};
pub use decode::{decode_sdwa_selector, has_zero_extended_negative_literal, modifier};
pub use float_format::{decode_float, encode_float};
pub use fold::FoldResult;
pub(crate) use fold::is_result_exact;
pub use op::{FlagRule, FloatOp, MinMaxKind, Op, Operation, OutputScale, RoundingMode, Signedness, ZeroInputResult};
pub use opcode::{OpcodeSemantics, get_dpp_operand};
pub use poison::{INTEGER_POISON_FLAGS, POISON_GENERATING_FLAGS};
pub(crate) use undefined::PartialValue;
