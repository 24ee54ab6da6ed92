// Runs each arithmetic instruction on edge values and random ones, and prints a line for it: its
// name, and a hash of its results where PTX defines them, or else some results themselves.
// tests/data/instructions.txt is what an H100 printed. With an argument, it prints every case.
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <vector>

using word = unsigned long long;
constexpr int EDGES = 24, CASES = EDGES * EDGES + 448, SHOWN = 48;

// Registers are named by width: h, r and l hold 16, 32 and 64 bits, and p is a predicate. The
// result is in h0, r0, l0 or p0.
#define RUN(code)                                                                                  \
    asm volatile("{ .reg .b16 h<5>; .reg .b32 r<5>; .reg .b64 l<5>; .reg .pred p<4>;\n"            \
                 "mov.b64 l1, %1; mov.b64 l2, %2; mov.b64 l3, %3;\n"                               \
                 "cvt.u32.u64 r1, l1; cvt.u32.u64 r2, l2; cvt.u32.u64 r3, l3;\n"                   \
                 "cvt.u16.u64 h1, l1; cvt.u16.u64 h2, l2; cvt.u16.u64 h3, l3;\n"                   \
                 "and.b32 r4, r3, 1; setp.ne.u32 p3, r4, 0; shr.u32 r4, r3, 8;\n"                  \
                 "mov.b16 h0, 0; mov.b32 r0, 0; mov.b64 l0, 0; mov.pred p0, 0;\n" code ";\n"       \
                 "cvt.u64.u16 l1, h0; cvt.u64.u32 l2, r0; selp.u64 l3, 1, 0, p0;\n"                \
                 "or.b64 l0, l0, l1; or.b64 l0, l0, l2; or.b64 %0, l0, l3; }"                      \
                 : "=l"(result)                                                                    \
                 : "l"(a), "l"(b), "l"(c))

// clang-format off
#define ONE(X, kind, op, d, s) X(kind, op " " d "0, " s "1")
#define TWO(X, kind, op, r) X(kind, op " " r "0, " r "1, " r "2")
#define THREE(X, kind, op, r) X(kind, op " " r "0, " r "1, " r "2, " r "3")
#define TEST(X, kind, op, r) X(kind, "setp." op " p0, " r "1, " r "2")
#define INTEGER(X, t, r) \
    TWO(X, 'i', "add." t, r) TWO(X, 'i', "sub." t, r) TWO(X, 'i', "mul.lo." t, r) \
    TWO(X, 'i', "mul.hi." t, r) THREE(X, 'i', "mad.lo." t, r) THREE(X, 'i', "mad.hi." t, r) \
    TWO(X, 'q', "div." t, r) TWO(X, 'q', "rem." t, r) TWO(X, 'i', "min." t, r) \
    TWO(X, 'i', "max." t, r) THREE(X, 'i', "sad." t, r) TEST(X, 'i', "lt." t, r) \
    TEST(X, 'i', "ge." t, r) TEST(X, 'i', "eq." t, r) X('i', "shr." t " " r "0, " r "1, r2")
#define BITS(X, t, r) \
    TWO(X, 'i', "and." t, r) TWO(X, 'i', "or." t, r) TWO(X, 'i', "xor." t, r) \
    ONE(X, 'i', "not." t, r, r) ONE(X, 'i', "cnot." t, r, r) ONE(X, 'i', "popc." t, "r", r) \
    ONE(X, 'i', "clz." t, "r", r) ONE(X, 'i', "brev." t, r, r) \
    X('i', "shl." t " " r "0, " r "1, r2") X('i', "selp." t " " r "0, " r "1, " r "2, p3") \
    X('s', "bfi." t " " r "0, " r "1, " r "2, r3, r4")
#define ROUNDED(X, kind, t, r) \
    TWO(X, kind, "add" t, r) TWO(X, kind, "sub" t, r) TWO(X, kind, "mul" t, r) \
    THREE(X, kind, "fma" t, r) TWO(X, kind, "div" t, r) ONE(X, kind, "sqrt" t, r, r) \
    ONE(X, kind, "rcp" t, r, r)
#define ORDERED(X, kind, t, r) \
    TWO(X, kind, "min." t, r) TWO(X, kind, "max." t, r) ONE(X, kind, "abs." t, r, r) \
    ONE(X, kind, "neg." t, r, r)
#define FLOAT(X, kind, t, r) \
    ROUNDED(X, kind, ".rn." t, r) ROUNDED(X, kind, ".rz." t, r) ROUNDED(X, kind, ".rm." t, r) \
    ROUNDED(X, kind, ".rp." t, r) ORDERED(X, kind, t, r) TWO(X, kind, "copysign." t, r) \
    TEST(X, kind, "lt." t, r) TEST(X, kind, "geu." t, r) TEST(X, kind, "ne." t, r) \
    TEST(X, kind, "nan." t, r) ONE(X, kind, "testp.finite." t, "p", r) \
    ONE(X, kind, "testp.normal." t, "p", r) ONE(X, kind, "cvt.rni." t "." t, r, r) \
    ONE(X, kind, "cvt.rmi." t "." t, r, r) ONE(X, kind, "cvt.rzi.s32." t, "r", r) \
    ONE(X, kind, "cvt.rni.u32." t, "r", r) ONE(X, kind, "cvt.rpi.s64." t, "l", r) \
    ONE(X, kind, "cvt.rzi.u64." t, "l", r) ONE(X, kind, "cvt.rn.f16." t, "h", r) \
    ONE(X, kind, "cvt.rz.f16." t, "h", r) ONE(X, 'i', "cvt.rn." t ".s32", r, "r") \
    ONE(X, 'i', "cvt.rz." t ".u64", r, "l") ONE(X, 'i', "cvt.rm." t ".s64", r, "l")
#define NARROW(X, kind, t, r) \
    TWO(X, kind, "add.rn." t, r) TWO(X, kind, "sub.rn." t, r) TWO(X, kind, "mul.rn." t, r) \
    THREE(X, kind, "fma.rn." t, r) THREE(X, kind, "fma.rn.relu." t, r) ORDERED(X, kind, t, r)

// The kind says which inputs are given: integers, ones safe to divide ('q') or to use as a bit
// position ('s'), or floating point of a size. 'a' is approximate.
#define INSTRUCTIONS(X) \
    INTEGER(X, "s16", "h") INTEGER(X, "u16", "h") INTEGER(X, "s32", "r") INTEGER(X, "u32", "r") \
    INTEGER(X, "s64", "l") INTEGER(X, "u64", "l") BITS(X, "b32", "r") BITS(X, "b64", "l") \
    X('i', "mul.wide.s32 l0, r1, r2") X('i', "mad.wide.u32 l0, r1, r2, l3") \
    X('i', "mul.wide.s16 r0, h1, h2") TWO(X, 'i', "add.sat.s32", "r") \
    TWO(X, 'i', "mul24.lo.s32", "r") TWO(X, 'i', "mul24.hi.u32", "r") \
    THREE(X, 'i', "mad24.lo.u32", "r") ONE(X, 'i', "abs.s32", "r", "r") \
    ONE(X, 'i', "neg.s64", "l", "l") ONE(X, 'i', "bfind.s32", "r", "r") \
    ONE(X, 'i', "bfind.shiftamt.u64", "r", "l") X('s', "bfe.s32 r0, r1, r3, r4") \
    X('s', "bfe.u64 l0, l1, r3, r4") X('s', "bmsk.clamp.b32 r0, r3, r4") \
    X('s', "szext.clamp.s32 r0, r1, r4") THREE(X, 'i', "prmt.b32", "r") \
    THREE(X, 'i', "shf.l.wrap.b32", "r") THREE(X, 'i', "shf.r.clamp.b32", "r") \
    X('i', "lop3.b32 r0, r1, r2, r3, 0x6a") THREE(X, 'i', "dp4a.s32.s32", "r") \
    THREE(X, 'i', "dp4a.u32.s32", "r") THREE(X, 'i', "dp2a.hi.s32.u32", "r") \
    THREE(X, 'i', "slct.b32.s32", "r") TWO(X, 'i', "set.lt.u32.s32", "r") \
    ONE(X, 'i', "cvt.s32.s8", "r", "r") ONE(X, 'i', "cvt.sat.u8.s32", "r", "r") \
    ONE(X, 'i', "cvt.sat.s16.s64", "h", "l") X('i', "setp.lt.and.s32 p0, r1, r2, p3") \
    FLOAT(X, 'f', "f32", "r") FLOAT(X, 'd', "f64", "l") ROUNDED(X, 'f', ".rn.ftz.f32", "r") \
    THREE(X, 'f', "fma.rn.sat.f32", "r") TWO(X, 'f', "max.NaN.f32", "r") \
    ONE(X, 'f', "cvt.sat.f32.f32", "r", "r") ONE(X, 'f', "cvt.f64.f32", "l", "r") \
    ONE(X, 'd', "cvt.rn.f32.f64", "r", "l") ONE(X, 'f', "cvt.rn.bf16.f32", "h", "r") \
    ONE(X, 'f', "cvt.rna.tf32.f32", "r", "r") TWO(X, 'f', "cvt.rn.f16x2.f32", "r") \
    TWO(X, 'f', "cvt.rn.bf16x2.f32", "r") ONE(X, 'f', "cvt.rni.sat.s8.f32", "r", "r") \
    ONE(X, 'h', "cvt.f32.f16", "r", "h") ONE(X, 'b', "cvt.f32.bf16", "r", "h") \
    NARROW(X, 'h', "f16", "h") NARROW(X, 'h', "f16x2", "r") NARROW(X, 'b', "bf16", "h") \
    NARROW(X, 'b', "bf16x2", "r") TEST(X, 'h', "gt.f16", "h") \
    TWO(X, 'h', "set.le.f16x2.f16x2", "r") \
    ONE(X, 'a', "ex2.approx.f32", "r", "r") ONE(X, 'a', "ex2.approx.ftz.f32", "r", "r") \
    ONE(X, 'a', "lg2.approx.f32", "r", "r") ONE(X, 'a', "sin.approx.f32", "r", "r") \
    ONE(X, 'a', "cos.approx.f32", "r", "r") ONE(X, 'a', "tanh.approx.f32", "r", "r") \
    ONE(X, 'a', "rcp.approx.f32", "r", "r") ONE(X, 'a', "sqrt.approx.f32", "r", "r") \
    ONE(X, 'a', "rsqrt.approx.f32", "r", "r") TWO(X, 'a', "div.approx.f32", "r") \
    TWO(X, 'a', "div.full.f32", "r")
// clang-format on

struct instruction {
    char kind;
    const char *code;
};
#define AS_ENTRY(kind, code) {kind, code},
static const instruction instructions[] = {INSTRUCTIONS(AS_ENTRY)};

constexpr int FIRST = __COUNTER__ + 1;
#define AS_CASE(kind, code)                                                                        \
    case __COUNTER__ - FIRST: RUN(code); break;

__global__ void run(int which, const word *in, word *out) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    const word a = in[3 * i], b = in[3 * i + 1], c = in[3 * i + 2];
    word result = 0;
    switch (which) { INSTRUCTIONS(AS_CASE) }
    out[i] = result;
}

static word next_random() {
    static word state = 1;
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return state ^ state >> 32;
}

// Zeros, the smallest and largest of each range, infinity, NaN, and halves that test rounding.
static word float_input(int exponent_bits, int fraction_bits, int edge) {
    const word top = (1ULL << exponent_bits) - 1, one = top / 2, unit = 1ULL << fraction_bits;
    const word edges[EDGES / 2] = {0,
                                   1,
                                   unit - 1,
                                   unit,
                                   one * unit,
                                   one * unit + 1,
                                   (one - 1) * unit,
                                   one * unit + unit / 2,
                                   (one + 1) * unit + unit / 4,
                                   top * unit - 1,
                                   top * unit,
                                   top * unit + unit / 2};
    const word sign = edge < 0 ? next_random() & 1 : edge & 1, spread = exponent_bits > 5 ? 70 : 20;
    const word rest =
        edge < 0 ? (one - spread / 2 + next_random() % spread) * unit + next_random() % unit
                 : edges[edge / 2];
    return sign << (exponent_bits + fraction_bits) | rest;
}

static word input(char kind, int edge, int operand) {
    const word edges[EDGES / 2] = {0,  1,      2,      15,         31,         32,
                                   64, 0x7fff, 0xffff, 0x7fffffff, 0xffffffff, 0x7fffffffffffffff};
    const word integer = edge < 0   ? next_random() >> next_random() % 8 * 8
                         : edge & 1 ? ~edges[edge / 2]
                                    : edges[edge / 2];
    float moderate = float(next_random() % 1000000 + 1) / 330000;
    uint32_t bits;
    memcpy(&bits, &moderate, sizeof bits);
    switch (kind) {
    case 'f': return float_input(8, 23, edge);
    case 'd': return float_input(11, 52, edge);
    case 'h': bits = uint32_t(float_input(5, 10, -1)); return bits << 16 | float_input(5, 10, edge);
    case 'b': bits = uint32_t(float_input(8, 7, -1)); return bits << 16 | float_input(8, 7, edge);
    case 'a': return bits;
    case 'q': return operand == 1 ? (integer | 2) & ~4ULL : integer; // neither 0 nor -1
    case 's': return operand == 2 ? integer & 0x3f3f : integer;
    default: return integer;
    }
}

// PTX leaves open which NaN a double operation gives.
static word settled(const instruction &op, word result) {
    return strstr(op.code, " l0") && strchr("df", op.kind) && !strstr(op.code, "64.f") &&
                   (result << 1) > 0xffe0000000000000
               ? ~0ULL
           : strstr(op.code, ".f64.f") && (result << 1) > 0xffe0000000000000 ? ~0ULL
                                                                             : result;
}

int main(int argc, char **) {
    word *in, *out;
    cudaMallocManaged(&in, 3 * CASES * sizeof *in);
    cudaMallocManaged(&out, CASES * sizeof *out);
    int which = 0;
    for (const instruction &op : instructions) {
        for (int i = 0; i < CASES; i++) {
            const bool is_edge = i < EDGES * EDGES;
            in[3 * i] = input(op.kind, is_edge ? i / EDGES : -1, 0);
            in[3 * i + 1] = input(op.kind, is_edge ? i % EDGES : -1, 1);
            in[3 * i + 2] = input(op.kind, is_edge ? (i / EDGES * 7 + i * 5) % EDGES : -1, 2);
        }
        run<<<CASES / 64, 64>>>(which++, in, out);
        if (cudaDeviceSynchronize())
            return 1;
        word hash = 0;
        for (int i = 0; i < CASES; i++) {
            hash = (hash ^ settled(op, out[i])) * 0x9e3779b97f4a7c15;
            hash ^= hash >> 29;
            if (argc > 1 && op.kind != 'a')
                printf("%s: %llx %llx %llx gives %llx\n", op.code, in[3 * i], in[3 * i + 1],
                       in[3 * i + 2], settled(op, out[i]));
        }
        printf("%.*s %s", int(strcspn(op.code, " ")), op.code,
               op.kind == 'a' ? "about" : "exactly");
        for (int i = 0; i < (op.kind == 'a' ? SHOWN : 1); i++)
            printf(" %llx", op.kind == 'a' ? out[i] : hash);
        printf("\n");
    }
}
