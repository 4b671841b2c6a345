// The HIP version of rotate.cl. It declares the part of the runtime that the host stub calls, so it needs no headers.
struct dim3 {
  unsigned x, y, z;
};
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);

__attribute__((global)) void rotate_pairs(unsigned long *data) {
  unsigned lane = __builtin_amdgcn_workitem_id_x();
  unsigned long mixed = data[lane] ^ data[lane + 64];
  data[lane] = mixed << 19 | mixed >> 45;
}
