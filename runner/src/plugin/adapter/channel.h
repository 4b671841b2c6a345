// Messages, and the socket to the runner. A message is a 32-bit length and a sequence of LEB128 integers and strings.

#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Twine.h"
#include "llvm/Support/CrashRecoveryContext.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/LEB128.h"
#include <sys/socket.h>
#include <unistd.h>
#include <utility>
#include <vector>

namespace amdgpu_mir {
using namespace llvm;

[[noreturn]] inline void reportError(const Twine &Message) {
  // Otherwise, clang follows the message with a stack trace and asks for a bug report.
  if (CrashRecoveryContext *Recovery = CrashRecoveryContext::GetCurrent())
    Recovery->DumpStackAndCleanupOnFailure = false;
  reportFatalUsageError("amdgpu-mir plugin: " + Message);
}

class Writer {
  static constexpr size_t MaxIntegerSize = 10;
  /// The message ends at Size. The rest is spare capacity, so that an integer needs only one bounds check.
  std::vector<char> Buffer = std::vector<char>(1 << 12);
  size_t Size = 0;

  char *reserveBytes(size_t Count) {
    if (Size + Count > Buffer.size())
      Buffer.resize(2 * (Size + Count));
    return Buffer.data() + Size;
  }

public:
  /// Discards the contents, and leaves HeaderSize bytes for the caller to fill.
  void startMessage(size_t HeaderSize) { Size = HeaderSize; }

  MutableArrayRef<char> getBytes() { return {Buffer.data(), Size}; }

  void writeInteger(uint64_t Value) {
    char *Start = reserveBytes(MaxIntegerSize), *Next = Start;
    for (; Value >= 0x80; Value >>= 7)
      *Next++ = char(Value | 0x80);
    *Next++ = char(Value);
    Size += Next - Start;
  }

  void writeString(StringRef Text) {
    writeInteger(Text.size());
    copy(Text, reserveBytes(Text.size()));
    Size += Text.size();
  }
};

class Reader {
  const uint8_t *Next, *End;

public:
  explicit Reader(StringRef Bytes) : Next(Bytes.bytes_begin()), End(Bytes.bytes_end()) {}

  uint64_t readInteger() {
    const char *Error = nullptr;
    uint64_t Value = decodeULEB128AndInc(Next, End, &Error);
    if (Error)
      reportError("invalid message from the runner: " + Twine(Error));
    return Value;
  }

  StringRef readString() {
    uint64_t Length = readInteger();
    if (Length > uint64_t(End - Next))
      reportError("invalid message from the runner: a string exceeds the message");
    return StringRef(reinterpret_cast<const char *>(std::exchange(Next, Next + Length)), Length);
  }
};

class Channel {
  static constexpr size_t LengthSize = 4;
  int Socket;
  Writer Out;
  /// The bytes from ConsumedSize to ReceivedSize are received but not yet returned.
  std::vector<char> Buffer = std::vector<char>(1 << 16);
  size_t ConsumedSize = 0, ReceivedSize = 0;

  /// Calls Operation, a send or a recv, and returns its byte count.
  template <typename F> static size_t transferBytes(F Operation) {
    ssize_t Count = sys::RetryAfterSignal(-1, Operation);
    if (Count <= 0)
      reportError("the runner exited before the compilation finished");
    return Count;
  }

  StringRef receiveBytes(size_t Size) {
    if (ConsumedSize == ReceivedSize)
      ConsumedSize = ReceivedSize = 0;
    Buffer.resize(std::max(Buffer.size(), ConsumedSize + Size));
    while (ReceivedSize < ConsumedSize + Size)
      ReceivedSize +=
          transferBytes([&] { return recv(Socket, &Buffer[ReceivedSize], Buffer.size() - ReceivedSize, 0); });
    return StringRef(Buffer.data() + std::exchange(ConsumedSize, ConsumedSize + Size), Size);
  }

public:
  explicit Channel(int Socket) : Socket(Socket) {}
  Channel(const Channel &) = delete;
  ~Channel() { close(Socket); }

  /// Sends the message that WriteContents writes.
  template <typename F> void sendMessage(F WriteContents) {
    Out.startMessage(LengthSize);
    WriteContents(Out);
    MutableArrayRef<char> Bytes = Out.getBytes();
    support::endian::write32le(Bytes.data(), Bytes.size() - LengthSize);
    while (!Bytes.empty())
      Bytes = Bytes.drop_front(transferBytes([&] { return send(Socket, Bytes.data(), Bytes.size(), MSG_NOSIGNAL); }));
  }

  /// Returns the next message, which is valid until the next call.
  Reader receiveMessage() { return Reader(receiveBytes(support::endian::read32le(receiveBytes(LengthSize).data()))); }
};

} // namespace amdgpu_mir
