; The maximum of x and -x is not x, so the clamp cannot fold into the definition of x.
; Flags: -mcpu=gfx900
; Miscompiled by llc 22: si-fold-operands
; Expected: v_max_f32|\|v[0-9]+\|
; Unexpected: v_sub_f32_e64 v0, v0, v1 clamp
target triple = "amdgcn-amd-amdhsa"

define float @clamp_maximum(float %a, float %b) {
  %x = fsub float %a, %b
  %n = fneg float %x
  %m = call float @llvm.maxnum.f32(float %x, float %n)
  %l = call float @llvm.maxnum.f32(float %m, float 0.0)
  %r = call float @llvm.minnum.f32(float %l, float 1.0)
  ret float %r
}
