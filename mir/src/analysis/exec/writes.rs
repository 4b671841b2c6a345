//! The defs of EXEC in each block, and the instructions that make later passes add more.

use bitflags::bitflags;

use crate::target::{Flag, op, reg};
use crate::{BlockId, CallingConv, Function, Instr, InstrId};

/// How an instruction changes EXEC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum WriteKind {
    /// `SI_IF`, `SI_ELSE` or `SI_LOOP`.
    Branch,
    /// `SI_END_CF`, which re-enables the lanes that a branch disabled.
    Join,
    /// A kill or demote, which disables lanes permanently.
    Kill,
    /// Any other def, which may enable any lane.
    Arbitrary,
}

impl WriteKind {
    fn from_instr(write: Instr) -> WriteKind {
        match write.opcode() {
            op::SI_IF | op::SI_ELSE | op::SI_LOOP => WriteKind::Branch,
            op::SI_END_CF => WriteKind::Join,
            op::SI_DEMOTE_I1 | op::SI_KILL_I1_PSEUDO | op::SI_KILL_F32_COND_IMM_PSEUDO => WriteKind::Kill,
            op::SI_KILL_I1_TERMINATOR | op::SI_KILL_F32_COND_IMM_TERMINATOR => WriteKind::Kill,
            _ => WriteKind::Arbitrary,
        }
    }
}

bitflags! {
    /// The reasons why EXEC may differ from what structured control flow implies.
    #[derive(Clone, Copy, Debug, Default)]
    pub(super) struct ExecModes: u8 {
        /// Some instructions run in all lanes, regardless of EXEC.
        const WHOLE_WAVE = 1;
        /// `si-wqm` may widen EXEC to whole quads for some instructions.
        const WHOLE_QUAD = 2;
        /// There is a [`WriteKind::Kill`] or a [`WriteKind::Arbitrary`].
        const UNSTRUCTURED = 4;
    }
}

impl ExecModes {
    /// Returns the wave or quad mode that `instr` requests.
    #[inline]
    fn from_instr(instr: Instr) -> ExecModes {
        match instr.opcode() {
            op::STRICT_WWM | op::STRICT_WQM | op::V_SET_INACTIVE_B32 | op::WWM_COPY => ExecModes::WHOLE_WAVE,
            op::ENTER_STRICT_WWM | op::ENTER_STRICT_WQM => ExecModes::WHOLE_WAVE,
            op::SI_INIT_WHOLE_WAVE | op::SI_WHOLE_WAVE_FUNC_SETUP => ExecModes::WHOLE_WAVE,
            op::WQM | op::SOFT_WQM => ExecModes::WHOLE_QUAD,
            opcode
                if instr.func.info.calling_conv == CallingConv::Shader
                    && (opcode.is_image() || opcode.has_any_property(&[Flag::LdsDirect, Flag::Vinterp])) =>
            {
                ExecModes::WHOLE_QUAD
            }
            _ => ExecModes::empty(),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct BlockWrites {
    /// The defs of EXEC, in program order.
    pub(super) writes: Vec<(InstrId, WriteKind)>,
    pub(super) modes: ExecModes,
}

/// The defs of EXEC in a function.
#[derive(Debug)]
pub struct ExecWrites {
    /// Indexed by block number.
    blocks: Vec<BlockWrites>,
    has_unstructured_writes: bool,
}

impl ExecWrites {
    /// Scans `func`.
    pub fn compute(func: &Function) -> ExecWrites {
        let mut blocks: Vec<_> = func.iter_blocks().map(|_| BlockWrites::default()).collect();
        for id in func.iter_blocks() {
            let block = &mut blocks[func.get_block(id).number()];
            for instr in func.iter_instrs(id) {
                block.modes |= ExecModes::from_instr(instr);
                if instr.iter_phys_defs_except_scc().any(|def| def.overlaps_reg(reg::EXEC)) {
                    let kind = WriteKind::from_instr(instr);
                    block.writes.push((instr.id, kind));
                    if matches!(kind, WriteKind::Kill | WriteKind::Arbitrary) {
                        block.modes |= ExecModes::UNSTRUCTURED;
                    }
                }
            }
        }
        let has_unstructured_writes = blocks.iter().any(|block| block.modes.contains(ExecModes::UNSTRUCTURED));
        ExecWrites { blocks, has_unstructured_writes }
    }

    /// Returns true if an instruction other than `SI_IF`, `SI_ELSE`, `SI_LOOP` and `SI_END_CF` defines EXEC.
    pub fn has_unstructured_writes(&self) -> bool {
        self.has_unstructured_writes
    }

    pub(super) fn get_block_writes(&self, func: &Function, block: BlockId) -> &BlockWrites {
        &self.blocks[func.get_block(block).number()]
    }
}
