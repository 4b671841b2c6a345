//! The errors that the verifier reports.
//!
//! A message starts with the wording of LLVM's `MachineVerifier` or `SIInstrInfo::verifyInstruction`, where they have
//! the same check. `syntax::explain_incompatible_mir` matches parts of the messages about operand counts and classes.

use std::fmt;
use std::ops::RangeInclusive;

use itertools::Itertools;

use crate::target::{Cpu, InstrDesc, OpName, Opcode, OperandInfo, PhysReg, RegClass, SubReg};
use crate::{Bank, Diagnostic, Function, Instr, Operand, Ty};

/// A violated invariant and its source line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VerifierError {
    /// The 1-based line of the instruction or block, or 0 if it has none.
    pub line: u32,
    /// The invariant.
    pub kind: ErrorKind,
}

impl VerifierError {
    /// Returns true if both errors have the same variant and line, although a pass may have renamed their operands.
    pub fn has_same_cause(&self, other: &VerifierError) -> bool {
        self.line == other.line && std::mem::discriminant(&self.kind) == std::mem::discriminant(&other.kind)
    }
}

impl fmt::Display for VerifierError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "line {}: {}", self.line, self.kind)
    }
}

impl std::error::Error for VerifierError {}

impl From<VerifierError> for Diagnostic {
    fn from(error: VerifierError) -> Diagnostic {
        Diagnostic::from_line(error.line, error.kind.to_string())
    }
}

/// Identifies an operand within an instruction. Displays as `operand 1 (src0) of S_MOV_B32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OperandPosition {
    /// The descriptor of the instruction.
    pub desc: InstrDesc,
    /// The operand index.
    pub index: usize,
}

impl OperandPosition {
    #[inline]
    pub(super) fn new(instr: Instr, index: usize) -> OperandPosition {
        OperandPosition { desc: instr.get_desc(), index }
    }
}

impl fmt::Display for OperandPosition {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (opcode, index) = (self.desc.opcode(), self.index);
        match self.desc.get_operand_info(index).and_then(OperandInfo::get_name) {
            Some(name) => write!(formatter, "operand {index} ({name}) of {opcode}"),
            None => write!(formatter, "operand {index} of {opcode}"),
        }
    }
}

/// An operand and its MIR syntax. Printing an operand requires its function, which an error does not borrow.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PrintedOperand {
    /// The operand.
    pub operand: Operand,
    text: Box<str>,
}

impl PrintedOperand {
    #[cold]
    pub(super) fn new(func: &Function, operand: impl Into<Operand>) -> PrintedOperand {
        let operand = operand.into();
        PrintedOperand { operand, text: func.format_operand(operand).into() }
    }
}

impl fmt::Display for PrintedOperand {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

/// Formats the names of the explicit operands of `desc` in parentheses, or nothing unless most are named.
fn format_operand_names(desc: InstrDesc) -> String {
    let names = || desc.iter_operands().map(OperandInfo::get_name);
    if 2 * names().flatten().count() <= desc.get_operand_count() {
        return String::new();
    }
    format!(" ({})", names().map(|name| name.map_or("_".to_owned(), |name| name.to_string())).format(", "))
}

/// Defines [`ErrorKind`] from entries of the form `Variant { fields } => format arguments;`.
macro_rules! define_error_kinds {
    ($($variant:ident $({ $($field:ident: $type:ty),+ })? => $message:literal $(, $argument:expr)*;)+) => {
        /// An invariant that a function violates. Blocks are identified by their numbers.
        #[derive(Clone, Debug, PartialEq, Eq)]
        #[allow(missing_docs, reason = "the message of a variant describes its fields")]
        pub enum ErrorKind {
            $(#[doc = concat!("`", $message, "`")] $variant $({ $($field: $type),+ })?,)+
        }

        impl ErrorKind {
            /// The names of all variants.
            pub const NAMES: &[&str] = &[$(stringify!($variant)),+];

            /// Returns the name of the variant.
            pub fn get_name(&self) -> &'static str {
                match self {
                    $(Self::$variant { .. } => stringify!($variant),)+
                }
            }
        }

        impl fmt::Display for ErrorKind {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                match self {
                    $(Self::$variant $({ $($field),+ })? => write!(formatter, $message $(, $argument)*),)+
                }
            }
        }
    };
}

define_error_kinds! {
    // Instruction descriptors.
    TooFewVariadicOperands { desc: InstrDesc, actual: usize } =>
        "too few operands: {} takes at least {}, but has {actual}", desc.opcode(), desc.get_operand_count();
    OperandCountMismatch { desc: InstrDesc, actual: usize } =>
        "incorrect number of operands: {} takes {} explicit operands{}, but has {actual}",
        desc.opcode(), desc.get_operand_count(), format_operand_names(*desc);
    UnexpectedNoConvergent { opcode: Opcode } =>
        "'noconvergent' flag expected only on convergent instructions, but {opcode} is not convergent";
    MissingMayLoad { opcode: Opcode } => "missing mayLoad flag: {opcode} has a 'load' memory operand";
    MissingMayStore { opcode: Opcode } => "missing mayStore flag: {opcode} has a 'store' memory operand";

    // Operand kinds.
    ExpectedExplicitDef { position: OperandPosition } =>
        "explicit definition must be a register: {position} must be a def, written before '='";
    ExplicitOperandIsDef { position: OperandPosition } => "explicit operand marked as def: {position} must be a use";
    ExplicitOperandIsImplicit { position: OperandPosition } => "explicit operand marked as implicit: {position}";
    ExpectedRegister { position: OperandPosition } => "{position} must be a register";
    ExpectedRegisterUse { position: OperandPosition } => "{position} must be a register use";
    ExpectedImmediate { position: OperandPosition } => "{position} must be an immediate";
    ExpectedBlock { position: OperandPosition } => "{position} must be a basic block";
    ExpectedSubRegIndex { position: OperandPosition } =>
        "{position} must be a subregister index, such as %subreg.sub0";
    FpImmediate { position: OperandPosition } =>
        "FPImm machine operands are not supported: {position} must be bitcast to an integer";
    IllegalImmediate { position: OperandPosition } =>
        "illegal immediate value for operand: {position} must be a register or an inline constant";

    // Tied operands.
    UnexpectedTie { position: OperandPosition } => "explicit operand should not be tied: {position}";
    TiedDefMismatch { position: OperandPosition, def_index: usize } =>
        "tied def doesn't match the descriptor: {position} must be tied to operand {def_index}";
    TiedPhysRegMismatch { position: OperandPosition, def_index: usize } =>
        "tied physical registers must match: {position} is tied to operand {def_index}";
    TiedUseNotRegister { position: OperandPosition } => "tied use must be a register: {position}";

    // Register operands.
    IllegalPhysReg { position: OperandPosition, reg: PhysReg, expected: RegClass } =>
        "illegal physical register for instruction: {position} must be in {expected}, but is ${reg}";
    IllegalVirtualReg { position: OperandPosition, reg: PrintedOperand, expected: RegClass, actual: RegClass } =>
        "illegal virtual register for instruction: {position} must be in {expected}, but {reg} is in {actual}";
    RenamableReservedReg { position: OperandPosition, reg: PhysReg } =>
        "'renamable' set on reserved register: {position} is ${reg}";
    UndefDefWithoutSubReg { position: OperandPosition } =>
        "undef virtual register def operands require a subregister: {position}";
    InvalidSubRegIndex { position: OperandPosition, sub: SubReg, class: RegClass } =>
        "invalid subregister index for virtual register: {position} has the class {class}, which \
         does not support {sub}";
    UnalignedVectorReg { position: OperandPosition, cpu: Cpu } =>
        "{cpu} requires even aligned vector registers: {position}";

    // Generic virtual registers.
    UndefGenericReg { position: OperandPosition } => "generic virtual register use cannot be undef: {position}";
    GenericRegInSelectedFunction { position: OperandPosition } =>
        "generic virtual register invalid in a 'selected' function: {position} has no register class";
    GenericRegWithoutType { position: OperandPosition } =>
        "generic virtual register must have a valid type: {position}";
    RegBankTooSmall { position: OperandPosition, bank: Bank, ty: Ty } =>
        "register bank is too small for virtual register: {position} has the type {ty} and the bank {}",
        bank.get_name();
    MissingRegBank { position: OperandPosition } =>
        "generic virtual register must have a bank in a 'regBankSelected' function: {position}";
    GenericRegWithSubReg { position: OperandPosition } =>
        "generic virtual register does not allow subregister index: {position}";
    MissingRegClass { position: OperandPosition, reg: PrintedOperand, expected: RegClass } =>
        "virtual register does not match instruction constraint: {position} must be in {expected}, \
         but {reg} has no class";

    // Target-independent instructions.
    InsertedValueTooLarge { bits: u32, sub: SubReg } =>
        "INSERT_SUBREG expected inserted value to fit the subregister: the value has {bits} bits, but {sub} has {}",
        sub.get_bit_width();
    MissingDebugLocation { opcode: Opcode } => "missing 'debug-location' for debug instruction {opcode}";
    IllegalVectorToScalarCopy => "illegal copy from vector register to SGPR in a function that is not in SSA form";
    CopyTypeMismatch { dst: Ty, src: Ty } => "COPY is illegal with mismatching types: from {src} to {dst}";
    CopySizeMismatch { dst_bits: u32, src_bits: u32 } =>
        "COPY is illegal with mismatching sizes: from {src_bits} bits to {dst_bits} bits";
    RegSequenceOperandCount =>
        "invalid number of operands for REG_SEQUENCE: expected pairs of a register and a subregister index";
    InvalidRegSequenceDef => "REG_SEQUENCE must define a virtual register without a subregister index";
    InvalidInlineAsmHeader =>
        "inline asm must start with an asm string, such as &\"s_nop 0\", and an immediate with its flags";
    UnknownInlineAsmFlags { flags: i64 } => "unknown asm flags: {flags}";
    IncompleteInlineAsmGroup => "missing operands in last group of inline asm";
    ExplicitOperandAfterInlineAsmGroups => "expected implicit register after groups of inline asm";

    // PHIs.
    PhiInNoPhisFunction => "found PHI instruction with the 'noPhis' property set";
    PhiAfterNonPhi => "found PHI instruction after non-PHI";
    InvalidPhiDef => "expected first PHI operand to be a virtual register def without flags";
    InvalidPhiOperands => "expected PHI operands to be pairs of a register use without flags and a basic block";
    PhiInputNotPredecessor { input: usize, block: usize } =>
        "invalid PHI input: %bb.{input} is not a predecessor of bb.{block}";
    MissingPhiOperand { predecessor: usize } => "missing PHI operand for the predecessor %bb.{predecessor}";

    // Generic instructions.
    GenericInstrInSelectedFunction { opcode: Opcode } =>
        "unexpected generic instruction {opcode} in a 'selected' function";
    GenericInstrWithPhysReg { position: OperandPosition } =>
        "generic instruction cannot have physical register: {position}";
    MissingType { position: OperandPosition } =>
        "generic instruction is missing a virtual register type: {position}";
    TypeMismatch { position: OperandPosition, actual: Ty, expected_index: usize, expected: Ty } =>
        "type mismatch in generic instruction: {position} is {actual}, but operand {expected_index} is {expected}";
    ElementCountMismatch { opcode: Opcode, first: Ty, second: Ty } =>
        "operand types must preserve number of vector elements: {opcode} has {first} and {second}";
    InvalidConversion { opcode: Opcode, dst: Ty, src: Ty } => "{opcode} cannot convert {src} to {dst}";
    InvalidMerge { opcode: Opcode, dst: Ty, src: Ty, src_count: u64 } =>
        "{opcode} result type {dst} is inconsistent with {src_count} source operands of type {src}";
    InvalidUnmerge { dst: Ty, dst_count: u64, src: Ty } =>
        "G_UNMERGE_VALUES source type {src} does not match {dst_count} destination operands of type {dst}";
    InvalidBitRange { opcode: Opcode, narrow: Ty, offset: i64, wide: Ty } =>
        "{opcode} of {narrow} at bit offset {offset} is not a proper subrange of {wide}";
    InvalidVectorElementTypes { opcode: Opcode, vector: Ty, element: Ty } =>
        "{opcode} requires a vector and a scalar or pointer element, but has {vector} and {element}";
    InvalidVectorIndexType { opcode: Opcode, ty: Ty } => "the index of {opcode} must have 32 bits, but is {ty}";
    ExpectedShuffleMask => "incorrect mask operand type for G_SHUFFLE_VECTOR: expected shufflemask(...)";
    ShuffleElementTypeMismatch { dst: Ty, src: Ty } =>
        "G_SHUFFLE_VECTOR cannot change element type: from {src} to {dst}";
    ShuffleMaskLengthMismatch { dst: Ty, length: usize } =>
        "wrong result type for shufflemask: the mask has {length} elements, but the result is {dst}";
    ShuffleIndexOutOfBounds { index: u64, src: Ty } =>
        "out of bounds shuffle index {index} for two sources of type {src}";
    AddressNotPointer { opcode: Opcode, ty: Ty } =>
        "generic memory instruction must access a pointer: the address of {opcode} is {ty}";
    MemOperandCountMismatch { opcode: Opcode, expected: usize, actual: usize } =>
        "incorrect number of memory operands: {opcode} takes {expected}, but has {actual}";
    MemorySizeTooLarge { opcode: Opcode, bits: u32, ty: Ty } =>
        "memory size of {bits} bits is too large for {opcode} of {ty}";
    WrongMemOperandKinds { opcode: Opcode } =>
        "wrong memory operand types: {opcode} takes a store, followed by a load if it has a source address";
    InconsistentAddressSpace { position: OperandPosition, address_space: u32 } =>
        "inconsistent address space: {position} must be a p{address_space} to match its memory operand";
    InvalidPointerArithmetic { opcode: Opcode, base: Ty, offset: Ty } =>
        "{opcode} requires a pointer and an integer, but has {base} and {offset}";
    PointerIndexSizeMismatch { base: Ty, index_bits: u32, offset: Ty } =>
        "G_PTR_ADD offset must match index size for address space: {base} requires {index_bits} bits, \
         but the offset is {offset}";
    InvalidStackAllocTypes => "G_DYN_STACKALLOC requires a pointer result and a scalar size";
    ExpectedTypedInteger => "G_CONSTANT operand must be a typed integer, such as i32 1";
    ExpectedTypedFloat => "G_FCONSTANT operand must be a typed floating-point constant, such as float 1.0";
    ConstantSizeMismatch { bits: u32, ty: Ty } =>
        "inconsistent constant size: a constant of {bits} bits cannot have the type {ty}";
    InvalidThreeWayCompare { opcode: Opcode, dst: Ty, src: Ty } =>
        "{opcode} requires integer operands and a result of at least 2 bits, but compares {src} to produce {dst}";
    MixedShiftOperands { opcode: Opcode, value: Ty, amount: Ty } =>
        "shifts and rotates require operands to be either all scalars or all vectors: {opcode} has \
         {value} and {amount}";
    InvalidExtensionSize { opcode: Opcode, bits: i64, ty: Ty } =>
        "{opcode} size must be at least 1 and less than the element width of {ty}, but is {bits}";
    InvalidAlignment { alignment: i64 } => "G_ASSERT_ALIGN alignment must be at least 1, but is {alignment}";
    VectorBitfieldExtract { opcode: Opcode } => "bitfield extraction with {opcode} is not supported on vectors";
    InvalidByteSwapSize { ty: Ty } => "G_BSWAP size must be a multiple of 16 bits, but the type is {ty}";
    InvalidFpClassMask { mask: i64 } => "incorrect floating-point class set: {mask} is not a 10-bit mask";
    ExpectedIntrinsicId { opcode: Opcode } =>
        "{opcode} first source operand must be an intrinsic ID, written intrinsic(@NAME)";

    // The constant bus and literals.
    MultipleLiterals { opcode: Opcode } => "{opcode} uses more than one literal";
    ConstantBusViolation { opcode: Opcode, uses: Box<[PrintedOperand]>, limit: usize, cpu: Cpu } =>
        "{opcode} violates constant bus restriction: it uses {}, but the limit on {cpu} is {limit}",
        uses.iter().format(" and ");
    Vop3Literal { opcode: Opcode, literal: PrintedOperand, cpu: Cpu } =>
        "VOP3 instruction uses literal: {literal} is not an inline constant, which {opcode} requires on {cpu}";

    // Other target instructions.
    AccVgprWriteFromSgpr { opcode: Opcode, cpu: Cpu } => "{opcode} with an SGPR source is not supported on {cpu}";
    SdwaUnsupported { cpu: Cpu } => "SDWA is not supported on {cpu}";
    InvalidSdwaSelection { name: OpName, value: i64 } => "invalid SDWA selection: {name} is {value}, not 0 to 6";
    SdwaOperandNotVgpr { cpu: Cpu } => "only VGPRs allowed as operands in SDWA instructions on {cpu}";
    SdwaOmodUnsupported { cpu: Cpu } => "omod not allowed in SDWA instructions on {cpu}";
    SdwaCompareClampUnsupported { cpu: Cpu } => "clamp not allowed in VOPC SDWA instructions on {cpu}";
    SdwaPreservedDstNotTied { opcode: Opcode } =>
        "dst register of {opcode} with UNUSED_PRESERVE must be an implicit use with (tied-def 0)";
    InvalidDppControl { control: i64, cpu: Cpu } => "invalid dpp_ctrl value {control} on {cpu}";
    SopkImmediateOutOfRange { opcode: Opcode, value: i64, range: RangeInclusive<i64> } =>
        "invalid immediate for SOPK instruction: {opcode} takes {} to {}, but has {value}", range.start(), range.end();
    ImageWithoutMemOperand { opcode: Opcode } => "missing memory operand from image instruction {opcode}";
    ImageResultTooLarge { opcode: Opcode, dwords: u32, dst_dwords: u32 } =>
        "image instruction returns too many registers for dst register class: {opcode} returns {dwords}, \
         but the class has {dst_dwords}";
    FlatOffsetUnsupported { cpu: Cpu } => "{cpu} does not support offsets in flat instructions";
    GdsUnsupported { cpu: Cpu } => "GDS is not supported on {cpu}";
    ScalarStoreOffsetNotM0 { cpu: Cpu } => "scalar stores must use $m0 as offset register on {cpu}";
    AgprMemoryAccessUnsupported { cpu: Cpu } => "AGPR loads and stores are not supported on {cpu}";
    MixedVgprAndAgprData { opcode: Opcode } =>
        "invalid register class: the data and dst operands of {opcode} must be all VGPRs or all AGPRs";
    DivScaleSourceMismatch { opcode: Opcode } => "{opcode} requires src0 = src1 or src2";
    DivScaleAbsModifier { opcode: Opcode } => "ABS not allowed in VOP3B instruction {opcode}";
    MovrelMissingImplicitOperands { opcode: Opcode } =>
        "missing implicit register operands for the vector that {opcode} indexes";

    // The control-flow graph.
    DuplicateSuccessor { block: usize, successor: usize } =>
        "bb.{block} has duplicate entries for %bb.{successor} in its successor list";
    NonTerminatorAfterTerminator { opcode: Opcode, terminator: Opcode } =>
        "non-terminator instruction {opcode} after the first terminator {terminator}";
    MissingBranchTarget { opcode: Opcode } => "branch instruction {opcode} is missing a basic block operand";
    BranchTargetNotSuccessor { block: usize, target: usize } =>
        "bb.{block} exits via a branch, but its target %bb.{target} is not a CFG successor";
    FallthroughNotSuccessor { block: usize } =>
        "bb.{block} exits via conditional fall-through, but the next block is not a CFG successor";
    FallthroughOutOfFunction { block: usize } => "bb.{block} conditionally falls through out of the function";
    MissingBarrier { block: usize } =>
        "bb.{block} exits via unconditional branch, but does not end with a barrier instruction";
    UnexpectedSuccessor { block: usize, successor: usize } =>
        "bb.{block} has the unexpected successor %bb.{successor}, which is not a branch target, fall-through or EH pad";

    // Liveness and SSA form.
    AllocatableLiveIn { block: usize, reg: PhysReg } =>
        "bb.{block} has the allocatable live-in ${reg}, but is not the entry block or an EH pad of \
         a function with PHIs";
    UndefinedPhysReg { reg: PhysReg, block: usize } =>
        "using an undefined physical register: ${reg} was killed, or is neither in the 'liveins:' of bb.{block} \
         nor defined before this use";
    SccNotLiveOut { block: usize, predecessor: usize } =>
        "live-in register $scc of bb.{block} is not live out from the predecessor bb.{predecessor}";
    VirtualRegWithoutDef { reg: PrintedOperand } => "reading virtual register {reg} without a def";
    KilledVirtualReg { reg: PrintedOperand, kill_line: u32 } =>
        "using a killed virtual register: {reg} was killed on line {kill_line}";
    DefsDoNotDominateUse { reg: PrintedOperand } =>
        "virtual register defs don't dominate all uses: {reg} is not defined on every path to this use";
    MultipleDefsInSsa { reg: PrintedOperand } => "multiple defs of virtual register {reg} in SSA form";
    SubRegDefInSsa { reg: PrintedOperand } => "subregister def of virtual register {reg} in SSA form";
}
