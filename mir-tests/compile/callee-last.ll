; An internal callee may clobber callee-saved registers, so its caller must be compiled after it.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @caller(ptr addrspace(1) %p) {
  %kept = load volatile i32, ptr addrspace(1) %p
  call void @"the callee"()
  store volatile i32 %kept, ptr addrspace(1) %p
  ret void
}

define internal void @"the callee"() noinline norecurse nounwind {
  call void asm sideeffect "; clobber", "~{v40},~{v41},~{s34},~{s35},~{vcc}"()
  ret void
}

; This function has no caller, so llc creates no machine function for it.
define internal i32 @unreached() {
  ret i32 0
}
