"""The reference LLVM: the llc that $LLC names (default: llc-22), and the other programs of its release."""

import os
import re
import sys

from harness import ANY_STATUS, CheckError, Command, capture_stdout, run_command

LLC = os.environ.get("LLC") or "llc-22"


def query_release() -> int:
    """Returns the major version of LLC. Exits with status 1 if it does not report one."""
    try:
        if version := re.search(r"LLVM version (\d+)\.", capture_stdout(LLC, "--version")):
            return int(version[1])
        raise CheckError(f"`{LLC} --version` prints no LLVM version")
    except CheckError as error:
        sys.exit(f"error: {error}; $LLC selects the reference llc")


RELEASE = query_release()
# Selects the release for a runner command that reads MIR. A hand-written file does not show its release.
RELEASE_FLAG = f"-llvm-version={RELEASE}"
# Selects the release for `runner compile` and `runner plugin-flags`.
LLC_FLAG = f"--llc={LLC}"

CLANG = f"clang-{RELEASE}"
CLANGXX = f"clang++-{RELEASE}"
LLD = f"ld.lld-{RELEASE}"
LLVM_AS = f"llvm-as-{RELEASE}"
LLVM_CONFIG = f"llvm-config-{RELEASE}"
LLVM_NM = f"llvm-nm-{RELEASE}"
LLVM_OBJDUMP = f"llvm-objdump-{RELEASE}"
OPT = f"opt-{RELEASE}"


def find_unselectable_functions(compiler: Command, module: str) -> list[str]:
    """Returns the functions of the IR `module` that GlobalISel cannot select in `compiler`, which takes llc's flags.

    LLVM 23 fails on many operations on 16-bit vectors. With LLVM 22 every failure is unexpected, so the list is empty.
    """
    if RELEASE < 23:
        return []
    flags = ["-global-isel", "-global-isel-abort=2", "-filetype=null", "-"]
    # After a crash, the remaining functions are not listed.
    process = run_command(*compiler, *flags, input=module, allowed_statuses=ANY_STATUS, timeout=900)
    return re.findall(r"used fallback path for (\S+)", process.stderr)
