/* See cuda_for_clang.h. */
