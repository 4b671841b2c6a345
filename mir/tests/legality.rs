//! Tests of operand legality.

use mir::Operand;
use mir::syntax::{TargetOptions, parse_functions};
use mir::target::{Cpu, OpName, Opcode, Os, Release, Subtarget, reg};

/// Returns true if `operand` is legal as `src0` of `instr` on `cpu`.
fn is_legal_src0(cpu: &str, instr: &str, operand: impl Into<Operand>) -> bool {
    let text = format!("name: f\nbody: |\n  bb.0:\n    {instr}, implicit $exec\n");
    let func = parse_functions(&text, &TargetOptions::new(cpu, "")).unwrap().remove(0);
    let instr = func.iter_all_instrs().next().unwrap();
    instr.is_operand_legal(instr.get_desc().get_operand_index(OpName::Src0).unwrap(), operand)
}

#[test]
fn rejects_sdwa_constants_and_gfx8_sgprs() {
    let sdwa = "$vgpr0 = V_SUB_U16_sdwa 0, $vgpr0, 0, $vgpr1, 0, 6, 0, 6, 0";
    for cpu in ["gfx803", "gfx900"] {
        assert!(is_legal_src0(cpu, sdwa, reg::VGPR0));
        assert!(!is_legal_src0(cpu, sdwa, 0));
        assert_eq!(is_legal_src0(cpu, sdwa, reg::SGPR0), cpu == "gfx900");
    }
}

#[test]
fn accepts_vop3_literal_from_gfx10() {
    let multiply = "$vgpr0 = V_MUL_LO_U32_e64 $vgpr0, $vgpr1";
    assert!(is_legal_src0("gfx900", multiply, 64));
    assert!(!is_legal_src0("gfx900", multiply, 65));
    assert!(is_legal_src0("gfx1010", multiply, 65));
}

#[test]
fn counts_distinct_constant_bus_values() {
    let multiply = "$vgpr0 = V_MUL_LO_U32_e64 $vgpr0, $sgpr0";
    assert!(is_legal_src0("gfx900", multiply, reg::SGPR0));
    assert!(!is_legal_src0("gfx900", multiply, reg::M0));
    assert!(is_legal_src0("gfx1010", multiply, reg::M0));
    assert!(!is_legal_src0("gfx1010", "$vgpr0_vgpr1 = V_LSHLREV_B64_e64 $vgpr0, $sgpr0_sgpr1", reg::M0));
}

#[test]
fn rejects_opcodes_that_no_processor_encodes() {
    let can_encode = |name| {
        let opcode = Opcode::from_name(name).unwrap();
        itertools::iproduct!(Release::iter_all(), Cpu::iter_all())
            .filter_map(|(release, cpu)| Subtarget::new(release, Os::Unknown, cpu.name(), "").ok())
            .any(|subtarget| subtarget.can_encode(opcode))
    };
    for name in ["V_MOV_B16_e64", "V_CVT_I32_I16_e64", "V_ADD_F16_e64_dpp", "V_ADD_F16_t16_sdwa"] {
        assert!(!can_encode(name), "{name}");
    }
    for name in ["V_MOV_B16_t16_e64", "V_ADD_F16_sdwa", "V_MOV_B64_PSEUDO", "V_MAX_BF16_PSEUDO_e64"] {
        assert!(can_encode(name), "{name}");
    }
}
