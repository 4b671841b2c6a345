//! Generates generic functions: chains of uniform or divergent abs and saturating arithmetic on one type.

use fastrand::Rng;
use mir::target::{PhysReg, RegFile, op};
use mir::{Bank, BlockId, Constraint, Function, InsertPoint, LiveIn, Operand, ScalarKind, Ty, VReg};

struct GenericBuilder {
    func: Function,
    rng: Rng,
    block: BlockId,
    live_ins: Vec<LiveIn>,
    /// The register bank of every register, or no constraint.
    constraint: Constraint,
}

pub(super) fn generate_function(mut func: Function, mut rng: Rng) -> Function {
    let bits = if rng.bool() { [8, 16, 16, 24, 32, 32, 64][rng.usize(..7)] } else { rng.u16(1..=128) };
    let ty = Ty::new_scalar(bits).with_element_count([1, 1, 1, 2, 3, 4][rng.usize(..if bits > 64 { 4 } else { 6 })]);
    let (block, all_uniform) = (func.push_block(), rng.bool());
    let constraint = if rng.u32(..3) == 0 {
        Constraint::Bank(if all_uniform { Bank::Sgpr } else { Bank::Vgpr })
    } else {
        Constraint::None
    };
    let mut builder = GenericBuilder { func, rng, block, live_ins: Vec::new(), constraint };
    let mut values: Vec<VReg> = (0..2).map(|_| builder.emit_argument(ty, all_uniform)).collect();
    for _ in 0..builder.rng.u32(1..4) {
        let opcode =
            [op::G_ABS, op::G_UADDSAT, op::G_USUBSAT, op::G_SADDSAT, op::G_SSUBSAT, op::G_XOR][builder.rng.usize(..6)];
        let other = if !ty.is_vector() && builder.rng.u32(..5) == 0 {
            builder.emit_constant(ty)
        } else {
            values[builder.rng.usize(..values.len())]
        };
        let mut sources = [values[values.len() - 1], other];
        builder.rng.shuffle(&mut sources);
        let source_count = builder.func.get_desc(opcode).get_operand_count() - 1;
        values.push(builder.emit_instr(opcode, ty, sources.into_iter().take(source_count)));
    }
    let end = values[2..].iter().fold(builder.func.build_instr(op::S_ENDPGM), |end, &value| end.add_implicit(value));
    builder.func.insert(InsertPoint::End(block), end);
    builder.func.set_live_ins(block, builder.live_ins);
    builder.func
}

impl GenericBuilder {
    fn emit_instr(
        &mut self,
        opcode: mir::target::Opcode,
        ty: Ty,
        sources: impl IntoIterator<Item = impl Into<Operand>>,
    ) -> VReg {
        let kind = if self.func.get_release().has_scalar_kinds() { ScalarKind::Integer } else { ScalarKind::Any };
        let result = self.func.create_generic_vreg(self.constraint, Some(ty.with_kind(kind)));
        self.func
            .insert(InsertPoint::End(self.block), self.func.build_instr(opcode).add_def(result).add_operands(sources));
        result
    }

    fn emit_constant(&mut self, ty: Ty) -> VReg {
        let unused_bits = 64 - ty.get_bit_width().min(64);
        let value = [0, 1, -1, 5, i64::MIN >> unused_bits, i64::MAX >> unused_bits][self.rng.usize(..6)] << unused_bits
            >> unused_bits;
        self.emit_instr(op::G_CONSTANT, ty, [Operand::Int { bits: ty.get_bit_width() as u16, value }])
    }

    fn emit_argument(&mut self, ty: Ty, all_uniform: bool) -> VReg {
        let file = if all_uniform || self.rng.u32(..4) == 0 { RegFile::Scalar } else { RegFile::Vector };
        let elements: Vec<VReg> =
            (0..ty.get_element_count()).map(|_| self.emit_element(ty.get_element_type(), file)).collect();
        if ty.is_vector() { self.emit_instr(op::G_BUILD_VECTOR, ty, elements) } else { elements[0] }
    }

    fn emit_element(&mut self, ty: Ty, file: RegFile) -> VReg {
        let dwords: Vec<VReg> = (0..ty.get_bit_width().div_ceil(32))
            .map(|_| {
                let reg = PhysReg::from_file_index(file, 4 + self.live_ins.len(), 1)
                    .expect("arguments use at most 16 registers");
                self.live_ins.push(LiveIn::from_reg(reg));
                self.emit_instr(op::COPY, Ty::new_scalar(32), [reg])
            })
            .collect();
        let merged = if let [single] = dwords[..] {
            single
        } else {
            self.emit_instr(op::G_MERGE_VALUES, Ty::new_scalar(32 * dwords.len() as u16), dwords)
        };
        if ty.get_bit_width().is_multiple_of(32) { merged } else { self.emit_instr(op::G_TRUNC, ty, [merged]) }
    }
}
