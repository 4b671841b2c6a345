// Prints the passes and options that libLLVM registers, including the options that no help output lists.

#include "llvm/CodeGen/CommandFlags.h"
#include "llvm/IR/PassInstrumentation.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Pass.h"
#include "llvm/PassInfo.h"
#include "llvm/PassRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Target/TargetMachine.h"
#include <dlfcn.h>
#include <iostream>

using namespace llvm;

struct LegacyPassPrinter : PassRegistrationListener {
  void passEnumerate(const PassInfo *info) override { outs() << "pass " << info->getPassArgument() << "\n"; }
};

int main(int argc, char **argv) {
  // The arguments are the symbols of the functions that register targets. The headers may list other targets.
  for (const char *symbol : ArrayRef(argv + 1, argv + argc))
    reinterpret_cast<void (*)()>(dlsym(RTLD_DEFAULT, symbol))();
  codegen::RegisterCodeGenFlags flags;
  for (const auto &[name, option] : cl::getRegisteredOptions())
    outs() << "llc " << name << "\n";

  // Standard input lists the symbols of the functions that register legacy passes.
  PassRegistry &registry = *PassRegistry::getPassRegistry();
  for (std::string symbol; std::cin >> symbol;)
    reinterpret_cast<void (*)(PassRegistry &)>(dlsym(RTLD_DEFAULT, symbol.c_str()))(registry);
  LegacyPassPrinter printer;
  registry.enumerateWith(&printer);

  for (const Target &target : TargetRegistry::targets()) {
    Triple triple;
    triple.setArch(Triple::getArchTypeForLLVMName(target.getName()));
    if (triple.getArch() == Triple::UnknownArch)
      continue;
    std::unique_ptr<TargetMachine> machine(target.createTargetMachine(triple, "", "", {}, std::nullopt));
    PassInstrumentationCallbacks callbacks;
    PassBuilder builder(machine.get(), {}, std::nullopt, &callbacks);
    // The first lookup fills the private map of the new pass manager's names.
    callbacks.getPassNameForClassName("VerifierPass");
    for (const auto &[className, name] : callbacks.ClassToPassName)
      outs() << "pass " << name << "\n";
  }
}
