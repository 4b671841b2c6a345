// Checks of the generator's assumptions about LLVM.

#pragma once

#include "llvm/Support/raw_ostream.h"

inline bool HasMismatch = false;

// Reports `description` unless `condition` holds, and returns `condition`. The generator fails at its end.
inline bool checkMatch(bool condition, const llvm::Twine &description) {
  if (!condition)
    llvm::errs() << "error: this LLVM release does not match the generator's headers: " << description << '\n';
  HasMismatch |= !condition;
  return condition;
}

// Like checkMatch, for an assumption without which the generator cannot continue.
inline void requireMatch(bool condition, const llvm::Twine &description) {
  if (!checkMatch(condition, description))
    std::exit(1);
}
