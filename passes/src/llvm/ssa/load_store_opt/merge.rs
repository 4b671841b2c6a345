//! Groups the accesses between two barriers by address, and merges the neighbors in each group.

use std::collections::BTreeMap;

use mir::analysis::may_alias;
use mir::{BlockId, Function, Instr, InstrId};
use rustc_hash::FxHashMap;

use super::access::{Access, AccessKind, GroupKey};
use super::build::MergedAccess;
use super::pairing::Pairing;
use crate::Context;

/// The maximum number of instructions that may conflict with an access and that it moves across.
const MAX_CROSSED_INSTRS: usize = 512;

/// An access and its position in the section.
type Entry = (usize, Access);

/// A run of instructions with no ordered access, call or side effect.
#[derive(Default)]
struct Section {
    groups: Vec<Vec<Entry>>,
    group_indices: FxHashMap<GroupKey, usize>,
    /// The loads, by position.
    loads: BTreeMap<usize, InstrId>,
    /// The stores and the defs of reserved registers, which an access may read implicitly, by position.
    writes: BTreeMap<usize, InstrId>,
}

pub(super) fn merge_accesses(func: &mut Function, context: &mut Context, block: BlockId) {
    let (mut sections, mut section) = (Vec::new(), Section::default());
    for (position, instr) in func.iter_instrs(block).enumerate() {
        if instr.has_side_effects() || instr.has_ordered_memory_access() {
            let finished = std::mem::take(&mut section);
            sections.extend(finished.groups.iter().any(|group| group.len() > 1).then_some(finished));
        } else {
            section.add_instr(position, instr);
        }
    }
    sections.into_iter().chain([section]).for_each(|section| section.merge_groups(func, context));
}

impl Section {
    fn add_instr(&mut self, position: usize, instr: Instr) {
        let writes_reserved_reg =
            || instr.iter_defs().filter_map(|def| def.reg.as_phys_reg()).any(|reg| instr.func.is_reserved(reg));
        if instr.may_store() || !self.groups.is_empty() && writes_reserved_reg() {
            self.writes.insert(position, instr.id);
        } else if instr.may_load() {
            self.loads.insert(position, instr.id);
        }
        if let Some(access) = Access::from_instr(instr)
            && let Some(key) = access.compute_group_key(instr)
        {
            let index = *self.group_indices.entry(key).or_insert(self.groups.len());
            self.groups.resize_with(self.groups.len().max(index + 1), Vec::new);
            self.groups[index].push((position, access));
        }
    }

    fn merge_groups(mut self, func: &mut Function, context: &mut Context) {
        let mut groups = std::mem::take(&mut self.groups);
        groups.retain(|group| group.len() > 1);
        for group in &mut groups {
            group.sort_by_key(|(_, access)| if access.kind == AccessKind::Image { 0 } else { access.offset });
        }
        while !groups.is_empty() {
            groups.retain_mut(|group| self.merge_neighbors(func, context, group));
        }
    }

    /// Merges each access in `group` with the next. Returns true if a result is narrow enough to be merged again.
    fn merge_neighbors(&mut self, func: &mut Function, context: &mut Context, group: &mut Vec<Entry>) -> bool {
        let (mut remaining, mut is_widenable) = (Vec::<Entry>::new(), false);
        // The last entry of `remaining`, unless that was a pair of LDS accesses.
        let mut has_previous = false;
        for entry in group.drain(..) {
            let previous = remaining.last().copied().filter(|_| has_previous);
            let pair =
                previous.map(|previous| if previous.0 < entry.0 { [previous, entry] } else { [entry, previous] });
            has_previous = true;
            let Some((position, id)) = pair.and_then(|pair| self.merge_pair(func, context, pair)) else {
                remaining.push(entry);
                continue;
            };
            remaining.pop();
            let merged = Access::from_instr(func.get_instr(id));
            is_widenable |=
                merged.is_some_and(|access| access.width < if access.kind == AccessKind::Scalar { 8 } else { 4 });
            has_previous = merged.is_some();
            remaining.extend(merged.map(|access| (position, access)));
        }
        *group = remaining;
        is_widenable
    }

    /// Hoists the second of two loads or sinks the first of two stores, and merges them. Returns the result and its position.
    fn merge_pair(
        &mut self,
        func: &mut Function,
        context: &mut Context,
        [first, second]: [Entry; 2],
    ) -> Option<(usize, InstrId)> {
        let pairing = Pairing::find(func, &first.1, &second.1)?;
        let (moved, kept) = if first.1.is_load { (second, first) } else { (first, second) };
        let (instr, range) = (func.get_instr(moved.1.id), first.0 + 1..second.0);
        let loads = self.loads.range(range.clone()).take_while(|_| !moved.1.is_load);
        let is_independent = |other: Instr| {
            !may_alias(instr, other)
                && !instr.iter_uses().any(|used| used.reg.as_phys_reg().is_some_and(|reg| other.modifies_register(reg)))
        };
        let mut crossed = self.writes.range(range).chain(loads);
        let is_near = second.0 - first.0 <= MAX_CROSSED_INSTRS || crossed.clone().nth(MAX_CROSSED_INSTRS).is_none();
        (is_near && crossed.all(|(_, &id)| is_independent(func.get_instr(id)))).then_some(())?;

        let merged = MergedAccess::plan(func, [&first.1, &second.1], &pairing)?;
        context.fire(get_rule_name(first.1.kind)).then_some(())?;
        let (id, positions) = (merged.apply(func), if moved.1.is_load { &mut self.loads } else { &mut self.writes });
        positions.remove(&moved.0);
        positions.insert(kept.0, id);
        Some((kept.0, id))
    }
}

fn get_rule_name(kind: AccessKind) -> &'static str {
    match kind {
        AccessKind::Lds => "lds",
        AccessKind::Scalar => "scalar",
        AccessKind::Buffer => "buffer",
        AccessKind::TypedBuffer => "typed-buffer",
        AccessKind::Image => "image",
        AccessKind::Flat => "flat",
    }
}
