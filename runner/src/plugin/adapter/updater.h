// Applies the update that mir/src/exchange writes to a live machine function.
//
// An unchanged instruction is not touched, and a changed one is edited in place. This preserves the order of register
// use lists, on which the decisions of LLVM's later passes depend.

#pragma once

#include "tables.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/PseudoSourceValueManager.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"

namespace amdgpu_mir {

class Updater {
  FunctionTables &Tables;
  MachineFunction &MF;
  MachineRegisterInfo &MRI;
  LLVMContext &Context;
  Reader &In;
  /// Whether the update refers to each element of Tables.Instrs.
  BitVector IsRetained;
  /// The instructions that are bundled with their predecessors after the update.
  std::vector<MachineInstr *> BundledInstrs;

  template <typename Enum> Enum readTag() { return Enum(In.readInteger()); }

  MCRegister readPhysReg() {
    return Tables.Target.PhysRegs.readName(In, Tables.TRI.getNumRegs(), Tables.getRegNames());
  }

  Register readReg() {
    uint64_t Number = In.readInteger();
    return Number ? Register::index2VirtReg(Number - 1) : Register(readPhysReg());
  }

  MDNode *readNode() { return Tables.Nodes[In.readInteger()]; }

  LLT readType() {
    TypeTag Tag = readTag<TypeTag>();
    if (Tag == TypeTag::None)
      return LLT();
    unsigned Parameter = In.readInteger();
    LLT Element = Tag == TypeTag::Pointer ? LLT::pointer(Parameter, MF.getDataLayout().getPointerSizeInBits(Parameter))
                                          : createScalarType(Parameter, readTag<ScalarKind>());
    unsigned Count = In.readInteger(), IsScalable = In.readInteger();
    return Count ? LLT::vector(ElementCount::get(Count, IsScalable), Element) : Element;
  }

  int readFrameIndex() {
    int Base = In.readInteger() ? MF.getFrameInfo().getObjectIndexBegin() : 0;
    return Base + In.readInteger();
  }

  unsigned readOperandFlag() {
    constexpr unsigned FlagLimit = 1 << 12;
    return Tables.Target.OperandFlags.readName(In, FlagLimit, Tables.getOperandFlagNames());
  }

  /// Creates the operand for a Text that the function did not contain.
  MachineOperand createTextOperand(TextKind Kind, StringRef Text) {
    if (Kind == TextKind::Intrinsic && Intrinsic::lookupIntrinsicID(Text))
      return MachineOperand::CreateIntrinsicID(Intrinsic::lookupIntrinsicID(Text));
    if (Kind == TextKind::External && !Text.contains('"'))
      return MachineOperand::CreateES(MF.createExternalSymbolName(Text.drop_front()));
    if (auto *Global = MF.getFunction().getParent()->getNamedValue(Text.substr(1)); Global && Kind == TextKind::Global)
      return MachineOperand::CreateGA(Global, 0);
    if (Kind != TextKind::ShuffleMask)
      reportError("a pass created the operand '" + Text + "', which function '" + MF.getName() + "' cannot refer to");
    SmallVector<int> Lanes;
    for (StringRef Lane : split(Text, ','))
      Lane.trim().getAsInteger(10, Lanes.emplace_back(-1));
    return MachineOperand::CreateShuffleMask(MF.allocateShuffleMask(Lanes));
  }

  MachineOperand readTextOperand() {
    TextKind Kind = readTag<TextKind>();
    StringRef Text = In.readString();
    auto Found = Tables.OperandsByText.find(Text);
    MachineOperand MO = Found == Tables.OperandsByText.end() ? createTextOperand(Kind, Text) : Found->second;
    int64_t Offset = In.readInteger();
    unsigned Flag = readOperandFlag();
    // Only a symbol has these fields in the runner. An opaque operand keeps its own.
    if (Kind <= TextKind::Table) {
      MO.setTargetFlags(Flag);
      if (!MO.isJTI())
        MO.setOffset(Offset);
    }
    return MO;
  }

  /// Sets TiedDef if the operand has a tie that its instruction's descriptor lacks.
  MachineOperand readOperand(int &TiedDef) {
    OperandTag Tag = readTag<OperandTag>();
    switch (Tag) {
    case OperandTag::Reg: {
      Register Reg = readReg();
      unsigned SubReg = In.readInteger(), Flags = In.readInteger();
      TiedDef = int(In.readInteger()) - 1;
      bool IsDef = Flags & Def;
      return MachineOperand::CreateReg(Reg, IsDef, Flags & Implicit, Flags & Kill && !IsDef, Flags & Dead && IsDef,
                                       Flags & Undef, Flags & EarlyClobber, SubReg, /*isDebug=*/false, Flags & Internal,
                                       Flags & Renamable && Reg.isPhysical());
    }
    case OperandTag::Imm: {
      MachineOperand MO = MachineOperand::CreateImm(In.readInteger());
      MO.setTargetFlags(readOperandFlag());
      return MO;
    }
    case OperandTag::Block:
      return MachineOperand::CreateMBB(Tables.Blocks[In.readInteger()]);
    case OperandTag::Frame:
      return MachineOperand::CreateFI(readFrameIndex());
    case OperandTag::Int:
    case OperandTag::WideInt: {
      unsigned Width = In.readInteger();
      APInt Value =
          Tag == OperandTag::Int ? APInt(64, In.readInteger()).sextOrTrunc(Width) : APInt(Width, In.readString(), 10);
      return MachineOperand::CreateCImm(ConstantInt::get(Context, Value));
    }
    case OperandTag::Float: {
      const fltSemantics &Format = APFloat::EnumToSemantics(FloatFormats[In.readInteger()]);
      APInt Bits(APFloat::getSizeInBits(Format), In.readInteger());
      return MachineOperand::CreateFPImm(ConstantFP::get(Context, APFloat(Format, Bits)));
    }
    case OperandTag::Predicate:
      return MachineOperand::CreatePredicate(In.readInteger());
    case OperandTag::Text:
      return readTextOperand();
    }
    reportError("invalid message from the runner: unknown operand tag " + Twine(unsigned(Tag)));
  }

  MachinePointerInfo readPointer() {
    PseudoSourceValueManager &Sources = MF.getPSVManager();
    switch (readTag<PointerTag>()) {
    case PointerTag::Unknown:
      return MachinePointerInfo();
    case PointerTag::Frame:
      return MachinePointerInfo(Sources.getFixedStack(readFrameIndex()));
    case PointerTag::Stack:
      return MachinePointerInfo(Sources.getStack());
    case PointerTag::Got:
      return MachinePointerInfo(Sources.getGOT());
    case PointerTag::JumpTable:
      return MachinePointerInfo(Sources.getJumpTable());
    case PointerTag::ConstantPool:
      return MachinePointerInfo(Sources.getConstantPool());
    default:
      // A pointer that the function did not contain becomes unknown, which may alias anything.
      return Tables.PointersByText.lookup(In.readString());
    }
  }

  MachineMemOperand *readMemOperand() {
    auto Flags = readTag<MachineMemOperand::Flags>();
    LLT Type = readType();
    uint64_t AddressSpace = In.readInteger(), Offset = In.readInteger(), AlignLog2 = In.readInteger();
    auto SuccessOrdering = readTag<AtomicOrdering>(), FailureOrdering = readTag<AtomicOrdering>();
    SyncScope::ID Scope = Context.getOrInsertSyncScopeID(In.readString());
    MachinePointerInfo Pointer = readPointer();
    Pointer.Offset = Offset;
    Pointer.AddrSpace = AddressSpace;
    AAMDNodes Aliasing;
    for (MDNode **Node : {&Aliasing.TBAA, &Aliasing.Scope, &Aliasing.NoAlias, &Aliasing.NoAliasAddrSpace})
      *Node = readNode();
    return MF.getMachineMemOperand(Pointer, Flags, Type, Align(uint64_t(1) << AlignLog2), Aliasing, readNode(), Scope,
                                   SuccessOrdering, FailureOrdering);
  }

  /// Changes Old to New without moving it, if that is possible.
  static bool tryAssignOperand(MachineOperand &Old, const MachineOperand &New) {
    if (New.isImm() && (Old.isImm() || (Old.isReg() && !Old.isImplicit()))) {
      Old.ChangeToImmediate(New.getImm(), New.getTargetFlags());
      return true;
    }
    if (!Old.isReg() || !New.isReg())
      return Old.isIdenticalTo(New);
    if (Old.isDef() != New.isDef() || Old.isImplicit() != New.isImplicit())
      return false;
    Old.setReg(New.getReg());
    Old.setSubReg(New.getSubReg());
    Old.setIsUndef(New.isUndef());
    Old.setIsInternalRead(New.isInternalRead());
    if (New.isDef()) {
      Old.setIsDead(New.isDead());
      Old.setIsEarlyClobber(New.isEarlyClobber());
    } else {
      Old.setIsKill(New.isKill());
    }
    if (New.getReg().isPhysical())
      Old.setIsRenamable(New.isRenamable());
    return true;
  }

  void readOperands(MachineInstr &MI) {
    for (unsigned Index : seq(MI.getNumOperands()))
      MI.untieRegOperand(Index);
    auto TruncateOperands = [&](unsigned Count) {
      while (MI.getNumOperands() > Count)
        MI.removeOperand(MI.getNumOperands() - 1);
    };
    SmallVector<int, 16> TiedDefs(In.readInteger(), -1);
    for (auto [Index, TiedDef] : enumerate(TiedDefs)) {
      MachineOperand New = readOperand(TiedDef);
      if (Index >= MI.getNumOperands() || !tryAssignOperand(MI.getOperand(Index), New)) {
        TruncateOperands(Index);
        MI.addOperand(MF, New);
      }
    }
    TruncateOperands(TiedDefs.size());
    for (auto [Index, TiedDef] : enumerate(TiedDefs)) {
      const MachineOperand &MO = MI.getOperand(Index);
      if (TiedDef < 0)
        TiedDef = getDescriptorTie(MI, Index);
      if (TiedDef >= 0 && MO.isReg() && MO.isUse() && !MO.isTied())
        MI.tieOperands(TiedDef, Index);
    }
  }

  /// Returns the instruction, which is in no block if it is new, and otherwise still in its old position.
  MachineInstr *readInstr() {
    uint64_t Origin = In.readInteger();
    bool IsUnchanged = Origin & 1;
    MachineInstr *MI = Origin ? Tables.Instrs[Origin / 2 - 1] : nullptr;
    if (MI)
      IsRetained.set(Origin / 2 - 1);
    if (IsUnchanged) {
      if (MI->isBundledWithPred())
        BundledInstrs.push_back(MI);
      return MI;
    }
    const MCInstrDesc &Descriptor =
        Tables.TII.get(Tables.Target.Opcodes.readName(In, Tables.TII.getNumOpcodes(), Tables.getOpcodeNames()));
    if (MI)
      MI->setDesc(Descriptor);
    else
      MI = MF.CreateMachineInstr(Descriptor, DebugLoc(), /*NoImplicit=*/true);
    uint32_t Flags = In.readInteger();
    MI->setFlags(decodeInstrFlags(Flags));
    if (Flags & BundledFlag)
      BundledInstrs.push_back(MI);
    readOperands(*MI);
    SmallVector<MachineMemOperand *, 2> Accesses(In.readInteger());
    for (MachineMemOperand *&Access : Accesses)
      Access = readMemOperand();
    MI->setMemRefs(MF, Accesses);
    MI->setDebugLoc(DebugLoc(cast_or_null<DILocation>(readNode())));
    MDNode *MMRAs = readNode();
    MI->setDebugInstrNum(In.readInteger());
    if (uint64_t ExtraInfoOwner = In.readInteger()) {
      const MachineInstr &Owner = *Tables.Instrs[ExtraInfoOwner - 1];
      MI->cloneInstrSymbols(MF, Owner);
      MI->setCFIType(MF, Owner.getCFIType());
      MI->setDeactivationSymbol(MF, Owner.getDeactivationSymbol());
    }
    MI->setMMRAMetadata(MF, MMRAs);
    return MI;
  }

  void readVReg() {
    Register Reg = Register::index2VirtReg(In.readInteger());
    while (MRI.getNumVirtRegs() <= Reg.virtRegIndex())
      MRI.createGenericVirtualRegister(LLT());
    RegClassOrRegBank Constraint = static_cast<const RegisterBank *>(nullptr);
    if (ConstraintTag Tag = readTag<ConstraintTag>(); Tag == ConstraintTag::Class)
      Constraint = Tables.TRI.getRegClass(
          Tables.Target.Classes.readName(In, Tables.TRI.getNumRegClasses(), Tables.getClassNames()));
    else if (Tag == ConstraintTag::Bank)
      Constraint = &Tables.getBankInfo().getRegBank(
          Tables.Target.Banks.readName(In, Tables.getBankInfo().getNumRegBanks(), Tables.getBankNames()));
    MRI.setRegClassOrRegBank(Reg, Constraint);
    MRI.setType(Reg, readType());
    if (Register Hint = readReg(); Hint != MRI.getSimpleHint(Reg))
      MRI.setSimpleHint(Reg, Hint);
    In.readString(); // No pass changes the register's flags.
  }

  /// Reads the block numbers in layout order, and creates the blocks that are new.
  std::vector<MachineBasicBlock *> readLayout() {
    std::vector<unsigned> Numbers(In.readInteger());
    for (unsigned &Number : Numbers)
      Number = In.readInteger();
    while (Tables.Blocks.size() < Numbers.size())
      MF.push_back(Tables.Blocks.emplace_back(MF.CreateMachineBasicBlock()));
    std::vector<MachineBasicBlock *> Layout;
    for (unsigned Number : Numbers) {
      if (!Layout.empty() && Layout.back()->getNextNode() != Tables.Blocks[Number])
        Tables.Blocks[Number]->moveAfter(Layout.back());
      Layout.push_back(Tables.Blocks[Number]);
    }
    return Layout;
  }

  void readSuccessors(MachineBasicBlock &Block) {
    while (!Block.succ_empty())
      Block.removeSuccessor(Block.succ_begin());
    for (uint64_t Count = In.readInteger(); Count; --Count) {
      MachineBasicBlock *Successor = Tables.Blocks[In.readInteger()];
      uint64_t Probability = In.readInteger();
      Block.addSuccessor(Successor,
                         Probability ? BranchProbability::getRaw(Probability - 1) : BranchProbability::getUnknown());
    }
  }

  void readLiveIns(MachineBasicBlock &Block) {
    Block.clearLiveIns();
    for (uint64_t Count = In.readInteger(); Count; --Count) {
      MCRegister Reg = readPhysReg();
      Block.addLiveIn(Reg, LaneBitmask(In.readInteger()));
    }
  }

  /// Returns the instructions of Block after the update.
  std::vector<MachineInstr *> readBlock(MachineBasicBlock &Block) {
    In.readString(); // No pass changes the label.
    if (In.readInteger())
      readSuccessors(Block);
    if (In.readInteger())
      readLiveIns(Block);
    std::vector<MachineInstr *> Instrs(In.readInteger());
    for (MachineInstr *&MI : Instrs)
      MI = readInstr();
    return Instrs;
  }

  /// Dissolves all bundles, and erases the instructions that the update omits.
  void eraseOmittedInstrs() {
    for (MachineInstr *MI : Tables.Instrs)
      MI->clearFlags(MachineInstr::BundledPred | MachineInstr::BundledSucc);
    for (auto [Index, MI] : enumerate(Tables.Instrs)) {
      if (IsRetained[Index])
        continue;
      if (MI->isCandidateForAdditionalCallInfo())
        MF.eraseAdditionalCallInfo(MI);
      MI->eraseFromParent();
    }
  }

  /// Moves Instrs to the start of Block. The instructions that remain after them belong to later blocks.
  static void arrangeInstrs(MachineBasicBlock &Block, ArrayRef<MachineInstr *> Instrs) {
    MachineBasicBlock::iterator Next = Block.begin();
    for (MachineInstr *MI : Instrs) {
      if (!MI->getParent())
        Block.insert(Next, MI);
      else if (Next == MI->getIterator())
        ++Next;
      else
        Block.splice(Next, MI->getParent(), MI);
    }
  }

public:
  Updater(FunctionTables &Tables, Reader &In)
      : Tables(Tables), MF(Tables.MF), MRI(Tables.MRI), Context(MF.getFunction().getContext()), In(In),
        IsRetained(Tables.Instrs.size()) {}

  void applyUpdate() {
    uint64_t Properties = In.readInteger();
    for (auto [Bit, Value] : enumerate(ExchangedProperties))
      Properties >> Bit & 1 ? MF.getProperties().set(Value) : MF.getProperties().reset(Value);
    for (uint64_t Count = In.readInteger(); Count; --Count)
      readVReg();
    std::vector<MachineBasicBlock *> Layout = readLayout();
    std::vector<std::vector<MachineInstr *>> Contents;
    for (MachineBasicBlock *Block : Layout)
      Contents.push_back(readBlock(*Block));
    eraseOmittedInstrs();
    for (auto [Block, Instrs] : zip(Layout, Contents))
      arrangeInstrs(*Block, Instrs);
    for (MachineInstr *MI : BundledInstrs)
      MI->bundleWithPred();
  }
};

} // namespace amdgpu_mir
