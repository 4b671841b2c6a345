//! A stand-in for the LLVM plugin, for llc with the plugin, and for the tools that build the plugin.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use mir::Function;
use mir::exchange::{Encoder, Reader, Writer};
use mir::syntax::{TargetOptions, parse_functions};
use mir::target::Feature;

use crate::support::{CommandResult, TestDirectory};

/// The passes of llc that matter to the runner, with SelectionDAG.
pub const PIPELINE: &str = "early-cse amdgpu-isel si-fix-sgpr-copies machine-cse si-fold-operands si-fold-operands \
    si-shrink-instructions phi-node-elimination greedy virtregrewriter prologepilog si-pre-emit-peephole";

/// Parses the only function of `text` for gfx900.
pub fn parse_function(text: &str) -> Function {
    parse_functions(text, &TargetOptions::new("gfx900", "")).unwrap().remove(0)
}

/// Writes snapshots as the plugin does, for functions of one subtarget without stack objects or header live-ins.
#[derive(Default)]
pub struct SnapshotEncoder {
    encoder: Encoder,
    has_sent_subtarget: bool,
}

impl SnapshotEncoder {
    pub fn write_snapshot(&mut self, writer: &mut Writer, func: &Function, frame_size: u64) {
        writer.write_string(&func.name);
        writer.write_size(0);
        if !std::mem::replace(&mut self.has_sent_subtarget, true) {
            writer.write_string(func.get_release().get_table_version());
            writer.write_string("amdgcn");
            writer.write_string(func.subtarget.cpu().name());
            writer.write_integer(true);
            let features: Vec<_> = Feature::iter_all().filter(|&feature| func.subtarget.has_feature(feature)).collect();
            writer.write_size(features.len());
            features.iter().for_each(|feature| writer.write_string(feature.name()));
            // The names of the subregister indices.
            writer.write_size(0);
        }
        // The calling convention and the attributes.
        writer.write_size(0);
        writer.write_string("");
        writer.write_string(&format!("isEntryFunction: {}\n", func.info.is_entry));
        writer.write_integer(frame_size);
        // The frame's alignment, its two lists of objects, and the three fields for callee-saved registers.
        writer.bytes.extend([1, 0, 0, 0, 0, 0]);
        self.encoder.write_update(writer, &Function::new("", func.subtarget), func).unwrap();
        // The live-ins.
        writer.write_size(0);
    }
}

/// The messages of one compilation, recorded in advance.
#[derive(Default)]
pub struct EventScript {
    pub bytes: Vec<u8>,
    encoder: SnapshotEncoder,
}

impl EventScript {
    /// Starts a compilation at `opt_level` whose pipeline has the space-separated `pass_names`.
    pub fn new(opt_level: u8, pass_names: &str) -> EventScript {
        EventScript::default()
            .add_event(0, |writer, _| writer.write_integer(opt_level))
            .add_event(1, |writer, _| writer.write_string(pass_names))
    }

    fn add_event(mut self, tag: u8, write_fields: impl FnOnce(&mut Writer, &mut SnapshotEncoder)) -> EventScript {
        let mut writer = Writer { bytes: vec![tag] };
        write_fields(&mut writer, &mut self.encoder);
        self.bytes.extend((writer.bytes.len() as u32).to_le_bytes().into_iter().chain(writer.bytes));
        self
    }

    /// Sends the function in `text` to hook `hook_index`.
    pub fn add_hook(self, hook_index: usize, text: &str) -> EventScript {
        self.add_final_code(hook_index, text, 0)
    }

    /// Like [`Self::add_hook`], for a function with a stack frame of `frame_size` bytes.
    pub fn add_final_code(self, hook_index: usize, text: &str, frame_size: u64) -> EventScript {
        self.add_event(2, |writer, encoder| {
            writer.write_size(hook_index);
            writer.write_size(0);
            encoder.write_snapshot(writer, &parse_function(text), frame_size);
        })
    }

    pub fn add_occupancy(self, value: &str) -> EventScript {
        self.add_event(3, |writer, _| writer.write_string(value))
    }

    pub fn add_finish(self) -> EventScript {
        self.add_event(4, |_, _| ())
    }

    /// Answers a request to print MIR.
    pub fn add_text_reply(self, text: &str) -> EventScript {
        self.add_event(5, |writer, _| writer.write_string(text))
    }

    /// Answers a request for a snapshot with the function in `text`.
    pub fn add_snapshot_reply(self, text: &str) -> EventScript {
        self.add_event(5, |writer, encoder| encoder.write_snapshot(writer, &parse_function(text), 0))
    }
}

/// Describes each command in `bytes` other than `Resume`, with its arguments unless it is an update.
pub fn describe_commands(mut bytes: &[u8]) -> Vec<String> {
    let mut descriptions = Vec::new();
    while let Some((length, rest)) = bytes.split_first_chunk() {
        let (message, rest) = rest.split_at(u32::from_le_bytes(*length) as usize);
        let mut reader = Reader::new(message);
        bytes = rest;
        descriptions.push(match reader.read_integer::<u8>().unwrap() {
            0 => continue,
            1 => {
                let (name, instance) = (reader.read_string().unwrap(), reader.read_integer::<u8>().unwrap());
                let verb = if reader.read_bool().unwrap() { "replace" } else { "before" };
                format!("{verb} {name},{}", instance.checked_sub(1).map_or("all".into(), |index| index.to_string()))
            }
            4 => format!("run {}", reader.read_string().unwrap()),
            tag => {
                ["update", "send function", "", "print function", "print module", "occupancy"][tag as usize - 2].into()
            }
        });
    }
    descriptions
}

impl TestDirectory {
    /// Links the mock llc, llvm-config and C++ compiler into this directory. `mock-toolchain` lists their files.
    pub fn install_mock_toolchain(&self) {
        let mock = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/mock-toolchain");
        for name in ["llc", "llvm-config", "c++"] {
            symlink(mock, self.get_path(name)).unwrap();
        }
        fs::create_dir_all(self.get_path("include/llvm/CodeGen")).unwrap();
    }

    /// Returns the command that runs the runner in this directory, with the mock toolchain and `cache_directory`.
    pub fn create_mock_command(&self, arguments: &[&str], cache_directory: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_runner"));
        command.args(arguments).arg("--llc=./llc").current_dir(self.get_path(""));
        command.env("XDG_CACHE_HOME", cache_directory).env("LLVM_CONFIG", "./llvm-config").env("CXX", "./c++");
        command
    }
}

pub fn run_process(command: &mut Command) -> CommandResult {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    CommandResult { status: output.status.code().unwrap() as u8, stdout, stderr }
}
