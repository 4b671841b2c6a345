// Writes a live machine function in the format that mir/src/exchange reads.

#pragma once

#include "tables.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/CodeGen/MIRYamlMapping.h"
#include "llvm/CodeGen/MachineFrameInfo.h"
#include "llvm/CodeGen/PseudoSourceValue.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/IRPrintingPasses.h"
#include "llvm/Target/TargetMachine.h"

namespace amdgpu_mir {

class Encoder {
  FunctionTables &Tables;
  MachineFunction &MF;
  Writer &Out;
  /// The layout index of each block, by block number.
  std::vector<unsigned> BlockIndices;

  template <typename Enum> void writeTag(Enum Tag) { Out.writeInteger(unsigned(Tag)); }

  template <typename Range, typename F> void writeList(const Range &Items, F WriteItem) {
    Out.writeInteger(std::distance(Items.begin(), Items.end()));
    for (const auto &Item : Items)
      WriteItem(Item);
  }

  /// Returns Name as in MIR: quoted and escaped if necessary, so that different names never have the same text.
  static std::string formatName(StringRef Name) {
    std::string Text;
    raw_string_ostream Stream(Text);
    if (Name.empty())
      return "\"\"";
    printLLVMNameWithoutPrefix(Stream, Name);
    return Text;
  }

  std::string formatValue(const Value &V) {
    return V.hasName() ? formatName(V.getName()) : Tables.getAnonymousName(&V);
  }

  void writePhysReg(MCRegister Reg) { Tables.Target.PhysRegs.writeName(Out, Reg.id(), Tables.getRegNames()); }

  void writeReg(Register Reg) {
    Out.writeInteger(Reg.isVirtual() ? Reg.virtRegIndex() + 1 : 0);
    if (!Reg.isVirtual())
      writePhysReg(Reg.asMCReg());
  }

  void writeType(LLT Type) {
    if (!Type.isValid())
      return writeTag(TypeTag::None);
    LLT Element = Type.getScalarType();
    writeTag(Element.isPointer() ? TypeTag::Pointer : TypeTag::Scalar);
    Out.writeInteger(Element.isPointer() ? Element.getAddressSpace() : Element.getScalarSizeInBits());
    if (!Element.isPointer())
      writeTag(getScalarKind(Element));
    Out.writeInteger(Type.isVector() ? Type.getElementCount().getKnownMinValue() : 0);
    Out.writeInteger(Type.isScalableVector());
  }

  void writeFrameIndex(int Index) {
    Out.writeInteger(Index < 0);
    Out.writeInteger(Index < 0 ? Index - MF.getFrameInfo().getObjectIndexBegin() : Index);
  }

  /// Returns true if MO has a target flag that MIR cannot express, such as that of a long branch's offset.
  bool hasUnnamedFlag(const MachineOperand &MO) {
    return MO.getTargetFlags() && Tables.getOperandFlagNames()(MO.getTargetFlags()).empty();
  }

  void writeOperandFlag(const MachineOperand &MO) {
    unsigned Flag = hasUnnamedFlag(MO) ? 0 : MO.getTargetFlags();
    Tables.Target.OperandFlags.writeName(Out, Flag, Tables.getOperandFlagNames());
  }

  void writeTextOperand(const MachineOperand &MO, TextKind Kind, const std::string &Text, int64_t Offset = 0) {
    Tables.OperandsByText.try_emplace(Text, MO);
    writeTag(OperandTag::Text);
    writeTag(Kind);
    Out.writeString(Text);
    Out.writeInteger(Offset);
    writeOperandFlag(MO);
  }

  void writeOpaqueOperand(const MachineOperand &MO) {
    writeTextOperand(MO, TextKind::Other, "<operand " + utostr(Tables.OperandsByText.size()) + ">");
  }

  void writeRegOperand(const MachineInstr &MI, unsigned Index) {
    const MachineOperand &MO = MI.getOperand(Index);
    writeTag(OperandTag::Reg);
    writeReg(MO.getReg());
    Out.writeInteger(MO.getSubReg());
    Out.writeInteger(MO.isDef() * Def | MO.isImplicit() * Implicit | MO.isDead() * Dead | MO.isKill() * Kill |
                     MO.isUndef() * Undef | MO.isInternalRead() * Internal | MO.isEarlyClobber() * EarlyClobber |
                     (MO.getReg().isPhysical() && MO.isRenamable()) * Renamable);
    int TiedDef = MO.isUse() && MO.isTied() ? int(MI.findTiedOperandIdx(Index)) : -1;
    Out.writeInteger(TiedDef < 0 || TiedDef == getDescriptorTie(MI, Index) ? 0 : TiedDef + 1);
  }

  void writeConstant(const MachineOperand &MO) {
    if (MO.isCImm()) {
      const APInt &Value = MO.getCImm()->getValue();
      writeTag(Value.isSignedIntN(64) ? OperandTag::Int : OperandTag::WideInt);
      Out.writeInteger(Value.getBitWidth());
      return Value.isSignedIntN(64) ? Out.writeInteger(Value.getSExtValue())
                                    : Out.writeString(toString(Value, 10, true));
    }
    const APFloat &Value = MO.getFPImm()->getValueAPF();
    const APInt Bits = Value.bitcastToAPInt();
    const auto *Format = find(FloatFormats, APFloat::SemanticsToEnum(Value.getSemantics()));
    if (Format == std::end(FloatFormats))
      return writeTextOperand(MO, TextKind::Other,
                              (Bits.getBitWidth() == 80 ? "x86_fp80 " : "fp128 ") +
                                  Tables.getAnonymousName(MO.getFPImm()));
    writeTag(OperandTag::Float);
    Out.writeInteger(Format - FloatFormats);
    Out.writeInteger(Bits.getZExtValue());
  }

  void writeRegMask(const MachineOperand &MO) {
    for (auto [Mask, Name] : zip(Tables.TRI.getRegMasks(), Tables.TRI.getRegMaskNames()))
      if (Mask == MO.getRegMask())
        return writeTextOperand(MO, TextKind::RegMask, StringRef(Name).lower());
    writeTextOperand(MO, TextKind::CustomRegMask, "CustomRegMask(" + Tables.getAnonymousName(MO.getRegMask()) + ")");
  }

  void writeOperand(const MachineInstr &MI, unsigned Index) {
    const MachineOperand &MO = MI.getOperand(Index);
    if (hasUnnamedFlag(MO))
      return writeOpaqueOperand(MO);
    switch (MO.getType()) {
    case MachineOperand::MO_Register:
      return writeRegOperand(MI, Index);
    case MachineOperand::MO_Immediate:
      writeTag(OperandTag::Imm);
      Out.writeInteger(MO.getImm());
      return writeOperandFlag(MO);
    case MachineOperand::MO_CImmediate:
    case MachineOperand::MO_FPImmediate:
      return writeConstant(MO);
    case MachineOperand::MO_MachineBasicBlock:
      writeTag(OperandTag::Block);
      return Out.writeInteger(BlockIndices[MO.getMBB()->getNumber()]);
    case MachineOperand::MO_FrameIndex:
      writeTag(OperandTag::Frame);
      return writeFrameIndex(MO.getIndex());
    case MachineOperand::MO_Predicate:
      writeTag(OperandTag::Predicate);
      return Out.writeInteger(MO.getPredicate());
    case MachineOperand::MO_GlobalAddress:
      return writeTextOperand(MO, TextKind::Global, "@" + formatValue(*MO.getGlobal()), MO.getOffset());
    case MachineOperand::MO_ExternalSymbol:
      return writeTextOperand(MO, TextKind::External, "&" + formatName(MO.getSymbolName()), MO.getOffset());
    case MachineOperand::MO_MCSymbol:
      return writeTextOperand(MO, TextKind::Label, "<mcsymbol " + Tables.getAnonymousName(MO.getMCSymbol()) + ">",
                              MO.getOffset());
    case MachineOperand::MO_BlockAddress:
      return writeTextOperand(MO, TextKind::BlockAddress,
                              "blockaddress(" + Tables.getAnonymousName(MO.getBlockAddress()) + ")", MO.getOffset());
    case MachineOperand::MO_TargetIndex:
      return writeTextOperand(MO, TextKind::TargetIndex, "target-index(" + itostr(MO.getIndex()) + ")", MO.getOffset());
    case MachineOperand::MO_ConstantPoolIndex:
      return writeTextOperand(MO, TextKind::Table, "%const." + itostr(MO.getIndex()), MO.getOffset());
    case MachineOperand::MO_JumpTableIndex:
      return writeTextOperand(MO, TextKind::Table, "%jump-table." + itostr(MO.getIndex()));
    case MachineOperand::MO_IntrinsicID:
      return writeTextOperand(MO, TextKind::Intrinsic, Intrinsic::getBaseName(MO.getIntrinsicID()).str());
    case MachineOperand::MO_RegisterMask:
      return writeRegMask(MO);
    case MachineOperand::MO_ShuffleMask:
      return writeTextOperand(
          MO, TextKind::ShuffleMask,
          join(map_range(MO.getShuffleMask(), [](int Lane) { return Lane < 0 ? "undef" : itostr(Lane); }), ", "));
    case MachineOperand::MO_Metadata:
      return writeTextOperand(MO, TextKind::Other, "!" + utostr(Tables.getNodeIndex(MO.getMetadata())));
    default:
      return writeOpaqueOperand(MO);
    }
  }

  void writePointer(const MachinePointerInfo &Pointer) {
    auto WriteText = [&](PointerTag Tag, const std::string &Text) {
      Tables.PointersByText.try_emplace(Text, Pointer);
      writeTag(Tag);
      Out.writeString(Text);
    };
    if (Pointer.V.isNull())
      return writeTag(PointerTag::Unknown);
    if (const auto *V = dyn_cast<const Value *>(Pointer.V)) {
      if (isa<GlobalValue>(V))
        return WriteText(PointerTag::Global, "@" + formatValue(*V));
      return isa<Constant>(V) ? WriteText(PointerTag::IrConstant, "constant " + formatValue(*V))
                              : WriteText(PointerTag::IrValue, "%ir." + formatValue(*V));
    }
    const auto *Source = cast<const PseudoSourceValue *>(Pointer.V);
    switch (Source->kind()) {
    case PseudoSourceValue::FixedStack:
      writeTag(PointerTag::Frame);
      return writeFrameIndex(cast<FixedStackPseudoSourceValue>(Source)->getFrameIndex());
    case PseudoSourceValue::Stack:
      return writeTag(PointerTag::Stack);
    case PseudoSourceValue::GOT:
      return writeTag(PointerTag::Got);
    case PseudoSourceValue::JumpTable:
      return writeTag(PointerTag::JumpTable);
    case PseudoSourceValue::ConstantPool:
      return writeTag(PointerTag::ConstantPool);
    case PseudoSourceValue::GlobalValueCallEntry:
    case PseudoSourceValue::ExternalSymbolCallEntry:
      return WriteText(PointerTag::CallEntry, "&" + Tables.getAnonymousName(Source));
    default:
      return WriteText(PointerTag::Custom, "source " + Tables.getAnonymousName(Source));
    }
  }

  void writeMemOperand(const MachineMemOperand &Access) {
    Out.writeInteger(Access.getFlags());
    writeType(Access.getMemoryType());
    Out.writeInteger(Access.getAddrSpace());
    Out.writeInteger(Access.getOffset());
    Out.writeInteger(Log2(Access.getBaseAlign()));
    writeTag(Access.getSuccessOrdering());
    writeTag(Access.getFailureOrdering());
    SyncScope::ID Scope = Access.getSyncScopeID();
    Out.writeString(Scope == SyncScope::System ? "" : *MF.getFunction().getContext().getSyncScopeName(Scope));
    writePointer(Access.getPointerInfo());
    AAMDNodes Aliasing = Access.getAAInfo();
    for (const MDNode *Node : {Aliasing.TBAA, Aliasing.Scope, Aliasing.NoAlias, Aliasing.NoAliasAddrSpace})
      Out.writeInteger(Tables.getNodeIndex(Node));
    Out.writeInteger(Tables.getNodeIndex(Access.getRanges()));
  }

  void writeInstr(MachineInstr &MI) {
    Tables.Instrs.push_back(&MI);
    Out.writeInteger(0); // It has no origin.
    Tables.Target.Opcodes.writeName(Out, MI.getOpcode(), Tables.getOpcodeNames());
    Out.writeInteger(encodeInstrFlags(MI.getFlags()));
    writeList(seq(MI.getNumOperands()), [&](unsigned Index) { writeOperand(MI, Index); });
    writeList(MI.memoperands(), [&](const MachineMemOperand *Access) { writeMemOperand(*Access); });
    Out.writeInteger(Tables.getNodeIndex(MI.getDebugLoc().getAsMDNode()));
    Out.writeInteger(Tables.getNodeIndex(MI.getMMRAMetadata()));
    Out.writeInteger(MI.peekDebugInstrNum());
    bool HasExtraInfo = MI.getPreInstrSymbol() || MI.getPostInstrSymbol() || MI.getHeapAllocMarker() ||
                        MI.getPCSections() || MI.getCFIType() || MI.getDeactivationSymbol();
    Out.writeInteger(HasExtraInfo ? Tables.Instrs.size() : 0);
  }

  void writeBlock(MachineBasicBlock &Block) {
    std::string Label = Block.getBasicBlock() ? "." + formatValue(*Block.getBasicBlock()) : "";
    Out.writeString(Label + (Block.isEHPad()                       ? " (landing-pad)"
                             : Block.isInlineAsmBrIndirectTarget() ? " (inlineasm-br-indirect-target)"
                                                                   : ""));
    Out.writeInteger(true);
    writeList(seq(Block.succ_size()), [&](unsigned Index) {
      auto Edge = Block.succ_begin() + Index;
      Out.writeInteger(BlockIndices[(*Edge)->getNumber()]);
      Out.writeInteger(Block.hasSuccessorProbabilities() ? Block.getSuccProbability(Edge).getNumerator() + 1 : 0);
    });
    Out.writeInteger(true);
    writeList(Block.liveins_dbg(), [&](const MachineBasicBlock::RegisterMaskPair &LiveIn) {
      writePhysReg(LiveIn.PhysReg);
      Out.writeInteger(LiveIn.LaneMask.getAsInteger());
    });
    Out.writeInteger(Block.size());
    for (MachineInstr &MI : Block.instrs())
      writeInstr(MI);
  }

  void writeVReg(Register Reg) {
    Out.writeInteger(Reg.virtRegIndex());
    if (const TargetRegisterClass *Class = Tables.MRI.getRegClassOrNull(Reg)) {
      writeTag(ConstraintTag::Class);
      Tables.Target.Classes.writeName(Out, Class->getID(), Tables.getClassNames());
    } else if (const RegisterBank *Bank = Tables.MRI.getRegBankOrNull(Reg)) {
      writeTag(ConstraintTag::Bank);
      Tables.Target.Banks.writeName(Out, Bank->getID(), Tables.getBankNames());
    } else {
      writeTag(ConstraintTag::None);
    }
    writeType(Tables.MRI.getType(Reg));
    writeReg(Tables.MRI.getSimpleHint(Reg));
    Out.writeString(join(Tables.TRI.getVRegFlagsOfReg(Reg, MF), ", "));
  }

  void writeSubtarget() {
    const TargetSubtargetInfo &Subtarget = MF.getSubtarget();
    auto &Indices = Tables.Target.SubtargetIndices;
    auto [Entry, IsNew] = Indices.try_emplace(&Subtarget, Indices.size());
    Out.writeInteger(Entry->second);
    if (!IsNew)
      return;
    Out.writeString(LLVM_VERSION_STRING);
    Out.writeString(Subtarget.getTargetTriple().str());
    Out.writeString(Subtarget.getCPU());
    Out.writeInteger(Subtarget.isCPUStringValid(Subtarget.getCPU()));
    writeList(Subtarget.getEnabledProcessorFeatures(),
              [&](const auto &Feature) { Out.writeString(getFeatureName(Feature)); });
    writeList(seq(1u, Tables.TRI.getNumSubRegIndices()),
              [&](unsigned Index) { Out.writeString(Tables.TRI.getSubRegIndexName(Index)); });
  }

  /// SIMachineFunctionInfo is not in LLVM's installed headers, so its fields are only available as YAML.
  void writeFunctionInfo() {
    std::string Text;
    raw_string_ostream Stream(Text);
    yaml::Output Yaml(Stream);
    std::unique_ptr<yaml::MachineFunctionInfo> Info(MF.getTarget().convertFuncInfoToYAML(MF));
    Yaml << Info;
    Out.writeString(StringRef(Text).rtrim(".\n")); // Omits the document's end marker.
  }

  void writeFrame() {
    const MachineFrameInfo &Frame = MF.getFrameInfo();
    Out.writeInteger(Frame.getStackSize());
    Out.writeInteger(Frame.getMaxAlign().value());
    writeList(seq(Frame.getObjectIndexEnd()), [&](int Index) {
      Out.writeInteger(Frame.isDeadObjectIndex(Index) ? 0 : Frame.getObjectSize(Index));
      Out.writeInteger(Frame.getObjectAlign(Index).value());
    });
    writeList(seq(Frame.getObjectIndexBegin(), 0),
              [&](int Index) { Out.writeInteger(Frame.isDeadObjectIndex(Index) ? 0 : Frame.getObjectOffset(Index)); });
    Out.writeInteger(Frame.isCalleeSavedInfoValid());
    writeList(Frame.getCalleeSavedInfo(), [&](const CalleeSavedInfo &Info) { writePhysReg(Info.getReg()); });
    SmallVector<MCPhysReg> Overrides;
    if (Tables.MRI.isUpdatedCSRsInitialized())
      for (const MCPhysReg *Reg = Tables.MRI.getCalleeSavedRegs(); *Reg; ++Reg)
        Overrides.push_back(*Reg);
    writeList(Overrides, [&](MCPhysReg Reg) { writePhysReg(Reg); });
  }

public:
  Encoder(FunctionTables &Tables, Writer &Out) : Tables(Tables), MF(Tables.MF), Out(Out) {}

  void writeFunction() {
    const Function &F = MF.getFunction();
    Out.writeString(F.hasName() ? formatName(F.getName()) : "<unnamed " + utostr(MF.getFunctionNumber()) + ">");
    writeSubtarget();
    Out.writeInteger(F.getCallingConv());
    Out.writeString(F.getAttributes().getFnAttrs().getAsString());
    writeFunctionInfo();
    writeFrame();

    uint64_t Properties = 0;
    for (auto [Bit, Value] : enumerate(ExchangedProperties))
      Properties |= uint64_t(MF.getProperties().hasProperty(Value)) << Bit;
    Out.writeInteger(Properties);
    writeList(seq(Tables.MRI.getNumVirtRegs()), [&](unsigned Index) { writeVReg(Register::index2VirtReg(Index)); });

    Tables.Blocks.clear();
    Tables.Instrs.clear();
    BlockIndices.resize(MF.getNumBlockIDs());
    for (MachineBasicBlock &Block : MF) {
      BlockIndices[Block.getNumber()] = Tables.Blocks.size();
      Tables.Blocks.push_back(&Block);
    }
    writeList(seq(Tables.Blocks.size()), [&](size_t Index) { Out.writeInteger(Index); });
    for (MachineBasicBlock &Block : MF)
      writeBlock(Block);

    writeList(Tables.MRI.liveins(), [&](std::pair<MCRegister, Register> LiveIn) {
      writePhysReg(LiveIn.first);
      writeReg(LiveIn.second);
    });
  }
};

} // namespace amdgpu_mir
