#include "simd/backend.hpp"

namespace tokenloom::simd {

const Backend* const* available() {
#ifdef TOKENLOOM_AVX2
  static const Backend* const with_avx2[] = {&kAvx2, &kPortable, nullptr};
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2"))
    return with_avx2;
#endif
#ifdef __aarch64__
  static const Backend* const everywhere[] = {&kNeon, &kPortable, nullptr};
#else
  static const Backend* const everywhere[] = {&kPortable, nullptr};
#endif
  return everywhere;
}

}  // namespace tokenloom::simd
