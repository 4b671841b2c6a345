; GlobalISel splits a vector of pointers.
; Flags: -mcpu=gfx1030 -global-isel
; Expected: global_store_dwordx2 v\[0:1\], v\[2:3\], off offset:16
target triple = "amdgcn-amd-amdhsa"

define void @f(ptr addrspace(1) %to, ptr %q) {
  %v = insertelement <3 x ptr> poison, ptr %q, i32 2
  store <3 x ptr> %v, ptr addrspace(1) %to
  ret void
}
