; The offset of a relaxed branch has a target flag without a name in MIR, and the fallback reads the final code.
; Flags: -mcpu=gfx1030
; Expected: s_setpc_b64
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @long_branch(ptr addrspace(1) %out, i32 %count) {
entry:
  %is_zero = icmp eq i32 %count, 0
  br i1 %is_zero, label %exit, label %padding
padding:
  call void asm sideeffect ".space 140000", ""()
  br label %exit
exit:
  store volatile i32 %count, ptr addrspace(1) %out
  ret void
}
