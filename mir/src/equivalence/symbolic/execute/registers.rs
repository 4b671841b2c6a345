//! Symbolic reads and writes of operands.

use smallvec::SmallVec;

use super::executor::Executor;
use crate::equivalence::interpreter::decode::immediates::evaluate_constant_operand;
use crate::equivalence::interpreter::decode::storage::{RegisterKind, RegisterStorage};
use crate::equivalence::interpreter::dword_regs::{get_half_offset, iter_dword_regs};
use crate::equivalence::interpreter::execute::copies::{CopyKind, classify_copy};
use crate::equivalence::interpreter::run::SccCopySemantics;
use crate::equivalence::interpreter::state::register_access::RegisterAccess;
use crate::equivalence::symbolic::cell::CellKey;
use crate::equivalence::symbolic::graph::{NodeId, NodeKind, Variable};
use crate::semantics::{Op, Operation, Signedness, get_constant_bits};
use crate::target::{PhysReg, reg};
use crate::{FrameIndex, Function, Instr, InstrFlags, Operand, Predicate, Reg, RegFlags, RegOperand, VReg};

/// The 32-bit nodes of a register or operand.
pub(super) type Value = SmallVec<NodeId, 2>;

impl Executor<'_, '_> {
    /// Returns the cells that `operand` overlaps, and the offset of its first bit in them.
    pub(super) fn locate_operand(&self, operand: RegOperand) -> (SmallVec<CellKey, 4>, u32) {
        let bits = self.get_operand_bits(operand);
        match operand.reg {
            Reg::Virtual(vreg) => {
                let storage = self.get_storage(vreg);
                let offset = if bits == storage.bits { 0 } else { operand.sub.get_bit_offset() };
                let indices = offset / 32..(offset + bits).min(storage.bits).div_ceil(32);
                (indices.map(|index| CellKey::Virtual(storage.first_cell + index)).collect(), offset % 32)
            }
            Reg::Physical(reg) => (
                iter_dword_regs(reg).map(CellKey::Physical).collect(),
                if bits == 16 { get_half_offset(reg) } else { 0 },
            ),
        }
    }

    /// Returns the index of `key` among the words of EXEC, if it is one.
    pub(super) fn find_exec_word(&self, key: CellKey) -> Option<usize> {
        let words = &[reg::EXEC_LO, reg::EXEC_HI][..self.graph.wave_size as usize / 32];
        words.iter().position(|&word| key == CellKey::Physical(word))
    }

    fn read_exec_words(&mut self) -> Value {
        let mask = self.graph.build_ballot(self.exec);
        self.graph.split_words(mask)
    }

    /// Returns the value of `key` in the lanes in which the condition `lanes` is true.
    pub(super) fn read_word(&mut self, key: CellKey, lanes: NodeId) -> NodeId {
        if let Some(index) = self.find_exec_word(key) {
            return self.read_exec_words()[index];
        }
        let context = self.graph.intersect_conditions(self.reach, lanes);
        if !self.is_scalar_cell(key) {
            return self.read_cell(key, context);
        }
        let word = self.read_cell(key, self.reach);
        if self.graph.is_uniform(word) { word } else { self.graph.resolve_merges(word, context) }
    }

    /// Returns the value of `operand` in the lanes in which the condition `lanes` is true.
    pub(super) fn read_lanes(&mut self, operand: RegOperand, lanes: NodeId) -> Value {
        let bits = self.get_operand_bits(operand);
        if operand.has_flags(RegFlags::UNDEF) {
            return self.make_undef(bits);
        } else if operand.reg == PhysReg::NONE.into() {
            return self.make_constant(0, 32);
        }
        let (keys, offset) = self.locate_operand(operand);
        let words: Value = keys.into_iter().map(|key| self.read_word(key, lanes)).collect();
        self.extract_bits(&words, offset, bits)
    }

    pub(super) fn read_all_lanes(&mut self, operand: Operand) -> Value {
        match operand.as_reg() {
            Some(reg) => self.read_lanes(reg, NodeId::TRUE),
            None => self.read_constant_operand(operand, 32),
        }
    }

    /// Returns the active lanes of the scalar cell `key`. A divergent value is poison where it differs from that of the
    /// first lane that defines it.
    pub(super) fn read_uniform_word(&mut self, key: CellKey) -> NodeId {
        let (word, own_value) = (self.read_word(key, NodeId::TRUE), self.read_word(key, self.exec));
        if self.reads_scalars_per_lane
            || self.graph.is_uniform(own_value)
            || self.graph[own_value].kind == NodeKind::Assume
        {
            return own_value;
        }
        let (lanes, value) = self.split_divergent_word(word).unwrap_or((self.exec, own_value));
        let first_value = self.graph.build_read_first_lane(lanes, value);
        let differs = self.graph.build_integer_op(Op::Compare(Predicate::Ne), &[own_value, first_value]);
        self.graph.intern_node(NodeKind::Assume, 32, &[own_value, differs])
    }

    /// If `word` is defined only in some lanes, returns them and its value there.
    fn split_divergent_word(&self, word: NodeId) -> Option<(NodeId, NodeId)> {
        let [lanes, value, other] = self.graph.match_node(word, NodeKind::Merge)?;
        (self.graph[other].kind == NodeKind::Undefined && !self.graph.is_uniform(lanes)).then_some((lanes, value))
    }

    pub(super) fn restrict_to_active_lanes(&mut self, value: NodeId) -> NodeId {
        let undefined = self.graph.build_undefined(self.graph[value].width);
        self.graph.build_merge(self.exec, value, undefined)
    }

    /// Writes `word` to `key`. A vector cell is written where the condition `lanes` is true, a scalar one always.
    pub(super) fn write_word(&mut self, key: CellKey, lanes: NodeId, word: NodeId) {
        match self.is_scalar_cell(key) {
            _ if matches!(key, CellKey::Physical(reg::SGPR_NULL | reg::SGPR_NULL_HI)) => {}
            false => self.write_cell(key, lanes, word),
            true if self.graph.is_uniform(word) || self.split_divergent_word(word).is_some() => {
                self.write_cell(key, NodeId::TRUE, word)
            }
            true => {
                // `word` is valid only in the active lanes, but a scalar instruction also defines the others.
                let first_value = self.graph.build_read_first_lane(self.exec, word);
                let word = self.graph.build_merge(self.exec, word, first_value);
                self.write_cell(key, NodeId::TRUE, word);
            }
        }
    }

    /// Writes `value`, which has the width of `operand`, like [`write_word`](Self::write_word).
    pub(super) fn write_lanes(&mut self, operand: RegOperand, mut value: Value, lanes: NodeId) {
        let (bits, (keys, offset)) = (self.get_operand_bits(operand), self.locate_operand(operand));
        let is_partial = match operand.reg {
            Reg::Virtual(vreg) => bits != self.get_storage(vreg).bits && !(offset | bits).is_multiple_of(32),
            Reg::Physical(reg) => bits == 16 && keys[..] != [CellKey::Physical(reg)],
        };
        if is_partial {
            let mut words: Value = keys.iter().map(|&key| self.read_word(key, lanes)).collect();
            self.insert_bits(&mut words, offset, bits, &value);
            value = words;
        }
        let mut exec_words = None;
        for (key, word) in keys.into_iter().zip(value) {
            match self.find_exec_word(key) {
                Some(index) => exec_words.get_or_insert_with(|| self.read_exec_words())[index] = word,
                None => self.write_word(key, lanes, word),
            }
        }
        if let Some(words) = exec_words {
            let bit = self.extract_lane_bit(&words);
            self.set_exec(bit);
        }
    }

    /// Returns each lane's bit of the lane mask `words`.
    pub(super) fn extract_lane_bit(&mut self, words: &[NodeId]) -> NodeId {
        let mask = self.graph.join_words(words, 0, self.graph.wave_size.min(32 * words.len() as u32));
        let mask = self.graph.build_resize(mask, self.graph.wave_size);
        self.graph.build_lane_bit(mask)
    }

    /// Returns each lane's bit of `operand`, as a lane mask.
    pub(super) fn read_mask(&mut self, operand: Operand) -> NodeId {
        match operand.as_reg() {
            Some(reg) if self.get_operand_bits(reg) == 1 => {
                let word = self.read_lanes(reg, self.exec)[0];
                let bit = self.graph.build_extract(word, 0, 1);
                self.restrict_to_active_lanes(bit)
            }
            _ => {
                let words = self.read_operand(operand, 64);
                self.extract_lane_bit(&words)
            }
        }
    }

    /// Like [`read_mask`](Self::read_mask), but valid only in the active lanes.
    pub(super) fn read_condition(&mut self, operand: Operand) -> NodeId {
        let (bit, active) = (self.read_mask(operand), self.get_active_lanes());
        self.graph.simplify_logic(bit, active)
    }

    /// Returns the lane mask of `bit` as a `bits`-bit value.
    fn build_mask_words(&mut self, bit: NodeId, bits: u32) -> Value {
        let mask = self.graph.build_ballot(bit);
        let words = self.graph.split_words(mask);
        self.resize_with_zeros(words, bits)
    }

    pub(super) fn resize_with_zeros(&mut self, mut words: Value, bits: u32) -> Value {
        words.resize(bits.div_ceil(32) as usize, self.graph.build_constant(0, 32));
        self.extract_bits(&words, 0, bits)
    }

    /// Writes the lane mask of `bit` to a scalar register, or its active lanes to a condition register.
    pub(super) fn write_mask(&mut self, operand: RegOperand, bit: NodeId) {
        let value = match self.get_operand_bits(operand) {
            1 => {
                let active = self.get_active_lanes();
                let bit = self.graph.simplify_logic(bit, active);
                self.graph.split_words(bit)
            }
            bits => self.build_mask_words(bit, bits),
        };
        self.write_active_lanes(operand, value);
    }

    /// Returns a `bits`-bit value whose bits all equal the low bit of `word`.
    fn splat_low_bit(&mut self, word: NodeId, bits: u32) -> Value {
        let (width, bit) = (bits.min(64), self.graph.build_extract(word, 0, 1));
        let [ones, zeros] = [u128::MAX, 0].map(|value| self.graph.build_constant(value, width));
        let splat = self.graph.build_integer_op(Op::Select, &[ones, zeros, bit]);
        let words: Value =
            self.graph.split_words(splat).iter().copied().cycle().take(bits.div_ceil(32) as usize).collect();
        self.extract_bits(&words, 0, bits)
    }

    /// Returns the 1-bit value `words != 0`.
    pub(super) fn test_nonzero(&mut self, words: &[NodeId]) -> NodeId {
        words.chunks(2).fold(NodeId::FALSE, |any, pair| {
            let value = self.graph.join_words(pair, 0, 32 * pair.len() as u32);
            let is_nonzero = self.graph.build_nonzero(value);
            self.graph.build_or(any, is_nonzero)
        })
    }

    fn evaluate_copy_to_scc(&mut self, source: RegOperand) -> NodeId {
        let value = self.read_register(source);
        if self.options.scc_copy == SccCopySemantics::Bit || self.get_operand_bits(source) == 1 {
            return self.test_nonzero(&value);
        }
        let (bit, active) = (self.extract_lane_bit(&value), self.get_active_lanes());
        let bit = self.graph.simplify_logic(bit, active);
        if !value.iter().all(|&word| self.graph.is_uniform(word)) {
            return bit;
        }
        let active_bit = self.graph.build_and(self.exec, bit);
        let any = self.graph.build_any(active_bit);
        self.graph.simplify_logic(any, self.reach)
    }

    /// Returns a description of the link-time constant `operand` that is the same in both functions.
    pub(super) fn describe_symbol(&self, operand: Operand) -> String {
        let func = self.program.func;
        match operand {
            Operand::Symbol { kind, flag, text, offset } => {
                format!("{:?}", (kind, flag, func.get_string(text), offset))
            }
            Operand::Frame(FrameIndex::Fixed(index)) => {
                format!("fixed {:?}", func.info.fixed_offsets.get(index as usize))
            }
            Operand::Block(block) => format!("block {}", self.program.get_layout_index(block)),
            Operand::WideInt { digits: text, .. }
            | Operand::Intrinsic(text)
            | Operand::CustomRegMask(text)
            | Operand::ShuffleMask(text)
            | Operand::Other(text) => func.get_string(text).to_owned(),
            _ => format!("{operand:?}"),
        }
    }
}

impl RegisterAccess for Executor<'_, '_> {
    type Word = NodeId;

    fn get_function(&self) -> &Function {
        self.program.func
    }

    fn get_storage(&self, vreg: VReg) -> RegisterStorage {
        self.program.storage[vreg.index()]
    }

    fn make_constant(&mut self, value: u128, bits: u32) -> Value {
        let constant = self.graph.build_constant(value, bits.clamp(1, 128));
        let words = self.graph.split_words(constant);
        self.resize_with_zeros(words, bits)
    }

    fn make_undef(&mut self, bits: u32) -> Value {
        self.extract_bits(&[], 0, bits)
    }

    fn extract_bits(&mut self, words: &[NodeId], offset: u32, bits: u32) -> Value {
        let extract_word = |start: u32| {
            let part = self.graph.join_words(words, offset.saturating_add(start).min(1 << 30), (bits - start).min(32));
            self.graph.build_resize(part, 32)
        };
        (0..bits).step_by(32).map(extract_word).collect()
    }

    fn insert_bits(&mut self, words: &mut [NodeId], offset: u32, bits: u32, inserted: &[NodeId]) {
        let end = offset.saturating_add(bits);
        for (word, start) in
            words.iter_mut().zip((0u32..).step_by(32)).skip(offset as usize / 32).take_while(|&(_, start)| start < end)
        {
            let first = start.max(offset);
            let field = self.graph.join_words(inserted, first - offset, end.min(start + 32) - first);
            *word = self.graph.build_insert(*word, first - start, field);
        }
    }

    fn extend_value(&mut self, mut value: Value, sign: Signedness, from_bits: u32, to_bits: u32) -> Value {
        if sign == Signedness::Signed {
            let top =
                self.graph.build_extract(value.pop().expect("the value is not empty"), 0, (from_bits - 1) % 32 + 1);
            let extend = Operation { result_bits: 64, ..Operation::new(Op::Extend(sign), self.graph[top].width) };
            let extended = self.graph.build_operation(extend, InstrFlags::empty(), &[top]);
            value.extend(self.graph.split_words(extended));
            value.resize(to_bits.div_ceil(32) as usize, value[value.len() - 1]);
        }
        self.resize_with_zeros(value, to_bits)
    }

    fn read_constant_operand(&mut self, operand: Operand, bits: u32) -> Value {
        let value = evaluate_constant_operand(self.program.func, &self.program.frame_addresses, operand);
        if get_constant_bits(self.program.func, operand).is_some() {
            return self.make_constant(value, bits);
        }
        let width = if matches!(operand, Operand::Frame(_)) { 32 } else { 64 };
        let symbol = self.graph.get_variable(Variable::Symbol(self.describe_symbol(operand), value), width, true);
        let words = self.graph.split_words(symbol);
        self.resize_with_zeros(words, bits)
    }

    fn read_register_per_lane(&mut self, operand: RegOperand) -> Value {
        self.read_lanes(operand, self.exec)
    }

    fn read_register(&mut self, operand: RegOperand) -> Value {
        let value = self.read_lanes(operand, self.exec);
        if self.get_register_kind(operand.reg) != RegisterKind::Scalar
            || value.iter().all(|&word| self.graph.is_uniform(word))
        {
            return value;
        }
        let (keys, offset) = self.locate_operand(operand);
        let words: Value = keys.into_iter().map(|key| self.read_uniform_word(key)).collect();
        self.extract_bits(&words, offset, self.get_operand_bits(operand))
    }

    fn read_operand(&mut self, operand: Operand, bits: u32) -> Value {
        match operand {
            Operand::Reg(reg) if self.get_register_kind(reg.reg) == RegisterKind::Condition => {
                let bit = self.read_mask(operand);
                self.build_mask_words(bit, self.graph.wave_size)
            }
            Operand::Reg(reg) => self.read_register(reg),
            _ => self.read_constant_operand(operand, bits),
        }
    }

    fn read_first_lane(&mut self, word: &NodeId) -> NodeId {
        let undefined = self.graph.build_undefined(32);
        self.read_first_lane_or(*word, undefined)
    }

    fn read_copy_source(&mut self, source: RegOperand, target_kind: RegisterKind) -> Value {
        match (self.get_register_kind(source.reg), target_kind) {
            (RegisterKind::Scalar, RegisterKind::Scalar) => self.read_lanes(source, NodeId::TRUE),
            (_, RegisterKind::Scalar) => {
                self.read_lanes(source, self.exec).into_iter().map(|word| self.restrict_to_active_lanes(word)).collect()
            }
            _ => self.read_register(source),
        }
    }

    fn evaluate_copy(&mut self, target: RegOperand, source: RegOperand) -> Value {
        let target_bits = self.get_operand_bits(target);
        match classify_copy(self, target, source) {
            CopyKind::ToScc => {
                let bit = self.evaluate_copy_to_scc(source);
                self.graph.split_words(bit)
            }
            CopyKind::FromScc if self.options.scc_copy == SccCopySemantics::Bit => {
                let value = self.read_register(source);
                self.resize_with_zeros(value, target_bits)
            }
            CopyKind::FromScc | CopyKind::ConditionToVector => {
                let word = self.read_register(source)[0];
                self.splat_low_bit(word, target_bits)
            }
            CopyKind::ConditionToMask => {
                let bit = self.read_mask(source.into());
                self.build_mask_words(bit, target_bits)
            }
            CopyKind::MaskToCondition => {
                let bit = self.read_condition(source.into());
                self.graph.split_words(bit)
            }
            CopyKind::VectorToCondition => {
                let value = self.read_register(source);
                let bit = self.test_nonzero(&value);
                self.graph.split_words(bit)
            }
            CopyKind::Plain => {
                let value = self.read_copy_source(source, self.get_register_kind(target.reg));
                self.resize_value(value, self.get_operand_bits(source), target_bits)
            }
        }
    }

    fn evaluate_assert_ext(&mut self, source: RegOperand, sign: Signedness, bits: u32) -> Value {
        let (words, width) = (self.read_register(source), self.get_operand_bits(source));
        if !(1..width).contains(&bits) || width > 128 {
            return words;
        }
        let [value, low_bits] = [width, bits].map(|bits| self.graph.join_words(&words, 0, bits));
        let extend = Operation { result_bits: width, ..Operation::new(Op::Extend(sign), bits) };
        let extended = self.graph.build_operation(extend, InstrFlags::empty(), &[low_bits]);
        let is_violated = self.graph.build_integer_op(Op::Compare(Predicate::Ne), &[extended, value]);
        let assumed = self.graph.intern_node(NodeKind::Assume, width, &[value, is_violated]);
        self.graph.split_words(assumed)
    }

    fn permute_dpp_source(&mut self, instr: Instr, operand: Operand, value: Value) -> Value {
        self.build_dpp_permutation(instr, operand, value)
    }

    fn write_active_lanes(&mut self, operand: RegOperand, value: Value) {
        self.write_lanes(operand, value, self.exec);
    }

    fn clobber_def(&mut self, def: RegOperand) {
        let value = self.make_undef(self.get_operand_bits(def));
        self.write_active_lanes(def, value);
    }
}
