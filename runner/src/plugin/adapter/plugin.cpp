// The plugin for llc, clang and lld. It reports events of the code generator to the runner and executes the runner's
// commands; the runner makes every decision. ../protocol.rs describes the messages.

#include "encoder.h"
#include "llvm_pass.h"
#include "runner_process.h"
#include "updater.h"
#include "llvm-c/Core.h"
#include "llvm/CodeGen/MIRPrinter.h"
#include "llvm/CodeGen/MachineFunctionPass.h"
#include "llvm/CodeGen/MachineModuleInfo.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"

namespace amdgpu_mir {
namespace {

enum class Event { Start, Pipeline, Hook, Occupancy, Finish, Reply };
enum class Command { Resume, AddHook, Update, SendFunction, RunPass, PrintFunction, PrintModule, ReportOccupancy };

cl::opt<int> InheritedSocket("amdgpu-mir-socket", cl::init(-1), cl::Hidden,
                             cl::desc("The descriptor of a socket that is connected to the runner"));

/// llc and lld only warn if they cannot load a plugin, but reject an option that no plugin defines. lld gets the value
/// false, because it generates no code unless it has bitcode.
cl::opt<bool> IsRequired("amdgpu-mir-required", cl::desc("Fail unless the passes of the amdgpu-mir plugin run"));

struct RequirementCheck {
  bool HasPipeline = false;
  ~RequirementCheck() {
    if (IsRequired && !HasPipeline) {
      fputs("error: amdgpu-mir plugin: no pass ran, because llc exited early or "
            "did not build its default pipeline for amdgcn\n",
            stderr);
      _exit(1);
    }
  }
} Requirement;

/// Passes the "Occupancy" remark of the assembly printer to Callback, while there is one.
struct OccupancyListener : DiagnosticHandler {
  static constexpr StringLiteral RemarkPass = "kernel-resource-usage";
  std::unique_ptr<DiagnosticHandler> Next;
  std::function<void(StringRef)> Callback;

  bool handleDiagnostics(const DiagnosticInfo &Diagnostic) override {
    const auto *Remark = dyn_cast<DiagnosticInfoOptimizationBase>(&Diagnostic);
    if (!Remark || Remark->getPassName() != RemarkPass)
      return Next->handleDiagnostics(Diagnostic);
    if (Callback && Remark->getRemarkName() == "Occupancy")
      Callback(Remark->getArgs().back().Val);
    return !Next->isAnalysisRemarkEnabled(RemarkPass) || Next->handleDiagnostics(Diagnostic);
  }
  bool isAnalysisRemarkEnabled(StringRef Name) const override {
    return (Callback && Name == RemarkPass) || Next->isAnalysisRemarkEnabled(Name);
  }
  bool isMissedOptRemarkEnabled(StringRef Name) const override { return Next->isMissedOptRemarkEnabled(Name); }
  bool isPassedOptRemarkEnabled(StringRef Name) const override { return Next->isPassedOptRemarkEnabled(Name); }
  bool isAnyRemarkEnabled() const override { return Callback || Next->isAnyRemarkEnabled(); }
};

/// Where the runner requests a hook.
struct HookPoint {
  /// Empty for an observer after every machine pass.
  std::string PassName;
  /// The 1-based instance of the pass, or 0 for every instance.
  unsigned Instance;
  bool ReplacesPass;
};

/// The connection of one code generation pipeline. The pass manager owns it.
class Connection : public ImmutablePass {
  RunnerProcess Runner{InheritedSocket};
  TargetTables Target;
  Module *CurrentModule = nullptr;
  OccupancyListener *Listener = nullptr;

  template <typename F> void sendEvent(Event Kind, F WriteFields) {
    Runner.Messages->sendMessage([&](Writer &Out) {
      Out.writeInteger(unsigned(Kind));
      WriteFields(Out);
    });
  }

  template <typename... Arguments> void sendPrintedMIR(const Arguments &...Subject) {
    std::string Text;
    raw_string_ostream Stream(Text);
    printMIR(Stream, Subject...);
    sendEvent(Event::Reply, [&](Writer &Out) { Out.writeString(Text); });
  }

  void listenForOccupancy() {
    if (!Listener) {
      LLVMContext &Context = CurrentModule->getContext();
      Listener = new OccupancyListener;
      Listener->Next = Context.getDiagnosticHandler();
      Listener->HasErrors = Listener->Next->HasErrors;
      Context.setDiagnosticHandler(std::unique_ptr<DiagnosticHandler>(Listener));
    }
    Listener->Callback = [this](StringRef Value) {
      sendEvent(Event::Occupancy, [&](Writer &Out) { Out.writeString(Value); });
    };
  }

  /// Executes commands until Resume. Hook and Tables are null unless a hook is running.
  void executeCommands(Pass *Hook = nullptr, FunctionTables *Tables = nullptr) {
    while (true) {
      Reader In = Runner.Messages->receiveMessage();
      switch (Command(In.readInteger())) {
      case Command::Resume:
        return;
      case Command::AddHook:
        Points.push_back({In.readString().str(), unsigned(In.readInteger()), bool(In.readInteger())});
        break;
      case Command::Update:
        Updater(*Tables, In).applyUpdate();
        break;
      case Command::SendFunction:
        sendEvent(Event::Reply, [&](Writer &Out) { Encoder(*Tables, Out).writeFunction(); });
        break;
      case Command::RunPass:
        OnDemandPassRunner(*Hook, Tables->MF.getFunction()).runPass(In.readString());
        break;
      case Command::PrintFunction:
        sendPrintedMIR(Hook->getAnalysis<MachineModuleInfoWrapperPass>().getMMI(), Tables->MF);
        break;
      case Command::PrintModule:
        sendPrintedMIR(*CurrentModule);
        break;
      case Command::ReportOccupancy:
        listenForOccupancy();
        break;
      }
    }
  }

public:
  static inline char ID;
  std::vector<HookPoint> Points;
  /// The passes that the target has added so far, including the replaced ones.
  std::vector<StringRef> PassNames;
  std::unique_ptr<PassManagerBase> Interceptor;

  explicit Connection(const TargetMachine &TM) : ImmutablePass(ID) {
    sendEvent(Event::Start, [&](Writer &Out) { Out.writeInteger(unsigned(TM.getOptLevel())); });
    executeCommands();
  }

  StringRef getPassName() const override { return "AMDGPU MIR runner connection"; }

  bool doInitialization(Module &M) override {
    CurrentModule = &M;
    sendEvent(Event::Pipeline, [&](Writer &Out) { Out.writeString(join(PassNames, " ")); });
    executeCommands();
    return false;
  }

  bool doFinalization(Module &) override {
    if (Listener)
      Listener->Callback = nullptr;
    sendEvent(Event::Finish, [](Writer &) {});
    executeCommands();
    return false;
  }

  void runHook(Pass &Hook, unsigned PointIndex, unsigned Instance, MachineFunction &MF) {
    if (Listener)
      Listener->Callback = nullptr;
    FunctionTables Tables(MF, Target);
    sendEvent(Event::Hook, [&](Writer &Out) {
      Out.writeInteger(PointIndex);
      Out.writeInteger(Instance);
      Encoder(Tables, Out).writeFunction();
    });
    executeCommands(&Hook, &Tables);
  }
};

class HookPass : public MachineFunctionPass {
  Connection &Runner;
  unsigned PointIndex, Instance;

public:
  static inline char ID;

  HookPass(Connection &Runner, unsigned PointIndex, unsigned Instance)
      : MachineFunctionPass(ID), Runner(Runner), PointIndex(PointIndex), Instance(Instance) {}

  StringRef getPassName() const override { return "AMDGPU MIR runner hook"; }

  bool isObserver() const { return Runner.Points[PointIndex].PassName.empty(); }

  void getAnalysisUsage(AnalysisUsage &Usage) const override {
    // Recomputing an analysis such as the live intervals could change the code.
    if (isObserver())
      Usage.setPreservesAll();
    MachineFunctionPass::getAnalysisUsage(Usage);
  }

  bool runOnMachineFunction(MachineFunction &MF) override {
    // After GlobalISel fails, the function is selected again from the IR.
    if (MF.empty() || MF.getProperties().hasFailedISel())
      return false;
    Runner.runHook(*this, PointIndex, Instance, MF);
    return !isObserver();
  }
};

/// Receives the passes that the target adds, and forwards them with the hooks to the real pass manager.
class PassInterceptor : public PassManagerBase {
  PassManagerBase &Manager;
  Connection &Runner;
  bool HasMachineCode = false;

public:
  PassInterceptor(PassManagerBase &Manager, Connection &Runner) : Manager(Manager), Runner(Runner) {}

  void add(Pass *P) override {
    const PassInfo *Info = Pass::lookupPassInfo(P->getPassID());
    StringRef Name = Runner.PassNames.emplace_back(Info ? Info->getPassArgument() : "");
    unsigned Instance = count(Runner.PassNames, Name);
    bool IsReplaced = false, IsFunctionPass = P->getPassKind() == PT_Function;
    for (auto [Index, Point] : enumerate(Runner.Points)) {
      if (!Name.empty() && Point.PassName == Name && (!Point.Instance || Point.Instance == Instance)) {
        Manager.add(new HookPass(Runner, Index, Instance - 1));
        IsReplaced |= Point.ReplacesPass;
      }
    }
    if (IsReplaced)
      delete P;
    else
      Manager.add(P);
    HasMachineCode |= Name == "amdgpu-isel" || Name == "irtranslator";
    for (auto [Index, Point] : enumerate(Runner.Points)) {
      if (HasMachineCode && IsFunctionPass && Point.PassName.empty())
        Manager.add(new HookPass(Runner, Index, Runner.PassNames.size() - 1));
    }
  }
};

// TargetPassConfig::insertPass cannot insert before a pass, and substitutePass ignores a pass that is added by
// instance. The interceptor therefore replaces the private member TargetPassConfig::PM, which an explicit instantiation
// may name.
PassManagerBase *&getPassManager(TargetPassConfig &Config);
template <PassManagerBase *TargetPassConfig::*Member> struct PassManagerAccess {
  friend PassManagerBase *&getPassManager(TargetPassConfig &Config) { return Config.*Member; }
};
template struct PassManagerAccess<&TargetPassConfig::PM>;

/// Registers a pass that cannot be created by name, so that LLVM's debugging options can list it.
struct PassRegistration {
  PassInfo Info;
  PassRegistration(StringRef Name, const void *ID) : Info(Name, Name, ID, nullptr, false, false) {
    PassRegistry::getPassRegistry()->registerPass(Info);
  }
} PassRegistrations[] = {{"amdgpu-mir-connection", &Connection::ID}, {"amdgpu-mir-hook", &HookPass::ID}};

void checkLLVMVersion() {
  unsigned Major, Minor, Patch;
  LLVMGetVersion(&Major, &Minor, &Patch);
  if (Major != LLVM_VERSION_MAJOR || Minor != LLVM_VERSION_MINOR)
    reportError("it was built for LLVM " LLVM_VERSION_STRING ", but this program has LLVM " + Twine(Major) + "." +
                Twine(Minor) + "." + Twine(Patch) + "; run 'runner plugin-flags' again with the matching --llc");
}

RegisterTargetPassConfigCallback Registration([](TargetMachine &TM, PassManagerBase &Manager,
                                                 TargetPassConfig *Config) {
  checkLLVMVersion();
  // The host side of a HIP compilation loads the plugin too.
  if (!TM.getTargetTriple().isAMDGCN())
    return;
  Requirement.HasPipeline = true;
  auto *Runner = new Connection(TM);
  Manager.add(Runner);
  Runner->Interceptor = std::make_unique<PassInterceptor>(Manager, *Runner);
  getPassManager(*Config) = Runner->Interceptor.get();
});

} // namespace
} // namespace amdgpu_mir
