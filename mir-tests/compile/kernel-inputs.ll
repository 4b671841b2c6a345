; Functions whose code depends on state outside their instructions: argument registers, frame objects and metadata.
target triple = "amdgcn-amd-amdhsa"

@dynamic = external addrspace(3) global [0 x i32], align 4

; On gfx1100 the workgroup ID follows padding SGPRs.
define amdgpu_kernel void @workgroup_id(ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workgroup.id.x()
  store i32 %id, ptr addrspace(1) %out
  ret void
}

; This kernel has the hidden argument hidden_dynamic_lds_size.
define amdgpu_kernel void @dynamic_lds(i32 %value) {
  store i32 %value, ptr addrspace(3) @dynamic
  ret void
}

; On gfx942 these arguments are preloaded into SGPRs.
define amdgpu_kernel void @preloaded(ptr addrspace(1) inreg %out, i32 inreg %value) {
  store i32 %value, ptr addrspace(1) %out
  ret void
}

; On gfx900, right after selection, this store has only a placeholder for its resource descriptor.
define amdgpu_kernel void @scratch(i32 %index) {
  %slots = alloca [4 x i32], addrspace(5)
  %slot = getelementptr i32, ptr addrspace(5) %slots, i32 %index
  store volatile i32 1, ptr addrspace(5) %slot
  ret void
}

; The last argument is on the stack.
define i32 @stack_argument(<32 x i32> %registers, i32 %last) {
  %slot = alloca i32, addrspace(5)
  store volatile i32 %last, ptr addrspace(5) %slot
  ret i32 %last
}

; llc narrows the load, and creates range metadata that is not part of the module.
define i64 @narrowed(i64 %value, ptr %amount) {
  %by = load i64, ptr %amount, !range !0, !noundef !{}
  %shifted = shl i64 %value, %by
  ret i64 %shifted
}

; GlobalISel combines these two into one instruction with two results.
define i32 @quotient_and_remainder(i32 %dividend, i32 %divisor) {
  %quotient = udiv i32 %dividend, %divisor
  %remainder = urem i32 %dividend, %divisor
  %both = xor i32 %quotient, %remainder
  ret i32 %both
}

!0 = !{i64 32, i64 64}
