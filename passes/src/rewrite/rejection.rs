//! The reasons for which the driver rejects a match or a replacement.

use mir::Instr;
use mir::cost::Cost;
use mir::semantics::Op;
use mir::target::Opcode;

use crate::utils::rejection::define_rejections;

define_rejections! {
    /// Why the matcher, the builder or the driver rejected a rewrite. `-debug-only` prints it.
    pub(crate) enum Rejection<'a> {
        VariableFloatMode => "the function is strictfp or changes the floating-point mode",
        ExecMismatch { def: Instr<'a> } => "a lane that is active at the root may be inactive at `{def}`",
        InexactExec => "EXEC is not final until whole-quad and whole-wave mode are lowered",
        InactiveLanesUsed => "the mask bits of inactive lanes are used",

        NoInstruction { op: Op, bits: u32 } => "there is no instruction for {op:?} on {bits} bits",
        UnsupportedOpcode { opcode: Opcode } => "{opcode} is unavailable or has unsupported defs",
        UnreadableSource { opcode: Opcode } => "{opcode} has no operand for one of the sources",
        IllegalOperands { opcode: Opcode } => "the sources have no legal encoding in {opcode}",
        DroppableClamp { opcode: Opcode } => "llc would drop the clamp of {opcode} if a source became a literal",
        DivergentValue => "an SGPR cannot hold a value that is not uniform",

        ImpureRoot => "the root has side effects",
        FlagUsed => "the root's carry or SCC result is used",
        UnreachableRoot => "the root is unreachable",
        WidthMismatch { bits: u32 } => "a {bits}-bit value does not provide all the bits that the root defines",
        UnmaskedBreakCondition => "the condition of SI_IF_BREAK would not be masked with EXEC",
        ConflictingSccDefs => "the replacement requires two SCC definitions to be live simultaneously",
        SccClobbered => "the required SCC value is clobbered before the root",
        SccLive => "the replacement would clobber a live SCC",

        Unprofitable { new_cost: Cost, old_cost: Cost } => "the replacement would cost {new_cost} and save {old_cost}",
        SinksIntoLoop => "the replacement would move instructions into a loop",
        SplitsTupleUnderPressure => "splitting the tuple saves no instruction in a block whose VGPRs limit occupancy",
    }
}
