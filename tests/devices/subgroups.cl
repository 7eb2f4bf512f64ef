// One sum for each row, right only if a subgroup spans the whole row of WIDTH.

#ifdef FORCED
__attribute__((intel_reqd_sub_group_size(FORCED)))
#endif
kernel void row_sum(global const int *src, global int *dst) {
    int total = sub_group_reduce_add(src[get_global_id(0)]);
    if (get_local_id(0) == 0) dst[get_group_id(0)] = total;
}
