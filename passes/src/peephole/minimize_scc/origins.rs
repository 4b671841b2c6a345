//! Finds an earlier SCC value that equals the result of a test or its inverse.

use mir::analysis::scc;
use mir::semantics::{Alu, ConditionKind, FlagRule, Op, Signedness, Source, get_low_bits_mask};
use mir::target::{op, reg};
use mir::{Function, Instr, InstrId, Operand, Predicate, Properties};
use smallvec::SmallVec;

use super::flow::{DataFlow, collect_instrs_between, iter_preceding_instrs};
use super::rejection::{SccRejection, report_missed_optimization};

/// The maximum number of instructions between a saved condition and its test.
const MAX_CHAIN_LENGTH: usize = 24;

/// The maximum number of earlier SCC defs that a compare is matched against.
const MAX_SCC_DEFS: usize = 4;

/// The instructions that compute the sources of a test, and may become dead with it.
pub(super) type DefChain = SmallVec<InstrId, 8>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OriginKind {
    /// The test uses a register that was computed from SCC.
    SavedCondition,
    /// The test compares a result with zero, as the SCC of that result's def already does.
    ZeroTest,
    /// The test compares `x + 1` with zero, which equals the carry of an unsigned addition.
    IncrementCarry,
    /// The test repeats a compare.
    RepeatedCompare,
}

/// An instruction after which SCC contains the result of a test.
pub(super) struct SccOrigin<'f> {
    pub(super) kind: OriginKind,
    /// The SCC def, or a user if SCC is live into its block.
    pub(super) instr: Instr<'f>,
    pub(super) is_inverted: bool,
    pub(super) chain: DefChain,
}

/// A value that depends only on an earlier SCC value.
#[derive(Clone, Copy)]
struct SccDerivedValue<'f> {
    /// The position of that SCC value, or `None` for a constant.
    origin: Option<Instr<'f>>,
    /// The value when SCC is set, and when it is clear.
    values: [u64; 2],
    /// True if it comes from a `COPY $scc` that may still be lowered to an all-ones lane mask rather than 1.
    may_be_mask: bool,
}

/// Identifies a value independently of the register that contains it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ValueNumber {
    Constant(u64),
    ResultOf(InstrId),
}

/// The SCC result of an instruction, as an operation on its sources.
struct SccExpression {
    alu: Option<Alu>,
    op: Op,
    bits: u32,
    sources: SmallVec<Operand, 3>,
}

impl SccExpression {
    fn from_instr(instr: Instr) -> Option<SccExpression> {
        if let Some((dst, src)) = instr.as_copy() {
            let (op, sources) = (Op::Compare(Predicate::Ne), [src.into(), Operand::Imm(0)].into_iter().collect());
            let bits =
                instr.func.get_bit_width(src).filter(|bits| matches!(bits, 32 | 64) && dst.reg == reg::SCC.into())?;
            return Some(SccExpression { alu: None, op, bits, sources });
        }
        let alu = Alu::from_instr(instr).filter(|alu| alu.has_no_modifiers())?;
        let op = match (alu.get_op(), alu.flag.filter(|flag| flag.condition == ConditionKind::Scc)?.rule) {
            (Op::Sub, FlagRule::Overflow(Signedness::Unsigned)) => Op::Compare(Predicate::Ult),
            (op, _) => op,
        };
        Some(SccExpression {
            op,
            bits: alu.get_source_element_bits(),
            sources: alu.sources.iter().map(|source| source.operand).collect(),
            alu: Some(alu),
        })
    }

    fn evaluate_scc(&self, func: &Function, values: &[u128]) -> Option<bool> {
        self.alu.as_ref().map_or(Some(values[0] != 0), |alu| alu.evaluate(func, values)?.flag)
    }
}

/// Returns the compare whose result is the inverse of that of `op`.
pub(super) fn get_inverse_op(op: Op) -> Option<Op> {
    match op {
        Op::Compare(predicate) => Some(Op::Compare(predicate.get_inverse())),
        Op::BitIs(on) => Some(Op::BitIs(!on)),
        _ => None,
    }
}

/// Returns the SCC def that reaches `user`, or `user` itself if no def is found and it preserves SCC.
fn find_scc_origin(user: Instr) -> Option<Instr> {
    iter_preceding_instrs(user).find(|&earlier| scc::writes_scc(earlier)).or((!scc::writes_scc(user)).then_some(user))
}

impl<'f> DataFlow<'f> {
    /// Returns the origins of the result of `test`, best first.
    pub(super) fn find_origins(self, test: Instr<'f>) -> impl Iterator<Item = SccOrigin<'f>> {
        let (expression, finders) = (
            SccExpression::from_instr(test),
            [Self::match_saved_condition, Self::match_zero_test, Self::match_repeated_compare],
        );
        finders.into_iter().filter_map(move |find| find(self, test, expression.as_ref()?))
    }

    /// Returns true if a copy from or to SCC may come from SelectionDAG, where it denotes a lane mask.
    pub(super) fn may_copy_masks(self) -> bool {
        self.func.is_ssa() && !self.func.properties.intersects(Properties::SELECTED | Properties::NO_VREGS)
    }

    fn match_saved_condition(self, test: Instr<'f>, expression: &SccExpression) -> Option<SccOrigin<'f>> {
        let mut chain = DefChain::new();
        let exec =
            expression.sources.iter().position(|operand| operand.as_phys_reg() == Some(self.func.subtarget.get_exec()));
        let sources = expression.sources.iter().enumerate().map(|(index, &source)| match exec {
            Some(exec) if index == exec => Some(SccDerivedValue::from_constant(u64::MAX)),
            _ => self.match_scc_derived_value(test, source, expression.bits, &mut chain),
        });
        let sources: SmallVec<SccDerivedValue, 3> = sources.collect::<Option<_>>()?;
        let (merged, values) = merge_sources(&sources)?;
        let (instr, [if_set, if_clear]) =
            (merged.origin?, values.map(|values| expression.evaluate_scc(self.func, &values)));
        if let Some(exec) = exec {
            let is_masked = expression.op == Op::And || expression.op == Op::AndNot && exec == 0;
            let is_uniform = |value: u64| value == 0 || u128::from(value) == get_low_bits_mask(expression.bits);
            (is_masked && sources[1 - exec].values.into_iter().all(is_uniform)).then_some(())?;
            if !self.has_active_lane(test) {
                return report_missed_optimization(test, SccRejection::ExecMayBeZero);
            }
        }
        if if_set? == if_clear? {
            return report_missed_optimization(test, SccRejection::ConstantTest);
        }
        Some(SccOrigin { kind: OriginKind::SavedCondition, instr, is_inverted: if_clear?, chain })
    }

    /// Returns the low `bits` bits of `operand` of `user`, if they depend only on SCC.
    fn match_scc_derived_value(
        self,
        user: Instr<'f>,
        operand: Operand,
        bits: u32,
        chain: &mut DefChain,
    ) -> Option<SccDerivedValue<'f>> {
        let Operand::Reg(register) = operand else {
            return Some(SccDerivedValue::from_constant(operand.as_imm()? as u64).extract_bits(0, bits));
        };
        if register.reg == reg::SCC.into() && !operand.is_undef() {
            let may_be_mask = user.opcode() == op::COPY && self.may_copy_masks();
            return Some(SccDerivedValue { origin: Some(find_scc_origin(user)?), values: [1, 0], may_be_mask });
        }
        let (def, offset) = self.find_reaching_def(user, register).filter(|_| chain.len() < MAX_CHAIN_LENGTH)?;
        chain.push(def.id);
        let width = self.func.get_bit_width(def.get_dst()?).filter(|&width| offset + bits <= width && width <= 64)?;
        let full_value = match def.opcode() {
            op::COPY => self.match_scc_derived_value(def, def.get_operand(1), width, chain)?,
            op::REG_SEQUENCE => {
                let mut half = |half_offset: u32| {
                    self.match_scc_derived_value(
                        def,
                        def.iter_reg_sequence_inputs().find(|input| input.2.get_bit_offset() == half_offset)?.1.into(),
                        32,
                        chain,
                    )
                };
                let (merged, values) = merge_sources(&[half(0)?, half(32)?])?;
                SccDerivedValue { values: values.map(|halves| (halves[1] << 32 | halves[0]) as u64), ..merged }
            }
            _ => {
                let alu = Alu::from_instr(def)
                    .filter(|alu| !alu.get_op().is_float() && alu.result.is_some_and(|result| result.index == 0))?;
                let is_usable =
                    |source: &Source| source.condition.is_none_or(|condition| condition == ConditionKind::Scc);
                let sources = alu.sources.iter().map(|source| {
                    self.match_scc_derived_value(def, source.operand, source.bits.max(32), chain)
                        .filter(|_| is_usable(source))
                });
                let (merged, values) = merge_sources(&sources.collect::<Option<SmallVec<_, 3>>>()?)?;
                let [if_set, if_clear] = values.map(|values| {
                    alu.evaluate(self.func, &values).filter(|folded| folded.known_mask == get_low_bits_mask(width))
                });
                SccDerivedValue { values: [if_set?.value as u64, if_clear?.value as u64], ..merged }
            }
        };
        Some(full_value.extract_bits(offset, bits))
    }

    fn match_constant(self, user: Instr<'f>, operand: Operand, bits: u32, chain: &mut DefChain) -> Option<u64> {
        let mut visited = DefChain::new();
        let value = self
            .match_scc_derived_value(user, operand, bits, &mut visited)
            .filter(|saved| saved.origin.is_none())?
            .values[0];
        chain.extend(visited);
        Some(value)
    }

    /// Returns the instruction that defines all of `operand`, looking through copies.
    fn find_def_ignoring_copies(
        self,
        mut user: Instr<'f>,
        operand: Operand,
        chain: &mut DefChain,
    ) -> Option<Instr<'f>> {
        let (mut register, bits) = (operand.as_reg()?, self.func.get_bit_width(operand.as_reg()?));
        loop {
            let (def, _) = self
                .find_reaching_def(user, register)
                .filter(|(def, _)| def.get_dst().and_then(|dst| self.func.get_bit_width(dst)) == bits)?;
            match def
                .as_copy()
                .filter(|(_, src)| src.reg.as_vreg().is_some() || !self.func.is_ssa() || def.get_dst_vreg().is_none())
            {
                Some((_, src)) if chain.len() < MAX_CHAIN_LENGTH => (user, register) = (def, src),
                _ => return Some(def),
            }
            chain.push(def.id);
        }
    }

    fn match_zero_test(self, test: Instr<'f>, expression: &SccExpression) -> Option<SccOrigin<'f>> {
        let (&[first, second], mut chain) = (expression.sources.as_slice(), DefChain::new()) else { return None };
        let (position, constant) = match self.match_constant(test, second, expression.bits, &mut chain) {
            Some(constant) => (0, constant),
            None => (1, self.match_constant(test, first, expression.bits, &mut chain)?),
        };
        let def = self.find_def_ignoring_copies(test, expression.sources[position], &mut chain)?;
        let alu = Alu::from_instr(def)
            .filter(|alu| alu.has_no_modifiers() && alu.operation.result_bits == expression.bits)?;
        let rule = alu.flag.filter(|flag| flag.condition == ConditionKind::Scc)?.rule;
        let constant_source = |index: usize| {
            self.match_constant(
                def,
                alu.sources.get(index)?.operand,
                alu.get_source_element_bits(),
                &mut DefChain::new(),
            )
        };
        let evaluate_test = |value: u64| {
            let mut values = [u128::from(constant); 2];
            values[position] = value.into();
            expression.evaluate_scc(self.func, &values)
        };
        let single_bit_mask = match alu.get_op() {
            Op::And => constant_source(1).or(constant_source(0)).filter(|mask| mask.is_power_of_two()),
            Op::Lshr => constant_source(1)
                .filter(|&shift_amount| shift_amount == u64::from(alu.get_source_element_bits() - 1))
                .map(|_| 1),
            Op::PackedBfe(Signedness::Unsigned) => {
                constant_source(1).filter(|field| field >> 16 & 0x7f == 1).map(|_| 1)
            }
            _ => None,
        };
        // An unsigned ordered compare whose results for 0 and 1 differ is a test for zero.
        let is_ordered =
            matches!(expression.op, Op::Compare(Predicate::Ult | Predicate::Ule | Predicate::Ugt | Predicate::Uge));
        let is_zero_test =
            is_ordered || matches!(expression.op, Op::Compare(Predicate::Eq | Predicate::Ne)) && constant == 0;
        let if_zero = evaluate_test(0)?;
        (evaluate_test(single_bit_mask.or(is_zero_test.then_some(1))?)? != if_zero).then_some(())?;
        if test.opcode() == op::COPY
            && self.may_copy_masks()
            && expression.bits == self.func.subtarget.get_wave_size()
            && single_bit_mask.is_none()
        {
            return report_missed_optimization(test, SccRejection::MayTestLaneMask);
        }
        let adds_one =
            |index: usize| constant_source(index) == Some(1) && alu.sources[1 - index].operand.as_reg().is_some();
        match (rule, def.opcode()) {
            (FlagRule::NonZero, _) => {
                Some(SccOrigin { kind: OriginKind::ZeroTest, instr: def, is_inverted: if_zero, chain })
            }
            (_, op::S_ADD_U32 | op::S_ADD_I32) if adds_one(0) || adds_one(1) => {
                if def.opcode() == op::S_ADD_I32 && !scc::is_dead_after(def) {
                    return report_missed_optimization(test, SccRejection::SignedOverflowUsed);
                }
                Some(SccOrigin { kind: OriginKind::IncrementCarry, instr: def, is_inverted: !if_zero, chain })
            }
            _ => report_missed_optimization(test, SccRejection::SccIsNotZeroTest),
        }
    }

    fn match_repeated_compare(self, test: Instr<'f>, expression: &SccExpression) -> Option<SccOrigin<'f>> {
        let inverse_op = get_inverse_op(expression.op)?;
        let is_mask_test = |instr: Instr| instr.opcode() == op::COPY && self.may_copy_masks();
        iter_preceding_instrs(test).filter(|&earlier| scc::writes_scc(earlier)).take(MAX_SCC_DEFS).find_map(|instr| {
            let earlier = SccExpression::from_instr(instr)
                .filter(|other| other.bits == expression.bits && is_mask_test(instr) == is_mask_test(test))?;
            let swapped_op = if let Op::Compare(predicate) = earlier.op {
                Some(Op::Compare(predicate.get_swapped_predicate()))
            } else {
                None
            };
            [(Some(earlier.op), [0, 1]), (swapped_op, [1, 0])].into_iter().find_map(|(op, order)| {
                let is_inverted = [expression.op, inverse_op].iter().position(|&candidate| Some(candidate) == op)? == 1;
                let (span, mut chain) = (collect_instrs_between(instr, test)?, DefChain::new());
                let is_unclobbered =
                    |reg| !instr.modifies_register(reg) && !span.iter().any(|other| other.modifies_register(reg));
                let mut is_same = |lhs: Operand, rhs: Operand| {
                    let is_invariant = |used: mir::RegOperand| {
                        used.reads_reg()
                            && is_unclobbered(used.reg)
                            && used
                                .reg
                                .as_phys_reg()
                                .is_none_or(|reg| !reg.is_always_reserved() || reg.overlaps_reg(reg::EXEC))
                    };
                    let mut have_same_value_number =
                        |find: &dyn Fn(Instr<'f>, Operand, &mut DefChain) -> Option<ValueNumber>| {
                            find(test, lhs, &mut chain)
                                .is_some_and(|found| Some(found) == find(instr, rhs, &mut DefChain::new()))
                        };
                    lhs.is_same_as(rhs)
                        && lhs.as_reg().is_some_and(is_invariant)
                        && rhs.as_reg().is_some_and(is_invariant)
                        || have_same_value_number(&|user, operand, chain| {
                            self.match_constant(user, operand, expression.bits, chain).map(ValueNumber::Constant)
                        })
                        || have_same_value_number(&|user, operand, chain| {
                            self.find_def_ignoring_copies(user, operand, chain).map(|def| ValueNumber::ResultOf(def.id))
                        })
                };
                (expression.sources.iter().zip(order).all(|(&lhs, index)| is_same(lhs, earlier.sources[index]))
                    && (!expression.op.is_float() || is_unclobbered(reg::MODE.into())))
                .then_some(SccOrigin { kind: OriginKind::RepeatedCompare, instr, is_inverted, chain })
            })
        })
    }
}

impl SccDerivedValue<'_> {
    fn from_constant(value: u64) -> Self {
        SccDerivedValue { origin: None, values: [value; 2], may_be_mask: false }
    }

    fn extract_bits(self, offset: u32, bits: u32) -> Self {
        SccDerivedValue { values: self.values.map(|value| value >> offset & get_low_bits_mask(bits) as u64), ..self }
    }
}

/// If all `sources` depend on the same SCC value, returns their common origin and their values when SCC is set and
/// clear.
fn merge_sources<'f>(sources: &[SccDerivedValue<'f>]) -> Option<(SccDerivedValue<'f>, [SmallVec<u128, 3>; 2])> {
    let (origin, may_be_mask) =
        (sources.iter().find_map(|source| source.origin), sources.iter().any(|source| source.may_be_mask));
    let has_same_origin = |source: &SccDerivedValue| {
        source.origin.is_none_or(|source_origin| origin.is_some_and(|origin| origin.id == source_origin.id))
    };
    // SelectionDAG never combines a lane mask with 1, and GlobalISel combines its booleans only with booleans.
    let is_boolean = |source: &SccDerivedValue| source.values.iter().all(|&value| value <= 1);
    let values = [0, 1].map(|case_index| sources.iter().map(|source| source.values[case_index].into()).collect());
    (sources.iter().all(has_same_origin) && (!may_be_mask || sources.iter().all(is_boolean)))
        .then_some((SccDerivedValue { origin, values: [0; 2], may_be_mask }, values))
}
