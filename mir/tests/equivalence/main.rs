//! Tests of the semantics, the interpreter, differential testing and the prover, through the public API.

mod differential;
mod hardware;
mod proof_guards;
mod proofs;
mod support;
mod vectors;
