// The differences between LLVM releases in the interfaces that the generator uses.

#pragma once

#include "llvm/Config/llvm-config.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Target/TargetMachine.h"
#if LLVM_VERSION_MAJOR >= 23
#include "llvm/TargetParser/AMDGPUTargetParser.h"
#endif

namespace llvm {

// LLVM 23 returns references from many functions that returned pointers.
template <class T> const T &dereference(const T &object) { return object; }
template <class T> const T &dereference(const T *object) { return *object; }

#if LLVM_VERSION_MAJOR >= 23

using OpcodeNumber = uint32_t;
using SubtargetArgument = const MCSubtargetInfo &;
// getNamedOperandIdx does not check its bounds.
constexpr unsigned OperandNameCount = 140;

template <class T> const T &toArgument(const T &object) { return object; }
template <class Entry> StringRef getKey(const Entry &entry) { return entry.key(); }

inline MCTargetAsmParser *createAssembler(const TargetMachine &machine, MCSubtargetInfo &info, MCAsmParser &parser) {
  return machine.getTarget().createMCAsmParser(info, parser, *machine.getMCInstrInfo());
}

// Returns the architecture names of triples that name a processor, each with its default processor and then all
// processors that it allows.
inline std::vector<SmallVector<StringRef>> listSubArchitectures() {
  std::vector<SmallVector<StringRef>> rows;
  for (int number = Triple::FirstAMDGPUSubArch; number <= Triple::LastAMDGPUSubArch; number++) {
    auto subArch = Triple::SubArchType(number);
    rows.push_back({Triple::getArchName(Triple::amdgpu, subArch), AMDGPU::getArchNameFromSubArch(subArch)});
    AMDGPU::fillValidArchListAMDGCN(rows.back(), subArch);
  }
  return rows;
}

#else

using OpcodeNumber = uint16_t;
using SubtargetArgument = const MCSubtargetInfo *;
constexpr unsigned OperandNameCount = 138;

template <class T> const T *toArgument(const T &object) { return &object; }
template <class Entry> StringRef getKey(const Entry &entry) { return entry.Key; }

inline MCTargetAsmParser *createAssembler(const TargetMachine &machine, MCSubtargetInfo &info, MCAsmParser &parser) {
  return machine.getTarget().createMCAsmParser(info, parser, *machine.getMCInstrInfo(), machine.Options.MCOptions);
}

inline std::vector<SmallVector<StringRef>> listSubArchitectures() { return {}; }

#endif

} // namespace llvm
