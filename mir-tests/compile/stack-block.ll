; These frame offsets do not fit an immediate, so llc addresses %high relative to a base register for %low.
target triple = "amdgcn-amd-amdhsa"

define void @distances(i32 %index) #0 {
  %padding = alloca [2000 x i32], align 4, addrspace(5)
  %low = alloca i32, align 4, addrspace(5)
  %high = alloca i32, align 256, addrspace(5)
  store volatile i32 1, ptr addrspace(5) %padding
  store volatile i32 2, ptr addrspace(5) %low
  store volatile i32 3, ptr addrspace(5) %high
  %slot = getelementptr i32, ptr addrspace(5) %high, i32 %index
  store volatile i32 4, ptr addrspace(5) %slot
  ret void
}

attributes #0 = { "target-features"="+enable-flat-scratch" }
