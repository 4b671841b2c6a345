//! The register limits that follow from a function's attributes, workgroup size and LDS usage.

use super::RegPressure;
use crate::Function;
use crate::target::{Generation, RegFile, Subtarget, feature};

const MAX_WORKGROUP_SIZE: usize = 1024;

/// VCC, the flat scratch base and the XNACK mask count toward the requested number of SGPRs.
const SPECIAL_SGPR_COUNT: usize = 6;

/// The resources that the waves of a workgroup share: a compute unit, or a workgroup processor.
struct ComputeUnit {
    simd_count: usize,
    wave_slot_count: usize,
    barrier_count: usize,
    lds_size: usize,
}

impl ComputeUnit {
    fn from_subtarget(subtarget: &Subtarget) -> ComputeUnit {
        let has_pairs = subtarget.generation() >= Generation::Gfx10;
        let is_pair = has_pairs && !subtarget.has_feature(feature::CUMODE);
        let simd_count = if has_pairs && !is_pair && !subtarget.has_feature(feature::GFX1250_INSTS) { 2 } else { 4 };
        let lds_sizes = [
            (feature::ADDRESSABLELOCALMEMORYSIZE327680, 327680),
            (feature::ADDRESSABLELOCALMEMORYSIZE163840, 163840),
            (feature::ADDRESSABLELOCALMEMORYSIZE65536, 65536),
        ];
        let lds_size = lds_sizes.iter().find(|entry| subtarget.has_feature(entry.0)).map_or(32768, |entry| entry.1);
        ComputeUnit {
            simd_count,
            wave_slot_count: simd_count * subtarget.compute_occupancy(1),
            barrier_count: 16 << u32::from(is_pair),
            lds_size: lds_size << u32::from(is_pair),
        }
    }

    /// Returns the number of resident workgroups of `wave_count` waves and `lds_size` bytes of LDS.
    fn count_workgroups(&self, wave_count: usize, lds_size: usize) -> usize {
        let barrier_limit = if wave_count == 1 { usize::MAX } else { self.barrier_count };
        (self.wave_slot_count / wave_count).min(barrier_limit).min(self.lds_size / lds_size.max(1))
    }
}

/// Returns the minimum and maximum number of waves in a workgroup of `func`.
fn get_workgroup_wave_counts(func: &Function) -> [usize; 2] {
    let wave_size = func.subtarget.get_wave_size() as usize;
    let sizes = match [0, 1].map(|index| func.info.get_integer_attribute("amdgpu-flat-work-group-size", index)) {
        [Some(min), Some(max)] if (1..=max).contains(&min) && max <= MAX_WORKGROUP_SIZE => [min, max],
        _ => [1, if func.info.is_graphics_shader { wave_size } else { MAX_WORKGROUP_SIZE }],
    };
    sizes.map(|size| size.div_ceil(wave_size))
}

/// Returns the number of waves per SIMD that `func` reaches at its least favorable workgroup size, ignoring registers.
fn compute_min_occupancy(func: &Function, unit: &ComputeUnit) -> usize {
    let [smallest, largest] = get_workgroup_wave_counts(func);
    let [max_groups, min_groups] =
        [smallest, largest].map(|size| unit.count_workgroups(size, func.info.lds_size as usize));
    let resident_waves = if largest * min_groups >= smallest * max_groups {
        smallest * max_groups
    } else {
        // A smaller workgroup has fewer waves, and may still be too large for one more to be resident.
        min_groups * unit.wave_slot_count.div_ceil(min_groups + 1).clamp(smallest, largest)
    };
    (resident_waves / unit.simd_count).max(1)
}

/// Returns the number of SGPRs, including VCC and the other special ones, that `occupancy` waves per SIMD can have.
fn compute_max_sgprs(subtarget: &Subtarget, occupancy: usize) -> usize {
    let (file_size, granule, addressable_count) = match subtarget.generation() {
        Generation::Gfx6 | Generation::Gfx7 => (512, 8, 104),
        Generation::Gfx8 | Generation::Gfx9 => (800, 16, 112),
        _ => return 112,
    };
    let trap_handler_count = if subtarget.has_feature(feature::TRAP_HANDLER) { 16 } else { 0 };
    ((file_size / occupancy - trap_handler_count) / granule * granule).min(addressable_count)
}

/// Returns the number of registers in `file` that `func` may allocate, or a lower bound if its attributes are
/// ambiguous.
pub fn compute_register_budget(func: &Function, file: RegFile) -> usize {
    const SGPR_FILE_SIZE: usize = 512;
    let subtarget = &func.subtarget;
    let get_integer_attribute = |key| func.info.get_integer_attribute(key, 0);
    let (default_limit, waves) =
        (subtarget.get_default_max_regs(file), get_integer_attribute("amdgpu-waves-per-eu").filter(|&waves| waves > 1));
    let limits = if file == RegFile::Scalar {
        [get_integer_attribute("amdgpu-num-sgpr"), waves.map(|waves| SGPR_FILE_SIZE / waves / 8 * 8)]
            .map(|limit| Some(limit?.saturating_sub(SPECIAL_SGPR_COUNT)))
    } else {
        let vgpr_multiplier = if subtarget.has_feature(feature::GFX90A_INSTS) { 2 } else { 1 };
        let get_limit_for_waves = |waves| {
            (1..=default_limit)
                .take_while(|vgprs| subtarget.compute_occupancy(vgpr_multiplier * vgprs) >= waves)
                .count()
        };
        [get_integer_attribute("amdgpu-num-vgpr"), waves.map(get_limit_for_waves)]
    };
    let limit = limits.into_iter().flatten().fold(default_limit, usize::min);
    match (file, get_integer_attribute("amdgpu-agpr-alloc")) {
        (RegFile::Scalar, _) => limit,
        // VGPRs and AGPRs share one register file, and the attribute assigns `agprs` of it to AGPRs.
        (_, Some(agprs)) if subtarget.has_feature(feature::GFX90A_INSTS) => {
            let agprs = agprs.min(2 * limit).next_multiple_of(4);
            limit.min(if file == RegFile::Accumulator { agprs } else { (2 * limit).saturating_sub(agprs) })
        }
        // gfx908 reserves its last VGPR for copies between AGPRs.
        (RegFile::Vector, _)
            if limit < default_limit
                && subtarget.has_feature(feature::MAI_INSTS)
                && !subtarget.has_feature(feature::GFX90A_INSTS) =>
        {
            limit.saturating_sub(1)
        }
        _ => limit,
    }
}

impl RegPressure {
    /// Returns the pressure above which `func` would lose occupancy or exceed its attributes. These are the limits of
    /// LLVM's register pressure sets.
    pub fn compute_limit(func: &Function) -> RegPressure {
        let (subtarget, unit) = (&func.subtarget, ComputeUnit::from_subtarget(&func.subtarget));
        let occupancy = compute_min_occupancy(func, &unit);
        let requested = func.info.get_integer_attribute("amdgpu-waves-per-eu", 0);
        let requested = requested.filter(|&waves| waves <= subtarget.compute_occupancy(1)).unwrap_or(1).max(1);

        let has_unified_file = subtarget.has_feature(feature::GFX90A_INSTS);
        let addressable_vgprs =
            if subtarget.has_feature(feature::GFX1250_INSTS) { 1024 } else { 256 << u32::from(has_unified_file) };
        let fits = |&count: &usize| subtarget.compute_occupancy(count) >= occupancy.max(requested);
        let vgprs = (4..=addressable_vgprs).step_by(4).take_while(fits).last().unwrap_or(4);
        let requested_vgprs = func.info.get_integer_attribute("amdgpu-num-vgpr", 0).filter(|&count| count > 0);
        let vgprs = requested_vgprs.map_or(vgprs, |count| vgprs.min(count << u32::from(has_unified_file))) as u32;

        let requested_sgprs = func.info.get_integer_attribute("amdgpu-num-sgpr", 0).filter(|&count| count > 0);
        let sgprs = compute_max_sgprs(subtarget, requested).min(requested_sgprs.unwrap_or(usize::MAX));
        let sgprs = sgprs.saturating_sub(SPECIAL_SGPR_COUNT).min(subtarget.get_default_max_regs(RegFile::Scalar));
        let sgprs = sgprs.min(compute_max_sgprs(subtarget, occupancy));
        RegPressure { sgprs: sgprs as u32, vgprs, agprs: vgprs }
    }
}
