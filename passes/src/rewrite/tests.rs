//! Builds every operation on several processors, and checks the result with the verifier, decoder and interpreter.

use itertools::{Itertools, iproduct};
use mir::analysis::Analyses;
use mir::equivalence::{Inputs, Program, RunOptions};
use mir::semantics::{Alu, FloatOp, Op, OpcodeSemantics, Signedness, get_low_bits_mask};
use mir::syntax::{TargetOptions, parse_functions};
use mir::target::{Flag, Generation, Opcode, Os, PhysReg, RegFile, Release, Subtarget, op, reg};
use mir::{Function, Instr};

use super::value::ValueOrigin;
use super::{Site, Value, trace, validate};

/// An operation with its widths and unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Signature {
    op: Op,
    bits: u32,
    result_bits: u32,
    is_vector: bool,
}

/// Where the sources are. Three SGPRs or three literals exceed every constant bus limit.
#[derive(Clone, Copy, Debug, PartialEq)]
enum SourceKind {
    Vgpr,
    Sgpr,
    Literal,
}

/// The three sources and the condition of each run. The first row also supplies the literals.
const SAMPLES: [([u64; 3], bool); 5] = [
    ([0x4009_21fb_c049_4248, 0x3ff8_0000_3fc0_3e03, 0xc01c_0000_40e0_c705], true),
    ([0xffff_ffff_ffff_fff0, 0x0000_0000_0000_0023, 0x0000_0000_0000_0007], false),
    ([0x0000_0000_0000_0003, 0x8000_0000_8000_8004, 0x0123_4567_0302_0c05], true),
    ([0x7fff_ffff_7fff_7fff, 0x7fff_ffff_7fff_7001, 0xffff_ffff_ffff_fff9], false),
    ([0x8000_0000_8000_8000, 0x0000_0000_0008_0002, 0x0000_0000_0000_0009], true),
];

/// Returns true if `opcode` is one that `Site::build` deliberately never selects.
fn is_excluded(opcode: Opcode, semantics: OpcodeSemantics, subtarget: &Subtarget) -> bool {
    let (name, is_scalar) = (opcode.name(), opcode.has_property(Flag::Salu));
    let is_available_on = |cpu| Subtarget::new(Release::default(), Os::Unknown, cpu, "").unwrap().can_encode(opcode);
    // These do not compute exactly one operation on full operands, or have other effects.
    opcode.has_any_property(&[Flag::Dpp, Flag::Sdwa, Flag::Vop3p])
        || subtarget.get_desc(opcode).iter_implicit_defs().any(|def| def != reg::SCC)
        || matches!(opcode, op::S_LSHL1_ADD_U32 | op::S_LSHL2_ADD_U32 | op::S_LSHL3_ADD_U32 | op::S_LSHL4_ADD_U32)
        // A plan cannot define an SCC value for a later step.
        || is_scalar && semantics.op.is_compare()
        // `finalize-isel` has already run.
        || name.ends_with("_PSEUDO")
        || opcode.has_property(Flag::True16) && name.contains("_t16") != subtarget.uses_true16()
        // These have no encoding.
        || !is_scalar && semantics.bits == 16 && is_available_on("gfx600") && is_available_on("gfx1200")
}

/// Returns each operation that an opcode of `subtarget` decodes to.
fn list_signatures(subtarget: &Subtarget) -> Vec<Signature> {
    let mut signatures = Vec::new();
    for opcode in Opcode::iter_all().filter(|opcode| opcode.has_any_property(&[Flag::Salu, Flag::Valu])) {
        if opcode.has_property(Flag::Pseudo)
            && subtarget.can_encode(opcode)
            && let Some(semantics @ OpcodeSemantics { op, bits, result_bits, .. }) =
                OpcodeSemantics::from_opcode(opcode)
            && !is_excluded(opcode, semantics, subtarget)
        {
            let op = if let Op::BitOp3(_) = op { Op::BitOp3(0x9a) } else { op };
            signatures.push(Signature { op, bits, result_bits, is_vector: opcode.has_property(Flag::Valu) });
        }
    }
    let saturating_signs = [(Signedness::Unsigned, Generation::Gfx8), (Signedness::Signed, Generation::Gfx9)];
    for ((sign, first_generation), bits) in iproduct!(saturating_signs, [16, 32]) {
        if subtarget.generation() >= first_generation {
            let ops = [Op::AddSat(sign), Op::SubSat(sign)];
            signatures.extend(ops.map(|op| Signature { op, bits, result_bits: bits, is_vector: true }));
        }
    }
    signatures.into_iter().unique().collect()
}

impl Signature {
    fn get_source_bits(self, position: usize) -> u32 {
        match (self.op, position) {
            (Op::Select | Op::AddCarry | Op::SubBorrow, 2) => 1,
            (Op::MadWide(_), 2) => self.result_bits,
            (Op::Shl | Op::Lshr | Op::Ashr | Op::ShlAdd | Op::PackedBfe(_) | Op::SetBit(_), 1)
            | (Op::Float(FloatOp::Ldexp | FloatOp::Class), 1) => self.bits.min(32),
            _ => self.bits,
        }
    }

    /// Returns the input that source `position` reads. `V_DIV_SCALE` requires `src0` to repeat another source.
    fn get_input_index(self, position: usize) -> usize {
        if self.op == Op::Float(FloatOp::DivScale) { position.max(1) } else { position }
    }
}

/// Returns a function that defines three 64-bit sources, a lane mask and SCC, and then a root of the result's class.
fn create_function(signature: Signature, kind: SourceKind, target: &TargetOptions, subtarget: &Subtarget) -> Function {
    let (source_class, file) = if kind == SourceKind::Vgpr { ("vreg_64_align2", "vgpr") } else { ("sreg_64", "sgpr") };
    let (mask_class, mask) = subtarget.select_by_wave_size(("sreg_32", "$sgpr6"), ("sreg_64", "$sgpr6_sgpr7"));
    let result_class = match (signature.is_vector, signature.result_bits) {
        (_, 1) => mask_class,
        (true, 16) if subtarget.uses_true16() => "vgpr_16",
        (true, 64) => "vreg_64_align2",
        (true, _) => "vgpr_32",
        (false, 64) => "sreg_64",
        (false, _) => "sreg_32",
    };
    let text = format!(
        "name: f
body: |
  bb.0:
    %0:{source_class} = COPY ${file}0_{file}1
    %1:{source_class} = COPY ${file}2_{file}3
    %2:{source_class} = COPY ${file}4_{file}5
    %3:{mask_class} = COPY {mask}
    S_CMP_LG_U32 $sgpr6, 0, implicit-def $scc
    %4:{result_class} = IMPLICIT_DEF
    S_ENDPGM 0, implicit %4
"
    );
    parse_functions(&text, target).unwrap().remove(0)
}

/// Replaces the root of `func` with the operation, as the driver does but without the profitability test.
fn replace_root(func: &mut Function, signature: Signature, kind: SourceKind) -> Result<(), &'static str> {
    let (instrs, analyses) = (func.iter_all_instrs().collect_vec(), Analyses::default());
    let site = Site::new(func, &analyses, instrs[5].id, "test", "build");
    let read_source = |position: usize| {
        let (index, bits) = (signature.get_input_index(position), signature.get_source_bits(position));
        let get_result = |instr: Instr| instr.get_dst().unwrap().as_use();
        match (bits, kind) {
            (1, _) if signature.is_vector => {
                trace::read_condition(&site.planner.scope, site.root.get_operand_ref(0), get_result(instrs[3]).into())
            }
            (1, _) => Value::new(ValueOrigin::Scc(instrs[4].id), 1),
            (_, SourceKind::Literal) => Value::of(SAMPLES[0].0[index], bits),
            _ => site.read_register(get_result(instrs[index]), bits),
        }
    };
    let (Signature { op, result_bits, .. }, [a, b, c]) = (signature, [0, 1, 2].map(read_source));
    let value = match op.get_arity() {
        1 => site.build_with_result_bits(op, result_bits, [a]),
        2 => site.build_with_result_bits(op, result_bits, [a, b]),
        _ => site.build_with_result_bits(op, result_bits, [a, b, c]),
    };
    let value = value.ok_or("cannot be built")?;
    (value.bits == result_bits).ok_or("has the wrong width")?;
    // Only the low half of a 32-bit register with a 16-bit result is compared.
    let bits = if result_bits == 16 { func.get_bit_width(site.root.get_dst().unwrap()).unwrap() } else { result_bits };
    let rewrite = validate::plan_rewrite(&site.planner, Value { bits, ..value }).ok_or("cannot replace the root")?;
    drop(site);
    rewrite.apply_rewrite(func, |_| {});
    Ok(())
}

fn check_operation(func: &Function, signature: Signature, kind: SourceKind) -> Result<(), String> {
    if let Some(error) = mir::verify::verify_function(func).first() {
        return Err(format!("is invalid: {error:?}"));
    }
    let operation = func.iter_all_instrs().filter_map(Alu::from_instr).last().ok_or("does not decode")?.operation;
    let decoded = Signature { op: operation.op, bits: operation.bits, result_bits: operation.result_bits, ..signature };
    (decoded == signature && !operation.clamp).ok_or_else(|| format!("decodes as {operation:?}"))?;

    let program = Program::new(func);
    let file = if kind == SourceKind::Vgpr { RegFile::Vector } else { RegFile::Scalar };
    for &(values, condition) in &SAMPLES[..if kind == SourceKind::Literal { 1 } else { SAMPLES.len() }] {
        let mut inputs = Inputs::from_seed(0);
        inputs.exec = Some(1);
        for (index, value) in values.into_iter().enumerate() {
            inputs.set_register(PhysReg::from_file_index(file, 2 * index, 2).unwrap(), &[value.into()]);
        }
        inputs.set_register(PhysReg::from_file_index(RegFile::Scalar, 6, 1).unwrap(), &[condition.into()]);
        let sources = [0, 1, 2].map(|position| match signature.get_source_bits(position) {
            _ if position >= signature.op.get_arity() => 0,
            1 => condition.into(),
            bits => u128::from(values[signature.get_input_index(position)]) & get_low_bits_mask(bits),
        });
        let result = program.execute_function(&inputs, &RunOptions::default()).get_result_operand(0, 0);
        let actual = result.and_then(|bits| bits.truncate(signature.result_bits).get_defined_value());
        let expected = operation.compute_result(sources);
        if actual != Some(expected) && !operation.is_undefined(sources) {
            return Err(format!("computes {actual:x?} instead of {expected:x} from {sources:x?}"));
        }
    }
    Ok(())
}

fn check_all_operations(cpu: &str, features: &str) {
    let (target, subtarget) =
        (TargetOptions::new(cpu, features), Subtarget::new(Release::default(), Os::Unknown, cpu, features).unwrap());
    let signatures = list_signatures(&subtarget);
    assert!(signatures.len() > 150, "{cpu} has only {} operations", signatures.len());
    let mut errors = Vec::new();
    for (signature, kind) in iproduct!(signatures, [SourceKind::Vgpr, SourceKind::Sgpr, SourceKind::Literal]) {
        // `V_DIV_SCALE` requires two identical operands, but each literal is moved to a register of its own.
        let repeats_literal = kind == SourceKind::Literal && signature.op == Op::Float(FloatOp::DivScale);
        if kind == SourceKind::Vgpr && !signature.is_vector || repeats_literal {
            continue;
        }
        let mut func = create_function(signature, kind, &target, &subtarget);
        let result = replace_root(&mut func, signature, kind).map_err(str::to_owned);
        // llc would drop the clamp bit of these when it folds the literal.
        let is_saturating = matches!(signature.op, Op::AddSat(_) | Op::SubSat(_)) && signature.bits == 32;
        if cpu == "gfx803" && is_saturating && kind == SourceKind::Literal {
            assert!(result.is_err(), "{signature:?} is built with a literal");
        } else if let Err(error) = result.and_then(|()| check_operation(&func, signature, kind)) {
            errors.push(format!("{cpu} {features}: {signature:?} on {kind:?} sources {error}"));
        }
    }
    assert!(errors.is_empty(), "{}", errors.join("\n"));
}

macro_rules! test_subtargets {
    ($($name:ident: $cpu:literal, $features:literal;)*) => {$(
        #[test]
        fn $name() {
            check_all_operations($cpu, $features);
        }
    )*};
}

test_subtargets! {
    builds_every_operation_on_gfx6: "gfx600", "";
    builds_every_operation_on_gfx8: "gfx803", "";
    builds_every_operation_on_gfx9: "gfx900", "";
    builds_every_operation_on_gfx950: "gfx950", "";
    builds_every_operation_on_gfx10: "gfx1030", "+wavefrontsize64";
    builds_every_operation_on_gfx11_true16: "gfx1100", "+real-true16";
    builds_every_operation_on_gfx11_fake16: "gfx1150", "-real-true16";
    builds_every_operation_on_gfx12: "gfx1200", "";
    builds_every_operation_on_gfx1250: "gfx1250", "";
}
