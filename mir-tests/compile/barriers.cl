// Fences and atomics at each sync scope. -DFIRST selects the scope that clang sees first, which changes the scope IDs.

#define LANE __builtin_amdgcn_workitem_id_x()
#define BARRIER(...)                                                  \
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", __VA_ARGS__); \
  __builtin_amdgcn_s_barrier();                                       \
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", __VA_ARGS__)

// The optimizer removes this fence, but the bitcode still lists its sync scope.
kernel void dead_fence(global int *out) {
  int never = 0;
  if (never)
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, FIRST);
  *out = 0;
}

kernel void reverse(global int *out, global const int *in, local int *tile) {
  tile[LANE] = in[LANE];
  BARRIER("local");
  out[LANE] = tile[255 - LANE];
}

kernel void exchange(global int *data) {
  data[LANE] = LANE;
  BARRIER("global", "local");
  data[256 + LANE] = data[255 - LANE];
}

kernel void publish(global int *data, global int *flag) {
  data[LANE] = LANE;
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "agent");
  __scoped_atomic_store_n(flag, 1, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE);
}

kernel void consume(global int *data, global int *flag) {
  while (!__scoped_atomic_load_n(flag, __ATOMIC_RELAXED, __MEMORY_SCOPE_SYSTEM))
    ;
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "");
  data[256 + LANE] = data[LANE];
}

kernel void count(global int *counters, global unsigned long *addresses, local int *shared) {
  __scoped_atomic_fetch_add(counters + LANE, 1, __ATOMIC_SEQ_CST, __MEMORY_SCOPE_WVFRNT);
  __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "wavefront");
  __scoped_atomic_fetch_max(shared + LANE, 2, __ATOMIC_ACQ_REL, __MEMORY_SCOPE_WRKGRP);
  __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "agent-one-as");
  __scoped_atomic_exchange_n((generic int *)addresses[LANE], 3, __ATOMIC_SEQ_CST, __MEMORY_SCOPE_DEVICE);
}
