; The callee's name has a backslash, which IR, MIR and assembly each escape differently.
; Flags: -mcpu=gfx900
; Expected: v_mul_lo_u32
target triple = "amdgcn-amd-amdhsa"

define internal i32 @"a\5Cb"(i32 %x) noinline {
  %square = mul i32 %x, %x
  ret i32 %square
}

define amdgpu_kernel void @caller(ptr addrspace(1) %p, i32 %x) {
  %square = call i32 @"a\5Cb"(i32 %x)
  store i32 %square, ptr addrspace(1) %p
  ret void
}
