//! Static code statistics: size, register pressure, and histograms of opcodes and single-use chains.

use std::hash::Hash;
use std::ops::AddAssign;

use itertools::Itertools;
use mir::analysis::RegPressure;
use mir::cost::{Cost, coalesce_copies};
use mir::target::{Flag, Opcode};
use mir::{Function, Instr, InstrId};
use rustc_hash::FxHashMap;
use slotmap::SecondaryMap;
use smallvec::SmallVec;

pub const MAX_CHAIN_LENGTH: usize = 6;

/// The opcodes of a sequence of instructions in which each is the only user of its predecessor's result.
pub type OpcodeChain = SmallVec<Opcode, MAX_CHAIN_LENGTH>;

/// Estimated instruction counts, size and register pressure of the final code.
#[derive(Clone, Copy, Default)]
pub struct CodeMetrics {
    pub instructions: u64,
    pub scalar: u64,
    pub vector: u64,
    pub memory: u64,
    pub bytes: u64,
    pub peak_pressure: RegPressure,
}

impl CodeMetrics {
    fn add_instr(&mut self, instr: Instr, cost: Cost) {
        let instructions = u64::from(cost.instructions);
        self.instructions += instructions;
        self.bytes += u64::from(cost.bytes);
        if instr.opcode().has_any_property(&[Flag::MayLoad, Flag::MayStore]) {
            self.memory += instructions;
        } else if mir::cost::uses_vector_unit(instr) {
            self.vector += instructions;
        } else if !instr.has_property(Flag::Generic) {
            self.scalar += instructions;
        }
    }
}

/// Sums the counts, and takes the maximum of the register pressures.
impl AddAssign for CodeMetrics {
    fn add_assign(&mut self, other: CodeMetrics) {
        *self = CodeMetrics {
            instructions: self.instructions + other.instructions,
            scalar: self.scalar + other.scalar,
            vector: self.vector + other.vector,
            memory: self.memory + other.memory,
            bytes: self.bytes + other.bytes,
            peak_pressure: self.peak_pressure.max(other.peak_pressure),
        };
    }
}

/// The statistics of one function, or their sum over several.
#[derive(Default)]
pub struct CodeStatistics {
    pub metrics: CodeMetrics,
    pub opcodes: FxHashMap<Opcode, u64>,
    pub chains: FxHashMap<OpcodeChain, u64>,
}

impl CodeStatistics {
    /// Computes the statistics of `func` after copy coalescing, with chains of `chain_length` instructions.
    pub fn compute(mut func: Function, chain_length: usize) -> CodeStatistics {
        coalesce_copies(&mut func);
        let mut statistics = CodeStatistics::default();
        statistics.metrics.peak_pressure = RegPressure::compute_peak(&func);
        // Computing a cost is linear in the operand count, so do it once per instruction, not once per operand def.
        let costs: SecondaryMap<InstrId, Cost> = func
            .iter_all_instrs()
            .map(|instr| (instr.id, Cost::compute(instr)))
            .filter(|(_, cost)| cost.instructions > 0)
            .collect();
        let users: SecondaryMap<InstrId, Instr> = costs
            .keys()
            .filter_map(|id| Some((id, find_only_user(func.get_instr(id)).filter(|user| costs.contains_key(user.id))?)))
            .collect();
        for (id, &cost) in &costs {
            let instr = func.get_instr(id);
            statistics.metrics.add_instr(instr, cost);
            *statistics.opcodes.entry(instr.opcode()).or_default() += u64::from(cost.instructions);
            let chain_instrs = std::iter::successors(Some(instr), |chain_instr| users.get(chain_instr.id).copied());
            let chain: OpcodeChain = chain_instrs.take(chain_length).map(Instr::opcode).collect();
            if chain.len() == chain_length {
                *statistics.chains.entry(chain).or_default() += 1;
            }
        }
        statistics
    }
}

impl AddAssign for CodeStatistics {
    fn add_assign(&mut self, other: CodeStatistics) {
        self.metrics += other.metrics;
        add_counts(&mut self.opcodes, other.opcodes);
        add_counts(&mut self.chains, other.chains);
    }
}

/// Returns the only user of the result of `instr`, if that register has a single def.
fn find_only_user(instr: Instr<'_>) -> Option<Instr<'_>> {
    let func = instr.func;
    let result = instr.get_dst_vreg().filter(|&result| func.count_defs(result) == 1)?;
    func.iter_uses(result).map(|operand_ref| operand_ref.instr).all_equal_value().ok().map(|user| func.get_instr(user))
}

fn add_counts<K: Hash + Eq>(total: &mut FxHashMap<K, u64>, counts: FxHashMap<K, u64>) {
    counts.into_iter().for_each(|(key, count)| *total.entry(key).or_default() += count);
}
