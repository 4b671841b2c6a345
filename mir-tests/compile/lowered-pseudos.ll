; Pseudos whose lowering the interpreter cannot follow directly. `runner bisect` must not report them.
; Flags: -mcpu=gfx900
; Expected: s_setpc_b64
target triple = "amdgcn-amd-amdhsa"

declare void @callee()
define void @return_after_call() {
  call void @callee()
  ret void
}

define amdgpu_kernel void @two_intrinsics(ptr addrspace(1) %out, i32 %a, i32 %b) {
  %quotient = udiv i32 %a, %b
  store i32 %quotient, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @set_inactive(ptr addrspace(1) %out, i32 %active) {
  %lanes = call i32 @llvm.amdgcn.set.inactive.i32(i32 %active, i32 42)
  %result = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %lanes)
  store i32 %result, ptr addrspace(1) %out
  ret void
}

define i32 @asserted_extension(i16 zeroext %value) {
  %wide = zext i16 %value to i32
  ret i32 %wide
}

define <2 x double> @opaque_conversion(<2 x i8> %value) {
  %result = uitofp <2 x i8> %value to <2 x double>
  ret <2 x double> %result
}
