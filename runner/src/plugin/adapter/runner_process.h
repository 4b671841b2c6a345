// Finds the runner: the parent process under `runner compile`, and otherwise a child process.

#pragma once

#include "channel.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBuffer.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

extern char **environ;

namespace amdgpu_mir {

/// `runner plugin-flags` copies the library to a name for each configuration, and stores the runner's command line,
/// with a NUL after each argument, in that name plus ".command". A compiler option would not do: clang forwards it to
/// linkers that have not loaded the plugin.
inline std::unique_ptr<MemoryBuffer> readRunnerCommand() {
  Dl_info Library;
  dladdr(reinterpret_cast<void *>(&readRunnerCommand), &Library);
  std::string Path = std::string(Library.dli_fname) + ".command";
  auto Command = MemoryBuffer::getFile(Path);
  if (!Command)
    reportError("cannot read " + Path + ": " + Command.getError().message() + "; run 'runner plugin-flags' again");
  return std::move(*Command);
}

/// Starts the runner with one end of a socket pair as its standard input and as descriptor 3, and returns the other
/// end. Its standard output goes to standard error, so that a pass that prints cannot corrupt the compiler's output.
inline int spawnRunner(pid_t &Process) {
  std::unique_ptr<MemoryBuffer> Command = readRunnerCommand();
  SmallVector<char *> Arguments;
  for (StringRef Argument : split(Command->getBuffer().drop_back(), '\0'))
    Arguments.push_back(const_cast<char *>(Argument.data()));
  Arguments.push_back(nullptr);

  int Sockets[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, Sockets))
    reportError("cannot create a socket: " + sys::StrError());
  posix_spawn_file_actions_t Actions;
  posix_spawn_file_actions_init(&Actions);
  constexpr int ReplyDescriptor = 3;
  posix_spawn_file_actions_adddup2(&Actions, Sockets[1], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&Actions, STDIN_FILENO, ReplyDescriptor);
  posix_spawn_file_actions_adddup2(&Actions, STDERR_FILENO, STDOUT_FILENO);
  int Error = posix_spawn(&Process, Arguments[0], &Actions, nullptr, Arguments.data(), environ);
  posix_spawn_file_actions_destroy(&Actions);
  close(Sockets[1]);
  if (Error)
    reportError("cannot run " + Twine(Arguments[0]) + ": " + sys::StrError(Error) +
                "; run 'runner plugin-flags' again");
  return Sockets[0];
}

class RunnerProcess {
  pid_t Child = 0;

public:
  std::optional<Channel> Messages;

  /// InheritedSocket is connected to the parent process, or is negative.
  explicit RunnerProcess(int InheritedSocket) {
    Messages.emplace(InheritedSocket < 0 ? spawnRunner(Child) : fcntl(InheritedSocket, F_DUPFD_CLOEXEC, 0));
  }

  ~RunnerProcess() {
    Messages.reset();
    if (Child)
      sys::RetryAfterSignal(-1, waitpid, Child, nullptr, 0);
  }
};

} // namespace amdgpu_mir
