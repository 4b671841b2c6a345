// Runs one of LLVM's passes from inside a hook, outside the schedule of the pass manager.

#pragma once

#include "channel.h"
#include "llvm/IR/Function.h"
#include "llvm/IR/LegacyPassManagers.h"
#include "llvm/PassInfo.h"
#include "llvm/PassRegistry.h"

namespace amdgpu_mir {

/// Owns a pass and the analyses that were computed for it.
class OnDemandPassRunner {
  PMDataManager &Manager;
  Function &F;
  SmallVector<std::unique_ptr<Pass>> Passes;

  /// Runs a new instance of the pass Info, after the analyses that it requires and that are not available.
  Pass *runPass(const PassInfo &Info) {
    Pass *P = Info.getNormalCtor() ? Info.createPass() : nullptr;
    if (!P || (P->getPassKind() != PT_Function && !P->getAsImmutablePass()))
      reportError("'" + Info.getPassArgument() + "' is not a pass that can run on one function");
    P->setResolver(new AnalysisResolver(Manager));
    AnalysisUsage Usage;
    P->getAnalysisUsage(Usage);
    for (AnalysisID ID : Usage.getRequiredSet()) {
      Pass *Analysis = Manager.findAnalysisPass(ID, /*SearchParent=*/true);
      P->getResolver()->addAnalysisImplsPair(ID, Analysis ? Analysis : runPass(*Pass::lookupPassInfo(ID)));
    }
    P->doInitialization(*F.getParent());
    if (ImmutablePass *Immutable = P->getAsImmutablePass())
      Immutable->initializePass();
    else
      static_cast<FunctionPass *>(P)->runOnFunction(F);
    Manager.recordAvailableAnalysis(P);
    return Passes.emplace_back(P).get();
  }

public:
  /// Hook is the running pass. It may already have changed F, so the analyses that it does not preserve are dropped.
  OnDemandPassRunner(Pass &Hook, Function &F) : Manager(Hook.getResolver()->getPMDataManager()), F(F) {
    Manager.removeNotPreservedAnalysis(&Hook);
  }

  ~OnDemandPassRunner() {
    for (; !Passes.empty(); Passes.pop_back())
      Manager.getAvailableAnalysis()->erase(Passes.back()->getPassID());
  }

  void runPass(StringRef Name) {
    const PassInfo *Info = PassRegistry::getPassRegistry()->getPassInfo(Name);
    if (!Info)
      reportError("LLVM has no pass '" + Name + "'");
    runPass(*Info);
  }
};

} // namespace amdgpu_mir
