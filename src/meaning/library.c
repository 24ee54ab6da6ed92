/* Finds the calls of the mathematical library in a slice.
 *
 * A function such as tanhf is a polynomial for one range of its argument and a formula for another,
 * and a slice has only the piece that ran. To evaluate it on other inputs takes the function
 * itself.
 *
 * PTX doesn't name the function, since it was inlined. But all that varies in a call comes from its
 * one argument, which so dominates the result in the graph of the slice. The function is the one
 * that has the call's value and slope there. Where several have, as near 0, none is chosen. */
#include <math.h>

#include "meaning/program.h"

enum {
    MIN_COEFFICIENTS = 3, /* rounded constants in a call; expf has the fewest */
    MAX_WALK = 64,        /* from an event up to its dominator, which keeps the search linear */
    MAX_ARGUMENT_DISTANCE = 8, /* dominators between a result and its argument */
};

/* How far a call may be from its function, relative to that. CUDA's are good to a few units in the
 * last place. The slope of such an approximation is far less good than its value. */
#define FLOAT_TOLERANCE 0x1p-20
#define DOUBLE_TOLERANCE 0x1p-46
#define SLOPE_TOLERANCE 0x1p-8

struct library_function {
    double (*estimate)(double);
    long double (*evaluate)(long double);
};

static const struct library_function functions[] = {
    {exp, expl},   {exp2, exp2l},   {exp10, exp10l}, {expm1, expm1l}, {log, logl},
    {log2, log2l}, {log10, log10l}, {log1p, log1pl}, {tanh, tanhl},   {erf, erfl},
    {erfc, erfcl}, {sin, sinl},     {cos, cosl},     {tan, tanl},     {atan, atanl},
    {asin, asinl}, {acos, acosl},   {sinh, sinhl},   {cosh, coshl},   {asinh, asinhl},
};

static long double call_value(const struct library_call *call, long double x) {
    if (call->function)
        return call->sign * call->function->evaluate(x);
    return powl(x, call->exponent);
}

long double library_apply(const struct library_call *call, long double x, double *slope) {
    /* A central difference in long double is good to about 40 bits with a step of this size. */
    long double step = fmaxl(fminl(fabsl(x), 1), 0x1p-20L) * 0x1p-22L;
    long double value = call_value(call, x);

    *slope = 0;
    if (isfinite(x))
        *slope = (double)((call_value(call, x + step) - call_value(call, x - step)) / (2 * step));
    return value;
}

/* The way from an event up to one of its dominators. */
struct ascent {
    uint32_t dominator; /* NONE if there is none */
    uint32_t coefficients;
    double slope;
};

static bool ascend(const struct ascent *parents, struct ascent *ascent) {
    const struct ascent *parent = &parents[ascent->dominator];
    ascent->dominator = parent->dominator;
    ascent->coefficients += parent->coefficients;
    ascent->slope = ascent->slope == 0 ? 0 : ascent->slope * parent->slope;
    return ascent->dominator != NONE;
}

/* Joins two ways at the dominator that they share. A dominator comes before all that it dominates,
 * so the way that is at the later event goes on. */
static struct ascent join(const struct ascent *parents, struct ascent a, struct ascent b) {
    for (unsigned steps = 0; a.dominator != b.dominator; steps++)
        if (steps == MAX_WALK || !ascend(parents, a.dominator > b.dominator ? &a : &b))
            return (struct ascent){.dominator = NONE};

    a.coefficients = MIN(a.coefficients + b.coefficients, MIN_COEFFICIENTS);
    a.slope += b.slope;
    return a;
}

/* The way to an event's nearest dominator. `is_join` says whether several ways lead there. */
static struct ascent find_parent(const struct meaning *meaning, const struct ascent *parents,
                                 uint32_t at, bool *is_join) {
    const struct slice_program *program = meaning->program;
    struct ascent parent = {.dominator = NONE};
    uint32_t coefficients = 0;
    *is_join = false;

    for (uint32_t n = 0; n < program->events[at].edge_count; n++) {
        uint32_t source = program_source(program, at, n);
        if (!program->operations[source].varies) {
            coefficients += meaning_constant_error(meaning, program->first_event + source) > 0;
            continue;
        }

        double slope = meaning_slope(meaning, program->first_event + at, n);
        struct ascent way = {.dominator = source, .slope = slope};
        *is_join = parent.dominator != NONE;
        parent = *is_join ? join(parents, parent, way) : way;
        if (parent.dominator == NONE)
            break;
    }
    parent.coefficients += coefficients;
    return parent;
}

static bool is_wide_float(const struct operation *operation) {
    return !operation->is_pattern && (operation->type == TYPE_F32 || operation->type == TYPE_F64);
}

/* A result, its argument, and the slope between them. */
struct sample {
    double x;
    double y;
    double slope;
    double tolerance;
};

static bool fits(const struct library_call *call, const struct sample *sample) {
    double slope;
    long double y = library_apply(call, sample->x, &slope);
    return fabsl(y - sample->y) <= sample->tolerance * fabs(sample->y) &&
           fabs(slope - sample->slope) <= SLOPE_TOLERANCE * fabs(slope) && slope != 0;
}

/* Sets a call's function, if just one fits. */
static bool identify(const struct sample *sample, struct library_call *call) {
    unsigned fit_count = 0;
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        double ratio = sample->y / functions[i].estimate(sample->x);
        struct library_call tried = {.function = &functions[i], .sign = copysign(1, ratio)};
        if (fabs(fabs(ratio) - 1) <= 2 * sample->tolerance && fits(&tried, sample)) {
            *call = tried;
            fit_count++;
        }
    }

    /* The slope of a power gives its exponent, which is tried as a multiple of a quarter. */
    struct library_call power = {.exponent = round(4 * sample->x * sample->slope / sample->y) / 4};
    if (isnormal(power.exponent) && power.exponent != 1 && fits(&power, sample)) {
        *call = power;
        fit_count++;
    }
    return fit_count == 1;
}

/* What a user writes may come close to a function, as x * erf(x) does to x. But all of an inlined
 * call is at one column of the source, and one that isn't inlined has no line at all. */
static bool may_share_call(const struct trace *trace, uint32_t site, uint32_t other) {
    if (trace->sites.items[site].file == NONE)
        return trace->sites.items[other].file == NONE;
    return trace_same_call(trace, site, other);
}

static bool may_be_in_call(const struct slice_program *program, uint32_t inner, uint32_t at) {
    return may_share_call(program->trace, program->events[inner].site, program->events[at].site);
}

static bool joins_within_call(const struct slice_program *program, uint32_t at,
                              uint32_t dominator) {
    for (uint32_t n = 0; n < program->events[at].edge_count; n++) {
        uint32_t source = program_source(program, at, n);
        if (program->operations[source].varies && source != dominator &&
            may_be_in_call(program, source, at))
            return true;
    }
    return false;
}

static bool has_branch_in_call(const struct slice_program *program, uint32_t at) {
    EACH(site, program->data_branches)
        if (may_share_call(program->trace, *site, program->events[at].site))
            return true;
    return false;
}

/* The furthest argument that fits is taken, so that the call covers all the tests of it. */
static void find_call(struct slice_program *program, const struct meaning *meaning,
                      struct ascent *parents, uint32_t at) {
    struct operation *operation = &program->operations[at];
    struct ascent way = parents[at];
    operation->is_approximation = way.coefficients >= MIN_COEFFICIENTS;
    program->has_approximations |= operation->is_approximation;
    operation->is_one_piece = operation->is_approximation && has_branch_in_call(program, at);

    if (!joins_within_call(program, at, way.dominator))
        return;

    struct library_call found = {.argument = NONE};
    struct ascent to_argument = way;
    bool has_passed_approximation = false;
    for (unsigned distance = 0; distance < MAX_ARGUMENT_DISTANCE; distance++) {
        struct sample sample = {
            .x = (double)meaning->exact[way.dominator],
            .y = (double)meaning->exact[at],
            .slope = way.slope,
            .tolerance = operation->type == TYPE_F32 ? FLOAT_TOLERANCE : DOUBLE_TOLERANCE,
        };
        bool may_be_call = way.coefficients >= MIN_COEFFICIENTS && isnormal(sample.y) &&
                           is_wide_float(&program->operations[way.dominator]);

        struct library_call call = {0};
        bool is_call = may_be_call && identify(&sample, &call);

        /* exp(tanh(x)) is as good as exp(x) near 0, but nowhere else. */
        if (is_call && has_passed_approximation && call.function == found.function)
            break;
        if (is_call) {
            found = call;
            found.argument = way.dominator;
            to_argument = (struct ascent){.dominator = way.dominator, .slope = way.slope};
        }
        has_passed_approximation |=
            found.argument != NONE && program->operations[way.dominator].is_approximation;
        if (!may_be_in_call(program, way.dominator, at) || !ascend(parents, &way))
            break;
    }
    if (found.argument == NONE)
        return;

    /* What is made of the result is no approximation for the call's constants. */
    parents[at] = to_argument;
    operation->call = (uint32_t)program->calls.count;
    PUSH(program->pool, program->calls, found);
}

void library_find_calls(struct slice_program *program, const struct meaning *meaning) {
    EACH(decision, program->trace->decisions)
        if (decision->kind == DECISION_ON_DATA &&
            decision->event - program->first_event < program->count)
            PUSH(program->pool, program->data_branches, decision->site);

    struct pool *scratch = pool_child(program->pool);
    struct ascent *parents = NEW(scratch, struct ascent, program->count);
    for (uint32_t at = 0; at < program->count; at++) {
        bool is_join;
        parents[at] = find_parent(meaning, parents, at, &is_join);
        if (is_join && parents[at].dominator != NONE && is_wide_float(&program->operations[at]))
            find_call(program, meaning, parents, at);
    }
    pool_release(scratch);
    program->has_sought_calls = true;
}
