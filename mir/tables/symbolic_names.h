// Symbolic names for values that LLVM exposes only as numbers. Each name has a witness, an opcode that is known to
// have it, so that the generator fails on a release that renumbers the values instead of printing incorrect tables.

#pragma once

#include "private.h"

constexpr const char *OperandNameWitnesses[] = {
    "V_FMA_F32_e64 vdst src0_modifiers src0 src1_modifiers src1 src2_modifiers src2 clamp omod",
    "V_ADD_CO_U32_e64 vdst sdst src0 src1 clamp",
    "V_PK_FMA_F16 vdst src0_modifiers src0 src1_modifiers src1 src2_modifiers src2 clamp op_sel op_sel_hi neg_lo neg_hi",
    "V_ADD_F32_sdwa vdst src0_modifiers src0 src1_modifiers src1 clamp omod dst_sel dst_unused src0_sel src1_sel",
    "V_ADD_F32_dpp vdst old src0_modifiers src0 src1_modifiers src1 dpp_ctrl row_mask bank_mask bound_ctrl",
    "V_ADD_F32_dpp8_gfx10 vdst old src0_modifiers src0 src1_modifiers src1 dpp8 fi",
    "V_CVT_PK_FP8_F32_e64 vdst src0_modifiers src0 src1_modifiers src1 vdst_in op_sel",
    "V_CVT_F32_FP8_OP_SEL_e64 vdst src0 byte_sel",
    "V_BITOP3_B32_e64 vdst src0 src1 src2 bitop3",
    "V_MADAK_F32 vdst src0 src1 imm",
    "V_DUAL_MUL_F32_e32_X_MUL_F32_e32_gfx11 vdstX vdstY src0X vsrc1X src0Y vsrc1Y",
    "S_MOVK_I32 sdst simm16",
    "S_BITSET0_B32 sdst src0 sdst_in",
    "S_LOAD_DWORD_SGPR_IMM sdst sbase soffset offset cpol",
    "SI_SPILL_S32_SAVE data addr",
    "SI_CALL dst src0 callee",
    "SI_INDIRECT_DST_V1 vdst src idx offset val",
    "BUFFER_LOAD_DWORD_OFFEN vdata vaddr srsrc soffset offset cpol swz",
    "BUFFER_ATOMIC_ADD_OFFEN_RTN vdata vdata_in vaddr srsrc soffset offset cpol",
    "TBUFFER_LOAD_FORMAT_X_OFFEN vdata vaddr srsrc soffset offset format cpol swz",
    "GLOBAL_LOAD_DWORD_SADDR vdst saddr vaddr offset cpol",
    "DS_READ_B32 vdst addr offset gds",
    "DS_WRITE2_B32 addr data0 data1 offset0 offset1 gds",
    "IMAGE_SAMPLE_V4_V2 vdata vaddr srsrc ssamp dmask unorm cpol r128 tfe lwe da d16",
    "IMAGE_SAMPLE_V4_V2_gfx12 vdata vaddr0 vaddr1 rsrc samp dmask dim unorm cpol r128 a16 tfe lwe d16",
};

// `src` accepts a register, an inline constant or a literal; `inline` accepts no literal; `acc` is the accumulator of
// a matrix instruction; `literal` is a constant that is always part of the encoding.
constexpr struct {
  const char *kind, *opcode;
  unsigned index;
} OperandKindWitnesses[] = {
    {"any", "PHI", 0},
    {"imm", "S_ENDPGM", 0},
    {"reg", "S_MOV_B32", 0},
    {"block", "S_BRANCH", 0},
    {"genericimm", "G_SEXT_INREG", 2},
    {"modifiers", "V_ADD_F32_e64", 1},
    {"sdwadst", "V_CMP_EQ_F32_sdwa", 0},
    {"src.I16", "V_ADD_U16_e64", 1},
    {"src.I32", "S_MOV_B32", 1},
    {"src.I64", "S_MOV_B64", 1},
    {"src.Bf16", "V_COS_BF16_e32", 1},
    {"src.F16", "S_ADD_F16", 1},
    {"src.F32", "S_ADD_F32", 1},
    {"src.F64", "V_ADD_F64_e64", 2},
    {"src.V2I16", "V_PK_ADD_U16", 2},
    {"src.V2Bf16", "V_CVT_SCALEF32_PK_BF8_BF16_e64", 2},
    {"src.V2F16", "V_PK_ADD_F16", 2},
    {"src.V2F16Splat", "V_PK_FMAC_F16_e32", 1},
    {"src.V2F16Literal", "V_CVT_PK_BF8_F16_gfx1250_e64", 2},
    {"src.V2I32", "V_PERM_PK16_B4_U4_e64", 3},
    {"src.V2F32", "V_PK_ADD_F32", 2},
    {"inline.I16", "V_ADD_U16_sdwa", 2},
    {"inline.I32", "V_ADD_U32_sdwa", 2},
    {"inline.I64", "S_CBRANCH_G_FORK", 0},
    {"inline.Bf16", "V_DOT2_BF16_BF16_e64_dpp", 7},
    {"inline.F16", "V_ADD_F16_sdwa", 2},
    {"inline.F32", "V_ADD_F32_sdwa", 2},
    {"inline.F64", "V_ADD_F64_e64_dpp", 5},
    {"inline.V2Bf16", "V_DOT2C_F32_BF16_e64_dpp", 5},
    {"inline.V2F16", "V_DOT2C_F32_F16_e64_dpp", 5},
    {"inline.I32", "S_BARRIER_INIT_IMM", 0},
    {"inline.I32Pair", "AV_MOV_B64_IMM_PSEUDO", 1},
    {"literal.I16", "V_FMAAK_F16", 3},
    {"literal.I32", "V_FMAAK_F32", 3},
    {"literal.I64", "V_FMAAK_F64", 3},
    {"acc.I32", "V_MFMA_I32_4X4X4I8_e64", 3},
    {"acc.F32", "V_MFMA_F32_16X16X128_F8F6F4_f4_f4_e64", 3},
    {"acc.F64", "V_MFMA_F64_16X16X4F64_e64", 3},
#if LLVM_VERSION_MAJOR >= 23
    {"src.V2I64", "V_PK_ADD_NC_U64", 2},
    {"src.V2F64", "V_PK_ADD_F64", 2},
#endif
};

constexpr struct {
  const char *name;
  unsigned bit;
} GeneralFlags[] = {
    {"Generic", llvm::MCID::PreISelOpcode},
    {"Variadic", llvm::MCID::Variadic},
    {"Pseudo", llvm::MCID::Pseudo},
    {"Meta", llvm::MCID::Meta},
    {"Return", llvm::MCID::Return},
    {"Call", llvm::MCID::Call},
    {"Barrier", llvm::MCID::Barrier},
    {"Terminator", llvm::MCID::Terminator},
    {"Branch", llvm::MCID::Branch},
    {"IndirectBranch", llvm::MCID::IndirectBranch},
    {"Compare", llvm::MCID::Compare},
    {"MoveImm", llvm::MCID::MoveImm},
    {"MoveReg", llvm::MCID::MoveReg},
    {"MayLoad", llvm::MCID::MayLoad},
    {"MayStore", llvm::MCID::MayStore},
    {"MayRaiseFpException", llvm::MCID::MayRaiseFPException},
    {"NotDuplicable", llvm::MCID::NotDuplicable},
    {"SideEffects", llvm::MCID::UnmodeledSideEffects},
    {"Commutable", llvm::MCID::Commutable},
    {"Rematerializable", llvm::MCID::Rematerializable},
    {"CheapAsMove", llvm::MCID::CheapAsAMove},
    {"ExtraSrcRegAllocReq", llvm::MCID::ExtraSrcRegAllocReq},
    {"ExtraDefRegAllocReq", llvm::MCID::ExtraDefRegAllocReq},
    {"Convergent", llvm::MCID::Convergent},
    {"VariadicOpsAreDefs", llvm::MCID::VariadicOpsAreDefs},
};

constexpr struct {
  const char *name;
  unsigned bit;
  const char *opcode;
} TargetFlags[] = {
    {"Salu", 0, "S_MOV_B32"},
    {"Valu", 1, "V_MOV_B32_e32"},
    {"Sop1", 2, "S_MOV_B32"},
    {"Sop2", 3, "S_ADD_U32"},
    {"Sopc", 4, "S_CMP_EQ_U32"},
    {"Sopk", 5, "S_MOVK_I32"},
    {"Sopp", 6, "S_ENDPGM"},
    {"Vop1", 7, "V_MOV_B32_e32"},
    {"Vop2", 8, "V_ADD_F32_e32"},
    {"Vopc", 9, "V_CMP_EQ_U32_e32"},
    {"Vop3", 10, "V_ADD_F32_e64"},
    {"Vop3p", 12, "V_PK_ADD_U16"},
    {"Vintrp", 13, "V_INTERP_P1_F32"},
    {"Sdwa", 14, "V_ADD_F32_sdwa"},
    {"Dpp", 15, "V_ADD_F32_dpp"},
    {"Transcendental", 16, "V_RCP_F32_e32"},
    {"Mubuf", 17, "BUFFER_LOAD_DWORD_OFFEN"},
    {"Mtbuf", 18, "TBUFFER_LOAD_FORMAT_X_OFFEN"},
    {"Smem", 19, "S_LOAD_DWORD_IMM"},
    {"Mimg", 20, "IMAGE_SAMPLE_V4_V2"},
    {"Vimage", 21, "IMAGE_LOAD_V4_V2_gfx12"},
    {"Vsample", 22, "IMAGE_SAMPLE_V4_V2_gfx12"},
    {"Export", 23, "EXP"},
    {"Flat", 24, "FLAT_LOAD_DWORD"},
    {"Ds", 25, "DS_READ_B32"},
    {"Spill", 26, "SI_SPILL_S32_SAVE"},
    {"LdsDirect", 28, "LDS_DIRECT_LOAD"},
    {"Vinterp", 29, "V_INTERP_P10_F32_inreg"},
    {"Gather4", 37, "IMAGE_GATHER4_V4_V2"},
    {"Tensor", 38, LLVM_VERSION_MAJOR >= 23 ? "TENSOR_LOAD_TO_LDS_d4" : "TENSOR_LOAD_TO_LDS"},
    {"ScalarStore", 39, "S_STORE_DWORD_IMM"},
    {"FixedSize", 40, "S_ENDPGM"},
    {"OpSel", 42, "V_FMA_F16_gfx9_e64"},
    {"FpClamp", 45, "V_ADD_F32_e64"},
    {"IntClamp", 46, "V_ADD_CO_U32_e64"},
    {"ClampLo", 47, "V_PK_ADD_F16"},
    {"ClampHi", 48, "V_PK_ADD_F16"},
    {"Packed", 49, "V_PK_ADD_F16"},
    {"FlatGlobal", 51, "GLOBAL_LOAD_DWORD"},
    {"Mai", 54, "V_ACCVGPR_READ_B32_e64"},
    {"Dot", 55, "V_DOT2_F32_F16"},
    {"FlatScratch", 56, "SCRATCH_LOAD_DWORD"},
    {"AtomicNoReturn", 57, "GLOBAL_ATOMIC_ADD"},
    {"AtomicReturn", 58, "GLOBAL_ATOMIC_ADD_RTN"},
    {"Wmma", 59, "V_WMMA_F32_16X16X16_F16_twoaddr_w32"},
    {"NeverUniform", 61, "SI_IF"},
    {"Gws", 62, "DS_GWS_INIT"},
    {"Swmmac", 63, "V_SWMMAC_BF16_16X16X32_BF16_w64_twoaddr"},
};

// The TSFlags bit of a register class for each register file.
constexpr struct {
  char letter;
  unsigned bit;
} ClassFiles[] = {{'s', 4}, {'v', 2}, {'a', 3}};

constexpr struct {
  const char *name;
  int (*lookUp)(llvm::OpcodeNumber);
} Relations[] = {
    {"E32", llvm::AMDGPU::getVOPe32},
    {"E64", llvm::AMDGPU::getVOPe64},
    {"Commuted", llvm::AMDGPU::getCommuteRev},
    {"Commuted", llvm::AMDGPU::getCommuteOrig},
    {"Addr64", llvm::AMDGPU::getAddr64Inst},
    {"IfAddr64", llvm::AMDGPU::getIfAddr64Inst},
    {"GlobalVaddr", llvm::AMDGPU::getGlobalVaddrOp},
    {"ScratchSsFromSv", llvm::AMDGPU::getFlatScratchInstSSfromSV},
    {"ScratchSvFromSs", llvm::AMDGPU::getFlatScratchInstSVfromSS},
    {"ScratchSvFromSvs", llvm::AMDGPU::getFlatScratchInstSVfromSVS},
    {"Sopk", llvm::AMDGPU::getSOPKOp},
    {"Dpp32", llvm::AMDGPU::getDPPOp32},
    {"Dpp64", llvm::AMDGPU::getDPPOp64},
    {"Cmpx", llvm::AMDGPU::getVCMPXOpFromVCMP},
    {"Sdwa", llvm::AMDGPU::getSDWAOp},
    {"WithoutSdwa", llvm::AMDGPU::getBasicFromSDWAOp},
    {"MfmaEarlyClobber", llvm::AMDGPU::getMFMAEarlyClobberOp},
};

// Corrections to LLVM's instruction flags. `pattern` is a regular expression for the opcode name.
constexpr struct {
  const char *flag;
  bool value;
  const char *pattern;
} FlagCorrections[] = {
    // The result in one lane depends on the values in other lanes, or on which of them are active.
    {"Convergent", true, "^V_(PERMLANE|WMMA_|MFMA_)|_dpp|^SI_KILL_.*_TERMINATOR$|^S_ALLOC_VGPR"},
    // The low dword of the result comes from src0, and the high one from src1.
    {"Commutable", false, "^V_PK_MOV_B32"},
};
