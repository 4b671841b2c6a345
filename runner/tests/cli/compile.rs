//! `runner compile`, with a mock toolchain. `mir-tests/tools/check_compile.py` tests it with the real one.

use std::fs;

use pretty_assertions::assert_eq;

use crate::mock_passes::format_function;
use crate::mock_plugin::{EventScript, PIPELINE, describe_commands, run_process};
use crate::support::{CommandResult, TestDirectory};

/// The indices of the hooks of the default plan, and of the hook that observes the final code.
const PEEPHOLES_HOOK: usize = 2;
const MACHINE_CSE_HOOK: usize = 5;
const FINAL_HOOK: usize = 6;

fn create_compile_directory() -> TestDirectory {
    let directory = TestDirectory::new();
    directory.install_mock_toolchain();
    directory.write_file("x.ll", "target triple = \"amdgcn-amd-amdhsa\"\n");
    for name in ["events", "baseline-events"] {
        write_events(&directory, name, EventScript::new(2, PIPELINE));
    }
    directory
}

fn write_events(directory: &TestDirectory, name: &str, script: EventScript) {
    fs::write(directory.get_path(name), script.add_finish().bytes).unwrap();
}

fn run_compile(directory: &TestDirectory, flags: &[&str]) -> CommandResult {
    run_process(&mut directory.create_mock_command(&[&["compile"], flags].concat(), &directory.get_path("cache")))
}

/// Returns the flags that llc receives before `-filetype`.
fn collect_llc_flags(flags: &[&str], ir: &str) -> String {
    let directory = create_compile_directory();
    directory.write_file("x.ll", ir);
    run_compile(&directory, &[flags, &["x.ll"]].concat()).assert_output(0, &["code 1"]);
    directory.read_file("calls").split(" -filetype").next().unwrap().to_owned()
}

#[test]
fn passes_target_and_code_generation_flags_to_llc() {
    let hsa = "target  triple=\"amdgcn-amd-amdhsa\"\r\n";
    for (flags, ir, expected) in [
        (&["-mcpu=gfx900", "--llc-arg=-odd"][..], hsa, "-mcpu=gfx900 -O2 -odd"),
        (
            &["-mcpu=gfx90a:sramecc+:xnack-", "-mattr=+cumode"],
            hsa,
            "-mcpu=gfx90a -mattr=+sramecc -mattr=-xnack -mattr=+cumode -O2",
        ),
        (
            &["-relocation-model", "pic", "--code-model=small", "-O1"],
            hsa,
            "-O1 -relocation-model=pic -code-model=small",
        ),
        (&["-amdgpu-dpp-combine=0", "-enable-ipra"], hsa, "-O2 -amdgpu-dpp-combine=0 -enable-ipra"),
        (&[], "; target triple = \"x86_64\"\n", "-mtriple=amdgcn-amd-amdhsa -O2"),
        (&["-mattr=+removed-feature"], hsa, "-mattr=+removed-feature -O2"),
        (&[], "source_filename=\"a;b\" target triple=\"amdgcn-amd-amdpal\"", "-O2"),
        (&[], "/* target triple = \"x86_64\" */ target ; \"\n triple =\n\"amdgcn--amdpal\"", "-O2"),
        (&["-march=amdgcn"], "", "-march=amdgcn -O2"),
    ] {
        assert_eq!(collect_llc_flags(flags, ir), expected);
    }
}

#[test]
fn warns_if_release_ignores_denormal_attribute() {
    for (version, expected_count) in [("22.1.8", 0), ("23.1.0", 1)] {
        let directory = create_compile_directory();
        directory.write_file("version", &format!("LLVM version {version}"));
        directory.write_file("header-version", &format!("{version}\n"));
        directory.write_file("x.ll", "attributes #0 = { \"denormal-fp-math\"=\"preserve-sign\" }");
        let result = run_compile(&directory, &["x.ll"]);
        assert_eq!((result.status, result.stderr.matches("warning: x.ll: ignoring").count()), (0, expected_count));
    }
}

#[test]
fn rejects_invalid_flags_and_input() {
    let directory = create_compile_directory();
    directory.write_file("host.ll", "target triple = \"x86_64-pc-linux-gnu\"\r\n");
    for (flags, status, message) in [
        (&["x.ll", "-relocation-modle=pic"][..], 2, "unexpected argument"),
        (&["x.ll", "-mcpu=gfx942:xnack"], 1, "invalid feature 'xnack' in the target ID"),
        (&["x.ll", "-mcpu=gfx942:"], 1, "invalid feature '' in the target ID"),
        (&["x.ll", "-filetype=obj"], 1, "an object file needs -o"),
        (&["x.ll", "-o", "x.ll"], 1, "x.ll is an input"),
        (&["x.ll", "--splice=idle=greedy"], 1, "'idle', which is not among the passes"),
        (&["x.mir"], 1, "is MIR, not LLVM IR"),
        (&["host.ll"], 1, "in host.ll: the target is 'x86_64-pc-linux-gnu', but only amdgcn is supported"),
    ] {
        run_compile(&directory, flags).assert_output(status, &[message]);
    }
    assert!(!fs::exists(directory.get_path("builds")).unwrap());
}

#[test]
fn strips_byte_order_mark() {
    let directory = create_compile_directory();
    directory.write_file("x.ll", "\u{feff}; no triple\r\n");
    run_compile(&directory, &["x.ll"]).assert_output(0, &[]);
    assert_eq!(directory.read_file("input"), "; no triple\r\n");
}

#[test]
fn preserves_output_file_on_failure() {
    let directory = create_compile_directory();
    directory.write_file("x.s", "old");
    for (llc_script, flag, message) in [
        ("echo half; echo 'LLVM ERROR: oops' >&2; exit 1", "-O2", "llc failed (exit status: 1):\nLLVM ERROR: oops"),
        ("echo 'code for the host'; exit", "-O2", "no native pass ran"),
        ("", "--splice=machine-outliner", "llc does not run machine-outliner"),
    ] {
        directory.write_file("llc.sh", llc_script);
        run_compile(&directory, &["x.ll", flag, "-o", "x.s"]).assert_output(1, &[message]);
        assert_eq!(directory.read_file("x.s"), "old");
    }
    run_compile(&directory, &["x.ll", "-o", "x.s"]).assert_output(0, &[]);
    assert_eq!(directory.read_file("x.s"), "code 4\n");
}

#[test]
fn exits_silently_on_broken_pipe() {
    let directory = create_compile_directory();
    let mut command = directory.create_mock_command(&["compile", "x.ll"], &directory.get_path("cache"));
    let (_, writer) = std::io::pipe().unwrap();
    let result = run_process(command.stdout(writer));
    assert_eq!((result.status, result.stderr), (141, String::new()));
}

#[test]
fn saves_mir_around_each_hook() {
    let directory = create_compile_directory();
    let [first, second, third] = ["f", "g", "h"].map(|name| format_function(name, &[1]));
    let module = "--- |\n  define void @f() { ret void }\n  define void @g() { ret void }\n  define void @h() { ret void }\n...\n";
    let mut script = EventScript::new(2, PIPELINE);
    for (hook_index, text) in [(MACHINE_CSE_HOOK, &first), (PEEPHOLES_HOOK, &second), (PEEPHOLES_HOOK, &third)] {
        script = script.add_hook(hook_index, text).add_text_reply(text).add_text_reply(&text.replace("NOP 1", "NOP 2"));
    }
    fs::write(directory.get_path("events"), script.add_finish().add_text_reply(module).bytes).unwrap();
    run_compile(&directory, &["x.ll", "--keep-mir=kept"]).assert_output(0, &[]);
    for (name, function_count, nop) in [
        ("0.machine-cse.in", 1, "S_NOP 1"),
        ("0.machine-cse.out", 1, "S_NOP 2"),
        ("1.si-shrink-instructions.in", 2, "S_NOP 1"),
        ("1.si-shrink-instructions.out", 2, "S_NOP 2"),
    ] {
        let text = directory.read_file(&format!("kept/x.{name}.mir"));
        assert!(text.starts_with(module) && text.matches(nop).count() == function_count, "{name}: {text}");
    }
}

/// The final code of a function.
#[derive(Clone, Copy)]
struct FinalCode {
    name: &'static str,
    /// Empty unless the function is a kernel.
    occupancy: &'static str,
    frame_size: u64,
    /// The operand of each `S_WAITCNT`.
    waits: &'static [u16],
    /// The highest VGPR or SGPR.
    register: &'static str,
    has_calls: bool,
}

const FULL_VM_WAIT: u16 = 0x0f70;
const FULL_LGKM_WAIT: u16 = 0xc07f;
const PARTIAL_WAIT: u16 = 0x4170;

const KERNEL: FinalCode =
    FinalCode { name: "kernel", occupancy: "8", frame_size: 16, waits: &[0], register: "$vgpr31", has_calls: true };
const CALLEE: FinalCode = FinalCode { name: "callee", occupancy: "", has_calls: false, ..KERNEL };
const OTHER: FinalCode = FinalCode { name: "other", ..CALLEE };
const UNRESOLVED_OCCUPANCY: &str = "occupancy(10, amdgpu.max_num_vgpr)";

/// Sends each function to the peepholes with an instruction that they erase, unless `final_hook` is the only hook.
fn record_compilation(functions: &[FinalCode], final_hook: usize) -> EventScript {
    functions.iter().fold(EventScript::new(2, PIPELINE), |mut script, code| {
        let is_entry = !code.occupancy.is_empty();
        let header =
            format!("name: {}\nmachineFunctionInfo:\n  isEntryFunction: {is_entry}\nbody: |\n  bb.0:\n", code.name);
        if final_hook > 0 {
            script =
                script.add_hook(PEEPHOLES_HOOK, &format!("{header}    %0:sreg_32 = S_MOV_B32 0\n    S_ENDPGM 0\n"));
        }
        let waits: String = code.waits.iter().map(|counts| format!("    S_WAITCNT {counts}\n")).collect();
        let call = if code.has_calls { "    $sgpr30_sgpr31 = SI_CALL $sgpr4_sgpr5, 0, csr_amdgpu\n" } else { "" };
        let text = format!("{header}{waits}{call}    {} = IMPLICIT_DEF\n", code.register);
        script = script.add_final_code(final_hook, &text, code.frame_size);
        if is_entry { script.add_occupancy(code.occupancy) } else { script }
    })
}

/// Compiles a module whose kernel and callee have the final code `attempts[N]` in llc process N. Returns the result, and the number
/// of functions that the last process optimized.
fn compile_attempts(attempts: &[[FinalCode; 2]]) -> (CommandResult, usize) {
    let directory = create_compile_directory();
    write_events(&directory, "baseline-events", record_compilation(&[CALLEE, OTHER, KERNEL], 0));
    for (index, &[kernel, callee]) in attempts.iter().enumerate() {
        write_events(
            &directory,
            &format!("events.{}", index + 1),
            record_compilation(&[callee, OTHER, kernel], FINAL_HOOK),
        );
    }
    directory.write_file("llc.sh", "echo 'warning: from llc' >&2");
    let result = run_compile(&directory, &["x.ll", "-stats"]);
    assert_eq!((result.status, &result.stdout), (0, &format!("code {}\n", attempts.len())), "{}", result.stderr);
    assert_eq!(result.stderr.matches("warning: from llc").count(), 1);
    let commands = describe_commands(&fs::read(directory.get_path("commands")).unwrap());
    (result, commands.iter().filter(|command| *command == "update").count())
}

#[test]
fn keeps_functions_that_are_not_worse() {
    for kernel in [
        KERNEL,
        FinalCode { occupancy: "10", frame_size: 0, waits: &[], ..KERNEL },
        FinalCode { occupancy: UNRESOLVED_OCCUPANCY, register: "$sgpr93", ..KERNEL },
        FinalCode { waits: &[0, FULL_VM_WAIT, FULL_LGKM_WAIT, PARTIAL_WAIT, PARTIAL_WAIT], ..KERNEL },
    ] {
        let (result, optimized_count) = compile_attempts(&[[kernel, CALLEE]]);
        assert_eq!((optimized_count, result.stderr.contains("fallback")), (3, false));
    }
}

#[test]
fn compiles_worse_function_again_without_peepholes() {
    let (unresolved, grown) =
        (FinalCode { occupancy: UNRESOLVED_OCCUPANCY, ..KERNEL }, FinalCode { register: "$vgpr31_vgpr32", ..CALLEE });
    for (functions, expected_count, cause) in [
        ([FinalCode { frame_size: 20, ..KERNEL }, grown], 2, "scratch bytes 16 -> 20"),
        ([FinalCode { waits: &[0, 0, FULL_VM_WAIT, FULL_LGKM_WAIT], ..KERNEL }, CALLEE], 2, "full memory waits 1 -> 4"),
        ([FinalCode { occupancy: "7", ..KERNEL }, CALLEE], 2, "occupancy 8 -> 7"),
        ([FinalCode { occupancy: "7", ..KERNEL }, grown], 1, "occupancy 8 -> 7"),
        ([FinalCode { occupancy: "7", has_calls: false, ..KERNEL }, grown], 2, "occupancy 8 -> 7"),
        ([unresolved, grown], 1, "occupancy 8 -> 7"),
        ([FinalCode { register: "$sgpr94", ..unresolved }, CALLEE], 2, "occupancy 8 -> 7"),
    ] {
        let (result, optimized_count) = compile_attempts(&[functions, [KERNEL, CALLEE]]);
        result
            .assert_output(0, &[&format!("fallback: 'kernel' is compiled without the peepholes, to avoid {cause}\n")]);
        assert_eq!((optimized_count, result.stderr.contains("is worse")), (expected_count, false), "{}", result.stderr);
    }
}

#[test]
fn falls_back_in_callees_and_then_warns() {
    let worse = FinalCode { frame_size: 20, ..KERNEL };
    let (result, optimized_count) = compile_attempts(&[[worse, CALLEE]; 3]);
    result.assert_output(
        0,
        &[
            "fallback: 'callee' is compiled without the peepholes, to avoid scratch bytes 16 -> 20 in 'kernel'",
            "warning: 'kernel' is worse than with llc alone: scratch bytes 16 -> 20",
        ],
    );
    assert_eq!(optimized_count, 0);
}

#[test]
fn falls_back_only_for_default_pipeline_unless_requested() {
    let explicit_passes = "-passes=legalize-abs-sat,select-abs-sat,peepholes";
    let count_attempts = |flags: &[&str]| {
        let directory = create_compile_directory();
        write_events(&directory, "baseline-events", record_compilation(&[KERNEL], 0));
        let script = EventScript::new(2, &format!("irtranslator legalizer instruction-select {PIPELINE}"));
        write_events(&directory, "events", script.add_final_code(FINAL_HOOK, "name: kernel\nbody: |\n  bb.0:\n", 20));
        run_compile(&directory, &[&["x.ll"], flags].concat()).assert_output(0, &[]);
        directory.read_file("calls").lines().count()
    };
    for flag in ["--fallback=false", "-opt-bisect-limit=-1", explicit_passes] {
        assert_eq!(count_attempts(&[flag]), 1, "{flag}");
    }
    assert_eq!(count_attempts(&[explicit_passes, "--fallback"]), 2);
}

#[test]
fn falls_back_for_function_that_llc_cannot_select() {
    for (name, failure_count, status, call_count) in [("kernel", 1, 0, 2), ("kernel", 2, 1, 2), ("unknown", 1, 1, 1)] {
        let directory = create_compile_directory();
        write_events(&directory, "baseline-events", record_compilation(&[KERNEL], 0));
        write_events(&directory, "events", record_compilation(&[KERNEL], FINAL_HOOK));
        let failure = format!("echo 'LLVM ERROR: cannot select: G_OR (in function: {name})' >&2; exit 1");
        directory.write_file("llc.sh", &format!("if [ $number -le {failure_count} ]; then {failure}; fi"));
        let expected = if status == 0 { "warning: llc fails on 'kernel'" } else { "cannot select: G_OR" };
        run_compile(&directory, &["x.ll"]).assert_output(status, &[expected]);
        assert_eq!(directory.read_file("calls").lines().count(), call_count);
    }
}

#[test]
fn accepts_any_code_if_llc_alone_fails() {
    let directory = create_compile_directory();
    fs::remove_file(directory.get_path("baseline-events")).unwrap();
    write_events(&directory, "events", record_compilation(&[KERNEL], FINAL_HOOK));
    let result = run_compile(&directory, &["x.ll"]);
    assert_eq!((result.status, &*result.stdout, &*result.stderr), (0, "code 1\n", ""));
}
