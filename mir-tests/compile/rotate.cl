// The peepholes turn the 64-bit rotation into two v_alignbit_b32, which llc-22 alone does not emit.
kernel void rotate_pairs(global ulong *data) {
  uint lane = __builtin_amdgcn_workitem_id_x();
  ulong mixed = data[lane] ^ data[lane + 64];
  data[lane] = mixed << 19 | mixed >> 45;
}
