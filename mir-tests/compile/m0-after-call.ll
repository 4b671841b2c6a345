; The callee may clobber M0, so M0 must be initialized again between the call and the next LDS access.
; Flags: -mcpu=gfx803
; Miscompiled by llc 22: si-fix-sgpr-copies
; Expected: s_swappc_b64.*\n(.*\n)*?\ts_mov_b32 m0, -1
; Unexpected: s_swappc_b64.*\n(\t(?!s_mov_b32 m0).*\n)*?\tds_
target triple = "amdgcn-amd-amdhsa"

declare void @callee()
define void @store_around_call(ptr addrspace(3) %p) {
  store i32 1, ptr addrspace(3) %p
  call void @callee()
  store i32 2, ptr addrspace(3) %p
  ret void
}
