// The fences have mmra for LDS only. Without it, the loop gains a store wait and a cache invalidation.
kernel void tile(global const float *in, global float *out, int n) {
  local float t[256];
  int l = __builtin_amdgcn_workitem_id_x();
  float s = 0;
  for (int i = 0; i < n; i++) {
    t[l] = in[i*256+l];
    out[i*256+l] = s;
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local");
    s += t[255-l];
  }
}
