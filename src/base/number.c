#include "base/number.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const struct {
    const char *name;
    uint8_t size, exponent_bits, fraction_bits;
} types[TYPE_COUNT] = {
    [TYPE_NONE] = {"", 0, 0, 0},         [TYPE_PRED] = {"pred", 1, 0, 0},
    [TYPE_B8] = {"b8", 1, 0, 0},         [TYPE_B16] = {"b16", 2, 0, 0},
    [TYPE_B32] = {"b32", 4, 0, 0},       [TYPE_B64] = {"b64", 8, 0, 0},
    [TYPE_B128] = {"b128", 16, 0, 0},    [TYPE_U8] = {"u8", 1, 0, 0},
    [TYPE_U16] = {"u16", 2, 0, 0},       [TYPE_U32] = {"u32", 4, 0, 0},
    [TYPE_U64] = {"u64", 8, 0, 0},       [TYPE_S8] = {"s8", 1, 0, 0},
    [TYPE_S16] = {"s16", 2, 0, 0},       [TYPE_S32] = {"s32", 4, 0, 0},
    [TYPE_S64] = {"s64", 8, 0, 0},       [TYPE_F16] = {"f16", 2, 5, 10},
    [TYPE_BF16] = {"bf16", 2, 8, 7},     [TYPE_F32] = {"f32", 4, 8, 23},
    [TYPE_F64] = {"f64", 8, 11, 52},     [TYPE_F16X2] = {"f16x2", 4, 5, 10},
    [TYPE_BF16X2] = {"bf16x2", 4, 8, 7}, [TYPE_TF32] = {"tf32", 4, 8, 10},
};

const char *type_name(enum type type) {
    return types[type].name;
}

enum type type_by_name(const char *name, size_t length) {
    for (enum type type = TYPE_PRED; length && type < TYPE_COUNT; type++)
        if (types[type].name[0] == name[0] && !strncmp(types[type].name, name, length) &&
            !types[type].name[length])
            return type;
    return TYPE_NONE;
}

unsigned type_size(enum type type) {
    return types[type].size;
}

enum type type_of_size(unsigned size) {
    return size <= 1 ? TYPE_B8 : size <= 2 ? TYPE_B16 : size <= 4 ? TYPE_B32 : TYPE_B64;
}

enum type type_part(enum type type) {
    return type == TYPE_F16X2 ? TYPE_F16 : type == TYPE_BF16X2 ? TYPE_BF16 : type;
}

int type_precision(enum type type) {
    return types[type].fraction_bits + 1;
}

static double half_value(uint64_t bits) {
    int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
    double size = exponent == 31 ? (fraction ? (double)NAN : (double)INFINITY)
                  : exponent
                      ? (1024 + fraction) * double_from_bits((uint64_t)(998 + exponent) << 52)
                      : fraction * 0x1p-24;
    return bits & 0x8000 ? -size : size;
}

double number_value(enum type type, uint64_t bits) {
    switch (type_part(type)) {
    case TYPE_F16: return half_value(bits);
    case TYPE_BF16: return (double)float_from_bits(bits << 16);
    case TYPE_TF32:
    case TYPE_F32: return (double)float_from_bits(bits);
    case TYPE_F64: return double_from_bits(bits);
    default:
        return type_is_signed(type) ? (double)bits_signed(bits, type_size(type))
                                    : (double)bits_truncate(bits, type_size(type));
    }
}

/* Whether to step away from zero, having dropped `rest`, of which `half` is the midpoint. */
static bool rounds_outward(enum rounding rounding, bool negative, bool odd, uint64_t rest,
                           uint64_t half) {
    switch (rounding) {
    case ROUND_NEAREST: return rest > half || (rest == half && odd);
    case ROUND_AWAY: return rest >= half;
    case ROUND_DOWN: return rest && negative;
    case ROUND_UP: return rest && !negative;
    default: return false;
    }
}

uint64_t number_round(enum type type, double value, enum rounding rounding) {
    if (type == TYPE_F64)
        return double_bits(value);
    int fraction_bits = types[type].fraction_bits, exponent_bits = types[type].exponent_bits;
    int padding = type == TYPE_TF32 ? 13 : 0, lowest = 2 - (1 << (exponent_bits - 1));
    uint64_t sign_bit = 1ULL << (fraction_bits + exponent_bits);
    uint64_t infinity = sign_bit - (1ULL << fraction_bits), bits = double_bits(value);
    bool negative = bits >> 63;
    if (isnan(value))
        return (sign_bit - 1) << padding;

    int exponent = (int)(bits >> 52 & 2047) - 1023;
    uint64_t significand = (bits & ((1ULL << 52) - 1)) | (exponent > -1023 ? 1ULL << 52 : 0);
    int dropped = MIN(52 - fraction_bits + MAX(lowest - exponent, 0), 62);
    uint64_t kept = significand >> dropped;
    kept += rounds_outward(rounding, negative, kept & 1, significand & ((1ULL << dropped) - 1),
                           1ULL << (dropped - 1));
    uint64_t size = ((uint64_t)MAX(exponent - lowest, 0) << fraction_bits) + kept;
    if (size >= infinity)
        size = infinity - !(isinf(value) || rounds_outward(rounding, negative, true, 1, 1));
    return ((negative ? sign_bit : 0) | size) << padding;
}

const char *number_text(struct pool *pool, enum type type, uint64_t bits) {
    if (type_is_signed(type))
        return pool_format(pool, "%" PRId64, bits_signed(bits, type_size(type)));
    if (!type_is_float(type))
        return pool_format(pool, "%" PRIu64, bits_truncate(bits, type_size(type)));
    if (type_part(type) != type)
        return pool_format(pool, "(%s, %s)", number_text(pool, type_part(type), bits & 0xffff),
                           number_text(pool, type_part(type), bits >> 16 & 0xffff));
    double value = number_value(type, bits);
    if (!isfinite(value))
        return isnan(value) ? "NaN" : value < 0 ? "-Inf" : "Inf";
    if (value == trunc(value) && fabs(value) < 1e9)
        return pool_format(pool, "%s%ld", signbit(value) ? "-" : "", (long)fabs(value));
    /* Narrow types print as floats do, so that one value reads the same before and after a cvt. */
    char digits[40];
    for (int count = type == TYPE_F64 ? 15 : 6; count <= 17; count++) {
        snprintf(digits, sizeof digits, "%.*g", count, value);
        if (type == TYPE_F64 ? strtod(digits, NULL) == value : strtof(digits, NULL) == (float)value)
            break;
    }
    return pool_string(pool, digits, strlen(digits));
}
