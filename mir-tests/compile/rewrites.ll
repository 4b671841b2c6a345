; Each function has a construct that must survive an update of the live function, and code that a native pass changes.
target triple = "amdgcn-amd-amdhsa"

@table = addrspace(1) global [4 x i64] zeroinitializer

; The descriptor is divergent, so si-fix-sgpr-copies creates the blocks of a waterfall loop, and updates the phi.
define float @waterfall(<4 x i32> %descriptor, i32 %offset, i1 %condition) {
entry:
  br i1 %condition, label %load, label %exit
load:
  %value = call float @llvm.amdgcn.raw.buffer.load.f32(<4 x i32> %descriptor, i32 %offset, i32 0, i32 0)
  br label %exit
exit:
  %result = phi float [ 1.0, %entry ], [ %value, %load ]
  ret float %result
}

; A waterfall loop around a call, which has a register mask.
define i64 @indirect_call(ptr %callee, i64 %x) {
  %rotated = call i64 @llvm.fshl.i64(i64 %x, i64 %x, i64 19)
  %result = call i64 %callee(i64 %rotated)
  ret i64 %result
}

; Tied and early-clobber operands, an immediate, a clobber and a source location.
define i64 @inline_assembly(i64 %x, i32 %y) {
  %rotated = call i64 @llvm.fshl.i64(i64 %x, i64 %x, i64 19)
  %pair = call { i64, i32 } asm sideeffect "; $0 $1 $3 $4", "=v,=&v,0,v,i,~{vcc}"(i64 %rotated, i32 %y, i32 7), !srcloc !0
  %first = extractvalue { i64, i32 } %pair, 0
  %result = call i64 @llvm.fshl.i64(i64 %first, i64 %first, i64 7)
  ret i64 %result
}

; Memory operands with two orderings, a sync scope and alias metadata.
define i64 @atomics(ptr addrspace(1) inreg %base, i32 %offset, i64 %x) {
  %wide = zext i32 %offset to i64
  %address = getelementptr i8, ptr addrspace(1) %base, i64 %wide
  %rotated = call i64 @llvm.fshl.i64(i64 %x, i64 %x, i64 19)
  %old = atomicrmw xchg ptr addrspace(1) %address, i64 %rotated syncscope("agent") acq_rel, !noalias !1
  %pair = cmpxchg ptr addrspace(1) %address, i64 %old, i64 %x syncscope("workgroup") seq_cst acquire, !alias.scope !1
  %result = extractvalue { i64, i1 } %pair, 0
  ret i64 %result
}

; After register allocation, the address of the global and the adjacent loads are bundles.
define i64 @bundles(ptr addrspace(1) %p) {
  %far = getelementptr i64, ptr addrspace(1) %p, i64 32
  %first = load i64, ptr addrspace(1) %p
  %second = load i64, ptr addrspace(1) %far
  %third = load i64, ptr addrspace(1) @table
  %sum = add i64 %first, %second
  %mixed = xor i64 %sum, %third
  %result = call i64 @llvm.fshl.i64(i64 %mixed, i64 %mixed, i64 19)
  ret i64 %result
}

; With GlobalISel, legalize-abs-sat and select-abs-sat change generic MIR.
define i32 @generic_mir(i32 %x, i32 inreg %y, i8 %z) {
  %absolute = call i32 @llvm.abs.i32(i32 %x, i1 false)
  %sum = call i32 @llvm.sadd.sat.i32(i32 %absolute, i32 %y)
  %narrow = call i8 @llvm.usub.sat.i8(i8 %z, i8 3)
  %wide = zext i8 %narrow to i32
  %result = xor i32 %sum, %wide
  ret i32 %result
}

; SelectionDAG keeps the alias metadata of a store, but not of an atomic operation.
define void @alias_metadata(ptr addrspace(1) %address, i64 %x) {
  %rotated = call i64 @llvm.fshl.i64(i64 %x, i64 %x, i64 19)
  store i64 %rotated, ptr addrspace(1) %address, !noalias !1
  ret void
}

!0 = !{i64 42}
!1 = !{!2}
!2 = distinct !{!2, !3}
!3 = distinct !{!3}
