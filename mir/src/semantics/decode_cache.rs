//! A per-opcode cache of decoded instructions.
//!
//! Instructions that have the same opcode and no modifiers differ only in their operands. The first one is decoded in
//! full, and each later one substitutes its operands into that template.

use std::sync::{LazyLock, OnceLock};

use smallvec::SmallVec;

use super::alu::Alu;
use super::decode::get_effective_float_mode;
use super::opcode::OpcodeSemantics;
use crate::target::{Flag, InstrDesc, Opcode, OperandKind, Release, reg};
use crate::{Instr, Operand, RegFlags};

struct DecodeTemplate {
    alu: Alu,
    /// Includes the implicit operands of the descriptor.
    operand_count: usize,
    /// The operand indices of the modifiers and other fields, which must all be 0.
    zero_field_indices: SmallVec<u8, 8>,
    /// The index of each implicit SCC operand, and whether it is a def.
    scc_operands: SmallVec<(u8, bool), 2>,
}

impl Alu {
    /// Decodes `instr` if its semantics are modeled and each lane's result depends only on that lane's sources. Returns
    /// `None` for `COPY`, DPP forms and instructions that implicitly define EXEC.
    pub fn from_instr(instr: Instr) -> Option<Alu> {
        decode_instr_cached(instr)
    }
}

#[inline]
fn decode_instr_cached(instr: Instr) -> Option<Alu> {
    /// Templates by release and opcode. Pages are allocated on first use, so unused opcodes cost nothing.
    type Page = Box<[OnceLock<Option<Box<DecodeTemplate>>>; PAGE_SIZE]>;
    const PAGE_SIZE: usize = 64;
    static PAGES: LazyLock<Vec<OnceLock<Page>>> = LazyLock::new(|| {
        (0..(Release::COUNT * Opcode::iter_all().len()).div_ceil(PAGE_SIZE)).map(|_| OnceLock::new()).collect()
    });

    let index = instr.get_desc().get_table_index();
    let slot =
        &PAGES[index / PAGE_SIZE].get_or_init(|| Box::new([const { OnceLock::new() }; PAGE_SIZE]))[index % PAGE_SIZE];
    match slot.get() {
        Some(Some(template)) if template.matches_instr(instr) => template.instantiate_alu(instr),
        Some(_) => Alu::decode_instr_uncached(instr),
        None => {
            let alu = Alu::decode_instr_uncached(instr);
            if !has_invariant_semantics(instr.get_desc()) {
                slot.get_or_init(|| None);
            } else if let Some(template) =
                alu.clone().map(|alu| DecodeTemplate::new(instr, alu)).filter(|template| template.matches_instr(instr))
            {
                slot.get_or_init(|| Some(Box::new(template)));
            }
            alu
        }
    }
}

/// Returns true if the semantics of `desc` do not depend on the subtarget, the wave size or the operand kinds.
fn has_invariant_semantics(desc: InstrDesc) -> bool {
    let is_dword_or_wider = |semantics: OpcodeSemantics| semantics.bits >= 32 && semantics.result_bits != 16;
    OpcodeSemantics::from_opcode(desc.opcode()).is_some_and(is_dword_or_wider)
        && !desc.has_any_property(&[Flag::Generic, Flag::Sdwa, Flag::Sopk, Flag::Vop3p, Flag::Packed])
        && desc.iter_implicit_defs().all(|def| def == reg::SCC)
        && desc.iter_implicit_uses().all(|used_reg| {
            matches!(used_reg, reg::SCC | reg::MODE) || used_reg == reg::EXEC && desc.has_property(Flag::Valu)
        })
}

impl DecodeTemplate {
    fn new(instr: Instr, alu: Alu) -> DecodeTemplate {
        let is_source = |index| alu.sources.iter().any(|source| source.index == Some(index));
        let is_field = |kind| matches!(kind, OperandKind::Modifiers | OperandKind::Imm);
        let desc = instr.get_desc();
        let explicit = desc.iter_operands().enumerate();
        let fields = explicit.filter(|(index, info)| is_field(info.get_kind()) && !is_source(*index));
        let scc = instr
            .iter_regs()
            .filter(|(_, operand)| operand.reg == reg::SCC.into() && operand.has_flags(RegFlags::IMPLICIT));
        DecodeTemplate {
            operand_count: desc.get_total_operand_count(),
            zero_field_indices: fields.map(|(index, _)| index as u8).collect(),
            scc_operands: scc.map(|(index, operand)| (index as u8, operand.is_def())).collect(),
            alu,
        }
    }

    #[inline]
    fn matches_instr(&self, instr: Instr) -> bool {
        let operands = instr.operands();
        let is_scc = |&(index, is_def): &(u8, bool)| {
            instr
                .get_reg(index.into())
                .is_some_and(|operand| operand.reg == reg::SCC.into() && operand.is_def() == is_def)
        };
        operands.len() == self.operand_count
            && self.zero_field_indices.iter().all(|&index| matches!(operands[usize::from(index)], Operand::Imm(0)))
            && self.scc_operands.iter().all(is_scc)
            && self.alu.sources.iter().all(|source| source.index.is_some())
    }

    #[inline]
    fn instantiate_alu(&self, instr: Instr) -> Option<Alu> {
        let Alu { operation, element_count, result, flag, .. } = self.alu;
        let mut alu =
            Alu { operation, element_count, result, flag, sources: SmallVec::from(self.alu.sources.as_slice()) };
        alu.operation.mode = get_effective_float_mode(instr.func, operation.op);
        for source in &mut alu.sources {
            source.operand = instr.get_operand(source.index?);
        }
        if let Some(result) = &mut alu.result {
            result.reg = instr.get_dst()?;
        }
        if let Some(flag) = &mut alu.flag {
            flag.reg = instr.get_reg(flag.index)?;
        }
        Some(alu)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::target::{Os, RegFile, Subtarget};
    use crate::{Function, InsertPoint, InstrBuilder};

    #[test]
    fn decodes_identically_with_and_without_template() {
        let mut compared_count = 0;
        let targets = [("gfx803", 0), ("gfx1200", 0), ("gfx942", 0), ("gfx1030", 1)];
        for (release, (cpu, field)) in itertools::iproduct!(Release::iter_all(), targets) {
            let mut func = Function::new("f", Subtarget::new(release, Os::Unknown, cpu, "").unwrap());
            let block = func.push_block();
            let descs =
                Opcode::iter_all().filter(|opcode| opcode.exists_in(release)).map(|opcode| opcode.get_desc(release));
            for desc in descs.filter(|&desc| has_invariant_semantics(desc)) {
                let mut new_instr = InstrBuilder::new(desc);
                for (index, info) in desc.iter_operands().enumerate() {
                    let class = info.get_reg_class(&func.subtarget).and_then(|class| {
                        func.subtarget.get_class_for_bit_width(
                            class.get_reg_file().unwrap_or(RegFile::Vector),
                            class.get_bit_width(),
                        )
                    });
                    new_instr = match class.map(|class| func.create_vreg(class)) {
                        Some(vreg) if index < desc.get_def_count() => new_instr.add_def(vreg),
                        Some(vreg) if cpu != "gfx942" => new_instr.add_operand(vreg),
                        Some(_) => new_instr.add_operand(-3),
                        None => new_instr.add_operand(field),
                    };
                }
                let id = func.insert(InsertPoint::End(block), new_instr);
                let [cached, uncached] =
                    [Alu::from_instr, Alu::decode_instr_uncached].map(|decode| decode(func.get_instr(id)));
                assert_eq!(format!("{cached:?}"), format!("{uncached:?}"), "{cpu}: {}", func.get_instr(id));
                compared_count += usize::from(uncached.is_some());
            }
        }
        assert!(compared_count > 1000, "{compared_count}");
    }
}
