// Runs a kernel with vectors of a width that is chosen at run time.
#pragma once

namespace ctd {

#ifdef __x86_64__
inline int WidestLanes() {
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 4;
  return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") ? 16 : 8;
}

template <class Kernel>
__attribute__((target("avx512f,avx512vl,avx2,fma"), noinline)) void RunAvx512(const Kernel& kernel) {
  kernel.template Run<16>();
}

template <class Kernel>
__attribute__((target("avx2,fma"), noinline)) void RunAvx2(const Kernel& kernel) {
  kernel.template Run<8>();
}
#else
inline int WidestLanes() { return 4; }
#endif

// `lanes` is at most `WidestLanes()`.
template <class Kernel>
void Run(const Kernel& kernel, int lanes) {
#ifdef __x86_64__
  if (lanes == 16) return RunAvx512(kernel);
  if (lanes == 8) return RunAvx2(kernel);
#endif
  kernel.template Run<4>();
}

}  // namespace ctd
