#include "base/number.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

/* The fields of IEEE 754's binary64 and binary16. */
enum { DOUBLE_FRACTION_BITS = 52, DOUBLE_EXPONENT_MASK = 0x7ff, DOUBLE_BIAS = 1023 };
enum { HALF_FRACTION_BITS = 10, HALF_EXPONENT_MASK = 0x1f, HALF_BIAS = 15, HALF_SIGN = 0x8000 };

/* An e4m3 whose other bits are all set is a NaN. */
enum { E4M3_SIGN = 0x80, E4M3_MAGNITUDE = 0x7f, E4M3_BIAS = 7 };

/* A tf32 is kept as an f32 whose low bits are zero. */
enum { TF32_PADDING = 13 };

const struct type_layout type_layouts[TYPE_COUNT] = {
    [TYPE_NONE] = {.name = "", .size = 0},
    [TYPE_PRED] = {.name = "pred", .size = 1},
    [TYPE_B8] = {.name = "b8", .size = 1},
    [TYPE_B16] = {.name = "b16", .size = 2},
    [TYPE_B32] = {.name = "b32", .size = 4},
    [TYPE_B64] = {.name = "b64", .size = 8},
    [TYPE_B128] = {.name = "b128", .size = 16},
    [TYPE_U8] = {.name = "u8", .size = 1},
    [TYPE_U16] = {.name = "u16", .size = 2},
    [TYPE_U32] = {.name = "u32", .size = 4},
    [TYPE_U64] = {.name = "u64", .size = 8},
    [TYPE_S8] = {.name = "s8", .size = 1},
    [TYPE_S16] = {.name = "s16", .size = 2},
    [TYPE_S32] = {.name = "s32", .size = 4},
    [TYPE_S64] = {.name = "s64", .size = 8},
    [TYPE_F16] = {.name = "f16", .size = 2, .exponent_bits = 5, .fraction_bits = 10},
    [TYPE_BF16] = {.name = "bf16", .size = 2, .exponent_bits = 8, .fraction_bits = 7},
    [TYPE_F32] = {.name = "f32", .size = 4, .exponent_bits = 8, .fraction_bits = 23},
    [TYPE_F64] = {.name = "f64", .size = 8, .exponent_bits = 11, .fraction_bits = 52},
    [TYPE_F16X2] = {.name = "f16x2", .size = 4, .exponent_bits = 5, .fraction_bits = 10},
    [TYPE_BF16X2] = {.name = "bf16x2", .size = 4, .exponent_bits = 8, .fraction_bits = 7},
    [TYPE_TF32] = {.name = "tf32", .size = 4, .exponent_bits = 8, .fraction_bits = 10},
    [TYPE_E4M3] = {.name = "e4m3", .size = 1, .exponent_bits = 4, .fraction_bits = 3},
    [TYPE_E5M2] = {.name = "e5m2", .size = 1, .exponent_bits = 5, .fraction_bits = 2},
    [TYPE_E4M3X2] = {.name = "e4m3x2", .size = 2, .exponent_bits = 4, .fraction_bits = 3},
    [TYPE_E5M2X2] = {.name = "e5m2x2", .size = 2, .exponent_bits = 5, .fraction_bits = 2},
};

const char *type_name(enum type type) {
    return type_layouts[type].name;
}

enum type type_by_name(const char *name, size_t length) {
    if (!length)
        return TYPE_NONE;

    for (enum type type = TYPE_PRED; type < TYPE_COUNT; type++)
        if (text_is_word(type_layouts[type].name, name, length))
            return type;
    return TYPE_NONE;
}

enum type type_of_size(unsigned size) {
    if (size <= 1)
        return TYPE_B8;
    if (size <= 2)
        return TYPE_B16;
    if (size <= 4)
        return TYPE_B32;
    return TYPE_B64;
}

enum type type_part(enum type type) {
    switch (type) {
    case TYPE_F16X2: return TYPE_F16;
    case TYPE_BF16X2: return TYPE_BF16;
    case TYPE_E4M3X2: return TYPE_E4M3;
    case TYPE_E5M2X2: return TYPE_E5M2;
    default: return type;
    }
}

int type_precision(enum type type) {
    return type_layouts[type].fraction_bits + 1;
}

static double power_of_two(int exponent) {
    return double_from_bits((uint64_t)(exponent + DOUBLE_BIAS) << DOUBLE_FRACTION_BITS);
}

static double half_magnitude(uint64_t bits) {
    const int hidden_bit = 1 << HALF_FRACTION_BITS;
    int exponent = (int)(bits >> HALF_FRACTION_BITS & HALF_EXPONENT_MASK);
    int fraction = (int)bits & (hidden_bit - 1);

    if (exponent == HALF_EXPONENT_MASK)
        return fraction ? (double)NAN : (double)INFINITY;
    if (exponent == 0) /* subnormal */
        return fraction * power_of_two(1 - HALF_BIAS - HALF_FRACTION_BITS);
    return (hidden_bit + fraction) * power_of_two(exponent - HALF_BIAS - HALF_FRACTION_BITS);
}

static double half_value(uint64_t bits) {
    double magnitude = half_magnitude(bits);
    return bits & HALF_SIGN ? -magnitude : magnitude;
}

/* Moved to a half's places, its fields are off only by the difference in bias. */
static double e4m3_value(uint64_t bits) {
    uint64_t fields = bits & E4M3_MAGNITUDE;
    if (fields == E4M3_MAGNITUDE)
        return (double)NAN;

    int shift = HALF_FRACTION_BITS - type_layouts[TYPE_E4M3].fraction_bits;
    double magnitude = half_magnitude(fields << shift) * power_of_two(HALF_BIAS - E4M3_BIAS);
    return bits & E4M3_SIGN ? -magnitude : magnitude;
}

double number_value(enum type type, uint64_t bits) {
    switch (type_part(type)) {
    case TYPE_E4M3: return e4m3_value(bits);
    case TYPE_E5M2: return half_value(bits << 8); /* the high byte of a half */
    case TYPE_F16: return half_value(bits);
    case TYPE_BF16: return (double)float_from_bits(bits << 16); /* the high half of an f32 */
    case TYPE_TF32:
    case TYPE_F32: return (double)float_from_bits(bits);
    case TYPE_F64: return double_from_bits(bits);
    default:
        if (type_is_signed(type))
            return (double)bits_signed(bits, type_size(type));
        return (double)bits_truncate(bits, type_size(type));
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

/* Whether a value beyond the type's range becomes infinite, and not its largest finite value. */
static bool overflows_to_infinity(enum rounding rounding, bool negative) {
    return rounds_outward(rounding, negative, true, 1, 1);
}

/* The exponent and fraction fields of a double's bits, once rounded to a narrower type. The
 * exponent is not bounded above. */
static uint64_t round_magnitude(enum type type, uint64_t bits, enum rounding rounding) {
    const uint64_t hidden_bit = 1ULL << DOUBLE_FRACTION_BITS;
    bool negative = bits >> 63;
    int exponent = (int)(bits >> DOUBLE_FRACTION_BITS & DOUBLE_EXPONENT_MASK) - DOUBLE_BIAS;
    uint64_t significand = bits & (hidden_bit - 1);
    if (exponent > -DOUBLE_BIAS)
        significand |= hidden_bit;

    /* Below the lowest normal exponent, a bit is lost for each step. The limit keeps the shifts
     * defined, and is past all of the significand. */
    int fraction_bits = type_layouts[type].fraction_bits;
    int lowest_normal = 2 - (1 << (type_layouts[type].exponent_bits - 1));
    int lost_as_subnormal = MAX(lowest_normal - exponent, 0);
    int dropped = MIN(DOUBLE_FRACTION_BITS - fraction_bits + lost_as_subnormal, 62);

    uint64_t kept = significand >> dropped;
    uint64_t rest = significand & ((1ULL << dropped) - 1);
    kept += rounds_outward(rounding, negative, kept & 1, rest, 1ULL << (dropped - 1));

    /* Adding lets the hidden bit, and any carry from rounding, raise the exponent field. */
    return ((uint64_t)MAX(exponent - lowest_normal, 0) << fraction_bits) + kept;
}

uint64_t number_round(enum type type, double value, enum rounding rounding) {
    uint64_t bits = double_bits(value);
    if (type == TYPE_F64)
        return bits;

    int padding = type == TYPE_TF32 ? TF32_PADDING : 0;
    uint64_t sign_bit =
        1ULL << (type_layouts[type].fraction_bits + type_layouts[type].exponent_bits);
    if (isnan(value))
        return (sign_bit - 1) << padding;

    bool negative = bits >> 63;
    uint64_t infinity = sign_bit - (1ULL << type_layouts[type].fraction_bits);
    if (type == TYPE_E4M3)
        infinity = E4M3_MAGNITUDE;

    uint64_t magnitude = round_magnitude(type, bits, rounding);
    if (magnitude >= infinity) {
        bool is_infinite = isinf(value) || overflows_to_infinity(rounding, negative);
        magnitude = is_infinite ? infinity : infinity - 1;
    }

    uint64_t sign = negative ? sign_bit : 0;
    return (sign | magnitude) << padding;
}

/* Narrow types print as floats do, so that one value reads the same before and after a cvt. */
static bool reads_back(const char *digits, enum type type, double value) {
    if (type == TYPE_F64)
        return strtod(digits, NULL) == value;
    return strtof(digits, NULL) == (float)value;
}

static const char *float_text(struct pool *pool, enum type type, double value) {
    if (isnan(value))
        return "NaN";
    if (isinf(value))
        return value < 0 ? "-Inf" : "Inf";

    /* %g would give a whole number an exponent from a million on. */
    if (value == trunc(value) && fabs(value) < 1e9)
        return pool_format(pool, "%s%ld", signbit(value) ? "-" : "", (long)fabs(value));

    char digits[40];
    int fewest = type == TYPE_F64 ? DBL_DIG : FLT_DIG;
    for (int count = fewest; count <= DBL_DECIMAL_DIG; count++) {
        snprintf(digits, sizeof digits, "%.*g", count, value);
        if (reads_back(digits, type, value))
            break;
    }
    return pool_string(pool, digits, strlen(digits));
}

const char *number_text(struct pool *pool, enum type type, uint64_t bits) {
    if (type_is_signed(type))
        return pool_format(pool, "%" PRId64, bits_signed(bits, type_size(type)));
    if (!type_is_float(type))
        return pool_format(pool, "%" PRIu64, bits_truncate(bits, type_size(type)));

    enum type part = type_part(type);
    if (part == type)
        return float_text(pool, type, number_value(type, bits));

    const char *low = number_text(pool, part, bits);
    const char *high = number_text(pool, part, bits >> 8 * type_size(part));
    return pool_format(pool, "(%s, %s)", low, high);
}
