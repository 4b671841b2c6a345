// Functions of the AMDGPU target whose headers LLVM does not install. Return types are not part of a mangled name,
// so the linker cannot check them: compare them with LLVM's sources when moving to another release.

#pragma once

#include "release.h"

extern "C" void LLVMInitializeAMDGPUTargetInfo(), LLVMInitializeAMDGPUTarget(), LLVMInitializeAMDGPUTargetMC();
extern "C" void LLVMInitializeAMDGPUAsmParser();

namespace llvm {

class MachineInstr;

struct SIInstrInfo {
  bool isNeverCoissue(MachineInstr &) const;
  int pseudoToMCOpcode(int) const;
};

struct GCNSubtarget {
  bool zeroesHigh16BitsOfDest(unsigned) const;
};

namespace AMDGPU {

enum class OpName : uint8_t;
int16_t getNamedOperandIdx(OpcodeNumber, OpName);

bool isTrue16Inst(unsigned), isMAC(unsigned);
bool isIntrinsicSourceOfDivergence(unsigned), isIntrinsicAlwaysUniform(unsigned);

int getVOPe32(OpcodeNumber), getVOPe64(OpcodeNumber), getCommuteRev(OpcodeNumber), getCommuteOrig(OpcodeNumber);
int getAddr64Inst(OpcodeNumber), getIfAddr64Inst(OpcodeNumber), getGlobalVaddrOp(OpcodeNumber);
int getSOPKOp(OpcodeNumber), getSDWAOp(OpcodeNumber), getBasicFromSDWAOp(OpcodeNumber);
int getDPPOp32(OpcodeNumber), getDPPOp64(OpcodeNumber), getVCMPXOpFromVCMP(OpcodeNumber);
int getFlatScratchInstSSfromSV(OpcodeNumber), getFlatScratchInstSVfromSS(OpcodeNumber);
int getFlatScratchInstSVfromSVS(OpcodeNumber), getMFMAEarlyClobberOp(OpcodeNumber);

namespace IsaInfo {
unsigned getTotalNumVGPRs(SubtargetArgument), getMaxWavesPerEU(SubtargetArgument);
unsigned getVGPRAllocGranule(SubtargetArgument, unsigned, std::optional<bool>);
} // namespace IsaInfo

} // namespace AMDGPU
} // namespace llvm
