// The assembler's subtarget predicates, which are the only record of whether a processor has an instruction.
//
// LLVM exposes only the predicates that hold for a feature set. Which ones an opcode requires is read from the static
// tables in the assembler's library, and each predicate's formula is recovered by evaluating it.

#pragma once

#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCParser/MCAsmParser.h"
#include "llvm/MC/MCParser/MCTargetAsmParser.h"
#include "llvm/MC/MCStreamer.h"
#include "llvm/Object/Archive.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/SourceMgr.h"
#include <random>
#include <set>

#include "release.h"
#include "require.h"

namespace llvm {

// An entry of the assembler's `MatchTableN`.
struct MatchEntry {
  uint16_t mnemonic;
  OpcodeNumber opcode;
  uint16_t converter, predicateSet, operandClasses[26];
};

class AssemblerPredicates {
  const TargetMachine &machine;
  const MCSubtargetInfo &baseInfo = dereference(machine.getMCSubtargetInfo());
  // For each MC opcode: the predicate set of each match table entry.
  std::map<unsigned, std::set<std::vector<unsigned>>> alternatives;
  // For each predicate: the features that its value depends on.
  std::map<unsigned, std::set<unsigned>> supports;
  // The feature sets of all processors, and random ones.
  std::vector<FeatureBitset> samples;

  FeatureBitset evaluatePredicates(const FeatureBitset &features) const {
    MCSubtargetInfo info = baseInfo;
    // The assembler treats an empty set as gfx6, so set the last bit, which is not a feature.
    info.setFeatureBits(FeatureBitset(features).set(features.size() - 1));
    SourceMgr sources;
    sources.AddNewSourceBuffer(MemoryBuffer::getMemBuffer(""), {});
    MCContext context(machine.getTargetTriple(), machine.getMCAsmInfo(), machine.getMCRegisterInfo(), toArgument(info));
    std::unique_ptr<MCStreamer> streamer(createNullStreamer(context));
    std::unique_ptr<MCAsmParser> parser(
        createMCAsmParser(sources, context, *streamer, dereference(machine.getMCAsmInfo())));
    std::unique_ptr<MCTargetAsmParser> assembler(createAssembler(machine, info, *parser));
    return assembler->getAvailableFeatures();
  }

  template <class Element> static std::vector<Element> copyArray(StringRef bytes, StringRef name) {
    requireMatch(!bytes.empty() && bytes.size() % sizeof(Element) == 0, "the layout of " + name);
    std::vector<Element> elements(bytes.size() / sizeof(Element));
    memcpy(static_cast<void *>(elements.data()), bytes.data(), bytes.size());
    return elements;
  }

  void readMatchTables(StringRef libraryPath) {
    ExitOnError check(libraryPath.str() + ": ");
    auto buffer = check(errorOrToExpected(MemoryBuffer::getFile(libraryPath)));
    auto library = check(object::Archive::create(*buffer));
    std::vector<MatchEntry> entries;
    std::vector<FeatureBitset> predicateSets;
    Error error = Error::success();
    for (const auto &member : library->children(error)) {
      auto binary = check(member.getAsBinary());
      for (object::ELFSymbolRef symbol : cast<object::ELFObjectFileBase>(*binary).symbols()) {
        StringRef name = check(symbol.getName());
        auto getBytes = [&] {
          return check(check(symbol.getSection())->getContents()).substr(check(symbol.getValue()), symbol.getSize());
        };
        if (name.starts_with("_ZL11MatchTable"))
          append_range(entries, copyArray<MatchEntry>(getBytes(), name));
        else if (name == "_ZL14FeatureBitsets")
          predicateSets = copyArray<FeatureBitset>(getBytes(), name);
      }
    }
    check(std::move(error));
    requireMatch(!entries.empty(), "no match tables in " + libraryPath);
    for (const MatchEntry &entry : entries) {
      requireMatch(entry.predicateSet < predicateSets.size() &&
                       entry.opcode < machine.getMCInstrInfo()->getNumOpcodes(),
                   "the fields of MatchEntry");
      std::vector<unsigned> predicates;
      for (unsigned bit = 0; bit < FeatureBitset().size(); bit++)
        if (predicateSets[entry.predicateSet][bit])
          predicates.push_back(bit);
      alternatives[entry.opcode].insert(predicates);
    }
  }

  void findSupports() {
    for (const auto &cpu : baseInfo.getAllProcessorDescriptions()) {
      MCSubtargetInfo copy = baseInfo;
      copy.setDefaultFeatures(getKey(cpu), getKey(cpu), "");
      samples.push_back(copy.getFeatureBits());
    }
    std::mt19937 random;
    for (unsigned count = 0; count < 200; count++) {
      samples.emplace_back();
      for (const auto &feature : baseInfo.getAllProcessorFeatures())
        if (random() % 2)
          samples.back().set(feature.Value);
    }
    for (const FeatureBitset &sample : samples) {
      FeatureBitset base = evaluatePredicates(sample);
      for (const auto &feature : baseInfo.getAllProcessorFeatures()) {
        FeatureBitset changed = base ^ evaluatePredicates(FeatureBitset(sample).flip(feature.Value));
        for (unsigned bit = 0; bit < changed.size(); bit++)
          if (changed[bit])
            supports[bit].insert(feature.Value);
      }
    }
  }

public:
  AssemblerPredicates(const TargetMachine &machine, StringRef libraryPath) : machine(machine) {
    readMatchTables(libraryPath);
    findSupports();
  }

  // Returns the predicates that all match table entries of `opcode` require. An opcode that names VCC has one entry
  // per wave size.
  std::vector<unsigned> getRequiredPredicates(unsigned opcode) const {
    auto found = alternatives.find(opcode);
    if (found == alternatives.end())
      return {};
    std::vector<unsigned> common = *found->second.begin();
    for (const auto &alternative : found->second)
      erase_if(common, [&](unsigned predicate) { return !is_contained(alternative, predicate); });
    return common;
  }

  // Formats the prime implicants of `predicate`, each as ` +FEATURE,-FEATURE...`.
  std::string formatFormula(unsigned predicate) {
    std::vector<unsigned> support(supports[predicate].begin(), supports[predicate].end());
    requireMatch(!support.empty() && support.size() <= 10, "the size of assembler predicate " + Twine(predicate));
    unsigned rowCount = 1 << support.size();
    std::vector<bool> truthTable;
    for (unsigned row = 0; row < rowCount; row++) {
      FeatureBitset features;
      for (auto [index, feature] : enumerate(support))
        if (row >> index & 1)
          features.set(feature);
      truthTable.push_back(evaluatePredicates(features)[predicate]);
    }
    for (const FeatureBitset &sample : samples) {
      unsigned row = 0;
      for (auto [index, feature] : enumerate(support))
        row |= sample[feature] << index;
      requireMatch(truthTable[row] == evaluatePredicates(sample)[predicate],
                   "the formula of assembler predicate " + Twine(predicate));
    }

    auto isImplicant = [&](unsigned mask, unsigned values) {
      return all_of(seq(rowCount), [&](unsigned row) { return (row ^ values) & mask || truthTable[row]; });
    };
    std::string text;
    for (unsigned mask = 1; mask < rowCount; mask++)
      for (unsigned values = 0; values <= mask; values++) {
        auto isRedundant = [&](unsigned index) { return mask >> index & 1 && isImplicant(mask ^ 1 << index, values); };
        if (values & ~mask || !isImplicant(mask, values) || any_of(seq(unsigned(support.size())), isRedundant))
          continue;
        char separator = ' ';
        for (const auto &feature : baseInfo.getAllProcessorFeatures())
          if (unsigned index = find(support, feature.Value) - support.begin(); mask >> index & 1)
            text += std::string{std::exchange(separator, ','), values >> index & 1 ? '+' : '-'} + getKey(feature).str();
      }
    return text;
  }
};

} // namespace llvm
