// The kernel needs few VGPRs only if llc knows the register usage of both callees.
static __attribute__((noinline)) float f(float x) { return x * 3.0f + 1.0f; }
static __attribute__((noinline)) float g(float x) { return f(x) + 2.0f; }
kernel void k(global float *p) { int l = __builtin_amdgcn_workitem_id_x(); p[l] = g(p[l]); }
