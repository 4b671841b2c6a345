//! The reasons for which a test or an SCC def is not rewritten.

use mir::Instr;

use crate::utils::rejection::define_rejections;

/// The name of the pass, which is the target of its log messages.
pub(super) const PASS_NAME: &str = "si-minimize-scc";

define_rejections! {
    /// Why an instruction was kept. `-debug-only` prints it.
    pub(crate) enum SccRejection {
        ExecMayBeZero => "EXEC may be zero",
        ConstantTest => "the result does not depend on the saved condition",
        MayTestLaneMask => "the copy may test a lane mask under EXEC",
        SignedOverflowUsed => "the signed overflow of the addition is used",
        SccIsNotZeroTest => "the SCC of the operand's def does not indicate a zero result",
        SccClobberedBeforeTest => "SCC is clobbered between its def and the test",
        UserNotInvertible => "the earlier SCC is inverted, and a user cannot be inverted",
        SccLiveAcrossEdge => "SCC would become live across an edge",
        CannotSink => "the SCC def cannot sink to its user",
    }
}

/// Logs that `instr` is kept because of `reason`, and returns `None`.
pub(super) fn report_missed_optimization<T>(instr: Instr, reason: SccRejection) -> Option<T> {
    log::debug!(target: PASS_NAME, "keeps `{instr}`: {reason}");
    None
}
