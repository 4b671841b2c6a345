; The first sync scope in the input is in a dead block, so the IDs of the others differ from those in printed MIR.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @fences(ptr addrspace(1) %p) {
entry:
  br label %live
dead:
  fence syncscope("wavefront") release
  br label %live
live:
  store i32 1, ptr addrspace(1) %p
  fence syncscope("agent") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  ret void
}
