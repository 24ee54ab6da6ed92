/* The scalar types of PTX, which are also the types of traced values, and their bit patterns. */
#ifndef BASE_NUMBER_H
#define BASE_NUMBER_H

#include <string.h>

#include "base/pool.h"

/* The order matters: each family is a range, and a wider integer follows the narrower. */
enum type {
    TYPE_NONE,
    TYPE_PRED,
    TYPE_B8,
    TYPE_B16,
    TYPE_B32,
    TYPE_B64,
    TYPE_B128,
    TYPE_U8,
    TYPE_U16,
    TYPE_U32,
    TYPE_U64,
    TYPE_S8,
    TYPE_S16,
    TYPE_S32,
    TYPE_S64,
    TYPE_F16,
    TYPE_BF16,
    TYPE_F32,
    TYPE_F64,
    TYPE_F16X2,
    TYPE_BF16X2,
    TYPE_TF32,
    TYPE_E4M3, /* the two formats of FP8; this one has no infinity */
    TYPE_E5M2,
    TYPE_E4M3X2,
    TYPE_E5M2X2,
    TYPE_COUNT
};

/* Read these through the functions below. */
extern const struct type_layout {
    const char *name;
    uint8_t size;
    uint8_t exponent_bits;
    uint8_t fraction_bits;
} type_layouts[TYPE_COUNT];

enum rounding {
    ROUND_NEAREST, /* ties go to the even neighbour */
    ROUND_ZERO,
    ROUND_DOWN,
    ROUND_UP,
    ROUND_AWAY, /* to the nearest, and ties go away from zero */
};

const char *type_name(enum type type);
/* TYPE_NONE if no type has the name, which is given without its dot. */
enum type type_by_name(const char *name, size_t length);

static inline unsigned type_size(enum type type) {
    return type_layouts[type].size;
}

/* The untyped type of a size in bytes. */
enum type type_of_size(unsigned size);
/* The type of each half of a packed pair; any other type is its own part. */
enum type type_part(enum type type);
/* The bits of a floating-point type's significand, the hidden one included. */
int type_precision(enum type type);

static inline bool type_is_float(enum type type) {
    return type >= TYPE_F16;
}

static inline bool type_is_signed(enum type type) {
    return type >= TYPE_S8 && type <= TYPE_S64;
}

static inline bool type_is_untyped(enum type type) {
    return type >= TYPE_B8 && type <= TYPE_B128;
}

/* The type of 1, 2, 4 or 8 bytes in the family of TYPE_B8, TYPE_U8 or TYPE_S8. */
static inline enum type type_widen(enum type byte_type, uint64_t size) {
    /* The 8 keeps any other size from leading out of the family. */
    return byte_type + (unsigned)__builtin_ctzll(size | 8);
}

/* The low `size` bytes. */
static inline uint64_t bits_truncate(uint64_t bits, unsigned size) {
    return size >= 8 ? bits : bits & ((1ULL << 8 * size) - 1);
}

/* The low `size` bytes, sign-extended. */
static inline int64_t bits_signed(uint64_t bits, unsigned size) {
    bool is_narrow = size > 0 && size < 8;
    unsigned spare = is_narrow ? 64 - 8 * size : 0;
    return (int64_t)(bits << spare) >> spare;
}

union float_pattern {
    float value;
    uint32_t bits;
};

union double_pattern {
    double value;
    uint64_t bits;
};

static inline float float_from_bits(uint64_t bits) {
    return (union float_pattern){.bits = (uint32_t)bits}.value;
}

static inline uint32_t float_bits(float value) {
    return (union float_pattern){.value = value}.bits;
}

static inline double double_from_bits(uint64_t bits) {
    return (union double_pattern){.bits = bits}.value;
}

static inline uint64_t double_bits(double value) {
    return (union double_pattern){.value = value}.bits;
}

/* Exact for every floating-point type, and for integers of up to 53 bits. */
double number_value(enum type type, uint64_t bits);
/* Rounds to a floating-point type. A NaN becomes the one that NVIDIA's hardware makes, and so
 * does an infinity where the type has none. */
uint64_t number_round(enum type type, double value, enum rounding rounding);
/* The shortest decimal that reads back as the same bits; or NaN, Inf, -Inf. */
const char *number_text(struct pool *pool, enum type type, uint64_t bits);

#endif
