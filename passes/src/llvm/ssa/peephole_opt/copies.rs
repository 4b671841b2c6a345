//! Rewrites copies so that the register coalescer can remove them, and erases redundant ones.

use mir::analysis::{Analyses, Replacement, is_break_condition_masked};
use mir::target::{Flag, PhysReg, RegClass, RegFile, Release, SubReg, op, reg};
use mir::{Function, InstrId, OperandRef, RegFlags, RegOperand};
use smallvec::SmallVec;

use super::state::PeepholeOpt;
use crate::utils::value_sources::iter_value_sources;

/// The maximum number of instructions between the copies that save and restore a special register.
const SCAN_LIMIT: usize = 256;

/// Returns true if some register could be assigned to both subregisters, so that a copy between them can be coalesced.
fn can_coalesce(first: (RegClass, SubReg), second: (RegClass, SubReg), release: Release) -> bool {
    match [first, second] {
        _ if first == second => true,
        [(inner, SubReg::NONE), (outer, sub)] | [(outer, sub), (inner, SubReg::NONE)] => {
            outer.get_matching_super_class(sub, inner, release).is_some()
        }
        _ => {
            // Both tuples must fit in a wider one, at positions that align the subregisters.
            let [(upper, upper_sub), (lower, lower_sub)] =
                if first.1.get_bit_offset() <= second.1.get_bit_offset() { [first, second] } else { [second, first] };
            let shift = lower_sub.get_bit_offset() - upper_sub.get_bit_offset();
            let is_aligned_in = |file| {
                let alignment = find_alignment(upper, file, release)?.min(find_alignment(lower, file, release)?);
                Some(shift.is_multiple_of(32 * alignment))
            };
            [RegFile::Scalar, RegFile::Vector, RegFile::Accumulator]
                .into_iter()
                .any(|file| is_aligned_in(file) == Some(true))
                && (shift == 0 || SubReg::from_bit_range(shift, upper.get_bit_width()).is_some())
        }
    }
}

/// Returns the distance in dwords between the tuples of `class` in `file`, or `None` if it has none there.
fn find_alignment(class: RegClass, file: RegFile, release: Release) -> Option<u32> {
    let get_tuple =
        |first: u32| PhysReg::from_file_index(file, first as usize, class.get_bit_width().div_ceil(32) as usize);
    [1, 2, 4].into_iter().find(|&first| get_tuple(first).is_some_and(|tuple| class.contains_reg(tuple, release)))
}

/// Returns the nearest earlier register with the value of `source` that can be coalesced with `dst`.
fn find_coalescable_source(
    func: &Function,
    analyses: &Analyses,
    source: RegOperand,
    dst: (RegClass, SubReg),
) -> Option<RegOperand> {
    // A copy between an SGPR and a vector register may change the value that a lane has after a divergent loop.
    let is_same_storage = |other: &RegOperand| func.is_sgpr(other.reg) == func.is_sgpr(source.reg);
    iter_value_sources(func, analyses, source).take_while(is_same_storage).find(|other| {
        func.get_reg_class(other.reg).is_some_and(|class| can_coalesce(dst, (class, other.sub), func.get_release()))
    })
}

impl PeepholeOpt<'_> {
    /// Replaces the sources of a `COPY`, a `REG_SEQUENCE` or an `INSERT_SUBREG` with earlier registers.
    pub(super) fn rewrite_sources(&mut self, id: InstrId) -> Option<()> {
        let instr = self.func.get_instr(id);
        let class = self.func.get_reg_class(instr.get_dst_vreg()?)?;
        let sources: SmallVec<(usize, SubReg), 8> = match instr.opcode() {
            op::COPY => [(1, SubReg::NONE)].into_iter().collect(),
            op::INSERT_SUBREG => [(2, instr.get_operand(3).as_sub_reg_index()?)].into_iter().collect(),
            _ => instr.iter_reg_sequence_inputs().map(|(index, _, position)| (index, position)).collect(),
        };
        let rewrite = |(index, position)| self.rewrite_source(OperandRef { instr: id, index }, (class, position));
        sources.into_iter().filter_map(rewrite).fold(None, |_, ()| Some(()))
    }

    fn rewrite_source(&mut self, operand_ref: OperandRef, dst: (RegClass, SubReg)) -> Option<()> {
        let (old, release) = (self.func.get_operand(operand_ref).as_reg()?, self.func.get_release());
        let new = find_coalescable_source(self.func, &self.analyses, old, dst)?;
        let vreg = new.reg.as_vreg()?;
        let class = self
            .func
            .get_reg_class(vreg)?
            .iter_subclasses(release)
            .find(|class| class.supports_sub_reg(new.sub, release))?;
        (class.is_allocatable(release)
            && is_break_condition_masked(self.func, operand_ref, Replacement::Register(vreg)))
        .then_some(())?;
        self.should_rewrite("copy-source")?;
        self.func.set_reg_class(vreg, class);
        self.func
            .set_operand(operand_ref, RegOperand { reg: new.reg, sub: new.sub, ..old.without_flags(RegFlags::KILL) });
        self.func.clear_kill_flags(vreg);
        Some(())
    }

    /// Replaces the copy `id` with an earlier copy of the same source.
    pub(super) fn reuse_earlier_copy(&mut self, id: InstrId) -> Option<()> {
        let instr = self.func.get_instr(id);
        let (_, source) = instr.as_copy().filter(|(dst, _)| dst.as_full_vreg().is_some())?;
        source.reg.as_phys_reg().is_none_or(|reg| self.is_constant_reg(reg)).then_some(())?;
        let first = self.copies.entry((source.reg, source.sub)).or_insert(id);
        let Some((_, earlier_source)) = self.func.try_get_instr(*first).and_then(|earlier| earlier.as_copy()) else {
            *first = id;
            return None;
        };
        let earlier =
            Some(*first).filter(|&earlier| earlier != id && (earlier_source.reads_reg() || !source.reads_reg()))?;
        self.reuse_result("repeated-copy", earlier, id)
    }

    /// Erases the copy `id` if it restores a special register that has not changed since it was saved.
    pub(super) fn erase_restoring_copy(&mut self, id: InstrId) -> Option<()> {
        let restore = Some(self.func.get_instr(id)).filter(|restore| restore.iter_defs().count() == 1)?;
        let (dst, saved) = restore.as_copy().filter(|(_, saved)| saved.reads_reg() && self.func.is_sgpr(saved.reg))?;
        // Erasing a def of EXEC would invalidate the analyses.
        let special = dst.reg.as_phys_reg().filter(|&special| {
            (special == reg::SCC || self.func.is_reserved(special)) && !special.overlaps_reg(reg::EXEC)
        })?;
        let save = self.func.get_vreg_def(saved.as_full_vreg()?).filter(|save| save.is_before(restore))?;
        save.as_copy().filter(|(_, source)| source.reg == dst.reg && source.reads_reg())?;
        let range = || std::iter::once(save).chain(save.iter_following()).take_while(|instr| instr.id != id);
        let mut scanned = range().filter(|instr| !instr.opcode().is_debug()).enumerate();
        let is_unchanged = scanned.all(|(distance, instr)| {
            distance < SCAN_LIMIT
                && !instr.modifies_register(special)
                && !instr.has_side_effects()
                && !instr.opcode().is_inline_asm()
                && !instr.has_property(Flag::Call)
        });
        is_unchanged.then_some(())?;
        let uses: Vec<_> =
            range().filter_map(|instr| Some(instr.get_operand_ref(instr.find_use_index(special)?))).collect();
        self.should_rewrite("restoring-copy")?;
        uses.into_iter().for_each(|use_ref| self.func.set_reg_flags(use_ref, RegFlags::KILL, false));
        self.func.erase(id);
        Some(())
    }
}
