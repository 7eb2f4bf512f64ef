// Every kind of image, read and written through macros and helpers as real kernels do.

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
#define READ JOIN(read_image, SUFFIX)
#define WRITE JOIN(write_image, SUFFIX)
#define IMAGE JOIN(KIND, _t)

#if RANK == 1
#define AT(x) (x)
#elif RANK == 2
#define AT(x) ((int2)(x, get_global_id(1)))
#else
#define AT(x) ((int4)(x, get_global_id(1), get_global_id(2), 0))
#endif

#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable

void move(read_only IMAGE from, int source, write_only IMAGE to, int target) {
    WRITE(to, AT(target), READ(from, AT(source)));
}

kernel void mirror(read_only IMAGE src, write_only IMAGE dst, int W) {
    int x = get_global_id(0);
    move(src, W - 1 - x, dst, x);
}
