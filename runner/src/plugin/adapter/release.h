// The differences between LLVM releases in the interfaces that the plugin uses.

#pragma once

#include "llvm/CodeGenTypes/LowLevelType.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/MC/MCSubtargetInfo.h"

namespace amdgpu_mir {

/// The values of mir::ScalarKind.
enum class ScalarKind { Any, Integer, Float, BFloat };

#if LLVM_VERSION_MAJOR >= 23

inline llvm::StringRef getFeatureName(const llvm::SubtargetFeatureKV *Feature) { return Feature->key(); }

inline ScalarKind getScalarKind(llvm::LLT Type) {
  if (Type.isFloat())
    return Type.isBFloat16() ? ScalarKind::BFloat : ScalarKind::Float;
  return Type.isInteger() ? ScalarKind::Integer : ScalarKind::Any;
}

inline llvm::LLT createScalarType(unsigned Bits, ScalarKind Kind) {
  switch (Kind) {
  case ScalarKind::Integer:
    return llvm::LLT::integer(Bits);
  case ScalarKind::Float:
    return Bits == 80 ? llvm::LLT::x86fp80() : llvm::LLT::floatIEEE(Bits);
  case ScalarKind::BFloat:
    return llvm::LLT::bfloat16();
  default:
    return llvm::LLT::scalar(Bits);
  }
}

#else

inline llvm::StringRef getFeatureName(const llvm::SubtargetFeatureKV &Feature) { return Feature.Key; }
inline ScalarKind getScalarKind(llvm::LLT) { return ScalarKind::Any; }
inline llvm::LLT createScalarType(unsigned Bits, ScalarKind) { return llvm::LLT::scalar(Bits); }

#endif

} // namespace amdgpu_mir
