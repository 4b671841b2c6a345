// Prints the amdgcn target description, read from the LLVM release that it is linked with.
// `make tables` runs it; `mir/build/` compiles its output into the statics of `mir::target`.
//
// It is C++ and statically linked because LLVM's C API has no instruction or register information, and libLLVM.so
// hides the target's symbols.

#include "llvm/CodeGen/MachineFunction.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/TargetInstrInfo.h"
#include "llvm/CodeGen/TargetRegisterInfo.h"
#include "llvm/CodeGen/TargetSchedule.h"
#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/Intrinsics.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/Regex.h"
#include "llvm/Target/TargetMachine.h"
#include <map>

#include "assembler.h"
#include "private.h"
#include "require.h"
#include "symbolic_names.h"

using namespace llvm;

namespace {

// An empty function compiled for one CPU. LLVM exposes a subtarget only through a function.
struct Probe {
  LLVMContext context;
  std::unique_ptr<TargetMachine> machine;
  Module module{"probe", context};
  std::unique_ptr<MachineModuleInfo> moduleInfo;
  MachineFunction *function;

  Probe(StringRef cpu, StringRef features = "") {
    Triple triple("amdgcn--");
    std::string error;
    machine.reset(TargetRegistry::lookupTarget(triple, error)->createTargetMachine(triple, cpu, features, {}, {}));
    module.setDataLayout(machine->createDataLayout());
    moduleInfo = std::make_unique<MachineModuleInfo>(machine.get());
    auto *type = FunctionType::get(Type::getVoidTy(context), false);
    function = &moduleInfo->getOrCreateMachineFunction(*Function::Create(type, Function::ExternalLinkage, "f", module));
  }
  const TargetSubtargetInfo &getSubtarget() const { return function->getSubtarget(); }
  const TargetInstrInfo &getInstrInfo() const { return *getSubtarget().getInstrInfo(); }
  const TargetRegisterInfo &getRegisterInfo() const { return *getSubtarget().getRegisterInfo(); }
  bool zeroesHighHalf(unsigned opcode) const {
    return reinterpret_cast<const GCNSubtarget &>(getSubtarget()).zeroesHigh16BitsOfDest(opcode);
  }
  // Returns an instruction whose explicit operands are all 0, in a block of its own.
  MachineInstr &createInstr(const MCInstrDesc &desc) const {
    MachineBasicBlock *block = function->CreateMachineBasicBlock();
    block->push_back(function->CreateMachineInstr(desc, {}));
    for (unsigned index = 0; index < desc.getNumOperands(); index++)
      block->front().addOperand(MachineOperand::CreateImm(0));
    return block->front();
  }
  bool isNeverCoissued(const MCInstrDesc &desc) const {
    return reinterpret_cast<const SIInstrInfo &>(getInstrInfo()).isNeverCoissue(createInstr(desc));
  }

  // Formats the latency and the issue cycles of `desc` in the CPU's scheduling model.
  std::string formatTiming(const MCInstrDesc &desc) const {
    TargetSchedModel model;
    model.init(&getSubtarget());
    if (!model.hasInstrSchedModel())
      return "-";
    // The model inspects the operands of a copy.
    if (desc.Opcode == TargetOpcode::COPY)
      return "1/1";
    const MCSchedClassDesc *schedClass = model.resolveSchedClass(&createInstr(desc));
    if (!schedClass->isValid())
      return "1/1";
    unsigned cycles = schedClass->NumWriteProcResEntries ? model.getWriteProcResBegin(schedClass)->ReleaseAtCycle : 0;
    return std::to_string(MCSchedModel::computeInstrLatency(getSubtarget(), *schedClass)) + "/" + std::to_string(cycles);
  }
};

// Interns rows of one kind, and prints each row on its first occurrence.
struct RowInterner {
  const char *keyword;
  std::map<std::string, unsigned> numbers;

  unsigned internRow(const std::string &row) {
    auto [entry, isNew] = numbers.emplace(row, numbers.size());
    if (isNew)
      outs() << keyword << row << '\n';
    return entry->second;
  }
};

// Formats the sorted `set` as runs of `first+count*step`.
std::string formatRuns(const std::vector<unsigned> &set) {
  std::string text;
  for (size_t start = 0, end; start < set.size(); start = end) {
    unsigned step = start + 1 < set.size() ? set[start + 1] - set[start] : 1;
    for (end = start + 1; end < set.size() && set[end] - set[end - 1] == step;)
      end++;
    text += (" " + Twine(set[start]) + "+" + Twine(end - start) + "*" + Twine(step)).str();
  }
  return text;
}

template <class Predicate> std::string formatRunsWhere(unsigned count, Predicate isMember) {
  std::vector<unsigned> set;
  for (unsigned i = 0; i < count; i++)
    if (isMember(i))
      set.push_back(i);
  return formatRuns(set);
}

class Generator {
  Probe gfx8{"gfx803"}, gfx9{"gfx900"}, gfx942{"gfx942"};
  // One CPU for each scheduling model.
  std::vector<std::unique_ptr<Probe>> modelProbes;
  const TargetInstrInfo &instrs = gfx9.getInstrInfo();
  const TargetRegisterInfo &regs = gfx9.getRegisterInfo();
  StringMap<unsigned> opcodes, registers;
  std::map<unsigned, StringRef> operandNames, operandKinds;
  AssemblerPredicates predicates;
  // For each encoding family: the MC opcode of each opcode, or -1.
  std::vector<std::vector<int>> encodings;
  RowInterner predicateRows{"predicate"}, requirementRows{"requirement"}, availabilityRows{"availability"};
  std::map<unsigned, unsigned> predicateNumbers;
  // The registers that are reserved on every CPU.
  BitVector alwaysReserved{regs.getNumRegs(), true};

  const MCInstrDesc &getDesc(StringRef opcode) {
    checkMatch(opcodes.contains(opcode), "no opcode " + opcode);
    return instrs.get(opcodes.lookup(opcode));
  }

  StringRef getClassName(const TargetRegisterClass *regClass) {
    return regClass ? regs.getRegClassName(regClass) : "-";
  }

  static int findOperandNameId(unsigned opcode, unsigned index) {
    for (unsigned id = 0; id < OperandNameCount; id++)
      if (AMDGPU::getNamedOperandIdx(opcode, AMDGPU::OpName(id)) == int(index))
        return id;
    return -1;
  }

  // LLVM exposes operand names and kinds only as numbers. Derives their names from opcodes with known operands.
  void resolveSymbolicNames() {
    for (StringRef witness : OperandNameWitnesses) {
      SmallVector<StringRef> tokens;
      witness.split(tokens, ' ');
      const MCInstrDesc &desc = getDesc(tokens[0]);
      bool isMatch = desc.getNumOperands() + 1 == tokens.size();
      for (unsigned i = 0; isMatch && i < desc.getNumOperands(); i++) {
        int id = findOperandNameId(desc.Opcode, i);
        isMatch = id >= 0 && operandNames.emplace(id, tokens[i + 1]).first->second == tokens[i + 1];
      }
      checkMatch(isMatch, "the operands of " + witness);
    }
    for (auto [kind, opcode, index] : OperandKindWitnesses)
      checkMatch(operandKinds.emplace(getDesc(opcode).operands()[index].OperandType, kind).second, kind);
    for (auto [name, bit, opcode] : TargetFlags)
      checkMatch((getDesc(opcode).TSFlags >> bit & 1) && !(getDesc("COPY").TSFlags >> bit & 1), name);
  }

  std::string formatFeatures(const FeatureBitset &set) {
    std::string text;
    for (const auto &feature : gfx9.getSubtarget().getAllProcessorFeatures())
      if (set[feature.Value])
        text += " " + getKey(feature).str();
    return text;
  }

  // Formats the operand classes that depend on the HwMode, that is, on the wave size and register alignment.
  std::string formatModeClasses(const Probe &probe) {
    int slots = 0;
    for (unsigned opcode = 0; opcode < instrs.getNumOpcodes(); opcode++)
      for (const MCOperandInfo &operand : instrs.get(opcode).operands())
        if (operand.isLookupRegClassByHwMode())
          slots = std::max(slots, operand.RegClass + 1);
    std::string row;
    for (int16_t slot = 0; slot < slots; slot++) {
      int id = probe.getInstrInfo().getOpRegClassID({slot, 1 << MCOI::LookupRegClassByHwMode, 0, 0});
      row += " " + getClassName(id < 0 ? nullptr : regs.getRegClass(id)).str();
    }
    return row;
  }

  unsigned internEncoding(const Probe &probe) {
    std::vector<int> realOpcodes;
    for (unsigned opcode = 0; opcode < instrs.getNumOpcodes(); opcode++)
      realOpcodes.push_back(reinterpret_cast<const SIInstrInfo &>(probe.getInstrInfo()).pseudoToMCOpcode(opcode));
    if (!is_contained(encodings, realOpcodes))
      encodings.push_back(realOpcodes);
    return find(encodings, realOpcodes) - encodings.begin();
  }

  unsigned internSchedulingModel(StringRef cpu) {
    auto probe = std::make_unique<Probe>(cpu);
    for (auto [number, other] : enumerate(modelProbes))
      if (&other->getSubtarget().getSchedModel() == &probe->getSubtarget().getSchedModel())
        return number;
    modelProbes.push_back(std::move(probe));
    return modelProbes.size() - 1;
  }

  // TableGen instantiates VALU forms for which no family has a real instruction. pseudoToMCOpcode maps them to
  // themselves, as it does the pseudos that a later pass expands.
  bool isUnencodableForm(unsigned opcode, int realOpcode) {
    StringRef name = instrs.getName(opcode);
    auto hasSuffix = [&](StringRef suffix) { return name.ends_with(suffix); };
    return realOpcode == int(opcode) && instrs.get(opcode).isPseudo() && !name.contains("PSEUDO") &&
           any_of(ArrayRef<StringRef>{"_e32", "_e64", "_dpp", "_sdwa"}, hasSuffix);
  }

  unsigned writeAvailability(unsigned opcode) {
    std::string row;
    for (const std::vector<int> &realOpcodes : encodings) {
      if (realOpcodes[opcode] < 0 || isUnencodableForm(opcode, realOpcodes[opcode])) {
        row += " -";
        continue;
      }
      std::string requirement;
      for (unsigned predicate : predicates.getRequiredPredicates(realOpcodes[opcode])) {
        if (!predicateNumbers.count(predicate))
          predicateNumbers[predicate] = predicateRows.internRow(predicates.formatFormula(predicate));
        requirement += " " + std::to_string(predicateNumbers[predicate]);
      }
      row += " " + std::to_string(requirementRows.internRow(requirement));
    }
    return availabilityRows.internRow(row);
  }

  void writeCpus() {
    outs() << "# feature NAME IMPLIED...\n";
    for (const auto &feature : gfx9.getSubtarget().getAllProcessorFeatures())
      outs() << "feature " << getKey(feature) << formatFeatures(feature.Implies.getAsBitset()) << '\n';
    outs() << "# mode CLASS-OF-EACH-SLOT...\n# cpu NAME ENCODING SCHEDULING-MODEL FEATURES...\n"
              "# wave LANES MODE SGPRS VGPRS AGPRS VGPR-FILE VGPR-GRANULE MAX-WAVES (two after each cpu)\n";
    RowInterner modes{"mode"};
    for (const auto &cpu : gfx9.getSubtarget().getAllProcessorDescriptions()) {
      Probe defaultProbe(getKey(cpu));
      outs() << "cpu " << getKey(cpu) << ' ' << internEncoding(defaultProbe) << ' '
             << internSchedulingModel(getKey(cpu)) << formatFeatures(cpu.Implies.getAsBitset()) << '\n';
      for (unsigned lanes : {32, 64}) {
        Probe probe(getKey(cpu), "+wavefrontsize" + std::to_string(lanes));
        unsigned mode = modes.internRow(formatModeClasses(probe));
        BitVector reserved = probe.getRegisterInfo().getReservedRegs(*probe.function);
        alwaysReserved &= reserved;
        outs() << "wave " << lanes << ' ' << mode;
        for (std::string file : {"SGPR", "VGPR", "AGPR"}) {
          unsigned budget = 0;
          for (unsigned number = 0; unsigned reg = registers.lookup(file + std::to_string(number)); number++)
            if (!reserved[reg])
              budget = number + 1;
          outs() << ' ' << budget;
        }
        SubtargetArgument info = toArgument(probe.getSubtarget());
        outs() << ' ' << AMDGPU::IsaInfo::getTotalNumVGPRs(info) << ' '
               << AMDGPU::IsaInfo::getVGPRAllocGranule(info, 0, {}) << ' ' << AMDGPU::IsaInfo::getMaxWavesPerEU(info)
               << '\n';
      }
    }
    outs() << "# subarch NAME DEFAULT-CPU CPUS...\n";
    for (const auto &row : listSubArchitectures())
      outs() << "subarch " << join(row, " ") << '\n';
  }

  void writeClasses() {
    outs() << "# subreg NAME OFFSET BITS\n";
    for (unsigned index = 1; index < regs.getNumSubRegIndices(); index++)
      outs() << "subreg " << regs.getSubRegIndexName(index) << ' ' << regs.getSubRegIdxOffset(index) << ' '
             << regs.getSubRegIdxSize(index) << '\n';
    outs() << "# class NAME BITS ALLOCATABLE FILES | MEMBERS | SUBCLASSES; then, by sub-register index:\n"
              "# part CLASS-OF-THE-PART IN-EVERY-MEMBER INDICES...\n";
    for (unsigned classId : seq(regs.getNumRegClasses())) {
      const TargetRegisterClass *regClass = regs.getRegClass(classId);
      outs() << "class " << getClassName(regClass) << ' ' << regs.getRegSizeInBits(*regClass) << ' '
             << regClass->isAllocatable() << ' ';
      for (auto [letter, bit] : ClassFiles)
        outs() << (regClass->TSFlags >> bit & 1 ? letter : '-');
      outs() << " |" << formatRunsWhere(regs.getNumRegs(), [&](unsigned reg) { return regClass->contains(reg); })
             << " |"
             << formatRunsWhere(regs.getNumRegClasses(),
                                [&](unsigned id) { return regClass->hasSubClassEq(regs.getRegClass(id)); })
             << '\n';
      std::map<std::pair<unsigned, bool>, std::vector<unsigned>> parts;
      for (unsigned index = 1; index < regs.getNumSubRegIndices(); index++)
        if (const auto *part = regs.getSubRegisterClass(regClass, index))
          parts[{part->getID(), regs.getSubClassWithSubReg(regClass, index) == regClass}].push_back(index);
      for (auto &[part, indices] : parts)
        outs() << "part " << part.first << ' ' << part.second << formatRuns(indices) << '\n';
    }
  }

  void writeRegisters() {
    outs() << "# reg NAME BASE-CLASS RESERVED CONSTANT FIRST-UNIT UNITS; a tuple's NAME is FIRST:LENGTH\n"
              "# UNITS is 0 for the assembler's SGPR tuples that extend into VCC, which MIR does not use\n";
    Regex tuple("^([A-Z]+[0-9]+)(_[A-Z]{4}[0-9]+)+$"), general("^[SVA]GPR[0-9]");
    for (unsigned reg = 1; reg < regs.getNumRegs(); reg++) {
      StringRef name = regs.getName(reg);
      SmallVector<unsigned> units;
      for (auto unit : regs.regunits(reg))
        units.push_back(unsigned(unit));
      outs() << "reg ";
      if (tuple.match(name))
        outs() << name.split('_').first << ':' << name.count('_') + 1;
      else
        outs() << name;
      const TargetRegisterClass *base = regs.getPhysRegBaseClass(reg);
      bool extendsIntoVcc = general.match(name) && regs.regsOverlap(reg, registers["VCC"]);
      outs() << ' ' << (base ? std::to_string(base->getID()) : "-") << ' '
             << (alwaysReserved[reg] && !general.match(name)) << ' '
             << regs.isConstantPhysReg(reg) << ' ' << units.front() << ' '
             << (extendsIntoVcc ? 0 : units.back() - units.front() + 1) << '\n';
    }
    outs() << "# regmask NAME PRESERVED-REGISTERS...\n";
    for (auto [number, name] : enumerate(regs.getRegMaskNames())) {
      const uint32_t *mask = regs.getRegMasks()[number];
      outs() << "regmask " << name
             << formatRunsWhere(regs.getNumRegs(), [&](unsigned reg) { return mask[reg / 32] >> reg % 32 & 1; })
             << '\n';
    }
  }

  std::string formatOperands(const MCInstrDesc &desc) {
    std::string row;
    raw_string_ostream out(row);
    for (auto [index, operand] : enumerate(desc.operands())) {
      auto name = operandNames.find(findOperandNameId(desc.Opcode, index));
      out << ' ' << (name == operandNames.end() ? "-" : name->second) << ':';
      if (operand.isGenericType()) {
        out << "type" << operand.getGenericTypeIndex();
      } else {
        auto [kind, isUnknown] = operandKinds.emplace(operand.OperandType, "?");
        checkMatch(!isUnknown, "the kind of operand " + Twine(index) + " of " + instrs.getName(desc.Opcode));
        out << kind->second;
      }
      out << ':' << (operand.isLookupRegClassByHwMode() ? "m" : "");
      if (operand.RegClass >= 0)
        out << operand.RegClass;
      if (int def = desc.getOperandConstraint(index, MCOI::TIED_TO); def >= 0)
        out << ":tied" << def;
      if (desc.getOperandConstraint(index, MCOI::EARLY_CLOBBER) >= 0)
        out << ":early";
    }
    return row;
  }

  bool hasFlag(const MCInstrDesc &desc, StringRef name, unsigned bit) {
    for (auto [flag, value, pattern] : FlagCorrections)
      if (name == flag && desc.isPseudo() && Regex(pattern).match(instrs.getName(desc.Opcode)))
        return value;
    return desc.getFlags() >> bit & 1;
  }

  std::string formatTraits(const MCInstrDesc &desc) {
    std::string row;
    raw_string_ostream out(row);
    for (auto [name, bit] : GeneralFlags)
      if (hasFlag(desc, name, bit))
        out << ' ' << name;
    for (auto [name, bit, witness] : TargetFlags)
      if (desc.TSFlags >> bit & 1)
        out << ' ' << name;
    out << (AMDGPU::isTrue16Inst(desc.Opcode) ? " True16" : "") << (AMDGPU::isMAC(desc.Opcode) ? " Mac" : "")
        << (gfx8.zeroesHighHalf(desc.Opcode) ? " ZeroesHighHalfOnGfx8" : "")
        << (gfx9.zeroesHighHalf(desc.Opcode) ? " ZeroesHighHalfOnGfx9" : "")
        << (gfx942.isNeverCoissued(desc) ? " NeverCoissued" : "") << " |";
    for (MCPhysReg reg : desc.implicit_defs())
      out << ' ' << regs.getName(reg);
    out << " |";
    for (MCPhysReg reg : desc.implicit_uses())
      out << ' ' << regs.getName(reg);
    return row;
  }

  void writeOpcodes() {
    outs() << "# operands NAME:KIND:CLASS...; CLASS is a class number, or mN for slot N of the mode\n"
              "# traits FLAGS... | IMPLICIT-DEFS... | IMPLICIT-USES...\n"
              "# predicate TERMS...; it holds if any term does. A term lists features that are on (+) and off (-)\n"
              "# requirement PREDICATES...\n"
              "# availability REQUIREMENT-IN-EACH-ENCODING...; - where there is no encoding\n"
              "# timing LATENCY/ISSUE-CYCLES...; one for each scheduling model, or - if it describes no instruction\n"
              "# op NAME DEFS BYTES OPERANDS TRAITS AVAILABILITY TIMING RELATION=OPCODE...\n";
    RowInterner operandLists{"operands"}, traitSets{"traits"}, timings{"timing"};
    for (unsigned opcode = 0; opcode < instrs.getNumOpcodes(); opcode++) {
      const MCInstrDesc &desc = instrs.get(opcode);
      unsigned operands = operandLists.internRow(formatOperands(desc));
      unsigned traits = traitSets.internRow(formatTraits(desc));
      unsigned availability = writeAvailability(opcode);
      std::string timingRow;
      for (const auto &probe : modelProbes)
        timingRow += " " + probe->formatTiming(desc);
      unsigned timing = timings.internRow(timingRow);
      outs() << "op " << instrs.getName(opcode) << ' ' << desc.getNumDefs() << ' ' << desc.getSize() << ' ' << operands
             << ' ' << traits << ' ' << availability << ' ' << timing;
      for (auto [name, relation] : Relations)
        if (int other = relation(opcode); other >= 0 && unsigned(other) < instrs.getNumOpcodes())
          outs() << ' ' << name << '=' << instrs.getName(other);
      outs() << '\n';
    }
    outs() << "# independent OPCODES...; the opcodes that every LLVM target has\nindependent"
           << formatRunsWhere(instrs.getNumOpcodes(), [](unsigned opcode) { return !isTargetSpecificOpcode(opcode); })
           << '\n';
  }

  void writeNames() {
    for (auto [value, name] : instrs.getSerializableDirectMachineOperandTargetFlags())
      outs() << "operandflag " << name << '\n';
    for (auto [value, name] : instrs.getSerializableMachineMemOperandTargetFlags())
      outs() << "memoryflag " << name << '\n';
    outs() << "# intrinsic NAME UNIFORMITY\n";
    for (unsigned id = 1; id < Intrinsic::num_intrinsics; id++)
      if (StringRef name = Intrinsic::getBaseName(id); name.starts_with("llvm.amdgcn."))
        outs() << "intrinsic " << name << ' '
               << (AMDGPU::isIntrinsicSourceOfDivergence(id) ? "Divergent"
                   : AMDGPU::isIntrinsicAlwaysUniform(id)    ? "Uniform"
                                                             : "AsOperands")
               << '\n';
  }

public:
  explicit Generator(StringRef assemblerLibrary) : predicates(*gfx9.machine, assemblerLibrary) {}

  void writeTables() {
    for (unsigned opcode = 0; opcode < instrs.getNumOpcodes(); opcode++)
      opcodes[instrs.getName(opcode)] = opcode;
    for (unsigned reg = 1; reg < regs.getNumRegs(); reg++)
      registers[regs.getName(reg)] = reg;
    resolveSymbolicNames();
    outs() << "# Written by `make tables`; do not edit. Rows of one kind are numbered in order, registers and\n"
              "# sub-register indices from 1 and all else from 0. A set is a list of runs, FIRST+COUNT*STEP.\n"
              "llvm " LLVM_VERSION_STRING "\n";
    writeCpus();
    writeClasses();
    writeRegisters();
    writeOpcodes();
    writeNames();
  }
};

} // namespace

int main(int argc, char **argv) {
  if (argc != 2) {
    errs() << "usage: generate-tables PATH/libLLVMAMDGPUAsmParser.a\n";
    return 2;
  }
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTarget();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUAsmParser();
  Generator(argv[1]).writeTables();
  return HasMismatch;
}
