// The loads overlap only if the scheduler has type-based alias analysis. Otherwise each waits for the previous store.
kernel void convert(global const float *in, global int *out) {
  int lane = __builtin_amdgcn_workitem_id_x();
#pragma unroll
  for (int offset = 0; offset < 1024; offset += 64)
    out[lane + offset] = (int)in[lane + offset];
}
