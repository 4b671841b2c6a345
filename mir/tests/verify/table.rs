//! At least one case for each variant of `ErrorKind`, in the order of their declaration.

use mir::Properties;

use crate::case::Case;

pub const CASES: &[Case] = &[
    // Instruction descriptors.
    Case::new(
        "TooFewVariadicOperands",
        "%0:vreg_64 = REG_SEQUENCE [$vgpr0, %subreg.sub0|]",
        "too few operands: REG_SEQUENCE takes at least 2, but has 1",
    ),
    Case::new(
        "OperandCountMismatch",
        "$vgpr0 = V_ADD_U32_e64 0, 0, [0,|] implicit $exec",
        "incorrect number of operands: V_ADD_U32_e64 takes 4 explicit operands (vdst, src0, src1, clamp), but has 3",
    ),
    Case::new(
        "OperandCountMismatch",
        "S_NOP [0|0, 0]",
        "incorrect number of operands: S_NOP takes 1 explicit operands (simm16), but has 2",
    ),
    Case::new(
        "UnexpectedNoConvergent",
        "noconvergent [S_BARRIER|S_NOP 0]",
        "'noconvergent' flag expected only on convergent instructions, but S_NOP is not convergent",
    ),
    Case::new(
        "MissingMayLoad",
        "$sgpr0 = [S_LOAD_DWORD_IMM $sgpr2_sgpr3, 0,|S_MOV_B32] 0 :: (load (s32))",
        "missing mayLoad flag: S_MOV_B32 has a 'load' memory operand",
    ),
    Case::new(
        "MissingMayStore",
        "$sgpr0 = S_LOAD_DWORD_IMM $sgpr2_sgpr3, 0, 0 :: ([load|store] (s32))",
        "missing mayStore flag: S_LOAD_DWORD_IMM has a 'store' memory operand",
    ),
    // Operand kinds.
    Case::new(
        "ExpectedExplicitDef",
        "[$sgpr0 = S_MOV_B32|S_MOV_B32 $sgpr0,] 0",
        "explicit definition must be a register: operand 0 (sdst) of S_MOV_B32 must be a def, written before '='",
    ),
    Case::new(
        "ExplicitOperandIsDef",
        "$sgpr0 = S_MOV_B32 [|def] $sgpr1",
        "explicit operand marked as def: operand 1 (src0) of S_MOV_B32 must be a use",
    ),
    Case::new(
        "ExplicitOperandIsImplicit",
        "STACKMAP [0, 0|implicit $sgpr0, implicit $sgpr1]",
        "explicit operand marked as implicit: operand 0 of STACKMAP",
    ),
    Case::new(
        "ExpectedRegister",
        "$vgpr0 = V_AND_B32_e32 0, [$vgpr1|1], implicit $exec",
        "operand 2 (src1) of V_AND_B32_e32 must be a register",
    ),
    Case::new("ExpectedRegister", "%0:_(s32) = G_CTPOP [%s32|1]", "operand 1 of G_CTPOP must be a register"),
    Case::new(
        "ExpectedRegisterUse",
        "%0:vreg_64 = REG_SEQUENCE [$vgpr0|0], %subreg.sub0",
        "operand 1 of REG_SEQUENCE must be a register use",
    ),
    Case::new(
        "ExpectedRegisterUse",
        "%0:vreg_64 = INSERT_SUBREG undef %1:vreg_64, [$vgpr0|0], %subreg.sub0",
        "operand 2 of INSERT_SUBREG must be a register use",
    ),
    Case::new("ExpectedImmediate", "S_NOP [0|$sgpr0]", "operand 0 (simm16) of S_NOP must be an immediate"),
    Case::new("ExpectedImmediate", "S_NOP [0|&symbol]", "operand 0 (simm16) of S_NOP must be an immediate"),
    Case::new(
        "ExpectedImmediate",
        "%0:_(s32) = G_SEXT_INREG %s32, [8|i32 8]",
        "operand 2 of G_SEXT_INREG must be an immediate",
    ),
    Case::new(
        "ExpectedImmediate",
        "%0:_(p5) = G_DYN_STACKALLOC %s32, [4|i32 4]",
        "operand 2 of G_DYN_STACKALLOC must be an immediate",
    ),
    Case::new(
        "ExpectedBlock",
        "S_SUBVECTOR_LOOP_BEGIN [%bb.1|$sgpr1], $sgpr0, implicit-def $exec, implicit $exec; bb.1:",
        "operand 0 (simm16) of S_SUBVECTOR_LOOP_BEGIN must be a basic block",
    )
    .with_cpu("gfx1010"),
    Case::new(
        "ExpectedSubRegIndex",
        "%0:vreg_64 = REG_SEQUENCE $vgpr0, [%subreg.sub0|0]",
        "operand 2 of REG_SEQUENCE must be a subregister index, such as %subreg.sub0",
    ),
    Case::new(
        "FpImmediate",
        "$sgpr0 = S_MOV_B32 [1065353216|float 1.0]",
        "FPImm machine operands are not supported: operand 1 (src0) of S_MOV_B32 must be bitcast to an integer",
    ),
    Case::new(
        "IllegalImmediate",
        "$agpr0 = V_ACCVGPR_WRITE_B32_e64 [64|65], implicit $exec",
        "illegal immediate value for operand: operand 1 (src0) of V_ACCVGPR_WRITE_B32_e64 must be a register or \
         an inline constant",
    )
    .with_cpu("gfx908"),
    // Tied operands.
    Case::new(
        "UnexpectedTie",
        "$sgpr0 = S_MOV_B32 $sgpr0[|(tied-def 0)]",
        "explicit operand should not be tied: operand 1 (src0) of S_MOV_B32",
    ),
    Case::new(
        "TiedDefMismatch",
        "$sgpr0 = S_BITSET0_B32 0, $sgpr0(tied-def [0|3]), implicit-def $sgpr0",
        "tied def doesn't match the descriptor: operand 2 (sdst_in) of S_BITSET0_B32 must be tied to operand 0",
    ),
    Case::new(
        "TiedPhysRegMismatch",
        "$sgpr0 = S_BITSET0_B32 0, [$sgpr0|$sgpr1]",
        "tied physical registers must match: operand 2 (sdst_in) of S_BITSET0_B32 is tied to operand 0",
    ),
    Case::new(
        "TiedUseNotRegister",
        "$sgpr0 = S_BITSET0_B32 0, [$sgpr0|0]",
        "tied use must be a register: operand 2 (sdst_in) of S_BITSET0_B32",
    ),
    // Register operands.
    Case::new(
        "IllegalPhysReg",
        "$sgpr0 = S_MOV_B32 [$sgpr1|$vgpr1]",
        "illegal physical register for instruction: operand 1 (src0) of S_MOV_B32 must be in sreg_32, but is $vgpr1",
    ),
    Case::new(
        "IllegalVirtualReg",
        "%0:[sreg_32|vgpr_32] = IMPLICIT_DEF; $sgpr0 = S_MOV_B32 %0",
        "illegal virtual register for instruction: operand 1 (src0) of S_MOV_B32 must be in sreg_32, but %0 is \
         in vgpr_32",
    ),
    Case::new(
        "RenamableReservedReg",
        "$sgpr0 = S_MOV_B32 renamable [$sgpr1|$exec_lo]",
        "'renamable' set on reserved register: operand 1 (src0) of S_MOV_B32 is $exec_lo",
    ),
    Case::new(
        "UndefDefWithoutSubReg",
        "undef %0[.sub0|]:sreg_64 = IMPLICIT_DEF",
        "undef virtual register def operands require a subregister: operand 0 of IMPLICIT_DEF",
    ),
    Case::new(
        "InvalidSubRegIndex",
        "%0:vreg_64 = IMPLICIT_DEF; $vgpr0 = COPY %0.[sub1|sub2]",
        "invalid subregister index for virtual register: operand 1 of COPY has the class vreg_64, which does not \
         support sub2",
    ),
    Case::new(
        "UnalignedVectorReg",
        "[$vgpr0_vgpr1_vgpr2|$vgpr1_vgpr2_vgpr3] = DS_LOAD_TR6_B96 $vgpr0, 0, 0, implicit $exec",
        "gfx1250 requires even aligned vector registers: operand 0 (vdst) of DS_LOAD_TR6_B96",
    )
    .with_cpu("gfx1250"),
    Case::new(
        "UnalignedVectorReg",
        "%0:[vreg_96_align2|vreg_96] = DS_LOAD_TR6_B96 $vgpr0, 0, 0, implicit $exec",
        "gfx1250 requires even aligned vector registers: operand 0 (vdst) of DS_LOAD_TR6_B96",
    )
    .with_cpu("gfx1250"),
    // Generic virtual registers.
    Case::new(
        "UndefGenericReg",
        "$vgpr0 = COPY [|undef] %s32",
        "generic virtual register use cannot be undef: operand 1 of COPY",
    ),
    Case::new(
        "GenericRegInSelectedFunction",
        "%0:[vgpr_32|vgpr(s32)] = COPY $vgpr0",
        "generic virtual register invalid in a 'selected' function: operand 0 of COPY has no register class",
    )
    .with_header("selected: true"),
    Case::new(
        "GenericRegWithoutType",
        "$vgpr0 = COPY %0:_[(s32)|]",
        "generic virtual register must have a valid type: operand 1 of COPY",
    ),
    Case::new(
        "RegBankTooSmall",
        "%0:vgpr([s1024|s2048]) = G_IMPLICIT_DEF",
        "register bank is too small for virtual register: operand 0 of G_IMPLICIT_DEF has the type s2048 and the \
         bank vgpr",
    ),
    Case::new(
        "MissingRegBank",
        "%0:[vgpr|_](s32) = COPY $vgpr0",
        "generic virtual register must have a bank in a 'regBankSelected' function: operand 0 of COPY",
    )
    .with_header("regBankSelected: true"),
    Case::new(
        "GenericRegWithSubReg",
        "$vgpr0 = COPY [%s32|%s64.sub0]",
        "generic virtual register does not allow subregister index: operand 1 of COPY",
    ),
    Case::new(
        "MissingRegClass",
        "%0:[sreg_32|sgpr](s32) = S_MOV_B32 0",
        "virtual register does not match instruction constraint: operand 0 (sdst) of S_MOV_B32 must be in \
         sreg_32, but %0 has no class",
    ),
    // Target-independent instructions.
    Case::new(
        "InsertedValueTooLarge",
        "%0:vreg_96 = INSERT_SUBREG undef %1:vreg_96, undef %2:vreg_64, %subreg.[sub0_sub1|sub0]",
        "INSERT_SUBREG expected inserted value to fit the subregister: the value has 64 bits, but sub0 has 32",
    ),
    Case::new(
        "MissingDebugLocation",
        "DBG_VALUE $vgpr0, $noreg, 0[|, 0]",
        "missing 'debug-location' for debug instruction DBG_VALUE",
    ),
    Case::new(
        "IllegalVectorToScalarCopy",
        "$sgpr0 = COPY [$sgpr1|$vgpr1]",
        "illegal copy from vector register to SGPR in a function that is not in SSA form",
    )
    .with_header("isSSA: false"),
    Case::new(
        "CopyTypeMismatch",
        "%0:_([s32|p3]) = COPY %s32",
        "COPY is illegal with mismatching types: from s32 to p3",
    ),
    Case::new(
        "CopySizeMismatch",
        "%0:_([s32|s64]) = COPY $vgpr0",
        "COPY is illegal with mismatching sizes: from 32 bits to 64 bits",
    ),
    Case::new(
        "RegSequenceOperandCount",
        "%0:vreg_64 = REG_SEQUENCE $vgpr0, %subreg.sub0[|, $vgpr1]",
        "invalid number of operands for REG_SEQUENCE: expected pairs of a register and a subregister index",
    ),
    Case::new(
        "InvalidRegSequenceDef",
        "[%0:vreg_64|$vgpr2_vgpr3] = REG_SEQUENCE $vgpr0, %subreg.sub0",
        "REG_SEQUENCE must define a virtual register without a subregister index",
    ),
    Case::new(
        "InvalidRegSequenceDef",
        "[%0|undef %0.sub0_sub1]:vreg_96 = REG_SEQUENCE $vgpr0, %subreg.sub0",
        "REG_SEQUENCE must define a virtual register without a subregister index",
    ),
    Case::new(
        "InvalidInlineAsmHeader",
        "INLINEASM [&nop|0], 0",
        "inline asm must start with an asm string, such as &\"s_nop 0\", and an immediate with its flags",
    ),
    Case::new("UnknownInlineAsmFlags", "INLINEASM &nop, [1|128]", "unknown asm flags: 128"),
    Case::new(
        "IncompleteInlineAsmGroup",
        "INLINEASM &nop, 0, 13[, 42|]",
        "missing operands in last group of inline asm",
    ),
    Case::new(
        "ExplicitOperandAfterInlineAsmGroups",
        "INLINEASM &nop, 0, [implicit|] $vgpr0",
        "expected implicit register after groups of inline asm",
    ),
    // PHIs.
    Case::new(
        "PhiInNoPhisFunction",
        "bb.1:; %0:_(s32) = [COPY %s32|G_PHI %s32, %bb.0]",
        "found PHI instruction with the 'noPhis' property set",
    )
    .with_liveness()
    .with_properties(Properties::NO_PHIS),
    Case::new(
        "PhiAfterNonPhi",
        "bb.1:; [|S_NOP 0;] %0:_(s32) = G_PHI %s32, %bb.0",
        "found PHI instruction after non-PHI",
    )
    .with_liveness(),
    Case::new(
        "InvalidPhiDef",
        "%0:vgpr_32 = IMPLICIT_DEF; bb.1:; [%1:vgpr_32|$vgpr0] = PHI %0, %bb.0",
        "expected first PHI operand to be a virtual register def without flags",
    )
    .with_liveness(),
    Case::new(
        "InvalidPhiOperands",
        "%0:vgpr_32 = IMPLICIT_DEF; bb.1:; %1:vgpr_32 = PHI [|internal] %0, %bb.0",
        "expected PHI operands to be pairs of a register use without flags and a basic block",
    )
    .with_liveness(),
    Case::new(
        "PhiInputNotPredecessor",
        "bb.1:; %0:_(s32) = G_PHI %s32, %bb.0[|, %s32, %bb.1]",
        "invalid PHI input: %bb.1 is not a predecessor of bb.1",
    )
    .with_liveness(),
    Case::new(
        "MissingPhiOperand",
        "S_CBRANCH_EXECZ %bb.2, implicit $exec; bb.1:; bb.2:; %0:_(s32) = G_PHI %s32, %bb.0[, %s32, %bb.1|]",
        "missing PHI operand for the predecessor %bb.1",
    )
    .with_liveness(),
    // Generic instructions.
    Case::new(
        "GenericInstrInSelectedFunction",
        "%0:vgpr_32(s32) = [IMPLICIT_DEF|G_IMPLICIT_DEF]",
        "unexpected generic instruction G_IMPLICIT_DEF in a 'selected' function",
    )
    .with_header("selected: true"),
    Case::new(
        "GenericInstrWithPhysReg",
        "%0:_(s32) = G_FREEZE %s32, implicit [%s32|$vgpr0]",
        "generic instruction cannot have physical register: operand 2 of G_FREEZE",
    ),
    Case::new(
        "MissingType",
        "%0:vgpr_32[(s32)|] = G_FREEZE %s32",
        "generic instruction is missing a virtual register type: operand 0 of G_FREEZE",
    ),
    Case::new(
        "MissingBranchTarget",
        "G_BR [%bb.1|0]; bb.1:",
        "branch instruction G_BR is missing a basic block operand",
    ),
    Case::new(
        "TypeMismatch",
        "%0:_(s32) = G_ADD %s32, [%s32|%s64]",
        "type mismatch in generic instruction: operand 2 of G_ADD is s64, but operand 0 is s32",
    ),
    Case::new(
        "TypeMismatch",
        "%0:_(s64) = G_MERGE_VALUES %s32, [%s32|%p3]",
        "type mismatch in generic instruction: operand 2 of G_MERGE_VALUES is p3, but operand 1 is s32",
    ),
    Case::new(
        "TypeMismatch",
        "bb.1:; %0:_(s32) = G_PHI [%s32|%s64], %bb.0",
        "type mismatch in generic instruction: operand 1 of G_PHI is s64, but operand 0 is s32",
    )
    .with_liveness(),
    Case::new(
        "ElementCountMismatch",
        "%0:_(<[2|3] x s64>) = G_ZEXT %v2s32",
        "operand types must preserve number of vector elements: G_ZEXT has <3 x s64> and <2 x s32>",
    ),
    Case::new(
        "ElementCountMismatch",
        "%0:_([<2 x s1>|s1]) = G_ICMP intpred(eq), %v2s32, %v2s32",
        "operand types must preserve number of vector elements: G_ICMP has s1 and <2 x s32>",
    ),
    Case::new(
        "ElementCountMismatch",
        "%0:_(p3) = G_PTRMASK %p3, [%s32|%v2s32]",
        "operand types must preserve number of vector elements: G_PTRMASK has p3 and <2 x s32>",
    ),
    Case::new(
        "ElementCountMismatch",
        "%0:_(s32) = G_SELECT [%s32|%v2s32], %s32, %s32",
        "operand types must preserve number of vector elements: G_SELECT has s32 and <2 x s32>",
    ),
    Case::new(
        "ElementCountMismatch",
        "%0:_(s1) = G_IS_FPCLASS [%s32|%v2s32], 1",
        "operand types must preserve number of vector elements: G_IS_FPCLASS has s1 and <2 x s32>",
    ),
    Case::new("InvalidConversion", "%0:_([s64|s32]) = G_ZEXT %s32", "G_ZEXT cannot convert s32 to s32"),
    Case::new("InvalidConversion", "%0:_([s16|s32]) = G_TRUNC %s32", "G_TRUNC cannot convert s32 to s32"),
    Case::new("InvalidConversion", "%0:_([p3|s32]) = G_INTTOPTR %s32", "G_INTTOPTR cannot convert s32 to s32"),
    Case::new("InvalidConversion", "%0:_([s32|p3]) = G_PTRTOINT %p3", "G_PTRTOINT cannot convert p3 to p3"),
    Case::new("InvalidConversion", "%0:_([p0|p3]) = G_ADDRSPACE_CAST %p3", "G_ADDRSPACE_CAST cannot convert p3 to p3"),
    Case::new("InvalidConversion", "%0:_(s32) = G_LROUND [%s32|%p3]", "G_LROUND cannot convert p3 to s32"),
    Case::new("InvalidConversion", "%0:_([s64|s32]) = G_BITCAST %v2s32", "G_BITCAST cannot convert <2 x s32> to s32"),
    Case::new(
        "InvalidMerge",
        "%0:_([s64|s96]) = G_MERGE_VALUES %s32, %s32",
        "G_MERGE_VALUES result type s96 is inconsistent with 2 source operands of type s32",
    ),
    Case::new(
        "InvalidMerge",
        "%0:_(<[2|3] x s32>) = G_BUILD_VECTOR %s32, %s32",
        "G_BUILD_VECTOR result type <3 x s32> is inconsistent with 2 source operands of type s32",
    ),
    Case::new(
        "InvalidMerge",
        "%0:_(<2 x [s16|s32]>) = G_BUILD_VECTOR_TRUNC %s32, %s32",
        "G_BUILD_VECTOR_TRUNC result type <2 x s32> is inconsistent with 2 source operands of type s32",
    ),
    Case::new(
        "InvalidMerge",
        "%0:_(<[4|3] x s32>) = G_CONCAT_VECTORS %v2s32, %v2s32",
        "G_CONCAT_VECTORS result type <3 x s32> is inconsistent with 2 source operands of type <2 x s32>",
    ),
    // llc accepts a def as a source operand, but still checks its size.
    Case::new(
        "InvalidMerge",
        "%0:_([s64|s96]) = G_MERGE_VALUES %s32, def %1:_(s32)",
        "G_MERGE_VALUES result type s96 is inconsistent with 2 source operands of type s32",
    ),
    Case::new(
        "InvalidUnmerge",
        "%0:_(s32), %1:_(s32) = G_UNMERGE_VALUES [%s64|%s32]",
        "G_UNMERGE_VALUES source type s32 does not match 2 destination operands of type s32",
    ),
    Case::new(
        "InvalidBitRange",
        "%0:_(s32) = G_EXTRACT %s64, [32|33]",
        "G_EXTRACT of s32 at bit offset 33 is not a proper subrange of s64",
    ),
    Case::new(
        "InvalidBitRange",
        "%0:_(s64) = G_INSERT %s64, [%s32|%s64], 0",
        "G_INSERT of s64 at bit offset 0 is not a proper subrange of s64",
    ),
    Case::new(
        "InvalidVectorElementTypes",
        "%0:_(s32) = G_EXTRACT_VECTOR_ELT [%v2s32|%s64], %s32",
        "G_EXTRACT_VECTOR_ELT requires a vector and a scalar or pointer element, but has s64 and s32",
    ),
    Case::new(
        "InvalidVectorIndexType",
        "%0:_(s32) = G_EXTRACT_VECTOR_ELT %v2s32, [%s32|%s64]",
        "the index of G_EXTRACT_VECTOR_ELT must have 32 bits, but is s64",
    ),
    Case::new(
        "ExpectedShuffleMask",
        "%0:_(<2 x s32>) = G_SHUFFLE_VECTOR %v2s32, %v2s32, [shufflemask(0, 1)|0]",
        "incorrect mask operand type for G_SHUFFLE_VECTOR: expected shufflemask(...)",
    ),
    Case::new(
        "ShuffleElementTypeMismatch",
        "%0:_(<2 x [s32|s16]>) = G_SHUFFLE_VECTOR %v2s32, %v2s32, shufflemask(0, 1)",
        "G_SHUFFLE_VECTOR cannot change element type: from <2 x s32> to <2 x s16>",
    ),
    Case::new(
        "ShuffleMaskLengthMismatch",
        "%0:_(<[2|3] x s32>) = G_SHUFFLE_VECTOR %v2s32, %v2s32, shufflemask(0, 1)",
        "wrong result type for shufflemask: the mask has 2 elements, but the result is <3 x s32>",
    ),
    Case::new(
        "ShuffleIndexOutOfBounds",
        "%0:_(<2 x s32>) = G_SHUFFLE_VECTOR %v2s32, %v2s32, shufflemask(0, [3|4])",
        "out of bounds shuffle index 4 for two sources of type <2 x s32>",
    ),
    Case::new(
        "AddressNotPointer",
        "%0:_(s32) = G_LOAD [%p3|%s32] :: (load (s32))",
        "generic memory instruction must access a pointer: the address of G_LOAD is s32",
    ),
    Case::new(
        "MemOperandCountMismatch",
        "%0:_(s32) = G_LOAD %p3 [:: (load (s32))|]",
        "incorrect number of memory operands: G_LOAD takes 1, but has 0",
    ),
    Case::new(
        "MemOperandCountMismatch",
        "G_MEMSET %p3, %s32, %s32, 0 [:: (store (s32), addrspace 3)|]",
        "incorrect number of memory operands: G_MEMSET takes 1, but has 0",
    ),
    Case::new(
        "MemorySizeTooLarge",
        "G_STORE %s32, %p3 :: (store ([s32|s64]))",
        "memory size of 64 bits is too large for G_STORE of s32",
    ),
    Case::new(
        "MemorySizeTooLarge",
        "%0:_(s32) = G_ZEXTLOAD %p3 :: (load ([s16|s32]))",
        "memory size of 32 bits is too large for G_ZEXTLOAD of s32",
    ),
    Case::new(
        "WrongMemOperandKinds",
        "G_MEMCPY %p3, %p3, %s32, 0 :: (store (s8), addrspace 3), ([load|store] (s8), addrspace 3)",
        "wrong memory operand types: G_MEMCPY takes a store, followed by a load if it has a source address",
    ),
    Case::new(
        "InconsistentAddressSpace",
        "G_MEMSET %p3, %s32, %s32, 0 :: (store (s32), addrspace [3|1])",
        "inconsistent address space: operand 0 of G_MEMSET must be a p1 to match its memory operand",
    ),
    Case::new(
        "InvalidPointerArithmetic",
        "%0:_(p3) = G_PTR_ADD %p3, [%s32|%p3]",
        "G_PTR_ADD requires a pointer and an integer, but has p3 and p3",
    ),
    Case::new(
        "PointerIndexSizeMismatch",
        "%0:_(p3) = G_PTR_ADD %p3, [%s32|%s64]",
        "G_PTR_ADD offset must match index size for address space: p3 requires 32 bits, but the offset is s64",
    ),
    Case::new(
        "InvalidStackAllocTypes",
        "%0:_([p5|s32]) = G_DYN_STACKALLOC %s32, 4",
        "G_DYN_STACKALLOC requires a pointer result and a scalar size",
    ),
    Case::new(
        "ExpectedTypedInteger",
        "%0:_(s32) = G_CONSTANT [i32|] 1",
        "G_CONSTANT operand must be a typed integer, such as i32 1",
    ),
    Case::new(
        "ExpectedTypedFloat",
        "%0:_(s32) = G_FCONSTANT [float 1.0|i32 1]",
        "G_FCONSTANT operand must be a typed floating-point constant, such as float 1.0",
    ),
    Case::new(
        "ConstantSizeMismatch",
        "%0:_(s32) = G_CONSTANT [i32|i64] 1",
        "inconsistent constant size: a constant of 64 bits cannot have the type s32",
    ),
    Case::new(
        "InvalidThreeWayCompare",
        "%0:_([s2|s1]) = G_SCMP %s32, %s32",
        "G_SCMP requires integer operands and a result of at least 2 bits, but compares s32 to produce s1",
    ),
    Case::new(
        "MixedShiftOperands",
        "%0:_(s32) = G_SHL %s32, [%s32|%v2s32]",
        "shifts and rotates require operands to be either all scalars or all vectors: G_SHL has s32 and <2 x s32>",
    ),
    Case::new(
        "InvalidExtensionSize",
        "%0:_(s32) = G_SEXT_INREG %s32, [31|32]",
        "G_SEXT_INREG size must be at least 1 and less than the element width of s32, but is 32",
    ),
    Case::new(
        "InvalidExtensionSize",
        "%0:_(s32) = G_ASSERT_ZEXT %s32, [1|0]",
        "G_ASSERT_ZEXT size must be at least 1 and less than the element width of s32, but is 0",
    ),
    Case::new(
        "InvalidAlignment",
        "%0:_(p3) = G_ASSERT_ALIGN %p3, [1|0]",
        "G_ASSERT_ALIGN alignment must be at least 1, but is 0",
    ),
    Case::new(
        "VectorBitfieldExtract",
        "%0:_([s32|<2 x s32>]) = G_UBFX [%s32|%v2s32], %s32, %s32",
        "bitfield extraction with G_UBFX is not supported on vectors",
    ),
    Case::new(
        "InvalidByteSwapSize",
        "%0:_([s16|s24]) = G_IMPLICIT_DEF; %1:_([s16|s24]) = G_BSWAP %0",
        "G_BSWAP size must be a multiple of 16 bits, but the type is s24",
    ),
    Case::new(
        "InvalidFpClassMask",
        "%0:_(s1) = G_IS_FPCLASS %s32, [1023|1024]",
        "incorrect floating-point class set: 1024 is not a 10-bit mask",
    ),
    Case::new(
        "ExpectedIntrinsicId",
        "%0:_(s32) = G_INTRINSIC [intrinsic(@llvm.amdgcn.workitem.id.x)|0]",
        "G_INTRINSIC first source operand must be an intrinsic ID, written intrinsic(@NAME)",
    ),
    // The constant bus and literals.
    Case::new(
        "MultipleLiterals",
        "$sgpr0 = S_AND_B32 1000, [1000|2000], implicit-def $scc",
        "S_AND_B32 uses more than one literal",
    ),
    Case::new(
        "ConstantBusViolation",
        "$vgpr0 = V_AND_B32_e64 $sgpr0, [$sgpr0|$sgpr1], implicit $exec",
        "V_AND_B32_e64 violates constant bus restriction: it uses $sgpr0 and $sgpr1, but the limit on gfx900 is 1",
    ),
    Case::new(
        "Vop3Literal",
        "$vgpr0 = V_AND_B32_e64 $vgpr0, [64|65], implicit $exec",
        "VOP3 instruction uses literal: 65 is not an inline constant, which V_AND_B32_e64 requires on gfx900",
    ),
    // Other target instructions.
    Case::new(
        "AccVgprWriteFromSgpr",
        "$agpr0 = V_ACCVGPR_WRITE_B32_e64 [$vgpr0|$sgpr0], implicit $exec",
        "V_ACCVGPR_WRITE_B32_e64 with an SGPR source is not supported on gfx908",
    )
    .with_cpu("gfx908"),
    Case::new(
        "SdwaUnsupported",
        "$vgpr0 = V_MOV_B32_sdwa 0, $vgpr0, 0, 6, 0, 6, implicit $exec",
        "SDWA is not supported on gfx1100",
    )
    .with_cpu("[gfx1030|gfx1100]"),
    Case::new(
        "InvalidSdwaSelection",
        "$vgpr0 = V_MOV_B32_sdwa 0, $vgpr0, 0, 6, 0, [6|7], implicit $exec",
        "invalid SDWA selection: src0_sel is 7, not 0 to 6",
    ),
    Case::new(
        "SdwaOperandNotVgpr",
        "$vgpr0 = V_MOV_B32_sdwa 0, $sgpr0, 0, 6, 0, 6, implicit $exec",
        "only VGPRs allowed as operands in SDWA instructions on fiji",
    )
    .with_cpu("[gfx900|fiji]"),
    Case::new(
        "SdwaOmodUnsupported",
        "$vgpr0 = V_RCP_F32_sdwa 0, $vgpr0, 0, 1, 6, 0, 6, implicit $mode, implicit $exec",
        "omod not allowed in SDWA instructions on fiji",
    )
    .with_cpu("[gfx900|fiji]"),
    Case::new(
        "SdwaCompareClampUnsupported",
        "$vcc = V_CMP_EQ_U32_sdwa 0, $vgpr0, 0, $vgpr1, [0|1], 6, 6, implicit-def $vcc, implicit $exec",
        "clamp not allowed in VOPC SDWA instructions on gfx900",
    ),
    Case::new(
        "SdwaPreservedDstNotTied",
        "$vgpr0 = V_MOV_B32_sdwa 0, $vgpr1, 0, 5, 2, 6, implicit $exec, implicit $vgpr0[(tied-def 0)|]",
        "dst register of V_MOV_B32_sdwa with UNUSED_PRESERVE must be an implicit use with (tied-def 0)",
    ),
    Case::new(
        "InvalidDppControl",
        "$vgpr0 = V_MOV_B32_dpp $vgpr0, $vgpr1, 304, 15, 15, 0, implicit $exec",
        "invalid dpp_ctrl value 304 on gfx1030",
    )
    .with_cpu("[gfx900|gfx1030]"),
    Case::new(
        "SopkImmediateOutOfRange",
        "$sgpr0 = S_MOVK_I32 [32767|32768]",
        "invalid immediate for SOPK instruction: S_MOVK_I32 takes -32768 to 32767, but has 32768",
    ),
    Case::new(
        "SopkImmediateOutOfRange",
        "S_CMPK_EQ_U32 $sgpr0, [65535|-1], implicit-def $scc",
        "invalid immediate for SOPK instruction: S_CMPK_EQ_U32 takes 0 to 65535, but has -1",
    ),
    Case::new(
        "MissingBranchTarget",
        "S_SUBVECTOR_LOOP_BEGIN [%bb.1|&symbol], $sgpr0, implicit-def $exec, implicit $exec; bb.1:",
        "branch instruction S_SUBVECTOR_LOOP_BEGIN is missing a basic block operand",
    )
    .with_cpu("gfx1010"),
    Case::new(
        "ImageWithoutMemOperand",
        "%0:vgpr_32 = IMAGE_LOAD_V1_V1 $vgpr0, undef %1:sgpr_256, 1, 0, 0, 0, 0, 0, 0, 0, implicit $exec [:: \
         (load (s32))|]",
        "missing memory operand from image instruction IMAGE_LOAD_V1_V1",
    ),
    Case::new(
        "ImageResultTooLarge",
        "%0:vgpr_32 = IMAGE_LOAD_V1_V1 $vgpr0, undef %1:sgpr_256, [1|3], 0, 0, 0, 0, 0, 0, 0, implicit $exec :: \
         (load (s32))",
        "image instruction returns too many registers for dst register class: IMAGE_LOAD_V1_V1 returns 2, but \
         the class has 1",
    ),
    Case::new(
        "FlatOffsetUnsupported",
        "$vgpr0 = FLAT_LOAD_DWORD $vgpr0_vgpr1, 4, 0, implicit $exec, implicit $flat_scr",
        "fiji does not support offsets in flat instructions",
    )
    .with_cpu("[gfx900|fiji]"),
    Case::new(
        "GdsUnsupported",
        "$vgpr0 = DS_READ_B32 $vgpr0, 0, 1, implicit $m0, implicit $exec",
        "GDS is not supported on gfx90a",
    )
    .with_cpu("[gfx900|gfx90a]"),
    Case::new(
        "ScalarStoreOffsetNotM0",
        "S_STORE_DWORD_SGPR $sgpr0, $sgpr2_sgpr3, [$m0|$sgpr1], 0",
        "scalar stores must use $m0 as offset register on fiji",
    )
    .with_cpu("fiji"),
    Case::new(
        "AgprMemoryAccessUnsupported",
        "$agpr0 = DS_ADD_RTN_U32_agpr $vgpr0, $agpr0, 0, 0, implicit $exec",
        "AGPR loads and stores are not supported on gfx908",
    )
    .with_cpu("[gfx90a|gfx908]"),
    Case::new(
        "MixedVgprAndAgprData",
        "$agpr0 = DS_ADD_RTN_U32_agpr $vgpr0, [$agpr0|$noreg], 0, 0, implicit $exec",
        "invalid register class: the data and dst operands of DS_ADD_RTN_U32_agpr must be all VGPRs or all AGPRs",
    )
    .with_cpu("gfx90a"),
    Case::new(
        "DivScaleSourceMismatch",
        "$vgpr0, $vcc = V_DIV_SCALE_F32_e64 0, [$vgpr1|$vgpr0], 0, $vgpr1, 0, $vgpr2, 0, 0, implicit $mode, \
         implicit $exec",
        "V_DIV_SCALE_F32_e64 requires src0 = src1 or src2",
    ),
    Case::new(
        "DivScaleAbsModifier",
        "$vgpr0, $vcc = V_DIV_SCALE_F32_e64 [1|2], $vgpr1, 0, $vgpr1, 0, $vgpr2, 0, 0, implicit $mode, implicit $exec",
        "ABS not allowed in VOP3B instruction V_DIV_SCALE_F32_e64",
    ),
    Case::new(
        "MovrelMissingImplicitOperands",
        "$vgpr0 = V_MOVRELS_B32_e32 $vgpr2, implicit $m0, implicit $exec[, implicit $vgpr2_vgpr3|]",
        "missing implicit register operands for the vector that V_MOVRELS_B32_e32 indexes",
    )
    .with_cpu("fiji"),
    // The control-flow graph.
    Case::new(
        "DuplicateSuccessor",
        "successors: %bb.1[|, %bb.1]; bb.1:",
        "bb.0 has duplicate entries for %bb.1 in its successor list",
    ),
    Case::new(
        "NonTerminatorAfterTerminator",
        "[S_NOP 0; S_ENDPGM 0|S_ENDPGM 0; S_NOP 0]",
        "non-terminator instruction S_NOP after the first terminator S_ENDPGM",
    ),
    Case::new(
        "MissingBranchTarget",
        "S_BRANCH [%bb.1|0]; bb.1:",
        "branch instruction S_BRANCH is missing a basic block operand",
    ),
    Case::new(
        "BranchTargetNotSuccessor",
        "successors: [%bb.1|]; S_BRANCH %bb.1; bb.1:",
        "bb.0 exits via a branch, but its target %bb.1 is not a CFG successor",
    ),
    Case::new(
        "FallthroughNotSuccessor",
        "successors: %bb.2[, %bb.1|]; S_CBRANCH_EXECZ %bb.2, implicit $exec; bb.1:; bb.2:",
        "bb.0 exits via conditional fall-through, but the next block is not a CFG successor",
    ),
    Case::new(
        "FallthroughOutOfFunction",
        "bb.1:; S_CBRANCH_EXECZ %bb.1, implicit $exec[; bb.2:|]",
        "bb.1 conditionally falls through out of the function",
    ),
    Case::new(
        "MissingBarrier",
        "successors: %bb.1; S_BRANCH %bb.1[|; S_CBRANCH_EXECZ %bb.1, implicit $exec]; bb.1:",
        "bb.0 exits via unconditional branch, but does not end with a barrier instruction",
    ),
    Case::new(
        "UnexpectedSuccessor",
        "successors: %bb.1[|, %bb.2]; bb.1:; bb.2:",
        "bb.0 has the unexpected successor %bb.2, which is not a branch target, fall-through or EH pad",
    ),
    // Liveness and SSA form.
    Case::new(
        "AllocatableLiveIn",
        "bb.1:; liveins: [$exec|$vgpr0]; %0:_(s32) = G_PHI %s32, %bb.0",
        "bb.1 has the allocatable live-in $vgpr0, but is not the entry block or an EH pad of a function with PHIs",
    )
    .with_liveness(),
    Case::new(
        "UndefinedPhysReg",
        "liveins: $vgpr0; S_NOP 0, implicit [$vgpr0|$vgpr1]",
        "using an undefined physical register: $vgpr1 was killed, or is neither in the 'liveins:' of bb.0 nor \
         defined before this use",
    )
    .with_liveness(),
    Case::new(
        "SccNotLiveOut",
        "S_CMP_EQ_U32 0, 0, implicit-def [|dead] $scc; bb.1:; liveins: $scc",
        "live-in register $scc of bb.1 is not live out from the predecessor bb.0",
    )
    .with_liveness(),
    Case::new(
        "VirtualRegWithoutDef",
        "S_NOP 0, implicit [undef|] %0:vgpr_32",
        "reading virtual register %0 without a def",
    )
    .with_liveness(),
    Case::new(
        "KilledVirtualReg",
        "$vgpr0 = COPY [|killed] %s32; $vgpr1 = COPY %s32",
        "using a killed virtual register: %s32 was killed on line 6",
    )
    .with_liveness(),
    Case::new(
        "KilledVirtualReg",
        "$vgpr0 = COPY [|killed] %s32; bb.1:; $vgpr1 = COPY %s32",
        "using a killed virtual register: %s32 was killed on line 6",
    )
    .with_liveness(),
    Case::new(
        "DefsDoNotDominateUse",
        "[|S_CBRANCH_EXECZ %bb.2, implicit $exec;] bb.1:; %0:sreg_32 = S_MOV_B32 0; bb.2:; $sgpr0 = COPY %0",
        "virtual register defs don't dominate all uses: %0 is not defined on every path to this use",
    )
    .with_liveness(),
    Case::new(
        "MultipleDefsInSsa",
        "%0:sreg_32 = S_MOV_B32 0; [%1|%0]:sreg_32 = S_MOV_B32 1",
        "multiple defs of virtual register %0 in SSA form",
    )
    .with_properties(Properties::SSA),
    Case::new(
        "SubRegDefInSsa",
        "[%0|undef %0.sub0]:sreg_64 = IMPLICIT_DEF",
        "subregister def of virtual register %0 in SSA form",
    )
    .with_properties(Properties::SSA),
];
