// The tables that map between LLVM's objects and their representation in a message.

#pragma once

#include "channel.h"
#include "release.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineMemOperand.h"
#include "llvm/CodeGen/MachineRegisterInfo.h"
#include "llvm/CodeGen/RegisterBankInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"

namespace amdgpu_mir {

enum class OperandTag { Reg, Imm, Block, Frame, Int, WideInt, Float, Predicate, Text };
enum class TextKind {
  Global,
  External,
  Label,
  BlockAddress,
  TargetIndex,
  Table,
  Intrinsic,
  RegMask,
  CustomRegMask,
  ShuffleMask,
  Other
};
enum class PointerTag {
  Unknown,
  Frame,
  Stack,
  Got,
  JumpTable,
  ConstantPool,
  IrValue,
  Global,
  IrConstant,
  CallEntry,
  Custom
};
enum class ConstraintTag { None, Bank, Class };
enum class TypeTag { None, Scalar, Pointer };

/// The bits of mir::RegFlags.
enum RegFlag {
  Def = 1,
  Implicit = 2,
  Dead = 4,
  Kill = 8,
  Undef = 16,
  Internal = 32,
  EarlyClobber = 64,
  Renamable = 128
};

/// The bits of mir::Properties, in order.
using Property = MachineFunctionProperties::Property;
constexpr Property ExchangedProperties[] = {
    Property::IsSSA,          Property::NoPHIs,     Property::NoVRegs,
    Property::TracksLiveness, Property::Legalized,  Property::RegBankSelected,
    Property::Selected,       Property::FailedISel, Property::FailsVerification};

/// The values of mir::FloatKind, in order.
constexpr APFloat::Semantics FloatFormats[] = {APFloat::S_IEEEhalf, APFloat::S_BFloat, APFloat::S_IEEEsingle,
                                               APFloat::S_IEEEdouble};

/// mir::InstrFlags has LLVM's flags in the same order, without the two bundle flags.
constexpr uint32_t BundledFlag = 1u << 31;
static_assert(MachineInstr::BundledPred == 1 << 2 && MachineInstr::FmNoNans == 1 << 4 &&
              MachineInstr::InBounds == 1 << 22);
inline uint32_t encodeInstrFlags(uint32_t Flags) {
  return (Flags & 3) | Flags >> 4 << 2 | (Flags & MachineInstr::BundledPred ? BundledFlag : 0);
}
inline uint32_t decodeInstrFlags(uint32_t Flags) { return (Flags & 3) | (Flags & ~BundledFlag) >> 2 << 4; }

/// Exchanges a numbered entity, such as an opcode, by name. Each direction assigns indices in order of first use, and
/// the first use of an index is followed by the name.
class NameTable {
  std::vector<unsigned> SentIndices, ReceivedNumbers;
  unsigned SentCount = 0, ScannedCount = 0;
  StringMap<unsigned> NumbersByName;

public:
  template <typename F> void writeName(Writer &Out, unsigned Number, F GetName) {
    if (SentIndices.size() <= Number)
      SentIndices.resize(Number + 1);
    bool IsNew = !SentIndices[Number];
    if (IsNew)
      SentIndices[Number] = ++SentCount;
    Out.writeInteger(SentIndices[Number] - 1);
    if (IsNew) {
      std::string Name(GetName(Number));
      NumbersByName[Name] = Number;
      Out.writeString(Name);
    }
  }

  /// Returns the entity's number, which is less than Limit.
  template <typename F> unsigned readName(Reader &In, unsigned Limit, F GetName) {
    uint64_t Index = In.readInteger();
    if (Index == ReceivedNumbers.size()) {
      StringRef Name = In.readString();
      for (; ScannedCount < Limit && !NumbersByName.contains(Name); ++ScannedCount)
        NumbersByName.try_emplace(GetName(ScannedCount), ScannedCount);
      if (!NumbersByName.contains(Name))
        reportError("a pass used '" + Name + "', which this build of LLVM does not define");
      ReceivedNumbers.push_back(NumbersByName[Name]);
    }
    return ReceivedNumbers[Index];
  }
};

/// The state that the two sides share for a whole compilation.
struct TargetTables {
  NameTable Opcodes, PhysRegs, Classes, Banks, OperandFlags;
  DenseMap<const TargetSubtargetInfo *, unsigned> SubtargetIndices;
};

/// The objects of one machine function that messages refer to by index or by text.
struct FunctionTables {
  MachineFunction &MF;
  MachineRegisterInfo &MRI;
  const TargetInstrInfo &TII;
  const TargetRegisterInfo &TRI;
  TargetTables &Target;

  /// The blocks and instructions of the last message to the runner.
  std::vector<MachineBasicBlock *> Blocks;
  std::vector<MachineInstr *> Instrs;

  std::vector<MDNode *> Nodes = {nullptr};
  StringMap<MachineOperand> OperandsByText;
  StringMap<MachinePointerInfo> PointersByText;

  FunctionTables(MachineFunction &MF, TargetTables &Target)
      : MF(MF), MRI(MF.getRegInfo()), TII(*MF.getSubtarget().getInstrInfo()), TRI(*MF.getSubtarget().getRegisterInfo()),
        Target(Target) {}

  /// Returns the index of Node in Nodes, which is 0 for null.
  unsigned getNodeIndex(const MDNode *Node) {
    if (!Node)
      return 0;
    auto [Entry, IsNew] = NodeIndices.try_emplace(Node, Nodes.size());
    if (IsNew)
      Nodes.push_back(const_cast<MDNode *>(Node));
    return Entry->second;
  }

  /// Returns a number that identifies an object without a name.
  std::string getAnonymousName(const void *Object) {
    return std::to_string(AnonymousIndices.try_emplace(Object, AnonymousIndices.size()).first->second);
  }

  auto getOpcodeNames() const {
    return [this](unsigned Opcode) { return TII.getName(Opcode); };
  }
  auto getRegNames() const {
    return [this](unsigned Reg) { return Reg ? StringRef(TRI.getName(Reg)).lower() : "noreg"; };
  }
  auto getClassNames() const {
    return [this](unsigned Class) { return StringRef(TRI.getRegClassName(TRI.getRegClass(Class))).lower(); };
  }
  auto getBankNames() const {
    return [this](unsigned Bank) { return StringRef(getBankInfo().getRegBank(Bank).getName()).lower(); };
  }
  /// The name is empty for no flag, and for a flag that MIR cannot express.
  auto getOperandFlagNames() const {
    return [this](unsigned Flag) -> StringRef {
      for (auto [Value, Name] : TII.getSerializableDirectMachineOperandTargetFlags())
        if (Value == Flag)
          return Name;
      return "";
    };
  }
  const RegisterBankInfo &getBankInfo() const { return *MF.getSubtarget().getRegBankInfo(); }

private:
  DenseMap<const MDNode *, unsigned> NodeIndices;
  DenseMap<const void *, unsigned> AnonymousIndices;
};

/// Returns the index of the def that the descriptor of MI ties to operand Index, or -1.
inline int getDescriptorTie(const MachineInstr &MI, unsigned Index) {
  return MI.getDesc().getOperandConstraint(Index, MCOI::TIED_TO);
}

} // namespace amdgpu_mir
