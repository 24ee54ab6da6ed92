/* The passes over a slice: forward for the values and slopes, back for the weights, and back again
 * for what else bears on the element. */
#include <math.h>

#include "meaning/program.h"

/* Paths whose sum is less than this share of their magnitudes have cancelled, as those through the
 * maximum that a softmax subtracts do. The rest is owed to the rounding of constants. */
#define CANCELLED_SHARE 0x1p-19

/* Sources often give a float only six or seven digits, or derive it in a few steps. So it may be
 * this many times further from what was meant than its own rounding puts it. */
enum { WIDE_CONSTANT_SLACK = 16, NARROW_CONSTANT_SLACK = 2 };

/* Units in the last place: of a library's approximation, and of the operand of a rounding. */
enum { APPROXIMATION_ERROR = 2, ROUNDED_OPERAND_ERROR = 4 };

/* A few units in the last place of a long double, for the passes' own rounding. */
#define OWN_ROUNDING 0x1p-60

struct passes {
    struct meaning *meaning;
    const struct slice_program *program;
    const struct meaning *base;
    const struct variation *variation;
    size_t constants_done; /* of the variation's */

    double *call_slopes; /* for each call of the library; null unless it is a variation */
    uint32_t
        *origins;  /* for each event: the one whose value it has, through copies and selections */
    double *gross; /* for each event: the sum of the magnitudes of its paths */
    bool *counts;  /* for each event: whether it bears on the element */

    /* For each event, or null where the slice has no selection. */
    uint32_t *winners;   /* the event whose value some selections gave it, or NONE */
    double *won_weights; /* of a winner: the weight that it gets by winning */
    double *won_gross;
};

static const struct library_call *call_at(const struct passes *passes, uint32_t at) {
    uint32_t call = passes->program->operations[at].call;
    return passes->variation && call != NONE ? &passes->program->calls.items[call] : NULL;
}

static bool is_rounding_cvt(const struct slice_program *program, uint32_t at) {
    return program->operations[at].rule == RULE_ROUND &&
           program_instruction(program, at)->opcode == OP_CVT;
}

static long double evaluate_event(struct passes *passes, uint32_t at) {
    const struct slice_program *program = passes->program;
    const struct operation *operation = &program->operations[at];
    const struct variation *variation = passes->variation;
    struct meaning *meaning = passes->meaning;

    if (operation->rule == RULE_INPUT && !meaning->inputs.items[operation->which].is_fixed)
        return meaning->inputs.items[operation->which].value;
    if (!variation)
        return rule_apply(program, at, meaning->exact, &meaning->slopes[operation->first_slope]);

    if (passes->constants_done < variation->constants.count &&
        variation->constants.items[passes->constants_done].event == program->first_event + at)
        return variation->constants.items[passes->constants_done++].value;

    const struct library_call *call = call_at(passes, at);
    if (call)
        return library_apply(call, meaning->exact[call->argument],
                             &passes->call_slopes[operation->call]);

    /* A rounding whose operand hasn't moved keeps its result, even where it could have gone either
     * way, as the quadrant of an angle of 3 pi / 4 can. */
    bool may_have_moved = (variation->inputs && operation->varies) || variation->constants.count;
    if (is_rounding_cvt(program, at) && may_have_moved)
        return rule_round(program, at, meaning->exact[program_source(program, at, 0)]);
    return rule_apply(program, at, meaning->exact, &meaning->slopes[operation->first_slope]);
}

/* Whether the operand of a rounding is within its own error of a place where the result steps. */
static bool could_round_either_way(const struct passes *passes, uint32_t at) {
    const struct slice_program *program = passes->program;
    uint32_t source = program_source(program, at, 0);
    long double x = passes->meaning->exact[source];

    const struct meaning *traced = passes->base ? passes->base : passes->meaning;
    long double error = fabsl(traced->exact[source] - program->traced[source]);
    if (error == 0 && x == program->traced[source])
        return false;

    /* Other inputs are never rounded, so only the constants' errors reach the operand. */
    enum type type = program->operations[source].type;
    if (passes->variation && passes->variation->inputs) {
        error = 0;
        type = TYPE_F32;
    }
    error += ROUNDED_OPERAND_ERROR * float_spacing(type, x);
    return rule_round(program, at, x - error) != rule_round(program, at, x + error);
}

static void add_uncertainty(const struct passes *passes, uint32_t at) {
    const struct operation *operation = &passes->program->operations[at];
    struct meaning *meaning = passes->meaning;
    double weight = fabs(meaning->weights[at]);
    long double value = meaning->exact[at];
    if (!type_is_float(operation->type) || !isfinite(value) || !isfinite(weight))
        return;

    double error = (double)fabsl(value) * OWN_ROUNDING;
    if (operation->rule == RULE_CONSTANT) {
        int slack = type_size(operation->type) > 2 ? WIDE_CONSTANT_SLACK : NARROW_CONSTANT_SLACK;
        error += slack * meaning_constant_error(meaning, passes->program->first_event + at);
    }

    /* A test that picks a constant may be a function's way of saying that it has saturated. */
    const struct event *event = &passes->program->events[at];
    bool may_saturate = event->kind == EVENT_COPY && event->edge_count > 1 &&
                        !passes->program->operations[program_source(passes->program, at, 0)].varies;
    if ((operation->is_approximation || may_saturate) && !call_at(passes, at))
        error += APPROXIMATION_ERROR * (double)float_spacing(operation->type, value);
    meaning->uncertainty += weight * error;
}

static bool has_corner(const struct slice_program *program, uint32_t at) {
    const struct operation *operation = &program->operations[at];
    return operation->rule == RULE_MINIMUM || operation->rule == RULE_MAXIMUM ||
           operation->rule == RULE_COPY_SIGN || operation->clamp != CLAMP_NONE ||
           program_instruction(program, at)->opcode == OP_ABS;
}

static bool has_switched(const struct passes *passes, uint32_t at) {
    const struct operation *operation = &passes->program->operations[at];
    for (uint32_t n = 0; n < passes->program->events[at].edge_count; n++) {
        uint32_t slope = operation->first_slope + n;
        if (ORDER(passes->meaning->slopes[slope], 0) != ORDER(passes->base->slopes[slope], 0))
            return true;
    }
    return false;
}

/* Notes what must be known of an event that bears on the element, and is no call of the library. */
static void note_decisive_event(const struct passes *passes, uint32_t at) {
    const struct slice_program *program = passes->program;
    const struct operation *operation = &program->operations[at];
    struct meaning *meaning = passes->meaning;
    bool is_plain = operation->rule == RULE_PRODUCTS && operation->clamp == CLAMP_NONE;
    if (is_plain && !operation->is_one_piece)
        return;

    bool is_opaque =
        operation->rule == RULE_UNKNOWN && (operation->varies || meaning->element->gap);
    if (is_opaque && passes->gross[at] != 0 && meaning->unmodelled == NONE)
        meaning->unmodelled = program->first_event + at;
    if (!operation->varies)
        return;

    if (operation->rule == RULE_COMPARE)
        meaning->has_test = true;
    if (rule_is_tied(program, at, meaning->exact))
        meaning->has_tie = true;
    if (is_rounding_cvt(program, at) && could_round_either_way(passes, at))
        meaning->rounding_step += fabs(meaning->weights[at]);

    if (passes->base && rule_strays(program, at, passes->base->exact, meaning->exact))
        meaning->strayed = program->first_event + at;
}

/* A switch may itself cancel the paths through it, as when two maxima come to have one winner. So
 * it is enough that it was decisive before. */
static bool has_decisive_switch(const struct passes *passes) {
    const struct slice_program *program = passes->program;
    for (uint32_t at = 0; at < program->count; at++) {
        bool is_decisive = passes->meaning->is_decisive[at] ||
                           (passes->base->is_decisive[at] && passes->counts[at]);
        if (!is_decisive || !program->operations[at].varies || call_at(passes, at))
            continue;

        bool has_stepped =
            is_rounding_cvt(program, at) && passes->meaning->exact[at] != passes->base->exact[at];
        if (has_stepped || (has_corner(program, at) && has_switched(passes, at)))
            return true;
    }
    return false;
}

/* A path with a slope of 0 anywhere on it is left out, even where another slope is infinite. That
 * is what a mask of minus infinity comes to. */
static void pass_weight(const struct passes *passes, uint32_t at, uint32_t source, double slope) {
    double *weights = passes->meaning->weights;
    if (slope == 0)
        return;

    passes->gross[source] += passes->gross[at] * fabs(slope);
    if (weights[at] != 0)
        weights[source] += weights[at] * slope;
}

static void weigh_event(const struct passes *passes, uint32_t at) {
    const struct slice_program *program = passes->program;
    const struct operation *operation = &program->operations[at];
    struct meaning *meaning = passes->meaning;
    add_uncertainty(passes, at);

    const struct library_call *call = call_at(passes, at);
    if (call) {
        pass_weight(passes, at, call->argument, passes->call_slopes[operation->call]);
    } else if (operation->rule == RULE_INPUT) {
        meaning->inputs.items[operation->which].weight += meaning->weights[at];
        meaning->inputs.items[operation->which].gross_weight += passes->gross[at];
    } else {
        for (uint32_t n = 0; n < program->events[at].edge_count; n++)
            pass_weight(passes, at, program_source(program, at, n),
                        meaning->slopes[operation->first_slope + n]);
    }
}

static bool is_selection(const struct slice_program *program, uint32_t at) {
    enum rule rule = program->operations[at].rule;
    return rule == RULE_MINIMUM || rule == RULE_MAXIMUM ||
           (program->events[at].kind == EVENT_COPY && program->events[at].edge_count > 1);
}

/* The source whose value an event has, as a copy or as the winner of a selection; or NONE. */
static uint32_t passed_source(const struct passes *passes, uint32_t at) {
    const struct slice_program *program = passes->program;
    const struct operation *operation = &program->operations[at];
    if (operation->rule != RULE_SCALE && !is_selection(program, at))
        return NONE;

    for (uint32_t n = 0; n < program->events[at].edge_count; n++)
        if (passes->meaning->slopes[operation->first_slope + n] == 1)
            return program_source(program, at, n);
    return NONE;
}

/* Of equal operands, the one with the earliest origin wins. So all the lanes that look for one
 * maximum agree on which input it is, in whatever order they meet the candidates. */
static void break_tie(const struct passes *passes, uint32_t at) {
    const struct slice_program *program = passes->program;
    const long double *exact = passes->meaning->exact;
    double *slopes = &passes->meaning->slopes[program->operations[at].first_slope];

    uint32_t best = NONE;
    for (uint32_t n = 0; n < program->events[at].edge_count; n++) {
        uint32_t source = program_source(program, at, n);
        if (exact[source] == exact[at] &&
            (best == NONE ||
             passes->origins[source] < passes->origins[program_source(program, at, best)]))
            best = n;
    }
    for (uint32_t n = 0; best != NONE && n < program->events[at].edge_count; n++)
        slopes[n] = n == best;
}

static void run_forward(struct passes *passes) {
    const struct slice_program *program = passes->program;
    struct meaning *meaning = passes->meaning;

    for (uint32_t at = 0; at < program->count; at++) {
        const struct operation *operation = &program->operations[at];
        meaning->exact[at] = evaluate_event(passes, at);
        if (operation->rule == RULE_MINIMUM || operation->rule == RULE_MAXIMUM)
            break_tie(passes, at);

        uint32_t source = passed_source(passes, at);
        passes->origins[at] = source == NONE ? at : passes->origins[source];
        if (operation->rule == RULE_INPUT)
            passes->origins[at] =
                meaning->inputs.items[operation->which].load - program->first_event;
    }
}

/* Each lane of a warp may find the same maximum for itself, and the paths through it cancel only
 * when those of all the lanes are added. So this adds up the selections that have one winner. */
static void weigh_winners(struct pool *pool, struct passes *passes) {
    const struct slice_program *program = passes->program;
    passes->winners = pool_indices(pool, program->count);
    passes->won_weights = NEW(pool, double, program->count);
    passes->won_gross = NEW(pool, double, program->count);

    for (uint32_t at = 0; at < program->count; at++) {
        uint32_t source = passed_source(passes, at);
        if (source == NONE)
            continue;

        passes->winners[at] = passes->winners[source];
        if (passes->winners[at] != NONE || !is_selection(program, at))
            continue;

        uint32_t winner = passes->origins[at];
        passes->winners[at] = winner;
        passes->won_weights[winner] += passes->meaning->weights[at];
        passes->won_gross[winner] += passes->gross[at];
    }
}

static bool is_cancelled(const struct passes *passes, uint32_t at) {
    uint32_t winner = passes->winners ? passes->winners[at] : NONE;
    if (winner != NONE &&
        fabs(passes->won_weights[winner]) < passes->won_gross[winner] * CANCELLED_SHARE)
        return true;
    return fabs(passes->meaning->weights[at]) < passes->gross[at] * CANCELLED_SHARE;
}

/* Marks the sources that bear on the element through an event that does. */
static void mark_sources(const struct passes *passes, uint32_t at) {
    const struct slice_program *program = passes->program;
    const struct operation *operation = &program->operations[at];
    if (operation->rule == RULE_INPUT)
        passes->meaning->inputs.items[operation->which].counts = true;

    const struct library_call *call = call_at(passes, at);
    if (call) {
        if (passes->call_slopes[operation->call] != 0)
            passes->counts[call->argument] = true;
        return;
    }

    bool is_decisive = !is_cancelled(passes, at);
    passes->meaning->is_decisive[at] = is_decisive;
    if (is_decisive)
        note_decisive_event(passes, at);

    for (uint32_t n = 0; n < program->events[at].edge_count; n++)
        if (passes->meaning->slopes[operation->first_slope + n] != 0 ||
            (is_decisive && rule_selects_by(program, at, n)))
            passes->counts[program_source(program, at, n)] = true;
}

static void run_backward(struct pool *pool, struct passes *passes, uint32_t root) {
    passes->meaning->weights[root] = 1;
    passes->gross[root] = 1;
    bool has_selection = false;
    for (uint32_t at = root + 1; at--;) {
        if (passes->gross[at] == 0)
            continue;
        weigh_event(passes, at);
        has_selection = has_selection || is_selection(passes->program, at);
    }
    if (has_selection)
        weigh_winners(pool, passes);

    passes->counts[root] = true;
    for (uint32_t at = root + 1; at--;)
        if (passes->counts[at])
            mark_sources(passes, at);
}

void passes_run(struct pool *pool, struct meaning *meaning, const struct meaning *base,
                const struct variation *variation) {
    const struct slice_program *program = meaning->program;
    meaning->exact = NEW(pool, long double, program->count);
    meaning->weights = NEW(pool, double, program->count);
    meaning->slopes = NEW(pool, double, program->slope_count);
    meaning->is_decisive = NEW(pool, bool, program->count);
    meaning->value = NAN;
    meaning->unmodelled = NONE;
    meaning->strayed = NONE;

    struct pool *scratch = pool_child(pool);
    struct passes passes = {
        .meaning = meaning,
        .program = program,
        .base = base,
        .variation = variation,
        .call_slopes = NEW(scratch, double, program->calls.count),
        .gross = NEW(scratch, double, program->count),
        .origins = NEW(scratch, uint32_t, program->count),
        .counts = NEW(scratch, bool, program->count),
    };
    run_forward(&passes);

    if (meaning->element->root != NONE) {
        uint32_t root = meaning->element->root - program->first_event;
        meaning->value = meaning->exact[root];
        run_backward(scratch, &passes, root);
        meaning->has_switched = base && has_decisive_switch(&passes);
    }
    pool_release(scratch);
}
