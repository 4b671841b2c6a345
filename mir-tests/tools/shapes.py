"""Generates gfx1030 MIR in shapes that typically cause quadratic run time or stack overflow in a compiler."""

from collections.abc import Callable, Iterable, Iterator

EXEC, DEAD_SCC = "implicit $exec", "implicit-def dead $scc"
ARGUMENTS = ["%v0:vgpr_32 = COPY $vgpr0", "%s0:sreg_32 = COPY $sgpr4"]


def format_function(lines: Iterable[str], name: str = "f") -> str:
    body = "".join(f"  {line}\n" if line.startswith("bb.") else f"    {line}\n" for line in lines)
    entry = "  bb.0:\n    liveins: $vgpr0, $vgpr1, $vgpr4_vgpr5_vgpr6_vgpr7, $sgpr4\n"
    return f"---\nname: {name}\ntracksRegLiveness: true\nbody: |\n{entry}{body}...\n"


def format_return(*values: str) -> str:
    return "S_ENDPGM 0" + "".join(f", implicit {value}" for value in values)


def generate_mixed_instructions(n: int) -> Iterator[str]:
    """Yields ten instructions that compute %v(n+1) and %s(n+1) from %vn and %sn, and that most passes can rewrite."""
    yield f"%k{n}:sreg_32 = S_MOV_B32 {n % 200}"
    yield f"%c{n}:sreg_32_xm0_xexec = V_CMP_LT_U32_e64 %k{n}, %v{n}, {EXEC}"
    yield f"%z{n}:vgpr_32 = V_CNDMASK_B32_e64 0, 0, 0, 1, %c{n}, {EXEC}"
    yield f"%a{n}:vgpr_32 = V_ADD_U32_e64 6, %z{n}, 0, {EXEC}"
    yield f"%m{n}:vgpr_32 = V_AND_B32_e64 255, %a{n}, {EXEC}"
    yield f"%x{n}:vgpr_32 = V_XOR_B32_e64 %m{n}, %v{n}, {EXEC}"
    yield f"%v{n + 1}:vgpr_32 = V_XOR_B32_e64 %s{n}, %x{n}, {EXEC}"
    yield f"%t{n}:sreg_32 = S_XOR_B32 %s{n}, %k{n}, {DEAD_SCC}"
    yield f"S_CMP_LG_U32 %t{n}, 0, implicit-def $scc"
    yield f"%s{n + 1}:sreg_32 = S_CSELECT_B32 %t{n}, 5, implicit $scc"


def generate_long_block(instruction_count: int, name: str = "f") -> str:
    count = instruction_count // 10
    lines = (line for n in range(count) for line in generate_mixed_instructions(n))
    return format_function([*ARGUMENTS, *lines, format_return(f"%v{count}", f"%s{count}")], name)


def generate_many_functions(function_count: int) -> str:
    return "".join(generate_long_block(10, f"f{n}") for n in range(function_count))


def generate_many_blocks(block_count: int) -> str:
    """A sequence of branches and joins, each of which defines a value that is live until the last block."""
    count, lines = block_count // 2, [*ARGUMENTS, "%w:sreg_32 = COPY %v0"]
    for n in range(count):
        lines += [f"%live{n}:sreg_32 = S_ADD_I32 %s{n}, %w, {DEAD_SCC}"]
        lines += [f"S_CMP_EQ_U32 %s0, {n}, implicit-def $scc", f"S_CBRANCH_SCC1 %bb.{2 * n + 2}, implicit $scc"]
        lines += [f"bb.{2 * n + 1}:", f"%t{n}:sreg_32 = S_XOR_B32 %s{n}, 77, {DEAD_SCC}"]
        lines += [f"bb.{2 * n + 2}:", f"%s{n + 1}:sreg_32 = PHI %s{n}, %bb.{2 * n}, %t{n}, %bb.{2 * n + 1}"]
    lines += [f"%v{n + 1}:vgpr_32 = V_XOR_B32_e64 %live{n}, %v{n}, {EXEC}" for n in range(count)]
    return format_function([*lines, format_return(f"%v{count}", f"%s{count}")])


def generate_nested_loops(block_count: int) -> str:
    depth, lines = block_count // 2, [*ARGUMENTS, "%i0:sreg_32 = COPY %v0"]
    for n in range(1, depth + 1):
        lines += [f"bb.{n}:", f"%i{n}:sreg_32 = PHI %i{n - 1}, %bb.{n - 1}, %j{n}, %bb.{2 * depth + 1 - n}"]
    for n in range(depth, 0, -1):
        inner = f"%j{n + 1}" if n < depth else f"%i{n}"
        lines += [f"bb.{2 * depth + 1 - n}:", f"%j{n}:sreg_32 = S_ADD_I32 {inner}, 1, {DEAD_SCC}"]
        lines += [f"S_CMP_EQ_U32 %j{n}, %s0, implicit-def $scc", f"S_CBRANCH_SCC1 %bb.{n}, implicit $scc"]
    return format_function([*lines, f"bb.{2 * depth + 1}:", format_return("%j1")])


def generate_many_predecessors(block_count: int) -> str:
    """Each block recomputes a different instruction of the entry block, and passes the result to one PHI."""
    lines = [*ARGUMENTS, *(f"%e{n}:vgpr_32 = V_ADD_U32_e32 {n}, %v0, {EXEC}" for n in range(block_count))]
    for n in range(block_count):
        lines += [f"bb.{n + 1}:", f"%r{n}:vgpr_32 = V_ADD_U32_e32 {n}, %v0, {EXEC}"]
        lines += [f"S_CMP_EQ_U32 %s0, {n}, implicit-def $scc", f"S_CBRANCH_SCC1 %bb.{block_count + 1}, implicit $scc"]
    incoming = ", ".join(f"%r{n}, %bb.{n + 1}" for n in range(block_count))
    return format_function([*lines, f"bb.{block_count + 1}:", f"%p:vgpr_32 = PHI {incoming}", format_return("%p")])


def generate_many_uses(use_count: int) -> str:
    """A constant, a copy of a VGPR and a select, each with `use_count` uses."""
    lines = [*ARGUMENTS, "%k:sreg_32 = S_MOV_B32 7", "%w:sreg_32 = COPY %v0"]
    lines += [f"%c:sreg_32_xm0_xexec = V_CMP_LT_U32_e64 %s0, %v0, {EXEC}"]
    lines += [f"%z:vgpr_32 = V_CNDMASK_B32_e64 0, 0, 0, 1, %c, {EXEC}"]
    for n in range(use_count):
        lines += [f"%s{n + 1}:sreg_32 = S_MUL_I32 %s{n}, %w"]
        lines += [f"%v{n + 1}:vgpr_32 = V_LSHL_ADD_U32_e64 %v{n}, %k, %z, {EXEC}"]
    return format_function([*lines, format_return(f"%v{use_count}", f"%s{use_count}")])


def generate_scalar_chain(length: int) -> str:
    """A chain of scalar instructions, every tenth of which uses a copy of a VGPR."""
    lines = [*ARGUMENTS]
    for n in range(length):
        if n % 10 == 0:
            lines += [f"%u{n}:vgpr_32 = V_ADD_U32_e64 {n}, %v0, 0, {EXEC}", f"%w{n}:sreg_32 = COPY %u{n}"]
        opcode = "S_XOR_B32" if n % 2 else "S_ADD_I32"
        lines += [f"%s{n + 1}:sreg_32 = {opcode} %s{n}, {n if n % 10 else f'%w{n}'}, {DEAD_SCC}"]
    return format_function([*lines, format_return(f"%s{length}")])


def generate_waterfall_loops(loop_count: int) -> str:
    lines = [*ARGUMENTS, "%r:vreg_128 = COPY $vgpr4_vgpr5_vgpr6_vgpr7"]
    for n in range(loop_count):
        lines += [f"%d{n}:sgpr_128 = COPY %r"]
        lines += [f"%v{n + 1}:vgpr_32 = BUFFER_LOAD_FORMAT_X_IDXEN %v{n}, %d{n}, 0, 0, 0, 0, {EXEC}"]
    return format_function([*lines, format_return(f"%v{loop_count}")])


def generate_saturating_chain(length: int) -> str:
    opcodes = ["G_UADDSAT", "G_SADDSAT", "G_USUBSAT", "G_SSUBSAT"]
    lines = ["%v0:vgpr(s32) = COPY $vgpr0", "%w:vgpr(s32) = COPY $vgpr1"]
    for n in range(length // 2):
        lines += [f"%t{n}:vgpr(s32) = {opcodes[n % 4]} %v{n}, %w", f"%v{n + 1}:vgpr(s32) = G_ABS %t{n}"]
    text = format_function([*lines, format_return(f"%v{length // 2}")])
    return text.replace("body:", "legalized: true\nregBankSelected: true\nbody:")


def generate_memory_accesses(access_count: int) -> str:
    """One block of loads and stores with few base addresses, and of byte extractions and DPP moves of the results."""
    lines = [*ARGUMENTS, "%p:vreg_64 = COPY $vgpr4_vgpr5", "%q:vreg_64 = COPY $vgpr6_vgpr7"]
    count = access_count // 4
    for n in range(count):
        lines += [
            f"%k{n}:sreg_32 = S_MOV_B32 {4096 + 1024 * n}",
            f"%low{n}:vgpr_32, %carry{n}:sreg_32_xm0_xexec = V_ADD_CO_U32_e64 %p.sub0, %k{n}, 0, {EXEC}",
            f"%high{n}:vgpr_32, dead %out{n}:sreg_32_xm0_xexec = V_ADDC_U32_e64 0, %p.sub1, %carry{n}, 0, {EXEC}",
            f"%address{n}:vreg_64 = REG_SEQUENCE %low{n}, %subreg.sub0, %high{n}, %subreg.sub1",
            f"%x{n}:vgpr_32 = GLOBAL_LOAD_DWORD %address{n}, 0, 0, {EXEC} :: (load (s32), addrspace 1)",
            f"%y{n}:vgpr_32 = GLOBAL_LOAD_DWORD %q, {4 * (n % 500)}, 0, {EXEC} :: (load (s32), addrspace 1)",
            f"%byte{n}:vgpr_32 = V_LSHRREV_B32_e64 24, %x{n}, {EXEC}",
            f"%sum{n}:vgpr_32 = V_ADD_U32_e64 %byte{n}, %y{n}, 0, {EXEC}",
            f"%moved{n}:vgpr_32 = V_MOV_B32_dpp %v0, %sum{n}, 27, 15, 15, 1, {EXEC}",
            f"%v{n + 1}:vgpr_32 = V_XOR_B32_e32 %moved{n}, %v{n}, {EXEC}",
        ]
        for offset in (8 * (n % 8000), 8 * (n % 8000) + 4):
            lines += [f"DS_WRITE_B32_gfx9 %v0, %v{n + 1}, {offset}, 0, {EXEC} :: (store (s32), addrspace 3)"]
    return format_function([*lines, format_return(f"%v{count}")])


def generate_divergent_loops(loop_count: int) -> str:
    """A sequence of divergent loops without preheaders. Each has an invariant, and a boolean that is used after it."""
    clobbers = f"implicit-def dead $exec, {DEAD_SCC}, {EXEC}"
    lines = [*ARGUMENTS, "%none:sreg_32 = S_MOV_B32 0"]
    for n in range(loop_count):
        entry, header, after, join = range(3 * n, 3 * n + 4)
        lines += [f"S_CMP_EQ_U32 %s0, {n}, implicit-def $scc", f"S_CBRANCH_SCC1 %bb.{join}, implicit $scc"]
        lines += [
            f"bb.{header}:",
            f"%exited{n}:sreg_32 = PHI %none, %bb.{entry}, %break{n}, %bb.{header}",
            f"%i{n}:vgpr_32 = PHI %v0, %bb.{entry}, %j{n}, %bb.{header}",
            f"%step{n}:vgpr_32 = V_OR_B32_e64 1, %v{n}, {EXEC}",
            f"%j{n}:vgpr_32 = V_LSHRREV_B32_e64 %step{n}, %i{n}, {EXEC}",
            f"%less{n}:sreg_32 = V_CMP_LT_U32_e64 %i{n}, %step{n}, {EXEC}",
            f"%flag{n}:vreg_1 = COPY %less{n}",
            f"%done{n}:sreg_32 = V_CMP_EQ_U32_e64 %j{n}, 0, {EXEC}",
            f"%break{n}:sreg_32 = SI_IF_BREAK %done{n}, %exited{n}, {DEAD_SCC}",
            f"SI_LOOP %break{n}, %bb.{header}, {clobbers}",
            f"bb.{after}:",
            f"SI_END_CF %break{n}, {clobbers}",
            f"%w{n}:vgpr_32 = COPY %flag{n}",
            f"bb.{join}:",
            f"%v{n + 1}:vgpr_32 = PHI %v{n}, %bb.{entry}, %w{n}, %bb.{after}",
        ]
    return format_function([*lines, format_return(f"%v{loop_count}")])


def generate_allocated_block(instruction_count: int) -> str:
    """One block after register allocation, in which a copy stays available from the first instruction to the last."""
    lines = ["renamable $sgpr12 = COPY $sgpr4"]
    for n in range(instruction_count // 5):
        lines += [f"renamable $sgpr{14 + n % 16} = S_BREV_B32 renamable $sgpr12"]
        lines += [f"$sgpr13 = COPY killed renamable $sgpr{14 + n % 16}", "renamable $vgpr2 = COPY $vgpr0"]
        lines += [f"DS_WRITE_B32_gfx9 $vgpr1, renamable $vgpr2, 0, 0, {EXEC}"]
        lines += [f"$vgpr1 = V_XOR_B32_e32 $sgpr13, killed $vgpr1, {EXEC}"]
    return format_function([*lines, format_return("$vgpr1")])


def generate_allocated_branches(block_count: int) -> str:
    """A sequence of divergent branches after register allocation, as `si-lower-control-flow` leaves them."""
    lines, live_ins = [], "liveins: $vgpr0, $vgpr1, $sgpr12"
    for n in range(block_count // 2):
        lines += [f"$vcc_lo = V_CMP_LT_U32_e64 {n % 60}, $vgpr0, {EXEC}", "$sgpr12 = COPY $exec_lo"]
        lines += [f"$sgpr13 = S_AND_B32 $sgpr12, killed $vcc_lo, {DEAD_SCC}"]
        lines += ["$exec_lo = S_MOV_B32_term killed $sgpr13" if n % 2 else "$exec_lo = COPY killed $sgpr13"]
        lines += [f"S_CBRANCH_EXECZ %bb.{2 * n + 2}, {EXEC}", f"bb.{2 * n + 1}:", live_ins, "$vgpr2 = COPY $vgpr1"]
        lines += [f"$vgpr1 = V_NOT_B32_e32 $vgpr1, {EXEC}", f"bb.{2 * n + 2}:", live_ins]
        lines += ["$exec_lo = S_OR_B32 $exec_lo, killed $sgpr12, implicit-def $scc"]
    return format_function([*lines, format_return("$vgpr1")])


# The generator and the full size of each shape.
SHAPES: dict[str, tuple[Callable[[int], str], int]] = {
    "long-block": (generate_long_block, 200_000),
    "many-blocks": (generate_many_blocks, 20_000),
    "nested-loops": (generate_nested_loops, 20_000),
    "many-predecessors": (generate_many_predecessors, 16_000),
    "many-uses": (generate_many_uses, 100_000),
    "scalar-chain": (generate_scalar_chain, 50_000),
    "waterfall-loops": (generate_waterfall_loops, 5_000),
    "memory-accesses": (generate_memory_accesses, 60_000),
    "divergent-loops": (generate_divergent_loops, 5_000),
    "many-functions": (generate_many_functions, 50_000),
    "saturating-chain": (generate_saturating_chain, 100_000),
    "allocated-block": (generate_allocated_block, 200_000),
    "allocated-branches": (generate_allocated_branches, 20_000),
}
