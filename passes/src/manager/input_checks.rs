//! Finds the constructs that the verifier accepts and that passes do not support.

use mir::Function;
use mir::analysis::{compute_reverse_post_order, find_use_before_def};

/// Records which of those constructs a function lacks. No native pass adds one, so this also applies to its outputs.
#[derive(Clone, Copy, Debug, Default)]
pub struct InputChecks {
    is_supported: bool,
    has_defs_before_uses: bool,
}

impl InputChecks {
    /// Checks `func`.
    pub fn compute(func: &Function) -> InputChecks {
        let mut checks = InputChecks::default();
        checks.find_unsupported_line(func);
        checks.find_use_before_def(func);
        checks
    }

    /// Returns the line and the cause that [`mir::verify::find_unsupported_instr`] reports.
    pub(super) fn find_unsupported_line(&mut self, func: &Function) -> Option<(u32, &'static str)> {
        let unsupported = (!self.is_supported).then(|| mir::verify::find_unsupported_instr(func))?;
        self.is_supported = unsupported.is_none();
        unsupported.map(|(instr, cause)| (instr.line(), cause))
    }

    /// Returns the line of a use that precedes its def.
    pub(super) fn find_use_before_def(&mut self, func: &Function) -> Option<u32> {
        let user = (!self.has_defs_before_uses).then(|| find_use_before_def(func))?;
        // A pass can add such a use in an unreachable cycle, where a PHI may have one value.
        self.has_defs_before_uses = user.is_none() && compute_reverse_post_order(func).len() == func.count_blocks();
        Some(user?.line())
    }
}
