//! Spawning LLVM tools as child processes, and the descriptors that a child inherits.

use std::fs::File;
use std::io;
use std::path::Path;
use std::process::Command;

/// Creates a command for `program`. The thread that spawns it must also wait for it.
pub fn create_command(program: &Path) -> Command {
    let mut command = Command::new(program);
    // Symbolizing the stack trace of a crash takes seconds, and a release build has few symbols.
    command.env("LLVM_DISABLE_SYMBOLIZATION", "1");
    #[cfg(target_os = "linux")]
    terminate_with_parent(&mut command);
    command
}

/// Joins `arguments` into a command for a POSIX shell.
pub fn format_shell_command(arguments: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    itertools::join(arguments.into_iter().map(|argument| quote_shell_argument(argument.as_ref())), " ")
}

/// Quotes `argument` for a POSIX shell. Unlike `shlex`, leaves flags that contain `=` or `,` unquoted.
pub fn quote_shell_argument(argument: &str) -> String {
    let is_shell_safe =
        argument.chars().all(|character| character.is_ascii_alphanumeric() || "-_=,:+./".contains(character));
    if is_shell_safe {
        argument.to_owned()
    } else {
        shlex::try_quote(argument).map_or_else(|_| argument.escape_debug().to_string(), String::from)
    }
}

/// Makes the kernel send SIGTERM to the child when the spawning thread exits, whichever signal kills this process.
#[cfg(target_os = "linux")]
fn terminate_with_parent(command: &mut Command) {
    use std::os::unix::process::CommandExt;

    use rustix::process::{Signal, getpid, getppid, set_parent_process_death_signal};

    let parent = getpid();
    let request_signal = move || {
        set_parent_process_death_signal(Some(Signal::TERM))?;
        // No signal is sent if the parent exited before the request.
        if getppid() == Some(parent) { Ok(()) } else { Err(rustix::io::Errno::SRCH.into()) }
    };
    // SAFETY: the closure only makes two system calls; it does not allocate or lock.
    unsafe { command.pre_exec(request_signal) };
}

/// Makes the child of `command` inherit one end of a new socket pair. Returns the other end, and the descriptor in the
/// child. The child's end stays open in this process until `command` is dropped.
#[cfg(target_os = "linux")]
pub fn connect_socket(command: &mut Command) -> io::Result<(File, i32)> {
    use std::os::fd::{AsRawFd, OwnedFd};
    use std::os::unix::net::UnixStream;
    use std::os::unix::process::CommandExt;

    let (parent_end, child_end) = UnixStream::pair()?;
    let descriptor = child_end.as_raw_fd();
    // Clearing close-on-exec only after the fork keeps the socket from the children of other threads.
    // SAFETY: the closure only makes a system call; it does not allocate or lock.
    unsafe { command.pre_exec(move || Ok(rustix::io::fcntl_setfd(&child_end, rustix::io::FdFlags::empty())?)) };
    Ok((OwnedFd::from(parent_end).into(), descriptor))
}

#[cfg(not(target_os = "linux"))]
pub fn connect_socket(_: &mut Command) -> io::Result<(File, i32)> {
    Err(io::Error::other("the LLVM plugin requires Linux"))
}

/// Returns a duplicate of a file `descriptor` that this process has inherited.
#[cfg(target_os = "linux")]
pub fn open_descriptor(descriptor: u16) -> io::Result<File> {
    // SAFETY: the descriptor is only passed to `fcntl`, which fails if it is not open.
    unsafe { std::os::fd::BorrowedFd::borrow_raw(descriptor.into()) }.try_clone_to_owned().map(File::from)
}

#[cfg(not(target_os = "linux"))]
pub fn open_descriptor(_: u16) -> io::Result<File> {
    Err(io::Error::other("the LLVM plugin requires Linux"))
}
