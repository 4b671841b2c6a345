; On gfx8 only the VOP3 encoding has a clamp bit, and it takes no literal, so the constant must stay in a register.
; Flags: -mcpu=gfx803
; Expected: v_add_u32_e64 .* clamp
; Unexpected: v_add_u32_e32
target triple = "amdgcn-amd-amdhsa"

define i32 @add_literal(i32 %x) {
  %sum = call i32 @llvm.uadd.sat.i32(i32 %x, i32 305419896)
  ret i32 %sum
}
