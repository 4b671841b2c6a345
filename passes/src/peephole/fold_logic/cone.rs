//! The fan-in cone of a bitwise instruction, and its cuts with at most three inputs.

use mir::semantics::Op;
use smallvec::SmallVec;

use super::expansions::{INPUT_TABLES, TruthTable, compute_truth_table};
use crate::rewrite::{Node, Site, Value};

/// The maximum number of instructions in a cone. Every subset of them is tried.
const MAX_GATES: usize = 6;

pub(super) fn is_gate(op: Op) -> bool {
    op.is_bitwise() && op != Op::Mov
}

/// A bit set of term indices.
type TermSet = u32;

/// A value in the cone. Term 0 is the root's result.
struct Term {
    value: Value,
    /// The defining operation and the term indices of its sources, if the def is in the cone.
    gate: Option<(Op, SmallVec<usize, 3>)>,
    /// The number of uses in the entire function.
    use_count: usize,
}

pub(super) struct Cone {
    terms: SmallVec<Term, 12>,
}

/// The root as a function of at most three terms.
pub(super) struct Cut {
    pub(super) table: TruthTable,
    /// The values that need no new instruction, with their truth tables.
    pub(super) available: SmallVec<(TruthTable, Value), 8>,
    /// The number of instructions that become dead, including the root.
    pub(super) dead_instr_count: usize,
}

impl Cone {
    pub(super) fn compute(site: &Site, root: Node) -> Cone {
        let mut cone = Cone { terms: SmallVec::new() };
        cone.terms.push(Term { value: Value::of(0, 1), gate: None, use_count: 0 });
        let mut worklist = SmallVec::<(usize, Node), MAX_GATES>::from([(0, root)]);
        let mut next = 0;
        while let Some(&(term_index, node)) = worklist.get(next) {
            let mut sources = SmallVec::new();
            for &value in node.get_sources() {
                sources.push(cone.terms.iter().position(|term| term.value == value).unwrap_or_else(|| {
                    // The sources of a gate with other uses cannot become dead.
                    if worklist.len() < MAX_GATES && cone.terms[term_index].use_count <= 1 {
                        worklist.extend(site.def_where(value, is_gate).map(|gate| (cone.terms.len(), gate)));
                    }
                    let use_count =
                        value.get_vreg_and_offset().map_or(usize::MAX, |(vreg, _)| site.func.count_uses(vreg));
                    cone.terms.push(Term { value, gate: None, use_count });
                    cone.terms.len() - 1
                }));
            }
            // In unreachable code, an instruction may use its own result.
            if sources.iter().all(|&source| source != term_index) {
                cone.terms[term_index].gate = Some((node.op, sources));
            }
            next += 1;
        }
        cone
    }

    /// Returns each cut with at most three inputs, starting with the one that contains only the root.
    pub(super) fn enumerate_cuts(&self) -> impl Iterator<Item = Cut> {
        let inner_gates: TermSet = (1..self.terms.len())
            .filter(|&term_index| self.terms[term_index].gate.is_some())
            .map(|term_index| 1 << term_index)
            .sum();
        let subsets = std::iter::successors(Some(0), move |&subset: &TermSet| {
            Some(subset.wrapping_sub(inner_gates) & inner_gates).filter(|&next| next != 0)
        });
        subsets.filter_map(|subset| self.compute_cut(subset | 1))
    }

    fn iter_members(&self, set: TermSet) -> impl Iterator<Item = usize> {
        (0..self.terms.len()).filter(move |term_index| set >> term_index & 1 != 0)
    }

    fn get_sources(&self, term_index: usize) -> &[usize] {
        self.terms[term_index].gate.as_ref().map_or(&[], |gate| &gate.1)
    }

    /// Returns the cut whose interior is `gates`.
    fn compute_cut(&self, gates: TermSet) -> Option<Cut> {
        let used_terms = self
            .iter_members(gates)
            .flat_map(|gate| self.get_sources(gate))
            .fold(0, |set: TermSet, source| set | 1 << source);
        (gates & !used_terms == 1).then_some(())?;
        let (mut tables, mut inputs) = ([None; 3 * MAX_GATES + 1], INPUT_TABLES.into_iter());
        let mut available = SmallVec::<(TruthTable, Value), 8>::new();
        for leaf in self.iter_members(used_terms & !gates) {
            let value = self.terms[leaf].value;
            let is_complement = |other: Value| value.get_signed_constant().is_some_and(|bits| other.is(!bits));
            let table = match available.iter().find(|entry| is_complement(entry.1)) {
                _ if value.is(0) => 0,
                _ if value.is(-1) => !0,
                Some(complement) => !complement.0,
                None => inputs.next()?,
            };
            tables[leaf] = Some(table);
            available.push((table, value));
        }
        let table = self.compute_term_table(0, &mut tables, MAX_GATES)?;
        let mut dead_gates: TermSet = 1;
        for gate in self.iter_members(gates).skip(1) {
            let dead_use_count = self
                .iter_members(dead_gates)
                .flat_map(|user| self.get_sources(user))
                .filter(|&&source| source == gate)
                .count();
            if dead_use_count == self.terms[gate].use_count {
                dead_gates |= 1 << gate;
            } else {
                available.push((tables[gate]?, self.terms[gate].value));
            }
        }
        Some(Cut { table, available, dead_instr_count: dead_gates.count_ones() as usize })
    }

    fn compute_term_table(
        &self,
        term_index: usize,
        cached_tables: &mut [Option<TruthTable>],
        depth: usize,
    ) -> Option<TruthTable> {
        if cached_tables[term_index].is_none() {
            let (op, sources) = self.terms[term_index].gate.as_ref()?;
            let mut tables = [0; 3];
            for (table, &source) in tables.iter_mut().zip(sources) {
                *table = self.compute_term_table(source, cached_tables, depth.checked_sub(1)?)?;
            }
            cached_tables[term_index] = Some(compute_truth_table(*op, tables));
        }
        cached_tables[term_index]
    }
}
