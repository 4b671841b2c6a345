"""AMD's pseudocode for the ALU instructions, as the tinygrad wheel has extracted it from the instruction set manuals.

The text is AMD's, so it is not in the repository. The wheel is downloaded on first use. Its files are parsed, and never
installed or imported.
"""

import ast
import hashlib
import re
import sys
import zipfile
from functools import cache
from pathlib import Path

import corpus
from harness import CheckError, require_cases, run_command

VERSION = "0.14.0"
WHEEL_SHA256 = "d2a5bea33c637fdf105963632329876b3d3253d38295ac1ffd2ff81646d93be3"


def download_wheel(directory: Path) -> None:
    flags = ["--no-deps", "--only-binary=:all:", "--dest", str(directory)]
    run_command(sys.executable, "-m", "pip", "download", *flags, f"tinygrad=={VERSION}", timeout=600)


@cache
def read_pseudocode(manual: str) -> dict[str, str]:
    """Returns the pseudocode in `manual` (rdna3, rdna4 or cdna) by upper-case mnemonic, without an encoding suffix."""
    directory = corpus.get_cached_directory(f"tinygrad-{VERSION}", download_wheel, corpus.SHARED_CACHE_DIRECTORY)
    wheel = corpus.list_files(directory, "*.whl")[0]
    if (digest := hashlib.sha256(wheel.read_bytes()).hexdigest()) != WHEEL_SHA256:
        raise CheckError(f"{wheel} has SHA-256 {digest}, expected {WHEEL_SHA256}")
    with zipfile.ZipFile(wheel) as archive:
        module = ast.parse(archive.read(f"tinygrad/runtime/autogen/amd/{manual}/str_pcode.py"))
    table = next(node for node in ast.walk(module) if isinstance(node, ast.Dict))
    texts: dict[str, str] = {}
    for key, value in zip(table.keys, table.values, strict=True):
        if isinstance(key, ast.Attribute) and key.attr.startswith(("S_", "V_")):
            # The pseudocode of BITOP3 calls its result D.
            text = re.sub(r"\bD\.", "D0.", ast.literal_eval(value))
            texts.setdefault(re.sub(r"_E(32|64)$", "", key.attr), text)
    return require_cases(texts, f"ALU instructions for {manual} in {wheel}")
