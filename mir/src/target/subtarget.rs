//! A CPU with its features and wave size.

use super::availability::Availability;
use super::tables::{
    CPU_ENCODINGS, CPU_FEATURES, FEATURE_CLOSURES, FEATURE_WORDS, MODE_CLASSES, MODE_SLOTS, OPERANDS, WAVES,
};
use super::{
    Cpu, Feature, Flag, InstrDesc, Opcode, OperandInfo, Os, PhysReg, RegClass, RegFile, Relation, Release, TargetError,
    Triple, class, family, feature, reg,
};
use crate::suggest::format_suggestion;

impl Feature {
    /// Returns true if `token` of a feature list contains a stray shell quote, literal or escaped as in LLVM IR.
    /// Such a token is ignored, as in llc.
    pub fn is_misquoted(token: &str) -> bool {
        token.contains('"') || token.contains("\\22")
    }
}

/// A generation of the instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Generation {
    /// Southern Islands.
    Gfx6,
    /// Sea Islands.
    Gfx7,
    /// Volcanic Islands.
    Gfx8,
    /// Vega and CDNA.
    Gfx9,
    /// RDNA 1 and 2.
    Gfx10,
    /// RDNA 3.
    Gfx11,
    /// RDNA 4, and gfx125x.
    Gfx12,
    /// gfx13xx.
    Gfx13,
}

/// The LLVM release, CPU, OS and features that a function is compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Subtarget {
    release: Release,
    cpu: Cpu,
    triple: Triple,
    generation: Generation,
    features: [u64; FEATURE_WORDS],
    /// Whether the feature list has `-xnack`. Without either form of it, code must run with XNACK on and off.
    is_xnack_disabled: bool,
    availability: Availability,
    /// The row of `WAVES`.
    wave_table_row: u16,
}

impl Subtarget {
    /// Creates the subtarget for `-mtriple=triple -mcpu=cpu -mattr=features`. An empty or `unknown` `cpu` selects the
    /// triple's default. A feature that only older releases have is ignored, as in llc.
    pub fn new(
        release: Release,
        triple: impl Into<Triple>,
        cpu: &str,
        features: &str,
    ) -> Result<Subtarget, TargetError> {
        let mut subtarget = Subtarget::from_cpu(release, triple.into(), cpu)?;
        subtarget.set_feature(feature::LOAD_STORE_OPT, true);
        if subtarget.os() == Os::Hsa {
            [feature::FLAT_FOR_GLOBAL, feature::TRAP_HANDLER, feature::UNALIGNED_ACCESS_MODE]
                .into_iter()
                .for_each(|feature| subtarget.set_feature(feature, true));
        }
        let tokens =
            features.split(',').map(str::trim).filter(|token| !token.is_empty() && !Feature::is_misquoted(token));
        if tokens.clone().any(|token| token.starts_with("+wavefrontsize")) {
            [feature::WAVEFRONTSIZE32, feature::WAVEFRONTSIZE64]
                .into_iter()
                .for_each(|feature| subtarget.set_feature(feature, false));
        }
        for token in tokens {
            let name = token.strip_prefix(['+', '-']).unwrap_or(token);
            let feature = Feature::from_name(name).ok_or_else(|| {
                TargetError::new(format!(
                    "unknown feature '{name}'{}",
                    format_suggestion(name, Feature::iter_all().map(Feature::name))
                ))
            })?;
            let is_known = |release| Release::iter_all().any(|other| other <= release && feature.exists_in(other));
            TargetError::check_release(release, is_known, format_args!("the feature '{name}'"))?;
            subtarget.set_feature(feature, !token.starts_with('-'));
            if feature == feature::XNACK {
                subtarget.is_xnack_disabled = token.starts_with('-');
            }
        }
        subtarget.initialize_dependencies()?;
        Ok(subtarget)
    }

    /// Creates the subtarget that has exactly `features`, a set to which LLVM has already applied all implications.
    pub fn from_resolved_features(
        release: Release,
        triple: Triple,
        cpu: &str,
        features: impl IntoIterator<Item = Feature>,
    ) -> Result<Subtarget, TargetError> {
        let mut subtarget = Subtarget { features: [0; _], ..Subtarget::from_cpu(release, triple, cpu)? };
        features
            .into_iter()
            .for_each(|feature| subtarget.features[feature.index() / 64] |= 1 << (feature.index() % 64));
        subtarget.initialize_dependencies()?;
        Ok(subtarget)
    }

    /// Returns a subtarget with the features of `cpu`, whose dependencies are not initialized yet.
    fn from_cpu(release: Release, triple: Triple, cpu: &str) -> Result<Subtarget, TargetError> {
        triple.check_release(release)?;
        let cpu = if matches!(cpu, "" | "unknown") { triple.get_default_cpu() } else { cpu };
        let cpu = Cpu::from_name(cpu).ok_or_else(|| {
            TargetError::new(format!("unknown CPU '{cpu}'{}", format_suggestion(cpu, Cpu::iter_all().map(Cpu::name))))
        })?;
        TargetError::check_release(release, |release| cpu.exists_in(release), format_args!("the CPU '{cpu}'"))?;
        triple.check_cpu(cpu)?;
        let features = std::array::from_fn(|word| CPU_FEATURES.get_word(cpu.get_row(release), word));
        let (generation, availability) = (Generation::Gfx6, Availability::default());
        Ok(Subtarget {
            release,
            cpu,
            triple,
            generation,
            features,
            is_xnack_disabled: false,
            availability,
            wave_table_row: 0,
        })
    }

    /// Enables `feature` and the features that it implies, or disables it and the features that imply it.
    fn set_feature(&mut self, feature: Feature, is_enabled: bool) {
        let release = self.release;
        if is_enabled {
            self.features
                .iter_mut()
                .zip(0..)
                .for_each(|(bits, word)| *bits |= FEATURE_CLOSURES.get_word(feature.get_row(release), word));
        } else {
            for other in
                Feature::iter_all().filter(|other| FEATURE_CLOSURES.contains(other.get_row(release), feature.index()))
            {
                self.features[other.index() / 64] &= !(1 << (other.index() % 64));
            }
        }
    }

    /// Derives the generation, wave size and opcode availability, as `initializeSubtargetDependencies` does in LLVM.
    fn initialize_dependencies(&mut self) -> Result<(), TargetError> {
        let generations = [
            (feature::GFX13, Generation::Gfx13),
            (feature::GFX12, Generation::Gfx12),
            (feature::GFX11, Generation::Gfx11),
            (feature::GFX10, Generation::Gfx10),
            (feature::GFX9, Generation::Gfx9),
            (feature::VOLCANIC_ISLANDS, Generation::Gfx8),
            (feature::SEA_ISLANDS, Generation::Gfx7),
            (feature::SOUTHERN_ISLANDS, Generation::Gfx6),
        ];
        // Disabling a feature also disables the features that imply it, but must not change the CPU's generation.
        let cpu_row = self.cpu.get_row(self.release);
        let is_cpu_feature = |feature: Feature| CPU_FEATURES.contains(cpu_row, feature.index());
        let matched_generation =
            generations.into_iter().find(|(feature, _)| self.has_feature(*feature) || is_cpu_feature(*feature));
        let default = if self.os() == Os::Hsa { Generation::Gfx7 } else { Generation::Gfx6 };
        self.generation = matched_generation.map_or(default, |(_, generation)| generation);
        match (self.has_feature(feature::WAVEFRONTSIZE32), self.has_feature(feature::WAVEFRONTSIZE64)) {
            (true, true) => {
                return Err(TargetError::new("wavefrontsize32 and wavefrontsize64 cannot both be on"));
            }
            (false, false) if self.generation >= Generation::Gfx10 => self.set_feature(feature::WAVEFRONTSIZE32, true),
            (false, false) => self.set_feature(feature::WAVEFRONTSIZE64, true),
            _ => {}
        }
        self.wave_table_row = 2 * cpu_row as u16 + u16::from(!self.is_wave32());

        // The assembler treats a CPU without a generation as gfx6.
        let mut assembler_view = *self;
        match matched_generation {
            Some((feature, _)) => assembler_view.features[feature.index() / 64] |= 1 << (feature.index() % 64),
            None => assembler_view.set_feature(feature::SOUTHERN_ISLANDS, true),
        }
        self.availability =
            Availability::compute(self.release, CPU_ENCODINGS.get(cpu_row) as u8, &assembler_view.features);
        Ok(())
    }

    /// Returns the LLVM release.
    #[inline]
    pub fn release(&self) -> Release {
        self.release
    }

    /// Returns the descriptor of `opcode` in the subtarget's release.
    #[inline]
    pub fn get_desc(&self, opcode: Opcode) -> InstrDesc {
        opcode.get_desc(self.release)
    }

    /// Returns the processor.
    pub fn cpu(&self) -> Cpu {
        self.cpu
    }

    /// Returns the triple.
    pub fn triple(&self) -> Triple {
        self.triple
    }

    /// Returns the OS of the triple.
    pub fn os(&self) -> Os {
        self.triple.os
    }

    /// Returns the generation of the instruction set.
    #[inline]
    pub fn generation(&self) -> Generation {
        self.generation
    }

    /// Returns true if `feature` is enabled.
    #[inline]
    pub fn has_feature(&self, feature: Feature) -> bool {
        self.features[feature.index() / 64] >> (feature.index() % 64) & 1 != 0
    }

    /// Returns true if the processor has `opcode`: its encoding family contains it, and the assembler accepts it.
    #[inline]
    pub fn can_encode(&self, opcode: Opcode) -> bool {
        self.availability.has_opcode(self.get_desc(opcode))
    }

    /// Returns true if a wave has 32 lanes, and false if it has 64.
    #[inline]
    pub fn is_wave32(&self) -> bool {
        self.has_feature(feature::WAVEFRONTSIZE32)
    }

    /// Returns the number of lanes in a wave.
    #[inline]
    pub fn get_wave_size(&self) -> u32 {
        self.select_by_wave_size(32, 64)
    }

    /// Returns `wave32` or `wave64` according to the wave size, for example `S_AND_B32` or `S_AND_B64`.
    #[inline]
    pub fn select_by_wave_size<T>(&self, wave32: T, wave64: T) -> T {
        if self.is_wave32() { wave32 } else { wave64 }
    }

    /// Returns `$exec_lo` in wave32 and `$exec` in wave64.
    #[inline]
    pub fn get_exec(&self) -> PhysReg {
        self.select_by_wave_size(reg::EXEC_LO, reg::EXEC)
    }

    /// Returns `$vcc_lo` in wave32 and `$vcc` in wave64.
    #[inline]
    pub fn get_vcc(&self) -> PhysReg {
        self.select_by_wave_size(reg::VCC_LO, reg::VCC)
    }

    /// Returns the lane mask class that is legal in every lane mask operand.
    #[inline]
    pub fn get_lane_mask_class(&self) -> RegClass {
        self.select_by_wave_size(class::SREG_32_XM0_XEXEC, class::SREG_64_XEXEC)
    }

    /// Returns true if 16-bit instructions operate on 16-bit registers.
    #[inline]
    pub fn uses_true16(&self) -> bool {
        self.has_feature(feature::TRUE16) && self.has_feature(feature::REAL_TRUE16)
    }

    /// Returns true if the MODE register has the bits IEEE and DX10_CLAMP. Otherwise minimum and maximum ignore every
    /// NaN, other instructions quiet it, and clamping turns it into 0.
    #[inline]
    pub fn has_ieee_mode(&self) -> bool {
        self.generation < Generation::Gfx12 && !self.has_feature(feature::GFX11_7_INSTS)
    }

    /// Returns true if a memory instruction may be replayed after a page fault, and so must not overwrite its address.
    pub fn may_replay_accesses(&self) -> bool {
        (self.has_feature(feature::XNACK_SUPPORT) || self.has_feature(feature::XNACK)) && !self.is_xnack_disabled
    }

    /// Returns true if the flat, global or scratch `opcode` can add the immediate `offset` to its address.
    pub fn is_flat_offset_legal(&self, opcode: Opcode, offset: i64) -> bool {
        let is_generic = !opcode.has_any_property(&[Flag::FlatGlobal, Flag::FlatScratch]);
        let limit = match self.generation {
            _ if !self.has_feature(feature::FLAT_INST_OFFSETS) => 1,
            _ if is_generic && self.has_feature(feature::FLAT_SEGMENT_OFFSET_BUG) => 1,
            Generation::Gfx10 => 1 << 11,
            generation if generation >= Generation::Gfx12 => 1 << 23,
            _ => 1 << 12,
        };
        let is_signed = limit > 1 && (!is_generic || self.generation >= Generation::Gfx12);
        (if is_signed { -limit } else { 0 }..limit).contains(&offset)
    }

    /// Returns true if the stack is accessed with scratch instructions instead of buffer instructions.
    pub fn uses_flat_scratch(&self) -> bool {
        self.has_feature(feature::ARCHITECTED_FLAT_SCRATCH)
            || self.has_feature(feature::ENABLE_FLAT_SCRATCH) && self.has_feature(feature::FLAT_SCRATCH_INSTS)
    }

    /// Returns the variant of the 16-bit VALU `opcode` for this subtarget: `opcode` itself, `_t16` or `_fake16`.
    pub fn get_16_bit_opcode(&self, opcode: Opcode) -> Opcode {
        let relation = if self.uses_true16() { Relation::True16 } else { Relation::Fake16 };
        self.get_desc(opcode)
            .get_related_opcode(relation)
            .filter(|_| self.has_feature(feature::TRUE16))
            .unwrap_or(opcode)
    }

    /// Returns true if the 16-bit `opcode` zeroes the high half of its destination register.
    pub fn zeroes_high_half(&self, opcode: Opcode) -> bool {
        match self.generation {
            Generation::Gfx6 | Generation::Gfx7 | Generation::Gfx8 => opcode.has_property(Flag::ZeroesHighHalfOnGfx8),
            Generation::Gfx9 => opcode.has_property(Flag::ZeroesHighHalfOnGfx9),
            _ => false,
        }
    }

    /// Returns the maximum number of scalar registers and literals that the VALU `opcode` may read.
    #[inline]
    pub fn get_constant_bus_limit(&self, opcode: Opcode) -> usize {
        use family::*;
        let is_wide_shift = matches!(
            opcode.get_family(),
            V_LSHLREV_B64 | V_LSHRREV_B64 | V_ASHRREV_I64 | V_LSHL_B64 | V_LSHR_B64 | V_ASHR_I64
        );
        if self.generation < Generation::Gfx10 || is_wide_shift { 1 } else { 2 }
    }

    /// Returns the default class for `bits`-bit values in `file`, aligned if the subtarget requires it.
    pub fn get_class_for_bit_width(&self, file: RegFile, bits: u32) -> Option<RegClass> {
        use class::*;
        let (prefix, narrow) = match (file, bits) {
            (RegFile::Scalar, 16 | 32) => return Some(SREG_32),
            (RegFile::Scalar, 64) => return Some(SREG_64),
            (RegFile::Scalar, _) => return RegClass::from_name(&format!("sgpr_{bits}")),
            (RegFile::Vector, 1) => return Some(VREG_1),
            (RegFile::Vector, 64) => {
                return Some(if self.has_feature(feature::VGPR_ALIGN2) { VREG_64_ALIGN2 } else { VREG_64 });
            }
            (RegFile::Vector, _) => ("vreg", [VGPR_16, VGPR_32]),
            (RegFile::Accumulator, _) => ("areg", [AGPR_LO16, AGPR_32]),
        };
        match bits {
            16 | 32 => Some(narrow[bits as usize / 32]),
            _ => self.get_tuple_class(prefix, bits),
        }
    }

    /// Returns the class for `bits`-bit values that contains both VGPRs and AGPRs.
    pub fn get_av_class_for_bit_width(&self, bits: u32) -> Option<RegClass> {
        if bits == 32 { Some(class::AV_32) } else { self.get_tuple_class("av", bits) }
    }

    fn get_tuple_class(&self, prefix: &str, bits: u32) -> Option<RegClass> {
        RegClass::from_name(&format!(
            "{prefix}_{bits}{}",
            if self.has_feature(feature::VGPR_ALIGN2) { "_align2" } else { "" }
        ))
    }

    #[inline]
    fn get_hw_mode_class(&self, slot: usize) -> Option<RegClass> {
        let mode = WAVES.read_field(self.wave_table_row.into(), 0, 1) as usize;
        (MODE_CLASSES.get(mode * MODE_SLOTS + slot) as u16).checked_sub(1).map(RegClass)
    }

    /// Returns the number of allocatable registers of `file` in a function without attributes. The rest are reserved.
    pub fn get_default_max_regs(&self, file: RegFile) -> usize {
        WAVES.read_field(self.wave_table_row.into(), 1 + 2 * file as usize, 2) as usize
    }

    /// Returns the number of waves per SIMD if each wave uses `vgpr_count` VGPRs.
    pub fn compute_occupancy(&self, vgpr_count: usize) -> usize {
        let field = |start, length| WAVES.read_field(self.wave_table_row.into(), start, length) as usize;
        let (file_size, granule, max_waves) = (field(7, 2), field(9, 1), field(10, 1));
        (file_size / vgpr_count.max(1).next_multiple_of(granule)).clamp(1, max_waves)
    }
}

impl OperandInfo {
    /// Returns the operand's register class. The class of a lane mask or a tuple depends on `subtarget`.
    #[inline]
    pub fn get_reg_class(self, subtarget: &Subtarget) -> Option<RegClass> {
        match OPERANDS.read_field(self.0, 2, 2) as u16 {
            slot @ 0x8000.. => subtarget.get_hw_mode_class(usize::from(slot & 0x7fff)),
            class => class.checked_sub(1).map(RegClass),
        }
    }
}
