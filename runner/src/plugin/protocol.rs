//! The messages between the plugin and the runner. `adapter/plugin.cpp` is the other side.
//!
//! A message is a 32-bit little-endian length, a tag, and the fields of [`mir::exchange`]. The plugin sends an
//! [`Event`], and then executes commands until `Resume`. It does not wait after [`Event::Occupancy`].

use std::io::{BufReader, Read, Write};

use anyhow::{Context, Result, bail, ensure};
use mir::Function;
use mir::exchange::{Decoder, Encoder, Reader, Snapshot, Writer};
use mir::target::Release;

/// A stage of the compilation that the plugin reports.
pub enum Event {
    /// The compiler is about to build its pipeline. The runner may add hooks.
    Start { opt_level: u8 },
    /// The pipeline is complete. It has these passes, including the replaced ones and excluding analyses.
    Pipeline { pass_names: Vec<String> },
    /// A function has reached hook `hook_index`, before the 0-based `instance` of that hook's pass.
    Hook { hook_index: usize, instance: usize, snapshot: Box<Snapshot> },
    /// The occupancy of the last function, if it is a constant.
    Occupancy(Option<u32>),
    /// All functions are compiled.
    Finish,
}

#[derive(Clone, Copy, PartialEq)]
enum EventTag {
    Start,
    Pipeline,
    Hook,
    Occupancy,
    Finish,
    Reply,
}

const EVENT_TAGS: [EventTag; 6] =
    [EventTag::Start, EventTag::Pipeline, EventTag::Hook, EventTag::Occupancy, EventTag::Finish, EventTag::Reply];

#[derive(Clone, Copy)]
enum CommandTag {
    Resume,
    AddHook,
    Update,
    SendFunction,
    RunPass,
    PrintFunction,
    PrintModule,
    ReportOccupancy,
}

/// The runner's end of the connection. Commands are buffered until the runner waits for a message.
pub struct Connection<'c> {
    input: BufReader<&'c mut dyn Read>,
    output: &'c mut dyn Write,
    message: Vec<u8>,
    pending_commands: Writer,
    decoder: Decoder,
    encoder: Encoder,
}

/// The error for a connection that ends before [`Event::Finish`], because the compiler has failed.
#[derive(Debug)]
pub struct Disconnected;

impl std::fmt::Display for Disconnected {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("the compiler closed the connection before it finished")
    }
}

impl std::error::Error for Disconnected {}

impl<'c> Connection<'c> {
    pub fn new(input: &'c mut dyn Read, output: &'c mut dyn Write) -> Connection<'c> {
        let (message, pending_commands, decoder, encoder) = Default::default();
        Connection {
            input: BufReader::with_capacity(1 << 16, input),
            output,
            message,
            pending_commands,
            decoder,
            encoder,
        }
    }

    /// Returns the compiler's release, once it has sent a function.
    pub fn get_release(&self) -> Release {
        self.decoder.get_release()
    }

    /// Sends the buffered commands.
    pub fn flush_commands(&mut self) -> Result<()> {
        let result = self.output.write_all(&self.pending_commands.bytes).and_then(|()| self.output.flush());
        self.pending_commands.bytes.clear();
        Ok(result.map_err(|_| Disconnected)?)
    }

    /// Waits for the next message, and returns its tag. Its fields follow the first byte of `self.message`.
    fn receive_message(&mut self) -> Result<EventTag> {
        self.flush_commands()?;
        let mut length = [0; 4];
        self.input.read_exact(&mut length).map_err(|_| Disconnected)?;
        let length = u64::from(u32::from_le_bytes(length));
        self.message.clear();
        let received_length = self.input.by_ref().take(length).read_to_end(&mut self.message);
        ensure!(received_length.is_ok_and(|count| count as u64 == length), Disconnected);
        Ok(Reader::new(&self.message).read_tag(&EVENT_TAGS)?)
    }

    pub fn receive_event(&mut self) -> Result<Event> {
        let tag = self.receive_message()?;
        let mut reader = Reader::new(&self.message[1..]);
        Ok(match tag {
            EventTag::Start => Event::Start { opt_level: reader.read_integer()? },
            EventTag::Pipeline => {
                Event::Pipeline { pass_names: reader.read_string()?.split(' ').map(str::to_owned).collect() }
            }
            EventTag::Hook => Event::Hook {
                hook_index: reader.read_integer()?,
                instance: reader.read_integer()?,
                snapshot: self.decoder.read_snapshot(&mut reader).context("cannot read a function from LLVM")?.into(),
            },
            EventTag::Occupancy => Event::Occupancy(reader.read_string()?.parse().ok()),
            EventTag::Finish => Event::Finish,
            EventTag::Reply => bail!("the plugin replied without a request"),
        })
    }

    fn queue_command<R>(&mut self, tag: CommandTag, write_fields: impl FnOnce(&mut Writer, &mut Encoder) -> R) -> R {
        let writer = &mut self.pending_commands;
        let start = writer.bytes.len();
        writer.bytes.extend([0, 0, 0, 0, tag as u8]);
        let result = write_fields(writer, &mut self.encoder);
        let length = (writer.bytes.len() - start - 4) as u32;
        writer.bytes[start..start + 4].copy_from_slice(&length.to_le_bytes());
        result
    }

    /// Sends the command `tag`, and waits for its reply in `self.message`.
    fn request_reply(&mut self, tag: CommandTag) -> Result<()> {
        self.queue_command(tag, |_, _| ());
        ensure!(self.receive_message()? == EventTag::Reply, "the plugin did not reply to a request");
        Ok(())
    }

    /// Ends the commands for the current event.
    pub fn resume_compiler(&mut self) {
        self.queue_command(CommandTag::Resume, |_, _| ());
    }

    /// Adds the next hook before the 0-based `instance` of LLVM's pass `pass_name`, or before every instance.
    pub fn add_hook(&mut self, pass_name: &str, instance: Option<usize>, replaces_pass: bool) {
        self.queue_command(CommandTag::AddHook, |writer, _| {
            writer.write_string(pass_name);
            writer.write_size(instance.map_or(0, |instance| instance + 1));
            writer.write_integer(replaces_pass);
        });
    }

    /// Adds the next hook after every machine pass. It must not change the function. Its `instance` is the index of that
    /// pass in [`Event::Pipeline`].
    pub fn add_observer(&mut self) {
        self.add_hook("", None, false);
    }

    /// Makes the live function equal to `func`. `base` must be its latest snapshot, and is stale afterwards.
    pub fn update_function(&mut self, base: &Function, func: &Function) -> Result<()> {
        let result = self.queue_command(CommandTag::Update, |writer, encoder| encoder.write_update(writer, base, func));
        result.with_context(|| format!("in function '{}'", func.name))
    }

    /// Returns a new snapshot of the live function.
    pub fn fetch_snapshot(&mut self) -> Result<Snapshot> {
        self.request_reply(CommandTag::SendFunction)?;
        Ok(self.decoder.read_snapshot(&mut Reader::new(&self.message[1..]))?)
    }

    /// Runs LLVM's pass `pass_name` on the live function.
    pub fn run_llvm_pass(&mut self, pass_name: &str) {
        self.queue_command(CommandTag::RunPass, |writer, _| writer.write_string(pass_name));
    }

    /// Requests an [`Event::Occupancy`] for the live function, which LLVM only reports for an entry function.
    pub fn request_occupancy(&mut self) {
        self.queue_command(CommandTag::ReportOccupancy, |_, _| ());
    }

    fn request_text(&mut self, tag: CommandTag) -> Result<String> {
        self.request_reply(tag)?;
        Ok(Reader::new(&self.message[1..]).read_string()?.into_owned())
    }

    /// Returns the MIR document of the live function, as LLVM prints it.
    pub fn print_function(&mut self) -> Result<String> {
        self.request_text(CommandTag::PrintFunction)
    }

    /// Returns the MIR document of the IR module.
    pub fn print_module(&mut self) -> Result<String> {
        self.request_text(CommandTag::PrintModule)
    }
}
