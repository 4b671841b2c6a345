//! Checks that IDs do not depend on LLVM's numbering, and that MIR text still does.

// Only the ID assignment of the build script is under test.
#[allow(dead_code)]
#[path = "../build/numbering.rs"]
mod numbering;
#[allow(dead_code)]
#[path = "../build/table.rs"]
mod table;

use itertools::Itertools;
use mir::syntax::{TargetOptions, parse_functions};
use mir::target::{
    Family, Feature, Flag, MemoryFlag, OpName, Opcode, PhysReg, RegClass, Relation, Release, SubReg, class, op, sub,
};
use numbering::Numberings;
use table::Table;

/// Returns the text of the table of `release`.
fn read_table(release: Release) -> String {
    std::fs::read_to_string(format!("{}/tables/llvm-{release}.txt", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Returns `table` with its rows in reverse order, except for the `traits` rows, which `op` rows refer to by number.
fn reverse_rows(table: &str) -> String {
    let (traits, others): (Vec<_>, Vec<_>) = table.lines().partition(|line| line.starts_with("traits "));
    traits.into_iter().chain(others.into_iter().rev()).join("\n")
}

/// Asserts that the compiled `ids` have the `expected` names in order, ignoring case and underscores.
#[track_caller]
fn assert_names(ids: impl IntoIterator<Item = impl std::fmt::Debug>, expected: &[String]) {
    let normalize_name = |name: &str| name.to_lowercase().replace('_', "");
    for (id, name) in ids.into_iter().zip_eq(expected) {
        assert_eq!(normalize_name(&format!("{id:?}")), normalize_name(name));
    }
}

#[test]
fn assigns_same_ids_to_reordered_table() {
    let texts = Release::iter_all().map(|release| reverse_rows(&read_table(release))).collect_vec();
    let numberings = Numberings::compute(&texts.iter().map(|text| Table::from_text(text)).collect_vec());
    assert_eq!(numberings.opcodes.ids[0].last(), Some(&op::PHI.index()), "PHI must have been renumbered");
    assert_names(Opcode::iter_all(), &numberings.opcodes.names);
    assert_names(Family::iter_all(), &numberings.families.names);
    assert_names(PhysReg::iter_all(), &numberings.regs.names);
    assert_names(SubReg::iter_all(), &numberings.sub_regs.names);
    assert_names(RegClass::iter_all(), &numberings.classes.names);
    assert_names(Feature::iter_all(), &numberings.features.names);
    assert_names(MemoryFlag::iter_all(), &numberings.memory_flags.names);
    assert_names(OpName::ALL, &numberings.operand_names.names);
    assert_names(Flag::ALL, &numberings.flags.names);
    assert_names(Relation::ALL, &numberings.relations.names);
}

#[test]
fn shares_ids_between_releases() {
    let table = read_table(Release::default());
    let next_release = reverse_rows(&table).replace("\nclass VGPR_16 ", "\nclass Added ");
    let classes = Numberings::compute(&[&table, &next_release].map(|text| Table::from_text(text))).classes;
    let class_count = classes.ids[0].len();
    assert_eq!(classes.len(), class_count + 1);

    let get_number = |release, name| classes.sort_by_id(release, (0..).map(Some))[classes.get_id(name)];
    let old_number = class::VGPR_32.get_llvm_number(Release::default()).unwrap();
    assert_eq!(get_number(0, "VGPR_32"), Some(old_number));
    assert_eq!(get_number(1, "VGPR_32"), Some(class_count - 1 - old_number));
    assert_eq!((get_number(0, "Added"), get_number(1, "VGPR_16")), (None, None));
}

#[test]
fn maps_ids_to_llvm_numbers() {
    for release in Release::iter_all() {
        let text = read_table(release);
        let table = Table::from_text(&text);
        for (number, name) in table.iter_names("class").enumerate() {
            let class = RegClass::from_llvm_number(number, release).unwrap();
            assert_eq!((class.get_tablegen_name(), class.get_llvm_number(release)), (name, Some(number)));
        }
        for (number, name) in (1..).zip(table.iter_names("subreg")) {
            let sub = SubReg::from_llvm_number(number, release).unwrap();
            assert_eq!((sub.name(), sub.get_llvm_number(release)), (name, Some(number)));
        }
        assert_eq!(RegClass::from_llvm_number(table.get_rows("class").len(), release), None);
        for (number, name) in (1..).zip(table.iter_names("reg")).filter(|(_, name)| !name.contains(':')) {
            let reg = PhysReg::from_llvm_number(number, release).unwrap();
            assert_eq!((reg.name(), reg.get_llvm_number(release)), (&*name.to_lowercase(), Some(number)));
        }
        assert!(
            table.iter_names("memoryflag").is_sorted_by_key(|name| MemoryFlag::from_name(name).unwrap().get_position())
        );
    }
}

#[test]
fn iterates_subclasses_in_llvm_order() {
    for release in Release::iter_all() {
        assert_eq!(class::VS_32.get_common_subclass(class::AV_32, release), Some(class::VGPR_32));
        for class in RegClass::iter_all() {
            assert!(class.iter_subclasses(release).is_sorted_by_key(|other| other.get_llvm_number(release)), "{class}");
            assert_eq!(class.has_subclass_eq(class, release), class.exists_in(release), "{class}");
        }
    }
}

#[test]
fn classifies_target_independent_opcodes() {
    for opcode in [op::PHI, op::COPY, op::G_ADD, op::G_UBFX] {
        assert!(opcode.is_target_independent(), "{opcode}");
    }
    for opcode in [op::ADJCALLSTACKDOWN, op::G_AMDGPU_CLAMP, op::S_MOV_B32] {
        assert!(!opcode.is_target_independent(), "{opcode}");
    }
}

#[test]
fn prints_mir_with_llvm_numbering() {
    let asm_flags = (class::VGPR_32.get_llvm_number(Release::default()).unwrap() + 1) << 16 | 1 << 3 | 1;
    let sub1_number = sub::SUB1.get_llvm_number(Release::default()).unwrap();
    for (input, expected) in [
        (format!("%0:vreg_64 = REG_SEQUENCE $vgpr0, {sub1_number}"), "$vgpr0, %subreg.sub1"),
        (format!("INLINEASM &\"\", 0, {asm_flags}, $vgpr0"), "/* reguse:VGPR_32 */"),
        ("S_NOP 0, CustomRegMask($vgpr0,$m0,$exec)".to_owned(), "CustomRegMask($exec,$m0,$vgpr0)"),
        (
            r#"$sgpr0 = S_LOAD_DWORD_IMM $sgpr0_sgpr1, 0, 0 :: ("amdgpu-last-use" "amdgpu-noclobber" load (s32))"#
                .to_owned(),
            r#""amdgpu-noclobber" "amdgpu-last-use" load"#,
        ),
    ] {
        let text = format!("name: f\nbody: |\n  bb.0:\n    {input}\n");
        let func = parse_functions(&text, &TargetOptions::new("gfx900", "")).unwrap().remove(0);
        let actual = func.iter_all_instrs().next().unwrap().to_string();
        assert!(actual.contains(expected), "expected `{expected}` in `{actual}`");
    }
}
