//! Decoding of VOPD instructions, each of which has two VALU components.

use smallvec::SmallVec;

use super::alu::{Alu, ConditionKind, Destination, Source, UnusedBits};
use super::decode::decode_operation;
use super::machine::{SourceLayout, get_family_semantics};
use super::op::Op;
use crate::target::Opcode;
use crate::{Instr, Operand, RegOperand};

impl Alu {
    /// Decodes the two components of a VOPD instruction without modifiers. Both read their sources before either writes
    /// its result.
    pub(crate) fn decode_dual_issue(instr: Instr) -> Option<[Alu; 2]> {
        let (names, _generation) = instr.opcode().name().strip_prefix("V_DUAL_")?.rsplit_once('_')?;
        let (first, second) = names.split_once("_X_")?;
        let mut operands = instr.get_explicit_operands().iter().copied().enumerate().skip(2);
        let components = [
            decode_vopd_component(instr, first, 0, &mut operands)?,
            decode_vopd_component(instr, second, 1, &mut operands)?,
        ];
        operands.next().is_none().then_some(components)
    }
}

/// Decodes the component whose def is operand `index`, and consumes its sources from `operands`.
fn decode_vopd_component(
    instr: Instr,
    name: &str,
    index: usize,
    operands: &mut impl Iterator<Item = (usize, Operand)>,
) -> Option<Alu> {
    let semantics = get_family_semantics(Opcode::from_name(&format!("V_{name}"))?.get_family())
        .filter(|semantics| semantics.bits == 32)?;
    let explicit_count = semantics.op.get_arity() - usize::from(semantics.op == Op::Select);
    let mut sources: SmallVec<Source, 3> =
        operands.take(explicit_count).map(|(index, operand)| Source::new(Some(index), operand, 32)).collect();
    if sources.len() != explicit_count {
        return None;
    }
    if semantics.source_layout == SourceLayout::Reversed {
        sources.swap(0, 1);
    }
    if semantics.op == Op::Select {
        let mask = Source::new(None, RegOperand::new(instr.func.subtarget.get_vcc()).into(), 1);
        sources.push(Source { condition: Some(ConditionKind::LaneMask), ..mask });
    }
    let result = Destination { index, reg: instr.get_reg(index)?, offset: 0, width: 32, unused_bits: UnusedBits::None };
    Some(Alu {
        operation: decode_operation(instr, semantics)?,
        element_count: 1,
        sources,
        result: Some(result),
        flag: None,
    })
}
