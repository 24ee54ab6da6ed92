/* Lets clang 14 read code that is written for the headers of CUDA 12 and 13. Its own wrapper also
 * includes the two empty files beside this one, which those toolkits may lack. */
#ifndef LINT_INCLUDE_CUDA_FOR_CLANG_H
#define LINT_INCLUDE_CUDA_FOR_CLANG_H
template <class T, int Dimensions, int Mode> struct texture;

#include <__clang_cuda_runtime_wrapper.h>

#define __noinline__ __attribute__((noinline))

#endif
