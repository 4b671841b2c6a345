; peephole-opt creates a V_FMAC_F64_e64 with a literal, which is illegal until si-shrink-instructions.
; Flags: -mcpu=gfx942
; Expected: v_fmac_f64_e32 .*0xc03d8000
target triple = "amdgcn-amd-amdhsa"

define double @f(double %a) {
  %r = call double @llvm.fma.f64(double %a, double -29.5, double 6.5625)
  ret double %r
}
