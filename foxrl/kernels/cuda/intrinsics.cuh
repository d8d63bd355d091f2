// The few instructions that C++ cannot spell. The tests have their own, which run a block on the host.
#pragma once
#define DEVICE __device__ __forceinline__

// An offset that the compiler must take whole. It would fold constants into its parts, and work out each address anew.
DEVICE int opaque(int offset) {
  asm volatile("" : "+r"(offset));
  return offset;
}

#ifdef __CUDACC__

// NVRTC has no <math.h>.
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fffffff)

DEVICE float* dynamic_shared() {
  extern __shared__ float4 quads[];
  return reinterpret_cast<float*>(quads);
}

// Unlike __syncthreads, it may be met from two branches, and by a part of the block.
DEVICE void barrier(int name, int threads) { asm volatile("barrier.sync %0, %1;" ::"r"(name), "r"(threads) : "memory"); }

// A warp's 16 x 8 sums gain the product of a 16 x 8 and an 8 x 8 matrix, cut to TF32. With g = lane / 4 and
// t = lane % 4, a lane holds a(g, t), a(g + 8, t), a(g, t + 4), a(g + 8, t + 4); b(t, g), b(t + 4, g); and
// sums(g, 2t), sums(g, 2t + 1), sums(g + 8, 2t), sums(g + 8, 2t + 1).
DEVICE void tensor_core(float (&sums)[4], float4 a, float2 b) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(__float_as_int(a.x)), "r"(__float_as_int(a.y)), "r"(__float_as_int(a.z)), "r"(__float_as_int(a.w)),
        "r"(__float_as_int(b.x)), "r"(__float_as_int(b.y)));
}

// To global memory, without waiting.
DEVICE void add_pair(float* address, float2 pair) {
#if __CUDA_ARCH__ >= 900
  asm volatile("red.global.add.v2.f32 [%0], {%1, %2};" ::"l"(address), "f"(pair.x), "f"(pair.y));
#else
  atomicAdd(address, pair.x), atomicAdd(address + 1, pair.y);
#endif
}

DEVICE float fast_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

DEVICE float fast_reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

DEVICE void prefetch_to_l1(const void* address) { asm volatile("prefetch.global.L1 [%0];" ::"l"(address)); }
DEVICE void prefetch(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

#endif
